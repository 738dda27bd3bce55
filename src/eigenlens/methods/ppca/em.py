"""Maximum likelihood over the observed cells, by EM with quasi-Newton acceleration.

L-BFGS takes the EM step for its preconditioned gradient, after Jamshidian and Jennrich (1997),
"Acceleration of the EM algorithm by using quasi-Newton methods". A leap that lowers the likelihood
is dropped for the plain step, which cannot.

Standardising goes on in the same steps. A column's observed cells may vary far less than the whole
column does, so its scale is moved to its deviation under the model, until the two agree.
"""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from eigenlens.arrays import EPS, Array, column_squares
from eigenlens.data.rows import Rows
from eigenlens.linalg import lapack
from eigenlens.methods.ppca.census import Census
from eigenlens.methods.ppca.step import Survey, in_units, separated, survey

MEMORY = 12
# The estimated distance from the maximum may be this many times the tolerance.
_SLACK = 30
# A leap goes no further than this beyond the plain step, in the logarithm of the noise or a scale.
_NOISE_LEAP = 2.0
# Below this, rounding would carry off the scale of a column with too few cells to hold it.
_VANISHING_NOISE = 1e-10


@dataclass(frozen=True)
class Principal:
    """A model in its principal frame."""

    axes: Array
    """As columns."""
    strengths: Array
    """The lengths of the loadings along them."""
    rotation: Array
    noise: float

    @classmethod
    def of(cls, point: Array, width: int) -> Principal:
        loadings, _, log_noise = separated(point, width)
        axes, strengths, rotation = lapack.svd(loadings)
        return cls(axes, strengths, rotation.T, math.exp(log_noise))

    @property
    def variances(self) -> Array:
        return np.asarray(self.strengths**2 + self.noise)

    def moves(self, step: Array, least: float) -> Array:
        """How far a step moves each component, relative to its size or to the variance `least`.

        That is the change in `Cv`, for the model's covariance C, which no rotation of z affects.
        The last entry is for the noise and the mean.
        """
        change, mean, log_noise = separated(step, len(self.axes))
        variances = np.maximum(self.variances, least)
        spreads, change = np.sqrt(variances), change @ self.rotation * self.strengths
        inside = self.axes.T @ change
        outside = column_squares(change - self.axes @ inside) / variances**2
        inside = (inside + inside.T) / spreads / spreads[:, None]
        along = self.axes.T @ mean
        across = np.linalg.norm(mean - self.axes @ along) / spreads.min(initial=1)
        rest = math.hypot(log_noise, across, *(along / spreads))
        return np.append(np.sqrt(column_squares(inside) + outside), rest)


@dataclass(frozen=True)
class Climb:
    """Where EM ended."""

    point: Array
    scales: Array
    """Those that `Census.rescaled` takes to give the units of the point."""
    frame: Principal
    likelihoods: list[float]
    residuals: Array
    """What one more plain step would change, by `Principal.moves`."""
    errors: Array
    """The same for the accelerated step, which estimates the way that is left."""
    converged: bool


class _Curvature:
    """The last few steps, each with the fall in the gradient and in the EM step along it."""

    def __init__(self) -> None:
        self.pairs = deque[tuple[Array, Array, Array, float]](maxlen=MEMORY)
        self.stretch = 1.0

    def learn(self, before: Survey, after: Survey) -> None:
        move, fall = after.point - before.point, before.gradient - after.gradient
        bend = float(move @ fall)
        if bend > 1e-3 * abs(move @ before.gradient):
            self.pairs.append((move, fall, before.step - after.step, bend))
            self.stretch = 1.0
        else:  # Near a saddle the slope grows, and longer steps get away from it.
            self.stretch *= 2

    def forget(self) -> None:
        self.pairs.clear()
        self.stretch = 1.0

    def leap(self, here: Survey) -> Array:
        gradient, step, shares = here.gradient.copy(), here.step.copy(), []
        for move, fall, shortening, bend in reversed(self.pairs):
            shares.append(move @ gradient / bend)
            gradient -= shares[-1] * fall
            step -= shares[-1] * shortening
        for (move, fall, _, bend), share in zip(self.pairs, reversed(shares), strict=True):
            step += (share - fall @ step / bend) * move
        step *= self.stretch
        return step if step @ here.gradient > 0 else here.step


def climb(rows: Rows, census: Census, start: Array, tolerance: float, most_steps: int) -> Climb:
    """Any scales are found along with the parameters, and the result is in their units."""
    width, floor, first = rows.profile.n_columns, math.log(census.least_noise), census.n_scales
    here, curvature = survey(rows, census, np.append(np.zeros(first), start)), _Curvature()
    likelihoods = [here.likelihood]
    while True:
        scales, leap = np.exp(here.point[:first]), curvature.leap(here)
        parameters = in_units(here.point[first:], scales)
        frame = Principal.of(parameters, width)
        residuals, errors = (
            np.maximum(
                frame.moves(in_units(step[first:], scales), census.least_noise / tolerance),
                2 * np.abs(step[:first]).max(initial=0),
            )
            for step in (here.step, leap)
        )
        errors = np.maximum(errors, residuals)
        converged = residuals.max() <= tolerance and errors.max() <= _SLACK * tolerance
        if converged or len(likelihoods) > most_steps:
            break
        there, vanishing = None, frame.noise < _VANISHING_NOISE
        if curvature.pairs or curvature.stretch > 1:
            logs = np.append(leap[:first] - here.step[:first], leap[-1] - here.step[-1])
            point = here.point + leap * min(1, _NOISE_LEAP / (np.abs(logs).max() or 1))
            point[-1] = max(point[-1], floor)
            there = survey(rows, census, point)
        fell = there is not None and vanishing and there.likelihood < here.likelihood
        if there is None or fell or not there.gain_over(here) > 0:
            if there is not None:
                curvature.forget()
            there = survey(rows, census, here.point + here.step)
            # Only rounding can stop a plain step, once the scales have settled or no longer count.
            settled = np.abs(here.step[:first]).max(initial=0) <= tolerance / 10
            if (settled or vanishing) and not there.gain_over(here) > 0:
                rounding = 64 * EPS * census.counts.sum() * (1 + frame.noise**-0.5)
                converged = settled and abs(here.gradient @ here.step) <= rounding
                break
        curvature.learn(here, there)
        here = there
        likelihoods.append(here.likelihood)
    return Climb(parameters, scales, frame, likelihoods, residuals, errors, bool(converged))
