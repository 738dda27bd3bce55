"""From a start to a rotation with a vanishing gradient that is no saddle."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from eigenlens.arrays import Array
from eigenlens.methods.ica.iterations import fixed_points, picard
from eigenlens.methods.ica.objective import Iterate, Objective, SourceMoments

# Fixed-point steps without progress, after which Picard takes over.
_PATIENCE = {"auto": 8, "parallel": 80, "deflation": 8, "picard": 0}
# Long steps may yet find a better optimum than Picard would. A short one counts this many times.
_CRAWL, _SHORT_STEP = 4, 0.2
_MOST_ESCAPES = 20
_RESTART_PATIENCE, _RESTART_STEPS = 12, 200
# Steps that gain a digit each are worth taking down to this share of the tolerance.
_POLISHED = 0.03
# Gradients below this share of the contrast's own size are float64's rounding.
_FINEST = 1e-13


@dataclass(frozen=True)
class SearchResult:
    """Where a search stopped."""

    point: Iterate
    moments: SourceMoments
    gradients: Array
    """The size of the derivative by each pair's angle, rounding included."""
    angles: Array
    """How far each pair is estimated to be from the optimum."""
    level: bool
    saddles: list[tuple[int, int]]
    gaussian: Array


@dataclass(frozen=True)
class StoppingRule:
    """The gradient at which to stop."""

    objective: Objective
    tol: float

    def allowed(self, point: Iterate) -> Array:
        """A flat contrast has a small gradient everywhere, so the angle left must be small too."""
        by_angle = math.sqrt(2 * self.tol) * point.curvatures(self.objective.chance)
        finest = _FINEST * np.abs(point.products).max()
        return np.asarray(np.maximum(np.minimum(self.tol, by_angle), finest))

    def distance(self, point: Iterate) -> float:
        """The gradient in units of its limit, or of the least that this precision can show."""
        rounding = self.objective.rounding(point)
        limits = np.maximum(self.allowed(point) - rounding, rounding / 2 + 1e-300)
        return float((np.abs(point.gradient(point.signs)) / limits).max())


def random_rotation(size: int, rng: np.random.Generator) -> Array:
    return np.linalg.qr(rng.standard_normal((size, size)))[0]


def approach(
    stop: StoppingRule, point: Iterate, patience: int, most: int, polish: bool = False
) -> tuple[Iterate, int]:
    """Fixed-point steps, until `patience` in a row have made no progress; and how many.

    With `polish` it goes past the goal, for as long as each step gains much.
    """
    best = distance = stop.distance(point)
    height, idle, steps, before = np.abs(point.excess).sum(), 0, 0, 0.0
    points = fixed_points(stop.objective, point)
    while steps < most and idle < patience:
        if distance <= 1 and not (polish and _POLISHED < distance < before / 4):
            break
        following, before = next(points), distance
        cosines = np.abs(np.vecdot(point.rotation, following.rotation)[: len(point.excess)])
        idle += _CRAWL if cosines.min() > math.cos(_SHORT_STEP) else 1
        steps, distance = steps + 1, stop.distance(following)
        if before <= 1 and distance > before:
            break
        point, reached = following, np.abs(following.excess).sum()
        if distance < best / 2 or reached > 1.02 * height:
            best, height, idle = distance, max(reached, height), 0
    return point, steps


