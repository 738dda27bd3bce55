"""The rounding of float32 input that counts in telling null directions from real ones.

Rounding is in proportion to each value, so a few gross rows can hold nearly all of it. But m rows
can tilt the axes, and add at most m of their own: they cannot hide the components of the others.
A column's rounding is then taken from the ordinary rows, by a lower resolution for that column.
"""

import numpy as np

from eigenlens.arrays import DOUBLE, EPS, Array
from eigenlens.data.blocks import Block
from eigenlens.data.moments import Moments
from eigenlens.data.rows import ResidentRows, Rows

# Rows are gross if they raise a mean square so many times. The others' rounding gets a margin.
_GROSS, _MARGIN = 1e4, 30
_SAMPLE_ROWS, _LEAST_ROWS, _SAMPLE_CELLS = 31, 9, 2**22
_SPREAD = np.arange(1, _SAMPLE_ROWS + 1) * (5**0.5 - 1) / 2 % 1


def _sample(rows: Rows) -> Array:
    """A few rows, spread out in a way that no period in the data can match."""
    count, width = rows.profile.n_rows, rows.profile.n_columns
    size = min(_SAMPLE_ROWS, max(_LEAST_ROWS, _SAMPLE_CELLS // width))
    indices = np.arange(count) if count <= size else (_SPREAD[:size] * count).astype(int)
    if isinstance(rows, ResidentRows) and not rows.profile.sparse:
        return np.asarray(rows.matrix[indices], DOUBLE)
    mask = np.zeros(count, bool)
    mask[indices] = True

    def copy(block: Block, out: Array) -> None:
        for place, tile in block.tiles(size, DOUBLE):
            out[place] = tile

    return rows.subset(mask).stack(copy, width, DOUBLE)


def ordinary_shares(rows: Rows, sizes: Array) -> Array:
    """The share of each column's mean square, `sizes`, that is left without any gross rows.

    A gap counts as 0.
    """
    shares = np.fmax(np.square(_sample(rows)), 0) / np.where(sizes > 0, sizes, np.inf)
    peaked = ((shares < 1 / _GROSS).sum(axis=0) > len(shares) // 2) & (sizes > 0)
    if not peaked.any():
        return np.ones(len(sizes))
    # Sparse data and probabilities are peaked too, but each of their rows has its large values.
    filled = shares.any(axis=1)
    ordinary = filled & (shares @ peaked < np.count_nonzero(peaked) / _GROSS)
    if 2 * np.count_nonzero(ordinary) <= np.count_nonzero(filled):
        return np.ones(len(sizes))
    return np.where(peaked, np.minimum(_MARGIN * shares[ordinary].mean(axis=0), 1), 1)


def ordinary_resolution(rows: Rows, moments: Moments) -> Array | float:
    """The profile's resolution, lowered for the columns whose squares lie in a few gross rows."""
    resolution = rows.profile.resolution
    if not (
        np.asarray(resolution) > EPS
    ).any():  # The rounding of float64 is below that of the SVD itself.
        return resolution
    lowered = resolution * np.sqrt(ordinary_shares(rows, moments.about_zero / moments.weight))
    return np.asarray(np.maximum(lowered, np.minimum(resolution, EPS)))


def merged_resolution(*batches: tuple[Array, Array, float]) -> Array:
    """Of two batches together, given the resolution, the squares and the weight of each.

    The lighter one may be gross as a whole, as a single row can be.
    """
    roundings = [resolution**2 * squares for resolution, squares, _ in batches]
    weights, total = [weight for _, _, weight in batches], batches[0][1] + batches[1][1]
    for light, heavy in (0, 1), (1, 0):
        share = weights[light] / weights[heavy]
        if share <= 1 and roundings[light].sum() > _GROSS * share * roundings[heavy].sum() > 0:
            roundings[light] = np.minimum(roundings[light], _MARGIN * share * roundings[heavy])
            break
    finest = np.minimum(np.minimum(batches[0][0], batches[1][0]), EPS)
    merged = np.sqrt((roundings[0] + roundings[1]) / np.where(total > 0, total, np.inf))
    return np.asarray(np.maximum(merged, finest))
