"""The charts that have a mark for each component or each row: scree, outliers and sources."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real

import numpy as np

from eigenlens.analysis.monitoring import Check
from eigenlens.analysis.stability import Stability
from eigenlens.arrays import Array
from eigenlens.charts.components import Components
from eigenlens.charts.report_data import ReportData
from eigenlens.errors import InputError

THRESHOLD, TRACE_LENGTH, MOST_TRACES = 0.9, 2000, 40
_TOPS = (25, 10, 5, 2.5, 1, 0.5)  # Each is cut into five round steps, as 100 is.


def share_of(asked: object) -> float | None:
    """The share of the variance that an `n_components` asks for, if it is one."""
    return float(asked) if isinstance(asked, Real) and 0 < float(asked) < 1 else None


@dataclass(frozen=True)
class Scree:
    """In percent."""

    numbers: Array
    shares: Array
    cumulative: Array
    kept: int
    threshold: float
    reached: int | None
    """How many components it takes to pass the threshold, if those that are known do."""

    @classmethod
    def of(cls, components: Components, threshold: float | None = None) -> Scree:
        threshold = THRESHOLD if threshold is None else threshold
        if not 0 < threshold <= 1:
            raise InputError(f"threshold must be a share between 0 and 1, not {threshold!r}.")
        cumulative = components.shares.cumsum()
        reached = int(np.searchsorted(cumulative, threshold - 1e-12)) + 1
        return cls(
            np.array([int(name[2:]) for name in components.names]),
            100 * components.shares,
            100 * cumulative,
            components.kept,
            100 * threshold,
            reached if reached <= len(cumulative) else None,
        )

    @property
    def top(self) -> float:
        """Where the shares' axis ends. Small shares get an axis apart from the running total's."""
        largest = float(self.shares.max())
        return min((top for top in _TOPS if top >= largest), default=100)

    @property
    def label(self) -> str:
        if self.reached is None:
            return f"{self.threshold:g}% takes more than {len(self.shares):,}"
        return f"{self.threshold:g}% takes {self.reached:,}"


@dataclass(frozen=True)
class Intervals:
    """Of the first components' variances."""

    names: list[str]
    variances: Array
    low: Array
    high: Array
    groups: list[tuple[int, int]]
    """The first and last of each run that cannot be told apart."""

    @classmethod
    def of(cls, found: Stability) -> Intervals:
        table, last = found.eigenvalues, found.groups[-1]
        variances, low, high = table.values.T
        mixed = [run for run in found.groups if len(run) > 1 or (run is last and found.open_ended)]
        return cls(list(table.index), variances, low, high, [(run[0], run[-1]) for run in mixed])


@dataclass(frozen=True)
class OutlierMap:
    """The shown rows. A model that leaves no residual has their places in its stead."""

    x: Array
    y: Array
    x_title: str
    y_title: str
    x_limit: float | None
    y_limit: float
    flagged: Array
    worst: Array
    """The places of the first few flagged rows."""
    verdict: str

    @classmethod
    def of(cls, report_data: ReportData, named: int = 6) -> OutlierMap:
        if not isinstance(check := report_data.checked, Check):
            raise InputError(check)
        shown, along = report_data.sample.indices, "T²: distance along the components"
        worst = np.searchsorted(shown, check.worst()[:named]).clip(max=len(shown) - 1)
        worst = worst[shown[worst] == check.worst()[:named]]
        t2, flagged = check.t2[shown], check.flagged[shown]
        verdict = (
            f"Flagged: {check.flagged.sum():,} of {len(check.t2):,} rows. About "
            f"{100 * check.alpha:g}% of ordinary rows exceed each dashed limit."
        )
        rest = flagged, worst, verdict
        if not check.spe_limit:
            return cls(
                report_data.rows.profile.given_indices(shown),
                t2,
                "Row index",
                along,
                None,
                check.t2_limit,
                *rest,
            )
        across = "SPE: squared distance from them"
        return cls(t2, check.spe[shown], along, across, check.t2_limit, check.spe_limit, *rest)

    def logarithmic(self) -> tuple[bool, bool]:
        """For each axis, whether a wild row would squeeze all the others into a corner."""
        wide = self.x_limit is not None and self.x.max() > 20 * self.x_limit
        return bool(wide), bool(self.y.max() > 20 * self.y_limit)


@dataclass(frozen=True)
class Traces:
    """Successive rows' scores: a curve for each component, scaled to its own peak."""

    start: int
    curves: Array

    @classmethod
    def of(cls, report_data: ReportData, places: list[int], start: int, length: int) -> Traces:
        count = report_data.rows.profile.n_rows
        if not (0 <= start < count and length > 0):
            raise InputError(f"start must be from 0 to {count - 1:,}, and length above 0.")
        curves = report_data.scores_at(np.arange(start, min(start + length, count))).T[places]
        curves -= np.median(curves, axis=1, keepdims=True)
        peaks = np.abs(curves).max(axis=1, keepdims=True)
        return cls(start, curves / np.where(peaks > 0, peaks, 1))
