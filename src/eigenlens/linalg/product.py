"""A formed product of a matrix with itself, and what its rounding does to its eigenpairs."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from eigenlens.arrays import EPS, Array, column_squares
from eigenlens.linalg.certificate import Eigenpairs

# Rounding of one entry of a formed product, in units of eps times its two columns' lengths: the
# worst entry, which a single eigenvalue may feel in full, and a typical one. Columns of few
# distinct values set both, because their rounding errors do not cancel. In float64, which is also
# used beside gross rows, nearly equal entries round alike as well.
WORST_ENTRY, _WORST_DOUBLE_ENTRY = 32, 64
TYPICAL_ENTRY = 8
# Random errors count for this many times the bound on their standard deviation.
_DEVIATIONS = 4.5


@dataclass(frozen=True)
class Product:
    """A formed `T'T` of trace 1, and the sizes of the sums that went into it."""

    matrix: Array
    lengths: Array
    """Length of each column of T as it was multiplied, before any later centring."""
    eps: float
    """Rounding unit of the multiplication."""
    noise: Array | None = None
    """Where T was rounded at random, a bound on the errors' standard deviation in each column."""
    exact_on: Array | None = None
    """Orthonormal columns on which the matrix has been made as accurate as float64."""

    def corrected(self, vectors: Array, images: Array) -> Product:
        """The nearest matrix that gives these float64 `images` of orthonormal `vectors`.

        Its eigenvectors near them feel the old rounding only through what they have outside them.
        """
        misses = images - self.matrix @ vectors
        misses -= vectors @ (vectors.T @ misses / 2)
        matrix = np.hstack([misses, vectors]) @ np.hstack([vectors, misses]).T
        matrix += self.matrix
        return replace(self, matrix=matrix, exact_on=vectors)

    def rounded(self, pairs: Eigenpairs) -> Eigenpairs:
        """The matrix's eigenpairs, with the error that forming it may have caused added."""
        values, vectors = pairs.values, pairs.vectors
        if self.exact_on is None:
            residuals, errors = self._from_sums(values, vectors, self.eps)
            if self.noise is not None:
                moved = self._noise_residuals(values, vectors)
                residuals, errors = residuals + moved, errors + self._noise_errors(pairs, moved)
        else:
            residuals, errors = self._from_sums(values, vectors, EPS)
            outside = vectors - self.exact_on @ (self.exact_on.T @ vectors)
            lengths = np.sqrt(column_squares(outside)) + EPS
            outside /= lengths
            moved = self._from_sums(values, outside, self.eps)[0]
            moved += self._noise_residuals(values, outside)
            residuals, errors = residuals + lengths * moved, errors + lengths**2 * moved
        return Eigenpairs(values, vectors, pairs.residuals + residuals, pairs.errors + errors)

    def _from_sums(self, values: Array, vectors: Array, eps: float) -> tuple[Array, Array]:
        """The residuals and errors from floating-point rounding."""
        squares = vectors * vectors
        reach = np.sqrt(self.lengths**2 @ squares)
        # A mean subtracted afterwards errs in every entry at once.
        mean_squares = np.maximum(self.lengths**2 - self.matrix.diagonal(), 0)
        coherent = (np.sqrt(mean_squares) @ np.abs(vectors)) * np.sqrt(mean_squares @ squares)
        worst = WORST_ENTRY if eps > EPS else _WORST_DOUBLE_ENTRY
        errors = worst * eps * (np.maximum(reach**2, values) + coherent)
        residuals = TYPICAL_ENTRY * eps * np.linalg.norm(self.lengths) * reach
        return np.maximum(residuals, errors), errors

    def _noise_residuals(self, values: Array, vectors: Array) -> Array:
        """With errors N in T, the length of `T'Nv + N'Tv`: its mean, and its largest term."""
        if self.noise is None:
            return np.zeros(len(values))
        values, variances = np.abs(values), self.noise**2
        along = variances @ vectors**2
        mean = along + values * variances.sum()
        largest = values[0] * along + values * variances.max()
        residuals: Array = np.sqrt(2 * mean + _DEVIATIONS**2 * largest)
        return residuals

    def _noise_errors(self, pairs: Eigenpairs, residuals: Array) -> Array:
        """`2 (Tv)'(Nv)`, and how far the noise pushes apart eigenvalues that lie close."""
        assert self.noise is not None
        values = np.abs(pairs.values)
        links = np.outer(values, self.noise**2 @ pairs.vectors**2)
        errors: Array = 2 * _DEVIATIONS * np.sqrt(links.diagonal())
        links = links + links.T
        np.fill_diagonal(links, 0)
        gaps = np.maximum(np.abs(values - values[:, None]), np.sqrt(links)) + EPS**2
        errors += (links / gaps).sum(axis=1)
        if len(values) < len(self.matrix):
            errors += residuals**2 / np.maximum(values - values[-1], residuals + EPS**2)
        return errors
