"""What is known of some rows beside their values: their labels, and a name for each."""

from __future__ import annotations

import operator
import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np

from eigenlens.analysis.inputs import library_of
from eigenlens.analysis.side_columns import columns_of, values_of
from eigenlens.arrays import Array
from eigenlens.charts.colours import Colouring, as_dates, as_numbers, is_gap
from eigenlens.charts.report_data import ReportData
from eigenlens.data.inputs.frames import column_labels, is_frame
from eigenlens.data.inputs.source import Source
from eigenlens.data.profile import Profile

_MOST_COLUMNS, _MOST_COLOURS = 12, 30
_NAMES = ("cluster", "person", "recognised as", "label")  # Labels, even where they are numerals.
_ID = re.compile(r"(?i:(^|[\W_])id)$|[a-z](Id|ID)$")


def _carried(report_data: ReportData, indices: Array) -> dict[str, Array]:
    """The data's own columns that are not variables."""
    data, fitted = report_data.data, report_data.own.model.schema.columns
    if type(data) is Source and data.labels is not None and data.label_names:
        import polars as pl

        labels = data.labels.lazy().select(pl.all().gather(indices)).collect()
        return {column.name: values_of(column) for column in labels.iter_columns()}
    if fitted is None or not is_frame(data) or library_of(data) is None:
        return {}
    variables = set(fitted)
    others = [at for at, name in enumerate(column_labels(data)) if str(name) not in variables]
    others = others[:_MOST_COLUMNS]
    if library_of(data) == "pandas":
        return {str(data.columns[at]): values_of(data.iloc[indices, at]) for at in others}
    frame = nw.from_native(data, eager_only=True)
    return {frame.columns[at]: values_of(frame[:, at][indices.tolist()]) for at in others}


def _could_name(name: str, column: Array) -> bool:
    """Text; dates with no gaps; or whole numbers that are called ids, or that count the rows."""
    if (dates := as_dates(column)) is not None:
        return not np.isnat(dates).any()
    if (numbers := as_numbers(column)) is None:
        return True
    counting = bool(_ID.search(name)) or bool((np.diff(numbers) > 0).all())
    return counting and not (numbers % 1).any()


def _names(column: Array, places: list[str]) -> list[str]:
    """A row that has no name goes by its place."""
    return [at if is_gap(name) else str(name) for name, at in zip(column, places, strict=True)]


@dataclass(frozen=True)
class ShownRows:
    profile: Profile
    indices: Array
    ids: list[str]
    named: bool
    """Whether the ids are the rows' own names, rather than their places."""
    columns: dict[str, Array]

    @classmethod
    def of(cls, report_data: ReportData, *more: Any) -> ShownRows:
        """Of the rows that are shown. Each of `more` adds columns, by name or by value."""
        indices, data, profile = (
            report_data.sample.indices,
            report_data.data,
            report_data.rows.profile,
        )
        in_data = profile.given_indices(indices)
        columns = _carried(report_data, in_data)
        for given in (each for each in more if each is not None):
            added = columns_of(given, data, profile.n_given, "label")
            columns = {name: column[in_data] for name, column in added.items()} | {
                name: column for name, column in columns.items() if name not in added
            }
        columns = {n: c for n, c in columns.items() if all(isinstance(i, Hashable) for i in c)}
        places = profile.rows(indices)
        if library_of(data) == "pandas":
            if data.index.dtype.kind not in "iu":
                index = data.index[in_data].to_flat_index()
                names = _names(index.to_numpy(object, na_value=None), places)
                return cls(profile, indices, names, True, columns)
            places = [f"index {label}" for label in data.index[in_data]]
        for name, column in columns.items():
            if _could_name(name, column):
                ids = _names(column.astype(str) if column.dtype.kind == "M" else column, places)
                if len(set(ids)) == len(ids) > 2 * sum(map(operator.eq, ids, places)):
                    return cls(
                        profile, indices, ids, True, {n: c for n, c in columns.items() if n != name}
                    )
        return cls(profile, indices, places, False, dict(list(columns.items())[:_MOST_COLUMNS]))

    def name(self, index: int) -> str:
        """Of the row at this index of the whole data."""
        at = min(int(np.searchsorted(self.indices, index)), len(self.indices) - 1)
        return self.ids[at] if self.indices[at] == index else self.profile.row(int(index))


def colour_column(report_data: ReportData, color: Any) -> tuple[str, Array, bool | None]:
    """A column of the shown rows, given by name or by value, and whether it is a variable."""
    profile = report_data.rows.profile
    found = columns_of(color, report_data.data, profile.n_given, "color")
    name, column = next(iter(found.items()))
    variable = isinstance(color, str) and name in report_data.own.variables
    return (
        "" if name == "color" else name,
        np.asarray(column)[profile.given_indices(report_data.sample.indices)],
        variable or None,
    )


def colourings_of(report_data: ReportData, tags: ShownRows) -> list[Colouring]:
    """The labels, with the one that best explains the picture first; then the variables."""
    sample, parts = report_data.sample, report_data.own
    labels = [
        Colouring.of(name, column, False if name in _NAMES and column.dtype.kind in "OU" else None)
        for name, column in tags.columns.items()
    ]
    labels = [
        each
        for each in labels
        if not each.groups or (len(each.groups) > 1 and np.bincount(each.values).max() > 1)
    ]

    def explained(colouring: Colouring) -> float:
        scores = sample.scores[:, :2]
        if not colouring.groups:
            return float(np.sum(colouring.correlations(scores, sample.typical) ** 2))
        return float(colouring.separation(scores, sample.typical)[0].sum())

    found = sorted(labels, key=explained, reverse=True)
    if len(parts.variables) <= _MOST_COLOURS and parts.kind == "table":
        values = zip(parts.variables, report_data.values_at(sample.indices).T, strict=True)
        found += [
            replace(Colouring.of(name, column, True), is_label=False) for name, column in values
        ]
    order = report_data.rows.profile.given_indices(sample.indices).astype(float)
    return [*found, Colouring("Row order", order, is_label=False)]
