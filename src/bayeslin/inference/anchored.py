"""Evidence and posterior under a Gaussian prior that is independent of the noise.

The prior is a few more rows under the data's factor. An unknown noise level is integrated by
quadrature in log σ², where its prior is flat.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, normalised
from bayeslin.inference.belief import Anchored
from bayeslin.inference.components import Components
from bayeslin.inference.posterior import Posterior
from bayeslin.inference.problem import Problem
from bayeslin.inference.quadrature import DEPTH, trapezoid
from bayeslin.inference.span import Span
from bayeslin.inference.tabulated import from_nodes
from bayeslin.inference.triangle import factor_of, inverse, log_determinant, solve, squared_up


@dataclass(frozen=True)
class Solution:
    """A log marginal likelihood, and the posterior for whoever asks."""

    log_marginal: float
    build: Callable[[], Posterior]

    @cached_property
    def posterior(self) -> Posterior:
        """The posterior, built on first use."""
        return self.build()


def solve_anchored(problem: Problem, belief: Anchored, span: Span) -> Solution:
    """The solution for one candidate, whose least squares is `span`."""
    anchor, size = belief.anchor, len(belief.columns)
    data = factor_of(problem.factor[:, np.append(belief.columns, -1)])
    prior = np.column_stack([anchor.matrix, anchor.target])
    dof = problem.count - (size - len(prior))

    def factor_at(sd: float) -> Array:
        rows = np.vstack([data / sd, prior])
        # Householder keeps the digits of light rows only if the heavy ones come first.
        return squared_up(factor_of(rows[np.argsort(-np.abs(rows[:, :-1]).sum(axis=1))]))

    def log_marginal(sd: float) -> float:
        factor = factor_at(sd)
        fit = dof * math.log(2 * math.pi) + factor[-1, -1] ** 2 - problem.log_weight
        volume = log_determinant(factor[:-1, :-1]) + problem.count * math.log(sd)
        return float(anchor.log_jacobian - volume - fit / 2)

    def part(sd: float, noise: float) -> Components:
        factor = factor_at(sd)
        centre, axes = solve(factor[:-1, :-1], factor[:-1, -1]), inverse(factor[:-1, :-1])
        return Components.single(belief.columns, centre, axes, 1.0, np.inf, noise)

    if problem.noise_sd is not None or not problem.rows:
        sd = problem.noise_sd or 1.0
        return Solution(log_marginal(sd), lambda: Posterior(problem.width, [part(sd, 0.0)]))

    # A prior far from the data makes a second peak, where the noise explains the gap.
    low = math.log(span.rss / problem.count)
    pull = np.linalg.lstsq(anchor.matrix, anchor.target)[0] if len(prior) else np.zeros(size)
    high = math.log(max(np.sum((data @ np.append(pull, -1)) ** 2), span.rss) / problem.count)
    nodes, log_weights = trapezoid(
        lambda grid: np.array([log_marginal(math.exp(t / 2)) for t in grid]),
        low,
        high + 1,
        depth=DEPTH * (dof / max(dof - 2, 0.5) if dof > 2 else 1),
        agreement=1e-7,
    )

    def build() -> Posterior:
        weights = normalised(log_weights)
        return Posterior(
            problem.width,
            [part(math.exp(t / 2), math.exp(t)) for t in nodes],
            weights,
            heavy=dof <= 2 and len(prior) < size,
            level=lambda: from_nodes(nodes, weights, lambda t: np.exp(t / 2), dof),
            heavy_noise=dof <= 2,
        )

    return Solution(float(log_sum_exp(log_weights)), build)
