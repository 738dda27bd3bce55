"""How columns are centred and scaled, settled from their moments."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from eigenlens.arrays import EPS, SINGLE, Array, epsilon
from eigenlens.data.blocks import MILD_OFFSET
from eigenlens.data.digits import is_long, lost_digits
from eigenlens.data.faults import largest_values, raise_for_nonfinite, raise_for_underflow
from eigenlens.data.inputs.names import counted
from eigenlens.data.moments import Moments
from eigenlens.data.rows import Rows
from eigenlens.errors import InputError
from eigenlens.linalg.product import WORST_ENTRY

# Sums of squares outside this range leave no room for the arithmetic that follows.
SMALLEST_SQUARES, LARGEST_SQUARES = 1e-250, 1e300


@dataclass(frozen=True, slots=True)
class Scaling:
    """What the user asked to have done to the columns."""

    centre: bool = True
    scale: bool = False
    ddof: float = 1
    unstored_missing: bool = False
    """Whether the cells that a sparse matrix does not store are gaps, rather than zeros."""


@dataclass(slots=True)  # Never changed, but freezing its many fields would slow small fits.
class Standardized:
    """The matrix `A = diag(√w) (X - mean) diag(factors)`, which is never formed.

    The factors make the trace of `A'A` equal to 1, so that no solver meets the data's units.
    """

    rows: Rows
    moments: Moments
    centred: bool
    scale: Array | None
    """What each column is divided by, as the user sees it."""
    factors: Array
    """0 for a column that varies by no more than its own rounding."""
    live: Array
    """The indices of the other columns."""
    total: float
    """The sum of squares of the centred and scaled data."""
    divisor: float
    """What turns a sum of squares into a variance."""
    rank_limit: int
    """How many components can have any variance."""
    grain: Array
    """The length that the input's own rounding could give each column of X."""
    n_observed: int
    observed_mean: Array
    """X's own row count and mean, which set its rounding even where `rows` are a factor of it."""
    n_independent: float
    """The size of the sample, as `Rows.n_independent` has it."""

    @classmethod
    def of(cls, rows: Rows, moments: Moments, scaling: Scaling) -> Standardized:
        """Settle the scaling, and refuse data whose moments show that it cannot be used."""
        profile, weight = rows.profile, moments.weight
        with np.errstate(all="ignore"):
            mean, about_zero = moments.mean, moments.about_zero
            largest = about_zero.max()
        if not largest < LARGEST_SQUARES:
            raise_for_nonfinite(rows)
        divisor = weight - scaling.ddof
        if divisor <= 0:
            found = f"{counted(profile.n_rows, 'sample')}"
            raise InputError(
                f"A variance with ddof={scaling.ddof:g} needs a total weight above {scaling.ddof:g}"
                f", and the data has {found} with a total weight of {weight:g}. Give more rows, or "
                "set ddof=0 (right for weights that are shares rather than counts)."
            )

        grain = profile.resolution * np.sqrt(about_zero)
        varies = moments.squares > grain * grain
        squares = moments.squares if scaling.centre else about_zero
        used = varies if scaling.centre else about_zero > 0
        if scaling.scale:
            if (tiny := squares < SMALLEST_SQUARES).any():
                raise_for_underflow(rows, tiny)
            scale = np.sqrt(np.where(varies, moments.squares / divisor, 1.0))
            factors = used / scale
        else:
            scale, factors = None, used.astype(float)
        total = float((squares * factors) @ factors)
        if total < SMALLEST_SQUARES:
            raise_for_underflow(rows, squares < SMALLEST_SQUARES)
        if total:
            factors *= total**-0.5
        live = used.nonzero()[0]
        limit = min(profile.n_rows - scaling.centre, len(live))
        return cls(
            rows,
            moments,
            scaling.centre,
            scale,
            factors,
            live,
            total,
            divisor,
            limit,
            grain,
            profile.n_rows,
            mean,
            rows.n_independent(),
        )

    @property
    def squares(self) -> Array:
        """Each column's sum of squares, about the mean or about 0, before scaling."""
        return self.moments.squares if self.centred else self.moments.about_zero

    @property
    def fits_single(self) -> bool:
        """Whether the columns' squares lie well within the range of float32."""
        weights = self.rows.weights()
        # Rows of next to no weight are multiplied too, and the moments say nothing of them.
        if weights is not None and weights.min() < 1e-6 and largest_values(self.rows).max() > 1e12:
            return False
        squares = self.squares[self.live]
        smallest = squares.min() if self.scale is not None else squares.max()
        each = max(self.moments.weight, self.rows.profile.n_rows)
        largest = max(squares.max(), (self.moments.mean**2).max(), self.moments.weight)
        return bool(smallest / each > 1e-20 and largest < 1e30 and self.moments.weight > 1e-10)

    @property
    def most_rounding(self) -> float:
        """A bound on `rounding_along` for every axis."""
        grain = self.grain * self.factors
        return float(grain @ grain)

    @property
    def total_rounding(self) -> float:
        """The share by which the rounding of their sums may move the columns' squares."""
        return self._sum_rounding(self.moments.single)

    @property
    def value_rounding(self) -> float:
        """The same for any eigenvalue, on any route. Only scaling passes float32's on to them."""
        return self._sum_rounding(self.moments.single and self.scale is not None)

    def _sum_rounding(self, single: bool) -> float:
        """After one gross term, every addition may round the same way. So it grows with the length
        of a sum, up to that of a tile, and with what centring cancels."""
        if self.scale is None:
            growth = self.moments.summed * self.factors @ self.factors
        else:
            growth = (self.moments.summed * self.factors * self.factors).max() * len(self.live)
        length = min(max(self.n_observed, len(self.factors)), 2**16)
        unit = WORST_ENTRY * epsilon(SINGLE) if single else EPS * (200 + length)
        return unit * max(float(growth), 1)

    @property
    def null_level(self) -> float:
        """A share of variance that the input's rounding could put on almost any axis."""
        grain = (self.grain * self.factors)[self.live]
        level, middle = 10 * grain.min(), (len(grain) - 1) // 2
        if np.count_nonzero(grain < level) > middle:
            grain.partition(middle)
            level = grain[middle]
        return float(self._storage_factor * level) ** 2

    @property
    def _storage_factor(self) -> float:
        return float(1 + (len(self.live) / self.n_observed) ** 0.5)

    def rounding_along(self, axes: Array) -> Array:
        """The share of variance that the input's own rounding could put on each column of `axes`.

        Storing the values leaves independent errors, which at most amount to a random matrix's
        largest singular value. Arithmetic on them, such as subtracting each row's mean, leaves a
        few times more. Neither can exceed every error adding up in one direction.
        """
        profile, moments = self.rows.profile, self.moments
        grain = self.grain * self.factors
        unit = np.minimum(profile.resolution, epsilon(SINGLE))  # Nobody computes in float16.
        computed = np.hypot(
            2 * moments.weight**0.5 * self.observed_mean, 5 * np.sqrt(moments.squares)
        )
        typical = np.hypot(self._storage_factor * grain, unit * computed * self.factors)
        rounding: Array = np.minimum(typical**2 @ axes**2, (grain @ np.abs(axes)) ** 2)
        return rounding

    @property
    def mean_remainder(self) -> Array | None:
        """What the mean in float64 leaves out, where the data has those digits and they matter."""
        profile, moments = self.rows.profile, self.moments
        if profile.resolutions is None and not is_long(profile.dtype):
            return None
        return lost_digits(
            moments.origin, moments.offset, moments.squares / moments.weight, profile.resolution
        )

    def shift(self) -> Array | None:
        """What to subtract before multiplying, or None if centring afterwards loses little.

        Only columns far from 0 are shifted. In a sparse matrix those are nearly full already.
        """
        moments = self.moments
        mean = moments.mean
        offsets = moments.weight * mean * mean
        if not self.centred or (offsets * self.factors) @ self.factors <= MILD_OFFSET**2:
            return None
        far = (offsets > MILD_OFFSET**2 * moments.squares) & (self.factors > 0)
        return np.where(far, mean, 0.0)

    def remainder(self, shift: Array | None) -> Array:
        """The mean that is left to subtract after `shift`."""
        if not self.centred:
            return np.zeros(len(self.factors))
        origin = self.moments.origin
        left: Array = (origin if shift is None else origin - shift) + self.moments.offset
        return left
