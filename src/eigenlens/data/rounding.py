"""The rounding of float32 input that counts in telling null directions from real ones.

Rounding is in proportion to each value, so a few gross rows can hold nearly all of it. But m rows
can tilt the axes, and add at most m of their own: they cannot hide the components of the others.
A column's rounding is then taken from the ordinary rows, by a lower resolution for that column.
"""

import numpy as np

from eigenlens.arrays import DOUBLE, EPS, Array
from eigenlens.data.block import Block
from eigenlens.data.moments import Moments
from eigenlens.data.rows import Rows

# Rows are gross if they raise a mean square so many times. The others' rounding gets a margin.
_GROSS, _MARGIN = 1e4, 30
_SAMPLE_ROWS, _LEAST_ROWS, _SAMPLE_CELLS = 31, 9, 2**22
_GOLDEN = (5**0.5 - 1) / 2


def _sample(rows: Rows) -> Array:
    """A few rows, spread out in a way that no period in the data can match."""
    count, width = rows.profile.n_rows, rows.profile.n_columns
    size = min(_SAMPLE_ROWS, max(_LEAST_ROWS, _SAMPLE_CELLS // width))
    if count > size:
        mask = np.zeros(count, bool)
        mask[(np.arange(1, size + 1) * _GOLDEN % 1 * count).astype(int)] = True
        rows = rows.subset(mask)

    def copy(block: Block, out: Array) -> None:
        for place, tile in block.tiles(size, DOUBLE):
            out[place] = tile

    return rows.stack(copy, width, DOUBLE)


def ordinary_shares(rows: Rows, sizes: Array) -> Array:
    """The share of each column's mean square, `sizes`, that is left without any gross rows.

    A gap counts as 0.
    """
    shares = np.fmax(np.square(_sample(rows)), 0) / np.where(sizes > 0, sizes, np.inf)
    peaked = (2 * np.count_nonzero(shares < 1 / _GROSS, axis=0) > len(shares)) & (sizes > 0)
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
    if not np.any(resolution > EPS):  # The rounding of float64 is below that of the SVD itself.
        return resolution
    lowered = resolution * np.sqrt(ordinary_shares(rows, moments.about_zero / moments.weight))
    return np.asarray(np.maximum(lowered, np.minimum(resolution, EPS)))


def merged_resolution(*batches: tuple[Array, Moments]) -> Array:
    """Of two batches together. The lighter one may be gross as a whole, as a single row can be."""
    sizes = [moments.about_zero for _, moments in batches]
    roundings = [resolution**2 * size for (resolution, _), size in zip(batches, sizes, strict=True)]
    weights, total = [moments.weight for _, moments in batches], sizes[0] + sizes[1]
    for light, heavy in (0, 1), (1, 0):
        usual = roundings[heavy] * (weights[light] / weights[heavy])
        if weights[light] <= weights[heavy] and roundings[light].sum() > _GROSS * usual.sum() > 0:
            roundings[light] = np.minimum(roundings[light], _MARGIN * usual)
            break
    finest = np.minimum(np.minimum(batches[0][0], batches[1][0]), EPS)
    merged = np.sqrt((roundings[0] + roundings[1]) / np.where(total > 0, total, np.inf))
    return np.asarray(np.maximum(merged, finest))
