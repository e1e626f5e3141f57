"""Least squares for many small problems at once, with the problems down the first axis."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Indices, slices, squared_norms

_CONDITION = 1e7  # of a variance inflation, or a response over its residual; beyond, digits go
_BLOCK = 2**15  # numbers, which stay in the cache from one product to the next
_ABOVE_ROUNDING = 1e3  # a pivot over its column's rounding error, below which it is in doubt


@dataclass(frozen=True)
class Solved:
    """Estimates and unit-noise variances of some rows, (problems, rows), and residual sums.

    The problems that are not `sound` need the care of a fit of their own.
    """

    estimates: Array
    variances: Array
    rss: Array
    sound: Array


@dataclass(frozen=True)
class Factors:
    """Triangular `factors` of [columns, response], with the `inverse` of each one's columns.

    The problems that are not `sound` have no inverse to trust.
    """

    factors: Array
    inverse: Array
    sound: Array

    def solved(self, rows: Array) -> Solved:
        """Least squares on all the columns."""
        root = rows @ self.inverse
        estimates = (root @ self.factors[:, :-1, -1:])[..., 0]
        return Solved(estimates, np.sum(root**2, axis=2), self.factors[:, -1, -1] ** 2, self.sound)


def by_group(matrix: Array, starts: Indices, rounding_error: Array) -> Factors:
    """For consecutive runs of the rows of [columns, response], which begin at `starts`.

    `rounding_error` is the length of that in each run's columns; (runs, columns + 1).
    """
    sizes, width = np.diff(starts), matrix.shape[1]
    factors = np.zeros((len(sizes), width, width))
    padded = np.vstack([matrix, np.zeros(width)])
    heights = 2 ** np.ceil(np.log2(np.maximum(sizes, width))).astype(int)
    for height in np.unique(heights):  # groups of like size are padded with zeros to one shape
        chosen, steps = np.flatnonzero(heights == height), np.arange(height)
        indices = np.where(steps < sizes[chosen, None], starts[chosen, None] + steps, -1)
        factors[chosen] = np.linalg.qr(padded[indices], mode="r")
    lengths = np.sqrt(np.sum(factors**2, axis=1))
    pivots = np.abs(np.einsum("gii->gi", factors))
    sound = (pivots > np.maximum(lengths / _CONDITION**0.5, _ABOVE_ROUNDING * rounding_error)).all(
        axis=1
    )
    inverse = np.linalg.inv(np.where(sound[:, None, None], factors[:, :-1, :-1], np.eye(width - 1)))
    sound &= (np.sum((inverse * lengths[:, :-1, None]) ** 2, axis=2) < _CONDITION).all(axis=1)
    return Factors(factors, inverse, sound)


def by_response(
    columns: Array,
    responses: Callable[[slice], Array],
    count: int,
    rows: Array,
    rounding_error: Array,
) -> Solved:
    """For each of `count` responses on the same columns. `responses` gives a copy of some."""
    basis, factor = np.linalg.qr(columns)
    lengths = np.sqrt(squared_norms(columns))
    limits = np.maximum(
        lengths / _CONDITION**0.5, _ABOVE_ROUNDING * rounding_error[:-1] * np.sqrt(len(columns))
    )
    if len(columns) <= len(lengths) or not (np.abs(factor.diagonal()) > limits).all():
        nothing = np.zeros((count, len(rows)))
        return Solved(nothing, nothing, np.ones(count), np.zeros(count, bool))
    along, rss = np.empty((len(lengths), count)), np.empty(count)
    for part in slices(count, max(_BLOCK // len(columns), 64)):
        residuals = responses(part)
        along[:, part] = basis.T @ residuals
        residuals -= basis @ along[:, part]
        rss[part] = squared_norms(residuals)
    root = np.linalg.solve(factor.T, rows.T).T
    sound = rss * _CONDITION**2 > squared_norms(along)
    return Solved((root @ along).T, np.tile(squared_norms(root, 1), (count, 1)), rss, sound)
