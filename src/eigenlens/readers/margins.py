"""Rows that are no observations: empty ones, footnotes and totals."""

import re
from collections.abc import Callable

import numpy as np
import polars as pl

from eigenlens.arrays import Array
from eigenlens.errors import InputError
from eigenlens.readers.numerals import is_word

_FOOTNOTE = re.compile(r"(?i)[#*%`©\x1a]|(sources?|notes?)\b|\(\d+ rows?\)")
_SENTENCE = re.compile(r"(?i)# |(sources?|notes?):")
_TOTAL = r"(?i)\b((sub)?total(s|e|es|aal)?|sum|summe|gesamt\w*)\b|^all$"
_STATISTICS: dict[str, Callable[..., Array]] = {
    "mean|average|avg|mittelwert|moyenne": np.nanmean,
    "median": np.nanmedian,
    "min|minimum": np.nanmin,
    "max|maximum": np.nanmax,
}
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


def totals(values: Array, labels: pl.DataFrame, places: Array, earlier: Array | None) -> int:
    """1 if the last row is called a total and is one, else 0. Refuses other summary rows.

    `earlier` are the sums of any rows that came before these.
    """
    last = len(values) - 1
    named = _labelled(labels, _TOTAL)
    for row in named[:_LAST_ROWS]:
        if row < last and _adds_up(values, row):
            raise _summary(places[row], "a total", "")
    summaries = []
    if last > 1 and last in named:
        if _close(
            values[last], np.nansum(values[:last], axis=0) + (0 if earlier is None else earlier)
        ):
            return 1
        highest = np.fmax.reduce(np.abs(values[:last]))
        exceeds = 2 * (np.abs(values[last]) > highest).sum() >= values.shape[1]
        summaries += [last] * bool(exceeds or _adds_up(values, last))
    elif last >= 5 and values.shape[1] > 1:
        # One column is tried first, which spares a pass over a large table.
        parts = values[:, :1], values
        summaries += [last] * all(_close(p[last], np.nansum(p[:last], axis=0)) for p in parts)
    start = max(len(values) - _LAST_ROWS, 2)
    for names, statistic in _STATISTICS.items():
        for row in start + _labelled(labels[start:], rf"(?i)^({names})\W*$"):
            above = values[: min([row, *summaries])]
            known = np.isfinite(values[row]) & np.isfinite(above).all(axis=0)
            above, own = above[:, known], values[row, known]
            near = np.abs(own - statistic(above, axis=0)) <= 0.1 * above.std(axis=0)
            summaries += [row] * bool(2 * near.sum() > len(own))
    if summaries:
        first = min(summaries)
        way_out = f", or say where the data ends: --last-row {places[first - 1]}"
        raise _summary(places[first], "a total or a statistic", way_out)
    return 0


def _labelled(labels: pl.DataFrame, pattern: str) -> Array:
    """The rows with a label that matches."""
    texts = [column.alias("text") for column in labels if column.dtype == pl.String]
    found = [text.str.contains(pattern).arg_true().to_numpy().astype(int) for text in texts]
    return np.unique(np.concatenate([np.empty(0, int), *found]))


def _adds_up(values: Array, row: int) -> bool:
    """Whether a row is the sum of two or more rows next above it or next below it."""
    for side in (values[:row][::-1], values[row + 1 :]):
        sums = np.nancumsum(side[:, :8], axis=0)[1:]
        if _close(values[row, :8], sums):
            return True
    return False


def _close(row: Array, sums: Array) -> bool:
    """Whether the row's known values equal `sums`, or some row of them, to three digits."""
    known = np.isfinite(row)
    equal = np.isclose(sums[..., known], row[known], rtol=1e-3, atol=0)
    return bool(row[known].any() and equal.all(axis=-1).any())


def _summary(place: int, kind: str, way_out: str) -> InputError:
    return InputError(f"Row {place} is {kind}: it summarises other rows. Delete it{way_out}.")
