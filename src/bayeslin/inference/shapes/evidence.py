"""The evidence for a curve with a learned shape.

Each has the posterior that it would have alone. For its evidence, the linear coefficients beyond
those that all candidates share are put on trial under the default prior, given the shape.
"""

import math
from collections.abc import Sequence

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, normalised
from bayeslin.inference.conditionals.g_prior import GPriorIntegral
from bayeslin.inference.rebate import rebate_for
from bayeslin.inference.shapes.solving import Solved
from bayeslin.model.priors import ZellnerSiow
from bayeslin.summary.span import Span


def _by_residual_sums(solved: Solved, integral: GPriorIntegral, size: int) -> tuple[Array, Array]:
    """Under white noise, the coefficients and σ are integrated exactly at each node."""
    profile = solved.joint.given
    logs = np.log(solved.drawn.rss + profile.floor)
    grid = np.linspace(logs.min(), logs.max(), 200)
    factors, kept = integral.weighed(np.full(len(grid), size), np.exp(grid))
    factors += profile.log_constant(integral.dof) - profile.log_constant(profile.dof)
    factors += profile.neg_log_likelihood(np.exp(grid) - profile.floor)
    if profile.noise_sd is None:
        factors -= integral.dof / 2 * math.log(integral.rss + profile.floor)
    return np.interp(logs, grid, factors), np.interp(logs, grid, kept)


def _by_draws(
    solved: Solved, integral: GPriorIntegral, size: int, flat: Span
) -> tuple[Array, Array]:
    """Under other noise, each draw has the prior's density at its own coefficients."""
    joint, drawn = solved.joint, solved.drawn
    rows = joint.observations
    roots = joint.given.roots
    theta = solved.component.rule.theta
    if not size:
        return np.zeros(len(drawn.rss)), np.zeros(len(drawn.rss))
    shared, squares = rows.matrix[:, flat.columns] @ flat.inverse * roots[:, None], []
    for run in joint.given.runs(len(drawn.rss)):
        curves = rows.curves(drawn.coefficients[run], theta, slice(None)) * roots[:, None]
        squares.append(np.sum((curves - shared @ (shared.T @ curves)) ** 2, axis=0))
    logs = np.log1p(np.concatenate(squares) / drawn.variances)
    grid = np.linspace(logs.min(), logs.max(), 200)
    log_g, terms = integral.scale.nodes(size, float(grid[-1]))
    terms = terms - (size * log_g + np.expm1(grid)[:, None] * np.exp(-log_g)) / 2
    kept = np.exp(terms - log_sum_exp(terms)[:, None]) @ (1 / (1 + np.exp(log_g)))
    densities = np.interp(logs, grid, log_sum_exp(terms))
    return densities - size / 2 * np.log(2 * math.pi * drawn.variances), np.interp(logs, grid, kept)


def log_marginals(
    each: Sequence[Solved], flat: Span, log_mass: Array, stretch: float
) -> tuple[Array, float]:
    """Each one's log marginal likelihood, and the rebate that is in it."""
    problem = flat.problem
    scale = ZellnerSiow().scale_for(problem.readings).times(stretch**2)
    integral = GPriorIntegral.beyond(problem, flat, scale)
    ranks = np.array([own.joint.latent - 1 for own in each])
    scores, kept = np.empty((2, len(each)))
    for index, (own, size) in enumerate(zip(each, (ranks - flat.rank).tolist(), strict=True)):
        if own.joint.guide is own.joint.given:
            ratios, shrinkage = _by_residual_sums(own, integral, size)
        else:
            ratios, shrinkage = _by_draws(own, integral, size, flat)
        terms = own.sample.log_weights + ratios
        scores[index] = log_sum_exp(terms)
        kept[index] = normalised(terms) @ shrinkage if size else 1 / problem.readings
    rebate = rebate_for(float(normalised(scores + log_mass) @ kept), problem.readings, stretch)
    return scores + rebate * ranks, rebate
