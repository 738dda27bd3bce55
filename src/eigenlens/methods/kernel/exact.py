"""The leading eigenpairs of a whole centred kernel matrix.

Schölkopf, Smola and Müller (1998), "Nonlinear component analysis as a kernel eigenvalue problem".
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from eigenlens.arrays import DOUBLE, EPS, Array, DType
from eigenlens.errors import InputError, TooLargeError
from eigenlens.linalg import direct, lapack
from eigenlens.linalg.budget import Budget
from eigenlens.linalg.certificate import Certificate, Eigenpairs, Tolerance
from eigenlens.linalg.driver import Driver
from eigenlens.linalg.krylov import basis_size
from eigenlens.linalg.mixed import mixed_krylov
from eigenlens.linalg.orthogonal import fix_signs
from eigenlens.linalg.quadrature import negative_trace
from eigenlens.linalg.randomized import randomized
from eigenlens.methods.kernel import KernelOptions
from eigenlens.methods.kernel.functions import TILE
from eigenlens.methods.kernel.tiles import SPLIT_BYTES, CentredKernel, Tiles, TileSource, centred
from eigenlens.model.options import ComponentSelection
from eigenlens.runtime import costs, memory

LANDMARKS = "Approximate it with n_landmarks (--landmarks), such as 1000."
_FEWER = f"Ask for fewer components. Or: {LANDMARKS}"
# Larger fits take hours. The first is of rows² x (a row's values + 100) x (components + 150).
_MOST_WORK, _MOST_DENSE_ROWS = 10**16, 45_000
# Up to this size, tiles stay in cache well enough that splitting them gains nothing.
_PLAIN_BYTES = 48e6
# A fit that must compute tiles again in any case takes no more than this for those that it keeps.
_PARTIAL_BYTES = 2**30
_FIRST_GUESS, _PATIENCE, _HEAD_START = 16, 100, 300
# An eigenvalue is null within this many times the rounding of the kernel's values.
_NULL = 4
# So many rows are searched for negative eigenvalues. Beyond so many, their sum is estimated.
_SAMPLE, _WHOLE_SPECTRUM = 128, 4000


@dataclass(frozen=True)
class Problem:
    """A kernel matrix, and what is known of it before any value is computed."""

    source: TileSource
    size: int
    precision: DType
    """That of the results."""
    rounding: float
    """The relative error of a typical value."""
    pair_seconds: float
    """0 for a matrix that is in memory already, of which no tile needs to be kept."""
    row_size: float
    """The values in a row, or what a value of the kernel costs as much as."""
    definite: bool
    threads: bool
    not_finite: Callable[[], InputError]


@dataclass(frozen=True)
class KernelSpectrum:
    """The kept eigenpairs, with null eigenvalues set to 0."""

    values: Array
    vectors: Array
    total: float
    certificate: Certificate
    tiles: Tiles

    def scores(self) -> Array:
        """Of the training rows. `vectors * sqrt(values)` differs from them by the residuals."""
        if self.certificate.solver == "dense" or not len(self.values):
            return self.vectors * np.sqrt(self.values)
        return centred(self.tiles.times(coefficients(self.values, self.vectors)))


def coefficients(values: Array, vectors: Array) -> Array:
    """What a row of the kernel is multiplied by to give scores. Null components score 0."""
    return centred(vectors / np.sqrt(np.where(values > 0, values, np.inf)))


def _room(size: int, split: bool) -> tuple[float, float]:
    """The bytes for kept tiles, and the share of them all that this keeps."""
    rows = -(-size // TILE)
    whole = rows * (rows + 1) / 2 * TILE**2 * (SPLIT_BYTES if split else 8)
    room = whole if memory.holds(whole) else min(memory.held_bytes(), _PARTIAL_BYTES)
    return room, room / whole


def _width(size: int, count: int, seconds: float) -> int:
    """Wide blocks need fewer passes, which matters when a pass computes values for `seconds`."""
    if seconds > 2 * costs.KERNEL_READ:
        return 32 if seconds < 5 * costs.KERNEL_VALUE and count <= 64 else 64
    return 8 if count <= 4 or (size < 3000 and count <= 16) else 16 if count <= 128 else 32


def _dense_bytes(size: int) -> float:
    """The matrix, its tiles, LAPACK's workspace and every eigenvector with its copies."""
    return 60.0 * size**2


