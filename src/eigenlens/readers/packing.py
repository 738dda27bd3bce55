"""Fill values and packing, as the CF conventions declare them in an array's attributes."""

import base64
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenlens.arrays import Array, DType

_FILLS = ("_FillValue", "missing_value")
_NAMES = (*_FILLS, "scale_factor", "add_offset", "_Unsigned")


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
        if "_ARRAY_DIMENSIONS" in node.attrs and getattr(node, "fill_value", None) is not None:
            found.setdefault("_FillValue", node.fill_value)
        for name, value in found.items():
            value = value.decode() if isinstance(value, bytes) else value
            if name != "_Unsigned":
                value = _numbers(value, node.dtype if name in _FILLS else None)
            found[name] = value
        return cls(found) if found else None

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
            return np.asarray(xarray.decode_cf(packed)["values"])


def _numbers(value: Any, stored: DType | None) -> Any:
    """An attribute as one number or several. A fill value is rounded as the `stored` cells are."""
    if isinstance(value, str):
        encoded = len(value) == 12 and value.endswith("=")
        value = np.frombuffer(base64.b64decode(value), "<f8") if encoded else float(value)
    numbers = np.squeeze(value)
    if stored is not None and stored.kind == "f":
        with np.errstate(over="ignore"):
            numbers = numbers.astype(stored.type)
    return numbers[()]
