"""Charts with a mark for each component, and the network's learning curve."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from eigenlens.analysis.inputs import model_of
from eigenlens.analysis.stability import Stability
from eigenlens.analysis.stability import stability as resample
from eigenlens.charts.colours import BLUE, GREY, INK, ORANGE, RED
from eigenlens.charts.components import Components
from eigenlens.charts.report_data import ReportData
from eigenlens.charts.summaries import Intervals, Scree, share_of
from eigenlens.data.inputs.containers import budget_of
from eigenlens.errors import InputError
from eigenlens.plot.canvas import axes, caption, plain

_MOST_BARS, _MOST_VARIABLES = 100, 25


def scree(
    model: Any, X: Any = None, *, threshold: float | None = None, ax: Axes | None = None
) -> Axes:
    """Each component's share of the variance, and the running total against a threshold.

    Parameters
    ----------
    model : a fitted model
    X : optional
        The training data. With it, the next few components are drawn too, in grey.
    threshold : float, optional
        A share of the variance. The default is the one that the model was asked for, or 0.9.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> import eigenlens as el
    >>> penguins = el.read("examples/penguins.csv")
    >>> model = el.ProbabilisticPCA(2, scale=True).fit(penguins)
    >>> el.plot.scree(model, penguins).figure.savefig(getfixture("tmp_path") / "scree.png")
    """
    with budget_of(X):
        parts = (
            Components.of(model_of(model))
            if X is None
            else ReportData.of(model, X, wide=True).components
        )
    if threshold is None:
        threshold = share_of(parts.model.options.n_components)
    found, ax = Scree.of(parts, threshold), axes(ax)
    few = len(found.shares) <= _MOST_BARS
    for span, colour, name in (
        (slice(found.kept), BLUE, "Share"),
        (slice(found.kept, None), GREY, "Left out"),
    ):
        if len(numbers := found.numbers[span]) and few:
            ax.bar(numbers, found.shares[span], color=colour, label=name)
        elif len(numbers):
            edges = np.append(numbers, numbers[-1] + 1) - 0.5
            ax.stairs(found.shares[span], edges, fill=True, color=colour, label=name)
    marker = "o" if len(found.shares) <= 30 else ""
    unit = found.top / 100
    ax.plot(
        found.numbers, unit * found.cumulative, color=INK, marker=marker, ms=4, label="Cumulative"
    )
    ax.axhline(unit * found.threshold, color=RED, linestyle="--", linewidth=1, label=found.label)
    ax.set(xlabel=parts.noun.capitalize(), ylabel="Share of the variance", ylim=(0, 103 * unit))
    ax.set_yticks(np.linspace(0, found.top, 6))
    if unit < 1:
        totals = ax.secondary_yaxis(
            "right", functions=(partial(np.multiply, 1 / unit), partial(np.multiply, unit))
        )
        totals.set_ylabel("Cumulative share")
        totals.yaxis.set_major_formatter("{x:g}%")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set_xlim(found.numbers[0] - 0.7, found.numbers[-1] + 0.7)
    ax.yaxis.set_major_formatter("{x:g}%")
    ax.legend(frameon=False, fontsize=9, loc="center right")
    return ax


def stability(model: Any, X: Any, component: Any = None, *, ax: Axes | None = None) -> Axes:
    """The bootstrap intervals of the components' variances, or of one component's loadings.

    Parameters
    ----------
    model : a fitted model of principal axes
    X : the training data, or what `eigenlens.stability` gave for it
    component : int or str, optional
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    parts = Components.of(model_of(model))
    place = None if component is None else parts.places(component, 1)[0]
    found = X if isinstance(X, Stability) else resample(model, X)
    if found.loadings.shape != parts.patterns.T.shape:
        raise InputError("That result of stability is of another model.")
    if place is not None:
        chosen, ax = parts.heaviest([place], _MOST_VARIABLES), axes(ax)
        tables = found.loadings, found.loadings_low, found.loadings_high
        middle, low, high = (table.values[chosen, place] for table in tables)
        ax.errorbar(middle, range(len(chosen)), None, [middle - low, high - middle], "o", c=BLUE)
        ax.set_yticks(range(len(chosen)), [plain(found.loadings.index[at]) for at in chosen])
        ax.axvline(0, color=GREY, linewidth=0.8)
        ax.set(xlabel=f"Loading on {parts.titles[place]}", ylim=(len(chosen) - 0.5, -0.5))
        grouped = any(place in group and len(group) > 1 for group in found.groups)
        doubt = "It cannot be told from a neighbour, so its loadings mean little alone."
        caption(ax, f"{found.eigenvalues.title}, by the bootstrap.", doubt if grouped else "")
        return ax
    shown, ax = Intervals.of(found), axes(ax)
    numbers = np.arange(1, len(shown.names) + 1)
    reach = [shown.variances - shown.low, shown.high - shown.variances]
    ax.errorbar(numbers, shown.variances, reach, fmt="o", color=BLUE, capsize=3, ms=4)
    for first, last in shown.groups:
        ax.axvspan(first + 0.6, last + 1.4, color=ORANGE, alpha=0.2, linewidth=0)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="Component", ylabel="Variance", ylim=0)
    ax.set_xlim(0.4, len(numbers) + 0.6)
    shading = "Shaded components cannot be told from their neighbours." if shown.groups else ""
    caption(ax, f"{found.eigenvalues.title}, by the bootstrap.", shading)
    return ax


def learning_curve(model: Any, *, ax: Axes | None = None) -> Axes:
    """The share of the variance that a network captured, as rows were presented to it.

    Parameters
    ----------
    model : a fitted `HebbianPCA`
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    share, curve = (fitted := model_of(model)).shares.sum(), fitted.learning_curve
    if curve is None:
        raise InputError(f"{type(model).__name__} has no learning curve, as a trained network has.")
    ax = axes(ax)
    ax.semilogx(curve[:, 0], 100 * curve[:, 1], color=BLUE, label="While learning")
    ax.axhline(
        100 * share, color=RED, linestyle="--", linewidth=1, label=f"In the end, {share:.1%}"
    )
    ax.set(xlabel="Rows presented", ylabel="Share of the variance captured", ylim=0)
    ax.yaxis.set_major_formatter(PercentFormatter())
    ax.legend(frameon=False, fontsize=9, loc="lower right")
    return ax
