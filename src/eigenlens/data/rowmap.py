"""A function of each row, such as a model's projection, applied to a block or to all rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from eigenlens.arrays import Array, DType
from eigenlens.data.blocks import Block
from eigenlens.data.faults import raise_for_nonfinite
from eigenlens.data.rows import Rows, block_of
from eigenlens.data.rows.derived import chunks_of

_RUN_CELLS = 2**21


class RowMap(ABC):
    """Gives `width` numbers of `dtype` for a row, and NaN for a row that it cannot take."""

    __slots__ = ()
    dtype: DType

    @property
    @abstractmethod
    def width(self) -> int: ...

    @abstractmethod
    def fill(self, block: Block, out: Array) -> None:
        """Write the block's result to `out`."""

    def of_block(self, block: Block) -> Array:
        out = np.empty((block.values.shape[0], self.width), self.dtype)
        with np.errstate(all="ignore"):
            self.fill(block, out)
        return out

    def of_values(self, matrix: Any) -> Array:
        """The result for the rows of an array or a CSR matrix."""
        return self.of_block(block_of(matrix, None, slice(0, matrix.shape[0])))

    def in_chunks(self, block: Block) -> Iterator[tuple[slice, Array]]:
        """The result for a few rows at a time, each run with its place in the block."""
        for place, run in chunks_of(block.values, 1 + 2**19 // max(self.width, 1)):
            yield place, self.of_values(run)

    def of_rows(self, rows: Rows) -> Any:
        """The result, in the kind of array that the rows came in. Refuses NaN and infinity."""
        with np.errstate(all="ignore"):
            result, finite = rows.output(self.fill, self.width, self.dtype)
        if not finite:
            self.refuse(rows)
        return result

    def held(self, rows: Rows, indices: Array | None = None) -> Array:
        """The result for all rows, or for those at sorted `indices`, as a NumPy array."""
        if indices is None:
            with np.errstate(all="ignore"):
                result = rows.stack(self.fill, self.width, self.dtype)
        else:
            height = 1 + _RUN_CELLS * rows.profile.n_rows // max(rows.profile.entries, 1)
            result = np.concatenate(rows.at(indices, self.of_values, height))
        if not np.isfinite(result[:, :1]).all():
            self.refuse(rows)
        return result

    def refuse(self, rows: Rows) -> NoReturn:
        """Name the cell behind a result that is not finite."""
        raise_for_nonfinite(rows)


@dataclass(frozen=True)
class Chained(RowMap):
    """One map of the result of another."""

    first: RowMap
    second: RowMap
    dtype: DType

    @property
    def width(self) -> int:
        return self.second.width

    def fill(self, block: Block, out: Array) -> None:
        self.second.fill(block_of(self.first.of_block(block), None, block.span), out)

    def refuse(self, rows: Rows) -> NoReturn:
        self.first.refuse(rows)
