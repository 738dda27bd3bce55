"""LAPACK's iterative decompositions, each with a second driver in case the first fails.

NumPy's drivers divide and conquer, which fails on rare matrices. The QR iteration is slower and
surer.
"""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from eigenlens.arrays import Array
from eigenlens.errors import EigenlensError


class LapackError(EigenlensError, np.linalg.LinAlgError):
    """No driver converged."""


def _second_try(call: Callable[[Any], Any], matrix: Array) -> Any:
    import scipy.linalg

    try:
        return call(scipy.linalg)
    except ValueError as error:  # So is a LinAlgError, and SciPy's refusal of NaN.
        raise LapackError(
            f"Neither of LAPACK's drivers could decompose a matrix of shape {matrix.shape} "
            f"({error}). Standardise the columns, or ask for fewer components."
        ) from error


def eigh(matrix: Array, triangle: Literal["L", "U"] = "L") -> tuple[Array, Array]:
    """The eigenvalues of a symmetric matrix in rising order, and its eigenvectors as columns."""
    try:
        values, vectors = np.linalg.eigh(matrix, UPLO=triangle)
    except np.linalg.LinAlgError:
        lower = triangle == "L"
        values, vectors = _second_try(lambda sl: sl.eigh(matrix, lower=lower, driver="ev"), matrix)
    return values, vectors


def eigenvalues(matrix: Array) -> Array:
    """Those of `eigh` alone."""
    try:
        return np.linalg.eigvalsh(matrix)
    except np.linalg.LinAlgError:
        return eigh(matrix)[0]


def svd(matrix: Array, full: bool = False) -> tuple[Array, Array, Array]:
    """U, the singular values, and V'."""
    try:
        left, values, right = np.linalg.svd(matrix, full_matrices=full)
    except np.linalg.LinAlgError:
        left, values, right = _second_try(
            lambda sl: sl.svd(matrix, full, lapack_driver="gesvd"), matrix
        )
    return left, values, right


def singular_values(matrices: Array) -> Array:
    """Of each of a stack of matrices."""
    try:
        return np.linalg.svd(matrices, compute_uv=False)
    except np.linalg.LinAlgError:
        return np.array([svd(matrix)[1] for matrix in matrices])


def least_squares(matrix: Array, targets: Array) -> Array:
    """The shortest of the solutions that fit best."""
    try:
        return np.linalg.lstsq(matrix, targets)[0]
    except np.linalg.LinAlgError:
        found = _second_try(lambda sl: sl.lstsq(matrix, targets, lapack_driver="gelsy"), matrix)
        return np.asarray(found[0])
