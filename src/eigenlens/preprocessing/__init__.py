"""Everything between the user's values and the matrix that is decomposed."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from eigenlens.arrays import Array
from eigenlens.data.affine import Affine, Residuals
from eigenlens.data.blocks.observed import CellReader
from eigenlens.data.digits import difference
from eigenlens.data.profile import Profile
from eigenlens.data.standardize import Scaling, Standardized


@dataclass(frozen=True, slots=True)
class Preprocessing:
    """The map `x -> (x - mean) / scale` that a fit learned, with how it counted and read cells.

    A model works in the units that this map gives, and leaves the original units to it.
    """

    mean: Array | None = None
    """None where the columns are not centred."""
    scale: Array | None = None
    mean_remainder: Array | None = None
    """The digits of the mean that float64 cannot hold, for data that has them."""
    ddof: float = 1.0
    """Variances divide by the rows' total weight less this."""
    unstored_missing: bool = False
    """Whether the cells that a sparse matrix does not store are gaps, rather than zeros."""

    @classmethod
    def of(cls, data: Standardized, scaling: Scaling) -> Preprocessing:
        """The mean and the scale that `scaling` gives on this data."""
        mean, remainder = (data.moments.mean, data.mean_remainder) if data.centred else (None, None)
        return cls(mean, data.scale, remainder, scaling.ddof, scaling.unstored_missing)

    @property
    def centres(self) -> bool:
        return self.mean is not None

    @property
    def scales(self) -> bool:
        return self.scale is not None

    @property
    def scaling(self) -> Scaling:
        """What to ask for, to have other rows treated in the same way."""
        return Scaling(self.centres, self.scales, self.ddof, self.unstored_missing)

    @property
    def without_scale(self) -> Preprocessing:
        """For matrices that are in the original units already."""
        return self if self.scale is None else replace(self, scale=None)

    def apply(self, values: Array) -> Array:
        """A few dense rows, centred and scaled."""
        if self.mean is not None:
            values = difference(values, self.mean)
        if self.mean_remainder is not None:
            values = values - self.mean_remainder
        return self.scale_differences(values)

    def invert(self, values: Array) -> Array:
        """A few centred and scaled rows in the original units."""
        values = self.unscale_differences(values)
        return values if self.mean is None else values + self.mean

    def scale_differences(self, differences: Array) -> Array:
        """Differences in the original units, as differences in the scaled ones."""
        return differences if self.scale is None else differences / self.scale

    def unscale_differences(self, differences: Array) -> Array:
        """The inverse of `scale_differences`."""
        return differences if self.scale is None else differences * self.scale

    def projection(
        self, profile: Profile, directions: Array, spreads: Array, double: bool = False
    ) -> Affine:
        """From rows to their dot products with `directions`, which are rows in the scaled units.

        `spreads` are the standard deviations expected of the results.
        """
        matrix = self.scale_differences(directions).T
        offset = None if self.mean_remainder is None else -self.mean_remainder @ matrix
        return Affine.of(
            profile, matrix, centre=self.mean, spreads=spreads, offset=offset, double=double
        )

    def reconstruction(self, profile: Profile, directions: Array) -> Affine:
        """From coefficients of `directions` to rows in the original units."""
        return Affine.of(profile, self.unscale_differences(directions), offset=self.mean)

    def residuals(self, projection: Affine, axes: Array, close: Array) -> Residuals:
        """From rows to their scores and their squared distances from orthonormal `axes`.

        `close` marks the columns that the axes explain almost whole, whose residuals could cancel.
        """
        reading = self.cell_reader(axes.shape[1])
        return Residuals(
            projection, reading.centre, reading.factors, axes, close, self.mean_remainder
        )

    def cell_reader(self, width: int, unit: float = 1.0) -> CellReader:
        """For rows with gaps: their observed cells, centred, scaled and divided by `unit`."""
        factors = self.scale_differences(np.full(width, 1 / unit))
        centre = np.zeros(width) if self.mean is None else self.mean
        offset = None if self.mean_remainder is None else self.mean_remainder * factors
        return CellReader(centre, factors, self.unstored_missing, offset)
