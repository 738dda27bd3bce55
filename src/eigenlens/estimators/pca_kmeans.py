"""`PCAKMeans`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

from sklearn.base import ClusterMixin

from eigenlens.arrays import Array
from eigenlens.data.containers import as_rows, budget_of, on_host
from eigenlens.data.profile import Profile
from eigenlens.data.rows import Rows
from eigenlens.data.standardize import Scaling
from eigenlens.estimators import parameters
from eigenlens.estimators.pca import PCA
from eigenlens.methods.clustering import Clusters, KMeansSettings, cluster
from eigenlens.methods.model import Model
from eigenlens.methods.pca import fit_pca
from eigenlens.methods.settings import Keep, Settings, seed_of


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

    def _settings(self) -> Settings:
        return Settings(Scaling(scale=parameters.flag("scale", self.scale)))

    def _whitens(self) -> bool:
        return False

    def _search(self) -> KMeansSettings:
        return KMeansSettings(
            parameters.whole("n_clusters", self.n_clusters, 1),
            parameters.whole("n_init", self.n_init, 1),
            parameters.whole("max_iter", self.max_iter, 1),
            parameters.not_negative("tol", self.tol),
            seed_of(self.random_state),
        )

    def _keep(self, profile: Profile) -> Keep:
        count = self.n_components
        keep = Keep.of(self._search().components(profile) if count is None else count, profile)
        if not keep.count:
            parameters.refuse("n_components", "at least 1", count)
        return keep

    def _fit(self, X: Any, sample_weight: Any) -> Rows:
        settings, search = self._settings(), self._search()
        with budget_of(X):
            rows = as_rows(on_host(X), sample_weight)
            if (weights := rows.weights()) is not None and (weights % 1).any():  # Not counts.
                settings = Settings(replace(settings.scaling, ddof=0))
            model = Model.of(fit_pca(rows, self._keep(rows.profile), settings))
            scores = model.projection(rows.profile).held(rows)
            clusters, labels = cluster(rows, scores, model.scale, search)
        self._resume(model.describing(X), clusters)
        self.labels_ = labels
        return rows

    def _resume(self, model: Model, clusters: Clusters, /) -> None:
        self._adopt(model)
        self._clusters, self.n_iter_ = clusters, clusters.steps
        self.cluster_centers_, self.inertia_ = clusters.centres, float(clusters.costs.sum())

    def _saved_state(self) -> Clusters:
        return self._clusters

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
        return self._labels_of(self._rows_like_training(on_host(X)))

    def _labels_of(self, rows: Rows) -> Array:
        return self._clusters.nearest(self._subspace().projection(rows.profile).held(rows))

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
        rows = self._rows_like_training(on_host(X), sample_weight)
        return -self._clusters.cost(rows, self._labels_of(rows), self.scale_)
