"""From whatever the user passes to `Rows`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from eigenlens.arrays import DOUBLE, Array, result_dtype
from eigenlens.data.digits import EXTENDED, as_floats, exceeds_double, is_long
from eigenlens.data.faults import missing_values
from eigenlens.data.inputs.source import Source
from eigenlens.data.inputs.weights import Frequencies, checked_weights
from eigenlens.data.matrices import compressed, is_dense
from eigenlens.data.profile import Profile
from eigenlens.data.rows import ResidentRows, Rows
from eigenlens.data.rows.stored import Stored
from eigenlens.data.rows.streamed import StreamedRows
from eigenlens.errors import InputError, InputTypeError
from eigenlens.runtime import costs, memory

if TYPE_CHECKING:
    from eigenlens.data.rows.dask import DaskRows

_NO_BUDGET = nullcontext()


def as_rows(
    data: Any, weights: Any = None, columns: Sequence[str] | None = None, lazy: bool = False
) -> Rows:
    """Wrap an array, a sparse matrix, a dataframe or a `Source`, without copying an array.

    Named columns are put in the order of `columns`, where that is given. With `lazy`, a Dask
    collection is not even counted, and its rows serve only for a lazy result.
    """
    if weights is None:
        return _unweighted_rows(data, columns, lazy)
    if isinstance(data, np.ma.MaskedArray):  # Its gaps may all lie in rows of weight 0.
        data = with_nan(data)
    rows = _unweighted_rows(data, columns, lazy)
    if frequencies := isinstance(weights, Frequencies):
        weights = weights.counts
    if hasattr(type(data), "columns"):
        from eigenlens.data.inputs.frames import aligned

        weights = aligned(weights, data, "sample_weight")
    rows.profile = replace(rows.profile, frequencies=frequencies)
    return rows.weighted(checked_weights(on_host(weights), rows.profile.n_rows, frequencies))


def _unweighted_rows(data: Any, columns: Sequence[str] | None, lazy: bool) -> Rows:
    names = resolution = places = None
    sparse = on_disk = False
    if type(data) is Source:
        source = data.arranged(columns)
        data, names, resolution = source.values, source.columns, source.resolutions
        places = source.places
        if type(data) is Stored:
            return streamed_rows(source)
    if type(data) is not np.ndarray:
        if hasattr(type(data), "__dask_graph__"):
            return _dask_rows(data, columns, lazy)
        if is_on_device(data):
            return _device_rows(data)
        on_disk = isinstance(data, np.memmap)
        if hasattr(type(data), "columns"):
            from eigenlens.data.inputs.frames import frame_values

            data, names, resolution = frame_values(data, columns)
        # Data of a library that is not imported cannot exist, so none is imported to ask.
        sparse = "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(data)
    matrix: Any = data if sparse else _array(data)
    _check_shape(matrix.shape)
    if sparse:
        matrix = compressed(matrix)
    profile = Profile(
        matrix.shape[0],
        matrix.shape[1],
        matrix.dtype,
        matrix.size,
        sparse,
        on_disk=on_disk,
        names=names,
        resolutions=resolution,
        places=places,
    )
    if type(data) is not np.ndarray and isinstance(data, np.ma.MaskedArray):
        _check_mask(np.ma.getmaskarray(data), profile)
    if matrix.dtype.kind not in "fiub" or (matrix.dtype.itemsize > 8 and _is_double(matrix)):
        matrix = _numbers(matrix, profile)
        profile = replace(profile, dtype=matrix.dtype)
    return ResidentRows(matrix, profile)


def budget_of(data: Any) -> AbstractContextManager[None]:
    """Holds work to the memory that the data was read with."""
    return memory.within(data.budget) if type(data) is Source else _NO_BUDGET


def streamed_rows(source: Source) -> StreamedRows:
    """A source's rows piece by piece, whether they are on disk or in memory."""
    return StreamedRows(*_stored(source))


def cluster_rows(source: Source, client: Any) -> DaskRows:
    """A source's rows on the workers of a Dask client."""
    from eigenlens.data.rows.dask import DaskRows

    return DaskRows.of_stored(*_stored(source), client)


