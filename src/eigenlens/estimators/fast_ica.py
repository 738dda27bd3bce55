"""The FastICA estimator."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from eigenlens.arrays import DOUBLE, Array
from eigenlens.data.containers import as_rows, budget_of, on_host
from eigenlens.data.names import chosen_scores
from eigenlens.data.profile import Profile
from eigenlens.data.rows import Rows
from eigenlens.errors import AccuracyWarning, InputError, InputTypeError, SeparationWarning
from eigenlens.estimators import parameters
from eigenlens.estimators.base import Estimator
from eigenlens.methods.ica.contrasts import NAMED, Contrast, Custom, LogCosh
from eigenlens.methods.ica.fit import MOST_STEPS, TOLERANCE, IcaSettings, fit_ica
from eigenlens.methods.ica.model import Separation
from eigenlens.methods.ica.search import ALGORITHMS
from eigenlens.methods.settings import Keep, seed_of


class _NotConverged(AccuracyWarning, ConvergenceWarning):
    """Filters written for either library match it."""


class FastICA(Estimator):
    """Independent component analysis that stops on the gradient, and never on a saddle.

    Takes every parameter of ``sklearn.decomposition.FastICA`` and has all of its attributes.

    Parameters
    ----------
    n_components : int, float or None, default=None
        The data is first reduced to this many principal components, or to those that hold this
        share of its variance. There are never more sources than its rank.
    algorithm : {"auto", "parallel", "deflation", "picard"}, default="auto"
        "parallel" is the fixed-point iteration and "picard" preconditioned L-BFGS; they have the
        same solutions. "auto" starts with one and changes to the other as soon as that is faster,
        and "parallel" only when it has stalled. "deflation" finds one source after another.
    whiten : {"unit-variance", "arbitrary-variance", False}, default="unit-variance"
        Sources have a mean square of 1, or a sum of squares of 1. False takes the data to be
        centred and white already.
    fun : {"auto", "logcosh", "exp", "cube"} or callable, default="auto"
        The contrast. "auto" is "logcosh", with skewness or kurtosis for sources that it cannot
        see, such as counts. A callable takes sources as rows, and returns g of each value and the
        mean of g' along the last axis. It is given a run of observations at a time.
    fun_args : dict, optional
        Keyword arguments of a callable, or ``{"alpha": a}`` with a in [1, 2] for "logcosh".
    max_iter : int, default=2000
    tol : float, default=1e-4
        Limit on the contrast's derivative by the angle of any pair of sources.
    w_init : array-like of shape (n_components, n_components), optional
        The rotation of the principal components to start from.
    scale : bool, default=False
        Standardise the columns first, which changes what is kept and the order of the sources.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the start. None is a fixed seed.
    whiten_solver : {"svd", "eigh"}, default="svd"
        Has no effect: whitening takes the fastest route that is exact.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The unmixing matrix, by falling variance, each row with its largest entry positive.
    mixing_ : ndarray of shape (n_features, n_components)
    whitening_ : ndarray of shape (n_components, n_features)
    mean_ : ndarray of shape (n_features,)
        Not set with ``whiten=False``, and nor is ``whitening_``.
    scale_ : ndarray of shape (n_features,), or None without ``scale``
        The three matrices include it.
    explained_variance_, explained_variance_ratio_ : ndarray of shape (n_components,)
        What each source contributes to the columns' variance.
    kurtosis_ : ndarray of shape (n_components,)
        Excess kurtosis: 0 for a Gaussian, positive for spikes, negative for waves.
    gaussian_sources_ : ndarray of int
        The sources that look Gaussian. Two or more raise a `SeparationWarning`.
    certificate_ : Certificate
        Its residuals are each source's largest derivative, and its errors angles in radians.
    n_iter_, n_components_, n_samples_, n_features_in_ : int
    feature_names_in_, item_shape_
        As for `PCA`.

    Examples
    --------
    >>> import numpy as np
    >>> from eigenlens import FastICA
    >>> time = np.arange(2000)
    >>> sources = np.column_stack([np.sign(np.sin(time / 9)), np.sin(time / 31)])
    >>> ica = FastICA().fit(sources @ [[2, 1], [1, 1]])
    >>> ica.kurtosis_.round(1)
    array([-2. , -1.5])
    """

    def __init__(
        self,
        n_components: int | float | None = None,
        *,
        algorithm: str = "auto",
        whiten: str | bool = "unit-variance",
        fun: str | Callable[..., Any] = "auto",
        fun_args: dict[str, Any] | None = None,
        max_iter: int = MOST_STEPS,
        tol: float = TOLERANCE,
        w_init: Any = None,
        whiten_solver: str = "svd",
        scale: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.whiten = whiten
        self.fun = fun
        self.fun_args = fun_args
        self.max_iter = max_iter
        self.tol = tol
        self.w_init = w_init
        self.whiten_solver = whiten_solver
        self.scale = scale
        self.random_state = random_state

    def _contrast(self) -> Contrast:
        arguments = {} if self.fun_args is None else self.fun_args
        if not isinstance(arguments, dict):
            parameters.refuse("fun_args", "a dictionary or None", arguments)
        if callable(self.fun):
            return Custom(partial(self.fun, **arguments))
        name = parameters.choice("fun", self.fun, tuple(NAMED))
        alpha = parameters.finite("alpha", arguments.get("alpha", 1.0))
        if not 1 <= alpha <= 2:
            raise InputError(f"alpha must be in [1,2]. Got {alpha:g} in fun_args.")
        return LogCosh(alpha) if alpha != 1 and isinstance(NAMED[name], LogCosh) else NAMED[name]

    def _start(self, count: int) -> Array | None:
        if self.w_init is None:
            return None
        start = np.asarray(self.w_init)
        if start.shape != (count, count):
            raise InputError(f"w_init has invalid shape -- should be {(count, count)}.")
        if start.dtype.kind not in "fiub" or not np.isfinite(start).all():
            raise InputTypeError("w_init must hold finite numbers.")
        return start.astype(DOUBLE)

    def _settings(self, profile: Profile) -> IcaSettings:
        parameters.choice("whiten_solver", self.whiten_solver, ("svd", "eigh"))
        whiten = not (isinstance(self.whiten, bool | np.bool_) and not self.whiten)
        if whiten:
            parameters.choice("whiten", self.whiten, ("unit-variance", "arbitrary-variance"))
        elif self.scale:
            raise InputError(
                "scale=True needs whitening: with whiten=False the data is not scaled."
            )
        count = min(profile.n_rows, profile.n_columns) if whiten else profile.n_columns
        asked, share = parameters.count_or_share(self.n_components)
        if whiten:
            count = min(count, asked or count)
        elif self.n_components is not None:
            warnings.warn("Ignoring n_components with whiten=False.", stacklevel=4)
        return IcaSettings(
            Keep(count, share),
            parameters.choice("algorithm", self.algorithm, ALGORITHMS),
            self._contrast(),
            whiten,
            self.whiten != "arbitrary-variance",
            parameters.flag("scale", self.scale),
            parameters.not_negative("tol", self.tol),
            parameters.whole("max_iter", self.max_iter, 1),
            self._start(count),
            seed_of(self.random_state),
            adaptive=self.fun == "auto",
        )

    def _fit(self, X: Any) -> Rows:
        with budget_of(X):
            rows = as_rows(host := on_host(X))
            model = fit_ica(rows, self._settings(rows.profile))
        self._adopt(model.describing(X))
        if self.whiten and (self.n_components or 0) > self.n_components_:
            message = f"n_components is too large: it will be set to {self.n_components_}"
            warnings.warn(f"{message}, the rank of the data.", stacklevel=3)
        if not model.certificate.converged:
            message = (  # In scikit-learn's words, so that existing warning filters still match.
                "FastICA did not converge. Consider increasing tolerance or the maximum number of "
                f"iterations. The certificate: {model.certificate}."
            )
            warnings.warn(message, _NotConverged, stacklevel=3)
        if doubt := model.doubt():
            warnings.warn(doubt, SeparationWarning, stacklevel=3)
        return rows if host is X else as_rows(X)

    def _adopt(self, model: Separation) -> None:
        self.components_, self.mixing_, self.scale_ = model.unmixing, model.mixing, model.scale
        for name in ("mean_", "whitening_"):
            self.__dict__.pop(name, None)
        if model.mean is not None:
            self.mean_, self.whitening_ = model.mean, model.whitening
        self.explained_variance_, self.explained_variance_ratio_ = model.variances()
        self.kurtosis_, self.gaussian_sources_ = model.kurtosis, np.array(model.gaussian, int)
        self.certificate_, self.n_iter_, self._spread = model.certificate, model.steps, model.spread
        self.n_components_, width = model.shape
        self.n_samples_, self._mean_remainder = model.n_samples, model.mean_remainder
        self._name(width, model.columns, model.description)

    def _model(self) -> Separation:
        if "components_" not in vars(self):
            check_is_fitted(self)
        return Separation(
            self.components_,
            self.mixing_,
            vars(self).get("whitening_"),
            vars(self).get("mean_"),
            self.scale_,
            self._spread,
            self.explained_variance_,
            self.explained_variance_ratio_,
            self.kurtosis_,
            tuple(self.gaussian_sources_.tolist()),
            self.n_iter_,
            self._mean_remainder,
            n_samples=self.n_samples_,
            certificate=self.certificate_,
            columns=self._names(),
            labels=self._labels,
            item_shape=self.item_shape_,
            numbers=self._numbers,
        )

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the sources of X, which is never modified.

        Parameters
        ----------
        X : array-like, sparse matrix or dataframe of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and return exactly what ``transform(X)`` would.

        Parameters
        ----------
        X : array-like, sparse matrix or dataframe of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        rows = self._fit(X)
        return self._model().projection(rows.profile).of_rows(rows)

    def transform(self, X: Any, copy: bool = True) -> Any:
        """The sources of each row. Dataframe columns are matched by name.

        Parameters
        ----------
        X : array-like, sparse matrix or dataframe of shape (n_samples, n_features)
        copy : ignored

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        model, rows = self._model(), self._like_training(X, lazy=True)
        return model.projection(rows.profile).of_rows(rows)

    def inverse_transform(self, X: Any, copy: bool = True) -> Any:
        """Mix sources back into the original units.

        Parameters
        ----------
        X : array-like or dataframe of shape (n_samples, n_components)
        copy : ignored

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        model, sources = self._model(), self._as_scores(X)
        return model.reconstruction(sources.profile).of_rows(sources)

    def reconstruct(self, X: Any, drop: Iterable[int] | int = ()) -> Any:
        """Rebuild X from its sources, less some: an EEG without its eye blinks.

        Parameters
        ----------
        X : array-like, sparse matrix or dataframe of shape (n_samples, n_features)
        drop : int or iterable of int
            The sources to leave out, counted from 0.

        Returns
        -------
        ndarray of shape (n_samples, n_features)

        Examples
        --------
        >>> import numpy as np
        >>> from eigenlens import FastICA
        >>> time = np.arange(2000)
        >>> hum, voice = np.sin(time / 3), np.random.default_rng(0).laplace(size=2000)
        >>> X = np.column_stack([voice + 9 * hum, voice - 4 * hum])
        >>> clean = FastICA().fit(X).reconstruct(X, drop=0)
        >>> bool(np.corrcoef(clean[:, 0], voice)[0, 1] > 0.999)
        True
        """
        model, rows = self._model(), self._like_training(X, lazy=True)
        words = map(str, drop if isinstance(drop, Iterable) else [drop])
        dropped = chosen_scores(words, model.score_names(), "drop")
        projection = model.projection(rows.profile)
        return model.rebuilding(projection, rows.profile, dropped).of_rows(rows)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)
