"""Following one route, from rows to eigenpairs of their standardized covariance."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from eigenlens.arrays import DOUBLE, EPS, DType, result_dtype
from eigenlens.data.moments import moments_of
from eigenlens.data.operators import Covariance, DataOperator, Gram
from eigenlens.data.rows import Rows
from eigenlens.data.standardize import Standardized
from eigenlens.linalg import direct
from eigenlens.linalg.basis import EXTRA, Basis, Solver
from eigenlens.linalg.budget import Budget
from eigenlens.linalg.certificate import Eigenpairs, Tolerance
from eigenlens.linalg.driver import SINGLE_BLUR, Driver, pairs_of, rayleigh_ritz
from eigenlens.linalg.mixed import beyond_single, mixed_krylov
from eigenlens.linalg.operator import Formed
from eigenlens.linalg.orthogonal import orthonormalize
from eigenlens.linalg.power import power
from eigenlens.linalg.product import Product
from eigenlens.linalg.randomized import randomized
from eigenlens.methods.pca.cost import Costs
from eigenlens.methods.pca.plan import Route
from eigenlens.methods.pca.settings import SolverSettings
from eigenlens.model.options import ComponentSelection

# A formed matrix whose eigenvalues may err by more than this gives no start for a float64 finish.
_USABLE_START = 1e-3
# Those who ask for ARPACK expect nearly every digit, which a float32 search is no start for.
_ARPACK_TOL, _SINGLE_START = 1e-12, 1e-9


@dataclass(frozen=True, slots=True)
class Solution:
    """What a route found: `count` pairs of `operator` were wanted, as shares of its trace."""

    operator: DataOperator
    pairs: Eigenpairs
    count: int
    tolerance: Tolerance
    converged: bool

    @property
    def beyond_single(self) -> bool:
        """Whether the wanted eigenvalues span more than float32 products can resolve."""
        return beyond_single(self.pairs.values, self.count)


def follow(
    route: Route, rows: Rows, keep: ComponentSelection, settings: SolverSettings
) -> Solution | None:
    """Take `route`. None means that the data's magnitude is beyond its precision."""
    precision, known = (
        route.precision if route.solver == "covariance_eigh" else None,
        settings.known,
    )
    moments = moments_of(rows, precision) if known is None else known.moments
    if known is not None and precision is not None:
        with np.errstate(all="ignore"):
            products = rows.sum(lambda block: block.products(precision))
        moments = replace(moments, scatter=products.matrix, steps=products.steps)
    if route.precision != DOUBLE and not moments.survived_single:
        return None
    data = (
        replace(known, moments=moments)
        if known
        else Standardized.of(rows, moments, settings.scaling)
    )
    count = min(route.count, data.rank_limit)
    dtype = result_dtype(rows.profile.dtype)
    tol = settings.tol
    if not tol and settings.solver == "arpack" and dtype == DOUBLE:
        tol = _ARPACK_TOL
    tolerance = Tolerance.of(dtype, tol)
    if not count:
        nothing = np.empty(0)
        pairs = Eigenpairs(nothing, np.empty((len(data.live), 0)), nothing, nothing)
        return Solution(Covariance.of(data), pairs, 0, tolerance, True)

    operator = Gram.of(data) if route.transposed else Covariance.of(data)
    if route.solver == "full":
        pairs = direct.singular_pairs(operator.factor())
        return Solution(operator, pairs, _count(pairs, count, keep, data), tolerance, True)
    rng = np.random.default_rng(settings.seed)
    tolerance = replace(tolerance, null=data.null_level)
    if route.solver in ("covariance_eigh", "gram"):
        if route.precision != DOUBLE and not data.fits_single:
            return None
        if moments.single and data.value_rounding > tolerance.value:
            return None
        pairs, count = _formed(operator, route.precision, count, keep, tolerance, rng)
    else:
        pairs = _iterate(route, operator, count, settings, tolerance, rng)
    return Solution(operator, pairs, count, tolerance, tolerance.met(pairs, count))


def _count(pairs: Eigenpairs, count: int, keep: ComponentSelection, data: Standardized) -> int:
    if keep.share is None:
        return count
    return min(max(count, keep.count_for_share(pairs.values)), data.rank_limit)


