"""Points, bands, ticks and legends, which several kinds of picture share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayeslin.display.plots import style
from bayeslin.display.plots.transect import Transect

if TYPE_CHECKING:
    from matplotlib.axes import Axes


# Beyond these numbers of rows, error bars and then points merge into a blot.
_MOST_ERROR_BARS = 1_000
_MOST_POINTS = 5_000
_MOST_TICKS = 20
_LETTERS_ACROSS = 44


def draw_band(
    ax: Axes, transect: Transect, where: Any, ends: Any, bar_width: float, **look: Any
) -> None:
    """Shade between the lower and upper ends, or give each level of a category a bar."""
    lower, upper = ends
    if transect.kind == "category":
        ax.vlines(where, lower, upper, linewidth=bar_width, zorder=1, **look)
    else:
        ax.fill_between(where, lower, upper, linewidth=0, zorder=1, **look)


def draw_centre(ax: Axes, transect: Transect, where: Any, heights: Any, **look: Any) -> None:
    """A line, or a diamond at each level of a category."""
    line = "D" if transect.kind == "category" else "-"
    ax.plot(where, heights, line, color=style.BLUE, zorder=4, **look)


def set_ticks(ax: Axes, transect: Transect) -> None:
    """Name the levels of a category, or give dates a calendar."""
    if transect.kind == "category":
        indices = range(0, len(transect.levels), 1 + (len(transect.levels) - 1) // _MOST_TICKS)
        names = [style.shorten(transect.levels[index], 24) for index in indices]
        ax.set_xticks(indices, names, **style.LITERAL)
        if len(names) * (max(map(len, names)) + 1) > _LETTERS_ACROSS:
            for label in ax.get_xticklabels():
                label.set(rotation=45, ha="right", rotation_mode="anchor", fontsize="small")
        ax.set_xlim(-0.5, len(transect.levels) - 0.5)
    if transect.kind == "date":
        date_ticks(ax)


def date_ticks(ax: Axes) -> None:
    """Give the horizontal axis a calendar."""
    from matplotlib.dates import ConciseDateFormatter

    formatter = ConciseDateFormatter(ax.xaxis.get_major_locator())  # type: ignore[no-untyped-call]
    ax.xaxis.set_major_formatter(formatter)


def add_legend(ax: Axes) -> None:
    """Make room above the picture, since bands and data may leave no corner free."""
    bottom, top = ax.get_ylim()
    ax.set_ylim(bottom, top + 0.14 * (top - bottom), auto=None)
    look: dict[str, Any] = {"fontsize": "small", "columnspacing": 1, "handlelength": 1.4}
    legend = ax.legend(loc="upper center", ncols=2, frameon=False, reverse=True, **look)
    for line in legend.get_lines():
        line.set_linewidth(min(line.get_linewidth(), 6))


def jittered(positions: NDArray[np.float64]) -> NDArray[np.float64]:
    """The levels of a category, spread a little so that their rows can be told apart."""
    return positions + np.random.default_rng(0).uniform(-0.15, 0.15, len(positions))


def draw_points(
    ax: Axes,
    where: NDArray[Any],
    heights: NDArray[np.float64],
    bars: NDArray[np.float64] | None,
    weights: NDArray[np.float64] | None,
    label: str,
) -> None:
    """Points with their error bars or weights or, if there are too many, their density."""
    count = len(where)
    if count > _MOST_POINTS:
        _draw_row_density(ax, where, heights, label)
        return

    area = float(np.clip(160 / np.sqrt(count), 3, 22))
    look: dict[str, Any] = {"color": style.INK, "alpha": min(1, 12 / np.sqrt(count)), "zorder": 3}
    if bars is not None and count <= _MOST_ERROR_BARS:
        look |= {"markersize": np.sqrt(area), "markeredgewidth": 0, "elinewidth": 0.8}
        ax.errorbar(where, heights, bars, fmt="o", label=f"{label} ± 1 sd", **look)
    elif weights is not None and np.ptp(weights) > 0:
        areas = area * np.clip(weights, 0.15, 6)
        ax.scatter(where, heights, areas, linewidths=0, label=f"{label}, sized by weight", **look)
    else:
        ax.scatter(where, heights, area, linewidths=0, label=label, **look)


def _draw_row_density(
    ax: Axes, where: NDArray[Any], heights: NDArray[np.float64], label: str
) -> None:
    """Shade cells by their count of rows, in a translucent ink that lets the bands through."""
    from matplotlib.colors import LinearSegmentedColormap, PowerNorm

    counts, across, up = np.histogram2d(where.astype(np.float64), heights, bins=(120, 90))
    shades = LinearSegmentedColormap.from_list("rows", [(0, 0, 0, 0.07), (0, 0, 0, 0.55)])
    mesh = ax.pcolormesh(
        across.astype(where.dtype),
        up,
        np.ma.masked_where(counts.T == 0, counts.T),
        cmap=shades,
        norm=PowerNorm(0.7, vmin=0),
        rasterized=True,
        zorder=2,
    )
    mesh.sticky_edges.x.clear()
    mesh.sticky_edges.y.clear()
    # A legend cannot show a mesh, so an empty line stands in for it.
    ax.plot([], [], "s", color="0.6", label=f"{label} (density of {len(heights):,} rows)")
