"""`eigenlens fit`."""

import json
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Literal, cast

import numpy as np

from eigenlens.cli import outputs
from eigenlens.cli.apply import observations, scores_of
from eigenlens.cli.arguments import DETECT, Json, Reading, Scale, Scheduler, Stream, Unstored
from eigenlens.cli.counts import DEFAULT_SHARE, Components, count_of, keep_of, step_of
from eigenlens.cli.gaps import gaps_model, gaps_request
from eigenlens.cli.hebbian import NO_HEBBIAN, Hebbians, trained
from eigenlens.cli.ica import NO_ICA, Icas, ica_model
from eigenlens.cli.kernel import NO_KERNEL, Kernels, kernel_model
from eigenlens.cli.progress import working
from eigenlens.cli.results import Result, write_result
from eigenlens.cli.summary import record, summary
from eigenlens.cli.workplace import workplace
from eigenlens.data.containers import as_rows
from eigenlens.data.rows import ResidentRows, Rows
from eigenlens.data.source import Source
from eigenlens.data.standardize import Scaling
from eigenlens.data.streamed import StreamedRows
from eigenlens.errors import GapError, InputError, blaming
from eigenlens.methods.incremental import Incremental
from eigenlens.methods.model import Model
from eigenlens.methods.pca import fit_pca
from eigenlens.methods.ppca.fit import Manner
from eigenlens.methods.settings import Settings
from eigenlens.modelfile import RESUMABLE, Parameter, Saved, read_model, write_model
from eigenlens.readers.files import title
from eigenlens.readers.options import Request

if TYPE_CHECKING:
    from eigenlens.cli.summary import Explained
    from eigenlens.data.summary import Summary


def fit(
    data: Stream,
    /,
    *,
    components: Components = None,
    scale: Scale = None,
    method: Literal["pca", "incremental", "kernel", "ppca", "ica", "hebbian"] | None = None,
    unstored: Unstored = None,
    resume: Path | None = None,
    model: Path | None = None,
    scores: Stream | None = None,
    as_json: Json = False,
    scheduler: Scheduler = None,
    kernels: Kernels = NO_KERNEL,
    icas: Icas = NO_ICA,
    hebbians: Hebbians = NO_HEBBIAN,
    reading: Reading = DETECT,
) -> None:
    """Find the principal components of a file, and explain them.

    Parameters
    ----------
    data
        A table, an array, a sparse matrix, or a folder or zip of images; - for standard input.
    components
        How many to keep: a count, a share of variance between 0 and 1, "mle" or "all". The
        default is 0.95, or less if data with gaps supports no more, 10 for kernel and hebbian,
        and all for ica (20 beyond 256 variables).
    scale
        Standardise the columns. By default a table is standardised and other data is not.
    method
        The default is pca, or for data with gaps ppca, which fits around them. incremental is pca
        in a model that can be continued, kernel finds curved structure, ica unmixes independent
        sources, and hebbian trains a network that approximates pca in little memory.
    resume
        Add the data to the rows that this incremental or hebbian model has seen.
    model
        Save the model to this file, such as model.npz.
    scores
        Write each row's scores to this .csv, .tsv, .parquet or .npy file; - for standard output.
    as_json
        Print one JSON object instead of the summary.
    """
    earlier = None if resume is None else _resumable(resume, method)
    method = method if earlier is None else RESUMABLE[earlier.estimator]  # type: ignore[assignment]
    defaults = {"kernel": kernels.default_count, "ica": "all", "hebbian": "all"}
    count = count_of(components or defaults.get(method or "", DEFAULT_SHARE))
    own = kernels.parameters(method, count) | icas.parameters(method) | hebbians.parameters(method)
    if unstored == "missing" and (method := method or "ppca") != "ppca":
        raise InputError(f"--unstored missing needs --method ppca, not {method}.")
    request = gaps_request(reading, unstored) if method == "ppca" else Request(reading)
    outputs.check_outputs([data, *([resume] if resume else [])], scores, as_json, model)
    with workplace(reading, scheduler) as place:
        if earlier is None:
            source = place.read(data, request)
            parameters: dict[str, Parameter] = {"n_components": count, "scale": source.is_table}
            parameters |= {"unstored": "missing"} if request.unstored_missing else {}
        else:
            source = observations(place, data, reading, earlier)
            parameters = dict(earlier.parameters) | ({"n_components": count} if components else {})
        parameters |= own | ({} if scale is None else {"scale": scale})
        with blaming(title(data)), working(step_of(parameters.get("n_components"))):
            rows = as_rows(source) if scheduler is None else place.pieces(source)
            saved = _fitted(source, rows, parameters, method, earlier, components is None)
            result = None
            if scores is not None:
                pieces = place.pieces(source) if isinstance(rows, ResidentRows) else rows
                result = scores_of(source, cast(StreamedRows, pieces), saved)
        wrote = _write(saved, model, result, scores)
    fitted = cast("Explained", saved.model)
    if as_json:
        print(json.dumps(record(source, fitted), default=np.ndarray.tolist))
    else:
        text = summary(data, source, fitted, parameters.get("n_components"), wrote)
        print(text, file=sys.stderr if outputs.is_stream(scores) else sys.stdout)


