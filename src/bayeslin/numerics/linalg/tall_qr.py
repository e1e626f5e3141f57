"""The factor of a tall matrix that is only ever seen a few rows at a time.

Cholesky of AᵀA runs at the speed of BLAS but squares the condition number. So a pilot sample
finds the columns that earlier ones nearly explain (often the response, or a category's last
level), and each block has those replaced by their residuals before it is multiplied. The result
is kept only if what was multiplied proves well conditioned. Otherwise the pass is the pilot for
the next, and Householder reflections are the last resort.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import lapack

from bayeslin.arrays import TINY, Array, Indices, Matrix, slices, squared_norms
from bayeslin.numerics.linalg.triangular import fold_pairwise, inverse, qr_factor, solve
from bayeslin.parallel import in_threads, over_rows, serial_blas

Fill = Callable[[slice, Array], None]
"""Writes some rows of the matrix, transposed, into an array of shape (width, rows)."""

Sparse = Callable[[slice], Matrix]
"""Gives some rows of the same matrix in sparse form."""

MAX_INFLATION = 2e3  # of a column's variance by the others; about three digits are lost at this
EXPLAINED = 0.005  # a column is replaced if less than this share of it is its own
_QUICK = 5e6  # multiplications, below which the reflections are as quick
NEGLIGIBLE = 1e-8  # below this length, relative to the column, a residual's errors are rounding
_PILOT_RIDGE = 1e-14  # for each column; above rounding, so that a singular pilot has a factor
_ROUNDING = 1e-15  # of a unit diagonal


def factor_rows(fill: Fill, rows: int, width: int, sparse: Sparse | None = None) -> Array:
    """The factor of the (rows, width) matrix that `fill` writes, and `sparse` gives if it can."""
    sample, factor = max(2000, 2 * width), None
    with np.errstate(all="ignore"):
        if sparse is not None and rows > width:
            plain = _sparse_gram(sparse, rows, width)
            factor = _by_cholesky(plain, partial(_sparse_changed, sparse, rows, plain))
        elif rows >= 3 * sample or (rows > 20 * width and rows * width**2 > _QUICK):
            with serial_blas():
                pilot = _gram(fill, range(0, rows, max(rows // sample, 3) | 1), width, None)
                factor = _by_cholesky(pilot, partial(_gram, fill, range(rows), width))
    if factor is not None:
        return factor

    def share(part: slice) -> Array:
        blocks = _blocks(fill, range(rows)[part], width, max(4 * width, block_rows(width) // 6))
        factor = fold_pairwise((qr_factor(block.T) for block in blocks), stacked)
        return np.zeros((0, width)) if factor is None else factor

    shares = over_rows(share, rows, width) if rows > 8 * width else [share(slice(0, rows))]
    return shares[0] if len(shares) == 1 else stacked(*shares)


def fill_from(matrix: Array) -> Fill:
    """The `Fill` of a matrix that is already written out, (rows, width)."""
    return lambda part, out: np.copyto(out, matrix[part].T)


def _by_cholesky(gram: Array, gram_of: Callable[["_Change"], Array]) -> Array | None:
    """The factor, from a pilot's Gram matrix; None if no change of columns makes that accurate.

    `gram_of` gives the Gram matrix of all the rows after a change.
    """
    change = _Change(np.arange(0), np.zeros((0, len(gram))))
    for _ in range(3):
        if (further := _Change.from_pilot(gram)) is None:
            break
        change = change.then(further)
        gram = gram_of(change)
        if (factor := change.factor(gram)) is not None:
            return factor
    return None


def stacked(*factors: Array) -> Array:
    """The factor of several matrices, one above the other."""
    return qr_factor(np.vstack(factors))


def block_rows(width: int) -> int:
    """Rows at a time: few enough to stay in cache, enough for BLAS and NumPy to reach speed."""
    return max(min(2000, 2_000_000 // width), min(400_000 // width, 20_000)) | 8


def _blocks(fill: Fill, rows: range, width: int, step: int) -> Iterator[Array]:
    buffer = np.empty(width * min(step, len(rows)))
    for part in slices(len(rows), step):
        chosen = rows[part]
        block = buffer[: width * len(chosen)].reshape(width, len(chosen))
        fill(slice(chosen.start, chosen.stop, chosen.step), block)
        yield block


def _gram(fill: Fill, rows: range, width: int, change: "_Change | None") -> Array:
    def share(part: slice) -> Array:
        total = np.zeros((width, width))
        with np.errstate(all="ignore"):
            for block in _blocks(fill, rows[part], width, block_rows(width)):
                if change is not None and len(change.columns):
                    block[change.columns] = np.dot(change.weights, block)
                total += np.dot(block, block.T)
        return total

    return np.asarray(sum(over_rows(share, len(rows), width)))


def _sparse_gram(sparse: Sparse, rows: int, width: int) -> Array:
    def product(part: slice) -> Matrix:
        block = sparse(part)
        return (block.T @ block).tocoo()

    total = np.zeros((width, width))
    for each in in_threads(product, list(slices(rows, 50_000))):
        total[each.row, each.col] += each.data
    return total


def _sparse_changed(sparse: Sparse, rows: int, plain: Array, change: "_Change") -> Array:
    """The Gram matrix after a change, of which only the changed columns need the rows again."""
    changed, total = change.columns, plain.copy()
    across, own = np.zeros((len(plain), len(changed))), np.zeros((len(changed), len(changed)))
    for part in slices(rows if len(changed) else 0, max(1000, 2_000_000 // (len(changed) + 8))):
        block = sparse(part)
        residuals = block @ change.weights.T
        across += block.T @ residuals
        own += residuals.T @ residuals
    across[changed] = own
    total[:, changed], total[changed] = across, across.T
    return total


def _cholesky(gram: Array, added: Array | float) -> tuple[Array, Array] | None:
    """The factor of the Gram matrix scaled to a unit diagonal, plus `added`; and the scales."""
    if not np.isfinite(gram).all():
        return None
    lengths = np.sqrt(np.abs(gram.diagonal()))
    scales = np.where(lengths > 0, lengths, 1.0)
    unit = gram / scales
    unit /= scales[:, None]
    np.fill_diagonal(unit, 1 + added)
    factor, failed = lapack.dpotrf(unit.T, overwrite_a=True)
    return None if failed else (factor, lengths)


@dataclass(frozen=True)
class _Change:
    """Replaces `columns` by `weights` times all columns: a unit triangular change of basis."""

    columns: Indices
    weights: Array

    @classmethod
    def from_pilot(cls, gram: Array) -> "_Change | None":
        """The change that replaces each nearly explained column by its residual on earlier ones."""
        if (found := _cholesky(gram, _PILOT_RIDGE * max(10, len(gram)))) is None:
            return None
        factor, lengths = found
        columns = np.flatnonzero(factor.diagonal() ** 2 < EXPLAINED)
        if not len(columns):
            return cls(columns, np.zeros((0, len(gram))))
        scales = np.where(lengths > 0, lengths, 1.0)
        weights = solve(factor, _units(len(gram), columns)).T / scales
        return cls(columns, weights / weights[np.arange(len(columns)), columns, None])

    @property
    def _others(self) -> Array:
        """The weights on the columns that stay as they are."""
        return self.weights * ~np.isin(np.arange(self.weights.shape[1]), self.columns)

    def then(self, later: "_Change") -> "_Change":
        """This change followed by one of the changed columns."""
        columns = np.union1d(self.columns, later.columns)
        weights = _units(self.weights.shape[1], columns).T
        weights[np.searchsorted(columns, later.columns)] = later.weights
        earlier = weights[:, self.columns]
        weights[:, self.columns] = 0
        return _Change(columns, weights + earlier @ self.weights)

    def undone(self, matrix: Array) -> Array:
        """M, given M·T, where T is this change of basis."""
        if not len(self.columns):
            return matrix
        known = matrix[:, self.columns] - matrix @ self._others.T
        original = matrix.copy()
        original[:, self.columns] = solve(
            self.weights[:, self.columns].T, known.T, transposed=True
        ).T
        return original

    def factor(self, gram: Array) -> Array | None:
        """The original columns' factor, if the changed ones' Gram matrix gives it accurately."""
        squares = gram.diagonal()
        original = squares.copy()
        back = _units(len(gram), self.columns) - self._others.T
        back = solve(self.weights[:, self.columns].T, back.T, transposed=True).T
        original[self.columns] = np.sum(back * (gram @ back), axis=0)
        # A residual that is all rounding may be as collinear as it likes.
        slack = np.minimum(NEGLIGIBLE**2 * np.abs(original) / np.maximum(squares, TINY), 1.0)
        found = _cholesky(gram, slack)
        most = max(MAX_INFLATION, 200 * len(gram))  # each level of a category inflates the constant
        if found is None or not squared_norms(inverse(found[0]), 1).max() < most:
            return None
        if slack.max() > _ROUNDING:  # then add only what keeps those residuals positive
            found = _cholesky(gram, np.where(slack > 1e-4, 1e-12 * slack + _ROUNDING, 0.0))
        return None if found is None else self.undone(found[0] * found[1])


def _units(size: int, columns: Indices) -> Array:
    """Some columns of the identity."""
    return (np.arange(size)[:, None] == columns).astype(float)
