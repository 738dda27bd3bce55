"""The frozen result of a linear fit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eigenlens.arrays import DOUBLE, Array
from eigenlens.data.affine import Affine
from eigenlens.data.digits import difference
from eigenlens.data.profile import Profile
from eigenlens.data.rows import Rows


@dataclass(frozen=True, slots=True)
class Subspace:
    """Principal axes, and the centring and scaling that come before them."""

    mean: Array | None
    """None where the data is not centred. The variances are then mean squares about 0."""
    scale: Array | None
    axes: Array
    """Orthonormal rows, of shape (k, d)."""
    variances: Array
    discarded_variance: float
    """Kept apart from the total, in which it could drown."""
    names: tuple[str, ...] | None = None
    mean_remainder: Array | None = None
    """The digits of the mean that float64 cannot hold, for data that has them."""

    @property
    def total_variance(self) -> float:
        return float(self.variances.sum()) + self.discarded_variance

    @property
    def shares(self) -> Array:
        """Each component's share of the total variance; 0 where there is none to share."""
        return self.variances / (self.total_variance or 1.0)

    @property
    def noise_variance(self) -> float:
        """The mean variance of the d - k directions that were left out."""
        count, columns = self.axes.shape
        return self.discarded_variance / (columns - count) if count < columns else 0.0

    def without_nulls(self) -> Subspace:
        """Only the components that have any variance, with their axes in float64."""
        real = int(np.count_nonzero(self.variances))
        axes = self.axes[:real].astype(DOUBLE, copy=False)
        return replace(self, axes=axes, variances=self.variances[:real])

    def centred(self, values: Array) -> Array:
        """A few rows less the mean."""
        assert self.mean is not None
        centred = difference(values, self.mean)
        return centred if self.mean_remainder is None else centred - self.mean_remainder

    def projection(self, profile: Profile, whiten: bool = False, double: bool = False) -> Affine:
        """To scores, in the rows' precision unless `double`. Null components whiten to 0."""
        matrix, spreads = self.axes.T, np.sqrt(self.variances)
        if self.scale is not None:
            matrix = matrix / self.scale[:, None]
        if whiten:
            matrix = matrix / np.where(spreads > 0, spreads, np.inf)
            spreads = np.sign(spreads)
        offset = None if self.mean_remainder is None else -self.mean_remainder @ matrix
        return Affine.of(
            profile, matrix, centre=self.mean, spreads=spreads, offset=offset, double=double
        )

    def reconstruction(self, profile: Profile, whiten: bool = False) -> Affine:
        """From scores to the points, in the original units, that have them."""
        matrix = self.axes
        if whiten:
            matrix = matrix * np.sqrt(self.variances)[:, None]
        if self.scale is not None:
            matrix = matrix * self.scale
        return Affine.of(profile, matrix, offset=self.mean)

    def project(self, rows: Rows, whiten: bool = False) -> Any:
        return self.projection(rows.profile, whiten).of_rows(rows)

    def reconstruct(self, scores: Rows, whiten: bool = False) -> Any:
        return self.reconstruction(scores.profile, whiten).of_rows(scores)
