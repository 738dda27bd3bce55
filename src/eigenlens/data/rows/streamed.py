"""Rows that are loaded from disk again for every pass, a piece at a time."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import TypeVar

from eigenlens.arrays import Array, DType
from eigenlens.data.blocks import Block
from eigenlens.data.profile import Profile
from eigenlens.data.rows import PARTIAL_SUMS_BYTES, Rows, block_of, holding, mapped, result_array
from eigenlens.data.rows.derived import chunks_of
from eigenlens.data.rows.stored import Stored, rows_of
from eigenlens.runtime import memory
from eigenlens.runtime.blas import threaded_blas
from eigenlens.runtime.parallel import checkpoint, even_spans, parallel_map, prefetch, threads_for

T = TypeVar("T")

# The budget's share for pieces covers this many threads with a piece in hand.
_MOST_THREADS = 8


class StreamedRows(Rows):
    """Each thread loads and works through every n-th piece, so one reads while another computes."""

    def __init__(self, stored: Stored, profile: Profile, weights: Array | None = None) -> None:
        super().__init__(profile, weights)
        self._stored = stored
        self._pieces: Sequence[int] = range(len(stored.spans))

    def around(self, indices: Array) -> Rows:
        return self._with(_pieces=holding(self._stored.spans, indices))

    def _subset(self, mask: Array, profile: Profile, weights: Array | None) -> Rows:
        return StreamedRows(self._stored.subset(mask), profile, weights)

    def _block(self, index: int) -> Block:
        checkpoint()
        block = block_of(self._stored.repeatable[index](), self._weights, self._stored.spans[index])
        return mapped(block, self._maps)

    def blocks(self) -> Iterator[Block]:
        return prefetch(map(self._block, self._pieces))

    def sum(
        self,
        function: Callable[[Block], T],
        add: Callable[[T, T], T] = operator.iadd,
        size: int = 0,
    ) -> T:
        self.meter.passes += 1
        count = len(self._pieces)
        threads = threads_for(min(count, _MOST_THREADS))
        # Each thread holds its sum, a new term with its workspace, and the two added.
        if (
            threads == 1
            or size * threads > PARTIAL_SUMS_BYTES
            or not memory.fits(5 * size * threads)
        ):
            with threaded_blas():
                return reduce(add, map(function, self.blocks()))

        def share(first: int) -> T:
            return reduce(add, (function(self._block(i)) for i in self._pieces[first::threads]))

        self._stored.repeatable  # noqa: B018 (made once, before the threads ask for it)
        return reduce(add, parallel_map(share, range(threads)))

    def stack(self, function: Callable[[Block, Array], None], width: int, dtype: DType) -> Array:
        out = result_array(self.profile.n_rows, width, dtype)
        self.sum(lambda block: function(block, out[block.span]), lambda *_: None)
        return out

    def each(self, function: Callable[[Block], Array], width: int) -> Iterator[Array]:
        """`function` of successive runs of rows, each short enough for a result `width` wide."""
        self.meter.passes += 1
        step = max(1, memory.piece_bytes() // (8 * width))
        for block in self.blocks():
            for _, run in chunks_of(block.values, step):
                spans = even_spans(run.shape[0], threads_for(min(run.shape[0], run.size // 2**17)))
                yield from parallel_map(
                    function, [block_of(rows_of(run, s), None, s) for s in spans]
                )

    def transposed(self, weights: Array | None) -> Rows:
        rows = StreamedRows(self._stored.T, self.profile.transposed(weights is not None), weights)
        rows.meter = self.meter
        return rows
