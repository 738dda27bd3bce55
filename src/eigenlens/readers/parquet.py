"""Parquet: one file, or a folder of them that may be partitioned as key=value."""

import json
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from eigenlens import memory
from eigenlens.data.source import Source
from eigenlens.errors import InputError
from eigenlens.readers.cells import COLUMN_OPTIONS, Cells
from eigenlens.readers.options import Request
from eigenlens.readers.tables import table_source

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(root: Path, files: list[Path], request: Request) -> Source:
    """The rows of these files, in turn, with their columns matched by name."""
    request.options.allow("Parquet", *COLUMN_OPTIONS, "last_row")
    try:
        table = pl.concat([_scan(root, file) for file in files], how="diagonal_relaxed")
        if request.options.last_row is not None:
            table = table.head(request.options.last_row)
        cells = table.select(pl.len()).collect().item() * len(table.collect_schema())
        memory.require(16 * cells, "Reading it", "Save the numbers as an .npy file.")
        frame, index = table.collect(), _pandas_index(files[0])
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, json.JSONDecodeError) as error:
        raise InputError(
            f"It is not Parquet that can be read ({str(error).splitlines()[0]}). Save it again."
        ) from error
    codes = [column.name for column in frame if column.dtype == pl.String and _is_code(column)]
    keys = {*codes, *index, *(key for file in files for key in _partition(root, file))}
    names = frame.columns
    frame.columns = [str(at) for at in range(frame.width)]
    ids = frozenset(at for at, name in enumerate(names) if name in keys)
    return table_source(
        Cells(frame, [name.strip() for name in names], 1, ids=ids, records=True), request
    )


def _is_code(column: pl.Series) -> bool:
    """Whether text is all digits, as a postcode is. Its writer chose not to store it as numbers."""
    return bool(column.alias("text").str.contains(r"^\d+$").all())


def _pandas_index(file: Path) -> list[str]:
    description = json.loads(pl.read_parquet_metadata(file.absolute()).get("pandas", "{}"))
    return [name for name in description.get("index_columns", ()) if isinstance(name, str)]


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
