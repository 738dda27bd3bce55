"""Parsing rows of delimited text whose layout is known."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import polars as pl

from eigenlens.errors import InputError
from eigenlens.readers import margins, separators
from eigenlens.readers.cells import NumberColumns
from eigenlens.readers.numerals import shows_decimal_mark
from eigenlens.readers.wide import parse_wide

# With so many columns and so few rows, a frame's cost for each column outweighs that of its cells.
WIDE, _FEW_ROWS = 3000, 300


class Records:
    """A text's rows by Python's parser, which is slow but takes quotes as people type them."""

    def __init__(self, data: bytes, separator: str, rows_before: int = 0) -> None:
        self.file = io.BytesIO(data)
        self.count = rows_before
        self.reader = csv.reader(
            map(bytes.decode, self.file), delimiter=separator, skipinitialspace=True, strict=True
        )

    def __iter__(self) -> Iterator[list[str]]:
        try:
            for record in self.reader:
                self.count += 1
                yield record
        except csv.Error as error:
            raise InputError(
                f"Row {self.count + 1} has a quotation mark out of place, or a cell of over "
                f'{csv.field_size_limit():,} characters ({error}). Inside quotes, write " as "".'
            ) from error


@dataclass(frozen=True)
class Parser:
    """Takes the fastest way that works: straight to floats, to strings, or through `Records`."""

    separator: str
    typed: list[bool]
    """For each column, whether to try it as plain numbers."""
    mark: str | None
    """The decimal mark, where the options or the first rows settle it."""
    regular: bool
    """Whether polars can take the first rows' quotes."""
    texts: set[int]
    """The columns that are to stay as they are written."""

    @classmethod
    def of(
        cls,
        first: list[list[str]],
        separator: str,
        width: int,
        texts: set[int],
        decimal: str | None,
        regular: bool,
    ) -> "Parser":
        """From the first rows of data."""
        cells = [cell.strip() for row in first for cell in row[:1000]]
        marks = [mark for mark in ".," if any(shows_decimal_mark(cell, mark) for cell in cells)]
        mark = decimal or (marks[0] if len(marks) == 1 else None)
        # A float would round a whole number of so many digits.
        plain = re.compile(
            rf" *(?!-?[0-9]{{16,20}}$)(-?[0-9]+[{mark or '.'}]?[0-9]*([eE][+-]?[0-9]+)?)?"
        ).fullmatch
        columns = zip(*([row for row in first if len(row) == width] or [[""] * width]), strict=True)
        typed = [
            index not in texts and any(column) and all(map(plain, column))
            for index, column in enumerate(columns)
        ]
        return cls(separator, typed, mark, regular, texts)

    @property
    def doubts_points(self) -> bool:
        """Whether 1.234 may mean 1234. Those who write it so do not separate fields by commas."""
        return self.separator != ","

    def parse(
        self, data: bytes, rows_before: int, skip: int, height: int | None
    ) -> tuple[pl.DataFrame, NumberColumns | None, str | None]:
        """At most `height` rows after the first `skip`, and the mark that floats were read with."""
        records = Records(data, self.separator, rows_before)
        for _ in islice(records, skip):
            pass
        lines, offset = records.reader.line_num, records.file.tell()
        strings = [False] * len(self.typed)
        decimal_points = self.mark == "." or not (self.mark or self.doubts_points)
        if self.regular and len(strings) >= WIDE and data.count(b"\n") <= _FEW_ROWS:
            rows, mark = _lines(data, offset)[:height], "." if decimal_points else self.mark
            with suppress(pl.exceptions.PolarsError):
                if rows and (
                    wide := parse_wide(rows, self.separator, len(strings), self.texts, mark)
                ):
                    return (*wide, self.mark)
        if self.regular and any(self.typed):
            with suppress(pl.exceptions.PolarsError):
                frame = self._frame(data, lines, height, self.typed)
                # polars reads 1.065 as a fraction even beside decimal commas.
                if decimal_points or _points_in_text(frame) == data.count(b".", offset):
                    return frame, None, self.mark
        if self.regular:
            with suppress(pl.exceptions.PolarsError):
                return self._frame(data, lines, height, strings), None, None
        text = self._by_the_book(islice(records, height), rows_before + skip + 1)
        return self._frame(text, 0, None, strings), None, None

    def _frame(
        self, text: bytes, lines: int, height: int | None, typed: list[bool]
    ) -> pl.DataFrame:
        schema = {str(i): pl.Float64 if number else pl.String for i, number in enumerate(typed)}
        return pl.read_csv(
            text, has_header=False, separator=self.separator, skip_lines=lines, schema=schema,
            n_rows=height, decimal_comma=self.mark == "," and any(typed),
        )  # fmt: skip

    def _by_the_book(self, rows: Iterator[list[str]], first_row: int) -> bytes:
        """The rows, all of one width and properly quoted."""
        text, width = io.StringIO(), len(self.typed)
        writer = csv.writer(text, delimiter=self.separator, lineterminator="\n")
        for number, row in enumerate(rows, first_row):
            if row[width:] and margins.is_footnote(row[0]):
                row = [self.separator.join(row)]
            if any(cell.strip() for cell in row[width:]):
                raise ragged(number, len(row), width, self.separator)
            writer.writerow(row[:width] + [""] * (width - len(row)))
        return text.getvalue().encode()


def _lines(data: bytes, start: int) -> list[memoryview]:
    lines, view = [], memoryview(data)
    while start < len(data):
        lines.append(view[start : (start := data.find(b"\n", start) + 1 or len(data))])
    return lines


def _points_in_text(frame: pl.DataFrame) -> int:
    texts = frame.select(pl.col(pl.String))
    return sum(int(column.str.count_matches(".", literal=True).sum()) for column in texts)


def ragged(row: int, found: int, expected: int, separator: str) -> InputError:
    return InputError(
        f"Row {row} has {found} fields where {expected} were expected. A name or number that "
        f"holds a {separators.NAMES.get(separator, separator)} needs quotes around it. If that is "
        "not the separator, pass --separator."
    )
