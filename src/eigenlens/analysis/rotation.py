"""`rotate`: loadings that are easier to name."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenlens.analysis.inputs import RowLabels, linear_model_of, rows_for, variance_table
from eigenlens.analysis.table import Answer, Table
from eigenlens.arrays import Array, column_squares
from eigenlens.data.inputs.containers import budget_of
from eigenlens.errors import AccuracyWarning, InputError, warn
from eigenlens.linalg import rotations
from eigenlens.linalg.orthogonal import signs_of
from eigenlens.model.linear import LinearModel
from eigenlens.model.residuals import ScoresAndResiduals
from eigenlens.runtime.blas import serial_blas

_COLLAPSE = (
    "Promax has turned some components almost into one another, so their variances mean nothing. "
    "Fit with scale=True or with fewer components, or use varimax."
)


@dataclass(frozen=True, repr=False)
class Rotation(Answer):
    """What `rotate` gives: a `Table` for each attribute, by falling variance.

    Attributes
    ----------
    loadings
        The model's loadings times `rotation`. After promax they are the pattern, not correlations.
    rotation
        The matrix that turns the model's loadings into these.
    variance
        What each rotated component explains. It adds up to what the unrotated ones do.
    correlations
        Between the rotated components.
    """

    loadings: Table
    rotation: Table
    variance: Table
    correlations: Table
    _model: LinearModel

    def scores(self, X: Any) -> Table:
        """The rotated scores, of variance 1, which ``loadings.T`` takes to the centred rows."""
        with budget_of(X):
            rows = rows_for(self._model, X)
            projector = ScoresAndResiduals.of(self._model, rows.profile)
            white = np.asarray(projector.of_rows(rows))[:, :-2] / np.sqrt(projector.model.variances)
        values = white @ np.linalg.inv(self.rotation.values).T
        return RowLabels.of(X, len(values)).by_row(values, self.loadings.columns, "Rotated scores")

    def _parts(self) -> list[Table]:
        return [self.variance, self.loadings]


def _varimax(loadings: Array, normalize: bool) -> Array:
    lengths = np.sqrt(column_squares(loadings.T))
    live = lengths > 1e-14 * lengths.max()  # Normalising would magnify the others' rounding.
    rotation, settled = rotations.varimax(
        loadings[live] / lengths[live, None] if normalize else loadings / lengths.max()
    )
    if not settled:
        message = "Varimax had not settled. Rotate fewer components."
        warn(AccuracyWarning(message))
    return rotation


def rotate(
    model: Any, method: str = "varimax", *, normalize: bool = True, power: float = 4
) -> Rotation:
    """Turn a model's components, within their subspace, so that each loads on few variables.

    Parameters
    ----------
    model : a fitted model of principal axes
        Null components are left out.
    method : {"varimax", "promax"}, default="varimax"
        Varimax keeps the scores uncorrelated. Promax goes on from it, and lets them correlate.
    normalize : bool, default=True
        Kaiser's normalisation, under which every variable counts alike in varimax.
    power : float, default=4
        Promax's exponent. A higher one gives simpler loadings and more correlated components.

    Returns
    -------
    Rotation

    Examples
    --------
    >>> import eigenlens as el
    >>> model = el.ProbabilisticPCA(2, scale=True).fit(el.read("examples/penguins.csv"))
    >>> el.rotate(model).loadings["bill_depth_mm"].round(2)
    array([-0.15,  0.95])
    """
    fitted = linear_model_of(model, "rotate")
    if not isinstance(method, str) or method not in ("varimax", "promax"):
        raise InputError(f"The method must be 'varimax' or 'promax', not {method!r:.40}.")
    if not 1 < power <= 20:
        raise InputError(f"power must be above 1 and at most 20, not {power!r}.")
    loadings = fitted.loadings[:, fitted.variances > 0]
    if not loadings.size:
        raise InputError("The model has no component with any variance, so none can be rotated.")
    with serial_blas():
        rotation = _varimax(loadings, normalize)
    if method == "promax":
        try:
            rotation = rotation @ rotations.promax(loadings @ rotation, power)
        except np.linalg.LinAlgError as error:
            raise InputError(_COLLAPSE) from error
    rotated, inverse = loadings @ rotation, np.linalg.inv(rotation)
    variances = np.einsum("ij,ij->i", inverse @ inverse.T, rotated.T @ rotated)
    if variances.min() < 0:
        warn(AccuracyWarning(_COLLAPSE))
    order = np.argsort(-variances, kind="stable")
    signs = signs_of(rotated.T[order], 1e-6)
    inverse, variances = inverse[order] * signs[:, None], variances[order]
    names, unrotated = [f"RC{n}" for n in range(1, len(order) + 1)], fitted.score_names()
    return Rotation(
        Table(
            rotated[:, order] * signs, fitted.variable_names(), names, f"Loadings after {method}"
        ),
        Table(rotation[:, order] * signs, unrotated[: len(names)], names, "Rotation", "component"),
        variance_table(variances, variances / fitted.total_variance, names, None),
        Table(inverse @ inverse.T, names, names, "Correlations", "component"),
        fitted,
    )