@dataclass
class Search:
    """Keeps count of what it has done, over every objective that it is run on."""

    algorithm: str
    tol: float
    most_steps: int
    rng: np.random.Generator
    steps: int = 0
    escapes: int = 0
    restarts: int = 0
    may_restart: bool = True
    used: set[str] = field(default_factory=set)

    @property
    def solver(self) -> str:
        if self.algorithm == "deflation":
            return self.algorithm
        return "picard" if "picard" in self.used else "parallel"

    def _descend(self, stop: StoppingRule, point: Iterate) -> tuple[Iterate, int]:
        """The fixed-point iteration while it makes progress, and then Picard."""
        most, together = self.most_steps - self.steps, self.algorithm != "deflation"
        point, steps = approach(stop, point, _PATIENCE[self.algorithm], most, together)
        self.used |= {"fixed point"} if steps else set()
        points = picard(stop.objective, point)
        while steps < most and stop.distance(point) > 1:
            point, steps = next(points), steps + 1
            self.used.add("picard")
        return point, steps

    def _together(self, objective: Objective, rotation: Array) -> Iterate:
        start = objective.at(rotation, len(rotation))
        point, steps = self._descend(StoppingRule(objective, self.tol), start)
        self.steps += steps
        return point

    def _in_turn(self, objective: Objective, starts: Array) -> Iterate:
        """Each row within the space that the rows before it leave."""
        rotation, size, most = starts.copy(), len(starts), 0
        for index in range(size - 1):
            rest = np.linalg.qr(np.vstack([rotation[:index], starts[index:]]).T)[0].T[index:]
            tol = self.tol / math.sqrt(len(rest) - 1)  # So that it holds in any basis of the rest.
            own = objective.of_sources(np.array([index]))
            point, steps = self._descend(StoppingRule(own, tol), own.at(rest, 1))
            rotation[index:], most = point.rotation, max(most, steps)
        self.steps += most
        return objective.at(rotation, size)

    def _judged(self, objective: Objective, point: Iterate) -> SearchResult:
        moments, rounding = objective.moments(point), objective.rounding(point)
        allowed = StoppingRule(objective, self.tol).allowed(point)
        if self.algorithm == "deflation":  # A pair's angle answers to its earlier source alone.
            gradients = np.abs(np.triu(point.products, 1))
            gradients, curvatures_by_pair = (
                gradients + gradients.T,
                np.triu(moments.curvatures_by_pair, 1),
            )
        else:
            gradients, curvatures_by_pair = (
                np.abs(point.gradient(point.signs)),
                moments.curvatures_by_pair,
            )
        curvatures = curvatures_by_pair + curvatures_by_pair.T
        np.fill_diagonal(curvatures, np.inf)
        saddles, free = [], np.ones(len(curvatures_by_pair), bool)
        pairs = np.argwhere(np.triu(curvatures < -allowed - 10 * rounding))
        for first, second in sorted(pairs.tolist(), key=lambda pair: curvatures[*pair]):
            if free[first] and free[second]:
                free[[first, second]] = False
                saddles.append((first, second))
        gradients += rounding
        angles = gradients / np.maximum(curvatures, objective.chance)
        level = bool((gradients <= allowed).all())
        return SearchResult(
            point, moments, gradients, angles, level, saddles, objective.gaussian(point)
        )

    def _restarted(self, objective: Objective, result: SearchResult) -> Array | None:
        """A rotation with fewer sources that look Gaussian, if a new start among those finds one.

        Many sub-Gaussian sources can settle as mixtures in which noise has made spikes.
        """
        doubtful, rotation = result.gaussian, result.point.rotation.copy()
        if len(doubtful) < 2 or not self.may_restart:
            return None
        objective = objective.of_sources(doubtful)
        turned = random_rotation(len(doubtful), self.rng) @ rotation[doubtful]
        stop, start = (
            StoppingRule(objective, objective.chance / 10),
            objective.at(turned, len(turned)),
        )
        point = approach(stop, start, _RESTART_PATIENCE, _RESTART_STEPS)[0]
        gained = np.sum(point.excess**2) > 1.5 * np.sum(result.point.excess[doubtful] ** 2)
        self.may_restart = bool(gained) and len(objective.gaussian(point)) < len(doubtful)
        self.restarts += self.may_restart
        rotation[doubtful] = point.rotation
        return rotation if self.may_restart else None

    def run(self, objective: Objective, rotation: Array) -> SearchResult:
        """Descend, and again after leaving any saddle, or after a new start that does better."""
        descend = self._in_turn if self.algorithm == "deflation" else self._together
        while True:
            result = self._judged(objective, descend(objective, rotation))
            if self.steps >= self.most_steps or self.escapes + self.restarts == _MOST_ESCAPES:
                return result
            self.escapes += bool(result.saddles)
            found = _escaped(result) if result.saddles else self._restarted(objective, result)
            if found is None:
                return result
            rotation = found


def _escaped(result: SearchResult) -> Array:
    """Every pair that sits on a saddle, turned to where its slope is steepest."""
    rotation, cos, sin = result.point.rotation.copy(), math.cos(math.pi / 8), math.sin(math.pi / 8)
    for pair in map(list, result.saddles):
        rotation[pair] = np.array([[cos, sin], [-sin, cos]]) @ rotation[pair]
    return rotation
