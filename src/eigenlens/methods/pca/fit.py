"""Principal component analysis: take routes until one meets the tolerance, then name the result."""

from __future__ import annotations

import numpy as np

from eigenlens.arrays import DOUBLE, Array, result_dtype
from eigenlens.data.rounding import ordinary_resolution
from eigenlens.data.rows import Rows
from eigenlens.data.standardize import Standardized
from eigenlens.errors import AccuracyWarning
from eigenlens.linalg.certificate import Certificate, Tolerance
from eigenlens.linalg.lapack import LapackError
from eigenlens.linalg.orthogonal import fix_signs
from eigenlens.methods.pca import PCAOptions
from eigenlens.methods.pca.components import ResolvedPairs
from eigenlens.methods.pca.plan import Route, is_tiny, plan
from eigenlens.methods.pca.routes import Solution, follow
from eigenlens.methods.pca.settings import SolverSettings
from eigenlens.methods.rank.minka import most_likely_count
from eigenlens.methods.rank.noise_floor import apply_rule
from eigenlens.methods.rank.spectrum import Spectrum
from eigenlens.model.fingerprint import Fingerprint
from eigenlens.model.linear import LinearModel
from eigenlens.model.options import ComponentSelection
from eigenlens.preprocessing import Preprocessing
from eigenlens.runtime.blas import serial_blas

# Below this many multiplications BLAS would start no threads, so there are none to hold.
_SHORT_WORK = 3e5
# From this many multiplications on, a single library call could keep Ctrl-C waiting.
_LONG_WORK = 2e10


def fit_pca(rows: Rows, options: PCAOptions) -> LinearModel:
    keep = options.selection(rows.profile)
    return fit_linear_model(rows, keep, options.settings)


def fit_linear_model(rows: Rows, keep: ComponentSelection, settings: SolverSettings) -> LinearModel:
    """`decompose`, with the axes in the precision of the rows."""
    model = decompose(rows, keep, settings)[0]
    model.axes = model.axes.astype(result_dtype(rows.profile.dtype), copy=False)
    return model


def decompose(
    rows: Rows, keep: ComponentSelection, settings: SolverSettings
) -> tuple[LinearModel, Standardized]:
    """Float64 axes by the cheapest route that meets the tolerance, and the data as decomposed."""
    rows = rows.without_zero_weights().localized()
    sides = rows.profile.n_rows, rows.profile.n_columns
    if rows.profile.sparse and is_tiny(rows.profile, settings):
        rows = rows.densified()
    work = sides[0] * sides[1] * min(sides) if settings.solver == "auto" else max(sides) ** 3

    def serially() -> tuple[LinearModel, Standardized]:
        with serial_blas():
            return _decompose(rows, keep, settings)

    if work < _SHORT_WORK:
        return _decompose(rows, keep, settings)
    return rows.run_long(serially) if work > _LONG_WORK else serially()


def spectrum_of(rows: Rows, count: int, settings: SolverSettings) -> Spectrum:
    """The first `count` components, as the rules for their number take them."""
    model, data = decompose(rows, ComponentSelection(count), settings)
    model, total = model.warn().without_nulls(), model.total_variance or 1.0
    return Spectrum.of(model.shares, model.axes.T, model.discarded_variance / total, data)


