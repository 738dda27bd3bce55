"""`eigenlens fit`."""

import json
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, cast

import cyclopts
import numpy as np

from eigenlens.cli import outputs
from eigenlens.cli.apply import observations, scores_of
from eigenlens.cli.arguments import DETECT, Json, Reading, Scheduler, Stream
from eigenlens.cli.kernel import DEFAULT_COUNT, NO_KERNEL, Kernels, kernel_model
from eigenlens.cli.progress import working
from eigenlens.cli.results import Result, write_result
from eigenlens.cli.summary import record, summary
from eigenlens.cli.workplace import workplace
from eigenlens.data.containers import as_rows
from eigenlens.data.profile import Profile
from eigenlens.data.rows import ResidentRows, Rows
from eigenlens.data.source import Source
from eigenlens.data.standardize import Scaling
from eigenlens.data.streamed import StreamedRows
from eigenlens.errors import InputError, blaming
from eigenlens.methods.incremental import Incremental
from eigenlens.methods.kernel.model import KernelModel
from eigenlens.methods.model import Model
from eigenlens.methods.pca import fit_pca
from eigenlens.methods.settings import Keep, Settings
from eigenlens.modelfile import Parameter, Saved, read_model, write_model
from eigenlens.readers.files import title
from eigenlens.readers.options import Request

Count = int | float | str | None


def fit(
    data: Stream,
    /,
    *,
    components: Annotated[str | None, cyclopts.Parameter(name=["--components", "-k"])] = None,
    scale: Annotated[bool | None, cyclopts.Parameter(negative="--no-scale")] = None,
    method: Literal["pca", "incremental", "kernel"] = "pca",
    resume: Path | None = None,
    model: Path | None = None,
    scores: Stream | None = None,
    as_json: Json = False,
    scheduler: Scheduler = None,
    kernels: Kernels = NO_KERNEL,
    reading: Reading = DETECT,
) -> None:
    """Find the principal components of a file, and explain them.

    Parameters
    ----------
    data
        A table, an array, a sparse matrix, or a folder or zip of images; - for standard input.
    components
        How many to keep: a count, a share of variance between 0 and 1, "mle" or "all". The
        default is 0.95, and 10 for a kernel.
    scale
        Standardise the columns. By default a table is standardised and other data is not.
    method
        "incremental" gives the same result, in a model that can be continued. "kernel"
        finds curved structure.
    resume
        Add the data to the rows that this incremental model has seen.
    model
        Save the model to this file, such as model.npz.
    scores
        Write each row's scores to this .csv, .tsv, .parquet or .npy file; - for standard output.
    as_json
        Print one JSON object instead of the summary.
    """
    count = _count(components or (DEFAULT_COUNT if method == "kernel" else "0.95"))
    of_kernel = kernels.parameters(method, count)
    if resume and method == "kernel":
        raise InputError("--resume continues an incremental model, and takes no other --method.")
    outputs.check_outputs([data, *([resume] if resume else [])], scores, as_json, model)
    with workplace(reading, scheduler) as place:
        earlier = None if resume is None else _resumable(resume)
        if earlier is None:
            source = place.read(data, Request(reading))
            parameters: dict[str, Parameter] = {"n_components": count, "scale": source.is_table}
        else:
            source = observations(place, data, reading, earlier.model)
            parameters = dict(earlier.parameters) | ({"n_components": count} if components else {})
        parameters |= of_kernel | ({} if scale is None else {"scale": scale})
        with blaming(title(data)), working(_step(parameters.get("n_components"))):
            rows = as_rows(source) if scheduler is None else place.pieces(source)
            saved = _fitted(source, rows, parameters, method, earlier)
            result = None
            if scores is not None:
                pieces = place.pieces(source) if isinstance(rows, ResidentRows) else rows
                result = scores_of(source, cast(StreamedRows, pieces), saved)
        wrote = _write(saved, model, result, scores)
    fitted = cast(Model | KernelModel, saved.model)
    if as_json:
        print(json.dumps(record(source, fitted), default=np.ndarray.tolist))
    else:
        text = summary(data, source, fitted, parameters.get("n_components"), wrote)
        print(text, file=sys.stderr if outputs.is_stream(scores) else sys.stdout)


def _resumable(path: Path) -> Saved:
    saved = read_model(path)
    if saved.summary is None:
        raise InputError(f"{path}: It cannot be continued. Fit it with --method incremental.")
    return saved


def _fitted(
    source: Source, rows: Rows, parameters: dict[str, Parameter], method: str, earlier: Saved | None
) -> Saved:
    count = parameters.get("n_components")
    ddof = parameters.get("ddof", 1)
    scaling = Scaling(
        True, bool(parameters.get("scale")), ddof if isinstance(ddof, int | float) else 1
    )
    incremental = Incremental(count, scaling)
    if earlier is not None:
        extended, before = incremental.extended(earlier.summary, rows), earlier.model
        model = incremental.solve(extended, before.columns)
        model = replace(model, labels=before.labels, item_shape=before.item_shape)
        return Saved("IncrementalPCA", parameters, model, extended)
    if rows.profile.n_rows < 2:
        raise InputError("It has only one row of data, and a variance takes at least two.")
    if method == "kernel":
        return Saved("KernelPCA", parameters, kernel_model(rows, parameters).describing(source))
    keep = _keep(count, rows.profile)
    if method == "incremental":
        model, state = incremental.fit(rows)
        return Saved("IncrementalPCA", parameters, model.describing(source), state)
    model = Model.of(fit_pca(rows, keep, Settings(scaling)))
    return Saved("PCA", parameters, model.describing(source))


def _write(
    saved: Saved, model: Path | None, result: Result | None, scores: Path | None
) -> list[str]:
    """Both files are written before either appears. Returns the lines that tell of them."""
    wrote, streams = [], outputs.is_stream(scores)
    with working("Writing", not streams), ExitStack() as files:
        if model is not None:
            write_model(files.enter_context(outputs.opened(model)), saved)
            wrote.append(f"Wrote the model to {model}")
        if scores is not None and result is not None:
            if streams:
                files.close()  # A reader that stops early must not cost the model.
            write_result(files.enter_context(outputs.opened(scores)), scores, result)
            wrote += [] if streams else [result.report(scores)]
    return wrote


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
    if isinstance(count, int) and count > min(rows, columns):
        raise InputError(
            f"-k {count} is more than {rows:,} rows of {columns:,} variables can give. "
            f"Ask for at most {min(rows, columns):,}."
        )
    return Keep.of(count, profile)
