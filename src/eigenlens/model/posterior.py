"""What a row's observed cells say of its latent z, under `x = Wz + ε`.

With W's rows for those cells as `W_o`, and `M = σ²I + W_o'W_o`: z has mean `M⁻¹W_o'x` and
covariance `σ²M⁻¹`. Tipping and Bishop (1999), "Probabilistic principal component analysis".
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigenlens.arrays import Array, column_squares
from eigenlens.data.blocks.observed import Observed
from eigenlens.linalg.batched import Factors, diagonal_places, packed_outers, triangle

# A row whose M cancels by more than this is solved again by QR, which squares nothing.
_ILL = 1e8
# The same for a row's squared residual, which is then measured cell by cell.
_CLOSE = 1e3
# Factors should stay in cache, but long rows of them matter more than that.
_CACHED_VALUES, _MOST_VALUES = 3 * 2**16, 2**20
# With fewer components, factoring every row's M takes less than finding which are the same.
_SHARED_FROM = 7


@dataclass(frozen=True)
class Posterior:
    """Each array has a column for each row, or one column if that is the same for all."""

    means: Array
    explained: Array
    """`x'W_o M⁻¹W_o'x`."""
    noise: float
    factors: Factors
    """Of each distinct M."""
    places: Array | None = None
    """Which of those is each row's, where rows share them."""

    def _by_row(self, table: Array) -> Array:
        return table if self.places is None else table.take(self.places, axis=-1)

    @cached_property
    def covariances(self) -> Array:
        """Packed."""
        covariances = self.factors.inverses()
        covariances *= self.noise
        return self._by_row(covariances)

    @property
    def log_determinants(self) -> Array:
        """Of M."""
        return self._by_row(self.factors.log_determinants())

    @property
    def doubtful(self) -> bool:
        return bool(self.factors.cancellation.max(initial=1) > _CLOSE)


@dataclass(frozen=True)
class Latent:
    """The loadings W, of shape (d, k), and the noise variance σ², which is not 0."""

    loadings: Array
    noise: float

    @property
    def count(self) -> int:
        return int(self.loadings.shape[1])

    @property
    def height(self) -> int:
        """How many rows to solve for at once."""
        each = (self.count + 1) ** 2
        return max(32, _CACHED_VALUES // each, min(1024, _MOST_VALUES // each))

    @cached_property
    def outers(self) -> Array:
        """Each variable's `w w'`, packed along a row."""
        return np.ascontiguousarray(packed_outers(self.loadings.T).T)

    def _factors(self, packed: Array) -> Factors:
        packed[diagonal_places(self.count)] += self.noise
        return Factors.of(packed, self.count)

    @cached_property
    def _ill(self) -> float:
        """Less is borne where an error in z, times the loadings, would stand out from the noise."""
        largest = float(np.abs(self.loadings).max(initial=0)) or 1.0
        return min(_ILL, max(_CLOSE, 1e9 * self.noise**0.5 / largest))

    @cached_property
    def _whole(self) -> Factors:
        return self._factors((self.loadings.T @ self.loadings)[triangle(self.count)][:, None])

    def of_complete(self, tile: Observed) -> Posterior:
        """Rows with no gaps share one M."""
        factors, root = self._whole, self._whole.roots[:, :, 0]
        halfway = root @ tile.by_row(self.loadings)
        return Posterior(root.T @ halfway, column_squares(halfway), self.noise, factors)

    def of(self, tile: Observed) -> Posterior:
        """Rows with the same gaps share one M."""
        distinct, places = tile.patterns() if self.count >= _SHARED_FROM else (tile, None)
        factors = self._factors(distinct.by_row(self.outers, mask=True))
        if places is not None and factors.cancellation.max() > self._ill:
            factors, places = factors.take(places), None
        pulls = tile.by_row(self.loadings)
        means = (factors if places is None else factors.take(places)).solve(pulls)
        for index in np.flatnonzero(factors.cancellation > self._ill):
            factors.roots[:, :, index], means[:, index] = self._by_qr(*tile.row(int(index)))
        explained = np.einsum("an,an->n", means, pulls)
        return Posterior(means, explained, self.noise, factors, places)

    def _by_qr(self, columns: Array, values: Array) -> tuple[Array, Array]:
        count = self.count
        stacked = np.zeros((len(values) + count, count + 1))
        stacked[: len(values), :-1], stacked[: len(values), -1] = self.loadings[columns], values
        np.fill_diagonal(stacked[len(values) :], self.noise**0.5)
        upper = np.asarray(np.linalg.qr(stacked, mode="r"))[:count]
        upper *= np.sign(upper.diagonal())[:, None]
        inverse = np.linalg.inv(upper[:, :-1])
        return np.tril(inverse.T), inverse @ upper[:, -1]

    def misfits(self, tile: Observed, posterior: Posterior) -> Array:
        """Each row's `|x - W_o m|² + σ²|m|²`, which is σ² times its squared Mahalanobis length."""
        squares = tile.row_squares()
        misfits: Array = squares - posterior.explained
        if posterior.doubtful or squares.mean() > _CLOSE * np.median(misfits):
            misfits = tile.less(self.loadings, posterior.means).row_squares()
            misfits += self.noise * column_squares(posterior.means)
        return misfits

    def log_densities(self, counts: Array, posterior: Posterior, misfits: Array) -> Array:
        """Of rows with `counts` observed cells."""
        logs = posterior.log_determinants + (counts - self.count) * math.log(self.noise)
        densities: Array = (counts * math.log(2 * math.pi) + logs + misfits / self.noise) / -2
        return densities
