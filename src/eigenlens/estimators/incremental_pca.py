"""`IncrementalPCA`."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from eigenlens.data.inputs.containers import as_rows, budget_of
from eigenlens.data.inputs.names import positions
from eigenlens.data.summary import ScatterSummary
from eigenlens.errors import InputError, InputTypeError
from eigenlens.estimators.pca import PCA
from eigenlens.methods.incremental import extended, merged, solve
from eigenlens.methods.registry import METHODS
from eigenlens.model import Schema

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

    _method = "incremental"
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

    def _set_fitted(self, model: Any) -> None:
        super()._set_fitted(model)
        self._hold(model.summary, model.n_samples)

    def _hold(self, summary: ScatterSummary | None, n_rows: int) -> None:
        self._summary = summary
        self.n_samples_seen_ = self.n_samples_ = n_rows
        self.batch_size_ = self.batch_size or 5 * self.n_features_in_
        self._set("var_", summary and summary.moments.squares / summary.moments.weight)

    def _advance(self, summary: ScatterSummary) -> Self:
        for name in (*_SOLVED, "_fitted"):
            self.__dict__.pop(name, None)
        self._hold(summary, summary.n_rows)
        return self

    def _state(self) -> ScatterSummary:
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
        options = self._options()
        with budget_of(X):
            if "_summary" in vars(self):
                state = self._state()
                if _all_zero(sample_weight):
                    self._checked_rows(X)
                    return self
                return self._advance(extended(state, self._checked_rows(X, sample_weight), options))
            rows = as_rows(X, sample_weight)
            summary = extended(None, rows, options)
        self._set_names(rows.profile.n_columns, Schema.of(X, rows.profile))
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
        options, theirs, given = self._options(), other._state(), other._schema
        if "_summary" not in vars(self):
            summary = merged(None, theirs, options)
            self._set_names(theirs.width, given)
            return self._advance(summary)
        ours, own = self._state(), self._schema
        if theirs.width != ours.width:
            raise InputError(
                f"The other model has {theirs.width} features, and this one has {ours.width}."
            )
        if own.columns and given.columns and own.columns != given.columns:
            theirs = theirs.reordered(positions(given.columns, own.columns, "This model"))
        elif own.numbers and given.numbers and set(own.numbers) == set(given.numbers):
            place = {number: at for at, number in enumerate(given.numbers)}
            theirs = theirs.reordered([place[number] for number in own.numbers])
        return self._advance(merged(ours, theirs, options))

    def _width(self) -> int:
        """Known without solving."""
        return self.n_features_in_ if "_summary" in vars(self) else super()._width()

    def _model(self) -> Any:
        if "_fitted" not in vars(self) and "_summary" in vars(self):
            edits = {name: value for name, value in vars(self).items() if name in _SOLVED}
            options = self._options()
            model = solve(self._state(), options).warn()
            self._set_fitted(METHODS[self._method].with_metadata(model, options, self._schema))
            self.__dict__.update(edits)
        return super()._model()

    def __getattr__(self, name: str) -> Any:
        if name not in _SOLVED or vars(self).get("_summary") is None:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        self._model()
        return vars(self)[name]
