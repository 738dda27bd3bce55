"""A matrix that stays on disk, as runs of rows that can each be loaded alone."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np

from eigenlens.arrays import Array, DType
from eigenlens.data.rows.spill import Loader, Spill, only
from eigenlens.runtime import memory

# A piece that must be decoded is spilled once it is loaded this often: an iteration has begun.
_LOADS_BEFORE_SPILLING = 3


@dataclass(frozen=True, eq=False)
class Stored:
    """Each loader returns its span's rows, as a NumPy array or a CSR matrix."""

    spans: Sequence[slice]
    loaders: Sequence[Loader]
    width: int
    dtype: DType
    entries: int
    sparse: bool = False
    portable: bool = False
    """Whether the loaders also work in another process that sees the same files."""
    decoded: bool = False
    """Whether loading takes much longer than mapping would."""

    def __repr__(self) -> str:
        return f"<{self.shape[0]:,} x {self.width:,} matrix on disk, in {len(self.spans):,} pieces>"

    @property
    def shape(self) -> tuple[int, int]:
        return self.spans[-1].stop, self.width

    @classmethod
    def over(cls, matrix: Any) -> Stored:
        """An array or a sparse matrix in memory, in the same guise."""
        if sparse := not isinstance(matrix, np.ndarray):
            matrix = matrix.tocsr()
        spans = sparse_spans(matrix.indptr) if sparse else dense_spans(matrix.shape, matrix.dtype)
        loaders = [partial(rows_of, matrix, span) for span in spans]
        return cls(spans, loaders, matrix.shape[1], matrix.dtype, matrix.size, sparse)

    def select(self, columns: Sequence[int]) -> Stored:
        loaders = [partial(_selected, load, np.array(columns)) for load in self.loaders]
        entries = self.entries * len(columns) // self.width
        return replace(self, loaders=loaders, width=len(columns), entries=entries, decoded=True)

    def subset(self, mask: Array) -> Stored:
        """The rows that a mask selects."""
        pieces = zip(self.repeatable, (mask[span] for span in self.spans), strict=True)
        kept = [(load, own) for load, own in pieces if own.any()]
        spans = spans_of(int(own.sum()) for _, own in kept)
        loaders = [load if own.all() else partial(_masked, load, own) for load, own in kept]
        entries = self.entries * spans[-1].stop // len(mask)
        return Stored(spans, loaders, self.width, self.dtype, entries, self.sparse)

    def whole(self) -> Any:
        """All rows in memory."""
        if self.sparse:
            from scipy.sparse import vstack

            return vstack([load() for load in self.loaders], format="csr")
        values = np.empty(self.shape, self.dtype)
        for span, load in zip(self.spans, self.loaders, strict=True):
            values[span] = load()
        return values

    @property
    def nbytes(self) -> int:
        return self.entries * (self.dtype.itemsize + (4 if self.sparse else 0))

    @cached_property
    def repeatable(self) -> Sequence[Loader]:
        """Loaders for many passes in this process."""
        if not self.decoded:
            return self.loaders
        spill = Spill()
        return [_Spilling(load, spill) for load in self.loaders]

    @cached_property
    def T(self) -> Stored:
        """The transpose, rewritten to the temporary folder in one pass."""
        shape = self.width, self.shape[0]
        if self.sparse:
            counts = sum(
                np.bincount(load().indices, minlength=self.width) for load in self.repeatable
            )
            return regrouped(self._transposed_entries(), np.asarray(counts), shape[1], self.dtype)
        spill, spans = Spill(), dense_spans(shape, self.dtype)
        tiles = []
        for load in self.loaders:
            matrix = load()
            tiles.append(spill.put_all([matrix[:, span] for span in spans]))
        loaders = [partial(_gathered, tiles, index) for index in range(len(spans))]
        return Stored(spans, loaders, shape[1], self.dtype, self.entries)

    def _transposed_entries(self) -> Iterator[tuple[Array, Array, Array]]:
        for span, load in zip(self.spans, self.repeatable, strict=True):
            entries = load().tocoo()
            yield entries.col, entries.row.astype(np.int64) + span.start, entries.data


