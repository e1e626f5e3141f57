"""Cubic splines."""

from abc import abstractmethod
from functools import lru_cache

import numpy as np

from bayeslin.arrays import Array
from bayeslin.caching import cached_property
from bayeslin.model.terms.basis import Basis


class BSplines:
    """The cubic B-splines on some cell `edges`, with the end cells repeated beyond them."""

    def __init__(self, edges: Array) -> None:
        steps = np.arange(1, 4)
        before = edges[0] - (edges[1] - edges[0]) * steps[::-1]
        after = edges[-1] + (edges[-1] - edges[-2]) * steps
        self.edges, self.knots = edges, np.concatenate([before, edges, after])
        # The Cox-de Boor recursion, on polynomials in x - edge; (power, spline, cell).
        cells, knots = np.arange(len(edges) - 1), self.knots
        self._pieces = np.zeros((4, 4, len(cells)))
        self._pieces[0, 0] = 1
        for degree in range(1, 4):
            lower, self._pieces = self._pieces, np.zeros_like(self._pieces)
            for index in range(degree):
                start, stop = knots[cells + 4 - degree + index], knots[cells + 4 + index]
                own = lower[:, index] / (stop - start)
                rising = own * (edges[:-1] - start) + np.roll(own, 1, axis=0)
                self._pieces[:, index + 1] += rising
                self._pieces[:, index] += lower[:, index] - rising

    @property
    def centres(self) -> Array:
        """The coefficients that make the line y = x (Greville's abscissae)."""
        return (self.knots[1:-3] + self.knots[2:-2] + self.knots[3:-1]) / 3

    def at(self, x: Array, slope: bool = False) -> Array:
        """Their values or their slopes, (splines, len(x)), continued as lines past both ends."""
        within = np.clip(x, self.edges[0], self.edges[-1])
        cell = np.searchsorted(self.edges[1:-1], within, "right")
        t = within - self.edges[cell]

        def horner(pieces: Array) -> Array:
            total = pieces[-1].take(cell, axis=1)
            for each in pieces[-2::-1]:
                total *= t
                total += each.take(cell, axis=1)
            return total

        derivative = self._pieces[1:] * np.arange(1, 4)[:, None, None]
        nonzero = horner(derivative if slope else self._pieces)
        if not slope and (beyond := x - within).any():
            nonzero += beyond * horner(derivative)
        out = np.zeros((len(self.edges) + 2, len(t)))
        first = cell * len(t) + np.arange(len(t))
        for step, values in enumerate(nonzero):
            out.ravel()[step * len(t) :][first] = values
        return out


@lru_cache(maxsize=64)
def evenly_spaced(cells: int) -> BSplines:
    """The B-splines on cells of unit width, from zero."""
    return BSplines(np.arange(cells + 1.0))


class Cubic(Basis):
    """Combinations of cubic B-splines. Beyond the range they continue as straight lines."""

    max_size = 1_000

    @property
    @abstractmethod
    def mixing(self) -> Array:
        """Each column as a sum of the B-splines; (width, cells + 3)."""

    @cached_property
    def splines(self) -> BSplines:
        """The B-splines, in the position from `low`, whose unit is the mean width of a cell."""
        if not self.knots:
            return evenly_spaced(self.mixing.shape[1] - 3)
        return BSplines(
            (np.array(self.knots) - self.low) / (self.high - self.low) * (len(self.knots) - 1)
        )

    @property
    def _unit(self) -> float:
        return (self.high - self.low) / (len(self.splines.edges) - 1)

    @property
    def detail(self) -> float:
        """The least spacing of the knots."""
        return self._unit * float(np.diff(self.splines.edges).min())

    def fill(self, x: Array, out: Array) -> None:
        """Write the splines."""
        np.matmul(self.mixing, self.splines.at((x - self.low) / self._unit), out=out)

    def slopes(self, x: Array) -> Array:
        """Their derivatives."""
        return self.mixing @ self.splines.at((x - self.low) / self._unit, slope=True) / self._unit

    def breaks(self, start: float, stop: float) -> Array:
        """The knots."""
        if self.knots:
            return np.array(self.knots)
        return np.linspace(self.low, self.high, len(self.splines.edges))


class Spline(Cubic):
    """B-splines with repeated end knots, less the first, whose place the intercept takes.

    Too few columns for a cubic give a quadratic or a line.
    """

    gloss = "spline(x, k) has k B-splines on evenly spaced knots"
    omits_constant = True

    @cached_property
    def mixing(self) -> Array:
        """Each column as a sum of the uniform B-splines."""
        dropped = 0 if self.options.get("constant") else 1
        return _clamped(self.size + dropped)[dropped:]


@lru_cache(maxsize=64)
def _clamped(count: int) -> Array:
    """B-splines with repeated end knots, matched to uniform ones at enough points to fix them."""
    from scipy.interpolate import BSpline

    degree = min(3, count - 1)
    cells = count - degree
    knots = np.clip(np.arange(-degree, count + 1), 0, cells).astype(float)
    points = np.array([0, 1 / 6, *(np.arange(cells - 1) + 1), cells - 1 / 6, cells - 1e-3])
    values = BSpline.design_matrix(points, knots, degree).toarray()
    return np.linalg.solve(evenly_spaced(cells).at(points).T, values).T