def _resumable(path: Path, method: str | None) -> Saved:
    if method not in (None, "pca", *RESUMABLE.values()):
        raise InputError(
            "--resume continues a model by its own method, and takes no other --method."
        )
    saved = read_model(path)
    if saved.state is None:
        raise InputError(
            f"{path}: It cannot be continued. Fit it with --method incremental or hebbian."
        )
    own = RESUMABLE[saved.estimator]
    if method != own and "hebbian" in (method, own) and method is not None:
        raise InputError(f"{path}: It can only be continued by its own --method, {own}.")
    return saved


def _fitted(
    source: Source,
    rows: Rows,
    parameters: dict[str, Parameter],
    method: str | None,
    earlier: Saved | None,
    by_default: bool,
) -> Saved:
    count = parameters.get("n_components")
    ddof = parameters.get("ddof", 1)
    scaling = Scaling(
        True, bool(parameters.get("scale")), ddof if isinstance(ddof, int | float) else 1
    )
    incremental = Incremental(count, scaling)
    state: object
    if earlier is not None:
        if method == "hebbian":
            model, state = trained(rows, parameters, earlier.state)
        else:
            state = extended = incremental.extended(cast("Summary", earlier.state), rows)
            model = incremental.solve(extended, earlier.model.columns)
        return Saved(earlier.estimator, parameters, model.described_as(earlier.model), state)
    if method == "hebbian":
        if count is None and not by_default:
            parameters = parameters | {"n_components": rows.profile.n_columns}
        model, state = trained(rows, parameters, None)
        return Saved("HebbianPCA", parameters, model.describing(source), state)
    if method == "ica":
        sources = ica_model(rows, parameters, by_default).describing(source)
        return Saved("FastICA", parameters | {"n_components": sources.shape[0]}, sources)
    if method == "kernel":
        return Saved("KernelPCA", parameters, kernel_model(rows, parameters).describing(source))
    keep = keep_of(count, rows.profile)
    if method == "incremental":
        model, state = incremental.fit(rows)
        return Saved("IncrementalPCA", parameters, model.describing(source), state)
    if method != "ppca":
        try:
            model = Model.of(fit_pca(rows, keep, Settings(scaling)))
            return Saved("PCA", parameters, model.describing(source))
        except GapError:  # Looking for gaps first would cost complete data a pass.
            if method is not None:
                raise
    manner = Manner("unstored" in parameters, supported=by_default)
    model = gaps_model(source, rows, count, scaling.scale, manner)
    if by_default:  # The share may have been cut short.
        parameters = parameters | {"n_components": model.shape[0]}
    return Saved("ProbabilisticPCA", parameters, model)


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
