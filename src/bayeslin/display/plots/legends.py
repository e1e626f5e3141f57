"""Legends that cover no data."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin.display.plots import style
from bayeslin.display.plots.scaling import stretched

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LOOK: dict[str, Any] = {"frameon": False, "fontsize": "small", "title_fontsize": "small"}
# In sizes of the type: a row with its spacing, the legend's padding, and a handle with its gaps.
_ROW, _PADDING, _HANDLE = 1.5, 1.0, 3.2
_WIDENING = 1.15  # of the axes, by the layout that comes after the legend is made
_MOST_HEIGHT = 0.6  # of the axes; the data must keep the rest
_THICKEST_LINE = 6  # points; the bar of a band is wider than a row is high
_UNDER_TICKS = 16  # points from the axes down to the line of the horizontal label


def add_legend(ax: Axes) -> None:
    """List all that has a label, the last drawn first."""
    handles, names = ax.get_legend_handles_labels()
    add_legend_of(ax, handles[::-1], names[::-1], most_columns=2 if len(names) <= 4 else 4)


def add_legend_of(
    ax: Axes, handles: list[Any], names: list[str], *, title: str = "", most_columns: int = 4
) -> None:
    """Put a legend in room made above the data, since they may leave no corner free."""
    size, (width, height) = style.small_type(), style.size_in_points(ax)
    columns = min(most_columns, len(names))
    while columns > 1 and size * _width(names, columns) > _WIDENING * width:
        columns -= 1
    rows = math.ceil(len(names) / columns) + bool(title)
    share = min(size * (_ROW * rows + _PADDING) / height, _MOST_HEIGHT)
    ax.set_ylim(*stretched(ax.yaxis, ax.get_ylim(), 0, share / (1 - share)), auto=None)

    # Matplotlib would drop a name that begins with an underscore, so the names are set afterwards.
    layout: dict[str, Any] = {"ncols": columns, "columnspacing": 1, "handlelength": 1.4}
    legend = ax.legend(handles, ["name"] * len(names), loc="upper center", **layout, **_LOOK)
    legend.set_title(title)
    for text, words in zip([legend.get_title(), *legend.get_texts()], [title, *names], strict=True):
        text.update({"text": words, **style.LITERAL})
    for line in legend.get_lines():
        line.set_linewidth(min(line.get_linewidth(), _THICKEST_LINE))


def _width(names: list[str], columns: int) -> float:
    """The rough width of a legend, in sizes of its type."""
    lengths = np.array_split([len(name) for name in names], columns)
    return float(sum(_HANDLE + style.LETTER_WIDTH * each.max() for each in lengths))


def add_legend_below(ax: Axes) -> None:
    """Put a short legend under the left corner, for a map that fills its axes."""
    from matplotlib.transforms import ScaledTranslation

    lowered = ax.transAxes + ScaledTranslation(0, -_UNDER_TICKS / 72, ax.figure.dpi_scale_trans)
    place: dict[str, Any] = {"bbox_to_anchor": (0, 0), "bbox_transform": lowered}
    tight: dict[str, Any] = {"borderaxespad": 0, "handlelength": 0.6, "handletextpad": 0.4}
    ax.legend(loc="upper left", markerscale=1.5, **place, **tight, **_LOOK)


def add_legend_beside(ax: Axes) -> None:
    """Put a legend to the right, for a vertical axis whose range is fixed."""
    legend = ax.legend(loc="upper left", bbox_to_anchor=(1, 1), **_LOOK)
    for text in legend.get_texts():
        text.update(style.LITERAL)
