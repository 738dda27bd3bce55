"""Maximum likelihood over the observed cells, by EM with quasi-Newton acceleration.

L-BFGS takes the EM step for its preconditioned gradient, after Jamshidian and Jennrich (1997),
"Acceleration of the EM algorithm by using quasi-Newton methods". An accelerated step that lowers
the likelihood is dropped for the plain one, which cannot.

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
from eigenlens.linalg.lbfgs import MEMORY, Secant, two_loop
from eigenlens.methods.ppca.moments import ObservedMoments
from eigenlens.methods.ppca.step import EMStep, em_step, in_units, separated

# The estimated distance from the maximum may be this many times the tolerance.
_SLACK = 30
# Acceleration adds no more than this to the plain step, in the logarithm of the noise or a scale.
_MOST_LOG_STEP = 2.0
# Below this, rounding would carry off the scale of a column with too few cells to hold it.
_VANISHING_NOISE = 1e-10


@dataclass(frozen=True)
class PrincipalFrame:
    """A model in its principal frame."""

    axes: Array
    """As columns."""
    strengths: Array
    """The lengths of the loadings along them."""
    rotation: Array
    noise: float

    @classmethod
    def of(cls, point: Array, width: int) -> PrincipalFrame:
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
class EMResult:
    """Where EM ended."""

    point: Array
    scales: Array
    """Those that `ObservedMoments.rescaled` takes to give the units of the point."""
    frame: PrincipalFrame
    likelihoods: list[float]
    residuals: Array
    """What one more plain step would change, by `PrincipalFrame.moves`."""
    errors: Array
    """The same for the accelerated step, which estimates the way that is left."""
    converged: bool


class _Accelerator:
    """L-BFGS with the EM step in place of a preconditioned gradient."""

    def __init__(self) -> None:
        self.secants = deque[Secant](maxlen=MEMORY)
        self.step_changes = deque[Array](maxlen=MEMORY)
        self.stretch = 1.0

    def learn(self, before: EMStep, after: EMStep) -> None:
        step, gradient_change = after.point - before.point, before.gradient - after.gradient
        curvature = float(step @ gradient_change)
        if curvature > 1e-3 * abs(step @ before.gradient):
            self.secants.append(Secant(step, gradient_change, curvature))
            self.step_changes.append(before.step - after.step)
            self.stretch = 1.0
        else:  # Near a saddle the slope grows, and longer steps get away from it.
            self.stretch *= 2

    def forget(self) -> None:
        self.secants.clear()
        self.step_changes.clear()
        self.stretch = 1.0

    def step(self, here: EMStep) -> Array:
        def precondition(_: Array, weights: list[float]) -> Array:
            """It is about linear in the gradient, so it changes by the same combination."""
            step = here.step.copy()
            for weight, change in zip(weights, self.step_changes, strict=True):
                step -= weight * change
            return step

        step = self.stretch * two_loop(self.secants, here.gradient, precondition)
        return step if step @ here.gradient > 0 else here.step


def run_em(
    rows: Rows, observed: ObservedMoments, start: Array, tolerance: float, most_steps: int
) -> EMResult:
    """Any scales are found along with the parameters, and the result is in their units."""
    width, floor, first = rows.profile.n_columns, math.log(observed.least_noise), observed.n_scales
    here, accelerator = em_step(rows, observed, np.append(np.zeros(first), start)), _Accelerator()
    likelihoods = [here.likelihood]
    while True:
        scales, accelerated = np.exp(here.point[:first]), accelerator.step(here)
        parameters = in_units(here.point[first:], scales)
        frame = PrincipalFrame.of(parameters, width)
        residuals, errors = (
            np.maximum(
                frame.moves(in_units(step[first:], scales), observed.least_noise / tolerance),
                2 * np.abs(step[:first]).max(initial=0),
            )
            for step in (here.step, accelerated)
        )
        errors = np.maximum(errors, residuals)
        converged = residuals.max() <= tolerance and errors.max() <= _SLACK * tolerance
        if converged or len(likelihoods) > most_steps:
            break
        there, vanishing = None, frame.noise < _VANISHING_NOISE
        if vanishing:
            accelerated[:first] = here.step[:first]
        if accelerator.secants or accelerator.stretch > 1:
            logs = np.append(
                accelerated[:first] - here.step[:first], accelerated[-1] - here.step[-1]
            )
            point = here.point + accelerated * min(1, _MOST_LOG_STEP / (np.abs(logs).max() or 1))
            point[-1] = max(point[-1], floor)
            there = em_step(rows, observed, point)
        if there is None or not there.gain_over(here) > 0:
            if there is not None:
                accelerator.forget()
            there = em_step(rows, observed, here.point + here.step)
            # Only rounding can stop a plain step, once the scales have settled or no longer count.
            settled = np.abs(here.step[:first]).max(initial=0) <= tolerance / 10
            if (settled or vanishing) and not there.gain_over(here) > 0:
                rounding = 64 * EPS * observed.counts.sum() * (1 + frame.noise**-0.5)
                converged = settled and abs(here.gradient @ here.step) <= rounding
                break
        accelerator.learn(here, there)
        here = there
        likelihoods.append(here.likelihood)
    return EMResult(parameters, scales, frame, likelihoods, residuals, errors, bool(converged))
