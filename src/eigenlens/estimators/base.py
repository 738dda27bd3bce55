"""What every estimator shares: fitting through the registry, and the names of its columns."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from eigenlens.arrays import Array
from eigenlens.data.faults import check_finite
from eigenlens.data.inputs.containers import as_rows, budget_of, is_on_device, on_host
from eigenlens.data.inputs.names import by_numbers, score_columns
from eigenlens.data.rows import ResidentRows, Rows
from eigenlens.errors import InputError, warn
from eigenlens.methods.registry import METHODS, score_stems
from eigenlens.model import Schema


class Estimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A scikit-learn transformer whose parameters are the options of one registered method."""

    _method: ClassVar[str]
    _fitted: Any

    def _options(self) -> Any:
        """The parameters, checked."""
        return METHODS[self._method].options_class.of(self)

    def _fit(self, X: Any, sample_weight: Any = None, **targets: Any) -> Rows:
        """Returns the training rows."""
        options = self._options()
        with budget_of(X):
            rows = as_rows(self._fit_input(X), sample_weight)
            model = METHODS[self._method].fit_model(rows, options, X, **targets)
        self._set_fitted(model)
        self._warn(model)
        return rows

    def _fit_input(self, data: Any) -> Any:
        """The data in a form that the method takes."""
        return on_host(data)

    def _warn(self, model: Any) -> None:
        model.warn()

    def _set_fitted(self, model: Any) -> None:
        """Set the fitted attributes."""
        self._fitted = model
        self.explained_variance_, self.explained_variance_ratio_ = model.explained()
        self.scale_, self.certificate_ = model.preprocessing.scale, model.certificate
        self.n_components_, width = model.shape
        self.n_samples_ = model.n_samples
        self._set_names(width, model.schema)

    def _set_names(self, width: int, schema: Schema) -> None:
        """Set the attributes that describe the input."""
        self.n_features_in_, self.item_shape_, self._schema = width, schema.item_shape, schema
        self._set("feature_names_in_", schema.columns and np.array(schema.columns, dtype=object))

    def _set(self, name: str, value: object) -> None:
        """Set an attribute that is absent where it would be None."""
        if value is None:
            self.__dict__.pop(name, None)
        else:
            setattr(self, name, value)

    def _model(self) -> Any:
        """The fitted `Model`."""
        if "_fitted" not in vars(self):
            check_is_fitted(self, "_fitted")
        return self._fitted

    def _chart_input(self, data: Any) -> Any:
        """Data for a chart, in a form that `as_rows` takes."""
        return data

    def _predictions(self, data: Any) -> dict[str, Array] | None:
        """Labels that the model gives to rows, for a report to colour them by."""
        return None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of X, which is never modified.

        Parameters
        ----------
        X : array-like, sparse matrix, dataframe or Source of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and return what ``transform(X)`` would."""
        rows = self._fit(X)
        return self._project(as_rows(X) if is_on_device(X) else rows)

    def transform(self, X: Any) -> Any:
        """The scores of X on the components. Dataframe columns are matched by name.

        Parameters
        ----------
        X : array-like, sparse matrix, dataframe or Source of shape (n_samples, n_features)

        Returns
        -------
        array of shape (n_samples, n_components)
            float32 for float32 and float16 input, and float64 otherwise. It is lazy for a Dask
            collection. A linear map leaves an Array API array on its device.
        """
        return self._project(self._checked_rows(X, lazy=True))

    def _project(self, rows: Rows) -> Any:
        return self._model().projection(rows.profile).of_rows(rows)

    def inverse_transform(self, X: Any) -> Any:
        """Map scores back to rows in the original units.

        Parameters
        ----------
        X : array-like or dataframe of shape (n_samples, n_components)

        Returns
        -------
        array of shape (n_samples, n_features)
        """
        model, scores = self._model(), self._as_scores(X)
        return model.reconstruction(scores.profile).of_rows(scores)

    def _checked_rows(self, X: Any, sample_weight: Any = None, lazy: bool = False) -> Rows:
        """The rows of X, with the fitted columns in their order."""
        names, width = vars(self).get("feature_names_in_"), self._width()
        if (schema := vars(self).get("_schema")) is not None and schema.numbers:
            X = by_numbers(X, schema.numbers)
        rows = as_rows(X, sample_weight, names, lazy)
        profile, estimator = rows.profile, type(self).__name__
        if profile.n_columns != width:
            if isinstance(rows, ResidentRows) and self.__sklearn_tags__().input_tags.pairwise:
                check_finite(rows)  # scikit-learn's checks expect this fault to be named first.
            raise InputError(
                f"X has {profile.n_columns} features, but {estimator} is expecting "
                f"{width} features as input. Pass the columns that were fitted."
            )
        if (names is None) != (profile.names is None):
            # The wording is scikit-learn's, so that existing warning filters still match.
            if names is None:
                message = f"X has feature names, but {estimator} was fitted without"
            else:
                message = f"X does not have valid feature names, but {estimator} was fitted with"
            warn(UserWarning(f"{message} feature names"))
        return rows

    def _width(self) -> int:
        """The number of columns that the model takes."""
        return int(self._model().shape[1])

    @property
    def _n_features_out(self) -> int:
        return int(self.n_components_)

    def _as_scores(self, X: Any) -> Rows:
        """Scores as `transform` gives them, with named columns put in their order."""
        scores = as_rows(X, lazy=True)
        if given := scores.profile.names:
            own = list(self.get_feature_names_out())
            names = (
                own
                if set(own) <= set(given)
                else score_columns(given, self._model().score_names(), score_stems())
            )
            if names and tuple(names) != given:
                scores = as_rows(X, columns=names, lazy=True)
        if scores.profile.n_columns != self._n_features_out:
            raise InputError(
                f"X has {scores.profile.n_columns} columns, but inverse_transform takes the scores "
                f"of {self._n_features_out} components, as transform returns them."
            )
        return scores

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
