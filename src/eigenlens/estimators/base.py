"""What every estimator shares: the names of its input and of its scores."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from eigenlens.data.containers import as_rows
from eigenlens.data.faults import check_finite
from eigenlens.data.names import by_numbers, score_columns
from eigenlens.data.rows import ResidentRows, Rows
from eigenlens.errors import InputError
from eigenlens.methods.model import Description, Fitted


class Estimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):
    """A scikit-learn transformer whose fitted state is a `Fitted` model."""

    @abstractmethod
    def _model(self) -> Fitted:
        """The fitted state, as `_adopt` takes it."""

    @abstractmethod
    def _adopt(self, model: Any) -> None:
        """Set the fitted attributes."""

    def _saved_state(self) -> Any:
        """What the model file holds beside the model, such as what training goes on from."""
        return None

    def _resume(self, model: Any, state: Any, /) -> None:
        """`_adopt`, with the `_saved_state`."""
        self._adopt(model)

    def _prepared(self, data: Any) -> Any:
        """The data in a form that `as_rows` takes."""
        return data

    def _name(self, width: int, columns: tuple[str, ...] | None, description: Description) -> None:
        """Set the attributes that describe the input."""
        self.n_features_in_ = width
        self._labels, self.item_shape_, self._numbers = description
        if columns is not None:
            self.feature_names_in_ = np.array(columns, dtype=object)
        elif "feature_names_in_" in vars(self):
            del self.feature_names_in_

    def _description(self) -> Description:
        return self._labels, self.item_shape_, self._numbers

    def _names(self) -> tuple[str, ...] | None:
        names = vars(self).get("feature_names_in_")
        return None if names is None else tuple(names)

    def _like_training(
        self, X: Any, sample_weight: Any = None, lazy: bool = False, width: int | None = None
    ) -> Rows:
        names, width = vars(self).get("feature_names_in_"), width or self.n_features_in_
        if numbers := vars(self).get("_numbers"):
            X = by_numbers(X, numbers)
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
            warnings.warn(
                f"X has feature names, but {estimator} was fitted without feature names"
                if names is None
                else f"X does not have valid feature names, but {estimator} was fitted with "
                "feature names",
                stacklevel=5,
            )
        return rows

    def _as_scores(self, X: Any) -> Rows:
        """Scores as `transform` gives them, with named columns put in their order."""
        scores = as_rows(X, lazy=True)
        if given := scores.profile.names:
            own = list(self.get_feature_names_out())
            names = own if set(own) <= set(given) else score_columns(given, len(own))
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
