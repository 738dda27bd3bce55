"""The column sums and cross products of dense tiles."""

from collections.abc import Callable
from typing import Any

import numpy as np

from eigenlens.arrays import DOUBLE, Array, DType, column_squares

# Up to this many columns, BLAS's symmetric product is several times slower than a batch of general
# ones, each of a strip of rows.
NARROW, STRIP_ROWS = 32, 512
_SAMPLE_STRIDE = 17


def _multiplier(tile: Array) -> Callable[..., Array]:
    """`matmul` holds other threads up when its result is small; `dot` copies a strided tile."""
    return np.dot if tile.flags.forc or tile.shape[1] <= 22 else np.matmul


def _strips(tile: Array) -> Array | None:
    """A view of a tall and narrow tile as a batch, which leaves out only the last few rows."""
    count, columns = len(tile) // STRIP_ROWS, tile.shape[1]
    if count < 2 or columns > NARROW:
        return None
    return tile[: count * STRIP_ROWS].reshape(count, STRIP_ROWS, columns)


def weighted_sum(weights: Array, tile: Array) -> Array:
    """In float32, no one sum runs over very many rows."""
    if tile.dtype == DOUBLE or (strips := _strips(tile)) is None:
        return np.asarray(_multiplier(tile)(weights, tile))
    used = len(strips) * STRIP_ROWS
    parts = weights[:used].reshape(-1, 1, STRIP_ROWS) @ strips
    return np.asarray(np.add.reduce(parts[:, 0], dtype=DOUBLE) + weights[used:] @ tile[used:])


def gross_cells(tile: Any, squares: Any, xp: Any = np) -> tuple[Any, Any] | None:
    """A mask of the few rows that hold most of some large columns' `squares`, and those columns.

    BLAS adds hundreds of terms in turn, and after a gross one all the others round the same way.
    Only the columns whose squares a sample fails to predict are searched. The arrays belong to the
    Array API namespace `xp`.
    """
    if tile.shape[0] < 8 * _SAMPLE_STRIDE:
        return None
    sample = tile[_SAMPLE_STRIDE // 2 :: _SAMPLE_STRIDE, :]
    guess = _SAMPLE_STRIDE * (column_squares(sample) if xp is np else xp.sum(sample**2, axis=0))
    # The guess is far too high if the sample has met a gross row.
    columns = xp.nonzero(abs(guess - squares) > 0.5 * (guess + squares))[0]
    if columns.shape[0]:
        columns = columns[20 * xp.take(squares, columns) > xp.mean(squares)]
    if not columns.shape[0]:
        return None
    guess, squares = xp.take(guess, columns), xp.take(squares, columns)
    some = tile[:, columns] if xp is np else xp.take(tile, columns, axis=1)
    gross = some**2 > xp.maximum(squares / 32, xp.minimum(guess, squares / 4))
    return (xp.any(gross, axis=1), columns[xp.any(gross, axis=0)]) if xp.any(gross) else None


class Products:
    """A running float64 sum of `tile' tile`, each product taken in `precision`."""

    def __init__(self, columns: int, precision: DType, rounds: bool) -> None:
        """`rounds` says whether the rounding of this precision will stay in the result."""
        self.total, self._rounds = np.zeros((columns, columns)), rounds
        self._product = np.empty((columns, columns), precision)
        self._usual: Array | None = None

    def _of(self, tile: Array) -> Array:
        """Valid until the next is asked for."""
        if (strips := _strips(tile)) is None:
            return _multiplier(tile)(tile.T, tile, out=self._product)
        rest = tile[len(strips) * STRIP_ROWS :]
        product: Array = np.dot(rest.T, rest).astype(DOUBLE, copy=False)
        # Without the last column, NumPy does not see that the product is symmetric.
        most = np.add.reduce(strips.swapaxes(1, 2) @ strips[..., :-1], dtype=DOUBLE)
        product[:, :-1] += most
        product[:-1, -1] += most[-1]
        product[-1, -1] += np.add.reduce(np.vecdot(last := strips[..., -1], last), dtype=DOUBLE)
        return product

    def _gross_cells(self, tile: Array, squares: Array) -> tuple[Array, Array] | None:
        """A tile whose squares are no larger than those of one that had none has none either."""
        if self._usual is not None and (squares <= self._usual * len(tile)).all():
            return None
        if (found := gross_cells(tile, squares)) is None:
            self._usual = squares * (1.5 / len(tile))
        return found

    def add(self, tile: Array) -> None:
        tile = tile.astype(self._product.dtype, copy=False)
        product = self._of(tile)
        if self._rounds and (found := self._gross_cells(tile, product.diagonal())):
            gross, columns = found
            some = tile[:, columns]
            strip = some[gross].T @ tile[gross]
            some[gross] = 0
            strip += some.T @ tile
            product[columns], product[:, columns] = strip, strip.T
        self.total += product
