"""Blocks of a NumPy array, shifted and converted one cache-sized tile at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from eigenlens.arrays import DOUBLE, INT16, SINGLE, Array, DType, column_squares, result_dtype
from eigenlens.data.blocks import MILD_OFFSET, Block, CrossProducts, Sums
from eigenlens.data.blocks.products import NARROW, STRIP_ROWS, Products, weighted_sum
from eigenlens.data.digits import difference, rounds_near
from eigenlens.linalg import skinny
from eigenlens.runtime.parallel import checkpoint, even_spans

_TILE_BYTES = 2**20
_SAMPLE_ROWS, _STRIP_COLUMNS = 64, 8192
# A float32 running sum is emptied into a float64 one after this many tiles.
_TILES_A_SUM = 32
# Products of numbers within ±128, summed over this many rows, stay within 2^24: exact in float32.
_EXACT_ROWS = 1024


def byte_centre(dtype: DType) -> float:
    """The shift that brings 8-bit values within ±128."""
    return 128.0 if dtype.kind == "u" else 0.0


@dataclass(slots=True)
class DenseBlock(Block):
    """Rows of any real dtype and layout, less a `shift` that is applied as they are read."""

    shift: Array | None = None

    def minus(self, shift: Array) -> DenseBlock:
        return DenseBlock(self.values, self.weights, self.span, shift)

    def affordable(self, shift: Array) -> Array:
        return shift

    def cast(self, dtype: DType) -> DenseBlock:
        values = np.empty(self.values.shape, dtype)
        for place, tile in self.tiles(self._height(dtype, 16), dtype):
            values[place] = tile
        return DenseBlock(values, self.weights, self.span)

    @property
    def _by_columns(self) -> bool:
        """Whether the values lie column by column, as in Fortran order."""
        down, across = self.values.strides
        return bool(abs(down) < abs(across))

    def strips(self) -> list[Block]:
        count, columns = self.values.shape
        width = max(_STRIP_COLUMNS, 2**18 // max(count, 1))
        if columns < 2 * width or self.shift is not None:
            return [self]
        spans = even_spans(columns, columns // width)
        return [DenseBlock(self.values[:, span], self.weights, self.span) for span in spans]

    def _height(self, dtype: DType, least: int) -> int:
        """Rows in a tile that stays in cache, but is at least `least` rows high."""
        if self._by_columns:  # Short runs down each column would defeat the prefetcher.
            least = max(least, min(256, len(self.values) // 8))
        return max(least, _TILE_BYTES // (dtype.itemsize * int(self.values.shape[1])))

    def tiles(self, rows: int, dtype: DType) -> Iterator[tuple[slice, Array]]:
        values, shift = self.values, self.shift
        if shift is not None and rounds_near(values.dtype, shift):
            for start in range(0, len(values), rows):
                checkpoint()
                place = slice(start, start + rows)
                tile = difference(values[place], shift[place] if len(shift) > 1 else shift)
                yield place, tile.astype(dtype, copy=False)
            return
        if len(values) <= rows and shift is not None:
            yield slice(None), (values - shift).astype(dtype, copy=False)
            return
        readable = (
            values.dtype == dtype and values.flags.aligned and dtype.itemsize in values.strides
        )
        in_place = shift is None and readable
        if not in_place:
            shape = min(rows, len(values)), values.shape[1]
            buffer = np.empty(shape, dtype, order="F" if self._by_columns else "C")
        per_row = shift is not None and len(shift) > 1
        if shift is not None:
            if np.can_cast(values.dtype, dtype) and (shift.astype(dtype) == shift).all():
                shift = shift.astype(dtype)
            if not per_row and shape[1] < 128 and not self._by_columns:
                shift = np.tile(shift, (shape[0], 1))  # NumPy broadcasts short rows slowly.
        for start in range(0, len(values), rows):
            checkpoint()
            place = slice(start, start + rows)
            source = values[place]
            if in_place:
                yield place, source
                continue
            tile = buffer[: len(source)]
            if shift is None:
                tile[:] = source
            else:
                part = shift[place] if per_row else shift[: len(tile)]
                if source.dtype != dtype == shift.dtype:  # Two plain loops beat one that casts.
                    tile[:] = source
                    source = tile
                np.subtract(source, part, out=tile, casting="unsafe")
            yield place, tile

    def origin(self) -> Array:
        values, weights = self.values, self.weights
        # A row of next to no weight may lie anywhere.
        heaviest = 0 if weights is None else int(weights.argmax())
        first: Array = values[heaviest].astype(DOUBLE)
        if values.size <= 2**14 or len(values) <= 16:
            return first
        stride = max(8, len(values) // _SAMPLE_ROWS)
        sample = values[::stride]
        if weights is None:
            shares = np.full(len(sample), 1 / len(sample))
        else:
            shares = weights[::stride] / (weights[::stride].sum() + weights[heaviest] or 1)
        # Averaging differences from one row gives a constant column its exact value.
        total = np.zeros(len(first))
        squares = np.zeros(len(first))
        step = max(1, 2**16 // len(first))
        for start in range(0, len(sample), step):
            differences = np.subtract(sample[start : start + step], first, dtype=DOUBLE)
            total += shares[start : start + step] @ differences
            squares += shares[start : start + step] @ np.square(differences, out=differences)
        mean: Array = first + total
        if values.dtype == DOUBLE:
            variance = squares - total * total
            if (mean * mean <= MILD_OFFSET**2 * variance).all():
                return np.zeros_like(mean)  # Then the values are multiplied where they lie.
        return mean

    def sums(self, origin: Array, precision: DType | None) -> Sums:
        coarse = precision is not None and precision != DOUBLE
        if coarse and self._whole_bytes:
            return self._exact_sums(precision)
        # Only float32 data may have its sums taken in float32, and only beside such products.
        single = coarse and result_dtype(self.values.dtype) == SINGLE
        if single:
            origin = origin.astype(SINGLE).astype(DOUBLE)
        shifted = self.minus(origin[None]) if np.count_nonzero(origin) else self
        return Sums(origin, *shifted._accumulate(SINGLE if single else DOUBLE, precision), single)

    @property
    def _whole_bytes(self) -> bool:
        return self.values.dtype.itemsize == 1 and self.weights is None

    def _exact_sums(self, precision: DType | None) -> Sums:
        """Sums of 8-bit values, free of rounding, about the whole number nearest the mean."""
        count, columns = self.values.shape
        centre = np.full(columns, byte_centre(self.values.dtype))
        first, _, products = self.minus(centre[None])._accumulate(SINGLE, precision)
        assert products is not None
        move = np.rint(first / count)
        moved = first - count * move
        products.matrix -= np.column_stack([move, moved]) @ np.vstack([first, move])
        return Sums(centre + move, moved, products.matrix.diagonal().copy(), products)

    def _in_int16(self, dtype: DType) -> tuple[Array, Array, CrossProducts]:
        """The sums, squares and cross products of the weighed tiles in `dtype`."""
        from eigenlens.data.blocks.int16 import TILE_ROWS, Int16Products

        products = Int16Products(self.values.shape[1], self._whole_bytes, self.span.start)
        for place, tile in self.tiles(TILE_ROWS, dtype):
            products.add(self.weigh(tile, place))
        return products.result()

    def _product_height(self, precision: DType) -> int:
        """Rows enough that adding a d x d result is cheap beside computing it."""
        columns = self.values.shape[1]
        if columns <= NARROW:
            return self._height(precision, 1) // 2 // STRIP_ROWS * STRIP_ROWS
        if precision == SINGLE and self.values.dtype.itemsize == 1:
            return _EXACT_ROWS
        return min(4096, self._height(precision, 8 * columns))

    def _products(self, precision: DType) -> Products:
        """In float32, those of other data are either exact or only a start."""
        rounds = precision == DOUBLE or result_dtype(self.values.dtype) == SINGLE
        return Products(self.values.shape[1], precision, rounds)

    def _accumulate(
        self, dtype: DType, precision: DType | None
    ) -> tuple[Array, Array, CrossProducts | None]:
        """Column sums and squares from tiles in `dtype`, and cross products in `precision`."""
        if precision == INT16:
            assert self.weights is None
            return self._in_int16(dtype)
        count, columns = self.values.shape
        height = self._height(dtype, 4) if precision is None else self._product_height(precision)
        weights = np.ones(min(height, count), dtype)
        first, squares = np.zeros(columns), np.zeros(columns)
        products = None if precision is None else self._products(precision)
        for place, tile in self.tiles(height, dtype):
            if self.weights is not None:
                weights = self.weights[place].astype(dtype)
            first += weighted_sum(weights[: len(tile)], tile)
            tile = self.weigh(tile, place)
            if precision is None or precision != dtype:
                squares += column_squares(tile)
            if products is not None:
                products.add(tile)
        if products is None:
            return first, squares, None
        if precision == dtype:
            squares = products.total.diagonal().copy()
        return first, squares, CrossProducts(products.total)

    def products(self, precision: DType) -> CrossProducts:
        if precision == INT16:
            return self._in_int16(SINGLE)[2]
        products = self._products(precision)
        for place, tile in self.tiles(self._product_height(precision), precision):
            products.add(self.weigh(tile, place))
        return CrossProducts(products.total)

    def _skinny_height(self, dtype: DType) -> int:
        """Rows in a tile that is multiplied by a few columns: a whole number of patches."""
        height = self._height(dtype, skinny.PATCH_ROWS)
        return height + -height % skinny.PATCH_ROWS

    def times(self, matrix: Array, offset: Array | None, out: Array) -> None:
        height = self._skinny_height(matrix.dtype)
        if matrix.shape[1] > 128:  # Too wide for patches, which leaves the result to fit in cache.
            height = 256
        if offset is not None and len(offset) < 16 and len(out) > 500:
            offset = np.tile(offset, (min(height, len(out)), 1))  # Short rows broadcast slowly.
        for place, tile in self.tiles(height, matrix.dtype):
            part = skinny.times(tile, matrix, out[place])
            if offset is not None:
                part -= offset if offset.ndim == 1 else offset[: len(part)]

    def normal(self, vectors: Array, offset: Array) -> Array:
        dtype, width = vectors.dtype, vectors.shape[1]
        total = np.zeros((len(vectors) + 1, width))
        recent = np.zeros_like(total, dtype)
        height = self._skinny_height(dtype) if width <= 128 else max(256, self._height(dtype, 1))
        ones = np.ones(height, dtype)
        for index, (place, tile) in enumerate(self.tiles(height, dtype), 1):
            scores = skinny.times(tile, vectors)
            scores -= offset
            if self.weights is not None:
                scores *= self.weights[place, None]
            skinny.add_transposed_times(tile, scores, recent[:-1])
            recent[-1] += ones[: len(scores)] @ scores
            if index % _TILES_A_SUM == 0:
                total += recent
                recent.fill(0)
        total += recent
        return total

    def distances(
        self, centre: Array, factors: Array, axes: Array, scores: Array, close: Array
    ) -> Array:
        return self.subtracted_distances(centre, factors, axes, scores)

    def largest(self) -> Array:
        largest = np.zeros(self.values.shape[1])
        for _, tile in self.tiles(self._height(DOUBLE, 1), DOUBLE):
            np.maximum(largest, np.abs(tile).max(axis=0), out=largest)
        return largest
