"""Rows rebuilt from their first k scores, and the error of that."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from eigenlens.arrays import DOUBLE, Array, column_squares
from eigenlens.charts.report_data import ReportData
from eigenlens.data.blocks import Block
from eigenlens.data.inputs.containers import as_rows
from eigenlens.data.inputs.pictures import quantized
from eigenlens.data.moments import moments_of
from eigenlens.data.rowmap import RowMap
from eigenlens.model.linear import LinearModel
from eigenlens.model.residuals import ScoresAndResiduals

_EVERY_COUNT, _MOST_STOPS = 12, 32
# Finding a pre-image is slow, so a kernel model's error is measured on so many rows and counts.
_CURVED_ROWS, _CURVED_STOPS = 50, 12
_ROUNDING = 1e-13  # A smaller share of a sum of squares is shown as 0.
_FEW_VARIABLES, _LONGEST_CURVE = 40, 500


def stops(report_data: ReportData, most: int = _MOST_STOPS) -> list[int]:
    """Every count up to a dozen, and then ever fewer. A kernel model starts at 1."""
    parts = report_data.components
    most, count = min(most, _CURVED_STOPS) if parts.curved else most, len(parts)
    if count <= most:
        return list(range(parts.curved, count + 1))
    dense = _EVERY_COUNT * most // _MOST_STOPS
    later = np.geomspace(max(dense, 1), count, most - dense).round().astype(int).tolist()
    return sorted({*range(parts.curved, dense), *later, parts.kept})


def examples(report_data: ReportData, ordinary: int, odd: int) -> tuple[Array, Array]:
    """Some shown rows that are evenly spread, and the oddest ones."""
    sample = report_data.sample
    worst = report_data.worst(odd) if odd else np.empty(0, int)
    worst = worst[np.isin(worst, sample.indices)]
    usual = np.setdiff1d(sample.indices[sample.typical], worst)
    spaced = np.linspace(0, len(usual), min(ordinary, len(usual)), endpoint=False).astype(int)
    return usual[spaced], worst


@dataclass(frozen=True)
class Reconstructions:
    """A few rows. Errors are root mean squares over the cells, in the model's scaled units."""

    report_data: ReportData
    originals: Array
    scores: Array

    @classmethod
    def of(cls, report_data: ReportData, indices: Array) -> Reconstructions:
        distinct, places = np.unique(indices, return_inverse=True)
        scores = np.zeros((len(indices), report_data.components.model.shape[0]))
        scores[:, : len(report_data.components)] = report_data.scores_at(distinct)[places]
        return cls(report_data, report_data.values_at(distinct)[places], scores)

    @cached_property
    def _back(self) -> RowMap:
        return self.report_data.components.model.reconstruction(as_rows(self.scores).profile)

    @cached_property
    def mean(self) -> Array:
        """The training rows' mean; 0 for a model that is not centred."""
        if self.report_data.components.curved:
            return moments_of(self.report_data.rows).mean
        return np.asarray(self.at(0)[0])

    def at(self, count: int) -> Array:
        return self._back.held(as_rows(self.scores * (np.arange(self.scores.shape[1]) < count)))

    def scaled(self, differences: Array) -> Array:
        return self.report_data.own.preprocessing.scale_differences(differences)

    def errors(self, rebuilt: Array) -> Array:
        squares = self.scaled(self.originals - rebuilt) ** 2
        known = np.maximum(np.sum(~np.isnan(squares), axis=1), 1)
        sums, whole = (
            np.nansum(squares, axis=1),
            np.nansum(self.scaled(self.originals - self.mean) ** 2, axis=1),
        )
        return np.asarray(np.sqrt(sums * (sums > _ROUNDING * whole) / known))

    @cached_property
    def _range(self) -> tuple[float, float]:
        both = np.append(self.originals, self.mean)
        return float(np.nanmin(both)), float(np.nanmax(both))

    def pictures(self, rows: Array) -> Array:
        """In 8 bits, over the range of the originals."""
        return quantized(rows, *self._range).reshape(-1, *(self.report_data.own.picture or ()))

    @cached_property
    def columns(self) -> Array:
        """The variables that a profile shows."""
        parts = self.report_data.components
        if parts.axis is not None:
            return parts.axis.columns[:: self._stride]
        return parts.heaviest(range(min(parts.kept, 10)), _FEW_VARIABLES)

    @property
    def _stride(self) -> int:
        return 1 + (len(self.report_data.own.variables) - 1) // _LONGEST_CURVE

    @property
    def positions(self) -> Array | None:
        axis = self.report_data.components.axis
        return None if axis is None else axis.positions[:: self._stride]

    def profiles(self, rows: Array) -> Array:
        """About the mean, which would otherwise be all that the eye sees."""
        return self.scaled(rows - self.mean)[:, self.columns]

    @property
    def profile_title(self) -> str:
        if self.report_data.own.preprocessing.scales:
            return "Standard deviations from the mean" if self.mean.any() else "Scaled value"
        return "Difference from the mean" if self.mean.any() else "Value"


