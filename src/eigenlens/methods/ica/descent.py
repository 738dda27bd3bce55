"""The two iterations that turn a rotation until the contrast's gradient vanishes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from eigenlens.arrays import Array
from eigenlens.linalg import lapack
from eigenlens.linalg.turning import Turner
from eigenlens.methods.ica.landscape import Landscape, Point

_MOST_FLIPS = 12


def fixed_points(landscape: Landscape, point: Point) -> Iterator[Point]:
    """Hyvärinen's iteration: the orthonormal rows nearest to `mean(g(y) z) - mean(g'(y)) w`."""
    count = len(point.excess)
    while True:
        target = point.products.copy()
        np.fill_diagonal(target, -point.excess)
        left, _, turn = lapack.svd(target, full=True)
        turn[:count] = left @ turn[:count]
        point = landscape.at(turn @ point.rotation, count)
        yield point


def picard(landscape: Landscape, point: Point) -> Iterator[Point]:
    """Ablin, Cardoso and Gramfort (2018), "Faster ICA under orthogonal constraint".

    It never evaluates G, which spares a logarithm for each value and needs no G of the user.
    """
    turner, signs, flips = Turner(), point.signs, np.zeros(len(point.signs))

    def measure(rotation: Array) -> tuple[Point, Array]:
        found = landscape.at(rotation, len(signs))
        return found, found.gradient(signs)

    while True:
        curvatures = point.curvatures(landscape.chance)
        point = turner.step(point.rotation, point.gradient(signs), curvatures, measure)
        # Each sign of a Gaussian source may lead to an excess of the other, for ever.
        held = (flips >= _MOST_FLIPS) & (np.abs(point.excess) < landscape.chance)
        point = replace(point, signs=np.where(held, signs, point.signs))
        if (flipped := point.signs != signs).any():
            turner.forget()
        signs, flips = point.signs, flips + flipped
        yield point
