"""The PCA estimator."""

from typing import Any, ClassVar

import numpy as np

from eigenlens.arrays import Array
from eigenlens.data.rows import Rows
from eigenlens.estimators.linear import LinearEstimator
from eigenlens.model import gaussian


class PCA(LinearEstimator):
    """Principal component analysis, exact by default, on dense, sparse and dataframe input.

    Takes every parameter of ``sklearn.decomposition.PCA`` and has all of its attributes.

    Parameters
    ----------
    n_components : int, float, "auto", "elbow", "mle" or None, default=None
        A count; a share of variance between 0 and 1, for the fewest components that exceed it;
        "auto" for what `choose_k` recommends, but at least 1; "elbow" for the bend of the scree;
        "mle" for Minka's choice; or None for ``min(n_samples, n_features)``.
    whiten : bool, default=False
        Divide the scores by their standard deviations. Null components whiten to 0.
    scale : bool, default=False
        Divide each column by its standard deviation first. A constant column gets scale 1.
    ddof : float, default=1
        Variances divide by the total weight less ``ddof``: 1 as in scikit-learn and R's
        ``prcomp``, 0 as in FactoMineR.
    svd_solver : str, default="auto"
        The route to try first: "auto", "full", "covariance_eigh", "gram", "krylov" (also
        "arpack"), "randomized" or "power". One that cannot meet the tolerance hands over to a
        more accurate one.
    tol : float, default=0.0
        Limit on ``|Cv - λv| / λ``. 0 means 1e-6, or 1e-4 for float32 and float16 input. A larger
        limit than that asks for an approximation.
    iterated_power : int or "auto", default="auto"
        A whole number asks for an approximation: that many iterations of "randomized" or
        "power". With ``svd_solver="auto"`` it applies only where iterating is the cheaper route.
    n_oversamples : int, default=10
        Extra vectors that "randomized" carries.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the start of iterative routes. None is a fixed seed.
    copy : bool, default=True
        Has no effect: the input is never modified.
    power_iteration_normalizer : {"auto", "QR", "LU", "none"}, default="auto"
        Has no effect: iterates are always orthonormalised.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        Orthonormal axes by falling variance, each with its largest entry positive.
    explained_variance_, explained_variance_ratio_ : ndarray of shape (n_components,)
    singular_values_ : ndarray of shape (n_components,)
    mean_ : ndarray of shape (n_features,)
    scale_ : ndarray of shape (n_features,), or None without ``scale``
    noise_variance_ : float
        The discarded variance divided by ``n_features - n_components``.
    item_shape_ : tuple of int, or None
        The shape of one row, such as an image's, if the data came from `read` with one.
    certificate_ : Certificate
        The route taken, and the accuracy reached.
    n_components_, n_samples_, n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only after a fit on a dataframe with named columns.

    Examples
    --------
    >>> from eigenlens import PCA
    >>> pca = PCA(ddof=0).fit([[4, 0], [0, 1], [-4, 0], [0, -1]])
    >>> pca.explained_variance_.round(12)
    array([8. , 0.5])
    >>> pca.transform([[2, 3]]).round(12)
    array([[2., 3.]])
    """

    _method = "pca"
    __metadata_request__score: ClassVar = {"sample_weight": False}

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        scale: bool = False,
        ddof: float = 1,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.scale = scale
        self.ddof = ddof
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state

    def score_samples(self, X: Any) -> Array:
        """Each row's log-likelihood under the probabilistic PCA model, in the original units.

        Parameters
        ----------
        X : array-like, sparse matrix or dataframe of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._log_densities(self._checked_rows(X))

    def _log_densities(self, rows: Rows) -> Array:
        return gaussian.log_density(self._model(), rows)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean of `score_samples`.

        Parameters
        ----------
        X : array-like, sparse matrix or dataframe of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        float
        """
        rows = self._checked_rows(X, sample_weight).without_zero_weights()
        return float(np.average(self._log_densities(rows), weights=rows.weights()))

    def get_covariance(self) -> Array:
        """The covariance of the probabilistic PCA model, in the original units.

        Returns
        -------
        ndarray of shape (n_features, n_features)
        """
        return gaussian.covariance(self._model())

    def get_precision(self) -> Array:
        """The inverse of `get_covariance`.

        Returns
        -------
        ndarray of shape (n_features, n_features)
        """
        return gaussian.precision(self._model())
