"""The planner: which routes to take, in which order, and why. It reads no data."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from eigenlens.arrays import DOUBLE, INT16, SINGLE, DType, result_dtype
from eigenlens.data.profile import Profile, compiled_loops
from eigenlens.methods.pca.cost import LEAST_KRYLOV, Costs
from eigenlens.methods.pca.settings import SolverSettings
from eigenlens.model.options import ComponentSelection
from eigenlens.runtime import memory
from eigenlens.runtime.costs import numba_load

# Up to this many multiplications, n x d x min(n, d), the most accurate route costs nothing to
# speak of.
SMALL_WORK = 30_000
# An iterative route with a share of variance to reach starts with this many components.
_FIRST_GUESS = 16
# An iterative route with no direct one to change to gives up after this many typical Krylov runs.
_PATIENCE = 100
_NAMED = "it was asked for by name"


@dataclass(frozen=True, slots=True)
class Route:
    """One way to compute a fit.

    Attributes
    ----------
    solver : str
        "full", "covariance_eigh", "gram", "krylov", "randomized" or "power".
    reason : str
        Why it was chosen.
    count : int
        How many components it computes at least.
    transposed : bool
        Whether it works on the n x n side of the data rather than the d x d side.
    precision : dtype
        The precision of most of its products.
    budget : float
        The modelled time after which an iterative route gives way to the next.
    """

    solver: str
    reason: str
    count: int
    transposed: bool
    precision: DType = DOUBLE
    budget: float = 0.0


def plan(
    profile: Profile, keep: ComponentSelection, settings: SolverSettings, count: int = 1
) -> Iterator[Route]:
    """The routes that fit in memory, cheapest first and most accurate last.

    `count` is how many components a share of variance is known to need at least.
    """
    rows, columns = profile.n_rows, profile.n_columns
    count = max(count, 1 if keep.share else keep.count)
    if settings.solver == "auto" and rows * columns * min(rows, columns) <= SMALL_WORK:
        yield Route(
            "full", "the problem is small, so the most accurate route is taken", count, False
        )
        return

    transposed = {"covariance_eigh": False, "gram": True}.get(settings.solver, _is_wide(profile))
    # On the Gram side, scaling weighs the values and not centring leaves them out of range.
    plain = not transposed or (settings.scaling.centre and not settings.scaling.scale)
    costs = Costs(profile, transposed, profile.exact_in_single and plain)
    needs = []
    for route, size in _candidates(costs, keep, settings, count):
        if route.solver == settings.solver:
            memory.require(size, f"The {route.solver} route", 'Leave the solver at "auto".')
        if memory.fits(size):
            needs.append(0.0)
            yield route
        else:
            needs.append(size)
    memory.require(
        min(needs),
        f"Finding {count:,} components of a {rows:,} x {columns:,} matrix",
        "Set n_components (-k) to a smaller count or share.",
    )


def is_tiny(profile: Profile, settings: SolverSettings) -> bool:
    """Whether a sparse matrix has so few cells that a dense copy is the quickest way."""
    return settings.solver == "auto" and profile.n_rows * profile.n_columns <= 2 * SMALL_WORK


def _is_wide(profile: Profile) -> bool:
    return profile.n_rows < profile.n_columns and profile.transposable


def _candidates(
    costs: Costs, keep: ComponentSelection, settings: SolverSettings, count: int
) -> Iterator[tuple[Route, float]]:
    """Routes with the bytes that each needs."""
    profile, solver = costs.profile, settings.solver
    named = solver != "auto"
    known = None if keep.share else count
    (precision, seconds), size = _forming(costs, known), costs.formed_bytes(known)
    direct = seconds if memory.fits(size) else None

    quick = not named and direct is not None and direct < LEAST_KRYLOV
    if solver not in ("full", "covariance_eigh", "gram") and not quick:
        guess = min(max(count, _FIRST_GUESS), keep.count) if keep.share else count
        typical = costs.krylov(guess)
        # A share may take several runs, and a flat spectrum makes any run longer.
        if named or direct is None or typical * (3 if keep.share else 1.2) < direct:
            reason = f"iterating costs less than forming the {costs.dim:,} x {costs.dim:,} matrix"
            budget = direct or _PATIENCE * typical
            if named:
                reason = _NAMED
                budget = max(budget, _PATIENCE * typical, 60.0 if solver == "power" else 2.0)
            yield _iterative(costs, settings, reason, guess, budget), costs.iterative_bytes(guess)

    if solver != "full":
        name = "gram" if costs.transposed else "covariance_eigh"
        shape = f"{costs.dim:,} x {costs.dim:,} {'Gram' if costs.transposed else 'covariance'}"
        reason = _NAMED if name == solver else f"forming the {shape} matrix costs least"
        if precision != DOUBLE:
            manner = f"multiplied {'exactly in' if costs.exact else 'in'} {precision}"
            yield Route(name, f"{reason}; {manner}", count, costs.transposed, precision), size
        yield Route(name, reason, count, costs.transposed), size

    costs = Costs(profile, _is_wide(profile))
    reason = _NAMED if solver == "full" else "QR and SVD is the most accurate route"
    yield Route("full", reason, count, costs.transposed), costs.full_bytes(count)


def _iterative(
    costs: Costs, settings: SolverSettings, reason: str, count: int, budget: float
) -> Route:
    solver = {"auto": "krylov", "arpack": "krylov"}.get(settings.solver, settings.solver)
    if settings.steps is not None and settings.solver in ("auto", "randomized", "power"):
        solver = "power" if solver == "power" else "randomized"
        reason = f"an approximation in {settings.steps} iterations was asked for"
        return Route(solver, reason, count, False, DOUBLE, float("inf"))
    precision = SINGLE if solver == "krylov" else DOUBLE
    return Route(solver, reason, count, costs.transposed, precision, budget)


def _forming(costs: Costs, count: int | None) -> tuple[DType, float]:
    """The precision in which to form the matrix first, and the modelled time of that route."""
    precision, seconds = _in_floats(costs, count)
    profile = costs.profile
    # Only a few components can be finished, and weights would unsettle the rounding's bound.
    finishable = count is not None and count <= costs.dim / 4
    weighted = profile.weighted and not costs.transposed
    if (
        seconds > numba_load()
        and profile.takes_int16
        and not weighted
        and (costs.exact or (finishable and profile.dtype.itemsize > 1))
    ):
        integers = costs.formed(count, INT16)
        if integers < seconds and compiled_loops():
            return INT16, integers
    return precision, seconds


def _in_floats(costs: Costs, count: int | None) -> tuple[DType, float]:
    profile = costs.profile
    if costs.exact:
        return SINGLE, costs.formed(count, SINGLE)
    double = costs.formed(count, DOUBLE)
    # float32 rarely resolves a whole spectrum, and a float64 finish would cost more than it saves.
    most = result_dtype(profile.dtype) == SINGLE and count is not None and count > costs.dim / 4
    if profile.sparse or most or (single := costs.formed(count, SINGLE)) >= 0.9 * double:
        return DOUBLE, double
    return SINGLE, single
