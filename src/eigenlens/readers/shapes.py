"""From an array of any shape to rows and columns."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from eigenlens.arrays import Array, DType
from eigenlens.data.inputs.source import Source
from eigenlens.data.matrices import compressed
from eigenlens.data.rows.stored import Stored, dense_spans, spans_of
from eigenlens.errors import InputError
from eigenlens.readers.options import ReadOptions
from eigenlens.runtime import memory

ARRAY_OPTIONS = ("transpose", "feature_axis")
WAY_TO_STREAM = "Save it as .npy, as .h5ad or as a folder of .npz shards, which are streamed."


@dataclass(frozen=True)
class Sliced:
    """An array on disk that can be loaded a stretch of its first axis at a time."""

    shape: tuple[int, ...]
    dtype: DType
    load: Callable[[slice], Array]
    decoded: bool
    piece_bytes: int | None = None
    """The size of a stretch, where less is better than the budget allows."""

    def stored(self, axis: int | None = None) -> Stored:
        """With its variables along `axis`, which is not the first, or else along all the others."""
        item = math.prod(self.shape[1:])
        width = item if axis is None else self.shape[axis]
        slabs = dense_spans((self.shape[0], item), self.dtype, self.piece_bytes)
        spans = spans_of((slab.stop - slab.start) * (item // width) for slab in slabs)
        loaders = [partial(_rows_of_slab, self.load, slab, axis, width) for slab in slabs]
        entries = self.shape[0] * item
        return Stored(
            spans, loaders, width, self.dtype, entries, portable=True, decoded=self.decoded
        )


def _rows_of_slab(
    load: Callable[[slice], Array], slab: slice, axis: int | None, width: int
) -> Array:
    values = np.asarray(load(slab))
    return (values if axis is None else np.moveaxis(values, axis, -1)).reshape(-1, width)


def array_source(array: Any, options: ReadOptions) -> Source:
    """One row for each item along the first axis, unless the options name the variables' axis."""
    shape, axis = tuple(map(int, array.shape)), options.feature_axis
    sides = " x ".join(map(str, shape))
    if len(shape) < 2 or 0 in shape:
        raise InputError(f"Its array has shape {shape}, and so is not rows and columns of data.")
    if options.transpose:
        if len(shape) > 2 or axis is not None:
            raise InputError(
                f"Its array is {sides}. Name the axis of the variables with --feature-axis alone."
            )
        axis = 0
    if axis is None:
        if len(shape) == 2:
            return Source(array.stored() if isinstance(array, Sliced) else array)
        note = f"Read as: a {sides} array, one flattened item to a row"
        return Source(_flat(array, shape[0]), item_shape=shape[1:], notes=(note,))
    if not -len(shape) <= axis < len(shape):
        raise InputError(f"Its array is {sides}: --feature-axis runs from 0 to {len(shape) - 1}.")
    axis %= len(shape)
    if isinstance(array, Sliced):
        values = array.stored(axis) if axis else array.stored().T
    elif len(shape) == 2:
        values = array if axis else array.T
    else:
        values = _flat(np.moveaxis(array, axis, -1), math.prod(shape) // shape[axis])
    note = f"Read as: a {sides} array with its variables along axis {axis}"
    return Source(values, notes=(note,), recording=(shape, axis))


def checked_sparse(matrix: Any) -> Any:
    """A sparse matrix as CSR or CSC. An index out of range would crash the products."""
    memory.require(16 * sum(matrix.shape), "A matrix of its shape", "Check that shape.")
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
        if (np.diff(matrix.indptr) < 0).any():  # SciPy skips this test when there are no entries.
            raise ValueError("its row pointers do not rise")
    return compressed(matrix)


def _flat(array: Any, rows: int) -> Any:
    if isinstance(array, Sliced):
        return array.stored()
    if not array.flags.c_contiguous:
        memory.require(array.nbytes, "Rearranging it", "Save it with one observation to a row.")
    return array.reshape(rows, -1)
