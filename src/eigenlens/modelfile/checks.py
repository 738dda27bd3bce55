"""Checks of what a model file holds. Each raises ValueError, which stands for damage."""

from collections.abc import Mapping
from types import UnionType
from typing import Any

import numpy as np

from eigenlens.arrays import Array


def typed(record: Any, key: str, kind: type) -> Any:
    require(type(record[key]) is kind, f"{key} is not of type {kind.__name__}")
    return record[key]


def items(record: Any, key: str, kind: type | UnionType) -> tuple[Any, ...] | None:
    if record[key] is None:
        return None
    items = typed(record, key, list)
    require(all(isinstance(item, kind) for item in items), f"{key} has an item of the wrong type")
    return tuple(items)


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def require_shapes(arrays: Mapping[str, Array], shapes: Mapping[str, tuple[int, ...]]) -> None:
    """Every array must be finite, and have the shape that is listed for it."""
    for name, array in arrays.items():
        require(array.shape == shapes[name], f"{name} has shape {array.shape}, not {shapes[name]}")
        require(np.isfinite(array).all(), f"{name} is not finite")
    require((arrays.get("scale", np.ones(1)) > 0).all(), "scale is not positive")
