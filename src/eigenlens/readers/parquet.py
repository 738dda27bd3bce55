"""Parquet: one file, or a folder of them that may be partitioned as key=value."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import polars as pl

from eigenlens.arrays import SINGLE, Array, DType
from eigenlens.data.inputs.source import Source
from eigenlens.data.inputs.stamp import Stamp
from eigenlens.data.profile import Places
from eigenlens.data.rows.stored import Stored, spans_of
from eigenlens.errors import InputError
from eigenlens.readers.cells import COLUMN_OPTIONS, Cells
from eigenlens.readers.options import Request
from eigenlens.readers.roles import Role
from eigenlens.readers.tables import parts_of, table_source
from eigenlens.readers.totals import LAST_ROWS, names_a_summary
from eigenlens.runtime import memory

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(root: Path, files: list[Path], request: Request) -> Source:
    """The rows of these files, in turn, with their columns matched by name."""
    options = request.options
    options.allow("Parquet", *COLUMN_OPTIONS, "last_row")
    with _damage_named():
        table = _Table(root.absolute(), [file.absolute() for file in files], options.last_row)
        if request.holds(table.row_bytes * table.count):
            source = table_source([table.cells(table.rows.collect(), 0)], request)
        else:
            whole = options.triplets or options.transpose or request.whole_table
            source = (None if whole else _in_place(table, request)) or table_source(
                table.runs(), request
            )
        if source.table is None:
            return source
        own = tuple(table.schema.names()), _pandas_record(files[0])
        return replace(source, table=replace(source.table, parquet=own))


@contextmanager
def _damage_named() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, json.JSONDecodeError) as error:
        memory.raise_if_exhausted(error)
        raise InputError(
            f"It is not Parquet that can be read ({str(error).splitlines()[0]}). Save it again."
        ) from error


class _Table:
    """The files as one lazy table, and as pieces that can each be read alone."""

    def __init__(self, root: Path, files: list[Path], last_row: int | None) -> None:
        self._stamps = [Stamp.of(file) for file in files]
        scans = [_scan(root, file) for file in files]
        self.rows = pl.concat(scans, how="diagonal_relaxed")
        self.schema = self.rows.collect_schema()
        self.keys = {
            *_pandas_index(files[0]),
            *(k for file in files for k in _partition(root, file)),
        }
        self.categories = _pandas_categories(files[0])
        self._scans = scans
        self._lengths = [scan.select(pl.len()).collect().item() for scan in scans]
        self.count = sum(self._lengths)
        if last_row is not None:
            self.rows, self.count = self.rows.head(last_row), min(self.count, last_row)
        self.row_bytes = 8 * len(self.schema)
        if loose := [at for at, dtype in enumerate(self.schema.dtypes()) if not dtype.is_numeric()]:
            sample = self.rows.select(pl.nth(loose)).head(100).collect()
            self.row_bytes += int(2 * sample.estimated_size()) // max(len(sample), 1)

    def pieces(self) -> Iterator[tuple[pl.LazyFrame, int, Stamp]]:
        step, left = max(1, memory.piece_bytes() // (2 * self.row_bytes)), self.count
        empty = pl.LazyFrame(schema=self.schema)
        for scan, length, stamp in zip(self._scans, self._lengths, self._stamps, strict=True):
            alike = scan.collect_schema() == self.schema
            for start in range(0, min(length, left), step):
                rows = min(step, length - start, left - start)
                piece = scan.slice(start, rows)
                piece = piece if alike else pl.concat([empty, piece], how="diagonal_relaxed")
                yield piece, rows, stamp
            left -= length

    def runs(self) -> Iterator[Cells]:
        start = 0
        for piece, rows, stamp in self.pieces():
            yield self.cells(stamp.guarding(piece.collect)(), start)
            start += rows

    def cells(self, frame: pl.DataFrame, start: int) -> Cells:
        names = frame.columns
        frame.columns = [str(at) for at in range(frame.width)]
        ids = frozenset(
            at
            for at, column in enumerate(frame)
            if names[at] in self.keys or (column.dtype == pl.String and _is_code(column))
        )
        stripped = [name.strip() for name in names]
        categories = frozenset(at for at, name in enumerate(names) if name in self.categories)
        return Cells(frame, stripped, start + 1, ids=ids, categories=categories, records=True)


def _in_place(table: _Table, request: Request) -> Source | None:
    """Pieces that are read in place for each pass, unless all rows must be looked at first."""
    first = next(parts_of(islice(table.runs(), 2), request))
    position = {name: at for at, name in enumerate(first.names)}
    variables, dtypes = [position[name] for name in first.variables or ()], table.schema.dtypes()
    labels = [pl.nth(position[name]).alias(name) for name in first.labels.columns]
    unsettled = Role.EMPTY in first.roles or any(
        column.dtype.is_float()
        or (
            column.dtype == pl.String
            and column.name not in table.keys
            and _is_code(column.alias("text"))
        )
        for column in first.labels
    )
    if (
        unsettled
        or first.values.itemsize > 8
        or not all(dtypes[at].is_numeric() for at in variables)
    ):
        return None
    if labels and names_a_summary(
        table.rows.select(labels).slice(max(table.count - LAST_ROWS, 0)).collect()
    ):
        return None
    pieces, lengths, stamps = zip(*table.pieces(), strict=True)
    dtype = first.values.dtype
    loaders = [
        stamp.guarding(partial(_numbers, piece, variables, dtype))
        for piece, stamp in zip(pieces, stamps, strict=True)
    ]
    width = len(variables)
    stored = Stored(
        spans_of(lengths), loaders, width, dtype, table.count * width, portable=True, decoded=True
    )
    return Source(
        stored,
        first.variables,
        table.rows.select(labels) if labels else None,
        is_table=True,
        notes=first.notes,
        places=Places.of(np.ones(1, int)),
        resolutions=first.resolutions,
    )


def _numbers(piece: pl.LazyFrame, columns: list[int], dtype: DType) -> Array:
    with _damage_named():
        kind = pl.Float32 if dtype == SINGLE else pl.Float64
        return piece.select(pl.nth(columns).cast(kind)).collect().to_numpy()


def _is_code(column: pl.Series) -> bool:
    """Whether text is all digits, as a postcode is. Its writer chose not to store it as numbers."""
    return bool(column.str.contains(r"^\d+$").all())


def _pandas_record(file: Path) -> str | None:
    return pl.read_parquet_metadata(file.absolute()).get("pandas")


def _pandas_index(file: Path) -> list[str]:
    description = json.loads(_pandas_record(file) or "{}")
    return [name for name in description.get("index_columns", ()) if isinstance(name, str)]


def _pandas_categories(file: Path) -> set[str]:
    """Parquet stores categories that are numbers as plain numbers."""
    columns = json.loads(_pandas_record(file) or "{}").get("columns", ())
    return {each.get("field_name") for each in columns if each.get("pandas_type") == "categorical"}


def _partition(root: Path, file: Path) -> dict[str, str | None]:
    pairs = [part.split("=", 1) for part in file.relative_to(root).parent.parts if "=" in part]
    return {key: None if value == _NULL_PARTITION else unquote(value) for key, value in pairs}


def _scan(root: Path, file: Path) -> pl.LazyFrame:
    table = pl.scan_parquet(file.absolute(), glob=False, hive_partitioning=False)
    stored = table.collect_schema()
    return table.with_columns(
        pl.lit(value, pl.String).alias(key)
        for key, value in _partition(root, file).items()
        if key not in stored
    )
