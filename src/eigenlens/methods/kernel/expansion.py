"""Components in a kernel's feature space, as combinations of some rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from eigenlens.arrays import Array, DType
from eigenlens.data.blocks import Block
from eigenlens.data.rowmap import RowMap
from eigenlens.data.rows import Rows
from eigenlens.data.rows.derived import chunks_of
from eigenlens.linalg import skinny
from eigenlens.methods.kernel.functions import TILE, Kernel, KernelSpace
from eigenlens.preprocessing import Preprocessing


@dataclass(frozen=True)
class Expansion:
    """A row's scores are `(k(row, rows) - kernel_means) @ coefficients`."""

    kernel: Kernel
    rows: Any
    """The training rows or the landmarks, as they were given. None for a precomputed kernel."""
    preprocessing: Preprocessing
    coefficients: Array
    """Each column sums to 0, which centres a row of the kernel."""
    kernel_means: Array
    """The kernel of each of `rows` with the mean in feature space."""
    mean_weights: Array
    """That mean, as a combination of `rows`."""
    scores: Array
    """Those of `rows`."""

    @cached_property
    def space(self) -> KernelSpace:
        with np.errstate(all="ignore"):
            return KernelSpace.of(self.kernel, self.rows, self.preprocessing)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "space"}


@dataclass(frozen=True)
class KernelProjection(RowMap):
    """From rows to scores, a tile of the kernel at a time."""

    space: KernelSpace
    coefficients: Array
    offset: Array
    dtype: DType

    @classmethod
    def of(cls, expansion: Expansion, dtype: DType) -> KernelProjection:
        coefficients = expansion.coefficients
        return cls(expansion.space, coefficients, expansion.kernel_means @ coefficients, dtype)

    @property
    def width(self) -> int:
        return int(self.coefficients.shape[1])

    def fill(self, block: Block, out: Array) -> None:
        total, term = np.empty((2, min(TILE, len(out)), self.width))
        for rows, run in chunks_of(block.values, TILE):
            points = self.space.points(run)
            scores = total[: len(points)]
            scores[:] = -self.offset
            for place, tile in self.space.strips(points):
                scores += skinny.times(tile, self.coefficients[place], term[: len(points)])
            scores[~np.isfinite(points.sizes)] = np.nan
            out[rows] = scores

    def of_rows(self, rows: Rows) -> Any:
        if self.space.kernel.function is not None:
            return super().of_rows(rows.in_parts(1))
        return super().of_rows(rows.in_parts(rows.profile.n_rows * self.space.count // TILE**2))
