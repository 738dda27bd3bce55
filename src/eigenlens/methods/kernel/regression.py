"""From scores back to rows by a learned map, for kernels that have no better way.

Bakır, Weston and Schölkopf (2004), "Learning to find pre-images".
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from eigenlens.arrays import DOUBLE, Array, DType, column_squares
from eigenlens.data.blocks import Block
from eigenlens.data.matrices import dense, is_dense
from eigenlens.data.rowmap import RowMap
from eigenlens.data.rows.derived import chunks_of
from eigenlens.linalg import lapack
from eigenlens.methods.kernel.expansion import Expansion
from eigenlens.methods.kernel.functions import MEDIAN_ROWS, TILE, Kernel, KernelSpace, median_gamma
from eigenlens.runtime import memory

_MOST_EXAMPLES, _SKETCH = 10_000, 32
_RIDGES = 10.0 ** np.arange(-12, 0.5, 0.5)


@dataclass(frozen=True)
class Regression:
    """Ridge regression of rows on their scores and on RBF features of those, with an intercept."""

    space: KernelSpace
    unit: float
    """What scores are divided by, to be of the same size as the other features."""
    centre: Array
    weights: Array
    intercept: Array
    used: Array | slice
    """The columns that `weights` are for. The others are 0 in every sparse row."""

    @classmethod
    def of(cls, expansion: Expansion) -> Regression:
        """The ridge is the one with the least leave-one-out error."""
        rng, count = np.random.default_rng(0), expansion.rows.shape[0]
        chosen = rng.permutation(count)[:_MOST_EXAMPLES]
        scores, rows = expansion.scores[chosen], expansion.rows[chosen]
        whole = np.asarray(rows.mean(axis=0, dtype=DOUBLE)).ravel()
        used = slice(None) if is_dense(rows) else np.unique(rows.indices)
        rows, intercept = rows[:, used], whole[used]
        width = len(intercept)
        unit = float(np.sqrt(np.mean(scores**2))) or 1.0 if scores.size else 1.0
        centres = _padded(scores[:MEDIAN_ROWS] / unit)
        space = KernelSpace.of(Kernel("rbf", median_gamma("rbf", centres, None)), centres)
        size = len(centres) + centres.shape[1]
        job = "Learning the way back from scores"
        memory.require(8 * size * (3 * len(chosen) + 2 * width), job, "Fit fewer columns.")
        features = _features(space, scores / unit)
        centre = features.mean(axis=0)
        features -= centre
        values, axes = lapack.eigh(features.T @ features)
        real = values > 1e-13 * values[-1]
        values, axes = values[real], axes[:, real] / np.sqrt(values[real])
        basis = features @ axes
        # Dense rows are centred before anything is summed, since their mean may be huge.
        centred, left = (rows - intercept, 0 * intercept) if is_dense(rows) else (rows, intercept)
        fitted = (centred.T @ basis).T - np.outer(basis.sum(axis=0), left)
        sketch = np.eye(width) if width <= _SKETCH else rng.standard_normal((width, _SKETCH))
        sketch *= expansion.preprocessing.scale_differences(np.ones(len(whole)))[used][:, None]
        targets, sketched, squares = centred @ sketch - left @ sketch, fitted @ sketch, basis**2

        def error(shrinkage: Array) -> float:
            misses = targets - basis @ (shrinkage[:, None] * sketched)
            slack = np.maximum(1 - 1 / len(chosen) - squares @ shrinkage, 1e-12)
            return float(column_squares(misses.T) @ slack**-2)

        shrinkage = min((values / (values + r * values.max(initial=0)) for r in _RIDGES), key=error)
        return cls(space, unit, centre, (axes * shrinkage) @ fitted, whole, used)


def _padded(scores: Array) -> Array:
    """At least one column."""
    return scores if scores.shape[1] else np.zeros((len(scores), 1))


def _features(space: KernelSpace, scores: Array) -> Array:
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
        for place, run in chunks_of(block.values, TILE):
            features = _features(fit.space, dense(run).astype(DOUBLE) / fit.unit)
            out[place] = fit.intercept
            out[place, fit.used] = (features - fit.centre) @ fit.weights + fit.intercept[fit.used]
            out[place][~np.isfinite(features[:, : run.shape[1]]).all(axis=1)] = np.nan
