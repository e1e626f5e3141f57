"""The values of a predictor among which an answer is sought."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.data.columns import stored
from bayeslin.design.rows import LARGEST, values_of
from bayeslin.errors import InputError
from bayeslin.numerics.distributions.distribution import Distribution
from bayeslin.numerics.distributions.sample import Sample
from bayeslin.numerics.monotone import monotone_until
from bayeslin.results.questions import projection_at
from bayeslin.results.reference_grid import ReferenceGrid

_SIDES = np.array([-1.0, 1.0])
_CLOSE = 1e-9  # of the data's range


@dataclass(frozen=True)
class SearchRange:
    """The search runs between two `limits`, and the predictor cannot pass two `bounds`.

    A limit that the user chose is a bound. Any other is one range beyond the data, or nearer if
    the curve may have turned. A bound is otherwise where some term has no value, or is infinite.
    """

    grid: ReferenceGrid
    limits: Array
    bounds: Array

    @classmethod
    def of(cls, grid: ReferenceGrid, given: Any) -> "SearchRange":
        """With the user's (low, high), either of which may be None."""
        given = [None, None] if given is None else list(given) if np.ndim(given) == 1 else []
        if len(given) != 2:
            raise InputError("range= takes (low, high), with None for an end that is left open.")
        chosen = np.array([np.nan if end is None else grid.numbers(end)[0] for end in given])
        if chosen[0] >= chosen[1] or (np.abs(chosen) > LARGEST).any():
            raise InputError(
                f"range= runs from {chosen[0]:g} to {chosen[1]:g}. Give finite ends with low < "
                "high, or leave an end open."
            )
        low, high = grid.extent.low, grid.extent.high
        starts = np.fmin(low, chosen[1]), np.fmax(high, chosen[0])
        limits, bounds = chosen.copy(), chosen.copy()
        for index in np.flatnonzero(np.isnan(chosen)).tolist():
            outwards = starts[index] + _SIDES[index] * (high - low) * np.linspace(0, 1, 65)
            end = monotone_until(lambda x: np.where(is_defined(grid, x), x, np.nan), outwards)
            limits[index] = _reach(grid, np.linspace(outwards[0], end, 65))
            bounds[index] = _SIDES[index] * np.inf if end == outwards[-1] else end
        if not limits[0] < limits[1]:
            raise InputError("The curve turns or ends at the start of range=. Give both its ends.")
        is_hard = np.abs(bounds - limits) <= _CLOSE * (high - low)
        bounds = np.where(np.abs(bounds) <= _CLOSE * (high - low), 0.0, bounds)
        return cls(grid, limits, np.where(is_hard, limits, bounds))

    @property
    def edges(self) -> Array:
        """Cells from one limit to the other, none of which holds a knot."""
        (low, high), edges = self.limits, self.grid.edges(self.limits[0], self.limits[1], 96)
        apart = np.minimum(np.diff(edges)[:-1], high - edges[1:-1]) > 1e-6 * (high - low)
        return edges[np.r_[True, apart, True]]  # a knot may be all but on a limit

    def exits(self) -> tuple[Array, Array]:
        """How the curve leaves by each limit, judged by a chord from within the data.

        The first array is the chance that it falls, and that it rises, (limits, 2), and is zero at
        a bound. The second is the distance in x over which it changes by one.
        """
        grid, extent = self.grid, self.grid.extent
        inner = (
            np.clip(self.limits, extent.low, extent.high) - _SIDES * (extent.high - extent.low) / 10
        )
        inner = np.clip(inner, *self.limits)
        inner = np.where(inner == self.limits, self.limits.mean(), inner)
        curve = projection_at(grid.analysis, grid.batch(np.append(self.limits, inner)))[0]
        if grid.analysis.model.has_shapes:
            heights = curve.draw(4000, np.random.default_rng(0))
            chords: Distribution = Sample(heights[:, :2] - heights[:, 2:])
        else:
            chords = grid.analysis.project(curve.rows(slice(0, 2)) - curve.rows(slice(2, 4)))
        falls, ends = (
            chords.cdf(np.zeros((1, 2)))[0],
            chords.quantile(np.array([[0.16] * 2, [0.84] * 2])),
        )
        sizes = np.sqrt(np.mean(ends**2, axis=0))
        falls = np.where(sizes > 0, falls, 0.5)  # a curve that holds its last value says nothing
        chances = np.column_stack([falls, 1 - falls]) * (self.limits != self.bounds)[:, None]
        return chances, np.abs(self.limits - inner) / np.maximum(sizes, 1e-150)


def _reach(grid: ReferenceGrid, outwards: Array) -> float:
    """How far even the cautious edge of the curve's band goes on as the curve leaves the data."""

    def moments(x: Array) -> tuple[Array, Array]:
        return projection_at(grid.analysis, grid.batch(x))[0].moments

    first = outwards[0] + np.array([0, 1e-6]) * (outwards[1] - outwards[0])
    direction = float(np.nan_to_num(np.sign(np.diff(moments(first)[0])[0])))

    def edge(x: Array) -> Array:
        means, sds = moments(x)
        return means - 2 * direction * np.nan_to_num(sds, posinf=0)

    return monotone_until(edge, outwards, direction)


def is_defined(grid: ReferenceGrid, x: Array) -> Array:
    """Where every term has a value, those of the noise too."""
    model = grid.analysis.model
    nodes = [node for node in model.variables.values() if grid.name in node.columns]
    try:
        values = values_of(nodes, grid.batch(x), model.functions)
    except ValueError:  # a user's function may refuse to go beyond the data
        return np.zeros(len(x), bool)
    each = (np.abs(stored(values[node.text])).reshape(len(x), -1) for node in nodes)
    return np.logical_and.reduce([(sizes < LARGEST).all(axis=1) for sizes in each])
