"""The numbers and column names of a pandas, polars or pyarrow table."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_polars_dataframe

from eigenlens.arrays import DOUBLE, Array, DType
from eigenlens.data import digits
from eigenlens.errors import InputError, InputTypeError
from eigenlens.runtime import memory


def frame_values(
    native: Any, columns: Sequence[str] | None
) -> tuple[Any, tuple[str, ...] | None, Array | None]:
    """A table's values, its names if they are text, and its columns' rounding units if mixed.

    Anything that is not a table comes back as it is.
    """
    pandas, polars = is_pandas_dataframe(native), is_polars_dataframe(native)
    if not (pandas or polars):
        if isinstance(native, nw.LazyFrame) or nw.dependencies.is_polars_lazyframe(native):
            raise InputTypeError("A lazy frame has no values yet. Call collect() on it first.")
        if not is_frame(native):
            return native, None, None
    labels = column_labels(native)
    names = None
    if columns is not None and labels == list(columns):
        names = tuple(labels)
    elif any(isinstance(label, str) for label in labels):
        names = tuple(labels if polars else map(str, labels))
        if len(set(names)) < len(names):
            twice = Counter(names).most_common(1)[0][0]
            raise InputError(f'More than one column is named "{twice}". Rename or drop one.')
        if columns is not None and names != tuple(columns):
            order = _positions(names, columns)
            native = (
                native.iloc[:, order] if pandas else nw.from_native(native)[:, order].to_native()
            )
            names = tuple(columns)
    if not labels:
        return np.empty((len(native), 0)), None, None
    kinds: list[Any] = native.dtypes.tolist() if pandas else native.dtypes if polars else [None]
    if polars:
        kinds = list(map(_polars_kinds().get, map(type, kinds)))
    alike = len(set(kinds)) == 1
    plain = all(
        isinstance(k, np.dtype) and k.kind in "fiub" for k in (kinds[:1] if alike else kinds)
    )
    if not (alike and plain and pandas):  # Those are one array already.
        if pandas and all(getattr(kind, "fill_value", None) == 0 for kind in kinds):
            return native.sparse.to_coo(), names, None
        way_out = "Pass a SciPy sparse matrix or a memmap."
        memory.require(8 * len(native) * len(labels), "Joining the columns", way_out)
    if plain:  # The library joins such columns far faster than a loop over them would.
        if alike:
            values = native.to_numpy()
            return values, names, _resolutions(kinds[:1], values.dtype, len(kinds))
        values = native.to_numpy(np.result_type(*set(kinds))) if pandas else native.to_numpy()
        long = {kind for kind in set(kinds) if digits.is_long(kind)}
        places = [at for at, kind in enumerate(kinds) if kind in long]
        if values.dtype != DOUBLE or not any(digits.exceeds_double(values[:, at]) for at in places):
            return values, names, _resolutions(kinds, values.dtype, len(kinds))

    if pandas:
        native = native.set_axis(names or [str(index) for index in range(len(labels))], axis=1)
    frame = nw.from_native(native, eager_only=True)
    parts = [_numbers(series) for series in frame.iter_columns()]
    dtype = np.result_type(*{part.dtype for part in parts})
    for name, part in zip(frame.columns, parts, strict=True):
        if dtype.kind == "f" and digits.is_long(part.dtype) and digits.exceeds_double(part):
            if columns is None:
                digits.check_joinable(name, part[part == part])
            dtype = digits.EXTENDED
    values = np.empty((len(frame), len(parts)), dtype, order="F")
    for index, part in enumerate(parts):
        values[:, index] = part
    return values, names, _resolutions([part.dtype for part in parts], dtype, len(parts))


def _resolutions(kinds: Sequence[DType], joined: DType, width: int) -> Array | None:
    """The columns' own rounding units, unless all are that of the `joined` dtype."""
    units = {kind: digits.resolution(kind) for kind in set(kinds)}
    if set(units.values()) == {digits.resolution(joined)}:
        return None
    return np.resize([units[kind] for kind in kinds], width)


@cache
def _polars_kinds() -> dict[Any, DType]:
    import polars as pl

    names = [f"{kind}{bits}" for kind in ("Int", "UInt") for bits in (8, 16, 32, 64)]
    return {getattr(pl, name): np.dtype(name.lower()) for name in (*names, "Float32", "Float64")}


