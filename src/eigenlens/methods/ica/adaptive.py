"""Other contrasts for the sources that log cosh cannot see, such as counts.

A contrast's information on a source is one over the variance, times n, of the angle that it
estimates: `excess² / var(g(y) - y mean(y g(y)))`. Tichavský, Koldovský and Oja (2006), "Performance
analysis of the FastICA algorithm and Cramér-Rao bounds for linear independent component analysis".
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from eigenlens.arrays import Array
from eigenlens.data.blocks import Block
from eigenlens.data.inputs.names import counted
from eigenlens.linalg import lapack
from eigenlens.methods.ica.contrasts import Contrast, Cube, PerSource, Square
from eigenlens.methods.ica.objective import Objective
from eigenlens.methods.ica.search import (
    Search,
    SearchResult,
    StoppingRule,
    approach,
    random_rotation,
)

SKEWNESS, KURTOSIS = 1, 2
_OTHERS = Square(), Cube()
# Unless some are skewed, only sources with a smaller excess are looked at again.
# A Laplace source has 0.145.
_FAINT, _SKEWED = 0.1, 1.0
# Another contrast is tried for so many times the information, and chosen for twice as much.
_WORTH_A_TRIAL, _MORE = {SKEWNESS: 5, KURTOSIS: 2}, 2
# Information times n is about 3 by chance, and this is over four standard errors from none.
_SIGNIFICANT = 60
# Two like sources have √2 times the skewness of their even mixture, and twice the kurtosis.
_MIXED_SKEWNESS, _MIXED_KURTOSIS = 1.25, 1.6
_PATIENCE, _TRIAL_STEPS = 8, 60
# Log cosh may wander among sources that it cannot see, and has this share of the steps at first.
_FIRST_SHARE = 0.1


@dataclass(frozen=True)
class _Shapes:
    """What one pass tells of some sources' distributions."""

    information: Array
    """Of each contrast, down, on each source."""
    skews: Array
    """`mean(y_i² y_j)`, whose diagonal is the skewness."""
    cumulants: Array
    """`cum(y_i, y_i, y_j, y_j)`, whose diagonal is the kurtosis."""
    least: float
    """The information that stands out from chance."""

    @classmethod
    def of(cls, objective: Objective, first: Contrast, directions: Array) -> _Shapes:
        dtype, height, count = objective.dtype, objective.height, len(directions)
        directions = directions.astype(dtype)

        def sums(block: Block) -> Array:
            total = np.zeros((5 + 2 * count, count))
            for _, tile in block.tiles(height, dtype):
                sources = directions @ tile.T
                squares = sources * sources
                cubes = squares * sources
                values, slopes = first.applied(sources.copy())
                total[:2] += slopes, values.sum(axis=1)
                pairs = (values, values), (values, sources), (cubes, cubes)
                total[2:5] += [np.vecdot(*pair) for pair in pairs]
                total[5 : 5 + count] += squares @ sources.T
                total[5 + count :] += squares @ squares.T
            return total

        size = objective.rows.profile.n_rows
        means = objective.rows.sum(sums) / size
        (slope, mean, square, pull, sixth), skews, fourths = np.split(means, [5, 5 + count])
        third, fourth = skews.diagonal(), fourths.diagonal()
        excesses = np.array([slope - pull, third, fourth - 3])
        variances = np.array(
            [square - mean**2 - pull**2, fourth - 1 - third**2, sixth - third**2 - fourth**2]
        )
        # That of a source with two values has no bound.
        information = excesses**2 / np.maximum(variances, 1e-2 * excesses**2 + 1e-30)
        return cls(information, skews, fourths - 1 - 2 * np.eye(count), _SIGNIFICANT / size)

    def favour(self, other: int, factor: Array | float) -> Array:
        """The sources on which a contrast has `factor` times the information of the first."""
        needed = np.maximum(factor * self.information[0], self.least)
        return np.asarray(self.information[other] > needed)

    def peak_between(self, other: int) -> bool:
        """Whether both directions halfway between two sources have clearly more of it than they."""
        if other == SKEWNESS:
            own, factor, least = self.skews.diagonal(), _MIXED_SKEWNESS, _SKEWED
            halves = np.abs(own[:, None] + 3 * self.skews.T)
            between = np.abs(halves - halves.T) / 8**0.5
        else:  # There are many pairs, so chance reaches far.
            own, factor, least = self.cumulants.diagonal(), _MIXED_KURTOSIS, 5 * self.least**0.5
            between = np.abs(own[:, None] + own + 6 * self.cumulants) / 4
        higher = between > factor * np.maximum(np.abs(own[:, None]), np.abs(own))
        return bool(np.triu(higher & (between > least), 1).any())

    @property
    def total(self) -> float:
        """How far the sources are from Gaussian, each by the contrast that sees it best."""
        return float(np.log1p(self.information.max(axis=0)).sum())


