"""The ProbabilisticPCA estimator."""

from dataclasses import replace
from typing import Any

import numpy as np

from eigenlens.arrays import DOUBLE, Array
from eigenlens.data.blocks.observed import has_gaps
from eigenlens.data.inputs.containers import as_rows, with_nan
from eigenlens.data.inputs.names import by_numbers, positions
from eigenlens.data.rows import ResidentRows, Rows
from eigenlens.errors import InputError
from eigenlens.estimators.pca import PCA
from eigenlens.methods.pca.plan import Route
from eigenlens.methods.ppca import MOST_STEPS
from eigenlens.model import gaussian, parameters
from eigenlens.model.inference import AroundGaps, Inference
from eigenlens.model.parameters import seed_of


class ProbabilisticPCA(PCA):
    """PCA as the model ``x = Wz + μ + ε``, which fits around missing values and fills them in.

    NaN, null and masked cells are missing. On complete data it equals `PCA`.

    Parameters
    ----------
    n_components : int, float, str or None, default="likelihood"
        A count; a share of variance between 0 and 1; "likelihood" for as many as help to predict
        a cell, by a penalised likelihood, and at most 50; "auto" or "elbow" as for `PCA`; or None
        for all, which is a full covariance and needs many more rows than columns.
    scale : bool, default=False
        Divide each column by its standard deviation under the fitted model, gaps included, so that
        the variances add up to the number of columns.
    whiten : bool, default=False
        Divide the scores by their standard deviations.
    ddof : float, default=1
        The variances of greatest likelihood are multiplied by ``n / (n - ddof)``, to match `PCA`.
        0 leaves them as they are.
    unstored : {"zero", "missing"}, default="zero"
        What the cells that a sparse matrix does not store are. "missing" suits ratings, and makes
        the cost follow the stored entries. A stored 0 is a value either way.
    solver : {"auto", "em"}, default="auto"
        "auto" takes the closed form where there are no gaps.
    tol : float, default=0.0
        EM stops when a step would change no component by more than this share of its size. 0
        means 1e-6, or 1e-4 for float32 and float16 input.
    max_iter : int, default=1000
        After this many steps it stops with an `AccuracyWarning`.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the PCA that EM starts from. None is a fixed seed.

    Attributes
    ----------
    log_likelihoods_ : ndarray of shape (n_iter_,)
        The total over the observed cells, before the ``ddof`` correction: at the start and after
        each step. The closed form has one value.
    n_iter_ : int
    n_missing_, n_empty_rows_ : int
        How many training cells were missing, and how many rows had no value at all.
    bounds_ : ndarray of shape (2, n_features)
        Each column's least and greatest observed value. None from a file that does not hold them.

    The others are those of `PCA`.

    Examples
    --------
    >>> from numpy import nan
    >>> from eigenlens import ProbabilisticPCA
    >>> table = [[1, 2], [2, 4], [3, nan], [nan, 8], [5, 10]]
    >>> ProbabilisticPCA(1).fit(table).impute(table).round(3)[2:]
    array([[ 3.,  6.],
           [ 4.,  8.],
           [ 5., 10.]])
    """

    _method = "ppca"

    def __init__(
        self,
        n_components: int | float | str | None = "likelihood",
        *,
        scale: bool = False,
        whiten: bool = False,
        ddof: float = 1,
        unstored: str = "zero",
        solver: str = "auto",
        tol: float = 0.0,
        max_iter: int = MOST_STEPS,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.whiten = whiten
        self.ddof = ddof
        self.unstored = unstored
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def plan(self, X: Any, sample_weight: Any = None) -> Route:
        """The route that `fit` would take first. It reads X once, to look for gaps."""
        rows, options = as_rows(with_nan(X), sample_weight), self._options()
        if options.solver == "em" or has_gaps(rows, options.unstored == "missing"):
            keep = options.selection(rows.profile)
            return Route("em", "it fits around gaps", 1 if keep.share else keep.count, False)
        return super().plan(X, sample_weight)

    def _fit_input(self, data: Any) -> Any:
        return with_nan(data)

    def _set_fitted(self, model: Any) -> None:
        super()._set_fitted(model)
        likelihood = model.likelihood
        self.log_likelihoods_, self.n_iter_ = likelihood.history, len(likelihood.history)
        self.n_missing_, self.n_empty_rows_ = likelihood.n_missing, likelihood.n_empty_rows
        self.bounds_ = likelihood.bounds

    def _model(self) -> Any:
        model = super()._model()
        if model.likelihood is None or self.bounds_ is model.likelihood.bounds:
            return model
        return replace(model, likelihood=replace(model.likelihood, bounds=self.bounds_))

    def _checked_rows(self, X: Any, sample_weight: Any = None, lazy: bool = False) -> Rows:
        return super()._checked_rows(with_nan(X), sample_weight, lazy)

    def _filler(self, clip: bool) -> Inference:
        bounds = self.bounds_ if parameters.flag("clip", clip) else None
        return Inference.of(self._model()).within(bounds)

    def _project(self, rows: Rows) -> Any:
        return AroundGaps.scores(self._model(), rows.profile, self.whiten).of_rows(rows)

    def _log_densities(self, rows: Rows) -> Array:
        model = self._model()
        if not has_gaps(rows, model.preprocessing.unstored_missing):
            return super()._log_densities(rows)
        inference = Inference.of(gaussian.with_density(model))
        densities = AroundGaps(inference, inference.log_densities, 1, DOUBLE).of_rows(rows)
        return np.asarray(densities)[:, 0]

    def impute(self, X: Any, return_std: bool = False, *, clip: bool = True) -> Any:
        """X with each gap replaced by its expectation given the rest of its row.

        Parameters
        ----------
        X : array-like, sparse matrix or dataframe of shape (n_samples, n_features)
        return_std : bool, default=False
            Also give each cell's standard deviation, which is 0 where it was observed.
        clip : bool, default=True
            Hold each fill within the values that its column had in training. False gives the
            expectation itself, which may be impossible, such as a negative count.

        Returns
        -------
        filled, and with ``return_std`` the deviations
            Dense, in the original units. A dataframe comes back as one of its own kind, with its
            index, its column order and its other columns. A Dask collection gives lazy arrays.
        """
        rows, inference = self._checked_rows(X, lazy=True), self._filler(clip)
        answers = [inference.filled, inference.deviations][: 1 + bool(return_std)]
        results = [AroundGaps.cellwise(inference, a, rows.profile).of_rows(rows) for a in answers]
        if isinstance(rows, ResidentRows) and hasattr(type(X), "columns"):
            from eigenlens.data.inputs.frames import filled_frame, is_frame

            if is_frame(X):
                names = rows.profile.names
                if (ordered := by_numbers(X, self._schema.numbers)) is not X:
                    names = tuple(map(str, ordered.columns))
                results = [filled_frame(X, names, part, i > 0) for i, part in enumerate(results)]
        return tuple(results) if return_std else results[0]

    def predict_cells(
        self, X: Any, rows: Any, columns: Any, return_std: bool = False, *, clip: bool = True
    ) -> Any:
        """The model's values for some cells, without forming the whole matrix.

        For a gap this is what `impute` gives. For an observed cell it is the value without noise.

        Parameters
        ----------
        X : array-like, sparse matrix or dataframe of shape (n_samples, n_features)
            What is known of each row. The rows need not be the training rows.
        rows, columns : array-like of int
            The cells' positions, which are broadcast against each other. Columns count in the
            fitted order, or may be names.
        return_std : bool, default=False
        clip : bool, default=True
            As for `impute`.

        Returns
        -------
        values, and with ``return_std`` the standard deviations, in the broadcast shape

        Examples
        --------
        >>> from scipy.sparse import csr_array
        >>> ratings = csr_array([[1, 2], [2, 4], [3, 0], [4, 8]])
        >>> model = ProbabilisticPCA(1, unstored="missing").fit(ratings)
        >>> model.predict_cells(ratings, [2], [1]).round(3)
        array([6.])
        """
        data, columns = self._checked_rows(X), np.asarray(columns)
        if columns.dtype.kind in "OUT" and (names := self._schema.columns) is not None:
            wanted, which = np.unique(columns.astype(str), return_inverse=True)
            columns = np.array(positions(names, wanted.tolist(), "predict_cells"), int)[which]
        at = _indices("rows", rows, data.profile.n_rows)
        try:
            at, columns = np.broadcast_arrays(at, _indices("columns", columns, self.n_features_in_))
        except ValueError as error:
            raise InputError(f"rows and columns do not pair up: {error}") from error
        order = np.argsort(at, axis=None, kind="stable")
        found = np.empty((at.size, 2))
        found[order] = self._filler(clip).cells(data, at.ravel()[order], columns.ravel()[order])
        means, deviations = (part.reshape(at.shape) for part in found.T)
        return (means, deviations) if return_std else means

    def posterior(self, X: Any) -> tuple[Any, Any]:
        """The distribution of each row's latent z, whose prior is standard normal.

        Column i of W is ``components_[i] * sqrt(explained_variance_[i] - noise_variance_)``.

        Parameters
        ----------
        X : array-like, sparse matrix or dataframe of shape (n_samples, n_features)

        Returns
        -------
        means : ndarray of shape (n_samples, n_components)
        covariances : ndarray of shape (n_samples, n_components, n_components)
        """
        rows, inference = self._checked_rows(X), Inference.of(self._model(), as_given=True)
        count = inference.latent.count
        moments = AroundGaps(inference, inference.moments, count * (count + 1), DOUBLE)
        found = np.asarray(moments.of_rows(rows))
        return found[:, :count], found[:, count:].reshape(len(found), count, count)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Array:
        """Draw new rows from the model, in the original units.

        Parameters
        ----------
        n_samples : int, default=1
        random_state : int, RandomState, Generator or None, default=None
            None gives other rows each time.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        rng = np.random.default_rng(None if random_state is None else seed_of(random_state))
        return gaussian.sample(self._model(), parameters.whole("n_samples", n_samples, 0), rng)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _indices(name: str, given: Any, limit: int) -> Array:
    indices = np.asarray(given)
    if indices.size and not (
        indices.dtype.kind in "iu" and 0 <= indices.min() <= indices.max() < limit
    ):
        raise InputError(f"{name} must hold whole numbers from 0 to {limit - 1:,}.")
    return indices.astype(np.int64, copy=False)
