"""Many small positive definite systems at once, one for each position along the last axis.

A symmetric matrix is packed as its lower triangle, row by row. Each step of the factorisation is
one array operation over all systems, which is several times faster than a LAPACK call for each.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from eigenlens.arrays import EPS, Array


@lru_cache(maxsize=16)
def triangle(size: int) -> tuple[Array, Array]:
    """The row and the column of each packed entry."""
    rows, columns = np.tril_indices(size)
    return rows, columns


def diagonal_places(size: int) -> Array:
    return np.arange(size) * (np.arange(size) + 3) // 2


def packed_outers(vectors: Array) -> Array:
    """`v v'` for each column v."""
    size = len(vectors)
    packed = np.empty((size * (size + 1) // 2, vectors.shape[1]))
    for row, end in enumerate(diagonal_places(size)):
        np.multiply(vectors[: row + 1], vectors[row], out=packed[end - row : end + 1])
    return packed


def unpacked(packed: Array, size: int) -> Array:
    """Of shape (size, size, systems)."""
    rows, columns = triangle(size)
    matrices = np.empty((size, size, packed.shape[1]))
    matrices[rows, columns] = matrices[columns, rows] = packed
    return matrices


@dataclass(frozen=True)
class Factors:
    """The inverse R of each matrix's Cholesky factor, so that its own inverse is `R'R`."""

    roots: Array
    cancellation: Array
    """The most by which a pivot fell below its diagonal entry: what rounding is multiplied by."""

    @classmethod
    def of(cls, packed: Array, size: int) -> Factors:
        """A pivot that rounding has taken over is raised, which damps the solution along it."""
        count = packed.shape[1]
        roots, cancellation = np.zeros((size, size, count)), np.ones(count)
        for row, end in enumerate(diagonal_places(size)):
            known, diagonal = roots[:row, :row], packed[end]
            line = np.einsum("abn,bn->an", known, packed[end - row : end])
            pivot = np.maximum(diagonal - np.einsum("an,an->n", line, line), 64 * EPS * diagonal)
            np.maximum(cancellation, diagonal / pivot, out=cancellation)
            np.divide(1, np.sqrt(pivot), out=roots[row, row])
            line *= -roots[row, row]
            np.einsum("an,abn->bn", line, known, out=roots[row, :row])
        return cls(roots, cancellation)

    def take(self, places: Array) -> Factors:
        return Factors(self.roots.take(places, axis=2), self.cancellation[places])

    def solve(self, right: Array) -> Array:
        halfway = np.einsum("abn,bn->an", self.roots, right)
        solution: Array = np.einsum("an,abn->bn", halfway, self.roots)
        return solution

    def inverses(self) -> Array:
        """Packed."""
        size, _, count = self.roots.shape
        packed = np.empty((size * (size + 1) // 2, count))
        for row, end in enumerate(diagonal_places(size)):
            below = self.roots[row:, : row + 1]
            np.einsum("an,abn->bn", below[:, row], below, out=packed[end - row : end + 1])
        return packed

    def log_determinants(self) -> Array:
        logs: Array = -2 * np.log(self.roots.diagonal()).sum(axis=1)
        return logs