def _completed(found: Array, rotation: Array) -> tuple[Array, Array]:
    """The places of the rows that lie farthest from the `found`, and those rows turned clear."""
    overlaps = rotation @ found.T
    kept = np.sort(np.argsort(np.vecdot(overlaps, overlaps))[: len(rotation) - len(found)])
    free = np.linalg.qr(found.T, mode="complete")[0][:, len(found) :].T
    left, _, right = lapack.svd(rotation[kept] @ free.T)
    return kept, left @ right @ free


def _trial(
    search: Search,
    objective: Objective,
    first: Contrast,
    rotation: Array,
    choices: Array,
    other: int,
) -> tuple[Objective, SearchResult, Array] | None:
    """A search in which some sources have another contrast, if it ends with them further apart."""
    # Mixtures of faint sources can look far from Gaussian, so all that are left are turned.
    left, alone = rotation[choices == 0], replace(objective, contrast=_OTHERS[other - 1])
    start = alone.at(random_rotation(len(left), search.rng) @ left, len(left))
    turned = approach(StoppingRule(alone, alone.chance / 10), start, _PATIENCE, _TRIAL_STEPS)[
        0
    ].rotation
    shapes = _Shapes.of(objective, first, turned)
    if not (chosen := shapes.favour(other, 1 / _MORE**2)).any():
        return None
    kept, rest = _completed(turned[chosen], rotation)
    tried = np.append(np.where(shapes.favour(other, _MORE), other, 0)[chosen], choices[kept])
    mixed = replace(objective, contrast=PerSource((first, *_OTHERS), tried))
    result = search.run(mixed, np.vstack([turned[chosen], rest]))
    before, after = (_Shapes.of(objective, first, at) for at in (rotation, result.point.rotation))
    seen = np.log1p(before.information[choices, np.arange(len(choices))]).sum()
    # Each source that is searched for gains a little by chance.
    better = after.total > min(before.total + len(rotation) * before.least, _MORE * seen)
    return (mixed, result, tried) if better else None


def run(search: Search, objective: Objective, rotation: Array) -> tuple[Objective, SearchResult]:
    """`Search.run`, taken further by skewness and by kurtosis wherever they see more."""
    first, most = objective.contrast, search.most_steps
    search.most_steps = min(most, max(int(_FIRST_SHARE * most), _TRIAL_STEPS))
    result = search.run(objective, rotation)
    cut, search.most_steps = search.steps >= search.most_steps, most
    choices, shapes = np.zeros(len(rotation), int), None
    for other in SKEWNESS, KURTOSIS:
        rotation = result.point.rotation
        skewed = np.abs(result.moments.cubes).max() > _SKEWED
        doubtful = np.flatnonzero(
            ((np.abs(result.point.excess) < _FAINT) | skewed) & (choices == 0)
        )
        if not len(doubtful) or len(rotation) < 2 or search.steps >= most:
            break
        shapes = shapes or _Shapes.of(objective, first, rotation[doubtful])
        # What log cosh sees in a source that looks Gaussian is chance.
        factors = np.where(np.isin(doubtful, result.gaussian), 0, _WORTH_A_TRIAL[other])
        faint = np.abs(result.point.excess[doubtful]) < _FAINT
        promising = shapes.peak_between(other) or (shapes.favour(other, factors) & faint).any()
        if promising and (better := _trial(search, objective, first, rotation, choices, other)):
            (objective, result, choices), shapes, cut = better, None, False
    return objective, search.run(objective, result.point.rotation) if cut else result


def clause(contrast: Contrast) -> list[str]:
    """What the certificate says of the choices."""
    if not isinstance(contrast, PerSource):
        return []
    counts = np.bincount(contrast.choices, minlength=KURTOSIS + 1)
    return [
        f"{name} separated {counted(count, 'source')} better than log cosh"
        for name, count in zip(("skewness", "kurtosis"), counts[1:].tolist(), strict=True)
        if count
    ]
