"""`eigenlens fit`."""

import json
import sys
from collections.abc import Callable
from dataclasses import make_dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, cast

import numpy as np
from cyclopts import Parameter

from eigenlens.cli import outputs
from eigenlens.cli.apply import observations, scores_of
from eigenlens.cli.arguments import (
    DETECT,
    Alpha,
    CountText,
    Json,
    ReadFlags,
    ReportPath,
    Scale,
    Scheduler,
    Stream,
    Unstored,
)
from eigenlens.cli.delivery import deliver, model_file, report_file, result_file
from eigenlens.cli.fitting import (
    checked_alpha,
    count_parameter,
    fitted,
    gaps_request,
    options_of,
    progress_label,
    with_control_limits,
)
from eigenlens.cli.progress import working
from eigenlens.cli.summary import record, summary
from eigenlens.cli.workplace import workplace
from eigenlens.data.inputs.containers import as_rows
from eigenlens.data.rows import ResidentRows, Rows
from eigenlens.data.rows.streamed import StreamedRows
from eigenlens.errors import InputError, prefix_errors
from eigenlens.methods.registry import DEFAULT, DEFAULT_FOR_GAPS, METHODS, Method
from eigenlens.model import Model
from eigenlens.modelfile import read_model
from eigenlens.readers.files import title
from eigenlens.readers.options import Request

_NEEDS_ALL_ROWS = "needs all the training rows, and --resume gives only the new ones."


