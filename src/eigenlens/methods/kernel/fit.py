"""Kernel PCA: settle the kernel, then take the linear, the exact or the landmark route."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from eigenlens.arrays import DOUBLE, EPS, Array, DType, epsilon, result_dtype
from eigenlens.blas import serial_blas
from eigenlens.data.derived import gathered, sampled
from eigenlens.data.faults import check_finite
from eigenlens.data.matrices import dense, is_dense
from eigenlens.data.moments import moments_of
from eigenlens.data.rows import Rows
from eigenlens.data.standardize import Scaling, Standardized
from eigenlens.errors import AccuracyWarning, InputError, KernelWarning
from eigenlens.linalg.certificate import Tolerance
from eigenlens.linalg.orthogonal import signs_of
from eigenlens.methods.kernel import checks, exact, landmarks
from eigenlens.methods.kernel.expansion import Expansion
from eigenlens.methods.kernel.functions import (
    MEDIAN_ROWS,
    TILE,
    Kernel,
    Space,
    median_gamma,
    not_finite,
)
from eigenlens.methods.kernel.linear import fit_linear
from eigenlens.methods.kernel.model import KernelModel
from eigenlens.methods.kernel.nystrom import approximate
from eigenlens.methods.kernel.settings import KernelSettings
from eigenlens.parallel import interruptible

_LONG_ROWS = 2000
# float32 products are good enough for a search while values carry no more units of rounding.
_SINGLE_COARSENESS = 8

Scores = Callable[[], Array] | None
"""Gives the training rows' scores, where that is cheaper than projecting them."""


def fit_kernel(rows: Rows, settings: KernelSettings) -> tuple[KernelModel, Scores]:
    """The model shares its training rows with `rows`, where those are in memory."""
    if settings.kernel == "linear":
        return fit_linear(rows, settings), None
    cautions: list[str] = []

    def work() -> tuple[KernelModel, Scores]:
        with serial_blas(), np.errstate(all="ignore"):
            if settings.kernel == "precomputed":
                return _precomputed(rows, settings)
            if settings.landmarks is None:
                return _exact(rows, settings, cautions)
            return _by_landmarks(rows, settings, cautions), None

    model, scores = interruptible(work) if rows.profile.n_rows > _LONG_ROWS else work()
    for caution in cautions:
        warnings.warn(caution, KernelWarning, stacklevel=4)
    if not model.certificate.converged and model.certificate.solver == "krylov":
        message = f"The fit did not reach its tolerance ({model.certificate}). See certificate_."
        warnings.warn(message, AccuracyWarning, stacklevel=4)
    return model, scores


def _settled(rows: Rows, settings: KernelSettings) -> Callable[[Any], Space]:
    """Check the rows, and settle scaling and gamma. Gives the space of any reference rows."""
    data = Standardized.of(rows, moments_of(rows), Scaling(True, settings.scale, settings.scale))
    mean, lost = (data.moments.mean, data.mean_remainder) if settings.scale else (None, None)
    gamma, given = settings.gamma, settings.kernel
    name, function = (given, None) if isinstance(given, str) else ("callable", given)
    if isinstance(gamma, str):
        sample = sampled(rows, MEDIAN_ROWS, np.random.default_rng(settings.seed), "Pass gamma.")
        gamma = median_gamma(name, sample, data.scale)
    gamma = 1 / rows.profile.n_columns if gamma is None else gamma
    kernel = Kernel(name, gamma, settings.degree, settings.coef0, function=function)
    return lambda reference: Space.of(kernel, reference, mean, data.scale, lost).lowered()


