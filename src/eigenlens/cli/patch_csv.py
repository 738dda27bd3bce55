"""Copying a text table with numbers typed into its gaps, and every other byte as it was."""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from eigenlens.arrays import Array
from eigenlens.data.inputs.names import printable
from eigenlens.data.inputs.source import TableLayout
from eigenlens.errors import InputError
from eigenlens.readers.compression import gunzipped


@dataclass(frozen=True)
class Run:
    """Some of a table's rows of numbers, from the `start`-th on, as filled and as `given`."""

    start: int
    values: Array
    given: Array

    @cached_property
    def gaps(self) -> Array:
        return np.asarray(np.isnan(self.given))


class _Syntax:
    """Cuts text into rows and fields, and changes neither."""

    def __init__(self, separator: str, mark: str) -> None:
        from eigenlens.readers.numerals import MISSING

        self.separator, self.mark, self._gaps = separator, mark, MISSING | {"+nan", "-nan"}
        escaped, quoted = re.escape(separator), r'"[^"]*(?:""[^"]*)*"'
        field = rf' *{quoted}(?!")[^{escaped}]*|(?! *")[^{escaped}]*'
        self._field = re.compile(rf"(?:^|(?<={escaped}))(?:{field})(?={escaped}|\Z)")
        self._closed = re.compile(rf"(?:{field})(?:{escaped}(?:{field}))*").fullmatch
        self._word = re.compile(r'((?:"[^"]*"|\S)+)')

    def rows(self, lines: Iterator[str]) -> Iterator[str]:
        """Lines, joined where a quoted cell runs on."""
        for line in lines:
            while '"' in line and self.separator != " " and not self._closed(line.lstrip("\ufeff")):
                if not (more := next(lines, "")):
                    break
                line += more
            yield line

    def _fields(self, text: str) -> list[str]:
        if '"' not in text:
            return text.split(self.separator)
        fields, at = [], 0
        while at <= len(text) and (match := self._field.match(text, at)):
            fields.append(match[0])
            at = match.end() + 1
        return fields if at > len(text) else []

    def filled(self, row: str, places: list[int], values: list[str], width: int) -> str | None:
        """None if those fields cannot be told apart, or are not gaps."""
        text = row.lstrip("\ufeff").rstrip("\r\n")
        if aligned := self.separator == " ":
            fields, places = self._word.split(text), [2 * place + 1 for place in places]
        else:
            fields = self._fields(text)
        if len(fields) == 1 < width:  # A comment or a heading.
            return row
        if not fields or (aligned and len(fields) != 2 * width + 1):
            return None
        fields += [""] * (places[-1] + 1 - len(fields))
        for place, value in zip(places, values, strict=True):
            old = fields[place]
            if old and old.strip().strip('"').strip().lower() not in self._gaps:
                return None
            value = value.replace(".", self.mark)
            fields[place] = f'"{value}"' if self.mark == self.separator else value
        start = len(row) - len(row.lstrip("\ufeff"))
        return (
            row[:start]
            + ("" if aligned else self.separator).join(fields)
            + row[start + len(text) :]
        )


def retype(path: Path, out: BinaryIO, table: TableLayout, runs: Iterator[Run]) -> None:
    """Write the text at `path`, gunzipped if need be, with the runs' values in its gaps."""
    assert table.text is not None
    syntax, variables = _Syntax(table.text.separator, table.mark or "."), np.array(table.variables)
    with path.open("rb") as raw, ExitStack() as closing:
        stream = gunzipped(raw)
        encoding = _keeping_marks(table.text.encoding, stream.peek(4))
        rows = syntax.rows(closing.enter_context(io.TextIOWrapper(stream, encoding, newline="")))
        encode, terminal = codecs.getincrementalencoder(encoding)().encode, out.isatty()

        def edited() -> Iterator[str]:
            done = 0
            for run in runs:
                numbers = table.places.rows(run.start, run.start + len(run.values))
                places = variables[np.nonzero(run.gaps)[1]].tolist()
                values, first = list(map(repr, run.values[run.gaps].tolist())), 0
                for number, count in zip(
                    numbers.tolist(), run.gaps.sum(axis=1).tolist(), strict=True
                ):
                    if not count:
                        continue
                    yield from islice(rows, number - 1 - done)
                    part = slice(first, first := first + count)
                    row = syntax.filled(
                        next(rows, ""), places[part], values[part], len(table.names)
                    )
                    if row is None:
                        raise InputError(
                            f"The gaps of row {number} cannot be filled in place. Name an output "
                            "with another suffix, such as .parquet."
                        )
                    yield row
                    done = number

        text = chain(edited(), rows)
        while batch := list(islice(text, 1024)):
            if terminal:
                batch = [
                    "\t".join(map(printable, row.rstrip("\r\n").split("\t"))) + "\n"
                    for row in batch
                ]
            out.write("".join(batch).encode() if terminal else encode("".join(batch)))
    out.flush()


def _keeping_marks(encoding: str, start: bytes) -> str:
    """The codec that takes a byte order mark for a character, and so writes it back."""
    if encoding in ("utf-16", "utf-32"):
        return encoding + ("-be" if start.startswith((b"\xfe\xff", b"\0\0\xfe")) else "-le")
    return encoding.removesuffix("-sig")
