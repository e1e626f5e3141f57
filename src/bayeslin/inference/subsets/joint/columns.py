"""Triangular factors of many subsets of some columns at once."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Indices, slices

_JITTER = 1e-14  # on a unit diagonal, so that rounding cannot make Cholesky's method fail
_SOUND = 1e-4  # a pivot below this share of its column has lost too many digits to that method
_NEW = 10.0  # a pivot this many times its floor is more than rounding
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
    if (lost := (found[:, own, own] ** 2 < _SOUND**2 * squares).any(axis=1)).any():
        private = floors[lost, :, None] * np.eye(len(own))
        found[lost] = np.linalg.qr(np.concatenate([vectors[lost], private], axis=2).mT, mode="r")
    return found


@dataclass(frozen=True)
class Columns:
    """[columns, response] as `vectors`, (columns + 1, rows), each good to within its floor."""

    vectors: Array
    floors: Array

    def fit(self, active: Array) -> tuple[Array, Array, Array]:
        """For each subset: its independent columns, their log det R, and the residual sum."""
        pivots, rss = np.zeros(active.shape), np.empty(len(active))
        for some, columns in by_size(active):
            found = np.abs(factors(self.vectors[columns], self.floors[columns]).diagonal(0, 1, 2))
            pivots[some[:, None], columns[:, :-1]], rss[some] = found[:, :-1], found[:, -1] ** 2
        independent = pivots > _NEW * self.floors[:-1]
        return independent, np.log(np.where(independent, pivots, 1)).sum(axis=1), rss
