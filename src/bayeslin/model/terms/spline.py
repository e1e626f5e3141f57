"""Cubic splines on evenly spaced knots."""

from abc import abstractmethod
from functools import lru_cache

import numpy as np

from bayeslin.arrays import Array
from bayeslin.caching import cached_property
from bayeslin.model.terms.basis import Basis

# The four uniform cubic B-splines that are nonzero on a cell, in powers of the position within it.
_PIECES = np.array([[1, -3, 3, -1], [4, 0, -6, 3], [1, 3, 3, -3], [0, 0, 0, 1]]) / 6


def uniform_splines(position: Array, cells: int, slope: bool = False) -> Array:
    """The cells + 3 uniform B-splines, or their slopes, continued as lines past both ends."""
    within = np.clip(position, 0, cells)
    cell = np.minimum(within.astype(np.intp), cells - 1)
    t = within - cell
    powers = np.empty((4, len(t)))
    if slope:
        powers[0], powers[1], powers[2], powers[3] = 0, 1, 2 * t, 3 * t * t
    else:
        powers[0], powers[1] = 1, t
        np.multiply(np.multiply(t, t, out=powers[2]), t, out=powers[3])
        if (beyond := position - within).any():
            powers[1:] += beyond * np.array([np.ones_like(t), 2 * t, 3 * powers[2]])
    out = np.zeros((cells + 3, len(t)))
    first = cell * len(t) + np.arange(len(t))
    for step, values in enumerate(_PIECES @ powers):
        out.ravel()[step * len(t) :][first] = values
    return out


class Cubic(Basis):
    """Combinations of uniform cubic B-splines. Beyond the range they continue as straight lines."""

    max_size = 1_000

    @property
    @abstractmethod
    def mixing(self) -> Array:
        """Each column as a sum of the uniform B-splines; (width, cells + 3)."""

    @property
    def cells(self) -> int:
        """The number of intervals between knots."""
        return self.mixing.shape[1] - 3

    @property
    def detail(self) -> float:
        """The spacing of the knots."""
        return (self.high - self.low) / self.cells

    def fill(self, x: Array, out: Array) -> None:
        """Write the splines."""
        np.matmul(self.mixing, uniform_splines((x - self.low) / self.detail, self.cells), out=out)

    def slopes(self, x: Array) -> Array:
        """Their derivatives."""
        return (
            self.mixing
            @ uniform_splines((x - self.low) / self.detail, self.cells, True)
            / self.detail
        )

    def breaks(self, start: float, stop: float) -> Array:
        """The knots."""
        return np.linspace(self.low, self.high, self.cells + 1)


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
    return np.linalg.solve(uniform_splines(points, cells).T, values).T
