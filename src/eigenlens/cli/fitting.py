"""From a command's choices to a model, by whichever method they name."""

from dataclasses import replace
from typing import TYPE_CHECKING, cast

from eigenlens.blas import serial_blas
from eigenlens.cli.counts import LEAST_KEPT, keep_of
from eigenlens.cli.gaps import gaps_model
from eigenlens.cli.hebbian import trained
from eigenlens.cli.ica import ica_model
from eigenlens.cli.kernel import kernel_model
from eigenlens.data.rows import Rows
from eigenlens.data.source import Source
from eigenlens.data.standardize import Scaling
from eigenlens.errors import GapError, InputError
from eigenlens.methods.incremental import Incremental
from eigenlens.methods.model import Model
from eigenlens.methods.pca import fit_pca
from eigenlens.methods.ppca.fit import Manner
from eigenlens.methods.settings import Settings
from eigenlens.modelfile import Parameter, Saved

if TYPE_CHECKING:
    from eigenlens.data.summary import Summary


def fitted(
    source: Source,
    rows: Rows,
    parameters: dict[str, Parameter],
    method: str | None = None,
    earlier: Saved | None = None,
    by_default: bool = False,
) -> Saved:
    """`by_default` says that the count was not the user's choice."""
    count = parameters.get("n_components")
    ddof = parameters.get("ddof", 1)
    scaling = Scaling(
        True, bool(parameters.get("scale")), ddof if isinstance(ddof, int | float) else 1
    )
    incremental = Incremental(count, scaling, LEAST_KEPT)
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
            return Saved("PCA", _settled(parameters, model), model.describing(source))
        except GapError:  # Looking for gaps first would cost complete data a pass.
            if method is not None:
                raise
    model = gaps_model(source, rows, count, scaling.scale, Manner("unstored" in parameters))
    return Saved("ProbabilisticPCA", _settled(parameters, model), model)


def _settled(parameters: dict[str, Parameter], model: Model) -> dict[str, Parameter]:
    """The count in place of its rule, since an estimator would not keep as many as the command."""
    return parameters if model.advice is None else parameters | {"n_components": model.shape[0]}


def rate_of(alpha: float | None) -> float:
    if alpha is not None and not 0 < alpha < 0.5:
        raise InputError(f"--alpha must be a rate between 0 and 0.5, such as 0.01, not {alpha}.")
    return alpha or 0.01


def monitored(saved: Saved, rows: Rows, alpha: float) -> Saved:
    """The model with its limits for new rows."""
    from eigenlens.methods.monitoring.limits import Calibration

    assert isinstance(saved.model, Model)
    with serial_blas():
        limits = Calibration(saved.model, rows, alpha, saved.unstored_missing).new()
    return replace(saved, model=replace(saved.model, limits=limits))
