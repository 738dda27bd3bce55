"""Writing a table again, in its own layout, with its gaps filled."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from eigenlens.arrays import Array, DType
from eigenlens.cli.patch_csv import Run, retype
from eigenlens.cli.results import Result, write_table
from eigenlens.data import digits
from eigenlens.data.inputs.source import Source, TableLayout
from eigenlens.runtime import memory

if TYPE_CHECKING:
    import polars as pl

_RUN_CELLS = 2**20


def write_filled(file: BinaryIO, suffix: str, path: Path, result: Result, transposed: bool) -> None:
    """A table that was read whole is written from its cells, and any other from its text."""
    source, runs = result.source, _runs(result, transposed)
    assert source.table is not None
    if source.table.cells is None:
        retype(path, file, source.table, runs)
    else:
        _write_cells(file, suffix, source, transposed, runs)


def _values(source: Source, transposed: bool) -> Iterator[Array]:
    """The numbers that were read, in runs of the file's rows."""
    values = source.values.T if transposed else source.values
    if not source.streamed:
        yield values
        return
    for load in values.loaders:
        yield load()


def _gappy(source: Source, transposed: bool) -> Array:
    """Which of the file's columns of numbers have a gap."""
    found: Array = np.any(
        [np.isnan(run).any(axis=0) for run in _values(source, transposed)], axis=0
    )
    return found


def _long_integers(source: Source, transposed: bool) -> dict[int, DType]:
    """The file's columns of whole numbers that float64 would round, with a dtype for each."""
    if source.resolutions is None:
        return {}
    witnesses = np.vstack(
        [
            [np.fmin.reduce(run), np.fmax.reduce(run), np.fmax.reduce(run % 1)]
            for run in _values(source, transposed)
        ]
    )
    found = enumerate(map(digits.whole_dtype, witnesses.T))
    return {index: dtype for index, dtype in found if dtype is not None}


def _runs(result: Result, transposed: bool) -> Iterator[Run]:
    """The file's rows with their gaps filled."""
    filled, given = result.runs(), _values(result.source, transposed)
    if transposed:
        memory.require(
            24 * math.prod(result.source.shape), "Turning it back", "Write an .npy file."
        )
        filled = iter([np.concatenate(list(filled)).T])
    values, start = np.empty((0, 0)), 0
    for run in filled:
        while len(run):
            values = values if len(values) else next(given)
            size = min(len(run), len(values), 1 + _RUN_CELLS // run.shape[1])
            yield Run(start, run[:size], values[:size])
            run, values, start = run[size:], values[size:], start + size


def _write_cells(
    file: BinaryIO, suffix: str, source: Source, transposed: bool, runs: Iterator[Run]
) -> None:
    """The observations with all their columns, in order. A column with no gaps keeps its type."""
    import polars as pl

    from eigenlens.readers.columns import whole_if_unchanged

    table = source.table
    assert table is not None
    assert table.cells is not None
    cells = table.cells
    if not (table.typed or source.streamed):
        cells = pl.DataFrame(map(whole_if_unchanged, cells.collect())).lazy()
    schema = cells.collect_schema()
    rewritten = _gappy(source, transposed) if table.typed else np.ones(len(table.variables), bool)
    filled = {
        index: table.names[at] for index, at in enumerate(table.variables) if rewritten[index]
    }
    types: dict[str, Any] = {
        name: pl.Float32 if schema[name] == pl.Float32 else pl.Float64 for name in filled.values()
    }
    long = _long_integers(source, transposed)
    types |= {filled[i]: pl.Series(np.empty(0, long[i])).dtype for i in long if i in filled}
    names = dict(zip(table.names, table.parquet[0], strict=True)) if table.parquet else {}

    def column(run: Run, index: int) -> Array:
        if index in long:
            return digits.filled_whole(run.given[:, index], run.values[:, index], long[index])
        return run.values[:, index]

    def frames() -> Iterator[pl.DataFrame]:
        for run in runs:
            columns = (
                pl.Series(name, column(run, i)).cast(types[name]) for i, name in filled.items()
            )
            yield (
                cells.slice(run.start, len(run.values))
                .collect()
                .with_columns(columns)
                .rename(names)
            )

    changed = {names.get(name): str(kind).lower() for name, kind in types.items()}
    write_table(file, suffix, frames(), len(schema), range(len(schema)), _metadata(table, changed))


def _metadata(table: TableLayout, types: dict[str | None, str]) -> dict[str, str] | None:
    """What pandas recorded, with the `types` that some columns now have.

    It keeps an index from being read back as a variable.
    """
    if table.parquet is None or table.parquet[1] is None:
        return None
    record = json.loads(table.parquet[1])
    for column in record.get("columns", ()):
        if kind := types.get(column.get("field_name")):
            column.update(pandas_type=kind, numpy_type=kind, metadata=None)
    return {"pandas": json.dumps(record)}
