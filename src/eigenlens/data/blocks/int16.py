"""Cross products from 16-bit integers, of which x86 multiplies twice as many at once as of float32.

In each run of rows, each column is centred, and scaled until its squares add up to just under 2^31.
By Cauchy-Schwarz no cross product can then overflow. Values are rounded up or down at random, in
proportion to their distance from each integer, so that the errors are independent and have mean 0
whatever the data. Connolly, Higham and Mary (2021), "Stochastic rounding and its probabilistic
backward error analysis".

A panel holds 16 columns of a run. Each of its 32-bit entries holds two rows of one column.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from eigenlens.arrays import DOUBLE, SINGLE, Array, column_squares
from eigenlens.data.blocks import CrossProducts
from eigenlens.data.blocks.simd import aligned_zeros, compiled, prefetch_line

TILE_ROWS = 1024
_RUN_ROWS, _PAIRS, _PANEL, _BAND = 256, 128, 16, 8
# The roots of 2^31 and 2^30, less room for the rounding.
_LONGEST_COLUMN, _LARGEST_VALUE = 46_000.0, 32_000.0
# What a run's squares about its mean may have lost in float32: as a share, and to underflow.
_CANCELLED, _UNDERFLOW = 2e-6, _RUN_ROWS * 1.2e-38
# Evenly spread between -1/2 and 1/2, in a random order.
_DITHER = ((np.random.default_rng(0).permutation(4096) + 0.5) / 4096 - 0.5).astype(SINGLE)


@intrinsic
def _add_product(_: Any, left: Any, right: Any, left_steps: Any, right_steps: Any, out: Any) -> Any:
    """`out += outer(left_steps, right_steps) * (left' right)` for two panels."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right, left_steps, right_steps, out = (
            context.make_array(kind)(context, builder, value).data
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        int32, index = cgutils.int32_t, cgutils.intp_t
        sums, wide = ir.VectorType(int32, _PANEL), ir.VectorType(int32, 2 * _PANEL)
        pairs = ir.VectorType(ir.IntType(16), 2 * _PANEL)
        doubles = ir.VectorType(ir.DoubleType(), _PANEL)

        def address(data: Any, at: Any, kind: Any) -> Any:
            return builder.bitcast(builder.gep(data, [at]), kind.as_pointer())

        def lanes(vector: Any, chosen: Any) -> Any:
            mask = ir.Constant(ir.VectorType(int32, _PANEL), list(chosen))
            return builder.shuffle_vector(vector, vector, mask)

        def repeated(data: Any, at: Any, kind: Any) -> Any:
            value = builder.load(builder.gep(data, [at]))
            return lanes(builder.insert_element(kind(None), value, int32(0)), [0] * _PANEL)

        # As many rows of the patch at once as the processor has registers for.
        height = 16 if "+avx512bw" in context.codegen().magic_tuple()[2] else 4
        for first in range(0, _PANEL, height):
            totals = {
                row: cgutils.alloca_once_value(builder, sums(None))
                for row in range(first, first + height)
            }
            with cgutils.for_range(builder, index(_PAIRS)) as loop:
                line = builder.mul(loop.index, index(_PANEL))
                theirs = builder.sext(builder.load(address(right, line, pairs), align=4), wide)
                for row, total in totals.items():
                    ours = builder.bitcast(
                        repeated(left, builder.add(line, index(row)), sums), pairs
                    )
                    # LLVM makes one instruction, pmaddwd, of the product and the sum of its halves.
                    product = builder.mul(builder.sext(ours, wide), theirs)
                    halves = (lanes(product, range(half, 2 * _PANEL, 2)) for half in (0, 1))
                    builder.store(builder.add(builder.load(total), builder.add(*halves)), total)
            steps = builder.load(address(right_steps, index(0), doubles), align=8)
            for row, total in totals.items():
                target = address(out, index(row * _PANEL), doubles)
                scale = builder.fmul(repeated(left_steps, index(row), doubles), steps)
                term = builder.sitofp(builder.load(total), doubles)
                term = builder.fmul(term, scale, flags=["contract"])
                added = builder.fadd(term, builder.load(target, align=8), flags=["contract"])
                builder.store(added, target, align=8)
        return context.get_dummy_value()

    return types.void(left, right, left_steps, right_steps, out), build


