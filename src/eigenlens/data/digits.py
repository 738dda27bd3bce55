"""Values with more digits than float64 holds, such as times in nanoseconds.

They stay as they are until a shift near them has been subtracted, and only then become float64.
"""

from typing import Any

import numpy as np

from eigenlens.arrays import DOUBLE, Array, DType, epsilon
from eigenlens.errors import InputError

EXTENDED: DType = np.dtype(np.longdouble)
"""Holds 64-bit integers beside fractions, except on Windows and on Apple silicon."""
WHOLE_RESOLUTION = 2.0**-75
"""Whole numbers are exact. This is only what centring can leave of a constant column."""
_EXACT_UP_TO = 2.0**53
_LOW_BITS = 2**11 - 1


def is_long(dtype: DType) -> bool:
    """Whether values of this dtype can have more digits than float64."""
    return dtype.itemsize > 8 or (dtype.itemsize == 8 and dtype.kind != "f")


def resolution(dtype: DType) -> float:
    """How far a stored value may be from the one that it stands for, relatively."""
    if not is_long(dtype):
        return epsilon(dtype)
    return float(np.finfo(dtype).eps) if dtype.kind == "f" else WHOLE_RESOLUTION


def rounds_near(dtype: DType, shift: Array) -> bool:
    """Whether values of this dtype that lie near `shift` would lose digits as float64."""
    return is_long(dtype) and (dtype.kind == "f" or np.abs(shift).max() > _EXACT_UP_TO / 2)


def split(values: Array) -> tuple[Array, Array]:
    """Two float64 arrays that add up to the values exactly."""
    low = values - values.astype(DOUBLE) if values.dtype.kind == "f" else values & _LOW_BITS
    return (values - low).astype(DOUBLE), low.astype(DOUBLE)


def difference(values: Array, shift: Array) -> Array:
    """`values - shift` in C order, with no rounding before the subtraction."""
    if not rounds_near(values.dtype, shift):
        return np.asarray(np.subtract(values, shift, order="C"))
    if values.dtype.kind == "f":
        return np.asarray(values - shift, DOUBLE, "C")
    high, low = split(values)
    return np.asarray(np.add(high - shift, low, order="C"))


def lost_digits(
    origin: Array, offset: Array, variances: Array, resolution: Array | float
) -> Array | None:
    """What the mean `origin + offset` loses in float64, unless the scores would not show it."""
    lost: Array = origin - (origin + offset) + offset
    shows = (lost * lost > 1e-20 * variances) & (np.abs(lost) > resolution * np.abs(origin))
    return lost if shows.any() else None


def exceeds_double(values: Array) -> bool:
    """Whether any of the values are beyond float64's run of whole numbers."""
    largest, least = (pick.reduce(values, None, initial=0) for pick in (np.fmax, np.fmin))
    return bool(largest >= _EXACT_UP_TO or least <= -_EXACT_UP_TO)


def as_floats(values: Any) -> Array:
    """Numbers of any type as float64, or as `EXTENDED` if that would round whole numbers."""
    doubles = np.asarray(values, DOUBLE)
    if not exceeds_double(doubles):
        return doubles
    extended = np.asarray(values, EXTENDED)
    return doubles if np.array_equal(extended, doubles, equal_nan=True) else extended


def whole_dtype(values: Array) -> DType | None:
    """The 64-bit integers that hold these values beside their gaps, if float64 may not."""
    if not (is_long(values.dtype) and exceeds_double(values)) or (values % 1 > 0).any():
        return None
    low, high = int(np.fmin.reduce(values)), int(np.fmax.reduce(values))
    kinds = (np.iinfo(kind) for kind in (np.int64, np.uint64))
    return next((kind.dtype for kind in kinds if kind.min <= low and high <= kind.max), None)


def filled_whole(given: Array, fills: Array, dtype: DType) -> Array:
    """The `given` integers with all their digits, and the `fills` in their gaps."""
    limits = np.iinfo(dtype)
    fills = fills.astype(EXTENDED).clip(limits.min, limits.max)
    return np.where(np.isnan(given), np.rint(fills), given).astype(dtype)


def check_joinable(name: str, integers: Array) -> None:
    """Refuse large integers whose last digits matter to a fit, if `EXTENDED` cannot hold them."""
    low, high = int(integers.min()), int(integers.max())
    if np.finfo(EXTENDED).nmant < 63 and 0 < high - low < 1e8 * np.spacing(abs(float(high))):
        raise InputError(
            f'Column "{name}" holds whole numbers that differ only in digits which floats lack on '
            f"this machine. Subtract {low} from it first."
        )
