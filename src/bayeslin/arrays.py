"""Names for array types, and the few operations that treat dense and sparse matrices alike."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Indices: TypeAlias = NDArray[np.intp]
RowSelection: TypeAlias = slice | Indices
Matrix: TypeAlias = Any  # a 2-D NumPy array or a SciPy sparse array

EPSILON = float(np.finfo(float).eps)
TINY = 1e-300  # stands for a zero that is divided by, or whose log is taken
LOG_ZERO = -1e300  # stands for -inf where two of them may be subtracted
COMPLEX_STEP = 1e-100  # Im f(x + ih) / h is then a slope with no cancellation


def is_sparse(value: object) -> bool:
    """Whether this is a SciPy sparse matrix, asked without importing SciPy."""
    return hasattr(value, "tocsr")


def dense(matrix: Matrix) -> Array:
    """The matrix as a NumPy array."""
    return np.asarray(matrix.toarray() if is_sparse(matrix) else matrix)


def rows_times(matrix: Matrix, factors: Array) -> Matrix:
    """Each row of the matrix times its own factor."""
    product = matrix * factors.reshape(-1, 1)
    return product.tocsr() if is_sparse(product) else product


def from_columns(columns: Sequence[dict[int, float]], height: int) -> Matrix:
    """A matrix from each column's nonzero entries."""
    return from_entries(*entries_of(columns), shape=(height, len(columns)))


def entries_of(columns: Sequence[dict[int, float]]) -> tuple[Array, ...]:
    """The row, the column and the value of each entry."""
    rows = [row for column in columns for row in column]
    indices = [index for index, column in enumerate(columns) for _ in column]
    values = [value for column in columns for value in column.values()]
    return np.array(rows, np.intp), np.array(indices, np.intp), np.array(values, float)


def from_entries(*entries: Array, shape: tuple[int, int]) -> Matrix:
    """The matrix that has those entries; sparse once that is the cheaper form."""
    rows, indices, values = entries
    if shape[0] * shape[1] > 40_000:
        from scipy.sparse import csr_array

        return csr_array((values, (rows, indices)), shape=shape)
    matrix = np.zeros(shape)
    matrix[rows, indices] = values
    return matrix


def squared_norms(matrix: Array, axis: int = 0) -> Array:
    """Sums of squares down the columns (axis 0) or along the rows (axis 1)."""
    return np.asarray(np.einsum("ij,ij->i" if axis else "ij,ij->j", matrix, matrix))


def numbered(values: Array) -> tuple[Array, Indices]:
    """The distinct values in order, and the place of each value among them."""
    if (
        values.dtype.kind != "i"
        or not 0 < len(values) > (int(values.max()) - int(values.min())) / 4
    ):
        return np.unique(values, return_inverse=True)
    places = values - np.intp(least := int(values.min()))  # counting is quicker than sorting
    seen = np.bincount(places) > 0
    return np.flatnonzero(seen) + least, (np.cumsum(seen) - 1)[places]


def log_sum_exp(values: Array, axis: int = -1) -> Array:
    """log Σ exp(values), which is -inf for a sum of nothing but zeros."""
    top = np.maximum(values.max(axis=axis, keepdims=True), LOG_ZERO)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.exp(values - top).sum(axis=axis)) + top.squeeze(axis))


def normalised(log_weights: Array, axis: int | None = None) -> Array:
    """Probabilities in proportion to exp(log_weights), over them all or along an axis."""
    weights = np.exp(log_weights - log_weights.max(axis=axis, keepdims=True))
    return np.asarray(weights / weights.sum(axis=axis, keepdims=True))


def days_since_1970(dates: Array | np.datetime64) -> Array:
    """NumPy dates on the scale that they have as predictors."""
    return np.asarray((dates - np.datetime64(0, "D")) / np.timedelta64(1, "D"))


def slices(stop: int, step: int, start: int = 0) -> Iterator[slice]:
    """Consecutive slices of at most `step` that cover start to stop."""
    return (slice(first, min(first + step, stop)) for first in range(start, stop, max(step, 1)))
