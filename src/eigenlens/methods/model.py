"""Everything that is kept of a linear fit."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from eigenlens.arrays import Array, result_dtype
from eigenlens.data.source import Source
from eigenlens.linalg.certificate import Certificate
from eigenlens.methods.pca import Fit
from eigenlens.methods.subspace import Subspace


@dataclass(slots=True)  # Never changed, but freezing its many fields would slow small fits.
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
    def of(cls, fit: Fit) -> Model:
        subspace, profile = fit.subspace, fit.data.rows.profile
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
        )

    @staticmethod
    def description_of(data: object) -> tuple[tuple[str, ...], tuple[int, ...] | None]:
        """The labels and the item shape, which only data from a file has."""
        return (data.label_names, data.item_shape) if type(data) is Source else ((), None)

    def describing(self, data: object) -> Model:
        labels, item_shape = self.description_of(data)
        return replace(self, labels=labels, item_shape=item_shape) if labels or item_shape else self

    @property
    def subspace(self) -> Subspace:
        count, columns = self.components.shape
        discarded = self.noise_variance * (columns - count)
        return Subspace(
            self.mean, self.scale, self.components, self.explained_variance, discarded, self.columns
        )
