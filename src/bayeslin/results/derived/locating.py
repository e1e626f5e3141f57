"""What the searches for a root and for an extremum share.

Each shared draw of the curve is worked out at some points, and its root or its top is interpolated.
Points are then added where those lie, until the cells are small beside their spread.
"""

from collections.abc import Mapping

import numpy as np

from bayeslin.arrays import Array
from bayeslin.data.columns import Column, Dates, date_text
from bayeslin.design.spec import is_calendar
from bayeslin.errors import listed
from bayeslin.formatting.numbers import chance
from bayeslin.results.derived.grid import Grid, crossed
from bayeslin.results.estimate import Estimate
from bayeslin.results.note import Note
from bayeslin.results.observed import nearest_fitted

MOST_POINTS = 1500
PASSES = 5
SURE = 0.975
_FINEST = 20_000


class Located(Estimate):
    """A root or an extremum, with the `probability` that there is one inside the range."""

    probability: float
    _what: str

    def remarks(self) -> list[tuple[str, str]]:
        """That probability, and then the notes."""
        return [(f"Probability of {self._what}", chance(self.probability)), *super().remarks()]


def as_column(grid: Grid, name: str, values: Array) -> Column:
    """Some values of a predictor."""
    if (extent := grid.extents[name]).kind != "date":
        return values
    return Dates(nearest_fitted(grid.analysis.summary, name, values), extent.zone)


def on_dates(grid: Grid, names: list[str], found: Estimate) -> tuple[Note, ...]:
    """The dates that its first rows stand for."""
    dated = [
        (n, m)
        for n, m in zip(names, found.median, strict=False)
        if grid.extents[n].kind == "date" and np.isfinite(m)
    ]
    each = listed(f"{name} is near {date_text(round(median))}" for name, median in dated)
    return (Note("dates", f"Dates count in days since 1970, so {each}."),) if dated else ()


def scouted(
    grid: Grid, name: str, limits: Array, held: Mapping[str, Column], scale: str | None
) -> tuple[Array, Array] | None:
    """Points closer than the rows, and a few draws of the curve there, if it can turn that fast.

    A learned peak or an hour of the day may be far narrower than the cells of a search.
    """
    model, extent = grid.analysis.model, grid.extents[name]
    parts = (n for n in model.model_space.variables.values() if is_calendar(n, model.functions))
    low, high = max(limits[0], extent.low), min(limits[1], extent.high)
    if low >= high or not (model.has_shapes or any(name in part.columns for part in parts)):
        return None
    x = np.linspace(low, high, int(np.clip(4 * grid.analysis.problem.rows, 1024, _FINEST)))
    return x, grid.sketches(crossed({**held, name: as_column(grid, name, x)}), scale)


def refined(edges: Array, places: Array, reach: int) -> Array | None:
    """With more points in the cells of some places, and `reach` after; None if those are many."""
    ends = np.quantile(places, np.linspace(0.002, 0.998, 24), method="nearest")
    if len(cells := np.unique(np.searchsorted(edges, ends))) > 12:
        return None
    cells = np.unique(np.add.outer(cells, np.arange(reach + 1)).clip(1, len(edges) - 1))
    return np.union1d(edges, np.linspace(edges[cells - 1], edges[cells], 48 // len(cells) + 2))
