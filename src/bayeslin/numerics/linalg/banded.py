"""Sparse positive definite matrices, put in an order that keeps their entries near the diagonal.

A matrix is held as LAPACK's lower band, (size, width + 1), whose row j is its column j from the
diagonal down. If the width equals the size, the same memory is also the dense matrix.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import lapack

from bayeslin.arrays import Array, Indices, Matrix, dense, slices

_CELLS = 4_000_000  # numbers in the right-hand sides that are solved together


@dataclass(frozen=True)
class Band:
    """The `position` of each unknown, such that those which meet are at most `width` apart."""

    position: Indices
    width: int

    @classmethod
    def of(cls, first: Indices, second: Indices, size: int) -> "Band":
        """For the pairs of unknowns that meet, by the reverse Cuthill-McKee order."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        pattern = csr_array((np.ones(len(first), bool), (first, second)), (size, size))
        position = np.argsort(reverse_cuthill_mckee(pattern))
        width = int(np.abs(position[first] - position[second]).max(initial=0))
        return cls(position, size if size > 64 and 2 * width > size else width)

    @property
    def shape(self) -> tuple[int, int]:
        """That of a matrix in this form."""
        return len(self.position), self.width + 1

    def cells(self, first: Indices, second: Indices) -> Indices:
        """Where the entries of some pairs of unknowns are, in the flattened band."""
        one, other = self.position[first], self.position[second]
        return np.minimum(one, other) * self.width + np.maximum(one, other)


def _is_dense(lower: Array) -> bool:
    return lower.shape[1] > len(lower)


def cholesky(lower: Array) -> bool:
    """Replace a matrix by its factor L. False if it is not positive definite in floating point."""
    if _is_dense(lower):
        failed = lapack.dpotrf(square(lower), lower=True, clean=False, overwrite_a=True)[1]
    else:
        failed = lapack.dpbtrf(lower.T, lower=True, overwrite_ab=True)[1]
    return not failed and bool(np.isfinite(lower[-1, 0]))


def square(lower: Array) -> Array:
    """The lower triangle, written out; a view, if the band is as wide as the matrix."""
    size = len(lower)
    if _is_dense(lower):
        return lower.reshape(-1)[: size * size].reshape(size, size).T
    return _windows(lower, np.zeros(1, np.intp), size)[0]


def packed(matrix: Array, width: int) -> Array:
    """The band of a symmetric matrix that is written out."""
    size = len(matrix)
    if width == size:
        return np.append(np.triu(matrix), np.zeros(size)).reshape(size, -1)
    own = np.arange(size)[:, None]
    return np.pad(matrix, [(0, 0), (0, width)])[own, own + np.arange(width + 1)]


def solve(factor: Array, right: Array) -> Array:
    """(LLᵀ)⁻¹b."""
    if _is_dense(factor):
        return np.asarray(lapack.dpotrs(square(factor), right, lower=True)[0])
    return np.asarray(lapack.dpbtrs(factor.T, right, lower=True)[0])


def solve_root(factor: Array, right: Array, transposed: bool = False) -> Array:
    """L⁻¹b, or L⁻ᵀb."""
    if _is_dense(factor):
        return np.asarray(
            lapack.dtrtrs(square(factor), right, lower=True, trans=int(transposed))[0]
        )
    return np.asarray(lapack.dtbtrs(factor.T, right, "L", "T" if transposed else "N")[0])


def _windows(lower: Array, starts: Indices, size: int) -> Array:
    """The lower triangles of some blocks on the diagonal; (starts, size, size)."""
    row, column = np.tril_indices(size)
    row, column = (each[row - column < lower.shape[1]] for each in (row, column))
    blocks = np.zeros((len(starts), size, size))
    blocks[:, row, column] = lower[starts[:, None] + column, row - column]
    return blocks


@dataclass(frozen=True)
class Inverse:
    """The inverse of the matrix Q that is `lower`, and has the `factor` L.

    A block W on the diagonal that is as wide as the band parts the unknowns before it from those
    after. Eliminating the first leaves L_W·L_Wᵀ, and eliminating the others leaves the like for the
    reversed matrix. So the block of Q⁻¹ is the inverse of their sum less Q_W.
    """

    lower: Array
    factor: Array
    _known: dict[int, Array] = field(default_factory=dict)

    @property
    def _width(self) -> int:
        return max(int(self.lower.shape[1]) - 1, 1)

    def quadratic(self, rows: Matrix) -> Array:
        """aᵀQ⁻¹a for each row a of a sparse matrix. Those with entries close together are quick."""
        count, size = rows.shape
        width = self._width
        counts, found = np.diff(rows.indptr), np.zeros(count)
        filled = np.flatnonzero(counts)
        if not len(filled):
            return found
        first = np.minimum.reduceat(rows.indices, rows.indptr[filled])
        spans = np.maximum.reduceat(rows.indices, rows.indptr[filled]) - first
        is_near = (spans <= 3 * width) & (counts[filled] <= 32) & (len(filled) > 8)
        for far in (filled[~is_near][p] for p in slices((~is_near).sum(), _CELLS // size + 1)):
            found[far] = np.sum(solve_root(self.factor, dense(rows[far]).T) ** 2, axis=0)
        if is_near.any():
            near, length = filled[is_near], min(width + int(spans[is_near].max()), size)
            blocks, block = self._blocks(length), first[is_near] // width
            slots = np.arange(counts[near].max())
            entries = rows.indptr[near, None] + np.minimum(slots, counts[near, None] - 1)
            values = rows.data[entries] * (slots < counts[near, None])
            index = rows.indices[entries] - np.minimum(block * width, size - length)[:, None]
            own = blocks[block[:, None, None], index[:, :, None], index[:, None]]
            found[near] = np.einsum("ri,rij,rj->r", values, own, values)
        return found

    def _blocks(self, length: int) -> Array:
        """The blocks of Q⁻¹ that start a width apart; (blocks, length, length)."""
        if length not in self._known:
            self._known[length] = self._inverted_blocks(length)
        return self._known[length]

    def _inverted_blocks(self, length: int) -> Array:
        size, columns = self.lower.shape
        if self._width >= size:
            half = lapack.dpotri(square(self.factor), lower=True)[0]
            return np.asarray(np.tril(half) + np.tril(half, -1).T)[None]
        starts = np.minimum(np.arange(0, size, self._width), size - length)
        offsets = np.arange(columns)
        backward = self.lower[size - 1 - np.arange(size)[:, None] - offsets, offsets]
        cholesky(backward)
        before = _windows(self.factor, starts, length)
        after = _windows(backward, size - length - starts, length)[:, ::-1]
        own = _windows(self.lower, starts, length)
        left = before @ before.mT + after @ after.mT - own - np.tril(own, -1).mT
        return np.linalg.inv(left) if length > 1 else 1 / left
