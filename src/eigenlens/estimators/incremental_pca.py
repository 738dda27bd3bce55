"""`IncrementalPCA`."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from eigenlens.data.containers import as_rows, budget_of
from eigenlens.data.names import positions
from eigenlens.data.rows import Rows
from eigenlens.data.standardize import Scaling
from eigenlens.data.summary import Summary
from eigenlens.errors import InputError, InputTypeError
from eigenlens.estimators import parameters
from eigenlens.estimators.pca import PCA
from eigenlens.methods.incremental import Incremental
from eigenlens.methods.model import Model
from eigenlens.methods.settings import Settings

_SOLVED = frozenset(
    ("components_", "explained_variance_", "explained_variance_ratio_", "singular_values_")
) | {"mean_", "scale_", "noise_variance_", "certificate_", "n_components_"}


def _all_zero(weights: Any) -> bool:
    return isinstance(weights, np.ndarray | list) and len(weights) > 0 and not np.any(weights)


class IncrementalPCA(PCA):
    """PCA of data that comes in batches, equal to `PCA` of all of it in any order.

    A batch only updates a summary of at most about d x d numbers. The eigenproblem is solved
    when a result is read.

    Parameters
    ----------
    n_components : int, float, "auto", "elbow", "mle" or None, default None
        As for `PCA`. A count may exceed the rows seen so far. A count or a share makes large
        batches several times faster than None does.
    whiten, scale, ddof
        As for `PCA`.
    copy, batch_size
        Taken for scikit-learn's sake. They have no effect on the result, or on the input.

    Attributes
    ----------
    n_samples_seen_ : int
    var_ : ndarray of shape (n_features,)
        Each column's variance, with ``ddof=0``.

    The others are those of `PCA`.

    Examples
    --------
    >>> from eigenlens import IncrementalPCA
    >>> north = IncrementalPCA(1).partial_fit([[4, 0]]).partial_fit([[0, 1]])
    >>> south = IncrementalPCA(1).partial_fit([[-4, 0], [0, -1]])
    >>> north.merge(south).explained_variance_.round(3)
    array([10.667])
    """

    __metadata_request__partial_fit: ClassVar = {"sample_weight": False, "check_input": False}

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        whiten: bool = False,
        copy: bool = True,
        batch_size: int | None = None,
        scale: bool = False,
        ddof: float = 1,
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.copy = copy
        self.batch_size = batch_size
        self.scale = scale
        self.ddof = ddof

    def _settings(self) -> Settings:
        parameters.flag("copy", self.copy)
        parameters.flag("whiten", self.whiten)
        if self.batch_size is not None:
            parameters.whole("batch_size", self.batch_size, 1, "None or ")
        scale = parameters.flag("scale", self.scale)
        return Settings(Scaling(True, scale, parameters.not_negative("ddof", self.ddof)))

    def _method(self) -> Incremental:
        return Incremental(self.n_components, self._settings().scaling)

    def _fit(self, X: Any, sample_weight: Any) -> Rows:
        method = self._method()
        with budget_of(X):
            rows = as_rows(X, sample_weight)
            model, summary = method.fit(rows)
        self._resume(model.describing(X), summary)
        return rows

    def _resume(self, model: Model, summary: Summary | None) -> None:
        self._adopt(model)
        self._hold(summary, model.n_samples)

    def _saved_state(self) -> Summary | None:
        return self._summary

    def _hold(self, summary: Summary | None, n_rows: int) -> None:
        self._summary = summary
        self.n_samples_seen_ = self.n_samples_ = n_rows
        self.batch_size_ = self.batch_size or 5 * self.n_features_in_
        if summary is None:
            self.__dict__.pop("var_", None)
        else:
            self.var_ = summary.moments.squares / summary.moments.weight

    def _advance(self, summary: Summary) -> Self:
        for name in _SOLVED:
            self.__dict__.pop(name, None)
        self._hold(summary, summary.n_rows)
        return self

    def _state(self) -> Summary:
        check_is_fitted(self)
        if self._summary is None:
            raise InputError(
                "This model was fitted in several passes, because neither its rows nor their "
                "cross products fit in memory, and so it cannot be continued. Fit it again."
            )
        return self._summary

    def partial_fit(
        self, X: Any, y: Any = None, check_input: bool = True, sample_weight: Any = None
    ) -> Self:
        """Take in one more batch, of any number of rows. A refused batch changes nothing.

        Parameters
        ----------
        X : array-like, sparse matrix or dataframe of shape (n_samples, n_features)
        y, check_input : ignored
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        method = self._method()
        with budget_of(X):
            if "_summary" in vars(self):
                state = self._state()
                if _all_zero(sample_weight):
                    self._like_training(X)
                    return self
                return self._advance(method.extended(state, self._like_training(X, sample_weight)))
            rows = as_rows(X, sample_weight)
            summary = method.extended(None, rows)
        self._name(rows.profile.n_columns, rows.profile.names, Model.description_of(X))
        return self._advance(summary)

    def merge(self, other: IncrementalPCA) -> Self:
        """Take in every row that another model has seen. That model is left as it is.

        Parameters
        ----------
        other : IncrementalPCA
            Fitted on the same columns, which are matched by name if both have names.

        Returns
        -------
        self
        """
        if not isinstance(other, IncrementalPCA):
            raise InputTypeError(f"merge takes an IncrementalPCA, not a {type(other).__name__}.")
        if "_summary" not in vars(other):  # An empty shard.
            return self
        method, theirs, given = self._method(), other._state(), other._names()
        if "_summary" not in vars(self):
            summary = method.merged(None, theirs)
            self._name(theirs.width, given, other._description())
            return self._advance(summary)
        ours, names = self._state(), self._names()
        if theirs.width != ours.width:
            raise InputError(
                f"The other model has {theirs.width} features, and this one has {ours.width}."
            )
        if names and given and names != given:
            theirs = theirs.reordered(positions(given, names, "This model"))
        elif self._numbers and other._numbers and set(self._numbers) == set(other._numbers):
            place = {number: at for at, number in enumerate(other._numbers)}
            theirs = theirs.reordered([place[number] for number in self._numbers])
        return self._advance(method.merged(ours, theirs))

    def _require_fitted(self) -> None:
        if "certificate_" not in vars(self):
            edits = {name: value for name, value in vars(self).items() if name in _SOLVED}
            model = self._method().solve(self._state(), self._names())
            self._adopt(model.described(self._description()))
            self.__dict__.update(edits)

    def __getattr__(self, name: str) -> Any:
        if name not in _SOLVED or vars(self).get("_summary") is None:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        self._require_fitted()
        return vars(self)[name]
