"""What every estimator of a linear subspace shares."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, ClassVar, Self

from sklearn.utils.validation import check_is_fitted

from eigenlens.data.containers import as_rows, budget_of
from eigenlens.data.profile import Profile
from eigenlens.data.rows import Rows
from eigenlens.data.standardize import Scaling
from eigenlens.estimators import parameters
from eigenlens.estimators.base import Estimator
from eigenlens.methods.model import Model
from eigenlens.methods.pca import Fit, fit_pca
from eigenlens.methods.plan import Route, plan
from eigenlens.methods.settings import SOLVERS, Keep, Settings, seed_of
from eigenlens.methods.subspace import Subspace


class SubspaceEstimator(Estimator):
    """Fits by `fit_pca`, and transforms by the `Subspace` that its attributes describe."""

    # Weights routed through a pipeline pass by unless asked for, as they pass scikit-learn's PCA.
    __metadata_request__fit: ClassVar = {"sample_weight": False}

    @abstractmethod
    def _settings(self) -> Settings:
        """The checked parameters."""

    @abstractmethod
    def _subspace(self) -> Subspace:
        """Built from the public attributes, so that a user's edit of them takes effect."""

    def _whitens(self) -> bool:
        return False

    def _checked(self, centre: bool, solver: str, steps: str) -> Settings:
        """Settings from the shared parameters, and the two whose names differ."""
        parameters.choice(
            "power_iteration_normalizer",
            self.power_iteration_normalizer,
            ("auto", "QR", "LU", "none"),
        )
        scale, ddof = (
            parameters.flag("scale", self.scale),
            parameters.not_negative("ddof", self.ddof),
        )
        return Settings(
            Scaling(centre, scale, ddof),
            parameters.choice(solver, getattr(self, solver), SOLVERS),
            parameters.not_negative("tol", self.tol),
            parameters.steps(steps, getattr(self, steps)),
            parameters.whole("n_oversamples", self.n_oversamples, 1),
            seed_of(self.random_state),
        )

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
        rows = as_rows(X, sample_weight)
        keep = self._keep(rows.profile)
        return next(plan(rows.without_zero_weights().profile, keep, self._settings()))

    def _keep(self, profile: Profile) -> Keep:
        return Keep.of(self.n_components, profile)

    def _fit(self, X: Any, sample_weight: Any) -> Rows:
        settings = self._settings()
        with budget_of(X):
            rows = as_rows(X, sample_weight)
            fit = fit_pca(rows, self._keep(rows.profile), settings)
        self._adopt(self._model_of(fit).describing(X))
        return rows

    def _model_of(self, fit: Fit) -> Model:
        return Model.of(fit)

    def _adopt(self, model: Model) -> None:
        """Set the fitted attributes."""
        self.components_ = model.components
        self.explained_variance_ = model.explained_variance
        self.explained_variance_ratio_ = model.explained_variance_ratio
        self.singular_values_ = model.singular_values
        self.scale_ = model.scale
        self.certificate_ = model.certificate
        self.n_components_, width = model.components.shape
        self.n_samples_, self._weight = model.n_samples, model.weight
        self._name(width, model.columns, model.description)

    def _model(self) -> Model:
        """The fitted attributes, as `_adopt` takes them."""
        self._require_fitted()
        subspace, fitted = self._subspace(), vars(self)
        return Model(
            self.components_,
            self.explained_variance_,
            self.explained_variance_ratio_,
            self.singular_values_,
            subspace.mean,
            subspace.scale,
            fitted.get("noise_variance_", 0.0),
            weight=fitted.get("_weight"),
            mean_remainder=subspace.mean_remainder,
            n_samples=self.n_samples_,
            certificate=self.certificate_,
            columns=self._names(),
            labels=self._labels,
            item_shape=self.item_shape_,
            numbers=self._numbers,
        )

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
        """Fit, and return exactly what ``transform(X)`` would.

        Parameters
        ----------
        X : array-like, sparse matrix, dataframe or Source of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        return self._project(self._fit(X, sample_weight))

    def transform(self, X: Any) -> Any:
        """Project X on the components. Dataframe columns are matched by name.

        Parameters
        ----------
        X : array-like, sparse matrix, dataframe or Source of shape (n_samples, n_features)

        Returns
        -------
        array of shape (n_samples, n_components)
            float32 for float32 and float16 input, and float64 otherwise. It is lazy for a Dask
            collection, on X's device for an Array API array, and else a NumPy array.
        """
        return self._project(self._rows_like_training(X, lazy=True))

    def _project(self, rows: Rows) -> Any:
        return self._subspace().project(rows, self._whitens())

    def inverse_transform(self, X: Any) -> Any:
        """Map scores back to the original units, undoing whitening, scaling and centring.

        Parameters
        ----------
        X : array-like or dataframe of shape (n_samples, n_components)

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        self._require_fitted()
        return self._subspace().reconstruct(self._as_scores(X), self._whitens())

    def _require_fitted(self) -> None:
        if "components_" not in vars(self):
            check_is_fitted(self)

    def _rows_like_training(self, X: Any, sample_weight: Any = None, lazy: bool = False) -> Rows:
        self._require_fitted()
        return self._like_training(X, sample_weight, lazy, self.components_.shape[1])

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)
