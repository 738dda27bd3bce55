"""Columns that stand beside the data, such as labels and supplementary variables."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np

from eigenlens.arrays import Array
from eigenlens.data.inputs.frames import aligned, is_frame
from eigenlens.data.inputs.names import positions
from eigenlens.data.inputs.source import Source
from eigenlens.data.matrices import dense
from eigenlens.errors import InputError


def values_of(column: Any) -> Array:
    """With None or NaN for the gaps of any library."""
    series = nw.from_native(column, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        return np.asarray(column, object if isinstance(column, list | tuple) else None)
    if not series.null_count():
        return series.to_numpy()
    values = np.array(series.to_list(), object)
    values[series.is_null().to_numpy()] = None
    return values


def _named(data: Any, names: list[str], role: str) -> dict[str, Any]:
    asker = f"The {role} option"
    if is_frame(data):
        frame = nw.from_native(data, eager_only=True)
        found = positions(list(map(str, frame.columns)), names, asker)
        return {n: frame.get_column(frame.columns[at]) for n, at in zip(names, found, strict=True)}
    if type(data) is not Source:
        raise InputError(f"X has no named columns. Give the {role} values themselves.")
    labels, columns = data.label_names, dict[str, Any]()
    for name, at in zip(
        names, positions([*labels, *(data.columns or ())], names, asker), strict=True
    ):
        if data.labels is not None and at < len(labels):
            columns[name] = data.labels.lazy().collect().to_series(at)
        elif data.streamed:
            raise InputError(
                f'A streamed table gives only its labels. Read it with label="{name}".'
            )
        else:
            columns[name] = dense(data.values[:, [at - len(labels)]])[:, 0]
    return columns


def columns_of(given: Any, data: Any, count: int, role: str = "supplementary") -> dict[str, Array]:
    """Columns that are given by name or by value, with a value for each of the data's rows."""
    stem = "extra" if role == "supplementary" else role
    listed = isinstance(given, list | tuple) and len(given) != count
    if isinstance(given, str) or (listed and all(isinstance(name, str) for name in given)):
        given = _named(data, [given] if isinstance(given, str) else list(given), role)
    elif is_frame(given):
        given = nw.from_native(given, eager_only=True).to_dict()
    elif not isinstance(given, Mapping) and np.ndim(given) == 2:
        given = {f"{stem}{index}": column for index, column in enumerate(np.asarray(given).T)}
    elif not isinstance(given, Mapping):
        given = {getattr(given, "name", None) or stem: given}
    columns = {
        str(name): values_of(aligned(column, data, f'the {role} column "{name}"'))
        for name, column in given.items()
    }
    if not columns:
        raise InputError(f"No {role} column was given. Name one, or pass None.")
    for name, column in columns.items():
        if column.shape != (count,):
            raise InputError(
                f'The {role} column "{name}" has {column.size:,} values, and needs one for '
                f"each of the {count:,} rows."
            )
    return columns
