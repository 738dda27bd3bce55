"""`(X - centre) @ matrix + offset` and the distances that go with it, with no centred copy of X."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from eigenlens.arrays import DOUBLE, SINGLE, Array, DType, result_dtype
from eigenlens.data.blocks import Block
from eigenlens.data.profile import Profile
from eigenlens.data.rowmap import RowMap

# The centre is subtracted after multiplying while it is within this many times a result's spread.
_LATE_CENTRING = {SINGLE: 4.0, DOUBLE: 100.0}
# Up to this many values, subtracting first costs less than asking whether it is needed.
_FEW_VALUES = 2**14


@dataclass(slots=True)
class Affine(RowMap):
    """A map of each row, prepared for rows of one profile."""

    matrix: Array
    factor: Array
    """The matrix in the precision of the product."""
    centre: Array | None
    early: bool
    """Whether the centre is subtracted before multiplying."""
    offset: Array | None
    dtype: DType

    @classmethod
    def of(
        cls,
        profile: Profile,
        matrix: Array,
        *,
        centre: Array | None = None,
        spreads: Array | None = None,
        offset: Array | None = None,
        double: bool = False,
    ) -> Affine:
        """Results are in the rows' own precision unless `double`.

        `spreads` are the standard deviations expected of the result's columns.
        """
        dtype = DOUBLE if double else result_dtype(profile.dtype)
        precision = DOUBLE if profile.sparse else dtype
        if precision == SINGLE and np.abs(matrix).max(initial=0) > 1e30:
            precision = DOUBLE
        few = profile.entries <= max(_FEW_VALUES, matrix.size) and not profile.sparse
        early = spreads is None or few
        if centre is not None and spreads is not None and not early:
            with np.errstate(all="ignore"):
                sizes = np.einsum("i,ij,ij->j", centre * centre, matrix, matrix)
                far = sizes > (_LATE_CENTRING[precision] * spreads) ** 2
            early = bool((far & (spreads > 0)).any())
        return cls(matrix, matrix.astype(precision, copy=False), centre, early, offset, dtype)

    def fill(self, block: Block, out: Array) -> None:
        centre, precision = self.centre, self.factor.dtype
        if not self.matrix.size and isinstance(out, np.ndarray):
            out[:] = 0 if self.offset is None else self.offset
            return
        late = centre
        if centre is not None and self.early:
            shift = block.affordable(centre).astype(precision, copy=False)
            block, late = block.minus(shift[None]), None if shift is centre else centre - shift
        subtracted = None if late is None else late @ self.matrix
        if self.offset is not None:
            subtracted = -self.offset if subtracted is None else subtracted - self.offset
        block.times(self.factor, None if subtracted is None else subtracted.astype(precision), out)

    @property
    def width(self) -> int:
        return int(self.matrix.shape[1])


@dataclass(slots=True)
class Residuals:
    """Each row's scores under a projection, and its squared distance from the axes."""

    projection: Affine
    centre: Array
    factors: Array
    axes: Array
    close: Array
    """See `Block.distances`."""
    remainder: Array | None = None
    """What is left of the centre, where float64 cannot hold all its digits."""

    def __post_init__(self) -> None:
        self.axes = np.ascontiguousarray(self.axes, DOUBLE)

    def of_block(self, block: Block) -> tuple[Array, Array]:
        scores = self.projection.of_block(block)
        axes, along = self.axes, scores
        if self.remainder is not None:  # It is one more axis, on which every row scores 1.
            axes = np.vstack([axes, self.remainder * self.factors])
            along = np.column_stack([scores, np.ones(len(scores))])
        with np.errstate(all="ignore"):
            return scores, block.distances(self.centre, self.factors, axes, along, self.close)
