"""The flat prior."""

from collections.abc import Sequence
from dataclasses import dataclass

from bayeslin.errors import InputError
from bayeslin.model.priors.forms import CoefficientPrior, GPrior
from bayeslin.model.priors.prior import Prior
from bayeslin.model.variance import Fixed
from bayeslin.summary.candidates import Candidates
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span


@dataclass(frozen=True)
class Flat(Prior):
    """Least squares with Student-t intervals. It cannot rank candidates."""

    name = "flat"
    is_fixed = is_flat_alone = True

    def check(self, candidates: Candidates) -> None:
        """Refuse several candidates."""
        if len(candidates) > 1 or candidates.options:
            raise InputError(
                "The flat prior cannot rank candidates, because its Bayes factors are arbitrary. "
                "Leave the prior out to use the default, or fit one formula at a time."
            )

    def coefficient_priors(
        self,
        problem: Problem,
        candidates: Candidates,
        spans: Sequence[Span],
    ) -> Sequence[CoefficientPrior]:
        """Flat on the whole span."""
        return [GPrior(span, span, Fixed(0.0)) for span in spans]

    def describe(self, compared: bool) -> str:
        """The prior in words."""
        return "flat on every coefficient"
