"""`monitor`: which rows are odd, and because of which column."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from eigenlens.analysis.inputs import RowLabels, linear_model_of, rows_for, training_rows
from eigenlens.analysis.monitoring.limits import Calibration
from eigenlens.analysis.monitoring.statistics import COLUMN, GAPS, NO_LIMITS, SPE, T2, Statistics
from eigenlens.analysis.table import Answer, Table
from eigenlens.arrays import DOUBLE, Array
from eigenlens.data.inputs.containers import budget_of
from eigenlens.data.inputs.names import counted
from eigenlens.data.rows import Rows
from eigenlens.model.linear import Limits, LinearModel
from eigenlens.runtime.blas import serial_blas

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
    alpha, t2_limit, spe_limit : float
    excess : ndarray of shape (n_samples,)
        Each row's larger statistic, in units of its limit.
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

    measured: Array
    """What `Statistics` gives for each row."""
    variables: list[str]
    _statistics: Statistics
    _rows: Rows
    _labels: RowLabels

    @classmethod
    def of(
        cls, model: LinearModel, rows: Rows, limits: Limits | None = None, data: Any = None
    ) -> Check:
        """The limits are the model's own, unless others are given."""
        statistics = Statistics.of(model, rows.profile, limits or model.limits or NO_LIMITS)
        found = np.asarray(statistics.of_rows(rows))
        return cls(found, model.variable_names(), statistics, rows, RowLabels.of(data, len(found)))

    @property
    def alpha(self) -> float:
        return self._statistics.limits.alpha

    @property
    def t2(self) -> Array:
        return self.measured[:, T2]

    @property
    def spe(self) -> Array:
        return self.measured[:, SPE]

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
        return self.measured[:, GAPS].astype(int)

    @cached_property
    def contributions(self) -> Table:
        names = self.variables
        with np.errstate(all="ignore"):
            shares = self._rows.stack(self._statistics.fill_shares, len(names), DOUBLE)
        return self._labels.by_row(shares, names, "Contributions (%)")

    @property
    def table(self) -> Table:
        values = np.array([self.t2, self.spe, self.flagged, self.gaps], object).T
        return self._labels.by_row(values, ("T2", "SPE", "flagged", "gaps"), "All rows")

    @cached_property
    def excess(self) -> Array:
        return np.asarray(np.maximum(self.t2 / self.t2_limit, self.spe / (self.spe_limit or 1)))

    def worst(self) -> Array:
        """The positions of the flagged rows, worst first."""
        flagged = np.flatnonzero(self.flagged)
        return flagged[np.argsort(-self.excess[flagged], kind="stable")]

    def causes_of(self, chosen: Array) -> Table:
        """The part of `causes` for the flagged rows at these positions."""
        found = self.measured[chosen]
        values = np.delete(found, GAPS, axis=1).astype(object)
        values[:, 2] = np.array(self.variables, object)[found[:, COLUMN].astype(int)]
        return self._labels.chosen(chosen).by_row(values, CAUSES, "Flagged rows, worst first")

    @cached_property
    def causes(self) -> Table:
        return self.causes_of(self.worst())

    def verdict(self) -> list[str]:
        """How many rows are flagged, in words."""
        count, alpha = len(self.t2), self.alpha
        over = f"{np.sum(self.t2 > self.t2_limit):,} by T² (limit {self.t2_limit:.4g})"
        if self.spe_limit:
            over += (
                f" and {np.sum(self.spe > self.spe_limit):,} by SPE (limit {self.spe_limit:.4g})"
            )
        lines = [
            f"Flagged: {self.flagged.sum():,} of {counted(count, 'row')}, {over}.",
            f"Each limit is set so that about {100 * alpha:g}% of ordinary rows exceed it.",
        ]
        if cells := int(self.gaps.sum()):
            gappy, empty = (
                np.count_nonzero(self.gaps),
                np.sum(self.gaps == self._rows.profile.n_columns),
            )
            whole = f", of which {empty:,} with no value at all" if empty else ""
            rows = f"{counted(int(gappy), 'row')}{whole}"
            lines.append(f"Missing, and so not checked: {counted(cells, 'cell')} in {rows}.")
        return lines

    def _parts(self) -> list[str | Table]:
        return ["\n".join(self.verdict()), *([self.causes] if self.flagged.any() else [])]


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
    _frozen: LinearModel
    """With the limits. Nothing that is done to `model` can change it."""
    training: Check | None = None

    @property
    def _limits(self) -> Limits:
        assert self._frozen.limits is not None
        return self._frozen.limits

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
            return Check.of(self._frozen, rows_for(self._frozen, X), data=X)

    def _chart_input(self, data: Any) -> Any:
        return self.model._chart_input(data)

    def _predictions(self, data: Any) -> Any:
        return self.model._predictions(data)

    def _model(self) -> LinearModel:
        return self._frozen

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
    fitted = linear_model_of(model, "monitor", X)
    with budget_of(X), serial_blas():
        rows = training_rows(fitted, X, sample_weight)
        calibration = Calibration(fitted, rows, alpha)
        frozen = copy.deepcopy(replace(fitted, limits=calibration.new()))
        estimator = copy.deepcopy(model.model if isinstance(model, Monitor) else model)
        return Monitor(estimator, frozen, Check.of(frozen, rows, calibration.own(), X))
