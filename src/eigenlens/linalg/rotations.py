"""Rotations of a few columns towards simple structure, in which each row is large in few."""

from __future__ import annotations

import numpy as np

from eigenlens.arrays import Array, column_squares
from eigenlens.parallel import checkpoint

_MOST_ROUNDS, _STEPS_A_ROUND, _SETTLED = 200, 50, 1e-11


def _pair_turns(loadings: Array) -> tuple[Array, Array]:
    """For every pair of columns, the angle that maximises varimax's criterion, and the gain."""
    count, squares = len(loadings), loadings * loadings
    cubes, fourths, products = (
        (squares * loadings).T @ loadings,
        squares.T @ squares,
        loadings.T @ loadings,
    )
    u, v = products.diagonal()[:, None] - products.diagonal(), 2 * products
    sine = 4 * (cubes - cubes.T) - 2 * u * v / count
    cosine = (
        fourths.diagonal()[:, None] + fourths.diagonal() - 6 * fourths - (u * u - v * v) / count
    )
    height = np.hypot(sine, cosine)
    # A pair on which the criterion is level has no best angle.
    angles = np.triu(np.arctan2(sine, cosine) / 4 * (height > 1e-9 * fourths.trace()), 1)
    return angles, height * np.sin(2 * angles) ** 2


def varimax(loadings: Array) -> tuple[Array, bool]:
    """The orthogonal matrix that spreads each column's squares most, and whether it settled.

    Kaiser (1958), "The varimax criterion for analytic rotation in factor analysis". All columns
    turn at once, which is fast, but can swing or rest at a minimum. Turning pairs cannot.
    """
    rotation = np.eye(loadings.shape[1])
    for _ in range(_MOST_ROUNDS):
        checkpoint()
        best = -np.inf, rotation
        for _ in range(_STEPS_A_ROUND):
            turned = loadings @ rotation
            squares = turned * turned
            squares -= squares.mean(axis=0)
            if not (criterion := column_squares(squares).sum()) > best[0]:
                break
            best = criterion, rotation
            left, _, right = np.linalg.svd(loadings.T @ (turned * squares))
            rotation = left @ right
        rotation = best[1].copy()
        for _ in range(_STEPS_A_ROUND):
            angles, gains = _pair_turns(loadings @ rotation)
            if np.abs(angles).max(initial=0) < _SETTLED:
                return rotation, True
            while gains.any():
                pair = list(np.unravel_index(gains.argmax(), gains.shape))
                cos, sin = np.cos(angles[*pair]), np.sin(angles[*pair])
                rotation[:, pair] = rotation[:, pair] @ np.array([[cos, -sin], [sin, cos]])
                gains[pair], gains[:, pair] = 0, 0
    return rotation, False


def promax(loadings: Array, power: float) -> Array:
    """The oblique matrix that takes varimax loadings nearest to their own powers.

    Hendrickson and White (1964), "Promax: a quick method for rotation to oblique simple structure".
    """
    lengths, largest = np.sqrt(column_squares(loadings)), np.abs(loadings).max(axis=0)
    target = np.sign(loadings) * np.abs(loadings / largest) ** power
    matrix = np.linalg.lstsq(loadings / lengths, target)[0] / lengths[:, None]
    return np.asarray(matrix * np.sqrt(column_squares(np.linalg.inv(matrix).T)))
