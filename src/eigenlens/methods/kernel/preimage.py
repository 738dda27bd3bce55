"""From scores back to rows under the RBF kernel, by a fixed-point iteration.

Mika et al. (1999), "Kernel PCA and de-noising in feature spaces".
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenlens.arrays import DOUBLE, EPS, Array, DType, column_squares
from eigenlens.data.blocks import Block
from eigenlens.data.blocks.points import Points
from eigenlens.data.matrices import dense
from eigenlens.data.rowmap import RowMap
from eigenlens.data.rows import Rows
from eigenlens.data.rows.derived import chunks_of
from eigenlens.methods.kernel.expansion import Expansion
from eigenlens.methods.kernel.functions import TILE, KernelSpace

_MOST_STEPS, _LONGEST_STRIDE = 200, 8.0
# A point has settled when it moves by this share of the kernel's width, or of the data's spread.
_SETTLED = 1e-6
_WEIGHTS_BYTES = 2**24
# Direction tells length if 95% of rows are at least this long beside their most similar neighbour.
_TELLING, _FADING_SAMPLE, _FAINTEST = 0.8, 200, 1e-4


@dataclass(frozen=True)
class ScoreShrinkage:
    """Noise moves a row away from all others alike, which shrinks its uncentred scores.

    Its nearest point in feature space then tends to the mean row. So scores that are clearly
    shorter than those of the known row with the most similar direction are lengthened first.
    """

    origin: Array
    """The scores of a row that is far from everything."""
    directions: Array
    lengths: Array
    """The least that passes for ordinary in each direction; 0 where length cannot tell."""

    @classmethod
    def of(cls, expansion: Expansion) -> ScoreShrinkage:
        origin = -expansion.kernel_means @ expansion.coefficients
        uncentred = expansion.scores - origin
        lengths = np.sqrt(column_squares(uncentred.T)) + 1e-300
        directions = uncentred / lengths[:, None]
        sample = np.arange(0, len(lengths), -(-len(lengths) // _FADING_SAMPLE))
        cosines = directions[sample] @ directions.T
        cosines[np.arange(len(sample)), sample] = -np.inf
        usual = min(1.0, np.quantile(lengths[sample] / lengths[cosines.argmax(axis=1)], 0.05))
        telling = usual >= _TELLING and uncentred.shape[1] > 2
        return cls(origin, directions, usual * lengths * telling)

    def undone(self, scores: Array) -> Array:
        uncentred = scores - self.origin
        least = self.lengths[(uncentred @ self.directions.T).argmax(axis=1)]
        lengths = np.maximum(np.sqrt(column_squares(uncentred.T)), _FAINTEST * least) + 1e-300
        restored: Array = scores + np.maximum(least / lengths - 1, 0)[:, None] * uncentred
        return restored


@dataclass(frozen=True)
class FixedPoint(RowMap):
    """The row z nearest in feature space to `Σ w_i φ(x_i)`: the top of `f(z) = Σ w_i k(z, x_i)`.

    At the top, `z = Σ w_i k(z, x_i) x_i / f(z)`. The climb starts from the x_i with the highest
    f, and takes no step that lowers f or is longer than the kernel's width. So it never divides
    by a vanishing f, and never ends further from its aim than the nearest x_i.
    """

    expansion: Expansion
    shrinkage: ScoreShrinkage
    dtype: DType

    @property
    def width(self) -> int:
        return int(self.expansion.rows.shape[1])

    def of_rows(self, rows: Rows) -> Any:
        work = rows.profile.n_rows * self.expansion.space.count
        return super().of_rows(rows.in_parts(16 * work // TILE**2))

    def fill(self, block: Block, out: Array) -> None:
        expansion, space = self.expansion, self.expansion.space
        height = max(16, min(TILE, _WEIGHTS_BYTES // (8 * space.count)))
        for place, run in chunks_of(block.values, height):
            scores = self.shrinkage.undone(dense(run).astype(DOUBLE))
            nearest = (scores @ expansion.scores.T + expansion.kernel_means).argmax(axis=1)
            start = dense(space.points(expansion.rows[nearest]).coordinates)
            weights = scores @ expansion.coefficients.T + expansion.mean_weights
            rows = space.frame.rows(_ascend(space, weights, start.copy()))
            rows[~np.isfinite(scores).all(axis=1)] = np.nan
            out[place] = rows


def _evaluate(space: KernelSpace, weights: Array, at: Array) -> tuple[Array, Array, Array]:
    """At each point: f less its constant part, that sum's rounding, and the fixed-point step."""
    sizes, level = column_squares(at.T), space.kernel.level
    points = Points.of(at, -sizes / 2, sizes, np.zeros(len(at)))
    heights, bulk, pull = np.zeros(len(at)), np.zeros(len(at)), np.zeros_like(at)
    for (place, tile), right in zip(space.strips(points), space.tiles, strict=True):
        tile *= weights[:, place]
        heights += tile.sum(axis=1)
        bulk += column_squares(tile.T)
        if level:
            tile += weights[:, place]
        pull += tile @ right.coordinates
    full = (heights + level)[:, None]  # The weights sum to 1.
    pull -= full * at
    # Where f is too small to divide by, this is a step of the kernel's width up the gradient.
    pull /= np.maximum(np.maximum(full, np.sqrt(column_squares(pull.T))[:, None]), 1e-300)
    return heights, 64 * EPS * (1 + sizes) * np.sqrt(bulk * space.count), pull


def _ascend(space: KernelSpace, weights: Array, points: Array) -> Array:
    """Fixed-point steps, stretched by Barzilai and Borwein's rule and halved where they fail."""
    settled = _SETTLED**2 * min(1.0, float(np.mean([tile.sizes.mean() for tile in space.tiles])))
    heights, _, steps = _evaluate(space, weights, points)
    strides, moving = np.ones(len(points)), np.arange(len(points))
    for _ in range(_MOST_STEPS):
        lengths = column_squares(steps[moving].T)
        going = lengths * np.minimum(strides[moving], 1) ** 2 > settled
        if not going.any():
            break
        if not going.all():
            moving, weights, lengths = moving[going], weights[going], lengths[going]
        stride, step = np.minimum(strides[moving], lengths**-0.5), steps[moving]
        trial = points[moving] + stride[:, None] * step
        height, rounding, following = _evaluate(space, weights, trial)
        better = height >= heights[moving] - rounding
        curvature = np.einsum("ij,ij->i", step, step - following) / (stride * lengths)
        strides[moving] = np.where(
            better, 1 / np.maximum(curvature, 1 / _LONGEST_STRIDE), stride / 2
        )
        moved = moving[better]
        points[moved], heights[moved], steps[moved] = (
            trial[better],
            height[better],
            following[better],
        )
    return points
