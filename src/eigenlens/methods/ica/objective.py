"""The contrast of white rows as a function of their rotation, measured by passes over them.

With sources y, the sum of `sign_i * mean(G(y_i))` is minimised. A source's sign is that of its
excess, `mean(g'(y) - y g(y))`, which is 0 for a Gaussian.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eigenlens.arrays import Array, DType, epsilon
from eigenlens.data.blocks import Block
from eigenlens.data.rows import Rows
from eigenlens.errors import InputError
from eigenlens.linalg.skinny import PATCH_WORK
from eigenlens.methods.ica.contrasts import Contrast

_TILE_BYTES = 2**19
# Up to this many sources, products are fastest in small patches of rows that lie column by column.
NARROW = 40


@dataclass(frozen=True)
class Iterate:
    """A rotation, of whose orthonormal rows the first few count in the contrast."""

    rotation: Array
    products: Array
    """`mean(g(y_i) y_j)` for each row i that counts, and every row j."""
    excess: Array
    signs: Array

    def gradient(self, signs: Array) -> Array:
        """The derivative by the angle through which row i turns towards row j."""
        half, size = signs[:, None] * self.products, len(self.rotation)
        gradient = np.zeros((size, size))
        gradient[: len(half)] = half
        gradient[:, : len(half)] -= half.T
        return gradient

    def curvatures(self, least: float) -> Array:
        """The second derivatives by those angles, as they would be for independent sources."""
        sizes = np.zeros(len(self.rotation))
        sizes[: len(self.excess)] = np.abs(self.excess)
        curvatures: Array = np.maximum(sizes[:, None] + sizes, least)
        return curvatures


@dataclass(frozen=True)
class SourceMoments:
    """What one more pass tells of the sources, at a point in which every row counts."""

    curvatures_by_pair: Array
    """The second derivative of source i's own term, by its angle towards source j."""
    squares: Array
    cubes: Array
    fourth_powers: Array


@dataclass(frozen=True)
class Objective:
    rows: Rows
    contrast: Contrast
    dtype: DType
    """The precision of the passes."""

    def of_sources(self, indices: Array) -> Objective:
        """For a rotation that starts with these sources' rows."""
        contrast = self.contrast.of_sources(indices)
        return self if contrast is self.contrast else replace(self, contrast=contrast)

    def rounding(self, point: Iterate) -> float:
        """How far a measured gradient may be from the true one."""
        return self.contrast.rounding * epsilon(self.dtype) * float(np.abs(point.products).max())

    @cached_property
    def chance(self) -> float:
        """The excess that Gaussian rows would show by chance."""
        return max(self.contrast.chance_excess, 1e-100) / math.sqrt(self.rows.profile.n_rows)

    def gaussian(self, point: Iterate) -> Array:
        """The largest set of sources whose excess a search through noise could have found.

        The more Gaussian directions there are, the higher the best of them stands. The bound
        clears the 90th percentile of simulated fits of 1 to 30 such directions.
        """
        standing = np.abs(point.excess) / self.chance
        order = np.argsort(standing, kind="stable")
        bounds = 1.5 + 1.75 * np.sqrt(np.arange(1, len(order) + 1))
        return order[: np.flatnonzero(standing[order] <= bounds).max(initial=-1) + 1]

    @property
    def height(self) -> int:
        width = self.rows.profile.n_columns
        height = max(512, _TILE_BYTES // (self.dtype.itemsize * width))
        return min(height, PATCH_WORK // width**2) if width <= NARROW else height

    def at(self, rotation: Array, count: int) -> Iterate:
        """The point at which the first `count` rows of `rotation` count."""
        contrast, dtype, height = self.contrast, self.dtype, self.height
        directions = rotation[:count].astype(dtype)

        def sums(block: Block) -> Array:
            total = np.zeros((count, directions.shape[1] + 1))
            for _, tile in block.tiles(height, dtype):
                values, slopes = contrast.applied(directions @ tile.T)
                total[:, :-1] += values @ tile
                total[:, -1] += slopes
            return total

        means = self.rows.sum(sums) / self.rows.profile.n_rows
        if not np.isfinite(means).all():
            raise InputError("The contrast gives NaN or infinity on this data. Choose another fun.")
        products = means[:, :-1] @ rotation.T
        excess = means[:, -1] - products.diagonal()
        return Iterate(rotation, products, excess, np.where(excess < 0, -1.0, 1.0))

    def moments(self, point: Iterate) -> SourceMoments:
        contrast, dtype, height = self.contrast, self.dtype, self.height
        directions = point.rotation.astype(dtype)

        def sums(block: Block) -> Array:
            total = np.zeros((len(directions), len(directions) + 3))
            for _, tile in block.tiles(height, dtype):
                sources = directions @ tile.T
                slopes = contrast.slopes(sources)
                squares = sources * sources
                total[:, :-3] += np.dot(slopes, squares.T)
                total[:, -3] += np.vecdot(sources, sources)
                total[:, -2] += np.vecdot(squares, sources)
                total[:, -1] += np.vecdot(squares, squares)
            return total

        means = self.rows.sum(sums) / self.rows.profile.n_rows
        curvatures_by_pair = point.signs[:, None] * (
            means[:, :-3] - point.products.diagonal()[:, None]
        )
        return SourceMoments(curvatures_by_pair, *means[:, -3:].T)
