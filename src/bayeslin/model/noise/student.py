"""Heavy-tailed noise, by importance sampling from exact Gaussian posteriors.

Near each of its peaks, the Student-t likelihood is close to the Gaussian likelihood of reweighted
rows. Each such stand-in is solved exactly under the real prior, and some are made wider on
purpose. Draws from their mixture are then weighted by the real likelihood over the mixture of the
stand-ins. The prior cancels from the weights, so any prior works.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, normalised, slices, squared_norms
from bayeslin.inference.particles import smoothed
from bayeslin.inference.posterior import Posterior, Solution
from bayeslin.model.noise.noise import Noise, NormalNoise
from bayeslin.model.noise.peaks import peaks
from bayeslin.model.priors.forms import GaussianPrior
from bayeslin.model.priors.prior import positive
from bayeslin.numerics.distributions.student_t import student_log_density
from bayeslin.numerics.linalg.triangular import qr_factor, squared_up
from bayeslin.parallel import in_threads
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span

_WIDTHS = {1.0: 0.6, 0.5: 0.25, 0.15: 0.15}  # each stand-in's share of the information and of draws
_WANTED = 1500  # effective draws


@dataclass(frozen=True)
class Student(Noise):
    """Residuals are σ times a Student-t with `df` degrees of freedom.

    Quoted error bars and `noise_sd` are the scale σ, not the standard deviation.
    """

    df: float = 4.0

    name = "student"
    needs_rows = True

    def __post_init__(self) -> None:
        positive(self.df, "The df of Student")

    @property
    def label(self) -> str:
        """Its name in the table of models."""
        return self.name if self.df == 4 else f"student({self.df:g})"

    def describe(self) -> str:
        """The model in words."""
        return f"Student-t with {self.df:g} degrees of freedom"

    def highest(self, problem: Problem, span: Span) -> float:
        """The log likelihood at its highest peak, by EM."""
        sample = problem.sample()
        rows = sample.whole[:, np.append(span.columns, -1)] * np.sqrt(sample.precision)[:, None]
        centre, sd = peaks(
            rows, sample.counts, problem.noise_sd, self.df, np.random.default_rng(0)
        )[0]
        height = -np.inf
        for _ in range(200):
            residuals = (rows[:, -1] - rows[:, :-1] @ centre) / sd
            before, height = (
                height,
                sample.counts @ student_log_density(residuals, self.df)
                - problem.count * math.log(sd),
            )
            if height - before < 1e-7:
                break
            weights = sample.counts * (self.df + 1) / (self.df + residuals**2)
            factor = squared_up(qr_factor(rows * np.sqrt(weights)[:, None]))
            centre = np.linalg.lstsq(factor[:-1, :-1], factor[:-1, -1], 1e-300)[0]
            sd = problem.noise_sd or max(
                abs(factor[-1, -1]), problem.rounding_error[-1]
            ) / math.sqrt(weights.sum())
        return float(height + problem.log_weight / 2)

    def solve(
        self,
        problem: Problem,
        prior: GaussianPrior,
        solve: Callable[[Problem, Noise], Solution],
        seed: int,
    ) -> Solution:
        """The evidence with its Monte Carlo error, and the posterior as smoothed draws."""
        sampler = _Sampler(problem, prior, lambda stand_in: solve(stand_in, NormalNoise()), self.df)
        return sampler.run(np.random.default_rng(seed))


@dataclass(frozen=True)
class _StandIn:
    problem: Problem
    solution: Solution

    def log_ratio(self, coefficients: Array, sd: Array) -> Array:
        """Its posterior over the prior, at some draws."""
        factor = self.problem.factor
        penalised_rss = squared_norms(coefficients @ factor[:, :-1].T - factor[:, -1], 1)
        fit = self.problem.count * np.log(2 * np.pi * sd**2) + penalised_rss / sd**2
        return -fit / 2 - self.solution.log_marginal


@dataclass(frozen=True)
class _Sampler:
    problem: Problem
    prior: GaussianPrior
    solve: Callable[[Problem], Solution]
    df: float

    @cached_property
    def rows(self) -> Array:
        """The weighted [columns, response]."""
        sample = self.problem.sample()
        return (
            sample.whole[:, np.append(self.prior.columns, -1)] * np.sqrt(sample.precision)[:, None]
        )

    @cached_property
    def counts(self) -> Array:
        return self.problem.sample().counts

    def stand_in(self, centre: Array, sd: float, share: float | None) -> _StandIn:
        """A Gaussian likelihood with the real one's slope at the centre.

        It has a `share` of the real one's expected curvature, or if None that of an EM step.
        """
        problem, df = self.problem, self.df
        residuals = self.rows[:, -1] - self.rows[:, :-1] @ centre
        weights = self.counts * (df + 1) / (df + (residuals / sd) ** 2)
        factor, count = qr_factor(self.rows * np.sqrt(weights)[:, None]), problem.count
        if share is not None:
            curvature, flat = share * (df + 1) / (df + 3), self.prior.flat_count
            at_centre = factor[:, :-1] @ centre
            pull = (factor[:, -1] - at_centre) / curvature
            seen = min(len(centre), len(factor))
            pull[seen:] = 0
            count = flat + max((problem.count - flat) * share * df / (df + 3), 1.0)
            left = (
                weights @ residuals**2 - (problem.count - count) * sd**2 - curvature * pull @ pull
            )
            factor = np.column_stack([factor[:, :-1], at_centre + pull])[:seen] * math.sqrt(
                curvature
            )
            rest = math.sqrt(max(left, 0.3 * max(count - len(centre), 0) * sd**2))
            factor = np.vstack([factor, np.append(np.zeros(len(centre)), rest)])
        whole = np.zeros((len(factor), problem.width + 1))
        whole[:, np.append(self.prior.columns, -1)] = factor
        gaussian = replace(problem, factor=whole, count=count, log_weight=0.0)
        return _StandIn(gaussian, self.solve(gaussian))

    def refined(self, centre: Array, sd: float, rng: np.random.Generator) -> tuple[Array, float]:
        """A peak of the likelihood moved to one of the posterior, by a few EM steps."""
        for _ in range(12):
            posterior = self.stand_in(centre, sd, None).solution.posterior
            before, before_sd = centre, sd
            centre = posterior.moments(np.eye(posterior.width)[self.prior.columns])[0]
            sd = self.problem.noise_sd or float(np.median(posterior.draw(256, rng)[1]))
            moved = np.sum((self.rows[:, :-1] @ (centre - before)) ** 2) / sd**2
            if moved < 0.1 and self.problem.count * math.log(sd / before_sd) ** 2 < 0.3:
                break
        return centre, sd

    def log_likelihood(self, coefficients: Array, sd: Array) -> Array:
        df, problem = self.df, self.problem
        scaled = np.column_stack([coefficients[:, self.prior.columns], -np.ones(len(sd))])
        scaled /= (sd * math.sqrt(df))[:, None]

        def tails(part: slice) -> Array:
            z = scaled[part] @ self.rows.T
            z *= z
            z += 1
            return np.log(z, out=z) @ self.counts

        total = np.concatenate(
            list(in_threads(tails, list(slices(len(sd), 200_000 // len(self.rows) + 1))))
        )
        peak = float(student_log_density(np.zeros(()), df))
        return problem.count * (peak - np.log(sd)) + problem.log_weight / 2 - (df + 1) / 2 * total

    def draw(
        self, stand_ins: list[_StandIn], shares: Array, total: int, rng: np.random.Generator
    ) -> tuple[Array, ...]:
        """Coefficients, noise sds, block sds, log weights, and each stand-in's part in each."""
        counts = np.ceil(total * shares / shares.sum()).astype(int)
        names = [block.name for block in self.prior.blocks]
        each = (
            s.solution.posterior.draw(n, rng, names) for s, n in zip(stand_ins, counts, strict=True)
        )
        coefficients, noise, scales = map(np.concatenate, zip(*each, strict=True))
        sd = noise + (self.problem.noise_sd or 0.0)
        ratios = np.array([s.log_ratio(coefficients, sd) for s in stand_ins]).T + np.log(counts)
        proposal = log_sum_exp(ratios)
        log_weights = self.log_likelihood(coefficients, sd) - proposal
        return coefficients, sd, scales, log_weights, np.exp(ratios - proposal[:, None])

    def run(self, rng: np.random.Generator) -> Solution:
        starts = peaks(self.rows, self.counts, self.problem.noise_sd, self.df, rng)
        centres = [self.refined(centre, sd, rng) for centre, sd in starts]
        stand_ins = [self.stand_in(*centre, share) for centre in centres for share in _WIDTHS]
        shares = np.tile(list(_WIDTHS.values()), len(centres))
        total = int(np.clip(6e6 / len(self.rows), 2048, 16_384))
        coefficients, sd, _, log_weights, parts = self.draw(stand_ins, shares, total // 4, rng)
        # The pilot says where the mass is, and how many draws it will take.
        weights = normalised(log_weights)
        softened = normalised(log_weights / (1 if weights @ weights < 0.02 else 3))
        centre = softened @ coefficients[:, self.prior.columns], math.exp(softened @ np.log(sd))
        stand_ins += [self.stand_in(*centre, share) for share in (0.9, 0.6)]
        shares = np.append(0.6 * softened @ parts + 0.1 * shares / shares.sum(), [0.2, 0.1])
        total = int(np.clip(_WANTED * len(weights) * (weights @ weights), total, 4 * total))
        coefficients, sd, scales, log_weights, _ = self.draw(stand_ins, shares, total, rng)
        weights = normalised(log_weights)
        example = stand_ins[0].solution.posterior

        def build() -> Posterior:
            names = [block.name for block in self.prior.blocks]
            ratios = dict(zip(names, 2 * np.log(np.maximum(scales.T / sd, 1e-150)), strict=True))
            noise = sd**2 * (self.problem.noise_sd is None)
            own = coefficients[:, self.prior.columns]
            part = smoothed(
                self.prior.columns,
                own,
                log_weights,
                noise,
                sd**2,
                ratios,
                rng,
                self.problem.bounded,
            )
            heavy = (
                self.problem.noise_sd is None and self.problem.count - self.prior.flat_count <= 2
            )
            return Posterior(
                example.width,
                [replace(part, tails=self.df)],
                heavy=heavy,
                heavy_noise=heavy or self.df <= 2,
            )

        return Solution(float(log_sum_exp(log_weights)), build, math.sqrt(weights @ weights))
