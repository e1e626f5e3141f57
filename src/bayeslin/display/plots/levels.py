"""A line for each level of a category: the kind ``levels``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayeslin.data.columns import separated
from bayeslin.display.plots import curves, style
from bayeslin.display.plots.bands import band, centre_of
from bayeslin.display.plots.given import Given
from bayeslin.display.plots.transect import Transect
from bayeslin.errors import InputError, listed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslin.results.fit import Results
    from bayeslin.results.observed import Observed

_MOST_LINES = 30
_MOST_POINTS = 3_000  # a density cannot show colours, so more rows than this are sampled
_MARKERS = "os^DvPX<"  # they tell the levels apart in black and white


def default_category(fit: Results, beside: str | None = None) -> str | None:
    """The first category that has a colour for each level, or else the one of fewest levels.

    One whose levels mean something only within other groups comes last.
    """
    ranks = {
        name: (len(each.grouping) > 1, max(len(each.levels), len(style.COLOURS)))
        for name, each in fit.predictors.items()
        if each.levels and name != beside
    }
    return min(ranks, key=ranks.__getitem__, default=None)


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
    If the levels lie within other groups, as b's do in a/b, each actual group has a curve.
    The other options are those of `plot_fit`.
    """
    transect = Transect.along(fit, x, avoid=by)
    across = Transect(fit, _checked(fit, by, transect.name))
    names, grid = across.levels, transect.grid(limits, fine=True)
    coloured = len(names) <= len(style.COLOURS)
    columns, groups = _groups(across, transect.name)
    chosen = np.unique(np.linspace(0, len(groups) - 1, _MOST_LINES).round().astype(int))
    notes, is_pooled = transect.caveats(columns), bool(fit.predictors[across.name].grouping)
    observed = given.rows_at_hand(fit)
    positions, codes, heights = _points(transect, columns, groups, observed)
    shown = np.isin(codes, chosen) & (grid[0] <= positions) & (positions <= grid[-1])
    if (count := int(shown.sum())) > _MOST_POINTS:
        shown &= np.random.default_rng(0).random(len(shown)) < _MOST_POINTS / count
        notes.append(f"{shown.sum():,} of {count:,} rows")
    area, handles = float(np.clip(200 / np.sqrt(shown.sum() + 1), 4, 22)), {}
    for code in chosen:
        group, colour, marker = dict(zip(columns, groups[code], strict=True)), style.BLUE, "o"
        if coloured:
            index = names.index(group[across.name])
            colour, marker = style.COLOURS[index], _MARKERS[index]
        own, span, spots = positions[codes == code], grid, positions[shown & (codes == code)]
        if transect.kind == "category":
            span = np.unique(own) if len(own) else grid
        elif limits is None and len(own) and np.ptp(own) > 0:
            span = np.linspace(own.min(), own.max(), len(grid))
        rows = transect.rows(span) | {n: np.full(len(span), each) for n, each in group.items()}
        curve = fit.curve(rows)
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
            width = 1.8 if len(groups) <= len(style.COLOURS) else 0.7
            ax.plot(where, centre_of(curve), color=colour, lw=width)
        look: dict[str, Any] = {"color": colour, "marker": marker}
        up = heights[shown & (codes == code)]
        ax.scatter(transect.coordinates(spots), up, area, alpha=0.55, linewidths=0, **look)
        (handles[group[across.name]],) = ax.plot([], [], markersize=4, **look)
    if is_pooled and transect.kind != "category":
        notes.append(_add_population(ax, transect, grid, level))
    if not coloured or len(columns) > 1:
        label = style.shorten(":".join(columns), 20)
        notes.append(f"{len(chosen)} of {len(groups):,} levels of {label}")
    curves.finish(ax, transect, grid, None, limits, legend=False)
    style.add_note(ax, "; ".join(notes))
    if legend and coloured:
        drawn = tuple(name for name in names if name in handles)
        has_bands = not is_pooled or transect.kind == "category"
        title = f"{across.name} ({100 * level:g}% for curve)" if has_bands else across.name
        _add_legend(ax, [handles[name] for name in drawn], drawn, title)


def _groups(across: Transect, along: str) -> tuple[list[str], list[tuple[str, ...]]]:
    """The columns that tell the curves apart, and each curve's levels in them."""
    predictors = across.fit.predictors
    own = predictors[across.name]
    columns = [name for name in own.grouping if name != along]
    if len(columns) < 2:
        return [across.name], [(name,) for name in own.levels]
    every = separated(own.groups, [predictors[name].levels for name in own.grouping])
    kept = [own.grouping.index(name) for name in columns]
    return columns, list(dict.fromkeys(tuple(each[i] for i in kept) for each in every if each))


def _add_population(ax: Axes, transect: Transect, grid: NDArray[np.float64], level: float) -> str:
    """The curve of the population that the groups come from, and the words for it."""
    rows = transect.rows(grid)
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
    transect: Transect, by: list[str], groups: list[tuple[str, ...]], observed: Observed | None
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Each row's position, group and height, less what any other predictors contribute."""
    if observed is None:
        return np.empty(0), np.empty(0), np.empty(0)
    columns, heights, fit = observed.columns, observed.response, transect.fit
    positions = transect.positions(columns)
    if transect.caveats(by):
        held = transect.rows(positions) | {name: columns[name] for name in by}
        heights = heights - centre_of(fit.curve(columns)) + centre_of(fit.curve(held))
    index = {group: code for code, group in enumerate(groups)}
    codes = [index.get(each, -1) for each in zip(*(map(str, columns[n]) for n in by), strict=True)]
    return positions, np.array(codes, np.float64), heights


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
