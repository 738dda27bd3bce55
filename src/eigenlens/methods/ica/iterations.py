"""The two iterations that turn a rotation until the contrast's gradient vanishes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from eigenlens.arrays import Array
from eigenlens.linalg import lapack
from eigenlens.linalg.lbfgs import OrthogonalLBFGS
from eigenlens.methods.ica.objective import Iterate, Objective

_MOST_FLIPS = 12


def fixed_points(objective: Objective, point: Iterate) -> Iterator[Iterate]:
    """Hyvärinen's iteration: the orthonormal rows nearest to `mean(g(y) z) - mean(g'(y)) w`."""
    count = len(point.excess)
    while True:
        target = point.products.copy()
        np.fill_diagonal(target, -point.excess)
        left, _, turn = lapack.svd(target, full=True)
        turn[:count] = left @ turn[:count]
        point = objective.at(turn @ point.rotation, count)
        yield point


def picard(objective: Objective, point: Iterate) -> Iterator[Iterate]:
    """Ablin, Cardoso and Gramfort (2018), "Faster ICA under orthogonal constraint".

    It never evaluates G, which spares a logarithm for each value and needs no G of the user.
    """
    optimizer, signs, flips = OrthogonalLBFGS(), point.signs, np.zeros(len(point.signs))

    def measure(rotation: Array) -> tuple[Iterate, Array]:
        found = objective.at(rotation, len(signs))
        return found, found.gradient(signs)

    while True:
        curvatures = point.curvatures(objective.chance)
        point = optimizer.step(point.rotation, point.gradient(signs), curvatures, measure)
        # Each sign of a Gaussian source may lead to an excess of the other, for ever.
        held = (flips >= _MOST_FLIPS) & (np.abs(point.excess) < objective.chance)
        point = replace(point, signs=np.where(held, signs, point.signs))
        if (flipped := point.signs != signs).any():
            optimizer.forget()
        signs, flips = point.signs, flips + flipped
        yield point
