"""A model with the next few components too, to show what was left out."""

from dataclasses import replace

import numpy as np

from eigenlens.analysis.subject import Subject
from eigenlens.arrays import DOUBLE, Array
from eigenlens.data.derived import DerivedRows
from eigenlens.data.rows import Rows
from eigenlens.data.standardize import Scaling
from eigenlens.methods.model import Model
from eigenlens.methods.pca import fit_pca
from eigenlens.methods.settings import Keep, Settings

_TOLERANCE = 1e-5
_LEAST_LEFT = 1e-9


def _next(subject: Subject, rows: Rows, more: int, gaps: bool) -> tuple[Array, Array]:
    """Further axes, and each one's share of the variance that the model leaves."""
    kept, scaling = subject.model.shape[0], subject.model.scaling
    if gaps:  # The components of what is left once the model has filled the gaps.
        placement, weights = subject.placement(rows), rows.weights()
        rows = DerivedRows(rows, lambda run: placement.split(run)[1], subject.model.shape[1], 0)
        kept, scaling = 0, Scaling(centre=False, ddof=0)
        if weights is not None:
            return np.empty((0, rows.profile.n_columns)), np.empty(0)
    found = fit_pca(rows, Keep(kept + more), Settings(scaling, tol=_TOLERANCE)).subspace
    found = found.without_nulls()
    variances = found.variances[kept:]
    return found.axes[kept:], variances / (variances.sum() + found.discarded_variance or 1)


def widened(subject: Subject, rows: Rows, count: int, gaps: bool) -> Model:
    """With up to `count` components, of which the first are the model's own."""
    model, profile = subject.model, rows.profile
    (kept, width), own = model.shape, model.subspace
    more = min(count, profile.n_rows - 1, width) - kept
    exact = model.mean is not None and model.certificate.solver != "hebbian"
    left = own.discarded_variance > _LEAST_LEFT * own.total_variance
    if more <= 0 or not (exact and left) or (gaps and profile.sparse):
        return model
    axes, shares = _next(subject, rows, more, gaps)
    if not len(axes):
        return model
    basis = np.linalg.qr(np.vstack([own.axes, axes]).T.astype(DOUBLE))[0].T[kept:]
    basis *= np.copysign(1, np.sum(basis * axes, axis=1, keepdims=True))
    variances = np.append(own.variances, shares * own.discarded_variance)
    rest = own.discarded_variance * max(1 - float(shares.sum()), 0)
    return replace(
        model,
        components=np.vstack([own.axes, basis]).astype(model.components.dtype),
        explained_variance=variances,
        explained_variance_ratio=variances / own.total_variance,
        singular_values=np.sqrt(variances / variances[0]) * model.singular_values[0],
        noise_variance=rest / max(width - len(variances), 1),
    )
