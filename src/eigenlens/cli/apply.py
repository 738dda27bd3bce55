"""`eigenlens transform` and `eigenlens reconstruct`: a saved model applied to a file."""

import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from eigenlens import memory
from eigenlens.cli import outputs, terminal
from eigenlens.cli.arguments import DETECT, Json, Output, Reading, Stream
from eigenlens.cli.progress import read_showing_progress, working
from eigenlens.data.containers import as_rows
from eigenlens.data.names import score_columns, score_names
from eigenlens.data.source import Source
from eigenlens.errors import InputError, blaming
from eigenlens.methods.model import Model
from eigenlens.modelfile import read_model
from eigenlens.readers.files import title
from eigenlens.readers.options import Options, Request


def transform(
    model: Path,
    data: Stream,
    /,
    *,
    output: Output,
    as_json: Json = False,
    reading: Reading = DETECT,
) -> None:
    """Write the scores of a file's rows under a saved model.

    Parameters
    ----------
    model
        A file from fit --model.
    data
        Rows like the fitted ones. Columns are matched by name, and extra ones passed over.
    output
        A .csv, .tsv, .parquet or .npy file; - for standard output.
    as_json
        Print one JSON object instead of the summary.
    """
    outputs.check_outputs([model, data], output, as_json)
    saved = read_model(model)
    source = _observations(data, reading, saved.model)
    with blaming(title(data)), working("Projecting"):
        scores = saved.model.subspace.project(as_rows(source), saved.whiten)
    result = outputs.Result(scores, score_names(scores.shape[1]), source.labels, scores)
    _deliver(data, source, output, "scores", result, as_json)


def reconstruct(
    model: Path,
    data: Stream,
    /,
    *,
    output: Output,
    from_scores: bool = False,
    as_json: Json = False,
    reading: Reading = DETECT,
) -> None:
    """Rebuild rows from a model's components, in their original units, without the noise.

    Parameters
    ----------
    model
        A file from fit --model.
    data
        Rows like the fitted ones, or their scores.
    output
        A .csv, .tsv, .parquet or .npy file; - for standard output.
    from_scores
        The data holds scores, as transform writes them.
    as_json
        Print one JSON object instead of the summary.
    """
    outputs.check_outputs([model, data], output, as_json)
    saved = read_model(model)
    fitted, subspace = saved.model, saved.model.subspace
    width = fitted.components.shape[1]
    source = (_scores if from_scores else _observations)(data, reading, fitted)
    with blaming(title(data)), working("Reconstructing"):
        memory.require(16 * source.shape[0] * width, "The dense result", "Give it fewer rows.")
        scores = as_rows(source)
        if not from_scores:
            scores = as_rows(subspace.project(scores, saved.whiten))
        values = subspace.reconstruct(scores, saved.whiten)
    layout = Source(values, item_shape=fitted.item_shape) if from_scores else source
    names = terminal.variable_names(fitted)
    result = outputs.Result(values, names, source.labels, layout.restored(values))
    _deliver(data, source, output, "rebuilt rows", result, as_json)


def _observations(data: Path, reading: Options, model: Model) -> Source:
    """The rows of a file, with the model's variables in the model's order."""
    source = read_showing_progress(data, Request(reading, model.columns, model.labels))
    with blaming(title(data)):
        ours, theirs = model.item_shape, source.item_shape
        if ours and theirs and [n for n in ours if n > 1] != [n for n in theirs if n > 1]:
            raise InputError(f"Its items have shape {theirs}, and the model's have {ours}.")
        return _matched(source, model.columns, model.components.shape[1])


def _scores(data: Path, reading: Options, model: Model) -> Source:
    source = read_showing_progress(data, Request(reading, labels=model.labels))
    count, given = len(model.components), source.columns
    numbered = given is None or all(map(str.isdecimal, given))
    names = None if numbered else score_columns(given or (), count) or score_names(count)
    with blaming(title(data)):
        return _matched(source, names, count)


def _matched(source: Source, names: Sequence[str] | None, width: int) -> Source:
    source = source.arranged(names)
    if source.shape[1] != width:
        raise InputError(
            f"It has {source.shape[1]:,} variables, and the model needs {width:,}. Without "
            "names to match, they go by position: read it with the options that fit was given."
        )
    if (source.columns is None) != (names is None):
        return replace(source, notes=(*source.notes, "Columns were matched by position."))
    return source


def _deliver(
    data: Path, source: Source, output: Path, what: str, result: outputs.Result, as_json: bool
) -> None:
    with working("Writing", not outputs.is_stream(output)), outputs.opened(output) as file:
        outputs.write_result(file, output, result)
    lines = terminal.what_was_read(data, source)
    if as_json:
        labels = [] if source.labels is None else source.labels.columns
        record = {"n_samples": len(source), "columns": result.names, "set_aside": labels}
        print(json.dumps(record | {"notes": source.notes, "output": str(output)}))
    elif outputs.is_stream(output):
        print(terminal.paragraph(lines), file=sys.stderr)
    else:
        print(terminal.paragraph([*lines, outputs.written(output, what, result)]))
