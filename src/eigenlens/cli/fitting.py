"""From a command's choices to a model, by whichever registered method they name."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from eigenlens.data.inputs.names import listed
from eigenlens.data.inputs.source import Source
from eigenlens.data.rows import Rows
from eigenlens.errors import GapError, InputError, ParameterError
from eigenlens.methods.registry import DEFAULT, DEFAULT_FOR_GAPS, Method
from eigenlens.model import Model
from eigenlens.model.options import RULES, Count, Options
from eigenlens.readers.options import ReadOptions, Request
from eigenlens.runtime.blas import serial_blas

# Under a rule, since it takes two components to draw a picture.
MIN_COMPONENTS = 2


def parse_count(text: str) -> Count:
    """What -k stands for, as `n_components`."""
    word = text.strip().lower()
    if word in ("all", *RULES):
        return None if word == "all" else word
    if word.isdecimal() and int(word) > 0:
        return int(word)
    try:
        share = float(word.removesuffix("%").replace(",", ".")) / (100 if "%" in word else 1)
    except ValueError:
        share = 0
    if not 0 < share < 1:
        raise InputError(
            "-k must be a count such as 3, a share of variance such as 0.95, auto, elbow, mle or "
            f'all, not "{text}".'
        )
    return share


def progress_label(count: Count) -> str:
    """What the progress line says."""
    if isinstance(count, float):
        return (
            f"Fitting {100 * count:g}% of the variance (a count such as -k 20 may be much faster)"
        )
    return "Fitting"


def checked_alpha(alpha: float | None) -> float:
    if alpha is not None and not 0 < alpha < 0.5:
        raise InputError(f"--alpha must be a rate between 0 and 0.5, such as 0.01, not {alpha}.")
    return alpha or 0.01


def count_parameter(components: str | None) -> dict[str, Any]:
    """The parameter that -k sets, if it was given."""
    return {} if components is None else {"n_components": parse_count(components)}


def gaps_request(given: ReadOptions, unstored: str | None, whole_table: bool = False) -> Request:
    """For a method that takes gaps. Cells that triplets lack are missing, unless `unstored`."""
    missing = unstored == "missing" or (unstored is None and given.triplets is not None)
    return Request(given, for_gaps=True, unstored_missing=missing, whole_table=whole_table)


def options_of(method: Method, parameters: Mapping[str, Any]) -> Options:
    """The method's options, with any refusal in terms of its flags."""
    kind = method.options_class
    try:
        return kind(**{**kind.command_defaults, **parameters}, min_components=MIN_COMPONENTS)
    except ParameterError as error:
        flag = next((flag for flag in kind.flags if flag.parameter == error.name), None)
        if flag is None:
            raise
        value = parameters[error.name]
        raise InputError(f"--{flag.name} must be {error.expected}, not {value}.") from error


def fitted(
    source: Source,
    rows: Rows,
    parameters: Mapping[str, Any],
    scale: bool | None = None,
    method: Method | None = None,
) -> Model:
    """By default a table is standardised, and the method is PCA, or PPCA where there are gaps."""
    if method is None:
        try:
            return fitted(source, rows, parameters, scale, DEFAULT)
        except GapError:  # Looking for gaps first would cost complete data a pass.
            method = DEFAULT_FOR_GAPS
    if rows.profile.n_rows < 2:
        raise InputError("It has only one row of data, and a variance takes at least two.")
    if method.takes_gaps and source.table is not None and (empty := source.table.empty):
        named = (
            f"Column {listed(empty)} has" if len(empty) == 1 else f"Columns {listed(empty)} have"
        )
        raise InputError(f"{named} no values, from which no gap can be filled. Use --exclude.")
    given = dict(parameters)
    if "scale" in method.options_class.names():
        given["scale"] = source.is_table if scale is None else scale
    elif scale is not None:
        raise InputError(f"--method {method.name} has no --scale.")
    options = options_of(method, {name: given[name] for name in given if name != "n_components"})
    count = given.get("n_components", options.default_count(rows.profile))
    options = replace(options, n_components=options.command_count(count, rows.profile))
    model = method.fit_model(rows, options, source).warn()
    if not model.shape[0]:
        raise InputError("All its rows look alike to this method, so it has no components.")
    if count in ("auto", "elbow") and not model.can_resume:
        # The estimator would not keep as many under that rule as the command does.
        model.options = replace(options, n_components=model.shape[0])
    return model


def with_control_limits(model: Model, rows: Rows, alpha: float) -> Model:
    """The model with its limits for new rows."""
    from eigenlens.analysis.monitoring.limits import Calibration

    linear = model.as_linear_model
    assert linear is not None
    with serial_blas():
        return replace(linear, limits=Calibration(linear, rows, alpha).new())
