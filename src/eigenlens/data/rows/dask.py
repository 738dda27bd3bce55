"""Rows in the partitions of a Dask collection. Dask only schedules the block functions."""

from __future__ import annotations

import copy
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any, TypeVar

import dask
import numpy as np
import scipy.sparse as sp

from eigenlens.arrays import DOUBLE, Array, DType
from eigenlens.data.blocks import Block
from eigenlens.data.digits import is_long, resolution
from eigenlens.data.matrices import compressed
from eigenlens.data.profile import Profile
from eigenlens.data.rows import Maps, ResidentRows, Rows, block_of, holding, mapped, result_array
from eigenlens.data.rows.derived import gathered
from eigenlens.data.rows.stored import Stored, spans_of
from eigenlens.errors import InputError
from eigenlens.runtime import costs, memory

T = TypeVar("T")

_FAN_IN = 8
# An iteration sends each partition about this many vectors of a row's length in all.
_VECTORS_SENT = 100
UNKNOWN = 2**40


class DaskRows(Rows):
    """Every pass runs one task on each partition and adds the results in a fixed tree."""

    def __init__(self, parts: list[Any], lengths: Sequence[float], profile: Profile) -> None:
        """`parts` are delayed matrices, and `lengths` their row counts, or NaN."""
        delay = costs.DASK_PASS + costs.DASK_TASK * len(parts)
        super().__init__(
            replace(profile, on_disk=True, transposable=False, pass_seconds=delay), None
        )
        self._parts, self._lengths = parts, lengths
        self._chosen: list[int] | None = None

    @classmethod
    def of_collection(cls, data: Any, columns: Sequence[str] | None) -> DaskRows:
        """A Dask array or dataframe, of which nothing is computed yet."""
        names = resolutions = None
        if not (hasattr(type(data), "columns") or hasattr(type(data), "chunks")):
            raise InputError(f"Expected a Dask array or dataframe, got a {type(data).__name__}.")
        if hasattr(type(data), "columns"):
            from eigenlens.data.inputs.frames import frame_values

            meta, names, resolutions = frame_values(data._meta, columns)
            data = data if names is None or columns is None else data[list(names)]
            width, lengths = meta.shape[1], [math.nan] * data.npartitions
            # Partitions that the metadata calls integers may hold fractions or NaN.
            dtype = meta.dtype if meta.dtype.kind == "f" else DOUBLE
            if resolutions is None and is_long(meta.dtype):
                resolutions = np.full(width, resolution(meta.dtype))
            parts = [dask.delayed(_frame_matrix)(part, dtype) for part in data.to_delayed()]
        else:
            if data.ndim != 2 or data.dtype.kind not in "fiub":
                raise InputError(f"Expected a 2D Dask array of real numbers, got {data}.")
            if math.isnan(data.shape[1]):
                data = data.copy().compute_chunk_sizes()
            meta, width, lengths, dtype = data._meta, data.shape[1], data.chunks[0], data.dtype
            parts = [dask.delayed(_matrix)(*row) for row in data.to_delayed()]
        count = UNKNOWN if math.isnan(sum(lengths)) else int(sum(lengths))
        sparse = not isinstance(meta, np.ndarray)
        profile = Profile(
            count, width, dtype, count * width, sparse, names=names, resolutions=resolutions
        )
        return cls(parts, lengths, profile)

    @classmethod
    def of_stored(cls, stored: Stored, profile: Profile, client: Any) -> DaskRows:
        """A file's pieces: loaded by the workers where they can, and else sent to them once."""
        if stored.portable:
            parts = [dask.delayed(_call)(_opaque(load)) for load in stored.loaders]
        else:
            parts = [
                dask.delayed(client.scatter([load()], hash=False)[0]) for load in stored.loaders
            ]
        return cls(parts, [span.stop - span.start for span in stored.spans], profile)

    def counted(self) -> DaskRows:
        """With a complete profile, which takes a pass if the lengths or the entries are unknown."""
        profile, lengths = self.profile, self._lengths
        if profile.sparse or profile.n_rows == UNKNOWN:
            self.meter.passes += 1
            lengths, sizes, kinds = zip(
                *dask.compute(*map(dask.delayed(_measure), self._parts)), strict=True
            )
            profile = replace(profile, n_rows=sum(lengths), entries=sum(sizes), sparse=any(kinds))
        parts = [part for part, length in zip(self._parts, lengths, strict=True) if length]
        return self._with(profile=profile, _parts=parts, _lengths=[n for n in lengths if n])

    def localized(self) -> Rows:
        """In this process, if so few rows would travel less than the vectors would."""
        profile = self.profile
        few = profile.n_rows < min(profile.n_columns, _VECTORS_SENT * len(self._parts))
        if not few or profile.sparse or self._maps or not memory.holds(24 * profile.entries):
            return self
        matrix = gathered(self, "")
        here = replace(
            profile, dtype=matrix.dtype, on_disk=False, transposable=True, pass_seconds=0
        )
        return ResidentRows(matrix, here, self._weights)._with(meter=self.meter)

    def around(self, indices: Array) -> Rows:
        return self._with(_chosen=holding(spans_of(map(int, self._lengths)), indices))

    def _subset(self, mask: Array, profile: Profile, weights: Array | None) -> Rows:
        masks = (mask[span] for span in spans_of(map(int, self._lengths)))
        kept = [(part, own) for part, own in zip(self._parts, masks, strict=True) if own.any()]
        parts = [
            part if own.all() else dask.delayed(_masked)(part, _opaque(own)) for part, own in kept
        ]
        lengths = [int(own.sum()) for _, own in kept]
        return self._with(profile=profile, _parts=parts, _lengths=lengths, _weights=weights)

    def _tasks(self, function: Callable[[Block], Any]) -> list[Any]:
        """The function goes into the graph once, however many partitions share it."""
        shared = _opaque(partial(_on_block, function, self._maps))
        known = self.profile.n_rows != UNKNOWN
        spans = spans_of(int(length) if known else 0 for length in self._lengths)
        weights = [None if self._weights is None else self._weights[span] for span in spans]
        each = list(zip(self._parts, weights, spans, strict=True))
        return [
            dask.delayed(_call)(
                shared, part, _opaque(weight) if self.profile.weighted else None, span.start
            )
            for part, weight, span in (
                each if self._chosen is None else [each[i] for i in self._chosen]
            )
        ]

    def blocks(self) -> Iterator[Block]:
        return (task.compute() for task in self._tasks(lambda block: block))

    def sum(
        self,
        function: Callable[[Block], T],
        add: Callable[[T, T], T] = operator.iadd,
        size: int = 0,
    ) -> T:
        self.meter.passes += 1
        terms, total = self._tasks(function), dask.delayed(partial(_total, add))
        while len(terms) > 1:
            terms = [total(*terms[i : i + _FAN_IN]) for i in range(0, len(terms), _FAN_IN)]
        result: T = copy.deepcopy(terms[0].compute())  # What arrives may be read-only.
        return result

    def stack(self, function: Callable[[Block, Array], None], width: int, dtype: DType) -> Array:
        out, start = result_array(self.profile.n_rows, width, dtype), 0
        for part in self.each(partial(_filled, function, width, dtype), width):
            out[start : (start := start + len(part))] = part
        return out

    def each(self, function: Callable[[Block], Array], width: int) -> Iterator[Array]:
        """`function` of each partition in turn, with as many results in hand as memory holds.

        Any step that partitions share is run again for each such group.
        """
        self.meter.passes += 1
        tasks, longest = self._tasks(function), max(self._lengths)
        if math.isnan(sum(self._lengths)):
            longest = memory.piece_bytes() / 8
        group = max(1, int(memory.held_bytes() / (8 * max(width, 1) * max(longest, 1))))
        for start in range(0, len(tasks), group):
            yield from dask.compute(*tasks[start : start + group])

    def output(
        self, function: Callable[[Block, Array], None], width: int, dtype: DType
    ) -> tuple[Any, bool]:
        """A lazy Dask array, whose partitions each refuse NaN when they are computed."""
        import dask.array

        tasks = self._tasks(partial(_checked, function, width, dtype, self.profile))
        meta = np.empty((0, 0), dtype)
        arrays = [
            dask.array.from_delayed(task, (length, width), meta=meta)
            for task, length in zip(tasks, self._lengths, strict=True)
        ]
        return dask.array.concatenate(arrays), True

    def transposed(self, weights: Array | None) -> Rows:
        raise InputError('The Gram route would move the whole matrix. Leave the solver at "auto".')


