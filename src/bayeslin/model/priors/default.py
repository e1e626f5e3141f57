"""The default rule."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from bayeslin.model.priors.forms import CoefficientPrior, GPrior
from bayeslin.model.priors.prior import Prior
from bayeslin.model.variance import InverseGamma
from bayeslin.summary.candidates import Candidates
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span, shared_by


@dataclass(frozen=True)
class Default(Prior):
    """Flat on what all candidates can express, and Zellner-Siow on the rest of each."""

    name = "default"
    by_span = True
    is_flat_alone = True
    is_g_type = True

    def scale_for(self, count: float) -> InverseGamma:
        """The prior of g, given the number of rows."""
        return InverseGamma(math.log(count))

    def coefficient_priors(
        self,
        problem: Problem,
        candidates: Candidates,
        spans: Sequence[Span],
    ) -> Sequence[CoefficientPrior]:
        """The prior of each candidate."""
        shared, scale = shared_by(spans), self.scale_for(problem.readings)
        return [GPrior(span, shared, scale) for span in spans]

    def sentence(self, which: str, compared: bool) -> str:
        """The prior as a paper would state it."""
        if not compared:
            return f"The {which} had a flat prior."
        return (
            f"The {which} of whatever all candidates can express (the intersection of their column "
            "spans) had a flat prior. Given those, the rest of each candidate had the Zellner-Siow "
            "prior, N(0, gσ²(XᵀX)⁻¹) with g ~ InvGamma(1/2, n/2)."
        )

    def describe(self, compared: bool) -> str:
        """The prior in words."""
        if compared:
            return "flat on what all candidates share, Zellner-Siow on the rest"
        return "flat on every coefficient"
