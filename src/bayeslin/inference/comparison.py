"""Which candidates the data support, and the posterior averaged over them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bayeslin.arrays import Array, normalised
from bayeslin.inference.belief import Shrunk
from bayeslin.inference.noise import Noise
from bayeslin.inference.posterior import NEGLIGIBLE, Posterior, Solution
from bayeslin.inference.priors import Prior
from bayeslin.inference.problem import Candidates, Problem
from bayeslin.inference.settings import Settings
from bayeslin.inference.settling import contenders, is_huge, settled_scale
from bayeslin.inference.solving import Solver, too_few_rows
from bayeslin.inference.span import Span, Subspace, shared_by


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


def compare(
    problem: Problem,
    candidates: Candidates,
    prior: Prior,
    settings: Settings,
    noises: Sequence[Noise],
) -> Comparison:
    """Weigh the candidates, each under its own noise model."""
    ordinary = candidates.columns
    if penalised := bool((candidates.penalty >= 0).any()):
        ordinary = [columns[candidates.penalty[columns] < 0] for columns in ordinary]
    spans = [Span(problem, columns) for columns in ordinary]
    proper = prior.is_proper(candidates) and not penalised
    weighed = [place for place, span in enumerate(spans) if answerable(span, prior, proper)]
    if not weighed:
        raise too_few_rows(problem, min(map(len, ordinary)))
    left_out = sorted(set(range(len(spans))).difference(weighed))
    log_mass = candidates.log_mass.copy()
    duplicates = (
        _duplicates(candidates, noises, spans, weighed)
        if prior.by_span and not candidates.options
        else {}
    )
    for twin, first in duplicates.items():
        log_mass[first] = max(log_mass[first], log_mass[twin])
    weighed = [place for place in weighed if place not in duplicates]
    spans = [spans[place] for place in weighed]
    beliefs = prior.beliefs(
        problem, replace(candidates, columns=[ordinary[p] for p in weighed]), spans
    )
    columns = [candidates.columns[place] for place in weighed]
    noises = [noises[place] for place in weighed]
    solver = Solver(
        problem, candidates, settings, len(weighed) > 1 or (proper and problem.noise_sd is not None)
    )
    comparison = Comparison(weighed, spans, [], log_mass[weighed], left_out, duplicates)
    if exact := solver.exact(spans, beliefs):
        return replace(comparison, solutions=exact, exact=True)
    comparison = replace(comparison, solutions=solver.solutions(beliefs, columns, noises))
    if prior.by_span and not penalised and isinstance(first_belief := beliefs[0], Shrunk):
        return _settled(solver, comparison, first_belief.flat, noises)
    return comparison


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


def _duplicates(
    candidates: Candidates, noises: Sequence[Noise], spans: list[Span], weighed: list[int]
) -> dict[int, int]:
    """Each candidate that spans what an earlier one does, with that one."""
    found: dict[int, int] = {}
    by_rank: dict[tuple[object, ...], list[int]] = {}
    for place in weighed:
        span, penalties = spans[place], candidates.penalty[candidates.columns[place]].tolist()
        earlier = by_rank.setdefault((span.rank, noises[place], frozenset(penalties) | {-1}), [])
        slack = 1e-6 * math.sqrt(span.problem.leading.rss[0])
        alike = (e for e in earlier if abs(spans[e].rss ** 0.5 - span.rss**0.5) <= slack)
        if (first := next((e for e in alike if spans[e].contains(span)), None)) is None:
            earlier.append(place)
        else:
            found[place] = first
    return found


def _settled(
    solver: Solver, comparison: Comparison, flat: Subspace, noises: Sequence[Noise]
) -> Comparison:
    """Make flat whatever huge effect the contenders share, and weigh again, until none is left."""
    problem, spans = solver.problem, comparison.spans
    while len(spans) > 1:
        shared = shared_by([spans[place] for place in contenders(comparison.probability)])
        if shared.rank <= flat.rank or not is_huge(problem, flat.rss, shared.rss):
            break
        flat = shared
        holders = [span for span in spans if span.contains(flat)]
        own = [noise for span, noise in zip(spans, noises, strict=True) if span.contains(flat)]
        beliefs = [Shrunk(span, flat, settled_scale(problem)) for span in holders]
        solved = dict(
            zip(
                holders,
                solver.solutions(beliefs, [span.columns for span in holders], own),
                strict=True,
            )
        )
        comparison = replace(comparison, solutions=list(map(solved.get, spans)), settled=flat)
    return comparison