def column_labels(native: Any) -> list[Any]:
    if is_pandas_dataframe(native):
        return list(native.columns.tolist())
    return list(getattr(native, "column_names", None) or native.columns)


def filled_frame(native: Any, names: Sequence[str] | None, values: Array, everywhere: bool) -> Any:
    """A copy of a table with `values` in the gaps of the columns `names`, or else of all.

    Other columns, and those with no gaps unless `everywhere`, stay exactly as they are.
    """
    labels = native.columns if nw.dependencies.is_pandas_dataframe(native) else None
    if labels is not None:
        native = native.set_axis(
            [str(label if names else at) for at, label in enumerate(labels)], axis=1
        )
    frame, filled = nw.from_native(native, eager_only=True), []
    for name, column in zip(names or frame.columns, values.T, strict=True):
        series = frame.get_column(name)
        if everywhere or np.isnan(given := _numbers(series)).any():
            if not everywhere and (whole := digits.whole_dtype(given)) is not None:
                column = digits.filled_whole(given, column, whole)
            new = nw.new_series(name, np.ascontiguousarray(column), backend=frame.implementation)
            filled.append(new.cast(nw.Float32) if series.dtype == nw.Float32 else new)
    result = frame.with_columns(*filled).to_native() if filled else frame.to_native()
    return result if labels is None else result.set_axis(labels, axis=1).copy()


def aligned(column: Any, data: Any, title: str) -> Any:
    """A pandas series in the order of a pandas frame's rows. Anything else goes by position."""
    series = column.to_native() if isinstance(column, nw.Series) else column
    if not (nw.dependencies.is_pandas_series(series) and is_pandas_dataframe(data)):
        return column
    if series.index.equals(data.index):
        return series
    if series.index.is_unique and data.index.isin(series.index).all():
        return series.reindex(data.index)
    raise InputError(
        f"The index of {title} does not match that of X. To match by position, pass its to_numpy()."
    )


def is_frame(data: Any) -> bool:
    return bool(nw.dependencies.is_into_dataframe(data))


def _positions(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Where each wanted column stands. Columns that were not fitted are passed over."""
    position = {name: index for index, name in enumerate(names)}
    if missing := [name for name in wanted if name not in position]:
        unseen = sorted(set(names) - set(wanted))
        raise InputError(
            "The feature names should match those that were passed during fit.\n"
            + (f"Feature names unseen at fit time:\n{_listed(unseen)}" if unseen else "")
            + f"Feature names seen at fit time, yet now missing:\n{_listed(missing)}"
            + "Add or rename those columns; their order does not matter."
        )
    return [position[name] for name in wanted]


def _listed(names: Sequence[str]) -> str:
    return "".join(f"- {name}\n" for name in (names if len(names) <= 10 else [*names[:10], "..."]))


def _numbers(series: Any) -> Array:
    """A column as a NumPy array, with NaN for its gaps."""
    dtype = series.dtype
    if dtype.is_temporal() or dtype.is_nested():
        raise InputTypeError(
            f'Column "{series.name}" holds {dtype} values, not numbers. '
            "Drop it, or encode it as numbers."
        )
    wide_integers = dtype in (nw.Int128, nw.UInt128)
    values: Array = np.array(series.to_list(), object) if wide_integers else series.to_numpy()
    if values.dtype.kind == "c":
        raise InputError(f'Complex data not supported: column "{series.name}". Split it in two.')
    if dtype in (nw.Int64, nw.UInt64) and values.dtype == DOUBLE and digits.exceeds_double(values):
        whole = series.fill_null(0).to_numpy().astype(digits.EXTENDED)
        return np.where(np.isnan(values), np.nan, whole)
    if values.dtype.kind in "fiub":
        return values
    try:
        values = np.where(series.is_null().to_numpy(), np.nan, values.astype(object, copy=False))
        return digits.as_floats(values)
    except (TypeError, ValueError) as error:
        raise InputTypeError(
            f'Column "{series.name}" is not numeric ({error}). Drop it, or encode it as numbers.'
        ) from error
