"""Probabilistic PCA: the closed form for complete rows, and EM for rows with gaps."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from eigenlens.arrays import result_dtype
from eigenlens.data.blocks.observed import observed_range
from eigenlens.data.rows import Rows
from eigenlens.errors import AccuracyWarning, InputError
from eigenlens.methods.pca.fit import decompose, fit_linear_model
from eigenlens.methods.ppca import PPCAOptions, counts
from eigenlens.methods.ppca.fitter import EMFitter
from eigenlens.methods.ppca.moments import ObservedMoments
from eigenlens.methods.ppca.rules import rule_around_gaps
from eigenlens.model.linear import Likelihood, LinearModel
from eigenlens.model.options import ComponentSelection
from eigenlens.runtime.blas import serial_blas

_LONG_ENTRIES = 10**6


def fit_ppca(rows: Rows, options: PPCAOptions) -> LinearModel:
    """The model of greatest likelihood, with its variances then corrected by `ddof`."""
    keep, rows = options.selection(rows.profile), rows.without_zero_weights()
    bounds, gappy = observed_range(rows, options.unstored == "missing")

    def around_gaps() -> LinearModel:
        with serial_blas(), np.errstate(all="ignore"):
            return _around_gaps(rows, keep, options)

    if not (gappy or options.solver == "em"):
        model = _closed_form(rows, keep, options, 0)
    else:
        model = (
            rows.run_long(around_gaps) if rows.profile.entries > _LONG_ENTRIES else around_gaps()
        )
    assert model.likelihood is not None
    return replace(model, likelihood=replace(model.likelihood, bounds=bounds))


def _sample_size(model: LinearModel, rows: Rows) -> float:
    """Wide data loses a rank to each repeated row, which says nothing about noise."""
    model = model.without_nulls()
    if model.discarded_variance or rows.profile.n_rows >= rows.profile.n_columns:
        return rows.n_independent()
    scores = model.projection(rows.profile, whiten=True, double=True).held(rows)
    return min(rows.n_independent(), len(np.unique(scores.round(6), axis=0)))


def _closed_form(
    rows: Rows, keep: ComponentSelection, options: PPCAOptions, n_empty: int
) -> LinearModel:
    """The fit of complete rows, from which so many empty ones were left out."""
    width = rows.profile.n_columns
    if options.by_likelihood:
        most = ComponentSelection(min(keep.count, counts.MOST_SUPPORTED))
        model = decompose(rows, most, options.settings)[0]
        size, left = _sample_size(model, rows), model.discarded_variance
        model = model.leading(counts.supported_by_spectrum(model.variances, left, size, width))
        model.axes = model.axes.astype(result_dtype(rows.profile.dtype), copy=False)
    else:
        model = fit_linear_model(rows, keep, options.settings)
    weight, unscaled = model.fingerprint.weight, model.preprocessing.unscale_differences
    variances = np.append(model.variances, np.full(width - model.shape[0], model.noise_variance))
    # Only their product matters, so it does no harm to pair variances with columns.
    variances = unscaled(unscaled(variances * (model.divisor / weight)))
    logs = float(np.log(variances).sum()) if variances.all() else -math.inf
    likelihood = -weight / 2 * (width * math.log(2 * math.pi * math.e) + logs)
    model.likelihood = Likelihood(np.array([likelihood]), n_empty * width, n_empty)
    return model


def _around_gaps(rows: Rows, keep: ComponentSelection, options: PPCAOptions) -> LinearModel:
    settings = options.settings
    observed = ObservedMoments.of(rows, settings.scaling)
    whole = None if options.solver == "em" else observed.only_whole_rows(rows)
    if whole is not None:
        keep = replace(keep, count=min(keep.count, whole.profile.n_rows))
        return _closed_form(whole, keep, options, observed.n_empty_rows)
    if keep.rule == "mle":
        raise InputError('"mle" needs data with no gaps. Ask for a count, a share, or "auto".')
    fitter = EMFitter(rows, observed, settings, options.max_iter)
    advice = rule_around_gaps(fitter, keep)[0] if keep.rule else None
    if advice is not None:
        model = fitter.fit(advice.kept(keep.min_components, keep.count))
    elif keep.share:
        model = counts.reaching(fitter, fitter.thinned(), keep)
    elif options.by_likelihood:
        model = fitter.fit(counts.supported(fitter.thinned(), keep.count))
    else:
        model = fitter.fit(keep.count)
    clause = None if advice is None else advice.clause
    model.certificate = replace(model.certificate, passes=rows.meter.passes, count_reason=clause)
    model.advice = advice
    if not model.certificate.converged:
        message = (
            f"EM did not reach its tolerance ({model.certificate}). Ask for fewer components, "
            "standardise columns that are in very different units, or raise max_iter."
        )
        model.warnings = (AccuracyWarning(message),)
    return model
