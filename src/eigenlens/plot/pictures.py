"""Components as pictures, and rows beside their reconstructions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from eigenlens.analysis.inputs import model_of
from eigenlens.arrays import Array
from eigenlens.charts import gallery as galleries
from eigenlens.charts.colours import FEW, GREY, INK
from eigenlens.charts.components import Components
from eigenlens.charts.reconstructions import Reconstructions, examples, stops
from eigenlens.charts.report_data import ReportData
from eigenlens.charts.row_labels import ShownRows
from eigenlens.data.inputs.containers import budget_of
from eigenlens.errors import InputError
from eigenlens.plot.canvas import axes, caption, legend, plain

_ACROSS, _INCHES, _GUTTER = 6, 1.25, 1.06


def _paste(ax: Axes, picture: Array, left: float, top: float) -> None:
    """At width 1."""
    extent = left, left + 1, top + picture.shape[0] / picture.shape[1], top
    ax.imshow(galleries.opaque(picture), "gray", vmin=0, vmax=255, extent=extent)


def _sheet(ax: Axes | None, width: float, height: float) -> Axes:
    ax = axes(ax, (0.8 + _INCHES * width, 0.3 + _INCHES * min(height, 20)))
    ax.set(xlim=(0, width), ylim=(height, 0), xticks=[], yticks=[], autoscale_on=False)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax


def draw_gallery(parts: Components, places: list[int], ax: Axes | None) -> Axes:
    pictures = galleries.gallery(parts, places)
    shape, across = pictures[0][1].shape, min(_ACROSS, len(pictures))
    step = shape[0] / shape[1] + 0.24
    ax = _sheet(ax, across * _GUTTER, step * math.ceil(len(pictures) / across))
    for at, (title, picture) in enumerate(pictures):
        left, top = at % across * _GUTTER, at // across * step + 0.2
        _paste(ax, picture, left, top)
        ax.text(left + 0.5, top - 0.03, title, ha="center", va="bottom", fontsize=8.5)
    return ax


def gallery(
    model: Any, components: Any = None, *, shape: Any = None, ax: Axes | None = None
) -> Axes:
    """The mean and the components as pictures. Middle grey is a weight of 0.

    Parameters
    ----------
    model : a fitted model
    components : names or numbers, default the first 23
    shape : tuple of int, optional
        A picture's height and width, and any channels. A model of images that were read knows it.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    parts = Components.of(model_of(model), shape)
    return draw_gallery(parts, parts.places(components, galleries.MOST_PICTURES), ax)


def _picture_grid(found: Reconstructions, counts: Sequence[int], ax: Axes | None) -> Axes:
    lines = [found.pictures(rows) for rows in (found.originals, *map(found.at, counts))]
    step = lines[0].shape[1] / lines[0].shape[2] + _GUTTER - 1
    ax = _sheet(ax, len(lines[0]) * _GUTTER, len(lines) * step)
    for row, line in enumerate(lines):
        for column, picture in enumerate(line):
            _paste(ax, picture, column * _GUTTER, row * step)
    names = ["Original", *(f"k = {count:,}" for count in counts)]
    ax.set_yticks((np.arange(len(lines)) + 0.5) * step, names)
    return ax


def _profiles(found: Reconstructions, counts: Sequence[int], name: str, ax: Axes | None) -> Axes:
    ax, parts, curve = axes(ax, (8.4, 4.6)), found.report_data.own, found.positions is not None
    x = np.arange(len(found.columns)) if found.positions is None else found.positions
    ax.axhline(0, color=GREY, linewidth=0.8)
    handles = ax.plot(x, found.profiles(found.originals)[0], "-" if curve else "o-", c=INK, lw=2)
    names = ["Original"]
    for turn, count in enumerate(counts):
        rebuilt, colour = found.at(count), FEW[turn % len(FEW)]
        handles += ax.plot(x, found.profiles(rebuilt)[0], "-" if curve else ".--", c=colour, lw=1.1)
        names.append(f"k = {count:,}, error {found.errors(rebuilt)[0]:.3g}")
    if parts.axis is None:
        labels = [plain(parts.variables[at]) for at in found.columns]
        ax.set_xticks(x, labels, rotation=45, ha="right", rotation_mode="anchor", fontsize=8)
    else:
        ax.set(xlabel=plain(parts.axis.title), xmargin=0)
    ax.set_ylabel(found.profile_title)
    legend(ax, list(handles), names, name)
    caption(ax, "The error is the root mean square over the row's cells.")
    return ax


def _whole_numbers(name: str, given: Any, least: int, most: int) -> Array:
    values = np.atleast_1d(given)
    usable = values.dtype.kind in "iu" and values.ndim == 1 and len(values)
    if not (usable and least <= values.min() and values.max() <= most):
        raise InputError(f"{name} takes whole numbers from {least} to {most:,}, not {given!r:.60}.")
    return values


def reconstructions(
    model: Any,
    X: Any,
    counts: Any = None,
    *,
    rows: Any = None,
    shape: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Originals beside what their first few scores rebuild: several pictures, or one row's profile.

    Parameters
    ----------
    model : a fitted model
    X : array-like, sparse matrix, dataframe or Source of shape (n_samples, n_features)
    counts : int or sequence of int, optional
        The numbers of components. The default is up to four, ending with all.
    rows : int or sequence of int, optional
        Positions in X. The default is six pictures, evenly spread, or the first row.
    shape : tuple of int, optional
        As for `gallery`.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    with budget_of(X):
        report_data = ReportData.of(model, X, shape=shape)
        parts, last = report_data.components, report_data.rows.profile.n_rows - 1
        if counts is None:
            counts = sorted({max(1, round(len(parts) ** power)) for power in (0, 0.5, 0.75, 1)})
        counts = _whole_numbers("counts", counts, stops(report_data)[0], len(parts)).tolist()
        if rows is None:
            rows = examples(report_data, _ACROSS if parts.picture else 1, 0)[0]
        found = Reconstructions.of(report_data, rows := _whole_numbers("rows", rows, 0, last))
    if parts.picture:
        return _picture_grid(found, counts, ax)
    if len(rows) > 1:
        raise InputError("A profile shows one row. If the rows are pictures, pass their shape.")
    return _profiles(found, counts, ShownRows.of(report_data).name(rows[0]), ax)
