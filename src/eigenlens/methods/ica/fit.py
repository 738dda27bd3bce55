"""Whiten, search for the rotation, and put the sources in order."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from eigenlens.arrays import DOUBLE, SINGLE, Array, DType, column_squares
from eigenlens.data.inputs.containers import as_rows
from eigenlens.data.inputs.names import counted
from eigenlens.data.moments import moments_of
from eigenlens.data.rows import Rows
from eigenlens.data.rows.derived import DerivedRows, sampled
from eigenlens.data.standardize import Scaling, Standardized
from eigenlens.errors import AccuracyWarning, InputError, InputTypeError
from eigenlens.linalg import lapack
from eigenlens.linalg.certificate import Certificate
from eigenlens.linalg.orthogonal import signs_of
from eigenlens.methods.ica import ICAOptions, adaptive
from eigenlens.methods.ica.contrasts import NAMED, Contrast, Custom, LogCosh
from eigenlens.methods.ica.model import ICAModel
from eigenlens.methods.ica.objective import NARROW, Objective
from eigenlens.methods.ica.search import (
    Search,
    SearchResult,
    StoppingRule,
    approach,
    random_rotation,
)
from eigenlens.methods.pca.fit import decompose
from eigenlens.methods.pca.settings import SolverSettings
from eigenlens.model import parameters
from eigenlens.model.fingerprint import Fingerprint
from eigenlens.model.linear import LinearModel
from eigenlens.model.options import ComponentSelection
from eigenlens.preprocessing import Preprocessing
from eigenlens.runtime import memory
from eigenlens.runtime.blas import serial_blas

# The first steps are taken on a sample of at least this many rows, and this many for each source.
_SAMPLE_ROWS, _SAMPLE_DEPTH, _SAMPLE_STEPS = 5000, 400, 40
_NEAR_TIE = 1e-3


def fit_ica(rows: Rows, options: ICAOptions) -> ICAModel:
    """The most independent sources."""
    keep, contrast = options.selection(rows.profile), _contrast(options)
    start = _given_start(options, keep.count)
    principal = _principal(rows, keep, options) if options.whiten else None
    if principal is None:
        data = Standardized.of(rows, moments_of(rows), Scaling())  # Refuses what a PCA would.
        fingerprint = Fingerprint.of(rows.profile.n_rows, data.moments)
    else:
        fingerprint = principal.fingerprint
    count = rows.profile.n_columns if principal is None else len(principal.axes)
    memory.require(400 * count**2, f"Turning {count:,} sources", "Ask for fewer components.")
    rng = np.random.default_rng(options.seed)
    search = Search(options.algorithm, options.tol, options.max_iter, rng)
    rotation, passes = _start(start, options.algorithm, count, rng), 0
    with serial_blas(), np.errstate(all="ignore"):
        for stage, (white, dtype) in enumerate(_stages(rows, principal, contrast.takes_single)):
            objective = Objective(white, contrast, dtype)
            if not stage and options.algorithm == "auto" and start is None:
                rotation = _warm_start(objective, rotation, rng)
            if not stage and options.fun == "auto":
                objective, result = adaptive.run(search, objective, rotation)
            else:
                result = search.run(objective, rotation)
            passes += 0 if objective.rows.meter is rows.meter else objective.rows.meter.passes
            if result.level or search.steps >= search.most_steps:
                break
            rotation, contrast = result.point.rotation, objective.contrast
    certificate = Certificate(
        search.solver,
        _reasons(search, objective, result),
        rows.meter.passes + passes,
        result.gradients.max(axis=1),
        result.angles.max(axis=1),
        options.tol,
        (principal is None or principal.certificate.converged)
        and result.level
        and not result.saddles,
    )
    model = _model(principal, fingerprint, result, certificate, search.steps, options)
    if not certificate.converged:
        message = (  # In scikit-learn's words, so that existing warning filters still match.
            "FastICA did not converge. Consider increasing tolerance or the maximum number of "
            f"iterations. The certificate: {model.certificate}."
        )
        model.warnings = (AccuracyWarning(message),)
    return model


def _contrast(options: ICAOptions) -> Contrast:
    if callable(options.fun):
        return Custom(partial(options.fun, **options.fun_args or {}))
    named = NAMED[parameters.choice("fun", options.fun, tuple(NAMED))]
    return LogCosh(options.alpha) if options.alpha != 1 and isinstance(named, LogCosh) else named


def _given_start(options: ICAOptions, count: int) -> Array | None:
    if options.w_init is None:
        return None
    start = np.asarray(options.w_init)
    if start.shape != (count, count):
        raise InputError(f"w_init has invalid shape -- should be {(count, count)}.")
    if start.dtype.kind not in "fiub" or not np.isfinite(start).all():
        raise InputTypeError("w_init must hold finite numbers.")
    return start.astype(DOUBLE)


def _principal(rows: Rows, keep: ComponentSelection, options: ICAOptions) -> LinearModel:
    """The components that are not null, with the variances of 1/n."""
    found = decompose(rows, keep, SolverSettings(Scaling(scale=bool(options.scale))))[
        0
    ].without_nulls()
    shrink = found.divisor / rows.profile.n_rows
    if not len(found.axes):
        raise InputError("Every column is constant, so there are no sources to separate.")
    variances, left = found.variances * shrink, found.discarded_variance * shrink
    return replace(found, variances=variances, discarded_variance=left)


def _start(start: Array | None, algorithm: str, count: int, rng: np.random.Generator) -> Array:
    if start is None:
        return random_rotation(count, rng)
    start = start[:count, :count]  # It was made for more sources than the data has.
    if algorithm == "deflation":
        return np.linalg.qr(start.T)[0].T
    left, _, right = lapack.svd(start)
    return np.asarray(left @ right)


def _white(rows: Rows, principal: LinearModel, dtype: DType) -> Rows:
    """The whitened rows: kept in `dtype` if there is room, and else computed in every pass."""
    projection = principal.projection(rows.profile, whiten=True, double=True)
    white = DerivedRows(rows, projection.of_values, projection.width, 0)
    narrow = projection.width <= NARROW
    if not memory.holds((1 + narrow) * dtype.itemsize * white.profile.entries):
        return white
    held = white.stack(lambda block, out: np.copyto(out, block.values), projection.width, dtype)
    return as_rows(np.asfortranarray(held) if narrow else held)


def _stages(
    rows: Rows, principal: LinearModel | None, single: bool
) -> Iterator[tuple[Rows, DType]]:
    """The white rows in float32, and then in float64 in case that is too coarse."""
    if principal is None:
        yield rows, DOUBLE
        return
    for dtype in (SINGLE, DOUBLE) if single else (DOUBLE,):
        yield _white(rows, principal, dtype), dtype


def _warm_start(objective: Objective, rotation: Array, rng: np.random.Generator) -> Array:
    """The rotation after a rough search on a sample, where the rows are many."""
    profile = objective.rows.profile
    height = max(_SAMPLE_ROWS, _SAMPLE_DEPTH * profile.n_columns)
    if profile.n_rows < 4 * height or not memory.holds(8 * height * profile.n_columns):
        return rotation
    sample = replace(objective, rows=as_rows(sampled(objective.rows, height, rng, "")))
    stop = StoppingRule(sample, sample.chance)
    return approach(stop, sample.at(rotation, len(rotation)), 8, _SAMPLE_STEPS)[0].rotation


def _reasons(search: Search, objective: Objective, result: SearchResult) -> tuple[str, ...]:
    if search.algorithm == "auto":
        parts = ["the fixed-point iteration is fastest while it makes progress"]
    else:
        parts = [f"{search.algorithm} was asked for by name"]
    if len(search.used) == 2:
        parts.append("it slowed down, and picard took over")
    if search.escapes:
        parts.append(f"it left a saddle {counted(search.escapes, 'time')}")
    if search.restarts:
        parts.append("a new start found more among the sources that looked Gaussian")
    parts += adaptive.clause(objective.contrast)
    parts.append("it ended on a saddle" if result.saddles else "no pair of sources is on a saddle")
    return tuple(parts)


def _model(
    principal: LinearModel | None,
    fingerprint: Fingerprint,
    result: SearchResult,
    certificate: Certificate,
    steps: int,
    options: ICAOptions,
) -> ICAModel:
    n, rotation, moments = fingerprint.n_samples, result.point.rotation, result.moments
    kurtosis = moments.fourth_powers / np.where(moments.squares > 0, moments.squares**2, np.inf) - 3
    if principal is None:
        unmixing, mixing, whitening, spread = rotation, rotation.T, None, 1.0
        variances, left, preprocessing = moments.squares, 0.0, Preprocessing()
    else:
        deviations = np.sqrt(principal.variances)[:, None]
        preprocessing, left = principal.preprocessing, principal.discarded_variance
        spread = 1.0 if options.whiten == "unit-variance" else 1 / math.sqrt(n)
        whitening = preprocessing.scale_differences(principal.axes / deviations) / math.sqrt(n)
        unmixing = rotation @ whitening * (math.sqrt(n) * spread)
        mixing = (
            preprocessing.unscale_differences(rotation @ (principal.axes * deviations)).T / spread
        )
        variances = column_squares(deviations * rotation.T)
    # Sources of data that is white already hold equal shares, up to rounding.
    ranks = np.ones(len(variances)) if np.ptp(variances) < 1e-5 * variances.max() else variances
    order = np.lexsort((-kurtosis, -ranks))
    signs = signs_of(unmixing[order], _NEAR_TIE)
    return ICAModel(
        preprocessing=preprocessing,
        unmixing=unmixing[order] * signs[:, None],
        mixing=np.ascontiguousarray(mixing[:, order] * signs),
        whitening=whitening,
        spread=spread,
        variances=variances[order] * (n / (n - 1)),
        discarded_variance=left * n / (n - 1),
        kurtosis=kurtosis[order],
        gaussian=tuple(np.flatnonzero(np.isin(order, result.gaussian)).tolist()),
        steps=max(steps, 1),
        certificate=replace(
            certificate, residuals=certificate.residuals[order], errors=certificate.errors[order]
        ),
        fingerprint=fingerprint,
    )
