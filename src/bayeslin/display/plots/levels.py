"""A line for each level of a category: the kind ``levels``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayeslin.display.plots import curves, style
from bayeslin.display.plots.bands import band, centre_of
from bayeslin.display.plots.given import Given
from bayeslin.display.plots.transect import Transect, column_count
from bayeslin.errors import InputError, listed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslin.results.fit import Results
    from bayeslin.results.observed import Observed

_MOST_LINES = 30
_MOST_POINTS = 3_000  # a density cannot show colours, so more rows than this are sampled
_MARKERS = "os^DvPX<"  # they tell the levels apart in black and white


def default_category(fit: Results, beside: str | None = None) -> str | None:
    """The first category that has a colour for each level, or else the one of fewest levels."""
    sizes = {n: len(p.levels) for n, p in fit.predictors.items() if p.levels and n != beside}
    return min(sizes, key=lambda name: max(sizes[name], len(style.COLOURS)), default=None)


def plot_levels(
    fit: Results,
    ax: Axes,
    given: Given,
    *,
    x: str | None = None,
    by: str | None = None,
    limits: Any = None,
    level: float = 0.95,
    legend: bool = True,
) -> None:
    """The curve along `x` and its band, for each level of the category `by`, over its own rows.

    Beyond eight levels the lines are thin, alike and without bands, and at most 30 are drawn.
    Pooled groups have their population's curve and band, in black, and no bands of their own.
    The other options are those of `plot_fit`.
    """
    transect = Transect.along(fit, x, avoid=by)
    across = Transect(fit, _checked(fit, by, transect.name))
    names, grid = across.levels, transect.grid(limits, fine=True)
    coloured = len(names) <= len(style.COLOURS)
    chosen = np.unique(np.linspace(0, len(names) - 1, _MOST_LINES).round().astype(int))
    others, is_pooled = column_count(fit) > 2, across.name not in fit.columns_needed((), curve=True)
    notes = ["other predictors held at typical values"] * others
    observed = given.rows_at_hand(fit)
    positions, codes, heights = _points(transect, across, observed, others)
    shown = np.isin(codes, chosen) & (grid[0] <= positions) & (positions <= grid[-1])
    if (count := int(shown.sum())) > _MOST_POINTS:
        shown &= np.random.default_rng(0).random(len(shown)) < _MOST_POINTS / count
        notes.append(f"{shown.sum():,} of {count:,} rows")
    area, handles = float(np.clip(200 / np.sqrt(shown.sum() + 1), 4, 22)), []
    for code in chosen:
        colour, marker = style.BLUE, "o"
        if coloured:
            colour, marker = style.COLOURS[code], _MARKERS[code]
        own, span, spots = positions[codes == code], grid, positions[shown & (codes == code)]
        if transect.kind == "category":
            span = np.unique(own) if len(own) else grid
        elif limits is None and len(own) and np.ptp(own) > 0:
            span = np.linspace(own.min(), own.max(), len(grid))
        curve = fit.curve(
            rows := transect.rows(span) | {across.name: np.full(len(span), names[code])}
        )
        if transect.kind == "category":
            step = 0.7 / len(chosen)
            shift = step * (np.searchsorted(chosen, code) + 0.5) - 0.35
            spots = spots + shift + step * np.random.default_rng(0).uniform(-0.3, 0.3, len(spots))
            ax.vlines(span + shift, *curve.interval(level), color=colour, linewidth=2.5, zorder=4)
            ax.plot(span + shift, centre_of(curve), marker, color=colour, mec="k", zorder=5)
        else:
            where = transect.coordinates(span)
            if coloured and not is_pooled:
                lower, upper = band(fit.curve, rows, level)
                ax.fill_between(where, lower, upper, color=colour, alpha=0.22, lw=0)
            ax.plot(where, centre_of(curve), color=colour, lw=1.8 if coloured else 0.7)
        look: dict[str, Any] = {"color": colour, "marker": marker}
        up = heights[shown & (codes == code)]
        ax.scatter(transect.coordinates(spots), up, area, alpha=0.55, linewidths=0, **look)
        handles += ax.plot([], [], markersize=4, **look)
    if is_pooled and transect.kind != "category":
        notes.append(_add_population(ax, transect, grid, across.name, level))
    if not coloured:
        notes.append(f"{len(chosen)} of {len(names):,} levels of {style.shorten(across.name, 20)}")
    curves.finish(ax, transect, grid, None, limits, legend=False)
    style.add_note(ax, "; ".join(notes))
    if legend and coloured:
        _add_legend(ax, handles, names, f"{across.name} ({100 * level:g}% for curve)")


def _add_population(
    ax: Axes, transect: Transect, grid: NDArray[np.float64], by: str, level: float
) -> str:
    """The curve of the population that the groups come from, and the words for it."""
    rows = {name: column for name, column in transect.rows(grid).items() if name != by}
    where, curve = transect.coordinates(grid), transect.fit.curve
    ax.fill_between(where, *band(curve, rows, level), color="k", alpha=0.18, lw=0, zorder=3)
    ax.plot(where, centre_of(curve(rows)), color="k", lw=2, zorder=4)
    return f"black: the population, with its {100 * level:g}% band"


def _checked(fit: Results, by: str | None, along: str) -> str:
    choices = [name for name, each in fit.predictors.items() if each.levels and name != along]
    chosen = default_category(fit, along) if by is None else by
    if chosen is None or chosen not in choices:
        advice = f"Choose by= from {listed(choices)}." if choices else "Draw the kind 'fit'."
        raise InputError(f"plot: the kind 'levels' needs a category beside {along}. {advice}")
    return chosen


def _points(
    transect: Transect, across: Transect, observed: Observed | None, others: bool
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Each row's position, level and height, less what any other predictors contribute."""
    if observed is None:
        return np.empty(0), np.empty(0), np.empty(0)
    columns, heights, fit = observed.columns, observed.response, transect.fit
    positions = transect.positions(columns)
    if others:
        held = transect.rows(positions) | {across.name: columns[across.name]}
        heights = heights - centre_of(fit.curve(columns)) + centre_of(fit.curve(held))
    return positions, across.positions(columns), heights


def _add_legend(ax: Axes, handles: list[Any], names: tuple[str, ...], title: str) -> None:
    labels = [style.shorten(name, 24) for name in names]
    columns = min(4, max(1, 44 // (max(map(len, labels)) + 5)))
    bottom, top = ax.get_ylim()
    ax.set_ylim(bottom, top + 0.09 * (2 + (len(names) - 1) // columns) * (top - bottom))
    look: dict[str, Any] = {"fontsize": "small", "title_fontsize": "small", "columnspacing": 1}
    # Matplotlib would drop a label that begins with an underscore, so the words are set later.
    blanks = ["level"] * len(labels)
    box = ax.legend(handles, blanks, loc="upper center", ncols=columns, frameon=False, **look)
    box.set_title(title)
    for text, words in zip([box.get_title(), *box.get_texts()], [title, *labels], strict=True):
        text.update({"text": words, **style.LITERAL})
