"""What one predictor adds to the response: the kind ``effect``."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayeslin.display.plots import curves, marks, style
from bayeslin.display.plots.bands import centre_of
from bayeslin.display.plots.given import Given
from bayeslin.display.plots.options import check_level
from bayeslin.display.plots.transect import Transect

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslin.results.estimate import Estimate
    from bayeslin.results.fit import Results

# 20,000 draws place the ends of a 95% band to 0.02 sd, about the width of a line.
_BATCHES, _DRAWS_PER_BATCH = 20, 1_000
# A fit with more coefficients than this gets fewer batches, since each draw costs more.
_MOST_COEFFICIENTS = 2_000


def smoothed(fit: Results) -> list[str]:
    """The predictors that are inside a smooth term."""
    insides = " ".join(term[7:] for term in fit.inclusion.index if term.startswith("smooth("))
    inside = named_in(fit, insides)
    return [name for name, each in fit.predictors.items() if name in inside and not each.levels]


def named_in(fit: Results, text: str) -> list[str]:
    """The predictors that some of a formula names, in its order."""
    found = {
        name: match.start()
        for name in fit.predictors
        if (match := re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.(=])", text))
    }
    return sorted(found, key=found.__getitem__)


def plot_effect(
    fit: Results,
    ax: Axes,
    given: Given,
    *,
    x: str | None = None,
    limits: Any = None,
    level: float = 0.95,
    seed: int = 0,
    legend: bool = True,
) -> None:
    """The curve along `x` less its mean over the range, a central band, and partial residuals.

    The band comes from joint draws of that difference, so it leaves out the uncertainty of the
    overall level. `x` is by default the smooth's predictor. The other options are those of
    `plot_fit`; `limits` moves the window, and not the range over which the mean is taken.
    """
    level = check_level(level)
    transect = Transect.along(fit, next(iter(smoothed(fit)), None) if x is None else x)
    grid = transect.grid(limits)
    whole = transect.grid(None) if limits is not None and fit.rows_used else grid
    positions = grid if whole is grid else np.append(grid, whole)
    curve = fit.curve(transect.rows(positions))
    centre = centre_of(curve)
    baseline = float(centre[-len(whole) :].mean())
    draws = _draws(fit, curve, seed)
    effects = draws[:, : len(grid)] - draws[:, -len(whole) :].mean(axis=1, keepdims=True)
    ends = np.quantile(effects, [(1 - level) / 2, (1 + level) / 2], axis=0)

    where = transect.coordinates(grid)
    label = f"{100 * level:g}% for effect"
    marks.draw_band(ax, transect, where, ends, 12, color=style.MID_BLUE, label=label)
    effect = centre[: len(grid)] - baseline
    marks.draw_centre(ax, transect, where, effect, linewidth=1.8, label="effect")
    ax.axhline(0, color=style.GREY, linewidth=0.8, linestyle=":", zorder=1.5)
    observed = given.rows_at_hand(fit)
    curves.finish(ax, transect, grid, observed, limits, legend, baseline)
    ax.set_ylabel(f"effect on {fit.response}", **style.LITERAL)


def _draws(fit: Results, curve: Estimate, seed: int) -> NDArray[np.float64]:
    rng = np.random.default_rng(seed)
    batches = _BATCHES * _MOST_COEFFICIENTS // max(len(fit.coefficient_means()), _MOST_COEFFICIENTS)
    return np.vstack([curve.draw(_DRAWS_PER_BATCH, rng) for _ in range(max(batches, 2))])
