"""Rows of an Array API array, such as PyTorch's or CuPy's, which never leave their device.

Only what a solver needs travels: vectors to the device, and sums and products back.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, TypeVar

import array_api_compat as compat
import numpy as np

from eigenlens.arrays import DOUBLE, SINGLE, Array, DType
from eigenlens.data.blocks import Block, CrossProducts, Sums
from eigenlens.data.blocks.products import gross_cells
from eigenlens.data.profile import Profile
from eigenlens.data.rows import Rows, mapped, result_array
from eigenlens.errors import InputError
from eigenlens.runtime.blas import threaded_blas
from eigenlens.runtime.parallel import checkpoint

T = TypeVar("T")

_TILE_ENTRIES = 2**22
# A float32 sum over more rows than this would round more than the certificate allows for.
_SINGLE_ROWS = 4096


def to_host(array: Any) -> Array:
    if compat.is_cupy_array(array):
        return np.asarray(array.get())
    if compat.is_torch_array(array):
        return np.asarray(array.detach().cpu())
    return np.array(np.from_dlpack(array, device="cpu"))


def _current(array: Any) -> AbstractContextManager[Any]:
    """CuPy makes new arrays, and computes, on its current device wherever the operands are."""
    context: AbstractContextManager[Any] = (
        array.device if compat.is_cupy_array(array) else nullcontext()
    )
    return context


@dataclass(slots=True)
class DeviceBlock(Block):
    """Rows less a `shift` that is applied as they are read. Weights and shift are on the host."""

    shift: Array | None = None

    @property
    def _xp(self) -> Any:
        return compat.array_namespace(self.values)

    def _sent(self, array: Array, dtype: DType = DOUBLE) -> Any:
        return self._xp.asarray(np.array(array, dtype), device=compat.device(self.values))

    def _working(self, dtype: DType) -> DType:
        """float32 only for float32 values: converting others would cost more than it saves."""
        if dtype != SINGLE or self.values.dtype != self._xp.float32:
            return DOUBLE
        # Under autocast or TF32, float32 products drop digits that the certificate counts on.
        probe = self._xp.eye(256, dtype=self._xp.float32, device=compat.device(self.values))
        probe = (probe * (1 + 2**-20)) @ probe
        return SINGLE if float(probe[0, 0]) == 1 + 2**-20 else DOUBLE

    def _tiles(self, dtype: DType, rows: int | None = None) -> Iterator[tuple[slice, Any]]:
        xp, (count, width) = self._xp, self.values.shape
        rows = rows or max(1, _TILE_ENTRIES // width)
        shift, kind = self.shift, getattr(xp, dtype.name)
        exact = shift is None or bool((shift.astype(dtype) == shift).all())
        sent = None if shift is None else self._sent(shift, dtype if exact else DOUBLE)
        for start in range(0, count, rows):
            checkpoint()
            place = slice(start, min(start + rows, count))
            tile = self.values[place, :]
            if sent is not None:
                part = sent[place, :] if sent.shape[0] > 1 else sent
                if tile.dtype == xp.int64:  # The last digits would not survive a conversion.
                    low = tile % 2**11
                    tile = xp.astype(tile - low, xp.float64) - part + xp.astype(low, xp.float64)
                else:
                    tile = xp.astype(tile, sent.dtype, copy=False) - part
            yield place, xp.astype(tile, kind, copy=False)

    def _weighed(self, tile: Any, place: slice, power: float, dtype: DType) -> Any:
        if self.weights is None:
            return tile
        return tile * self._sent(self.weights[place, None] ** power, dtype)

    def minus(self, shift: Array) -> DeviceBlock:
        return DeviceBlock(self.values, self.weights, self.span, shift)

    def affordable(self, shift: Array) -> Array:
        return shift

    def cast(self, dtype: DType) -> DeviceBlock:
        return self

    def tiles(self, rows: int, dtype: DType) -> Iterator[tuple[slice, Array]]:
        return ((place, to_host(tile)) for place, tile in self._tiles(dtype, rows))

    def select(self, columns: Array) -> Block:
        values = self._xp.take(self.values, self._sent(columns, np.dtype(np.int64)), axis=1)
        return DeviceBlock(values, self.weights, self.span)

    def origin(self) -> Array:
        xp, count = self._xp, self.values.shape[0]
        if self.weights is not None:  # A row of next to no weight may lie anywhere.
            return to_host(xp.astype(self.values[int(self.weights.argmax()), :], xp.float64))
        sample = xp.astype(self.values[:: max(1, count // 64), :], xp.float64)
        # Averaging differences from one row gives a constant column its exact value.
        return to_host(sample[0, :] + xp.mean(sample - sample[:1, :], axis=0))

    def sums(self, origin: Array, precision: DType | None) -> Sums:
        if precision is not None and self._working(precision) == SINGLE:
            origin = origin.astype(SINGLE).astype(DOUBLE)
        xp, shifted = self._xp, self.minus(origin[None])
        first = squares = self._sent(np.zeros(len(origin)))
        for place, tile in shifted._tiles(DOUBLE):
            weighed = self._weighed(tile, place, 1, DOUBLE)
            first, squares = (
                first + xp.sum(weighed, axis=0),
                squares + xp.sum(weighed * tile, axis=0),
            )
        products = None if precision is None else shifted.products(precision)
        return Sums(origin, to_host(first), to_host(squares), products)

    def products(self, precision: DType) -> CrossProducts:
        xp, dtype, width = self._xp, self._working(precision), self.values.shape[1]
        total = xp.zeros((width, width), dtype=xp.float64, device=compat.device(self.values))
        for place, tile in self._tiles(dtype, _SINGLE_ROWS):
            tile = self._weighed(tile, place, 0.5, dtype)
            product = tile.T @ tile
            if found := gross_cells(tile, xp.linalg.diagonal(product), xp):
                apart = tile * xp.astype(found[0][:, None], tile.dtype)
                total += xp.astype(apart.T @ apart, xp.float64, copy=False)
                product = (tile - apart).T @ (tile - apart)
            total += xp.astype(product, xp.float64, copy=False)
        return CrossProducts(to_host((total + total.T) / 2))

    def times(self, matrix: Array, offset: Array | None, out: Any) -> None:
        """`out` may be on the host or on the device."""
        dtype = self._working(matrix.dtype)
        factor = self._sent(matrix, dtype)
        subtracted = None if offset is None else self._sent(offset, dtype)
        for place, tile in self._tiles(dtype):
            part = tile @ factor if subtracted is None else tile @ factor - subtracted
            on_host = isinstance(out, np.ndarray)
            out[place, :] = (
                to_host(part) if on_host else self._xp.astype(part, out.dtype, copy=False)
            )

    def normal(self, vectors: Array, offset: Array) -> Array:
        xp, dtype = self._xp, self._working(vectors.dtype)
        factor, subtracted = self._sent(vectors, dtype), self._sent(offset, dtype)
        images, sums = self._sent(np.zeros(vectors.shape)), self._sent(np.zeros(len(offset)))
        for place, tile in self._tiles(dtype):
            scores = self._weighed(tile @ factor - subtracted, place, 1, dtype)
            images += xp.astype(tile.T @ scores, xp.float64, copy=False)
            sums += xp.sum(xp.astype(scores, xp.float64, copy=False), axis=0)
        return np.vstack([to_host(images), to_host(sums)])

    def distances(
        self, centre: Array, factors: Array, axes: Array, scores: Array, close: Array
    ) -> Array:
        distances, scaling, basis = np.empty(len(scores)), self._sent(factors), self._sent(axes)
        for place, tile in self.minus(centre[None])._tiles(DOUBLE):
            differences = tile * scaling - self._sent(scores[place]) @ basis
            distances[place] = to_host(self._xp.sum(differences * differences, axis=1))
        return distances

    def largest(self) -> Array:
        tops = [to_host(self._xp.max(abs(tile), axis=0)) for _, tile in self._tiles(DOUBLE)]
        return reduce(np.maximum, tops)

    def factor(self, offset: Array | None) -> Array:
        xp, width, factor = self._xp, self.values.shape[1], None
        for place, tile in self._tiles(DOUBLE, max(4 * width, _TILE_ENTRIES // width)):
            tile = tile if offset is None else tile - self._sent(offset)
            tile = self._weighed(tile, place, 0.5, DOUBLE)
            factor = xp.linalg.qr(tile if factor is None else xp.concat([factor, tile]))[1]
        return to_host(factor)


class DeviceRows(Rows):
    """One block, since the array's own library does the threading."""

    def __init__(self, array: Any, profile: Profile, weights: Array | None = None) -> None:
        super().__init__(profile, weights)
        self._source = DeviceBlock(array, weights, slice(0, profile.n_rows))

    def _subset(self, mask: Array, profile: Profile, weights: Array | None) -> Rows:
        source = self._source
        with _current(source.values):
            indices = source._sent(np.flatnonzero(mask), np.dtype(np.int64))
            return DeviceRows(source._xp.take(source.values, indices, axis=0), profile, weights)

    def weighted(self, weights: Array) -> Rows:
        return super().weighted(weights)._with(_source=replace(self._source, weights=weights))

    def run_long(self, call: Callable[[], T]) -> T:
        """Another thread would not have the caller's current device and stream."""
        return call()

    def blocks(self) -> Iterator[Block]:
        yield mapped(self._source, self._maps)

    def sum(
        self,
        function: Callable[[Block], T],
        add: Callable[[T, T], T] = operator.iadd,
        size: int = 0,
    ) -> T:
        self.meter.passes += 1
        with threaded_blas(), _current(self._source.values):
            return function(mapped(self._source, self._maps))

    def stack(self, function: Callable[[Block, Array], None], width: int, dtype: DType) -> Array:
        out = result_array(self.profile.n_rows, width, dtype)
        self.sum(lambda block: function(block, out))
        return out

    def output(
        self, function: Callable[[Block, Array], None], width: int, dtype: DType
    ) -> tuple[Any, bool]:
        xp, place = self._source._xp, compat.device(self._source.values)
        with _current(self._source.values):
            out = xp.zeros(
                (self.profile.n_rows, width), dtype=getattr(xp, dtype.name), device=place
            )
            self.sum(lambda block: function(block, out))
            return out, not width or bool(xp.all(xp.isfinite(out[:, 0])))

    def transposed(self, weights: Array | None) -> Rows:
        profile = self.profile.transposed(weights is not None)
        rows = DeviceRows(self._source.values.T, profile, weights)
        rows.meter = self.meter
        return rows


def described(array: Any) -> tuple[Any, Profile]:
    """The array, apart from any gradient that it tracks, and its profile."""
    xp = compat.array_namespace(array)
    if compat.is_torch_array(array):
        if array.layout != xp.strided:
            raise InputError("A sparse tensor is not supported. Pass a SciPy sparse matrix.")
        array = array.detach()
    name = str(array.dtype).rpartition(".")[2]
    if "float8" in name or not xp.isdtype(array.dtype, ("bool", "integral", "real floating")):
        raise InputError(f"Data of dtype {name} is not supported. Pass real numbers.")
    try:
        xp.zeros(1, dtype=xp.float64, device=compat.device(array))
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"The device {compat.device(array)} has no float64, in which results are certified. "
            "Move the data to the CPU."
        ) from error
    rows, columns = array.shape
    profile = Profile(rows, columns, SINGLE, rows * columns, on_disk=True, on_device=True)
    if name == "bfloat16":
        return array, replace(profile, resolutions=np.full(columns, 2.0**-8))
    return array, replace(profile, dtype=np.dtype(name))
