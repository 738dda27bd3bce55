"""Where EM starts: PCA of the rows with their gaps at the means, corrected for that filling."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from eigenlens.arrays import DOUBLE, Array, DType
from eigenlens.data.blocks import Block
from eigenlens.data.rows import Rows
from eigenlens.linalg.certificate import Eigenpairs, Tolerance
from eigenlens.linalg.driver import Driver
from eigenlens.linalg.operator import SymmetricOperator
from eigenlens.linalg.randomized import randomized
from eigenlens.methods.ppca.em import run_em
from eigenlens.methods.ppca.moments import ObservedMoments
from eigenlens.methods.ppca.step import joined, separated

_STEPS, _JITTER = 3, 0.02
_SPARE, _REHEARSAL = 10, 30


@dataclass(frozen=True)
class _Filled:
    """The covariance of the filled rows."""

    rows: Rows
    observed: ObservedMoments
    dtype: DType = DOUBLE

    @property
    def dim(self) -> int:
        return self.rows.profile.n_columns

    def __matmul__(self, vectors: Array) -> Array:
        reading, vectors = self.observed.reading, np.ascontiguousarray(vectors)

        def part(block: Block) -> Array:
            images = np.zeros_like(vectors)
            for tile, weights in reading.tiles(block):
                images += tile.by_variable(tile.by_row(vectors) * weights)
            return images

        return self.rows.sum(part) / self.observed.weight


@dataclass(frozen=True)
class _Modelled:
    """The covariance `W W' + diag(noises)`."""

    loadings: Array
    noises: Array
    dtype: DType = DOUBLE

    @property
    def dim(self) -> int:
        return len(self.noises)

    def __matmul__(self, vectors: Array) -> Array:
        return np.asarray(
            self.loadings @ (self.loadings.T @ vectors) + self.noises[:, None] * vectors
        )


def _leading(operator: SymmetricOperator, count: int, seed: int) -> Eigenpairs:
    steps = _STEPS if count + 10 < operator.dim else 0
    driver = Driver(Tolerance.of(DOUBLE), np.random.default_rng(seed))
    return driver.approximate(partial(randomized, steps=steps), operator, max(count, 1))


@dataclass(frozen=True)
class InitialEstimate:
    """Leading axes, as columns, and the variances that complete rows would have along them."""

    axes: Array
    variances: Array
    observed: ObservedMoments
    seed: int

    @classmethod
    def of(cls, rows: Rows, observed: ObservedMoments, count: int, seed: int) -> InitialEstimate:
        pairs = _leading(_Filled(rows, observed), count, seed)
        # With a share p of each column observed, filling makes C into p C p + p (1 - p) diag(C).
        shares, squares = observed.counts / observed.weight, pairs.vectors**2
        diagonal = (shares * (1 - shares) * observed.variances) @ squares
        variances = np.maximum(pairs.values - diagonal, pairs.values * shares.min())
        return cls(
            pairs.vectors, np.maximum(variances, 0) / (shares @ squares) ** 2, observed, seed
        )

    @classmethod
    def warm_started(
        cls, rows: Rows, observed: ObservedMoments, count: int, seed: int
    ) -> InitialEstimate:
        """From a rough, larger fit of the standardised columns.

        Filling gives each large column a false direction of its own, which EM may never give up.
        """
        width, (even, spreads) = len(observed.counts), observed.evened()
        more = min(count + _SPARE, width - 1)
        start = cls.of(rows, even, more, seed).point(more)
        loadings, _, log_noise = separated(run_em(rows, even, start, 1e-2, _REHEARSAL).point, width)
        noises = math.exp(log_noise) * observed.variances
        pairs = _leading(_Modelled(loadings * spreads[:, None], noises), count, seed)
        return cls(pairs.vectors, np.maximum(pairs.values, 0), observed, seed)

    def point(self, count: int) -> Array:
        observed, width = self.observed, len(self.axes)
        variances = self.variances[:count]
        left = observed.variances.sum() - variances.sum()
        # The guess is rough, and too much noise is the safer error.
        lost = 1 - observed.counts.mean() / observed.weight
        smallest = variances[variances > 1e-14 * width].min(initial=width)
        noise = max(left / (width - count), 0.1 * lost * smallest, observed.least_noise)
        noise = max(min(noise, smallest), observed.least_noise)
        loadings = self.axes[:, :count] * np.sqrt(np.maximum(variances - noise, 0.1 * noise))
        # Columns that are never observed together would otherwise start, and stay, on a saddle.
        jitter = _JITTER * lost * np.sqrt(np.minimum(noise, observed.variances))[:, None]
        loadings += jitter * np.random.default_rng(self.seed).standard_normal(loadings.shape)
        assert observed.reading.offset is not None
        return joined(loadings, observed.reading.offset, math.log(noise))
