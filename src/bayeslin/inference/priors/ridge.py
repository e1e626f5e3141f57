"""One learned scale for all standardised coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Indices, squared_norms
from bayeslin.inference.belief import OWN, Belief, Block, Gaussian
from bayeslin.inference.penalties import half_cauchy
from bayeslin.inference.priors.prior import FlatIntercept
from bayeslin.inference.problem import Candidates, Problem
from bayeslin.inference.span import Span


@dataclass(frozen=True)
class Ridge(FlatIntercept):
    """Standardised coefficients ~ N(0, g σ²), with a flat intercept, and g integrated out.

    With p of them, √(p·g) is half-Cauchy, so the share of variance explained is Beta(1/2, 1/2).
    """

    name = "ridge"
    needs_rank = False

    def beliefs(
        self, problem: Problem, candidates: Candidates, spans: Sequence[Span]
    ) -> Sequence[Belief]:
        """One block of all the standardised columns of each candidate."""
        beliefs = []
        for columns in candidates.columns:
            transform, places = standardised(problem, candidates, columns)
            blocks = (Block(OWN, places, half_cauchy(len(places))),) if len(places) else ()
            beliefs.append(Gaussian(columns, transform, blocks))
        return beliefs

    def describe(self, compared: bool) -> str:
        """The prior in words."""
        return "ridge on standardised columns, with a half-Cauchy scale and a flat intercept"


def standardised(
    problem: Problem, candidates: Candidates, columns: Indices
) -> tuple[Array, Indices]:
    """The transform from the coefficients of printed columns with unit sd, and their places.

    Without an intercept the unit is the root mean square. A constant column gets no coefficient.
    """
    first = int(candidates.intercept is not None)
    transform = candidates.unprinted(columns)
    if transform.ndim == 1:
        values, floors = (
            problem.factor[:, columns] * transform,
            problem.floors[columns] * np.abs(transform),
        )
    else:
        values, floors = (
            problem.factor[:, columns] @ transform,
            problem.floors[columns] @ np.abs(transform),
        )
    # The constant is the factor's first column, so the other rows hold the centred columns.
    lengths = np.sqrt(squared_norms(values[first:]))
    units = np.sqrt(problem.count) / np.where(lengths > floors, lengths, np.inf)
    units[:first] = 1
    return transform * units, np.arange(first, len(columns))
