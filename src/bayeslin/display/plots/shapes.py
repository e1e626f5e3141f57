"""A learned shape: the kinds ``unknowns`` and ``components``."""

from __future__ import annotations

from dataclasses import replace
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin.display.plots import marks, style
from bayeslin.display.plots.options import check_level
from bayeslin.display.plots.scaling import Scale, check_log
from bayeslin.display.plots.scene import Scene
from bayeslin.display.plots.sketch import Sketch
from bayeslin.display.plots.transect import Transect
from bayeslin.display.plots.view import View
from bayeslin.errors import InputError, unknown
from bayeslin.results.shaped.components import BASELINE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslin.results.fit import Results

MOST_UNKNOWNS = 18
_DRAWS = 40_000


def _check_shaped(fit: Results, kind: str) -> None:
    if not fit.unknowns:
        raise InputError(
            f"plot: the kind {kind!r} is for an equation, or a term such as peak(x), and the most "
            "probable model has none. Draw the kind 'coefficients' or 'effect'."
        )


def plot_unknown(
    fit: Results, ax: Axes, *, name: str | None = None, level: float = 0.95, log: str | None = None
) -> None:
    """The posterior of one unknown, with its median and central interval.

    One that is positive and spans decades has a log axis.
    """
    _check_shaped(fit, "unknowns")
    level, name = check_level(level), fit.unknowns[0] if name is None else name
    if name not in fit.unknowns:
        raise InputError("plot: " + unknown("unknown", name, fit.unknowns))
    draws = fit.draw(_DRAWS)[name].to_numpy()
    low, lower, median, upper, high = np.quantile(
        draws, [0.002, (1 - level) / 2, 0.5, (1 + level) / 2, 0.998]
    )
    reach = 2 * (upper - lower) or abs(median) * 1e-9 or 1.0
    across = Scale(is_log=bool(0 < 30 * low < high))
    if log is not None:
        across = Scale.suiting(np.array([low, high]), check_log(log, "x").x, name)
    across.apply(ax, "x")
    if not across.is_log:
        low, high = max(low, lower - reach), min(high, upper + reach)
        low, high = (low, high) if low < high else (median - reach, median + reach)
    edges = across.spaced(low, high, 33)
    heights = np.histogram(draws, edges)[0]
    ax.stairs(heights, edges, fill=True, color=style.PALE_BLUE)
    within = (edges[1:] > lower) & (edges[:-1] < upper)
    ax.stairs(heights * within, np.clip(edges, lower, upper), fill=True, color=style.MID_BLUE)
    ax.axvline(median, color=style.BLUE, linewidth=1.8)
    ax.set_yticks([])
    ax.spines["left"].set_visible(False)
    if not across.is_log:
        ax.locator_params("x", nbins=4)
    style.label_axes(ax, name, "")
    style.add_note(ax, f"median and {100 * level:g}% interval")


def plot_components(
    fit: Results,
    ax: Axes,
    view: View,
    *,
    x: str | None = None,
    limits: Any = None,
    level: float = 0.95,
) -> None:
    """The data, the curve, and each of its parts with a central band.

    The parts stand on the baseline, which is the sum of the ordinary terms. The other options are
    those of `plot_fit`.
    """
    _check_shaped(fit, "components")
    level, sketch = check_level(level), Sketch.of(fit, view.scale)
    transect = replace(Transect.along(fit, x), is_line=True)
    scene = Scene.set(ax, sketch, transect, view, limits)
    scene = replace(scene, others=replace(scene.others, averages=False))
    grid = scene.transect.grid(limits)
    rows, where = transect.rows(grid), transect.coordinates(grid)
    parts, floor = fit.components(rows), np.zeros(len(grid))
    if BASELINE in parts:
        floor = parts.pop(BASELINE).median
        look: dict[str, Any] = {"color": style.GREY, "linewidth": 1, "linestyle": "--"}
        ax.plot(where, sketch.undone(floor), label=BASELINE, **look)
    for (name, part), colour in zip(parts.items(), cycle(style.COLOURS[1:]), strict=False):
        ends = sketch.undone(floor + part.interval(level))
        marks.shade(ax, where, ends, color=colour, alpha=0.25)
        look = {"color": colour, "linewidth": 1.2, "zorder": 3.5}
        ax.plot(where, sketch.undone(floor + part.median), label=style.shorten(name, 32), **look)
    curve = sketch.line(scene.others, rows, transect.is_smooth)
    if len(parts) > 1:
        ax.plot(where, curve, color=style.BLUE, lw=1.8, zorder=4, label="curve")
    scene.finish(curve)
