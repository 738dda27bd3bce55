"""Independent answers: planted spectra, and LAPACK's SVD of carefully centred data."""

from dataclasses import asdict, is_dataclass

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import scipy.sparse as sp
from scipy.linalg.lapack import dgejsv

EPS = np.finfo(float).eps
ROUTES = ["full", "covariance_eigh", "gram", "krylov", "randomized", "power"]


def named(data):
    return {f"c{index}": column for index, column in enumerate(data.T)}


CONTAINERS = {
    "c-order": np.ascontiguousarray,
    "fortran": np.asfortranarray,
    "csr": sp.csr_array,
    "csc": sp.csc_matrix,
    "pandas": lambda data: pd.DataFrame(named(data)),
    "polars": lambda data: pl.DataFrame(named(data)),
    "pyarrow": lambda data: pa.table(named(data)),
}


def normal(rows, deviations=(3, 2, 1), seed=0):
    return np.random.default_rng(seed).standard_normal((rows, len(deviations))) * deviations


def orthonormal(rows, columns, rng):
    return np.linalg.qr(rng.standard_normal((rows, columns)))[0]


def planted(rows, columns, variances, seed=0):
    """Centred data whose covariance has exactly these eigenvalues, and otherwise 0."""
    rng = np.random.default_rng(seed)
    scores = rng.standard_normal((rows, len(variances)))
    scores = np.linalg.qr(scores - scores.mean(axis=0))[0] * np.sqrt(variances) * (rows - 1) ** 0.5
    return scores @ orthonormal(columns, len(variances), rng).T


def centred(data, scale=False, weights=None, dtype=float):
    """With `weights`, the rows that have any, each times its root."""
    data = data.toarray() if sp.issparse(data) else np.asarray(data)
    plain = weights is None
    weights = np.ones(len(data), dtype) if plain else np.asarray(weights, dtype)
    data, weights = data if plain else data[weights > 0], weights[weights > 0, None]
    if data.dtype.kind in "iu" and data.dtype.itemsize == 8:  # These are subtracted exactly.
        data = data.astype(np.longdouble) - data[weights.argmax()]
    data = np.array(data, dtype, order="F")  # Sums pairwise.
    data -= data[weights.argmax()].copy()
    data -= (data if plain else data * weights).sum(axis=0) / weights.sum()
    if not plain:
        data *= np.sqrt(weights)
    if scale:
        data /= np.where(data.any(axis=0), np.sqrt((data**2).sum(axis=0) / (weights.sum() - 1)), 1)
    return data


def exact(data, scale=False, weights=None):
    """All variances and axes."""
    _, singular, axes = np.linalg.svd(centred(data, scale, weights), full_matrices=False)
    return singular**2 / ((data.shape[0] if weights is None else np.sum(weights)) - 1), axes


def precise(data, scale=False, weights=None):
    """All variances, with more digits than an SVD in float64 has, and a bound on their errors.

    The matrix is turned onto its axes in extended precision. Its columns are then nearly
    orthogonal, so that Jacobi's SVD finds each singular value to its own relative accuracy.
    """
    matrix = centred(data, scale, weights, np.longdouble)
    matrix = matrix if len(matrix) >= matrix.shape[1] else matrix.T
    size = np.abs(matrix).max() or 1
    matrix = np.ascontiguousarray(matrix / size)
    axes = np.linalg.svd(matrix.astype(float), full_matrices=False)[2].astype(np.longdouble)
    axes -= np.dot(np.dot(axes, axes.T) - np.eye(len(axes)), axes) / 2
    turned = np.dot(matrix, axes.T).astype(float)
    singular, _, _, work, _, _ = dgejsv(turned, joba=0, jobu=3, jobv=3, jobr=0, jobt=1, jobp=1)
    singular = np.sort(singular * work[0] / work[1])[::-1] * float(size)
    doubt = 4 * EPS * singular + 32 * float(np.finfo(np.longdouble).eps) * singular[0]
    divisor = (data.shape[0] if weights is None else np.sum(weights)) - 1
    return singular**2 / divisor, doubt * (2 * singular + doubt) / divisor


def assert_contract(model, data, variances=None, weights=None):
    """Eigenvalues, residuals, orthonormality, signs and the certificate of a fitted PCA."""
    single = data.dtype.kind == "f" and data.dtype.itemsize < 8
    value_limit, residual_limit, unit = (1e-5, 1e-4, 2.0**-23) if single else (1e-8, 1e-6, EPS)
    count, found = model.n_components_, model.explained_variance_
    matrix = centred(data, model.scale, weights)
    divisor = (len(matrix) if weights is None else weights.sum()) - 1
    if variances is None:
        tall = matrix if len(matrix) >= matrix.shape[1] else matrix.T
        variances = np.linalg.svd(tall, compute_uv=False) ** 2 / divisor
    true = variances[:count]
    svd_limit = 32 * EPS * np.sqrt(true[0])
    allowed = np.maximum(value_limit * true, svd_limit * (2 * np.sqrt(true) + svd_limit))
    assert (np.abs(found - true) <= allowed).all(), np.abs(found - true) / allowed

    axes = model.components_.astype(float)
    np.testing.assert_allclose(axes @ axes.T, np.eye(count), atol=200 * unit)
    images = (axes @ matrix.T) @ matrix / divisor
    largest = true[0] or 1.0  # Squares of variances could leave float64's range.
    residuals = largest * np.linalg.norm((images - found[:, None] * axes) / largest, axis=1)
    rounding = (4 if single else 500) * unit * true[0]  # float32 axes are rounded when stored.
    assert (residuals <= residual_limit * found + rounding).all()
    certificate = model.certificate_
    assert certificate.converged
    assert (
        residuals <= 2 * certificate.residuals * np.where(found, found, true[0]) + rounding
    ).all()
    assert (axes.max(axis=1) >= np.abs(axes).max(axis=1) * (1 - 2 * residual_limit)).all()


def assert_certified(model, variances, doubts):
    """The certificate's errors cover the true ones, given what `precise` returns."""
    count, found = model.n_components_, model.explained_variance_
    errors = np.abs(found - variances[:count]) - doubts[:count]
    certified = model.certificate_.errors * np.where(found, found, found[0])
    assert (errors <= certified).all(), (errors / np.maximum(certified, 1e-300)).max()


def state(estimator):
    """All that an estimator holds, in a form that `assert_equal` can compare."""
    held = vars(estimator).items()
    return {name: asdict(value) if is_dataclass(value) else value for name, value in held}
