"""Where the curve takes a value, and where it is highest or lowest.

Each shared draw of the curve is worked out on a grid, and its root or its top is interpolated. The
grid then closes in on where those lie, until its cells are small beside their spread.
"""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.data.columns import Column, Dates, date_text
from bayeslin.errors import InputError, listed
from bayeslin.formatting.numbers import chance
from bayeslin.numerics.distributions.sample import Sample
from bayeslin.results.derived.grid import Grid, Members, crossed
from bayeslin.results.estimate import Estimate
from bayeslin.results.note import Note
from bayeslin.results.origin import Origin
from bayeslin.results.questions import inestimable
from bayeslin.results.reference_grid import ReferenceGrid, numeric_predictor
from bayeslin.results.response import on_default_scale, transform_for
from bayeslin.results.search_range import SearchRange

_POINTS = {1: 97, 2: 17, 3: 7, 4: 5, 5: 4, 6: 3}  # along each axis, by the number of axes
_MOST_POINTS = 1500
_PASSES = 5
_SURE = 0.975
_FEWEST = 0.05  # the share of the draws that must have a root, for its distribution to be known


class Located(Estimate):
    """A root or an extremum, with the `probability` that there is one inside the range."""

    probability: float
    _what: str

    def remarks(self) -> list[tuple[str, str]]:
        """That probability, and then the notes."""
        return [(f"Probability of {self._what}", chance(self.probability)), *super().remarks()]


def _as_column(grid: Grid, name: str, values: Array) -> Column:
    return Dates(values, extent.zone) if (extent := grid.extents[name]).kind == "date" else values


def _on_dates(grid: Grid, names: list[str], found: Estimate) -> tuple[Note, ...]:
    dated = [
        (n, m)
        for n, m in zip(names, found.median, strict=False)
        if grid.extents[n].kind == "date" and np.isfinite(m)
    ]
    each = listed(f"{name} is near {date_text(round(median))}" for name, median in dated)
    return (Note("dates", f"Dates count in days since 1970, so {each}."),) if dated else ()


def _crossings(x: Array, heights: Array, shares: Array) -> tuple[Array, Indices]:
    """Each draw's root, or NaN, and how many it has. Of several, each is as likely to be taken."""
    is_above = heights > 0
    changes = is_above[:, 1:] != is_above[:, :-1]
    counts, cells = changes.sum(axis=1), changes.argmax(axis=1)
    if len(several := np.flatnonzero(counts > 1)):
        cells[several] = (
            changes[several].cumsum(axis=1) > (shares * counts)[several, None].astype(int)
        ).argmax(axis=1)
    left, right = (heights[np.arange(len(cells)), cells + step] for step in (0, 1))
    with np.errstate(all="ignore"):
        return np.where(
            counts > 0, x[cells] + np.diff(x)[cells] * left / (left - right), np.nan
        ), counts


def root(
    members: Members, x: str | None, limits: Any, at: Any, value: Any, scale: str | None
) -> Located:
    """Where the curve equals a value, given that it does so within the range."""
    grid = Grid.of(members, at)
    analysis, name = grid.analysis, numeric_predictor(grid.analysis, x)
    transform_for(analysis.summary.design, scale, "the root is")
    if name in grid.at or not isinstance(value, int | float | np.number) or not np.isfinite(value):
        raise InputError(
            f"A root is the {name} at which the curve has one finite value=. Keep {name} out of "
            "at=."
        )
    line = ReferenceGrid(
        analysis, name, {n: c[np.zeros(1, np.intp)] for n, c in grid.others([name]).items()}
    )
    if not line.extent.low < line.extent.high:
        raise InputError(f"The fit has seen no range of {name} to search. Add rows.")
    search = SearchRange.of(line, limits)
    edges = search.edges[:: len(search.edges) // _MOST_POINTS + 1]
    for _ in range(_PASSES):
        origin = grid.draws({name: _as_column(grid, name, edges)}, scale)
        shares = np.arange(len(origin.draws)) * (5**0.5 - 1) / 2 % 1
        roots, counts = _crossings(edges, origin.draws - value, shares)
        if (counts > 0).mean() < _FEWEST:
            break
        ends = np.quantile(roots[counts > 0], np.linspace(0.002, 0.998, 24))
        cells = np.unique(np.searchsorted(edges, ends).clip(1, len(edges) - 1))
        if len(cells) > 12:
            break
        edges = np.union1d(edges, np.linspace(edges[cells - 1], edges[cells], 48 // len(cells) + 1))
    share, (low, high) = float((counts > 0).mean()), map(line.shown, search.limits)
    found = Located(
        Sample(roots[counts > 0, None] if share >= _FEWEST else np.full((len(roots), 1), np.nan)),
        index=[name],
        outside=lambda: ~((line.extent.low <= found.median) & (found.median <= line.extent.high)),
        skewed=True,
        origin=Origin(origin.source, 1, lambda: roots[:, None], None, origin.tied),
    )
    found.probability, found._what = share, f"a root from {low} to {high}"
    found.notes = (*grid.notes([name]), *_on_dates(grid, [name], found))
    if np.isnan(origin.draws[0]).any():
        found.probability, found.notes = np.nan, (inestimable(1),)
    elif share < _SURE:
        given = (
            "The estimate supposes that it does."
            if share >= _FEWEST
            else "So there is no estimate."
        )
        found.notes += (
            Note(
                "unbounded",
                f"The curve may well not reach {value:g} there. {given} To look further, give "
                "range=.",
            ),
        )
    if (counts > 1).mean() > 1 - _SURE:
        found.notes += (
            Note(
                "several-modes",
                f"The curve may reach {value:g} more than once, and the estimate mixes those "
                "places. Choose one with range=.",
            ),
        )
    return found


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
    moves, reach = (best - centres).T.astype(float), 1 if size == 1 else 3
    low, high = np.maximum(-centres.T, -reach), np.minimum((shape - 1 - centres).T, reach)
    for _ in range(1 if size == 1 else 200):
        before = moves.copy()
        for axis in range(size):
            rise = slopes[axis] + np.einsum("bn,bn->n", bends[axis], moves)
            step = np.where(
                bends[axis, axis] < 0,
                rise / np.maximum(-bends[axis, axis], 1e-300),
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


def extremum(members: Members, sign: int, within: Any, at: Any, scale: str | None) -> Located:
    """Where `sign` times the curve is highest within a box, and the curve there."""
    grid = Grid.of(members, at)
    names, whole = list(box := _box(grid, within)), np.array(list(box.values())).T
    count = _POINTS[len(box)]
    if len(box) == 1:  # enough for each piece of a spline, and each cycle
        pieces = len(ReferenceGrid(grid.analysis, names[0], {}).edges(whole[0, 0], whole[1, 0], 1))
        count = min(max(count, 6 * pieces, 257 * grid.analysis.model.has_shapes), _MOST_POINTS)
    limits, places, heights = whole, np.empty(0), np.empty(0)
    for _ in range(_PASSES):
        axes = [np.linspace(low, high, count) for low, high in limits.T]
        origin = grid.draws(
            crossed({n: _as_column(grid, n, axis) for n, axis in zip(names, axes, strict=True)}),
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
        limits, count = nearer, min(count, 33)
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
        *_on_dates(grid, names, result),
        *on_default_scale(grid.analysis.summary.design, scale),
    )
    if np.isnan(heights).all():
        result.probability, result.notes = np.nan, (inestimable(1),)
    elif result.probability < _SURE:
        result.notes += (
            Note(
                "unbounded",
                f"The {what} may well be on a limit, with the curve still going on. Add rows "
                "beyond, or give within=.",
            ),
        )
    return result
