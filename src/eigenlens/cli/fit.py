"""`eigenlens fit`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Literal, cast

import numpy as np

from eigenlens.cli import outputs
from eigenlens.cli.apply import observations, scores_of
from eigenlens.cli.arguments import (
    DETECT,
    Alpha,
    Json,
    Reading,
    ReportPath,
    Scale,
    Scheduler,
    Stream,
    Unstored,
)
from eigenlens.cli.counts import DEFAULT_COUNT, Components, count_of, step_of
from eigenlens.cli.delivery import deliver, model_file, report_file, result_file
from eigenlens.cli.fitting import fitted, monitored, rate_of
from eigenlens.cli.gaps import gaps_request
from eigenlens.cli.hebbian import NO_HEBBIAN, Hebbians
from eigenlens.cli.ica import NO_ICA, Icas
from eigenlens.cli.kernel import NO_KERNEL, Kernels
from eigenlens.cli.progress import working
from eigenlens.cli.summary import record, summary
from eigenlens.cli.workplace import workplace
from eigenlens.data.containers import as_rows
from eigenlens.data.rows import ResidentRows
from eigenlens.data.streamed import StreamedRows
from eigenlens.errors import InputError, blaming
from eigenlens.modelfile import RESUMABLE, Parameter, Saved, read_model
from eigenlens.readers.files import title
from eigenlens.readers.options import Request

if TYPE_CHECKING:
    from eigenlens.cli.summary import Explained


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
    monitor: bool = False,
    alpha: Alpha = None,
    scores: Stream | None = None,
    report: ReportPath = None,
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
        How many to keep: a count, a share of variance between 0 and 1, auto, elbow, mle or all. The
        default is auto, which keeps the recommended number, and at least two; 10 for kernel and
        hebbian; and all for ica (20 beyond 256 variables).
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
    monitor
        Fix limits for odd rows, and keep them in the model for the outliers command.
    scores
        Write each row's scores to this .csv, .tsv, .parquet or .npy file; - for standard output.
    as_json
        Print one JSON object instead of the summary.
    """
    earlier = None if resume is None else _resumable(resume, method)
    method = method if earlier is None else RESUMABLE[earlier.estimator]  # type: ignore[assignment]
    defaults = {"kernel": kernels.default_count, "ica": "all", "hebbian": "all"}
    count = count_of(components or defaults.get(method or "", DEFAULT_COUNT))
    own = kernels.parameters(method, count) | icas.parameters(method) | hebbians.parameters(method)
    if unstored == "missing" and (method := method or "ppca") != "ppca":
        raise InputError(f"--unstored missing needs --method ppca, not {method}.")
    rate = rate_of(alpha)
    _check_combination(method, earlier, monitor, alpha, scale, hebbians.passes)
    request = gaps_request(reading, unstored) if method == "ppca" else Request(reading)
    outputs.check_outputs([data, *([resume] if resume else [])], scores, as_json, model, report)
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
            saved = fitted(source, rows, parameters, method, earlier, components is None)
            if monitor:
                saved = monitored(saved, rows, rate)
            table = None
            if scores is not None:
                pieces = place.pieces(source) if isinstance(rows, ResidentRows) else rows
                table = result_file(scores, scores_of(source, cast(StreamedRows, pieces), saved))
        page = report_file(report, data, source, rows, saved, parameters.get("n_components"))
        source.check_unchanged()
        wrote = deliver(model_file(model, saved), table, page)
    if earlier is not None and model is None:
        wrote.append("The continued model was not saved (--model saves it).")
    elif earlier is not None and getattr(earlier.model, "limits", None):
        wrote.append("The earlier limits do not hold for the continued model, and were left out.")
    found = cast("Explained", saved.model)
    if as_json:
        print(json.dumps(record(source, found), default=np.ndarray.tolist))
    else:
        text = summary(data, source, found, parameters.get("n_components"), wrote)
        print(text, file=sys.stderr if outputs.is_stream(scores) else sys.stdout)


def _check_combination(
    method: str | None,
    earlier: Saved | None,
    monitor: bool,
    alpha: float | None,
    scale: bool | None,
    passes: int | None,
) -> None:
    if alpha is not None and not monitor:
        raise InputError("--alpha needs --monitor.")
    if monitor and method in ("kernel", "ica"):
        raise InputError(f"--monitor needs principal axes, which --method {method} does not give.")
    if earlier is None:
        return
    if monitor or passes is not None:
        raise InputError(
            f"--{'monitor' if monitor else 'passes'} needs all the training rows, and --resume "
            "gives only the new ones."
        )
    if method == "hebbian" and scale not in (None, bool(earlier.parameters.get("scale"))):
        raise InputError(
            "A network goes on in the units that it began in. Leave the scaling alone."
        )


def _resumable(path: Path, method: str | None) -> Saved:
    if method not in (None, "pca", *RESUMABLE.values()):
        raise InputError(
            "--resume continues a model by its own method, and takes no other --method."
        )
    saved = read_model(path)
    if saved.state is None or saved.estimator not in RESUMABLE:
        raise InputError(
            f"{path}: It cannot be continued. Fit it with --method incremental or hebbian."
        )
    own = RESUMABLE[saved.estimator]
    if method != own and "hebbian" in (method, own) and method is not None:
        raise InputError(f"{path}: It can only be continued by its own --method, {own}.")
    return saved
