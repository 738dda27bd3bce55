"""Choosing landmarks, by blocked randomly pivoted Cholesky.

Chen, Epperly, Tropp and Webber (2022), "Randomly pivoted Cholesky: practical approximation of a
kernel matrix with few entry evaluations". The kernel is taken about an anchor a, as
`k(x, y) - k(x, a) - k(a, y) + k(a, a)`. That has the same centred matrix, and no constant part for
the pivots to drown in.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from eigenlens.arrays import EPS, Array, column_squares
from eigenlens.errors import InputError
from eigenlens.linalg import skinny
from eigenlens.methods.kernel.functions import TILE, KernelSpace, not_finite
from eigenlens.runtime import memory
from eigenlens.runtime.parallel import parallel_map, threads_for

_BLOCK, _CANDIDATES = 64, 3
# A pivot below this share of its point's own variance would be mostly rounding.
_LEAST_PIVOT = 1e-11
_POOL_VALUES = 2**25
FEWER = "Ask for fewer landmarks."


def pool_size(landmarks: int) -> int:
    """How many rows the landmarks are chosen among. Their factor is held whole."""
    return max(2 * landmarks, min(max(10 * landmarks, 10_000), _POOL_VALUES // landmarks))


def choose(
    space: KernelSpace, pool: Any, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """At most `count` of the space's reference rows, the anchor first, and the others' factor."""
    size = space.count
    count = min(count, size)
    memory.require(8 * count * (size + 8 * count), f"Choosing {count:,} landmarks", FEWER)

    def columns(indices: Array) -> Array:
        out, left = np.empty((size, len(indices))), space.points(pool[indices]).leading()

        def fill(first: int) -> None:
            for index in range(first, len(space.tiles), threads):
                out[index * TILE : (index + 1) * TILE] = space.between(left, space.tiles[index]).T

        threads = threads_for(len(space.tiles)) if space.kernel.function is None else 1
        parallel_map(fill, range(threads))
        return out

    diagonal = np.concatenate([space.diagonal(tile) for tile in space.tiles])
    trial = rng.choice(size, min(size, _BLOCK), replace=False)
    near = columns(trial)
    central = int(np.argmin(diagonal[trial] - 2 * near.mean(axis=0)))
    anchor, to_anchor = trial[central], near[:, central].copy()
    residuals = diagonal - 2 * to_anchor + to_anchor[anchor]
    if not np.abs(residuals).sum() < 1e150:
        raise not_finite(space.kernel)
    least = _LEAST_PIVOT * np.maximum(residuals, residuals.mean())
    least += 64 * EPS * space.coarseness * (np.abs(diagonal) + np.abs(to_anchor))
    factor, chosen = np.empty((size, count - 1)), list[int]()
    while (done := len(chosen)) < count - 1:
        weights = np.where(residuals > least, residuals, 0)
        if not weights.any():
            break
        wanted = min(count - 1 - done, max(4, min(done, _BLOCK)))
        drawn = np.unique(rng.choice(size, _CANDIDATES * wanted, p=weights / weights.sum()))
        block = columns(drawn)
        block -= to_anchor[:, None]
        block -= to_anchor[drawn] - to_anchor[anchor]
        block = skinny.remove(factor[:, :done], factor[drawn, :done].T, block)
        taken, whitening = _most_telling(block, drawn, least[drawn], wanted)
        new = skinny.combine(block, whitening)
        factor[:, done : done + len(taken)] = new
        residuals -= column_squares(new.T)
        residuals[drawn[taken] if taken else drawn] = 0
        chosen += drawn[taken].tolist()
    if (residuals < -1e-3 * residuals.clip(0).mean() - 1e5 * least).any():
        raise indefinite()
    return np.array([anchor, *chosen]), np.tril(factor[chosen, : len(chosen)])


def _most_telling(block: Array, drawn: Array, least: Array, wanted: int) -> tuple[list[int], Array]:
    """Pivots among the drawn ones, each the one that explains most of the variance that is left.

    Also gives the matrix that turns `block` into the factor's columns for them.
    """
    means = block.mean(axis=0)
    overlaps = skinny.overlaps(block, block) - len(block) * np.outer(means, means)
    inner, mixing = block[drawn], np.eye(len(drawn))
    taken, whitening = list[int](), np.empty((len(drawn), wanted))
    # Small pivots beside much larger ones would spoil the factor's condition.
    while len(taken) < wanted:
        pivots = inner.diagonal()
        usable = pivots > np.maximum(least, 1e-3 * block[drawn, np.arange(len(drawn))])
        if not usable.any():
            break
        gains = np.where(usable, overlaps.diagonal() / np.where(usable, pivots, 1), -np.inf)
        best = int(gains.argmax())
        whitening[:, len(taken)] = mixing[:, best] / pivots[best] ** 0.5
        taken.append(best)
        shares = inner[best] / pivots[best]
        inner = inner - np.outer(inner[:, best], shares)
        mixing -= np.outer(mixing[:, best], shares)
        overlaps -= np.outer(overlaps[:, best], shares)
        overlaps -= np.outer(shares, overlaps[best])
    return taken, whitening[:, : len(taken)]


def indefinite() -> InputError:
    return InputError(
        "n_landmarks needs a kernel with no negative eigenvalues, and this one has some. Fit it "
        "exactly, on fewer rows if need be, or use another kernel."
    )
