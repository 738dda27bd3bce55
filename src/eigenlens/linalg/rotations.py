"""Rotations of a few columns towards simple structure, in which each row is large in few."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from eigenlens.arrays import Array, column_squares
from eigenlens.linalg import lapack
from eigenlens.linalg.lbfgs import OrthogonalLBFGS
from eigenlens.runtime.parallel import checkpoint

_ROUGH_GAIN = 1e-3
_MOST_ROUNDS, _ROUGH_STEPS, _MOST_STEPS, _SETTLED = 20, 60, 3000, 1e-11


@dataclass(frozen=True)
class _Pairs:
    """As two columns turn by φ, varimax's criterion goes as `cosine cos 4φ + sine sin 4φ`."""

    turn: Array
    """The rotation's transpose."""
    sine: Array
    cosine: Array
    level: float
    """An amplitude this small is rounding."""

    @classmethod
    def of(cls, loadings: Array, turn: Array) -> _Pairs:
        turned, count = loadings @ turn.T, len(loadings)
        squares, products = turned * turned, turned.T @ turned
        cubes, fourths = (squares * turned).T @ turned, squares.T @ squares
        u, v = products.diagonal()[:, None] - products.diagonal(), 2 * products
        own = fourths.diagonal()[:, None] + fourths.diagonal()
        sine, cosine = (
            4 * (cubes - cubes.T) - 2 * u * v / count,
            own - 6 * fourths - (u * u - v * v) / count,
        )
        np.fill_diagonal(cosine, 0)
        return cls(turn, sine, cosine, 1e-9 * float(fourths.trace()))

    @property
    def amplitudes(self) -> Array:
        return np.asarray(np.hypot(self.sine, self.cosine))


def _roughly(loadings: Array) -> Array:
    """The usual iteration, while it gains much. It settles slowly, and can swing."""
    best, rotation = (-np.inf, np.eye(loadings.shape[1])), np.eye(loadings.shape[1])
    for _ in range(_ROUGH_STEPS):
        checkpoint()
        turned = loadings @ rotation
        squares = turned * turned
        squares -= squares.mean(axis=0)
        if not (criterion := float(np.vdot(squares, squares))) > best[0] * (1 + _ROUGH_GAIN):
            break
        best = criterion, rotation
        left, _, right = lapack.svd(loadings.T @ (turned * squares))
        rotation = left @ right
    return best[1]


def varimax(loadings: Array) -> tuple[Array, bool]:
    """The orthogonal matrix that spreads each column's squares most, and whether it settled.

    Kaiser (1958), "The varimax criterion for analytic rotation in factor analysis".
    """

    def measure(turn: Array) -> tuple[_Pairs, Array]:
        found = _Pairs.of(loadings, turn)
        return found, -found.sine

    pairs = _Pairs.of(loadings, _roughly(loadings).T)
    for _ in range(_MOST_ROUNDS):
        optimizer = OrthogonalLBFGS()
        for _ in range(_MOST_STEPS):
            checkpoint()
            curvatures = 4 * pairs.amplitudes + 1e5 * pairs.level
            if (np.abs(pairs.sine) <= _SETTLED * curvatures).all():
                break
            pairs = optimizer.step(pairs.turn, -pairs.sine, curvatures, measure)
        else:
            break
        # The slope also vanishes where a pair is at its worst.
        worst = np.unravel_index(pairs.cosine.argmin(), pairs.cosine.shape)
        if pairs.cosine[worst] >= -pairs.level:
            return pairs.turn.T, True
        turn = pairs.turn.copy()
        turn[list(worst)] = np.array([[1, 1], [-1, 1]]) @ turn[list(worst)] / 2**0.5
        pairs = _Pairs.of(loadings, turn)
    return pairs.turn.T, False


def promax(loadings: Array, power: float) -> Array:
    """The oblique matrix that takes varimax loadings nearest to their own powers.

    Hendrickson and White (1964), "Promax: a quick method for rotation to oblique simple structure".
    """
    lengths, largest = np.sqrt(column_squares(loadings)), np.abs(loadings).max(axis=0)
    target = np.sign(loadings) * np.abs(loadings / largest) ** power
    matrix = lapack.least_squares(loadings / lengths, target) / lengths[:, None]
    if not np.linalg.cond(matrix / np.sqrt(column_squares(matrix))) < 1e7:
        raise np.linalg.LinAlgError("The columns have collapsed into one another.")
    return np.asarray(matrix * np.sqrt(column_squares(np.linalg.inv(matrix).T)))
