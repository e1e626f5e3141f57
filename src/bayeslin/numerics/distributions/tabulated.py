"""Distributions known by their densities on a grid."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.caching import cached_property
from bayeslin.numerics.distributions.distribution import Distribution, find_quantiles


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

    @property
    def area(self) -> float:
        """The integral of the density as it was given."""
        return float(self._below[-1])

    def moments(self, margin: float | None = None) -> tuple[float, float]:
        """The mean and sd; of what is within a `margin` of the 95% interval, in its widths."""
        points = np.column_stack([self.grid[:-1:2], self.grid[1::2], self.grid[2::2]])
        weights = self._weights
        if margin is not None:
            ends = self.quantile(np.array([0.025, 0.975]))
            weights = weights * (np.abs(points - ends.mean()) <= (0.5 + margin) * np.ptp(ends))
        mean = np.average(points, weights=weights)
        return float(mean), float(np.average((points - mean) ** 2, weights=weights) ** 0.5)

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
    """Independent distributions, one for each curve. None stands for a missing one."""

    def __init__(self, curves: Sequence[Curve | None], margin: float | None = None) -> None:
        self.curves, self.size, self._margin = curves, len(curves), margin

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The means and standard deviations."""
        pairs = [
            curve.moments(self._margin) if curve else (np.nan, np.nan) for curve in self.curves
        ]
        means, sds = np.reshape(pairs, (-1, 2)).T
        return means, sds

    def _each(self, ask: Callable[[Curve, Array], Array], values: Array) -> Array:
        out = np.full(values.shape, np.nan)
        for index, curve in enumerate(self.curves):
            if curve is not None:
                out[:, index] = ask(curve, values[:, index])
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
