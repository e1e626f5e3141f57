"""What the data cannot say, because some of their columns are sums of others."""

from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix
from bayeslin.caching import cached_property
from bayeslin.design.printed import level_indices
from bayeslin.inference.comparison import ModelComparison
from bayeslin.reading.data_summary import DataSummary
from bayeslin.summary.candidates import Candidates
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span

_MATTERS = 0.01  # a model less probable than this cannot move the ends of an interval far


@dataclass(frozen=True)
class Redundancy:
    """That of the candidates that a comparison favours."""

    summary: DataSummary
    problem: Problem
    candidates: Candidates
    comparison: ModelComparison

    @cached_property
    def relations(self) -> Array:
        """Sums of working columns that are zero in every row, one to a column.

        They are those of each candidate that matters, with its optional terms that do.
        """
        comparison, candidates, problem = self.comparison, self.candidates, self.problem
        found = [np.zeros((problem.size, 0))]
        if not len(comparison.redundant):
            return found[0]
        for index in np.flatnonzero(comparison.shares > _MATTERS).tolist():
            chosen = np.isin(np.arange(len(candidates.options)), candidates.optional[index])
            columns = candidates.columns_of(index, chosen & (comparison.inclusion > _MATTERS))
            span = Span(problem, columns[candidates.penalty[columns] < 0])
            redundant = np.intersect1d(span.redundant, comparison.redundant)
            found.append(own := np.zeros((problem.size, len(redundant))))
            own[span.columns] = -span.inverse @ span.basis.T @ problem.factor[:, redundant]
            own[redundant, np.arange(len(redundant))] = 1
        return np.hstack(found)

    @cached_property
    def levels(self) -> Indices:
        """The printed coefficients of absorbed levels that are redundant, as columns would be."""
        plan, levels = self.summary.design.plan, self.summary.statistics.levels
        if levels is None:
            return np.arange(0)
        return level_indices(plan, list(plan.absorbed)[1:])[levels.cells.redundant - 1]

    def inestimable(self, rows: Matrix) -> Array:
        """Which rows break one of those relations, so that the data cannot say what they give."""
        relations, levels = self.relations, self.problem.absorbed
        sizes, apart = abs(rows), np.zeros(rows.shape[0], bool)
        if levels:
            apart = levels.across_components(rows)
            rows, sizes = levels.split(rows)[0], levels.sizes(rows)
        units = self.problem.rounding_error[:-1]
        # A relation is known only to within rounding, which is small beside its largest part.
        noise = 1e-9 * np.outer(
            1 / np.where(units > 0, units, np.inf), units @ abs(relations[: len(units)])
        )
        allowed = sizes @ (1e-6 * abs(relations)) + sizes[:, : len(units)] @ noise
        return apart | np.any(abs(rows @ relations) > allowed, axis=1)
