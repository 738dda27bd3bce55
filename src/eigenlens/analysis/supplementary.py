"""Numbers and categories that took no part in a fit, set beside its components."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from eigenlens.analysis.inputs import ratio
from eigenlens.analysis.side_columns import columns_of
from eigenlens.analysis.table import Answer, Table
from eigenlens.arrays import Array, column_squares
from eigenlens.data.blocks import Block
from eigenlens.data.digits import as_floats
from eigenlens.data.matrices import dense, is_dense
from eigenlens.data.rows import Rows
from eigenlens.errors import InputError
from eigenlens.model.inference import Inference
from eigenlens.runtime import memory


@dataclass(frozen=True, repr=False)
class Variables(Answer):
    correlations: Table
    cos2: Table

    def _parts(self) -> list[Table]:
        return [self.correlations]


@dataclass(frozen=True, repr=False)
class Categories(Answer):
    scores: Table
    distances: Table
    cos2: Table
    v_test: Table
    eta2: Table

    def _parts(self) -> list[Table]:
        return [self.scores, self.v_test, self.eta2]


def _weights(rows: Rows) -> Array:
    weights = rows.weights()
    return np.ones(rows.profile.n_rows) if weights is None else weights


def _centred(values: Array, weights: Array) -> Array:
    """With 0 in the rows that have no weight, whose squares might overflow."""
    values = np.asarray(values - values[weights.argmax()], float)
    values[weights == 0] = 0
    return np.asarray(values - weights @ values / (weights.sum() or 1))


def variables(given: Any, data: Any, scores: Table, rows: Rows) -> Variables:
    columns, found = columns_of(given, data, len(scores)), []
    for name, column in columns.items():
        try:
            numbers = as_floats(column)
        except (TypeError, ValueError) as error:
            raise InputError(
                f'The supplementary variable "{name}" is not numeric ({error}). '
                "Give it among supplementary_categories."
            ) from error
        if np.isinf(numbers).any():
            raise InputError(f'The supplementary variable "{name}" holds infinity.')
        weights = _weights(rows) * ~np.isnan(numbers)
        ours, theirs = _centred(scores.values, weights), _centred(np.nan_to_num(numbers), weights)
        lengths = np.sqrt(weights @ ours**2) * np.sqrt(weights @ theirs**2)
        found.append(ratio((weights * theirs) @ ours, lengths))
    values, names, library = np.array(found), list(columns), scores.library
    return Variables(
        Table(values, names, scores.columns, "Correlations", library=library),
        Table(values**2, names, scores.columns, "Squared cosines", library=library),
    )


def _members(column: Array, weights: Array) -> tuple[list[str], Any]:
    """The categories, and a matrix of each one's weight on each row."""
    known = np.flatnonzero((column != np.array(None)) & (column == column) & (weights > 0))
    values = column[known].astype(str) if column.dtype == object else column[known]
    names, codes = np.unique(values, return_inverse=True)
    members = sp.csc_array((weights[known], (codes, known)), (len(names), len(column)))
    return list(map(str, names.tolist())), members


def _mean_distances(members: Any, rows: Rows, inference: Inference) -> Array:
    """The squared distance from the centre of each category's mean of its observed cells."""
    members, rows = members[:, _weights(rows) > 0], rows.without_zero_weights()
    reading, size = inference.reading, 16 * members.shape[0] * rows.profile.n_columns
    memory.require(4 * size, f"The means of {members.shape[0]:,} categories", "Give fewer.")

    def sums(block: Block) -> Array:
        own, total = members[:, block.span], np.zeros((2, members.shape[0], len(reading.centre)))
        if not is_dense(block.values) and not reading.unstored_missing:
            total[1] = own.sum(axis=1)[:, None]
            total[0] = (dense(own @ block.values) - total[1] * reading.centre) * reading.factors
            if not np.isnan(total).any():
                return total
            total[:] = 0
        for place, run in reading.runs(block.values, 2**14):
            tile = reading.observed(run)
            total += [dense(own[:, place] @ tile.values), dense(own[:, place] @ tile.mask)]
        return total

    return column_squares(ratio(*rows.sum(sums, size=size)).T * inference.unit)


def _chance_variances(members: Any, frequencies: bool) -> Array:
    """Of each category's mean less the mean of all, for scores of variance 1 under no effect."""
    total = members.sum() or 1
    shares = members / total
    sizes = shares.sum(axis=1)[:, None]
    squares = sizes / total if frequencies else shares.multiply(shares).sum(axis=1)[:, None]
    variances = squares * (1 / sizes - 1) ** 2 + (squares.sum() - squares)
    return ratio(variances, 1 - squares.sum())


def categories(
    given: Any, data: Any, scores: Table, rows: Rows, inference: Inference
) -> Categories:
    columns, names, parts, shares = columns_of(given, data, len(scores)), [], [], []
    for variable, column in columns.items():
        levels, members = _members(column, _weights(rows))
        names += levels if len(columns) == 1 else [f"{variable}={level}" for level in levels]
        sizes, weights = members.sum(axis=1)[:, None], members.sum(axis=0)
        centred, total = _centred(scores.values, weights), weights.sum()
        variances, effects = weights @ centred**2 / (total or 1), members @ centred / sizes
        chance = np.sqrt(variances * _chance_variances(members, rows.profile.frequencies))
        means = members @ scores.values / sizes
        # Gaps are filled in the scores and passed over in the means, so the two may disagree.
        squares = np.maximum(_mean_distances(members, rows, inference), column_squares(means.T))
        parts.append((means, squares[:, None], ratio(effects, chance)))
        shares.append(ratio(sizes[:, 0] @ effects**2, total * variances))
    means, squares, tests = map(np.vstack, zip(*parts, strict=True))

    def table(values: Array, title: str, headings: Any = scores.columns) -> Table:
        return Table(values, names, headings, title, "category", scores.library)

    return Categories(
        table(means, "Mean scores"),
        table(np.sqrt(squares), "Distances", ["distance"]),
        table(ratio(means**2, squares), "Squared cosines"),
        table(tests, "V-tests"),
        Table(np.array(shares), list(columns), scores.columns, "Eta²", library=scores.library),
    )
