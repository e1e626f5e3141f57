"""A line for each level of a category: the kind ``levels``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayeslin.arrays import Array
from bayeslin.data.columns import separated
from bayeslin.display.plots import marks, style
from bayeslin.display.plots.legends import add_legend_of
from bayeslin.display.plots.options import check_level
from bayeslin.display.plots.reference import Reference
from bayeslin.display.plots.scene import Scene
from bayeslin.display.plots.sketch import Sketch
from bayeslin.display.plots.transect import Transect
from bayeslin.display.plots.view import View
from bayeslin.errors import InputError, listed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslin.results.fit import Results

_MOST_LINES = 30
_MOST_POINTS = 3_000  # a density cannot show colours, so more rows than this are sampled
_MARKERS = "os^DvPX<"  # they tell the levels apart in black and white


def default_category(fit: Results, beside: str | None = None) -> str | None:
    """The first category that has a colour for each level, or else the one of fewest levels.

    One whose levels mean something only within other groups comes last.
    """
    predictors = fit.predictors

    def rank(name: str) -> tuple[bool, int, bool]:
        count = len(predictors[name].levels)
        is_nested, is_number = len(predictors[name].grouping) > 1, count == 0
        return is_nested, max(count, len(style.COLOURS)), is_number

    return min(_categories(fit, beside), key=rank, default=None)


def _categories(fit: Results, beside: str | None) -> list[str]:
    every = fit.predictors.items()
    return [name for name, each in every if (each.levels or each.is_binary) and name != beside]


def plot_levels(
    fit: Results,
    ax: Axes,
    view: View,
    *,
    x: str | None = None,
    by: str | None = None,
    limits: Any = None,
    level: float = 0.95,
) -> None:
    """The curve along `x` and its band, for each level of the category `by`, over its own rows.

    Beyond eight levels the lines are thin, alike and without bands, and at most 30 are drawn.
    Pooled groups have their population's curve and band, in black, and no bands of their own.
    If the levels lie within other groups, as b's do in a/b, each actual group has a curve.
    The other options are those of `plot_fit`.
    """
    level, sketch = check_level(level), Sketch.of(fit, view.scale)
    scene = Scene.set(ax, sketch, Transect.along(fit, x, by), view, limits)
    transect = scene.transect
    across = Transect(fit, _checked(fit, by, transect.name))
    names, grid = across.levels, transect.grid(limits, fine=True)
    is_coloured = len(names) <= len(style.COLOURS)
    is_pooled = bool(fit.predictors[across.name].grouping)
    columns, groups = _groups(across, transect.name)
    others = transect.reference(columns)
    chosen = np.unique(np.linspace(0, len(groups) - 1, _MOST_LINES).round().astype(int))

    positions, codes, heights = _points(scene, across, others, groups)
    seen, sampling = _sampled(np.isin(codes, chosen) & scene.is_inside(positions))
    areas, sizing = _areas(scene, seen)
    notes = [*others.caveats(), *sampling, *sizing]

    handles, lines = {}, []
    for rank, code in enumerate(chosen):
        group = dict(zip(columns, groups[code], strict=True))
        index = names.index(group[across.name])
        colour, marker = (
            (style.COLOURS[index], _MARKERS[index]) if is_coloured else (style.BLUE, "o")
        )
        span = _span(scene, grid, positions[codes == code])
        rows = transect.rows(span) | {n: np.full(len(span), each) for n, each in group.items()}
        rows = across.placed(rows, np.full(len(span), index))
        line = sketch.line(others, rows, transect.is_smooth)
        lines.append(line)
        own = seen & (codes == code)
        spots = positions[own]
        if transect.is_smooth:
            where = transect.coordinates(span)
            if is_coloured and not is_pooled:
                ends = sketch.band(others, rows, level, is_smooth=True)
                marks.shade(ax, where, ends, color=colour, alpha=0.22)
            ax.plot(where, line, color=colour, lw=1.8 if len(groups) <= len(style.COLOURS) else 0.7)
        else:  # the groups stand side by side at each level of x
            step = 0.7 / len(chosen)
            shift = step * (rank + 0.5) - 0.35
            spots = spots + shift + step * np.random.default_rng(0).uniform(-0.3, 0.3, len(spots))
            ends = sketch.band(others, rows, level, is_smooth=False)
            ax.vlines(span + shift, *ends, color=colour, linewidth=2.5, zorder=4)
            ax.plot(span + shift, line, marker, color=colour, mec="k", zorder=5)
        look: dict[str, Any] = {"color": colour, "marker": marker}
        where = transect.coordinates(spots)
        ax.scatter(where, heights[own], areas[own], alpha=0.55, linewidths=0, **look)
        (handles[names[index]],) = ax.plot([], [], markersize=4, **look)

    if is_pooled and transect.is_smooth:
        notes.append(_add_population(scene, grid, level))
    if not is_coloured or len(columns) > 1:
        label = style.shorten(":".join(columns), 20)
        notes.append(f"{len(chosen)} of {len(groups):,} levels of {label}")
    scene.frame(heights[seen], np.hstack(lines))
    scene.label()
    style.add_note(ax, "; ".join(notes))
    if view.legend and is_coloured:
        drawn = [name for name in names if name in handles]
        title = view.labels(across.name)
        if not is_pooled or not transect.is_smooth:
            title += f" ({100 * level:g}% for curve)"
        words = [style.shorten(name, 24) for name in drawn]
        add_legend_of(ax, [handles[name] for name in drawn], words, title=title)


def _sampled(rows: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], list[str]]:
    """The rows, or a sample of them if they are too many, and any words for the caption."""
    count = int(rows.sum())
    if count <= _MOST_POINTS:
        return rows, []
    kept = rows & (np.random.default_rng(0).random(len(rows)) < _MOST_POINTS / count)
    return kept, [f"{kept.sum():,} of {count:,} rows"]


def _areas(scene: Scene, seen: NDArray[np.bool_]) -> tuple[Array, list[str]]:
    """The area of each row's point, on one scale for all levels, and any words for the caption."""
    area = float(np.clip(200 / np.sqrt(seen.sum() + 1), 4, 22))
    areas = np.full(len(seen), area)
    weights = None if scene.shown is None else scene.shown.observed.weights
    weighted = None if weights is None else marks.weighted_areas(area, weights[seen])
    if weighted is None:
        return areas, []
    areas[seen] = weighted
    return areas, ["points sized by weight"]


