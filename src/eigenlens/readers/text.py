"""Delimited and space-aligned text, from its bytes to its cells."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import polars as pl

from eigenlens.arrays import Array
from eigenlens.data.inputs.source import Source, TextForm
from eigenlens.errors import InputError
from eigenlens.readers import margins, separators
from eigenlens.readers.cells import TABLE_OPTIONS, Cells
from eigenlens.readers.compression import decoded, line_runs
from eigenlens.readers.delimited import Parser, Records, ragged
from eigenlens.readers.header import SAMPLE_ROWS, Head, find_head
from eigenlens.readers.options import Request
from eigenlens.readers.roles import may_be_label
from eigenlens.readers.tables import table_source
from eigenlens.runtime.parallel import prefetch

_SAMPLE_BYTES = 2**21


def read_text(pieces: Iterator[bytes], request: Request) -> Source:
    """The table in a file's bytes. They are parsed once, however many passes follow."""
    request.options.allow("a text file", *TABLE_OPTIONS, "separator", "encoding")
    notes, form = list[str](), list[TextForm]()
    source = table_source(_cells(pieces, request, notes, form), request)
    if source.table is not None:
        source = replace(source, table=replace(source.table, text=form[0]))
    return source.noting(f"Read as: {', '.join(notes)}")


def _cells(
    pieces: Iterator[bytes], request: Request, notes: list[str], form: list[TextForm]
) -> Iterator[Cells]:
    """The rows below the head, run by run. What is detected goes into `notes` and `form`."""
    options = request.options
    pieces, encoding = decoded(pieces, options.encoding)
    top = max((options.header_row or 1) - 1, 0)
    runs = prefetch(line_runs(pieces, max(top, options.first_row or 0)))
    data, last = next(runs)
    lines = _sample(data, top)
    if options.separator is None:
        separator = separators.find_separator(lines)
    else:
        separator = separators.named_separator(options.separator)
    notes += [encoding] if encoding != "utf-8" else []
    notes.append(f"{separators.NAMES.get(separator, separator)}-separated")
    written = separator
    if aligned := separator == " ":
        data, separator = separators.unaligned(data, whole=last)
    by_position = aligned and separator == "\t" and bool(re.search(rb" |\t\t|(?m:^\t|\t$)", data))
    form.append(TextForm(encoding, written, by_position))
    head = find_head(islice(Records(data, separator), top + len(lines)), request)
    notes += head.notes
    names, parser = _layout(data, separator, head, request)

    before, skip = 0, head.start
    if head.names is not None and options.first_row is None:
        above = list(islice(Records(data, separator), skip))
        while len(above[skip - 1]) > 1 and not any(above[skip - 1]):  # They may be rows of gaps.
            skip -= 1
    while True:
        height = None if options.last_row is None else options.last_row - before - skip
        frame, numbers, mark = parser.parse(data, before, skip, height)
        last = last or len(frame) == height
        bare = None if aligned else _bare_rows(data, separator, frame, len(parser.typed), skip)
        yield Cells(
            frame, names, before + skip + 1, parser.doubts_points, mark=mark, bare=bare,
            by_blanks=separator == " ", numbers=numbers,
        )  # fmt: skip
        if last:
            return
        before, skip = before + skip + len(frame), 0
        data, last = next(runs)
        data = separators.unaligned(data, whole=False)[0] if aligned else data


def _bare_rows(
    data: bytes, separator: str, frame: pl.DataFrame, width: int, skip: int
) -> Array | None:
    """The rows that are separators alone, provided that each row is one line."""
    quoted = b'"' in data and b'""' in data  # A search for one byte is many times faster.
    if width < 2 or not (quoted or all(frame.null_count().row(0))):
        return None
    field = rb'(?:"")?'
    line = re.compile(
        rb"(?m)^%s(?:%s%s){%d}\r?$" % (field, re.escape(separator.encode()), field, width - 1)
    )
    starts = [0, *(match.start() for match in line.finditer(data))]
    rows = np.cumsum([data.count(b"\n", a, b) for a, b in pairwise(starts)], dtype=int) - skip
    return np.asarray(rows[(rows >= 0) & (rows < len(frame))])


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


def _layout(
    data: bytes, separator: str, head: Head, request: Request
) -> tuple[list[str] | None, Parser]:
    """The columns' names and their parser, from the first rows of data."""
    records = Records(data, separator)
    for _ in islice(records, head.start):
        pass
    offset = records.file.tell()
    first = [row or [""] for row in islice(records, 5)]
    if not first:
        raise InputError("It has a header but no rows of data.")
    # With commas, a header that is one name short more likely stands over a decimal comma.
    row_names = separator != "," or data.startswith(b'"') or bool(request.options.header_row)
    shown = first
    if row_names and head.names and all(row[len(head.names) :] == [""] for row in first):
        # That last field may be a column that starts with gaps, rather than a stray separator.
        shown = first + [r for r in islice(records, SAMPLE_ROWS) if any(r[len(head.names) :])][:1]
    names = _fitted_names(head, shown, separator, row_names)
    width = max(len(names or ()), len(first[0]))
    regular = f'{separator} "'.encode() not in data[offset : records.file.tell()]
    texts = may_be_label(names, width, request)
    return names, Parser.of(first, separator, width, texts, request.options.decimal, regular)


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
        raise ragged(head.start + index + 1, len(first[index]), len(names), separator)
    while len(names) > filled and not names[-1]:
        names.pop()
    return names
