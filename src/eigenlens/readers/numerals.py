"""Numbers as people write them: either decimal mark, grouped digits, and gaps."""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import polars as pl

from eigenlens.arrays import Array

MISSING = frozenset(
    ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "missing", "\\n", "?")
) | {".", "..", "-", "--", "–", "—"}
_SPELLINGS = sorted(
    {
        "".join(letters)
        for gap in MISSING
        for letters in product(*zip(gap, gap.upper(), strict=True))
    }
)
_WORDS = ("Na", "nA", "Nan")  # Sodium, a unit, and a name.

_GROUPERS = " \u00a0\u202f\u2009'’"
_EXPONENT = r"(?:[eE][+−-]?\d+|[dD][+-]\d+)?"  # Fortran writes 1.0D+03.
_UNSIGNED = {
    ".": rf"(?:\d+\.?\d*|\.\d+){_EXPONENT}"
    rf"|[1-9]\d{{0,2}}(?:(?:,\d{{2,3}})*,\d{{3}}|(?:[{_GROUPERS}]\d{{3}})+)(?:\.\d*)?",
    ",": rf"(?:\d+,?\d*|,\d+){_EXPONENT}|[1-9]\d{{0,2}}(?:[.{_GROUPERS}]\d{{3}})+(?:,\d*)?",
}
_WITH_MARK = {mark: rf"^[+−-]?(?:{form})$" for mark, form in _UNSIGNED.items()}
# Meant as a number, though with a unit, a bound or brackets it is not read as one.
_NUMERAL = rf"^[$€£¥<>≤≥~(+− -]{{0,4}}(?:{_UNSIGNED['.']}|{_UNSIGNED[',']})[$€£¥%) \u00a0-]{{0,3}}$"
_NUMERAL += r"|^(?i:n\.?d\.?|bdl|bql|<? ?lo[dq])$"  # A laboratory's "too little to measure".
_is_numeral = re.compile(_NUMERAL).match


def is_numeral(cell: str) -> bool:
    """Whether a stripped cell is meant as a number."""
    return len(cell) < 400 and _is_numeral(cell) is not None


def is_word(cell: str) -> bool:
    """Whether a stripped cell is neither a number nor a gap."""
    return not is_numeral(cell) and cell.lower() not in MISSING


@dataclass(frozen=True)
class LabelGaps:
    """Finds the gaps in a column of stripped labels, by one rule for every run of its rows."""

    first_run: pl.Series

    @cached_property
    def _spellings(self) -> list[str]:
        """Some are words in their own right. Labels that all differ are names, as "NA" may be."""
        levels = self.first_run.drop_nulls().unique()
        if len(levels) == self.first_run.count():
            return []
        others = levels.filter(~levels.is_in(_SPELLINGS))
        if len(others) and others.str.contains(_NUMERAL).all():
            return _SPELLINGS
        signs = ("-", "–", "—") if others.str.contains(r"^\++$").all() else ()
        return [
            gap
            for gap in _SPELLINGS
            if not (gap in _WORDS or gap.lower() == "none" or gap.startswith(signs))
        ]

    def blanked(self, labels: pl.Series) -> pl.Series:
        if not labels.is_in(_SPELLINGS).any() or not self._spellings:
            return labels
        return labels.replace(self._spellings, None)


def rough_value(cell: str) -> float:
    """A cell's value under whichever decimal mark reads it, or NaN."""
    try:
        return float(cell.replace(",", "" if "." in cell else "."))
    except ValueError:
        return math.nan


def shows_decimal_mark(cell: str, mark: str) -> bool:
    """Whether a cell is a number in which `mark` cannot be a thousands separator."""
    readings = [m for m, form in _WITH_MARK.items() if mark in cell[:400] and re.match(form, cell)]
    return readings == [mark]


