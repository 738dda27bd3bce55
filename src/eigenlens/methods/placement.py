"""Where rows lie relative to a linear model: their scores, and their distance from its axes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from eigenlens.arrays import DOUBLE, Array, DType, column_squares
from eigenlens.data.affine import Residuals
from eigenlens.data.block import Block
from eigenlens.data.faults import raise_for_nonfinite, without_gaps
from eigenlens.data.matrices import dense, is_dense
from eigenlens.data.profile import Profile
from eigenlens.data.rowmap import RowMap
from eigenlens.data.rows import Rows
from eigenlens.linalg.orthogonal import orthonormalize
from eigenlens.methods.gaussian import residuals_of
from eigenlens.methods.model import Model
from eigenlens.methods.ppca.inference import Inference
from eigenlens.methods.subspace import Subspace

_RUN_CELLS = 2**18


@dataclass(frozen=True)
class Placement(RowMap):
    """A row's scores on the components that are not null, its squared residual and its gaps.

    A gap counts as its expectation given the rest of the row.
    """

    subspace: Subspace
    residuals: Residuals
    inference: Inference
    dtype: DType = DOUBLE

    @classmethod
    def of(cls, model: Model, profile: Profile, unstored_missing: bool = False) -> Placement:
        subspace = model.gaussian.without_nulls()
        # Rounded axes would leak scores into residuals.
        if len(subspace.axes) and model.components.dtype != DOUBLE:
            subspace = replace(subspace, axes=orthonormalize(subspace.axes.T).T)
        return cls.of_subspace(subspace, profile, unstored_missing)

    @classmethod
    def of_subspace(cls, subspace: Subspace, profile: Profile, unstored_missing: bool) -> Placement:
        return cls(
            subspace, residuals_of(subspace, profile), Inference.of(subspace, unstored_missing)
        )

    @property
    def width(self) -> int:
        return len(self.subspace.axes) + 2

    def split(self, run: Any) -> tuple[Array, Array, Array]:
        """A few rows' scores, their residual in each cell, and which cells they have."""
        inference, axes = self.inference, self.subspace.axes
        tile = inference.reading.observed(run)
        values, mask = dense(tile.values), dense(tile.mask)
        if not mask.all():
            latent = inference.latent
            values = values + (latent.of(tile).means.T @ latent.loadings.T) * (1 - mask)
        scores = values @ axes.T
        return scores * inference.unit, (values - scores @ axes) * inference.unit, mask

    def runs(self, matrix: Any, chosen: Array) -> list[Array]:
        """The indices of some rows, as many at a time as `split` should take."""
        step = max(1, min(self.inference.latent.height, _RUN_CELLS // matrix.shape[1]))
        return [chosen[start : start + step] for start in range(0, len(chosen), step)]

    def fill(self, block: Block, out: Array) -> None:
        matrix, out[:, -1] = block.values, 0
        if self.inference.reading.unstored_missing and not is_dense(matrix):
            left = np.arange(len(out))
        else:
            out[:, :-2], out[:, -2] = self.residuals.of_block(block)
            left = np.flatnonzero(np.isnan(out[:, -2]))
        for chosen in self.runs(matrix, left):
            out[chosen, :-2], residuals, mask = self.split(matrix[chosen])
            out[chosen, -2], out[chosen, -1] = column_squares(residuals.T), (1 - mask).sum(axis=1)
        out[~np.isfinite(out[:, -2]), 0] = np.nan
        if len(self.subspace.axes) == matrix.shape[1]:
            out[:, -2] *= 0

    def spread(self, rows: Rows) -> float:
        """The rows' mean squared score, in units of the components' variances."""

        def total(block: Block) -> Array:
            found = np.zeros(2)
            for place, placed in self.in_runs(block):
                scores = placed[:, :-2]
                weights = np.ones(len(scores)) if block.weights is None else block.weights[place]
                found += weights @ scores**2 @ (1 / self.subspace.variances), weights.sum()
            return found

        squares, weight = rows.without_zero_weights().sum(total)
        return float(squares / weight / max(len(self.subspace.axes), 1))

    def refuse(self, rows: Rows) -> NoReturn:
        raise_for_nonfinite(without_gaps(rows))
