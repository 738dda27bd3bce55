"""From a start to a rotation with a vanishing gradient that is no saddle."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from eigenlens.arrays import Array
from eigenlens.methods.ica.descent import fixed_points, picard
from eigenlens.methods.ica.landscape import Landscape, Point, Survey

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
class Ending:
    """Where a search stopped."""

    point: Point
    survey: Survey
    gradients: Array
    """The size of the derivative by each pair's angle, rounding included."""
    angles: Array
    """How far each pair is estimated to be from the optimum."""
    level: bool
    saddles: list[tuple[int, int]]
    gaussian: Array


@dataclass(frozen=True)
class Goal:
    """The gradient at which to stop."""

    landscape: Landscape
    tol: float

    def allowed(self, point: Point) -> Array:
        """A flat contrast has a small gradient everywhere, so the angle left must be small too."""
        by_angle = math.sqrt(2 * self.tol) * point.curvatures(self.landscape.chance)
        finest = _FINEST * np.abs(point.products).max()
        return np.asarray(np.maximum(np.minimum(self.tol, by_angle), finest))

    def distance(self, point: Point) -> float:
        """The gradient in units of its limit, or of the least that this precision can show."""
        rounding = self.landscape.rounding(point)
        limits = np.maximum(self.allowed(point) - rounding, rounding / 2 + 1e-300)
        return float((np.abs(point.gradient(point.signs)) / limits).max())


def random_rotation(size: int, rng: np.random.Generator) -> Array:
    return np.linalg.qr(rng.standard_normal((size, size)))[0]


def approach(
    goal: Goal, point: Point, patience: int, most: int, polish: bool = False
) -> tuple[Point, int]:
    """Fixed-point steps, until `patience` in a row have made no progress; and how many.

    With `polish` it goes past the goal, for as long as each step gains much.
    """
    best = distance = goal.distance(point)
    height, idle, steps, before = np.abs(point.excess).sum(), 0, 0, 0.0
    points = fixed_points(goal.landscape, point)
    while steps < most and idle < patience:
        if distance <= 1 and not (polish and _POLISHED < distance < before / 4):
            break
        following, before = next(points), distance
        cosines = np.abs(np.vecdot(point.rotation, following.rotation)[: len(point.excess)])
        idle += _CRAWL if cosines.min() > math.cos(_SHORT_STEP) else 1
        steps, distance = steps + 1, goal.distance(following)
        if before <= 1 and distance > before:
            break
        point, reached = following, np.abs(following.excess).sum()
        if distance < best / 2 or reached > 1.02 * height:
            best, height, idle = distance, max(reached, height), 0
    return point, steps


@dataclass
class Search:
    """Keeps count of what it has done, over every landscape that it is run on."""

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

    def _descend(self, goal: Goal, point: Point) -> tuple[Point, int]:
        """The fixed-point iteration while it makes progress, and then Picard."""
        most, together = self.most_steps - self.steps, self.algorithm != "deflation"
        point, steps = approach(goal, point, _PATIENCE[self.algorithm], most, together)
        self.used |= {"fixed point"} if steps else set()
        points = picard(goal.landscape, point)
        while steps < most and goal.distance(point) > 1:
            point, steps = next(points), steps + 1
            self.used.add("picard")
        return point, steps

    def _together(self, landscape: Landscape, rotation: Array) -> Point:
        start = landscape.at(rotation, len(rotation))
        point, steps = self._descend(Goal(landscape, self.tol), start)
        self.steps += steps
        return point

    def _in_turn(self, landscape: Landscape, starts: Array) -> Point:
        """Each row within the space that the rows before it leave."""
        rotation, size, most = starts.copy(), len(starts), 0
        for index in range(size - 1):
            rest = np.linalg.qr(np.vstack([rotation[:index], starts[index:]]).T)[0].T[index:]
            tol = self.tol / math.sqrt(len(rest) - 1)  # So that it holds in any basis of the rest.
            own = landscape.of_sources(np.array([index]))
            point, steps = self._descend(Goal(own, tol), own.at(rest, 1))
            rotation[index:], most = point.rotation, max(most, steps)
        self.steps += most
        return landscape.at(rotation, size)

    def _judged(self, landscape: Landscape, point: Point) -> Ending:
        survey, rounding = landscape.survey(point), landscape.rounding(point)
        allowed = Goal(landscape, self.tol).allowed(point)
        if self.algorithm == "deflation":  # A pair's angle answers to its earlier source alone.
            gradients = np.abs(np.triu(point.products, 1))
            gradients, bends = gradients + gradients.T, np.triu(survey.bends, 1)
        else:
            gradients, bends = np.abs(point.gradient(point.signs)), survey.bends
        curvatures = bends + bends.T
        np.fill_diagonal(curvatures, np.inf)
        saddles, free = [], np.ones(len(bends), bool)
        pairs = np.argwhere(np.triu(curvatures < -allowed - 10 * rounding))
        for first, second in sorted(pairs.tolist(), key=lambda pair: curvatures[*pair]):
            if free[first] and free[second]:
                free[[first, second]] = False
                saddles.append((first, second))
        gradients += rounding
        angles = gradients / np.maximum(curvatures, landscape.chance)
        level = bool((gradients <= allowed).all())
        return Ending(point, survey, gradients, angles, level, saddles, landscape.gaussian(point))

    def _restarted(self, landscape: Landscape, ending: Ending) -> Array | None:
        """A rotation with fewer sources that look Gaussian, if a new start among those finds one.

        Many sub-Gaussian sources can settle as mixtures in which noise has made spikes.
        """
        doubtful, rotation = ending.gaussian, ending.point.rotation.copy()
        if len(doubtful) < 2 or not self.may_restart:
            return None
        landscape = landscape.of_sources(doubtful)
        turned = random_rotation(len(doubtful), self.rng) @ rotation[doubtful]
        goal, start = Goal(landscape, landscape.chance / 10), landscape.at(turned, len(turned))
        point = approach(goal, start, _RESTART_PATIENCE, _RESTART_STEPS)[0]
        gained = np.sum(point.excess**2) > 1.5 * np.sum(ending.point.excess[doubtful] ** 2)
        self.may_restart = bool(gained) and len(landscape.gaussian(point)) < len(doubtful)
        self.restarts += self.may_restart
        rotation[doubtful] = point.rotation
        return rotation if self.may_restart else None

    def run(self, landscape: Landscape, rotation: Array) -> Ending:
        """Descend, and again after leaving any saddle, or after a new start that does better."""
        descend = self._in_turn if self.algorithm == "deflation" else self._together
        while True:
            ending = self._judged(landscape, descend(landscape, rotation))
            if self.steps >= self.most_steps or self.escapes + self.restarts == _MOST_ESCAPES:
                return ending
            self.escapes += bool(ending.saddles)
            found = _escaped(ending) if ending.saddles else self._restarted(landscape, ending)
            if found is None:
                return ending
            rotation = found


def _escaped(ending: Ending) -> Array:
    """Every pair that sits on a saddle, turned to where its slope is steepest."""
    rotation, cos, sin = ending.point.rotation.copy(), math.cos(math.pi / 8), math.sin(math.pi / 8)
    for pair in map(list, ending.saddles):
        rotation[pair] = np.array([[cos, sin], [-sin, cos]]) @ rotation[pair]
    return rotation
