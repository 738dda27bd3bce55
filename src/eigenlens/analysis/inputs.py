"""The model and the data that a question is about."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eigenlens.analysis.table import Table
from eigenlens.arrays import Array
from eigenlens.data.inputs.containers import as_rows, with_nan
from eigenlens.data.inputs.names import by_numbers, is_counting
from eigenlens.data.inputs.source import Source
from eigenlens.data.rows import Rows
from eigenlens.errors import InputError, InputTypeError
from eigenlens.model import Model
from eigenlens.model.linear import LinearModel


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
class RowLabels:
    """How the tables about some data are labelled."""

    rows: Any
    library: str | None
    name: str = "row"

    @classmethod
    def of(cls, data: Any, count: int) -> RowLabels:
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
                        names[at] = data.row_name(at)
                    return cls(names, None, column.name)
        return cls(range(count), library)

    def chosen(self, places: Array) -> RowLabels:
        if hasattr(self.rows, "take"):
            return replace(self, rows=self.rows.take(places))
        return replace(self, rows=[self.rows[at] for at in places.tolist()])

    def by_row(self, values: Array, columns: Sequence[str], title: str) -> Table:
        return Table(values, self.rows, columns, title, self.name, self.library)


def model_of(estimator: Any, data: Any = None) -> Model:
    """A fitted estimator's model. One that has no names takes those of a pandas frame."""
    if not hasattr(type(estimator), "_model"):
        library = type(estimator).__module__.partition(".")[0]
        raise InputTypeError(
            f"The first argument must be a fitted eigenlens model, not {library}'s "
            f"{type(estimator).__name__}."
        )
    model: Model = estimator._model()
    schema = model.schema
    unnamed = schema.columns is None and is_counting(schema.numbers or ())
    if unnamed and library_of(data) == "pandas" and data.ndim == 2:
        labels = tuple(by_numbers(data, schema.numbers).columns)
        if len(set(labels)) == len(labels) == model.shape[1] and labels == tuple(data.columns):
            return replace(model, schema=replace(schema, numbers=labels))
    return model


def linear_model_of(estimator: Any, asker: str, data: Any = None) -> LinearModel:
    fitted = hasattr(type(estimator), "_model")
    if not fitted or (model := model_of(estimator, data).as_linear_model) is None:
        raise InputTypeError(
            f"{asker} takes one of eigenlens's models of principal axes, such as PCA. It was given "
            f"{type(estimator).__module__.partition('.')[0]}'s {type(estimator).__name__}."
        )
    return model


def rows_for(model: Model, data: Any, weights: Any = None) -> Rows:
    """The data's rows, with the model's columns in the model's order."""
    schema, width = model.schema, model.shape[1]
    rows = given_rows(by_numbers(data, schema.numbers), weights, schema.columns)
    if rows.profile.n_columns != width:
        raise InputError(
            f"X has {rows.profile.n_columns:,} columns, and the model has {width:,}. "
            "Pass the columns that were fitted."
        )
    return rows


def training_rows(model: Model, data: Any, weights: Any = None) -> Rows:
    """`rows_for`, provided that they are those that the model was fitted on."""
    rows = rows_for(model, data, weights)
    if found := model.mismatch(rows, in_part=True):
        raise InputError(f"{found}. Pass the training data, with any weights that it had.")
    return rows


def variance_table(
    variances: Array, shares: Array, names: Sequence[str], library: str | None
) -> Table:
    values = np.column_stack([variances, 100 * shares, 100 * shares.cumsum()])
    columns = "variance", "percent", "cumulative"
    return Table(values, names, columns, "Variance", "component", library)


def ratio(top: Array, bottom: Array) -> Array:
    """With 0 where there is nothing to divide by."""
    return np.asarray(top / np.where(bottom > 0, bottom, np.inf))
