"""`stability`: how far the components move when the rows are resampled."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby, islice, pairwise
from numbers import Integral
from statistics import NormalDist
from typing import Any

import numpy as np

from eigenlens.analysis.bootstrap import draw_size, draws
from eigenlens.analysis.inputs import library_of, linear_model_of, training_rows
from eigenlens.analysis.refit import Refit
from eigenlens.analysis.table import Answer, Table
from eigenlens.arrays import Array
from eigenlens.data.inputs.containers import budget_of
from eigenlens.data.rows import Rows
from eigenlens.errors import InputError
from eigenlens.linalg import lapack
from eigenlens.model.linear import LinearModel
from eigenlens.model.options import EXTRA_COMPONENTS
from eigenlens.model.parameters import seed_of
from eigenlens.runtime import memory
from eigenlens.runtime.blas import serial_blas

# Components are told apart if, in this share of the draws, they mix by less than half of the 45°
# at which they would swap.
_FIRM_SHARE, _FIRM_DEGREES = 0.95, 22.5

# A report's draws work through about this many values in all, and at most this many each.
_MOST_DRAWS, _LEAST_DRAWS, _REPORT_VALUES, _LARGEST_DRAW = 200, 30, 15 * 10**7, 4 * 10**7


@dataclass(frozen=True, repr=False)
class Stability(Answer):
    """What `stability` gives.

    Attributes
    ----------
    eigenvalues : Table
        Each component's variance, with the ``low`` and ``high`` ends of its interval.
    loadings, loadings_low, loadings_high : Table
        Those of a component in a group mean little, since it can turn within the group.
    angles : Table
        In degrees, and not exceeded in the share ``level`` of the draws: by each ``axis``, and by
        the subspace of its ``group``.
    subspace_angle : float
        The same for the subspace of all the components.
    groups : tuple of tuples of int
        Runs of components, counted from 0, that cannot be told apart. One that stands alone is a
        run of one.
    open_ended : bool
        Whether the last group also mixes with components that the model left out.
    summary : str
        All that in words.
    """

    eigenvalues: Table
    loadings: Table
    loadings_low: Table
    loadings_high: Table
    angles: Table
    subspace_angle: float
    groups: tuple[tuple[int, ...], ...]
    open_ended: bool
    summary: str

    def _parts(self) -> list[str | Table]:
        return [self.summary, self.eigenvalues, self.angles]


def _partners(overlaps: Array) -> Array:
    """For each of the model's axes, a different one of the draw's that lies nearest."""
    nearest = np.abs(overlaps).argmax(axis=1)
    if len(set(nearest.tolist())) == len(nearest):
        return np.asarray(nearest)
    from scipy.optimize import linear_sum_assignment

    return np.asarray(linear_sum_assignment(overlaps**2, maximize=True)[1])


def _degrees(cosines: Array, level: float) -> Array:
    return np.asarray(np.quantile(np.degrees(np.arccos(cosines.clip(0, 1))), level, axis=0))


def _subspace_angle(overlaps: Array, span: slice, level: float) -> float:
    return float(_degrees(lapack.singular_values(overlaps[:, span, span])[:, -1], level))


def _firm(overlaps: Array) -> Array:
    """For each j, whether the first j axes keep clear of the draws' later ones."""
    count = overlaps.shape[1]
    later = np.pad(overlaps**2, [(0, 0), (0, 0), (0, 1)])[..., ::-1].cumsum(axis=2)[..., ::-1]
    leaks = later.cumsum(axis=1)[:, np.arange(count), np.arange(count) + 1]
    return _degrees(np.sqrt((1 - leaks).clip(0)), _FIRM_SHARE) < _FIRM_DEGREES


def _moves(angle: float) -> str:
    return f"{angle:.0f}°" if angle >= 9.5 else f"{angle:.1f}°"


def _sentence(names: list[str], angle: float, open_ended: bool) -> str:
    who = (
        names[0]
        if len(names) == 1
        else f"{names[0]} {'and' if len(names) == 2 else 'to'} {names[-1]}"
    )
    if open_ended:
        return f"{who} cannot be told from later components."
    moves = _moves(angle)
    if len(names) == 1:
        doubt = ", so its loadings are uncertain" if angle > _FIRM_DEGREES else ""
        return f"{who} stands alone: its axis moves by up to {moves}{doubt}."
    return (
        f"{who} hold only as a group: they can turn into one another, while their subspace "
        f"moves by up to {moves}."
    )


def _sentences(groups: list[list[str]], angles: list[float], open_ended: bool) -> list[str]:
    """One for each group, and one for a long run of firm components."""
    ends = [False] * (len(groups) - 1) + [open_ended]
    facts, sentences = zip(groups, angles, ends, strict=True), []
    for firm, some in groupby(
        facts, lambda f: len(f[0]) == 1 and f[1] <= _FIRM_DEGREES and not f[2]
    ):
        run = list(some)
        if firm and len(run) > 2:
            who, moves = f"{run[0][0][0]} to {run[-1][0][0]}", _moves(max(each[1] for each in run))
            sentences.append(f"{who} each stand alone: their axes move by up to {moves}.")
        else:
            sentences += [_sentence(*each) for each in run]
    return sentences


