"""The contents of a file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from eigenlens.arrays import Array
from eigenlens.data.names import listed, positions
from eigenlens.errors import InputError, InputTypeError

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False)
class Source:
    """What `read` found in a file. The estimators take one in place of X.

    Attributes
    ----------
    values : ndarray or sparse matrix of shape (n_samples, n_features)
        The numbers, with NaN for gaps.
    columns : tuple of str, or None
        The variables' names, where the file gives any.
    labels : polars.DataFrame or None
        Each row's ids and labels.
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
    labels: pl.DataFrame | None = field(default=None, repr=False)
    item_shape: tuple[int, ...] | None = None
    is_table: bool = False
    notes: tuple[str, ...] = ()
    places: Array | None = field(default=None, repr=False)
    """Each row's number in the file, or the name of the column that it was."""
    resolutions: Array | None = field(default=None, repr=False)
    """Each column's rounding unit, where the columns came in different dtypes."""
    recording: tuple[tuple[int, ...], int] | None = field(default=None, repr=False)
    """The shape of an array whose variables lay along one axis, and that axis."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of rows and of columns."""
        return tuple(self.values.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """The values alone, which is how other libraries take a source."""
        if not isinstance(self.values, np.ndarray):
            raise InputTypeError("This source is sparse. Pass its `values` instead.")
        return np.array(self.values, dtype, copy=copy)

    def noting(self, *notes: str) -> Source:
        """This source with more notes before its own."""
        return replace(self, notes=(*notes, *self.notes))

    def arranged(self, wanted: Sequence[str] | None) -> Source:
        """The wanted columns in their order. Without names on both sides, all as they stand."""
        if wanted is None or self.columns is None or self.columns == tuple(wanted):
            return self
        if self.labels is not None:
            aside = [name for name in wanted if name in self.labels and name not in self.columns]
            if aside:
                raise InputError(
                    f"The model needs {listed(aside)}, which was set aside as a label. Read the "
                    "file with the model's variables as its columns, and without that label."
                )
        order = positions(self.columns, wanted, "The model")
        return replace(
            self,
            values=self.values[:, order],
            columns=tuple(wanted),
            resolutions=None if self.resolutions is None else self.resolutions[order],
        )

    def restored(self, rows: Array) -> Array:
        """Rows like these, in the shape that the file had."""
        if self.recording is None:
            return rows.reshape(len(rows), *(self.item_shape or rows.shape[1:]))
        shape, axis = self.recording
        return np.moveaxis(rows.reshape(*shape[:axis], *shape[axis + 1 :], -1), -1, axis)
