"""Triangular factors, straight from LAPACK."""

from collections.abc import Callable, Iterable
from functools import lru_cache, reduce
from typing import TypeVar

import numpy as np
from scipy.linalg import blas, lapack

from bayeslin.arrays import Array
from bayeslin.errors import InputError

Item = TypeVar("Item")
_WORTH_A_CALL = 400_000  # multiplications, above which LAPACK's blocked routine repays a loop
_ASYMMETRY = 1e-8  # in a correlation, which rounding in the user's own arithmetic may leave
_LEAST_PIVOT = 1e-7  # of a correlation's factor; the square of a smaller one is rounding
RANK_TOLERANCE = 1e-10  # a singular value of columns of unit size that is only rounding


@lru_cache(maxsize=256)
def _upper(rows: int, columns: int) -> Array:
    return np.triu(np.ones((rows, columns)))


def qr_factor(matrix: Array) -> Array:
    """The factor R of a matrix, by Householder reflections; (min(rows, columns), columns)."""
    rows = min(matrix.shape)
    if not rows:
        return np.zeros((0, matrix.shape[1]))
    if matrix.size < 4096:
        return np.asarray(lapack.dgeqrf(matrix)[0][:rows] * _upper(rows, matrix.shape[1]))
    if min(matrix.shape) > 500 and (factor := _nearly_triangular(matrix)) is not None:
        return factor
    return np.triu(lapack.dgeqrt(min(32, rows), matrix)[0][:rows])


def _nearly_triangular(matrix: Array) -> Array | None:
    """The factor, if most columns have a row that starts with them; the rest are then few.

    That is so of a factor with some columns dropped, and of two factors stacked.
    """
    width = matrix.shape[1]
    if matrix[len(matrix) // 4 : len(matrix) // 2, 0].any():
        return None
    starts, rows = np.unique((matrix != 0).argmax(axis=1), return_index=True)
    if len(matrix) < width or 2 * len(starts) < width:
        return None
    upper = np.zeros((width, width), order="F")
    upper[starts] = matrix[rows]
    if len(rows) == len(matrix):
        return upper
    return lapack.dtpqrt(0, 32, upper, np.delete(matrix, rows, axis=0), overwrite_a=True)[0]


def with_diagonal(factor: Array, diagonal: Array) -> Array:
    """The factor of a square factor with rows [diag(diagonal), 0] below it, in a fifth the work."""
    size = len(diagonal)
    rows = np.zeros((size, len(factor)), order="F")
    np.fill_diagonal(rows, diagonal)
    return np.asarray(lapack.dtpqrt(size, min(16, size), factor, rows, overwrite_b=True)[0])


def squared_up(factor: Array) -> Array:
    """A trapezoidal factor with rows of zeros added to make it square."""
    rows, columns = factor.shape
    return factor if rows == columns else np.vstack([factor, np.zeros((columns - rows, columns))])


def inverse(factor: Array) -> Array:
    """R⁻¹, which is a root of the covariance (RᵀR)⁻¹. Infinite if R is singular."""
    if not factor.size:
        return factor
    result, singular = lapack.dtrtri(factor)
    return np.full_like(factor, np.inf) if singular else np.asarray(result)


def solve(factor: Array, right: Array, transposed: bool = False) -> Array:
    """R⁻¹b by back substitution, or R⁻ᵀb."""
    if not factor.size or not right.size:
        return np.zeros(right.shape)
    return np.asarray(lapack.dtrtrs(factor, right, trans=int(transposed))[0])


def times(factor: Array, right: Array, transposed: bool = False) -> Array:
    """R·b, or Rᵀb, in half the work of a full product."""
    if not factor.size or not right.size:
        return np.zeros(right.shape)
    return np.asarray(blas.dtrmm(1.0, factor, right, trans_a=int(transposed)))


def log_determinant(factor: Array) -> float:
    """log |det R|."""
    return float(np.log(np.abs(factor.diagonal())).sum())


def check_covariance(matrix: Array, what: str) -> Array:
    """The factor of its correlation, for a matrix that is symmetric and positive definite."""
    square = matrix.ndim == 2 and matrix.shape[0] == matrix.shape[1] and np.isfinite(matrix).all()
    if square and (matrix.diagonal() > 0).all():
        unit = matrix / np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
        factor, failed = lapack.dpotrf(unit)
        is_symmetric = np.abs(unit - unit.T).max() < _ASYMMETRY
        if is_symmetric and not failed and factor.diagonal().min() > _LEAST_PIVOT:
            return np.asarray(factor)
    raise InputError(f"{what} must be a covariance: a symmetric, positive definite matrix.")


def fold_pairwise(items: Iterable[Item], join: Callable[[Item, Item], Item]) -> Item | None:
    """Join items in order as a balanced tree, so that rounding grows with log n and not n."""
    stack: list[Item] = []
    for count, item in enumerate(items, 1):
        stack.append(item)
        for _ in range((count & -count).bit_length() - 1):
            stack[-2:] = [join(*stack[-2:])]
    return reduce(lambda later, earlier: join(earlier, later), stack[::-1]) if stack else None


def qr_factors(matrices: Array) -> Array:
    """The factor of each of a stack of matrices."""
    if len(matrices) > 1 and 0 < matrices.shape[2] * matrices[0].size < _WORTH_A_CALL:
        return np.asarray(np.linalg.qr(matrices, mode="r"))
    return np.array([qr_factor(matrix) for matrix in matrices])


def inverses(factors: Array) -> Array:
    """R⁻¹ for each of a stack of factors."""
    if len(factors) > 1 and 0 < factors.shape[1] <= 12:
        return np.linalg.inv(factors)
    return np.array([inverse(factor) for factor in factors])


def orthonormal(columns: Array) -> Array:
    """An orthonormal basis of the span of some columns."""
    units = np.abs(columns).max(axis=0, initial=0)
    vectors, lengths, _ = np.linalg.svd(
        columns / np.where(units > 0, units, 1), full_matrices=False
    )
    return vectors[:, lengths > RANK_TOLERANCE * lengths.max(initial=0)]
