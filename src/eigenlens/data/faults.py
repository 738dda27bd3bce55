"""Finding the cell behind a result that is not finite, once the sums have shown one."""

from typing import NoReturn

import numpy as np

from eigenlens.arrays import DOUBLE, Array
from eigenlens.data.profile import Profile
from eigenlens.data.rows import Rows
from eigenlens.errors import InputError


def missing_values(profile: Profile, column: int, count: int, row: int, kind: str) -> InputError:
    """The error for `count` gaps in a column, the first of them in `row`."""
    found = f"{profile.column(column)} has {count:,} missing value{'s' * (count != 1)}"
    if profile.places is not None:
        return InputError(f"{found}, the first in {profile.row(row)}. Drop or fill those rows.")
    return InputError(
        f"{found} ({kind}), the first at {profile.row(row)}. Drop or fill those rows, or use "
        "ProbabilisticPCA, which fits around gaps."
    )


def raise_for_nonfinite(rows: Rows) -> NoReturn:
    """Name the first column that holds NaN or infinity, or else the one that overflowed."""
    profile = rows.profile
    if not (largest := largest_values(rows)).max() < np.inf:
        column = int(np.argmin(np.isfinite(largest)))
        blocks = (block.select(np.array([column])) for block in rows.blocks())
        values = np.vstack([tile for b in blocks for _, tile in b.tiles(profile.n_rows, DOUBLE)])
        if len(gaps := np.flatnonzero(np.isnan(values))):
            raise missing_values(profile, column, len(gaps), int(gaps[0]), "NaN")
        raise InputError(
            f"{profile.column(column)} holds infinity, first at "
            f"{profile.row(int(np.argmax(np.isinf(values))))}. Drop or replace such values."
        )
    column = int(np.argmax(largest))
    raise InputError(
        f"{profile.column(column)} holds values up to {largest[column]:.1e}, too large to compute "
        "with: the result overflows. Divide the data, or any sample_weight, by a constant first."
    )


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
