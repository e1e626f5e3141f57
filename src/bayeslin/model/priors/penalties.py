"""Smooths and group effects: columns that keep their own prior, whatever the rest have."""

import math
from dataclasses import replace

import numpy as np

from bayeslin.arrays import Indices
from bayeslin.model.priors.covariance import Covariance
from bayeslin.model.priors.forms import GaussianPrior, ScaledBlock
from bayeslin.model.variance import BetaPrime, VariancePrior
from bayeslin.summary.candidates import Candidates
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span

_REACH = 2.0  # the scale of the prior, over the spread that is left to explain
PLAUSIBLE = (
    f"{_REACH:g} times the noise sd of a typical row, widened by the ratio of the residual sd "
    "about the unpenalised terms to the noise sd"
)


def half_cauchy(mean_square: float) -> VariancePrior:
    """The prior of g for columns whose squares add up to `mean_square` in the average row.

    Their contribution to the fitted values, as a root mean square, is then half-Cauchy with the
    noise sd as its scale. So the prior has no units, and the share of variance is Beta(1/2, 1/2).
    """
    return BetaPrime(-math.log(mean_square) if mean_square > 0 else 0.0)


def plausible_variance(problem: Problem, ordinary: Indices, every: Indices) -> float:
    """The squared scale, over σ², for the prior of whatever the `ordinary` columns leave.

    It is that of a typical row, widened by any excess of the residuals over the noise, which
    `every` column together shows. With few groups, a scale far below the truth would pull it down.
    """
    variance, left = (problem.noise_sd or 0.0) ** 2, Span(problem, ordinary)
    if problem.noise_sd is None:
        rank, rss = unpenalised_fit(problem, every)
        if problem.count - rank >= 1:
            variance = max(rss, 1e-20 * left.rss) / (problem.count - rank)
    widening = 1.0
    if variance and problem.count - left.rank >= 1:
        widening = min(max(left.rss / (problem.count - left.rank) / variance, 1), 1e40)
    return _REACH**2 * problem.typical_variance * widening


def with_penalties(
    problem: Problem, candidates: Candidates, prior: GaussianPrior, columns: Indices
) -> GaussianPrior:
    """The prior of a candidate's ordinary columns, with its penalised ones added."""
    names = candidates.penalty[columns]
    if not (names >= 0).any():
        return prior
    widening = plausible_variance(problem, columns[names < 0], columns)
    for name in dict.fromkeys(names[names >= 0].tolist()):
        own = columns[names == name]
        penalty = candidates.penalties[name]
        covariance = Covariance.of(problem, penalty)
        square = 1.0 if covariance else float(np.sum(problem.factor[:, own] ** 2)) / problem.count
        block = ScaledBlock(penalty.name, own, half_cauchy(square / widening), penalty, covariance)
        if problem.groups is not None and own[0] in problem.groups.effects:
            prior = replace(prior, grouped=(*prior.grouped, block))
        else:
            prior = prior.with_block(block)
    return prior


def unpenalised_fit(problem: Problem, columns: Indices) -> tuple[int, float]:
    """The rank and the residual sum of some columns, were none of them penalised."""
    rank = 0
    if problem.groups is not None and (by_group := np.isin(columns, problem.groups.effects)).any():
        rank, factor = problem.groups.without(columns[by_group])
        problem, columns = replace(problem, factor=factor, groups=None), columns[~by_group]
    span = Span(problem, columns)
    return rank + span.rank, span.rss