def _opaque(value: Any) -> Any:
    return dask.delayed(_Box(value), traverse=False)


class _Box:
    """Keeps Dask from looking into a value, or calling it."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _call(function: _Box, *arguments: Any) -> Any:
    return function.value(*arguments)


def _masked(matrix: Any, mask: _Box) -> Any:
    return matrix[mask.value]


def _matrix(*chunks: Any) -> Any:
    """The chunks of one run of rows, side by side. Sparse ones may be SciPy's or PyData's."""
    chunks = tuple(
        np.ma.filled(c.astype(DOUBLE), np.nan) if np.ma.is_masked(c) else c for c in chunks
    )
    if all(isinstance(chunk, np.ndarray) for chunk in chunks):
        return np.asarray(chunks[0] if len(chunks) == 1 else np.hstack(chunks))
    chunks = tuple(compressed(chunk) if sp.issparse(chunk) else chunk for chunk in chunks)
    parts = [sp.csr_array(chunk.tocsr() if hasattr(chunk, "tocsr") else chunk) for chunk in chunks]
    return parts[0] if len(parts) == 1 else sp.hstack(parts, format="csr")


def _frame_matrix(frame: Any, dtype: DType) -> Any:
    from eigenlens.data.inputs.frames import frame_values

    values = frame_values(frame, None)[0]
    if not is_long(values.dtype):
        values = values.astype(np.promote_types(values.dtype, dtype), copy=False)
    return _matrix(values)


def _measure(matrix: Any) -> tuple[int, int, bool]:
    return matrix.shape[0], matrix.size, sp.issparse(matrix)


def _on_block(
    function: Callable[[Block], T],
    maps: Maps,
    matrix: Any,
    weights: _Box | None,
    start: int,
) -> T:
    block = block_of(matrix, None, slice(start, start + matrix.shape[0]))
    block.weights = None if weights is None else weights.value
    with np.errstate(all="ignore"):  # NaN and overflow are found in the sums.
        return function(mapped(block, maps))


def _total(add: Callable[[T, T], T], first: T, *others: T) -> T:
    """`add` may work in place, and a task that is run again must find its inputs unchanged."""
    with np.errstate(all="ignore"):
        return reduce(add, others, copy.deepcopy(first))


def _filled(
    function: Callable[[Block, Array], None], width: int, dtype: DType, block: Block
) -> Array:
    out = np.empty((block.values.shape[0], width), dtype)
    if len(out):
        function(block, out)
    return out


def _checked(
    function: Callable[[Block, Array], None],
    width: int,
    dtype: DType,
    profile: Profile,
    block: Block,
) -> Array:
    out = _filled(function, width, dtype, block)
    if not np.isfinite(out[:, :1]).all():
        column = profile.column(int(np.argmin(block.largest() < np.inf)))
        raise InputError(f"{column} holds NaN or infinity. Drop or fill those rows.")
    return out
