"""Text of very many columns, which a dataframe would spend microseconds and kilobytes on each of.

Its fields are read as one long column. The columns that hold only plain numbers and gaps become a
matrix, and the few others stay text.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import polars as pl

from eigenlens.arrays import Array
from eigenlens.readers.cells import NumberColumns

_BATCH_CELLS = 2**19
_GAPS = ["", "NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null"]
# A float would round a whole number as large as this.
_LONG = 1e15


def parse_wide(
    lines: list[memoryview], separator: str, width: int, texts: set[int], mark: str | None
) -> tuple[pl.DataFrame, NumberColumns] | None:
    """None unless each line is one row. With no decimal `mark`, only whole numbers are plain."""
    values, is_text = np.empty((len(lines), width)), np.zeros(width, bool)
    is_text[[0, -1, *(at for at in texts if 0 <= at < width)]] = True
    done = 0
    for count, fields in _batches(lines, separator, width):
        if fields is None:
            return None
        part = values[done : (done := done + count)]
        part[:] = _numbers(fields, mark).reshape(count, width)
        is_text |= (np.abs(part) >= _LONG).any(axis=0)
    # Whether a row is empty or a footnote is told from the text, so that keeps a number of each.
    for row in values:
        is_text[np.argmax(~np.isnan(row))] = True
    kept, cells = np.flatnonzero(is_text), []
    for count, fields in _batches(lines, separator, width):
        assert fields is not None
        cells.append(fields.gather((width * np.arange(count)[:, None] + kept).ravel()).to_list())
    column = pl.Series([cell for batch in cells for cell in batch], dtype=pl.String)
    frame = pl.DataFrame({str(at): column.gather_every(len(kept), i) for i, at in enumerate(kept)})
    return frame, NumberColumns(values, kept)


def _batches(
    lines: list[memoryview], separator: str, width: int
) -> Iterator[tuple[int, pl.Series | None]]:
    """A few rows at a time: their number, and their fields if they have no more than `width`."""
    mark, rest = separator.encode(), iter(lines)
    while rows := [bytes(line) for line in islice(rest, max(1, _BATCH_CELLS // width))]:
        text = b"".join(
            row.rstrip(b"\r\n").replace(mark, b"\n") + b"\n" * max(width - row.count(mark), 1)
            for row in rows
        )
        fields = pl.read_csv(
            b"fields\n" + text, separator=separator, schema={"fields": pl.String}
        ).to_series()
        whole = len(fields) == len(rows) * width == text.count(b"\n")
        yield len(rows), fields if whole else None


def _numbers(fields: pl.Series, mark: str | None) -> Array:
    """NaN for a gap, and infinity for whatever is not a plain number."""
    plain = fields if mark == "." else fields.str.replace(".", "?", literal=True)
    plain = plain.str.replace(",", ".", literal=True) if mark == "," else plain
    values = plain.cast(pl.Float64, strict=False).to_numpy(writable=True)
    if len(odd := np.flatnonzero(np.isnan(values))):
        padded = plain.gather(odd).str.strip_chars()
        is_gap = padded.is_in(_GAPS).fill_null(True).to_numpy()
        numbers = padded.cast(pl.Float64, strict=False).fill_nan(None).fill_null(np.inf)
        values[odd] = np.where(is_gap, np.nan, numbers.to_numpy())
    return values
