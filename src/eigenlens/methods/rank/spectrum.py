"""The leading components of some data, and what noise alone would give in their place."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from eigenlens.arrays import Array
from eigenlens.data.standardize import Standardized

# About the 98th percentile of the Tracy-Widom law. Estimating the noise makes a test stricter.
_TRACY_WIDOM = 1.5


@dataclass(frozen=True)
class Spectrum:
    """Variances are shares of the total, and constant columns are left out."""

    shares: Array
    """Of the leading components that are not null."""
    axes: Array
    """As columns."""
    columns: Array
    """Each column's share."""
    freedom: float
    """The number of independent rows, less 1 for the mean."""
    left: float
    """The share of the components that were not computed."""

    @classmethod
    def of(cls, shares: Array, axes: Array, left: float, data: Standardized) -> Spectrum:
        columns = (data.squares * data.factors**2)[data.live]
        freedom, rank = max(data.n_independent - 1, 1), len(shares)
        # Wide data loses a rank to each repeated row, which says nothing about noise.
        short = not left and 0 < rank < min(freedom, len(columns))
        if short and (rank == data.rank_limit or freedom < min(len(columns), 4 * rank)):
            freedom = rank
        return cls(shares, axes[data.live], columns, freedom, left)

    def leading(self, count: int) -> Spectrum:
        left = self.left + float(self.shares[count:].sum())
        return replace(self, shares=self.shares[:count], axes=self.axes[:, :count], left=left)

    @property
    def size(self) -> int:
        """How many components noise would give."""
        return min(len(self.columns), math.ceil(self.freedom))

    @property
    def width(self) -> int:
        """The number of columns, less any that are exact combinations of others."""
        dependent = not self.left and len(self.shares) < self.size <= self.freedom - 1
        return len(self.shares) if dependent else len(self.columns)

    @property
    def rests(self) -> Array:
        """The share that 0, 1, ... of the components leave."""
        return np.asarray(np.append(self.shares[::-1].cumsum()[::-1], 0) + self.left)


def noise_edge(freedom: Array | float, width: Array | float) -> Array:
    """What the largest eigenvalue of unit noise seldom exceeds.

    Johnstone (2001), "On the distribution of the largest eigenvalue in principal components
    analysis".
    """
    rows, columns = np.sqrt(np.maximum(freedom - 0.5, 0.5)), np.sqrt(np.maximum(width - 0.5, 0.5))
    spread = (rows + columns) * (1 / rows + 1 / columns) ** (1 / 3)
    return np.asarray(((rows + columns) ** 2 + _TRACY_WIDOM * spread) / np.maximum(freedom, 1))


def noise_quantiles(ratio: float, above: Array) -> Array:
    """The values that the shares `above` of Marchenko and Pastur's law exceed. Its mean is 1."""
    edges = np.linspace(0, np.pi, 1001)
    middles = (edges[1:] + edges[:-1]) / 2
    values = 1 + ratio + 2 * ratio**0.5 * np.cos(edges)
    masses = np.sin(middles) ** 2 / (1 + ratio + 2 * ratio**0.5 * np.cos(middles))
    return np.asarray(np.interp(above, np.append(0, masses.cumsum()) / masses.sum(), values))
