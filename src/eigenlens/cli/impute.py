"""`eigenlens impute`."""

from __future__ import annotations

import json
import math
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from eigenlens import memory
from eigenlens.arrays import Array
from eigenlens.cli import outputs, terminal
from eigenlens.cli.arguments import (
    DETECT,
    Json,
    Output,
    Reading,
    Scale,
    Scheduler,
    Stream,
    Unstored,
)
from eigenlens.cli.counts import DEFAULT_SHARE, Components, count_of, step_of
from eigenlens.cli.gaps import gaps_model, gaps_request
from eigenlens.cli.progress import working
from eigenlens.cli.results import SEPARATORS, Result, write_result, write_table
from eigenlens.cli.retyping import Run, retype
from eigenlens.cli.summary import gap_lines, record
from eigenlens.cli.workplace import workplace
from eigenlens.data.containers import as_rows
from eigenlens.data.source import Source, Table
from eigenlens.data.spill import Spill
from eigenlens.errors import blaming
from eigenlens.methods.ppca.inference import AroundGaps, Inference
from eigenlens.readers.files import is_text, title

if TYPE_CHECKING:
    import polars as pl

_RUN_CELLS = 2**20


def impute(
    data: Stream,
    /,
    *,
    output: Output,
    components: Components = None,
    scale: Scale = None,
    unstored: Unstored = None,
    as_json: Json = False,
    scheduler: Scheduler = None,
    reading: Reading = DETECT,
) -> None:
    """Fill a file's gaps by probabilistic PCA, and leave all else as it was.

    Parameters
    ----------
    data
        A table or an array with gaps; - for standard input.
    output
        A .csv, .tsv, .parquet or .npy file; - for standard output. Text that keeps its suffix
        changes in its gaps alone.
    components
        How many to fit: a count, a share of variance between 0 and 1, or "all". The default is
        0.95.
    scale
        Standardise the columns for the fit. By default a table is standardised.
    as_json
        Print one JSON object instead of the summary.
    """
    count, own = (
        count_of(components or DEFAULT_SHARE),
        Path(data.name.lower().removesuffix(".gz")).suffix,
    )
    text = is_text(data) and not reading.triplets
    outputs.check_outputs([data], output, as_json, also=own if text else None)
    suffix, streams = output.suffix.lower(), outputs.is_stream(output)
    in_kind = text and (
        streams or suffix == own or (outputs.is_stream(data) and suffix in SEPARATORS)
    )
    request = gaps_request(reading, unstored, whole_table=not in_kind and suffix != ".npy")
    with workplace(reading, scheduler) as place, _readable_twice(data) as path:
        source = place.read(path, request, title(data))
        with blaming(title(data)), working(step_of(count)):
            pieces = place.pieces(source)
            scaled = source.is_table if scale is None else scale
            rows = as_rows(source) if scheduler is None else pieces
            model = gaps_model(source, rows, count, scaled, request.unstored_missing)
        inference = Inference.of(model.subspace, request.unstored_missing)
        filling = AroundGaps.cellwise(inference, inference.filled, pieces.profile)
        names = terminal.variable_names(model)
        result = Result(
            "filled rows", source, pieces, filling, names, source.item_shape, source.recording
        )
        with working("Writing", not streams), outputs.opened(output) as file, blaming(title(data)):
            if source.table is None or not (in_kind or request.whole_table):
                write_result(file, output, result)
            elif in_kind:
                retype(path, file, source.table, _runs(result, reading.transpose))
            else:
                _write_whole(
                    file,
                    suffix,
                    source.table,
                    _gappy(source, reading.transpose),
                    _runs(result, reading.transpose),
                )
    if as_json:
        print(
            json.dumps(record(source, model) | {"output": str(output)}, default=np.ndarray.tolist)
        )
        return
    kept, share = model.shape[0], model.explained_variance_ratio.sum()
    lines = [
        *terminal.what_was_read(data, source),
        *gap_lines(model),
        f"Components: {kept:,}, with {share:.1%} of the variance (-k changes this).",
        f"Certificate: {model.certificate}",
        *[f"Wrote the data with its gaps filled to {output}"] * (not streams),
    ]
    print(terminal.paragraph(lines), file=sys.stderr if streams else sys.stdout)


@contextmanager
def _readable_twice(data: Path) -> Iterator[Path]:
    """The path, or for standard input or a pipe that of a temporary copy."""
    if not (outputs.is_stream(data) or data.is_fifo()):
        yield data
        return
    spill = Spill()
    name, path = data if data.is_fifo() else 0, spill.new_path()
    with open(name, "rb", closefd=name != 0) as given, path.open("wb") as copy:
        shutil.copyfileobj(given, copy)
    yield path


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
            yield Run(start, run[:size], np.isnan(values[:size]))
            run, values, start = run[size:], values[size:], start + size


def _write_whole(
    file: BinaryIO, suffix: str, table: Table, gappy: Array, runs: Iterator[Run]
) -> None:
    """The observations with all their columns, in order. A column with no gaps keeps its type."""
    import polars as pl

    cells = table.cells
    assert cells is not None
    schema = cells.collect_schema()

    def frames() -> Iterator[pl.DataFrame]:
        for run in runs:
            frame, filled = cells.slice(run.start, len(run.values)).collect(), []
            for values, has_gaps, at in zip(run.values.T, gappy, table.variables, strict=True):
                name = table.names[at]
                if has_gaps or not table.typed:
                    column = pl.Series(name, values)
                    filled.append(column.cast(pl.Float32) if schema[name] == pl.Float32 else column)
            yield frame.with_columns(filled)

    write_table(file, suffix, frames(), len(schema), range(len(schema)))
