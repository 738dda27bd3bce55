"""Charts of the variables."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Circle, FancyArrowPatch

from eigenlens.analysis.inputs import model_of
from eigenlens.arrays import Array
from eigenlens.charts.colours import DIVERGING, FEW, GREY, INK, palette_for
from eigenlens.charts.components import Components
from eigenlens.charts.planes import N_ARROWS, longest, selection
from eigenlens.charts.report_data import ReportData
from eigenlens.data.inputs.containers import budget_of
from eigenlens.errors import InputError
from eigenlens.plot.canvas import FAINT, axes, caption, crosshairs, legend, plain
from eigenlens.plot.labels import Annotations

_LINES = ("-", "--", "-.", ":")


def pair_of(parts: Components, components: Any, sizes: tuple[int, ...] = (2,)) -> list[int]:
    if len(parts) < 2:
        raise InputError("This chart takes two components, and the model has one. Fit more.")
    places = parts.places(components, 2)
    if len(set(places)) != len(places) or len(places) not in sizes:
        raise InputError(f"components must name {' or '.join(map(str, sizes))} different ones.")
    return places


def draw_arrows(ax: Axes, tips: Array, names: list[str]) -> None:
    for tip in tips.tolist():
        style = {"arrowstyle": "-|>", "mutation_scale": 9, "shrinkA": 0, "shrinkB": 0}
        ax.add_patch(FancyArrowPatch((0, 0), tip, color=INK, linewidth=0.9, zorder=3, **style))  # type: ignore[arg-type]
    ax.update_datalim(1.3 * tips)
    Annotations(ax, tips, names, "arrows")


def correlation_circle(
    model: Any,
    X: Any,
    components: Any = None,
    *,
    n_variables: int = N_ARROWS,
    variables: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Each variable's correlations with two components. One that they explain reaches the circle.

    Parameters
    ----------
    model : a fitted model
    X : array-like, sparse matrix, dataframe or Source of shape (n_samples, n_features)
    components : two names or numbers, default the first two
    n_variables : int, default=15
        The most arrows to draw, longest first.
    variables : sequence of str, optional
        Names for the columns.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    with budget_of(X):
        report_data = ReportData.of(model, X, variables=variables)
        parts = report_data.components
        pair, correlations = pair_of(parts, components), report_data.correlations
    chosen, ax = longest(correlations, pair, n_variables), axes(ax, (5.8, 5.8))
    crosshairs(ax)
    ax.add_patch(Circle((0, 0), 1, fill=False, color=FAINT, linewidth=0.8))
    draw_arrows(ax, correlations[pair].T[chosen], [parts.variables[at] for at in chosen])
    x, y = (f"Correlation with {parts.titles[at]}" for at in pair)
    ticks = np.linspace(-1, 1, 5)
    ax.set(xlabel=x, ylabel=y, xticks=ticks, yticks=ticks, aspect="equal")
    ax.set(xlim=(-1.35, 1.35), ylim=(-1.2, 1.2))
    caption(ax, selection(len(chosen), len(parts.variables)))
    return ax


def _bars(ax: Axes, parts: Components, places: list[int], chosen: Array) -> None:
    height, handles, palette = 0.8 / len(places), [], palette_for(len(places))
    for turn, at in enumerate(places):
        rows, colour = (
            np.arange(len(chosen)) - 0.4 + (turn + 0.5) * height,
            palette[turn % len(palette)],
        )
        handles.append(ax.barh(rows, parts.loadings[at, chosen], height, color=colour))
    ax.axvline(0, color=FAINT, linewidth=0.8)
    ax.set(xlabel=parts.loadings_title, ylim=(len(chosen) - 0.5, -0.5))
    legend(ax, handles, [parts.titles[at] for at in places])


def _heat_map(ax: Axes, parts: Components, places: list[int], chosen: Array) -> None:
    cells = parts.loadings[places][:, chosen].T
    peak, colours = np.abs(cells).max(), LinearSegmentedColormap.from_list("signed", DIVERGING)
    image = ax.imshow(cells, colours, aspect="auto", vmin=-peak, vmax=peak, interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label=parts.loadings_title).outline.set_visible(False)
    titles = [parts.titles[at].replace(" (", "\n").removesuffix(")") for at in places]
    ax.set_xticks(range(len(places)), titles, fontsize=9 if len(places) <= 8 else 7)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    digits = max(0, 2 - int(np.floor(np.log10(peak * 0.999) + 1)))
    for (row, column), value in (
        np.ndenumerate(cells) if len(places) <= 8 and 1e-3 < peak < 1e5 else ()
    ):
        colour = "white" if abs(value) > 0.8 * peak else INK
        ax.text(column, row, f"{value:z.{digits}f}", ha="center", va="center", size=8, c=colour)


def _spectra(ax: Axes, parts: Components, places: list[int]) -> None:
    axis, handles = parts.along(), []
    ax.axhline(0, color=GREY, linewidth=0.8)
    for turn, at in enumerate(places):
        style = {"color": FEW[turn % len(FEW)], "linestyle": _LINES[turn % len(_LINES)]}
        handles += ax.plot(axis.positions, parts.patterns[at, axis.columns], lw=1.2, **style)  # type: ignore[arg-type]
    ax.set(xlabel=plain(axis.title), ylabel=parts.patterns_title, xmargin=0)
    legend(ax, handles, [parts.titles[at] for at in places])
    caption(ax, axis.note)


def loadings(
    model: Any,
    components: Any = None,
    *,
    kind: Literal["bars", "heatmap", "spectra"] | None = None,
    n_variables: int = 25,
    variables: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """How much each variable has to do with each component.

    Parameters
    ----------
    model : a fitted model
    components : names or numbers, optional
        The default is the first three, or the first eight in a heat map.
    kind : {"bars", "heatmap", "spectra"}, optional
        The default is spectra where the components are smooth curves, and otherwise bars. Spectra
        are drawn at length 1, so that later components show too.
    n_variables : int, default=25
        The most variables in bars or a heat map. The components take turns to choose them.
    variables : sequence of str, optional
        Names for the columns.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    parts = Components.of(model_of(model), variables=variables)
    if kind not in (None, "bars", "heatmap", "spectra"):
        raise InputError(f"kind must be 'bars', 'heatmap' or 'spectra', not {kind!r}.")
    places = parts.places(components, 8 if kind == "heatmap" else 3)
    if kind == "spectra" or (kind is None and parts.axis):
        _spectra(ax := axes(ax, (8, 4.2)), parts, places)
        return ax
    chosen = parts.heaviest(places, n_variables)
    ax = axes(ax, (7.2, max(3.2, 1.2 + 0.26 * len(chosen))))
    (_heat_map if kind == "heatmap" else _bars)(ax, parts, places, chosen)
    ax.set_yticks(range(len(chosen)), [plain(parts.variables[at]) for at in chosen], fontsize=9)
    caption(ax, selection(len(chosen), len(parts.variables)))
    return ax
