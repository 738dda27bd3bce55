"""`monitor`: which rows are odd, and because of which column."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from eigenlens.analysis.subject import Labels, Subject
from eigenlens.analysis.table import Answer, Table
from eigenlens.arrays import DOUBLE, Array
from eigenlens.blas import serial_blas
from eigenlens.data.containers import budget_of
from eigenlens.data.rows import Rows
from eigenlens.methods.model import Limits, Model
from eigenlens.methods.monitoring.limits import Calibration
from eigenlens.methods.monitoring.statistics import COLUMN, GAPS, SPE, T2, Statistics

CAUSES = "T2", "SPE", "column", "percent", "value", "expected"


@dataclass(frozen=True, repr=False)
class Check(Answer):
    """What a `Monitor` finds in some rows.

    Attributes
    ----------
    t2 : ndarray of shape (n_samples,)
        Hotelling's T²: how far a row lies from the centre, along the components.
    spe : ndarray of shape (n_samples,)
        Its squared distance from them, in the scaled units.
    t2_limit, spe_limit : float
    flagged : ndarray of bool
        Whether either limit is exceeded.
    gaps : ndarray of int
        How many of the row's cells are missing, and so went unchecked.
    table : Table
        Those four for every row.
    causes : Table
        The flagged rows, worst first. Each has its leading ``column``, with its ``percent`` of the
        contributions, its ``value``, and the value ``expected`` from the rest of the row.
    contributions : Table of shape (n_samples, n_features)
        Each column's part in each row's statistics, in percent. It is computed when first read,
        so leave X unchanged until then.
    """

    _found: Array
    _subject: Subject
    _statistics: Statistics
    _rows: Rows
    _labels: Labels

    @classmethod
    def of(cls, subject: Subject, rows: Rows, limits: Limits, data: Any) -> Check:
        statistics = Statistics.of(subject.model, rows.profile, subject.unstored_missing, limits)
        found = np.asarray(statistics.of_rows(rows))
        return cls(found, subject, statistics, rows, Labels.of(data, len(found)))

    @property
    def t2(self) -> Array:
        return self._found[:, T2]

    @property
    def spe(self) -> Array:
        return self._found[:, SPE]

    @property
    def t2_limit(self) -> float:
        return self._statistics.limits.t2

    @property
    def spe_limit(self) -> float:
        return self._statistics.limits.spe

    @cached_property
    def flagged(self) -> Array:
        return self._statistics.limits.exceeded_by(self.t2, self.spe)

    @cached_property
    def gaps(self) -> Array:
        return self._found[:, GAPS].astype(int)

    @cached_property
    def contributions(self) -> Table:
        names = self._subject.variables
        with np.errstate(all="ignore"):
            shares = self._rows.stack(self._statistics.fill_shares, len(names), DOUBLE)
        return self._labels.by_row(shares, names, "Contributions (%)")

    @property
    def table(self) -> Table:
        values = np.array([self.t2, self.spe, self.flagged, self.gaps], object).T
        return self._labels.by_row(values, ("T2", "SPE", "flagged", "gaps"), "All rows")

    def _excess(self) -> Array:
        """Each row's larger statistic, in units of its limit."""
        return np.asarray(np.maximum(self.t2 / self.t2_limit, self.spe / (self.spe_limit or 1)))

    def _worst(self) -> Array:
        flagged = np.flatnonzero(self.flagged)
        return flagged[np.argsort(-self._excess()[flagged], kind="stable")]

    def _causes(self, chosen: Array) -> Table:
        found = self._found[chosen]
        values = np.delete(found, GAPS, axis=1).astype(object)
        values[:, 2] = np.array(self._subject.variables, object)[found[:, COLUMN].astype(int)]
        return self._labels.chosen(chosen).by_row(values, CAUSES, "Flagged rows, worst first")

    @cached_property
    def causes(self) -> Table:
        return self._causes(self._worst())

    def _verdict(self) -> list[str]:
        count, alpha = len(self.t2), self._statistics.limits.alpha
        over = f"{np.sum(self.t2 > self.t2_limit):,} by T² (limit {self.t2_limit:.4g})"
        if self.spe_limit:
            over += (
                f" and {np.sum(self.spe > self.spe_limit):,} by SPE (limit {self.spe_limit:.4g})"
            )
        lines = [
            f"Flagged: {self.flagged.sum():,} of {count:,} row{'s' * (count != 1)}, {over}.",
            f"Each limit is set so that about {100 * alpha:g}% of ordinary rows exceed it.",
        ]
        if cells := int(self.gaps.sum()):
            gappy, empty = (
                np.count_nonzero(self.gaps),
                np.sum(self.gaps == self._rows.profile.n_columns),
            )
            whole = f", of which {empty:,} with no value at all" * bool(empty)
            rows = f"{gappy:,} row{'s' * bool(gappy > 1)}{whole}"
            lines.append(
                f"Missing, and so not checked: {cells:,} cell{'s' * (cells > 1)} in {rows}."
            )
        return lines

    def _parts(self) -> list[str | Table]:
        return ["\n".join(self._verdict()), *[self.causes] * bool(self.flagged.any())]


