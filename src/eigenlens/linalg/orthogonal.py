"""Orthonormal bases for tall blocks of vectors."""

import numpy as np

from eigenlens.arrays import DOUBLE, Array, DType, column_squares, epsilon
from eigenlens.linalg.lapack import LapackError
from eigenlens.linalg.skinny import combine, overlaps, remove

# Two sweeps are the rule, and a block that collapses takes about five.
_MOST_SWEEPS = 30


def gaussian(rng: np.random.Generator, dim: int, width: int, dtype: DType = DOUBLE) -> Array:
    """Random columns of about unit length."""
    vectors: Array = rng.standard_normal((dim, width), dtype=dtype)
    vectors *= dim**-0.5
    return vectors


def _factor(block: Array) -> tuple[Array, Array, float]:
    """`block = Q R`, with the factor by which Q's orthogonality may exceed rounding.

    Cholesky QR is several times faster than Householder's, which takes what it cannot.
    """
    gram = overlaps(block, block).astype(DOUBLE)
    lengths = np.sqrt(gram.diagonal())
    if lengths.all():
        try:
            upper = np.linalg.cholesky(gram / lengths / lengths[:, None]).T
        except np.linalg.LinAlgError:
            pass
        else:
            inverse = np.linalg.inv(upper)
            loss = float(column_squares(inverse).max())
            if loss < epsilon(block.dtype) ** -0.5:
                inverse /= lengths[:, None]
                return combine(block, inverse), upper * lengths, loss
    return *np.linalg.qr(block), 1.0


def orthonormalize(block: Array) -> Array:
    """Orthonormal columns whose first j span what the first j of `block` do, for every j."""
    basis, _, loss = _factor(block)
    return basis if loss < 2 else _factor(basis)[0]


def extend(
    basis: Array, block: Array, rng: np.random.Generator, recent: int = 0
) -> tuple[Array, Array, Array]:
    """Split `block` into `basis @ inside + new @ outside`, and return `new, inside, outside`.

    `new` is orthonormal and orthogonal to `basis`; where `block` adds no direction, it holds a
    random one. Most of `inside` is expected in the columns from `recent` on, so that the first of
    the two Gram-Schmidt sweeps reads only those.
    """
    dim, width = block.shape
    inside = np.zeros((basis.shape[1], width))
    outside = np.eye(width)
    for sweep in range(_MOST_SWEEPS):
        start = 0 if sweep else recent
        overlap = overlaps(basis[:, start:], block)
        block, upper, loss = _factor(remove(basis[:, start:], overlap, block))
        inside[start:] += overlap @ outside
        outside = upper @ outside
        survived = np.abs(upper.diagonal())
        if sweep and loss < 2 and survived.min() > 0.5:
            return block, inside, outside
        negligible = epsilon(block.dtype) ** 2 * (column_squares(inside) + column_squares(outside))
        empty = (outside**2 <= negligible).all(axis=1) & (survived < 1e-4)
        if empty.any():
            block[:, empty] = gaussian(rng, dim, int(empty.sum()), block.dtype)
            outside[empty] = 0
    raise LapackError("A basis could not be extended. Try another random_state.")


def project_out(basis: Array, vectors: Array) -> Array:
    """The part of `vectors` that is orthogonal to the orthonormal `basis`.

    In float64 it is taken twice: what one long sum leaves behind would pass for a tiny eigenvalue.
    """
    for _ in range(2 if vectors.dtype == DOUBLE else 1):
        vectors = remove(basis, overlaps(basis, vectors), vectors)
    return vectors


def complete(basis: Array, count: int, rng: np.random.Generator) -> Array:
    """`count` orthonormal columns that are orthogonal to `basis`."""
    return extend(basis, gaussian(rng, len(basis), count), rng)[0]


def signs_of(axes: Array, near_tie: float) -> Array:
    """The sign of each row's largest entry.

    Entries within the share `near_tie` of the largest count as equal, and the first one decides.
    """
    highest, lowest = np.maximum.reduce(axes, 1), -np.minimum.reduce(axes, 1)
    signs: Array = np.sign(highest - lowest, dtype=DOUBLE)
    least = np.maximum(highest, lowest) * (1 - near_tie)
    for row in (np.minimum(highest, lowest) >= least).nonzero()[0]:
        signs[row] = np.sign(axes[row, (np.abs(axes[row]) >= least[row]).argmax()])
    return signs


def fix_signs(axes: Array, near_tie: float) -> None:
    """Flip rows of `axes` in place so that each one's largest entry is positive."""
    axes *= signs_of(axes, near_tie)[:, None]
