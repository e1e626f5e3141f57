"""The curve over two predictors: the kind ``contour``."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin.display.plots import effects, marks, style
from bayeslin.display.plots.given import Given
from bayeslin.display.plots.heat_maps import paint
from bayeslin.display.plots.labels import Labels
from bayeslin.display.plots.scaling import check_log
from bayeslin.display.plots.sketch import Sketch
from bayeslin.display.plots.transect import Transect, column_count
from bayeslin.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslin.results.fit import Results

_GRID_POINTS = 61
_MOST_MARKED = 5_000  # rows, past which their marks would hide the map
_SHARE = " share of "


def surfaces(fit: Results) -> list[tuple[str, str]]:
    """The two predictors of each smooth surface."""
    if all(len(effects.named_in(fit, term)) < 2 for term in effects.smooth_terms(fit)):
        return []
    pairs = []
    for name in fit.table("scales")["name"]:
        term, found, _ = name.rpartition(_SHARE)
        inside = [each for each in effects.named_in(fit, term) if each in _numeric(fit)]
        if found and len(inside) > 1:
            pairs.append((inside[0], inside[1]))
    return list(dict.fromkeys(pairs))


def plot_contour(
    fit: Results,
    ax: Axes,
    given: Given,
    *,
    x: str | None = None,
    y: str | None = None,
    show: str = "mean",
    limits: Any = None,
    log: str | None = None,
    scale: str | None = None,
    colorbar: bool = True,
    labels: Labels,
) -> None:
    """A map of the curve over two numeric predictors, with a dot at each fitted row.

    Args:
        x, y: The predictors on the horizontal and vertical axes; by default a surface's, or else
            the first two.
        show: "mean" for the curve, or "sd" for its uncertainty.
        limits: ``(low, high)`` for both axes, or one such pair for each.
        colorbar: Whether to draw the colour scale.

    The other options are those of `plot_fit`.
    """
    if not isinstance(show, str) or show not in ("mean", "sd"):
        raise InputError(f"plot: show is {show!r}. Choose 'mean' or 'sd'.")
    sketch, shown = Sketch.of(fit, scale), given.rows_at_hand(fit)
    nested = isinstance(limits, tuple | list | np.ndarray) and len(limits) == 2
    windows = limits if nested and np.ndim(limits[0]) else (limits, limits)
    each = zip(_choose_axes(fit, x, y), windows, check_log(log), strict=True)
    axes = across, up = [axis.within(window, shown, wanted) for axis, window, wanted in each]
    ends = [axis.grid(window)[[0, -1]] for axis, window in zip(axes, windows, strict=True)]
    lines = (
        a.scale.spaced(own[0], own[1], _GRID_POINTS) for a, own in zip(axes, ends, strict=True)
    )
    grids, others = np.meshgrid(*lines), across.reference([up.name])
    rows = up.placed(across.rows(grids[0].ravel()), grids[1].ravel())
    heights = sketch.centre(others, rows) if show == "mean" else sketch.moments(others, rows)[1]
    heights = heights.reshape(grids[0].shape)
    if not np.isfinite(heights).any():
        raise InputError(
            f"plot: the data do not give the curve's {show} over {across.label} and {up.label}. "
            "Add rows in which they vary apart, or choose others with x= and y=."
        )

    where = [axis.coordinates(grid) for axis, grid in zip(axes, grids, strict=True)]
    label = ("" if show == "mean" else "sd of the curve of ") + labels(sketch.name)
    names = [labels(axis.label) for axis in axes]
    paint(ax, names, where, heights, label if colorbar else None, floor=None)
    across.scale.apply(ax, "x")
    up.scale.apply(ax, "y")
    if np.nanmin(heights) < np.nanmax(heights):
        drawn = ax.contour(*where, heights, colors=style.INK, linewidths=0.7, linestyles="solid")
        ax.clabel(drawn, fontsize="x-small")
    if shown is not None:
        observed = shown.observed
        step = len(observed.response) // _MOST_MARKED + 1
        dots = (axis.coordinates(axis.positions(observed.columns)[::step]) for axis in axes)
        ax.plot(*dots, ".", color=style.ORANGE, markersize=4 if step == 1 else 1, label="data")
    ax.set_xlim(*across.coordinates(ends[0]))
    ax.set_ylim(*up.coordinates(ends[1]))
    marks.set_ticks(ax, across)
    if column_count(fit) > 2:
        style.add_note(ax, "; ".join(others.caveats()))


def _numeric(fit: Results) -> dict[str, Transect]:
    lines = (replace(each, is_line=True) for each in Transect.every(fit).values())
    return {each.label: each for each in lines if each.is_smooth}


def _choose_axes(fit: Results, x: str | None, y: str | None) -> tuple[Transect, Transect]:
    choices = _numeric(fit)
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
