"""The functions G whose mean says how far a source is from Gaussian, known by g = G' and g'.

Hyvärinen (1999), "Fast and robust fixed-point algorithms for independent component analysis".
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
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

    def of_sources(self, indices: Array) -> Contrast:
        """The contrast for just these of the sources, in this order."""
        return self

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


class Square(Contrast):
    """`g(y) = y²`, which measures skewness."""

    rounding = 48

    def applied(self, sources: Array) -> tuple[Array, Array]:
        sums = 2 * sources.sum(axis=1)
        sources *= sources
        return sources, sums

    def slopes(self, sources: Array) -> Array:
        return np.asarray(2 * sources)


@dataclass(frozen=True, eq=False)
class PerSource(Contrast):
    """One of several contrasts for each source, all scaled to the first one's `chance_excess`."""

    contrasts: tuple[Contrast, ...]
    choices: Array
    """Each source's place among them."""
    rounding = 48

    def _groups(self) -> Iterator[tuple[Contrast, Array, float]]:
        for at, contrast in enumerate(self.contrasts):
            if (chosen := self.choices == at).any():
                yield contrast, chosen, self.chance_excess / contrast.chance_excess

    def applied(self, sources: Array) -> tuple[Array, Array]:
        sums = np.empty(len(sources))
        for contrast, chosen, factor in self._groups():
            values, own = contrast.applied(sources[chosen])
            sources[chosen], sums[chosen] = factor * values, factor * own
        return sources, sums

    def slopes(self, sources: Array) -> Array:
        slopes = np.empty_like(sources)
        for contrast, chosen, factor in self._groups():
            slopes[chosen] = factor * contrast.slopes(sources[chosen])
        return slopes

    def of_sources(self, indices: Array) -> Contrast:
        return PerSource(self.contrasts, self.choices[indices])

    @cached_property
    def chance_excess(self) -> float:
        return self.contrasts[0].chance_excess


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
NAMED["auto"] = NAMED["logcosh"]  # With others for the sources that it cannot see.
