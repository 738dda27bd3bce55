"""Where the data lives: blocks of rows, a lazy map over them, and a sum."""

from __future__ import annotations

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self, TypeVar

import numpy as np

from eigenlens.arrays import DOUBLE, Array, DType
from eigenlens.data.blocks import Block
from eigenlens.data.blocks.dense import DenseBlock
from eigenlens.data.matrices import dense
from eigenlens.data.profile import Profile
from eigenlens.data.rows.stored import Stored
from eigenlens.runtime import memory
from eigenlens.runtime.blas import threaded_blas
from eigenlens.runtime.parallel import even_spans, interruptible, parallel_map, threads_for

T = TypeVar("T")
Maps = tuple[Callable[[Block], Block], ...]

# Fewer stored values than this are not worth a thread of their own.
_THREAD_ENTRIES, _THREAD_SPARSE_ENTRIES = 170_000, 100_000
# Nor are fewer long rows, since adding up the threads' sums would cost more than taking them.
_THREAD_ROWS = 8
# Each thread holds its own partial sum. Past this size in all, BLAS does the threading instead.
PARTIAL_SUMS_BYTES = 2**27


@dataclass(slots=True)
class PassCounter:
    """Counts the passes over some rows, and over everything derived from them."""

    passes: int = 0


class Rows(ABC):
    """A matrix that is read in blocks of weighted rows. No solver sees anything else of it."""

    def __init__(self, profile: Profile, weights: Array | None) -> None:
        self.profile, self.meter = profile, PassCounter()
        self._weights = weights
        self._maps: Maps = ()

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """The blocks, in order."""

    def map(self, function: Callable[[Block], Block]) -> Self:
        """Rows of the same shape, with `function` applied to each block in a pass.

        `transposed` and `gathered` do not see it. For rows of other values, see `DerivedRows`.
        """
        return self._with(_maps=(*self._maps, function))

    def _with(self, **changes: Any) -> Self:
        """A copy that shares the meter, and all else but `changes`."""
        rows = object.__new__(type(self))
        rows.__dict__ = self.__dict__ | changes
        return rows

    @abstractmethod
    def sum(
        self,
        function: Callable[[Block], T],
        add: Callable[[T, T], T] = operator.iadd,
        size: int = 0,
    ) -> T:
        """One pass: `function` of each block, added in a fixed order. A term takes `size` bytes."""

    @abstractmethod
    def stack(self, function: Callable[[Block, Array], None], width: int, dtype: DType) -> Array:
        """One pass: an array with a row for each row, whose parts `function(block, part)` fills."""

    def output(
        self, function: Callable[[Block, Array], None], width: int, dtype: DType
    ) -> tuple[Any, bool]:
        """`stack` for the user: in the kind of array that the rows came in, and whether finite."""
        result = self.stack(function, width, dtype)
        # NaN or infinity anywhere in a row reaches every value of its result.
        return result, not width or math.isfinite(np.add.reduce(result[:, 0], dtype=DOUBLE))

    def cached(self) -> Rows:
        """The same rows with their maps applied once and kept, where they can be kept."""
        return self

    def around(self, indices: Array) -> Rows:
        """For a `sum` that needs only these sorted rows, and so may pass over other blocks."""
        return self

    def at(self, indices: Array, function: Callable[[Any], T], height: int) -> list[T]:
        """One pass: `function` of the rows at sorted `indices`, in order and `height` at a time."""

        def part(block: Block) -> list[tuple[int, T]]:
            first, last = np.searchsorted(indices, [block.span.start, block.span.stop])
            chunks = (indices[at : min(at + height, last)] for at in range(first, last, height))
            return [
                (chunk[0], function(block.values[chunk - block.span.start])) for chunk in chunks
            ]

        found = sorted(self.around(indices).sum(part), key=operator.itemgetter(0))
        return [result for _, result in found]

    def densified(self) -> Rows:
        """The same rows in a dense array, where they are a sparse matrix in this process."""
        return self

    def localized(self) -> Rows:
        """The same rows, brought here from a cluster if a fit would otherwise send more."""
        return self

    def run_long(self, call: Callable[[], T]) -> T:
        """Do long work on these rows in a way that Ctrl-C can interrupt."""
        return interruptible(call)

    def in_parts(self, most: int) -> Rows:
        """For work that could keep `most` threads busy, however few values the rows have."""
        return self

    @abstractmethod
    def transposed(self, weights: Array | None) -> Rows:
        """The columns of the unmapped matrix as rows, with `weights`."""

    def weights(self) -> Array | None:
        """Every row's weight, or None when all are 1."""
        return self._weights

    def weighted(self, weights: Array) -> Rows:
        """The same rows with these weights in place of their own."""
        return self._with(profile=replace(self.profile, weighted=True), _weights=weights)

    def with_resolutions(self, resolutions: Array) -> Rows:
        return self._with(profile=replace(self.profile, resolutions=resolutions))

    def n_independent(self) -> float:
        """How many independent observations of equal weight would tell as much as these rows.

        Kish (1965), "Survey sampling". It does not depend on the unit of the weights.
        """
        if (weights := self._weights) is None:
            return self.profile.n_rows
        if self.profile.frequencies:
            return float(weights.sum())
        shares = weights / weights.max()
        return float(shares.sum() ** 2 / (shares @ shares))

    def subset(self, mask: Array) -> Rows:
        """The rows that a mask selects. Messages still name each by its place among all."""
        weights = None if self._weights is None else self._weights[mask]
        if weights is not None and (weights == 1).all():
            weights = None
        rows = self._subset(mask, self.profile.of_subset(mask, weights is not None), weights)
        return rows._with(meter=self.meter, _maps=self._maps)

    @abstractmethod
    def _subset(self, mask: Array, profile: Profile, weights: Array | None) -> Rows: ...

    def without_zero_weights(self) -> Rows:
        """Multiplying by a weight of 0 would not do, since the row may hold anything."""
        weights = self._weights
        return self if weights is None or weights.all() else self.subset(weights > 0)


