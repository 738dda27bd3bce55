"""`project`: rows in terms of any basis."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from eigenlens.analysis.inputs import RowLabels, given_rows
from eigenlens.analysis.table import Answer, Table
from eigenlens.arrays import DOUBLE, EPS, Array, column_squares
from eigenlens.data.affine import Affine, Residuals
from eigenlens.data.blocks import Block
from eigenlens.data.faults import check_finite, raise_for_nonfinite
from eigenlens.data.inputs.containers import as_rows, budget_of, on_host
from eigenlens.data.inputs.names import variable_names
from eigenlens.data.matrices import dense
from eigenlens.data.rows import Rows
from eigenlens.data.rows.derived import gathered
from eigenlens.errors import InputError, prefix_errors
from eigenlens.linalg import lapack
from eigenlens.runtime import memory


@dataclass(frozen=True, repr=False)
class Projection(Answer):
    """What `project` gives.

    Attributes
    ----------
    coefficients : Table of shape (n_samples, n_vectors)
        By least squares; the shortest such, where the vectors depend on one another.
    reconstruction : Table of shape (n_samples, n_features)
        ``coefficients @ basis + mean``, computed when first read.
    residuals : ndarray of shape (n_samples,)
        Each row's squared distance from its reconstruction.
    rank : int
    """

    coefficients: Table
    residuals: Array
    rank: int
    _coordinates: Array
    _span: Array
    _mean: Array
    _names: list[str]
    _labels: RowLabels

    @cached_property
    def reconstruction(self) -> Table:
        size = 8 * len(self.residuals) * len(self._names)
        memory.require(size, "The reconstruction", "Project fewer rows at a time.")
        values = self._coordinates @ self._span
        values += self._mean
        return self._labels.by_row(values, self._names, "Reconstruction")

    def _parts(self) -> list[str | Table]:
        left = f"The mean squared distance from it is {self.residuals.mean():.4g}."
        return [f"The basis has rank {self.rank:,}. {left}", self.coefficients]


def _vectors(basis: Any, rows: Rows) -> tuple[Array, float]:
    """As float64 rows, with the rounding that they came with."""
    width = rows.profile.n_columns
    if hasattr(type(basis), "_model"):
        raise InputError("basis must be the vectors: pass the model's components_, and its mean_.")
    with prefix_errors("basis"):
        given = as_rows(
            on_host(np.reshape(basis, (1, -1)) if np.ndim(basis) == 1 else basis),
            None,
            rows.profile.names,
        )
        if given.profile.n_columns != width:
            turned = " Transpose it." if given.profile.n_rows == width else ""
            raise InputError(
                f"Its rows are the vectors, and have {given.profile.n_columns:,} values, where "
                f"those of X have {width:,}.{turned}"
            )
        check_finite(given)
        memory.require(48 * given.profile.n_rows * width, "Factoring it", "Give fewer vectors.")
        return dense(gathered(given, "")).astype(DOUBLE), float(np.max(given.profile.resolution))


def _factored(vectors: Array, rounding: float) -> tuple[Array, Array]:
    """Orthonormal rows with the vectors' span, and the map from coordinates to coefficients."""
    largest = np.abs(vectors).max(axis=1, keepdims=True)
    units = np.where(largest > 0, largest, 1)  # A short vector is no less a vector.
    scaled = vectors / units
    left, singular, span = lapack.svd(scaled)
    limit = max(EPS * max(vectors.shape) * singular[0], rounding * np.linalg.norm(scaled))
    rank = int(np.count_nonzero(singular > limit))
    coordinates = left[:, :rank] * singular[:rank]
    if rank == len(vectors):
        return span[:rank], np.linalg.inv(coordinates) / units.T
    order = np.argsort(-largest[:, 0])  # QR keeps small rows accurate if they come last.
    basis, upper = np.linalg.qr((coordinates * units)[order])
    return span[:rank], np.linalg.solve(upper, basis.T)[:, np.argsort(order)]


def project(X: Any, basis: Any, mean: Any = None) -> Projection:
    """Each row as the nearest combination of some vectors, orthogonal and independent or not.

    Parameters
    ----------
    X : array-like, sparse matrix, dataframe or Source of shape (n_samples, n_features)
    basis : array-like of shape (n_vectors, n_features)
        The vectors are rows, as in ``components_``. Named columns are matched by name.
    mean : array-like of shape (n_features,), optional
        Subtracted first, and added to the reconstruction.

    Returns
    -------
    Projection

    Examples
    --------
    >>> from eigenlens import project
    >>> found = project([[3, 1, 5]], [[1, 0, 0], [1, 1, 0]])
    >>> found.coefficients.round(12), found.reconstruction.round(12), found.residuals.round(12)
    (array([[2., 1.]]), array([[3., 1., 0.]]), array([25.]))
    """
    with budget_of(X):
        rows = given_rows(X)
        profile, (span, solver) = rows.profile, _factored(*_vectors(basis, rows))
        if hasattr(mean, "reindex") and hasattr(X, "columns"):  # A pandas series goes by name.
            mean = mean.reindex(list(X.columns)) if set(X.columns) & set(mean.index) else mean
        centre = np.zeros(profile.n_columns) if mean is None else np.asarray(mean, DOUBLE)
        if centre.shape != (profile.n_columns,) or not np.isfinite(centre).all():
            raise InputError(
                f"mean must be {profile.n_columns:,} finite numbers, one for each column."
            )
        onto = Affine.of(profile, span.T, centre=centre, double=True)
        residuals = Residuals(onto, centre, np.ones_like(centre), span, column_squares(span) > 0.99)

        def fill(block: Block, out: Array) -> None:
            out[:, :-1], out[:, -1] = residuals.of_block(block)

        with np.errstate(all="ignore"):
            placed = rows.stack(fill, len(span) + 1, DOUBLE)
        if not np.isfinite(placed[:, -1]).all():
            raise_for_nonfinite(rows)
    labels, count = RowLabels.of(X, profile.n_rows), solver.shape[1]
    headings = [
        f"b{name}" if isinstance(name, int) else str(name)
        for name in RowLabels.of(basis, count).rows[:count]
    ]
    coefficients = labels.by_row(placed[:, :-1] @ solver, headings, "Coefficients")
    names = variable_names(profile.names, profile.n_columns)
    return Projection(
        coefficients, placed[:, -1], len(span), placed[:, :-1], span, centre, names, labels
    )
