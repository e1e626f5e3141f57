"""The response against one predictor: the kinds ``fit`` and ``draws``."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin.display.plots import marks, style
from bayeslin.display.plots.inside import scale_of
from bayeslin.display.plots.options import check_count, check_level
from bayeslin.display.plots.reference import Reading
from bayeslin.display.plots.scene import Scene
from bayeslin.display.plots.sketch import Sketch
from bayeslin.display.plots.transect import Transect
from bayeslin.display.plots.view import View
from bayeslin.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslin.results.fit import Results


def plot_fit(
    fit: Results,
    ax: Axes,
    view: View,
    *,
    x: str | None = None,
    limits: Any = None,
    level: float = 0.95,
) -> None:
    """The data, the curve, and central bands for the curve and for a new reading.

    Args:
        x: The predictor to draw along; ``"X[2]"`` names a column of a matrix. Any others are
            treated as by `means`, and the data are then shown as partial residuals.
        limits: The range of `x`, as ``(low, high)``.
        level: The probability within each band.

    A single number as `sigma` is the error bar of a new reading. After per-row error bars the
    default is their median, and that band is left out if the rows are not at hand.
    """
    level, sketch = check_level(level), Sketch.of(fit, view.scale)
    transect = Transect.along(fit, x)
    sigma = None if np.ndim(view.given.sigma) else view.given.sigma
    if sigma is not None:
        view = replace(view, given=replace(view.given, sigma=None))
    scene = Scene.set(ax, sketch, transect, view, limits)
    transect, others = scene.transect, scene.others
    grid = transect.grid(limits, fine=True)
    rows, where = transect.rows(grid), transect.coordinates(grid)

    room = min(1, 10 / len(grid))  # the bars of many levels must not overlap
    bands: list[tuple[Reading | None, str, str, int]] = [(None, "curve", style.MID_BLUE, 12)]
    if new := _new_reading(scene, rows, sigma):
        new_reading, name = new
        if others.left_out:
            name += " in a new group"
        bands.insert(0, (new_reading, name, style.PALE_BLUE, 22))
    for reading, name, colour, width in bands:
        ends = sketch.band(others, rows, level, transect.is_smooth, reading)
        label = f"{100 * level:g}% for {name}"
        marks.draw_band(ax, transect, where, ends, width * room, color=colour, label=label)
    look = {"linewidth": 1.8 if len(grid) < 1000 else 0.8, "markersize": max(6 * room**0.5, 1.5)}
    line = sketch.line(others, rows, transect.is_smooth)
    marks.draw_centre(ax, transect, where, line, label="curve", **look)
    scene.finish(line)


def plot_draws(
    fit: Results,
    ax: Axes,
    view: View,
    *,
    x: str | None = None,
    limits: Any = None,
    n: int = 20,
    seed: int = 0,
) -> None:
    """The data and `n` curves drawn from the posterior, or from the prior of an empty fit."""
    n, sketch = check_count(n), Sketch.of(fit, view.scale)
    transect = Transect.along(fit, x)
    scene = Scene.set(ax, sketch, transect, view, limits)
    transect = scene.transect
    grid = transect.grid(limits)
    draws = sketch.estimate(scene.others, transect.rows(grid)).draw(n, seed=seed)
    lines = ax.plot(
        transect.coordinates(grid),
        draws.T,
        "-" if transect.is_smooth else "_",
        color=style.BLUE,
        linewidth=0.9,
        markersize=min(24, 200 / len(grid)),
        alpha=float(np.clip(2 / np.sqrt(n), 0.03, 0.9)),
        zorder=2.5,
    )
    source = "posterior" if fit.rows_used else "prior"
    lines[0].set_label(f"{n} {source} draw{'s' if n > 1 else ''}")
    scene.finish(draws.ravel())


def _new_reading(scene: Scene, rows: dict[str, Any], sigma: Any) -> tuple[Reading, str] | None:
    """A new reading, if one has a distribution, and what to call it."""
    if sigma is not None:
        scale_of(scene.sketch.fit, None, sigma)  # which refuses it where transforms are compared
        return Reading(sigma), "new reading"
    try:
        scene.sketch.projection(scene.others, rows, Reading())
    except InputError:  # it lacks an error bar; any other fault will come up again with the curve
        if scene.shown is None or scene.shown.observed.sigma is None:
            return None
        typical = float(np.median(scene.shown.observed.sigma))
        return Reading(typical), f"new reading (±{typical:.3g})"
    return Reading(), "new reading"
