"""Where rows lie relative to a linear model: their scores, and their distance from its axes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from eigenlens.arrays import DOUBLE, Array, DType, column_squares
from eigenlens.data.affine import Residuals
from eigenlens.data.blocks import Block
from eigenlens.data.faults import raise_for_nonfinite, without_gaps
from eigenlens.data.matrices import dense, is_dense
from eigenlens.data.profile import Profile
from eigenlens.data.rowmap import RowMap
from eigenlens.data.rows import Rows
from eigenlens.linalg.orthogonal import orthonormalize
from eigenlens.model.gaussian import residuals_of
from eigenlens.model.inference import Inference
from eigenlens.model.linear import LinearModel

_RUN_CELLS = 2**18


@dataclass(frozen=True)
class ScoresAndResiduals(RowMap):
    """A row's scores on the components that are not null, its squared residual and its gaps.

    A gap counts as its expectation given the rest of the row.
    """

    model: LinearModel
    residuals: Residuals
    inference: Inference
    dtype: DType = DOUBLE

    @classmethod
    def of(cls, model: LinearModel, profile: Profile) -> ScoresAndResiduals:
        real = model.without_nulls()
        # Rounded axes would leak scores into residuals.
        if len(real.axes) and model.axes.dtype != DOUBLE:
            real = replace(real, axes=orthonormalize(real.axes.T).T)
        return cls(real, residuals_of(real, profile), Inference.of(real))

    @property
    def width(self) -> int:
        return len(self.model.axes) + 2

    def split(self, run: Any) -> tuple[Array, Array, Array]:
        """A few rows' scores, their residual in each cell, and which cells they have."""
        inference, axes = self.inference, self.model.axes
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
        if len(self.model.axes) == matrix.shape[1]:
            out[:, -2] *= 0

    def refuse(self, rows: Rows) -> NoReturn:
        raise_for_nonfinite(without_gaps(rows))
