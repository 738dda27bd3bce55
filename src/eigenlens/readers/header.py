"""Which of a table's first rows are titles, which is the header, and where the data starts."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np

from eigenlens.arrays import Array
from eigenlens.data.inputs.names import counted, find, folded, listed
from eigenlens.errors import InputError
from eigenlens.readers.numerals import MISSING, is_numeral, is_word, rough_value
from eigenlens.readers.options import Request

SAMPLE_ROWS = 300
_SAMPLE_COLUMNS = 100
# Points that a row with numbers in it needs to be the header, and to be in doubt.
_CONVINCING, _DOUBTFUL = 4, 2
_CORNER = re.compile(
    r"(.*[ _.])?(id|name|code|label)|sample|subject|patient|date|time|wavelength|country|state"
    r"|region|city|site|gene|compound|product|item|variable|species"
)
_RULE = re.compile(r"[-=_:+]+")
_UNIT = re.compile(r"\(.*\)|\[.*\]")

Row = Sequence[str]


@dataclass(frozen=True)
class Head:
    """The top of a table."""

    names: list[str] | None
    start: int
    """How many rows come before the data."""
    notes: tuple[str, ...]


def find_head(sample: Iterable[Row], request: Request) -> Head:
    """Lay out a table from its first rows. No row that could be data is passed over unasked."""
    options = request.options
    given = options.header_row
    above = given - 1 if given else 0
    full = list(islice(sample, above, above + SAMPLE_ROWS))
    if options.last_row is not None:
        full = full[: options.last_row - above]
    rows = [[cell.strip() for cell in row[:_SAMPLE_COLUMNS]] for row in full]
    if not any(map(any, rows)):
        raise InputError(f"It has no row {given}." if given else "It is empty.")
    if given and not any(rows[0]):
        raise InputError(f"Row {given} is empty, and so cannot be the header.")
    if given is None:
        end = None if options.first_row is None else options.first_row - 1
        header, start = _detect(rows, full, end, request)
    else:
        header, start = (0, 1) if given else (None, 0)

    notes = [] if header is not None else ["no header"]
    if titles := sum(map(any, rows[: start if header is None else header])):
        notes.append(f"{counted(titles, 'title row')} skipped")
    if header is not None and (header or any(map(is_numeral, rows[header]))):
        notes.append(f"header in row {above + header + 1}")
    if options.first_row is not None:
        start = options.first_row - 1 - above
    else:
        while start < len(rows) and _is_filler(rows[start], header is not None):
            notes += (
                [f"row {above + start + 1} (units or a rule) skipped"] if any(rows[start]) else []
            )
            start += 1
    names = None if header is None else [cell.strip() for cell in full[header]]
    return Head(names, above + start, tuple(notes))


def _is_filler(row: Row, under_header: bool) -> bool:
    """Whether a row is empty, or is a header's underline or its units in brackets."""
    cells = [cell for cell in row if cell]
    return not cells or (
        under_header
        and (len(cells) > 1 or "-+-" in cells[0])
        and all(_RULE.fullmatch(c) or (_UNIT.fullmatch(c) and not is_numeral(c)) for c in cells)
    )


