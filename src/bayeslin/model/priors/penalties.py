"""Smooths and group effects: columns that keep their own prior, whatever the rest have."""

import math
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.model.priors.covariance import Covariance
from bayeslin.model.priors.forms import GaussianPrior, ScaledBlock
from bayeslin.model.variance import BetaPrime, VariancePrior
from bayeslin.summary.candidates import Candidates
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span

Fitted: TypeAlias = tuple[Array | int, Array | float]  # a rank and a residual sum

REACH = 2.0  # the scale of the prior, over the spread that is left to explain
PLAUSIBLE = (
    f"{REACH:g} times the noise sd of a typical row, widened by the ratio of the residual sd "
    "about the unpenalised terms to the noise sd"
)
_LEAST_RSS = 1e-20  # of what the ordinary columns leave, so that an exact fit has a finite ratio
_MOST_WIDENING = 1e40  # likewise, for a known noise sd that is far too small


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
    span = Span(problem, ordinary)
    full_fit = (0, 0.0) if problem.noise_sd is not None else unpenalised_fit(problem, every)
    excess = float(widening(problem, (span.rank, span.rss), full_fit))
    return REACH**2 * problem.typical_variance * excess


def widening(problem: Problem, ordinary: Fitted, every: Fitted) -> Array:
    """max(s²/σ², 1), from the ranks and residual sums of one model or of many.

    s² is the residual variance about the `ordinary` columns. σ² is the noise's if that is known,
    and otherwise the residual variance about `every` column. Where either is undefined, it is 1.
    """
    ordinary_rank, ordinary_rss = ordinary
    full_rank, full_rss = every
    ordinary_dof, full_dof = problem.count - ordinary_rank, problem.count - full_rank
    full_rss = np.maximum(full_rss, _LEAST_RSS * ordinary_rss)
    variance = np.where(full_dof >= 1, full_rss / np.maximum(full_dof, 1), 0.0)
    if problem.noise_sd is not None:
        variance = np.full_like(variance, problem.noise_sd**2)
    ratio = ordinary_rss / np.maximum(ordinary_dof, 1) / np.where(variance > 0, variance, np.inf)
    return np.where(ordinary_dof >= 1, np.clip(ratio, 1, _MOST_WIDENING), 1.0)


def with_penalties(
    problem: Problem, candidates: Candidates, prior: GaussianPrior, columns: Indices
) -> GaussianPrior:
    """The prior of a candidate's ordinary columns, with its penalised ones added."""
    names = candidates.penalty[columns]
    if not (names >= 0).any():
        return prior
    plausible = plausible_variance(problem, columns[names < 0], columns)
    for name in dict.fromkeys(names[names >= 0].tolist()):
        own = columns[names == name]
        penalty = candidates.penalties[name]
        covariance = Covariance.of(problem, penalty)
        square = 1.0 if covariance else float(np.sum(problem.factor[:, own] ** 2)) / problem.count
        block = ScaledBlock(penalty.name, own, half_cauchy(square / plausible), penalty, covariance)
        if problem.groups is not None and own[0] in problem.groups.effects:
            prior = replace(prior, grouped=(*prior.grouped, block))
        else:
            prior = prior.with_block(block)
    return prior


def unpenalised_fit(problem: Problem, columns: Indices) -> tuple[int, float]:
    """The rank and the residual sum of some columns, were none of them penalised."""
    if (key := columns.tobytes()) not in problem.fits:
        rank, left, others = _without_groups(problem, columns)
        span = Span(left, others)
        problem.fits[key] = rank + span.rank, span.rss
    return problem.fits[key]


def beyond_penalised(problem: Problem, penalised: Indices, others: Indices) -> tuple[int, Array]:
    """The rank of the `penalised` columns, and what they leave of [`others`, response]."""
    rank, problem, penalised = _without_groups(problem, penalised)
    span = Span(problem, penalised)
    return rank + span.rank, span.outside(problem.factor[:, np.append(others, -1)])


def _without_groups(problem: Problem, columns: Indices) -> tuple[int, Problem, Indices]:
    """The rank of any effects by group among some columns, what they leave, and the rest."""
    if problem.groups is None or not (by_group := np.isin(columns, problem.groups.effects)).any():
        return 0, problem, columns
    rank, factor = problem.groups.without(columns[by_group])
    return rank, replace(problem, factor=factor, groups=None), columns[~by_group]