def _iterates(size: int, count: int, options: KernelOptions) -> bool:
    if options.solver == "auto":
        # A kernel's eigenvalues fall faster than most, so that iterating pays on smaller matrices.
        return direct.krylov_pays(size + _HEAD_START, count) or (
            4 * count < size and not memory.fits(_dense_bytes(size))
        )
    return options.solver != "dense" and 2 * count < size


def check_feasible(size: int, count: int, row_size: float, options: KernelOptions) -> None:
    """Refuse a fit that would take hours, or more memory than there is."""
    job = f"An exact kernel PCA of {size:,} rows with {count:,} components"
    if _iterates(size, count, options):
        too_large = size**2 * (row_size + 100) * (count + 150) > _MOST_WORK
        width = _width(size, count, 0 if _room(size, True)[1] == 1 else math.inf)
        needed = 8.0 * size * (basis_size(count, width) + 6 * (count + width))
    else:
        too_large, needed = size > _MOST_DENSE_ROWS, _dense_bytes(size)
    way_out = _FEWER if count > 100 else LANDMARKS
    if too_large:
        raise TooLargeError(f"{job} would take hours. {way_out}")
    memory.require(needed, job, way_out)


def first_count(size: int, options: KernelOptions) -> int:
    return min(size, _FIRST_GUESS if options.share else options.count or size)


class _Fit:
    """Holds the tiles from one try to the next."""

    def __init__(self, problem: Problem, options: KernelOptions, count: int) -> None:
        self.problem, self.options, self.history = problem, options, list[str]()
        self.rng, self.passes = np.random.default_rng(options.seed), 0
        check_feasible(problem.size, count, problem.row_size, options)
        large = 4 * problem.size**2 > _PLAIN_BYTES and problem.pair_seconds > 0
        self._build(large and _iterates(problem.size, count, options))
        tiles = self.tiles
        if not tiles.norm < np.inf:
            raise problem.not_finite()
        self.unit = max(abs(tiles.trace), tiles.norm) or 1.0
        floor = (problem.rounding + 3 * EPS) * tiles.norm / self.unit
        tolerance = Tolerance.of(problem.precision, options.tol)
        self.tolerance = replace(tolerance, floor=floor, null=_NULL * floor)

    def _build(self, split: bool) -> None:
        problem = self.problem
        room = _room(problem.size, split)[0] if problem.pair_seconds else 0
        self.tiles = Tiles(problem.source, problem.size, room, split, problem.threads)

    def _unsplit(self) -> None:
        if self.tiles.rounding:
            self.passes += self.tiles.passes
            del self.tiles
            self._build(False)

    def solve(self, count: int) -> tuple[Eigenpairs, str, str]:
        """At least `count` pairs, with the solver's name and the reason for it."""
        size, options = self.problem.size, self.options
        check_feasible(size, count, self.problem.row_size, options)
        named = None if options.solver == "auto" else "it was asked for by name"
        if not _iterates(size, count, options):
            return self._dense(count), "dense", named or "iterating would cost more"
        if options.solver == "randomized":
            solver = partial(randomized, steps=options.steps)
            operator = CentredKernel(self.tiles, self.unit)
            pairs = Driver(self.tolerance, self.rng).approximate(solver, operator, count)
            reason = f"an approximation in {options.steps} iterations was asked for"
            return pairs, "randomized", reason
        can_form = size <= _MOST_DENSE_ROWS and memory.fits(_dense_bytes(size))
        pairs = self._krylov(count, can_form)
        if self.tiles.rounding and not self.tolerance.met(pairs, count):
            self.history.append("six bytes a value rounded too coarsely")
            self._unsplit()
            pairs = self._krylov(count, can_form)
        # Large negative eigenvalues can hide small positive ones from an iteration.
        hidden = not self.problem.definite and pairs.values[-1] <= self.tolerance.null
        if can_form and ((hidden and size <= 5000) or not self.tolerance.met(pairs, count)):
            self.history.append("krylov left some components in doubt")
            return self._dense(count), "dense", "it is the most accurate route"
        kept = f"{self.tiles.kept_share:.0%} of the kernel's tiles were kept in memory"
        reason = named or "iterating costs less than reducing the matrix"
        return pairs, "krylov", f"{reason}; {kept}" if self.problem.pair_seconds else reason

    def _krylov(self, count: int, can_form: bool) -> Eigenpairs:
        tiles, size = self.tiles, self.problem.size
        width = _width(size, count, self.problem.pair_seconds * (1 - tiles.kept_share))
        columns = size * max(0.5, size / 4000) if can_form else _PATIENCE * (9 * width + 4 * count)
        driver = Driver(self.tolerance, self.rng, Budget(columns))
        operator = CentredKernel(tiles, self.unit)
        # float32 rounds the values, and so anything that centring takes away from them.
        resolves = tiles.fits_single and tiles.norm < tiles.trace * size**0.5
        worthwhile = tiles.rounding or (self.problem.pair_seconds and tiles.kept_share < 1)
        single = operator.in_single if resolves and worthwhile else None
        stride = max(1, round(12 * basis_size(count, width) / size))
        pairs = mixed_krylov(driver, operator, single, count, width, lambda _: stride)
        lost = tiles.rounding / self.unit
        return replace(pairs, residuals=pairs.residuals + lost, errors=pairs.errors + lost)

    def negative_part(self) -> float:
        """What negative eigenvalues take from the trace. On many rows, an estimate."""
        size, null = self.problem.size, self.tolerance.null
        if self.problem.definite:
            return 0.0
        corner = np.array(self.tiles.first()[:_SAMPLE, :_SAMPLE], DOUBLE)
        if lapack.eigenvalues(centred(centred(corner).T))[0] >= -null * self.unit:
            return 0.0
        if size > _WHOLE_SPECTRUM or not memory.fits(16 * size**2):
            operator = CentredKernel(self.tiles, self.unit)
            return negative_trace(operator, null, np.random.default_rng(self.options.seed))
        values = lapack.eigenvalues(self.tiles.centred()) / self.unit
        return float(-values[values < -null].sum())

    def _dense(self, count: int) -> Eigenpairs:
        self._unsplit()
        matrix = self.tiles.centred()
        matrix /= self.unit
        if self.options.share:
            return direct.all_pairs(matrix)
        return direct.lapack_pairs(matrix, count)


