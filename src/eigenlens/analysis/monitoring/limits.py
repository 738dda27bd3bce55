"""The limits that ordinary rows exceed at a given rate."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from eigenlens.analysis.monitoring.statistics import GAPS, SPE, T2, Statistics
from eigenlens.analysis.refit import Refit
from eigenlens.arrays import Array
from eigenlens.data.inputs.names import counted
from eigenlens.data.rows import Rows
from eigenlens.errors import InputError
from eigenlens.model.linear import Limits, LinearModel
from eigenlens.runtime.parallel import even_spans

_FOLDS, _FOLDS_IF_LARGE, _LARGE_ENTRIES = 10, 5, 10**6
# A quantile is read off the values where this many lie beyond it, and extrapolated from there.
_TAIL_ROWS, _WIDEST_TAIL = 10, 0.2
# In a table that is checked against itself, this share may be outliers. A limit stays within
# the leeway of what the others suggest.
_SUSPECT_SHARE, _LEEWAY = 0.1, 1.25
_LEAST_ROWS, _MOST_OBSERVATIONS = 10, 10**6


def _upper(values: Array, alpha: float, tail: float) -> float:
    """The value that `alpha` of such values exceed, if read where at least `tail` do.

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


def _guarded_upper(values: Array, alpha: float) -> float:
    """The same, where some of the values may be outliers."""
    return min(_upper(values, alpha, 0), _LEEWAY * _upper(values, alpha, _SUSPECT_SHARE))


def _held_out(model: LinearModel, refit: Refit) -> Array:
    """Each row's SPE under a model that was fitted without the stretch of rows around it.

    Neighbours in time are alike, so shuffled folds would flatter the model.
    """
    rows, profile, given, parts = refit.rows, refit.rows.profile, refit.rows.weights(), []
    folds = _FOLDS if profile.entries < _LARGE_ENTRIES else _FOLDS_IF_LARGE
    for span in even_spans(profile.n_rows, min(folds, profile.n_rows)):
        weights = np.ones(profile.n_rows) if given is None else given.copy()
        weights[span] = 0
        try:
            other = refit(weights, int(np.count_nonzero(model.variances)))
        except InputError:  # A column has values only in this stretch.
            other = model
        statistics = Statistics.of(other, profile)
        parts.append(statistics.held(rows, np.arange(span.start, span.stop))[:, SPE].copy())
    return np.concatenate(parts)


def _observations(rows: Rows) -> Array | slice:
    """The row of each observation; of very many, an even selection."""
    if (weights := rows.weights()) is None or not rows.profile.frequencies:
        return slice(None)
    ends = weights.cumsum()
    count = int(min(ends[-1], max(len(ends), _MOST_OBSERVATIONS)))
    return np.asarray(np.searchsorted(ends, (np.arange(count) + 0.5) * (ends[-1] / count)))


class Calibration:
    """From one pass over ordinary rows: the limits for those, and for new ones."""

    def __init__(self, model: LinearModel, rows: Rows, alpha: float) -> None:
        """Rows of weight 0 are left out."""
        if not (isinstance(alpha, float | np.floating) and 0 < alpha < 0.5):
            raise InputError(
                f"alpha must be a rate of false alarms between 0 and 0.5, not {alpha!r}."
            )
        rows = rows.without_zero_weights()
        self._model, self._rows, self._alpha = model, rows, float(alpha)
        self._statistics = Statistics.of(model, rows.profile)
        self._count, self._width = self._statistics.projector.model.axes.shape
        if not self._count:
            raise InputError("The model has no component with any variance, so nothing is unusual.")
        found = self._statistics.held(rows)
        self._observations = _observations(rows)
        self._found = found[self._observations]
        n = model.n_samples - (rows.profile.n_given - len(found))
        self._n = n = round(rows.n_independent()) if rows.profile.frequencies else n
        if (given := min(n, len(self._found))) < (least := max(_LEAST_ROWS, self._count + 3)):
            raise InputError(
                f"Limits for {counted(self._count, 'component')} take at least "
                f"{least:,} rows, and there are {given:,}."
            )
        self._shrink = 1 - model.preprocessing.ddof / model.fingerprint.weight
        # Tracy, Young and Mason (1992), "Multivariate control charts for individual observations".
        share = special.betaincinv(self._count / 2, (n - self._count - 1) / 2, 1 - alpha)
        self._own_t2 = float((n - 1) * self._shrink * share)

    def _heavy_tails(self) -> bool:
        """Whether more rows exceed the Gaussian limit of T² than chance allows."""
        expected = self._alpha * len(self._found)
        return bool(np.sum(self._found[:, T2] > self._own_t2) > expected + 3 * expected**0.5 + 1)

    def own(self) -> Limits:
        t2, spe = self._own_t2, 0.0
        if self._heavy_tails():
            t2 = max(t2, _guarded_upper(self._found[:, T2], self._alpha))
        if self._count < self._width:
            spe = max(_guarded_upper(self._found[:, SPE], self._alpha), self._statistics.least_spe)
        return Limits(self._alpha, t2, spe)

    def new(self) -> Limits:
        model, n, count, alpha = self._model, self._n, self._count, self._alpha
        t2 = count * (n + 1) * self._shrink / (n - count)
        t2 *= float(special.fdtri(count, n - count, 1 - alpha))
        if self._heavy_tails():
            t2 *= max(1, _upper(self._found[:, T2], alpha, 0) / self._own_t2)
        if count == self._width:
            return Limits(alpha, t2, 0.0)
        projector, gaps = self._statistics.projector, self._found[:, GAPS]
        residuals = _held_out(
            model, Refit(self._rows, model.preprocessing.scaling, bool(gaps.any()))
        )
        # Gaps count as their expectation. Complete rows vary more, and the limit must suit them.
        unseen = self._statistics.unseen(gaps)
        chance = np.random.default_rng(0).gamma(unseen / 2, 2) - unseen
        spe = _upper(
            residuals[self._observations] + projector.model.noise_variance * chance, alpha, 0
        )
        # The folds are fitted exactly, and an approximate model may leave more than they do.
        if not model.certificate.converged:
            spe = max(spe, _upper(self._found[:, SPE], alpha, 0))
        return Limits(alpha, t2, max(spe, self._statistics.least_spe))