def _stored(source: Source) -> tuple[Stored, Profile]:
    stored = source.values
    if type(stored) is not Stored:
        resident = as_rows(source)
        assert isinstance(resident, ResidentRows)
        stored = Stored.over(resident.matrix)
    if stored.dtype.kind not in "fiub":
        raise InputTypeError(f"Data of dtype {stored.dtype} cannot be streamed. Save it as floats.")
    return stored, Profile(
        *stored.shape,
        stored.dtype,
        stored.entries,
        stored.sparse,
        on_disk=True,
        names=source.columns,
        resolutions=source.resolutions,
        places=source.places,
        pass_seconds=stored.nbytes * costs.FILE_BYTE,
    )


def _dask_rows(data: Any, columns: Sequence[str] | None, lazy: bool) -> Rows:
    from eigenlens.data.rows.dask import DaskRows

    rows = DaskRows.of_collection(data, columns)
    if lazy:
        return rows
    rows = rows.counted()
    _check_shape((rows.profile.n_rows, rows.profile.n_columns))
    return rows


def is_on_device(data: Any) -> bool:
    kind = type(data)
    if isinstance(data, np.ndarray | np.generic) or not hasattr(kind, "__dlpack__"):
        return False
    from array_api_compat import is_array_api_obj, is_jax_array

    return bool(is_array_api_obj(data) and not is_jax_array(data))  # JAX's cannot be written to.


def on_host(data: Any) -> Any:
    """The data, as a NumPy array if it lay on a device."""
    if type(data) is np.ndarray or not is_on_device(data):
        return data
    from eigenlens.data.rows.device import to_host

    return to_host(data)


def with_nan(data: Any) -> Any:
    """The data on the host, with NaN in place of any masked cells."""
    if not isinstance(data, np.ma.MaskedArray) or not np.ma.is_masked(data):
        return on_host(data)
    return np.ma.filled(
        data.astype(EXTENDED if is_long(data.dtype) else result_dtype(data.dtype)), np.nan
    )


def _device_rows(data: Any) -> Rows:
    from eigenlens.data.rows.device import DeviceRows, described

    _check_shape(tuple(data.shape))
    return DeviceRows(*described(data))


def _array(data: Any) -> Array:
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise InputError(f"The rows of the data must all have the same length: {error}") from error
    rounded = isinstance(data, list | tuple) and array.dtype == DOUBLE and exceeds_double(array)
    return as_floats(data) if rounded else array


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        way_out = (
            "X.reshape(len(X), -1) to make one row of each item"
            if len(shape) > 2
            else "X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row"
        )
        raise InputError(
            f"Expected a 2D array of rows and columns, got shape {shape}. "
            f"Reshape your data: use {way_out}."
        )
    if 0 in shape:
        raise InputError(
            f"The data is empty: it has 0 {'feature' if shape[0] else 'sample'}(s) "
            f"(shape={shape}) while a minimum of 1 is required."
        )


def _check_mask(mask: Array, profile: Profile) -> None:
    if mask.any():
        column = int(mask.any(axis=0).argmax())
        gaps = np.flatnonzero(mask[:, column])
        raise missing_values(profile, column, len(gaps), int(gaps[0]), "masked")


def _is_double(matrix: Any) -> bool:
    """Whether long doubles are to become float64: dense ones stay if they have digits to lose."""
    with np.errstate(over="ignore"):
        return not is_dense(matrix) or np.array_equal(matrix, matrix.astype(DOUBLE), equal_nan=True)


def _numbers(matrix: Any, profile: Profile) -> Any:
    """Objects, numerals or long doubles as floats."""
    if matrix.dtype.kind == "c":
        raise InputError(
            "Complex data not supported. Pass the real and imaginary parts as separate columns."
        )
    if matrix.dtype.kind not in "fOUST":
        raise InputTypeError(f"Data of dtype {matrix.dtype} is not numeric. Convert it to numbers.")
    try:
        return as_floats(matrix) if matrix.dtype == object else matrix.astype(DOUBLE)
    except (TypeError, ValueError) as error:
        for (row, column), cell in np.ndenumerate(matrix):
            try:
                float(np.nan if cell is None else cell)
            except (TypeError, ValueError):
                raise InputTypeError(
                    f"{profile.column(column)} is not numeric at row index {row} ({error}). "
                    "Drop the column, or encode it as numbers."
                ) from error
        raise
