"""A table's cells, as every table format hands them over."""

from dataclasses import dataclass

import polars as pl

from eigenlens.arrays import Array
from eigenlens.readers.roles import Role

COLUMN_OPTIONS = ("columns", "label", "exclude", "transpose", "triplets", "decimal")
TABLE_OPTIONS = (*COLUMN_OPTIONS, "header_row", "first_row", "last_row")


@dataclass(frozen=True)
class NumberColumns:
    """A wide table's plain numbers, apart from its frame."""

    values: Array
    """With a column for each of the table's. Those that the frame holds mean nothing here."""
    framed: Array
    """The table's position of each column of the frame."""


@dataclass(frozen=True)
class Cells:
    """The rows below the header, or a run of them."""

    frame: pl.DataFrame
    """Columns of numbers where the format or the parser could tell, and of text elsewhere."""
    names: list[str] | None
    """The header, which may have blanks and repeats, and be shorter than the rows."""
    first_row: int
    """The file's number for the frame's first row."""
    doubt_points: bool = False
    """Whether the file is of a kind in which 1.234 often means 1234."""
    ids: frozenset[int] = frozenset()
    """The columns that the format itself marks as keys."""
    categories: frozenset[int] = frozenset()
    """And those that it marks as categories, whatever they hold."""
    records: bool = False
    """Whether every row is an observation, even an empty one."""
    mark: str | None = None
    """The decimal mark, if columns of numbers were parsed from text with it."""
    bare: Array | None = None
    """The rows that are separators alone, which is how many programs write a row of gaps."""
    by_blanks: bool = False
    """Whether blanks part the fields, so that a short row does not show which ones it lacks."""
    numbers: NumberColumns | None = None

    @property
    def width(self) -> int:
        return self.frame.width if self.numbers is None else int(self.numbers.values.shape[1])


@dataclass(frozen=True)
class Part:
    """The observations in some cells."""

    values: Array
    labels: pl.DataFrame
    places: Array
    """Each one's row number."""
    names: tuple[str, ...]
    roles: list[Role]
    """Of all the table's columns."""
    variables: tuple[str, ...] | None
    resolutions: Array | None
    notes: tuple[str, ...]
    """On the table so far."""
    empty: tuple[str, ...]
    """The named columns that were left out for having no values."""
    mark: str | None
    table: pl.DataFrame | None
    """Every column as it was, if that was asked for."""
    typed: bool
