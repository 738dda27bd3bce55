"""The rules for the number of components, on data with gaps."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from eigenlens.arrays import Array
from eigenlens.data.inputs.containers import as_rows
from eigenlens.data.inputs.weights import Frequencies
from eigenlens.data.rows import Rows
from eigenlens.data.rows.derived import gathered
from eigenlens.methods.pca.fit import spectrum_of
from eigenlens.methods.ppca import counts
from eigenlens.methods.ppca.fitter import EMFitter
from eigenlens.methods.ppca.moments import ObservedMoments
from eigenlens.methods.rank.noise_floor import apply_rule
from eigenlens.model.inference import AroundGaps, Inference
from eigenlens.model.linear import Recommendation
from eigenlens.model.options import ComponentSelection, most_examined
from eigenlens.runtime import memory

_MOST_CELLS, _LEAST_ROWS = 2 * 10**7, 100
# Each round costs a rough fit, and the count seldom moves after the third.
_MOST_ROUNDS = 5


def _weights(rows: Rows, chosen: Array | slice) -> Array | Frequencies | None:
    if (weights := rows.weights()) is None:
        return None
    return Frequencies(weights[chosen]) if rows.profile.frequencies else weights[chosen]


def _few(fitter: EMFitter, rng: np.random.Generator) -> EMFitter:
    """On a sample that can be held when dense, standardised so that one noise suits all columns."""
    rows = fitter.thinned().rows
    count = rows.profile.n_rows
    cells = min(_MOST_CELLS, memory.held_bytes() // 32)
    height = min(count, max(_LEAST_ROWS, cells // rows.profile.n_columns))
    chosen = np.sort(rng.choice(count, height, replace=False))
    rows = as_rows(gathered(rows, "Allow more memory.", chosen), _weights(rows, chosen))
    settings = replace(fitter.settings, scaling=replace(fitter.settings.scaling, scale=True))
    return replace(
        fitter,
        rows=rows,
        observed=ObservedMoments.of(rows, settings.scaling),
        settings=settings,
    )


def _filled(few: EMFitter, count: int, rng: np.random.Generator) -> Rows:
    """Each gap is drawn from a model. Its expectation alone would pass for more structure."""
    rows, inference = few.rows, Inference.of(few.fit(count, rough=True))
    means, deviations = (
        AroundGaps.cellwise(inference, answer, rows.profile).of_rows(rows)
        for answer in (inference.filled, inference.deviations)
    )
    deviations[:, few.observed.variances == 0] = 0
    means += deviations * rng.standard_normal(means.shape)
    return as_rows(means, _weights(rows, slice(None)))


def rule_around_gaps(
    fitter: EMFitter, keep: ComponentSelection
) -> tuple[Recommendation, Rows | None]:
    """The advice, and the filled sample that it rests on; or None where most cells are gaps.

    Gaps that are filled from a model with too few components weaken the others, and add none. So
    the count rises from 0 until the filled rows show no more than they were filled with.
    """
    profile, rng = fitter.rows.profile, np.random.default_rng(fitter.settings.seed)
    if 2 * fitter.observed.counts.sum() < fitter.observed.weight * profile.n_columns:
        supported = counts.supported(fitter.thinned(), keep.count)
        return Recommendation(
            supported, "most cells are gaps, and the others support no more"
        ), None
    few, count = _few(fitter, rng), 0
    for _ in range(_MOST_ROUNDS):
        filled = _filled(few, count, rng)
        spectrum = spectrum_of(filled, most_examined(filled.profile), fitter.settings)
        advice = apply_rule(spectrum, keep.rule or "auto")
        if min(advice.count, counts.MOST_SUPPORTED) <= count:
            break
        count = min(advice.count, counts.MOST_SUPPORTED)
    return advice, filled
