"""Conversions between arrays and sparse matrices, in which duplicate entries add."""

from typing import Any

import numpy as np

from eigenlens.arrays import DOUBLE, Array


def is_dense(matrix: Any) -> bool:
    return isinstance(matrix, np.ndarray)


def _widened(matrix: Any) -> Any:
    """With integers that have room for a sum. SciPy adds duplicates in their own dtype."""
    if matrix.dtype.kind == "f" or matrix.dtype.itemsize == 8:
        return matrix
    entries = matrix.tocoo()
    return type(entries)((entries.data.astype(np.int64), entries.coords), entries.shape)


def dense(matrix: Any) -> Array:
    return matrix if is_dense(matrix) else np.asarray(_widened(matrix).toarray())


def compressed(matrix: Any) -> Any:
    """A sparse matrix as CSR, unless it is CSC."""
    if matrix.format in ("csr", "csc"):
        return matrix
    csr = matrix.tocsr()
    return _widened(matrix).tocsr() if csr.nnz < matrix.nnz else csr


def canonical(matrix: Any) -> Any:
    """A float64 CSR copy with its duplicate entries added."""
    import scipy.sparse as sp

    copy = sp.csr_array(matrix, dtype=DOUBLE, copy=True)
    copy.sum_duplicates()
    return copy
