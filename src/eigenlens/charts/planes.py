"""The charts of a pair of components: group ellipses, biplots and correlation circles."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from eigenlens.arrays import Array
from eigenlens.charts.colours import Colouring
from eigenlens.charts.components import check_positive
from eigenlens.charts.report_data import ReportData, Sample
from eigenlens.data.inputs.names import counted
from eigenlens.errors import InputError

N_ARROWS, _VISIBLE = 15, 0.02
# An ellipse holds 95% of a normal group.
REACH = math.sqrt(-2 * math.log(0.05))
ELLIPSES = "Each ellipse would hold 95% of a normal group."
_MOST_ELLIPSES, _LEAST_MEMBERS = 12, 5
# Axes get one scale unless the scores' spreads differ by more than this.
UNEQUAL = 5


@dataclass(frozen=True)
class Cloud:
    """A group's place among the scores."""

    group: int
    mean: Array
    covariance: Array


def clouds(sample: Sample, colouring: Colouring, places: list[int]) -> list[Cloud]:
    """None for more groups than the eye can follow."""
    found, real = [], [at for at, group in enumerate(colouring.groups) if group.real]
    for at in real if len(real) <= _MOST_ELLIPSES else ():
        scores = sample.scores[sample.typical & (colouring.values == at)][:, places]
        if len(scores) >= _LEAST_MEMBERS:
            found.append(Cloud(at, scores.mean(axis=0), np.atleast_2d(np.cov(scores.T))))
    return found


def longest(arrows: Array, pair: list[int], most: int) -> Array:
    """The variables that reach farthest in the plane of two rows of `arrows`."""
    check_positive("n_variables", most)
    lengths = np.hypot(*arrows[pair])
    chosen = np.argpartition(-lengths, min(most, len(lengths)) - 1)[:most]
    chosen = np.sort(chosen[lengths[chosen] > _VISIBLE * lengths.max()])
    return chosen[np.argsort(-lengths[chosen], kind="stable")]


@dataclass(frozen=True)
class Biplot:
    """Rows at `scores / divisors`, and variables at a multiple of `arrows`.

    Gabriel (1971), "The biplot graphic display of matrices".
    """

    scaling: str
    divisors: Array
    arrows: Array
    caption: str
    points: Array

    @classmethod
    def scalings(cls, report_data: ReportData) -> tuple[str, ...]:
        return ("covariance", "distance") if report_data.linear else ("covariance",)

    @classmethod
    def of(cls, report_data: ReportData, scaling: str) -> Biplot:
        if scaling not in (options := cls.scalings(report_data)):
            raise InputError(f"scaling must be {' or '.join(map(repr, options))}, not {scaling!r}.")
        parts, sample = report_data.components, report_data.sample
        if scaling == "distance":
            divisors, arrows = np.ones(len(parts)), parts.patterns
            caption = "Distance biplot: rows are at their scores, and arrows are the weights"
        else:
            divisors, arrows = report_data.components.score_spreads, parts.loadings
            what = "correlations" if parts.curved else "loadings"
            caption = f"Covariance biplot: scores are standardised, and arrows are the {what}"
        return cls(scaling, divisors, arrows, caption, sample.scores / divisors)

    def stretch(self, pair: list[int]) -> float:
        """A round factor that takes the longest arrow about as far out as the rows go."""
        radii = np.hypot(*self.points[:, pair].T)
        reach = max(np.quantile(radii, 0.98), 0.6 * radii.max())
        length = np.hypot(*self.arrows[pair]).max()
        return float(f"{reach / length:.2g}") if reach and length else 1.0

    def statement(self, stretch: float) -> str:
        return f"{self.caption}, times {stretch:g}."


def selection(shown: int, total: int) -> str:
    return f"Drawn: the {counted(shown, 'leading variable')} of {total:,}." if shown < total else ""
