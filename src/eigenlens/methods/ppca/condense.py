"""Fewer rows that give EM the same steps.

For rows with the same gaps, a step needs only their weight, mean and scatter. So however many they
are, they can be replaced by the corners of a simplex: one more row than they have observed cells.
"""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

import numpy as np

from eigenlens.arrays import Array
from eigenlens.data.blocks import Block
from eigenlens.data.blocks.observed import by_pattern
from eigenlens.data.digits import difference
from eigenlens.data.inputs.containers import as_rows
from eigenlens.data.rows import Rows
from eigenlens.data.rows.derived import chunks_of
from eigenlens.methods.ppca.moments import ObservedMoments
from eigenlens.runtime import memory

_LEAST_ROWS, _LEAST_GROUP = 1000, 24
_CHUNK_CELLS, _QR_CELLS = 2**22, 2**14
# A copy is not worth its memory if it keeps more than this share of the rows.
_MOST_KEPT = 0.6


def condensed(rows: Rows, observed: ObservedMoments) -> tuple[Rows, ObservedMoments]:
    """The stand-ins with the moments that read them, or these if there would be too many."""
    profile, centre = rows.profile, observed.reading.centre
    if profile.sparse or profile.n_rows < max(_LEAST_ROWS, 4 * profile.n_columns):
        return rows, observed
    most = min(_MOST_KEPT, memory.held_bytes() / (32 * profile.entries))
    height = max(1, min(_CHUNK_CELLS, memory.piece_bytes() // 8) // profile.n_columns)

    def part(block: Block) -> list[tuple[Array, Array] | None]:
        found: list[tuple[Array, Array] | None] = []
        count = block.values.shape[0]
        for place, run in chunks_of(block.values, -(-count // -(-count // height))):
            weights = None if block.weights is None else block.weights[place]
            groups, others = _groups(np.isnan(run))
            if len(others) + len(groups) * (profile.n_columns + 1) > most * len(run):
                return [None]
            for indices, replaced in (*((group, True) for group in groups), (others, False)):
                values = difference(run[indices], centre)
                own = np.ones(len(indices)) if weights is None else weights[indices]
                found.append(_simplex(values, own) if replaced else (values, own))
        return found

    parts = rows.sum(part)
    if any(each is None for each in parts):
        return rows, observed
    values, weights = map(np.concatenate, zip(*parts, strict=True))
    reading = replace(observed.reading, centre=np.zeros_like(centre))
    return as_rows(values).weighted(weights), replace(observed, reading=reading)


def _groups(gaps: Array) -> tuple[list[Array], Array]:
    """The indices of each large group of rows with the same gaps, and those of all other rows."""
    count, width = gaps.shape
    order, starts = by_pattern(gaps)
    sizes = np.diff(starts, append=count)
    large = sizes >= max(_LEAST_GROUP, 2 * width)
    groups = [order[at : at + size] for at, size in zip(starts[large], sizes[large], strict=True)]
    return groups, order[~np.repeat(large, sizes)]


def _simplex(values: Array, weights: Array) -> tuple[Array, Array]:
    """Rows of equal weight, with the same gaps, total weight, mean and scatter as these."""
    seen, total = np.flatnonzero(~np.isnan(values[0])), weights.sum()
    cells, count = values[:, seen], len(seen) + 1
    corners = np.full((count, values.shape[1]), np.nan)
    if len(seen):
        mean = weights @ cells / total
        cells -= mean
        cells *= np.sqrt(weights * (count / total))[:, None]
        corners[:, seen] = mean + _contrasts(count) @ _factor(cells)
    return corners, np.full(count, total / count)


def _factor(cells: Array) -> Array:
    """R of the QR factorisation, by way of a batch of strips that each stay in cache."""
    width = cells.shape[1]
    height = max(4 * width, _QR_CELLS // width)
    if (whole := len(cells) // height * height) > height:
        strips = np.asarray(np.linalg.qr(cells[:whole].reshape(-1, height, width), mode="r"))
        return _factor(np.vstack([*strips, cells[whole:]]))
    return np.asarray(np.linalg.qr(cells, mode="r"))


@lru_cache(maxsize=8)
def _contrasts(count: int) -> Array:
    """`count - 1` orthonormal columns that each add up to 0."""
    return np.asarray(np.linalg.qr(np.ones((count, 1)), mode="complete")[0][:, 1:])
