"""Rows that are no observations: empty ones, footnotes and totals."""

import re

import numpy as np
import polars as pl

from eigenlens.arrays import Array
from eigenlens.data.names import quoted
from eigenlens.errors import InputError
from eigenlens.readers.numerals import is_word

_FOOTNOTE = re.compile(r"[#*%`©]|(sources?|notes?)\b", re.IGNORECASE)
_TOTAL = re.compile(r"(grand |sub-?)?totals?|sum|summe|gesamt|totale?|totaal|total général")
_AVERAGE = re.compile(r"mean|average|avg|median")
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


def footnotes(frame: pl.DataFrame, rows: Array) -> int:
    """How many of the last `rows` are notes: words alone, set off by a gap or by a sign."""
    count = 0
    for back in range(1, min(_LAST_ROWS, len(rows) - 1) + 1):
        cells = [str(cell).strip() for cell in frame.row(int(rows[-back])) if cell is not None]
        cells = [cell for cell in cells if cell]
        marked = _FOOTNOTE.match(cells[0])
        if not all(map(is_word, cells)) or (len(cells) > 1 and not marked):
            break
        if marked or rows[-back] - rows[-back - 1] > 1:
            count = back
    return count


def totals(values: Array, labels: pl.DataFrame, places: Array) -> int:
    """1 if the last row is called a total and is one, else 0. Refuses other summary rows."""
    tail = [
        [str(cell).strip(" :").casefold() for cell in row if cell is not None]
        for row in labels.tail(_LAST_ROWS).iter_rows()
    ] or [[]]
    for back, cells in reversed(list(enumerate(reversed(tail), 1))):
        name = next((c for c in cells if _TOTAL.fullmatch(c) or _AVERAGE.fullmatch(c)), None)
        if len(values) < back + 2 or (name is None and (back > 1 or any(cells))):
            continue
        above, row = values[:-back], values[-back]
        if name is None and (len(above) < 5 or len(row) < 2 or not _is_sum(above[:, :1], row[:1])):
            continue
        if _is_sum(above, row) and name is not None and back == 1:
            return 1
        if _is_sum(above, row) or (name is not None and _summarises(above, row, name)):
            raise InputError(
                f"Row {places[-back]} ({quoted(name) if name else 'a total'}) summarises the rows "
                f"above it. Delete it, or say where the data ends: --last-row {places[-back - 1]}."
            )
    return 0


def _is_sum(above: Array, row: Array) -> bool:
    known = np.isfinite(row)
    sums = np.nansum(above, axis=0)[known]
    return bool(sums.any() and np.isclose(row[known], sums, rtol=1e-3, atol=1e-9).all())


def _summarises(above: Array, row: Array, name: str) -> bool:
    """Whether a row with a summary's name has the numbers of one."""
    known = np.isfinite(row) & np.isfinite(above).any(axis=0)
    above, row = np.where(np.isfinite(above), above, np.nan)[:, known], row[known]
    if _TOTAL.fullmatch(name):
        return bool((np.abs(row) > np.nanmax(np.abs(above), axis=0)).any())
    centre = (np.nanmedian if name == "median" else np.nanmean)(above, axis=0)
    return bool(2 * (np.abs(row - centre) <= 0.1 * np.nanstd(above, axis=0)).sum() > len(row))
