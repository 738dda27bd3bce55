"""Block Lanczos in mixed precision: a float32 search, then a float64 finish."""

from collections.abc import Callable
from functools import partial

from eigenlens.arrays import Array
from eigenlens.linalg.basis import EXTRA, Solver
from eigenlens.linalg.certificate import Eigenpairs
from eigenlens.linalg.driver import SINGLE_BLUR, Driver
from eigenlens.linalg.krylov import krylov, may_hide_copies
from eigenlens.linalg.operator import SymmetricOperator

# Below this share of the largest eigenvalue, float32 products are too coarse to be worth trying.
_SINGLE_RANGE = 2e-6
# On such a spectrum, the run gets this many times its remaining budget on top.
_WIDE_RANGE_ALLOWANCE = 2

Single = Callable[[], SymmetricOperator] | None


def beyond_single(values: Array, count: int) -> bool:
    """Whether the first `count` eigenvalues span more than float32 products can resolve."""
    return not values[count - 1] > _SINGLE_RANGE * values[0]


def mixed_krylov(
    driver: Driver,
    operator: SymmetricOperator,
    single: Single,
    count: int,
    width: int,
    stride: Callable[[int], int],
) -> Eigenpairs:
    """The leading pairs of `operator`. `single` makes its float32 form, where it has one."""

    def run(width: int) -> Eigenpairs:
        solver = partial(krylov, width=width, stride=stride(width))
        return _run(driver, solver, operator, single, count)

    pairs, tolerance = run(width), driver.tolerance
    if tolerance.met(pairs, count) and may_hide_copies(pairs.values, width, tolerance.residual):
        return run(count + EXTRA)
    return pairs


def _run(
    driver: Driver, solver: Solver, operator: SymmetricOperator, single: Single, count: int
) -> Eigenpairs:
    """Where the finish falls short, all is done again in float64."""
    if single is not None:
        ritz = driver.search(solver, single(), count)
        if not beyond_single(ritz.values, count):
            start = ritz.vectors(count + EXTRA)
            del ritz  # It holds the whole basis.
            pairs = driver.finish(operator, start, count, SINGLE_BLUR)
            if driver.tolerance.met(pairs, count) or driver.budget.spent:
                return pairs
        else:  # The route to change to would need float64 and several levels as well.
            driver.budget.left += _WIDE_RANGE_ALLOWANCE * max(driver.budget.left, 0)
    return driver.solve(solver, operator, count)
