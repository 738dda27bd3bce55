"""Finding the cell behind a result that is not finite, once the sums have shown one."""

from typing import NoReturn

import numpy as np

from eigenlens.arrays import DOUBLE, Array
from eigenlens.data.blocks import Block
from eigenlens.data.inputs.names import counted
from eigenlens.data.profile import Profile
from eigenlens.data.rows import Rows
from eigenlens.errors import GapError, InputError


def missing_values(profile: Profile, column: int, count: int, row: int, kind: str) -> InputError:
    """The error for `count` gaps in a column, the first of them in `row`."""
    found = f"{profile.column(column)} has {counted(count, 'missing value')}"
    place = ", the first in" if profile.places is not None else f" ({kind}), the first at"
    return GapError(
        f"{found}{place} {profile.row(row)}. Drop or fill those rows, or use ProbabilisticPCA "
        "(--method ppca), which fits around gaps."
    )


def without_gaps(rows: Rows) -> Rows:
    """The rows with 0 for NaN, in which any other fault can be looked for."""

    def filled(block: Block) -> Block:
        values = block.values.copy()
        stored = values if isinstance(values, np.ndarray) else values.data
        stored[np.isnan(stored)] = 0
        return type(block)(values, block.weights, block.span)

    return rows.map(filled)


def raise_for_nonfinite(rows: Rows) -> NoReturn:
    """Name the first column that holds NaN or infinity, or else the one that overflowed."""
    profile = rows.profile
    if not (largest := largest_values(rows)).max() < np.inf:
        column = int(np.argmin(np.isfinite(largest)))
        count, first = _cells_where(rows, column, np.isnan)
        if count:
            raise missing_values(profile, column, count, first, "NaN")
        raise InputError(
            f"{profile.column(column)} holds infinity, first at "
            f"{profile.row(_cells_where(rows, column, np.isinf)[1])}. Drop or replace such values."
        )
    column = int(np.argmax(largest))
    raise InputError(
        f"{profile.column(column)} holds values up to {largest[column]:.1e}, too large to compute "
        "with: the result overflows. Divide the data, or any sample_weight, by a constant first."
    )


def check_finite(rows: Rows) -> None:
    """Take a pass to refuse NaN and infinity."""
    if not largest_values(rows).max() < np.inf:
        raise_for_nonfinite(rows)


def _cells_where(rows: Rows, column: int, test: np.ufunc) -> tuple[int, int]:
    """How many cells of a column pass a test, and the row of the first."""
    none = rows.profile.n_rows

    def search(block: Block) -> tuple[int, int]:
        tiles = block.select(np.array([column])).tiles(2**16, DOUBLE)
        found = np.flatnonzero(np.vstack([test(tile) for _, tile in tiles]))
        return len(found), block.span.start + int(found[0]) if len(found) else none

    return rows.sum(search, lambda a, b: (a[0] + b[0], min(a[1], b[1])))


def raise_for_underflow(rows: Rows, columns: Array) -> None:
    """Refuse any of `columns`, whose squares are next to 0, that holds tiny values."""
    largest = largest_values(rows)
    if len(tiny := np.flatnonzero(columns & (largest > 0) & (largest < 1e-100))):
        raise InputError(
            f"{rows.profile.column(int(tiny[0]))} holds values no larger than "
            f"{largest[tiny[0]]:.1e}, too small to compute with: their squares underflow. "
            "Multiply the data by a constant first."
        )


def largest_values(rows: Rows) -> Array:
    """The largest magnitude in each column, or NaN where it holds one."""
    with np.errstate(invalid="ignore"):
        return rows.sum(lambda block: block.largest(), np.maximum)
