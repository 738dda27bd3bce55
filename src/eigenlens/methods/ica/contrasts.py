"""The functions G whose mean says how far a source is from Gaussian, known by g = G' and g'.

Hyvärinen (1999), "Fast and robust fixed-point algorithms for independent component analysis".
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from eigenlens.arrays import DOUBLE, Array
from eigenlens.errors import InputError

_NUDGE = 1e-5


class Contrast(ABC):
    """Works on sources that are rows, as scikit-learn's `fun` does."""

    takes_single = True
    rounding = 8
    """A bound on a gradient's error, in units of the spacing of its largest term."""

    @abstractmethod
    def applied(self, sources: Array) -> tuple[Array, Array]:
        """g of each value, and each row's sum of g'. It may overwrite `sources`."""

    @abstractmethod
    def slopes(self, sources: Array) -> Array:
        """g' of each value."""

    @cached_property
    def chance_excess(self) -> float:
        """The standard deviation of `√n mean(g'(y) - y g(y))` for standardised Gaussian y."""
        points = np.linspace(-8, 8, 801)
        weights = np.exp(-(points**2) / 2)
        weights /= weights.sum()
        excess = self.slopes(points[None])[0] - points * self.applied(points[None].copy())[0][0]
        for fixed in (np.ones_like(points), points, (points**2 - 1) / 2**0.5):
            excess = excess - (weights @ (excess * fixed)) * fixed
        return float(np.sqrt(weights @ excess**2))


@dataclass(frozen=True)
class LogCosh(Contrast):
    """`g(y) = tanh(alpha y)`."""

    alpha: float = 1.0

    def applied(self, sources: Array) -> tuple[Array, Array]:
        if self.alpha != 1:
            sources *= self.alpha
        values = np.tanh(sources, out=sources)
        return values, self.alpha * (values.shape[1] - np.vecdot(values, values))

    def slopes(self, sources: Array) -> Array:
        values = np.tanh(sources if self.alpha == 1 else self.alpha * sources)
        values *= values
        values -= 1
        values *= -self.alpha
        return values


class Bell(Contrast):
    """`g(y) = y exp(-y²/2)`."""

    def applied(self, sources: Array) -> tuple[Array, Array]:
        values = sources * sources
        values *= -0.5
        np.maximum(values, -60, out=values)  # Subnormal results would slow the products.
        np.exp(values, out=values)
        heights = values.sum(axis=1)
        values *= sources
        return values, heights - np.vecdot(values, sources)

    def slopes(self, sources: Array) -> Array:
        squares = np.minimum(sources * sources, 120)
        slopes: Array = (1 - squares) * np.exp(-0.5 * squares)
        return slopes


class Cube(Contrast):
    """`g(y) = y³`."""

    rounding = 48

    def applied(self, sources: Array) -> tuple[Array, Array]:
        sums = 3 * np.vecdot(sources, sources)
        sources *= sources * sources
        return sources, sums

    def slopes(self, sources: Array) -> Array:
        return np.asarray(3 * sources * sources)


@dataclass(frozen=True)
class Custom(Contrast):
    """A user's function, which gives g of each value and each row's mean of g'."""

    function: Callable[[Array], Any]
    takes_single = False

    def applied(self, sources: Array) -> tuple[Array, Array]:
        result = self.function(sources)
        if not (
            isinstance(result, tuple | list)
            and len(result) == 2
            and np.shape(result[0]) == sources.shape
            and np.size(result[1]) == len(sources)
        ):
            raise InputError(
                "fun must return g of each value and the mean of g' along the last axis, as in "
                "lambda x: (x**3, (3 * x**2).mean(axis=-1))."
            )
        return np.asarray(result[0], DOUBLE), np.ravel(result[1]) * sources.shape[1]

    def slopes(self, sources: Array) -> Array:
        above, below = self.applied(sources + _NUDGE)[0], self.applied(sources - _NUDGE)[0]
        slopes: Array = (above - below) / (2 * _NUDGE)
        return slopes


NAMED: dict[str, Contrast] = {"logcosh": LogCosh(), "exp": Bell(), "cube": Cube()}
