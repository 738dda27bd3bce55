"""Products of a large matrix with a few columns.

For such shapes BLAS spends as long repacking the large matrix as multiplying it. OpenBLAS skips
the repacking for products of up to a million multiplications, so the matrix is cut into patches
of that size and handed over as one batch.
"""

import numpy as np

from eigenlens.arrays import Array
from eigenlens.runtime.parallel import even_spans, parallel_map, threads_for

PATCH_WORK = 1_000_000
PATCH_ROWS = 48
_LEAST_PATCH_COLUMNS = 100
_THREAD_WORK = 4_000_000


def _patches(matrix: Array, width: int) -> Array | None:
    """A view of shape (strips, pieces, rows, columns) that leaves out only ragged edges."""
    rows, columns = matrix.shape
    area = PATCH_WORK // max(width, 1)
    if matrix.size <= area or rows < PATCH_ROWS or area < PATCH_ROWS * _LEAST_PATCH_COLUMNS:
        return None
    if width == 1 or matrix.strides[1] != matrix.itemsize:
        return None
    height = min(rows, area // min(columns, 200), 192) // PATCH_ROWS * PATCH_ROWS or PATCH_ROWS
    pieces = -(-columns // (area // height))
    strips, breadth = rows // height, columns // pieces
    whole = matrix[: strips * height, : pieces * breadth]
    return whole.reshape(strips, height, pieces, breadth).swapaxes(1, 2)


def _by_columns(matrix: Array) -> bool:
    return matrix.strides[0] == matrix.itemsize < matrix.strides[1] and matrix.size > 2**14


def times(matrix: Array, columns: Array, out: Array | None = None) -> Array:
    """`matrix @ columns`, on the calling thread. `out` must be C-ordered."""
    width = columns.shape[1]
    if out is None:
        out = np.empty((len(matrix), width), np.result_type(matrix, columns))
    if _by_columns(matrix):
        out.fill(0)
        return add_transposed_times(matrix.T, columns, out)
    patches = _patches(matrix, width)
    if patches is None:
        return np.matmul(matrix, columns, out=out)
    strips, pieces, height, breadth = patches.shape
    rows, used = strips * height, pieces * breadth
    columns = np.ascontiguousarray(columns)
    target = out[:rows].reshape(strips, height, width)
    if pieces == 1:
        np.matmul(patches[:, 0], columns, out=target)
    else:
        np.add.reduce(patches @ columns[:used].reshape(pieces, breadth, width), axis=1, out=target)
    if used < len(columns):
        out[:rows] += matrix[:rows, used:] @ columns[used:]
    if rows < len(matrix):
        out[rows:] = matrix[rows:] @ columns
    return out


def add_transposed_times(matrix: Array, columns: Array, total: Array) -> Array:
    """Add `matrix.T @ columns` to `total`, on the calling thread."""
    width = columns.shape[1]
    if _by_columns(matrix):
        total += times(matrix.T, columns)
        return total
    patches = _patches(matrix, width)
    if patches is None:
        total += matrix.T @ columns
        return total
    strips, pieces, height, breadth = patches.shape
    rows, used = strips * height, pieces * breadth
    columns = np.ascontiguousarray(columns)
    parts = patches.swapaxes(2, 3) @ columns[:rows].reshape(strips, 1, height, width)
    total[:used] += (parts[0] if strips == 1 else parts.sum(axis=0)).reshape(used, width)
    if used < len(total):
        total[used:] += matrix[:rows, used:].T @ columns[:rows]
    if rows < len(matrix):
        total += matrix[rows:].T @ columns[rows:]
    return total


def add_both_times(matrix: Array, right: Array, left: Array, rows: Array, columns: Array) -> None:
    """Add `matrix @ right` to `rows` and `matrix.T @ left` to `columns`, on the calling thread.

    A matrix that fits in cache is cut into whole rows, so that it is read from memory in order.
    """
    (count, breadth), width = matrix.shape, right.shape[1]
    strips = max(1, -(-matrix.size * width // PATCH_WORK))
    if strips > 8 or count % strips or not matrix.flags.c_contiguous:
        rows += times(matrix, right)
        add_transposed_times(matrix, left, columns)
        return
    patches = matrix.reshape(strips, -1, breadth)
    rows += (patches @ right).reshape(count, width)
    columns += np.add.reduce(patches.swapaxes(1, 2) @ left.reshape(strips, -1, width))


def _is_one_patch(matrix: Array, columns: Array) -> bool:
    return bool(matrix.size * columns.shape[1] <= PATCH_WORK)


def _shares(matrix: Array, width: int) -> list[slice]:
    """A run of rows for each thread that the product can keep busy."""
    return even_spans(len(matrix), threads_for(matrix.size * width // _THREAD_WORK))


def combine(vectors: Array, coefficients: Array) -> Array:
    """`vectors @ coefficients` for long vectors, on all threads, in the vectors' precision."""
    coefficients = coefficients.astype(vectors.dtype, copy=False)
    if _is_one_patch(vectors, coefficients):
        return np.asarray(vectors @ coefficients)
    out = np.empty((len(vectors), coefficients.shape[1]), vectors.dtype)
    shares = _shares(vectors, out.shape[1])
    parallel_map(lambda rows: times(vectors[rows], coefficients, out[rows]), shares)
    return out


def remove(vectors: Array, coefficients: Array, block: Array) -> Array:
    """`block - vectors @ coefficients` for long vectors, on all threads."""
    if _is_one_patch(vectors, block):
        return np.asarray(block - vectors @ coefficients, block.dtype, "C")
    out = np.empty(block.shape, block.dtype)

    def part(rows: slice) -> None:
        np.subtract(block[rows], times(vectors[rows], coefficients, out[rows]), out=out[rows])

    parallel_map(part, _shares(vectors, block.shape[1]))
    return out


def overlaps(first: Array, second: Array) -> Array:
    """`first.T @ second` for long vectors, on all threads."""
    if _is_one_patch(first, second):
        return np.asarray(first.T @ second)

    def part(rows: slice) -> Array:
        total = np.zeros((first.shape[1], second.shape[1]), np.result_type(first, second))
        return add_transposed_times(first[rows], second[rows], total)

    parts = parallel_map(part, _shares(first, second.shape[1]))
    return sum(parts[1:], parts[0])
