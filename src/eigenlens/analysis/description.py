"""`describe`: what the components mean, in the tables of the French school.

Husson, Lê and Pagès's FactoMineR is the reference for their definitions.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from eigenlens.analysis import supplementary
from eigenlens.analysis.inputs import RowLabels, linear_model_of, ratio, rows_for, variance_table
from eigenlens.analysis.table import Answer, Table
from eigenlens.arrays import DOUBLE, Array, column_squares
from eigenlens.data.blocks import Block
from eigenlens.data.blocks.observed import has_gaps
from eigenlens.data.faults import raise_for_nonfinite, without_gaps
from eigenlens.data.inputs.containers import budget_of
from eigenlens.data.moments import moments_of
from eigenlens.data.operators import Covariance
from eigenlens.data.rows import Rows
from eigenlens.data.standardize import Scaling, Standardized
from eigenlens.errors import InputError
from eigenlens.linalg.batched import unpacked
from eigenlens.model.inference import Inference
from eigenlens.model.linear import LinearModel
from eigenlens.model.residuals import ScoresAndResiduals


@dataclass(frozen=True, repr=False)
class RowTables(Answer):
    """Some rows' `scores`, `distances` from the centre, and `cos2`. One pass computes them."""

    _model: LinearModel
    _rows: Rows
    _labels: RowLabels

    @cached_property
    def _placed(self) -> tuple[Array, Array]:
        placed = np.asarray(
            ScoresAndResiduals.of(self._model, self._rows.profile).of_rows(self._rows)
        )
        scores, null = placed[:, :-2], self._model.shape[0] + 2 - placed.shape[1]
        squares = column_squares(scores.T) + placed[:, -2]
        return np.pad(scores, [(0, 0), (0, null)]) if null else scores, squares

    def _table(self, values: Array, title: str) -> Table:
        return self._labels.by_row(values, self._model.score_names(), title)

    @property
    def scores(self) -> Table:
        return self._table(self._placed[0], "Scores")

    @property
    def distances(self) -> Table:
        return self._labels.by_row(np.sqrt(self._placed[1])[:, None], ["distance"], "Distances")

    @property
    def cos2(self) -> Table:
        scores, squares = self._placed
        return self._table(ratio(scores**2, squares[:, None]), "Squared cosines of the rows")

    def _contributions(self) -> Table:
        weights = self._rows.weights()
        squares = (self._placed[0] * (1 if weights is None else np.sqrt(weights)[:, None])) ** 2
        return self._table(
            100 * ratio(squares, squares.sum(axis=0)), "Contributions of the rows (%)"
        )

    def _parts(self) -> list[Table]:
        return [self.scores, self.cos2]


@dataclass(frozen=True, repr=False)
class Description(Answer):
    """What `describe` gives. Most attributes are a `Table` with a column for each component.

    Attributes
    ----------
    variance
        A row for each component: its variance, its percent of the total, and the percent so far.
    axes
        The weights that turn the centred and scaled variables into scores. Columns have length 1.
    loadings
        The axes times the components' standard deviations.
    correlations
        Of each variable with each component's scores. For standardised data, the loadings.
    contributions, cos2
        The percent of a component that each variable makes up, and the share of a variable that
        each component explains.
    scores, row_distances, row_contributions, row_cos2
        The same for rows. They are computed when first read, so leave X unchanged until then.
    supplementary_rows
        With ``scores``, ``distances`` and ``cos2``.
    supplementary_variables
        With ``correlations`` and ``cos2``.
    supplementary_categories
        With ``scores``, ``distances`` and ``cos2`` of each category's mean; ``v_test``, the
        standard score of that mean under no effect; and ``eta2``, the share of a component's
        variance that lies between a variable's categories.
    """

    variance: Table
    axes: Table
    loadings: Table
    correlations: Table
    contributions: Table
    cos2: Table
    supplementary_rows: RowTables | None
    supplementary_variables: supplementary.Variables | None
    supplementary_categories: supplementary.Categories | None
    _own: RowTables

    @property
    def scores(self) -> Table:
        return self._own.scores

    @property
    def row_distances(self) -> Table:
        return self._own.distances

    @property
    def row_cos2(self) -> Table:
        return self._own.cos2

    @property
    def row_contributions(self) -> Table:
        return self._own._contributions()

    def _parts(self) -> list[Table]:
        return [self.variance, self.correlations, self.contributions]


