"""Points, bands, ticks and heat maps, which several kinds of picture share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayeslin.arrays import Array
from bayeslin.display.plots import style
from bayeslin.display.plots.fonts import add_fallbacks
from bayeslin.display.plots.transect import Transect
from bayeslin.formatting.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes


# Beyond these numbers of rows, error bars and then points merge into a blot.
_MOST_ERROR_BARS = 1_000
_MOST_POINTS = 5_000
_MOST_TICKS = 40
_LEAST_AREA = 9.0  # of the lightest row's point, in points squared
_MOST_AREA_RATIO = 6.0  # of the heaviest row's point to the lightest's
_OFF_THE_PAGE = 100  # times the greatest finite height


def draw_band(
    ax: Axes, transect: Transect, where: Any, ends: Any, bar_width: float, **look: Any
) -> None:
    """Shade between the lower and upper ends, or give each level of a category a bar."""
    if transect.kind == "category":
        ax.vlines(where, *ends, linewidth=bar_width, zorder=1, **look)
    else:
        shade(ax, where, ends, **({"zorder": 1} | look))


def shade(ax: Axes, where: Any, ends: Any, **look: Any) -> None:
    """Fill between the lower and upper ends. An infinite one runs off the picture."""
    ends = np.asarray(ends)
    is_finite = np.isfinite(ends)
    ax.fill_between(where, *np.where(np.isinf(ends), np.nan, ends), linewidth=0, **look)
    if (is_open := np.isinf(ends).any(axis=0)).any() and is_finite.any():
        far, limits = _OFF_THE_PAGE * np.abs(ends[is_finite]).max(), ax.dataLim.frozen()
        beside = np.convolve(is_open, np.ones(3))[1:-1] > 0
        look |= {"label": None, "linewidth": 0}
        lower, upper = np.clip(ends, -far, far)
        ax.fill_between(where, lower, upper, where=beside.tolist(), **look)
        ax.dataLim.set(limits)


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
        ax.set_xlim(-0.5, len(transect.levels) - 0.5)
    if transect.kind == "date":
        date_ticks(ax)


def date_ticks(ax: Axes) -> None:
    """Give the horizontal axis a calendar."""
    from matplotlib.dates import ConciseDateFormatter

    formatter = ConciseDateFormatter(ax.xaxis.get_major_locator())  # type: ignore[no-untyped-call]
    ax.xaxis.set_major_formatter(formatter)


def jittered(positions: Array) -> Array:
    """The levels of a category, spread a little so that their rows can be told apart."""
    return positions + np.random.default_rng(0).uniform(-0.15, 0.15, len(positions))


def draw_points(
    ax: Axes,
    where: NDArray[Any],
    heights: Array,
    bars: Array | None,
    weights: Array | None,
    label: str,
) -> None:
    """Points with their error bars or weights or, if there are too many, their density.

    The `bars` are (2, rows), and reach down and up. The axes must have their scales by now.
    """
    count = len(where)
    if count > _MOST_POINTS:
        _draw_row_density(ax, where, heights, label)
        return

    area = float(np.clip(160 / np.sqrt(count), 3, 22))
    look: dict[str, Any] = {"color": style.INK, "alpha": min(1, 12 / np.sqrt(count)), "zorder": 3}
    if bars is not None and count <= _MOST_ERROR_BARS:
        look |= {"markersize": np.sqrt(area), "markeredgewidth": 0, "elinewidth": 0.8}
        ax.errorbar(where, heights, bars, fmt="o", label=f"{label} ± 1 sd", **look)
    elif (areas := weighted_areas(area, weights)) is not None:
        ax.scatter(where, heights, areas, linewidths=0, label=f"{label}, sized by weight", **look)
    else:
        ax.scatter(where, heights, area, linewidths=0, label=label, **look)


def weighted_areas(area: float, weights: Array | None) -> Array | None:
    """Each point's area in place of the usual `area`, or None unless the weights differ.

    They are in proportion to the weights if that leaves all in sight, or else to a power below 1.
    """
    if weights is None or not len(weights) or not np.ptp(weights):
        return None
    ratios = weights / weights.min()
    power = min(1.0, np.log(_MOST_AREA_RATIO) / np.log(ratios.max()))
    return np.asarray(max(area / 2, _LEAST_AREA) * ratios**power)


def _edges(axis: Any, values: Array, count: int) -> Array:
    """The edges of `count` cells that are equally wide on the page."""
    transform = axis.get_transform()
    even = np.histogram_bin_edges(transform.transform(values), count)
    edges: Array = transform.inverted().transform(even)
    edges[[0, -1]] = values.min(initial=edges[0]), values.max(initial=edges[-1])
    return edges


def _draw_row_density(ax: Axes, where: NDArray[Any], heights: Array, label: str) -> None:
    """Shade cells by their count of rows, in a translucent ink that lets the bands through."""
    from matplotlib.colors import LinearSegmentedColormap, PowerNorm

    is_finite = np.isfinite(heights)
    places = where[is_finite].astype(np.float64), heights[is_finite]
    edges = _edges(ax.xaxis, places[0], 120), _edges(ax.yaxis, places[1], 90)
    counts, across, up = np.histogram2d(*places, bins=edges)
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


def paint(
    ax: Axes, names: list[str], where: Any, heights: Array, label: str | None, floor: Any = 0
) -> None:
    """Shade heights at two arrays of coordinates, from white at `floor` or at the lowest.

    The `names` are those of the axes. A colour scale is drawn if it has a `label`.
    """
    from matplotlib.colors import LinearSegmentedColormap

    shades = LinearSegmentedColormap.from_list("heat", ["white", style.MID_BLUE, style.BLUE])
    mesh = ax.pcolormesh(
        where[0],
        where[1],
        heights,
        shading="gouraud",
        cmap=shades,
        vmin=floor,
        vmax=None if floor is None else float(heights.max()) or 1.0,
        rasterized=True,
    )
    style.label_axes(ax, *names)
    ax.spines[:].set_visible(True)
    if all(each.dtype.kind == "f" for each in where):  # a calendar chooses its own ticks
        ax.locator_params(nbins=5)
    if label is not None:
        bar = ax.figure.colorbar(mesh, ax=ax)
        bar.set_label(printable(label), **style.LITERAL)
        add_fallbacks(bar.ax)
