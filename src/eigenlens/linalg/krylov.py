"""Block Lanczos with full reorthogonalisation and thick restarts.

Zhou and Saad (2008), "Block Krylov-Schur method for large symmetric eigenvalue problems".
"""

import math

import numpy as np

from eigenlens.arrays import Array
from eigenlens.linalg.basis import EXTRA, Basis, Search
from eigenlens.linalg.operator import SymmetricOperator
from eigenlens.linalg.orthogonal import extend, gaussian, orthonormalize

# Ritz values within this many residual tolerances may be copies of one eigenvalue.
_CLUSTER = 30


def basis_size(count: int, width: int) -> int:
    """How many vectors are held at most, when `count` are wanted."""
    return 2 * count + max(13 * width, 2 * count) if width < count else 2 * count + 12 * width


def may_hide_copies(values: Array, width: int, residual: float) -> bool:
    """Whether a cluster above the last of `values` is as wide as the block that found it.

    A block of b vectors sees at most b copies of a repeated eigenvalue. Copies of the last
    wanted value would only tie with it, so they can be left out.
    """
    if len(values) <= width:
        return False
    tops, bottoms = values[: 1 - width], values[width - 1 :]
    tied = tops - bottoms <= _CLUSTER * max(residual, 1e-8) * tops
    return bool((tied & (tops > values[-1] * (1 + 1e-9))).any())


def krylov(
    operator: SymmetricOperator,
    count: int,
    rng: np.random.Generator,
    *,
    width: int = 16,
    stride: int = 1,
) -> Search:
    """Grow a Krylov basis by `width` vectors a product, offering it about every `stride` products:
    less often while most pairs fall short, and more often near the end."""
    dim, dtype = operator.dim, operator.dtype
    capacity = min(basis_size(count, width), dim - width)
    if capacity < count + EXTRA + 3 * width:  # No room to restart in: take the whole space.
        identity = np.eye(dim, dtype=dtype)
        yield Basis.of(identity, operator @ identity)
        return

    vectors = np.empty((dim, capacity), dtype)
    projected = np.zeros((capacity, capacity))
    block = orthonormalize(gaussian(rng, dim, width, dtype))
    size = recent = 0
    due = max(2 * count + EXTRA, 3 * width)  # Nothing converges in a smaller basis.
    while True:
        start, size = size, size + width
        vectors[:, start:size] = block
        block, inside, outside = extend(vectors[:, :size], operator @ block, rng, recent)
        projected[:size, start:size] = inside
        recent = start
        full = size + width > capacity
        if size < due and not full:
            continue

        remainder = np.zeros((width, size))
        remainder[:, start:] = outside
        ritz = yield Basis(vectors[:, :size], projected[:size, :size], remainder)
        if full:
            size, recent = count + EXTRA + (size - count - EXTRA) // 3, 0
            vectors[:, :size] = ritz.vectors(size)
            projected[:size, :size] = np.diag(ritz.values[:size])
        due = size + width * math.ceil(2 * stride * ritz.failing.mean())
