"""`eigenlens faces fit` and `eigenlens faces match`."""

from __future__ import annotations

import json
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO, cast

import numpy as np
from cyclopts import App, Parameter, validators

from eigenlens.cli import outputs, terminal
from eigenlens.cli.apply import saved_by
from eigenlens.cli.arguments import CountText, Json, MaybeOutput, ReportPath
from eigenlens.cli.delivery import File, deliver, model_file, report_file
from eigenlens.cli.fitting import options_of, parse_count
from eigenlens.cli.progress import read_showing_progress, working
from eigenlens.cli.results import write_table
from eigenlens.data.inputs.containers import as_rows
from eigenlens.data.inputs.names import counted
from eigenlens.data.inputs.source import Source
from eigenlens.errors import InputError, prefix_errors
from eigenlens.methods.registry import FACES
from eigenlens.model import Model
from eigenlens.readers.options import Request

if TYPE_CHECKING:
    from eigenlens.methods.faces import FaceModel, Gallery

faces = App(
    name="faces", sort_key=7, help="Learn faces from a folder of photographs, and recognise others."
)


def _photographs(path: Path, shape: tuple[int, ...]) -> Source:
    source = read_showing_progress(path, Request(portraits=shape))
    if "file" not in source.label_names or source.item_shape is None:
        raise InputError(f"{path}: It is not an image, or a folder or zip of images.")
    return source


def _write_gallery(file: BinaryIO, model: Model, suffix: str) -> None:
    from matplotlib.figure import Figure

    from eigenlens.charts.components import Components
    from eigenlens.charts.gallery import MOST_PICTURES
    from eigenlens.plot.pictures import draw_gallery

    parts, figure = Components.of(model), Figure((8, 7))
    draw_gallery(parts, parts.places(None, MOST_PICTURES), figure.add_axes((0, 0, 1, 1)))
    figure.savefig(file, format=suffix[1:].lower(), dpi=120, bbox_inches="tight")


@faces.command(sort_key=1)
def fit(
    folder: Path,
    /,
    *,
    components: CountText = None,
    model: Path | None = None,
    pictures: Path | None = None,
    report: ReportPath = None,
    as_json: Json = False,
) -> None:
    """Learn the eigenfaces of some people, and keep each face as k numbers.

    Parameters
    ----------
    folder
        A folder or zip with a sub-folder for each person, or with files named like ann_1.jpg.
    components
        How many eigenfaces to keep, as for fit. The default is 50, or as many as there can be.
    model
        Save the model to this file, for faces match.
    pictures
        Draw the mean face and the first eigenfaces in this .png, .svg or .pdf file.
    as_json
        Print one JSON object instead of the summary.
    """
    from eigenlens.readers.portraits import people_of

    outputs.check_suffix(pictures, "--pictures", ".png", ".svg", ".pdf")
    outputs.check_outputs([folder], None, as_json, model, pictures, report)
    count = None if components is None else parse_count(components)
    source = _photographs(folder, ())
    with prefix_errors(folder), working("Fitting"):
        rows, people = as_rows(source), people_of(source)
        options = options_of(FACES, {})
        if components is not None:
            count = options.command_count(count, rows.profile) or min(source.shape)
        options = replace(options, n_components=count)
        found = cast(
            "FaceModel", FACES.fit_model(rows, options, source, source=source, names=people)
        )
    gallery = found.warn().gallery
    if not isinstance(count, float):  # The report says what share was asked for.
        found.options = replace(options, n_components=found.shape[0])
    drawn = None
    if pictures is not None:
        write = partial(_write_gallery, model=found, suffix=pictures.suffix)
        drawn = File(pictures, write, f"Drew the mean face and the eigenfaces in {pictures}")
    unlabelled = replace(source, labels=cast(Any, source.labels).select("file"))
    page = report_file(report, folder, unlabelled, rows, found, {"person": people})
    wrote = deliver(model_file(model, found), drawn, page)
    if as_json:
        print(json.dumps(_fit_record(source, found, gallery), default=np.ndarray.tolist))
    else:
        unsaved = (
            ["The model was not saved (--model saves it, for faces match)."] if not model else []
        )
        print(terminal.paragraph([*_fit_lines(folder, source, found, gallery), *wrote, *unsaved]))


def _limits(gallery: Gallery) -> dict[str, float]:
    return {"distance_limit": gallery.distance_limit, "oddness_limit": gallery.oddness_limit}


