"""Least squares for many sets of columns that have most of them in common."""

import numpy as np

from bayeslin.arrays import Array, Indices, squared_norms
from bayeslin.numerics.linalg.triangular import inverse, qr_factor, squared_up
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span

_CLEAR = 0.01  # the most of what is new in a column that may be rounding, as in `Span`


class Core:
    """The shared `columns`, factorised once as QR.

    With others X = QB + E, and E = Q₂R₂, the factor of them all is [[R, B], [0, R₂]].
    """

    def __init__(self, problem: Problem, columns: Indices) -> None:
        self.columns, self.span = columns, Span(problem, columns)
        self._along = self.span.basis.T @ problem.factor
        self._outside = problem.factor - self.span.basis @ self._along

    def with_others(self, columns: Indices) -> Span:
        """The span of some columns that include the core's. It drops what `Span` would."""
        problem, others = self.span.problem, columns[~np.isin(columns, self.columns)]
        own = np.append(others, -1)
        joined = _Joined(self.span, others, self._along[:, own], self._outside[:, own])
        with np.errstate(all="ignore"):
            doubt = squared_norms(problem.rounding_error[joined.columns, None] * joined.inverse)
        # Where there is a new redundancy, the order of the columns decides which is dropped.
        return joined if (doubt < _CLEAR).all() else Span(problem, columns)


class _Joined(Span):
    """From the parts of [others, response] that lie `along` the core and `outside` it."""

    def __init__(self, core: Span, others: Indices, along: Array, outside: Array) -> None:
        self.problem, self.redundant, self._leads = core.problem, core.redundant, False
        self.columns = np.append(core.columns, others)
        self.rank, split = len(self.columns), core.rank
        corner = squared_up(qr_factor(outside))
        self.fitted, self.rss = np.append(along[:, -1], corner[:-1, -1]), float(corner[-1, -1] ** 2)
        self.factor, self.inverse = np.zeros((2, self.rank, self.rank))
        self.factor[:split, :split], self.inverse[:split, :split] = core.factor, core.inverse
        self.factor[:split, split:], self.factor[split:, split:] = along[:, :-1], corner[:-1, :-1]
        self.inverse[split:, split:] = last = inverse(corner[:-1, :-1])
        with np.errstate(all="ignore"):
            self.inverse[:split, split:] = -core.inverse @ (along[:, :-1] @ last)
