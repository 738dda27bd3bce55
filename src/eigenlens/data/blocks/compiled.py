"""Compiled products of a CSR matrix with a few dense columns. Imported only for large input."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from eigenlens.arrays import Array, DType
from eigenlens.data.blocks.simd import (
    LINE_BYTES,
    aligned_zeros,
    compiled,
    load,
    multiply_add,
    prefetch_line,
    store,
    zeros,
)
from eigenlens.runtime.parallel import checkpoint

# How many entries ahead the matrix is prefetched; the scattered reads confuse the hardware's guess.
_AHEAD = np.uint64(512)
_NO_WEIGHTS = np.empty(0)


@compiled
def _sweep(
    indptr: Array, indices: Array, data: Array, weights: Array, panel: Array, out: Array, back: bool
) -> None:
    """Multiply each row by the panel, less the panel's last row, and store that in `out`.

    With `back`, add the row times that weighted product to `out` instead, while the row is in
    cache, and leave the sum of the products in the last row. Both loops take four entries at a
    time, so that no load waits for the addition or the store before it.
    """
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    total = zero = zeros(panel)
    offset = multiply_add(-1, load(panel, len(panel) - 1), zero)
    for row in range(len(indptr) - 1):
        start, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        at, a, b, c, d = start, offset, zero, zero, zero
        while at + three < stop:
            prefetch_line(data, at + _AHEAD)
            prefetch_line(indices, at + _AHEAD)
            a = multiply_add(data[at], load(panel, indices[at]), a)
            b = multiply_add(data[at + one], load(panel, indices[at + one]), b)
            c = multiply_add(data[at + two], load(panel, indices[at + two]), c)
            d = multiply_add(data[at + three], load(panel, indices[at + three]), d)
            at += four
        for rest in range(at, stop):
            a = multiply_add(data[rest], load(panel, indices[rest]), a)
        scores = multiply_add(1, multiply_add(1, a, b), multiply_add(1, c, d))
        if not back:
            store(out, row, scores)
            continue

        if len(weights):
            scores = multiply_add(weights[row], scores, zero)
        total = multiply_add(1, scores, total)
        at = start
        while at + three < stop:
            i, j, k, m = indices[at], indices[at + one], indices[at + two], indices[at + three]
            w, x, y, z = data[at], data[at + one], data[at + two], data[at + three]
            store(out, i, multiply_add(w, scores, load(out, i)))
            store(out, j, multiply_add(x, scores, load(out, j)))
            store(out, k, multiply_add(y, scores, load(out, k)))
            store(out, m, multiply_add(z, scores, load(out, m)))
            at += four
        for rest in range(at, stop):
            store(out, indices[rest], multiply_add(data[rest], scores, load(out, indices[rest])))
    if back:
        store(out, len(out) - 1, total)


def _empty_panel(rows: int, dtype: DType) -> Array:
    return aligned_zeros((rows, LINE_BYTES // dtype.itemsize), dtype)


def _panels(matrix: Array, offset: Array | None) -> Iterator[tuple[slice, Array]]:
    """The columns of `matrix`, a panel at a time, with `offset` as one more row."""
    panel = _empty_panel(len(matrix) + 1, matrix.dtype)
    for start in range(0, matrix.shape[1], panel.shape[1]):
        checkpoint()
        width = min(panel.shape[1], matrix.shape[1] - start)
        columns = slice(start, start + width)
        panel[:-1, :width] = matrix[:, columns]
        panel[-1, :width] = 0 if offset is None else offset[columns]
        panel[:, width:] = 0
        yield columns, panel


def _arrays(csr: Any) -> tuple[Array, Array, Array]:
    """The three arrays of a CSR matrix; unsigned indices spare the test for negative ones."""
    indptr, indices = (part.view(f"u{part.itemsize}") for part in (csr.indptr, csr.indices))
    return indptr, indices, csr.data


def times(csr: Any, matrix: Array, offset: Array | None, out: Array) -> None:
    """`Block.times` for a CSR matrix."""
    result = _empty_panel(csr.shape[0], matrix.dtype)
    for columns, panel in _panels(matrix, offset):
        _sweep(*_arrays(csr), _NO_WEIGHTS, panel, result, False)
        out[:, columns] = result[:, : columns.stop - columns.start]


def normal(csr: Any, weights: Array | None, vectors: Array, offset: Array) -> Array:
    """`Block.normal` for a CSR matrix, reading each row once a panel."""
    total = np.empty((len(vectors) + 1, vectors.shape[1]), vectors.dtype)
    result = _empty_panel(len(total), vectors.dtype)
    for columns, panel in _panels(vectors, offset):
        result.fill(0)
        _sweep(*_arrays(csr), _NO_WEIGHTS if weights is None else weights, panel, result, True)
        if result.shape == total.shape:
            return result
        total[:, columns] = result[:, : columns.stop - columns.start]
    return total


@compiled
def _meet(rows: Any, columns: Any, ours: Array, theirs: Array, cityblock: bool, out: Array) -> None:
    (indptr, indices, data), (starts, others, values) = rows, columns
    for row in range(len(out)):
        line = out[row]
        for other in range(len(line)):
            line[other] = ours[row] + theirs[other]
        for at in range(indptr[row], indptr[row + 1]):
            x, column = data[at], np.uint64(indices[at])
            start, stop = np.uint64(starts[column]), np.uint64(starts[column + np.uint64(1)])
            if cityblock:
                for met in range(start, stop):
                    y = values[met]
                    line[others[met]] += abs(x - y) - abs(x) - abs(y)
            else:
                for met in range(start, stop):
                    line[others[met]] += x * values[met]


def meetings(csr: Any, csc: Any, ours: Array, theirs: Array, cityblock: bool) -> Array:
    """For each row of one matrix and of another: `ours + theirs`, and a sum over shared columns.

    That sum is of `x y`; or for `cityblock` of what `|x - y|` falls short of `|x| + |y|`.
    """
    out = np.empty((csr.shape[0], csc.shape[0]))
    _meet(_arrays(csr), _arrays(csc), ours, theirs, cityblock, out)
    return out
