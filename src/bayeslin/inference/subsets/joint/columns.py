"""Triangular factors of many subsets of some columns at once."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Indices, slices
from bayeslin.numerics.linalg.triangular import inverses

LEAST_FLOOR = 1e-100  # under a column of zeros, so that it has a factor
_JITTER = 2e-15  # for each column, on a unit diagonal, so that Cholesky's method cannot fail
_SOUND = 1e-8  # the least determinant there that leaves every eigenvalue far above the jitter
_CLEAR = 1e8  # a pivot this many times its floor is not made of the floors of other columns
_CELLS = 100_000  # numbers that are factorised together, and stay in the cache


def by_size(active: Array) -> Iterator[tuple[Indices, Indices]]:
    """Runs of subsets that are equally large, with their columns and then -1 for the response."""
    sizes = active.sum(axis=1)
    for size in np.unique(sizes).tolist():
        alike = np.flatnonzero(sizes == size)
        for part in slices(len(alike), _CELLS // ((size + 1) * (active.shape[1] + 1)) + 1):
            columns = np.full((len(alike[part]), size + 1), -1)
            columns[:, :-1] = np.nonzero(active[alike[part]])[1].reshape(len(columns), size)
            yield alike[part], columns


def factors(vectors: Array, floors: Array) -> Array:
    """R for each set of columns, (sets, columns, rows), with a private row of `floors` for each."""
    gram, own = vectors @ vectors.mT, np.arange(vectors.shape[1])
    squares = gram[:, own, own] + floors**2
    gram[:, own, own] = squares * (1 + _JITTER * len(own))
    found = np.linalg.cholesky(gram).mT
    lost = (found[:, own, own] ** 2 / squares).prod(axis=1) < _SOUND
    if lost.any():
        private = floors[lost, :, None] * np.eye(len(own))
        found[lost] = np.linalg.qr(np.concatenate([vectors[lost], private], axis=2).mT, mode="r")
    return found


@dataclass(frozen=True)
class Columns:
    """[columns, response] as `vectors`, (columns + 1, rows), each good to within its floor."""

    vectors: Array
    floors: Array

    @classmethod
    def of(cls, rows: Array, floors: Array) -> "Columns":
        """From rows of [columns, response], and the floors of the columns."""
        return cls(rows.T.copy(), np.append(floors, 0.0) + LEAST_FLOOR)

    def fit(self, active: Array) -> tuple[Array, Array, Array]:
        """For each subset: its independent columns, their log det R, and the residual sum.

        A column is not independent if most of what is new in it comes from the floors.
        """
        independent, (log_det, rss) = np.zeros(active.shape, bool), np.empty((2, len(active)))
        for some, columns in by_size(active):
            factor, own = factors(self.vectors[columns], self.floors[columns]), columns[:, :-1]
            pivots, floors = np.abs(factor.diagonal(0, 1, 2)), self.floors[own]
            new = pivots[:, :-1] > _CLEAR * floors
            doubtful = ~new.all(axis=1)
            if doubtful.any():
                shares = inverses(factor[doubtful, :-1, :-1] / floors[doubtful, None]) ** 2
                new[doubtful] = shares.sum(axis=1) < 0.5
            independent[some[:, None], own], rss[some] = new, pivots[:, -1] ** 2
            log_det[some] = np.log(np.where(new, pivots[:, :-1], 1)).sum(axis=1)
        return independent, log_det, rss
