"""Each row's T² and SPE, and the column behind an alarm."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from eigenlens.arrays import DOUBLE, EPS, Array, DType, column_squares, epsilon
from eigenlens.data.block import Block
from eigenlens.data.derived import runs_of
from eigenlens.data.matrices import dense
from eigenlens.data.profile import Profile
from eigenlens.data.rowmap import RowMap
from eigenlens.data.rows import Rows
from eigenlens.model.linear import Limits, LinearModel
from eigenlens.model.placement import Placement

T2, SPE, GAPS, COLUMN, PERCENT, VALUE, EXPECTED = range(7)
_NO_ROOM = 1e-13
NO_LIMITS = Limits(0, math.inf, math.inf)


def _steady(model: LinearModel) -> Array:
    """The columns of a standardised model that never varied, and so have no unit."""
    if not model.preprocessing.scales:
        return np.empty(0, int)
    units = model.preprocessing.multiply(np.ones(width := model.shape[1]))
    found = np.flatnonzero((units == 1) & ~model.axes.any(axis=0))
    return found if model.total_variance < width - len(found) / 2 else found[:0]


@dataclass(frozen=True)
class Statistics(RowMap):
    """A row's T², SPE and number of gaps. If it is flagged, also its leading column, with that
    cell's contribution, its value, and the value that the rest of the row suggests."""

    placement: Placement
    limits: Limits
    steady: Array
    jump: float
    """What any change in a steady column adds to the SPE, had that row been among those fitted."""
    grain: Array
    """What rounding alone could put in each cell, in the scaled units."""
    least_spe: float
    """And in the SPE. Rows on an exact plane leave no more."""
    dtype: DType = DOUBLE

    @classmethod
    def of(cls, model: LinearModel, profile: Profile, limits: Limits = NO_LIMITS) -> Statistics:
        placement = Placement.of(model, profile)
        real, centre = (
            placement.model,
            placement.residuals.centre * placement.residuals.factors,
        )
        # Long integers are centred before they are rounded, so their mean adds next to nothing.
        centre = centre * np.minimum(profile.resolution / EPS, 1)
        variances = real.variances @ real.axes**2
        unit = np.maximum(profile.resolution, epsilon(model.axes.dtype))
        grain = 4 * unit * np.sqrt(centre**2 + 100 * variances)
        free = (1 - column_squares(real.axes)).clip(0) * (variances > 0)
        arithmetic = (16 * EPS) ** 2 * (centre @ centre + 100 * variances.sum())
        least = float(16 * free @ grain**2 + arithmetic) * (len(real.axes) < len(grain))
        limits = replace(limits, spe=max(limits.spe, least))
        return cls(placement, limits, _steady(real), float(model.n_samples), grain, least)

    @property
    def width(self) -> int:
        return EXPECTED + 1

    def unseen(self, gaps: Array) -> Array:
        """How many dimensions of the residual so many gaps hide."""
        count, columns = self.placement.model.axes.shape
        return np.asarray(np.minimum(gaps, columns - count))

    def _changes(self, run: Any) -> tuple[Array, Array]:
        """The steady columns' deviations, and the residuals that stand for them."""
        reading, steady = self.placement.inference.reading, self.steady
        own = replace(reading, centre=reading.centre[steady], factors=np.ones(len(steady)))
        deviations = dense(own.observed(run[:, steady]).values)
        return deviations, np.sign(deviations) * (
            np.abs(deviations) > self.grain[steady]
        ) * self.jump**0.5

    def mendings(self, run: Any) -> tuple[Array, Array]:
        """For each cell, how far the row's index `T²/limit + SPE/limit` would fall if that cell
        alone were set to its best value, in percent of the row's total; and the step to that value.

        Alcala and Qin (2009), "Reconstruction-based contribution for process monitoring".
        """
        real, limits = self.placement.model, self.limits
        scores, residuals, mask = self.placement.split(run)
        if len(self.steady):
            deviations, residuals[:, self.steady] = self._changes(run)
        along, across = 1 / real.variances / limits.t2, 1 / limits.spe if limits.spe else 0.0
        # A column that lies within the axes has no residual, but for rounding.
        free = 1 - column_squares(real.axes)
        outward = across * (free > _NO_ROOM)
        pulls = (scores * along) @ real.axes + outward * residuals
        stiffness = along @ real.axes**2 + outward * free
        steps = -pulls / np.where(stiffness > 0, stiffness, np.inf) * mask
        falls = np.abs(steps * pulls)
        if len(self.steady):
            steps[:, self.steady] = -deviations
        totals = falls.sum(axis=1, keepdims=True)
        return 100 * falls / np.where(
            totals > 0, totals, 1
        ), steps / self.placement.residuals.factors

    def fill(self, block: Block, out: Array) -> None:
        placement, matrix = self.placement, block.values
        placed, real = placement.of_block(block), placement.model
        out[:, T2] = placed[:, :-2] ** 2 @ (1 / real.variances)
        out[:, SPE] = placed[:, -2] + real.noise_variance * self.unseen(placed[:, -1])
        out[:, GAPS], out[:, COLUMN:] = placed[:, -1], np.nan
        for place, run in (
            runs_of(matrix, 1 + 2**18 // len(self.steady)) if len(self.steady) else ()
        ):
            deviations, jumps = self._changes(run)
            rest = (out[place, SPE] - column_squares(deviations.T)).clip(0)
            out[place, SPE] = rest + column_squares(jumps.T)
        flagged = np.flatnonzero(self.limits.exceeded_by(out[:, T2], out[:, SPE]))
        for chosen in placement.runs(matrix, flagged):
            shares, steps = self.mendings(run := matrix[chosen])
            cells = np.arange(len(chosen)), shares.argmax(axis=1)
            values = placement.inference.reading.raw(run)[cells]
            out[chosen, COLUMN:] = np.transpose(
                [cells[1], shares[cells], values, values + steps[cells]]
            )

    def fill_shares(self, block: Block, out: Array) -> None:
        for chosen in self.placement.runs(block.values, np.arange(len(out))):
            out[chosen] = self.mendings(block.values[chosen])[0]

    def refuse(self, rows: Rows) -> NoReturn:
        self.placement.refuse(rows)
