"""The response against one predictor: the kinds ``fit`` and ``draws``."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayeslin.display.plots import marks, style
from bayeslin.display.plots.bands import band, centre_of, fitted_at
from bayeslin.display.plots.given import Given
from bayeslin.display.plots.options import check_count, check_level
from bayeslin.display.plots.transect import Transect
from bayeslin.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslin.results.estimate import Estimate
    from bayeslin.results.fit import Results
    from bayeslin.results.observed import Observed


def plot_fit(
    fit: Results,
    ax: Axes,
    given: Given,
    *,
    x: str | None = None,
    limits: Any = None,
    level: float = 0.95,
    legend: bool = True,
) -> None:
    """The data, the curve, and central bands for the curve and for a new reading.

    Args:
        x: The predictor to draw along; ``"X[2]"`` names a column of a matrix. Any others are
            held at their typical values, and the data are then shown as partial residuals.
        given: The fitted rows, for a fit that keeps none. Without them no data are shown.
        limits: The range of `x`, as ``(low, high)``.
        level: The probability within each band.
        legend: Whether to draw a legend.

    A single number as `sigma` is the error bar of a new reading. After per-row error bars the
    default is their median, and that band is left out if the rows are not at hand.
    """
    level = check_level(level)
    transect = Transect.along(fit, x)
    grid = transect.grid(limits, fine=True)
    rows, where = transect.rows(grid), transect.coordinates(grid)
    sigma = None if np.ndim(given.sigma) else given.sigma
    observed = (given if sigma is None else replace(given, sigma=None)).rows_at_hand(fit)
    curve = fit.curve(rows)
    reading, reading_name = _new_reading(fit, rows, sigma, observed)
    if transect.left_out:
        reading_name += " in a new group"

    room = min(1, 10 / len(grid))  # the bars of many levels must not overlap
    for ask, name, colour, width in (
        (reading, reading_name, style.PALE_BLUE, 22),
        (fit.curve, "curve", style.MID_BLUE, 12),
    ):
        if ask is None:
            continue
        ends = ask(rows).interval(level) if transect.kind == "category" else band(ask, rows, level)
        label = f"{100 * level:g}% for {name}"
        marks.draw_band(ax, transect, where, ends, width * room, color=colour, label=label)
    look = {"linewidth": 1.8 if len(grid) < 1000 else 0.8, "markersize": max(6 * room**0.5, 1.5)}
    marks.draw_centre(ax, transect, where, centre_of(curve), label="curve", **look)
    finish(ax, transect, grid, observed, limits, legend)


def plot_draws(
    fit: Results,
    ax: Axes,
    given: Given,
    *,
    x: str | None = None,
    limits: Any = None,
    n: int = 20,
    seed: int = 0,
    legend: bool = True,
) -> None:
    """The data and `n` curves drawn from the posterior, or from the prior of an empty fit.

    The other options are those of `plot_fit`.
    """
    n = check_count(n)
    transect = Transect.along(fit, x)
    grid = transect.grid(limits)
    observed = given.rows_at_hand(fit)
    draws = fit.curve(transect.rows(grid)).draw(n, seed=seed)
    lines = ax.plot(
        transect.coordinates(grid),
        draws.T,
        color=style.BLUE,
        linewidth=0.9,
        alpha=float(np.clip(2 / np.sqrt(n), 0.03, 0.9)),
        zorder=2.5,
    )
    source = "posterior" if fit.rows_used else "prior"
    lines[0].set_label(f"{n} {source} draw{'s' if n > 1 else ''}")
    finish(ax, transect, grid, observed, limits, legend)


def _new_reading(
    fit: Results, rows: dict[str, Any], sigma: Any, observed: Observed | None
) -> tuple[Callable[[Any], Estimate] | None, str]:
    """How to ask for a new reading, if one has a distribution, and what to call it."""
    if sigma is not None:
        return partial(fit.predict, sigma=sigma), "new reading"
    try:
        fit.predict(rows)
    except InputError:  # `curve` took these rows, so what is lacking is an error bar
        if observed is None or observed.sigma is None:
            return None, ""
        typical = float(np.median(observed.sigma))
        return partial(fit.predict, sigma=typical), f"new reading (±{typical:.3g})"
    return fit.predict, "new reading"


def finish(
    ax: Axes,
    transect: Transect,
    grid: NDArray[np.float64],
    observed: Observed | None,
    limits: Any,
    legend: bool,
    baseline: float | None = None,
) -> None:
    """Add the data, less any `baseline`, the labels and the legend."""
    if observed is not None:
        window = None if limits is None else (grid[0], grid[-1])
        _draw_rows(ax, transect, observed, window, baseline)
    style.label_axes(ax, transect.label, transect.fit.response)
    if limits is not None:
        ax.set_xlim(*transect.coordinates(grid[[0, -1]]))
    marks.set_ticks(ax, transect)
    if (
        transect.holds_others
        and np.isnan(transect.fit.curve(transect.rows(grid[:: max(len(grid) // 7, 1)])).mean).all()
    ):
        style.add_note(ax, "no curve: the data cannot vary this apart from the other predictors")
    elif transect.holds_others:
        style.add_note(ax, "; ".join(transect.caveats()))
    if legend:
        marks.add_legend(ax)


def _draw_rows(
    ax: Axes,
    transect: Transect,
    observed: Observed,
    window: tuple[float, float] | None,
    baseline: float | None,
) -> None:
    positions = transect.positions(observed.columns)
    heights, label = observed.response, "data"
    if transect.holds_others:
        fitted = fitted_at(transect.fit, observed)
        held = centre_of(transect.fit.curve(transect.rows(positions)))
        if not np.isnan(held).all():
            heights, label = heights - fitted + held, "partial residuals"
    if baseline is not None and not np.isnan(baseline):
        heights, label = heights - baseline, "partial residuals"

    # Rows outside the window would stretch the vertical axis for nothing.
    low, high = window or (-np.inf, np.inf)
    shown = (low <= positions) & (positions <= high)
    positions, heights = positions[shown], heights[shown]
    if transect.kind == "category":
        positions = marks.jittered(positions)
    bars, weights = (None if v is None else v[shown] for v in (observed.sigma, observed.weights))
    if shown.any():
        marks.draw_points(ax, transect.coordinates(positions), heights, bars, weights, label)
