"""The model and the data that a question is about."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenlens.analysis.table import Table
from eigenlens.arrays import Array
from eigenlens.data.containers import as_rows, with_nan
from eigenlens.data.observed import has_gaps
from eigenlens.data.rows import Rows
from eigenlens.data.source import Source
from eigenlens.errors import InputError, InputTypeError
from eigenlens.methods.model import Model
from eigenlens.methods.placement import Placement
from eigenlens.methods.refit import Refit


@dataclass(frozen=True)
class Labels:
    """How the tables about some data are labelled."""

    rows: Sequence[Any]
    library: str | None

    @classmethod
    def of(cls, data: Any, count: int) -> Labels:
        library = type(data).__module__.partition(".")[0]
        if library == "pandas" or isinstance(data, Table):
            return cls(
                data.index, getattr(data, "library", None) if library != "pandas" else library
            )
        if type(data) is Source and data.label_names and not data.streamed:
            assert data.labels is not None
            for column in data.labels.lazy().collect().iter_columns():
                if column.n_unique() == count:
                    return cls(column.to_list(), None)
        return cls(range(count), library if library in ("polars", "pyarrow") else None)

    def by_row(self, values: Array, columns: Sequence[str], title: str) -> Table:
        return Table(values, self.rows, columns, title, "row", self.library)


@dataclass(frozen=True)
class Subject:
    model: Model
    unstored_missing: bool

    @classmethod
    def of(cls, estimator: Any, asker: str) -> Subject:
        model = estimator._model() if hasattr(estimator, "_model") else None
        if not isinstance(model, Model):
            raise InputTypeError(
                f"{asker} takes one of eigenlens's models of principal axes: PCA, IncrementalPCA, "
                f"TruncatedSVD, ProbabilisticPCA or HebbianPCA. It was given "
                f"{type(estimator).__module__.partition('.')[0]}'s {type(estimator).__name__}."
            )
        return cls(model, getattr(estimator, "unstored", None) == "missing")

    def rows(self, data: Any, weights: Any = None) -> Rows:
        """With the model's columns, matched by name."""
        rows, width = as_rows(with_nan(data), weights, self.model.columns), self.model.shape[1]
        if rows.profile.n_columns != width:
            raise InputError(
                f"X has {rows.profile.n_columns:,} columns, and the model has {width:,}. "
                "Pass the columns that were fitted."
            )
        return rows

    def has_gaps(self, rows: Rows) -> bool:
        return has_gaps(rows, self.unstored_missing)

    def refit(self, rows: Rows) -> Refit:
        return Refit(rows, self.model.scaling, self.has_gaps(rows), self.unstored_missing)

    def placement(self, rows: Rows) -> Placement:
        return Placement.of(self.model, rows.profile, self.unstored_missing)

    @property
    def loadings(self) -> Array:
        subspace = self.model.gaussian
        return np.asarray(subspace.axes.T * np.sqrt(subspace.variances))

    @property
    def variables(self) -> list[str]:
        return self.model.variable_names()

    def by_variable(self, values: Array, title: str, library: str | None) -> Table:
        return Table(values, self.variables, self.model.score_names(), title, library=library)


def variance_table(
    variances: Array, shares: Array, names: Sequence[str], library: str | None
) -> Table:
    values = np.column_stack([variances, 100 * shares, 100 * shares.cumsum()])
    columns = "variance", "percent", "cumulative"
    return Table(values, names, columns, "Variance", "component", library)


def ratio(top: Array, bottom: Array) -> Array:
    """With 0 where there is nothing to divide by."""
    return np.asarray(top / np.where(bottom > 0, bottom, np.inf))
