"""What every noise model provides, and the plainest one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.inference.cubature import Unknown
from bayeslin.inference.posterior import Solution
from bayeslin.model.priors.forms import GaussianPrior
from bayeslin.numerics.linalg.triangular import qr_factor, squared_up
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span


class Whitened(NamedTuple):
    """A factor of rows with independent noise, what that adds to the log likelihood, and the
    variance of any noise beyond what was quoted.
    """

    factor: Array
    log_det: float
    extra: float = 0.0


Whiten = Callable[[Mapping[int | str, float]], Whitened]


@dataclass(frozen=True)
class Noise:
    """A law for the residuals."""

    name: ClassVar[str]
    words: ClassVar[str]
    needs_rows: ClassVar[bool] = False

    @property
    def label(self) -> str:
        """Its name in the table of models."""
        return self.name

    def describe(self) -> str:
        """The model in words."""
        return self.words

    def unknowns(self) -> list[Unknown]:
        """What it adds to the unknowns that are integrated numerically."""
        return []

    def whitener(self, problem: Problem, columns: Indices) -> Whiten | None:
        """Whitens some columns at values of the unknowns; None if they are white already."""
        return None

    def highest(self, problem: Problem, span: Span) -> float:
        """The log likelihood, maximised over the span and this model's own unknown."""
        from scipy.optimize import minimize_scalar

        if (whiten := self.whitener(problem, np.append(span.columns, -1))) is None:
            return float(problem.log_likelihood(np.array(span.rss)))
        (unknown,) = self.unknowns()

        def loss(value: float) -> float:
            factor, log_det, _ = whiten({unknown.name: value})
            return -float(
                problem.log_likelihood(squared_up(qr_factor(factor))[-1, -1] ** 2) + log_det
            )

        grid = np.arange(unknown.low - 9, unknown.high + 9, 1.5)
        best = min(grid, key=loss)
        return -float(minimize_scalar(loss, bounds=(best - 1.5, best + 1.5)).fun)

    def solve(
        self,
        problem: Problem,
        prior: GaussianPrior,
        solve: "Callable[[Problem, Noise], Solution]",
        seed: int,
    ) -> Solution:
        """The solution, given a way to solve this prior under any Gaussian noise."""
        return solve(problem, self)


@dataclass(frozen=True)
class NormalNoise(Noise):
    """Independent and Gaussian."""

    name = words = "normal"
