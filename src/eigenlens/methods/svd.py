"""The truncated SVD: principal axes of data that is not centred."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from eigenlens.arrays import DOUBLE, EPS, Array, result_dtype
from eigenlens.data.operators import Covariance
from eigenlens.data.rows import Rows
from eigenlens.data.standardize import Standardized
from eigenlens.linalg.certificate import Tolerance
from eigenlens.methods.pca import check_solver_options, solver_settings
from eigenlens.methods.pca.fit import decompose
from eigenlens.methods.pca.settings import SolverSettings
from eigenlens.model.linear import LinearModel
from eigenlens.model.options import Count, Options
from eigenlens.model.record import Record


@dataclass(frozen=True)
class SVDOptions(Options):
    n_components: Count = 2
    algorithm: str = "auto"
    n_iter: int | str = "auto"
    scale: bool = False
    ddof: float = 0
    n_oversamples: int = 10
    power_iteration_normalizer: str = "auto"
    random_state: Any = None
    tol: float = 0.0

    def __post_init__(self) -> None:
        check_solver_options(self, "algorithm", "n_iter")

    @cached_property
    def settings(self) -> SolverSettings:
        return solver_settings(self, False, self.algorithm, self.n_iter)


@dataclass(kw_only=True)
class SVDModel(LinearModel):
    """Its eigenvalues are mean squares, so the variances of its scores are kept beside them."""

    score_variances: Array
    score_shares: Array
    """Of the columns' total variance."""

    def explained(self) -> tuple[Array, Array]:
        return self.score_variances, self.score_shares

    @classmethod
    def read(cls, record: Record, **fields: Any) -> Self:
        count = record.shape[0]
        variances = record.array("explained_variance", count)
        shares = record.array("explained_variance_ratio", count)
        return super().read(record, score_variances=variances, score_shares=shares, **fields)


def fit_svd(rows: Rows, options: SVDOptions) -> SVDModel:
    keep = options.selection(rows.profile)
    model, data = decompose(rows, keep, options.settings)
    variances, total = _score_variances(model, data)
    model.axes = model.axes.astype(result_dtype(rows.profile.dtype), copy=False)
    return SVDModel(**vars(model), score_variances=variances, score_shares=variances / (total or 1))


def _score_variances(model: LinearModel, data: Standardized) -> tuple[Array, float]:
    """The variance of each component's scores, and the total variance of the scaled columns."""
    moments, mean_squares = data.moments, model.variances
    scaled = model.preprocessing.scale_differences
    means = model.axes @ scaled(moments.mean)
    variances = np.maximum(mean_squares - means * means * (moments.weight / data.divisor), 0)

    # Where the mean dominates a component, that difference cancels: measure it from the data.
    tolerance = Tolerance.of(result_dtype(data.rows.profile.dtype)).value
    errors = np.maximum(model.certificate.errors, 64 * EPS) * mean_squares
    doubtful = errors > tolerance * variances
    if doubtful.any():
        unit = data.total / data.divisor
        axes = model.axes[doubtful].T[data.live].astype(DOUBLE)
        images = Covariance.of(replace(data, centred=True)) @ axes
        variances[doubtful] = np.maximum(np.einsum("ij,ij->j", axes, images), 0) * unit
    return variances, float(scaled(scaled(moments.squares)).sum() / data.divisor)
