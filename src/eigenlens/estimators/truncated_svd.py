"""The TruncatedSVD estimator."""

from typing import Any

from eigenlens.estimators.linear import LinearEstimator


class TruncatedSVD(LinearEstimator):
    """The leading singular vectors of uncentred data (latent semantic analysis), exact by default.

    Takes every parameter of ``sklearn.decomposition.TruncatedSVD`` and has all of its attributes.

    Parameters
    ----------
    n_components : int, float, "auto", "elbow", "mle" or None, default=2
        As for `PCA`. A share is one of the sum of squares, which the singular values divide.
    algorithm : str, default="auto"
        As `PCA`'s ``svd_solver``.
    n_iter : int or "auto", default="auto"
        As `PCA`'s ``iterated_power``: a whole number asks for an approximation.
    scale : bool, default=False
        Divide each column by its standard deviation first, without centring it.
    ddof : float, default=0
        Variances divide by the total weight less ``ddof``. 0 matches scikit-learn.
    tol, n_oversamples, random_state, power_iteration_normalizer
        As for `PCA`. The last has no effect.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        Right singular vectors by falling singular value, each with its largest entry positive.
    singular_values_ : ndarray of shape (n_components,)
    explained_variance_, explained_variance_ratio_ : ndarray of shape (n_components,)
        The variance of each component's scores, and its share of the columns' total variance.
        They need not fall from one component to the next.
    scale_, certificate_, n_components_, n_samples_, n_features_in_, feature_names_in_
        As for `PCA`.

    Examples
    --------
    >>> from scipy.sparse import csr_array
    >>> from eigenlens import TruncatedSVD
    >>> TruncatedSVD(2).fit(csr_array([[3, 0, 0], [0, 0, 4], [0, 1, 0]])).singular_values_.round(12)
    array([4., 3.])
    """

    _method = "svd"

    def __init__(
        self,
        n_components: int | float | str | None = 2,
        *,
        algorithm: str = "auto",
        n_iter: int | str = "auto",
        scale: bool = False,
        ddof: float = 0,
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
        tol: float = 0.0,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.n_iter = n_iter
        self.scale = scale
        self.ddof = ddof
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state
        self.tol = tol
