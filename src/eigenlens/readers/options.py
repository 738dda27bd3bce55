"""How a file is to be read."""

from dataclasses import dataclass, field, fields

from eigenlens.errors import InputError
from eigenlens.runtime.memory import holds, size_in_bytes


@dataclass(frozen=True)
class ReadOptions:
    """What the user has decided about a file. Everything else is detected.

    Parameters
    ----------
    columns
        Analyse only these columns: names with commas between them, or FIRST:LAST. Without a
        header, columns go by number, from 1.
    label
        Carry these columns to the outputs without analysing them.
    exclude
        Leave these columns out altogether.
    transpose
        The variables are in the rows.
    triplets
        Three columns, USER ITEM VALUE, that list the entries of a sparse matrix.
    feature_axis
        The axis of an array that holds the variables, from 0. The others become rows.
    sheet
        The worksheet of an .xlsx file, by name or by number from 1.
    key
        The array to read from an .npz, .h5ad or Zarr file.
    separator
        The character between fields, or "tab", or "space".
    decimal
        The decimal mark: "." or ",".
    encoding
        The text's encoding, if it is not UTF-8, UTF-16 or Windows-1252.
    header_row
        The row that holds the column names, from 1, or 0 for none.
    first_row
        The first row of data.
    last_row
        The last row of data.
    memory
        The most memory to use, such as 1GB. Larger data is streamed.
    """

    columns: tuple[str, ...] = ()
    label: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    transpose: bool = False
    triplets: tuple[str, str, str] | None = None
    feature_axis: int | None = None
    sheet: str | None = None
    key: str | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    first_row: int | None = None
    last_row: int | None = None
    memory: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f'--decimal must be "." or ",", not "{self.decimal}".')
        if self.triplets and (self.columns or self.label or self.exclude or self.transpose):
            raise InputError("--triplets names all the columns that are read. Give it alone.")
        least = 0
        for name in ("header_row", "first_row", "last_row"):
            if (row := getattr(self, name)) is not None:
                if not max(least, name != "header_row") <= row < 2**31:
                    raise InputError(
                        f"{_flag(name)} cannot be {row}. Rows count from 1, and the header, the "
                        "first row and the last row come in that order."
                    )
                least = row + (name == "header_row")

    @property
    def budget(self) -> int | None:
        return None if self.memory is None else size_in_bytes(self.memory)

    def allow(self, kind: str, *names: str) -> None:
        """Refuse any option but `names`, the ones that apply to this `kind` of data."""
        for option in fields(self):
            if (
                option.name not in (*names, "memory")
                and getattr(self, option.name) != option.default
            ):
                raise InputError(f"{_flag(option.name)} does not apply to {kind}. Leave it out.")


@dataclass(frozen=True)
class Request:
    """The user's options, and what a fitted model knows of the table that it is to be given."""

    options: ReadOptions = field(default_factory=ReadOptions)
    variables: tuple[str, ...] | None = None
    labels: tuple[str, ...] = ()
    width: int | None = None
    """How many variables the model has."""
    for_workers: bool = False
    """Whether other processes should load the values, however few they are."""
    for_gaps: bool = False
    """Whether gaps are expected, so that a row of separators alone may be one with no values."""
    unstored_missing: bool = False
    """Whether the cells that a list of entries lacks are gaps, rather than zeros."""
    whole_table: bool = False
    """Whether to keep every column of a table as it is, beside the numbers."""
    portraits: tuple[int, ...] | None = None
    """For faces: make images grey and of this shape, or if it is empty, of their commonest."""

    def holds(self, size: float) -> bool:
        """Whether values of this size are to be loaded now."""
        return not self.for_workers and holds(size)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
