"""What stands between the fields of a text file."""

import io
import re
from collections import Counter
from itertools import pairwise

import numpy as np

from eigenlens.errors import InputError
from eigenlens.readers.numerals import is_numeral

NAMES = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
_MARKS = "\t;|,"
_FIXED_WIDTH_BYTES = 2**23
_QUOTED_OR_BLANKS = re.compile(rb'("[^"]*")|\s+')
_QUOTED = re.compile(r'"([^"]*)"')


def named_separator(name: str) -> str:
    """The character that --separator stands for."""
    character = {"\\t": "\t", **{word: mark for mark, word in NAMES.items()}}.get(name, name)
    if len(character.encode()) != 1 or character in '"\r\n':
        raise InputError(f'--separator must be one ASCII character, "tab" or "space", not {name}.')
    return character


def find_separator(lines: list[str]) -> str:
    """Of the separators that leave numbers standing, the one that splits these lines most evenly.

    Ties go to the one that leaves the most digits in numbers. Counting separators would take the
    decimal commas of "1,5;2,5" for them.
    """
    lines = [line for line in lines if line.strip()]
    whole = [_QUOTED.sub(_stand_in, line) for line in lines[:10] + lines[10:][-30:]]
    lines = [line[:2000] for line in whole]

    def covered(separator: str | None) -> int:
        rows = [[cell.strip() for cell in line.split(separator)] for line in lines]
        return sum(len(cell) for row in rows if len(row) > 1 for cell in row if is_numeral(cell))

    def even(separator: str) -> int:
        counts = Counter(line.rstrip(separator + " \r\n").count(separator) for line in whole)
        return max((lines for count, lines in counts.items() if count), default=0)

    scores = {mark: covered(mark) for mark in _MARKS}
    best = max(_MARKS, key=lambda mark: (scores[mark] and even(mark), scores[mark]))
    if not scores[best]:
        best = max(reversed(_MARKS), key="".join(lines).count)
    joined = sum(
        any(best in cell and not is_numeral(cell) for cell in line.split()) for line in lines
    )
    return " " if covered(None) > 2 * scores[best] and 2 * joined < len(lines) else best


def _stand_in(quoted: re.Match[str]) -> str:
    return "0" if is_numeral(quoted[1].strip()) else "x"


def unaligned(data: bytes, whole: bool) -> tuple[bytes, str]:
    """Space-aligned text with one separator between its fields, and that separator."""
    if whole and len(data) < _FIXED_WIDTH_BYTES and (text := _fixed_width(data.decode())):
        return text.encode(), "\t"
    lines = [
        _QUOTED_OR_BLANKS.sub(lambda match: match[1] or b" ", line).strip()
        if b'"' in line
        else b" ".join(line.split())
        for line in io.BytesIO(data)
    ]
    return b"\n".join([*lines, b""]), " "


def _fixed_width(text: str) -> str | None:
    """Lines cut where all are blank, so that names may hold spaces and cells may be blank."""
    lines = text.rstrip("\r\n").replace("\r", "").split("\n")
    if len(lines) < 3 or re.search('["\t#]', text):
        return None
    if len(lengths := set(map(len, lines))) > 1:
        # Trimmed lines are read by position only where a row of numbers has too few of them.
        rows = [line.split() for line in lines]
        counts = {len(row) for row in rows[1:] if row and all(map(is_numeral, row[1:] or row))}
        if (
            len(counts) < 2
            or len(rows[0]) != max(counts)
            or max(lengths) * len(lines) > 4 * len(text)
        ):
            return None
        longest = max(lengths)
        lines = [line.ljust(longest) for line in lines]
    filled = np.frombuffer("".join(lines).encode("utf-32-le"), "<u4").reshape(len(lines), -1) != 32
    edges = np.flatnonzero(np.diff(filled.any(axis=0), prepend=False, append=False)).reshape(-1, 2)
    # Words with nothing below them, or with no name above them, begin the next column.
    ends = [
        end
        for start, end in edges[:-1]
        if filled[1:, start:end].any() and (filled[0, start:end].any() or start == edges[0, 0])
    ] + [len(lines[0])]
    rows = [[line[a:b].strip() for a, b in pairwise([0, *ends])] for line in lines]
    spaced = (cell.split() for row in rows for cell in row if " " in cell)
    if "  " not in text or any(sum(map(is_numeral, parts)) > 1 for parts in spaced):
        return None
    return "\n".join(map("\t".join, rows))
