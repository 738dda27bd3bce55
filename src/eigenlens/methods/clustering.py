"""k-means on the scores, with the centres and the cost in the original space.

Ding and He (2004), "K-means clustering via principal component analysis".
"""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from eigenlens.arrays import DOUBLE, SINGLE, Array, column_squares
from eigenlens.data.blocks import Block
from eigenlens.data.blocks.dense import DenseBlock
from eigenlens.data.blocks.observed import has_gaps
from eigenlens.data.inputs.names import counted
from eigenlens.data.moments import Moments
from eigenlens.data.profile import Profile
from eigenlens.data.rowmap import RowMap
from eigenlens.data.rows import Rows, block_of
from eigenlens.data.rows.derived import chunks_of
from eigenlens.data.standardize import Scaling
from eigenlens.errors import InputError
from eigenlens.methods.pca.fit import fit_linear_model
from eigenlens.methods.pca.settings import SolverSettings
from eigenlens.model import parameters
from eigenlens.model.inference import AroundGaps, Inference
from eigenlens.model.linear import LinearModel
from eigenlens.model.options import ComponentSelection, Options
from eigenlens.model.record import Record, require
from eigenlens.model.residuals import ScoresAndResiduals
from eigenlens.preprocessing import Preprocessing
from eigenlens.runtime import memory
from eigenlens.runtime.blas import serial_blas

_SPARE, _MOST_COMPONENTS = 15, 100
# The starts compete on a sample of this many rows, or so many for each cluster.
_SAMPLE_ROWS, _SAMPLE_PER_CLUSTER = 4000, 200
# If so few rows hold so much of the cost, the sample may have missed a small cluster.
_FEW_ROWS, _THEIR_COST = 1e-3, 0.03
# Clusters this much tighter than the whole are beyond float32's distances.
_TIGHT = 1e-3
_RUN_CELLS = 2**21


