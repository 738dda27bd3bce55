"""The two iterations that turn a rotation until the contrast's gradient vanishes."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from eigenlens.arrays import Array
from eigenlens.methods.ica.landscape import Landscape, Point

_MEMORY = 12
# The contrast repeats itself within a quarter turn, so no longer step can be judged by its ends.
_LONGEST_TURN = 0.8
_MOST_TRIES, _MOST_FLIPS = 8, 12


def fixed_points(landscape: Landscape, point: Point) -> Iterator[Point]:
    """Hyvärinen's iteration: the orthonormal rows nearest to `mean(g(y) z) - mean(g'(y)) w`."""
    count = len(point.excess)
    while True:
        target = point.products.copy()
        np.fill_diagonal(target, -point.excess)
        left, _, turn = np.linalg.svd(target)
        turn[:count] = left @ turn[:count]
        point = landscape.at(turn @ point.rotation, count)
        yield point


@dataclass(frozen=True)
class _Secant:
    step: Array
    change: Array
    """Of the gradient, over the step."""
    product: float


def _dot(first: Array, second: Array) -> float:
    return float(np.vdot(first, second))


def _length(step: Array) -> float:
    """The angle through which the row that turns most does."""
    return float(np.sqrt(np.vecdot(step, step).max()))


def _direction(gradient: Array, curvatures: Array, secants: deque[_Secant]) -> Array:
    """L-BFGS's two loops, around the curvatures of independent sources."""
    direction, weights = -gradient, []
    for secant in reversed(secants):
        weights.append(_dot(secant.step, direction) / secant.product)
        direction -= weights[-1] * secant.change
    direction /= curvatures
    for secant, weight in zip(secants, reversed(weights), strict=True):
        direction += (weight - _dot(secant.change, direction) / secant.product) * secant.step
    longest = _length(direction)
    return direction if longest < _LONGEST_TURN else direction * (_LONGEST_TURN / longest)


def _turned(rotation: Array, step: Array) -> Array:
    """By the Cayley transform of a skew matrix, which is orthogonal."""
    return np.linalg.solve(np.eye(len(step)) - step / 2, rotation + step @ rotation / 2)


def _searched(landscape: Landscape, point: Point, step: Array) -> tuple[Point, _Secant | None]:
    """A point along the step at which the slope has flattened, and not turned far upward."""
    gradient, may_grow = point.gradient(point.signs), True
    for _ in range(_MOST_TRIES):
        following = landscape.at(_turned(point.rotation, step), len(point.signs))
        arrived = following.gradient(point.signs)
        before, after = _dot(gradient, step), _dot(arrived, step)
        if after > -0.8 * before:
            step, may_grow = step * max(0.1, before / (before - after)), False
        elif may_grow and after < 0.98 * before and 8 * _length(step) < _LONGEST_TURN:
            step = 8 * step
        else:
            return following, _Secant(step, arrived - gradient, after - before)
    return following, None


def picard(landscape: Landscape, point: Point) -> Iterator[Point]:
    """Ablin, Cardoso and Gramfort (2018), "Faster ICA under orthogonal constraint".

    A step is judged by the slopes at its two ends, not by the contrast. That spares a logarithm
    for each value, needs no G of the user, and stays exact enough in float32.
    """
    secants, flips = deque[_Secant](maxlen=_MEMORY), np.zeros(len(point.signs))
    while True:
        signs, curvatures = point.signs, point.curvatures(landscape.chance)
        step = _direction(point.gradient(signs), curvatures, secants)
        point, secant = _searched(landscape, point, step)
        # Each sign of a Gaussian source may lead to an excess of the other, for ever.
        held = (flips >= _MOST_FLIPS) & (np.abs(point.excess) < landscape.chance)
        point = replace(point, signs=np.where(held, signs, point.signs))
        flips += point.signs != signs
        if secant is None or (point.signs != signs).any():
            secants.clear()
        elif secant.product > 0:
            secants.append(secant)
        yield point
