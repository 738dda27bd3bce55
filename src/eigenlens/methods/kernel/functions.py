"""The kernels, evaluated a tile of pairs at a time and without cancellation."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from eigenlens.arrays import DOUBLE, EPS, Array
from eigenlens.data.blocks.points import Coordinates, Points
from eigenlens.data.matrices import dense, is_dense
from eigenlens.data.rows.derived import chunks_of
from eigenlens.errors import InputError, InputTypeError
from eigenlens.preprocessing import Preprocessing
from eigenlens.runtime import costs
from eigenlens.runtime.parallel import even_spans, parallel_map, threads_for

TILE = 480
MEDIAN_ROWS = 960
_MEASURES = {"rbf": "euclidean", "laplacian": "cityblock"}
# Smaller values are as good as 0, and would turn into denormals, which are slow.
_LEAST_EXPONENT = -60.0
# Beyond this squared length, a product is too coarse for the distance between close points.
_FAR = 1e4
_MOST_HORNER_DEGREE = 12


@dataclass(frozen=True)
class Kernel:
    """A kernel with its parameters settled."""

    name: str
    """One of `KERNELS`, or "callable"."""
    gamma: float
    degree: float = 3.0
    coef0: float = 1.0
    lowered: bool = False
    """Whether its value at 0 is left out, in which small differences would drown."""
    function: Callable[[Any, Any], Any] | None = None

    @property
    def parameters(self) -> dict[str, float]:
        """Those that it uses."""
        used = {"poly": ("gamma", "degree", "coef0"), "sigmoid": ("gamma", "coef0")}
        names = used.get(self.name, (("gamma",) if self.by_distance else ()))
        return {name: getattr(self, name) for name in names}

    @property
    def by_distance(self) -> bool:
        return self.name in _MEASURES

    @property
    def definite(self) -> bool:
        """Whether its matrices are known to have no negative eigenvalues."""
        whole = self.name == "poly" and self.degree.is_integer() and self.coef0 >= 0
        return whole or self.by_distance or self.name == "cosine"

    @property
    def can_be_lowered(self) -> bool:
        if self.name == "poly":
            return self.definite and 1 <= self.degree <= _MOST_HORNER_DEGREE
        return self.by_distance or self.name == "sigmoid"

    @property
    def level(self) -> float:
        """The constant that is left out of every value."""
        if not self.lowered:
            return 0.0
        if self.name == "poly":
            return float(np.float64(self.coef0) ** self.degree)
        return 1.0 if self.by_distance else math.tanh(self.coef0)

    def of(self, tile: Array) -> Array:
        """The values, from exponents or from `gamma x·y`, which may be overwritten."""
        if self.by_distance:
            (np.expm1 if self.lowered else np.exp)(tile, out=tile)
        elif self.name == "poly":
            return self._polynomial(tile)
        elif self.name == "sigmoid" and self.lowered:
            np.tanh(tile, out=tile)
            tile /= 1 + self.level * tile
            tile *= 1 - self.level**2
        elif self.name == "sigmoid":
            tile += self.coef0
            np.tanh(tile, out=tile)
        return tile

    def _polynomial(self, tile: Array) -> Array:
        degree, coef0 = self.degree, self.coef0
        if not self.lowered:
            tile += coef0
            return np.power(tile, degree, out=tile)
        if degree == 1:
            return tile
        values = tile + degree * coef0
        for step in range(2, int(degree)):
            values *= tile
            values += math.comb(int(degree), step) * np.float64(coef0) ** step
        values *= tile
        return values


@dataclass(frozen=True)
class KernelSpace:
    """A kernel between any rows and some reference rows, which are held in tiles."""

    kernel: Kernel
    frame: Coordinates
    tiles: tuple[Points, ...]
    preprocessing: Preprocessing
    container: Any
    """The reference rows' class. `*` means another thing for each of SciPy's two kinds."""

    @classmethod
    def of(
        cls, kernel: Kernel, reference: Any, preprocessing: Preprocessing | None = None
    ) -> KernelSpace:
        """Rows are preprocessed before the kernel sees them."""
        preprocessing = preprocessing or Preprocessing()
        unit = {"rbf": (2 * kernel.gamma) ** 0.5, "laplacian": kernel.gamma, "cosine": 1.0}
        factors = np.full(reference.shape[1], unit.get(kernel.name, kernel.gamma**0.5))
        frame = Coordinates.of(
            reference,
            preprocessing.mean,
            preprocessing.scale_differences(factors),
            _MEASURES.get(kernel.name, "dot"),
            preprocessing.mean_remainder,
        )
        space = cls(kernel, frame, (), preprocessing, type(reference))
        runs = [run for _, run in chunks_of(reference, TILE)]
        shares = even_spans(len(runs), threads_for(min(len(runs), reference.size // 2**19)))
        parts = parallel_map(lambda share: [space.points(run) for run in runs[share]], shares)
        return replace(space, tiles=tuple(chain.from_iterable(parts)))

    def lowered(self) -> KernelSpace:
        """With the kernel's constant left out, if most of its values lie near that constant."""
        kernel, sizes = self.kernel, self.tiles[0].sizes
        if kernel.name == "poly":
            lowered = kernel.can_be_lowered
        elif kernel.name == "sigmoid":
            lowered = max(tile.sizes.max() for tile in self.tiles) < 0.1
        else:
            lowered = kernel.by_distance and np.median(sizes) < 0.5
        return replace(self, kernel=replace(kernel, lowered=bool(lowered)))

    def points(self, matrix: Any) -> Points:
        if self.kernel.function is None:
            return self.frame.points(matrix)
        rows = matrix.astype(DOUBLE)
        if self.preprocessing.scales:
            rows = self.preprocessing.apply(dense(matrix))
        else:
            rows = dense(rows) if issubclass(self.container, np.ndarray) else self.container(rows)
        sizes = np.asarray(abs(rows).sum(axis=1)).ravel()
        return Points.of(rows, 0 * sizes, sizes, 0 * sizes)

    def between(self, left: Points, right: Points) -> Array:
        """The kernel of each of the `leading` points on the left with each on the right."""
        kernel = self.kernel
        if kernel.function is not None:
            return _called(kernel.function, left.coordinates, right.coordinates)
        if not kernel.by_distance:
            tile = left.products(right)
            if kernel.name == "cosine":
                tile *= _inverse_lengths(left)[:, None]
                tile *= _inverse_lengths(right)
            return kernel.of(tile)
        tile = self._exponents(left, right)
        if left.sizes.max() + right.sizes.max() > -_LEAST_EXPONENT:
            np.maximum(tile, _LEAST_EXPONENT, out=tile)
        return kernel.of(tile)

    def _exponents(self, left: Points, right: Points) -> Array:
        if self.kernel.name == "laplacian":
            tile = left.cityblock(right)
            return np.negative(tile, out=tile)
        tile = left.products(right)
        if len(far := np.flatnonzero(left.sizes > _FAR)):
            doubt = 64 * EPS * left.sizes[far, None]
            ours, theirs = np.nonzero(tile[far] > _LEAST_EXPONENT - doubt)
            tile[far[ours], theirs] = -left.squared_distances(far[ours], right, theirs) / 2
        return tile

    def strips(self, points: Points) -> Iterator[tuple[slice, Array]]:
        """The kernel of `points` with each tile of the reference rows, and that tile's place."""
        left = points.leading()
        for index, right in enumerate(self.tiles):
            yield slice(index * TILE, index * TILE + len(right)), self.between(left, right)

    def columns(self, matrix: Any) -> Array:
        """The kernel of each row of a matrix with each reference row."""
        out = np.empty((matrix.shape[0], self.count))
        for rows, run in chunks_of(matrix, TILE):
            for place, tile in self.strips(self.points(run)):
                out[rows, place] = tile
        return out

    def diagonal(self, points: Points) -> Array:
        """Each point's kernel with itself."""
        kernel = self.kernel
        if kernel.function is not None:
            rows = (points.coordinates[i : i + 1] for i in range(len(points)))
            return np.array([_called(kernel.function, row, row)[0, 0] for row in rows])
        if kernel.name == "cosine":
            return np.sign(points.sizes)
        return kernel.of(np.zeros(len(points)) if kernel.by_distance else points.sizes.copy())

    @property
    def count(self) -> int:
        return sum(map(len, self.tiles))

    @property
    def coarseness(self) -> float:
        """How many units of rounding a typical value carries."""
        if self.kernel.name == "poly":
            return 1 + self.kernel.degree
        if self.kernel.name != "rbf" and not (self.kernel.by_distance and self.frame.sparse):
            return 1.0
        sizes = np.concatenate([tile.sizes for tile in self.tiles])
        return 1 + float(np.where(sizes > _FAR, 0, sizes).mean())

    @property
    def pair_seconds(self) -> float:
        """The modelled time of one value, in the units of `runtime.costs`."""
        if self.kernel.function is not None:
            return costs.KERNEL_CALLABLE
        stored = self.tiles[0].stored
        if not is_dense(stored):
            count, entries = len(self.tiles[0]), int(stored.nnz)
            meetings = float((np.bincount(stored.indices).astype(DOUBLE) ** 2).sum())
            return costs.SPARSE_ENTRY * (1 + (meetings / 2 + 2 * entries) / count**2)
        each = (
            costs.KERNEL_CITYBLOCK_COLUMN
            if self.kernel.name == "laplacian"
            else costs.KERNEL_COLUMN
        )
        return costs.KERNEL_VALUE + each * int(stored.shape[1])


