"""`eigenlens transform` and `eigenlens reconstruct`: a saved model applied to a file."""

import sys
from dataclasses import replace
from pathlib import Path

from eigenlens import memory
from eigenlens.cli import outputs, terminal
from eigenlens.cli.arguments import DETECT, Output, Reading, Stream
from eigenlens.cli.progress import working
from eigenlens.data.containers import as_rows
from eigenlens.data.source import Source
from eigenlens.errors import InputError, blaming
from eigenlens.methods.model import Model
from eigenlens.modelfile import read_model
from eigenlens.readers.files import read_request, title
from eigenlens.readers.options import Options, Request


def transform(model: Path, data: Stream, /, *, output: Output, reading: Reading = DETECT) -> None:
    """Write the scores of a file's rows under a saved model.

    Parameters
    ----------
    model
        A file from fit --model.
    data
        Rows like the fitted ones. Columns are matched by name, and extra ones passed over.
    output
        A .csv, .tsv, .parquet or .npy file; - for standard output.
    """
    outputs.check_outputs([model, data], output)
    saved = read_model(model)
    source = _observations(data, reading, saved.model)
    with blaming(title(data)), working("Projecting"):
        scores = saved.model.subspace.project(as_rows(source), saved.whiten)
    result = outputs.Result(scores, outputs.score_names(scores.shape[1]), source.labels, scores)
    _deliver(data, source, output, "scores", result)


def reconstruct(
    model: Path,
    data: Stream,
    /,
    *,
    output: Output,
    from_scores: bool = False,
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
    """
    outputs.check_outputs([model, data], output)
    saved = read_model(model)
    fitted, subspace = saved.model, saved.model.subspace
    count, width = fitted.components.shape
    if from_scores:
        request = Request(reading, tuple(outputs.score_names(count)), fitted.labels)
        source = _matching(data, request, count)
    else:
        source = _observations(data, reading, fitted)
    with blaming(title(data)), working("Reconstructing"):
        memory.require(16 * source.shape[0] * width, "The dense result", "Give it fewer rows.")
        scores = as_rows(source)
        if not from_scores:
            scores = as_rows(subspace.project(scores, saved.whiten))
        values = subspace.reconstruct(scores, saved.whiten)
    layout = Source(values, item_shape=fitted.item_shape) if from_scores else source
    names = terminal.variable_names(fitted)
    result = outputs.Result(values, names, source.labels, layout.restored(values))
    _deliver(data, source, output, "rebuilt rows", result)


def _observations(data: Path, reading: Options, model: Model) -> Source:
    """The rows of a file, with the model's variables in the model's order."""
    request = Request(reading, model.columns, model.labels)
    return _matching(data, request, model.components.shape[1], model.item_shape)


def _matching(
    data: Path, request: Request, width: int, item_shape: tuple[int, ...] | None = None
) -> Source:
    with working(f"Reading {title(data)}"):
        source = read_request(data, request)
    with blaming(title(data)):
        source = source.arranged(request.variables)
        if item_shape and source.item_shape and _sides(source.item_shape) != _sides(item_shape):
            raise InputError(
                f"Its items have shape {source.item_shape}, and the model's have {item_shape}."
            )
        if source.shape[1] != width:
            raise InputError(
                f"It has {source.shape[1]:,} variables, and the model needs {width:,}. Without "
                "names to match, they go by position: read it with the options that fit was given."
            )
    if source.is_table and (source.columns is None or request.variables is None):
        return replace(source, notes=(*source.notes, "Columns were matched by position."))
    return source


def _sides(shape: tuple[int, ...]) -> list[int]:
    return [side for side in shape if side > 1]


def _deliver(data: Path, source: Source, output: Path, what: str, result: outputs.Result) -> None:
    with working("Writing"), outputs.opened(output) as file:
        outputs.write_result(file, output, result)
    lines = terminal.what_was_read(data, source)
    if outputs.is_stream(output):
        print(terminal.paragraph(lines), file=sys.stderr)
    else:
        print(terminal.paragraph([*lines, outputs.written(output, what, result)]))
