"""The model and the data that a question is about."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from eigenlens.analysis.table import Table
from eigenlens.arrays import Array
from eigenlens.data.containers import as_rows, with_nan
from eigenlens.data.names import by_numbers, listed
from eigenlens.data.observed import has_gaps
from eigenlens.data.rows import Rows
from eigenlens.data.source import Source
from eigenlens.errors import InputError, InputTypeError
from eigenlens.methods.model import Fitted, Model
from eigenlens.methods.placement import Placement
from eigenlens.methods.refit import Refit

_FOREIGN_SPREAD = 3


def library_of(data: Any) -> str | None:
    """The dataframe library that the data belongs to, if any."""
    if isinstance(data, Table):
        return data.library
    library = type(data).__module__.partition(".")[0]
    return library if library in ("pandas", "polars", "pyarrow") else None


def given_rows(data: Any, weights: Any = None, columns: Sequence[str] | None = None) -> Rows:
    """`as_rows`, which here takes gaps, and names what an analyst may have passed instead."""
    if isinstance(data, str | os.PathLike):
        raise InputTypeError("X must be the data, and not its path. Pass eigenlens.read(path).")
    if hasattr(type(data), "_model"):
        raise InputTypeError("X must be the data, and not a model.")
    if type(data).__module__.startswith("pandas") and data.ndim == 1:
        raise InputTypeError("X is a series. For one row, pass frame.iloc[[i]] or frame.loc[[i]].")
    return as_rows(with_nan(data), weights, columns)


@dataclass(frozen=True)
class Labels:
    """How the tables about some data are labelled."""

    rows: Any
    library: str | None
    name: str = "row"

    @classmethod
    def of(cls, data: Any, count: int) -> Labels:
        library = library_of(data)
        if isinstance(data, Table):
            return cls(data.index, library, data.index_name)
        if library == "pandas":
            return cls(data.index, library, str(data.index.name or "row"))
        if type(data) is Source and data.label_names and not data.streamed:
            assert data.labels is not None
            for column in data.labels.lazy().collect().iter_columns():
                if column.drop_nulls().n_unique() == column.count() > count / 2:
                    names = column.to_list()
                    for at in column.is_null().arg_true():
                        names[at] = (
                            f"row index {at}" if data.places is None else data.places.name(at)
                        )
                    return cls(names, None, column.name)
        return cls(range(count), library)

    def chosen(self, places: Array) -> Labels:
        if hasattr(self.rows, "take"):
            return replace(self, rows=self.rows.take(places))
        return replace(self, rows=[self.rows[at] for at in places.tolist()])

    def by_row(self, values: Array, columns: Sequence[str], title: str) -> Table:
        return Table(values, self.rows, columns, title, self.name, self.library)


def numbered_columns(data: Any) -> tuple[Any, ...] | None:
    """A pandas frame's labels if they are years or wavelengths, say."""
    if type(data).__module__.partition(".")[0] != "pandas" or not hasattr(data, "columns"):
        return None
    labels = tuple(data.columns)
    return labels if data.columns.is_unique and labels != tuple(range(len(labels))) else None


def rows_for(
    model: Fitted, data: Any, weights: Any = None, numbered: tuple[Any, ...] | None = None
) -> Rows:
    """The data's rows, with the model's columns in the model's order."""
    if numbered and (given := numbered_columns(data)) and given != numbered:
        if missing := [str(label) for label in numbered if label not in given]:
            raise InputError(f"X lacks the columns {listed(missing)}, which were fitted.")
        data = data[list(numbered)]
    rows, width = (
        given_rows(by_numbers(data, model.numbers), weights, model.columns),
        model.shape[1],
    )
    if rows.profile.n_columns != width:
        raise InputError(
            f"X has {rows.profile.n_columns:,} columns, and the model has {width:,}. "
            "Pass the columns that were fitted."
        )
    return rows


@dataclass(frozen=True)
class Subject:
    model: Model
    unstored_missing: bool
    numbered: tuple[Any, ...] | None = None
    """The first data's labels, for a model that has no names of its own."""

    @classmethod
    def of(cls, estimator: Any, asker: str, data: Any = None) -> Subject:
        model = estimator._model() if hasattr(type(estimator), "_model") else None
        if not isinstance(model, Model):
            raise InputTypeError(
                f"{asker} takes one of eigenlens's models of principal axes: PCA, IncrementalPCA, "
                f"TruncatedSVD, ProbabilisticPCA or HebbianPCA. It was given "
                f"{type(estimator).__module__.partition('.')[0]}'s {type(estimator).__name__}."
            )
        numbered = None if model.columns else numbered_columns(by_numbers(data, model.numbers))
        return cls(model, getattr(estimator, "unstored", None) == "missing", numbered)

    def rows(self, data: Any, weights: Any = None) -> Rows:
        """With the model's columns, matched by name."""
        return rows_for(self.model, data, weights, self.numbered)

    def training_rows(self, data: Any, weights: Any = None) -> Rows:
        """`rows`, provided that they could be those that the model was fitted on."""
        rows = self.rows(data, weights)
        if found := self.foreign(rows):
            raise InputError(f"{found}. Pass the training data.")
        return rows

    def foreign(self, rows: Rows) -> str | None:
        """What shows that these are not the training rows, if anything does."""
        count, model = rows.profile.n_rows, self.model
        # A network may have been shown the same rows many times.
        if count != model.n_samples and model.certificate.solver != "hebbian":
            return f"X has {count:,} rows, and the model was fitted on {model.n_samples:,}"
        if (spread := self.placement(rows).spread(rows)) > _FOREIGN_SPREAD:
            return f"The scores of X have {spread:.3g} times the variance that the model found"
        return None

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

    @cached_property
    def variables(self) -> list[str]:
        return list(map(str, self.numbered or self.model.variable_names()))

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
