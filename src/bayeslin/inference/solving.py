"""Each candidate's prior is taken to its solution, by the quickest route that is right."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayeslin.arrays import Indices
from bayeslin.errors import InputError, TooFewRowsError, counted
from bayeslin.inference.bounds.apply import bounded
from bayeslin.inference.conditionals.g_prior import GPriorIntegral, least_squares
from bayeslin.inference.gaussian import Guide, solve_gaussian
from bayeslin.inference.posterior import Posterior, Solution
from bayeslin.inference.settings import Settings
from bayeslin.model.noise import Noise, NormalNoise
from bayeslin.model.priors.forms import CoefficientPrior, GaussianPrior, GPrior
from bayeslin.model.priors.penalties import with_penalties
from bayeslin.model.variance import Fixed
from bayeslin.parallel import serial_blas
from bayeslin.progress import progress
from bayeslin.summary.problem import Candidates, Problem
from bayeslin.summary.span import Span, dependent


@dataclass(frozen=True)
class Solver:
    """Solves candidates of one problem. Their evidence counts only if they are `weighed`."""

    problem: Problem
    candidates: Candidates
    settings: Settings
    weighed: bool

    def solutions(
        self,
        coefficient_priors: Sequence[CoefficientPrior],
        columns: Sequence[Indices],
        noises: Sequence[Noise],
    ) -> list[Solution]:
        """For priors on the ordinary columns of candidates that have these columns in all."""
        problem, settings = self.problem, self.settings
        shrunk = [
            replace(b, scale=b.scale.times(settings.stretch**2))
            for b in coefficient_priors
            if isinstance(b, GPrior)
        ]
        if shrunk and settings.is_normal and not (self.candidates.penalty >= 0).any():
            return list(map(self._bounded, self._in_closed_form(shrunk), shrunk))
        solutions = []
        with progress("Weighing candidates", len(coefficient_priors)) as advance, serial_blas():
            for belief, own, noise in zip(coefficient_priors, columns, noises, strict=True):
                prior = with_penalties(
                    problem, self.candidates, self._determined(belief.gaussian), own
                )
                prior = prior.stretched(settings.stretch)
                solve = partial(self._solve, prior)
                solutions.append(
                    noise.solve(problem, prior, solve, settings.seed)
                    if problem.rows
                    else solve(problem, noise)
                )
                advance(1)
        return solutions

    def _solve(self, prior: GaussianPrior, problem: Problem, noise: Noise) -> Solution:
        compact = self.candidates.bounds is None and self.settings.is_normal
        solution = solve_gaussian(problem, prior, noise, seed=self.settings.seed, compact=compact)
        return self._bounded(solution, prior, problem, noise)

    def exact(
        self, spans: list[Span], coefficient_priors: Sequence[CoefficientPrior]
    ) -> list[Solution | None]:
        """If some candidates leave only rounding, the smallest of them take all the probability."""
        problem = self.problem
        if problem.noise_sd is not None:
            return []
        if not (exact := [span for span in spans if span.rank < problem.count and span.exact]):
            return []
        smallest = min(span.rank for span in exact)
        return [
            self._bounded(Solution(0.0, partial(self._exact_posterior, span, belief)), belief)
            if span.rank == smallest and span in exact
            else None
            for span, belief in zip(spans, coefficient_priors, strict=True)
        ]

    def _exact_posterior(self, span: Span, belief: CoefficientPrior) -> Posterior:
        problem = self.problem
        if isinstance(belief, GPrior) and isinstance(belief.scale, Fixed):
            if span.rank > belief.flat.rank:  # a fixed g shrinks even an exact fit
                return _shrunk_posterior(belief)
        elif isinstance(belief, GaussianPrior) and len(span.redundant):  # the prior still has a say
            tiny = max(problem.rounding_error[-1], 1e-100) / math.sqrt(problem.count)
            return solve_gaussian(replace(problem, noise_sd=tiny), belief).posterior
        return Posterior(problem.size, [least_squares(span)])

    def _in_closed_form(self, coefficient_priors: list[GPrior]) -> list[Solution]:
        problem, flat = self.problem, coefficient_priors[0].flat
        sizes = np.array([belief.span.rank - flat.rank for belief in coefficient_priors])
        scores = np.zeros(len(coefficient_priors))
        if sizes.any():
            rule = GPriorIntegral.beyond(problem, flat, coefficient_priors[0].scale)
            scores = rule.log_bayes_factors(
                sizes, np.array([belief.span.rss for belief in coefficient_priors])
            )
        if not flat.rank and problem.noise_sd is not None:
            scores += problem.log_likelihood(np.array(flat.rss))
        return [
            Solution(score, partial(_shrunk_posterior, belief))
            for score, belief in zip(scores.tolist(), coefficient_priors, strict=True)
        ]

    def _bounded(
        self,
        solution: Solution,
        belief: CoefficientPrior,
        problem: Problem | None = None,
        noise: Noise | None = None,
    ) -> Solution:
        if (bounds := self.candidates.bounds) is None:
            return solution
        prior, seed = belief.gaussian, self.settings.seed

        def again(guide: Guide | None) -> Solution:
            given = problem or self.problem, prior, noise or NormalNoise()
            return solve_gaussian(*given, seed=seed, compact=False, guide=guide)

        return bounded(solution, prior, bounds, self.weighed, seed, again)

    def _determined(self, prior: GaussianPrior) -> GaussianPrior:
        """The prior, if the data determine every direction that its anchor leaves flat."""
        problem = self.problem
        if prior.prior_rows is not None and prior.flat_count:
            flat = np.linalg.qr(prior.prior_rows.matrix.T, mode="complete")[0][
                :, -prior.flat_count :
            ]
            rounding_error = problem.rounding_error[prior.columns] @ np.abs(flat)
            if dependent(problem.factor[:, prior.columns] @ flat, rounding_error).any():
                if problem.rows <= prior.flat_count:
                    raise too_few_rows(problem, prior.flat_count)
                raise InputError(
                    "The data cannot tell apart some of the coefficients that Normal leaves flat. "
                    "Give each a mean and an sd, or remove the redundant terms."
                )
        return prior


def _shrunk_posterior(belief: GPrior) -> Posterior:
    problem = belief.span.problem
    rule = GPriorIntegral.beyond(problem, belief.flat, belief.scale)
    return Posterior(problem.size, [rule.posterior(belief.span, belief.flat)])


def too_few_rows(problem: Problem, size: int) -> TooFewRowsError:
    """The error for a problem that no candidate can answer."""
    if not problem.rows:
        return TooFewRowsError("The fit has no usable rows yet. Add some with update().")
    remedy = "state the noise with sigma=, " if problem.noise_sd is None else ""
    return TooFewRowsError(
        f"{counted(problem.rows, 'row')} cannot determine {counted(size, 'coefficient')}"
        f"{' and the noise level' if remedy else ''}. "
        f"Add rows, use fewer terms, {remedy}or use prior=Ridge()."
    )
