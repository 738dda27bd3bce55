"""Charts of the rows."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon

from eigenlens.arrays import Array
from eigenlens.charts import planes
from eigenlens.charts.colours import BLUE, GREY, RED, Colouring
from eigenlens.charts.report_data import MOST_ROWS, ReportData
from eigenlens.charts.row_labels import ShownRows, colour_column
from eigenlens.charts.summaries import MOST_TRACES, TRACE_LENGTH, OutlierMap, Traces
from eigenlens.data.inputs.containers import budget_of
from eigenlens.errors import InputError
from eigenlens.linalg import lapack
from eigenlens.plot.canvas import FAINT, MARKERS, axes, caption, crosshairs, legend, plain
from eigenlens.plot.labels import Annotations
from eigenlens.plot.variables import draw_arrows, pair_of

_MOST_NAMES, _MOST_TINTS = 300, 4
_TURN = np.linspace(0, 2 * np.pi, 100)


def _style(count: int) -> dict[str, Any]:
    size = float(np.clip(500 / count**0.5, 5, 30))
    return {"s": size, "alpha": 0.85 if count < 1000 else 0.6, "linewidths": 0}


def _scatter(ax: Any, points: Array, colouring: Colouring | None) -> None:
    style = _style(len(points)) | ({"depthshade": False} if ax.name == "3d" else {})
    if colouring is None:
        ax.scatter(*points.T, color=BLUE, **style)
    elif colouring.groups:
        handles = []
        for at, group in enumerate(colouring.groups):
            look: dict[str, Any] = {"color": group.colour, "marker": MARKERS[group.marker]}
            ax.scatter(*points[colouring.values == at].T, **look, **style)
            handles.append(Line2D([], [], linestyle="", markersize=5, **look))
        legend(ax, handles, [group.name for group in colouring.groups], colouring.name)
    else:
        known, (low, high) = ~np.isnan(colouring.values), colouring.limits
        scale = {"c": colouring.values[known], "cmap": "viridis", "vmin": low, "vmax": high}
        marks = ax.scatter(*points[known].T, **scale, **style)
        if not known.all():
            ax.scatter(*points[~known].T, color=GREY, **style)
        pad = 0.12 if ax.name == "3d" else 0.03
        ax.figure.colorbar(marks, ax=ax, label=plain(colouring.name), pad=pad).solids.set(alpha=1)


def _ellipses(
    ax: Axes,
    report_data: ReportData,
    colouring: Colouring | None,
    pair: list[int],
    divisors: Any = 1,
) -> str:
    found = planes.clouds(report_data.sample, colouring, pair) if colouring else []
    for cloud in found:
        values, vectors = lapack.eigh(cloud.covariance)
        ring = np.column_stack([np.cos(_TURN), np.sin(_TURN)]) * np.sqrt(values.clip(0))
        outline = (cloud.mean + planes.REACH * ring @ vectors.T) / divisors
        colour = colouring.groups[cloud.group].colour if colouring else GREY
        tint = colour, 0.06 if len(found) <= _MOST_TINTS else 0
        ax.add_patch(Polygon(outline, facecolor=tint, edgecolor=colour, linewidth=1.1))
    return planes.ELLIPSES if found else ""


def _colouring(report_data: ReportData, color: Any) -> Colouring | None:
    return None if color is None else Colouring.of(*colour_column(report_data, color))


def scores(
    model: Any,
    X: Any,
    components: Any = None,
    *,
    color: Any = None,
    ellipses: bool = True,
    names: bool = False,
    max_rows: int = MOST_ROWS,
    ax: Axes | None = None,
) -> Axes:
    """The rows among two components, or three.

    Parameters
    ----------
    model : a fitted model
    X : array-like, sparse matrix, dataframe or Source of shape (n_samples, n_features)
    components : two or three names or numbers, default the first two
    color : str or array-like of shape (n_samples,), optional
        A column of X, or a label or number for each row. A few whole numbers count as labels.
    ellipses : bool, default=True
        Outline up to 12 groups, in two dimensions.
    names : bool, default=False
        Name the rows, outermost first and as far as there is room, in two dimensions.
    max_rows : int, default=10_000
        Of more rows, a sample is drawn that includes the most extreme.
    ax : Axes, optional
        For three components, made with ``projection="3d"``.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import eigenlens as el
    >>> penguins = el.read("examples/penguins.csv")
    >>> model = el.ProbabilisticPCA(2, scale=True).fit(penguins)
    >>> el.plot.scores(model, penguins, color="species").get_xlabel()
    'PC1 (68.8%)'
    """
    with budget_of(X):
        report_data = ReportData.of(model, X, most_rows=max_rows)
        places = pair_of(report_data.components, components, (2, 3))
        sample, colouring = report_data.sample, _colouring(report_data, color)
    solid, points = len(places) == 3, sample.scores[:, places]
    if ax is not None and solid != (ax.name == "3d"):
        raise InputError(
            'Three components take Axes with projection="3d", and two take plain ones.'
        )
    ax = axes(ax, (7, 5.2), projection="3d" if solid else None)
    _scatter(ax, points, colouring)
    titles = [report_data.components.titles[at] for at in places]
    ax.set(**dict(zip(("xlabel", "ylabel", "zlabel"), titles, strict=False)))
    if solid:
        ax.set_box_aspect(None, zoom=0.88)  # type: ignore[call-arg]
        caption(ax, sample.note)
        return ax
    crosshairs(ax)
    spreads = report_data.components.score_spreads[places]
    if spreads.max() < planes.UNEQUAL * spreads.min():
        ax.set_aspect("equal", "datalim")
    caption(ax, _ellipses(ax, report_data, colouring if ellipses else None, places), sample.note)
    if names:
        order, ids = (
            np.argsort(-np.hypot(*(points / spreads).T))[:_MOST_NAMES],
            ShownRows.of(report_data).ids,
        )
        ax.margins(0.1)
        Annotations(ax, points[order], [ids[at] for at in order], "crowd")
    return ax


def biplot(
    model: Any,
    X: Any,
    components: Any = None,
    *,
    scaling: Literal["covariance", "distance"] = "covariance",
    color: Any = None,
    ellipses: bool = False,
    n_variables: int = planes.N_ARROWS,
    variables: Any = None,
    max_rows: int = MOST_ROWS,
    ax: Axes | None = None,
) -> Axes:
    """The rows as points and the variables as arrows. The chart states its scaling.

    Parameters
    ----------
    model, X, components, color, ellipses, max_rows, ax
        As for `scores`.
    scaling : {"covariance", "distance"}, default="covariance"
        With the first, the angles between arrows show the variables' correlations. With the
        second, the distances between points are those between the rows.
    n_variables : int, default=15
        The most arrows to draw, longest first.
    variables : sequence of str, optional
        Names for the columns.

    Returns
    -------
    Axes
    """
    with budget_of(X):
        report_data = ReportData.of(model, X, variables=variables, most_rows=max_rows)
        parts = report_data.components
        pair, found = pair_of(parts, components), planes.Biplot.of(report_data, scaling)
        colouring = _colouring(report_data, color)
    chosen, stretch = planes.longest(found.arrows, pair, n_variables), found.stretch(pair)
    crosshairs(ax := axes(ax, (7.4, 5.8)))
    _scatter(ax, found.points[:, pair], colouring)
    draw_arrows(ax, stretch * found.arrows[pair].T[chosen], [parts.variables[at] for at in chosen])
    outlines = _ellipses(
        ax, report_data, colouring if ellipses else None, pair, found.divisors[pair]
    )
    ax.set(xlabel=parts.titles[pair[0]], ylabel=parts.titles[pair[1]])
    ax.set_aspect("equal", "datalim")
    ax.autoscale_view()
    left_out = planes.selection(len(chosen), len(parts.variables))
    caption(ax, found.statement(stretch), f"{left_out} {outlines}".strip(), report_data.sample.note)
    return ax


def outliers(model: Any, X: Any, *, max_rows: int = MOST_ROWS, ax: Axes | None = None) -> Axes:
    """Each row's T² against its SPE, with the limits. The worst rows are named.

    Parameters
    ----------
    model : a fitted model of principal axes, or a `Monitor`
    X : array-like, sparse matrix, dataframe or Source of shape (n_samples, n_features)
        The training data, which gets limits at alpha 0.01; or for a monitor, any rows.
    max_rows : int, default=10_000
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    with budget_of(X):
        report_data = ReportData.of(model, X, most_rows=max_rows)
        found = OutlierMap.of(report_data)
    ax, points = axes(ax, (6.8, 4.8)), np.column_stack([found.x, found.y])
    style = _style(len(points))
    ax.scatter(*points[~found.flagged].T, color=BLUE, **style)
    ax.scatter(*points[found.flagged].T, color=RED, marker="^", **style | {"s": 1.4 * style["s"]})
    line: dict[str, Any] = {"color": FAINT, "linestyle": "--", "linewidth": 1}
    ax.axhline(found.y_limit, **line)
    if found.x_limit is not None:
        ax.axvline(found.x_limit, **line)
    ax.set(xlabel=found.x_title, ylabel=found.y_title)
    ax.margins(0.06)
    wide, tall = found.logarithmic()
    if wide:
        ax.set_xscale("symlog", linthresh=found.x_limit)
    if tall:
        ax.set_yscale("symlog", linthresh=found.y_limit)
    ax.set(xlim=0, ylim=0)
    ids = ShownRows.of(report_data).ids
    if len(found.worst):
        Annotations(ax, points[found.worst], [ids[at] for at in found.worst], "few")
    caption(ax, found.verdict, report_data.sample.note)
    return ax