def _fit_record(source: Source, model: Model, gallery: Gallery) -> dict[str, object]:
    from eigenlens.cli.summary import record

    facts = {key: value for key, value in record(source, model).items() if key != "columns"}
    people = dict(zip(gallery.names, np.bincount(gallery.people).tolist(), strict=True))
    return facts | {"people": people, **_limits(gallery)}


def _fit_lines(folder: Path, source: Source, model: Model, gallery: Gallery) -> list[str]:
    sizes, names = np.bincount(gallery.people), list(map(str, gallery.names))
    each = f"{sizes.min():,}" + (f" to {sizes.max():,}" if sizes.max() > sizes.min() else "")
    shown = ", ".join(names[:6]) + (f" and {len(names) - 6:,} more" if len(names) > 6 else "")
    return [
        f"{folder}: {counted(len(source), 'photograph')} of {len(names):,} people, {each} of each",
        *source.notes,
        f"People: {shown}",
        "",
        f"Each face is kept as {counted(model.shape[0], 'number')}, which hold "
        f"{model.shares.sum():.1%} of the variance.",
        f'An image is "unknown" beyond a distance of {gallery.distance_limit:.3f}, and '
        f'"not a face" beyond an oddness of {gallery.oddness_limit:.3f}.',
        f"Certificate: {model.certificate}",
    ]


@faces.command(sort_key=2)
def match(
    model: Path,
    /,
    *images: Path,
    top: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 3,
    limit: Annotated[float | None, Parameter(validator=validators.Number(gte=0))] = None,
    output: MaybeOutput = None,
    as_json: Json = False,
) -> None:
    """Name the person in each photograph, or answer "unknown" or "not a face".

    Parameters
    ----------
    model
        A file from faces fit --model.
    images
        Image files, or folders or zips of them.
    top
        How many of the nearest people to list.
    limit
        The distance beyond which a face is unknown, in place of the one that was learned.
    output
        Write the result to this .csv, .tsv or .parquet file; - for standard output.
    as_json
        Print one JSON object instead of the summary.
    """
    import polars as pl

    from eigenlens.analysis.inputs import RowLabels
    from eigenlens.analysis.matches import Matches

    outputs.check_table(output)
    outputs.check_outputs([model, *images], output, as_json)
    refusal = "It is no model of photographs. Make one with faces fit."
    saved = cast("FaceModel", saved_by(FACES, model, refusal))
    if (shape := saved.schema.item_shape) is None:
        raise InputError(f"{model}: {refusal}")
    if not images:
        raise InputError("Name the images to match after the model.")
    gallery = saved.gallery if limit is None else replace(saved.gallery, distance_limit=limit)
    files, pixels, notes = list[str](), [], list[str]()
    for path in images:
        source = _photographs(path, shape)
        inside = cast(pl.DataFrame, source.labels)["file"]
        whole = path.is_dir() or path.suffix.lower() == ".zip"
        files += [str(path / name if whole else path) for name in inside]
        notes += [f"{path}: {note}" for note in source.notes if whole]
        pixels.append(source.values)
    ranking = gallery.match(saved, np.concatenate(pixels), top)
    found = Matches(**vars(ranking), _labels=RowLabels(files, None, "file"))
    table, wrote = found.table.to_polars(), []
    if output is not None:
        suffix, texts = output.suffix.lower(), range(table.width)

        def write(file: BinaryIO) -> None:
            write_table(file, suffix, iter([table]), table.width, texts)

        wrote = deliver(File(output, write, f"Wrote the matches to {output}"))
    rows = zip(files, *vars(ranking).values(), strict=True)
    if as_json:
        print(json.dumps(_limits(gallery) | {"matches": [_match_record(*row) for row in rows]}))
        return
    lines = [*notes, *(_match_line(*row) for row in rows if output is None), *wrote]
    lines.append(
        f"Distances run from 0, and a face is unknown beyond {gallery.distance_limit:.3f}."
    )
    print(terminal.paragraph(lines), file=sys.stderr if outputs.is_stream(output) else sys.stdout)


def _match_record(file: str, answer: str, names: Any, distances: Any, oddness: float) -> object:
    nearest = [{"name": n, "distance": d} for n, d in zip(names, distances.tolist(), strict=True)]
    odd = float(oddness) if np.isfinite(oddness) else None
    return {"file": file, "answer": answer, "oddness": odd, "nearest": nearest}


def _match_line(file: str, answer: str, names: Any, distances: Any, _: float) -> str:
    from eigenlens.methods.faces import NOT_A_FACE

    nearest = ", ".join(f"{n} {d:.3f}" for n, d in zip(names, distances, strict=True))
    return f"{file}: {answer}" + (f" (nearest: {nearest})" if answer != NOT_A_FACE else "")
