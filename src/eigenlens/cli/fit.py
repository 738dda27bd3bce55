"""`eigenlens fit`."""

import json
import sys
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import numpy as np
from cyclopts import Parameter

from eigenlens.cli import outputs, terminal
from eigenlens.cli.arguments import DETECT, Json, Reading, Stream
from eigenlens.cli.progress import read_showing_progress, working
from eigenlens.data.containers import as_rows
from eigenlens.data.names import score_names
from eigenlens.data.profile import Profile
from eigenlens.data.source import Source
from eigenlens.data.standardize import Scaling
from eigenlens.errors import InputError, blaming
from eigenlens.methods.model import Model
from eigenlens.methods.pca import fit_pca
from eigenlens.methods.settings import Keep, Settings
from eigenlens.modelfile import Saved, write_model
from eigenlens.readers.files import title
from eigenlens.readers.options import Request

Count = int | float | str | None


def fit(
    data: Stream,
    /,
    *,
    components: Annotated[str, Parameter(name=["--components", "-k"])] = "0.95",
    scale: Annotated[bool | None, Parameter(negative="--no-scale")] = None,
    model: Path | None = None,
    scores: Stream | None = None,
    as_json: Json = False,
    reading: Reading = DETECT,
) -> None:
    """Find the principal components of a file, and explain them.

    Parameters
    ----------
    data
        A table, an array, a sparse matrix, or a folder or zip of images; - for standard input.
    components
        How many to keep: a count, a share of variance between 0 and 1, "mle" or "all".
    scale
        Standardise the columns. By default a table is standardised and other data is not.
    model
        Save the model to this file, such as model.npz.
    scores
        Write each row's scores to this .csv, .tsv, .parquet or .npy file; - for standard output.
    as_json
        Print one JSON object instead of the summary.
    """
    count = _count(components)
    outputs.check_outputs([data], scores, as_json, model)
    source = read_showing_progress(data, Request(reading))
    scale = source.is_table if scale is None else scale
    with blaming(title(data)), working(_step(count)):
        rows = as_rows(source)
        keep = _keep(count, rows.profile)
        fitted = Model.of(fit_pca(rows, keep, Settings(Scaling(scale=scale))), source)
        projected = None if scores is None else fitted.subspace.project(rows)

    wrote = []
    with (
        working("Writing", not outputs.is_stream(scores)),
        ExitStack() as files,
    ):  # Both are written before either appears.
        if model is not None:
            saved = Saved("PCA", {"n_components": count, "scale": scale}, fitted)
            write_model(files.enter_context(outputs.opened(model)), saved)
            wrote.append(f"Wrote the model to {model}")
        if scores is not None and projected is not None:
            if outputs.is_stream(scores):
                files.close()  # A reader that stops early must not cost the model.
            names = score_names(projected.shape[1])
            result = outputs.Result(projected, names, source.labels, projected)
            outputs.write_result(files.enter_context(outputs.opened(scores)), scores, result)
            wrote += [outputs.written(scores, "scores", result)] * (not outputs.is_stream(scores))
    if as_json:
        print(json.dumps(_record(source, fitted), default=np.ndarray.tolist))
    else:
        summary = _summary(data, source, fitted, count, wrote)
        print(summary, file=sys.stderr if outputs.is_stream(scores) else sys.stdout)


def _count(text: str) -> Count:
    """What -k stands for, as `n_components`."""
    word = text.strip().lower()
    if word in ("all", "mle"):
        return None if word == "all" else word
    if word.isdecimal() and int(word) > 0:
        return int(word)
    try:
        share = float(word.removesuffix("%").replace(",", ".")) / (100 if "%" in word else 1)
    except ValueError:
        share = 0
    if not 0 < share < 1:
        raise InputError(
            '-k must be a count such as 3, a share of variance such as 0.95, "mle" or "all", '
            f'not "{text}".'
        )
    return share


def _step(count: Count) -> str:
    if isinstance(count, float):
        return (
            f"Fitting {100 * count:g}% of the variance (a count such as -k 20 may be much faster)"
        )
    return "Fitting"


def _keep(count: Count, profile: Profile) -> Keep:
    rows, columns = profile.n_rows, profile.n_columns
    if rows < 2:
        raise InputError("It has only one row of data, and a variance takes at least two.")
    if isinstance(count, int) and count > min(rows, columns):
        raise InputError(
            f"-k {count} is more than {rows:,} rows of {columns:,} variables can give. "
            f"Ask for at most {min(rows, columns):,}."
        )
    return Keep.of(count, profile)


def _record(source: Source, model: Model) -> dict[str, object]:
    return {
        "n_samples": model.n_samples,
        "n_features": model.components.shape[1],
        "n_components": len(model.components),
        "columns": terminal.variable_names(model),
        "set_aside": model.labels,
        "item_shape": model.item_shape,
        "notes": source.notes,
        "scaled": model.scale is not None,
        "mean": model.mean,
        "scale": model.scale,
        "explained_variance": model.explained_variance,
        "explained_variance_ratio": model.explained_variance_ratio,
        "components": model.components,
        "certificate": asdict(model.certificate),
    }


def _summary(path: Path, source: Source, model: Model, count: Count, wrote: list[str]) -> str:
    scaling = (
        "Columns were centred but not standardised (--scale standardises them)."
        if model.scale is None
        else "Columns were standardised (--no-scale keeps their units)."
    )
    kept = len(model.components)
    share = f"{model.explained_variance_ratio.sum():.1%} of the variance"
    reason = (
        f", the fewest to pass {100 * count:g}% (-k changes this)"
        if isinstance(count, float) and model.explained_variance.any()
        else ""
    )
    paragraphs = [
        [*terminal.what_was_read(path, source), scaling],
        [f"{kept:,} component{' holds' if kept == 1 else 's hold'} {share}{reason}."],
        terminal.variance_table(model),
        terminal.leading_variables(model),
        [f"Certificate: {model.certificate}", *wrote],
    ]
    return "\n\n".join(map(terminal.paragraph, paragraphs))
