"""Probabilistic PCA: the closed form for complete rows, and EM for rows with gaps."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass, replace

import numpy as np

from eigenlens import memory
from eigenlens.arrays import Array, result_dtype
from eigenlens.blas import serial_blas
from eigenlens.data.observed import has_gaps
from eigenlens.data.rows import ResidentRows, Rows
from eigenlens.errors import AccuracyWarning, InputError, TooLargeError
from eigenlens.linalg.certificate import Certificate, Tolerance
from eigenlens.linalg.orthogonal import complete, fix_signs
from eigenlens.methods.model import Gaps, Model
from eigenlens.methods.pca import Fit, fit_pca
from eigenlens.methods.ppca.census import Census
from eigenlens.methods.ppca.em import MEMORY, Climb, climb
from eigenlens.methods.ppca.start import Guess
from eigenlens.methods.ppca.step import separated
from eigenlens.methods.settings import Keep, Settings
from eigenlens.methods.subspace import Subspace
from eigenlens.parallel import interruptible

MOST_STEPS = 1000
_LONG_ENTRIES = 10**6
_FIRST_GUESS = 16
# A fit is refused if a typical number of steps would take longer than this on two cores.
_LONGEST_SECONDS, _TYPICAL_STEPS = 3600, 40


@dataclass(frozen=True)
class Manner:
    """What a probabilistic fit is asked for, beside `Settings`."""

    unstored_missing: bool = False
    always_em: bool = False
    most_steps: int = MOST_STEPS


def fit_ppca(rows: Rows, keep: Keep, settings: Settings, manner: Manner) -> Model:
    """The model of greatest likelihood, with its variances then corrected by `ddof`."""
    if not (manner.always_em or has_gaps(rows, manner.unstored_missing)):
        return _closed_form(fit_pca(rows, keep, settings), Gaps(0, 0))

    def work() -> Model:
        with serial_blas(), np.errstate(all="ignore"):
            return _around_gaps(rows, keep, settings, manner)

    model = interruptible(work) if rows.profile.entries > _LONG_ENTRIES else work()
    if not model.certificate.converged and model.certificate.solver == "em":
        message = (
            f"EM did not reach its tolerance ({model.certificate}). Ask for fewer components, "
            "which the observed cells settle better, or raise max_iter."
        )
        warnings.warn(message, AccuracyWarning, stacklevel=4)
    return model


def _closed_form(fit: Fit, gaps: Gaps) -> Model:
    subspace, weight = fit.subspace, fit.data.moments.weight
    count, width = subspace.axes.shape
    variances = np.append(subspace.variances, np.full(width - count, subspace.noise_variance))
    variances = variances * (fit.data.divisor / weight)
    if subspace.scale is not None:
        variances = variances * subspace.scale**2  # Only their product matters.
    logs = float(np.log(variances).sum()) if variances.all() else -math.inf
    likelihood = -weight / 2 * (width * math.log(2 * math.pi * math.e) + logs)
    return replace(Model.of(fit), gaps=gaps, likelihoods=np.array([likelihood]))


def _around_gaps(rows: Rows, keep: Keep, settings: Settings, manner: Manner) -> Model:
    census, width = (
        Census.of(rows, settings.scaling, manner.unstored_missing),
        rows.profile.n_columns,
    )
    gaps = census.gaps
    only_rows = gaps.cells == gaps.empty_rows * width and not manner.always_em
    filled = rows.without_empty_rows() if only_rows and isinstance(rows, ResidentRows) else None
    if filled is not None:
        keep = replace(keep, count=min(keep.count, filled.profile.n_rows))
        model = _closed_form(fit_pca(filled, keep, settings), gaps)
        return replace(model, n_samples=rows.profile.n_rows)
    if keep.mle:
        raise InputError('"mle" needs data with no gaps. Ask for a count, or a share of variance.')
    tolerance = Tolerance.of(result_dtype(rows.profile.dtype), settings.tol).residual

    def fitted(count: int, guess: Guess | None = None) -> Model:
        # The last of d components is the noise of the other d - 1.
        solved = min(count, width - 1)
        _check_feasible(rows, solved, manner)
        if guess is None or len(guess.variances) < solved:
            guess = Guess.of(rows, census, solved, settings.seed)
        ended = climb(rows, census, guess.point(solved), tolerance, manner.most_steps)
        return _model(rows, census, ended, count, tolerance, settings.scaling.ddof)

    if keep.share is None:
        return fitted(keep.count)
    guess = _guess_reaching(rows, census, keep, settings.seed, manner)
    count = min(keep.count, keep.reaching(guess.variances / (census.variances.sum() or 1.0)))
    model, short = fitted(count, guess), 0
    while keep.reaching(shares := model.explained_variance_ratio) > count and count < keep.count:
        if not shares[-1]:
            break
        # No further component holds more than the last one.
        more = max(1, math.ceil((keep.share - shares.sum()) / shares[-1]))
        short, count = count, min(keep.count, count + more)
        model = fitted(count, guess)
    while short < (fewer := keep.reaching(model.explained_variance_ratio)) < count:
        smaller = fitted(fewer, guess)
        if keep.reaching(smaller.explained_variance_ratio) > fewer:
            break
        model, count = smaller, fewer
    return replace(model, certificate=replace(model.certificate, passes=rows.meter.passes))


def _guess_reaching(rows: Rows, census: Census, keep: Keep, seed: int, manner: Manner) -> Guess:
    count = min(_FIRST_GUESS, keep.count)
    while True:
        guess = Guess.of(rows, census, count, seed)
        shares = guess.variances / (census.variances.sum() or 1.0)
        if count == keep.count or not shares[-1] or keep.reaching(shares) <= count:
            return guess
        _check_feasible(rows, count, manner)
        count = min(2 * count, keep.count)


def _check_feasible(rows: Rows, count: int, manner: Manner) -> None:
    profile = rows.profile
    shape = f"{profile.n_rows:,} x {profile.n_columns:,}"
    job = f"Fitting {count:,} components around the gaps of {shape} values"
    way_out = "Ask for fewer, by a count such as 10."
    if profile.sparse and manner.unstored_missing:
        products = 1e-10 * profile.entries
    else:
        products = 1e-11 * profile.n_rows * profile.n_columns
    seconds = (
        _TYPICAL_STEPS
        * count**2
        * (products + 1.5e-10 * count * (profile.n_rows + profile.n_columns))
    )
    if seconds > _LONGEST_SECONDS:
        raise TooLargeError(f"{job} could take {seconds / 3600:,.1f} hours. {way_out}")
    memory.require(
        8 * profile.n_columns * (count + 1) * (3 * count + 3 * MEMORY + 12), job, way_out
    )


def _model(
    rows: Rows, census: Census, ended: Climb, count: int, tolerance: float, ddof: float
) -> Model:
    profile, frame, reading = rows.profile, ended.frame, census.reading
    noiseless = bool(frame.noise <= 1.01 * census.least_noise)
    noise, variances, axes = frame.noise * (not noiseless), frame.variances, frame.axes
    if noiseless:
        variances = frame.strengths**2 * (frame.strengths**2 > 100 * census.least_noise)
    residuals, errors = (
        np.maximum(part, part[-1])[:count] for part in (ended.residuals, ended.errors)
    )
    if count > axes.shape[1]:
        axes = np.hstack([axes, complete(axes, 1, np.random.default_rng(0))])
        variances = np.append(variances, noise)
    axes = np.ascontiguousarray(axes.T)
    fix_signs(axes, max(tolerance, 1e-4))
    divisor = census.weight - ddof
    unit = census.unit**2 * census.weight / divisor
    mean: Array = reading.centre + separated(ended.point, profile.n_columns)[1] / reading.factors
    discarded = noise * (profile.n_columns - count) * unit
    subspace = Subspace(mean, census.scale, axes, variances * unit, discarded, profile.names)
    reason = (
        f"{census.gaps.cells:,} cells are missing"
        if census.gaps.cells
        else "it was asked for by name"
    )
    reason += "; the components fit every observed cell, so the noise variance is 0" * noiseless
    certificate = Certificate(
        "em", reason, rows.meter.passes, residuals, errors, tolerance, ended.converged
    )
    model = Model.of_subspace(subspace, profile, divisor, certificate)
    likelihoods = np.array(ended.likelihoods) + census.counts @ np.log(reading.factors)
    return replace(model, gaps=census.gaps, likelihoods=likelihoods)
