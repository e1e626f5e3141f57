"""What one predictor adds to the response: the kind ``effect``."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin.arrays import Array, dense
from bayeslin.display.plots import marks, style
from bayeslin.display.plots.bands import band
from bayeslin.display.plots.inside import model_of
from bayeslin.display.plots.options import check_level
from bayeslin.display.plots.scaling import Scale, check_log
from bayeslin.display.plots.scene import Scene
from bayeslin.display.plots.sketch import Sketch
from bayeslin.display.plots.smooths import smoothed
from bayeslin.display.plots.transect import Transect
from bayeslin.display.plots.view import View
from bayeslin.inference.posterior.projection import Projection
from bayeslin.results.arguments import generator
from bayeslin.results.estimate import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslin.results.fit import Results

# 5,000 draws place the ends of a 95% band to 0.04 sd, about the width of a line.
_BATCHES, _DRAWS_PER_BATCH = 5, 1_000


def plot_effect(
    fit: Results,
    ax: Axes,
    view: View,
    *,
    x: str | None = None,
    limits: Any = None,
    level: float = 0.95,
    seed: int = 0,
) -> None:
    """The curve along `x` less its mean over the range, a central band, and partial residuals.

    The band is that of the difference, so it leaves out the uncertainty of the overall level. With
    a category, a trend or a shape it comes from draws. `x` is by default the smooth's predictor.
    `limits` moves the window, and not the range over which the mean is taken.
    """
    level, sketch = check_level(level), Sketch.additive(fit, view.scale, "effects")
    check_log(view.log, "x")
    transect = Transect.along(fit, next(iter(smoothed(fit)), None) if x is None else x)
    scene = Scene.set(ax, sketch, transect, view, limits)
    transect = scene.transect
    grid = transect.grid(limits)
    whole = replace(transect, scale=Scale()).grid(None if fit.rows_used else limits)
    baseline = float(sketch.centre(scene.others, transect.rows(whole)).mean())
    effect = sketch.centre(scene.others, transect.rows(grid)) - baseline

    where, label = transect.coordinates(grid), f"{100 * level:g}% for effect"
    ends = _band(scene, grid, whole, level, seed)
    marks.draw_band(ax, transect, where, ends, 12, color=style.MID_BLUE, label=label)
    marks.draw_centre(ax, transect, where, effect, linewidth=1.8, label="effect")
    ax.axhline(0, **style.DOTTED, zorder=1.5)
    replace(scene, log_y=False).finish(effect, baseline)
    ax.set_ylabel(f"effect on {view.labels(sketch.name)}", **style.LITERAL)


def _band(scene: Scene, grid: Array, whole: Array, level: float, seed: int) -> Array:
    """Central intervals of the curve at the `grid` less its mean over the `whole` range."""
    count, rng = len(grid), generator(seed)
    curve = scene.sketch.projection(scene.others, scene.transect.rows(np.append(grid, whole)))
    # A trend in another predictor adds the same to every row, and so cancels.
    is_timed = scene.transect.name in model_of(scene.sketch.fit).trends
    bends = curve.noise is not None and (curve.noise.beyond or curve.noise.shapes or is_timed)
    is_plain = not bends and curve.offsets is None and not np.any(curve.absent)
    if not is_plain or not scene.transect.is_smooth:
        draws = np.vstack([curve.draw(_DRAWS_PER_BATCH, rng) for _ in range(_BATCHES)])
        effects = draws[:, :count] - draws[:, count:].mean(axis=1, keepdims=True)
        return np.quantile(effects, [(1 - level) / 2, (1 + level) / 2], axis=0)
    mean = np.ravel(curve.rows(slice(count, curve.size)).mean(axis=0))

    def ask(table: dict[str, Any]) -> Estimate:
        rows = dense(table["rows"]) - mean
        return Estimate(Projection(curve.posterior, rows.__getitem__, len(rows)))

    return band(ask, {"rows": curve.rows(slice(0, count))}, level)
