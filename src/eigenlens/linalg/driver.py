"""The driver of every iterative solver: Rayleigh-Ritz, stopping, and the float64 finish."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np

from eigenlens.arrays import DOUBLE, SINGLE, Array, column_squares
from eigenlens.linalg import lapack
from eigenlens.linalg.basis import EXTRA, Basis, Ritz, Search, Solver
from eigenlens.linalg.budget import Budget, BudgetedOperator
from eigenlens.linalg.certificate import EIGH_ROUNDING, Eigenpairs, Tolerance
from eigenlens.linalg.operator import Deflated, SymmetricOperator
from eigenlens.linalg.orthogonal import extend, orthonormalize
from eigenlens.linalg.skinny import combine

# Eigenvalues below this share of the largest drown in its rounding, and wait for a deflated run.
_RANGE = 1e-6
# A search aims below the tolerance, to leave room for the rounding that the finish will measure.
_MARGIN = 0.7
# The smallest relative residual that a float32 search is asked for.
_SINGLE_REACH = 7e-7
# Eigenvalues that differ by less than this share look the same in float32.
SINGLE_BLUR = 2e-6
_FINISHING_STEPS = 6


def rayleigh_ritz(basis: Basis, count: int, tolerance: Tolerance, reach: float = _RANGE) -> Ritz:
    """The Ritz pairs of `basis`, with the accuracy of the first `count` that are within `reach`."""
    values, rotation = lapack.eigh(basis.projected.astype(DOUBLE, copy=False), "U")
    values, rotation = values[::-1], np.ascontiguousarray(rotation[:, ::-1])
    if values[0] > max(tolerance.noise**2, tolerance.null):
        count = int(np.count_nonzero(values[:count] >= reach * values[0]))
    residuals = np.sqrt(
        column_squares(combine(basis.remainder, rotation[:, : count + 1])), dtype=DOUBLE
    )
    # An eigenvalue errs by at most r, and by r²/gap when the unwanted ones lie a gap below it.
    gaps = values[:count] - values[count] - residuals[count] if len(values) > count else 0.0
    residuals = residuals[:count]
    errors = residuals**2 / np.maximum(np.maximum(gaps, residuals), 1e-300)
    rounding = EIGH_ROUNDING * abs(values[0])
    residuals, errors = residuals + rounding, errors + rounding
    failing = tolerance.failing(values[:count], residuals, errors)
    return Ritz(basis, values, rotation, residuals, errors, failing)


def _shortfall(ritz: Ritz, tolerance: Tolerance) -> float:
    """The logarithm of how far the residuals are above their limit, summed over the pairs."""
    values = np.maximum(ritz.values[: len(ritz.residuals)], tolerance.noise**2)
    return float(np.log(np.maximum(ritz.residuals / values / tolerance.residual, 1)) @ ritz.failing)


def _residual_steps(operator: SymmetricOperator, start: Array, rng: np.random.Generator) -> Search:
    """Measure `start` in float64, then add the residuals of the pairs that fall short."""
    vectors = orthonormalize(start.astype(DOUBLE, copy=False))
    images = operator @ vectors
    for _ in range(_FINISHING_STEPS):
        ritz = yield Basis.of(vectors, images)
        short = np.flatnonzero(ritz.failing)[: operator.dim - vectors.shape[1]]
        if not len(short):
            return
        new = extend(vectors, combine(ritz.basis.remainder, ritz.rotation[:, short]), rng)[0]
        if vectors.shape[1] > 2 * start.shape[1]:
            kept = ritz.rotation[:, : 2 * start.shape[1]]
            vectors, images = combine(vectors, kept), combine(images, kept)
        del ritz
        images = np.hstack([images, operator @ new])
        vectors = np.hstack([vectors, new])
        del new
    yield Basis.of(vectors, images)


@dataclass(frozen=True)
class Driver:
    """Runs searches until they meet `tolerance`, end, or have spent the `budget`."""

    tolerance: Tolerance
    rng: np.random.Generator
    budget: Budget = field(default_factory=Budget)

    def _converge(self, search: Search, count: int, tolerance: Tolerance) -> Ritz:
        ritz = rayleigh_ritz(next(search), count, tolerance)
        history: list[float] = []
        while ritz.failing.any() and not self.budget.spent:
            if ritz.basis.vectors.dtype == SINGLE:  # It may stall at its own rounding.
                values = np.maximum(ritz.values[: len(ritz.residuals)], tolerance.noise**2)
                history.append((ritz.residuals / values).max())
                if len(history) > 4 and history[-5] <= min(*history[-4:], 20 * _SINGLE_REACH):
                    break
            left, shortfall = self.budget.left, _shortfall(ritz, tolerance)
            try:
                ritz = rayleigh_ritz(search.send(ritz), count, tolerance)
            except StopIteration:
                break
            if left < math.inf and 0 < (now := _shortfall(ritz, tolerance)) < shortfall:
                self.budget.review((left - self.budget.left) * now / (shortfall - now))
        return ritz

    def search(self, solver: Solver, operator: SymmetricOperator, count: int) -> Ritz:
        """Approximate leading eigenpairs, as good as the operator's precision allows."""
        least = _SINGLE_REACH if operator.dtype == SINGLE else 0.0
        aim = replace(
            self.tolerance,
            residual=max(_MARGIN * self.tolerance.residual, least),
            value=max(_MARGIN * self.tolerance.value, least),
        )
        search = solver(BudgetedOperator(operator, self.budget), count, self.rng)
        return self._converge(search, count, aim)

    def finish(
        self, operator: SymmetricOperator, start: Array, count: int, blur: float = 0.0
    ) -> Eigenpairs:
        """Certify approximate eigenvectors against a float64 operator, improving them if needed.

        Whatever found `start` could not tell apart eigenvalues within the share `blur`.
        """
        return self._by_levels(operator, start, count, blur, None)

    def approximate(self, solver: Solver, operator: SymmetricOperator, count: int) -> Eigenpairs:
        """The pairs in the first basis that `solver` offers, however far off they are."""
        basis = next(solver(operator, count, self.rng))
        return pairs_of(rayleigh_ritz(basis, count, self.tolerance, reach=-np.inf))

    def solve(self, solver: Solver, operator: SymmetricOperator, count: int) -> Eigenpairs:
        """The leading `count` eigenpairs of a float64 operator."""
        return self._by_levels(operator, self._start(solver, operator, count), count, 0.0, solver)

    def _start(self, solver: Solver, operator: SymmetricOperator, count: int) -> Array:
        return self.search(solver, operator, count).vectors(count + EXTRA)

    def _by_levels(
        self,
        operator: SymmetricOperator,
        start: Array,
        count: int,
        blur: float,
        solver: Solver | None,
    ) -> Eigenpairs:
        """Finish the eigenvalues near the largest that is left, deflate them, and go on.

        Each later level starts from a new search by `solver`, or else from the vectors left over.
        """
        rest, locked = operator, np.empty((operator.dim, 0))
        values, errors = np.empty(0), np.empty(0)
        while True:
            search = _residual_steps(BudgetedOperator(rest, self.budget), start, self.rng)
            ritz = self._converge(search, count - len(values), self.tolerance)
            pairs = pairs_of(ritz, blur)
            if len(pairs.values) == count:
                return pairs
            values, errors = np.append(values, pairs.values), np.append(errors, pairs.errors)
            # One more product clears the found vectors of the far smaller directions to come.
            found = pairs.vectors if len(values) == count else rest @ pairs.vectors
            locked = np.hstack([locked, extend(locked, found, self.rng)[0]])
            if len(values) == count:
                break
            rest = Deflated(operator, locked)
            if solver is None:
                start = ritz.vectors(start.shape[1])[:, len(pairs.values) :]
            else:
                start = self._start(solver, rest, count - len(values))
        order = np.argsort(-values, kind="stable")
        values, vectors, errors = values[order], locked[:, order], errors[order]
        residuals = np.sqrt(column_squares(operator @ vectors - vectors * values))
        # Deflation clears the rounding of the larger eigenvalues, but not that of their roots.
        errors = np.maximum(errors, 2 * self.tolerance.noise * np.sqrt(np.abs(values)))
        return Eigenpairs(values, vectors, residuals + EIGH_ROUNDING * values[0], errors)


def pairs_of(ritz: Ritz, blur: float = 0.0) -> Eigenpairs:
    count, errors = len(ritz.errors), ritz.errors
    values = ritz.values[:count]
    if blur and len(ritz.values) > count:  # A larger eigenvalue may hide in a tie that is cut.
        tied = values - ritz.values[count] < blur * values
        errors = np.maximum(errors, tied * blur * values)
    return Eigenpairs(values, ritz.vectors(count), ritz.residuals, errors)
