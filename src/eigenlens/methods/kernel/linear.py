"""The linear kernel, whose components are those of ordinary PCA and cost no more."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from eigenlens.arrays import Array, result_dtype
from eigenlens.data.rows import Rows
from eigenlens.data.standardize import Scaling
from eigenlens.linalg.certificate import Tolerance
from eigenlens.linalg.orthogonal import complete, signs_of
from eigenlens.methods.kernel.functions import Kernel
from eigenlens.methods.kernel.model import KernelModel
from eigenlens.methods.kernel.settings import KernelSettings
from eigenlens.methods.pca import fit_pca
from eigenlens.methods.settings import Keep, Settings


def fit_linear(rows: Rows, settings: KernelSettings) -> KernelModel:
    """PCA, with eigenvectors from its scores, and their signs."""
    profile, dtype = rows.profile, result_dtype(rows.profile.dtype)
    most = min(profile.n_rows, profile.n_columns)
    fit = fit_pca(
        rows,
        Keep(min(settings.count or most, most), settings.share),
        Settings(
            Scaling(True, settings.scale, settings.scale),
            "auto" if settings.steps is None else "randomized",
            settings.tol,
            settings.steps,
            seed=settings.seed,
        ),
    )
    subspace, certificate = fit.subspace, fit.certificate
    real = int(np.count_nonzero(subspace.variances))
    padded = settings.count is not None and not settings.drop_null
    count = min(settings.count or 0, profile.n_rows) if padded else real

    def resized(values: Array) -> Array:
        out = np.zeros((count, *values.shape[1:]))
        out[:real] = values[:real]
        return out

    values = resized(subspace.variances) * fit.data.divisor
    subspace = replace(subspace, axes=resized(subspace.axes), variances=resized(subspace.variances))
    projection = subspace.projection(profile, double=True)
    vectors = rows.stack(projection.fill, count, projection.dtype)
    vectors[:, :real] /= np.sqrt(values[:real])
    if real < count:
        vectors[:, real:] = complete(vectors[:, :real], count - real, np.random.default_rng(0))
    signs = signs_of(vectors.T, Tolerance.of(dtype).residual)
    vectors *= signs
    gamma = settings.gamma if isinstance(settings.gamma, float) else 1 / profile.n_columns
    return KernelModel(
        Kernel("linear", gamma),
        values,
        subspace.shares,
        vectors.astype(dtype, copy=False),
        replace(subspace, axes=subspace.axes * signs[:, None]),
        n_samples=profile.n_rows,
        certificate=replace(
            certificate,
            passes=rows.meter.passes,
            residuals=resized(certificate.residuals),
            errors=resized(certificate.errors),
        ),
        columns=profile.names,
    )
