"""Names beside points, placed so that none covers another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.text import Annotation, Text

from eigenlens.arrays import Array
from eigenlens.charts.colours import INK
from eigenlens.plot.canvas import FAINT, plain

# Where a name may go, best first: points from its mark, and degrees from the outward direction.
_GAPS, _TURNS = (3, 10, 19, 30, 44, 62, 84), (0, 30, -30, 60, -60, 90, -90, 135, -135, 180)
_COVERING = 25  # What it costs to cover a mark, in points of distance.
_ALONG_ARROW = np.linspace(0.05, 0.95, 24)[:, None, None]


class Annotations(Artist):
    """Lays its names out whenever the figure is drawn, since only then is its size settled."""

    def __init__(
        self, ax: Axes, marks: Array, names: Sequence[str], kind: Literal["arrows", "few", "crowd"]
    ) -> None:
        """The marks are the tips of arrows from the origin, which are kept clear; a few points; or
        a crowd of them, in which a name is left out unless it has room close by."""
        super().__init__()
        self._ax, self._marks, self._arrows = ax, marks, (arrows := kind == "arrows")
        self._most_cost = _COVERING if kind == "crowd" else np.inf
        line = {"arrowstyle": "-", "color": FAINT, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 2}
        self.texts: list[Annotation] = [
            ax.annotate(
                plain(name),
                mark,
                (0, 0),
                textcoords="offset points",
                ha="center",
                va="center",
                fontsize=8.5 if arrows else 7.5,
                color=INK if arrows else FAINT,
                arrowprops=line,
                bbox={
                    "facecolor": "white",
                    "alpha": (0.7 if arrows else 0),
                    "linewidth": 0,
                    "pad": 0.5,
                },
                in_layout=False,
                zorder=5,
            )
            for mark, name in zip(marks.tolist(), names, strict=True)
        ]
        self.set_zorder(4)
        self.set_in_layout(False)
        ax.add_artist(self)

    def draw(self, renderer: Any) -> None:
        ax, point = self._ax, renderer.points_to_pixels(1)
        tips, frame = ax.transData.transform(self._marks), ax.bbox.get_points()
        origin = ax.transData.transform([0, 0]) if self._arrows else frame.mean(axis=0)
        kept_clear = tips
        if self._arrows:
            kept_clear = np.vstack([tips, *(origin + _ALONG_ARROW * (tips - origin))])
        gaps, turns = (grid.ravel() for grid in np.meshgrid(_GAPS, _TURNS, indexing="ij"))
        centres, halves = np.empty((0, 2)), np.empty((0, 2))
        for text, tip in zip(self.texts, tips, strict=True):
            text.set_visible(True)
            half = np.array(Text.get_window_extent(text, renderer).size) / 2 + point
            angles = np.arctan2(*(tip - origin)[::-1]) + np.radians(turns)
            ways = np.column_stack([np.cos(angles), np.sin(angles)])
            to_edge = (half / np.maximum(np.abs(ways), 1e-9)).min(axis=1)
            places = tip + ways * (to_edge + gaps * point)[:, None]
            free = ((places - half >= frame[0]) & (places + half <= frame[1])).all(axis=1)
            free &= ~(np.abs(places[:, None] - centres) < half + halves).all(axis=2).any(axis=1)
            covered = (np.abs(places[:, None] - kept_clear) < half).all(axis=2).sum(axis=1)
            costs = np.where(free, gaps + np.abs(turns) / 12 + _COVERING * covered, np.inf)
            best = int(costs.argmin())
            free[best] &= costs[best] < self._most_cost
            text.set_visible(bool(free[best]))
            text.xyann = tuple((places[best] - tip) / point)
            assert text.arrow_patch is not None
            text.arrow_patch.set_visible(bool(gaps[best] > _GAPS[0]))
            if free[best]:
                centres, halves = np.vstack([centres, places[best]]), np.vstack([halves, half])
