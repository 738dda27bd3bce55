"""A run of consecutive rows, and the sums and products that every kind of block provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenlens.arrays import DOUBLE, Array, DType, column_squares
from eigenlens.linalg.direct import triangular_factor

# A mean within this many standard deviations of 0 can be subtracted after multiplying.
MILD_OFFSET = 4.0


@dataclass(slots=True)
class CrossProducts:
    """A sum of products of columns, in float64."""

    matrix: Array
    steps: Array | None = None
    """Where values were rounded to whole multiples of a step, each column's largest step."""

    def __add__(self, other: CrossProducts) -> CrossProducts:
        steps = self.steps if other.steps is None else other.steps
        if self.steps is not None and other.steps is not None:
            steps = np.maximum(self.steps, other.steps)
        return CrossProducts(self.matrix + other.matrix, steps)


@dataclass(slots=True)
class Sums:
    """Weighted sums over the rows of `X - origin`."""

    origin: Array
    first: Array
    squares: Array
    products: CrossProducts | None
    single: bool = False
    """Whether the squares were added in float32."""


@dataclass(slots=True)
class Block(ABC):
    """Rows M with their weights w. A block never writes to its values."""

    values: Any
    weights: Array | None
    span: slice
    """Where the rows stand among all rows."""

    @property
    def weight(self) -> float:
        return float(self.values.shape[0] if self.weights is None else self.weights.sum())

    @abstractmethod
    def minus(self, shift: Array) -> Block:
        """The block less `shift`, which is one row of shape (1, d) or one column of (n, 1)."""

    @abstractmethod
    def affordable(self, shift: Array) -> Array:
        """The row `shift`, with 0 for any column that it would cost too much to shift."""

    @abstractmethod
    def cast(self, dtype: DType) -> Block:
        """The block stored as its products in `dtype` read it fastest."""

    @abstractmethod
    def tiles(self, rows: int, dtype: DType) -> Iterator[tuple[slice, Array]]:
        """Dense runs of at most `rows` rows, each with its place in the block.

        A tile is read-only, and valid only until the next one is asked for.
        """

    @abstractmethod
    def origin(self) -> Array:
        """A point near enough to the mean that sums about it do not cancel."""

    @abstractmethod
    def sums(self, origin: Array, precision: DType | None) -> Sums:
        """Sums about `origin` or a point as good, with cross products if given their precision."""

    @abstractmethod
    def products(self, precision: DType) -> CrossProducts:
        """`M' diag(w) M`, multiplied in `precision` and added in float64."""

    @abstractmethod
    def times(self, matrix: Array, offset: Array | None, out: Array) -> None:
        """Write `M @ matrix - offset` to `out`."""

    @abstractmethod
    def normal(self, vectors: Array, offset: Array) -> Array:
        """With `T = diag(w) (M @ vectors - offset)`: `M'T`, and T's column sums as a last row."""

    @abstractmethod
    def distances(
        self, centre: Array, factors: Array, axes: Array, scores: Array, close: Array
    ) -> Array:
        """The squared distance of each row of `(M - centre) * factors` from `scores @ axes`.

        `close` marks the columns that the axes explain almost whole, where a shortcut would cancel.
        """

    @abstractmethod
    def largest(self) -> Array:
        """The largest magnitude in each column, or NaN where it holds one."""

    def select(self, columns: Array) -> Block:
        """Some of the columns of a block that has not been shifted."""
        return type(self)(self.values[:, columns], self.weights, self.span)

    def strips(self) -> list[Block]:
        """The block in runs of columns, where whole rows would not stay in cache."""
        return [self]

    def centred_tiles(self, rows: int, centre: Array) -> Iterator[tuple[slice, Array]]:
        """`tiles` in float64 less a row, of a block that has not been shifted."""
        if (shift := self.affordable(centre)) is centre:
            return self.minus(centre[None]).tiles(rows, DOUBLE)
        shifted, left = self.minus(shift[None]) if shift.any() else self, centre - shift
        return ((place, tile - left) for place, tile in shifted.tiles(rows, DOUBLE))

    def subtracted_distances(
        self, centre: Array, factors: Array, axes: Array, scores: Array
    ) -> Array:
        """`distances`, from each row's difference in full."""
        distances = np.empty(len(scores))
        for place, tile in self.centred_tiles(max(16, 2**16 // len(centre)), centre):
            differences = tile * factors
            differences -= scores[place] @ axes
            distances[place] = column_squares(differences.T)
        return distances

    def weigh(self, tile: Array, place: slice) -> Array:
        """The tile with each row times the root of its weight."""
        if self.weights is None:
            return tile
        weighted: Array = tile * np.sqrt(self.weights[place, None]).astype(tile.dtype)
        return weighted

    def factor(self, offset: Array | None) -> Array:
        """A small matrix R with `R'R = (M - offset)' diag(w) (M - offset)`."""
        columns = self.values.shape[1]
        factor = None
        for place, tile in self.tiles(max(4 * columns, 2**16 // columns), DOUBLE):
            tile = self.weigh(tile if offset is None else tile - offset, place)
            factor = triangular_factor(tile if factor is None else np.vstack([factor, tile]))
        assert factor is not None
        return factor
