"""`eigenlens impute`."""

from __future__ import annotations

import json
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, cast

import numpy as np
from cyclopts import Parameter

from eigenlens.cli import outputs, terminal
from eigenlens.cli.arguments import (
    DETECT,
    CountText,
    Json,
    Output,
    ReadFlags,
    Scale,
    Scheduler,
    Stream,
    Unstored,
)
from eigenlens.cli.filling import write_filled
from eigenlens.cli.fitting import fitted, gaps_request, parse_count, progress_label
from eigenlens.cli.progress import working
from eigenlens.cli.results import Result, write_result
from eigenlens.cli.summary import record
from eigenlens.cli.workplace import workplace
from eigenlens.data.inputs.containers import as_rows
from eigenlens.data.inputs.source import Source
from eigenlens.data.inputs.stamp import Stamp
from eigenlens.data.rows.spill import Spill
from eigenlens.errors import InputError, prefix_errors
from eigenlens.methods.registry import DEFAULT_FOR_GAPS
from eigenlens.model import Model
from eigenlens.model.inference import AroundGaps, Inference
from eigenlens.model.linear import LinearModel
from eigenlens.readers.files import is_text, title
from eigenlens.readers.options import ReadOptions


def impute(
    data: Stream,
    /,
    *,
    output: Output,
    components: CountText = None,
    scale: Scale = None,
    unstored: Unstored = None,
    clip: Annotated[bool, Parameter(negative="--no-clip")] = True,
    as_json: Json = False,
    scheduler: Scheduler = None,
    reading: ReadFlags = DETECT,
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
        as many as the data supports.
    scale
        Standardise the columns for the fit. By default a table is standardised.
    clip
        Hold each fill within its column's observed values. Otherwise it is the model's raw
        expectation, which may be impossible, such as a negative count.
    as_json
        Print one JSON object instead of the summary.
    """
    count, streams = (
        parse_count(components) if components else "likelihood",
        outputs.is_stream(output),
    )
    own, suffix = _own_suffix(data, reading), output.suffix.lower()
    outputs.check_outputs([data], output, as_json, also=own)
    in_kind = own is not None and (streams or suffix == own)
    request = gaps_request(reading, unstored, whole_table=not in_kind and suffix != ".npy")
    parameters = {
        "n_components": count,
        "unstored": "missing" if request.unstored_missing else "zero",
    }
    with workplace(reading, scheduler) as place, _readable_twice(data) as path:
        stamp = Stamp.of(path)
        source = place.read(path, request, title(data))
        with prefix_errors(title(data)), working(progress_label(count)):
            if in_kind and source.table and source.table.text and source.table.text.by_position:
                raise InputError(
                    "Numbers would not fit its fixed columns. Write a .parquet or .tsv file."
                )
            pieces = place.pieces(source)
            rows = as_rows(source) if scheduler is None else pieces
            model = cast(LinearModel, fitted(source, rows, parameters, scale, DEFAULT_FOR_GAPS))
        assert model.likelihood is not None
        inference = Inference.of(model).within(model.likelihood.bounds if clip else None)
        filling = AroundGaps.cellwise(inference, inference.filled, pieces.profile)
        names, shapes = model.variable_names(), (source.item_shape, source.recording)
        result = Result("filled rows", source, pieces, filling, names, *shapes)
        with (
            working("Writing", not streams),
            outputs.opened(output) as file,
            prefix_errors(title(data)),
        ):
            if source.table is not None and (in_kind or request.whole_table):
                stamp.guarding(write_filled)(file, suffix, path, result, reading.transpose)
            else:
                write_result(file, output, result)
    if as_json:
        facts = record(source, model) | {"output": str(output)}
        print(json.dumps(facts, default=np.ndarray.tolist))
    else:
        print(
            _summary(data, source, model, output, clip), file=sys.stderr if streams else sys.stdout
        )


def _own_suffix(data: Path, reading: ReadOptions) -> str | None:
    """The suffix of an output that keeps the input's text, or None if that is no text table."""
    if not is_text(data) or reading.triplets:
        return None
    return ".csv" if outputs.is_stream(data) else Path(data.name.lower().removesuffix(".gz")).suffix


def _summary(data: Path, source: Source, model: Model, output: Path, clip: bool) -> str:
    kept, share = model.shape[0], model.shares.sum()
    return terminal.paragraph(
        [
            *terminal.what_was_read(data, source),
            *model.notes(),
            f"Components: {kept:,}, with {share:.1%} of the variance (-k changes this).",
            *(
                ["Fills are held within each column's observed range (--no-clip frees them)."]
                if clip
                else []
            ),
            f"Certificate: {model.certificate}",
            *(
                [f"Wrote the data with its gaps filled to {output}"]
                if not outputs.is_stream(output)
                else []
            ),
        ]
    )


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
