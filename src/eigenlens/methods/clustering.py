"""k-means on the scores, with the centres and the cost in the original space.

Ding and He (2004), "K-means clustering via principal component analysis".
"""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenlens import memory
from eigenlens.arrays import DOUBLE, SINGLE, Array, column_squares
from eigenlens.blas import serial_blas
from eigenlens.data.block import Block
from eigenlens.data.dense import DenseBlock
from eigenlens.data.derived import runs_of
from eigenlens.data.moments import Moments
from eigenlens.data.observed import has_gaps
from eigenlens.data.profile import Profile
from eigenlens.data.rows import Rows, block_of
from eigenlens.errors import InputError
from eigenlens.methods.model import Model
from eigenlens.methods.placement import Placement
from eigenlens.methods.ppca.inference import AroundGaps, Inference

_SPARE, _MOST_COMPONENTS = 15, 100
# The starts compete on a sample of this many rows, or so many for each cluster.
_SAMPLE_ROWS, _SAMPLE_PER_CLUSTER = 4000, 200
# If so few rows hold so much of the cost, the sample may have missed a small cluster.
_FEW_ROWS, _THEIR_COST = 1e-3, 0.03
# Clusters this much tighter than the whole are beyond float32's distances.
_TIGHT = 1e-3
_RUN_CELLS = 2**21


