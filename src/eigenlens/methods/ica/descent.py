"""The two iterations that turn a rotation until the contrast's gradient vanishes."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from eigenlens.arrays import Array
from eigenlens.methods.ica.landscape import Landscape, Point

_MEMORY = 12
# The contrast repeats itself within a quarter turn, so no longer step can be judged by its ends.
_LONGEST_TURN = 0.8
_MOST_TRIES = 6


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


def _direction(gradient: Array, curvatures: Array, secants: deque[_Secant]) -> Array:
    """L-BFGS's two loops, around the curvatures of independent sources."""
    direction, weights = -gradient, []
    for secant in reversed(secants):
        weights.append(_dot(secant.step, direction) / secant.product)
        direction -= weights[-1] * secant.change
    direction /= curvatures
    for secant, weight in zip(secants, reversed(weights), strict=True):
        direction += (weight - _dot(secant.change, direction) / secant.product) * secant.step
    longest = np.vecdot(direction, direction).max() ** 0.5
    return direction if longest < _LONGEST_TURN else direction * (_LONGEST_TURN / longest)


def _turned(rotation: Array, step: Array) -> Array:
    """By the Cayley transform of a skew matrix, which is orthogonal."""
    return np.linalg.solve(np.eye(len(step)) - step / 2, rotation + step @ rotation / 2)


def picard(landscape: Landscape, point: Point) -> Iterator[Point]:
    """Ablin, Cardoso and Gramfort (2018), "Faster ICA under orthogonal constraint".

    A step is judged by the slopes at its two ends, not by the contrast. That spares a logarithm
    for each value, needs no G of the user, and stays exact enough in float32.
    """
    secants = deque[_Secant](maxlen=_MEMORY)
    signs, count = point.signs, len(point.excess)
    while True:
        gradient = point.gradient(signs)
        step = _direction(gradient, point.curvatures(landscape.chance), secants)
        for _ in range(_MOST_TRIES):
            following = landscape.at(_turned(point.rotation, step), count)
            arrived = following.gradient(signs)
            before, after = _dot(gradient, step), _dot(arrived, step)
            if after <= -0.8 * before:
                secants.append(_Secant(step, arrived - gradient, after - before))
                break
            step = step * max(0.1, before / (before - after))
        else:
            secants.clear()
        if secants and secants[-1].product <= 0:
            secants.pop()
        point = following
        if (point.signs != signs).any():
            signs = point.signs
            secants.clear()
        yield point
