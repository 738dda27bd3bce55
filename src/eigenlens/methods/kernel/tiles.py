"""The centred kernel matrix as an operator: the tiles of one triangle, kept or computed again."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from eigenlens.arrays import DOUBLE, SINGLE, Array, DType
from eigenlens.linalg import skinny
from eigenlens.methods.kernel.functions import TILE
from eigenlens.runtime.parallel import checkpoint, parallel_map, threads_for

TileSource = Callable[[int, DType], Callable[[int], Array]]
"""Given a row of tiles and the least precision, a function from a column to its tile."""

SPLIT_BYTES = 6
# What float32 rounds off is at most 2^-24 of the largest value, and must fit 15 bits.
_STEP = 2.0**-24 / 32767
_SINGLE_RANGE = 1e-12, 1e12


@dataclass(frozen=True, slots=True)
class _Kept:
    """A tile as `high + step * low`. The float32 part alone serves the search."""

    high: Array
    low: Array | None = None
    step: float = 0.0

    @classmethod
    def split(cls, tile: Array, high: Array, low: Array) -> _Kept:
        """Overwrites all three."""
        peak = max(tile.max(), -tile.min(), 1e-30)
        if not peak < 1e30:
            return cls(tile)
        high[:] = tile
        tile -= high
        np.multiply(tile, 1 / (peak * _STEP), out=low, casting="unsafe")
        return cls(high, low, peak * _STEP)

    def values(self, dtype: DType) -> Array:
        if self.low is None or dtype == SINGLE:
            return self.high
        tile: Array = self.low * self.step
        tile += self.high
        return tile


class Tiles:
    """The lower triangle of a symmetric matrix, of which `room` bytes are kept."""

    def __init__(
        self, source: TileSource, count: int, room: float, split: bool, threads: bool
    ) -> None:
        """With `split`, a value takes 6 bytes rather than 8, and has an error of about 2^-39."""
        self.count, self.passes, self._source = count, 0, source
        self._spans = [slice(at, min(at + TILE, count)) for at in range(0, count, TILE)]
        places = [(i, j) for i in range(len(self._spans)) for j in range(i + 1)]
        shares = threads_for(len(places) // 2) if threads else 1
        self._shares = [places[first::shares] for first in range(shares)]
        self._kept: dict[tuple[int, int], _Kept] = {}
        slots = int(min(len(places), room // (TILE**2 * (SPLIT_BYTES if split else 8))))
        self.kept_share = slots / len(places)
        self.sums, self.diagonal, self.norm = self._build(places[:slots], split)
        steps = [kept.high.size * kept.step**2 for kept in self._kept.values()]
        self.rounding = (2 * sum(steps)) ** 0.5
        """A bound on the norm of what splitting lost."""

    def _walk(self, share: list[tuple[int, int]], dtype: DType, use: Callable[..., None]) -> None:
        row, tile_at = -1, None
        for i, j in share:
            checkpoint()
            if (kept := self._kept.get((i, j))) is not None:
                use(i, j, kept.values(dtype).astype(dtype, copy=False))
                continue
            if tile_at is None or i != row:
                row, tile_at = i, self._source(i, dtype)
            use(i, j, tile_at(j).astype(dtype, copy=False))

    def _build(self, places: list[tuple[int, int]], split: bool) -> tuple[Array, Array, float]:
        """One pass that keeps `places`, and gives the row sums, the diagonal and the norm."""
        slots = {place: slot for slot, place in enumerate(places)}
        # Few large arrays get huge pages, and so far fewer faults than many small ones.
        stores = [
            np.empty((len(slots) if split else 0, TILE**2), kind) for kind in (SINGLE, np.int16)
        ]
        diagonal, ones = np.empty(self.count), np.ones(TILE)

        def build(share: list[tuple[int, int]]) -> tuple[Array, float]:
            sums, squares = np.zeros(self.count), list[float]()

            def use(i: int, j: int, tile: Array) -> None:
                sums[self._spans[i]] += np.dot(tile, ones[: tile.shape[1]])
                squares.append(float(np.vdot(tile, tile)) * (1 if i == j else 2))
                if i == j:
                    diagonal[self._spans[i]] = tile.diagonal()
                else:
                    sums[self._spans[j]] += np.dot(ones[: len(tile)], tile)
                if (slot := slots.get((i, j))) is not None:
                    parts = (store[slot, : tile.size].reshape(tile.shape) for store in stores)
                    self._kept[i, j] = _Kept.split(tile, *parts) if split else _Kept(tile)

            self._walk(share, DOUBLE, use)
            return sums, sum(squares)

        self.passes += 1
        sums, squares = zip(*parallel_map(build, self._shares), strict=True)
        self._kept = {place: self._kept[place] for place in places}  # In an order that repeats.
        return np.sum(sums, axis=0), diagonal, sum(squares) ** 0.5

    def first(self) -> Array:
        """The top left tile in full precision, computed again only if it is not kept so."""
        kept = self._kept.get((0, 0))
        return kept.high if kept and kept.low is None else self._source(0, DOUBLE)(0)

    @property
    def fits_single(self) -> bool:
        return _SINGLE_RANGE[0] < self.norm < _SINGLE_RANGE[1]

    def times(self, vectors: Array) -> Array:
        """The matrix times C-ordered `vectors`, in their precision."""

        def multiply(share: list[tuple[int, int]]) -> Array:
            images = np.zeros_like(vectors)

            def use(i: int, j: int, tile: Array) -> None:
                rows, columns = self._spans[i], self._spans[j]
                if i == j:
                    images[rows] += skinny.times(tile, vectors[columns])
                else:
                    ours, theirs = images[rows], images[columns]
                    skinny.add_both_times(tile, vectors[columns], vectors[rows], ours, theirs)

            self._walk(share, vectors.dtype, use)
            return images

        self.passes += 1
        images, *others = parallel_map(multiply, self._shares)
        for other in others:
            images += other
        return images

    def centred(self) -> Array:
        """The centred matrix."""
        means = (self.sums - self.sums.mean() / 2) / self.count
        matrix = np.empty((self.count, self.count))

        def use(i: int, j: int, tile: Array) -> None:
            rows, columns = self._spans[i], self._spans[j]
            part = np.subtract(tile, means[rows, None], out=matrix[rows, columns])
            part -= means[columns]
            if i != j:
                matrix[columns, rows] = part.T

        self.passes += 1
        parallel_map(lambda share: self._walk(share, DOUBLE, use), self._shares)
        return matrix

    @property
    def trace(self) -> float:
        """Of the centred matrix."""
        return float((self.diagonal - self.sums / self.count).sum())


@dataclass(frozen=True)
class CentredKernel:
    """`H K H / unit`, where H subtracts the mean. It centres the vectors, not the matrix."""

    tiles: Tiles
    unit: float
    dtype: DType = DOUBLE

    @property
    def dim(self) -> int:
        return self.tiles.count

    def in_single(self) -> CentredKernel:
        return replace(self, dtype=SINGLE)

    def __matmul__(self, vectors: Array) -> Array:
        images = centred(self.tiles.times(centred(vectors)))
        images /= self.unit
        return images


def centred(vectors: Array) -> Array:
    """Each column less its mean, in C order."""
    means = np.add.reduce(vectors, dtype=DOUBLE) / len(vectors)
    result: Array = np.subtract(vectors, means.astype(vectors.dtype), order="C")
    return result
