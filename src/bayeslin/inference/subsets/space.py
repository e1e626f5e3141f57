"""One candidate's subsets, with its required columns taken out of the problem."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Indices, log_sum_exp, squared_norms
from bayeslin.caching import cached_property
from bayeslin.errors import InputError
from bayeslin.inference.conditionals.g_prior import GPriorIntegral
from bayeslin.inference.subsets.scores import Scores
from bayeslin.numerics.linalg.triangular import qr_factor
from bayeslin.summary.candidates import Option
from bayeslin.summary.span import Span, Subspace


def log_size_prior(terms: int, uniform: bool) -> Array:
    """The log prior of one subset of each size: uniform, or beta-binomial(1, 1)."""
    if uniform:
        return np.full(terms + 1, -terms * math.log(2))
    log_factorial = np.append(0, np.cumsum(np.log(np.arange(1, terms + 1))))
    return log_factorial + log_factorial[::-1] - log_factorial[-1] - math.log(terms + 1)


@dataclass(frozen=True)
class Space:
    """The subsets of `options` (whose `ids` are given), added to the `required` columns.

    Parents come before their children. No subset may reach `max_rank` + 1.
    """

    required: Span
    flat: Subspace
    rule: GPriorIntegral
    ids: Sequence[int]
    options: Sequence[Option]
    uniform: bool
    max_rank: float

    @cached_property
    def columns(self) -> Indices:
        """The optional columns, term by term."""
        return np.concatenate([self.required.columns[:0], *(each.columns for each in self.options)])

    @cached_property
    def widths(self) -> Indices:
        """The number of columns of each term."""
        return np.array([len(each.columns) for each in self.options], np.intp)

    @cached_property
    def parents(self) -> list[list[int]]:
        """For each term, the indices of those that it needs."""
        index = {option: index for index, option in enumerate(self.ids)}
        return [[index[p] for p in each.parents if p in index] for each in self.options]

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
    def scores(self) -> Scores:
        """Bayes factors by the number of directions beyond the flat ones."""
        problem, full = self.required.problem, self.full
        least = max(full.rss, problem.rounding_error[-1] ** 2, 1e-28 * self.rule.rss, 1e-300)
        return Scores(self.rule, full.rank - self.flat.rank, least)

    @cached_property
    def log_prior(self) -> Array:
        """The log prior of a subset, by its number of terms."""
        return log_size_prior(len(self.options), self.uniform)

    def log_allowed(self) -> float:
        """The log of the prior mass of the subsets in which every term has its parents."""
        elders = sorted({parent for parents in self.parents for parent in parents})
        if not elders:
            return 0.0
        if len(elders) > 20:
            raise InputError(
                "Formulas with different maybe() terms can be compared only if at most 20 of "
                "those terms have interactions. Fit them separately."
            )
        masks = np.arange(2 ** len(elders))
        valid, free = np.ones(len(masks), bool), np.zeros(len(masks), np.intp)
        for term, parents in enumerate(self.parents):
            needed = sum(1 << elders.index(parent) for parent in parents)
            able = masks & needed == needed
            if term in elders:
                valid &= able | (masks >> elders.index(term) & 1 == 0)
            else:
                free += able
        kinds = np.column_stack([np.bitwise_count(masks), free])[valid]
        masses = [
            math.log(times)
            + self.log_prior[held : held + spare + 1]
            - log_size_prior(spare, False)
            - math.log(spare + 1)
            for (held, spare), times in zip(
                *np.unique(kinds, axis=0, return_counts=True), strict=True
            )
        ]
        return float(log_sum_exp(np.concatenate(masses)))
