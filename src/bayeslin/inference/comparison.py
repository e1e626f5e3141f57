"""Which candidates the data support, and the posterior averaged over them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from bayeslin.arrays import Array, normalised
from bayeslin.errors import InputError, TooFewRowsError, counted
from bayeslin.inference.anchored import Solution, solve_anchored
from bayeslin.inference.belief import Anchored, Belief, Shrunk
from bayeslin.inference.posterior import NEGLIGIBLE, Posterior
from bayeslin.inference.priors import Prior
from bayeslin.inference.problem import Candidates, Problem
from bayeslin.inference.scales import Fixed
from bayeslin.inference.settling import contenders, is_huge, settled_scale
from bayeslin.inference.span import Span, Subspace, dependent, shared_by
from bayeslin.inference.zellner import GPrior, least_squares


@dataclass(frozen=True)
class Comparison:
    """The verdict on the candidates that were `weighed`, which the other fields follow.

    A candidate that an exact fit or a `settled` span rules out has no solution. The others are
    `left_out` for want of rows, or are `duplicates` of the candidate given.
    """

    weighed: list[int]
    spans: list[Span]
    solutions: Sequence[Solution | None]
    log_mass: Array
    left_out: list[int] = field(default_factory=list)
    duplicates: dict[int, int] = field(default_factory=dict)
    exact: bool = False
    settled: Subspace | None = None

    @cached_property
    def log_marginal(self) -> Array:
        """Each one's log marginal likelihood, up to the improper part that all share."""
        return np.array([each.log_marginal if each else np.nan for each in self.solutions])

    @cached_property
    def probability(self) -> Array:
        """Each one's posterior probability."""
        return normalised(np.fmax(self.log_marginal + self.log_mass, -np.inf))

    @cached_property
    def posterior(self) -> Posterior:
        """The posterior averaged over the candidates."""
        live = self.probability > NEGLIGIBLE
        each = [s.posterior for s, kept in zip(self.solutions, live, strict=True) if s and kept]
        return Posterior.average(each, self.probability[live])


def compare(problem: Problem, candidates: Candidates, prior: Prior) -> Comparison:
    """Weigh the candidates."""
    spans = [Span(problem, columns) for columns in candidates.columns]
    proper = prior.is_proper(candidates)
    able_to_answer = [answerable(span, prior, proper) for span in spans]
    weighed = [place for place, able in enumerate(able_to_answer) if able]
    if not weighed:
        raise too_few_rows(problem, min(map(len, candidates.columns)))
    log_mass = candidates.log_mass.copy()
    duplicates = _duplicates(spans, weighed) if prior.by_span and not candidates.options else {}
    for twin, first in duplicates.items():
        log_mass[first] = max(log_mass[first], log_mass[twin])
    weighed = [place for place in weighed if place not in duplicates]
    spans = [spans[place] for place in weighed]
    chosen = replace(candidates, columns=[candidates.columns[place] for place in weighed])
    beliefs = prior.beliefs(problem, chosen, spans)
    left_out = [place for place, able in enumerate(able_to_answer) if not able]
    comparison = Comparison(weighed, spans, [], log_mass[weighed], left_out, duplicates)
    if exact := _exact(problem, spans, beliefs):
        return replace(comparison, solutions=exact, exact=True)
    comparison = replace(comparison, solutions=_solutions(problem, beliefs, spans))
    if prior.by_span and isinstance(first_belief := beliefs[0], Shrunk):
        return _settled(problem, comparison, first_belief.flat)
    return comparison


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


def answerable(span: Span, prior: Prior, proper: bool) -> bool:
    """Whether there are enough rows for the candidate."""
    problem = span.problem
    if not problem.rows:
        return proper and not prior.needs_rank
    if prior.needs_rank and len(span.redundant) and span.rank >= problem.rows:
        return False
    if problem.noise_sd is not None or span.rank < problem.count:
        return True
    return prior.allows_saturation and problem.count > 1


def _duplicates(spans: list[Span], weighed: list[int]) -> dict[int, int]:
    """Each candidate that spans what an earlier one does, with that one."""
    found: dict[int, int] = {}
    by_rank: dict[int, list[int]] = {}
    for place in weighed:
        span = spans[place]
        earlier = by_rank.setdefault(span.rank, [])
        slack = 1e-6 * math.sqrt(span.problem.leading.rss[0])
        alike = (e for e in earlier if abs(spans[e].rss ** 0.5 - span.rss**0.5) <= slack)
        if (first := next((e for e in alike if spans[e].contains(span)), None)) is None:
            earlier.append(place)
        else:
            found[place] = first
    return found


