"""Distributions known by their densities on a grid."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.inference.distributions import Distribution, find_quantiles


@dataclass(frozen=True)
class Curve:
    """A density, up to a constant, that is a parabola across each pair of steps of a grid.

    The grid has an odd number of points, and each odd point is midway between its neighbours.
    """

    grid: Array
    density: Array

    @cached_property
    def _weights(self) -> Array:
        """Simpson's three weights for each cell; (cells, 3)."""
        ends = np.column_stack([self.density[:-1:2], 4 * self.density[1::2], self.density[2::2]])
        return np.asarray(ends * np.diff(self.grid[::2])[:, None] / 6)

    @cached_property
    def _below(self) -> Array:
        return np.append(0, np.cumsum(self._weights.sum(axis=1)))

    def moments(self) -> tuple[float, float]:
        """The mean and standard deviation."""
        points = np.column_stack([self.grid[:-1:2], self.grid[1::2], self.grid[2::2]])
        mean = np.average(points, weights=self._weights)
        return float(mean), float(np.average((points - mean) ** 2, weights=self._weights) ** 0.5)

    def at(self, values: Array) -> tuple[Array, Array]:
        """The cdf and the density."""
        edges = self.grid[::2]
        within = np.clip(values, edges[0], edges[-1])
        cell = np.minimum(np.searchsorted(edges, within, "right") - 1, len(edges) - 2)
        width = edges[cell + 1] - edges[cell]
        t = (within - edges[cell]) / width
        left, middle, right = (self.density[2 * cell + step] for step in range(3))
        slope, bend = 4 * middle - 3 * left - right, 2 * (left + right) - 4 * middle
        mass = self._below[cell] + width * t * (left + t * (slope / 2 + t * bend / 3))
        density = np.maximum(left + t * (slope + t * bend), 0) * (values == within)
        return np.clip(mass / self._below[-1], 0, 1), density / self._below[-1]

    def quantile(self, shares: Array) -> Array:
        """The values at which the cdf reaches the shares."""
        edges, below = self.grid[::2], self._below / self._below[-1]
        cell = np.clip(np.searchsorted(below, shares) - 1, 0, len(edges) - 2)

        def curve(values: Array, _: Indices) -> tuple[Array, Array]:
            return self.at(values)

        start = np.interp(shares, below, edges)
        return find_quantiles(curve, shares, (edges[cell], edges[cell + 1]), start)


class Tabulated(Distribution):
    """Independent distributions, one for each curve. None stands for a missing one.

    `moments` overrides those of the curves, for tails that no grid can hold.
    """

    def __init__(
        self, curves: Sequence[Curve | None], moments: tuple[Array, Array] | None = None
    ) -> None:
        self.curves, self.size, self._given = curves, len(curves), moments

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The means and standard deviations."""
        if self._given is not None:
            return self._given
        pairs = [curve.moments() if curve else (np.nan, np.nan) for curve in self.curves]
        means, sds = np.reshape(pairs, (-1, 2)).T
        return means, sds

    def _each(self, ask: Callable[[Curve, Array], Array], values: Array) -> Array:
        out = np.full(values.shape, np.nan)
        for place, curve in enumerate(self.curves):
            if curve is not None:
                out[:, place] = ask(curve, values[:, place])
        return out

    def cdf(self, values: Array) -> Array:
        """The probability of a value or less."""
        return self._each(lambda curve, at: curve.at(at)[0], values)

    def logpdf(self, values: Array) -> Array:
        """The log density."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self._each(lambda curve, at: curve.at(at)[1], values)))

    def quantile(self, shares: Array) -> Array:
        """The least value whose `cdf` reaches each share."""
        return self._each(Curve.quantile, shares)


def from_nodes(
    nodes: Array, weights: Array, value_of: Callable[[Array], Array], moments: float = np.inf
) -> Tabulated:
    """The distribution of an increasing function of an unknown, from its trapezoid nodes.

    Only the moments of order below `moments` exist.
    """
    from scipy.interpolate import make_interp_spline

    step = np.diff(nodes).min()
    grids: list[Array] = []
    densities = []
    for run in np.split(np.arange(len(nodes)), np.flatnonzero(np.diff(nodes) > 1.5 * step) + 1):
        if len(run) > 1:
            spline = make_interp_spline(nodes[run], np.log(weights[run]), k=min(9, len(run) - 1))
            fine = np.linspace(nodes[run[0]], nodes[run[-1]], 64 * len(run) + 1)
            grid = value_of(fine)
            grid[1::2] = (grid[:-1:2] + grid[2::2]) / 2
            back = make_interp_spline(value_of(fine), fine, k=5)
            density = np.exp(spline(back(grid))) * back(grid, 1)
            if grids:  # an empty cell bridges the gap between two peaks
                grid = np.append((grids[-1][-1] + grid[0]) / 2, grid)
                density = np.append(0.0, density)
            grids.append(grid)
            densities.append(density)
    values = value_of(nodes)
    mean = weights @ values
    sd = np.sqrt(weights @ (values - mean) ** 2)
    given = np.array([mean if moments > 1 else np.inf]), np.array([sd if moments > 2 else np.inf])
    return Tabulated([Curve(np.concatenate(grids), np.concatenate(densities))], given)
