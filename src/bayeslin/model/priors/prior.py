"""What every prior provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from bayeslin.arrays import Indices
from bayeslin.errors import InputError
from bayeslin.model.priors.forms import CoefficientPrior
from bayeslin.summary.candidates import Candidates
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span


@dataclass(frozen=True)
class Prior(ABC):
    """A prior on the coefficients of each candidate."""

    name: ClassVar[str]  # on the command line and in saved files
    needs_rank: ClassVar[bool] = True  # whether it drops columns that the data cannot tell apart
    allows_saturation: ClassVar[bool] = False  # whether it learns the noise with no rows to spare
    is_diagonal: ClassVar[bool] = False  # whether a very wide posterior can stay implicit
    minds_centres: ClassVar[bool] = False  # as when a product can be in without its factors
    is_fixed: ClassVar[bool] = False  # whether it owes nothing to the rows, so that they may fade
    is_flat_alone: ClassVar[bool] = False  # whether it gives a lone candidate least squares
    is_g_type: ClassVar[bool] = False  # whether ranks and residual sums give its Bayes factors
    by_span: ClassVar[bool] = False  # whether candidates of equal span are one, and it has a rebate

    def __call__(self, **changes: Any) -> Self:
        """A copy with some settings changed.

        Being callable also lets a prior be the default value of a scikit-learn parameter.
        """
        return replace(self, **changes)

    def check(self, candidates: Candidates) -> None:  # noqa: B027
        """Refuse candidates that this prior cannot serve or cannot compare."""

    def on_trial(self, candidates: Candidates) -> Candidates:
        """The candidates to weigh. If a prior makes its own, their average is the one model."""
        return candidates

    def is_proper(self, candidates: Candidates) -> bool:
        """Whether it integrates to one for every candidate."""
        return False

    def within(self, candidates: Candidates, columns: Indices) -> "Prior":
        """The same prior, for one of the candidates alone."""
        return self

    @abstractmethod
    def coefficient_priors(
        self, problem: Problem, candidates: Candidates, spans: Sequence[Span]
    ) -> Sequence[CoefficientPrior]:
        """The prior of each candidate, given the least squares of each."""

    @abstractmethod
    def describe(self, compared: bool) -> str:
        """The prior in words, for one candidate or for several `compared`."""

    def sentence(self, which: str, compared: bool) -> str:
        """The prior of the coefficients that `which` names, as a paper would state it."""
        return f"The prior on the {which}, in the units of the data, was {self.describe(compared)}."

    @staticmethod
    def opening(which: str) -> str:
        """How that sentence begins for a prior with a flat intercept."""
        return f"Any intercept had a flat prior, and the other {which}"


class FlatIntercept(Prior):
    """A prior that scales with the noise, and is proper on all but the intercept."""

    allows_saturation = True

    def check(self, candidates: Candidates) -> None:
        """Refuse to compare a flat intercept with none."""
        if len({candidates.intercept in columns for columns in candidates.columns}) > 1:
            raise InputError(
                f"{type(self).__name__} has a flat intercept, so it cannot compare formulas with "
                "and without one. Leave the prior out to use the default, or use Normal."
            )

    def is_proper(self, candidates: Candidates) -> bool:
        """Whether there is no intercept."""
        return candidates.intercept is None
