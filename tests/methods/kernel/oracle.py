"""Kernel PCA by the textbook, from differences and in extended precision where that exists."""

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist

NAMED = ["linear", "poly", "rbf", "sigmoid", "cosine", "laplacian"]


def kernel_matrix(name, left, right, gamma=None, degree=3, coef0=1):
    left, right = (np.array(m.toarray() if sp.issparse(m) else m, float) for m in (left, right))
    gamma = 1 / left.shape[1] if gamma is None else gamma
    if name in ("rbf", "laplacian"):  # Less 1, which centring removes in any case.
        return np.expm1(
            -gamma * cdist(left, right, "sqeuclidean" if name == "rbf" else "cityblock")
        )
    if name == "cosine":
        left, right = (m / np.linalg.norm(m, axis=1)[:, None].clip(1e-300) for m in (left, right))
    dots = left @ right.T
    if name == "poly":
        return (gamma * dots.astype(np.longdouble) + coef0) ** degree
    return np.tanh(gamma * dots.astype(np.longdouble) + coef0) if name == "sigmoid" else dots


def centred(new, training):
    new = new - training.mean(axis=0)
    return (new - new.mean(axis=1, keepdims=True)).astype(float)


def textbook(name, data, count, new=None, **parameters):
    """Eigenvalues, the positive ones' sum, and the scores of `new` with scikit-learn's signs."""
    matrix = kernel_matrix(name, data, data, **parameters)
    values, vectors = np.linalg.eigh(centred(matrix, matrix))
    trace, values, vectors = (
        values.clip(0).sum(),
        values[: -count - 1 : -1],
        vectors[:, : -count - 1 : -1],
    )
    vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), range(count)])
    rows = matrix if new is None else kernel_matrix(name, new, data, **parameters)
    return values, trace, centred(rows, matrix) @ vectors / np.sqrt(np.abs(values))


def assert_close(found, expected, share):
    """Within a share of the largest entry."""
    np.testing.assert_allclose(found, expected, rtol=0, atol=share * np.abs(expected).max())
