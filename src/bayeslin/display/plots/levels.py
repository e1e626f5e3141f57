"""A line for each level of a category: the kind ``levels``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.data.columns import separated
from bayeslin.display.plots import marks, style
from bayeslin.display.plots.given import Given
from bayeslin.display.plots.labels import Labels
from bayeslin.display.plots.options import check_level
from bayeslin.display.plots.reference import Reference
from bayeslin.display.plots.scaling import stretched
from bayeslin.display.plots.scene import Scene
from bayeslin.display.plots.sketch import Sketch
from bayeslin.display.plots.transect import Transect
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
    ranks = {
        name: (len(predictors[name].grouping) > 1, max(count, len(style.COLOURS)), count == 0)
        for name in _categories(fit, beside)
        for count in [len(predictors[name].levels)]
    }
    return min(ranks, key=ranks.__getitem__, default=None)


def _categories(fit: Results, beside: str | None) -> list[str]:
    every = fit.predictors.items()
    return [name for name, each in every if (each.levels or each.is_binary) and name != beside]


def plot_levels(
    fit: Results,
    ax: Axes,
    given: Given,
    *,
    x: str | None = None,
    by: str | None = None,
    limits: Any = None,
    level: float = 0.95,
    log: str | None = None,
    scale: str | None = None,
    legend: bool = True,
    labels: Labels,
) -> None:
    """The curve along `x` and its band, for each level of the category `by`, over its own rows.

    Beyond eight levels the lines are thin, alike and without bands, and at most 30 are drawn.
    Pooled groups have their population's curve and band, in black, and no bands of their own.
    If the levels lie within other groups, as b's do in a/b, each actual group has a curve.
    The other options are those of `plot_fit`.
    """
    level, sketch, shown = check_level(level), Sketch.of(fit, scale), given.rows_at_hand(fit)
    scene = Scene.set(ax, sketch, Transect.along(fit, x, by), shown, limits=limits, log=log)
    transect = scene.transect
    across = Transect(fit, _checked(fit, by, transect.name))
    names, grid = across.levels, transect.grid(limits, fine=True)
    coloured = len(names) <= len(style.COLOURS)
    columns, groups = _groups(across, transect.name)
    others = transect.reference(columns)
    chosen = np.unique(np.linspace(0, len(groups) - 1, _MOST_LINES).round().astype(int))
    notes, is_pooled = others.caveats(), bool(fit.predictors[across.name].grouping)
    positions, codes, heights = _points(scene, across, others, groups)
    seen = np.isin(codes, chosen) & scene.is_inside(positions)
    if (count := int(seen.sum())) > _MOST_POINTS:
        seen &= np.random.default_rng(0).random(len(seen)) < _MOST_POINTS / count
        notes.append(f"{seen.sum():,} of {count:,} rows")
    area, handles, lines = float(np.clip(200 / np.sqrt(seen.sum() + 1), 4, 22)), {}, []
    for code in chosen:
        group, colour, marker = dict(zip(columns, groups[code], strict=True)), style.BLUE, "o"
        if coloured:
            index = names.index(group[across.name])
            colour, marker = style.COLOURS[index], _MARKERS[index]
        own, span, spots = positions[codes == code], grid, positions[seen & (codes == code)]
        if not transect.is_smooth:
            span = np.unique(own) if len(own) else grid
        elif limits is None and len(own) and np.ptp(own) > 0:
            span = transect.scale.spaced(own.min(), own.max(), len(grid))
        rows = transect.rows(span) | {n: np.full(len(span), each) for n, each in group.items()}
        rows = across.placed(rows, np.full(len(span), names.index(group[across.name])))
        lines.append(line := sketch.line(others, rows, transect.is_smooth))
        if not transect.is_smooth:
            step = 0.7 / len(chosen)
            shift = step * (np.searchsorted(chosen, code) + 0.5) - 0.35
            spots = spots + shift + step * np.random.default_rng(0).uniform(-0.3, 0.3, len(spots))
            ends = sketch.band(others, rows, level, is_smooth=False)
            ax.vlines(span + shift, *ends, color=colour, linewidth=2.5, zorder=4)
            ax.plot(span + shift, line, marker, color=colour, mec="k", zorder=5)
        else:
            where = transect.coordinates(span)
            if coloured and not is_pooled:
                ends = sketch.band(others, rows, level, is_smooth=True)
                marks.shade(ax, where, ends, color=colour, alpha=0.22)
            width = 1.8 if len(groups) <= len(style.COLOURS) else 0.7
            ax.plot(where, line, color=colour, lw=width)
        look: dict[str, Any] = {"color": colour, "marker": marker}
        up = heights[seen & (codes == code)]
        ax.scatter(transect.coordinates(spots), up, area, alpha=0.55, linewidths=0, **look)
        (handles[group[across.name]],) = ax.plot([], [], markersize=4, **look)
    if is_pooled and transect.is_smooth:
        notes.append(_add_population(scene, grid, level))
    if not coloured or len(columns) > 1:
        label = style.shorten(":".join(columns), 20)
        notes.append(f"{len(chosen)} of {len(groups):,} levels of {label}")
    scene.frame(heights[seen], np.hstack(lines))
    scene.label(labels)
    style.add_note(ax, "; ".join(notes))
    if legend and coloured:
        drawn = tuple(name for name in names if name in handles)
        title = labels(across.name)
        if not is_pooled or not transect.is_smooth:
            title += f" ({100 * level:g}% for curve)"
        _add_legend(ax, [handles[name] for name in drawn], drawn, title)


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


def _add_legend(ax: Axes, handles: list[Any], names: tuple[str, ...], title: str) -> None:
    labels = [style.shorten(name, 24) for name in names]
    columns = min(4, max(1, 44 // (max(map(len, labels)) + 5)))
    room = 0.09 * (2 + (len(names) - 1) // columns)
    ax.set_ylim(*stretched(ax.yaxis, ax.get_ylim(), 0, room))
    look: dict[str, Any] = {"fontsize": "small", "title_fontsize": "small", "columnspacing": 1}
    # Matplotlib would drop a label that begins with an underscore, so the words are set later.
    blanks = ["level"] * len(labels)
    box = ax.legend(handles, blanks, loc="upper center", ncols=columns, frameon=False, **look)
    box.set_title(title)
    for text, words in zip([box.get_title(), *box.get_texts()], [title, *labels], strict=True):
        text.update({"text": words, **style.LITERAL})
