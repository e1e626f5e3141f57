"""The curve over two predictors: the kind ``contour``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin.display.plots import marks, style
from bayeslin.display.plots.given import Shown
from bayeslin.display.plots.legends import add_legend_below
from bayeslin.display.plots.options import range_for_each
from bayeslin.display.plots.scaling import check_log
from bayeslin.display.plots.sketch import Sketch
from bayeslin.display.plots.smooths import surfaces
from bayeslin.display.plots.transect import Transect, column_count
from bayeslin.display.plots.view import View
from bayeslin.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslin.results.fit import Results

_GRID_POINTS = 61
_MOST_MARKED = 5_000  # rows, past which their marks would hide the map


def plot_contour(
    fit: Results,
    ax: Axes,
    view: View,
    *,
    x: str | None = None,
    y: str | None = None,
    show: str = "mean",
    limits: Any = None,
    colorbar: bool = True,
) -> None:
    """A map of the curve over two numeric predictors, with a dot at each fitted row.

    Args:
        x, y: The predictors on the horizontal and vertical axes; by default a surface's, or else
            the first two.
        show: "mean" for the curve, or "sd" for its uncertainty.
        limits: ``(low, high)`` for both axes, or one such pair for each.
        colorbar: Whether to draw the colour scale.
    """
    if not isinstance(show, str) or show not in ("mean", "sd"):
        raise InputError(f"plot: show is {show!r}. Choose 'mean' or 'sd'.")
    sketch, shown = Sketch.of(fit, view.scale), view.given.rows_at_hand(fit)
    wanted, (x_limits, y_limits) = check_log(view.log), range_for_each(limits)
    across, up = _choose_axes(fit, x, y)
    across, up = across.within(x_limits, shown, wanted.x), up.within(y_limits, shown, wanted.y)
    x_ends, y_ends = across.grid(x_limits)[[0, -1]], up.grid(y_limits)[[0, -1]]
    grids = np.meshgrid(
        across.scale.spaced(x_ends[0], x_ends[1], _GRID_POINTS),
        up.scale.spaced(y_ends[0], y_ends[1], _GRID_POINTS),
    )
    others = across.reference([up.name])
    rows = up.placed(across.rows(grids[0].ravel()), grids[1].ravel())
    heights = sketch.centre(others, rows) if show == "mean" else sketch.moments(others, rows)[1]
    heights = heights.reshape(grids[0].shape)
    if not np.isfinite(heights).any():
        raise InputError(
            f"plot: the data do not give the curve's {show} over {across.label} and {up.label}. "
            "Add rows in which they vary apart, or choose others with x= and y=."
        )

    where = across.coordinates(grids[0]), up.coordinates(grids[1])
    label = view.labels(sketch.name)
    if show == "sd":
        label = f"sd of the curve of {label}"
    names = [view.labels(across.label), view.labels(up.label)]
    marks.paint(ax, names, where, heights, label if colorbar else None, floor=None)
    across.scale.apply(ax, "x")
    up.scale.apply(ax, "y")
    if np.nanmin(heights) < np.nanmax(heights):
        drawn = ax.contour(*where, heights, colors=style.INK, linewidths=0.7, linestyles="solid")
        ax.clabel(drawn, fontsize="x-small")
    if shown is not None:
        _mark_rows(ax, shown, across, up)
        if view.legend:
            add_legend_below(ax)
    ax.set_xlim(*across.coordinates(x_ends))
    ax.set_ylim(*up.coordinates(y_ends))
    marks.set_ticks(ax, across)
    if column_count(fit) > 2:
        style.add_note(ax, "; ".join(others.caveats()))


def _mark_rows(ax: Axes, shown: Shown, across: Transect, up: Transect) -> None:
    columns, step = shown.observed.columns, len(shown.observed.response) // _MOST_MARKED + 1
    dots = (axis.coordinates(axis.positions(columns)[::step]) for axis in (across, up))
    size, label = (4, "data") if step == 1 else (1, f"data (1 row in {step:,})")
    ax.plot(*dots, ".", color=style.ORANGE, markersize=size, label=label)


def _choose_axes(fit: Results, x: str | None, y: str | None) -> tuple[Transect, Transect]:
    choices = Transect.numeric(fit)
    if len(choices) < 2:
        raise InputError(
            f"plot: the kind 'contour' needs two numeric predictors, and this fit has "
            f"{len(choices)}. Draw the kind 'fit' or 'levels'."
        )
    for option, name in (("x", x), ("y", y)):
        if name is not None and (not isinstance(name, str) or name not in choices or x == y):
            raise InputError(
                f"plot: {option} is {name!r}. For x and y, choose two different numeric "
                f"predictors out of {style.shorten(', '.join(choices), 200)}."
            )
    pairs = [pair for pair in surfaces(fit) if {x, y} <= {None, *pair}]
    spare = (name for name in dict.fromkeys([*sum(pairs, ()), *choices]) if name not in (x, y))
    return choices[x or next(spare)], choices[y or next(spare)]