def _span(scene: Scene, grid: Array, own: Array) -> Array:
    """Where a group's curve is drawn: over its `own` rows, unless the user gave limits."""
    if not len(own):
        return grid
    if not scene.transect.is_smooth:
        return np.unique(own)
    if scene.window is None and np.ptp(own) > 0:
        return scene.transect.scale.spaced(own.min(), own.max(), len(grid))
    return grid


def _groups(across: Transect, along: str) -> tuple[list[str], list[tuple[str, ...]]]:
    """The columns that tell the curves apart, and each curve's levels in them."""
    predictors = across.fit.predictors
    own = predictors[across.name]
    columns = [name for name in own.grouping if name != along]
    if len(columns) < 2:
        return [across.name], [(name,) for name in across.levels]
    every = separated(own.groups, [predictors[name].levels for name in own.grouping])
    kept = [own.grouping.index(name) for name in columns]
    return columns, list(dict.fromkeys(tuple(each[i] for i in kept) for each in every if each))


def _add_population(scene: Scene, grid: Array, level: float) -> str:
    """The curve of the population that the groups come from, and the words for it."""
    rows, where = scene.transect.rows(grid), scene.transect.coordinates(grid)
    ends = scene.sketch.band(scene.others, rows, level, is_smooth=True)
    marks.shade(scene.ax, where, ends, color="k", alpha=0.18, zorder=3)
    line = scene.sketch.line(scene.others, rows, is_smooth=True)
    scene.ax.plot(where, line, color="k", lw=2, zorder=4)
    return f"black: the population, with its {100 * level:g}% band"


def _checked(fit: Results, by: str | None, along: str) -> str:
    choices = _categories(fit, along)
    chosen = default_category(fit, along) if by is None else by
    if chosen is None or chosen not in choices:
        advice = f"Choose by= from {listed(choices)}." if choices else "Draw the kind 'fit'."
        raise InputError(f"plot: the kind 'levels' needs a category beside {along}. {advice}")
    return chosen


def _points(
    scene: Scene, across: Transect, others: Reference, groups: list[tuple[str, ...]]
) -> tuple[Array, Array, Array]:
    """Each row's position, group and height, less what any other predictors contribute."""
    if (shown := scene.shown) is None:
        return np.empty(0), np.empty(0), np.empty(0)
    columns, heights, by = shown.observed.columns, scene.sketch.readings(shown), others.varied[1:]
    positions = scene.transect.positions(columns)
    if others.caveats():
        held = scene.transect.rows(positions) | {name: columns[name] for name in by}
        if (moved := scene.sketch.moved(shown, others, held)) is not None:
            heights = scene.sketch.undone(moved)
    if len(by) == 1:
        return positions, across.positions(columns), heights
    index = {group: code for code, group in enumerate(groups)}
    codes = [index.get(each, -1) for each in zip(*(map(str, columns[n]) for n in by), strict=True)]
    return positions, np.array(codes, np.float64), heights
