"""Smooths and group effects: columns that keep their own prior, whatever the rest have."""

import math
from dataclasses import replace

import numpy as np

from bayeslin.arrays import Indices
from bayeslin.model.priors.forms import GaussianPrior, ScaledBlock
from bayeslin.model.variance import BetaPrime, VariancePrior
from bayeslin.summary.candidates import Candidates
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span


def half_cauchy(mean_square: float) -> VariancePrior:
    """The prior of g for columns whose squares add up to `mean_square` in the average row.

    Their contribution to the fitted values, as a root mean square, is then half-Cauchy with the
    noise sd as its scale. So the prior has no units, and the share of variance is Beta(1/2, 1/2).
    """
    return BetaPrime(-math.log(mean_square) if mean_square > 0 else 0.0)


def with_penalties(
    problem: Problem, candidates: Candidates, prior: GaussianPrior, columns: Indices
) -> GaussianPrior:
    """The prior of a candidate's ordinary columns, with its penalised ones added."""
    names = candidates.penalty[columns]
    for name in dict.fromkeys(names[names >= 0].tolist()):
        own = columns[names == name]
        scale = half_cauchy(float(np.sum(problem.factor[:, own] ** 2)) / problem.count)
        penalty = candidates.penalties[name]
        block = ScaledBlock(penalty.name, own, scale, penalty)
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