def _decompose(
    rows: Rows, keep: ComponentSelection, settings: SolverSettings
) -> tuple[LinearModel, Standardized]:
    count, history, checked = 1, list[str](), settings.known is not None
    while True:
        route, solution = _solve(rows, keep, settings, count, history)
        found = ResolvedPairs.of(solution)
        if len(found.shares) < solution.count and not checked:
            checked, resolution = True, ordinary_resolution(rows, solution.operator.data.moments)
            if np.any(resolution < rows.profile.resolution):
                rows = rows.with_resolutions(np.asarray(resolution))
                history.append("a few gross rows held most of the input's rounding")
                continue
        count = _count_needed(found, solution, keep)
        if count <= solution.count:
            break
        history.append(f"{route.solver} found that {solution.count:,} components are too few")

    data = solution.operator.data
    kept, advice = keep.count, None
    if keep.share:
        kept = max(1, min(keep.count_for_share(found.shares), len(found.shares)))
    elif keep.rule == "mle":
        shares = _padded(found.shares, data.rank_limit)
        kept = most_likely_count(shares, data.n_independent, len(data.live))
    elif keep.rule:
        advice = apply_rule(_spectrum(found, keep.count, solution), keep.rule)
        kept = advice.kept(keep.min_components, len(found.shares))
    axes = found.completed(kept, data)
    fix_signs(axes, Tolerance.of(result_dtype(rows.profile.dtype)).residual)
    unit, discarded = data.total / data.divisor, found.discarded(kept, solution)
    certificate = Certificate(
        route.solver,
        (*history, route.reason),
        rows.meter.passes,
        _padded(found.residuals, kept, _null_residual(solution) if kept > len(found.shares) else 0),
        _padded(found.errors, kept),
        solution.tolerance.residual,
        solution.converged,
        count_reason=None if advice is None else advice.clause,
    )
    model = LinearModel(
        preprocessing=Preprocessing.of(data, settings.scaling),
        axes=axes,
        variances=_padded(found.shares, kept) * unit,
        discarded_variance=discarded * unit,
        certificate=certificate,
        fingerprint=Fingerprint.of(rows.profile.n_given, data.moments),
        warnings=() if solution.converged or settings.steps is not None else missed(certificate),
        advice=advice,
    )
    return model, data


def missed(certificate: Certificate) -> tuple[Warning]:
    """The warning of a fit that is not as accurate as it should be."""
    message = f"The fit did not reach its tolerance ({certificate}). See certificate_."
    return (AccuracyWarning(message),)


def _spectrum(found: ResolvedPairs, count: int, solution: Solution) -> Spectrum:
    shares, axes, left = (
        found.shares[:count],
        found.axes[:, :count],
        found.discarded(count, solution),
    )
    return Spectrum.of(shares, axes, left, solution.operator.data)


def _solve(
    rows: Rows, keep: ComponentSelection, settings: SolverSettings, count: int, history: list[str]
) -> tuple[Route, Solution]:
    """The first route that converges, or else the last. Those that give way go into `history`."""
    last = failure = None
    for route in plan(rows.profile, keep, settings, count):
        if last and route.precision != DOUBLE and last[1].beyond_single:
            continue
        try:
            solution = follow(route, rows, keep, settings)
        except LapackError as error:
            history.append(f"LAPACK did not converge in {route.solver}")
            failure = error
            continue
        if solution is None:
            history.append(f"{route.precision} could not hold the sums")
            continue
        if solution.converged or route.budget == np.inf:
            return route, solution
        last = route, solution
        history.append(
            f"{route.solver} had not converged when its budget ran out"
            if route.budget
            else f"{route.solver} in {route.precision} rounded too coarsely"
        )
    if last is None:
        assert failure is not None
        raise failure
    return last


def _count_needed(found: ResolvedPairs, solution: Solution, keep: ComponentSelection) -> int:
    """How many components must be computed to settle which ones are kept."""
    count, limit = solution.count, solution.operator.data.rank_limit
    if found.exhausted:
        return count
    if keep.share is None:  # A null direction may stand ahead of a real one in smaller units.
        return count if len(found.shares) >= keep.count else min(4 * count, limit)
    if keep.count_for_share(found.shares) <= len(found.shares):
        return count
    # No later component holds more than the last one found.
    at_least = (keep.share - found.shares.sum()) / solution.pairs.values[count - 1]
    return min(max(2 * count, int(count + 1.5 * at_least)), limit)


def _null_residual(solution: Solution) -> float:
    """A bound on `|Cv| / λ₁` for any v that is orthogonal to the real components."""
    pairs, count = solution.pairs, solution.count
    if not count:
        return 0.0
    rounding = solution.operator.data.most_rounding
    return float((np.linalg.norm(pairs.residuals[:count]) + rounding) / pairs.values[0])


def _padded(values: Array, count: int, filler: float = 0.0) -> Array:
    missing = count - len(values)
    return values[:count] if missing <= 0 else np.append(values, np.full(missing, filler))
