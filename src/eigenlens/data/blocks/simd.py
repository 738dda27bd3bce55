"""Vector registers for Numba, which makes poor code of a loop over eight or sixteen columns.

A vector holds one row of a panel: a C-ordered matrix whose rows are one cache line long.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model
from numpy.typing import DTypeLike

from eigenlens.arrays import Array

LINE_BYTES = 64


def compiled(function: Callable[..., Any]) -> Any:
    """A function that releases the interpreter's lock, and whose code is kept on disk."""
    compile_ = partial(numba.njit, nogil=True, error_model="numpy")
    try:
        return compile_(cache=True)(function)
    except RuntimeError:  # Numba found no folder that it may write its cache to.
        return compile_()(function)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An array that starts on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + LINE_BYTES, np.uint8)
    start = -raw.ctypes.data % LINE_BYTES
    return raw[start : start + size].view(dtype).reshape(shape)


class Vector(types.Type):
    """One cache line of floats."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.lanes = 8 * LINE_BYTES // dtype.bitwidth
        super().__init__(name=f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Where a row starts, given a panel and a row number as the first two arguments."""
    panel, row = signature.args[:2]
    data = context.make_array(panel)(context, builder, arguments[0]).data
    rows = builder.bitcast(data, context.get_value_type(Vector(panel.dtype)).as_pointer())
    return builder.gep(rows, [context.cast(builder, arguments[1], row, types.uintp)])


@intrinsic
def load(_: Any, panel: Any, row: Any) -> Any:
    """`panel[row]`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return Vector(panel.dtype)(panel, row), build


@intrinsic
def store(_: Any, panel: Any, row: Any, vector: Any) -> Any:
    """`panel[row] = vector`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)
        return context.get_dummy_value()

    return types.void(panel, row, vector), build


@intrinsic
def zeros(_: Any, panel: Any) -> Any:
    """A vector of zeros, of the panel's type."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    return Vector(panel.dtype)(panel), build


@intrinsic
def multiply_add(_: Any, scalar: Any, vector: Any, addend: Any) -> Any:
    """`scalar * vector + addend`, fused where the processor can."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = arguments[1].type
        value = context.cast(builder, arguments[0], scalar, vector.dtype)
        blank = ir.Constant(kind, ir.Undefined)
        single = builder.insert_element(blank, value, cgutils.int32_t(0))
        everywhere = ir.Constant(ir.VectorType(cgutils.int32_t, vector.lanes), None)
        repeated = builder.shuffle_vector(single, blank, everywhere)
        product = builder.fmul(repeated, arguments[1], flags=["contract"])
        return builder.fadd(product, arguments[2], flags=["contract"])

    return vector(scalar, vector, addend), build


@intrinsic
def prefetch_line(_: Any, array: Any, index: Any) -> Any:
    """Ask for the cache line of `array[index]`, which may lie past the array's end."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # Read, keep, data.
        return context.get_dummy_value()

    return types.void(array, index), build