def _inverse_lengths(points: Points) -> Array:
    inverses: Array = np.where(points.sizes > 0, points.sizes, np.inf) ** -0.5
    return inverses


def _called(function: Callable[[Any, Any], Any], left: Any, right: Any) -> Array:
    if hasattr(function, "is_stationary"):  # A Gaussian-process kernel takes whole matrices.
        return np.array(function(left, right), DOUBLE)
    ours, theirs = (
        list(side) if is_dense(side) else [side[i : i + 1] for i in range(side.shape[0])]
        for side in (left, right)
    )
    tile = np.empty((len(ours), len(theirs)))
    for index, x in enumerate(ours):
        values = np.array(
            [dense(v) if hasattr(v, "toarray") else v for v in (function(x, y) for y in theirs)]
        )
        if values.size != len(theirs) or values.dtype.kind not in "fiub":
            raise InputTypeError("A callable kernel must take two rows and return one number.")
        tile[index] = values.ravel()
    return tile


def median_gamma(name: str, sample: Any, scale: Array | None) -> float:
    """One over the median distance between rows that differ: squared, but for "laplacian"."""
    cityblock = name == "laplacian"
    factors = np.ones(sample.shape[1]) if scale is None else 1 / scale
    points = Coordinates.of(
        sample, None, factors, "cityblock" if cityblock else "euclidean", None
    ).points(sample)
    distances = points.cityblock(points) if cityblock else -2 * points.leading().products(points)
    distinct = distances[np.triu(distances > 1e-12 * points.sizes, 1)]
    return 1 / float(np.median(distinct)) if len(distinct) else 1 / sample.shape[1]


def not_finite(kernel: Kernel) -> InputError:
    """The error for a kernel that gave NaN or overflowed on finite rows."""
    if kernel.function is not None:
        return InputError("The callable kernel returned NaN, infinity or a value beyond 1e150.")
    if kernel.name == "poly" and not kernel.degree.is_integer():
        return InputError(
            f"The polynomial kernel of degree {kernel.degree:g} has no value where gamma x·y + "
            "coef0 is negative or huge. Use a whole degree, or a larger coef0."
        )
    return InputError(
        f"The {kernel.name} kernel overflows on this data. Scale the columns, or lower gamma."
    )
