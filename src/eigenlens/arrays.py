"""Names for array types and rounding units, shared by every layer."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]

SINGLE: DType = np.dtype(np.float32)
DOUBLE: DType = np.dtype(np.float64)
INT16: DType = np.dtype(np.int16)
EPS = 2.0**-52


def epsilon(dtype: DType) -> float:
    """How far a value in `dtype` may be from the one it stands for, relatively.

    Integers count as the float64 they become. float16 is only stored, so it is rounded just once.
    """
    return {2: 2.0**-11, 4: 2.0**-23}.get(dtype.itemsize, EPS) if dtype.kind == "f" else EPS


def result_dtype(dtype: DType) -> DType:
    """float32 for float32 and float16 input, float64 for anything else."""
    return SINGLE if dtype.kind == "f" and dtype.itemsize <= 4 else DOUBLE


def column_squares(matrix: Array) -> Array:
    """The sum of squares of each column, without a temporary of the matrix's size."""
    squares: Array = np.einsum("ij,ij->j", matrix, matrix)
    return squares