def _exact(rows: Rows, settings: KernelSettings, cautions: list[str]) -> tuple[KernelModel, Scores]:
    size = rows.profile.n_rows
    exact.check_feasible(size, exact.first_count(size, settings), 0.6e-9, settings)
    matrix = gathered(rows, exact.LANDMARKS)
    space = _settled(rows, settings)(matrix)
    kernel = space.kernel
    problem = exact.Problem(
        partial(_evaluated, space, space.coarseness <= _SINGLE_COARSENESS),
        size,
        result_dtype(rows.profile.dtype),
        EPS * space.coarseness,
        space.pair_seconds,
        kernel.definite,
        kernel.function is None,
        partial(not_finite, kernel),
    )
    cautions += checks.cautions(space, matrix, size)
    return _solved(
        rows, problem, settings, kernel, matrix, space.mean, space.scale, space.mean_remainder
    )


def _evaluated(space: Space, single: bool, row: int, dtype: DType) -> Callable[[int], Array]:
    dtype = dtype if single and space.kernel.name == "rbf" else DOUBLE
    left = space.tiles[row].cast(dtype).leading()
    return lambda column: space.between(left, space.tiles[column].cast(dtype))


def _precomputed(rows: Rows, settings: KernelSettings) -> tuple[KernelModel, Scores]:
    profile = rows.profile
    if settings.scale or settings.landmarks is not None:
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
        0.0 if is_dense(matrix) else 2e-9,
        False,
        True,
        lambda: InputError("The kernel's values overflow when squared. Divide it by a constant."),
    )
    return _solved(rows, problem, settings, Kernel("precomputed", 1 / profile.n_columns))


def _solved(
    rows: Rows,
    problem: exact.Problem,
    settings: KernelSettings,
    kernel: Kernel,
    matrix: Any = None,
    mean: Array | None = None,
    scale: Array | None = None,
    mean_remainder: Array | None = None,
) -> tuple[KernelModel, Scores]:
    found, size = exact.spectrum(problem, settings), problem.size
    expansion = Expansion(
        kernel,
        matrix,
        mean,
        scale,
        exact.coefficients(found.values, found.vectors),
        found.tiles.sums / size,
        np.full(size, 1 / size),
        found.vectors * np.sqrt(found.values),
        mean_remainder,
    )
    model = KernelModel(
        kernel,
        found.values,
        found.values / (found.total or 1.0),
        found.vectors.astype(problem.precision, copy=False),
        expansion,
        n_samples=size,
        certificate=found.certificate,
        columns=rows.profile.names,
    )
    return model, found.scores


def _by_landmarks(rows: Rows, settings: KernelSettings, cautions: list[str]) -> KernelModel:
    assert settings.landmarks is not None
    wanted = min(settings.landmarks, rows.profile.n_rows)
    if settings.count is not None and wanted < rows.profile.n_rows and settings.count >= wanted:
        raise InputError(
            f"{wanted:,} landmarks give at most {wanted - 1:,} components, and "
            f"{settings.count:,} were asked for. Raise n_landmarks (--landmarks)."
        )
    if settings.kernel == "sigmoid":
        raise landmarks.indefinite()
    rng, space_of = np.random.default_rng(settings.seed), _settled(rows, settings)
    pool = sampled(rows, landmarks.pool_size(wanted), rng, landmarks.FEWER)
    space = space_of(pool)
    kernel = space.kernel
    if kernel.function is None and not kernel.definite:
        raise landmarks.indefinite()
    cautions += checks.cautions(space, pool, rows.profile.n_rows)
    indices, factor = landmarks.choose(space, pool, wanted, rng)
    chosen = pool[indices]
    space = Space.of(kernel, chosen, space.mean, space.scale, space.mean_remainder)
    del pool
    found = approximate(
        rows if kernel.function is None else rows.in_parts(1), space, chosen, factor, settings
    )
    signs = signs_of(found.scores.T, Tolerance.of(result_dtype(rows.profile.dtype)).residual)
    expansion = Expansion(
        kernel,
        chosen,
        space.mean,
        space.scale,
        found.coefficients * signs,
        found.kernel_means,
        found.mean_weights,
        found.scores * signs,
        space.mean_remainder,
    )
    return KernelModel(
        kernel,
        found.values,
        found.values / (found.total or 1.0),
        None,
        expansion,
        n_samples=rows.profile.n_rows,
        certificate=found.certificate,
        columns=rows.profile.names,
    )
