"""A table's columns: what each evidently is, and its numbers or labels."""

from functools import partial

import numpy as np
import polars as pl

from eigenlens.arrays import DOUBLE, EPS, SINGLE, Array, epsilon
from eigenlens.data import digits
from eigenlens.data.inputs.names import distinct, quoted
from eigenlens.errors import InputError
from eigenlens.readers import margins
from eigenlens.readers.cells import Cells
from eigenlens.readers.numerals import MISSING, LabelGaps, Numerals
from eigenlens.readers.options import Request
from eigenlens.readers.roles import Role, chosen_roles, is_id_name, numeric_role
from eigenlens.runtime import memory
from eigenlens.runtime.parallel import even_spans, parallel_map, threads_for

_LONG = (pl.Int64, pl.UInt64, pl.String)


class Columns:
    """The columns of the rows that hold data."""

    def __init__(self, cells: Cells, rows: Array, request: Request) -> None:
        self.cells, self.fitting = cells, request.width is None
        self.triplets = request.options.triplets is not None
        self.long = set[int]()
        self.places = rows + cells.first_row
        leading = rows[-1] == len(rows) - 1
        frame = cells.frame.head(len(rows)) if leading else cells.frame[rows]
        width, numbers = cells.width, cells.numbers
        framed = range(width) if numbers is None else numbers.framed.tolist()
        self.columns = dict(zip(framed, frame.get_columns(), strict=True))
        """By position. All others are in `plain`."""
        self.plain: Array | None = None
        self.dtypes: list[pl.DataType] = [pl.Float64()] * width
        self.empty = [False] * width
        if numbers is not None:
            self.plain = numbers.values[: len(rows)] if leading else numbers.values[rows]
            self.empty = np.isnan(np.fmax.reduce(self.plain)).tolist()
        for (at, column), dtype in zip(self.columns.items(), frame.dtypes, strict=True):
            self.dtypes[at] = dtype
            self.empty[at] = column.null_count() == len(rows) or (
                dtype == pl.String
                and (column[0] or "").strip().lower() in MISSING
                and margins.is_gap(column).all()
            )
        self.header = [*(cells.names or ()), *[""] * width][:width]
        self.first = next((at for at, empty in enumerate(self.empty) if not empty), 0)
        self.unnamed = next((at for at, name in enumerate(self.header) if name), 0)
        names = [name or f"column {index + 1}" for index, name in enumerate(self.header)]
        if cells.names is not None and not self.header[self.first] and "id" not in names:
            names[self.first] = "id"
        self.names = distinct(names)
        headed = cells.names is not None
        self.chosen = chosen_roles(self.names, headed, request)
        texts = [
            at
            for at in self.columns
            if self.dtypes[at] == pl.String and self.chosen.get(at, Role.VARIABLE) is Role.VARIABLE
        ]
        self.text_index = {at: index for index, at in enumerate(texts)}
        memory.require(
            len(rows) * (8 * len(self.columns) + 32 * len(texts)),
            "Parsing its numbers",
            "Give a --memory well below what is free, so that it is read in parts.",
        )
        self.numerals = Numerals.of([self.columns[at] for at in texts] or [pl.Series([""])])

    def column(self, at: int) -> pl.Series:
        if self.plain is None or at in self.columns:
            return self.columns[at]
        return pl.Series(self.plain[:, at], nan_to_null=True)

    def roles(self, request: Request, later: bool = False) -> list[Role]:
        chosen = self.chosen
        numeric = self.numerals.numeric()
        roles = [
            chosen.get(at) or self._evident_role(at, numeric, later)
            for at in range(len(self.names))
        ]
        if self._empty_ones_are_gaps(roles, request):
            named = [self.cells.names is None or bool(name) for name in self.header]
            roles = [
                Role.VARIABLE if r is Role.EMPTY and n else r
                for r, n in zip(roles, named, strict=True)
            ]
        if Role.VARIABLE not in chosen.values() and not request.options.columns:
            return roles
        return [
            Role.UNUSED if role is Role.VARIABLE and at not in chosen else role
            for at, role in enumerate(roles)
        ]

    def _empty_ones_are_gaps(self, roles: list[Role], request: Request) -> bool:
        """They are if each is an observation, or if a model needs just so many columns."""
        if request.options.transpose:
            return request.for_gaps and self.cells.names is not None
        wanted = roles.count(Role.VARIABLE) + roles.count(Role.EMPTY)
        return self.cells.names is None and wanted == request.width

    def confirm(self, roles: list[Role], request: Request) -> None:
        """Refuse later rows in which a column that was set aside unasked is a variable."""
        for name, was, now in zip(self.names, roles, self.roles(request, later=True), strict=True):
            if was is not now and (now is Role.VARIABLE or (was is Role.EMPTY and now.carried)):
                raise InputError(
                    f"Column {quoted(name)} is {was.value} at first, but not after row "
                    f"{self.places[0]}. Say what it is with --columns, --label or --exclude."
                )

    def _evident_role(self, at: int, numeric: Array, later: bool) -> Role:
        if at not in self.columns:
            return Role.EMPTY if self.empty[at] else Role.VARIABLE
        name = None if self.cells.names is None else self.header[at]
        dtype, first = self.dtypes[at], at == self.first or self.first < at < self.unnamed
        if self.empty[at]:
            return Role.EMPTY
        if at in self.cells.ids:
            return Role.ID
        if at in self.cells.categories:
            return Role.LABEL
        if (index := self.text_index.get(at)) is not None:
            named_id = name is not None and (is_id_name(name) or (first and not name))
            if not numeric[index]:
                return Role.ID if named_id else Role.TEXT
            values = self.numerals.plain[index]
            fractional = self.numerals.irregular[index].any()
            role = numeric_role(name, first, later, lambda: values)
            return Role.VARIABLE if fractional and not (first and name == "") else role
        if dtype.is_numeric():
            return numeric_role(
                name, first, later, lambda: self.columns[at].cast(pl.Float64).to_numpy()
            )
        if dtype in (pl.Boolean, pl.Categorical, pl.Enum):
            return Role.TEXT
        return Role.DATE if dtype.is_temporal() else Role.OPAQUE

    def numbers(self, variables: list[int], mark: str | None) -> tuple[Array, str | None]:
        """These columns side by side, and the decimal mark, once known."""
        single = all(self.dtypes[at] == pl.Float32 for at in variables)
        if self.plain is None:
            values = np.empty((len(self.places), len(variables)), SINGLE if single else DOUBLE, "F")
        else:
            values = self.plain.take(variables, axis=1)
        framed = [(to, at) for to, at in enumerate(variables) if at in self.columns]
        typed = [(to, at) for to, at in framed if at not in self.text_index]
        parts = even_spans(len(typed), threads_for(values.size // 2**20))
        parallel_map(partial(self._copy, values), [typed[part] for part in parts])
        written = [to for to, at in framed if at in self.text_index]
        if not written:
            return self._with_all_digits(values, framed), mark
        texts = [variables[to] for to in written]
        indices = [self.text_index[at] for at in texts]
        mark = mark or self._mark(indices)
        parsed, stray = self.numerals.values(indices, mark or ".")
        if stray.any():
            column, row = np.unravel_index(stray.argmax(), stray.shape)
            units = bool(row == 0 and stray[:, 0].all() and not self.cells.records)
            raise InputError(
                f"{self._cell(indices[column], int(row))}, which is not a plain number such as "
                f"1234{mark or '.'}5. Correct it, or set the column aside by --label or --exclude."
                + (
                    f" If that row is not data, pass --first-row {self.places[0] + 1}."
                    if units
                    else ""
                )
            )
        values.T[written] = parsed
        return self._with_all_digits(values, framed), mark

    def _with_all_digits(self, values: Array, pairs: list[tuple[int, int]]) -> Array:
        """The values in extended precision, if float64 has rounded any column's whole numbers."""
        for to, at in pairs:
            column = self.columns[at]
            if self.dtypes[at] not in _LONG or not digits.exceeds_double(values[:, to]):
                continue
            if column.dtype == pl.String:
                kind = pl.UInt64 if np.fmax.reduce(values[:, to]) > 2.0**63 else pl.Int64
                column = column.str.strip_chars().cast(kind, strict=False)
            if len(whole := column.drop_nulls().to_numpy()):
                if self.fitting:
                    digits.check_joinable(self.names[at], whole)
                values = values.astype(digits.EXTENDED, copy=False)
                values[column.is_not_null().to_numpy(), to] = whole
                self.long.add(at)
        return values

    def _copy(self, values: Array, pairs: list[tuple[int, int]]) -> None:
        for to, at in pairs:
            column, dtype = self.columns[at], self.dtypes[at]
            if not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
                raise InputError(f"Column {quoted(self.names[at])} holds {dtype}, not numbers.")
            values[:, to] = (column if dtype.is_float() else column.cast(pl.Float64)).to_numpy()

    def _mark(self, indices: list[int]) -> str | None:
        mark, doubtful = self.numerals.mark(indices, self.cells.doubt_points)
        if doubtful is not None:
            raise InputError(
                f"{self._cell(*doubtful)}, where the mark could be a decimal or a thousands "
                'separator. Name the decimal mark with --decimal "." or --decimal ",".'
            )
        return mark

    def _cell(self, index: int, row: int) -> str:
        name = self.names[list(self.text_index)[index]]
        cell = quoted(self.numerals.cell(index, row))
        return f"Column {quoted(name)} holds {cell} in row {self.places[row]}"

    def label(self, at: int, gaps: dict[int, LabelGaps]) -> pl.Series:
        """`gaps` is carried from one run of rows to the next."""
        column = self.column(at)
        if column.dtype == pl.String:
            column = column.str.strip_chars().replace("", None)
            if not (self.cells.records or self.triplets):
                column = gaps.setdefault(at, LabelGaps(column)).blanked(column)
        return column.alias(self.names[at])

    def whole(self, variables: list[int]) -> pl.DataFrame:
        """Every column as it is. Of a text's variables, only the place is kept."""
        if self.cells.records:
            return pl.DataFrame(dict(zip(self.names, self.columns.values(), strict=True)))
        blank, parsed = (
            pl.repeat(None, len(self.places), dtype=pl.Boolean, eager=True),
            set(variables),
        )
        return pl.DataFrame(
            {
                name: blank if at in parsed else self.column(at).cast(pl.String)
                for at, name in enumerate(self.names)
                if self.header[at] or not self.empty[at] or at in parsed
            }
        )

    def named_empty(self, roles: list[Role]) -> tuple[str, ...]:
        pairs = zip(self.header, roles, strict=True)
        return tuple(name for name, role in pairs if name and role is Role.EMPTY)

    def resolutions(self, variables: list[int]) -> Array | None:
        single = np.array(
            [at in self.columns and self.dtypes[at] == pl.Float32 for at in variables]
        )
        mixed = single.any() and not single.all()
        if not (mixed or self.long):
            return None
        long = np.array([at in self.long for at in variables])
        return np.select([single, long], [epsilon(SINGLE), digits.WHOLE_RESOLUTION], EPS)

    def report(self, roles: list[Role]) -> list[str]:
        """What was set aside and why. Columns with neither a name nor a value go unmentioned."""
        notes = []
        for heading, carried in (("Set aside", True), ("Left out", False)):
            items = [
                f"{name} ({role.value})"
                for name, given, role in zip(self.names, self.header, roles, strict=True)
                if role is not Role.VARIABLE and role.carried == carried
                if given or role is not Role.EMPTY
            ]
            more = f" and {len(items) - 12:,} more" if len(items) > 12 else ""
            notes += [f"{heading}: {', '.join(items[:12])}{more}"] if items else []
        return notes


def whole_if_unchanged(column: pl.Series) -> pl.Series:
    """Text or floats as whole numbers, where that changes nothing of them."""
    if column.dtype != pl.String and not column.dtype.is_float():
        return column
    whole = column.cast(pl.Int64, strict=False)
    same = whole.null_count() == column.null_count() < len(column)
    return whole if same and whole.cast(column.dtype).equals(column) else column
