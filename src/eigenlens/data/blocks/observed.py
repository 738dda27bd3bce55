"""The observed cells of a few rows at a time, and products that pass over the gaps."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eigenlens.arrays import DOUBLE, Array, column_squares
from eigenlens.data.blocks import Block
from eigenlens.data.digits import difference
from eigenlens.data.matrices import canonical, dense, is_dense
from eigenlens.data.rows import Rows
from eigenlens.data.rows.derived import chunks_of
from eigenlens.data.rows.stored import rows_of
from eigenlens.runtime.parallel import checkpoint

_TILE_CELLS, _LEAST_ROWS, _TILE_ENTRIES = 3 * 2**16, 64, 2**20
_MOST_PATTERN_COLUMNS = 64


def by_pattern(flags: Array) -> tuple[Array, Array]:
    """An order that brings equal rows of booleans together, and where each run of them starts."""
    count, width = flags.shape
    padded = np.zeros((count, -(-width // 16) * 16), bool)
    padded[:, :width] = flags
    words = np.packbits(padded.ravel()).view(np.uint16).reshape(count, -1)  # These sort by radix.
    order = np.lexsort(words.T)
    words = words[order]
    return order, np.append(0, np.flatnonzero((words[1:] != words[:-1]).any(axis=1)) + 1)


@dataclass(frozen=True)
class Observed:
    """Rows less a centre and times factors: as `values` with 0 in the gaps, and as a 0-1 `mask`.

    Both are arrays, or CSR matrices of one pattern. Tables that go in or out have one column for
    each row, or one row for each variable.
    """

    values: Any
    mask: Any
    counts: Array
    """Of the observed cells in each row."""

    def __len__(self) -> int:
        return len(self.counts)

    def subset(self, rows: Array) -> Observed:
        return Observed(self.values[rows], self.mask[rows], self.counts[rows])

    def patterns(self) -> tuple[Observed, Array | None]:
        """One row for each pattern of gaps and each row's place among those, if they are few."""
        width = self.mask.shape[1]
        if not is_dense(self.mask) or len(self) < _LEAST_ROWS or width > _MOST_PATTERN_COLUMNS:
            return self, None
        order, starts = by_pattern(self.mask > 0)
        if len(starts) > 0.7 * len(self):
            return self, None
        places = np.empty_like(order)
        places[order] = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(order)))
        return self.subset(order[starts]), places

    def by_row(self, table: Array, mask: bool = False) -> Array:
        """For each row, the sum over its observed variables of `table`, weighted by the values."""
        matrix = self.mask if mask else self.values
        if is_dense(matrix):
            return np.asarray(table.T @ matrix.T)
        return np.ascontiguousarray((matrix @ table).T)

    def by_variable(self, table: Array, mask: bool = False) -> Array:
        """For each variable, the sum over the rows that have it of `table`, weighted likewise."""
        return np.asarray((self.mask if mask else self.values).T @ table.T)

    def _holding(self, data: Array) -> Any:
        return type(self.mask)((data, self.mask.indices, self.mask.indptr), self.mask.shape)

    def squared(self) -> Observed:
        if is_dense(self.values):
            return replace(self, values=self.values**2)
        return replace(self, values=self._holding(self.values.data**2))

    def row_squares(self) -> Array:
        if is_dense(self.values):
            return column_squares(self.values.T)
        return np.asarray(self.squared().values.sum(axis=1))

    def less(self, loadings: Array, latents: Array) -> Observed:
        """What `loadings @ latents` leaves of the observed values."""
        if is_dense(self.values):
            left = latents.T @ loadings.T
            left *= self.mask
            return replace(self, values=np.subtract(self.values, left, out=left))
        data, columns = self.values.data.copy(), self.values.indices
        for loading, latent in zip(np.ascontiguousarray(loadings.T), latents, strict=True):
            data -= loading[columns] * np.repeat(latent, self.counts)
        return replace(self, values=self._holding(data))

    def row(self, index: int) -> tuple[Array, Array]:
        """One row's observed variables and values."""
        if is_dense(self.values):
            columns = np.flatnonzero(self.mask[index])
            return columns, self.values[index, columns]
        span = slice(*self.values.indptr[index : index + 2])
        return self.values.indices[span], self.values.data[span]


