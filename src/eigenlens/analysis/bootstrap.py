"""The components of resampled rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from eigenlens.analysis.refit import Refit
from eigenlens.arrays import Array
from eigenlens.data.blocks import Block
from eigenlens.data.digits import difference
from eigenlens.data.matrices import dense
from eigenlens.data.moments import moments_of
from eigenlens.data.rows.derived import chunks_of
from eigenlens.data.standardize import Standardized
from eigenlens.errors import InputError
from eigenlens.linalg.direct import leading_pairs
from eigenlens.runtime import memory
from eigenlens.runtime.parallel import checkpoint

_MOST_GROUPS, _LEAST_GROUPS, _GROUP_ROWS, _GROUP_BYTES = 500, 100, 4, 2**27
_DRAWS_AT_ONCE, _RUN_CELLS = 25, 2**19
# EM reads its values about this many times as often as a fit of complete rows.
_EM_FACTOR = 20
# Any fit has a fixed overhead, which counts as this many values.
_LEAST_VALUES = 75_000
# Formed covariances resolve eigenvalues down to this share of the largest, with room to spare.
_RESOLVED = 1e-9


@dataclass(frozen=True)
class Draw:
    variances: Array
    axes: Array
    """As rows."""


def _by_weights(refit: Refit, count: int, rng: np.random.Generator) -> Iterator[Draw]:
    """A draw is a set of row weights. Frequencies stand for repeated rows, each drawn apart."""
    size, given = refit.rows.profile.n_rows, refit.rows.weights()
    refused = 0
    while True:
        if given is not None and refit.rows.profile.frequencies:
            weights = rng.multinomial(int(given.sum()), given / given.sum()).astype(float)
        else:
            weights = np.bincount(rng.integers(size, size=size), minlength=size).astype(float)
            weights *= 1 if given is None else given
        try:
            model = refit(weights, count)
        except InputError:  # The draw has missed every value of some column.
            if (refused := refused + 1) > 100:
                raise
            continue
        refused = 0
        yield Draw(model.variances, model.axes)


def _group_sums(data: Standardized, groups: int, rng: np.random.Generator) -> Array:
    """For each random group of rows, the cross products of `[x - mean, 1]`, scaled, in one pass."""
    rows, live = data.rows, data.live
    labels, size = rng.integers(groups, size=rows.profile.n_rows, dtype=np.int16), len(live) + 1
    origin, offset, factors = (
        data.moments.origin[live],
        data.moments.offset[live],
        data.factors[live],
    )
    if not data.centred:
        origin = offset = np.zeros(len(live))

    def sums(block: Block) -> Array:
        total, own = np.zeros((groups, size, size)), labels[block.span]
        order = np.argsort(own, kind="stable")
        for _, members in chunks_of(order, 1 + _RUN_CELLS // rows.profile.n_columns):
            values = np.ones((len(members), size))
            values[:, :-1] = (
                difference(dense(block.values[members])[:, live], origin) - offset
            ) * factors
            present, starts = np.unique(own[members], return_index=True)
            for group, part in zip(present.tolist(), np.split(values, starts[1:]), strict=True):
                total[group] += part.T @ part
        return total

    return rows.sum(sums, size=8 * groups * size**2)


def _by_groups(refit: Refit, count: int, groups: int, rng: np.random.Generator) -> Iterator[Draw]:
    """Rows that are dealt at random into groups make groups that are as independent as rows are.

    So resampling the groups varies the covariance just as resampling rows does, and a draw is a
    weighted sum of a few hundred matrices, however many rows there are.
    """
    rows, scaling = refit.rows, refit.scaling
    data = Standardized.of(rows, moments_of(rows), scaling)
    sums, size = _group_sums(data, groups, rng), len(data.live) + 1
    count = min(count, size - 1)
    while True:
        weights = rng.multinomial(groups, np.full(groups, 1 / groups), _DRAWS_AT_ONCE).astype(float)
        for summed in (weights @ sums.reshape(groups, -1)).reshape(-1, size, size):
            checkpoint()
            first, weight = summed[-1, :-1], summed[-1, -1]
            squares = summed.diagonal()[:-1] - first * first / weight
            matrix = summed[:-1, :-1]
            if scaling.centre:
                matrix = matrix - np.outer(first / weight, first)
            unit = data.total / (weight - scaling.ddof)
            if scaling.scale:
                lengths = np.sqrt(
                    np.where(squares > 1e-12 * summed.diagonal()[:-1], squares, np.inf)
                )
                matrix, unit = matrix / lengths / lengths[:, None], 1.0
            trace = abs(matrix.trace()) or 1.0
            pairs = leading_pairs(matrix / trace, count, rng, 1e-4)
            axes = np.zeros((count, len(data.factors)))
            axes[:, data.live] = pairs.vectors[:, :count].T
            yield Draw(np.maximum(pairs.values[:count], 0) * trace * unit, axes)


def _groups(refit: Refit, spread: float) -> int:
    """How many groups to deal the rows into, or 0 if the rows themselves must be drawn."""
    profile = refit.rows.profile
    each = 8 * (profile.n_columns + 1) ** 2
    groups = min(_MOST_GROUPS, max(_LEAST_GROUPS, _GROUP_BYTES // each))
    plain = not (refit.gaps or profile.weighted) and spread > _RESOLVED
    usable = plain and profile.n_rows >= _GROUP_ROWS * groups and memory.holds(3 * groups * each)
    return groups if usable else 0


def draws(refit: Refit, count: int, spread: float, rng: np.random.Generator) -> Iterator[Draw]:
    """Without end. `spread` is the least eigenvalue that matters, as a share of the largest."""
    groups = _groups(refit, spread)
    return _by_groups(refit, count, groups, rng) if groups else _by_weights(refit, count, rng)


def draw_size(refit: Refit, spread: float) -> int:
    """How many values one draw works through."""
    profile = refit.rows.profile
    values = 5 * profile.n_columns**2 if _groups(refit, spread) else profile.entries
    return (values + _LEAST_VALUES) * (_EM_FACTOR if refit.gaps else 1)
