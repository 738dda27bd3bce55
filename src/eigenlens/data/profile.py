"""What is known of a data set before any of it is read."""

from __future__ import annotations

import platform
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from types import ModuleType

import numpy as np

from eigenlens.arrays import Array, DType
from eigenlens.data import digits

# Below this many entries a sparse block is multiplied by SciPy, which spares loading Numba.
COMPILED_ENTRIES = 50_000
# From this density on, a sparse block's cross products are faster on dense tiles.
DENSE_PRODUCTS_FROM = 0.06
_X86 = platform.machine().lower() in ("x86_64", "amd64")


@cache
def compiled_loops() -> ModuleType | None:
    """The compiled sparse products, or None where Numba is missing or is switched off."""
    try:
        from numba import config
    except ImportError:
        return None
    return None if config.DISABLE_JIT else import_module("eigenlens.data.blocks.compiled")


@dataclass(frozen=True, slots=True)
class Places:
    """Where a table's observations stand in its file: in runs of numbered rows, or in columns."""

    starts: Array
    numbers: Array
    """The row number at each run's start; or, for a transposed table, each column's name."""

    @classmethod
    def of(cls, numbers: Array) -> Places:
        starts = np.append(0, np.flatnonzero(np.diff(numbers) != 1) + 1)
        return cls(starts, numbers[starts])

    def rows(self, start: int, stop: int) -> Array:
        """The row numbers of these observations."""
        indices = np.arange(start, stop)
        runs = np.searchsorted(self.starts, indices, side="right") - 1
        numbers: Array = self.numbers[runs] + indices - self.starts[runs]
        return numbers

    def name(self, index: int) -> str:
        run = int(np.searchsorted(self.starts, index, side="right")) - 1
        if isinstance(first := self.numbers[run], str):
            return f'observation "{first}"'
        return f"row {first + index - self.starts[run]}"


@dataclass(slots=True)  # Never changed, but freezing its many fields would slow small fits.
class Profile:
    """The shape, storage and column names of some rows."""

    n_rows: int
    n_columns: int
    dtype: DType
    entries: int
    """How many values are stored."""
    sparse: bool = False
    weighted: bool = False
    on_disk: bool = False
    """Whether the values lie in a file, on a device or in a cluster, and so must not be copied."""
    names: tuple[str, ...] | None = None
    resolutions: Array | None = None
    """Each column's rounding unit, where the columns came in different dtypes."""
    places: Places | None = None
    transposable: bool = True
    """Whether the columns can be had as rows."""
    pass_seconds: float = 0.0
    """What a pass takes beyond its arithmetic, to read or to schedule."""
    frequencies: bool = False
    """Whether each weight is a number of independent observations."""
    taken: Array | None = None
    """Where these are only some of the rows that were given, a mask over those."""
    on_device: bool = False
    """Whether another array library does the multiplying."""

    @property
    def n_given(self) -> int:
        return self.n_rows if self.taken is None else len(self.taken)

    def given_indices(self, indices: Array) -> Array:
        """Where some of these rows stand among all that were given."""
        return indices if self.taken is None else np.flatnonzero(self.taken)[indices]

    def of_subset(self, mask: Array, weighted: bool) -> Profile:
        count, taken = int(np.count_nonzero(mask)), mask
        if self.taken is not None:
            taken = self.taken.copy()
            taken[self.taken] = mask
        entries = self.entries * count // self.n_rows
        return replace(self, n_rows=count, entries=entries, weighted=weighted, taken=taken)

    def transposed(self, weighted: bool) -> Profile:
        return replace(
            self,
            n_rows=self.n_columns,
            n_columns=self.n_rows,
            weighted=weighted,
            names=None,
            resolutions=None,
            places=None,
            taken=None,
        )

    @property
    def resolution(self) -> Array | float:
        """The relative spacing of the values, for all columns or for each."""
        return digits.resolution(self.dtype) if self.resolutions is None else self.resolutions

    def column(self, index: int) -> str:
        """How a message refers to a column."""
        return f"Column {index}" if self.names is None else f'Column "{self.names[index]}"'

    def row(self, index: int) -> str:
        """How a message refers to a row."""
        return self.rows(np.array([index]))[0]

    def rows(self, indices: Array) -> list[str]:
        given = self.given_indices(indices).tolist()
        return [f"row index {at}" if self.places is None else self.places.name(at) for at in given]

    @property
    def takes_int16(self) -> bool:
        """Whether cross products can be had from 16-bit integers, faster than from float32."""
        return _X86 and not (self.sparse or self.on_device)

    @property
    def exact_in_single(self) -> bool:
        """Whether float32 cross products are free of rounding, as they are for 8-bit values."""
        return self.dtype.itemsize == 1 and not self.sparse and not self.weighted
