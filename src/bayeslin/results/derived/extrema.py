"""Where the curve is highest or lowest."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from bayeslin.arrays import TINY, Array
from bayeslin.errors import InputError
from bayeslin.results.derived.grid import Grid, Members, crossed
from bayeslin.results.derived.locating import (
    MOST_POINTS,
    PASSES,
    SURE,
    Located,
    as_column,
    on_dates,
    refined,
    scouted,
)
from bayeslin.results.note import Note
from bayeslin.results.observed import nearest_fitted
from bayeslin.results.origin import Origin
from bayeslin.results.questions import inestimable
from bayeslin.results.reference_grid import ReferenceGrid
from bayeslin.results.response import on_default_scale

_POINTS = {1: 97, 2: 17, 3: 7, 4: 5, 5: 4, 6: 3}  # along each axis, by the number of axes


def _tops(axes: list[Array], heights: Array) -> tuple[Array, Array]:
    """Each draw's highest place and height, by a parabola about its highest point on the grid."""
    shape, size, every = np.array([len(axis) for axis in axes]), len(axes), np.arange(len(heights))
    best = np.column_stack(np.unravel_index(heights.argmax(axis=1), tuple(shape)))
    centres, strides = np.clip(best, 1, shape - 2), np.append(np.cumprod(shape[:0:-1])[::-1], 1)
    flat = centres @ strides

    def at(move: Any) -> Array:
        return np.asarray(heights[every, flat + move])

    middle, bends = at(0), np.empty((size, size, len(heights)))
    slopes = np.array([at(stride) - at(-stride) for stride in strides]) / 2
    for axis, stride in enumerate(strides):
        bends[axis, axis] = at(stride) + at(-stride) - 2 * middle
    for one, other in combinations(range(size), 2):
        a, b = strides[one], strides[other]
        bends[one, other] = bends[other, one] = (at(a + b) + at(-a - b) - at(a - b) - at(b - a)) / 4
    # Along a ridge the top may be more than a cell from the highest point.
    moves, reach = (best - centres).T.astype(float), 3
    low, high = np.maximum(-centres.T, -reach), np.minimum((shape - 1 - centres).T, reach)
    for _ in range(200):
        before = moves.copy()
        for axis in range(size):
            rise = slopes[axis] + np.einsum("bn,bn->n", bends[axis], moves)
            step = np.where(
                bends[axis, axis] < 0,
                rise / np.maximum(-bends[axis, axis], TINY),
                np.sign(rise) * 2 * reach,
            )
            moves[axis] = np.clip(moves[axis] + step, low[axis], high[axis])
        if np.mean(np.abs(moves - before).max(axis=0) > 1e-3) < 0.003:
            break
    tops = middle + np.einsum("an,an->n", moves, slopes + np.einsum("abn,bn->an", bends, moves) / 2)
    firsts, steps = np.array([[axis[0], axis[1] - axis[0]] for axis in axes]).T
    return firsts + steps * (centres + moves.T), tops


def _box(grid: Grid, within: Any) -> dict[str, Array]:
    """The limits of each number that is not held: the user's, or the data's."""
    free = [
        n
        for n, e in grid.extents.items()
        if e.kind in ("number", "date") and grid.levels(n) is None
    ]
    if within is not None and not isinstance(within, Mapping):
        within = {free[0]: within} if len(free) == 1 else {None: within}
    box = {name: np.array([grid.extents[name].low, grid.extents[name].high]) for name in free}
    for name, ends in (within or {}).items():
        if (
            name is None
            or np.ndim(ends) != 1
            or len(ends) != 2
            or grid.check(name, "In within=: ") in grid.at
            or grid.extents[name].kind not in ("number", "date")
        ):
            raise InputError(
                'within= maps numbers that are not in at= to their limits, as in {"x": (0, 5)}.'
            )
        line, data = (
            ReferenceGrid(grid.analysis, name, {}),
            (grid.extents[name].low, grid.extents[name].high),
        )
        box[name] = np.array(
            [
                own if end is None else line.numbers(end)[0]
                for end, own in zip(ends, data, strict=True)
            ]
        )
    for name in (name for name, (low, high) in box.items() if not -np.inf < low < high < np.inf):
        raise InputError(
            f"{name} has no range to search. Give it limits with low < high in within=, or hold "
            "it with at=."
        )
    if not 0 < len(box) <= max(_POINTS):
        raise InputError(
            f"An extremum is sought over 1 to {max(_POINTS)} numeric predictors, and there are "
            f"{len(box)}. "
            "Hold some with at=; or for levels, see means()."
        )
    return box


