"""`eigenlens transform` and `eigenlens reconstruct`: a saved model applied to a file."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from eigenlens.cli import outputs, pictures, terminal
from eigenlens.cli.arguments import DETECT, Json, Output, ReadFlags, Scheduler, Stream
from eigenlens.cli.progress import working
from eigenlens.cli.results import Result, write_result
from eigenlens.cli.workplace import Workplace, workplace
from eigenlens.data.inputs.names import chosen_scores, counted, score_columns
from eigenlens.data.inputs.source import Source
from eigenlens.data.rows.streamed import StreamedRows
from eigenlens.errors import InputError, prefix_errors
from eigenlens.methods.registry import METHODS, Method, score_stems
from eigenlens.model import Model
from eigenlens.modelfile import read_model
from eigenlens.readers.files import title
from eigenlens.readers.options import ReadOptions, Request

if TYPE_CHECKING:
    from eigenlens.data.rows.dask import DaskRows


def transform(
    model: Path,
    data: Stream,
    /,
    *,
    output: Output,
    as_json: Json = False,
    scheduler: Scheduler = None,
    reading: ReadFlags = DETECT,
) -> None:
    """Write the scores of a file's rows under a saved model.

    Parameters
    ----------
    model
        A file from fit --model.
    data
        Rows like the fitted ones. Columns are matched by name, and extra ones passed over. Under
        a linear model they may have gaps.
    output
        A .csv, .tsv, .parquet or .npy file; - for standard output.
    as_json
        Print one JSON object instead of the summary.
    """
    outputs.check_outputs([model, data], output, as_json)
    with workplace(reading, scheduler) as place:
        fitted = read_model(model)
        source = observations(place, data, reading, fitted)
        _deliver(data, scores_of(source, place.pieces(source), fitted), output, as_json)


def scores_of(source: Source, rows: StreamedRows | DaskRows, model: Model) -> Result:
    return Result(
        "scores", source, rows, model.output_projection(rows.profile), model.score_names()
    )


def reconstruct(
    model: Path,
    data: Stream,
    /,
    *,
    output: Output,
    from_scores: bool = False,
    drop: tuple[str, ...] = (),
    as_json: Json = False,
    scheduler: Scheduler = None,
    reading: ReadFlags = DETECT,
) -> None:
    """Rebuild rows from a model's components, in their original units, without the noise.

    Parameters
    ----------
    model
        A file from fit --model.
    data
        Rows like the fitted ones, or their scores.
    output
        A .csv, .tsv, .parquet or .npy file; - for standard output. For images, also a new folder,
        a .zip, or a .png for a single one.
    from_scores
        The data holds scores, as transform writes them.
    drop
        Leave these out: sources by number from 0, such as 0,3, or components by name, such as PC1.
    as_json
        Print one JSON object instead of the summary.
    """
    if as_pictures := pictures.wants_pictures(output):
        pictures.check_output([model, data], output)
    else:
        outputs.check_outputs([model, data], output, as_json)
    with workplace(reading, scheduler) as place:
        fitted = read_model(model)
        words = [word for text in drop for word in text.replace(",", " ").split() or [text]]
        dropped = chosen_scores(words, fitted.score_names(), "--drop")
        source = (_scores if from_scores else observations)(place, data, reading, fitted)
        source = replace(source, notes=(*source.notes, *_losses(fitted, dropped)))
        rows = place.pieces(source)
        first = None if from_scores else fitted.output_projection(rows.profile)
        function = fitted.reconstruction_without(first, rows.profile, dropped)
        item_shape, recording = fitted.schema.item_shape, None
        if not from_scores:
            item_shape, recording = source.item_shape, source.recording
        names = fitted.variable_names()
        result = Result("rebuilt rows", source, rows, function, names, item_shape, recording)
        if not as_pictures:
            return _deliver(data, result, output, as_json)
        with working("Writing images"), prefix_errors(title(data)):
            pictures.write_pictures(output, fitted, result)
        return _tell(
            data, result, output, as_json, f"Wrote {counted(len(source), 'image')} to {output}"
        )


def _losses(model: Model, dropped: list[int]) -> list[str]:
    """What dropping components takes from the rows, and what else they lose."""
    if not dropped:
        return []
    shares, names, chosen = model.explained()[1], model.score_names(), sorted(set(dropped))
    listed = ", ".join(names[index] for index in chosen)
    lines = [f"Dropped {listed}, with {shares[chosen].sum():.1%} of the fitted variance."]
    if (outside := 1 - shares.sum()) > 1e-6:
        lines.append(f"The {outside:.2%} that lies outside the model's components is lost too.")
    return lines


def saved_by(method: Method, path: Path, otherwise: str) -> Model:
    """The model in a file, for a command that serves one method alone."""
    if METHODS[(model := read_model(path)).method] is not method:
        raise InputError(f"{path}: {otherwise}")
    return model


def observations(place: Workplace, data: Path, reading: ReadOptions, model: Model) -> Source:
    """The rows of a file, with the model's variables in the model's order."""
    schema = model.schema
    request = Request(
        reading,
        schema.columns,
        schema.labels,
        model.shape[1],
        for_gaps=model.fitted_around_gaps,
        unstored_missing=model.preprocessing.unstored_missing,
        portraits=schema.item_shape if model.reads_portraits else None,
    )
    source = place.read(data, request)
    with prefix_errors(title(data)):
        ours, theirs = schema.item_shape, source.item_shape
        if ours and theirs and [n for n in ours if n > 1] != [n for n in theirs if n > 1]:
            raise InputError(f"Its items have shape {theirs}, and the model's have {ours}.")
        return _matched(source, schema.columns, model.shape[1])


def _scores(place: Workplace, data: Path, reading: ReadOptions, model: Model) -> Source:
    source = place.read(data, Request(reading, labels=model.schema.labels))
    own, given = model.score_names(), source.columns
    numbered = given is None or all(map(str.isdecimal, given))
    names = None if numbered else score_columns(given or (), own, score_stems()) or own
    with prefix_errors(title(data)):
        return _matched(source, names, len(own))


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


def _deliver(data: Path, result: Result, output: Path, as_json: bool) -> None:
    shown = not outputs.is_stream(output)
    with (
        working(f"Writing {result.what}", shown),
        outputs.opened(output) as file,
        prefix_errors(title(data)),
    ):
        write_result(file, output, result)
    _tell(data, result, output, as_json, result.report(output))


def _tell(data: Path, result: Result, output: Path, as_json: bool, wrote: str) -> None:
    source = result.source
    lines = terminal.what_was_read(data, source)
    if as_json:
        record = {
            "n_samples": len(source),
            "columns": result.names,
            "set_aside": source.label_names,
        }
        print(json.dumps(record | {"notes": source.notes, "output": str(output)}))
    elif outputs.is_stream(output):
        print(terminal.paragraph(lines), file=sys.stderr)
    else:
        print(terminal.paragraph([*lines, wrote]))
