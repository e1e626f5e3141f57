"""Zellner's g-prior and its mixtures: coefficients ~ N(0, g σ² (XᵀX)⁻¹), with a flat intercept."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayeslin.errors import positive
from bayeslin.model.priors.forms import CoefficientPrior, GPrior
from bayeslin.model.priors.prior import FlatIntercept
from bayeslin.model.variance import BetaPrime, Fixed, InverseGamma, VariancePrior
from bayeslin.summary.candidates import Candidates
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span


class GType(FlatIntercept):
    """A g-prior on every term but the intercept."""

    is_g_type = True

    @abstractmethod
    def scale_for(self, count: float) -> VariancePrior:
        """The prior of g, given the number of rows."""

    @property
    @abstractmethod
    def law(self) -> tuple[str, str]:
        """The prior's name, and the prior of g as a formula."""

    def sentence(self, which: str, compared: bool) -> str:
        """The prior as a paper would state it."""
        return f"{self.opening(which)} had {self.law[0]}, N(0, gσ²(XᵀX)⁻¹) with {self.law[1]}."

    def coefficient_priors(
        self, problem: Problem, candidates: Candidates, spans: Sequence[Span]
    ) -> Sequence[CoefficientPrior]:
        """Flat on the intercept alone."""
        constant = [] if candidates.intercept is None else [candidates.intercept]
        flat, scale = Span(problem, np.array(constant, np.intp)), self.scale_for(problem.count)
        return [GPrior(span, flat, scale) for span in spans]


@dataclass(frozen=True)
class ZellnerSiow(GType):
    """g ~ InvGamma(1/2, scale²·n/2): a Cauchy prior on the standardised coefficients."""

    scale: float = 1.0
    name = "zellner-siow"

    def __post_init__(self) -> None:
        positive(self.scale, "The scale of ZellnerSiow")

    @property
    def law(self) -> tuple[str, str]:
        """The prior's name, and the prior of g as a formula."""
        return "the Zellner-Siow prior", f"g ~ InvGamma(1/2, {self.scale**2:g}·n/2)"

    def scale_for(self, count: float) -> VariancePrior:
        """The prior of g, given the number of rows."""
        return InverseGamma(math.log(count) + 2 * math.log(self.scale))

    def describe(self, compared: bool) -> str:
        """The prior in words."""
        return f"Zellner-Siow with scale {self.scale:g}, and a flat intercept"


@dataclass(frozen=True)
class HyperG(GType):
    """p(g) = (a - 2)/2 · (1 + g)^(-a/2), for a > 2."""

    a: float = 3.0
    name = "hyper-g"

    def __post_init__(self) -> None:
        positive(self.a, "The a of HyperG", above=2)

    @property
    def law(self) -> tuple[str, str]:
        """The prior's name, and the prior of g as a formula."""
        return "the hyper-g prior", f"p(g) ∝ (1 + g)^(−a/2) and a = {self.a:g}"

    def scale_for(self, count: float) -> VariancePrior:
        """The prior of g."""
        return BetaPrime(0.0, 1.0, self.a / 2 - 1)

    def describe(self, compared: bool) -> str:
        """The prior in words."""
        return f"hyper-g with a = {self.a:g}, and a flat intercept"


@dataclass(frozen=True)
class Zellner(GType):
    """A fixed g. With g = n, the prior holds as much information as one row."""

    g: float
    name = "zellner"

    def __post_init__(self) -> None:
        positive(self.g, "The g of Zellner")

    @property
    def law(self) -> tuple[str, str]:
        """The prior's name, and the prior of g as a formula."""
        return "Zellner's g-prior", f"g = {self.g:g}"

    def scale_for(self, count: float) -> VariancePrior:
        """The one value of g."""
        return Fixed(math.log(self.g))

    def describe(self, compared: bool) -> str:
        """The prior in words."""
        return f"Zellner's g-prior with g = {self.g:g}, and a flat intercept"
