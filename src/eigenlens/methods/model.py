"""Everything that is kept of a linear fit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from eigenlens.arrays import Array, result_dtype
from eigenlens.data.source import Source
from eigenlens.linalg.certificate import Certificate
from eigenlens.methods.pca import Fit
from eigenlens.methods.subspace import Subspace


@dataclass(frozen=True, slots=True)
class Model:
    """The state that an estimator, the command line and the model file hand to each other."""

    components: Array
    explained_variance: Array
    explained_variance_ratio: Array
    singular_values: Array
    mean: Array | None
    scale: Array | None
    noise_variance: float
    n_samples: int
    certificate: Certificate
    columns: tuple[str, ...] | None = None
    labels: tuple[str, ...] = ()
    """The columns that were carried along, and so are in new data too."""
    item_shape: tuple[int, ...] | None = None

    @classmethod
    def of(cls, fit: Fit, data: object) -> Model:
        """The model of `data`, which tells more of itself if it came from a file."""
        subspace, profile = fit.subspace, fit.data.rows.profile
        source = data if type(data) is Source else None
        return cls(
            subspace.axes.astype(result_dtype(profile.dtype), copy=False),
            subspace.variances,
            subspace.shares,
            np.sqrt(subspace.variances * fit.data.divisor),
            subspace.mean,
            subspace.scale,
            subspace.noise_variance,
            profile.n_rows,
            fit.certificate,
            profile.names,
            () if source is None or source.labels is None else tuple(source.labels.columns),
            None if source is None else source.item_shape,
        )

    @property
    def subspace(self) -> Subspace:
        count, columns = self.components.shape
        discarded = self.noise_variance * (columns - count)
        return Subspace(
            self.mean, self.scale, self.components, self.explained_variance, discarded, self.columns
        )