def _detect(
    rows: list[list[str]], full: list[Row], end: int | None, request: Request
) -> tuple[int | None, int]:
    """The header's index, which lies before `end` if that is known, and the next row's."""
    width = max(map(len, rows))
    rows = [row + [""] * (width - len(row)) for row in rows]
    numerals = np.array([[is_numeral(cell) for cell in row] for row in rows])
    counts = numerals.sum(axis=1)
    if not counts.any():
        widest = max(range(len(rows)), key=lambda index: sum(map(bool, rows[index])))
        return widest, widest + 1
    typical = np.median(counts[counts > 0][-20:])
    numeric = 2 * numerals[2 * counts > typical].mean(axis=0) >= 1
    columns = np.flatnonzero(numeric if numeric.any() else numerals.any(axis=0))
    data = np.flatnonzero(2 * numerals[:, columns].sum(axis=1) > len(columns))
    first = int(data[0] if len(data) else np.argmax(counts))
    first = first if end is None else min(first, end, len(rows) - 1)
    if skipped := _preamble(rows, columns, data, end):
        with suppress(InputError):
            found, start = _detect(rows[skipped:], full[skipped:], end and end - skipped, request)
            if found is not None:
                return skipped + found, skipped + start

    def could_name(index: int) -> bool:
        cells = [rows[index][column] for column in columns]
        named = sum(cell.lower() not in MISSING for cell in cells)
        wide = named > 1 or len(columns) == 1 or not numerals[index].any()
        return 2 * named >= len(columns) and wide and named > 0 and any(map(is_word, cells))

    candidates = [i for i in range(first) if could_name(i) and not _is_filler(rows[i], True)]
    candidates = [i for i in candidates if sum(map(bool, rows[i])) > 1 or width == 1]
    header = _lowest(rows, candidates, columns) if candidates else first
    if candidates and len({rows[header][c] for c in columns}) < len(columns):
        below = [rows[index] for index in data[1:61]]  # Names that repeat may group numeric ones.
        if end is None and _evidence(rows[first], below, columns, False) >= _CONVINCING:
            header = first
    if not candidates:
        header = next((i for i in range(first) if _holds_data(rows[i], columns)), first)
    if end is not None and header >= end:
        return None, end
    if not numerals[header, columns].any():
        if candidates:
            return header, header + 1
    else:
        below = [rows[index] for index in data if index > header][:60]
        points = _evidence(rows[header], below, columns, end is not None)
        if points >= _CONVINCING or _names_variables(full[header], request.variables):
            return header, header + 1
        if points >= _DOUBTFUL:
            cells = sorted((rows[header][column] for column in columns), key=is_numeral)
            raise InputError(
                f"Row {header + 1} ({listed(cells, 3)}) could be the header or data. Say which "
                f"with --header-row {header + 1}, or --header-row 0 if there is no header."
            )
    above = rows[header - 1] if header else []
    if sum(map(bool, above)) > 1 and not _is_comment(above):
        raise InputError(
            f"Row {header} has {sum(map(bool, above))} names, too few to head the columns below "
            "it. Numbers that hold the separator need quotes. If that row is a title, pass "
            f"--header-row 0 --first-row {header + 1}."
        )
    return None, header


def _is_comment(row: Row) -> bool:
    return row[0].startswith(("#", "%"))


def _holds_data(row: Row, columns: Array) -> bool:
    """Whether a row above the first full one has a number or a spelt-out gap in its place."""
    return not _is_comment(row) and any(
        row[column] and not is_word(row[column]) for column in columns
    )


def _is_full_header(row: Row, columns: Array) -> bool:
    return not _is_comment(row) and all(is_word(row[column]) for column in columns)


def _preamble(rows: list[list[str]], columns: Array, data: Array, end: int | None) -> int:
    """How many rows are an instrument's settings: a few numbers, no header, then an empty row."""
    limit = min(data[2] if len(data) > 4 else data[1] if len(data) > 2 else 0, end or len(rows))
    blank = max((index for index in range(1, limit) if not any(rows[index])), default=0)
    above = rows[:blank]
    settings = any(_holds_data(row, columns) for row in above)
    return blank + 1 if settings and not any(_is_full_header(r, columns) for r in above) else 0


