"""The space that a candidate's columns span: its rank, its least squares, what it shares."""

from collections.abc import Sequence

import numpy as np

from bayeslin.arrays import Array, Indices, squared_norms
from bayeslin.caching import cached_property
from bayeslin.numerics.linalg.triangular import inverse, qr_factor, solve, squared_up
from bayeslin.summary.problem import Problem, surely_independent

SAME_DIRECTION = 1e-8  # the sine of an angle that counts as none


def dependent(matrix: Array, rounding_error: Array) -> Array:
    """Which columns are, within their rounding, combinations of the columns before them.

    Each column is given a private error of length `rounding_error`. If most of what is then new in
    a column comes from those errors and not from the data, it has nothing new.
    """
    rows, width = matrix.shape
    scaled = matrix / np.where(rounding_error > 0, rounding_error, 1.0)
    found = np.ones(width, bool)
    kept: list[int] = []
    step = max(2 * rows, 64)  # so that the cost is linear in the width of a wide matrix
    for start in range(0, width, step):
        if len(kept) < rows:
            columns = np.array([*kept, *range(start, min(start + step, width))])
            factor = qr_factor(np.vstack([scaled[:, columns], np.eye(len(columns))]))
            new = columns[squared_norms(inverse(factor)) < 0.5]
            kept = list(new[:rows])
    found[kept] = False
    return found


class Subspace:
    """A space of fitted values, with an orthonormal `basis` and the residual sum it leaves."""

    rank: int
    rss: float

    def __init__(self, problem: Problem, basis: Array) -> None:
        response = problem.factor[:, -1]
        self.basis, self.rank = basis, basis.shape[1]
        self.rss = float(np.sum((response - basis @ (basis.T @ response)) ** 2))

    def contains(self, other: "Subspace") -> bool:
        """Whether the other space lies within this one."""
        if other.rank > self.rank:
            return False
        if isinstance(self, Span) and isinstance(other, Span) and other.members <= self.members:
            return True
        return bool(np.abs(self.outside(other.basis)).max(initial=0) < SAME_DIRECTION)

    def outside(self, vectors: Array) -> Array:
        """The part of each vector that is at right angles to this space."""
        return np.asarray(vectors - self.basis @ (self.basis.T @ vectors))


class Span(Subspace):
    """Least squares on some columns.

    `columns` are the independent ones and `redundant` the rest. They have the triangular
    `factor` R, and R times the `estimate` is `fitted`.
    """

    def __init__(self, problem: Problem, columns: Indices) -> None:
        self.problem = problem
        self.columns, self.redundant = columns, columns[:0]
        size, leading = len(columns), problem.leading
        self._leads = size <= leading.size and columns.tolist() == list(range(size))
        if self._leads:
            self.factor, self.fitted = problem.factor[:size, :size], problem.factor[:size, -1]
            self.inverse, self.rss = leading.inverse[:size, :size], float(leading.rss[size])
        elif size > len(problem.factor) or not self._factorise():
            ranks = np.full(problem.width, problem.width)
            ranks[list(problem.precedence)] = np.arange(len(problem.precedence))
            tried = columns[np.argsort(ranks[columns], kind="stable")]
            lost = tried[dependent(problem.factor[:, tried], problem.rounding_error[tried])]
            found = np.isin(columns, lost)
            self.columns, self.redundant = columns[~found], columns[found]
            self._factorise()
        self.rank = len(self.columns)

    def _factorise(self) -> bool:
        """Fit the `columns`, and say whether they are surely independent."""
        problem = self.problem
        full = squared_up(qr_factor(problem.factor[:, np.append(self.columns, -1)]))
        self.factor, self.fitted, self.rss = full[:-1, :-1], full[:-1, -1], float(full[-1, -1] ** 2)
        self.inverse = inverse(self.factor)
        return bool(surely_independent(self.inverse, problem.rounding_error[self.columns]).all())

    @cached_property
    def members(self) -> frozenset[int]:
        """The independent columns as a set."""
        return frozenset(self.columns.tolist())

    @cached_property
    def estimate(self) -> Array:
        """The least-squares coefficients."""
        return solve(self.factor, self.fitted)

    @cached_property
    def unexplained(self) -> Array:
        """What rounding left of `fitted` along the first column, which a large intercept loses."""
        left = np.zeros(self.rank)
        if self.rank:
            pivot, rest = self.factor[0, 0], self.factor[0, 1:]
            left[0] = (self.fitted[0] / pivot - self.estimate[0]) * pivot - rest @ self.estimate[1:]
        return left

    @cached_property
    def exact(self) -> bool:
        """Whether the residuals are no more than rounding."""
        rounding_error = self.problem.rounding_error
        errors = rounding_error[self.columns] * self.estimate
        return bool(self.rss <= rounding_error[-1] ** 2 + errors @ errors)

    @cached_property
    def basis(self) -> Array:  # type: ignore[override]
        """Q, such that the columns are QR."""
        if self._leads:
            return np.eye(len(self.problem.factor), self.rank)
        basis, factor = np.linalg.qr(self.problem.factor[:, self.columns])
        return np.asarray(basis * np.sign(factor.diagonal() * self.factor.diagonal()))


def shared_by(spans: Sequence[Span]) -> Subspace:
    """The intersection of the spans."""
    smallest = min(spans, key=lambda span: span.rank)
    members = smallest.members.intersection(*(span.members for span in spans))
    if len(members) == smallest.rank:
        return smallest
    problem = smallest.problem
    common = Span(problem, np.array([c for c in smallest.columns if c in members], np.intp))
    rest = np.linalg.svd(common.outside(smallest.basis), full_matrices=False)[0]
    rest = rest[:, : smallest.rank - common.rank]
    for span in spans:
        _, sines, directions = np.linalg.svd(span.outside(rest), full_matrices=False)
        rest = rest @ directions[sines < SAME_DIRECTION].T
        if not rest.size:
            return common
    return Subspace(problem, np.hstack([common.basis, rest]))


def flat_first(span: Span, flat: Subspace) -> Array:
    """A rotation of the span's orthonormal coordinates that puts the flat directions first."""
    if isinstance(flat, Span) and np.array_equal(flat.columns, span.columns[: flat.rank]):
        return np.eye(span.rank)
    return np.asarray(np.linalg.qr(span.basis.T @ flat.basis, mode="complete")[0])