def _formed(
    operator: DataOperator,
    precision: DType,
    count: int,
    keep: ComponentSelection,
    tolerance: Tolerance,
    rng: np.random.Generator,
) -> tuple[Eigenpairs, int]:
    """Eigenpairs of the formed matrix, solved again from the data where its rounding matters."""
    product = operator.product(precision)
    single = product.eps > EPS
    if keep.share is None:
        wanted = min(count + EXTRA, operator.dim)
        pairs = direct.leading_pairs(product.matrix, wanted, rng, 1e-8 if single else 1e-12)
    else:
        pairs = direct.all_pairs(product.matrix)
        count = _count(pairs, count, keep, operator.data)
    rounded = product.rounded(pairs)
    if tolerance.met(rounded, count):
        return rounded, count

    last = count - 1
    if count <= operator.dim / 4 and rounded.errors[last] <= _USABLE_START * rounded.values[last]:
        start, blur = pairs.vectors[:, : count + EXTRA], SINGLE_BLUR if single else 0.0
        if product.noise is None:
            finished = Driver(tolerance, rng).finish(operator, start, count, blur)
        else:
            finished = _corrected(operator, product, rounded, count, tolerance, rng)
        if tolerance.met(finished, count):
            return finished, count
    if single:
        return rounded, count

    if len(pairs.values) < operator.dim:
        pairs = direct.all_pairs(product.matrix)
    # Columns in very different units trouble the eigensolver alone, and need no pass to mend.
    pairs = direct.refine(Formed(product.matrix), pairs, count, tolerance, product.rounded)
    return direct.refine(operator, product.rounded(pairs), count, tolerance), count


def _corrected(
    operator: DataOperator,
    product: Product,
    rounded: Eigenpairs,
    count: int,
    tolerance: Tolerance,
    rng: np.random.Generator,
) -> Eigenpairs:
    """Finish in one float64 pass, from a start so rough that residual steps would take several."""
    last = count + EXTRA - 1
    start = orthonormalize(rounded.vectors[:, : last + 1])
    images = operator @ start
    # An eigenvalue that was left out may be as large as this.
    ceiling = rounded.values[last] + rounded.residuals[last]

    def doubted(pairs: Eigenpairs) -> Eigenpairs:
        return replace(pairs, errors=np.maximum(pairs.errors, ceiling - pairs.values))

    measured = doubted(pairs_of(rayleigh_ritz(Basis.of(start, images), count, tolerance)))
    if tolerance.met(measured, count):
        return measured
    product = product.corrected(start, images)
    pairs = direct.leading_pairs(product.matrix, last + 1, rng, tolerance.value / 10)
    return doubted(product.rounded(pairs))


def _iterate(
    route: Route,
    operator: DataOperator,
    count: int,
    settings: SolverSettings,
    tolerance: Tolerance,
    rng: np.random.Generator,
) -> Eigenpairs:
    costs = Costs(operator.data.rows.profile, route.transposed)
    budget = Budget(route.budget, lambda width, dtype: costs.step(width, count, dtype))
    driver = Driver(tolerance, rng, budget)
    solver: Solver
    if route.solver == "randomized":
        solver = partial(randomized, oversamples=settings.oversamples, steps=settings.steps)
    elif route.solver == "power" and settings.steps is not None:
        solver = partial(power, steps=settings.steps)
    elif route.solver == "power":
        # One vector at a time shows no gap, so the residual itself must bound the value's error.
        steps = int(route.budget / count / costs.step(1, count, DOUBLE)) + 1
        solver = partial(power, steps=steps, residual=min(tolerance.residual, tolerance.value) / 4)
    else:
        within_reach = operator.data.fits_single and tolerance.residual >= _SINGLE_START
        single = operator.in_single if within_reach else None
        stride = partial(costs.krylov_stride, count=count)
        return mixed_krylov(driver, operator, single, count, costs.krylov_width(count), stride)
    if settings.steps is not None:
        return driver.approximate(solver, operator, count)
    return driver.solve(solver, operator, count)
