"""Rows in small batches, in their own order or shuffled, with only a pool of them in hand."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from eigenlens.data.inputs.containers import as_rows
from eigenlens.data.rows import ResidentRows, Rows
from eigenlens.data.rows.derived import gathered
from eigenlens.data.rows.stored import rows_of
from eigenlens.runtime import memory
from eigenlens.runtime.parallel import checkpoint

# A pool is drawn from this many places, which bounds the reading and still mixes sorted rows.
_RUNS_A_POOL = 64
_WAY_OUT = "Allow more memory."


def _row_bytes(rows: Rows) -> float:
    return 24 * max(rows.profile.entries / rows.profile.n_rows, 1)


def in_hand(rows: Rows) -> Rows:
    """Rows from which any few can be taken quickly: in this process, if there is room."""
    if isinstance(rows, ResidentRows):
        gather = rows.profile.sparse  # It may be stored by columns.
    else:
        gather = memory.holds(_row_bytes(rows) * rows.profile.n_rows)
    return ResidentRows(gathered(rows, _WAY_OUT), rows.profile) if gather else rows


def _pools(rows: Rows, rng: np.random.Generator) -> Iterator[Any]:
    """Matrices that hold each row once between them, each a fair sample of all."""
    if isinstance(rows, ResidentRows):
        yield rows.matrix
        return
    count = rows.profile.n_rows
    # A cluster computes a whole partition for each run, so there the pools must be few.
    room = 4 * memory.piece_bytes() if rows.profile.transposable else memory.held_bytes()
    height = max(1, int(room / _row_bytes(rows)))
    run = max(1, height // _RUNS_A_POOL)
    starts = run * rng.permutation(-(-count // run))
    for part in np.array_split(starts, -(-len(starts) // (height // run))):
        indices = (np.sort(part)[:, None] + np.arange(run)).ravel()
        yield gathered(rows, _WAY_OUT, indices[indices < count])


def batches(
    rows: Rows, height: Callable[[], int], rng: np.random.Generator | None
) -> Iterator[Rows]:
    """Each row once, shuffled if there is an `rng`. `height` is asked before each batch.

    The rows must come from `in_hand`.
    """
    tallest = max(16, int(2**26 / _row_bytes(rows)))
    for pool in (block.values for block in rows.blocks()) if rng is None else _pools(rows, rng):
        count, start = pool.shape[0], 0
        order = None if rng is None or height() >= count else rng.permutation(count)
        while start < count:
            checkpoint()
            left = count - start
            size = -(-left // max(1, round(left / height())))  # No stub is left for the end.
            place = slice(start, start := start + (size if order is None else min(size, tallest)))
            yield as_rows(rows_of(pool, place) if order is None else pool[np.sort(order[place])])
