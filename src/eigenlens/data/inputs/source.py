"""The contents of a file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from eigenlens.arrays import Array
from eigenlens.data.inputs.names import listed, positions
from eigenlens.data.inputs.stamp import Stamp
from eigenlens.data.profile import Places
from eigenlens.data.rows.spill import Spill
from eigenlens.data.rows.stored import Stored
from eigenlens.errors import InputError, InputTypeError

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class TextForm:
    """How a text table is written."""

    encoding: str
    separator: str
    """A space stands for any run of blanks."""
    by_position: bool
    """Whether only their place in the line tells the fields apart."""


@dataclass(frozen=True)
class TableLayout:
    """Where a table's numbers stand in its file, before any transposing or arranging."""

    names: tuple[str, ...]
    """Of all its columns."""
    variables: tuple[int, ...]
    places: Places
    empty: tuple[str, ...]
    """The named columns that were left out for having no values."""
    mark: str | None
    cells: pl.LazyFrame | None
    """The observations' rows with every column, if that was asked for."""
    typed: bool
    """Whether `cells` holds the variables too, in the types that the file gave them."""
    text: TextForm | None = None
    parquet: tuple[tuple[str, ...], str | None] | None = None
    """A Parquet file's own names for its columns, and what pandas has recorded of them."""


@dataclass(frozen=True, eq=False)
class Source:
    """What `read` found in a file. The estimators take one in place of X.

    Attributes
    ----------
    values : ndarray or sparse matrix of shape (n_samples, n_features)
        The numbers, with NaN for gaps. Data that is streamed has a stand-in here.
    columns : tuple of str, or None
        The variables' names, where the file gives any.
    labels : polars.DataFrame or None
        Each row's ids and labels; a ``LazyFrame`` for a table that is streamed.
    item_shape : tuple of int, or None
        The shape of one row before it was flattened, such as an image's height and width.
    is_table : bool
        Whether the columns are measurements that may each have units of their own.
    notes : tuple of str
        What was detected, skipped and set aside.

    Examples
    --------
    >>> import eigenlens
    >>> penguins = eigenlens.read("examples/penguins.csv")
    >>> penguins.shape, penguins.labels.columns
    ((344, 4), ['species', 'island', 'sex', 'year'])
    """

    values: Any = field(repr=False)
    columns: tuple[str, ...] | None = None
    labels: pl.DataFrame | pl.LazyFrame | None = field(default=None, repr=False)
    item_shape: tuple[int, ...] | None = None
    is_table: bool = False
    notes: tuple[str, ...] = ()
    places: Places | None = field(default=None, repr=False)
    budget: int | None = None
    """The memory, in bytes, that work on this source may take."""
    spills: tuple[Spill, ...] = field(default=(), repr=False)
    """Keeps alive the temporary files of lazy labels."""
    resolutions: Array | None = field(default=None, repr=False)
    """Each column's rounding unit, where the columns came in different dtypes."""
    recording: tuple[tuple[int, ...], int] | None = field(default=None, repr=False)
    """The shape of an array whose variables lay along one axis, and that axis."""
    table: TableLayout | None = field(default=None, repr=False)
    stamp: Stamp | None = field(default=None, repr=False)
    """Of a file that is mapped, and so is still read whenever the values are."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of rows and of columns."""
        return tuple(self.values.shape)

    @property
    def streamed(self) -> bool:
        """Whether the values stay on disk, and are read again for every pass."""
        return type(self.values) is Stored

    @property
    def label_names(self) -> tuple[str, ...]:
        return () if self.labels is None else tuple(self.labels.collect_schema().names())

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """The values alone, which is how other libraries take a source."""
        if not isinstance(self.values, np.ndarray):
            raise InputTypeError("A sparse or streamed source cannot become a NumPy array.")
        return np.array(self.values, dtype, copy=copy)

    def row_name(self, index: int) -> str:
        """How a message refers to a row."""
        return f"row index {index}" if self.places is None else self.places.name(index)

    def check_unchanged(self) -> None:
        if self.stamp is not None:
            self.stamp.check()

    def noting(self, *notes: str) -> Source:
        """This source with more notes before its own."""
        return replace(self, notes=(*notes, *self.notes))

    def arranged(self, wanted: Sequence[str] | None) -> Source:
        """The wanted columns in their order. Without names on both sides, all as they stand."""
        if wanted is None or self.columns is None or self.columns == tuple(wanted):
            return self
        if aside := [name for name in self.label_names if name in wanted]:
            raise InputError(
                f"The model needs {listed(aside)}, which was set aside as a label. Read the "
                "file with the model's variables as its columns, and without that label."
            )
        order = positions(self.columns, wanted, "The model")
        return replace(
            self,
            values=self.values.select(order) if self.streamed else self.values[:, order],
            columns=tuple(wanted),
            resolutions=None if self.resolutions is None else self.resolutions[order],
        )