def _exact(
    problem: Problem, spans: list[Span], beliefs: Sequence[Belief]
) -> list[Solution | None] | None:
    """If some candidates leave only rounding, the smallest of them take all the probability."""
    if problem.noise_sd is not None:
        return None
    exact = [span for span in spans if span.rank < problem.count and span.exact]
    if not exact:
        return None
    smallest = min(span.rank for span in exact)
    return [
        Solution(0.0, partial(_exact_posterior, span, belief))
        if span.rank == smallest and span in exact
        else None
        for span, belief in zip(spans, beliefs, strict=True)
    ]


def _exact_posterior(span: Span, belief: Belief) -> Posterior:
    problem = span.problem
    if isinstance(belief, Shrunk) and isinstance(belief.scale, Fixed):
        if span.rank > belief.flat.rank:  # a fixed g shrinks even an exact fit
            return _shrunk_posterior(belief)
    elif isinstance(belief, Anchored) and len(span.redundant):  # the prior still has a say
        tiny = max(problem.floors[-1], 1e-100) / math.sqrt(problem.count)
        return solve_anchored(replace(problem, noise_sd=tiny), belief, span).posterior
    return Posterior(problem.width, [least_squares(span)])


def _solutions(problem: Problem, beliefs: Sequence[Belief], spans: list[Span]) -> list[Solution]:
    shrunk = [belief for belief in beliefs if isinstance(belief, Shrunk)]
    if not shrunk:
        return [
            solve_anchored(problem, _determined(problem, belief), span)
            for belief, span in zip(beliefs, spans, strict=True)
            if isinstance(belief, Anchored)
        ]
    flat = shrunk[0].flat
    sizes = np.array([span.rank - flat.rank for span in spans])
    scores = np.zeros(len(spans))
    if sizes.any():
        rule = GPrior.beyond(problem, flat, shrunk[0].scale)
        scores = rule.log_bayes_factors(sizes, np.array([span.rss for span in spans]))
    if not flat.rank and problem.noise_sd is not None:
        scores += problem.log_likelihood(np.array(flat.rss))
    return [
        Solution(score, partial(_shrunk_posterior, belief))
        for score, belief in zip(scores.tolist(), shrunk, strict=True)
    ]


def _determined(problem: Problem, belief: Anchored) -> Anchored:
    """The belief, if the data determine every direction that it leaves flat."""
    matrix = belief.anchor.matrix
    if len(matrix) < len(belief.columns):
        flat = np.linalg.qr(matrix.T, mode="complete")[0][:, len(matrix) :]
        floors = problem.floors[belief.columns] @ np.abs(flat)
        if dependent(problem.factor[:, belief.columns] @ flat, floors).any():
            if problem.rows <= flat.shape[1]:
                raise too_few_rows(problem, flat.shape[1])
            raise InputError(
                "The data cannot tell apart some of the coefficients that Normal leaves flat. "
                "Give each a mean and an sd, or remove the redundant terms."
            )
    return belief


def _shrunk_posterior(belief: Shrunk) -> Posterior:
    problem = belief.span.problem
    rule = GPrior.beyond(problem, belief.flat, belief.scale)
    return Posterior(problem.width, [rule.posterior(belief.span, belief.flat)])


def _settled(problem: Problem, comparison: Comparison, flat: Subspace) -> Comparison:
    """Make flat whatever huge effect the contenders share, and weigh again, until none is left."""
    spans = comparison.spans
    while len(spans) > 1:
        shared = shared_by([spans[place] for place in contenders(comparison.probability)])
        if shared.rank <= flat.rank or not is_huge(problem, flat.rss, shared.rss):
            break
        flat = shared
        holders = [span for span in spans if span.contains(flat)]
        beliefs = [Shrunk(span, flat, settled_scale(problem)) for span in holders]
        solved = dict(zip(holders, _solutions(problem, beliefs, holders), strict=True))
        comparison = replace(comparison, solutions=list(map(solved.get, spans)), settled=flat)
    return comparison
