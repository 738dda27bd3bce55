"""An EM fit of a given number of components, from its starts to its `Model`."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from eigenlens import memory
from eigenlens.arrays import result_dtype
from eigenlens.data.containers import as_rows
from eigenlens.data.derived import sampled
from eigenlens.data.digits import lost_digits
from eigenlens.data.rows import Rows
from eigenlens.data.standardize import Scaling
from eigenlens.errors import TooLargeError
from eigenlens.linalg.certificate import Certificate, Tolerance
from eigenlens.linalg.orthogonal import complete, fix_signs
from eigenlens.methods.pca.settings import Settings
from eigenlens.methods.ppca.census import Census
from eigenlens.methods.ppca.em import MEMORY, Climb, climb
from eigenlens.methods.ppca.start import Guess
from eigenlens.methods.ppca.step import separated
from eigenlens.model.fingerprint import Fingerprint
from eigenlens.model.linear import Likelihood, LinearModel
from eigenlens.preprocessing import Preprocessing

# A fit is refused if a typical number of steps would take longer than this on two cores.
_LONGEST_SECONDS, _TYPICAL_STEPS = 3600, 40
# Columns whose variances differ by more than this may get a second start.
_UNEVEN = 100
_PLENTY = 10_000
_ROUGH_TOLERANCE, _ROUGH_STEPS = 1e-2, 30


@dataclass(frozen=True)
class Fitter:
    rows: Rows
    census: Census
    settings: Settings
    most_steps: int

    def guess(self, count: int) -> Guess:
        return Guess.of(self.rows, self.census, count, self.settings.seed)

    def thinned(self) -> Fitter:
        """On a sample of a long dense table, if that still has plenty of values in each column."""
        profile, census = self.rows.profile, self.census
        cells = max(_PLENTY, 100 * profile.n_columns)
        count = int(cells * census.weight / census.counts.min())
        if profile.sparse or profile.weighted or 2 * count > profile.n_rows:
            return self
        if not memory.holds(8 * count * profile.n_columns):
            return self
        rows = as_rows(sampled(self.rows, count, np.random.default_rng(self.settings.seed), ""))
        return replace(self, rows=rows, census=Census.of(rows, self.settings.scaling))

    def seconds(self, count: int) -> float:
        """The modelled time of a typical fit."""
        profile = self.rows.profile
        if profile.sparse and self.census.reading.unstored_missing:
            products = 1e-10 * profile.entries
        else:
            products = 1e-11 * profile.n_rows * profile.n_columns
        systems = 1.5e-10 * count * (profile.n_rows + profile.n_columns)
        return _TYPICAL_STEPS * count**2 * (products + systems)

    def check(self, count: int) -> None:
        """Refuse a fit that would take hours, or more memory than there is."""
        height, width = self.rows.profile.n_rows, self.rows.profile.n_columns
        job = f"Fitting {count:,} components around the gaps of {height:,} x {width:,} values"
        way_out = "Ask for fewer, by a count such as 10."
        if (seconds := self.seconds(count)) > _LONGEST_SECONDS:
            raise TooLargeError(f"{job} could take {seconds / 3600:,.1f} hours. {way_out}")
        memory.require(8 * width * (count + 1) * (3 * count + 3 * MEMORY + 12), job, way_out)

    def _may_mislead(self, smallest: float) -> bool:
        """Whether what filling adds to a large column could pass for the `smallest` component."""
        census = self.census
        shares, live = census.counts / census.weight, census.variances[census.variances > 0]
        uneven = live.max(initial=0) > _UNEVEN * live.min(initial=np.inf)
        return bool(uneven and (shares * (1 - shares) * census.variances).max() > 0.1 * smallest)

    def fit(self, count: int, rough: bool = False) -> LinearModel:
        """A `rough` fit is good enough to compare counts by."""
        rows, census, settings = self.rows, self.census, self.settings
        solved = min(count, len(census.counts) - 1)  # The last of d is the noise of the others.
        self.check(solved)
        tolerance = Tolerance.of(result_dtype(rows.profile.dtype), settings.tol).residual
        limits = (_ROUGH_TOLERANCE, _ROUGH_STEPS) if rough else (tolerance, self.most_steps)
        guesses = [self.guess(solved)]
        if solved and self._may_mislead(guesses[0].variances[solved - 1]):
            guesses.append(Guess.rehearsed(rows, census, solved, settings.seed))
        climbs = [climb(rows, census, each.point(solved), *limits) for each in guesses]
        # One that has converged is worth a negligible difference in likelihood.
        ended = max(climbs, key=lambda each: each.likelihoods[-1] + 1e-3 * each.converged)
        return _model(rows, census, ended, count, tolerance, settings.scaling)


def _model(
    rows: Rows, census: Census, ended: Climb, count: int, tolerance: float, scaling: Scaling
) -> LinearModel:
    likelihoods = np.array(ended.likelihoods) + census.counts @ np.log(census.reading.factors)
    census = census.rescaled(ended.scales)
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
    divisor = census.weight - scaling.ddof
    unit = census.unit**2 * census.weight / divisor
    offset = separated(ended.point, profile.n_columns)[1] / reading.factors
    spreads = census.variances / reading.factors**2
    lost = lost_digits(reading.centre, offset, spreads, profile.resolution)
    reasons = ["the data has gaps" if census.n_missing else "it was asked for by name"]
    if noiseless:
        reasons.append("the components fit every observed cell, so the noise variance is 0")
    assert reading.offset is not None
    observed_means = reading.centre + reading.offset / reading.factors
    return LinearModel(
        preprocessing=Preprocessing(
            reading.centre + offset, census.scale, lost, scaling.ddof, scaling.unstored_missing
        ),
        axes=axes.astype(result_dtype(profile.dtype), copy=False),
        variances=variances * unit,
        discarded_variance=noise * (profile.n_columns - count) * unit,
        certificate=Certificate(
            "em", tuple(reasons), rows.meter.passes, residuals, errors, tolerance, ended.converged
        ),
        fingerprint=Fingerprint(profile.n_given, float(census.weight), observed_means, spreads),
        likelihood=Likelihood(likelihoods, census.n_missing, census.n_empty_rows),
    )
