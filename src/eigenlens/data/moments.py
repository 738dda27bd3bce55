"""Weight, mean and centred scatter of some rows, with the addition that merges two sets."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from eigenlens.arrays import Array, DType
from eigenlens.data.blocks import Block, CrossProducts, Sums
from eigenlens.data.rows import Rows

# Sums are taken again, about the mean, for a column whose squares cancel by more than this.
_CANCELLATION = 100


@dataclass(frozen=True, slots=True)
class Moments:
    """The first two moments of weighted rows, in float64.

    They add by Chan, Golub and LeVeque (1979), "Updating formulae and a pairwise algorithm for
    computing sample variances". The mean is held as `origin + offset`, because a single float64
    near 1.7e9 is too coarse for the difference between two means.
    """

    weight: float
    origin: Array
    offset: Array
    squares: Array
    """Each column's weighted sum of squares about its mean."""
    summed: Array
    """The same about the origins that were used: the size of the sums that were rounded."""
    scatter: Array | None
    """The weighted cross products about the mean, where they were asked for."""
    single: bool = False
    """Whether the squares were added in float32."""
    steps: Array | None = None
    """The scatter's `CrossProducts.steps`."""

    @property
    def mean(self) -> Array:
        mean: Array = self.origin + self.offset
        return mean

    @property
    def about_zero(self) -> Array:
        """Each column's weighted sum of squares about 0."""
        mean = self.mean
        squares: Array = self.squares + self.weight * mean * mean
        return squares

    def step_to(self, other: Moments) -> Array:
        """The other's mean less this one's, without rounding either."""
        step: Array = (other.origin - self.origin) + (other.offset - self.offset)
        return step

    @property
    def survived_single(self) -> bool:
        """Whether a scatter multiplied in float32 has neither overflowed nor vanished."""
        if self.scatter is None:
            return True
        return bool(np.isfinite(self.scatter.diagonal()).all() and self.summed.max() > 1e-20)

    @classmethod
    def of(cls, block: Block, precision: DType | None = None) -> Moments:
        """The moments of a block, with the scatter if a `precision` is given to multiply in."""
        weight = block.weight
        if precision is None and len(strips := block.strips()) > 1:
            parts = [(m.origin, m.offset, m.squares, m.summed) for m in map(cls.of, strips)]
            origin, offset, squares, summed = map(np.concatenate, zip(*parts, strict=True))
            return cls(weight, origin, offset, squares, summed, None)
        moments = cls._centre(block.sums(block.origin(), precision), weight)
        for _ in range(2):  # A mean from sums that have cancelled may itself be far off.
            far = moments.summed > _CANCELLATION * moments.squares
            if not np.count_nonzero(far):
                break
            if ((origin := np.where(far, moments.mean, moments.origin)) == moments.origin).all():
                break
            del moments
            moments = cls._centre(block.sums(origin, precision), weight)
        return moments

    @classmethod
    def _centre(cls, sums: Sums, weight: float) -> Moments:
        offset = sums.first / (weight or 1.0)
        scatter = steps = None
        if sums.products is not None:
            scatter, steps = sums.products.matrix, sums.products.steps
            _add_outer(scatter, offset, -weight)
        squares = np.maximum(sums.squares - sums.first * offset, 0)
        return cls(weight, sums.origin, offset, squares, sums.squares, scatter, sums.single, steps)

    def __add__(self, other: Moments) -> Moments:
        if other.weight > self.weight:  # Keep the origin of the heavier side.
            return other + self
        weight = self.weight + other.weight
        share = other.weight / (weight or 1.0)
        step = self.step_to(other)
        between = self.weight * share * step * step
        scatter = steps = None
        if self.scatter is not None and other.scatter is not None:
            both = CrossProducts(self.scatter, self.steps) + CrossProducts(
                other.scatter, other.steps
            )
            scatter, steps = both.matrix, both.steps
            _add_outer(scatter, step, self.weight * share)
        return Moments(
            weight,
            self.origin,
            self.offset + share * step,
            self.squares + other.squares + between,
            self.summed + other.summed + between,
            scatter,
            self.single or other.single,
            steps,
        )


def _add_outer(matrix: Array, vector: Array, weight: float) -> None:
    """`matrix += weight * outer(vector, vector)`, with no temporary of the matrix's size."""
    step = max(1, 2**15 // len(vector))
    for start in range(0, len(vector), step):
        matrix[start : start + step] += (weight * vector[start : start + step, None]) * vector


def moments_of(rows: Rows, precision: DType | None = None) -> Moments:
    """The moments of all rows, in one pass. NaN and infinity show in them, and raise nothing."""
    size = 0 if precision is None else 8 * rows.profile.n_columns**2
    with np.errstate(all="ignore"):
        return rows.sum(lambda block: Moments.of(block, precision), Moments.__add__, size)
