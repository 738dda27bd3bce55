"""Rows that are pictures."""

import numpy as np

from eigenlens.arrays import Array

Shape = tuple[int, ...]


def picture_shape(item_shape: Shape | None) -> Shape | None:
    """Height and width, with 3 or 4 channels or none, if an item of this shape is a picture."""
    shape = tuple(side for side in item_shape or () if side > 1)
    coloured = len(shape) == 3 and shape[2] in (3, 4)
    return shape if len(shape) == 2 or coloured else None


def quantized(values: Array, black: float, white: float, dtype: type = np.uint8) -> Array:
    """With `black` at 0 and `white` at the dtype's top. A gap is black."""
    top = np.iinfo(dtype).max
    levels = (np.nan_to_num(values, nan=black) - black) * (top / ((white - black) or 1))
    return np.asarray(levels.round().clip(0, top), dtype)
