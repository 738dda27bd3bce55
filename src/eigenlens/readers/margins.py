"""Rows that are no observations: empty ones and footnotes."""

import re

import numpy as np
import polars as pl

from eigenlens.arrays import Array
from eigenlens.readers.numerals import MISSING, is_word

_FOOTNOTE = re.compile(r"(?i)[#*%`©\x1a]|(sources?|notes?)\b|\(\d+ rows?\)")
_SENTENCE = re.compile(r"(?i)# |(sources?|notes?):")
_LAST_ROWS = 20


def filled_rows(frame: pl.DataFrame) -> Array:
    """The indices of the rows that hold anything."""
    blank = np.arange(len(frame))
    for column in frame.iter_columns():
        cells = column if len(blank) == len(frame) else column.gather(blank)
        blank = blank[is_blank(cells).to_numpy()]
        if not len(blank):
            break
    return np.delete(np.arange(len(frame)), blank)


def is_blank(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.String:
        return (cells.str.strip_chars() == "").fill_null(True)
    return cells.is_null()


def is_gap(cells: pl.Series) -> pl.Series:
    """Which cells of text are blank, or spell a gap."""
    return cells.str.strip_chars().str.to_lowercase().is_in(MISSING).fill_null(True)


def is_footnote(cell: str) -> bool:
    """Whether a row's first cell begins as a comment or a footnote does."""
    return _FOOTNOTE.match(cell.strip()) is not None


def footnotes(frame: pl.DataFrame, rows: Array) -> int:
    """How many of the last `rows` are notes: words alone, set off by a gap or by a sign."""
    count = 0
    for back in range(1, min(_LAST_ROWS, len(rows) - 1) + 1):
        cells = [str(cell).strip() for cell in frame.row(int(rows[-back])) if cell is not None]
        cells = [cell for cell in cells if cell]
        marked = is_footnote(cells[0])
        prose = all(map(is_word, cells)) and (marked or len(cells) == 1)
        if not (prose or (_SENTENCE.match(cells[0]) and len(cells) <= max(frame.width - 1, 2))):
            break
        if marked or rows[-back] - rows[-back - 1] > 1:
            count = back
    return count