@dataclass(frozen=True, repr=False)
class Monitor:
    """A model with fixed limits, as `monitor` gives it. `save` and `load` take it.

    Attributes
    ----------
    model : estimator
        A copy of the one that was given. Its attributes and methods can be read here too.
    alpha, t2_limit, spe_limit : float
    training : Check or None
        Of the training rows, under limits that allow for their part in the fit. It is not saved.
    """

    model: Any
    _limits: Limits
    _subject: Subject
    training: Check | None = None

    @classmethod
    def of(cls, estimator: Any, limits: Limits, data: Any = None) -> Monitor:
        """The monitor keeps a model of its own, which nothing done to `model` can change."""
        return cls(estimator, limits, copy.deepcopy(Subject.of(estimator, "monitor", data)))

    @property
    def alpha(self) -> float:
        return self._limits.alpha

    @property
    def t2_limit(self) -> float:
        return self._limits.t2

    @property
    def spe_limit(self) -> float:
        return self._limits.spe

    def check(self, X: Any) -> Check:
        """Measure new rows against the limits, which stay as they are.

        Parameters
        ----------
        X : array-like, sparse matrix, dataframe or Source of shape (n_samples, n_features)
            A gap counts as its expectation given the rest of its row.

        Returns
        -------
        Check
        """
        with budget_of(X):
            return Check.of(self._subject, self._subject.rows(X), self._limits, X)

    def _model(self) -> Model:
        return replace(self._subject.model, limits=self._limits)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "model" or "fit" in name.split("_"):
            raise AttributeError(f"'Monitor' object has no attribute {name!r}")
        return getattr(self.model, name)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"training": None}  # It refers to the training data.

    def __repr__(self) -> str:
        limits = f"t2_limit={self.t2_limit:.4g}, spe_limit={self.spe_limit:.4g}"
        return f"Monitor({self.model!r}, alpha={self.alpha:g}, {limits})"


def monitor(model: Any, X: Any, alpha: float = 0.01, *, sample_weight: Any = None) -> Monitor:
    """Fix the limits of Hotelling's T² and of the squared residual (SPE) from ordinary rows.

    Parameters
    ----------
    model : a fitted model of principal axes
    X : array-like, sparse matrix, dataframe or Source of shape (n_samples, n_features)
        The training data, in its order of time if it has one.
    alpha : float, default=0.01
        The share of ordinary rows that exceed each limit.
    sample_weight : array-like of shape (n_samples,), optional
        The weights that the model was fitted with.

    Returns
    -------
    Monitor

    Examples
    --------
    >>> import eigenlens as el
    >>> penguins = el.read("examples/penguins.csv")
    >>> watch = el.monitor(el.ProbabilisticPCA(2, scale=True).fit(penguins), penguins)
    >>> watch.check([[39.1, 18.7, 181, 3750], [39.1, 1.87, 181, 3750]]).causes["column"]
    array(['bill_depth_mm'], dtype=object)
    """
    subject = Subject.of(model, "monitor", X)
    with budget_of(X), serial_blas():
        rows = subject.training_rows(X, sample_weight)
        calibration = Calibration(subject.model, rows, alpha, subject.unstored_missing)
        estimator = copy.deepcopy(model.model if isinstance(model, Monitor) else model)
        found = Monitor.of(estimator, calibration.new(), X)
        return replace(found, training=Check.of(found._subject, rows, calibration.own(), X))
