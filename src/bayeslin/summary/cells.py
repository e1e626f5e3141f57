"""Least squares on the levels of two categories, which needs only the weight in each cell.

With the table of weights W, its row sums D and its column sums E, the normal equations are

    D a + W b = s,    Wᵀa + E b = t.

The first category's effects a are eliminated, which leaves S b = t - WᵀD⁻¹s for the second's, with
the Schur complement S = E - WᵀD⁻¹W. Levels that shared cells join form a component. A constant can
pass from a to b within each, so one b of each is pinned at zero.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from bayeslin.arrays import Array, Indices, Matrix, dense, is_sparse, slices
from bayeslin.caching import cached_property
from bayeslin.numerics.integration.accuracy import ConvergenceError
from bayeslin.numerics.linalg.sparse import Operator, conjugate_gradients, solver_for
from bayeslin.numerics.linalg.tall_qr import block_rows

MOST_DIRECT = 300  # levels of the second category, beyond which iterating beats forming S
_WELL_CONNECTED = 40  # steps within which such a table converges
_DENSE = 4  # cells for each row, up to which dense products are the quicker


class Crossing(NamedTuple):
    """Some rows' levels of the two categories, and how many levels each has."""

    codes: Sequence[Array]
    shape: tuple[int, int]


class Cells:
    """The table of `weights`. A lone category is crossed with a second of one level.

    Arrays over all the levels have the first category's and then the second's.
    """

    def __init__(self, weights: Matrix) -> None:
        self.weights, self.shape = weights, weights.shape
        self._converges_quickly = True

    def __reduce__(self) -> tuple[Any, ...]:
        return Cells, (self.weights,)

    @classmethod
    def of(cls, crossing: Crossing, weights: Array | None) -> "Cells":
        """The table of some rows. None stands for weights of one."""
        from scipy.sparse import csr_array

        (first, second), shape = crossing
        weights = np.ones(len(first)) if weights is None else weights
        if shape[0] * shape[1] > _DENSE * len(first):
            return cls(csr_array((weights, (first, second)), shape))
        places = first * np.intp(shape[1])
        places += second
        return cls(np.bincount(places, weights, shape[0] * shape[1]).reshape(shape))

    def filled(self) -> tuple[list[Array], Array]:
        """The two levels of each cell that has rows, and its weight."""
        from scipy.sparse import coo_array

        entries = coo_array(self.weights)
        return [entries.row, entries.col], entries.data

    def indicators(self) -> list[Matrix]:
        """Each category's, (filled cells, levels), times the root of the cell's weight."""
        from scipy.sparse import csr_array

        codes, weights = self.filled()
        return [
            csr_array((np.sqrt(weights), own, np.arange(len(own) + 1)), (len(own), count))
            for own, count in zip(codes, self.shape, strict=True)
        ]

    @cached_property
    def totals(self) -> Array:
        """The weight in each level."""
        first, second = self.shape
        return np.append(self.weights @ np.ones(second), np.ones(first) @ self.weights)

    @cached_property
    def shares(self) -> Array:
        """D⁻¹, as a column; zero for a level that has no rows yet."""
        totals = self.totals[: self.shape[0], None]
        return 1 / np.where(totals > 0, totals, np.inf)

    @cached_property
    def components(self) -> Array:
        """The component of each level of the second category."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components

        first, second = self.shape
        if second <= MOST_DIRECT:
            return np.asarray(connected_components(csr_array(self._few_links), directed=False)[1])
        table = csr_array(self.weights)
        starts = np.pad(table.indptr, (0, second), "edge")
        graph = csr_array((table.data, table.indices + first, starts), (first + second,) * 2)
        labels = connected_components(graph, directed=False)[1][first:]
        return np.unique(labels, return_inverse=True)[1]

    @cached_property
    def redundant(self) -> Indices:
        """The second category's last level in each component but that of its baseline.

        These are the columns that would be dropped if each level had one.
        """
        backwards = np.unique(self.components[::-1], return_index=True)[1]
        return np.sort(self.shape[1] - 1 - np.delete(backwards, self.components[0]))

    @cached_property
    def free(self) -> Indices:
        """The second category's levels that are not pinned."""
        return np.setdiff1d(np.arange(1, self.shape[1]), self.redundant, assume_unique=True)

    @property
    def rank(self) -> int:
        """The number of effects that the rows determine."""
        return int(self.shape[0]) + len(self.free)

    def _links(self) -> Array:
        """WᵀD⁻¹W."""
        roots = np.sqrt(self.shares)
        if is_sparse(self.weights):
            scaled = (self.weights * roots).tocsr()
            return dense(scaled.T @ scaled)
        parts = slices(self.shape[0], block_rows(self.shape[1]) // 4)
        blocks = (self.weights[part] * roots[part] for part in parts)
        return np.asarray(sum(block.T @ block for block in blocks))

    @cached_property
    def _few_links(self) -> Array:
        return self._links()

    @cached_property
    def root(self) -> Array:
        """A dense root of S⁻¹, over the free levels."""
        if not len(self.free):
            return np.zeros((0, 0))
        schur = -self._few_links if self.shape[1] <= MOST_DIRECT else -self._links()
        # Each row of S sums to zero, which gives its diagonal with no cancellation.
        np.fill_diagonal(schur, 0)
        np.fill_diagonal(schur, -schur.sum(axis=1))
        schur = schur[np.ix_(self.free, self.free)]
        factor, failed = lapack.dpotrf(schur.T, lower=True, overwrite_a=True)
        if failed:
            raise _too_weak()
        return np.asarray(lapack.dtrtri(factor, lower=True, overwrite_c=True)[0].T)

    def solve(self, sums: Array) -> Array:
        """The effects [a; b] for the sums [s; t]; (levels, any)."""
        first = self.shape[0]
        means, effects = sums[:first] * self.shares, np.zeros(sums.shape)
        right = (sums[first:] - self.weights.T @ means)[self.free]
        effects[first + self.free] = self.solve_schur(right)
        effects[:first] = means - self.weights @ effects[first:] * self.shares
        return effects

    def sums(self, effects: Array) -> Array:
        """The inverse of `solve`."""
        first, second = np.split(effects, [self.shape[0]])
        across = np.vstack([self.weights @ second, self.weights.T @ first])
        return self.totals[:, None] * effects + across

    def solve_schur(self, right: Array) -> Array:
        """S⁻¹·right, over the free levels."""
        first, second = self.shape
        if second <= MOST_DIRECT:
            return self.root @ (self.root.T @ right)
        if self._converges_quickly:
            totals = self.totals[first + self.free]
            with suppress(np.linalg.LinAlgError):
                return conjugate_gradients(self._schur_times, totals, right, _WELL_CONNECTED)
            self._converges_quickly = False
        try:
            return self._solve_whole(np.pad(right, ((first, 0), (0, 0))))[first:]
        except np.linalg.LinAlgError:
            raise _too_weak() from None

    def _schur_times(self, free: Array) -> Array:
        effects = np.zeros((self.shape[1], free.shape[1]))
        effects[self.free] = free
        through = self.weights.T @ (self.weights @ effects * self.shares)
        return np.asarray((self.totals[self.shape[0] :, None] * effects - through)[self.free])

    @cached_property
    def _solve_whole(self) -> Operator:
        """For both categories at once, since one level with many cells would make S dense."""
        from scipy.sparse import block_array, csr_array, diags_array

        table = csr_array(self.weights)[:, self.free]
        first, second = np.split(np.where(self.totals > 0, self.totals, 1), [self.shape[0]])
        blocks = [[diags_array(first), table], [table.T, diags_array(second[self.free])]]
        return solver_for(block_array(blocks, format="csr"))


def _too_weak() -> ConvergenceError:
    return ConvergenceError(
        "The rows link the levels of the two largest categories too weakly to tell their effects "
        "apart. Merge some levels, leave out rows of negligible weight, or drop one category."
    )
