"""Rows as points, dense or sparse, prepared so that whole tiles of pairs are compared at once."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from eigenlens.arrays import DOUBLE, Array, DType, column_squares
from eigenlens.data.digits import difference, rounds_near
from eigenlens.data.matrices import canonical, dense, is_dense
from eigenlens.data.profile import compiled_loops
from eigenlens.data.rows import block_of

# Sparse rows are compared as dense ones if that is small, or no more than this many times larger.
_SMALL_CELLS, _DENSE_FACTOR = 2**20, 10
_SAMPLE_ROWS = 64


@dataclass(frozen=True)
class Points:
    """Coordinates x, and for each point a term a that `products` adds to `x·y`."""

    stored: Any
    """A CSR matrix; or an array with two more columns, 1 and a, that let one product add both."""
    terms: Array
    sizes: Array
    """Each point's squared length, or its sum of magnitudes for `cityblock`."""
    outside: Array
    """The part of the size that lies in columns that were left out."""

    @classmethod
    def of(cls, coordinates: Any, terms: Array, sizes: Array, outside: Array) -> Points:
        if is_dense(coordinates):
            stored = np.empty((len(terms), coordinates.shape[1] + 2))
            stored[:, :-2], stored[:, -2], stored[:, -1] = coordinates, 1, terms
            return cls(stored, terms, sizes, outside)
        return cls(coordinates, terms, sizes, outside)

    def __len__(self) -> int:
        return len(self.terms)

    @property
    def coordinates(self) -> Any:
        return self.stored[:, :-2] if is_dense(self.stored) else self.stored

    @cached_property
    def _by_columns(self) -> Any:
        return self.stored.tocsc()

    def cast(self, dtype: DType) -> Points:
        """For products in `dtype`, which sparse points always take in float64."""
        if not is_dense(self.stored) or self.stored.dtype == dtype:
            return self
        return replace(self, stored=self.stored.astype(dtype))

    def leading(self) -> Points:
        """As the left side of `products`, which takes the last two columns in the other order."""
        if not is_dense(self.stored):
            return self
        stored = self.stored.copy()
        stored[:, -2:] = self.stored[:, :-3:-1]
        return replace(self, stored=stored)

    def products(self, other: Points) -> Array:
        """`x·y + a(x) + a(y)` for each x of these points, which are `leading`, and y of `other`."""
        if is_dense(other.stored):
            return np.asarray(self.stored @ other.stored.T)
        if is_dense(self.stored):
            tile: Array = np.ascontiguousarray((other.stored @ self.coordinates.T).T)
            tile += self.terms[:, None] + other.terms
            return tile
        return self._meetings(other, self.terms, other.terms, False)

    def cityblock(self, other: Points) -> Array:
        """The sum of `|x - y|` over the coordinates, for each pair."""
        if not is_dense(other.stored):
            return self._meetings(other, self.sizes, other.sizes, True)
        from scipy.spatial.distance import cdist

        tile: Array = cdist(self.coordinates, other.coordinates, "cityblock")
        if self.outside.any():
            tile += self.outside[:, None]
        return tile

    def _meetings(self, other: Points, ours: Array, theirs: Array, cityblock: bool) -> Array:
        """`ours + theirs`, and for each pair a sum over the columns that both store."""
        columns = other._by_columns
        if compiled := compiled_loops():
            return np.asarray(compiled.meetings(self.stored, columns, ours, theirs, cityblock))
        tile: Array = ours[:, None] + theirs
        if not cityblock:
            return np.asarray(tile + dense(self.stored @ columns.T))
        for line, (start, stop) in zip(tile, pairwise(self.stored.indptr), strict=True):
            met = columns[:, self.stored.indices[start:stop]]
            x, y = np.repeat(self.stored.data[start:stop], np.diff(met.indptr)), met.data
            line += np.bincount(met.indices, np.abs(x - y) - np.abs(x) - np.abs(y), len(line))
        return tile

    def squared_distances(self, ours: Array, other: Points, theirs: Array) -> Array:
        """Between the points at `ours` and at `theirs`, pair by pair, with no cancellation."""
        distances = self.outside[ours]
        step = max(64, 2**17 * len(other) // max(other.stored.size, 1))
        for start in range(0, len(ours), step):
            part = slice(start, start + step)
            left, right = self.coordinates[ours[part]], other.coordinates[theirs[part]]
            distances[part] += _sizes(left - (dense(right) if is_dense(left) else right), False)
        return distances


def _sizes(matrix: Any, cityblock: bool) -> Array:
    if is_dense(matrix):
        return np.abs(matrix).sum(axis=1) if cityblock else column_squares(matrix.T)
    return np.asarray((abs(matrix) if cityblock else matrix.multiply(matrix)).sum(axis=1)).ravel()


@dataclass(frozen=True)
class Coordinates:
    """Turns rows into points `(x - shift) * factors`, to be compared with some reference rows."""

    shift: Array
    factors: Array
    remainder: Array | None
    """What sparse coordinates, or those of long integers, still lack of their centring."""
    live: Array
    """The columns in which some reference point is not 0. Only these are multiplied."""
    sparse: bool
    measure: str
    """What `products` gives: "dot", or "euclidean" for `-|x - y|² / 2`. Or else "cityblock"."""

    @classmethod
    def of(
        cls, reference: Any, centre: Array | None, factors: Array, measure: str, lost: Array | None
    ) -> Coordinates:
        """Dot products are taken about `centre + lost`; distances about any point amid the rows."""
        count, width = reference.shape
        if measure != "dot":
            centre = _median(reference[:: max(1, count // _SAMPLE_ROWS)])
        shift, remainder = np.zeros(width) if centre is None else centre, None
        if is_dense(reference):
            if rounds_near(reference.dtype, shift):
                used = difference(reference, shift).any(axis=0)
            else:
                used = (reference != shift).any(axis=0)
        else:
            shift = block_of(reference, None, slice(0, count)).affordable(shift)
            if measure == "dot" and centre is not None:
                remainder = (centre - shift) * factors
            used = (np.bincount(reference.indices, minlength=width) > 0) | (shift != 0)
        if measure == "dot" and lost is not None:
            remainder = lost * factors + (0 if remainder is None else remainder)
        live = np.flatnonzero(used & (factors > 0))
        sparse = count * len(live) > max(_SMALL_CELLS, _DENSE_FACTOR * reference.size)
        return cls(shift, factors, remainder, live, sparse, measure)

    def _coordinates(self, matrix: Any) -> Any:
        if not is_dense(matrix) and 2 * np.count_nonzero(self.shift) <= len(self.shift):
            if self.shift.any():
                block = block_of(matrix.tocsr(), None, slice(0, matrix.shape[0]))
                matrix = block.minus(self.shift[None]).values
            matrix = canonical(matrix)
            matrix.data *= self.factors[matrix.indices]
            return matrix
        coordinates = difference(dense(matrix), self.shift)
        coordinates *= self.factors
        return coordinates

    def points(self, matrix: Any) -> Points:
        """A row with NaN or infinity gets a size that is not finite."""
        coordinates, cityblock = self._coordinates(matrix), self.measure == "cityblock"
        sizes = _sizes(coordinates, cityblock)
        terms = -sizes / 2 if self.measure == "euclidean" else np.zeros(len(sizes))
        if self.remainder is not None:
            terms = self.remainder @ self.remainder / 2 - coordinates @ self.remainder
            sizes = np.maximum(sizes + 2 * terms, 0)
        outside = np.zeros(len(sizes))
        if len(self.live) < len(self.shift):
            if self.measure != "dot":
                outside = _sizes(coordinates[:, self._dead], cityblock)
            coordinates = coordinates[:, self.live]
        coordinates = canonical(coordinates) if self.sparse else dense(coordinates)
        return Points.of(coordinates, terms, sizes, outside)

    @cached_property
    def _dead(self) -> Array:
        return np.setdiff1d(np.arange(len(self.shift)), self.live, assume_unique=True)

    def rows(self, coordinates: Array) -> Array:
        """The rows that points of a "euclidean" frame stand for."""
        rows = np.tile(self.shift, (len(coordinates), 1))
        rows[:, self.live] += coordinates / self.factors[self.live]
        return rows


def _median(sample: Any) -> Array:
    """One of each column's middle values, which no outlier moves."""
    if is_dense(sample):
        middle: Array = np.sort(sample, axis=0)[len(sample) // 2].astype(DOUBLE)
        return middle
    sample = canonical(sample)
    middle = np.zeros(sample.shape[1])
    full = np.flatnonzero(2 * np.bincount(sample.indices, minlength=len(middle)) >= sample.shape[0])
    middle[full] = _median(dense(sample[:, full]))
    return middle