class ResidentRows(Rows):
    """A NumPy array or a CSR or CSC matrix in this process, with a block for each thread."""

    def __init__(self, matrix: Any, profile: Profile, weights: Array | None = None) -> None:
        super().__init__(profile, weights)
        self.matrix = matrix
        least = _THREAD_SPARSE_ENTRIES if profile.sparse else _THREAD_ENTRIES
        self._blocks = self._split(profile.entries // least)

    def _split(self, most: int) -> list[Block]:
        matrix, weights, count = self.matrix, self._weights, self.profile.n_rows
        parts = threads_for(
            min(most, count // _THREAD_ROWS if count < self.profile.n_columns else count)
        )
        if self.profile.sparse:
            from eigenlens.data.blocks.sparse import SparseBlock, row_range, split_by_entries

            csr = matrix.tocsr()
            return [
                SparseBlock(row_range(csr, span.start, span.stop), _part(weights, span), span)
                for span in split_by_entries(csr, parts)
            ]
        if parts == 1:
            return [DenseBlock(matrix, weights, slice(0, count))]
        spans = even_spans(count, parts)
        return [DenseBlock(matrix[span], _part(weights, span), span) for span in spans]

    def blocks(self) -> Iterator[Block]:
        return (mapped(block, self._maps) for block in self._blocks)

    def _each(self, function: Callable[[Block], T]) -> list[T]:
        self.meter.passes += 1
        return parallel_map(lambda block: function(mapped(block, self._maps)), self._blocks)

    def sum(
        self,
        function: Callable[[Block], T],
        add: Callable[[T, T], T] = operator.iadd,
        size: int = 0,
    ) -> T:
        if size * len(self._blocks) <= PARTIAL_SUMS_BYTES:
            return reduce(add, self._each(function))
        self.meter.passes += 1
        with threaded_blas():
            return reduce(add, map(function, self.blocks()))

    def stack(self, function: Callable[[Block, Array], None], width: int, dtype: DType) -> Array:
        out = result_array(self.profile.n_rows, width, dtype)
        self._each(lambda block: function(block, out[block.span]))
        return out

    def _subset(self, mask: Array, profile: Profile, weights: Array | None) -> Rows:
        """A copy if that is small enough to hold, and else a piece at a time."""
        from eigenlens.data.rows.streamed import StreamedRows

        if not memory.holds(
            profile.entries * (profile.dtype.itemsize + (4 if profile.sparse else 0))
        ):
            stored = Stored.over(self.matrix).subset(mask)
            return StreamedRows(stored, replace(profile, on_disk=True), weights)
        matrix = self.matrix[mask] if profile.sparse else _taken(self.matrix, np.flatnonzero(mask))
        return ResidentRows(matrix, replace(profile, entries=matrix.size, on_disk=False), weights)

    def weighted(self, weights: Array) -> Rows:
        blocks = [replace(block, weights=weights[block.span]) for block in self._blocks]
        return super().weighted(weights)._with(_blocks=blocks)

    def densified(self) -> Rows:
        if self._maps:
            return self
        matrix = dense(self.matrix)
        profile = replace(self.profile, dtype=matrix.dtype, sparse=False, entries=matrix.size)
        rows = ResidentRows(matrix, profile, self._weights)
        rows.meter = self.meter
        return rows

    def in_parts(self, most: int) -> Rows:
        return self._with(_blocks=self._split(most))

    def cached(self) -> Rows:
        return self._with(_blocks=self._each(lambda block: block), _maps=())

    def transposed(self, weights: Array | None) -> Rows:
        rows = ResidentRows(self.matrix.T, self.profile.transposed(weights is not None), weights)
        rows.meter = self.meter
        return rows


def _taken(matrix: Array, indices: Array) -> Array:
    """Some rows, copied on all threads."""
    parts = threads_for(len(indices) * matrix.shape[1] // _THREAD_ENTRIES)
    if parts == 1 or not (matrix.flags.c_contiguous and matrix.flags.aligned):
        return matrix[indices]
    out = np.empty((len(indices), matrix.shape[1]), matrix.dtype)
    # Any other mode would copy through a buffer.
    parallel_map(
        lambda at: matrix.take(indices[at], 0, out[at], "clip"), even_spans(len(out), parts)
    )
    return out


def mapped(block: Block, maps: Maps) -> Block:
    for function in maps:
        block = function(block)
    return block


def block_of(matrix: Any, weights: Array | None, span: slice) -> Block:
    """The block of an array or a CSR matrix that is the rows `span`, of those with `weights`."""
    if isinstance(matrix, np.ndarray):
        return DenseBlock(matrix, _part(weights, span), span)
    from eigenlens.data.blocks.sparse import SparseBlock

    return SparseBlock(matrix, _part(weights, span), span)


def holding(spans: Sequence[slice], indices: Array) -> list[int]:
    """The places of the successive spans that hold any of the rows `indices`; never none."""
    found = np.searchsorted([span.stop for span in spans], indices, side="right")
    return np.unique(found).tolist() or [0]


def result_array(count: int, width: int, dtype: DType) -> Array:
    if not memory.fits(size := count * width * dtype.itemsize):
        memory.require(size, f"A result of {count:,} x {width:,}", "Pass fewer rows at a time.")
    return np.empty((count, width), dtype)


def _part(weights: Array | None, span: slice) -> Array | None:
    return None if weights is None else weights[span]
