"""`PCAKMeans`."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin

from eigenlens.arrays import Array
from eigenlens.data.inputs.containers import on_host
from eigenlens.data.rows import Rows
from eigenlens.estimators.pca import PCA
from eigenlens.methods.clustering import ClusterModel


class PCAKMeans(ClusterMixin, PCA):
    """k-means on the leading principal components, at a fraction of the time on all columns.

    The search is scikit-learn's `KMeans`. On many rows, its starts compete on a sample, and the
    best goes on with all rows. ``transform`` gives the scores, as `PCA`'s does.

    Parameters
    ----------
    n_clusters : int, default=8
    n_components : int, float or str, optional
        As for `PCA`. The default is 15 more than the clusters, up to 100 or half their number.
    scale : bool, default=False
        Standardise the columns.
    n_init : int, default=10
        The number of k-means++ starts.
    max_iter : int, default=300
    tol : float, default=1e-4
        As for `KMeans`.
    random_state : int, RandomState or Generator, optional
        None is a fixed seed.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster, numbered from the largest. They are not saved.
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The mean of each cluster's rows, in the original units.
    inertia_ : float
        The rows' squared distances from those centres, summed over all columns; in standard
        deviations with `scale`.
    n_iter_ : int
    components_, explained_variance_ratio_, certificate_
        And the other attributes of the `PCA`.

    Examples
    --------
    >>> from eigenlens import PCAKMeans
    >>> model = PCAKMeans(2, 1).fit([[0, 1], [0, -1], [0, 0], [10, 1], [10, -1]])
    >>> model.labels_.tolist(), model.cluster_centers_.tolist(), model.inertia_
    ([0, 0, 0, 1, 1], [[0.0, 0.0], [10.0, 0.0]], 4.0)
    """

    _method = "kmeans"

    def __init__(
        self,
        n_clusters: int = 8,
        n_components: int | float | str | None = None,
        *,
        scale: bool = False,
        n_init: int = 10,
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_components = n_components
        self.scale = scale
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def _fit_input(self, data: Any) -> Any:
        return on_host(data)

    def _set_fitted(self, model: Any) -> None:
        super()._set_fitted(model)
        clusters = model.clusters
        self.cluster_centers_, self.inertia_ = clusters.centres, float(clusters.costs.sum())
        self.n_iter_ = clusters.steps
        self._set("labels_", model.labels)

    def _predictions(self, data: Any) -> dict[str, Array]:
        return {"cluster": np.char.mod("%d", self.predict(data))}

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the components of X, and the clusters among its scores.

        Parameters
        ----------
        X : array-like, sparse matrix, dataframe or Source of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        return super().fit(X, y, sample_weight)

    def predict(self, X: Any) -> Array:
        """The cluster whose centre is nearest to each row, among the scores.

        Parameters
        ----------
        X : array-like, sparse matrix, dataframe or Source of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._labels_of(self._checked_rows(on_host(X)))

    def _labels_of(self, rows: Rows) -> Array:
        model: ClusterModel = self._model()
        return model.assign(rows, model.projection(rows.profile))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The opposite of the rows' cost in the original space, as `KMeans` has it.

        Parameters
        ----------
        X : array-like, sparse matrix, dataframe or Source of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        float
        """
        rows = self._checked_rows(on_host(X), sample_weight)
        return -float(self._model().cost(rows, self._labels_of(rows)))
