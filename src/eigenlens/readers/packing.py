"""Fill values and packing, as the CF conventions declare them in an array's attributes."""

import base64
import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenlens.arrays import DOUBLE, Array, DType
from eigenlens.data import digits
from eigenlens.errors import InputError

_FILLS = ("_FillValue", "missing_value")
_NEUTRAL = {"scale_factor": 1, "add_offset": 0}
_NAMES = (*_FILLS, *_NEUTRAL, "_Unsigned")


@dataclass(frozen=True)
class Packing:
    attributes: dict[str, Any]

    @classmethod
    def of(cls, node: Any) -> "Packing | None":
        """Of an HDF5 or Zarr array of numbers, if it declares any."""
        if node.dtype.kind not in "fiu":
            return None
        found = {name: node.attrs[name] for name in _NAMES if name in node.attrs}
        # xarray keeps the fill value in the metadata of Zarr 2, and in base 64 in Zarr 3.
        by_xarray = "_ARRAY_DIMENSIONS" in node.attrs and hasattr(node, "metadata")
        if by_xarray and node.metadata.zarr_format == 2 and node.fill_value is not None:
            found.setdefault("_FillValue", node.fill_value)
        attributes = {}
        for name, value in found.items():
            if name == "_Unsigned":
                attributes[name] = _text(value)
            elif name in _FILLS:
                if len(fills := _fill_values(value, node.dtype)):
                    attributes[name] = np.squeeze(fills)[()]
            elif (number := _coefficient(name, value, node.dtype)) != _NEUTRAL[name]:
                attributes[name] = number
        return cls(attributes) if attributes else None

    @property
    def note(self) -> str:
        declared = (f"{name} {value!s}" for name, value in self.attributes.items())
        return f"Decoded as it declares: {', '.join(declared)}"

    def decoded(self, values: Array) -> Array:
        """With NaN for the fill values, and unpacked."""
        import xarray

        axes = [f"axis{index}" for index in range(values.ndim)]
        packed = xarray.Dataset({"values": (axes, values, self.attributes)})
        with warnings.catch_warnings(action="ignore", category=xarray.SerializationWarning):
            decoded = np.asarray(xarray.decode_cf(packed)["values"])
        only_fills = set(self.attributes) <= set(_FILLS)
        if only_fills and digits.is_long(values.dtype) and digits.exceeds_double(decoded):
            return np.where(np.isnan(decoded), np.nan, values.astype(digits.EXTENDED))
        return decoded


def _text(value: Any) -> Any:
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _numbers(value: Any) -> Array:
    """The numbers in an attribute. It may be empty, or hold a word such as "none"."""
    values = np.ravel(value)
    if values.dtype.kind in "fiu":
        return values
    numbers = []
    for item in map(_text, values.tolist()):
        with suppress(TypeError, ValueError):
            if len(item) == 12 and item.endswith("="):
                numbers.append(np.frombuffer(base64.b64decode(item), "<f8")[0])
            else:
                numbers.append(float(item.removesuffix("f")))  # As in -999.f
    return np.array(numbers, DOUBLE)


def _fill_values(value: Any, stored: DType) -> Array:
    """Rounded as the `stored` cells are."""
    with np.errstate(over="ignore"):
        return _numbers(value).astype(stored.type) if stored.kind == "f" else _numbers(value)


def _coefficient(name: str, value: Any, stored: DType) -> Any:
    """The values are unpacked into this number's dtype, so it must be able to hold them."""
    numbers = _numbers(value)
    if len(numbers) > 1:
        raise InputError(f"Its {name} is {len(numbers):,} numbers, not one. Save it unpacked.")
    if not len(numbers):
        return _NEUTRAL[name]
    dtype = np.result_type(numbers.dtype, stored) if numbers.dtype.kind == "f" else DOUBLE
    return numbers.astype(dtype)[0]
