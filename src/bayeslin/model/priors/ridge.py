"""One learned scale for all standardised coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Indices, squared_norms
from bayeslin.model.priors.forms import CoefficientPrior, GaussianPrior, ScaledBlock
from bayeslin.model.priors.penalties import half_cauchy
from bayeslin.model.priors.prior import FlatIntercept
from bayeslin.summary.candidates import Candidates
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span


@dataclass(frozen=True)
class Ridge(FlatIntercept):
    """Standardised coefficients ~ N(0, g σ²), with a flat intercept, and g integrated out.

    With p of them, √(p·g) is half-Cauchy, so the share of variance explained is Beta(1/2, 1/2).
    """

    name = "ridge"
    needs_rank = False
    is_diagonal = True

    def coefficient_priors(
        self, problem: Problem, candidates: Candidates, spans: Sequence[Span]
    ) -> Sequence[CoefficientPrior]:
        """One block of all the standardised columns of each candidate."""
        coefficient_priors = []
        for columns in candidates.columns:
            transform, indices = standardised(problem, candidates, columns)
            block = ScaledBlock(self.name, indices, half_cauchy(len(indices)))
            blocks = (block,) if len(indices) else ()
            coefficient_priors.append(GaussianPrior(columns, transform, blocks))
        return coefficient_priors

    def sentence(self, which: str, compared: bool) -> str:
        """The prior as a paper would state it."""
        return (
            f"{self.opening(which)}, on p standardised columns, had independent N(0, gσ²) priors "
            "(ridge regression), with g integrated out under a standard half-Cauchy prior on √(pg)."
        )

    def describe(self, compared: bool) -> str:
        """The prior in words."""
        return "ridge on standardised columns, with a half-Cauchy scale and a flat intercept"


def standardised(
    problem: Problem, candidates: Candidates, columns: Indices
) -> tuple[Array, Indices]:
    """The transform from the coefficients of printed columns with unit sd, and their indices.

    Without an intercept the unit is the root mean square. A constant column gets no coefficient.
    """
    first = int(candidates.intercept is not None)
    transform = candidates.unprinted(columns)
    times = np.multiply if transform.ndim == 1 else np.matmul  # one axis stands for a diagonal
    values = times(problem.factor[:, columns], transform)
    rounding_error = times(problem.rounding_error[columns], np.abs(transform))
    # The constant is the factor's first column, so the other rows hold the centred columns.
    lengths = np.sqrt(squared_norms(values[first:]))
    units = np.sqrt(problem.count) / np.where(lengths > rounding_error, lengths, np.inf)
    units[:first] = 1
    return transform * units, np.arange(first, len(columns))
