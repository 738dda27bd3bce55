"""Each row's T² and SPE, and the column behind an alarm."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from eigenlens.arrays import DOUBLE, EPS, Array, DType, column_squares, epsilon
from eigenlens.data.blocks import Block
from eigenlens.data.matrices import dense
from eigenlens.data.profile import Profile
from eigenlens.data.rowmap import RowMap
from eigenlens.data.rows import Rows
from eigenlens.data.rows.derived import chunks_of
from eigenlens.model.linear import Limits, LinearModel
from eigenlens.model.residuals import ScoresAndResiduals

T2, SPE, GAPS, COLUMN, PERCENT, VALUE, EXPECTED = range(7)
_NO_ROOM = 1e-13
NO_LIMITS = Limits(0, math.inf, math.inf)


def _constant_columns(model: LinearModel) -> Array:
    """The columns of a standardised model that never varied, and so have no unit."""
    if not model.preprocessing.scales:
        return np.empty(0, int)
    units = model.preprocessing.unscale_differences(np.ones(width := model.shape[1]))
    found = np.flatnonzero((units == 1) & ~model.axes.any(axis=0))
    return found if model.total_variance < width - len(found) / 2 else found[:0]


@dataclass(frozen=True)
class Statistics(RowMap):
    """A row's T², SPE and number of gaps. If it is flagged, also its leading column, with that
    cell's contribution, its value, and the value that the rest of the row suggests."""

    projector: ScoresAndResiduals
    limits: Limits
    constant: Array
    jump: float
    """What any change in a steady column adds to the SPE, had that row been among those fitted."""
    grain: Array
    """What rounding alone could put in each cell, in the scaled units."""
    least_spe: float
    """And in the SPE. Rows on an exact plane leave no more."""
    dtype: DType = DOUBLE

    @classmethod
    def of(cls, model: LinearModel, profile: Profile, limits: Limits = NO_LIMITS) -> Statistics:
        projector = ScoresAndResiduals.of(model, profile)
        real, centre = (
            projector.model,
            projector.residuals.centre * projector.residuals.factors,
        )
        # Long integers are centred before they are rounded, so their mean adds next to nothing.
        centre = centre * np.minimum(profile.resolution / EPS, 1)
        variances = real.variances @ real.axes**2
        unit = np.maximum(profile.resolution, epsilon(model.axes.dtype))
        grain = 4 * unit * np.sqrt(centre**2 + 100 * variances)
        free = (1 - column_squares(real.axes)).clip(0) * (variances > 0)
        arithmetic = (16 * EPS) ** 2 * (centre @ centre + 100 * variances.sum())
        least = float(16 * free @ grain**2 + arithmetic) if len(real.axes) < len(grain) else 0.0
        limits = replace(limits, spe=max(limits.spe, least))
        return cls(projector, limits, _constant_columns(real), float(model.n_samples), grain, least)

    @property
    def width(self) -> int:
        return EXPECTED + 1

    def unseen(self, gaps: Array) -> Array:
        """How many dimensions of the residual so many gaps hide."""
        count, columns = self.projector.model.axes.shape
        return np.asarray(np.minimum(gaps, columns - count))

    def _changes(self, run: Any) -> tuple[Array, Array]:
        """The steady columns' deviations, and the residuals that stand for them."""
        reading, constant = self.projector.inference.reading, self.constant
        own = replace(reading, centre=reading.centre[constant], factors=np.ones(len(constant)))
        deviations = dense(own.observed(run[:, constant]).values)
        return deviations, np.sign(deviations) * (
            np.abs(deviations) > self.grain[constant]
        ) * self.jump**0.5

    def contributions(self, run: Any) -> tuple[Array, Array]:
        """For each cell, how far the row's index `T²/limit + SPE/limit` would fall if that cell
        alone were set to its best value, in percent of the row's total; and the step to that value.

        Alcala and Qin (2009), "Reconstruction-based contribution for process monitoring".
        """
        real, limits = self.projector.model, self.limits
        scores, residuals, mask = self.projector.split(run)
        if len(self.constant):
            deviations, residuals[:, self.constant] = self._changes(run)
        along, across = 1 / real.variances / limits.t2, 1 / limits.spe if limits.spe else 0.0
        # A column that lies within the axes has no residual, but for rounding.
        free = 1 - column_squares(real.axes)
        outward = across * (free > _NO_ROOM)
        pulls = (scores * along) @ real.axes + outward * residuals
        stiffness = along @ real.axes**2 + outward * free
        steps = -pulls / np.where(stiffness > 0, stiffness, np.inf) * mask
        falls = np.abs(steps * pulls)
        if len(self.constant):
            steps[:, self.constant] = -deviations
        totals = falls.sum(axis=1, keepdims=True)
        return 100 * falls / np.where(
            totals > 0, totals, 1
        ), steps / self.projector.residuals.factors

    def fill(self, block: Block, out: Array) -> None:
        projector, matrix = self.projector, block.values
        placed, real = projector.of_block(block), projector.model
        out[:, T2] = placed[:, :-2] ** 2 @ (1 / real.variances)
        out[:, SPE] = placed[:, -2] + real.noise_variance * self.unseen(placed[:, -1])
        out[:, GAPS], out[:, COLUMN:] = placed[:, -1], np.nan
        for place, run in (
            chunks_of(matrix, 1 + 2**18 // len(self.constant)) if len(self.constant) else ()
        ):
            deviations, jumps = self._changes(run)
            rest = (out[place, SPE] - column_squares(deviations.T)).clip(0)
            out[place, SPE] = rest + column_squares(jumps.T)
        flagged = np.flatnonzero(self.limits.exceeded_by(out[:, T2], out[:, SPE]))
        for chosen in projector.runs(matrix, flagged):
            shares, steps = self.contributions(run := matrix[chosen])
            cells = np.arange(len(chosen)), shares.argmax(axis=1)
            values = projector.inference.reading.raw(run)[cells]
            out[chosen, COLUMN:] = np.transpose(
                [cells[1], shares[cells], values, values + steps[cells]]
            )

    def fill_shares(self, block: Block, out: Array) -> None:
        for chosen in self.projector.runs(block.values, np.arange(len(out))):
            out[chosen] = self.contributions(block.values[chosen])[0]

    def refuse(self, rows: Rows) -> NoReturn:
        self.projector.refuse(rows)