def fit(
    data: Stream,
    /,
    *,
    components: CountText = None,
    scale: Scale = None,
    method: str | None = None,
    unstored: Unstored = None,
    resume: Path | None = None,
    model: Path | None = None,
    monitor: bool = False,
    alpha: Alpha = None,
    scores: Stream | None = None,
    report: ReportPath = None,
    as_json: Json = False,
    scheduler: Scheduler = None,
    flags: Any = None,
    reading: ReadFlags = DETECT,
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
    resume
        Add the data to the rows that this incremental or hebbian model has seen.
    model
        Save the model to this file, such as model.npz.
    monitor
        Compute control limits for T² and SPE, and keep them in the model for the outliers command.
    scores
        Write each row's scores to this .csv, .tsv, .parquet or .npy file; - for standard output.
    as_json
        Print one JSON object instead of the summary.
    """
    chosen = None if method is None else METHODS[method]
    earlier = None if resume is None else _resumable(resume, chosen)
    if earlier is not None:
        chosen = METHODS[earlier.method]
    elif chosen is None and unstored == "missing":
        chosen = DEFAULT_FOR_GAPS
    parameters, rate = _parameters(chosen, flags, earlier is not None), checked_alpha(alpha)
    _check_combination(chosen, earlier is not None, unstored, monitor, alpha)
    parameters |= count_parameter(components)
    request = gaps_request(reading, unstored) if chosen and chosen.takes_gaps else Request(reading)
    if request.unstored_missing:
        parameters["unstored"] = "missing"
    outputs.check_outputs([data, *([resume] if resume else [])], scores, as_json, model, report)
    with workplace(reading, scheduler) as place:
        if earlier is None:
            source = place.read(data, request)
        else:
            source = observations(place, data, reading, earlier)
        with prefix_errors(title(data)), working(progress_label(parameters.get("n_components"))):
            rows = as_rows(source) if scheduler is None else place.pieces(source)
            if earlier is None:
                found = fitted(source, rows, parameters, scale, chosen)
            else:
                found = _resumed(earlier, rows, parameters, scale)
            if monitor:
                found = with_control_limits(found, rows, rate)
            table = None
            if scores is not None:
                pieces = place.pieces(source) if isinstance(rows, ResidentRows) else rows
                table = result_file(scores, scores_of(source, cast(StreamedRows, pieces), found))
        page = report_file(report, data, source, rows, found)
        source.check_unchanged()
        wrote = deliver(model_file(model, found), table, page)
    if earlier is not None and model is None:
        wrote.append("The continued model was not saved (--model saves it).")
    elif earlier is not None and earlier.as_linear_model and earlier.as_linear_model.limits:
        wrote.append("The earlier limits do not hold for the continued model, and were left out.")
    if as_json:
        print(json.dumps(record(source, found), default=np.ndarray.tolist))
    else:
        text = summary(data, source, found, wrote)
        print(text, file=sys.stderr if outputs.is_stream(scores) else sys.stdout)


def _offered() -> list[Method]:
    return [method for method in METHODS.values() if method.in_fit_command]


def fit_command() -> Callable[..., None]:
    """`fit`, with the names and the flags of the methods that are registered."""
    members: dict[str, Any] = {}
    for method in _offered():
        for flag in method.options_class.flags:
            parameter = Parameter(help=flag.help, group=method.title, show_default=False)
            if (name := flag.name.replace("-", "_")) in members:
                raise ValueError(f"Two methods have a flag called --{flag.name}.")
            members[name] = Annotated[flag.kind | None, parameter]
    fields = [(name, kind, None) for name, kind in members.items()]
    flags = make_dataclass("Flags", fields, namespace={"__module__": __name__}, kw_only=True)
    names = tuple(method.name for method in _offered())
    described = " ".join(
        f"{method.name} {method.options_class.help}."
        for method in _offered()
        if method.options_class.help
    )
    default = f"The default is {DEFAULT.name}, or for data with gaps {DEFAULT_FOR_GAPS.name}."
    choice = Parameter(help=f"{default} {described}")
    fit.__annotations__["method"] = Annotated[Literal[names] | None, choice]
    fit.__annotations__["flags"] = Annotated[flags, Parameter(name="*")]
    return fit


def _parameters(method: Method | None, flags: Any, resuming: bool) -> dict[str, Any]:
    """What the flags that were given set, checked before any data is read."""
    own = {flag.name: flag for flag in method.options_class.flags} if method else {}
    parameters = {}
    for field_name, value in vars(flags).items() if flags else ():
        if value is None:
            continue
        if (flag := own.get(name := field_name.replace("_", "-"))) is None:
            owners = {each.name: m.name for m in _offered() for each in m.options_class.flags}
            raise InputError(f"--{name} needs --method {owners[name]}.")
        if resuming and not flag.resumable:
            raise InputError(f"--{name} {_NEEDS_ALL_ROWS}")
        parameters[flag.parameter] = value if flag.parse is None else flag.parse(value)
    if method is not None:
        options_of(method, parameters)
    return parameters


def _check_combination(
    method: Method | None, resuming: bool, unstored: str | None, monitor: bool, alpha: float | None
) -> None:
    if unstored == "missing" and method and not method.takes_gaps:
        raise InputError(
            f"--unstored missing needs --method {DEFAULT_FOR_GAPS.name}, not {method.name}."
        )
    if alpha is not None and not monitor:
        raise InputError("--alpha needs --monitor.")
    if monitor and method and not method.model_class.has_principal_axes:
        raise InputError(
            f"--monitor needs principal axes, which --method {method.name} does not give."
        )
    if monitor and resuming:
        raise InputError(f"--monitor {_NEEDS_ALL_ROWS}")


def _resumable(path: Path, named: Method | None) -> Model:
    model = read_model(path)
    if not model.can_resume:
        resumable = " or ".join(method.name for method in _offered() if method.resume)
        raise InputError(f"{path}: It cannot be continued. Fit it with --method {resumable}.")
    if named is not None and named.name not in (model.method, model.family):
        raise InputError(f"{path}: It can only be continued by its own --method, {model.method}.")
    return model


def _resumed(earlier: Model, rows: Rows, given: dict[str, Any], scale: bool | None) -> Model:
    method, before = METHODS[earlier.method], earlier.options
    parameters = {name: getattr(before, name) for name in before.names()} | given
    if "n_components" in given:
        together = replace(rows.profile, n_rows=earlier.n_samples + rows.profile.n_rows)
        parameters["n_components"] = before.command_count(given["n_components"], together)
    options = options_of(method, parameters if scale is None else parameters | {"scale": scale})
    return method.resume_model(earlier, rows, options).warn()
