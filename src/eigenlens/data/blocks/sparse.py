"""Blocks of a CSR matrix, which may hold unsorted and duplicate entries."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from eigenlens.arrays import DOUBLE, Array, DType
from eigenlens.data.blocks import Block, CrossProducts, Sums
from eigenlens.data.blocks.products import Products
from eigenlens.data.digits import rounds_near, split
from eigenlens.data.profile import COMPILED_ENTRIES, DENSE_PRODUCTS_FROM, compiled_loops
from eigenlens.runtime.parallel import checkpoint

_PIECE_ENTRIES = 2**17


def row_range(csr: Any, start: int, stop: int) -> Any:
    """Rows of a CSR matrix that share its entries; slicing and the constructor both copy them."""
    first, last = csr.indptr[start], csr.indptr[stop]
    part = sp.csr_array((stop - start, csr.shape[1]), dtype=csr.dtype)
    part.indptr = csr.indptr[start : stop + 1] - first
    part.indices, part.data = csr.indices[first:last], csr.data[first:last]
    return part


def split_by_entries(csr: Any, parts: int) -> list[slice]:
    """At most `parts` runs of rows with about the same number of entries in each."""
    if parts == 1:
        return [slice(0, csr.shape[0])]
    cuts = np.searchsorted(csr.indptr, np.linspace(0, csr.nnz, parts + 1)[1:-1])
    edges = sorted({0, *cuts.tolist(), csr.shape[0]})
    return [slice(start, stop) for start, stop in pairwise(edges)]


@dataclass(slots=True)
class SparseBlock(Block):
    """Rows in CSR form. Only nearly full columns are ever shifted, so that it stays sparse."""

    def minus(self, shift: Array) -> SparseBlock:
        rows, columns = self.values.shape
        if shift.shape == (1, columns):
            outer = sp.csr_array(np.ones((rows, 1))) @ sp.csr_array(shift)
        else:
            outer = sp.csr_array(shift) @ sp.csr_array(np.ones((1, columns)))
        values = self.values
        if not rounds_near(values.dtype, shift):
            return SparseBlock(values - outer, self.weights, self.span)
        high, low = (
            sp.csr_array((part, values.indices, values.indptr), values.shape)
            for part in split(values.data)
        )
        return SparseBlock(high - outer + low, self.weights, self.span)

    def affordable(self, shift: Array) -> Array:
        stored = np.bincount(self.values.indices, minlength=len(shift))
        return np.where(2 * stored >= self.values.shape[0], shift, 0.0)

    def cast(self, dtype: DType) -> SparseBlock:
        return self  # The compiled loops convert each entry as they read it.

    def tiles(self, rows: int, dtype: DType) -> Iterator[tuple[slice, Array]]:
        for start in range(0, self.values.shape[0], rows):
            checkpoint()
            stop = min(start + rows, self.values.shape[0])
            tile = row_range(self.values, start, stop)
            tile.data = tile.data.astype(dtype, copy=False)
            yield slice(start, stop), tile.toarray()

    def _pieces(self, entries: int = _PIECE_ENTRIES) -> Iterator[tuple[Array, Any]]:
        """Weights and float64 copies of a few rows at a time, with duplicate entries added."""
        entries = max(entries, 4 * self.values.shape[1])
        for place in split_by_entries(self.values, self.values.nnz // entries + 1):
            checkpoint()
            piece = row_range(self.values, place.start, place.stop)
            piece.data, piece.indices = piece.data.astype(DOUBLE), piece.indices.copy()
            piece.sum_duplicates()
            yield np.ones(piece.shape[0]) if self.weights is None else self.weights[place], piece

    def origin(self) -> Array:
        return np.zeros(self.values.shape[1])

    def sums(self, origin: Array, precision: DType | None) -> Sums:
        # A column far from 0 is nearly full, so shifting it adds few entries.
        shifted = self.minus(origin[None]) if origin.any() else self
        first, squares = np.zeros(len(origin)), np.zeros(len(origin))
        for weights, piece in shifted._pieces():
            columns = piece.T
            first += columns @ weights
            columns.data *= columns.data
            squares += columns @ weights
        products = None if precision is None else shifted.products(DOUBLE)
        return Sums(origin, first, squares, products)

    def products(self, precision: DType) -> CrossProducts:
        rows, columns = self.values.shape
        if self.values.nnz >= DENSE_PRODUCTS_FROM * rows * columns:
            products = Products(columns, DOUBLE, rounds=True)
            for place, tile in self.tiles(max(1024, 2**17 // columns), DOUBLE):
                products.add(self.weigh(tile, place))
            return CrossProducts(products.total)
        total = np.zeros((columns, columns))
        for weights, piece in self._pieces(columns * columns // 4 + _PIECE_ENTRIES):
            piece.data *= np.repeat(np.sqrt(weights), np.diff(piece.indptr))
            total += (piece.T.tocsr() @ piece).toarray()
        return CrossProducts(total)

    def times(self, matrix: Array, offset: Array | None, out: Array) -> None:
        if self.values.nnz >= COMPILED_ENTRIES and (compiled := compiled_loops()):
            compiled.times(self.values, matrix, offset, out)
        else:
            out[:] = self.values @ matrix - (0 if offset is None else offset)

    def normal(self, vectors: Array, offset: Array) -> Array:
        if self.values.nnz >= COMPILED_ENTRIES and (compiled := compiled_loops()):
            return np.asarray(compiled.normal(self.values, self.weights, vectors, offset))
        scores = self.values @ vectors - offset
        if self.weights is not None:
            scores *= self.weights[:, None]
        return np.vstack([self.values.T @ scores, scores.sum(axis=0)])

    def distances(
        self, centre: Array, factors: Array, axes: Array, scores: Array, close: Array
    ) -> Array:
        # Over the other columns, |x - tV|² = |x|² - 2 t·(Vx) + t'VV't keeps the rows sparse.
        far_factors, far_axes = np.where(close, 0, factors), np.where(close, 0, axes)
        shift = self.affordable(centre)
        shifted, left = self.minus(shift[None]) if shift.any() else self, centre - shift
        matrix, shadows = (far_axes * far_factors).T, np.empty_like(scores)
        shifted.times(matrix, left @ matrix, shadows)
        distances = shifted._row_squares(left, far_factors)
        distances += np.einsum("ij,ij->i", scores, scores @ (far_axes @ far_axes.T) - 2 * shadows)
        np.maximum(distances, 0, out=distances)
        if close.any():
            near = self.select(np.flatnonzero(close))
            distances += near.subtracted_distances(
                centre[close], factors[close], axes[:, close], scores
            )
        return distances

    def _row_squares(self, centre: Array, factors: Array) -> Array:
        """The squared length of each row of `(M - centre) * factors`."""
        at_zero = (centre * factors) ** 2
        parts = []
        for _, piece in self._pieces():
            column = piece.indices
            piece.data = ((piece.data - centre[column]) * factors[column]) ** 2 - at_zero[column]
            parts.append(piece.sum(axis=1) + at_zero.sum())
        return np.concatenate(parts)

    def largest(self) -> Array:
        largest = np.zeros(self.values.shape[1])
        for _, piece in self._pieces():
            np.maximum.at(largest, piece.indices, np.abs(piece.data))
        return largest
