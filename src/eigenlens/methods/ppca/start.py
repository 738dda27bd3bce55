"""Where EM starts: PCA of the rows with their gaps at the means, corrected for that filling."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from eigenlens.arrays import DOUBLE, Array, DType
from eigenlens.data.block import Block
from eigenlens.data.rows import Rows
from eigenlens.linalg.certificate import Tolerance
from eigenlens.linalg.driver import Driver
from eigenlens.linalg.randomized import randomized
from eigenlens.methods.ppca.census import Census
from eigenlens.methods.ppca.step import joined

_STEPS = 3


@dataclass(frozen=True)
class _Filled:
    """The covariance of the filled rows."""

    rows: Rows
    census: Census
    dtype: DType = DOUBLE

    @property
    def dim(self) -> int:
        return self.rows.profile.n_columns

    def __matmul__(self, vectors: Array) -> Array:
        reading, vectors = self.census.reading, np.ascontiguousarray(vectors)

        def part(block: Block) -> Array:
            images = np.zeros_like(vectors)
            for tile, weights in reading.tiles(block):
                images += tile.by_variable(tile.by_row(vectors) * weights)
            return images

        return self.rows.sum(part) / self.census.weight


@dataclass(frozen=True)
class Guess:
    """Leading axes, as columns, and the variances that complete rows would have along them."""

    axes: Array
    variances: Array
    census: Census

    @classmethod
    def of(cls, rows: Rows, census: Census, count: int, seed: int) -> Guess:
        operator = _Filled(rows, census)
        count = max(count, 1)
        steps = _STEPS if count + 10 < operator.dim else 0
        driver = Driver(Tolerance.of(DOUBLE), np.random.default_rng(seed))
        pairs = driver.approximate(partial(randomized, steps=steps), operator, count)
        # With a share p of each column observed, filling makes C into p C p + p (1 - p) diag(C).
        shares, squares = census.counts / census.weight, pairs.vectors**2
        diagonal = (shares * (1 - shares) * census.variances) @ squares
        variances = (
            np.maximum(pairs.values - diagonal, pairs.values * shares.min())
            / (shares @ squares) ** 2
        )
        return cls(pairs.vectors, np.maximum(variances, 0), census)

    def point(self, count: int) -> Array:
        census, width = self.census, len(self.axes)
        variances = self.variances[:count]
        left = census.variances.sum() - variances.sum()
        # The guess is rough, and too much noise is the safer error.
        lost = 1 - census.counts.mean() / census.weight
        smallest = variances[variances > 1e-14 * width].min(initial=width)
        noise = max(left / (width - count), 0.1 * lost * smallest, census.least_noise)
        noise = max(min(noise, smallest), census.least_noise)
        strengths = np.sqrt(np.maximum(variances - noise, 0.1 * noise))
        assert census.reading.offset is not None
        return joined(self.axes[:, :count] * strengths, census.reading.offset, math.log(noise))
