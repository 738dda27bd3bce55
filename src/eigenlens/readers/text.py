"""Delimited and space-aligned text, from its bytes to its cells."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import BinaryIO

import polars as pl
from charset_normalizer import from_bytes

from eigenlens.data.source import Source
from eigenlens.errors import InputError
from eigenlens.readers import margins, separators
from eigenlens.readers.cells import TABLE_OPTIONS, Cells
from eigenlens.readers.header import SAMPLE_ROWS, Head, find_head
from eigenlens.readers.numerals import shows_decimal_mark
from eigenlens.readers.options import Request
from eigenlens.readers.roles import may_be_label
from eigenlens.readers.tables import table_source
from eigenlens.readers.unpacking import contents

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SAMPLE_BYTES = 2**21


def read_text(file: BinaryIO, size: int | None, request: Request) -> Source:
    """The table in an open file, which may be gzipped. `size` is its length, if that is known."""
    options = request.options
    options.allow("a text file", *TABLE_OPTIONS, "separator", "encoding")
    data = contents(file, size)
    if data.startswith((b"PAR1", b"PK\x03\x04", b"\x93NUMPY", b"\x89HDF")):
        raise InputError("It is not text. Name it as a file, with its format's suffix.")
    data, notes = _utf8(data, options.encoding)
    if b"\r" in data:
        data = re.sub(rb"\r(?!\n)", b"\n", data)

    top = max((options.header_row or 1) - 1, 0)
    lines = _sample(data, top)
    if options.separator is None:
        separator = separators.find_separator(lines)
    else:
        separator = separators.named_separator(options.separator)
    notes.append(f"{separators.NAMES.get(separator, separator)}-separated")
    if separator == " ":
        data, separator = separators.unaligned(data)

    records = _Records(data, separator)
    head = find_head(islice(records, top + len(lines)), request)
    cells = _cells(data, separator, head, request)
    del data, records
    return table_source(cells, request).noting(f"Read as: {', '.join([*notes, *head.notes])}")


def _utf8(data: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    """The text as UTF-8, and the name of its encoding if that was another."""
    if encoding is not None:
        try:
            return data.decode(encoding).removeprefix("\ufeff").encode(), [encoding]
        except (LookupError, UnicodeError) as error:
            raise InputError(f"It cannot be read with --encoding {encoding}: {error}.") from error
    match = from_bytes(data, cp_isolation=_ENCODINGS, threshold=100).best()
    if match is None:
        raise InputError("It is not text in UTF-8, UTF-16 or Windows-1252. Pass its --encoding.")
    if match.encoding == "utf_8":
        return data.removeprefix(codecs.BOM_UTF8), []
    return str(match).encode(), [match.encoding.replace("_", "-")]


def _sample(data: bytes, top: int) -> list[str]:
    """The first lines from `top` on: fewer where they are very long."""
    lines, size = list[str](), 0
    for line in islice(io.BytesIO(data), top, top + SAMPLE_ROWS):
        lines.append(line.decode())
        size += len(line)
        if size > _SAMPLE_BYTES and len(lines) >= 12:
            break
    if any(2 * line.count("\0") > len(line) - 3 > 0 for line in lines):
        raise InputError("It is binary, or UTF-16 that needs --encoding utf-16-le or utf-16-be.")
    return lines


class _Records:
    """A text's rows by Python's parser, which is slow but takes quotes as people type them."""

    def __init__(self, data: bytes, separator: str) -> None:
        self.file = io.BytesIO(data)
        self.count = 0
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


def _cells(data: bytes, separator: str, head: Head, request: Request) -> Cells:
    """The rows below the head, by the fastest parser that takes them."""
    records = _Records(data, separator)
    for _ in islice(records, head.start):
        pass
    lines_above, offset = records.reader.line_num, records.file.tell()
    first = [row or [""] for row in islice(records, 5)]
    if not first:
        raise InputError("It has a header but no rows of data.")
    # With commas, a header that is one name short more likely stands over a decimal comma.
    row_names = separator != "," or data.startswith(b'"') or bool(request.options.header_row)
    names = _fitted_names(head, first, separator, row_names)
    width = max(len(names or ()), len(first[0]))
    last = request.options.last_row
    height = None if last is None else last - head.start

    def parse(text: bytes, skip: int, typed: list[bool], mark: str | None = None) -> pl.DataFrame:
        schema = {str(i): pl.Float64 if number else pl.String for i, number in enumerate(typed)}
        return pl.read_csv(
            text, has_header=False, separator=separator, skip_lines=skip, schema=schema,
            n_rows=height, decimal_comma=mark == ",",
        )  # fmt: skip

    cells = Cells(pl.DataFrame(), names, head.start + 1, doubt_points=separator != ",")
    strings = [False] * width
    if f'{separator} "'.encode() not in data[offset : records.file.tell()]:
        mark = request.options.decimal or _evident_mark(first)
        if any(typed := _plain_columns(first, names, width, mark or ".", request)):
            with suppress(pl.exceptions.PolarsError):
                frame = parse(data, lines_above, typed, mark)
                # polars reads 1.065 as a fraction even beside decimal commas.
                points_are_decimal = mark == "." or not (mark or cells.doubt_points)
                if points_are_decimal or _points_in_text(frame) == data.count(b".", offset):
                    return replace(cells, frame=frame, mark=mark)
        with suppress(pl.exceptions.PolarsError):
            return replace(cells, frame=parse(data, lines_above, strings))
    rows = islice(_Records(data, separator), head.start, last)
    return replace(cells, frame=parse(_regular(rows, separator, width, head), 0, strings))


def _fitted_names(
    head: Head, first: list[list[str]], separator: str, row_names: bool
) -> list[str] | None:
    """The header's names, in line with the rows of data. A comment that does not fit is none."""
    if head.names is None:
        return None
    names = head.names.copy()
    rows = {i: row for i, row in enumerate(first) if any(row) and not margins.is_footnote(row[0])}
    rows = rows or {0: first[0]}
    filled = max(i + 1 for row in rows.values() for i, cell in enumerate(row) if cell or not i)
    comment = names[0].startswith("#")
    if separator == " " and names[0] == "#" and (len(names) > filled or first[0][0] not in "01"):
        del names[0]  # numpy.savetxt's header, not a column of row numbers
    names[:1] = [name.removeprefix("# ") for name in names[:1]]
    lengths = {len(row) for row in rows.values()}
    if row_names and not comment and lengths == {filled} == {len(names) + 1}:
        names.insert(0, "")  # R's write.table gives its row names no name.
    if filled > len(names) or (separator == " " and len(first[0]) != len(names)):
        if comment:
            return None
        index = next((i for i, row in rows.items() if len(row) != len(names)), 0)
        raise _ragged(head.start + index + 1, len(first[index]), len(names), separator)
    while len(names) > filled and not names[-1]:
        names.pop()
    return names


