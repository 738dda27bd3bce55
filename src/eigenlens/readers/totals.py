"""Rows that summarise the others, and so must not be analysed with them."""

from collections.abc import Callable

import numpy as np
import polars as pl

from eigenlens.arrays import Array
from eigenlens.errors import InputError

_TOTAL = r"(?i)\b((sub)?total(s|e|es|aal)?|sum|summe|gesamt\w*)\b|^all$"
# Each statistic's names, and how far a row is from being it for the rows above.
_STATISTICS: dict[str, Callable[[Array, Array], Array]] = {
    r"(?i)^(mean|average|avg|mittelwert|moyenne)\W*$": lambda row, x: abs(
        row - np.nanmean(x, axis=0)
    ),
    r"(?i)^median\W*$": lambda row, x: abs(row - np.nanmedian(x, axis=0)),
    r"(?i)^(min|minimum)\W*$": lambda row, x: row - np.nanmin(x, axis=0),
    r"(?i)^(max|maximum)\W*$": lambda row, x: np.nanmax(x, axis=0) - row,
}
LAST_ROWS = 20


def names_a_summary(labels: pl.DataFrame) -> bool:
    return any(len(_labelled(labels, pattern)) for pattern in (_TOTAL, *_STATISTICS))


class Totals:
    """Is shown a table run by run, and refuses its summary rows."""

    def __init__(self) -> None:
        self._sums: Array | float = 0.0
        self._suspects: list[tuple[int, Array]] = []

    def ends_in_total(self, values: Array, labels: pl.DataFrame, places: Array, last: bool) -> bool:
        """Whether the table's last row is called a total and is one, and so can be skipped."""
        named, final = _labelled(labels, _TOTAL), len(values) - last
        for row in named[named < final][:LAST_ROWS]:
            if _adds_up(values, row):
                raise _summary(places[row], "a total", "")
            self._suspects = [*self._suspects, (places[row], values[row].copy())][:LAST_ROWS]
        with np.errstate(all="ignore"):
            sums = values[:final].sum(axis=0)
            self._sums += sums if np.isfinite(sums).all() else np.nansum(values[:final], axis=0)
        if not last:
            return False
        for place, row in self._suspects:
            if _close(row, self._sums + np.nan_to_num(values[final]) - row):
                raise _summary(place, "a total", "")
        if final > 1 and final in named and _close(values[final], np.asarray(self._sums)):
            return True
        if summaries := self._last_rows(values, labels, final in named):
            way_out = f", or say where the data ends: --last-row {places[min(summaries) - 1]}"
            raise _summary(places[min(summaries)], "a total or a statistic", way_out)
        return False

    def _last_rows(self, values: Array, labels: pl.DataFrame, called_total: bool) -> list[int]:
        last, summaries = len(values) - 1, list[int]()
        if last > 1 and called_total:
            highest = np.fmax.reduce(np.abs(values[:last]))
            exceeds = 2 * (np.abs(values[last]) > highest).sum() >= values.shape[1]
            summaries += [last] if exceeds or _adds_up(values, last) else []
        elif last >= 5 and values.shape[1] > 1:
            summaries += [last] if _close(values[last], np.asarray(self._sums)) else []
        start = max(len(values) - LAST_ROWS, 2)
        for pattern, distance in _STATISTICS.items():
            for row in start + _labelled(labels[start:], pattern):
                above = values[: min([row, *summaries])]
                known = (
                    np.isfinite(values[row])
                    & (np.isfinite(above).sum(axis=0) > 1)
                    & ~np.isinf(above).any(axis=0)
                )
                above, own = above[:, known], values[row, known]
                near = distance(own, above) <= 0.1 * np.nanstd(above, axis=0)
                summaries += [row] if 2 * near.sum() > len(own) else []
        return summaries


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
