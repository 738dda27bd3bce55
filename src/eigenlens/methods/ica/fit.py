"""Whiten, search for the rotation, and put the sources in order."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from eigenlens import memory
from eigenlens.arrays import DOUBLE, SINGLE, Array, DType, column_squares
from eigenlens.blas import serial_blas
from eigenlens.data.affine import Affine
from eigenlens.data.containers import as_rows
from eigenlens.data.derived import DerivedRows, sampled
from eigenlens.data.moments import moments_of
from eigenlens.data.rows import Rows, block_of
from eigenlens.data.standardize import Scaling, Standardized
from eigenlens.errors import InputError
from eigenlens.linalg import lapack
from eigenlens.linalg.certificate import Certificate
from eigenlens.linalg.orthogonal import signs_of
from eigenlens.methods.ica import adaptive
from eigenlens.methods.ica.contrasts import Contrast, LogCosh
from eigenlens.methods.ica.landscape import NARROW, Landscape
from eigenlens.methods.ica.model import Separation
from eigenlens.methods.ica.search import Ending, Goal, Search, approach, random_rotation
from eigenlens.methods.pca import fit_pca
from eigenlens.methods.settings import Keep, Settings
from eigenlens.methods.subspace import Subspace

TOLERANCE, MOST_STEPS = 1e-4, 2000
# The first steps are taken on a sample of at least this many rows, and this many for each source.
_SAMPLE_ROWS, _SAMPLE_DEPTH, _SAMPLE_STEPS = 5000, 400, 40
_NEAR_TIE = 1e-3


@dataclass(frozen=True)
class IcaSettings:
    keep: Keep
    """The principal components to turn into sources, of which the null ones are left out."""
    algorithm: str = "auto"
    contrast: Contrast = LogCosh()  # noqa: RUF009 (it is frozen)
    whiten: bool = True
    unit_variance: bool = True
    """Or else each source has a sum of squares of 1."""
    scale: bool = False
    tol: float = TOLERANCE
    most_steps: int = MOST_STEPS
    start: Array | None = None
    seed: int = 0
    adaptive: bool = False
    """Whether a source that the contrast cannot see may get another."""


def fit_ica(rows: Rows, settings: IcaSettings) -> Separation:
    """The most independent sources. The caller warns of a certificate that is not converged."""
    subspace, whitened = _principal(rows, settings) if settings.whiten else (None, True)
    if subspace is None:
        Standardized.of(rows, moments_of(rows), Scaling())  # Refuses what a PCA would.
    count = rows.profile.n_columns if subspace is None else len(subspace.axes)
    memory.require(400 * count**2, f"Turning {count:,} sources", "Ask for fewer components.")
    rng = np.random.default_rng(settings.seed)
    search = Search(settings.algorithm, settings.tol, settings.most_steps, rng)
    rotation, contrast, passes = _start(settings, count, rng), settings.contrast, 0
    with serial_blas(), np.errstate(all="ignore"):
        for stage, (white, dtype) in enumerate(_stages(rows, subspace, contrast.takes_single)):
            landscape = Landscape(white, contrast, dtype)
            if not stage and settings.algorithm == "auto" and settings.start is None:
                rotation = _rehearsed(landscape, rotation, rng)
            if not stage and settings.adaptive:
                landscape, ending = adaptive.run(search, landscape, rotation)
            else:
                ending = search.run(landscape, rotation)
            passes += 0 if landscape.rows.meter is rows.meter else landscape.rows.meter.passes
            if ending.level or search.steps >= search.most_steps:
                break
            rotation, contrast = ending.point.rotation, landscape.contrast
    certificate = Certificate(
        search.solver,
        _reason(search, landscape, ending),
        rows.meter.passes + passes,
        ending.gradients.max(axis=1),
        ending.angles.max(axis=1),
        settings.tol,
        whitened and ending.level and not ending.saddles,
    )
    return _separation(rows, subspace, ending, certificate, search.steps, settings)


def _principal(rows: Rows, settings: IcaSettings) -> tuple[Subspace, bool]:
    """The components that are not null, with the variances of 1/n, and whether they converged."""
    fit = fit_pca(rows, settings.keep, Settings(Scaling(scale=settings.scale)))
    found, shrink = fit.subspace.without_nulls(), fit.data.divisor / rows.profile.n_rows
    if not len(found.axes):
        raise InputError("Every column is constant, so there are no sources to separate.")
    variances, left = found.variances * shrink, found.discarded_variance * shrink
    subspace = replace(found, variances=variances, discarded_variance=left)
    return subspace, fit.certificate.converged


def _start(settings: IcaSettings, count: int, rng: np.random.Generator) -> Array:
    start = settings.start
    if start is None:
        return random_rotation(count, rng)
    start = start[:count, :count]  # It was made for more sources than the data has.
    if settings.algorithm == "deflation":
        return np.linalg.qr(start.T)[0].T
    left, _, right = lapack.svd(start)
    return np.asarray(left @ right)


def _scores(projection: Affine, run: Any) -> Array:
    return projection.of_block(block_of(run, None, slice(0, run.shape[0])))


def _white(rows: Rows, subspace: Subspace, dtype: DType) -> Rows:
    """The whitened rows: kept in `dtype` if there is room, and else computed in every pass."""
    projection = subspace.projection(rows.profile, whiten=True, double=True)
    white = DerivedRows(rows, partial(_scores, projection), projection.width, 0)
    narrow = projection.width <= NARROW
    if not memory.holds((1 + narrow) * dtype.itemsize * white.profile.entries):
        return white
    held = white.stack(lambda block, out: np.copyto(out, block.values), projection.width, dtype)
    return as_rows(np.asfortranarray(held) if narrow else held)


def _stages(rows: Rows, subspace: Subspace | None, single: bool) -> Iterator[tuple[Rows, DType]]:
    """The white rows in float32, and then in float64 in case that is too coarse."""
    if subspace is None:
        yield rows, DOUBLE
        return
    for dtype in (SINGLE, DOUBLE) if single else (DOUBLE,):
        yield _white(rows, subspace, dtype), dtype


def _rehearsed(landscape: Landscape, rotation: Array, rng: np.random.Generator) -> Array:
    """The rotation after a rough search on a sample, where the rows are many."""
    profile = landscape.rows.profile
    height = max(_SAMPLE_ROWS, _SAMPLE_DEPTH * profile.n_columns)
    if profile.n_rows < 4 * height or not memory.holds(8 * height * profile.n_columns):
        return rotation
    sample = replace(landscape, rows=as_rows(sampled(landscape.rows, height, rng, "")))
    goal = Goal(sample, sample.chance)
    return approach(goal, sample.at(rotation, len(rotation)), 8, _SAMPLE_STEPS)[0].rotation


def _reason(search: Search, landscape: Landscape, ending: Ending) -> str:
    if search.algorithm == "auto":
        parts = ["the fixed-point iteration is fastest while it makes progress"]
    else:
        parts = [f"{search.algorithm} was asked for by name"]
    if len(search.used) == 2:
        parts.append("it slowed down, and picard took over")
    if search.escapes:
        parts.append(f"it left a saddle {search.escapes} time{'s' * (search.escapes > 1)}")
    if search.restarts:
        parts.append("a new start found more among the sources that looked Gaussian")
    parts += adaptive.clause(landscape.contrast)
    parts.append("it ended on a saddle" if ending.saddles else "no pair of sources is on a saddle")
    return "; ".join(parts)


def _separation(
    rows: Rows,
    subspace: Subspace | None,
    ending: Ending,
    certificate: Certificate,
    steps: int,
    settings: IcaSettings,
) -> Separation:
    n, rotation, survey = rows.profile.n_rows, ending.point.rotation, ending.survey
    kurtosis = survey.fourth_powers / np.where(survey.squares > 0, survey.squares**2, np.inf) - 3
    if subspace is None:
        unmixing, mixing, whitening, spread = rotation, rotation.T, None, 1.0
        variances, total = survey.squares, survey.squares.sum() or 1.0
    else:
        deviations = np.sqrt(subspace.variances)[:, None]
        scale = 1.0 if subspace.scale is None else subspace.scale
        spread = 1.0 if settings.unit_variance else 1 / math.sqrt(n)
        whitening = subspace.axes / deviations / scale / math.sqrt(n)
        unmixing = rotation @ whitening * (math.sqrt(n) * spread)
        mixing = (rotation @ (subspace.axes * deviations) * scale).T / spread
        variances, total = column_squares(deviations * rotation.T), subspace.total_variance
    # Sources of data that is white already hold equal shares, up to rounding.
    ranks = np.ones(len(variances)) if np.ptp(variances) < 1e-5 * variances.max() else variances
    order = np.lexsort((-kurtosis, -ranks))
    signs = signs_of(unmixing[order], _NEAR_TIE)
    return Separation(
        unmixing[order] * signs[:, None],
        np.ascontiguousarray(mixing[:, order] * signs),
        whitening,
        None if subspace is None else subspace.mean,
        None if subspace is None else subspace.scale,
        spread,
        variances[order] * (n / (n - 1)),
        variances[order] / total,
        kurtosis[order],
        tuple(np.flatnonzero(np.isin(order, ending.gaussian)).tolist()),
        max(steps, 1),
        None if subspace is None else subspace.mean_remainder,
        n_samples=n,
        certificate=replace(
            certificate, residuals=certificate.residuals[order], errors=certificate.errors[order]
        ),
        columns=rows.profile.names,
    )
