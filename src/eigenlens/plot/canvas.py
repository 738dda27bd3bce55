"""What every chart shares: its Axes, and text that stays text."""

from __future__ import annotations

from typing import Any

from matplotlib.axes import Axes

from eigenlens.charts.colours import GREY
from eigenlens.charts.components import short

MARKERS = "os^Dv"
FAINT = "#57606a"


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.4), **options: Any) -> Axes:
    """The given Axes, or those of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="compressed").add_subplot(**options)
    if ax.name != "3d":
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain(name: str) -> str:
    """A user's name, which matplotlib would otherwise set as mathematics between dollar signs."""
    return short(name).replace("$", r"\$")


def crosshairs(ax: Axes) -> None:
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=0)
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=0)


def caption(ax: Axes, *sentences: str) -> None:
    """In small type above the chart, where a title may still stand over it."""
    ax.set_title(
        "\n".join(filter(None, sentences)), loc="left", fontsize=8, color=FAINT, parse_math=False
    )


def legend(ax: Axes, handles: list[Any], names: list[str], title: str = "") -> None:
    """Beside the chart. Names are passed in, since an artist's is dropped if it starts with _."""
    box = ax.legend(
        handles,
        ["."] * len(names),
        title=plain(title) or None,
        loc="upper left",
        bbox_to_anchor=(1.1 if ax.name == "3d" else 1.0, 1),
        frameon=False,
        fontsize=8 if len(names) > 12 else 9,
        ncols=1 + (len(names) - 1) // 21,
        alignment="left",
        handletextpad=0.4,
        columnspacing=0.8,
    )
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set_text(plain(name))
