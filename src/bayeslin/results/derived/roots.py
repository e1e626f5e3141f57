"""Where the curve takes a value."""

from typing import Any

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.errors import InputError
from bayeslin.numerics.distributions.sample import Sample
from bayeslin.results.derived.grid import Grid, Members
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
from bayeslin.results.origin import Origin
from bayeslin.results.questions import inestimable
from bayeslin.results.reference_grid import ReferenceGrid, numeric_predictor
from bayeslin.results.response import transform_for
from bayeslin.results.search_range import SearchRange

_FEWEST = 0.05  # the share of the draws that must have a root, for its distribution to be known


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
    edges = search.edges[:: len(search.edges) // MOST_POINTS + 1]
    if fine := scouted(grid, name, search.limits, {}, scale):
        is_above = fine[1] > value
        cells = np.flatnonzero((is_above[:, 1:] != is_above[:, :-1]).any(axis=0))
        cells, turns = cells[:: len(cells) // 400 + 1], [*fine[1].argmax(1), *fine[1].argmin(1)]
        edges = np.union1d(edges, fine[0][[*cells, *cells + 1, *turns]])
    for _ in range(PASSES):
        origin = grid.draws({name: as_column(grid, name, edges)}, scale)
        shares = np.arange(len(origin.draws)) * (5**0.5 - 1) / 2 % 1
        roots, counts = _crossings(edges, origin.draws - value, shares)
        if (counts > 0).mean() < _FEWEST or (finer := refined(edges, roots[counts > 0], 0)) is None:
            break
        edges = finer
    share, (low, high) = float((counts > 0).mean()), map(line.shown, search.limits)
    found = Located(
        Sample(roots[counts > 0, None] if share >= _FEWEST else np.full((len(roots), 1), np.nan)),
        index=[name],
        outside=lambda: ~((line.extent.low <= found.median) & (found.median <= line.extent.high)),
        skewed=True,
        origin=Origin(origin.source, 1, lambda: roots[:, None], None, origin.tied),
    )
    found.probability, found._what = share, f"a root from {low} to {high}"
    found.notes = (*grid.notes([name]), *on_dates(grid, [name], found))
    if np.isnan(origin.draws[0]).any():
        found.probability, found.notes = np.nan, (inestimable(1),)
    elif share < SURE:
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
    if (counts > 1).mean() > 1 - SURE:
        found.notes += (
            Note(
                "several-modes",
                f"The curve may reach {value:g} more than once, and the estimate mixes those "
                "places. Choose one with range=.",
            ),
        )
    return found
