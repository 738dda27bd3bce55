"""What stands between the fields of a text file."""

import re

from eigenlens.errors import InputError
from eigenlens.readers.numerals import is_numeral

NAMES = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
_MARKS = "\t;|,"
_QUOTED = re.compile(r'"([^"]*)"')


def named_separator(name: str) -> str:
    """The character that --separator stands for."""
    character = {"\\t": "\t", **{word: mark for mark, word in NAMES.items()}}.get(name, name)
    if len(character.encode()) != 1 or character in '"\r\n':
        raise InputError(f'--separator must be one ASCII character, "tab" or "space", not {name}.')
    return character


def find_separator(lines: list[str]) -> str:
    """The separator that leaves the most characters of these lines standing as numbers.

    Counting separators would take the decimal commas of "1,5;2,5" for them.
    """
    lines = [
        _QUOTED.sub(lambda match: "0" if is_numeral(match[1].strip()) else "x", line[:2000])
        for line in lines
    ]

    def covered(separator: str | None) -> int:
        rows = [[cell.strip() for cell in line.split(separator)] for line in lines]
        return sum(len(cell) for row in rows if len(row) > 1 for cell in row if is_numeral(cell))

    scores = {mark: covered(mark) for mark in _MARKS}
    best = max(_MARKS, key=scores.__getitem__)
    if not scores[best]:
        best = max(reversed(_MARKS), key="".join(lines).count)
    joined = sum(
        any(best in cell and not is_numeral(cell) for cell in line.split()) for line in lines
    )
    return " " if covered(None) > 2 * scores[best] and 2 * joined < len(lines) else best
