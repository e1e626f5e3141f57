"""The block-arrow form of a summary, which makes the cost of group effects linear in the groups.

A few columns z have effects by group. Each group keeps only its rows' parts along z, which is one
row of `group_blocks` for each z. What is left of all the groups is pooled in one factor.
"""

from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, dense, slices
from bayeslin.numerics.linalg.tall_qr import Fill, block_rows, factor_rows, stacked
from bayeslin.numerics.linalg.triangular import RANK_TOLERANCE
from bayeslin.summary.crossed import split_crossed

_LEFT_BY_ROUNDING = 1e-26  # of a column's square in a group, once the earlier ones are out of it
_NO_DIRECTION = 1e-12  # a singular value of a group's block, over its largest, that is rounding


@dataclass(frozen=True)
class Grouping:
    """Each row's group, out of `count`, and the indices of the columns z."""

    codes: Array
    count: int
    indices: Indices


def split_by_group(fill: Fill, rows: int, width: int, grouping: Grouping) -> tuple[Array, Array]:
    """The pooled factor and the blocks, (groups, z, width), of the rows that `fill` writes."""
    from scipy.sparse import csc_array

    codes, count = grouping.codes, grouping.count
    parts = list(slices(rows, max(block_rows(width), count)))

    def block(part: slice) -> Array:
        out = np.empty((width, part.stop - part.start))
        fill(part, out)
        return out

    basis = _orthonormal(np.hstack([block(part)[grouping.indices] for part in parts]), grouping)
    group_blocks = np.zeros((count, len(basis), width))
    for part in parts:
        values, size = block(part).T, part.stop - part.start
        for index, vector in enumerate(basis):
            sums = csc_array((vector[part], codes[part], np.arange(size + 1)), shape=(count, size))
            group_blocks[:, index] += sums @ values

    def residual(part: slice, out: Array) -> None:
        fill(part, out)
        for index, vector in enumerate(basis):
            out -= group_blocks[codes[part], index].T * vector[part]

    return factor_rows(residual, rows, width), group_blocks


def split_sparse(rows: Matrix, indicators: Indices, grouping: Grouping) -> tuple[Array, Array]:
    """`split_by_group` for sparse rows, among whose columns are other categories' `indicators`."""
    basis = _within_groups(dense(rows[:, grouping.indices]), grouping)
    factor, blocks = split_crossed(rows, indicators, basis)
    return factor, blocks.reshape(grouping.count, len(grouping.indices), -1)


def _within_groups(columns: Array, grouping: Grouping) -> Matrix:
    """A sparse orthonormal basis of some columns' parts in each group."""
    from scipy.sparse import csr_array

    basis = _orthonormal(columns.T.copy(), grouping)
    size, count = basis.shape
    places = (grouping.codes[:, None] * np.intp(size) + np.arange(size)).ravel()
    starts, shape = np.arange(count + 1) * size, (count, grouping.count * size)
    return csr_array((basis.T.ravel(), places, starts), shape)


def basis_by_group(columns: Array, grouping: Grouping) -> Matrix:
    """A sparse orthonormal basis of some columns, among which each z is split by group."""
    from scipy.sparse import csr_array, hstack

    basis = _within_groups(columns[:, grouping.indices], grouping)
    others = np.delete(columns, grouping.indices, axis=1)
    others = others / np.maximum(np.linalg.norm(others, axis=0), np.finfo(float).tiny)
    vectors, lengths, _ = np.linalg.svd(others - basis @ (basis.T @ others), full_matrices=False)
    return hstack([basis, csr_array(vectors[:, lengths > RANK_TOLERANCE])], format="csr")


def _orthonormal(basis: Array, grouping: Grouping) -> Array:
    """Some columns, (z, rows), made orthonormal within each group, in place."""
    codes, count = grouping.codes, grouping.count
    for index, vector in enumerate(basis):  # Gram-Schmidt, twice over, in every group at once
        before = np.bincount(codes, vector**2, count)
        for earlier in [*basis[:index]] * 2:
            vector -= earlier * np.bincount(codes, earlier * vector, count)[codes]
        after = np.bincount(codes, vector**2, count)
        vector /= np.sqrt(np.where(after > _LEFT_BY_ROUNDING * before, after, np.inf))[codes]
    return basis


def regrouped(rows: Array, indices: Indices) -> tuple[Array, Array]:
    """Some rows for each group, (groups, any, width), as blocks and as rows to pool."""
    rotation = np.linalg.qr(rows[:, :, indices], mode="complete")[0]
    rows = rotation.transpose(0, 2, 1) @ rows
    return rows[:, : len(indices)], rows[:, len(indices) :].reshape(-1, rows.shape[2])


@dataclass(frozen=True)
class Groups:
    """A problem's `pooled` factor and `group_blocks`. The columns `effects` vary by group.

    Their coefficients follow the problem's own: for each effect, one for each group and then one
    for a group that has not been seen.
    """

    pooled: Array
    group_blocks: Array
    effects: Indices

    @property
    def count(self) -> int:
        """The number of groups."""
        return len(self.group_blocks)

    def slots(self, column: int) -> Indices:
        """The indices of an effect's coefficients."""
        first = self.pooled.shape[1] - 1 + self.effects.tolist().index(column) * (self.count + 1)
        return np.arange(first, first + self.count + 1)

    def without(self, columns: Indices) -> tuple[int, Array]:
        """The rank of some effects, and the factor of what they leave."""
        vectors, lengths, _ = np.linalg.svd(self.group_blocks[:, :, columns], full_matrices=False)
        real = lengths > _NO_DIRECTION * lengths[:, :1]
        if len(columns) == self.group_blocks.shape[1] and real.all():
            return real.size, self.pooled
        vectors = vectors * real[:, None, :]
        left = self.group_blocks - vectors @ (vectors.transpose(0, 2, 1) @ self.group_blocks)
        return int(real.sum()), stacked(self.pooled, left.reshape(-1, left.shape[2]))