def _around_gaps(inference: Inference, axes: Array, rows: Rows) -> Array:
    """Of the completed rows, in expectation over their gaps. `axes` are columns.

    The rows that have a variable may be a narrow few, among which the scores are correlated. Its
    squared correlations over just those could add up to more than 1.
    """
    reading, latent = inference.reading, inference.latent
    loadings, count, (width, shown) = latent.loadings, latent.count, axes.shape
    height = 1 + latent.height * (count + 1) // (max(count, shown) + 1)
    pairs = (loadings[:, :, None] * axes[:, None]).reshape(width, -1)

    def sums(block: Block) -> Array:
        """For each variable x, of the expectations of 1, x, x² and x times the scores."""
        total = np.zeros((width, 3 + shown))
        for tile, weights in reading.tiles(block, height):
            posterior, weights = latent.of(tile), weights * (tile.counts > 0)
            means, covariances = posterior.means, unpacked(posterior.covariances, count)
            hidden = pairs.sum(axis=0)[:, None] - tile.by_row(pairs, mask=True)
            hidden = hidden.reshape(count, shown, len(tile))  # What z adds to scores through gaps.
            scores = tile.by_row(axes) + np.einsum("an,acn->cn", means, hidden)
            crossed = means[:, None] * scores + np.einsum("abn,bcn->acn", covariances, hidden)
            tables = np.ones(len(tile)), means, means[:, None] * means + covariances, crossed
            weighted = (table.reshape(-1, len(tile)) * weights for table in tables)
            gaps, first, second, mixed = (
                table.sum(axis=1) - tile.by_variable(table, mask=True) for table in weighted
            )
            total[:, 0] += weights.sum()
            total[:, 1] += tile.by_variable(weights[None])[:, 0] + np.vecdot(loadings, first)
            total[:, 2] += (
                tile.squared().by_variable(weights[None])[:, 0] + latent.noise * gaps[:, 0]
            )
            second = second.reshape(width, count, count)
            total[:, 2] += np.einsum("ja,jab,jb->j", loadings, second, loadings)
            total[:, 3:] += tile.by_variable(scores * weights) + latent.noise * gaps * axes
            total[:, 3:] += np.einsum("ja,jac->jc", loadings, mixed.reshape(width, count, shown))
        return total

    with np.errstate(all="ignore"):
        totals = rows.sum(sums)
    if not np.isfinite(totals).all():
        raise_for_nonfinite(without_gaps(rows))
    means = ratio(totals, totals[:, :1])
    variances = means[:, 2] - means[:, 1] ** 2
    variances *= variances > 1e-12 * means[:, 2]
    covariances = means[:, 3:] - np.outer(means[:, 1], means[:, 1] @ axes)
    spreads = np.sqrt(np.outer(variances, np.vecdot(axes.T, covariances.T).clip(0)))
    return np.clip(ratio(covariances, spreads), -1, 1)


def correlations_of(model: LinearModel, rows: Rows, shown: LinearModel | None = None) -> Array:
    """Of each variable with each component's scores: the model's, or those of a wider one."""
    shown, rows = shown or model, rows.without_zero_weights()
    matrix = shown.axes.T.astype(DOUBLE) * (shown.variances > 0)
    if has_gaps(rows, model.preprocessing.unstored_missing):
        return _around_gaps(ScoresAndResiduals.of(model, rows.profile).inference, matrix, rows)
    return correlations_with(rows, model.preprocessing.scale_differences(matrix.T).T)


def correlations_with(rows: Rows, matrix: Array) -> Array:
    """Of each variable with each column of `rows @ matrix`."""
    rows = rows.without_zero_weights()
    data = Standardized.of(rows, moments_of(rows), Scaling(ddof=0))
    if not (data.total and matrix.size):
        return np.zeros(matrix.shape)
    operator = Covariance.of(data)
    products = operator.axes(operator @ matrix[data.live])
    scores = np.sqrt(np.einsum("ij,ij->j", matrix, products).clip(0))
    return np.clip(ratio(products, np.outer(np.sqrt(data.squares) * data.factors, scores)), -1, 1)


def describe(
    model: Any,
    X: Any,
    sample_weight: Any = None,
    *,
    supplementary_rows: Any = None,
    supplementary_variables: Any = None,
    supplementary_categories: Any = None,
) -> Description:
    """What a model's components mean: how the variables and the rows relate to them.

    Parameters
    ----------
    model : a fitted model of principal axes
    X : array-like, sparse matrix, dataframe or Source of shape (n_samples, n_features)
        Usually the training data. A gap counts as its expectation given the rest of its row.
    sample_weight : array-like of shape (n_samples,), optional
        The weights that the model was fitted with.
    supplementary_rows : like X, optional
        Rows to place that took no part in the fit.
    supplementary_variables, supplementary_categories : optional
        Numbers to correlate with the scores, and groups to place by their means, with a value for
        each row of X: the names of other columns of X, a dataframe, a mapping, a series or an
        array. pandas objects are matched by their index. A row with no value is left out for
        that column.

    Returns
    -------
    Description

    Examples
    --------
    >>> import eigenlens as el
    >>> penguins = el.read("examples/penguins.csv")
    >>> model = el.ProbabilisticPCA(2, scale=True).fit(penguins)
    >>> found = el.describe(model, penguins, supplementary_categories="species")
    >>> found.supplementary_categories.scores
    Mean scores
                  PC1     PC2
    Adelie     -1.452  -0.132
    Chinstrap  -0.377   1.000
    Gentoo      1.987  -0.387
    """
    fitted = linear_model_of(model, "describe", X)
    with budget_of(X):
        rows = rows_for(fitted, X, sample_weight)
        if fitted.fingerprint.lacks_weights(rows):
            raise InputError(
                "The model was fitted with weights. Pass the same sample_weight here, or for as "
                "many other rows a sample_weight of 1."
            )
        labels = RowLabels.of(X, rows.profile.n_rows)
        own, library = RowTables(fitted, rows, labels), labels.library
        correlations, axes = (
            correlations_of(fitted, rows),
            fitted.axes.T.astype(DOUBLE),
        )
        others = variables = categories = None
        if supplementary_rows is not None:
            more = rows_for(fitted, supplementary_rows)
            others = RowTables(fitted, more, RowLabels.of(supplementary_rows, more.profile.n_rows))
        if supplementary_variables is not None:
            variables = supplementary.variables(supplementary_variables, X, own.scores, rows)
        if supplementary_categories is not None:
            reading = ScoresAndResiduals.of(fitted, rows.profile).inference
            categories = supplementary.categories(
                supplementary_categories, X, own.scores, rows, reading
            )
    names, by_variable = fitted.score_names(), fitted.variable_names()

    def table(values: Array, title: str) -> Table:
        return Table(values, by_variable, names, title, library=library)

    return Description(
        variance_table(fitted.variances, fitted.shares, names, library),
        table(axes, "Axes"),
        table(fitted.loadings, "Loadings"),
        table(correlations, "Correlations"),
        table(100 * axes**2, "Contributions (%)"),
        table(correlations**2, "Squared cosines"),
        others,
        variables,
        categories,
        own,
    )
