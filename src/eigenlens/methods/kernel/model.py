"""Everything that is kept of a kernel fit."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigenlens.arrays import Array, column_squares, result_dtype
from eigenlens.data.affine import Affine
from eigenlens.data.containers import as_rows
from eigenlens.data.derived import runs_of
from eigenlens.data.matrices import is_dense
from eigenlens.data.moments import moments_of
from eigenlens.data.profile import Profile
from eigenlens.data.rowmap import RowMap
from eigenlens.errors import InputError
from eigenlens.methods.kernel.expansion import Expansion, KernelProjection
from eigenlens.methods.kernel.functions import TILE, Kernel
from eigenlens.methods.kernel.preimage import Fading, FixedPoint
from eigenlens.methods.kernel.regression import Learned, Regression
from eigenlens.methods.model import WEIGHTS, Fitted
from eigenlens.methods.subspace import Subspace


@dataclass
class KernelModel(Fitted):
    """Eigenpairs of a centred kernel matrix, and the components that they stand for."""

    kernel: Kernel
    eigenvalues: Array
    explained_variance_ratio: Array
    eigenvectors: Array | None
    """A row for each training row. Landmarks give none."""
    components: Subspace | Expansion
    """The linear kernel's are ordinary axes."""

    @property
    def explained_variance(self) -> Array:
        """The variance of each component's scores."""
        return self.eigenvalues / max(self.n_samples - 1, 1)

    def variances(self) -> tuple[Array, Array]:
        return self.explained_variance, self.explained_variance_ratio

    def patterns(self) -> tuple[Array, str]:
        if isinstance(self.components, Subspace):
            return self.components.axes, WEIGHTS
        if self.components.rows is None:
            raise InputError("A precomputed kernel has no variables to relate the components to.")
        among = " among the landmarks" * (self.eigenvectors is None)
        return self._correlations(), f"correlation with the scores{among}"

    def _correlations(self) -> Array:
        """Of each component's scores with each variable, over the rows that the model holds."""
        parts = self.components
        assert isinstance(parts, Expansion)
        rows = as_rows(parts.rows)
        moments, scores = moments_of(rows), parts.scores - parts.scores.mean(axis=0)
        shift = moments.mean * is_dense(parts.rows)
        products = np.zeros((len(shift), scores.shape[1]))
        for place, run in runs_of(parts.rows, TILE):
            products += (run - shift if is_dense(run) else run).T @ scores[place]
        lengths = np.sqrt(np.outer(column_squares(scores), moments.squares))
        correlations: Array = products.T / np.where(lengths > 0, lengths, np.inf)
        return correlations

    @property
    def mean(self) -> Array | None:
        return self.components.mean

    @property
    def scale(self) -> Array | None:
        return self.components.scale

    @property
    def shape(self) -> tuple[int, int]:
        parts = self.components
        if isinstance(parts, Subspace):
            return len(self.eigenvalues), parts.axes.shape[1]
        return len(self.eigenvalues), self.n_samples if parts.rows is None else parts.rows.shape[1]

    def projection(self, profile: Profile, whiten: bool = False) -> RowMap:
        parts = self.components
        if isinstance(parts, Subspace):
            return parts.projection(profile)
        if parts.rows is not None:
            return KernelProjection.of(parts, result_dtype(profile.dtype))
        spreads = np.sqrt(self.explained_variance)
        return Affine.of(profile, parts.coefficients, centre=parts.kernel_means, spreads=spreads)

    def reconstruction(self, profile: Profile, whiten: bool = False) -> RowMap:
        parts, dtype = self.components, result_dtype(profile.dtype)
        if isinstance(parts, Subspace):
            return parts.reconstruction(profile)
        if parts.rows is None:
            raise InputError("A precomputed kernel has no rows for scores to be mapped back to.")
        if self.kernel.name == "rbf":
            return FixedPoint(parts, self._fading, dtype)
        return Learned(self._regression, dtype)

    @cached_property
    def _fading(self) -> Fading:
        assert isinstance(self.components, Expansion)
        return Fading.of(self.components)

    @cached_property
    def _regression(self) -> Regression:
        assert isinstance(self.components, Expansion)
        with np.errstate(all="ignore"):
            return Regression.of(self.components)
