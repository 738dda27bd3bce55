"""One pass over the rows: the likelihood, its gradient, and the step that EM would take.

The step is parameter-expanded: Liu, Rubin and Wu (1998), "Parameter expansion to accelerate EM".
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from eigenlens.arrays import Array, column_squares
from eigenlens.data.blocks import Block
from eigenlens.data.blocks.observed import CellReader, Observed
from eigenlens.data.rows import Rows
from eigenlens.linalg.batched import Factors, diagonal_places, packed_outers, unpacked
from eigenlens.methods.ppca.moments import ObservedMoments
from eigenlens.model.posterior import Latent, Posterior

# Complete rows are solved apart from the others if they are at least this share of a tile.
_MANY_COMPLETE = 0.2


def joined(loadings: Array, mean: Array, log_noise: float) -> Array:
    """The parameters as one vector."""
    return np.append(np.column_stack([loadings, mean]), log_noise)


def separated(point: Array, width: int) -> tuple[Array, Array, float]:
    table = point[:-1].reshape(width, -1)
    return np.ascontiguousarray(table[:, :-1]), table[:, -1], float(point[-1])


@dataclass
class _Sums:
    """Weighted sums over the rows, with `u = (z, 1)`."""

    moments: Array
    """For each variable, of `E[u u']` over the rows that have it and have gaps. Packed."""
    common: Array
    """Of the same over complete rows, and over all."""
    crossed: Array
    """For each variable, of `x E[u]`."""
    totals: Array
    """Of the log-likelihood, and of the expected squared error."""

    def __iadd__(self, other: _Sums) -> _Sums:
        for name, part in vars(other).items():
            getattr(self, name).__iadd__(part)
        return self

    def add(
        self, latent: Latent, tile: Observed, weights: Array, posterior: Posterior, complete: bool
    ) -> None:
        count, noise, means = latent.count, latent.noise, posterior.means
        weights = weights * (tile.counts > 0)
        misfits = latent.misfits(tile, posterior)
        unsure = posterior.covariances[diagonal_places(count)].sum(axis=0)
        errors = misfits + noise * (count - unsure - column_squares(means))
        self.totals += (
            weights @ latent.log_densities(tile.counts, posterior, misfits),
            weights @ errors,
        )
        extended = np.vstack([means, np.ones(len(tile))])
        self.crossed += tile.by_variable(extended * weights)
        if complete:
            moments = ((extended * weights) @ extended.T)[np.tri(count + 1, dtype=bool)]
            moments[: -count - 1] += weights.sum() * posterior.covariances[:, 0]
            self.common += moments
            return
        moments = packed_outers(extended)
        moments[: -count - 1] += posterior.covariances
        moments *= weights
        self.moments += tile.by_variable(moments, mask=True)
        self.common[1] += moments.sum(axis=1)


def _sums(reading: CellReader, latent: Latent, block: Block) -> _Sums:
    width, size = len(latent.loadings), latent.count + 1
    packed = size * (size + 1) // 2
    sums = _Sums(
        np.zeros((width, packed)), np.zeros((2, packed)), np.zeros((width, size)), np.zeros(2)
    )
    for tile, weights in reading.tiles(block, latent.height):
        complete = tile.counts == width
        if complete.mean() >= _MANY_COMPLETE:
            whole = tile.subset(complete)
            sums.add(latent, whole, weights[complete], latent.of_complete(whole), True)
            tile, weights = tile.subset(~complete), weights[~complete]
        if len(tile):
            sums.add(latent, tile, weights, latent.of(tile), False)
    return sums


@dataclass(frozen=True)
class EMStep:
    """What a pass shows at `point`.

    Each vector starts with the logarithms of the scales that `ObservedMoments.rescaled` takes, if
    there are any to find. The rest is as `joined` makes it, in those moments' own units.
    """

    point: Array
    likelihood: float
    gradient: Array
    """0 for the scales, which standardise the columns and do not maximise the likelihood."""
    step: Array
    scale_slopes: Array
    """The likelihood's derivatives by those logarithms."""

    def gain_over(self, before: EMStep) -> float:
        """The rise in likelihood that does not come from a change of the scales."""
        change = (self.point - before.point)[: len(self.scale_slopes)]
        drift = (self.scale_slopes + before.scale_slopes) @ change / 2
        return float(self.likelihood - before.likelihood - drift)


def in_units(parameters: Array, scales: Array) -> Array:
    """What `joined` makes, with each column's loadings and mean divided by its scale."""
    if not len(scales):
        return parameters
    return np.append(parameters[:-1].reshape(len(scales), -1) / scales[:, None], parameters[-1])


def em_step(rows: Rows, observed: ObservedMoments, point: Array) -> EMStep:
    width, log_scales = rows.profile.n_columns, point[: observed.n_scales]
    scales = np.exp(log_scales)
    parameters, observed = in_units(point[len(scales) :], scales), observed.rescaled(scales)
    loadings, mean, log_noise = separated(parameters, width)
    latent, reading = Latent(loadings, math.exp(log_noise)), replace(observed.reading, offset=mean)
    size, cells = latent.count + 1, float(observed.counts.sum())
    sums = rows.sum(lambda block: _sums(reading, latent, block), size=latent.outers.nbytes)
    likelihood, error = sums.totals

    pulls, changes, fitted = sums.crossed, np.empty_like(sums.crossed), np.empty(width)
    for start in range(0, width, latent.height):
        part = slice(start, start + latent.height)
        moments = np.add(sums.moments[part].T, sums.common[0, :, None], order="C")
        explained = np.einsum("abn,nb->na", unpacked(moments, size)[:, :-1], loadings[part])
        fitted[part] = np.vecdot(explained[:, :-1], loadings[part])
        pulls[part] -= explained
        changes[part] = Factors.of(moments, size).solve(np.ascontiguousarray(pulls[part].T)).T
    noise = max(error - np.vdot(changes, pulls), 1e-6 * error) / cells
    floored = max(noise, observed.least_noise)

    # z is given a free mean and covariance, which are then folded into the parameters.
    moments = unpacked(sums.common[1, :, None], size)[:, :, 0] / observed.weight
    centre = moments[-1, :-1]
    covariance = moments[:-1, :-1] - np.outer(centre, centre)
    root = np.linalg.cholesky(covariance + 1e-14 * np.diag(moments.diagonal()[:-1]))
    better = loadings + changes[:, :-1]
    following = joined(better @ root, mean + changes[:, -1] + better @ centre, math.log(floored))
    slope = (error / latent.noise - cells) / 2 if floored == noise else 0.0
    gradient, step = np.append(pulls / latent.noise, slope), following - parameters
    if not len(scales):
        return EMStep(point, float(likelihood), gradient, step, scales)

    # Each column's expected squared error, before the step and after it.
    errors = observed.squares_about(mean) - fitted - 2 * np.vecdot(pulls[:, :-1], loadings)
    left = np.maximum(errors - np.vecdot(changes, pulls), 0)
    rescaling = observed.log_rescaling(column_squares((better @ root).T), left, floored, scales)
    return EMStep(
        point,
        float(likelihood - observed.counts @ log_scales),
        np.append(np.zeros(width), in_units(gradient, scales)),
        np.append(rescaling, in_units(step, 1 / scales)),
        errors / latent.noise - observed.counts,
    )
