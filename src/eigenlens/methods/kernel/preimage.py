"""From scores back to rows: the RBF kernel's fixed point, and a learned map for other kernels.

Mika et al. (1999), "Kernel PCA and de-noising in feature spaces"; Bakır, Weston and Schölkopf
(2004), "Learning to find pre-images".
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenlens import memory
from eigenlens.arrays import DOUBLE, EPS, Array, DType, column_squares
from eigenlens.data.block import Block
from eigenlens.data.derived import runs_of
from eigenlens.data.points import Points, dense, is_dense
from eigenlens.data.rowmap import RowMap
from eigenlens.data.rows import Rows
from eigenlens.methods.kernel.expansion import Expansion
from eigenlens.methods.kernel.functions import MEDIAN_ROWS, TILE, Kernel, Space, median_gamma

_MOST_STEPS, _LONGEST_STRIDE = 200, 8.0
# A point has settled when it moves by this share of the kernel's width, or of the data's spread.
_SETTLED = 1e-6
_WEIGHTS_BYTES = 2**24
_MOST_EXAMPLES, _SKETCH = 10_000, 32
_RIDGES = 10.0 ** np.arange(-12, 0.5, 0.5)


@dataclass(frozen=True)
class FixedPoint(RowMap):
    """The row z nearest in feature space to `Σ w_i φ(x_i)`: the top of `f(z) = Σ w_i k(z, x_i)`.

    At the top, `z = Σ w_i k(z, x_i) x_i / f(z)`. The climb starts from the x_i with the highest
    f, and takes no step that lowers f or is longer than the kernel's width. So it never divides
    by a vanishing f, and never ends further from its aim than the nearest x_i.
    """

    expansion: Expansion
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
        for place, run in runs_of(block.values, height):
            scores = dense(run).astype(DOUBLE)
            nearest = (scores @ expansion.scores.T + expansion.kernel_means).argmax(axis=1)
            start = dense(space.points(expansion.rows[nearest]).coordinates)
            weights = scores @ expansion.coefficients.T + expansion.mean_weights
            rows = space.frame.rows(_climb(space, weights, start.copy()))
            rows[~np.isfinite(scores).all(axis=1)] = np.nan
            out[place] = rows


def _survey(space: Space, weights: Array, at: Array) -> tuple[Array, Array, Array]:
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


def _climb(space: Space, weights: Array, points: Array) -> Array:
    """Fixed-point steps, stretched by Barzilai and Borwein's rule and halved where they fail."""
    settled = _SETTLED**2 * min(1.0, float(np.mean([tile.sizes.mean() for tile in space.tiles])))
    heights, _, steps = _survey(space, weights, points)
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
        height, rounding, following = _survey(space, weights, trial)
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


@dataclass(frozen=True)
class Regression:
    """Ridge regression of rows on their scores and on RBF features of those, with an intercept."""

    space: Space
    unit: float
    """What scores are divided by, to be of the same size as the other features."""
    centre: Array
    weights: Array
    intercept: Array

    @classmethod
    def of(cls, expansion: Expansion) -> Regression:
        """The ridge is the one with the least leave-one-out error."""
        rng, (count, width) = np.random.default_rng(0), expansion.rows.shape
        chosen = rng.permutation(count)[:_MOST_EXAMPLES]
        scores, rows = expansion.scores[chosen], expansion.rows[chosen]
        unit = float(np.sqrt(np.mean(scores**2))) or 1.0 if scores.size else 1.0
        centres = _padded(scores[:MEDIAN_ROWS] / unit)
        space = Space.of(Kernel("rbf", median_gamma("rbf", centres, None)), centres, None, None)
        size = len(centres) + centres.shape[1]
        job = "Learning the way back from scores"
        memory.require(8 * size * (3 * len(chosen) + 2 * width), job, "Fit fewer columns.")
        features = _features(space, scores / unit)
        centre = features.mean(axis=0)
        features -= centre
        values, axes = np.linalg.eigh(features.T @ features)
        real = values > 1e-13 * values[-1]
        values, axes = values[real], axes[:, real] / np.sqrt(values[real])
        basis = features @ axes
        intercept = np.asarray(rows.mean(axis=0, dtype=DOUBLE)).ravel()
        # Dense rows are centred before anything is summed, since their mean may be huge.
        centred, left = (rows - intercept, 0 * intercept) if is_dense(rows) else (rows, intercept)
        fitted = (centred.T @ basis).T - np.outer(basis.sum(axis=0), left)
        sketch = np.eye(width) if width <= _SKETCH else rng.standard_normal((width, _SKETCH))
        if expansion.scale is not None:
            sketch /= expansion.scale[:, None]
        targets, sketched, squares = centred @ sketch - left @ sketch, fitted @ sketch, basis**2

        def error(shrinkage: Array) -> float:
            misses = targets - basis @ (shrinkage[:, None] * sketched)
            slack = np.maximum(1 - 1 / len(chosen) - squares @ shrinkage, 1e-12)
            return float(column_squares(misses.T) @ slack**-2)

        shrinkage = min((values / (values + r * values.max(initial=0)) for r in _RIDGES), key=error)
        return cls(space, unit, centre, (axes * shrinkage) @ fitted, intercept)


def _padded(scores: Array) -> Array:
    """At least one column."""
    return scores if scores.shape[1] else np.zeros((len(scores), 1))


def _features(space: Space, scores: Array) -> Array:
    scores = _padded(scores)
    return np.hstack([scores, space.columns(scores)])


@dataclass(frozen=True)
class Learned(RowMap):
    """A `Regression` applied."""

    regression: Regression
    dtype: DType

    @property
    def width(self) -> int:
        return len(self.regression.intercept)

    def fill(self, block: Block, out: Array) -> None:
        fit = self.regression
        for place, run in runs_of(block.values, TILE):
            features = _features(fit.space, dense(run).astype(DOUBLE) / fit.unit)
            out[place] = (features - fit.centre) @ fit.weights + fit.intercept
