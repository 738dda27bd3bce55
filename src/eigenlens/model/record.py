"""What a model writes to its file, and reads back with every type and shape checked."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from types import UnionType
from typing import Any

import numpy as np

from eigenlens.arrays import Array
from eigenlens.data.moments import Moments

_MOMENTS = ("origin", "offset", "squares", "summed")


def require(condition: object, fault: str) -> None:
    """Raise ValueError, which `read_model` reports as a corrupt file."""
    if not condition:
        raise ValueError(fault)


@dataclass(frozen=True)
class Record:
    """JSON values and float arrays by name. A section's arrays have its name as a prefix."""

    facts: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, Array] = field(default_factory=dict)
    prefix: str = ""

    def put(self, **values: Any) -> None:
        """Add arrays and JSON values. None is left out.

        Arrays are stored as floats, so `read` must cast masks and indices back.
        """
        for name, value in values.items():
            if isinstance(value, np.ndarray):
                dtype = "<f4" if value.dtype == np.float32 else "<f8"
                self.arrays[self.prefix + name] = np.ascontiguousarray(value, dtype)
            elif value is not None:
                self.facts[name] = value.item() if isinstance(value, np.generic) else value

    def put_moments(self, moments: Moments) -> None:
        self.put(weight=moments.weight, **{name: getattr(moments, name) for name in _MOMENTS})

    def moments(self, width: int) -> Moments:
        origin, offset, squares, summed = (self.array(name, width) for name in _MOMENTS)
        return Moments(self.positive("weight"), origin, offset, squares, summed, None)

    def section(self, name: str) -> Record:
        facts = self.facts.setdefault(name, {})
        require(type(facts) is dict, f"{name} is not a section")
        return Record(facts, self.arrays, f"{self.prefix}{name}/")

    def __contains__(self, name: str) -> bool:
        return self.facts.get(name) is not None or self.prefix + name in self.arrays

    @property
    def shape(self) -> tuple[int, int]:
        """The model's numbers of components and of variables."""
        return self.integer("n_components"), self.integer("n_features", 1)

    def array(self, name: str, *shape: int | None, finite: bool = True) -> Array:
        """None in the shape stands for any length."""
        array = self.arrays[self.prefix + name]
        fits = array.ndim == len(shape) and all(
            wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
        )
        require(fits, f"{name} has shape {array.shape}, not {shape}")
        require(not finite or np.isfinite(array).all(), f"{name} is not finite")
        return array

    def optional(self, name: str, *shape: int | None) -> Array | None:
        return self.array(name, *shape) if self.prefix + name in self.arrays else None

    def typed(self, name: str, kind: type) -> Any:
        require(type(self.facts[name]) is kind, f"{name} is not of type {kind.__name__}")
        return self.facts[name]

    def integer(self, name: str, least: int = 0) -> int:
        value: int = self.typed(name, int)
        require(least <= value < 2**62, f"{name} is out of range")
        return value

    def number(self, name: str, least: float = 0.0) -> float:
        value = self.facts[name]
        require(type(value) in (int, float), f"{name} is not a number")
        require(least <= value and math.isfinite(value), f"{name} is out of range")
        return float(value)

    def positive(self, name: str) -> float:
        return self.number(name, math.ulp(0))

    def items(self, name: str, kind: type | UnionType) -> tuple[Any, ...] | None:
        if name not in self:
            return None
        items = tuple(self.typed(name, list))
        require(
            all(isinstance(item, kind) for item in items), f"{name} has an item of the wrong type"
        )
        return items
