"""Hotelling's T² and the squared residual (SPE): their limits, and the column behind an alarm."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np
from scipy import special

from eigenlens.arrays import DOUBLE, Array, DType, column_squares, epsilon
from eigenlens.data.block import Block
from eigenlens.data.observed import has_gaps
from eigenlens.data.profile import Profile
from eigenlens.data.rowmap import RowMap
from eigenlens.data.rows import Rows, block_of
from eigenlens.data.stored import rows_of
from eigenlens.errors import InputError
from eigenlens.methods.model import Limits, Model
from eigenlens.methods.placement import Placement
from eigenlens.methods.refit import Refit
from eigenlens.parallel import even_spans

_FOLDS, _FOLDS_IF_LARGE, _LARGE_ENTRIES = 10, 5, 10**6
# A quantile is read off the residuals where this many lie beyond it, and extrapolated from there.
_TAIL_ROWS, _WIDEST_TAIL = 10, 0.2
# In a table that is checked against itself, this share may be outliers. The limit stays within
# the leeway of what the others suggest.
_SUSPECT_SHARE, _LEEWAY = 0.1, 1.25
LEAST_ROWS = 10


@dataclass(frozen=True)
class Statistics(RowMap):
    """A row's T² and SPE; and if it is flagged, its leading column and that column's share."""

    placement: Placement
    limits: Limits
    dtype: DType = DOUBLE

    @property
    def width(self) -> int:
        return 4

    def shares(self, run: object) -> Array:
        """For each cell, how far the row's index `T²/limit + SPE/limit` would fall if that cell
        alone were mended, in percent of the row's total. One wrong cell always gets the most.

        Alcala and Qin (2009), "Reconstruction-based contribution for process monitoring".
        """
        subspace, limits = self.placement.subspace, self.limits
        scores, residuals, mask = self.placement.split(run)
        along, across = 1 / subspace.variances / limits.t2, 1 / limits.spe if limits.spe else 0.0
        pulls = (scores * along) @ subspace.axes + across * residuals
        free = np.maximum(1 - column_squares(subspace.axes), 0)
        stiffness = along @ subspace.axes**2 + across * free
        falls = (pulls / np.sqrt(np.where(stiffness > 0, stiffness, np.inf))) ** 2 * mask
        totals = falls.sum(axis=1, keepdims=True)
        return np.asarray(100 * falls / np.where(totals > 0, totals, 1))

    def fill(self, block: Block, out: Array) -> None:
        placed = self.placement.of_block(block)
        out[:, 0] = placed[:, :-1] ** 2 @ (1 / self.placement.subspace.variances)
        out[:, 1], out[:, 2:] = placed[:, -1], (-1, 0)
        flagged = np.flatnonzero(self.limits.passed_by(out[:, 0], out[:, 1]))
        for chosen in self.placement.runs(block.values, flagged):
            shares = self.shares(block.values[chosen])
            out[chosen, 2], out[chosen, 3] = shares.argmax(axis=1), shares.max(axis=1)

    def fill_shares(self, block: Block, out: Array) -> None:
        for chosen in self.placement.runs(block.values, np.arange(len(out))):
            out[chosen] = self.shares(block.values[chosen])

    def refuse(self, rows: Rows) -> NoReturn:
        self.placement.refuse(rows)


def _upper(values: Array, alpha: float, tail: float) -> float:
    """The value that `alpha` of such residuals exceed, if read where at least `tail` do.

    Beyond there it follows the scaled chi-square law (Box, 1954) that has the same median.
    """
    tail = max(alpha, tail, min(_TAIL_ROWS / len(values), _WIDEST_TAIL))
    median, anchor = np.quantile(values, [0.5, 1 - tail], method="weibull")
    if tail == alpha:
        return float(anchor)
    freedoms = np.geomspace(1e7, 0.7, 200)
    at_median, at_tail, at_alpha = special.chdtri(freedoms, np.array([[0.5], [tail], [alpha]]))
    spread = anchor / median if median else math.inf
    return float(anchor * np.interp(spread, at_tail / at_median, at_alpha / at_tail))


def _residuals(placement: Placement, rows: Rows, span: slice) -> Array:
    """The SPE of the rows in `span`, in any order."""

    def part(block: Block) -> list[Array]:
        start, stop = max(span.start, block.span.start), min(span.stop, block.span.stop)
        if start >= stop:
            return []
        inside = slice(start - block.span.start, stop - block.span.start)
        placed = placement.of_block(block_of(rows_of(block.values, inside), None, inside))
        return [placed[:, -1].copy()]

    return np.concatenate(rows.around(np.arange(span.start, span.stop)).sum(part))


def _held_out(model: Model, own: Placement, rows: Rows, unstored_missing: bool) -> Array:
    """Each row's SPE under a model that was fitted without the stretch of rows around it.

    Neighbours in time are alike, so shuffled folds would flatter the model.
    """
    profile, parts = rows.profile, []
    refit = Refit(rows, model.scaling, has_gaps(rows, unstored_missing), unstored_missing)
    folds = _FOLDS if profile.entries < _LARGE_ENTRIES else _FOLDS_IF_LARGE
    for span in even_spans(profile.n_rows, folds):
        weights = np.ones(profile.n_rows)
        weights[span] = 0
        try:
            other = refit(weights, len(own.subspace.axes))
        except InputError:  # A column has values only in this stretch.
            other = model
        if model.scale is not None and other.scale is not None:  # One that is constant without it.
            other = replace(other, scale=np.where(other.scale == 1, model.scale, other.scale))
        parts.append(_residuals(Placement.of(other, profile, unstored_missing), rows, span))
    return np.concatenate(parts)


def _rounding(model: Model, profile: Profile) -> float:
    """An SPE that rounding alone could give."""
    subspace = model.gaussian
    unit = max(np.max(profile.resolution), epsilon(model.components.dtype))
    centre = 0 if model.mean is None else model.mean / (1 if model.scale is None else model.scale)
    return float((16 * unit) ** 2 * (np.sum(centre**2) + 30 * subspace.total_variance))


def fix_limits(
    model: Model, rows: Rows, alpha: float, unstored_missing: bool = False, held_out: bool = True
) -> Limits:
    """The limits for new rows, or without `held_out` for the training rows themselves."""
    if not 0 < alpha < 0.5:
        raise InputError(f"alpha must be a rate of false alarms between 0 and 0.5, not {alpha!r}.")
    placement = Placement.of(model, rows.profile, unstored_missing)
    n, (count, width) = model.n_samples, placement.subspace.axes.shape
    if not count:
        raise InputError("The model has no component with any variance, so nothing is unusual.")
    if min(n, rows.profile.n_rows) < max(LEAST_ROWS, count + 3):
        raise InputError(
            f"Limits for {count:,} component{'s' * (count > 1)} take at least "
            f"{max(LEAST_ROWS, count + 3):,} rows, and there are {min(n, rows.profile.n_rows):,}."
        )
    divisor = n - model.scaling.ddof
    if held_out:  # Tracy, Young and Mason (1992).
        t2 = (
            count * (n + 1) / n * divisor / (n - count) * special.fdtri(count, n - count, 1 - alpha)
        )
    else:
        t2 = (n - 1) / n * divisor * special.betaincinv(count / 2, (n - count - 1) / 2, 1 - alpha)
    if count == width:
        return Limits(alpha, float(t2), 0.0)
    residuals = _residuals(placement, rows, slice(0, rows.profile.n_rows))
    if not np.isfinite(residuals).all():
        placement.refuse(rows)
    if held_out:
        residuals = _held_out(model, placement, rows, unstored_missing)
    spe = _upper(residuals, alpha, 0)
    if not held_out:
        spe = min(spe, _LEEWAY * _upper(residuals, alpha, _SUSPECT_SHARE))
    return Limits(alpha, float(t2), max(spe, _rounding(model, rows.profile)))