def spectrum(problem: Problem, options: KernelOptions) -> KernelSpectrum:
    """The wanted eigenpairs, by the cheapest route that meets the tolerance."""
    size, share = problem.size, options.share
    count = first_count(size, options)
    fit = _Fit(problem, options, count)
    tolerance, trace = fit.tolerance, fit.tiles.trace / fit.unit + fit.negative_part()
    if share and trace <= tolerance.null and not problem.definite:
        count = size
    while True:
        pairs, solver, reason = fit.solve(count)
        values = np.where(pairs.values > tolerance.null, pairs.values, 0.0)
        short = (share or 0) * trace - values.sum()
        if short < 0 or not share or not values[-1] or len(values) == size:
            break
        # No later component holds more than the last one found.
        count = min(size, max(2 * count, int(count + 1.5 * short / values[-1])))

    if share:
        total = trace if trace > tolerance.null else values.sum() or 1.0
        count = ComponentSelection(size, share).count_for_share(values / total)
    if options.remove_zero_eig or options.count is None:
        count = min(count, int(np.count_nonzero(values)))
    values, vectors = values[:count], np.ascontiguousarray(pairs.vectors[:, :count])
    fix_signs(vectors.T, Tolerance.of(problem.precision).residual)
    sizes = np.where(values > 0, values, values.max(initial=0) or 1.0)
    certificate = Certificate(
        solver,
        (*fit.history, reason),
        fit.passes + fit.tiles.passes,
        (pairs.residuals[:count] + tolerance.floor) / sizes,
        (pairs.errors[:count] + tolerance.floor) / sizes,
        tolerance.residual,
        solver == "dense" or not count or tolerance.met(pairs, count),
    )
    total = max(trace, values.sum()) * fit.unit
    return KernelSpectrum(values * fit.unit, vectors, total, certificate, fit.tiles)
