"""A function of each row, such as a model's projection, applied to a block or to all rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from eigenlens.arrays import Array, DType
from eigenlens.data.block import Block
from eigenlens.data.faults import raise_for_nonfinite
from eigenlens.data.rows import Rows, block_of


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

    def of_rows(self, rows: Rows) -> Any:
        """The result, in the kind of array that the rows came in. Refuses NaN and infinity."""
        with np.errstate(all="ignore"):
            result, finite = rows.output(self.fill, self.width, self.dtype)
        if not finite:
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
