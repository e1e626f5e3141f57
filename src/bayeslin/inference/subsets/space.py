"""One candidate's subsets, with its required columns taken out of the problem."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import TINY, Array, Indices, squared_norms
from bayeslin.caching import cached_property
from bayeslin.inference.conditionals.g_prior import GPriorIntegral
from bayeslin.inference.subsets.scores import Scores
from bayeslin.numerics.linalg.triangular import qr_factor
from bayeslin.summary.candidates import Option
from bayeslin.summary.span import Span, Subspace

EXACT_TERMS = 30  # the most whose subsets can be enumerated
_LEAST_RSS = 1e-28  # as a share of the total; a smaller one is the rounding of a factorisation


@dataclass(frozen=True)
class Space:
    """The subsets of `options` (whose `ids` are given), added to the `required` columns.

    Each term's `parents` come before it, and `log_prior` is a subset's by its number of terms. No
    subset may have a rank above `max_rank`.
    """

    required: Span
    flat: Subspace
    rule: GPriorIntegral
    ids: Sequence[int]
    options: Sequence[Option]
    parents: Sequence[Sequence[int]]
    log_prior: Array
    max_rank: float
    rebate: float = 0.0

    @cached_property
    def columns(self) -> Indices:
        """The optional columns, term by term."""
        return np.concatenate([self.required.columns[:0], *(each.columns for each in self.options)])

    @cached_property
    def widths(self) -> Indices:
        """The number of columns of each term."""
        return np.array([len(each.columns) for each in self.options], np.intp)

    def columns_of(self, chosen: Array) -> Indices:
        """The required columns, and then those of the `chosen` terms."""
        return np.append(self.required.columns, self.columns[np.repeat(chosen, self.widths)])

    @property
    def work(self) -> float:
        """Its part of the progress bar, which counts subsets."""
        return 2.0 ** min(len(self.options), EXACT_TERMS)

    @cached_property
    def _own(self) -> Array:
        return self.required.problem.factor[:, np.append(self.columns, -1)]

    @cached_property
    def factor(self) -> Array:
        """The factor of the optional columns and the response, less their required parts."""
        return qr_factor(self.required.outside(self._own))

    @cached_property
    def along_required(self) -> Array:
        """Those required parts, in the required span's orthonormal coordinates."""
        return self.required.basis.T @ self._own

    @cached_property
    def tolerances(self) -> Array:
        """The length below which what is new in each column is only rounding."""
        rounding_error = self.required.problem.rounding_error[self.columns]
        return np.maximum(30 * rounding_error, 1e-10 * np.sqrt(squared_norms(self.factor[:, :-1])))

    @cached_property
    def full(self) -> Span:
        """Least squares with every term."""
        return Span(self.required.problem, np.append(self.required.columns, self.columns))

    @cached_property
    def clear_columns(self) -> int:
        """How many columns are three standard errors from zero, if all can be fitted at once."""
        full, spare = self.full, self.required.problem.count - self.full.rank
        if spare < 3:
            return 0
        variances = squared_norms(full.inverse, 1) * full.rss / spare
        return int(np.sum((full.estimate**2 > 9 * variances)[self.required.rank :]))

    @cached_property
    def scores(self) -> Scores:
        """Bayes factors by the number of directions beyond the flat ones."""
        problem, full = self.required.problem, self.full
        rounding = max(problem.rounding_error[-1] ** 2, _LEAST_RSS * self.rule.rss)
        least = max(full.rss, rounding, TINY)
        return Scores(self.rule, full.rank - self.flat.rank, least, self.rebate)
