"""Each column's count, mean and spread over its observed cells."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from eigenlens.arrays import DOUBLE, Array
from eigenlens.data.blocks import Block
from eigenlens.data.blocks.observed import CellReader, observed_sums
from eigenlens.data.faults import raise_for_nonfinite, raise_for_underflow, without_gaps
from eigenlens.data.rounding import ordinary_shares
from eigenlens.data.rows import Rows
from eigenlens.data.standardize import LARGEST_SQUARES, SMALLEST_SQUARES, Scaling
from eigenlens.errors import InputError


@dataclass(frozen=True)
class ObservedMoments:
    """All in the units of `reading`, in which the columns' mean variance is 1, or 0."""

    reading: CellReader
    scale: Array | None
    unit: float
    """What the scaled columns were divided by, to get there."""
    counts: Array
    """The weight of each column's observed cells."""
    variances: Array
    weight: float
    """That of the rows that have any value."""
    least_noise: float
    """A noise variance this small is rounding, and stands for 0."""
    n_missing: int
    n_empty_rows: int

    def only_whole_rows(self, rows: Rows) -> Rows | None:
        """The complete rows, if all the others are empty."""
        if self.n_missing != self.n_empty_rows * len(self.counts) or rows.profile.sparse:
            return None

        def first_column(block: Block, out: Array) -> None:
            out[:] = block.values[:, :1]

        return rows.subset(~np.isnan(rows.stack(first_column, 1, DOUBLE)[:, 0]))

    @classmethod
    def of(cls, rows: Rows, scaling: Scaling) -> ObservedMoments:
        """Two passes: the second is about the first one's means."""
        profile, width = rows.profile, rows.profile.n_columns
        reading = CellReader(np.zeros(width), np.ones(width), scaling.unstored_missing)
        (counts, sums, _), (weight, cells, empty) = observed_sums(rows, reading)
        if not counts.all():
            none = np.flatnonzero(counts == 0)
            others = f", nor have {len(none) - 1:,} more" if len(none) > 1 else ""
            raise InputError(f"{profile.column(int(none[0]))} has no values{others}. Leave it out.")
        if np.isfinite(sums).all():
            reading = replace(reading, centre=sums / counts)
            _, sums, squares = observed_sums(rows, reading)[0]
        if not np.isfinite(sums).all() or not squares.max() < LARGEST_SQUARES:
            raise_for_nonfinite(without_gaps(rows))
        if weight <= scaling.ddof:
            raise InputError(
                f"A variance with ddof={scaling.ddof:g} needs more than {scaling.ddof:g} sample "
                f"with values, and the data has {weight:g}. Give more rows."
            )
        offset = sums / counts
        variances = np.maximum(squares / counts - offset**2, 0)
        if (tiny := variances < SMALLEST_SQUARES).all() or (scaling.scale and tiny.any()):
            raise_for_underflow(without_gaps(rows), tiny)
        sizes = variances + reading.centre**2
        grains = profile.resolution**2 * sizes
        varies = variances > grains
        variances *= varies
        # Every column takes the same correction, so that ddof does not change the axes.
        spreads = np.sqrt(np.where(varies, variances * weight / (weight - scaling.ddof), 1))
        factors = 1 / spreads if scaling.scale else np.ones(width)
        unit = float(np.mean(variances * factors**2)) ** 0.5 or 1.0
        factors /= unit
        variances *= factors**2
        # One coarse column must not make the others' variance pass for rounding, nor one gross row.
        ordinary = ordinary_shares(rows, sizes)
        grains = (grains * ordinary * factors**2)[varies]
        rounding = min(float(grains.sum()) / width, 100 * grains.min(initial=1))
        least = max(rounding, 1e-14 * (variances * ordinary)[varies].min(initial=1), 1e-29)
        return cls(
            replace(reading, factors=factors, offset=offset * factors),
            spreads if scaling.scale else None,
            unit,
            counts,
            variances,
            weight,
            least,
            profile.n_rows * width - int(cells),
            int(empty),
        )

    @property
    def n_scales(self) -> int:
        """How many scales the fit must find: around gaps, the observed spreads are only a start."""
        return len(self.counts) if self.scale is not None and self.n_missing else 0

    def rescaled(self, scales: Array) -> ObservedMoments:
        """With each column divided by a further scale, if any are given."""
        if not len(scales):
            return self
        assert self.reading.offset is not None
        factors, offset = self.reading.factors / scales, self.reading.offset / scales
        return replace(
            self,
            reading=replace(self.reading, factors=factors, offset=offset),
            scale=None if self.scale is None else self.scale * scales,
            variances=self.variances / scales**2,
        )

    def evened(self) -> tuple[ObservedMoments, Array]:
        """In units in which every varying column has variance 1, with what it was divided by."""
        spreads = np.sqrt(np.where(self.variances > 0, self.variances, 1))
        return replace(self.rescaled(spreads), least_noise=1e-10), spreads

    def squares_about(self, mean: Array) -> Array:
        """Each column's sum over its observed cells."""
        assert self.reading.offset is not None
        return np.asarray(self.counts * (self.variances + (self.reading.offset - mean) ** 2))

    def log_rescaling(self, common: Array, errors: Array, noise: float, scales: Array) -> Array:
        """What further scales would standardise the completed columns, after those `scales`.

        A completed column's variance is the `common` part that the components explain, the squared
        `errors` of its observed cells, and the `noise` of its gaps, which follows its scale.
        """
        varies, missing = self.variances > 0, 1 - self.counts / self.weight
        wanted = self.variances * scales**2
        ratios = (common + errors / self.weight) / (wanted - missing * np.minimum(noise, wanted))
        return np.asarray(np.log(np.where(varies, ratios, 1)) / 2)
