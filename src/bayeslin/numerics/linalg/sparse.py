"""Solving with a large, sparse, positive definite matrix, for several right sides at once.

Conjugate gradients are quick where the matrix's graph is well connected, and elimination fills in
little where it is thin. So the thin parts are eliminated, and only what is left is iterated on.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from bayeslin.arrays import Array, Matrix, dense

Operator = Callable[[Array], Array]
"""A linear map of some columns, (size, any)."""

_TOLERANCE = 1e-12  # of the residual over the right side, both scaled by the diagonal
_MOST_STEPS = 20_000
_DENSE = 1000  # unknowns, which are factorised in about the time of one round of elimination
_THIN = 40  # the most entries in a row that is eliminated, which fills in their square
_WORTH_A_ROUND = 0.01  # the least share of the unknowns


def conjugate_gradients(times: Operator, diagonal: Array, right: Array, steps: int) -> Array:
    """A⁻¹b, preconditioned by about the `diagonal` of A. LinAlgError if the `steps` are too few."""

    def dot(first: Array, second: Array) -> Array:
        return np.asarray(np.einsum("ij,ij->j", first, second))

    solution, residual = np.zeros(right.shape), right.copy()
    direction = residual / diagonal[:, None]
    size = dot(residual, direction)
    allowed = _TOLERANCE**2 * size
    for _ in range(steps):
        if not (unsolved := ~(size <= allowed)).any():
            return solution
        image = times(direction)
        stride = size / np.where(unsolved, dot(direction, image), np.inf)
        solution += stride * direction
        residual -= stride * image
        scaled = residual / diagonal[:, None]
        size, before = dot(residual, scaled), size
        direction = scaled + size / np.where(unsolved, before, np.inf) * direction
    raise np.linalg.LinAlgError(f"conjugate gradients did not converge in {steps:,} steps")


def solver_for(matrix: Matrix) -> Operator:
    """b ↦ A⁻¹b, for A in compressed rows."""
    if matrix.shape[0] <= _DENSE:
        factor = cho_factor(dense(matrix))
        return lambda right: np.asarray(cho_solve(factor, right))
    diagonal, gone = matrix.diagonal(), _thin_and_unlinked(matrix)
    if not (diagonal > 0).all():
        raise np.linalg.LinAlgError("the matrix is singular to within rounding")
    if gone.mean() < _WORTH_A_ROUND:
        return lambda right: conjugate_gradients(matrix.dot, diagonal, right, _MOST_STEPS)
    pivots, links = diagonal[gone, None], matrix[gone][:, ~gone]
    shares = (links / pivots).tocsr()
    solve_rest = solver_for((matrix[~gone][:, ~gone] - links.T @ shares).tocsr())

    def solve(right: Array) -> Array:
        solution = np.empty(right.shape)
        solution[~gone] = rest = solve_rest(right[~gone] - shares.T @ right[gone])
        solution[gone] = right[gone] / pivots - shares @ rest
        return solution

    return solve


def _thin_and_unlinked(matrix: Matrix) -> Array:
    """Which rows are thin, and thinner than all that they link to. Their block is diagonal."""
    entries = np.diff(matrix.indptr)
    # Ties are broken at random, since in any regular order a chain would lose only its ends.
    rank = entries + np.random.default_rng(0).permutation(len(entries)) / len(entries)
    least = np.minimum.reduceat(rank[matrix.indices], matrix.indptr[:-1])
    return np.asarray((rank == least) & (entries <= _THIN))