def dense_spans(shape: Sequence[int], dtype: DType, most_bytes: int | None = None) -> list[slice]:
    size = min(memory.piece_bytes(), most_bytes or sys.maxsize)
    step = max(1, size // (dtype.itemsize * int(shape[1])))
    return [slice(start, min(start + step, shape[0])) for start in range(0, shape[0], step)]


def sparse_spans(indptr: Array) -> list[slice]:
    """Runs of rows that each take about one piece of memory."""
    sizes = 12 * indptr.astype(np.int64) + 64 * np.arange(len(indptr))
    cuts = np.searchsorted(sizes, np.arange(0, sizes[-1], memory.piece_bytes()))
    return [slice(*pair) for pair in pairwise(sorted({*cuts.tolist(), len(indptr) - 1}))]


def spans_of(lengths: Iterable[int]) -> list[slice]:
    return [slice(*pair) for pair in pairwise(accumulate(lengths, initial=0))]


def rows_of(matrix: Any, span: slice) -> Any:
    """Rows of an array or a CSR matrix, without a copy."""
    if isinstance(matrix, np.ndarray):
        return matrix[span]
    from eigenlens.data.blocks.sparse import row_range

    return row_range(matrix, span.start, min(span.stop, matrix.shape[0]))


def collected(arrays: Iterator[Array]) -> Array | Stored:
    """Runs of rows that come only once, as one array if they fit in memory, or else spilled."""
    held, second = next(arrays), next(arrays, None)
    if second is None:
        return held
    (count, width), room = held.shape, memory.held_bytes() // held[0].nbytes
    for array in chain([second], arrays):
        if (end := count + len(array)) > room:
            break
        if end > len(held):  # Pages take no memory until they are written, so it grows by leaps.
            held, before = np.empty((min(16 * end, room), width), held.dtype), held[:count]
            held[:count] = before
            del before
        held[count:end], count = array, end
    else:
        return held[:count]
    spill, spans = Spill(), dense_spans((count, width), held.dtype)
    loaders = [spill.put(held[span]) for span in spans]
    del held
    for run in chain([array], arrays):
        loaders.append(spill.put(run))
        spans.append(slice(count, count := count + len(run)))
    return Stored(spans, loaders, width, array.dtype, count * width)


def regrouped(
    batches: Iterable[tuple[Array, Array, Array]],
    counts: Array,
    width: int,
    dtype: DType,
    on_repeat: Callable[[int, int], None] | None = None,
) -> Stored:
    """A sparse matrix from batches of (rows, columns, values), with `counts` entries in each row.

    Each batch is written out sorted by piece, so that each piece can then be gathered alone.
    """
    spans, scratch, sorted_batches = sparse_spans(np.append(0, counts.cumsum())), Spill(), []
    starts = np.array([span.start for span in spans])
    piece_of = np.repeat(np.arange(len(spans)), np.diff(starts, append=len(counts)))
    piece_of = piece_of.astype(np.min_scalar_type(len(spans)))  # Small keys are sorted by radix.
    for batch in batches:
        pieces = piece_of[batch[0]]
        order = np.argsort(pieces, kind="stable")
        edges = np.append(0, np.bincount(pieces, minlength=len(spans)).cumsum())
        sorted_batches.append((scratch.put_all([part[order] for part in batch]), edges))
    spill, loaders = Spill(), []
    for index, span in enumerate(spans):
        runs = [
            [part[edges[index] : edges[index + 1]].copy() for part in load()]
            for load, edges in sorted_batches
        ]
        rows, columns, values = map(np.concatenate, zip(*runs, strict=True))
        loaders.append(spill.put(assembled(rows, columns, values, span, width, on_repeat)))
    return Stored(spans, loaders, width, dtype, int(counts.sum()), sparse=True)


def assembled(
    rows: Array,
    columns: Array,
    values: Array,
    span: slice,
    width: int,
    on_repeat: Callable[[int, int], None] | None = None,
) -> Any:
    """The CSR matrix of a span's entries. `on_repeat` is told of a cell that is given twice."""
    from scipy.sparse import csr_array

    index = np.int32 if max(span.stop, width) < 2**31 else np.int64
    places = (rows - span.start).astype(index), columns.astype(index, copy=False)
    matrix = csr_array((values, places), shape=(span.stop - span.start, width))
    if on_repeat and matrix.nnz < len(values):
        cells, counts = np.unique(rows.astype(np.int64) * width + columns, return_counts=True)
        on_repeat(*divmod(int(cells[counts.argmax()]), width))
    return matrix


class _Spilling:
    def __init__(self, load: Loader, spill: Spill) -> None:
        self._load, self._spill, self._loads = load, spill, 0

    def __call__(self) -> Any:
        matrix = self._load()
        self._loads += 1
        if self._loads == _LOADS_BEFORE_SPILLING:
            self._load = self._spill.put(matrix)
        return matrix


def _selected(load: Loader, columns: Array) -> Any:
    return load()[:, columns]


def _masked(load: Loader, mask: Array) -> Any:
    return load()[mask]


def _gathered(tiles: list[Callable[..., list[Array]]], index: int) -> Array:
    return np.concatenate([only(load, index).copy() for load in tiles]).T