@dataclass(frozen=True)
class Numerals:
    """Text columns of equal length, end to end, so that one operation serves them all.

    The arrays have one row for each column.
    """

    cells: pl.Series
    plain: Array
    """The values of cells written like -1234.5, and NaN for the others."""
    irregular: Array
    """Which cells are numerals of another form."""
    words: Array

    @classmethod
    def of(cls, columns: list[pl.Series]) -> "Numerals":
        cells = pl.concat(columns)
        cast = pl.first().cast(pl.Float64, strict=False)
        parsed = _evaluate(cells, cast)
        odd = (parsed.is_null() & cells.is_not_null()).arg_true()
        text = cells.gather(odd).str.strip_chars()
        at, plain = odd.to_numpy(), parsed.to_numpy(writable=True)
        plain[at] = _evaluate(text, cast).to_numpy()
        numeral = _evaluate(text, pl.first().str.contains(_NUMERAL)).to_numpy()
        unread = np.isnan(plain[at])
        irregular, words = np.zeros((2, len(cells)), bool)
        irregular[at[unread & numeral]] = True
        rest = np.flatnonzero(unread & ~numeral)
        words[at[rest]] = ~text.gather(rest).str.to_lowercase().is_in(MISSING).to_numpy()
        return cls(cells, *(part.reshape(len(columns), -1) for part in (plain, irregular, words)))

    def numeric(self) -> Array:
        """Which columns hold numbers: mostly so, or more different numbers than different words."""
        numbers = (~np.isnan(self.plain) | self.irregular).sum(axis=1)
        words = self.words.sum(axis=1)
        result: Array = (numbers > 0) & (numbers >= words)
        for column in np.flatnonzero(~result & (numbers > 2)):
            cells = self._of_columns([int(column)])
            kinds = cells.filter(self.words[column]).n_unique()
            result[column] = cells.filter(~self.words[column]).n_unique() > max(kinds, 2)
        return result

    def cell(self, column: int, row: int) -> str:
        return str(self.cells[int(column * self.plain.shape[1] + row)]).strip()

    def mark(
        self, columns: list[int], doubt_points: bool
    ) -> tuple[str | None, tuple[int, int] | None]:
        """The decimal mark that reads most of these columns' cells, or None if a point will do.

        Where none decides it and the choice matters, also the column and row of a cell that
        shows so. Points are taken as decimal, unless `doubt_points` and whole numbers stand
        beside ones like 1.234.
        """
        irregular = self.irregular[columns]
        if not (doubt_points or irregular.any()):
            return None, None
        cells = self._of_columns(columns).str.strip_chars()
        point, comma = (_matches(cells, _WITH_MARK[mark]).reshape(irregular.shape) for mark in ".,")
        for_point, for_comma = (point & ~comma).sum(), (comma & ~point).sum()
        if for_point or for_comma:
            return ("," if for_comma > for_point else "."), None
        doubtful = _matches(cells, ",").reshape(irregular.shape) & point
        if doubt_points:
            dotted = _matches(cells, r"\.").reshape(irregular.shape) & point
            doubtful |= dotted & (point & ~dotted).any(axis=1, keepdims=True)
        if not doubtful.any():
            return None, None
        column, row = np.argwhere(doubtful)[0]
        return None, (columns[column], int(row))

    def values(self, columns: list[int], mark: str) -> tuple[Array, Array]:
        """These columns' numbers, with NaN for gaps, and which cells are neither."""
        values, irregular = self.plain[columns], self.irregular[columns]
        rewrite = irregular if mark == "." else irregular | np.isfinite(values)
        if rewrite.any():
            cell = pl.first().str.strip_chars()
            swaps = dict.fromkeys(_GROUPERS + ("," if mark == "." else "."), "")
            swaps |= {mark: ".", "−": "-", "d": "e", "D": "e"}
            number = cell.str.replace_many(swaps).cast(pl.Float64, strict=False)
            cells = self._of_columns(columns).filter(rewrite.ravel())
            read = pl.when(cell.str.contains(_WITH_MARK[mark])).then(number)
            values[rewrite] = _evaluate(cells, read).to_numpy()
        return values, self.words[columns] | (rewrite & np.isnan(values))

    def _of_columns(self, columns: list[int]) -> pl.Series:
        height = self.plain.shape[1]
        return pl.concat([self.cells.slice(int(column) * height, height) for column in columns])


def _matches(cells: pl.Series, pattern: str) -> Array:
    return _evaluate(cells, pl.first().str.contains(pattern).fill_null(False)).to_numpy()


def _evaluate(cells: pl.Series, expression: pl.Expr) -> pl.Series:
    """An expression of one column, on all cores, which a method of the series would not use."""
    return cells.to_frame().lazy().select(expression).collect(engine="streaming").to_series()