def _along_a_line(
    grid: Grid, sign: int, name: str, limits: Array, scale: str | None
) -> tuple[Origin, Array, Array]:
    """Each draw's best place and its height, among points that gather where those places are."""
    pieces = len(ReferenceGrid(grid.analysis, name, {}).edges(limits[0], limits[1], 1))
    edges = np.linspace(limits[0], limits[1], min(max(_POINTS[1], 6 * pieces), MOST_POINTS))
    if fine := scouted(grid, name, limits, {}, scale):
        near = np.add.outer((sign * fine[1]).argmax(axis=1), [-1, 0, 1])
        edges = np.union1d(edges, fine[0].take(near, mode="clip"))
    for _ in range(PASSES):
        x, origin = edges, grid.draws({name: as_column(grid, name, edges)}, scale)
        best = origin.draws.argmax(axis=1) if sign > 0 else origin.draws.argmin(axis=1)
        is_inner = (best > 0) & (best < len(x) - 1)
        if (finer := refined(x, x[best[is_inner] if is_inner.any() else best], 1)) is None:
            break
        edges = finer
    around = np.add.outer([-1, 0, 1], best.clip(1, len(x) - 2))
    (left, middle, right), heights = x[around], origin.draws[np.arange(len(best)), around]
    with np.errstate(all="ignore"):  # a parabola's slope is that of a chord at the chord's middle
        before, after = np.diff(heights, axis=0) / [middle - left, right - middle]
        tops = (left + middle + (right - left) * before / (before - after)) / 2
    places = np.where(is_inner & np.isfinite(tops), tops, x[best])
    return origin, places[:, None], origin.draws[np.arange(len(best)), best]


def _in_a_box(
    grid: Grid, sign: int, box: dict[str, Array], scale: str | None
) -> tuple[Origin, Array, Array]:
    """The same over several predictors, on an even grid that closes in."""
    names, whole, count = list(box), np.array(list(box.values())).T, _POINTS[len(box)]
    limits, places, heights = whole.copy(), np.empty(0), np.empty(0)
    middles = {name: as_column(grid, name, ends.mean(keepdims=True)) for name, ends in box.items()}
    for axis, name in enumerate(names):
        if fine := scouted(grid, name, box[name], middles, scale):
            best = fine[0][(sign * fine[1]).argmax(axis=1)]
            margin = 2 * np.ptp(best) + 2 * (fine[0][1] - fine[0][0])
            if box[name][0] < best.min() - margin and best.max() + margin < box[name][1]:
                limits[:, axis] = best.min() - margin, best.max() + margin
    for _ in range(PASSES):
        axes = [np.linspace(low, high, count) for low, high in limits.T]
        origin = grid.draws(
            crossed({n: as_column(grid, n, axis) for n, axis in zip(names, axes, strict=True)}),
            scale,
        )
        with np.errstate(all="ignore"):
            found, tops = _tops(axes, origin.draws if sign > 0 else -origin.draws)
        is_new = (
            ((limits[0] <= places) & (places <= limits[1])).all(axis=1)
            if places.size
            else np.ones(len(tops), bool)
        )
        places = np.where(is_new[:, None], found, places) if places.size else found
        heights = np.where(is_new, sign * tops, heights) if heights.size else sign * tops
        cell = np.ptp(limits, axis=0) / (count - 1)
        nearer = np.clip(
            np.quantile(places, [0.003, 0.997], axis=0) + np.outer([-1, 1], cell), *whole
        )
        if origin.tied or not (np.ptp(nearer, axis=0) < 0.5 * np.ptp(limits, axis=0)).any():
            break
        limits = nearer
    return origin, places, heights


def extremum(members: Members, sign: int, within: Any, at: Any, scale: str | None) -> Located:
    """Where `sign` times the curve is highest within a box, and the curve there."""
    grid = Grid.of(members, at)
    names, whole = list(box := _box(grid, within)), np.array(list(box.values())).T
    origin, places, heights = (
        _in_a_box(grid, sign, box, scale)
        if len(box) > 1
        else _along_a_line(grid, sign, names[0], whole[:, 0], scale)
    )
    for axis, name in enumerate(names):
        places[:, axis] = nearest_fitted(grid.analysis.summary, name, places[:, axis])
    is_inside = ((places - whole[0]) * (whole[1] - places) > 1e-9 * np.ptp(whole, axis=0) ** 2).all(
        axis=1
    )
    space, draws = grid.analysis.model.model_space, np.column_stack([places, heights])
    label = space.response.columns[0] if scale == "response" else space.response.label
    draws[np.isnan(heights)] = np.nan
    result = Located.of(
        Origin(origin.source, len(box) + 1, lambda: draws, None, origin.tied), [*names, label]
    )
    what = "maximum" if sign > 0 else "minimum"
    result.probability, result._what = float(is_inside.mean()), f"a {what} inside the limits"
    result.notes += (
        *grid.notes(names),
        *on_dates(grid, names, result),
        *on_default_scale(grid.analysis.summary.design, scale),
    )
    if np.isnan(heights).all():
        result.probability, result.notes = np.nan, (inestimable(1),)
    elif result.probability < SURE:
        result.notes += (
            Note(
                "unbounded",
                f"The {what} may well be on a limit, with the curve still going on. Add rows "
                "beyond, or give within=.",
            ),
        )
    return result
