"""The default rule."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from bayeslin.inference.belief import Belief, Shrunk
from bayeslin.inference.priors.prior import Prior
from bayeslin.inference.problem import Candidates, Problem
from bayeslin.inference.scales import InverseGamma
from bayeslin.inference.span import Span, shared_by


@dataclass(frozen=True)
class Default(Prior):
    """Flat on what all candidates can express, and Zellner-Siow on the rest of each."""

    name = "default"
    by_span = True
    is_g_type = True

    def beliefs(
        self,
        problem: Problem,
        candidates: Candidates,
        spans: Sequence[Span],
    ) -> Sequence[Belief]:
        """The prior of each candidate before anything has settled."""
        shared, scale = shared_by(spans), InverseGamma(math.log(problem.count))
        return [Shrunk(span, shared, scale) for span in spans]

    def describe(self, compared: bool) -> str:
        """The prior in words."""
        if compared:
            return "flat on what all candidates share, Zellner-Siow on the rest"
        return "flat on every coefficient"
