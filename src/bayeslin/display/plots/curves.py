"""The response against one predictor: the kinds ``fit`` and ``draws``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayeslin.display.plots import style
from bayeslin.display.plots.options import check_count
from bayeslin.display.plots.transect import Transect
from bayeslin.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslin.results.estimate import Estimate
    from bayeslin.results.fit import Fit
    from bayeslin.results.observed import Observed

# Beyond these numbers of rows, error bars and then points merge into a blot.
_MOST_ERROR_BARS = 1_000
_MOST_POINTS = 5_000
_MOST_TICKS = 20
_LETTERS_ACROSS = 44


def plot_fit(
    fit: Fit,
    ax: Axes,
    *,
    x: str | None = None,
    data: Any = None,
    sigma: Any = None,
    weights: Any = None,
    counts: Any = None,
    limits: Any = None,
    level: float = 0.95,
    legend: bool = True,
) -> None:
    """The data, the curve, and central bands for the curve and for a new reading.

    Args:
        x: The predictor to draw along; ``"X[2]"`` names a column of a matrix. Any others are
            held at their typical values, and the data are then shown as partial residuals.
        data: The fitted rows, for a fit that keeps none. Without them no data are shown.
        sigma, weights, counts: Arrays that go with `data`, if the fit was given arrays.
        limits: The range of `x`, as ``(low, high)``.
        level: The probability within each band.
        legend: Whether to draw a legend.

    A single number as `sigma` is the error bar of a new reading. After per-row error bars the
    default is their median, and that band is left out if the rows are not at hand.
    """
    transect = Transect.along(fit, x)
    grid = transect.grid(limits, fine=True)
    rows, where = transect.rows(grid), transect.coordinates(grid)
    observed = rows_at_hand(fit, data, sigma=sigma, weights=weights, counts=counts)
    curve = fit.curve(rows)
    reading, reading_name = _new_reading(fit, rows, sigma, observed)

    room = min(1, 10 / len(grid))  # the bars of many levels must not overlap
    for estimate, name, colour, width in (
        (reading, reading_name, style.PALE_BLUE, 22),
        (curve, "curve", style.MID_BLUE, 12),
    ):
        if estimate is None:
            continue
        lower, upper = estimate.interval(level)
        look: dict[str, Any] = {"color": colour, "label": f"{100 * level:g}% for {name}"}
        if transect.kind == "category":
            ax.vlines(where, lower, upper, linewidth=width * room, zorder=1, **look)
        else:
            ax.fill_between(where, lower, upper, linewidth=0, zorder=1, **look)
    line = "D" if transect.kind == "category" else "-"
    look = {"linewidth": 1.8 if len(grid) < 1000 else 0.8, "markersize": max(6 * room**0.5, 1.5)}
    ax.plot(where, centre_of(curve), line, color=style.BLUE, zorder=4, label="curve", **look)
    finish(ax, transect, grid, observed, limits, legend)


def plot_draws(
    fit: Fit,
    ax: Axes,
    *,
    x: str | None = None,
    data: Any = None,
    sigma: Any = None,
    weights: Any = None,
    counts: Any = None,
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
    observed = rows_at_hand(fit, data, sigma=sigma, weights=weights, counts=counts)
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


def rows_at_hand(fit: Fit, data: Any, **given: Any) -> Observed | None:
    """The fitted rows, if the fit keeps them or they are given again."""
    if data is None and not (fit.has_rows and fit.rows_used):
        return None
    return fit.observed(data, **{name: each for name, each in given.items() if np.ndim(each)})


def centre_of(curve: Estimate) -> NDArray[np.float64]:
    """The mean, or the median where the tails are too heavy for one."""
    return curve.mean if np.isfinite(curve.mean).all() else curve.quantile(0.5)


def _new_reading(
    fit: Fit, rows: dict[str, Any], sigma: Any, observed: Observed | None
) -> tuple[Estimate | None, str]:
    if sigma is not None and np.ndim(sigma) == 0:
        return fit.predict(rows, sigma=sigma), "new reading"
    try:
        return fit.predict(rows), "new reading"
    except InputError:  # `curve` took these rows, so what is lacking is an error bar
        if observed is None or observed.sigma is None:
            return None, ""
        typical = float(np.median(observed.sigma))
        return fit.predict(rows, sigma=typical), f"new reading (±{typical:.3g})"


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
    set_ticks(ax, transect)
    if transect.holds_others:
        style.add_note(ax, "other predictors held at typical values")
    if legend:
        add_legend(ax)


def set_ticks(ax: Axes, transect: Transect) -> None:
    """Name the levels of a category, or give dates a calendar."""
    if transect.kind == "category":
        places = range(0, len(transect.levels), 1 + (len(transect.levels) - 1) // _MOST_TICKS)
        names = [style.shorten(transect.levels[place], 24) for place in places]
        ax.set_xticks(places, names, **style.LITERAL)
        if len(names) * (max(map(len, names)) + 1) > _LETTERS_ACROSS:
            for label in ax.get_xticklabels():
                label.set(rotation=45, ha="right", rotation_mode="anchor", fontsize="small")
        ax.set_xlim(-0.5, len(transect.levels) - 0.5)
    if transect.kind == "date":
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
        fitted = centre_of(transect.fit.curve(observed.columns))
        held = centre_of(transect.fit.curve(transect.rows(positions)))
        heights, label = heights - fitted + held, "partial residuals"
    if baseline is not None:
        heights, label = heights - baseline, "partial residuals"

    # Rows outside the window would stretch the vertical axis for nothing.
    low, high = window or (-np.inf, np.inf)
    shown = (low <= positions) & (positions <= high)
    positions, heights = positions[shown], heights[shown]
    if transect.kind == "category":
        positions = jittered(positions)
    bars, weights = (None if v is None else v[shown] for v in (observed.sigma, observed.weights))
    if shown.any():
        draw_points(ax, transect.coordinates(positions), heights, bars, weights, label)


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