@compiled
def _multiply(panels: Array, steps: Array, patches: Array) -> None:
    """Add to each patch on and below the diagonal, by bands of panels that stay in cache."""
    for band in range(0, panels.shape[1], _BAND):
        for i in range(band, panels.shape[1]):
            for j in range(band, min(band + _BAND, i + 1)):
                out = patches[i * (i + 1) // 2 + j]
                for row in range(_PANEL):
                    prefetch_line(out, row * _PANEL)
                    prefetch_line(out, row * _PANEL + 8)
                for run in range(len(panels)):
                    ours, theirs = steps[run, i * _PANEL :], steps[run, j * _PANEL :]
                    _add_product(panels[run, i], panels[run, j], ours, theirs, out)


@compiled
def _add_patches(patches: Array, matrix: Array) -> None:
    """Add to the lower triangle, and copy that to the upper one."""
    at = 0
    for i in range(0, len(matrix), _PANEL):
        for j in range(0, i + 1, _PANEL):
            for row in range(i, min(i + _PANEL, len(matrix))):
                for column in range(j, min(j + _PANEL, row + 1)):
                    matrix[row, column] += patches[at, row - i, column - j]
                    matrix[column, row] = matrix[row, column]
            at += 1


@compiled
def _measure(run: Array, sums: Array, lowest: Array, highest: Array) -> None:
    """Each column's sum, squares and range. No more than four terms are added in float32."""
    first, squares = sums[0], sums[1]
    for j in range(run.shape[1]):
        first[j], squares[j], lowest[j], highest[j] = 0, 0, run[0, j], run[0, j]
    for row in range(0, _RUN_ROWS, 4):
        w, x, y, z = run[row], run[row + 1], run[row + 2], run[row + 3]
        for j in range(run.shape[1]):
            a, b, c, d = w[j], x[j], y[j], z[j]
            first[j] += (a + b) + (c + d)
            squares[j] += (a * a + b * b) + (c * c + d * d)
            lowest[j] = min(lowest[j], min(min(a, b), min(c, d)))
            highest[j] = max(highest[j], max(max(a, b), max(c, d)))


@compiled
def _round(
    run: Array, centre: Array, gains: Array, dither: Array, picks: Array, out: Array
) -> None:
    """Write `(run - centre) * gains` to the panels `out`, with some of `dither` for each row."""
    line = np.zeros(len(out) * _PANEL, np.int32)
    for pair in range(_PAIRS):
        x, y = run[2 * pair], run[2 * pair + 1]
        u, v = dither[picks[2 * pair] :], dither[picks[2 * pair + 1] :]
        for j in range(run.shape[1]):
            low = np.int32(np.rint(np.float32(x[j] - centre[j]) * gains[j] + u[j]))
            high = np.int32(np.rint(np.float32(y[j] - centre[j]) * gains[j] + v[j]))
            line[j] = (low & 0xFFFF) | (high << 16)
        for panel in range(len(out)):
            for j in range(_PANEL):
                out[panel, pair, j] = line[np.uintp(panel * _PANEL + j)]


@compiled
def _pack(
    tile: Array, exact: bool, dither: Array, picks: Array, sums: Array, panels: Array, steps: Array
) -> Array:
    """Round each whole run about its mean, which is returned, and add to the columns' `sums`."""
    runs, width = len(tile) // _RUN_ROWS, tile.shape[1]
    means, own = np.zeros((runs, width)), np.empty((2, width))
    lowest, highest = np.empty(width, tile.dtype), np.empty(width, tile.dtype)
    centre, gains = np.zeros(width, tile.dtype), np.ones(width, np.float32)
    for at in range(runs):
        run = tile[at * _RUN_ROWS : (at + 1) * _RUN_ROWS]
        _measure(run, own, lowest, highest)
        for j in range(0 if exact else width):
            means[at, j] = centre[j] = mean = own[0, j] / _RUN_ROWS
            squares = own[1, j] * (1 + _CANCELLED) - mean * own[0, j] + _UNDERFLOW
            largest = max(highest[j] - centre[j], centre[j] - lowest[j])
            gains[j] = 1 / max(np.sqrt(squares) / _LONGEST_COLUMN, largest / _LARGEST_VALUE)
        _round(run, centre, gains, dither, picks[at * _RUN_ROWS :], panels[at])
        for j in range(width):
            steps[at, j] = 1 / np.float64(gains[j])
            sums[0, j] += own[0, j]
            sums[1, j] += own[1, j]
            sums[2, j] = max(sums[2, j], steps[at, j])
    return means


@compiled
def _transpose(columns: Array, out: Array) -> None:
    """Several times faster than NumPy's copy, by writing eight columns at a time."""
    whole = len(columns) // 8 * 8
    for start in range(0, whole, 8):
        for row in range(len(out)):
            for j in range(8):
                out[row, np.uintp(start + j)] = columns[np.uintp(start + j), row]
    for j in range(whole, len(columns)):
        for row in range(len(out)):
            out[row, j] = columns[j, row]


class Int16Products:
    """The sum of `tile' tile` over tiles of float32 or float64, with their columns' sums."""

    def __init__(self, columns: int, exact: bool, seed: int) -> None:
        """`exact` says that the tiles hold whole numbers within ±128, which need no rounding."""
        panels, runs = -(-columns // _PANEL), TILE_ROWS // _RUN_ROWS
        self._exact, self._rng = exact, np.random.default_rng(seed)
        self._dither = np.resize(_DITHER, len(_DITHER) + columns)
        self._panels = aligned_zeros((runs, panels, _PAIRS, _PANEL), np.int32)
        self._steps = np.zeros((runs, panels * _PANEL))
        self._patches = aligned_zeros((panels * (panels + 1) // 2, _PANEL, _PANEL), DOUBLE)
        self._sums = np.zeros((3, columns))
        self._unrounded: list[Array] = []

    def add(self, tile: Array) -> None:
        """Add up to `TILE_ROWS` rows. The runs' means and any last rows are left to float64."""
        if tile.strides[0] < tile.strides[1]:
            tile, columns = np.empty(tile.shape, tile.dtype), tile.T
            _transpose(columns, tile)
        tile = np.ascontiguousarray(tile).view()
        tile.flags.writeable = False  # Numba would compile once for each.
        picks = self._rng.integers(len(_DITHER), size=len(tile))
        means = _pack(tile, self._exact, self._dither, picks, self._sums, self._panels, self._steps)
        _multiply(self._panels[: len(means)], self._steps, self._patches)
        if not self._exact:
            self._unrounded.append(means * _RUN_ROWS**0.5)
        if len(rest := tile[len(means) * _RUN_ROWS :]):
            self._unrounded.append(rest := rest.astype(DOUBLE))
            self._sums[:2] += rest.sum(axis=0), column_squares(rest)

    def result(self) -> tuple[Array, Array, CrossProducts]:
        """The columns' sums and squares, which the rounding has not touched, and the products."""
        first, squares, steps = self._sums
        rows = np.vstack([np.empty((0, len(first))), *self._unrounded])
        matrix = rows.T @ rows
        _add_patches(self._patches, matrix)
        return first, squares, CrossProducts(matrix, None if self._exact else steps)
