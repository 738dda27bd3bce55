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
from eigenlens.data.containers import budget_of
from eigenlens.data.rows import Rows
from eigenlens.methods.model import Limits, Model
from eigenlens.methods.monitoring import Statistics, fix_limits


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
        Whether either limit is passed.
    causes : Table
        The flagged rows, worst first, each with its leading column.
    contributions : Table of shape (n_samples, n_features)
        Each column's part in each row's statistics, in percent. It is computed when first read,
        so leave X unchanged until then.
    """

    t2: Array
    spe: Array
    t2_limit: float
    spe_limit: float
    flagged: Array
    _leading: Array
    _subject: Subject
    _statistics: Statistics
    _rows: Rows
    _labels: Labels

    @classmethod
    def of(cls, subject: Subject, rows: Rows, limits: Limits, data: Any) -> Check:
        statistics = Statistics(subject.placement(rows), limits)
        found = np.asarray(statistics.of_rows(rows))
        t2, spe, labels = found[:, 0], found[:, 1], Labels.of(data, len(found))
        flagged = limits.passed_by(t2, spe)
        return cls(
            t2, spe, limits.t2, limits.spe, flagged, found[:, 2:], subject, statistics, rows, labels
        )

    @cached_property
    def contributions(self) -> Table:
        names = self._subject.variables
        with np.errstate(all="ignore"):
            shares = self._rows.stack(self._statistics.fill_shares, len(names), DOUBLE)
        return self._labels.by_row(shares, names, "Contributions (%)")

    def _worst(self) -> Array:
        """The flagged rows, by how far they are past their limits."""
        flagged = np.flatnonzero(self.flagged)
        index = self.t2[flagged] / self.t2_limit + self.spe[flagged] / (self.spe_limit or 1)
        return flagged[np.argsort(-index, kind="stable")]

    def _causes(self, chosen: Array) -> Table:
        names, (columns, shares) = (
            np.array(self._subject.variables, object),
            self._leading[chosen].T,
        )
        values = np.column_stack(
            [self.t2[chosen], self.spe[chosen], names[columns.astype(int)], shares]
        )
        labels = replace(self._labels, rows=[self._labels.rows[at] for at in chosen.tolist()])
        return labels.by_row(
            values, ("T2", "SPE", "column", "percent"), "Flagged rows, worst first"
        )

    @cached_property
    def causes(self) -> Table:
        return self._causes(self._worst())

    def _verdict(self) -> str:
        count, alpha = len(self.t2), self._statistics.limits.alpha
        passed = f"{np.sum(self.t2 > self.t2_limit):,} by T² (limit {self.t2_limit:.4g})"
        if self.spe_limit:
            passed += (
                f" and {np.sum(self.spe > self.spe_limit):,} by SPE (limit {self.spe_limit:.4g})"
            )
        return (
            f"Flagged: {self.flagged.sum():,} of {count:,} row{'s' * (count != 1)}, {passed}. "
            f"Ordinary rows pass each limit {100 * alpha:g}% of the time."
        )

    def _parts(self) -> list[str | Table]:
        return [self._verdict(), *[self.causes] * bool(self.flagged.any())]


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
    def of(cls, estimator: Any, limits: Limits) -> Monitor:
        """The monitor keeps a model of its own, which nothing done to `model` can change."""
        return cls(estimator, limits, copy.deepcopy(Subject.of(estimator, "monitor")))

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


def monitor(model: Any, X: Any, alpha: float = 0.01) -> Monitor:
    """Fix the limits of Hotelling's T² and of the squared residual (SPE) from ordinary rows.

    Parameters
    ----------
    model : a fitted model of principal axes
    X : array-like, sparse matrix, dataframe or Source of shape (n_samples, n_features)
        The training data, in its order of time if it has one.
    alpha : float, default=0.01
        The share of ordinary rows that pass each limit.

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
    subject = Subject.of(model, "monitor")
    with budget_of(X):
        rows = subject.rows(X)
        own, new = (
            fix_limits(subject.model, rows, alpha, subject.unstored_missing, held_out)
            for held_out in (False, True)
        )
        found = Monitor.of(copy.deepcopy(model.model if isinstance(model, Monitor) else model), new)
        return replace(found, training=Check.of(found._subject, rows, own, X))
