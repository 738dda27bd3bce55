"""The FastICA estimator."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from eigenlens.data.inputs.names import chosen_scores
from eigenlens.errors import AccuracyWarning, SeparationWarning, warn
from eigenlens.estimators.base import Estimator
from eigenlens.methods.ica import MOST_STEPS, TOLERANCE


class _NotConverged(AccuracyWarning, ConvergenceWarning):
    """Filters written for either library match it."""


class FastICA(Estimator):
    """Independent component analysis that stops on the gradient, and never on a saddle.

    Takes every parameter of ``sklearn.decomposition.FastICA`` and has all of its attributes.

    Parameters
    ----------
    n_components : int, float, str or None, default=None
        The data is first reduced to this many principal components, or to those that hold this
        share of its variance, or by a rule as for `PCA`. There are never more sources than
        its rank.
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

    _method = "ica"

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

    def _warn(self, model: Any) -> None:
        count, found = self.n_components, list[Warning]()
        if not self.whiten and count is not None:
            found.append(UserWarning("Ignoring n_components with whiten=False."))
        elif isinstance(count, Integral) and count > self.n_components_:
            message = f"n_components is too large: it will be set to {self.n_components_}"
            found.append(UserWarning(f"{message}, the rank of the data."))
        found += [_NotConverged(*warning.args) for warning in model.warnings]
        if doubt := model.caveat():
            found.append(SeparationWarning(doubt))
        for warning in found:
            warn(warning)

    def _set_fitted(self, model: Any) -> None:
        super()._set_fitted(model)
        self.components_, self.mixing_, self.n_iter_ = model.unmixing, model.mixing, model.steps
        self.kurtosis_, self.gaussian_sources_ = model.kurtosis, np.array(model.gaussian, int)
        self._set("mean_", model.preprocessing.mean)
        self._set("whitening_", model.whitening)

    def _model(self) -> Any:
        """Following any edit of the matrices or of the mean."""
        model, mean = super()._model(), vars(self).get("mean_")
        if mean is not model.preprocessing.mean:
            model = replace(model, preprocessing=replace(model.preprocessing, mean=mean))
        if self.components_ is not model.unmixing or self.mixing_ is not model.mixing:
            model = replace(model, unmixing=self.components_, mixing=self.mixing_)
        return model

    def transform(self, X: Any, copy: bool = True) -> Any:
        """The sources of each row. Dataframe columns are matched by name. ``copy`` is ignored."""
        return super().transform(X)

    def inverse_transform(self, X: Any, copy: bool = True) -> Any:
        """Mix sources back into the original units. ``copy`` is ignored."""
        return super().inverse_transform(X)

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
        model, rows = self._model(), self._checked_rows(X, lazy=True)
        words = map(str, drop if isinstance(drop, Iterable) else [drop])
        dropped = chosen_scores(words, model.score_names(), "drop")
        projection = model.projection(rows.profile)
        return model.reconstruction_without(projection, rows.profile, dropped).of_rows(rows)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)
