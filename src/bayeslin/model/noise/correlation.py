"""How the errors of different rows depend on one another, at one value of θ."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, dense, rows_times
from bayeslin.caching import cached_property
from bayeslin.numerics.linalg.triangular import inverse, times


class Correlation(ABC):
    """A positive definite matrix C over the fitted rows, known by what it does to columns."""

    @abstractmethod
    def whiten(self, matrix: Matrix) -> Matrix:
        """W·matrix, where WᵀW = C⁻¹."""

    @abstractmethod
    def given_others(self, matrix: Matrix) -> tuple[Matrix, Array]:
        """Each row less its regression on all the others, and the variance that this leaves.

        With Q = C⁻¹, these are Q·matrix / diag Q and 1 / diag Q, which is (rows, 1).
        """


@dataclass(frozen=True)
class Scaled(Correlation):
    """A correlation times the outer product of some `sds`, (rows, 1)."""

    correlation: Correlation
    sds: Array

    def whiten(self, matrix: Matrix) -> Matrix:
        """W·matrix."""
        return self.correlation.whiten(rows_times(matrix, 1 / self.sds))

    def given_others(self, matrix: Matrix) -> tuple[Matrix, Array]:
        """Each row less its regression on all the others, and the variance that this leaves."""
        left, variances = self.correlation.given_others(rows_times(matrix, 1 / self.sds))
        return rows_times(left, self.sds), variances * self.sds**2


class Factored(Correlation):
    """Any matrix, given as its upper Cholesky factor."""

    def __init__(self, factor: Array) -> None:
        self._root = inverse(factor)
        self._variances = 1 / np.einsum("ij,ij->i", self._root, self._root)[:, None]

    def whiten(self, matrix: Matrix) -> Matrix:
        """W·matrix."""
        return times(self._root, dense(matrix), transposed=True)

    def given_others(self, matrix: Matrix) -> tuple[Matrix, Array]:
        """Each row less its regression on all the others, and the variance that this leaves."""
        return times(self._root, self.whiten(matrix)) * self._variances, self._variances


@dataclass(frozen=True)
class Spectral(Correlation):
    """The matrix with these eigenvalues, (rows, 1), and eigenvectors."""

    values: Array
    vectors: Array

    def whiten(self, matrix: Matrix) -> Matrix:
        """W·matrix, for the symmetric W, which keeps each row as much itself as any does."""
        return self.vectors @ (self.vectors.T @ matrix / np.sqrt(self.values))

    def given_others(self, matrix: Matrix) -> tuple[Matrix, Array]:
        """Each row less its regression on all the others, and the variance that this leaves."""
        scaled = self.vectors / self.values.T
        variances = 1 / np.einsum("ij,ij->i", scaled, self.vectors)[:, None]
        return scaled @ (self.vectors.T @ matrix) * variances, variances


@dataclass(frozen=True)
class Markov(Correlation):
    """eᵢ = echoesᵢ·e[previousᵢ] + √leftᵢ·zᵢ, for independent standard z; each array is (rows,).

    The first row of a series has the `previous` -1 and no echo.
    """

    previous: Indices
    echoes: Array
    left: Array

    @cached_property
    def _whitening(self) -> Matrix:
        from scipy.sparse import csr_array

        own, count = self.left**-0.5, len(self.left)
        values = np.column_stack([own, -self.echoes * own]).ravel()
        columns = np.column_stack([np.arange(count), self.previous % count]).ravel()
        return csr_array((values, columns, 2 * np.arange(count + 1)), (count, count))

    def whiten(self, matrix: Matrix) -> Matrix:
        """W·matrix."""
        return self._whitening @ matrix

    def given_others(self, matrix: Matrix) -> tuple[Matrix, Array]:
        """Each row less its regression on all the others, and the variance that this leaves."""
        count = len(self.left)
        of_followers = np.bincount(self.previous % count, self.echoes**2 / self.left, count)
        variances = 1 / (1 / self.left + of_followers)[:, None]
        return rows_times(self._whitening.T @ self.whiten(matrix), variances), variances
