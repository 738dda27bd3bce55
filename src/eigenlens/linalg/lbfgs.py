"""L-BFGS: the two-loop recursion, and a search over orthogonal matrices that uses it.

Nocedal (1980), "Updating quasi-Newton matrices with limited storage".
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from eigenlens.arrays import Array

T = TypeVar("T")

MEMORY, _MOST_TRIES = 12, 8
# The functions repeat within a quarter turn, so a step beyond this cannot be judged by its ends.
_LONGEST_TURN = 0.8


@dataclass(frozen=True)
class Secant:
    """A step, and what it showed of the function's second derivatives."""

    step: Array
    gradient_change: Array
    curvature: float
    """The dot product of the two."""


def _dot(first: Array, second: Array) -> float:
    return float(np.vdot(first, second))


def two_loop(
    secants: Sequence[Secant], gradient: Array, precondition: Callable[[Array, list[float]], Array]
) -> Array:
    """The gradient times the inverse Hessian that the secants, oldest first, imply.

    `precondition` applies the first guess at that inverse to what is left of the gradient. It is
    also told how much of each secant's gradient change was taken out.
    """
    left, weights = gradient.copy(), list[float]()
    for secant in reversed(secants):
        weights.insert(0, _dot(secant.step, left) / secant.curvature)
        left -= weights[0] * secant.gradient_change
    step = precondition(left, weights)
    for secant, weight in zip(secants, weights, strict=True):
        step += (weight - _dot(secant.gradient_change, step) / secant.curvature) * secant.step
    return step


def _length(step: Array) -> float:
    """The angle through which the row that turns most does."""
    return float(np.sqrt(np.vecdot(step, step).max()))


def _turned(rotation: Array, step: Array) -> Array:
    """By the Cayley transform of a skew matrix, which is orthogonal."""
    return np.linalg.solve(np.eye(len(step)) - step / 2, rotation + step @ rotation / 2)


class OrthogonalLBFGS:
    """Minimises a function of an orthogonal matrix that is known by its gradient alone.

    A gradient is the skew matrix of derivatives by the angle through which row i turns towards
    row j. A step is judged by the slopes at its two ends, which stay exact where values would
    round away.
    """

    def __init__(self) -> None:
        self._secants = deque[Secant](maxlen=MEMORY)

    def forget(self) -> None:
        self._secants.clear()

    def _direction(self, gradient: Array, curvatures: Array) -> Array:
        step = two_loop(self._secants, -gradient, lambda left, _: left / curvatures)
        return step * (_LONGEST_TURN / max(_length(step), _LONGEST_TURN))

    def step(
        self,
        rotation: Array,
        gradient: Array,
        curvatures: Array,
        measure: Callable[[Array], tuple[T, Array]],
    ) -> T:
        """What `measure` finds, beside the gradient, where the slope has flattened.

        `curvatures` are positive guesses at the second derivatives by the same angles.
        """
        step, may_grow = self._direction(gradient, curvatures), True
        for _ in range(_MOST_TRIES):
            found, arrived = measure(_turned(rotation, step))
            before, after = _dot(gradient, step), _dot(arrived, step)
            if after > -0.8 * before:
                step, may_grow = step * max(0.1, before / (before - after)), False
            elif may_grow and after < 0.98 * before and 8 * _length(step) < _LONGEST_TURN:
                step = 8 * step
            else:
                if after > before:
                    self._secants.append(Secant(step, arrived - gradient, after - before))
                return found
        self.forget()
        return found
