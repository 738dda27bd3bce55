"""An EM fit of a given number of components, from its starts to its `Model`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eigenlens.arrays import result_dtype
from eigenlens.data.digits import lost_digits
from eigenlens.data.inputs.containers import as_rows
from eigenlens.data.rows import Rows
from eigenlens.data.rows.derived import sampled
from eigenlens.data.standardize import Scaling
from eigenlens.errors import TooLargeError
from eigenlens.linalg.certificate import Certificate, Tolerance
from eigenlens.linalg.lbfgs import MEMORY
from eigenlens.linalg.orthogonal import complete, fix_signs
from eigenlens.methods.pca.settings import SolverSettings
from eigenlens.methods.ppca.condense import condensed
from eigenlens.methods.ppca.em import EMResult, run_em
from eigenlens.methods.ppca.moments import ObservedMoments
from eigenlens.methods.ppca.start import InitialEstimate
from eigenlens.methods.ppca.step import separated
from eigenlens.model.fingerprint import Fingerprint
from eigenlens.model.linear import Likelihood, LinearModel
from eigenlens.preprocessing import Preprocessing
from eigenlens.runtime import memory

# With more `work` in a step, a fit takes hours.
_MOST_WORK = 10**13
# Columns whose variances differ by more than this may get a second start.
_UNEVEN = 100
_PLENTY = 10_000
_ROUGH_TOLERANCE, _ROUGH_STEPS = 1e-2, 30


@dataclass(frozen=True)
class EMFitter:
    rows: Rows
    observed: ObservedMoments
    settings: SolverSettings
    most_steps: int

    @cached_property
    def _condensed(self) -> tuple[Rows, ObservedMoments]:
        return condensed(self.rows, self.observed)

    def guess(self, count: int) -> InitialEstimate:
        return InitialEstimate.of(*self._condensed, count, self.settings.seed)

    def thinned(self) -> EMFitter:
        """On a sample of a long dense table, if that still has plenty of values in each column."""
        profile, observed = self.rows.profile, self.observed
        cells = max(_PLENTY, 100 * profile.n_columns)
        count = int(cells * observed.weight / observed.counts.min())
        if profile.sparse or profile.weighted or 2 * count > profile.n_rows:
            return self
        if not memory.holds(8 * count * profile.n_columns):
            return self
        rows = as_rows(sampled(self.rows, count, np.random.default_rng(self.settings.seed), ""))
        return replace(self, rows=rows, observed=ObservedMoments.of(rows, self.settings.scaling))

    def work(self, count: int) -> int:
        """About how many multiplications a step takes. One on a sparse entry counts as ten."""
        profile = self.rows.profile
        by_entries = profile.sparse and self.observed.reading.unstored_missing
        cells = 10 * profile.entries if by_entries else profile.n_rows * profile.n_columns
        return count**2 * (cells + 15 * count * (profile.n_rows + profile.n_columns))

    def check(self, count: int) -> None:
        """Refuse a fit that would take hours, or more memory than there is."""
        height, width = self.rows.profile.n_rows, self.rows.profile.n_columns
        job = f"Fitting {count:,} components around the gaps of {height:,} x {width:,} values"
        way_out = "Ask for fewer, by a count such as 10."
        if self.work(count) > _MOST_WORK:
            raise TooLargeError(f"{job} could take hours. {way_out}")
        memory.require(8 * width * (count + 1) * (3 * count + 3 * MEMORY + 12), job, way_out)

    def _may_mislead(self, smallest: float) -> bool:
        """Whether what filling adds to a large column could pass for the `smallest` component."""
        observed = self.observed
        shares, live = observed.counts / observed.weight, observed.variances[observed.variances > 0]
        uneven = live.max(initial=0) > _UNEVEN * live.min(initial=np.inf)
        return bool(uneven and (shares * (1 - shares) * observed.variances).max() > 0.1 * smallest)

    def fit(self, count: int, rough: bool = False) -> LinearModel:
        """A `rough` fit is good enough to compare counts by."""
        rows, observed, settings = self.rows, self.observed, self.settings
        solved = min(count, len(observed.counts) - 1)  # The last of d is the noise of the others.
        self.check(solved)
        tolerance = Tolerance.of(result_dtype(rows.profile.dtype), settings.tol).residual
        limits = (_ROUGH_TOLERANCE, _ROUGH_STEPS) if rough else (tolerance, self.most_steps)
        guesses = [self.guess(solved)]
        if solved and self._may_mislead(guesses[0].variances[solved - 1]):
            guesses.append(InitialEstimate.warm_started(*self._condensed, solved, settings.seed))
        results = [run_em(*self._condensed, each.point(solved), *limits) for each in guesses]
        # One that has converged is worth a negligible difference in likelihood.
        result = max(
            results, key=lambda each: each.likelihoods[-1] + (1e-3 if each.converged else 0)
        )
        return _model(rows, observed, result, count, tolerance, settings.scaling)


def _model(
    rows: Rows,
    observed: ObservedMoments,
    result: EMResult,
    count: int,
    tolerance: float,
    scaling: Scaling,
) -> LinearModel:
    likelihoods = np.array(result.likelihoods) + observed.counts @ np.log(observed.reading.factors)
    observed = observed.rescaled(result.scales)
    profile, frame, reading = rows.profile, result.frame, observed.reading
    noiseless = bool(frame.noise <= 1.01 * observed.least_noise)
    noise, variances, axes = 0.0 if noiseless else frame.noise, frame.variances, frame.axes
    if noiseless:
        variances = frame.strengths**2 * (frame.strengths**2 > 100 * observed.least_noise)
    residuals, errors = (
        np.maximum(part, part[-1])[:count] for part in (result.residuals, result.errors)
    )
    if count > axes.shape[1]:
        axes = np.hstack([axes, complete(axes, 1, np.random.default_rng(0))])
        variances = np.append(variances, noise)
    axes = np.ascontiguousarray(axes.T)
    fix_signs(axes, max(tolerance, 1e-4))
    divisor = observed.weight - scaling.ddof
    unit = observed.unit**2 * observed.weight / divisor
    offset = separated(result.point, profile.n_columns)[1] / reading.factors
    spreads = observed.variances / reading.factors**2
    lost = lost_digits(reading.centre, offset, spreads, profile.resolution)
    reasons = ["the data has gaps" if observed.n_missing else "it was asked for by name"]
    if noiseless:
        reasons.append("the components fit every observed cell, so the noise variance is 0")
    assert reading.offset is not None
    observed_means = reading.centre + reading.offset / reading.factors
    return LinearModel(
        preprocessing=Preprocessing(
            reading.centre + offset, observed.scale, lost, scaling.ddof, scaling.unstored_missing
        ),
        axes=axes.astype(result_dtype(profile.dtype), copy=False),
        variances=variances * unit,
        discarded_variance=noise * (profile.n_columns - count) * unit,
        certificate=Certificate(
            "em", tuple(reasons), rows.meter.passes, residuals, errors, tolerance, result.converged
        ),
        fingerprint=Fingerprint(profile.n_given, float(observed.weight), observed_means, spreads),
        likelihood=Likelihood(likelihoods, observed.n_missing, observed.n_empty_rows),
    )
