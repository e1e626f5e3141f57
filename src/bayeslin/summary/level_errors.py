"""The errors of absorbed levels' least-squares effects, for a row of unit weight and variance.

In the notation of `cells`, the second category's errors have the covariance S⁻¹. Given those, the
first's are independent, with variances D⁻¹. So a sum l·a + m·b has the variance

    lᵀD⁻¹l + uᵀS⁻¹u,    u = m - WᵀD⁻¹l.
"""

import threading
from typing import Any

import numpy as np

from bayeslin.arrays import EPSILON, Array, Matrix, dense, is_sparse, slices, squared_norms
from bayeslin.caching import cached_property
from bayeslin.numerics.linalg.tall_qr import block_rows
from bayeslin.summary.cells import MOST_DIRECT, Cells

MOST_EXACT = 12_000  # free levels, beyond which a dense root of S⁻¹ is too large to hold
DRAWS = 1000  # then an sd is good to 1/√(2·DRAWS), and the ends of an interval to 0.044 sd
_ALWAYS_SOLVED = 8  # sums: fewer than any one piece of a long table has
_AT_ONCE = 32  # right sides, which then stay in the cache
_SOLVE_COST = 1000  # of each cell in one solve, where a dense root costs the levels cubed
_CHEAP_ROOT, _CHEAP_PRODUCT = 2000, 50_000_000  # levels, and rows times levels: under a second
_AMPLE = 3  # spare rows for each level, with which a stand-in's error does not sway the checks


class LevelErrors:
    """Variances, covariances and draws. Sums of the errors are given as `loads`, (sums, levels).

    A few sums take a solve each. A root of S⁻¹ is made once the solves have cost as much as it.
    """

    def __init__(self, cells: Cells, seed: int) -> None:
        self.cells, self._seed = cells, seed
        self._solves, self._lock = 0, threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.cells, self._seed)

    @property
    def is_sampled(self) -> bool:
        """Whether the root would be made of draws."""
        return len(self.cells.free) > MOST_EXACT

    def for_checks(self, rows: int) -> "LevelErrors | None":
        """These, or a stand-in if so many rows' leverages would take long; None if it would err."""
        free = len(self.cells.free)
        if free <= _CHEAP_ROOT and rows * free <= _CHEAP_PRODUCT:
            return self
        is_ample = rows - self.cells.rank >= _AMPLE * free
        return _Unlinked(self.cells, self._seed) if is_ample else None

    def split(self, loads: Matrix) -> tuple[Matrix, Matrix]:
        """D^(-1/2)·l and u, for each sum."""
        first, shares = self.cells.shape[0], self.cells.shares[:, 0]
        own, through = loads[:, :first], loads[:, :first]
        own.data = own.data * np.sqrt(shares[own.indices])
        through.data = through.data * shares[through.indices]
        return own, loads[:, first:] - through @ self.cells.weights

    def variances(self, loads: Matrix) -> Array:
        """The variance of each sum."""
        own, rest = self.split(loads)
        return _squares(own) + self._variances(rest)

    def covariance(self, loads: Matrix) -> Array:
        """The covariance of the sums."""
        own, rest = self.split(loads)
        return dense(own @ own.T) + self._covariance(rest)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Exact draws of all the errors; (count, levels)."""
        cells = self.cells
        second = np.zeros((cells.shape[1], count))
        if self.is_sampled or (root := self._root_for(count)) is None:
            second[cells.free] = self._solved_draws(count, rng)
        else:
            second[cells.free] = root @ rng.standard_normal((len(root), count))
        first = rng.standard_normal((cells.shape[0], count)) * np.sqrt(cells.shares)
        return np.vstack([first - cells.weights @ second * cells.shares, second]).T

    def _variances(self, rest: Matrix) -> Array:
        rest, variances = rest[:, self.cells.free], np.zeros(rest.shape[0])
        moved = np.flatnonzero(_squares(rest))
        root = self._root_for(len(moved))
        step = _AT_ONCE if root is None else block_rows(root.shape[1] + 1)
        for part in (moved[each] for each in slices(len(moved), step)):
            if root is None:
                right = dense(rest[part]).T
                variances[part] = np.sum(right * self.cells.solve_schur(right), axis=0)
            else:
                variances[part] = _squares(rest[part] @ root)
        return variances

    def _covariance(self, rest: Matrix) -> Array:
        rest, count = rest[:, self.cells.free], rest.shape[0]
        if (root := self._root_for(count)) is not None:
            spread = rest @ root
            return np.asarray(spread @ spread.T)
        solved = (self.cells.solve_schur(dense(rest[part]).T) for part in slices(count, _AT_ONCE))
        return np.hstack([np.empty((count, 0)), *(rest @ each for each in solved)])

    def _root_for(self, count: int) -> Array | None:
        """The root, unless so many more solves are the better way."""
        cells = self.cells
        if len(cells.free) <= MOST_DIRECT:
            return cells.root
        with self._lock:  # so that threads do not each make a root
            self._solves += count
            worth = min(len(cells.free) ** 3 / (_SOLVE_COST * cells.weights.size), DRAWS)
            if self._solves <= worth or (self.is_sampled and count <= _ALWAYS_SOLVED):
                return None
            return self._sampled_root if self.is_sampled else cells.root

    @cached_property
    def _sampled_root(self) -> Array:
        return self._solved_draws(DRAWS, np.random.default_rng(self._seed)) / DRAWS**0.5

    def _solved_draws(self, count: int, rng: np.random.Generator) -> Array:
        """The second category's effects, fitted to pure noise in each cell; (free, count)."""
        cells = self.cells
        first, second = cells.indicators()
        draws = np.empty((len(cells.free), count))
        for part in slices(count, _AT_ONCE):
            noise = rng.standard_normal((first.shape[0], part.stop - part.start))
            right = second.T @ noise - cells.weights.T @ (first.T @ noise * cells.shares)
            draws[:, part] = cells.solve_schur(right[cells.free])
        return draws


class _Unlinked(LevelErrors):
    """The second category's errors taken as independent, which needs no solve.

    The variances put the diagonal of S for S, so the leverages still add up to the rank. The
    covariance, by which outliers are judged, puts E, which is larger than S and so accuses no row.
    """

    @cached_property
    def _inverse_diagonal(self) -> Array:
        """1/diag(S), with zeros for the levels that are pinned."""
        cells = self.cells
        inverse = np.zeros(cells.shape[1])
        (first, second), weights = cells.filled()
        left = weights * np.maximum(1 - weights * cells.shares[first, 0], EPSILON)
        inverse[cells.free] = 1 / np.bincount(second, left)[cells.free]
        return inverse

    def _variances(self, rest: Matrix) -> Array:
        return np.asarray(rest**2 @ self._inverse_diagonal)

    def _covariance(self, rest: Matrix) -> Array:
        rest = rest[:, self.cells.free]
        return dense(rest / self.cells.totals[self.cells.shape[0] + self.cells.free] @ rest.T)


def _squares(rows: Matrix) -> Array:
    return np.ravel(rows.power(2).sum(axis=1)) if is_sparse(rows) else squared_norms(rows, 1)