def stability(
    model: Any,
    X: Any,
    sample_weight: Any = None,
    *,
    n_draws: int = 200,
    level: float = 0.95,
    random_state: int | None = None,
) -> Stability:
    """How far to trust each component, by the bootstrap. Rows are taken to be independent.

    Parameters
    ----------
    model : a fitted model of principal axes
    X : array-like, sparse matrix, dataframe or Source of shape (n_samples, n_features)
        The training data.
    sample_weight : array-like of shape (n_samples,), optional
        The weights that the model was fitted with.
    n_draws : int, default=200
    level : float, default=0.95
        The share of samples in which an interval should hold the true value.
    random_state : int, optional
        None is a fixed seed.

    Returns
    -------
    Stability

    Examples
    --------
    >>> import numpy as np
    >>> import eigenlens as el
    >>> X = np.random.default_rng(0).normal(0, [9, 4, 4, 1], (1000, 4))
    >>> el.stability(el.PCA(3).fit(X), X).groups
    ((0,), (1, 2))
    """
    fitted = linear_model_of(model, "stability", X)
    if not (isinstance(n_draws, Integral) and n_draws >= 10 and 0 < level < 1):
        raise InputError(
            "n_draws must be a whole number of at least 10, and level between 0 and 1."
        )
    with budget_of(X):
        rows = training_rows(fitted, X, sample_weight)
        return resampled(fitted, rows, n_draws, level, seed_of(random_state), library_of(X))


def quick_stability(model: LinearModel, rows: Rows, most: int) -> tuple[Stability, int] | str:
    """Of the first `most` components, by as many draws as suit a report; or why there is none."""
    variances = model.without_nulls().variances[:most]
    size = draw_size(Refit.of(model, rows), variances[-1] / variances[0])
    if size > _LARGEST_DRAW:
        return "Resampling data of this size takes long. eigenlens.stability does it."
    count = min(max(_REPORT_VALUES // size // 10 * 10, _LEAST_DRAWS), _MOST_DRAWS)
    try:
        return resampled(model, rows, count, most=most), count
    except InputError as error:
        return f"The rows could not be resampled. {error}"


def resampled(
    model: LinearModel,
    rows: Rows,
    n_draws: int,
    level: float = 0.95,
    seed: int = 0,
    library: str | None = None,
    most: int | None = None,
) -> Stability:
    """Of the first `most` components, or all."""
    real, rows = model.without_nulls(), rows.without_zero_weights()
    axes, variances = real.axes[:most], real.variances[:most]
    if not (count := len(axes)):
        raise InputError("The model has no component with any variance, so none can move.")
    loadings = model.loadings[:, :count]
    memory.require(
        40 * n_draws * count * (count + EXTRA_COMPONENTS), f"{n_draws:,} draws", "Ask for fewer."
    )
    with serial_blas():
        rng, spread = np.random.default_rng(seed), variances[-1] / variances[0]
        values, overlaps, cosines, squares = [], [], [], np.zeros_like(axes)
        for draw in islice(
            draws(Refit.of(model, rows), count + EXTRA_COMPONENTS, spread, rng), n_draws
        ):
            overlaps.append(overlap := axes @ draw.axes.T)
            partners = _partners(overlap)
            cosines.append(overlap[np.arange(count), partners])
            lengths = np.copysign(np.sqrt(draw.variances[partners]), cosines[-1])
            squares += (draw.axes[partners] * lengths[:, None] - loadings.T) ** 2
            values.append(draw.variances[:count])

    # The spread of so many draws of so many rows is itself uncertain, as in Student's t.
    normal = NormalDist().inv_cdf((1 + level) / 2)
    reach = normal + (normal**3 + normal) / 4 * (1 / n_draws + 4 / rows.n_independent())
    margins = reach * np.sqrt(squares.T / n_draws)
    errors = np.sqrt(np.mean((np.array(values) / variances - 1) ** 2, axis=0))
    factors = np.exp(np.minimum(reach * errors, 100))

    stacked, names = np.array(overlaps), model.score_names()[:count]
    firm = _firm(stacked)
    spans = [
        slice(*ends) for ends in pairwise([0, *(np.flatnonzero(firm[:-1]) + 1).tolist(), count])
    ]
    by_group = [_subspace_angle(stacked, span, level) for span in spans]
    each = np.repeat(by_group, [span.stop - span.start for span in spans])
    sentences = _sentences([names[span] for span in spans], by_group, not firm[-1])
    title = f"{100 * level:g}% interval"
    intervals = np.column_stack([variances, variances / factors, variances * factors])
    angles = np.column_stack([_degrees(np.abs(cosines), level), each])
    middle, low, high = (
        Table(table, model.variable_names(), names, heading, library=library)
        for table, heading in (
            (loadings, "Loadings"),
            (loadings - margins, f"Low end of each {title}"),
            (loadings + margins, f"High end of each {title}"),
        )
    )
    return Stability(
        Table(intervals, names, ("variance", "low", "high"), f"{title}s", "component", library),
        middle,
        low,
        high,
        Table(angles, names, ("axis", "group"), "Angles (degrees)", "component", library),
        _subspace_angle(stacked, slice(count), level),
        tuple(tuple(range(span.start, span.stop)) for span in spans),
        not firm[-1],
        "\n".join(sentences),
    )
