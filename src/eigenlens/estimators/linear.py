"""What every estimator of a linear subspace shares."""

from __future__ import annotations

import operator
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from eigenlens.data.inputs.containers import as_rows
from eigenlens.data.rows import Rows
from eigenlens.estimators.base import Estimator
from eigenlens.linalg.certificate import Certificate
from eigenlens.methods.pca.plan import Route, plan
from eigenlens.model.fingerprint import Fingerprint
from eigenlens.model.linear import LinearModel
from eigenlens.preprocessing import Preprocessing

_EDITABLE = (
    "components_",
    "explained_variance_",
    "mean_",
    "scale_",
    "noise_variance_",
    "feature_names_in_",
    "item_shape_",
)


class LinearEstimator(Estimator):
    """Its model is a `LinearModel`, which follows any edit of the public attributes."""

    # Weights routed through a pipeline pass by unless asked for, as they pass scikit-learn's PCA.
    __metadata_request__fit: ClassVar = {"sample_weight": False}

    def _fit_input(self, data: Any) -> Any:
        return data

    def _set_fitted(self, model: Any) -> None:
        super()._set_fitted(model)
        self.components_, self.singular_values_ = model.axes, model.singular_values
        if model.preprocessing.centres:
            self.mean_, self.noise_variance_ = model.preprocessing.mean, model.noise_variance
        self._as_fitted = tuple(map(vars(self).get, _EDITABLE))

    def _model(self) -> Any:
        now = vars(self)
        if "components_" not in now:
            check_is_fitted(self, "components_")
        if "_fitted" in now and all(map(operator.is_, map(now.get, _EDITABLE), self._as_fitted)):
            return self._fitted
        (count, width), model = self.components_.shape, now.get("_fitted") or _by_hand()
        learned = replace(model.preprocessing, mean=now.get("mean_"), scale=now.get("scale_"))
        variances, left = model.variances, model.discarded_variance
        if learned.centres:  # Otherwise the explained variances are not the eigenvalues.
            variances, left = (
                self.explained_variance_,
                now.get("noise_variance_", 0) * (width - count),
            )
        names = tuple(now["feature_names_in_"]) if "feature_names_in_" in now else None
        return replace(
            model,
            axes=self.components_,
            preprocessing=learned,
            variances=variances[:count],
            discarded_variance=left,
            schema=replace(model.schema, columns=names, item_shape=now.get("item_shape_")),
        )

    @property
    def _whitens(self) -> bool:
        return bool(getattr(self, "whiten", False))

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def plan(self, X: Any, sample_weight: Any = None) -> Route:
        """The route that `fit` would take first, without fitting.

        Parameters
        ----------
        X : array-like, sparse matrix, dataframe or Source of shape (n_samples, n_features)
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        Route
            Its ``solver`` and ``reason`` say which route, and why.

        Examples
        --------
        >>> import numpy as np
        >>> from eigenlens import PCA
        >>> PCA(5).plan(np.empty((100, 10_000))).solver
        'gram'
        """
        rows, options = as_rows(X, sample_weight), self._options()
        keep = options.selection(rows.profile)
        return next(plan(rows.without_zero_weights().profile, keep, options.settings))

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the components of X, which is never modified.

        Parameters
        ----------
        X : array-like, sparse matrix, dataframe or Source of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            How much each row counts. Whole numbers give the components of repeated rows, and a
            row of weight 0 is not read. For a rule such as "auto", a row is one observation
            unless the weights are `Frequencies`. A pandas series is matched by its index.

        Returns
        -------
        self
        """
        self._fit(X, sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return exactly what ``transform(X)`` would."""
        return self._project(self._fit(X, sample_weight))

    def _project(self, rows: Rows) -> Any:
        return self._model().projection(rows.profile, self._whitens).of_rows(rows)

    def inverse_transform(self, X: Any) -> Any:
        """Map scores back to the original units, undoing whitening, scaling and centring.

        Parameters
        ----------
        X : array-like or dataframe of shape (n_samples, n_components)

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        model, scores = self._model(), self._as_scores(X)
        return model.reconstruction(scores.profile, self._whitens).of_rows(scores)


def _by_hand() -> LinearModel:
    """What is known of an estimator whose attributes were set without a fit."""
    nothing = np.empty(0)
    return LinearModel(
        preprocessing=Preprocessing(ddof=0),
        axes=nothing,
        variances=nothing,
        discarded_variance=0.0,
        certificate=Certificate("none", ("it was set by hand",), 0, nothing, nothing, 0.0, False),
        fingerprint=Fingerprint(0, 1.0),
    )