def _lowest(rows: list[list[str]], candidates: list[int], columns: Array) -> int:
    """The last of the rows that could name the columns, unless one above it has as good a claim."""
    header = candidates[-1]
    lower = [rows[header][column] for column in columns]
    plain = len(set(lower)) == len(lower) and all(map(is_word, lower))
    for rival in reversed(candidates[:-1]):
        upper = [rows[rival][column] for column in columns]
        if _is_full_header(rows[rival], columns) and (len(set(upper)) == len(upper) or not plain):
            raise InputError(
                f"Rows {rival + 1} and {header + 1} both hold words above the numbers "
                f"({listed(lower, 3)}): a title, a two-row header, units or stray words. Name the "
                "header with --header-row, and the first row of data with --first-row."
            )
    return header


def _names_variables(row: Row, variables: Sequence[str] | None) -> bool:
    """Whether a row holds most of a model's column names."""
    found = find([cell.strip() for cell in row], variables) if variables else [None]
    return 2 * found.count(None) < len(found)


def _evidence(row: Row, below: list[list[str]], columns: Array, above_data: bool) -> int:
    """Points for a row with numbers in it being a header, as wavelengths or years are.

    Each sign is one that a row of data shows rarely; a header shows several.
    """
    words = sum(is_word(row[column]) for column in columns)
    corner = 0 not in columns and _CORNER.fullmatch(folded(row[0])) is not None
    numbered = [column for column in columns if np.isfinite(rough_value(row[column]))]
    top = np.array([rough_value(row[column]) for column in numbered])
    rest = np.array([[rough_value(other[column]) for column in numbered] for other in below])
    if rest.size:  # Rows with gaps count too where few are complete, as in a wide table.
        known = np.isfinite(rest).sum(axis=1)
        rest = rest[known >= (len(top) if (known == len(top)).sum() >= 8 else min(len(top), 3))]
    counter = [other[0] for other in below[:2]] in (["0", "1"], ["1", "2"])
    corner |= not row[0] and (counter or (0 not in columns and all(other[0] for other in below)))
    points = named = 2 * (words + corner) + _CONVINCING * above_data
    if not rest.size or len(set(top)) < len(top):
        return points

    def rare(signs: Array) -> bool:
        """Whether the first row shows a sign that few of the others do."""
        return bool(signs[0] and signs[1:].mean() < 0.2)

    table, count = np.vstack([top, rest]), len(top)
    labelled = 0 not in columns and is_word(row[0])  # Such tables seldom go without a header.
    steps, gaps = np.diff(table, axis=1), ~np.isfinite(table)
    whole = (table == table.round()) | gaps

    def every(signs: Array) -> Array:
        """Whether all of a row's known steps show a sign."""
        return np.asarray((signs | np.isnan(steps)).all(axis=1) & signs.any(axis=1))

    low, high = np.fmin.reduce(rest), np.fmax.reduce(rest)
    outside = np.maximum(low - top, top - high)
    if len(rest) >= 3 and (outside > (3 if len(rest) < 8 else 1) * (high - low)).mean() > 0.8:
        points += 2
    if len(rest) >= 3 and rare(whole.all(axis=1)):
        points += 2 if count >= 3 else 1
    if count >= 3 and rare(every(steps * steps[0, 0] > 0)):
        points += 2 if count >= 5 or (labelled and steps[0, 0] > 0) else 1
    years = ((table >= 1800) & (table <= 2100) & whole) | gaps
    if count >= 2 and rare(years.all(axis=1) & every(steps > 0)):
        points += 3 if count >= 3 or labelled else 2
    if count >= 2 and rare(((table == np.arange(count)) | gaps).all(axis=1)):
        points += 2
    if count >= 3:
        least, most = np.fmin.reduce(steps, axis=1), np.fmax.reduce(steps, axis=1)
        if rare((most - least < 0.05 * np.abs(most)) & (np.isfinite(steps).sum(axis=1) > 1)):
            points += 3 if count >= 5 else 2 if steps[0, 0] == 1 else 1
    # A few answers on a short scale, such as 1, 2, 3, show several signs at once by chance.
    answers = count < 5 and whole.all() and np.ptp(table[~gaps]) <= 10
    return min(points, named + _CONVINCING - 1) if answers else points
