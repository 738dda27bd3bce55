"""Rows that come from other rows: a selection of them, or a wider function of each."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from eigenlens.arrays import DOUBLE, Array, DType
from eigenlens.data.blocks import Block
from eigenlens.data.blocks.dense import DenseBlock
from eigenlens.data.profile import Profile
from eigenlens.data.rows import ResidentRows, Rows, mapped
from eigenlens.data.rows.stored import rows_of
from eigenlens.runtime import memory
from eigenlens.runtime.parallel import checkpoint

T = TypeVar("T")

_MOST_ROWS = 4096
_SMALL_BYTES = 2**20  # Too little to be worth asking the system what is free.


def chunks_of(matrix: Any, height: int) -> Iterator[tuple[slice, Any]]:
    """An array or a CSR matrix in runs of at most `height` rows, each with its place."""
    for start in range(0, matrix.shape[0], height):
        checkpoint()
        place = slice(start, min(start + height, matrix.shape[0]))
        yield place, rows_of(matrix, place)


def gathered(rows: Rows, way_out: str, indices: Array | None = None) -> Any:
    """The rows at sorted `indices`, or all, as one array or CSR matrix in this process."""
    profile = rows.profile
    if isinstance(rows, ResidentRows):
        matrix = rows.matrix.tocsr() if profile.sparse else rows.matrix
        return matrix if indices is None else matrix[indices]
    count = profile.n_rows if indices is None else len(indices)
    size = 24 * profile.entries * count / profile.n_rows
    memory.require(size, f"Holding {count:,} rows", way_out)
    parts = rows.at(np.arange(count) if indices is None else indices, lambda part: part, count)
    if not profile.sparse:
        return np.concatenate(parts)
    import scipy.sparse as sp

    return sp.vstack([sp.csr_array(part) for part in parts], format="csr")


def sampled(rows: Rows, count: int, rng: np.random.Generator, way_out: str) -> Any:
    """At most `count` rows, drawn without regard to how they are stored or cut up."""
    if rows.profile.n_rows <= count:
        return gathered(rows, way_out)
    return gathered(rows, way_out, np.sort(rng.choice(rows.profile.n_rows, count, replace=False)))


class DerivedRows(Rows):
    """`function` of a few unweighted rows at a time, so that the result is never held whole."""

    def __init__(
        self, source: Rows, function: Callable[[Any], Array], width: int, seconds: float
    ) -> None:
        """`function` takes a matrix and gives `width` columns, and a pass takes it `seconds`."""
        count, delay = source.profile.n_rows, source.profile.pass_seconds + seconds
        profile = Profile(
            count,
            width,
            DOUBLE,
            count * width,
            on_disk=True,
            transposable=False,
            pass_seconds=delay,
        )
        super().__init__(profile, None)
        self.meter, self._source, self._function = source.meter, source, function
        room = _SMALL_BYTES if 8 * profile.entries <= _SMALL_BYTES else memory.piece_bytes()
        self._height = max(16, min(_MOST_ROWS, room // (8 * width)))

    def _splitter(self) -> Callable[[Block], Iterator[Block]]:
        """Holds nothing of the source, since it may travel to a worker."""
        function, height, maps = self._function, self._height, self._maps

        def split(block: Block) -> Iterator[Block]:
            for place, run in chunks_of(block.values, height):
                span = slice(block.span.start + place.start, block.span.start + place.stop)
                yield mapped(DenseBlock(function(run), None, span), maps)

        return split

    def blocks(self) -> Iterator[Block]:
        return (part for block in self._source.blocks() for part in self._splitter()(block))

    def sum(
        self,
        function: Callable[[Block], T],
        add: Callable[[T, T], T] = operator.iadd,
        size: int = 0,
    ) -> T:
        split = self._splitter()
        return self._source.sum(lambda block: reduce(add, map(function, split(block))), add, size)

    def stack(self, function: Callable[[Block, Array], None], width: int, dtype: DType) -> Array:
        split = self._splitter()

        def fill(block: Block, out: Array) -> None:
            first = block.span.start
            for part in split(block):
                function(part, out[part.span.start - first : part.span.stop - first])

        return self._source.stack(fill, width, dtype)

    def _subset(self, mask: Array, profile: Profile, weights: Array | None) -> Rows:
        return self._with(profile=profile, _source=self._source.subset(mask))

    def transposed(self, weights: Array | None) -> Rows:
        raise TypeError("Rows that are computed as they are read have no columns to read.")
