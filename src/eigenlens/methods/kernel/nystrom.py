"""Nyström's approximation: ordinary PCA of the features that some landmarks span.

Williams and Seeger (2001), "Using the Nyström method to speed up kernel machines".
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from eigenlens.arrays import DOUBLE, EPS, Array, column_squares, result_dtype
from eigenlens.data.blocks import Block
from eigenlens.data.blocks.points import Points
from eigenlens.data.inputs.containers import as_rows
from eigenlens.data.moments import moments_of
from eigenlens.data.rows import Rows
from eigenlens.data.rows.derived import DerivedRows, chunks_of
from eigenlens.data.standardize import Scaling
from eigenlens.errors import InputError
from eigenlens.linalg.certificate import Certificate, Tolerance
from eigenlens.linalg.direct import semidefinite_factor
from eigenlens.methods.kernel import KernelOptions
from eigenlens.methods.kernel.functions import TILE, KernelSpace, not_finite
from eigenlens.methods.pca.fit import decompose
from eigenlens.methods.pca.settings import SolverSettings
from eigenlens.model.options import ComponentSelection
from eigenlens.runtime import costs

# Kernel columns are multiplied first and whitened afterwards, at a third of the cost, if that
# errs by no more than this share of the largest eigenvalue.
_LATE_WHITENING = 1e-9


@dataclass(frozen=True)
class Approximation:
    """The components within the landmarks' span."""

    values: Array
    total: float
    coefficients: Array
    mean_weights: Array
    """The mean of all rows in feature space, as a combination of the landmarks."""
    kernel_means: Array
    """The mean kernel of all rows with each landmark."""
    scores: Array
    """Those of the landmarks."""
    certificate: Certificate


@dataclass(frozen=True)
class _Within:
    """PCA of the features: sums of squares along `axes` and in all, with their errors."""

    values: Array
    errors: Array
    axes: Array
    total: float
    mean: Array


def _anchored(space: KernelSpace, whitening: Array | None, matrix: Any) -> Array:
    """The kernel with each landmark less that with the anchor, whitened if that is asked for."""
    columns = space.columns(matrix)
    columns -= columns[:, :1].copy()
    return columns[:, 1:] if whitening is None else columns[:, 1:] @ whitening


def _within(
    rows: Rows, space: KernelSpace, factor: Array, whitening: Array, options: KernelOptions
) -> _Within:
    count, rank = rows.profile.n_rows, len(factor)
    if not rank:
        return _Within(np.empty(0), np.empty(0), factor, 0.0, np.empty(0))
    seconds = count * rank * space.pair_seconds
    rounding = 4 * EPS * float(column_squares(factor.T) @ column_squares(whitening.T))
    mean = None
    if rounding <= _LATE_WHITENING:
        columns = DerivedRows(rows, partial(_anchored, space, None), rank, seconds)
        moments = moments_of(columns, DOUBLE)
        assert moments.scatter is not None
        root = semidefinite_factor(moments.scatter) @ whitening
        features = as_rows(np.pad(root, [(0, rank - len(root)), (0, 0)]))
        mean = moments.mean @ whitening
    else:
        seconds, rounding = seconds + 2 * costs.GEMM_FLOP[DOUBLE] * count * rank**2, 0.0
        features = DerivedRows(rows, partial(_anchored, space, whitening), rank, seconds)
    scaling = Scaling(centre=mean is None, ddof=0)
    keep = ComponentSelection(min(rank, options.count or rank))
    model, data = decompose(
        features, keep, SolverSettings(scaling, tol=options.tol, seed=options.seed)
    )
    values = model.variances * model.divisor
    return _Within(
        values,
        model.certificate.errors * values + rounding * values[0],
        model.axes,
        model.total_variance * model.divisor,
        data.moments.mean if mean is None else mean,
    )


def _anchored_trace(rows: Rows, space: KernelSpace, anchor: Points) -> Array:
    """The sum of all rows' squared distances from the anchor in feature space, and of its terms."""
    own = space.diagonal(anchor)[0]

    def part(block: Block) -> Array:
        total = np.zeros(2)
        for _, run in chunks_of(block.values, 8 * TILE):
            points = space.points(run)
            near = space.between(points.leading(), anchor)[:, 0]
            diagonal = space.diagonal(points)
            total += (diagonal - 2 * near + own).sum(), np.maximum(abs(diagonal), abs(near)).sum()
        return total

    return rows.sum(part)


def _kept(within: _Within, total: float, n_rows: int, options: KernelOptions) -> int:
    real = int(np.count_nonzero(within.values))
    if options.count is not None:
        return min(options.count, real if options.remove_zero_eig else n_rows)
    if options.share is None or not total:
        return real
    if within.total <= options.share * total:
        raise InputError(
            f"{len(within.mean) + 1:,} landmarks hold {within.total / total:.1%} of the kernel's "
            f"variance, less than the {100 * options.share:g}% asked for. Raise n_landmarks "
            "(--landmarks), or ask for less."
        )
    return min(real, ComponentSelection(real, options.share).count_for_share(within.values / total))


def approximate(
    rows: Rows, space: KernelSpace, landmarks: Any, factor: Array, options: KernelOptions
) -> Approximation:
    """`space` holds the `landmarks`, whose first is the anchor of the others' `factor`."""
    from scipy.linalg import solve_triangular

    count, rank = rows.profile.n_rows, len(factor)
    spread, bulk = _anchored_trace(rows, space, space.points(landmarks[:1]))
    if not abs(spread) < 1e150:
        raise not_finite(space.kernel)
    whitening = solve_triangular(factor, np.eye(rank), lower=True).T if rank else factor
    within = _within(rows, space, factor, whitening, options)
    to_anchor = space.columns(landmarks[:1])[0]
    mean = within.mean - (to_anchor[1:] - to_anchor[0]) @ whitening
    balance = float(spread - within.total - count * (mean @ mean))
    outside = max(balance, 0.0)
    total = within.total + outside

    kept = _kept(within, total, count, options)
    values, errors = (np.pad(part, (0, kept))[:kept] for part in (within.values, within.errors))
    axes = np.pad(within.axes, [(0, kept), (0, 0)])[:kept] * (values > 0)[:, None]
    combining = np.vstack([-whitening.sum(axis=0), whitening])
    mean_weights = combining @ mean
    mean_weights[0] += 1
    coefficients = combining @ axes.T
    # An eigenvalue is too small by at most the trace that is left out. Rounding goes either way,
    # and large coefficients magnify that of the landmarks' own kernel.
    rounding = 4 * EPS * space.coarseness * bulk
    errors += rounding * (1 + values / count * column_squares(coefficients))
    bounds = (abs(balance) + errors) / np.where(values > 0, values, values.max(initial=0) or 1.0)
    tolerance = Tolerance.of(result_dtype(rows.profile.dtype), options.tol)
    certificate = Certificate(
        "landmarks",
        (f"an approximation by {rank + 1:,} landmarks was asked for",),
        rows.meter.passes,
        bounds,
        bounds,
        tolerance.residual,
        bool((bounds <= tolerance.value).all()),
        outside / (total or 1.0),
        approximate=outside > 0,
    )
    inner = space.columns(landmarks)
    kernel_means = inner @ mean_weights
    scores = (inner - kernel_means) @ coefficients
    return Approximation(
        values, total, coefficients, mean_weights, kernel_means, scores, certificate
    )
