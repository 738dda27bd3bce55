"""The KernelPCA estimator."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from eigenlens.arrays import DOUBLE, Array, result_dtype
from eigenlens.data.inputs.containers import budget_of, on_host
from eigenlens.data.matrices import dense
from eigenlens.data.rows import ResidentRows, Rows
from eigenlens.estimators.base import Estimator
from eigenlens.methods.kernel.functions import KernelSpace


class KernelPCA(Estimator):
    """Principal components in a kernel's feature space, exact by default.

    Takes every parameter of ``sklearn.decomposition.KernelPCA`` and has all of its attributes.

    Parameters
    ----------
    n_components : int, float or None, default=None
        A count; a share of the centred kernel's trace between 0 and 1; or None for all that are
        not null, which costs the cube of the number of rows.
    kernel : str or callable, default="linear"
        "linear", "poly", "rbf", "sigmoid", "cosine", "laplacian", "precomputed", or a function of
        two rows that returns a number. For "precomputed", `fit` takes the symmetric matrix.
    gamma : float, "median" or None, default=None
        The coefficient of "rbf", "laplacian", "poly" and "sigmoid". None is ``1 / n_features``.
        "median" is one over the median squared distance between rows, or for "laplacian" the
        median of ``sum(|x - y|)``.
    degree : float, default=3
        Of "poly".
    coef0 : float, default=1
        The constant term of "poly" and "sigmoid".
    kernel_params : dict, optional
        Keyword arguments of a callable kernel.
    scale : bool, default=False
        Standardise the columns before the kernel sees them.
    n_landmarks : int, optional
        Asks for Nyström's approximation by at most this many rows, whose cost grows only linearly
        with the data. ``certificate_.left_out`` is the share of the trace that it misses.
    remove_zero_eig : bool, default=False
        Drop null components, even if fewer than ``n_components`` are left.
    eigen_solver : {"auto", "dense", "krylov", "arpack", "randomized"}, default="auto"
        "arpack" is "krylov", and so is "randomized" without a whole ``iterated_power``.
    tol : float, default=0
        Limit on ``|Kv - λv| / λ``. 0 means 1e-6, or 1e-4 for float32 and float16 input.
    iterated_power : int or "auto", default="auto"
        With "randomized", a whole number asks for an approximation in that many iterations.
    random_state : int, RandomState, Generator or None, default=None
        Seeds iterations, landmarks and the sample behind "median". None is a fixed seed.
    copy_X : bool, default=True
        Keep a copy of the training rows, rather than the caller's own array.
    fit_inverse_transform : bool, default=False
        Only makes ``dual_coef_`` and ``X_transformed_fit_`` available: `inverse_transform` needs
        neither it nor them.
    alpha : float, default=1.0
        The ridge of ``dual_coef_``. `inverse_transform` chooses its own.
    max_iter, n_jobs : int, optional
        Have no effect: iterations stop on ``tol``, and threads follow BLAS's limit.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_components,)
        Of the centred kernel matrix, falling. Null and negative ones are 0.
    eigenvectors_ : ndarray of shape (n_samples, n_components)
        Each with its largest entry positive. Absent with landmarks.
    explained_variance_ : ndarray of shape (n_components,)
        ``eigenvalues_ / (n_samples - 1)``, the variance of the scores.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Shares of the centred kernel's whole trace.
    X_fit_ : ndarray or sparse matrix of shape (n_samples or n_landmarks, n_features)
        The training rows, or the landmarks. A linear or precomputed kernel does not need it, and
        has it only after a fit on data in memory.
    gamma_ : float
    mean_, scale_ : ndarray of shape (n_features,), or None
        What the columns were standardised by.
    certificate_ : Certificate
    n_components_, n_samples_, n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
    item_shape_ : tuple of int, or None
    dual_coef_, X_transformed_fit_ : ndarray
        As in scikit-learn, and computed when they are read.

    Examples
    --------
    >>> import numpy as np
    >>> from eigenlens import KernelPCA
    >>> turn = np.linspace(0, 2 * np.pi, 50, endpoint=False)
    >>> ring = np.column_stack([np.cos(turn), np.sin(turn)])
    >>> scores = KernelPCA(3, kernel="rbf", gamma=0.5).fit_transform(np.vstack([ring, 4 * ring]))
    >>> len(np.unique(scores[:, 0].round(6)))  # One score for each ring.
    2
    """

    _method = "kernel"

    def __init__(
        self,
        n_components: int | float | None = None,
        *,
        kernel: str | Callable[..., Any] = "linear",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        scale: bool = False,
        n_landmarks: int | None = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: int | str = "auto",
        remove_zero_eig: bool = False,
        random_state: Any = None,
        copy_X: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.scale = scale
        self.n_landmarks = n_landmarks
        self.alpha = alpha
        self.fit_inverse_transform = fit_inverse_transform
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.iterated_power = iterated_power
        self.remove_zero_eig = remove_zero_eig
        self.random_state = random_state
        self.copy_X = copy_X
        self.n_jobs = n_jobs

    def _fit(self, X: Any, sample_weight: Any = None, **targets: Any) -> Rows:
        rows = super()._fit(X, **targets)
        model = self._fitted
        if (parts := model.expansion) is not None and parts.rows is not None:
            if self.copy_X:
                self._set_fitted(replace(model, components=replace(parts, rows=parts.rows.copy())))
        elif isinstance(rows, ResidentRows):
            # A precomputed kernel is large, and nothing reads it again.
            copied = self.copy_X and self.kernel == "linear" and not rows.profile.on_disk
            self.X_fit_ = rows.matrix.copy() if copied else rows.matrix
        return rows

    def _set_fitted(self, model: Any) -> None:
        super()._set_fitted(model)
        self.eigenvalues_, self.gamma_ = model.eigenvalues, model.kernel.gamma
        self.mean_ = model.preprocessing.mean
        self._set("eigenvectors_", model.eigenvectors)
        self._set("X_fit_", model.expansion and model.expansion.rows)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and return what ``transform(X)`` would, without computing the kernel again."""
        rows = self._fit(X, scored=True)
        parts = self._fitted.expansion
        if parts is not None and self.n_landmarks is None and isinstance(rows, ResidentRows):
            return parts.scores.astype(result_dtype(rows.profile.dtype))
        with budget_of(X):
            return self._project(rows)

    def transform(self, X: Any) -> Any:
        """The scores of any rows, centred as the training rows were.

        Parameters
        ----------
        X : array-like, sparse matrix or dataframe of shape (n_samples, n_features)
            For a precomputed kernel, its values between these rows and the training rows.

        Returns
        -------
        array of shape (n_samples, n_components)
            Lazy for a Dask collection, and else a NumPy array.
        """
        with budget_of(X):
            return super().transform(on_host(X))

    def inverse_transform(self, X: Any) -> Any:
        """Rows, in the original units, that have about these scores.

        They are exact for the linear kernel, the nearest in feature space for "rbf", and from a
        ridge regression, learned on first use, for the others.

        Parameters
        ----------
        X : array-like or dataframe of shape (n_samples, n_components)

        Returns
        -------
        array of shape (n_samples, n_features)
        """
        return super().inverse_transform(on_host(X))

    @property
    def X_transformed_fit_(self) -> Array:
        if not self.fit_inverse_transform:
            raise AttributeError("This attribute needs fit_inverse_transform=True.")
        if (parts := self._model().expansion) is not None:
            return np.asarray(parts.scores)
        return np.asarray(self.eigenvectors_ * np.sqrt(self.eigenvalues_))

    @property
    def dual_coef_(self) -> Array:
        scores, kernel = self.X_transformed_fit_, replace(self._model().kernel, lowered=False)
        if kernel.name == "linear":
            kernel = replace(kernel, gamma=1.0)
        matrix = KernelSpace.of(kernel, scores).columns(scores)
        matrix.flat[:: len(scores) + 1] += self.alpha
        return np.linalg.solve(matrix, dense(self.X_fit_).astype(DOUBLE))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return tags