@dataclass(frozen=True)
class CellReader:
    """How rows become `Observed` values: `(x - centre) * factors - offset`."""

    centre: Array
    factors: Array
    unstored_missing: bool
    """Whether the cells that a sparse matrix does not store are gaps, rather than zeros."""
    offset: Array | None = None
    """Kept apart from a centre that may be too large to carry it."""

    def runs(self, matrix: Any, most_rows: int) -> Iterator[tuple[slice, Any]]:
        """The matrix in runs that are each small enough to be read at once."""
        if is_dense(matrix) or not self.unstored_missing:
            height = min(max(_LEAST_ROWS, _TILE_CELLS // matrix.shape[1]), most_rows)
            parts = -(-matrix.shape[0] // height) or 1  # Of one size: a short one costs as much.
            yield from chunks_of(matrix, -(-matrix.shape[0] // parts) or 1)
            return
        start, entries = 0, max(_TILE_ENTRIES, 4 * matrix.shape[1])
        while start < matrix.shape[0]:
            checkpoint()
            stop = int(np.searchsorted(matrix.indptr, int(matrix.indptr[start]) + entries))
            place = slice(start, min(stop, start + 8 * most_rows, matrix.shape[0]))
            yield place, rows_of(matrix, place)
            start = place.stop

    def tiles(self, block: Block, most_rows: int = 2**14) -> Iterator[tuple[Observed, Array]]:
        """The block's observed cells, each run with its rows' weights."""
        for place, run in self.runs(block.values, most_rows):
            weights = np.ones(run.shape[0]) if block.weights is None else block.weights[place]
            yield self.observed(run), weights

    def observed(self, matrix: Any) -> Observed:
        if not is_dense(matrix) and self.unstored_missing:
            return self._stored(canonical(matrix))
        values = difference(dense(matrix), self.centre)
        gaps = np.isnan(values)
        values *= self.factors
        if self.offset is not None:
            values -= self.offset
        mask = np.logical_not(gaps).astype(DOUBLE)
        # Clearing the bits is several times faster than assigning through a random mask.
        bits = values.view(np.int64)
        bits &= gaps.view(np.int8) - np.int8(1)
        return Observed(values, mask, (mask @ np.ones(len(self.centre))).astype(np.int64))

    def _stored(self, matrix: Any) -> Observed:
        kind, data, columns, starts = type(matrix), matrix.data, matrix.indices, matrix.indptr
        if (gaps := np.isnan(data)).any():
            starts = starts - np.append(0, gaps.cumsum(dtype=starts.dtype))[starts]
            data, columns = data[~gaps], columns[~gaps]
        at = columns.astype(np.intp)
        data -= self.centre.take(at)
        data *= self.factors.take(at)
        if self.offset is not None:
            data -= self.offset.take(at)
        values, mask = (
            kind((d, columns, starts), matrix.shape) for d in (data, np.ones(len(data)))
        )
        return Observed(values, mask, np.diff(starts))

    def raw(self, matrix: Any) -> Array:
        """The rows as a dense array, with NaN in the gaps."""
        if is_dense(matrix):
            return np.asarray(matrix)
        matrix = canonical(matrix)
        values = np.full(matrix.shape, np.nan if self.unstored_missing else 0.0)
        values[np.repeat(np.arange(len(values)), np.diff(matrix.indptr)), matrix.indices] = (
            matrix.data
        )
        return values


def _dense_range(values: Array) -> tuple[Array, bool]:
    width = values.shape[1]
    fold = max(1, 2048 // width) if values.flags.c_contiguous else 1  # Short rows reduce slowly.
    height = len(values) if np.isfortran(values) else fold * max(16, 2**16 // (fold * width))
    found, gaps = np.full((2, fold * width), np.nan), False
    for _, run in chunks_of(values, height):
        run = run.reshape(-1, fold * width) if len(run) % fold == 0 else run
        low = np.fmin.reduce(run) if gaps else run.min(axis=0)
        if not gaps and np.isnan(low.min()):
            low, gaps = np.fmin.reduce(run), True
        lows, highs = found[:, : len(low)]
        np.fmin(lows, low, out=lows)
        np.fmax(highs, np.fmax.reduce(run), out=highs)
    lows, highs = found.reshape(2, fold, width)
    return np.array([np.fmin.reduce(lows), np.fmax.reduce(highs)]), gaps


def _sparse_range(matrix: Any, unstored_missing: bool) -> tuple[Array, bool]:
    count, width = matrix.shape
    found, stored, gaps = np.full((2, width), np.nan), np.zeros(width, int), unstored_missing
    for _, run in chunks_of(matrix, 1 + max(_TILE_ENTRIES, width) * count // (matrix.nnz + 1)):
        run = run if run.has_canonical_format else canonical(run)
        values, columns = run.data.astype(DOUBLE, copy=False), run.indices.astype(np.intp)
        np.fmin.at(found[0], columns, values)
        np.fmax.at(found[1], columns, values)
        if not unstored_missing:
            stored += np.bincount(columns, minlength=width)
            gaps = gaps or bool(np.isnan(values).any())
    if not unstored_missing:
        zeros = np.where(stored < count, 0, np.nan)
        found = np.array([np.fmin(found[0], zeros), np.fmax(found[1], zeros)])
    return found, gaps


def observed_range(rows: Rows, unstored_missing: bool) -> tuple[Array, bool]:
    """One pass: each column's least and greatest value as two rows, and `has_gaps`."""

    def part(block: Block) -> tuple[Array, bool]:
        with np.errstate(invalid="ignore"):
            if is_dense(block.values):
                return _dense_range(block.values)
            return _sparse_range(block.values, unstored_missing)

    def merge(first: tuple[Array, bool], second: tuple[Array, bool]) -> tuple[Array, bool]:
        (ours, gaps), (theirs, more) = first, second
        return np.array([np.fmin(ours[0], theirs[0]), np.fmax(ours[1], theirs[1])]), gaps or more

    return rows.sum(part, merge)


def has_gaps(rows: Rows, unstored_missing: bool) -> bool:
    """Whether any cell may be missing. Takes a pass over floats."""
    if rows.profile.sparse and unstored_missing:
        return True

    def found(block: Block) -> bool:
        values = block.values if is_dense(block.values) else block.values.data
        return bool(np.isnan(values.max(initial=0)))

    return rows.profile.dtype.kind == "f" and bool(rows.sum(found))


def observed_sums(rows: Rows, reading: CellReader) -> tuple[Array, Array]:
    """Each column's weight, sum and squares; and the rows' weight, cells and empty ones."""
    width = rows.profile.n_columns

    def part(block: Block) -> Array:
        total = np.zeros(3 * width + 3)
        columns = total[:-3].reshape(3, width, 1)
        for tile, weights in reading.tiles(block):
            columns[0] += tile.by_variable(weights[None], mask=True)
            columns[1] += tile.by_variable(weights[None])
            columns[2] += tile.squared().by_variable(weights[None])
            total[-3:] += weights @ (tile.counts > 0), tile.counts.sum(), (tile.counts == 0).sum()
        return total

    total = rows.sum(part)
    return total[:-3].reshape(3, width), total[-3:]
