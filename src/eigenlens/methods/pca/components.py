"""From a route's eigenpairs to components: which are real, and what variance they leave."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from eigenlens.arrays import Array
from eigenlens.data.affine import Affine, Residuals
from eigenlens.data.blocks import Block
from eigenlens.data.standardize import Standardized
from eigenlens.linalg.orthogonal import complete
from eigenlens.methods.pca.routes import Solution

# The discarded variance may err by this many times the tolerance on a kept eigenvalue.
_DISCARDED_SLACK = 100
# A column with less than this many times a null direction's variance may hide a real one below it.
_TINY_COLUMN = 1e6


@dataclass(frozen=True, slots=True)
class ResolvedPairs:
    """The components that are not null, in falling order, with variances as shares of the total."""

    shares: Array
    axes: Array
    """As columns."""
    residuals: Array
    errors: Array
    exhausted: bool
    """Whether all that were not computed are null."""

    @classmethod
    def of(cls, solution: Solution) -> ResolvedPairs:
        """Turn eigenpairs into axes, leaving out those that rounding alone could have produced."""
        pairs, count, data = solution.pairs, solution.count, solution.operator.data
        floor = max(solution.tolerance.noise**2, solution.tolerance.null)
        resolved = int(np.count_nonzero(pairs.values[:count] > floor))
        values = pairs.values[:resolved]
        if not resolved:
            return cls(values, np.empty((len(data.factors), 0)), values, values, True)
        axes = solution.operator.axes(pairs.vectors[:, :resolved])
        rounding = data.value_rounding
        residuals = np.maximum(pairs.residuals[:resolved] / values, rounding)
        errors = np.maximum(pairs.errors[:resolved] / values, rounding)
        exhausted = resolved < count or count == data.rank_limit
        if values[-1] <= data.most_rounding:
            real = values > data.rounding_along(axes)
            smallest_column = (data.squares * data.factors**2)[data.live].min()
            exhausted |= bool(not real[-1] and smallest_column > _TINY_COLUMN * values[-1])
            return cls(values[real], axes[:, real], residuals[real], errors[real], exhausted)
        return cls(values, axes, residuals, errors, exhausted)

    def discarded(self, count: int, solution: Solution) -> float:
        """The share of the variance that the first `count` components leave."""
        pairs, data = solution.pairs, solution.operator.data
        if self.exhausted:
            return float(self.shares[count:].sum())
        slack = _DISCARDED_SLACK * solution.tolerance.value
        if len(pairs.values) >= data.rank_limit:
            rest = float(pairs.values[count:].sum())
            if pairs.errors[count:].sum() <= slack * rest:
                return rest
        shares, axes = self.shares[:count], self.axes[:, :count]
        left = 1 - float(shares.sum())
        # The errors hold the rounding of the total already, unless that was summed in float32.
        doubt = shares @ self.errors[:count] + (data.total_rounding if data.moments.single else 0)
        if not solution.converged or doubt <= slack * left:
            return max(left, 0.0)
        measured = _measured_remainder(data, axes, shares)
        return measured if measured > solution.tolerance.noise**2 else 0.0

    def completed(self, count: int, data: Standardized) -> Array:
        """`count` axes as rows: the real ones, null ones in varying columns, then constant ones."""
        found = self.axes[:, :count]
        missing = count - found.shape[1]
        if not missing:
            return found.T.copy()
        axes = np.zeros((count, len(found)))
        axes[: found.shape[1]] = found.T
        mixed = min(missing, len(data.live) - found.shape[1])
        if mixed:
            null = complete(found[data.live], mixed, np.random.default_rng(0))
            axes[found.shape[1] : found.shape[1] + mixed, data.live] = null.T
        constant = np.flatnonzero(data.factors == 0)[: missing - mixed]
        axes[np.arange(count - len(constant), count), constant] = 1
        return axes


def _measured_remainder(data: Standardized, axes: Array, shares: Array) -> float:
    """The rows' squared distances from the axes, for a remainder that the total would swamp."""
    rows, factors = data.rows, data.factors
    centre, lost = data.remainder(None), data.mean_remainder if data.centred else None
    matrix = axes * factors[:, None]
    offset = None if lost is None else -lost @ matrix
    projection = Affine.of(rows.profile, matrix, centre=centre, offset=offset, double=True)
    close = axes**2 @ shares > 0.99 * data.squares * factors**2
    residuals = Residuals(projection, centre, factors, axes.T, close, lost)

    def total(block: Block) -> float:
        distances = residuals.of_block(block)[1]
        return float(distances.sum() if block.weights is None else block.weights @ distances)

    return rows.sum(total)
