"""The KernelPCA estimator."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from eigenlens.arrays import DOUBLE, Array, result_dtype
from eigenlens.data.containers import as_rows, budget_of, on_host
from eigenlens.data.matrices import dense
from eigenlens.data.rows import ResidentRows, Rows
from eigenlens.errors import InputError
from eigenlens.estimators import parameters
from eigenlens.estimators.base import Estimator
from eigenlens.methods.kernel.expansion import Expansion
from eigenlens.methods.kernel.fit import fit_kernel
from eigenlens.methods.kernel.functions import KERNELS, Space
from eigenlens.methods.kernel.model import KernelModel
from eigenlens.methods.kernel.settings import KernelSettings
from eigenlens.methods.settings import seed_of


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
        two rows that returns a number.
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

    def _settings(self) -> KernelSettings:
        count, share = parameters.count_or_share(self.n_components)
        kernel, gamma, landmarks = self.kernel, self.gamma, self.n_landmarks
        if callable(kernel):
            kernel = partial(kernel, **self.kernel_params) if self.kernel_params else kernel
        else:
            parameters.choice("kernel", kernel, KERNELS)
        if isinstance(gamma, str):
            parameters.choice("gamma", gamma, ["median"])
        elif gamma is not None:
            gamma = parameters.not_negative("gamma", gamma)
        parameters.not_negative("alpha", self.alpha)
        parameters.flag("copy_X", self.copy_X)
        if parameters.flag("fit_inverse_transform", self.fit_inverse_transform) and (
            kernel == "precomputed"
        ):
            raise InputError("Cannot fit_inverse_transform with a precomputed kernel.")
        solvers = ("auto", "dense", "krylov", "arpack", "randomized")
        solver = parameters.choice("eigen_solver", self.eigen_solver, solvers)
        steps = parameters.steps("iterated_power", self.iterated_power)
        if solver != "randomized" or steps is None:
            solver, steps = solver if solver in ("auto", "dense") else "krylov", None
        return KernelSettings(
            count,
            share,
            parameters.flag("remove_zero_eig", self.remove_zero_eig),
            kernel,
            gamma,
            parameters.not_negative("degree", self.degree),
            parameters.finite("coef0", self.coef0),
            parameters.flag("scale", self.scale),
            None
            if landmarks is None
            else parameters.whole("n_landmarks", landmarks, 2, "None or "),
            solver,
            steps,
            parameters.not_negative("tol", self.tol),
            seed_of(self.random_state),
        )

    def _fit(self, X: Any, scored: bool) -> Any:
        settings, scores = self._settings(), None
        with budget_of(X):
            rows = as_rows(on_host(X))
            model, shortcut = fit_kernel(rows, settings)
            if scored and shortcut is not None and isinstance(rows, ResidentRows):
                scores = shortcut().astype(result_dtype(rows.profile.dtype), copy=False)
            del shortcut  # It holds the kernel's tiles, which should go before the rows are copied.
            self._keep(model.describing(X), rows)
            if scored and scores is None:
                return self._fitted.projection(rows.profile).of_rows(rows)
        return scores

    def _keep(self, model: KernelModel, rows: Rows) -> None:
        parts = model.components
        expanded = isinstance(parts, Expansion) and parts.rows is not None
        if isinstance(parts, Expansion) and expanded and self.copy_X:
            model = replace(model, components=replace(parts, rows=parts.rows.copy()))
        self._adopt(model)
        if not expanded and isinstance(rows, ResidentRows):
            # A precomputed kernel is large, and nothing reads it again.
            copied = self.copy_X and self.kernel == "linear" and not rows.profile.on_disk
            self.X_fit_ = rows.matrix.copy() if copied else rows.matrix

    def _adopt(self, model: KernelModel) -> None:
        parts = model.components
        self._fitted = model
        self.eigenvalues_ = model.eigenvalues
        self.explained_variance_ = model.explained_variance
        self.explained_variance_ratio_ = model.explained_variance_ratio
        self.gamma_, self.mean_, self.scale_ = model.kernel.gamma, model.mean, model.scale
        self.certificate_, self.n_samples_ = model.certificate, model.n_samples
        self.n_components_, width = model.shape
        rows = parts.rows if isinstance(parts, Expansion) else None
        for name, value in (("eigenvectors_", model.eigenvectors), ("X_fit_", rows)):
            self.__dict__.pop(name, None)
            if value is not None:
                setattr(self, name, value)
        self._name(width, model.columns, model.description)

    def _model(self) -> KernelModel:
        if "_fitted" not in vars(self):
            check_is_fitted(self, "_fitted")
        return self._fitted

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of X, which is never modified.

        Parameters
        ----------
        X : array-like, sparse matrix or dataframe of shape (n_samples, n_features)
            For a precomputed kernel, the symmetric matrix of shape (n_samples, n_samples).
        y : ignored

        Returns
        -------
        self
        """
        self._fit(X, scored=False)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and return what ``transform(X)`` would, without computing the kernel again.

        Parameters
        ----------
        X : array-like, sparse matrix or dataframe of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        array of shape (n_samples, n_components)
        """
        return self._fit(X, scored=True)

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
        model = self._model()
        with budget_of(X):
            rows = self._like_training(on_host(X), lazy=True)
            return model.projection(rows.profile).of_rows(rows)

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
        model = self._model()
        scores = self._as_scores(on_host(X))
        return model.reconstruction(scores.profile).of_rows(scores)

    @property
    def X_transformed_fit_(self) -> Array:
        if not self.fit_inverse_transform:
            raise AttributeError("This attribute needs fit_inverse_transform=True.")
        parts = self._model().components
        if isinstance(parts, Expansion):
            return parts.scores
        return np.asarray(self.eigenvectors_ * np.sqrt(self.eigenvalues_))

    @property
    def dual_coef_(self) -> Array:
        scores, kernel = self.X_transformed_fit_, replace(self._model().kernel, lowered=False)
        if kernel.name == "linear":
            kernel = replace(kernel, gamma=1.0)
        matrix = Space.of(kernel, scores, None, None).columns(scores)
        matrix.flat[:: len(scores) + 1] += self.alpha
        return np.linalg.solve(matrix, dense(self.X_fit_).astype(DOUBLE))

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return tags