def _evident_mark(rows: list[list[str]]) -> str | None:
    """The decimal mark, if the first rows settle it."""
    cells = [cell.strip() for row in rows for cell in row[:1000]]
    marks = [mark for mark in ".," if any(shows_decimal_mark(cell, mark) for cell in cells)]
    return marks[0] if len(marks) == 1 else None


def _plain_columns(
    first: list[list[str]], names: list[str] | None, width: int, mark: str, request: Request
) -> list[bool]:
    """The columns that can be parsed straight to numbers, to judge by their first cells."""
    plain = re.compile(rf" *(-?[0-9]+[{mark}]?[0-9]*([eE][+-]?[0-9]+)?)?").fullmatch
    texts = may_be_label(names, width, request)
    columns = zip(*(row for row in first if len(row) == width), strict=True)
    return [
        index not in texts and any(column) and all(map(plain, column))
        for index, column in enumerate(columns)
    ]


def _points_in_text(frame: pl.DataFrame) -> int:
    texts = frame.select(pl.col(pl.String))
    return sum(int(column.str.count_matches(".", literal=True).sum()) for column in texts)


def _regular(rows: Iterator[list[str]], separator: str, width: int, head: Head) -> bytes:
    """The rows, all of one width and quoted by the book."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    for number, row in enumerate(rows, head.start + 1):
        if row[width:] and margins.is_footnote(row[0]):
            row = [separator.join(row)]
        if any(cell.strip() for cell in row[width:]):
            raise _ragged(number, len(row), width, separator)
        writer.writerow(row[:width] + [""] * (width - len(row)))
    return text.getvalue().encode()


def _ragged(row: int, found: int, expected: int, separator: str) -> InputError:
    return InputError(
        f"Row {row} has {found} fields where {expected} were expected. A name or number that "
        f"holds a {separators.NAMES.get(separator, separator)} needs quotes around it. If that is "
        "not the separator, pass --separator."
    )
