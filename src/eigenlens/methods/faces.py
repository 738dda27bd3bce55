"""Recognising faces by their scores.

Turk and Pentland (1991), "Eigenfaces for recognition". Scores are compared after whitening by the
variation within people, as in Moghaddam, Jebara and Pentland (2000), "Bayesian face recognition".
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from eigenlens.arrays import DOUBLE, EPS, Array, column_squares
from eigenlens.data.faults import check_finite
from eigenlens.data.inputs.containers import as_rows
from eigenlens.data.inputs.names import quoted
from eigenlens.data.inputs.source import Source
from eigenlens.data.profile import Profile
from eigenlens.data.rows import Rows
from eigenlens.data.rows.derived import chunks_of
from eigenlens.data.standardize import Scaling
from eigenlens.errors import InputError
from eigenlens.linalg import lapack
from eigenlens.methods.pca.fit import decompose, fit_linear_model
from eigenlens.methods.pca.settings import SolverSettings
from eigenlens.model.linear import LinearModel
from eigenlens.model.options import ComponentSelection, Options
from eigenlens.model.record import Record, require

Name = str | int
UNKNOWN, NOT_A_FACE = "unknown", "not a face"
DEFAULT_COUNT = 50

_FOLDS, _RUN_CELLS = 5, 2**18
# A few photographs of each person show the variation within people only roughly.
_SHRINKAGE = 0.15
# In units of the distance between people: that of a mere copy, and the lowest limit.
_COPY, _LOWEST = 0.02, 0.15
_LEAST_PAIRS = 6
# The distance limit lets in no more known faces than this share, and no more than half of all
# strangers. The limit on oddness lets in nearly every face.
_KNOWN_SHARE, _FACE_SHARE, _FACE_MARGIN = 0.95, 0.95, 1.05
# With few held-out faces, the next one may well lie beyond them all.
_FEW_FACES, _MARGIN_IF_FEW = 100, 0.2
# Smooth pictures of anything lie near face space, but far out in it. So that counts too.
_WITHIN_WEIGHT = 0.3
_NOISE = 1.0  # The least oddness of a picture that has nothing in common with the faces.


@dataclass(frozen=True)
class FaceOptions(Options):
    def selection(self, profile: Profile) -> ComponentSelection:
        most = min(DEFAULT_COUNT, profile.n_rows - 1, profile.n_columns)
        return ComponentSelection.of(
            most if self.n_components is None else self.n_components, profile, 2
        )

    @cached_property
    def settings(self) -> SolverSettings:
        return SolverSettings()


@dataclass(frozen=True)
class Exposure:
    """The brightness and contrast that images are brought to, so that exposure does not count."""

    brightness: float
    contrast: float

    def placed(self, faces: LinearModel, pixels: Array) -> tuple[Array, Array]:
        """The images' scores and their oddness, which is infinite for a blank one."""
        axes, width = faces.axes.astype(DOUBLE), pixels.shape[1]
        scores, oddness = np.empty((len(pixels), len(axes))), np.empty(len(pixels))
        for place, run in chunks_of(pixels, 1 + _RUN_CELLS // width):
            means = run.mean(axis=1, dtype=DOUBLE)
            values = run - means[:, None]
            spreads = np.sqrt(column_squares(values.T) / width)
            blank = spreads <= 1e-6 * np.abs(means)
            values *= (self.contrast / np.where(blank, np.inf, spreads))[:, None]
            values += faces.preprocessing.apply(np.full(width, self.brightness))
            scores[place] = values @ axes.T
            within = (1 - _WITHIN_WEIGHT) * column_squares(scores[place].T)
            squares = (column_squares(values.T) - within).clip(0) / width
            oddness[place] = np.where(blank, np.inf, np.sqrt(squares) / self.contrast)
        return scores, oddness


@dataclass(frozen=True)
class Ranking:
    answers: Array
    names: Array
    distances: Array
    oddness: Array


@dataclass(frozen=True)
class Gallery:
    """The known faces, each as k numbers, and what a new one is compared by."""

    names: tuple[Name, ...]
    """Of the people."""
    people: Array
    """Each face's place in `names`."""
    scores: Array
    metric: Array
    level: Exposure
    distance_limit: float
    oddness_limit: float

    def match(self, faces: LinearModel, pixels: Array, top: int) -> Ranking:
        check_finite(as_rows(pixels))
        scores, oddness = self.level.placed(faces.without_nulls(), pixels)
        top = min(top, len(self.names))
        nearest, distances = np.empty((len(scores), top), int), np.empty((len(scores), top))
        asked, known = _directions(scores, self.metric), _directions(self.scores, self.metric)
        for place, table in _by_person(asked, known, self.people, len(self.names)):
            nearest[place] = np.argsort(table, axis=1, kind="stable")[:, :top]
            distances[place] = np.take_along_axis(table, nearest[place], axis=1)
        names = np.array(self.names, object)[nearest]
        answers = np.where(distances[:, 0] <= self.distance_limit, names[:, 0], UNKNOWN)
        answers[oddness > self.oddness_limit] = NOT_A_FACE
        return Ranking(answers, names, distances, oddness)


@dataclass(kw_only=True)
class FaceModel(LinearModel):
    """Eigenfaces, with the known faces."""

    gallery: Gallery

    reads_portraits: ClassVar[bool] = True

    @property
    def family(self) -> str:
        return "pca"

    def write(self, record: Record) -> None:
        super().write(record)
        gallery, state = self.gallery, record.section("state")
        state.put(names=list(gallery.names), people=gallery.people, **vars(gallery.level))
        state.put(scores=gallery.scores, metric=gallery.metric)
        state.put(distance_limit=gallery.distance_limit, oddness_limit=gallery.oddness_limit)

    @classmethod
    def read(cls, record: Record, **fields: Any) -> Self:
        state, faces = record.section("state"), record.integer("n_samples")
        count, names = (
            int(np.count_nonzero(fields["variances"])),
            state.items("names", str | int) or (),
        )
        people = state.array("people", faces)
        require("mean" in record, "it has no mean face")
        everyone = np.array_equal(np.unique(people), np.arange(len(names)))
        require(names and everyone, "its people do not fit their names")
        require(len(fields["schema"].item_shape or (0, 0)) == 2, "its faces are not flat pictures")
        gallery = Gallery(
            names,
            people.astype(int),
            state.array("scores", faces, count),
            state.array("metric", count, count),
            Exposure(state.number("brightness", -math.inf), state.positive("contrast")),
            state.number("distance_limit"),
            state.number("oddness_limit"),
        )
        return super().read(record, gallery=gallery, **fields)


def _metric(scores: Array, people: Array) -> Array:
    """The matrix that makes one person's photographs vary alike in every direction."""
    sums = np.zeros((people.max() + 1, scores.shape[1]))
    np.add.at(sums, people, scores)
    within = scores - sums[people] / np.bincount(people)[people, None]
    values, vectors = lapack.eigh(within.T @ within)
    if values.sum() <= EPS * np.sum(scores**2):
        return np.eye(len(values))
    return np.asarray(vectors / np.sqrt((1 - _SHRINKAGE) * values / values.mean() + _SHRINKAGE))


def _directions(scores: Array, metric: Array) -> Array:
    turned = scores @ metric
    return np.asarray(turned / np.maximum(np.linalg.norm(turned, axis=1, keepdims=True), 1e-300))


def _by_person(
    asked: Array, known: Array, people: Array, count: int
) -> Iterator[tuple[slice, Array]]:
    """In runs: one less the cosine to each person's nearest face; infinite if they have none."""
    order = np.argsort(people, kind="stable")
    known, (present, starts) = known[order], np.unique(people[order], return_index=True)
    for place, run in chunks_of(asked, 1 + _RUN_CELLS // len(known)):
        table = np.full((len(run), count), np.inf)
        table[:, present] = (1 - np.maximum.reduceat(run @ known.T, starts, axis=1)).clip(0)
        yield place, table


def _own_distances(scores: Array, people: Array) -> Array:
    """Of each held-out photograph from its person's others, where there are any."""
    folds, count = np.empty(len(people), int), int(people.max()) + 1
    folds[np.argsort(people, kind="stable")] = np.arange(len(people)) % _FOLDS
    found = []
    for fold in np.unique(folds):
        held, kept = folds == fold, folds != fold
        directions = _directions(scores, _metric(scores[kept], people[kept]))
        for place, table in _by_person(directions[held], directions[kept], people[kept], count):
            found.append(table[np.arange(len(table)), people[held][place]])
    distances = np.concatenate(found)
    return np.asarray(distances[np.isfinite(distances)])


def _between_people(scores: Array, people: Array) -> float:
    """How far the typical known face is from the nearest other person."""
    directions, found = _directions(scores, _metric(scores, people)), []
    for place, table in _by_person(directions, directions, people, people.max() + 1):
        table[np.arange(len(table)), people[place]] = np.inf
        found.append(table.min(axis=1))
    return float(np.median(np.concatenate(found)))


def _as_strangers(pixels: Array, people: Array, count: int, level: Exposure) -> tuple[Array, Array]:
    """Each photograph's distance from the nearest person, and its oddness, under eigenfaces that
    were learned without its own person."""
    distances, oddness = [], []
    for fold in np.unique(people % _FOLDS):
        held = people % _FOLDS == fold
        rows = as_rows(pixels[~held])
        keep = ComponentSelection(min(count, rows.profile.n_rows))
        faces = decompose(rows, keep, SolverSettings(Scaling(ddof=0), tol=1e-3))[0]
        scores, odd = level.placed(faces.without_nulls(), pixels)
        directions = _directions(scores, _metric(scores[~held], people[~held]))
        tables = _by_person(directions[held], directions[~held], people[~held], people.max() + 1)
        distances += [table.min(axis=1) for _, table in tables]
        oddness.append(odd[held])
    return np.concatenate(distances), np.concatenate(oddness)


def _limits(pixels: Array, people: Array, scores: Array, level: Exposure) -> tuple[float, float]:
    strangers, oddness = _as_strangers(pixels, people, scores.shape[1], level)
    between, own = _between_people(scores, people), _own_distances(scores, people)
    # Folds of very few people have too few components to say much.
    distance = float(np.median(strangers)) if people.max() >= _FOLDS else between / 2
    if len(own := own[own > _COPY * between]) >= _LEAST_PAIRS:
        distance = min(distance, float(np.quantile(own, _KNOWN_SHARE, method="weibull")))
    distance = max(distance, _LOWEST * between)
    margin = _FACE_MARGIN + _MARGIN_IF_FEW * max(0, 1 - len(oddness) / _FEW_FACES)
    return distance, min(margin * float(np.quantile(oddness, _FACE_SHARE)), _NOISE)


def fit_faces(rows: Rows, options: FaceOptions, source: Source, names: Sequence[Name]) -> FaceModel:
    """The eigenfaces of flattened grey images, and their gallery."""
    pixels = source.values
    if len(names) != len(pixels):
        raise InputError(f"There are {len(pixels):,} images and {len(names):,} names.")
    places = {name: index for index, name in enumerate(dict.fromkeys(names))}
    if len(places) < 2:
        raise InputError(
            f"Every image is of {quoted(str(names[0]))}, and telling people apart takes at least "
            "two. Put each person's in a folder with their name."
        )
    model = fit_linear_model(rows, options.selection(rows.profile), options.settings)
    spreads = np.concatenate([run.std(axis=1, dtype=DOUBLE) for _, run in chunks_of(pixels, 64)])
    level = Exposure(
        float(model.preprocessing.invert(np.zeros(pixels.shape[1])).mean()), float(spreads.mean())
    )
    faces, people = model.without_nulls(), np.array([places[name] for name in names])
    if not (level.contrast and len(faces.axes)):
        raise InputError("The images are blank or all alike, so there is nothing to learn.")
    scores, oddness = level.placed(faces, pixels)
    if len(blank := np.flatnonzero(np.isinf(oddness))):
        which = f"The image at index {blank[0]}"
        if source.labels is not None and "file" in source.label_names:
            which = quoted(source.labels.lazy().collect()["file"][int(blank[0])])
        raise InputError(f"{which} is blank. Remove it.")
    limits, metric = _limits(pixels, people, scores, level), _metric(scores, people)
    gallery = Gallery(tuple(places), people, scores, metric, level, *limits)
    return FaceModel(**vars(model), gallery=gallery)
