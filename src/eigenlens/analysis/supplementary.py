"""Numbers and categories that took no part in a fit, set beside its components."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import scipy.sparse as sp

from eigenlens import memory
from eigenlens.analysis.subject import ratio
from eigenlens.analysis.table import Answer, Table
from eigenlens.arrays import Array, column_squares
from eigenlens.data.block import Block
from eigenlens.data.frames import is_frame
from eigenlens.data.names import positions
from eigenlens.data.points import dense, is_dense
from eigenlens.data.rows import Rows
from eigenlens.data.source import Source
from eigenlens.errors import InputError
from eigenlens.methods.ppca.inference import Inference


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


def _values(column: Any) -> Array:
    """With None or NaN for the gaps of any library."""
    series = nw.from_native(column, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        return np.asarray(column, object if isinstance(column, list | tuple) else None)
    if not series.null_count():
        return series.to_numpy()
    values = np.array(series.to_list(), object)
    values[series.is_null().to_numpy()] = None
    return values


def _aligned(column: Any, data: Any, name: object) -> Any:
    """A pandas series in the order of a pandas frame's rows."""
    series = column.to_native() if isinstance(column, nw.Series) else column
    if not (nw.dependencies.is_pandas_series(series) and nw.dependencies.is_pandas_dataframe(data)):
        return column
    if series.index.equals(data.index):
        return series
    if series.index.is_unique and data.index.isin(series.index).all():
        return series.reindex(data.index)
    raise InputError(
        f'The index of the supplementary column "{name}" does not match that of X. '
        "To match by position, pass its to_numpy()."
    )


def _named(data: Any, names: list[str]) -> dict[str, Any]:
    if is_frame(data):
        frame = nw.from_native(data, eager_only=True)
        found = positions(list(map(str, frame.columns)), names, "describe")
        return {n: frame.get_column(frame.columns[at]) for n, at in zip(names, found, strict=True)}
    if type(data) is not Source:
        raise InputError("X has no named columns. Give the supplementary values themselves.")
    labels, columns = data.label_names, dict[str, Any]()
    for name, at in zip(
        names, positions([*labels, *(data.columns or ())], names, "describe"), strict=True
    ):
        if data.labels is not None and at < len(labels):
            columns[name] = data.labels.lazy().collect().to_series(at)
        elif data.streamed:
            raise InputError(
                f'A streamed table gives only its labels. Read it with label="{name}".'
            )
        else:
            columns[name] = dense(data.values[:, [at - len(labels)]])[:, 0]
    return columns


def _columns(given: Any, data: Any, count: int) -> dict[str, Array]:
    listed = isinstance(given, list | tuple) and len(given) != count
    if isinstance(given, str) or (listed and all(isinstance(name, str) for name in given)):
        given = _named(data, [given] if isinstance(given, str) else list(given))
    elif is_frame(given):
        given = nw.from_native(given, eager_only=True).to_dict()
    elif not isinstance(given, Mapping) and np.ndim(given) == 2:
        given = {f"extra{index}": column for index, column in enumerate(np.asarray(given).T)}
    elif not isinstance(given, Mapping):
        given = {getattr(given, "name", None) or "extra": given}
    columns = {str(name): _values(_aligned(column, data, name)) for name, column in given.items()}
    if not columns:
        raise InputError("No supplementary column was given. Name one, or pass None.")
    for name, column in columns.items():
        if column.shape != (count,):
            raise InputError(
                f'The supplementary column "{name}" has {column.size:,} values, and needs one for '
                f"each of the {count:,} rows."
            )
    return columns


def _weights(rows: Rows) -> Array:
    weights = rows.weights()
    return np.ones(rows.profile.n_rows) if weights is None else weights


def _centred(values: Array, weights: Array) -> Array:
    values = values - values[weights.argmax()]
    return np.asarray(values - weights @ values / (weights.sum() or 1))


def variables(given: Any, data: Any, scores: Table, rows: Rows) -> Variables:
    columns, found = _columns(given, data, len(scores)), []
    for name, column in columns.items():
        try:
            numbers = column.astype(float)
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


def categories(
    given: Any, data: Any, scores: Table, rows: Rows, inference: Inference
) -> Categories:
    columns, names, parts, shares = _columns(given, data, len(scores)), [], [], []
    for variable, column in columns.items():
        levels, members = _members(column, _weights(rows))
        names += levels if len(columns) == 1 else [f"{variable}={level}" for level in levels]
        sizes, weights = members.sum(axis=1)[:, None], members.sum(axis=0)
        centred, total = _centred(scores.values, weights), weights.sum()
        variances, effects = weights @ centred**2 / (total or 1), members @ centred / sizes
        chance = np.sqrt(ratio(variances * (total - sizes).clip(0), sizes * (total - 1)))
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