@dataclass(frozen=True)
class KMeansSettings:
    count: int
    starts: int = 10
    steps: int = 300
    tol: float = 1e-4
    seed: int = 0

    def components(self, profile: Profile) -> int:
        """The centres span fewer dimensions than there are clusters; a few more allow for noise."""
        wanted = min(self.count + _SPARE, max(_MOST_COMPONENTS, self.count // 2))
        return min(wanted, profile.n_rows, profile.n_columns)


@dataclass(frozen=True)
class Clusters:
    """Numbered from the largest."""

    centres: Array
    """The means of the members, in the original units."""
    reduced: Array
    """The centres among the scores, which decide where a row belongs."""
    sizes: Array
    costs: Array
    """Each cluster's squared distances from its centre, over all columns, in the scaled units."""
    total: float
    """The cost of a single cluster."""
    steps: int
    remainders: Array
    """The digits of the centres that float64 cannot hold."""

    def nearest(self, scores: Array) -> Array:
        return _nearest(scores, self.reduced)

    def cost(self, rows: Rows, labels: Array, scale: Array | None) -> float:
        """Of any rows that have these labels."""
        squares = sum(
            part.squares
            + part.weight
            * ((part.origin - self.centres[at]) + (part.offset - self.remainders[at])) ** 2
            for at, part in _moments(rows, labels).items()
        )
        return _scaled(squares, scale)


def _scaled(squares: Any, scale: Array | None) -> float:
    return float(np.sum(squares if scale is None else squares / scale / scale))


def _nearest(scores: Array, centres: Array) -> Array:
    labels, halves = np.empty(len(scores), np.int32), column_squares(centres.T) / 2
    for place, run in runs_of(scores, 1 + 2**17 // max(centres.shape)):
        labels[place] = (halves - run @ centres.T).argmin(axis=1)
    return labels


def _kmeans(points: Array, weights: Any, settings: KMeansSettings, start: Any = None) -> Any:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    search = KMeans(
        settings.count,
        init="k-means++" if start is None else start,
        n_init=settings.starts if start is None else 1,
        max_iter=settings.steps,
        tol=settings.tol,
        random_state=settings.seed % 2**32,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return search.fit(points, sample_weight=weights)


def _search(scores: Array, weights: Array | None, settings: KMeansSettings) -> tuple[Array, int]:
    """The centres, and the steps of the last run."""
    size = max(_SAMPLE_ROWS, _SAMPLE_PER_CLUSTER * settings.count)
    unit = float(max(scores.max(), -scores.min())) or 1.0
    if len(scores) > 2 * size:
        points = np.divide(scores, unit, out=np.empty(scores.shape, SINGLE), casting="same_kind")
        chances = None if weights is None else weights / weights.sum()
        drawn = np.random.default_rng(settings.seed).choice(len(points), size, p=chances)
        start = _kmeans(points[drawn], None, settings).cluster_centers_
        found = _kmeans(points, weights, settings, start)
        squares = column_squares((points - found.cluster_centers_[found.labels_]).T).astype(DOUBLE)
        few = 1 + int(_FEW_ROWS * len(points))
        even = np.partition(squares, -few)[-few:].sum() < _THEIR_COST * squares.sum()
        if even and squares.mean() > _TIGHT * column_squares(points[drawn].T).mean():
            return found.cluster_centers_.astype(DOUBLE) * unit, int(found.n_iter_)
    found = _kmeans(np.divide(scores, unit, dtype=DOUBLE), weights, settings)
    return found.cluster_centers_ * unit, int(found.n_iter_)


def _moments(rows: Rows, labels: Array) -> dict[int, Moments]:
    """Of each cluster that has any weight, in one pass."""
    height = 1 + _RUN_CELLS * rows.profile.n_rows // max(rows.profile.entries, 1)

    def add(total: dict[int, Moments], more: dict[int, Moments]) -> dict[int, Moments]:
        total.update({at: total[at] + own if at in total else own for at, own in more.items()})
        return total

    def of_block(block: Block) -> dict[int, Moments]:
        own, total = labels[block.span], dict[int, Moments]()
        order = np.argsort(own, kind="stable")
        order = order if block.weights is None else order[block.weights[order] > 0]
        present, starts = np.unique(own[order], return_index=True)
        for label, members in zip(present.tolist(), np.split(order, starts[1:]), strict=False):
            for _, some in runs_of(members, height):
                weights = None if block.weights is None else block.weights[some]
                part = block_of(block.values[some], weights, slice(0, len(some)))
                add(total, {label: Moments.of(part)})
        return total

    return rows.sum(of_block, add)


def cluster(
    rows: Rows, scores: Array, scale: Array | None, settings: KMeansSettings
) -> tuple[Clusters, Array]:
    """The clusters of rows that have these scores, and each row's label."""
    count, weights = settings.count, rows.weights()
    points = scores
    if weights is not None:
        points, weights = scores[weights > 0], weights[weights > 0]
    if count > len(points):
        raise InputError(f"{count:,} clusters take as many rows, and n_samples={len(points):,}.")
    need = 3 * 8 * scores.size + 64 * count * rows.profile.n_columns
    memory.require(need, "Clustering", "Ask for fewer components or clusters.")
    with serial_blas():  # Its idle threads would spin against those of k-means.
        reduced, steps = _search(points, weights, settings)
    sizes = np.bincount(_nearest(points, reduced), weights, count)
    reduced = reduced[np.argsort(-sizes, kind="stable")]
    labels = _nearest(scores, reduced)
    found = _moments(rows, labels)
    if len(found) < count:  # Those that are empty come last.
        few = f"{len(found):,} different point{'s' * (len(found) > 1)}"
        warnings.warn(f"The rows stand at only {few}, so there are fewer clusters.", stacklevel=4)
        reduced = reduced[: len(found)]
        labels = _nearest(scores, reduced)
    parts = [found[at] for at in range(len(found))]
    clusters = Clusters(
        np.array([part.mean for part in parts]),
        reduced,
        np.array([part.weight for part in parts]),
        np.array([_scaled(part.squares, scale) for part in parts]),
        _scaled(sum(parts[1:], parts[0]).squares, scale),
        steps,
        np.array([part.origin - part.mean + part.offset for part in parts]),
    )
    return clusters, labels


def empty_rows(model: Model, rows: Rows) -> Array:
    """Whether each row has no value at all."""
    if not has_gaps(rows, False):
        return np.zeros(rows.profile.n_rows, bool)
    return np.asarray(Placement.of(model, rows.profile).held(rows)[:, -1] == model.shape[1])


def cluster_around_gaps(
    rows: Rows, scores: Array, model: Model, settings: KMeansSettings
) -> tuple[Clusters, Array]:
    """A gap counts as its expectation given the rest of its row. An empty row gets the label -1."""
    inference, empty = Inference.of(model.subspace, False), empty_rows(model, rows)
    filling = AroundGaps.cellwise(inference, inference.filled, rows.profile)
    filled = rows.weighted(1.0 - empty).map(
        lambda block: DenseBlock(filling.of_block(block), block.weights, block.span)
    )
    clusters, labels = cluster(filled, scores, model.scale, settings)
    return clusters, np.where(empty, -1, labels)
