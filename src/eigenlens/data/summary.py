"""All that PCA needs of rows that cannot be read again, in a form that merges."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from eigenlens.arrays import DOUBLE, EPS, SINGLE, Array, result_dtype
from eigenlens.data.blocks import Block
from eigenlens.data.faults import raise_for_nonfinite
from eigenlens.data.moments import Moments, moments_of
from eigenlens.data.operators import factor_of
from eigenlens.data.rounding import merged_resolution, ordinary_resolution
from eigenlens.data.rows import Rows
from eigenlens.data.standardize import LARGEST_SQUARES
from eigenlens.errors import InputError
from eigenlens.linalg.direct import semidefinite_factor, triangular_factor

# Up to this many multiplications, n x d x d, a QR factorisation costs nothing to speak of.
_CHEAP = 3e5
_FEWEST_TO_FOLD = 256

Trust = Callable[[Array], bool]
"""Whether the wanted components stand clear of the rounding of a formed scatter matrix."""


@dataclass(frozen=True, slots=True)
class ScatterSummary:
    """Moments, and the centred scatter as `F'F + formed`.

    The rows of F are centred observations, triangular factors of them, and the steps between
    batches' means. They square nothing, so they keep an SVD's accuracy. Forming cross products is
    several times faster, and is done only for rows whose scatter is trusted.
    """

    moments: Moments
    n_rows: int
    n_weighted: int
    """How many rows had any weight."""
    n_independent: float
    resolutions: Array
    """Each column's rounding unit, averaged over the batches by their squares."""
    single: bool
    """Whether every batch was float32 or less."""
    factors: tuple[Array, ...]
    formed: Array | None
    formed_sums: Array
    """The size, for each column, of the sums that were rounded in `formed`."""

    @classmethod
    def of(cls, rows: Rows, trusts: Trust) -> ScatterSummary:
        """One batch's summary. Refuses NaN and infinity."""
        rows = rows.without_zero_weights()
        profile = rows.profile
        count, width = profile.n_rows, profile.n_columns
        as_rows = count <= width or count * width * width <= _CHEAP
        moments = moments_of(
            rows, None if as_rows else SINGLE if profile.exact_in_single else DOUBLE
        )
        with np.errstate(all="ignore"):
            about_zero = moments.about_zero
        if not about_zero.max() < LARGEST_SQUARES:
            raise_for_nonfinite(rows)
        resolution = ordinary_resolution(rows, moments)
        origin, offset, formed = moments.origin, moments.offset, moments.scatter
        if formed is not None:  # A constant column's products are noise, which no factor fits.
            noise = np.maximum(
                64 * EPS * moments.summed, np.minimum(EPS, resolution) ** 2 * about_zero
            )
            constant = moments.squares <= noise
            formed[constant] = formed[:, constant] = 0

        def centre(block: Block, out: Array) -> None:
            for place, tile in block.centred_tiles(max(1, 2**17 // width), origin):
                out[place] = block.weigh(tile - offset, place)

        factors: tuple[Array, ...] = ()
        if formed is None and count > 1:
            factors = (rows.stack(centre, width, DOUBLE),)
        elif formed is not None and not trusts(formed):
            shifted = rows.map(lambda block: block.minus(origin[None])) if origin.any() else rows
            factors, formed = (factor_of(shifted, offset),), None
        return cls(
            replace(moments, scatter=None),
            profile.n_given,
            count,
            rows.n_independent(),
            np.full(width, resolution),
            result_dtype(profile.dtype) == SINGLE,
            factors,
            formed,
            np.zeros(width) if formed is None else moments.summed,
        )

    @property
    def width(self) -> int:
        return len(self.resolutions)

    @property
    def weighted(self) -> bool:
        """Whether any row had a weight other than 1."""
        even = math.isclose(self.n_independent, self.n_rows)
        return not (even and self.moments.weight == self.n_rows)

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (*self.factors, self.formed) if part is not None)

    def __add__(self, other: ScatterSummary) -> ScatterSummary:
        ours, theirs = self.moments, other.moments
        step = ours.step_to(theirs)
        between = step * np.sqrt(ours.weight * theirs.weight / (ours.weight + theirs.weight))
        sizes = ours.about_zero, theirs.about_zero
        if not (sizes[0] + sizes[1]).max() < LARGEST_SQUARES:
            raise InputError("The batches' squares add up to too much. Divide them by a constant.")
        # The variance of the mean is one over the number of independent rows.
        variance = sum(
            (part.moments.weight / (ours.weight + theirs.weight)) ** 2 / part.n_independent
            for part in (self, other)
        )
        return ScatterSummary(
            ours + theirs,
            self.n_rows + other.n_rows,
            self.n_weighted + other.n_weighted,
            1 / variance,
            merged_resolution(
                (self.resolutions, sizes[0], ours.weight),
                (other.resolutions, sizes[1], theirs.weight),
            ),
            self.single and other.single,
            (*self.factors, *other.factors, between[None]),
            _sum(self.formed, other.formed),
            self.formed_sums + other.formed_sums,
        )

    def folded(self, trusts: Trust) -> ScatterSummary:
        """With F brought back to d rows or none, once it has over twice that."""
        count, width = sum(map(len, self.factors)), self.width
        if count <= max(2 * width, _FEWEST_TO_FOLD):
            return self
        factor = np.vstack(self.factors)
        if count * width * width > _CHEAP and trusts(scatter := factor.T @ factor):
            sums = self.formed_sums + scatter.diagonal()
            return replace(self, factors=(), formed=_sum(self.formed, scatter), formed_sums=sums)
        return replace(self, factors=(triangular_factor(factor),))

    def factor(self, least_rows: int) -> Array:
        """A new matrix R, with `R'R` the whole scatter."""
        parts = [
            *self.factors,
            *([] if self.formed is None else [semidefinite_factor(self.formed)]),
        ]
        padding = np.zeros((max(least_rows - sum(map(len, parts)), 0), self.width))
        return np.vstack([*parts, padding])

    def reordered(self, order: list[int]) -> ScatterSummary:
        moments = self.moments
        vectors = (moments.origin, moments.offset, moments.squares, moments.summed)
        origin, offset, squares, summed = (vector[order] for vector in vectors)
        return replace(
            self,
            moments=Moments(moments.weight, origin, offset, squares, summed, None),
            resolutions=self.resolutions[order],
            factors=tuple(factor[:, order] for factor in self.factors),
            formed=None if self.formed is None else self.formed[np.ix_(order, order)],
            formed_sums=self.formed_sums[order],
        )


def _sum(first: Array | None, second: Array | None) -> Array | None:
    return second if first is None else first if second is None else first + second
