"""The flat prior."""

from collections.abc import Sequence
from dataclasses import dataclass

from bayeslin.errors import InputError
from bayeslin.inference.belief import Belief, Shrunk
from bayeslin.inference.priors.prior import Prior
from bayeslin.inference.problem import Candidates, Problem
from bayeslin.inference.scales import Fixed
from bayeslin.inference.span import Span


@dataclass(frozen=True)
class Flat(Prior):
    """Least squares with Student-t intervals. It cannot rank candidates."""

    name = "flat"

    def check(self, candidates: Candidates) -> None:
        """Refuse several candidates."""
        if len(candidates) > 1 or candidates.options:
            raise InputError(
                "The flat prior cannot rank candidates, because its Bayes factors are arbitrary. "
                "Leave the prior out to use the default, or fit one formula at a time."
            )

    def beliefs(
        self,
        problem: Problem,
        candidates: Candidates,
        spans: Sequence[Span],
    ) -> Sequence[Belief]:
        """Flat on the whole span."""
        return [Shrunk(span, span, Fixed(0.0)) for span in spans]

    def describe(self, compared: bool) -> str:
        """The prior in words."""
        return "flat on every coefficient"
