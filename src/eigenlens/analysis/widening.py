"""A model with the next few components too, to show what was left out."""

from dataclasses import replace

import numpy as np

from eigenlens.arrays import DOUBLE, Array
from eigenlens.data.rows import Rows
from eigenlens.data.rows.derived import DerivedRows
from eigenlens.data.standardize import Scaling
from eigenlens.methods.pca.fit import decompose
from eigenlens.methods.pca.settings import SolverSettings
from eigenlens.model.linear import LinearModel
from eigenlens.model.options import ComponentSelection
from eigenlens.model.residuals import ScoresAndResiduals

_TOLERANCE = 1e-5
_LEAST_LEFT = 1e-9


def _next(model: LinearModel, rows: Rows, more: int, gaps: bool) -> tuple[Array, Array]:
    """Further axes, and each one's share of the variance that the model leaves."""
    kept, scaling = model.shape[0], model.preprocessing.scaling
    if gaps:  # The components of what is left once the model has filled the gaps.
        projector = ScoresAndResiduals.of(model, rows.profile)
        rows = DerivedRows(rows, lambda run: projector.split(run)[1], model.shape[1], 0)
        kept, scaling = 0, Scaling(centre=False, ddof=0)
    found = decompose(
        rows, ComponentSelection(kept + more), SolverSettings(scaling, tol=_TOLERANCE)
    )[0]
    found = found.without_nulls()
    variances = found.variances[kept:]
    return found.axes[kept:], variances / (variances.sum() + found.discarded_variance or 1)


def widened(model: LinearModel, rows: Rows, count: int, gaps: bool) -> LinearModel:
    """With up to `count` components, of which the first are the model's own."""
    (kept, width), profile, left = model.shape, rows.profile, model.discarded_variance
    more = min(count, profile.n_rows - 1, width) - kept
    exact = model.preprocessing.centres and not model.certificate.approximate
    if more <= 0 or not exact or left <= _LEAST_LEFT * model.total_variance:
        return model
    if gaps and (profile.sparse or profile.weighted):
        return model
    axes, shares = _next(model, rows, more, gaps)
    if not len(axes):
        return model
    basis = np.linalg.qr(np.vstack([model.axes, axes]).T.astype(DOUBLE))[0].T[kept:]
    basis *= np.copysign(1, np.sum(basis * axes, axis=1, keepdims=True))
    return replace(
        model,
        axes=np.vstack([model.axes, basis]).astype(model.axes.dtype),
        variances=np.append(model.variances, shares * left),
        discarded_variance=left * max(1 - float(shares.sum()), 0),
    )