def sources(
    model: Any,
    X: Any,
    components: Any = None,
    *,
    start: int = 0,
    length: int = TRACE_LENGTH,
    rate: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A stretch of a recording's sources, one above another, each scaled to its own peak.

    Parameters
    ----------
    model : a fitted `FastICA`, or any model whose scores run in time
    X : array-like, sparse matrix, dataframe or Source of shape (n_samples, n_features)
    components : names or numbers, default the first 40
    start, length : int, default 0 and 2,000
        The rows to show.
    rate : float, optional
        Rows per second, for an axis in seconds.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    if rate is not None and not rate > 0:
        raise InputError(f"rate must be above 0, not {rate!r}.")
    with budget_of(X):
        report_data = ReportData.of(model, X)
        places = report_data.components.places(components, MOST_TRACES)
        curves = Traces.of(report_data, places, start, length).curves
    ax, levels = axes(ax, (9, max(3.2, 1 + 0.26 * len(places)))), -np.arange(len(places))
    times = (start + np.arange(curves.shape[1])) / (rate or 1)
    ax.plot(times, 0.55 * curves.T + levels, color=BLUE, linewidth=0.6)
    ax.set_yticks(levels, [report_data.components.titles[at] for at in places], fontsize=9)
    ax.set(xlabel="Seconds" if rate else "Row index", xmargin=0, ylim=(levels[-1] - 0.7, 0.7))
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)
    return ax