@dataclass(frozen=True)
class Losses:
    """At each count: the error over many rows, and the share of their variance that is lost."""

    errors: Array
    shares: Array
    n_rows: int

    @classmethod
    def of(cls, report_data: ReportData, counts: list[int]) -> Losses:
        if report_data.components.curved:
            some = Reconstructions.of(report_data, examples(report_data, _CURVED_ROWS, 0)[0])
            squares = np.array([np.mean(some.errors(some.at(count)) ** 2) for count in counts])
            whole, n_rows = np.mean(some.errors(some.mean) ** 2), len(some.scores)
        else:
            every = _mean_squares(report_data)
            squares, whole, n_rows = every[counts], every[0], report_data.rows.profile.n_rows
        squares = squares * (squares > _ROUNDING * whole)
        return cls(np.sqrt(squares), squares / (whole or 1), n_rows)


def _orthogonal(report_data: ReportData) -> tuple[RowMap, Array | None]:
    """Scores and residuals on the components' span. If they are not orthogonal, also the matrix
    that turns those scores into theirs, each in units of what it adds to a row."""
    if report_data.linear is not None:
        return report_data.scoring, None
    parts, profile = report_data.components, report_data.rows.profile
    basis, triangle = np.linalg.qr(parts.patterns.T)
    model = parts.model
    span = LinearModel(
        axes=basis.T,
        preprocessing=model.preprocessing,
        variances=parts.spreads**2,
        discarded_variance=model.discarded_variance,
        certificate=model.certificate,
        fingerprint=model.fingerprint,
    )
    return ScoresAndResiduals.of(span, profile), np.linalg.inv(triangle).T


def _mean_squares(report_data: ReportData) -> Array:
    """The mean squared error of a cell at every count from 0, in one pass."""
    projector, turn = _orthogonal(report_data)
    count = len(report_data.components)

    def sums(block: Block) -> Array:
        total = np.zeros((count + 2, 1 if turn is None else count))
        for place, placed in projector.in_chunks(block):
            weights: Any = np.ones(len(placed)) if block.weights is None else block.weights[place]
            scores = placed[:, :count] * np.sqrt(weights)[:, None]
            total[:count] += column_squares(scores)[:, None] if turn is None else scores.T @ scores
            total[count:, 0] += weights @ placed[:, -2], weights.sum()
        return total

    total = report_data.rows.sum(sums).astype(DOUBLE)
    if turn is None:
        dropped = total[:count, 0][::-1].cumsum()[::-1]
    else:
        patterns = report_data.components.patterns
        terms = turn.T @ total[:count] @ turn * (patterns @ patterns.T)
        dropped = terms[::-1, ::-1].cumsum(axis=0).cumsum(axis=1).diagonal()[::-1]
    residual, weight = total[count:, 0]
    return np.asarray((np.append(dropped, 0) + residual) / weight / len(report_data.own.variables))