@dataclass(frozen=True)
class KMeansOptions(Options):
    n_clusters: int = 8
    scale: bool = False
    n_init: int = 10
    max_iter: int = 300
    tol: float = 1e-4
    random_state: Any = None

    def __post_init__(self) -> None:
        parameters.flags(self, "scale")
        for name in ("n_clusters", "n_init", "max_iter"):
            parameters.whole(name, getattr(self, name), 1)
        parameters.not_negative("tol", self.tol)

    def default_count(self, profile: Profile) -> int:
        """The centres span fewer dimensions than there are clusters; a few more allow for noise."""
        wanted = min(self.n_clusters + _SPARE, max(_MOST_COMPONENTS, self.n_clusters // 2))
        return int(min(wanted, profile.n_rows, profile.n_columns))

    def selection(self, profile: Profile) -> ComponentSelection:
        count = self.default_count(profile) if self.n_components is None else self.n_components
        if not (keep := ComponentSelection.of(count, profile, self.min_components)).count:
            parameters.refuse("n_components", "at least 1", count)
        return keep

    @cached_property
    def settings(self) -> SolverSettings:
        return SolverSettings(Scaling(scale=bool(self.scale)))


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


@dataclass(kw_only=True)
class ClusterModel(LinearModel):
    """Principal axes, with the clusters among their scores."""

    clusters: Clusters
    labels: Array | None = None
    """Of the training rows, with -1 for one that has no value. They are not saved."""

    def assign(self, rows: Rows, scoring: RowMap) -> Array:
        """The cluster whose centre is nearest to each row, among the scores."""
        return _nearest(scoring.held(rows), self.clusters.reduced)

    def cost(self, rows: Rows, labels: Array) -> float:
        """The squared distances of any rows from the centres that they are assigned to."""
        centres, remainders = self.clusters.centres, self.clusters.remainders
        squares = sum(
            part.squares
            + part.weight * (part.origin - centres[at] + (part.offset - remainders[at])) ** 2
            for at, part in _moments(rows, labels).items()
        )
        return _scaled(squares, self.preprocessing)

    def offsets(self) -> Array:
        """The centres less the mean, in the scaled units."""
        centres, remainders = self.clusters.centres, self.clusters.remainders
        return np.asarray(
            self.preprocessing.apply(centres) + self.preprocessing.scale_differences(remainders)
        )

    @property
    def family(self) -> str:
        return "ppca" if self.fitted_around_gaps else "pca"

    def write(self, record: Record) -> None:
        super().write(record)
        record.section("state").put(**vars(self.clusters))

    @classmethod
    def read(cls, record: Record, **fields: Any) -> Self:
        state, (count, width) = record.section("state"), record.shape
        require(size := len(centres := state.array("centres", None, width)), "it has no clusters")
        clusters = Clusters(
            centres,
            state.array("reduced", size, count),
            state.array("sizes", size),
            state.array("costs", size),
            state.number("total"),
            state.integer("steps"),
            state.array("remainders", size, width),
        )
        return super().read(record, clusters=clusters, **fields)


def _scaled(squares: Any, preprocessing: Preprocessing) -> float:
    return float(np.sum(preprocessing.scale_differences(preprocessing.scale_differences(squares))))


def _nearest(scores: Array, centres: Array) -> Array:
    labels, halves = np.empty(len(scores), np.int32), column_squares(centres.T) / 2
    for place, run in chunks_of(scores, 1 + 2**17 // max(centres.shape)):
        labels[place] = (halves - run @ centres.T).argmin(axis=1)
    return labels


def _kmeans(points: Array, weights: Any, options: KMeansOptions, start: Any = None) -> Any:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    search = KMeans(
        options.n_clusters,
        init="k-means++" if start is None else start,
        n_init=options.n_init if start is None else 1,
        max_iter=options.max_iter,
        tol=options.tol,
        random_state=options.seed % 2**32,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return search.fit(points, sample_weight=weights)


def _search(scores: Array, weights: Array | None, options: KMeansOptions) -> tuple[Array, int]:
    """The centres, and the steps of the last run."""
    size = max(_SAMPLE_ROWS, _SAMPLE_PER_CLUSTER * options.n_clusters)
    unit = float(max(scores.max(), -scores.min())) or 1.0
    if len(scores) > 2 * size:
        points = np.divide(scores, unit, out=np.empty(scores.shape, SINGLE), casting="same_kind")
        chances = None if weights is None else weights / weights.sum()
        drawn = np.random.default_rng(options.seed).choice(len(points), size, p=chances)
        start = _kmeans(points[drawn], None, options).cluster_centers_
        found = _kmeans(points, weights, options, start)
        squares = column_squares((points - found.cluster_centers_[found.labels_]).T).astype(DOUBLE)
        few = 1 + int(_FEW_ROWS * len(points))
        even = np.partition(squares, -few)[-few:].sum() < _THEIR_COST * squares.sum()
        if even and squares.mean() > _TIGHT * column_squares(points[drawn].T).mean():
            return found.cluster_centers_.astype(DOUBLE) * unit, int(found.n_iter_)
    found = _kmeans(np.divide(scores, unit, dtype=DOUBLE), weights, options)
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
            for _, some in chunks_of(members, height):
                weights = None if block.weights is None else block.weights[some]
                part = block_of(block.values[some], weights, slice(0, len(some)))
                add(total, {label: Moments.of(part)})
        return total

    return rows.sum(of_block, add)


def _cluster(
    rows: Rows, scores: Array, preprocessing: Preprocessing, options: KMeansOptions
) -> tuple[Clusters, Array]:
    """The clusters of rows that have these scores, and each row's label."""
    count, weights = options.n_clusters, rows.weights()
    points = scores
    if weights is not None:
        points, weights = scores[weights > 0], weights[weights > 0]
    if count > len(points):
        raise InputError(f"{count:,} clusters take as many rows, and n_samples={len(points):,}.")
    need = 3 * 8 * scores.size + 64 * count * rows.profile.n_columns
    memory.require(need, "Clustering", "Ask for fewer components or clusters.")
    with serial_blas():  # Its idle threads would spin against those of k-means.
        reduced, steps = _search(points, weights, options)
    sizes = np.bincount(_nearest(points, reduced), weights, count)
    reduced = reduced[np.argsort(-sizes, kind="stable")]
    labels = _nearest(scores, reduced)
    found = _moments(rows, labels)
    if len(found) < count:  # Those that are empty come last.
        reduced = reduced[: len(found)]
        labels = _nearest(scores, reduced)
    parts = [found[at] for at in range(len(found))]
    clusters = Clusters(
        np.array([part.mean for part in parts]),
        reduced,
        np.array([part.weight for part in parts]),
        np.array([_scaled(part.squares, preprocessing) for part in parts]),
        _scaled(sum(parts[1:], parts[0]).squares, preprocessing),
        steps,
        np.array([part.origin - part.mean + part.offset for part in parts]),
    )
    return clusters, labels


def empty_rows(model: LinearModel, rows: Rows) -> Array:
    """Whether each row has no value at all."""
    if not has_gaps(rows, False):
        return np.zeros(rows.profile.n_rows, bool)
    return np.asarray(
        ScoresAndResiduals.of(model, rows.profile).held(rows)[:, -1] == model.shape[1]
    )


def fit_kmeans(
    rows: Rows, options: KMeansOptions, reduction: LinearModel | None = None
) -> ClusterModel:
    """Clusters among the scores of a `reduction` of the rows, which by default is their PCA.

    Under a probabilistic one, a gap counts as its expectation given the rest of its row.
    """
    if reduction is None:
        settings = options.settings
        if (weights := rows.weights()) is not None and (weights % 1).any():  # Not counts.
            settings = SolverSettings(replace(settings.scaling, ddof=0))
        reduction = fit_linear_model(rows, options.selection(rows.profile), settings)
    if not reduction.fitted_around_gaps:
        scores = reduction.projection(rows.profile).held(rows)
        clusters, labels = _cluster(rows, scores, reduction.preprocessing, options)
    else:
        scores = reduction.output_projection(rows.profile).held(rows)
        inference, empty = Inference.of(reduction), empty_rows(reduction, rows)
        filling = AroundGaps.cellwise(inference, inference.filled, rows.profile)
        filled = rows.weighted(1.0 - empty).map(
            lambda block: DenseBlock(filling.of_block(block), block.weights, block.span)
        )
        clusters, labels = _cluster(filled, scores, reduction.preprocessing, options)
        labels = np.where(empty, -1, labels)
    model = ClusterModel(**vars(reduction), clusters=clusters, labels=labels)
    if (found := len(clusters.centres)) < options.n_clusters:
        few = counted(found, "different point")
        model.warnings += (
            UserWarning(f"The rows stand at only {few}, so there are fewer clusters."),
        )
    return model
