"""Probabilistic PCA: the closed form for complete rows, and EM for rows with gaps."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass, replace

import numpy as np

from eigenlens.blas import serial_blas
from eigenlens.data.observed import observed_range
from eigenlens.data.rows import Rows
from eigenlens.errors import AccuracyWarning, InputError
from eigenlens.methods.model import Gaps, Model
from eigenlens.methods.pca import Fit, fit_pca
from eigenlens.methods.ppca import counts
from eigenlens.methods.ppca.advice import advise_around_gaps
from eigenlens.methods.ppca.census import Census
from eigenlens.methods.ppca.fitter import Fitter
from eigenlens.methods.settings import Keep, Settings
from eigenlens.parallel import interruptible

MOST_STEPS = 1000
_LONG_ENTRIES = 10**6


@dataclass(frozen=True)
class Manner:
    """What a probabilistic fit is asked for, beside `Settings`."""

    unstored_missing: bool = False
    always_em: bool = False
    most_steps: int = MOST_STEPS
    supported: bool = False
    """Whether to keep the count of the best penalised likelihood, which imputes best."""


def fit_ppca(rows: Rows, keep: Keep, settings: Settings, manner: Manner) -> Model:
    """The model of greatest likelihood, with its variances then corrected by `ddof`."""
    rows = rows.without_zero_weights()
    bounds, gappy = observed_range(rows, manner.unstored_missing)
    if not (manner.always_em or gappy):
        return replace(_of_complete(rows, keep, settings, manner, Gaps(0, 0)), bounds=bounds)

    def work() -> Model:
        with serial_blas(), np.errstate(all="ignore"):
            return _around_gaps(rows, keep, settings, manner)

    model = interruptible(work) if rows.profile.entries > _LONG_ENTRIES else work()
    if not model.certificate.converged and model.certificate.solver == "em":
        message = (
            f"EM did not reach its tolerance ({model.certificate}). Ask for fewer components, "
            "standardise columns that are in very different units, or raise max_iter."
        )
        warnings.warn(message, AccuracyWarning, stacklevel=4)
    return replace(model, bounds=bounds)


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


def _sample_size(fit: Fit) -> float:
    """Wide data loses a rank to each repeated row, which says nothing about noise."""
    rows, subspace = fit.data.rows, fit.subspace.without_nulls()
    if subspace.discarded_variance or rows.profile.n_rows >= rows.profile.n_columns:
        return fit.data.n_independent
    scores = subspace.projection(rows.profile, whiten=True, double=True).held(rows)
    return min(fit.data.n_independent, len(np.unique(scores.round(6), axis=0)))


def _of_complete(rows: Rows, keep: Keep, settings: Settings, manner: Manner, gaps: Gaps) -> Model:
    if not manner.supported:
        return _closed_form(fit_pca(rows, keep, settings), gaps)
    fit = fit_pca(rows, Keep(min(keep.count, counts.MOST_SUPPORTED)), settings)
    found, certificate, size = fit.subspace, fit.certificate, _sample_size(fit)
    variances, left = found.variances, found.discarded_variance
    count = counts.supported_by_spectrum(variances, left, size, rows.profile.n_columns)
    subspace = replace(
        found,
        axes=found.axes[:count],
        variances=variances[:count],
        discarded_variance=left + float(variances[count:].sum()),
    )
    certificate = replace(
        certificate, residuals=certificate.residuals[:count], errors=certificate.errors[:count]
    )
    return _closed_form(Fit(subspace, certificate, fit.data), gaps)


def _around_gaps(rows: Rows, keep: Keep, settings: Settings, manner: Manner) -> Model:
    census = Census.of(rows, settings.scaling, manner.unstored_missing)
    gaps = census.gaps
    filled = None if manner.always_em else census.only_whole_rows(rows)
    if filled is not None:
        keep = replace(keep, count=min(keep.count, filled.profile.n_rows))
        return _of_complete(filled, keep, settings, manner, gaps)
    if keep.rule == "mle":
        raise InputError('"mle" needs data with no gaps. Ask for a count, a share, or "auto".')
    fitter = Fitter(rows, census, settings, manner.most_steps)
    advice = advise_around_gaps(fitter, keep)[0] if keep.rule else None
    if advice is not None:
        model = fitter.fit(advice.kept(keep.least, keep.count))
    elif keep.share:
        model = counts.reaching(fitter, fitter.thinned(), keep)
    else:
        count = counts.supported(fitter.thinned(), keep.count) if manner.supported else keep.count
        model = fitter.fit(count)
    reason = "; ".join([model.certificate.reason, *([advice.clause] if advice else [])])
    certificate = replace(model.certificate, passes=rows.meter.passes, reason=reason)
    return replace(model, certificate=certificate, advice=advice)
