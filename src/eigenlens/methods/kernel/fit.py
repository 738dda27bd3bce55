"""Kernel PCA: settle the kernel, then take the linear, the exact or the landmark route."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np

from eigenlens.arrays import DOUBLE, EPS, Array, DType, epsilon, result_dtype
from eigenlens.data.faults import check_finite
from eigenlens.data.matrices import dense, is_dense
from eigenlens.data.moments import moments_of
from eigenlens.data.rows import Rows
from eigenlens.data.rows.derived import gathered, sampled
from eigenlens.data.standardize import Standardized
from eigenlens.errors import InputError, KernelWarning
from eigenlens.linalg.certificate import Tolerance
from eigenlens.linalg.orthogonal import signs_of
from eigenlens.methods.kernel import KernelOptions, checks, exact, landmarks
from eigenlens.methods.kernel.expansion import Expansion
from eigenlens.methods.kernel.functions import (
    MEDIAN_ROWS,
    TILE,
    Kernel,
    KernelSpace,
    median_gamma,
    not_finite,
)
from eigenlens.methods.kernel.linear import fit_linear
from eigenlens.methods.kernel.model import KernelModel
from eigenlens.methods.kernel.nystrom import approximate
from eigenlens.methods.pca.fit import missed
from eigenlens.model.fingerprint import Fingerprint
from eigenlens.preprocessing import Preprocessing
from eigenlens.runtime import costs
from eigenlens.runtime.blas import serial_blas

_LONG_ROWS = 2000
# A call of a Python function takes as long as a product of rows of this many values.
_CALLABLE_SIZE = 30_000
# float32 products are good enough for a search while values carry no more units of rounding.
_SINGLE_COARSENESS = 8


def fit_kernel(rows: Rows, options: KernelOptions, scored: bool = False) -> KernelModel:
    """The model shares its training rows with `rows`, where those are in memory.

    With `scored`, an exact fit's expansion holds the very scores that projecting its rows gives.
    """
    if options.kernel == "linear":
        return fit_linear(rows, options)

    def work() -> KernelModel:
        with serial_blas(), np.errstate(all="ignore"):
            if options.kernel == "precomputed":
                return _precomputed(rows, options, scored)
            if options.n_landmarks is None:
                return _exact(rows, options, scored)
            return _by_landmarks(rows, options)

    return rows.run_long(work) if rows.profile.n_rows > _LONG_ROWS else work()


def _settled(rows: Rows, options: KernelOptions) -> tuple[Kernel, Preprocessing, Fingerprint]:
    """Check the rows, and settle gamma and the scaling."""
    data = Standardized.of(rows, moments_of(rows), options.scaling)
    # A kernel centres in its own feature space, so only standardising takes the mean.
    preprocessing = Preprocessing.of(data, options.scaling) if options.scale else Preprocessing()
    gamma, given = options.gamma, options.kernel
    name, function = (given, None) if isinstance(given, str) else ("callable", given)
    if function is not None and options.kernel_params:
        function = partial(function, **options.kernel_params)
    if isinstance(gamma, str):
        sample = sampled(rows, MEDIAN_ROWS, np.random.default_rng(options.seed), "Pass gamma.")
        gamma = median_gamma(name, sample, data.scale)
    gamma = 1 / rows.profile.n_columns if gamma is None else float(gamma)
    kernel = Kernel(name, gamma, float(options.degree), float(options.coef0), function=function)
    return kernel, preprocessing, Fingerprint.of(rows.profile.n_rows, data.moments)


def _exact(rows: Rows, options: KernelOptions, scored: bool) -> KernelModel:
    size = rows.profile.n_rows
    row_size = _CALLABLE_SIZE if callable(options.kernel) else rows.profile.entries / size
    exact.check_feasible(size, exact.first_count(size, options), row_size, options)
    matrix = gathered(rows, exact.LANDMARKS)
    kernel, preprocessing, fingerprint = _settled(rows, options)
    space = KernelSpace.of(kernel, matrix, preprocessing).lowered()
    kernel = space.kernel
    problem = exact.Problem(
        partial(_evaluated, space, space.coarseness <= _SINGLE_COARSENESS),
        size,
        result_dtype(rows.profile.dtype),
        EPS * space.coarseness,
        space.pair_seconds,
        row_size,
        kernel.definite,
        kernel.function is None,
        partial(not_finite, kernel),
    )
    cautions = tuple(map(KernelWarning, checks.cautions(space, matrix, size)))
    model = _solved(problem, options, scored, fingerprint, kernel, matrix, preprocessing)
    model.warnings = cautions + model.warnings
    return model


def _evaluated(space: KernelSpace, single: bool, row: int, dtype: DType) -> Callable[[int], Array]:
    dtype = dtype if single and space.kernel.name == "rbf" else DOUBLE
    left = space.tiles[row].cast(dtype).leading()
    return lambda column: space.between(left, space.tiles[column].cast(dtype))


def _precomputed(rows: Rows, options: KernelOptions, scored: bool) -> KernelModel:
    profile = rows.profile
    if options.scale or options.n_landmarks is not None:
        raise InputError(
            "A precomputed kernel has no columns to scale and no rows for n_landmarks."
        )
    if profile.n_rows != profile.n_columns:
        check_finite(rows)
        raise InputError(
            f"A precomputed kernel must be a square matrix, with a row and a column for each "
            f"sample. Got shape {profile.n_rows, profile.n_columns}."
        )
    matrix = gathered(rows, "Pass the rows themselves, with a kernel's name.")
    checks.check_symmetric(rows, matrix)

    def source(row: int, _: DType) -> Callable[[int], Array]:
        strip = matrix[row * TILE : (row + 1) * TILE]
        return lambda column: dense(strip[:, column * TILE : (column + 1) * TILE])

    problem = exact.Problem(
        source,
        profile.n_rows,
        result_dtype(profile.dtype),
        epsilon(profile.dtype) / 4,
        0.0 if is_dense(matrix) else 2 * costs.SPARSE_ENTRY,
        0,
        False,
        True,
        lambda: InputError("The kernel's values overflow when squared. Divide it by a constant."),
    )
    kernel, fingerprint = (
        Kernel("precomputed", 1 / profile.n_rows),
        Fingerprint(profile.n_rows, profile.n_rows),
    )
    model = _solved(problem, options, scored, fingerprint, kernel, None, Preprocessing())
    fingerprint.means = cast(Expansion, model.components).kernel_means
    return model


def _solved(
    problem: exact.Problem,
    options: KernelOptions,
    scored: bool,
    fingerprint: Fingerprint,
    kernel: Kernel,
    matrix: Any,
    preprocessing: Preprocessing,
) -> KernelModel:
    found, size = exact.spectrum(problem, options), problem.size
    expansion = Expansion(
        kernel,
        matrix,
        preprocessing,
        exact.coefficients(found.values, found.vectors),
        found.tiles.sums / size,
        np.full(size, 1 / size),
        found.scores() if scored else found.vectors * np.sqrt(found.values),
    )
    certificate = found.certificate
    return KernelModel.of(
        found.values,
        found.total,
        fingerprint,
        preprocessing=preprocessing,
        kernel=kernel,
        eigenvectors=found.vectors.astype(problem.precision, copy=False),
        components=expansion,
        certificate=certificate,
        warnings=() if certificate.converged or options.steps is not None else missed(certificate),
    )


def _by_landmarks(rows: Rows, options: KernelOptions) -> KernelModel:
    assert options.n_landmarks is not None
    wanted = min(options.n_landmarks, rows.profile.n_rows)
    if options.count is not None and wanted < rows.profile.n_rows and options.count >= wanted:
        raise InputError(
            f"{wanted:,} landmarks give at most {wanted - 1:,} components, and "
            f"{options.count:,} were asked for. Raise n_landmarks (--landmarks)."
        )
    if options.kernel == "sigmoid":
        raise landmarks.indefinite()
    rng = np.random.default_rng(options.seed)
    kernel, preprocessing, fingerprint = _settled(rows, options)
    pool = sampled(rows, landmarks.pool_size(wanted), rng, landmarks.FEWER)
    space = KernelSpace.of(kernel, pool, preprocessing).lowered()
    kernel = space.kernel
    if kernel.function is None and not kernel.definite:
        raise landmarks.indefinite()
    cautions = checks.cautions(space, pool, rows.profile.n_rows)
    indices, factor = landmarks.choose(space, pool, wanted, rng)
    chosen = pool[indices]
    space = KernelSpace.of(kernel, chosen, preprocessing)
    del pool
    found = approximate(
        rows if kernel.function is None else rows.in_parts(1), space, chosen, factor, options
    )
    signs = signs_of(found.scores.T, Tolerance.of(result_dtype(rows.profile.dtype)).residual)
    expansion = Expansion(
        kernel,
        chosen,
        preprocessing,
        found.coefficients * signs,
        found.kernel_means,
        found.mean_weights,
        found.scores * signs,
    )
    return KernelModel.of(
        found.values,
        found.total,
        fingerprint,
        preprocessing=preprocessing,
        kernel=kernel,
        eigenvectors=None,
        components=expansion,
        certificate=found.certificate,
        warnings=tuple(map(KernelWarning, cautions)),
    )
