"""Cross-validation on held-out cells.

Bro, Kjeldahl, Smilde and Kiers (2008), "Cross-validation of component models: a critical look at
current methods". Holding out whole rows would always favour more components.
"""

from __future__ import annotations

import numpy as np

from eigenlens.analysis.refit import Refit
from eigenlens.arrays import Array, column_squares
from eigenlens.data.matrices import dense
from eigenlens.data.rows.derived import gathered
from eigenlens.model.linear import LinearModel

_FOLDS = 5
# Larger data gives a sure answer from one fold, and from a part of its rows.
_ONE_FOLD_FROM, _MOST_CELLS = 10**6, 10**6


def cell_errors(model: LinearModel, held: Array, weights: Array) -> Array:
    """For 0, 1, ... components, the squared error of telling each cell from the rest of its row.

    By least squares that error is the cell's residual over one less its leverage.
    """
    residuals = model.preprocessing.apply(held) * np.sqrt(weights)[:, None]
    axes = model.axes.astype(float)
    scores, free = residuals @ axes.T, np.ones(axes.shape[1])
    squares, crossed, products = column_squares(residuals), scores.T @ residuals, scores.T @ scores
    crossed -= np.tril(products, -1) @ axes  # With the residual that the earlier axes leave.
    errors = [squares.sum()]
    for axis, cross, energy in zip(axes, crossed, products.diagonal(), strict=True):
        squares, free = squares + axis * (energy * axis - 2 * cross), free - axis * axis
        errors.append(np.sum(np.maximum(squares, 0) / free**2) if free.min() > 1e-9 else np.inf)
    return np.array(errors)


def cross_validated(refit: Refit, most: int, rng: np.random.Generator) -> int:
    """The count, up to `most`, with the least error on rows that were left out of the fit."""
    rows, profile = refit.rows, refit.rows.profile
    weights = np.ones(profile.n_rows) if rows.weights() is None else np.asarray(rows.weights())
    order = rng.permutation(profile.n_rows)
    folds = np.array_split(order, min(_FOLDS, len(order)))
    total = np.zeros(most + 1)
    for fold in folds[: 1 if profile.entries > _ONE_FOLD_FROM else None]:
        held, kept = np.sort(fold[: max(200, _MOST_CELLS // profile.n_columns)]), weights.copy()
        kept[held] = 0
        values = dense(gathered(rows, "Choose from a sample of the columns.", held))
        total += cell_errors(refit(kept, most), values, weights[held])
    return int(np.argmax(total <= total.min() + 1e-12 * total[0]))
