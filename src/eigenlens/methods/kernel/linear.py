"""The linear kernel, whose components are those of ordinary PCA and cost no more."""

from __future__ import annotations

from dataclasses import replace
from numbers import Real

import numpy as np

from eigenlens.arrays import Array, result_dtype
from eigenlens.data.rows import Rows
from eigenlens.linalg.certificate import Tolerance
from eigenlens.linalg.orthogonal import complete, signs_of
from eigenlens.methods.kernel import KernelOptions
from eigenlens.methods.kernel.functions import Kernel
from eigenlens.methods.kernel.model import KernelModel
from eigenlens.methods.pca.fit import decompose
from eigenlens.methods.pca.settings import SolverSettings
from eigenlens.model.options import ComponentSelection


def fit_linear(rows: Rows, options: KernelOptions) -> KernelModel:
    """PCA, with eigenvectors from its scores, and their signs."""
    profile, dtype = rows.profile, result_dtype(rows.profile.dtype)
    most = min(profile.n_rows, profile.n_columns)
    model, _ = decompose(
        rows,
        ComponentSelection(min(options.count or most, most), options.share),
        SolverSettings(
            options.scaling,
            "auto" if options.steps is None else "randomized",
            options.tol,
            options.steps,
            seed=options.seed,
        ),
    )
    certificate = model.certificate
    real = int(np.count_nonzero(model.variances))
    padded = options.count is not None and not options.remove_zero_eig
    count = min(options.count or 0, profile.n_rows) if padded else real

    def resized(values: Array) -> Array:
        out = np.zeros((count, *values.shape[1:]))
        out[:real] = values[:real]
        return out

    model = replace(model, axes=resized(model.axes), variances=resized(model.variances))
    values = model.variances * model.divisor
    projection = model.projection(profile, double=True)
    vectors = rows.stack(projection.fill, count, projection.dtype)
    vectors[:, :real] /= np.sqrt(values[:real])
    if real < count:
        vectors[:, real:] = complete(vectors[:, :real], count - real, np.random.default_rng(0))
    signs = signs_of(vectors.T, Tolerance.of(dtype).residual)
    vectors *= signs
    gamma = float(options.gamma) if isinstance(options.gamma, Real) else 1 / profile.n_columns
    return KernelModel.of(
        values,
        model.total_variance * model.divisor,
        model.fingerprint,
        preprocessing=model.preprocessing,
        kernel=Kernel("linear", gamma),
        eigenvectors=vectors.astype(dtype, copy=False),
        components=model.axes * signs[:, None],
        certificate=replace(
            certificate,
            passes=rows.meter.passes,
            residuals=resized(certificate.residuals),
            errors=resized(certificate.errors),
        ),
        warnings=model.warnings,
    )
