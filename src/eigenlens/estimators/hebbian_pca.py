"""The HebbianPCA estimator."""

from __future__ import annotations

from typing import Any, Self

from eigenlens.data.inputs.containers import as_rows, budget_of, on_host
from eigenlens.estimators.base import Estimator
from eigenlens.estimators.pca import PCA
from eigenlens.methods.hebbian.fit import resume_hebbian
from eigenlens.methods.pca.plan import Route
from eigenlens.methods.registry import METHODS
from eigenlens.model import Schema


class HebbianPCA(PCA):
    """Approximate PCA by a one-layer network, under Oja's rule for one node and Sanger's for more.

    It holds a few times d x k numbers, so it serves streams too wide for `IncrementalPCA`.

    Parameters
    ----------
    n_components : int or None, default=None
        The number of output nodes. None is 10, or the number of columns if that is less.
    learning_rate : "auto" or float, default="auto"
        "auto" sets each node's rate from its own output, at any scale of the data. A number is
        the fixed rate of Sanger's rule, on a batch's mean; divergence is an error.
    forgetting_factor : float, default=1.0
        Below 1, each row counts this much times the next, so that the network follows a drifting
        subspace with a memory of ``1 / (1 - forgetting_factor)`` rows, taken in order.
    n_passes : int or None, default=None
        How often `fit` presents the rows. None is 3, or more for data too short to give 150
        steps, or 1 with forgetting; and then more while a residual is above 0.03.
    batch_size : int or None, default=None
        About how many rows make one step. None lets it grow as the network settles.
    whiten, scale : bool, default=False
        As for `PCA`.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the first weights and the shuffling. None is a fixed seed.

    Attributes
    ----------
    explained_variance_ : ndarray of shape (n_components,)
        The mean of each node's squared output: measured in a last pass by `fit`, and a running
        mean after `partial_fit`.
    learning_curve_ : ndarray of shape (n_points, 2)
        The rows presented so far, and the share of variance that the nodes then captured.
    certificate_ : Certificate
        It says "approximate". Its residuals are measured by `fit`, and NaN after `partial_fit`.
    n_samples_seen_, n_steps_ : int

    The others are those of `PCA`.

    Examples
    --------
    >>> import numpy as np
    >>> from eigenlens import HebbianPCA
    >>> network = HebbianPCA(1)
    >>> for row in np.random.default_rng(0).normal(36, [1, 5, 1], (2000, 3)):
    ...     network = network.partial_fit([row])
    >>> network.components_.round(1) + 0
    array([[0., 1., 0.]])
    """

    _method = "hebbian"

    def __init__(
        self,
        n_components: int | None = None,
        *,
        learning_rate: float | str = "auto",
        forgetting_factor: float = 1.0,
        n_passes: int | None = None,
        batch_size: int | None = None,
        whiten: bool = False,
        scale: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.learning_rate = learning_rate
        self.forgetting_factor = forgetting_factor
        self.n_passes = n_passes
        self.batch_size = batch_size
        self.whiten = whiten
        self.scale = scale
        self.random_state = random_state

    def plan(self, X: Any, sample_weight: Any = None) -> Route:
        """The network is the only route."""
        count = self._options().nodes(as_rows(X, lazy=True).profile.n_columns)
        return Route("hebbian", "it was asked for by name", count, False)

    def _fit_input(self, data: Any) -> Any:
        return on_host(data)

    def _set_fitted(self, model: Any) -> None:
        super()._set_fitted(model)
        self.n_samples_seen_, self.n_steps_ = model.network.n_rows, model.network.steps
        self.learning_curve_ = model.learning_curve

    def fit(self, X: Any, y: Any = None) -> Self:  # type: ignore[override]
        """Train a new network on the rows of X, shuffled, and then measure it.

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

    def fit_transform(self, X: Any, y: Any = None) -> Any:  # type: ignore[override]
        """Fit, and return exactly what ``transform(X)`` would."""
        return Estimator.fit_transform(self, X)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn from one row or many, once each. A refused batch changes nothing.

        Parameters
        ----------
        X : array-like, sparse matrix or dataframe of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        options, before = self._options(), vars(self).get("_fitted")
        with budget_of(X):
            rows = as_rows(on_host(X)) if before is None else self._checked_rows(on_host(X))
            model = resume_hebbian(before, rows, options)
        schema = Schema.of(X, rows.profile) if before is None else before.schema
        self._set_fitted(METHODS[self._method].with_metadata(model, options, schema))
        return self
