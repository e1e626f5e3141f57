"""Which candidates the data support, and the posterior averaged over them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bayeslin.arrays import Array, Indices, normalised
from bayeslin.caching import cached_property
from bayeslin.inference.engine import Engine, too_few_rows
from bayeslin.inference.integrals import Solution
from bayeslin.inference.posterior.posterior import NEGLIGIBLE, Posterior
from bayeslin.inference.rebate import rebate_for
from bayeslin.inference.settings import Settings
from bayeslin.model.noise import Noise
from bayeslin.model.priors import Prior
from bayeslin.numerics.integration import Accuracy
from bayeslin.summary.candidates import Candidates
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span

_MATTERS = 1e-4  # a candidate less probable than this has no say in the accuracy
_NEAR = 1e-6  # of the response's length; spans whose residuals' lengths differ by more are unequal


@dataclass(frozen=True)
class Listed:
    """The comparison on the candidates that were `weighed`, which the other fields follow.

    A candidate that an exact fit rules out has no solution. The others are
    `left_out` for want of rows, or are `duplicates` of the candidate given.
    """

    weighed: list[int]
    spans: list[Span]
    solutions: Sequence[Solution | None]
    log_mass: Array
    left_out: list[int] = field(default_factory=list)
    duplicates: dict[int, int] = field(default_factory=dict)
    fits_exactly: bool = False
    rebate: float = 0.0

    @cached_property
    def log_marginal(self) -> Array:
        """Each one's log marginal likelihood, up to the improper part that all share."""
        own = np.array([each.log_marginal if each else np.nan for each in self.solutions])
        return own + self.rebate * np.array([span.rank for span in self.spans])

    @cached_property
    def probability(self) -> Array:
        """Each one's posterior probability."""
        return normalised(np.fmax(self.log_marginal + self.log_mass, -np.inf))

    @cached_property
    def posterior(self) -> Posterior:
        """The posterior averaged over the candidates."""
        each = zip(self.solutions, self.probability.tolist(), strict=True)
        return Posterior.of([(s.component, p) for s, p in each if s and p > NEGLIGIBLE])

    @property
    def accuracy(self) -> Accuracy:
        """That of the least accurate candidate that matters."""
        each = zip(self.solutions, self.probability, strict=True)
        return Accuracy.worst(s.accuracy for s, probability in each if s and probability > _MATTERS)


def compare(
    problem: Problem,
    candidates: Candidates,
    prior: Prior,
    settings: Settings,
    noises: Sequence[Noise],
) -> Listed:
    """Weigh the candidates, each under its own noise model."""
    ordinary = candidates.columns
    if penalised := bool((candidates.penalty >= 0).any()):
        ordinary = ordinary_columns(candidates)
    spans = [Span(problem, columns) for columns in ordinary]
    proper = prior.is_proper(candidates) and not penalised
    weighed = [index for index, span in enumerate(spans) if answerable(span, prior, proper)]
    if not weighed:
        raise too_few_rows(problem, min(map(len, ordinary)))
    left_out = sorted(set(range(len(spans))).difference(weighed))
    log_mass = candidates.log_mass.copy()
    duplicates = {}
    if prior.by_span and not candidates.options:
        duplicates = _duplicates(candidates, noises, spans, weighed)
    for twin, first in duplicates.items():
        log_mass[first] = max(log_mass[first], log_mass[twin])
    weighed = [index for index in weighed if index not in duplicates]
    spans = [spans[index] for index in weighed]
    priors = prior.coefficient_priors(
        problem, replace(candidates, columns=[ordinary[p] for p in weighed]), spans
    )
    columns = [candidates.columns[index] for index in weighed]
    noises = [noises[index] for index in weighed]
    needs_evidence = len(weighed) > 1 or (proper and problem.noise_sd is not None)
    engine = Engine(problem, candidates, settings, weighed=needs_evidence)
    listed = Listed(weighed, spans, [], log_mass[weighed], left_out, duplicates)
    if exact := engine.exact(spans, priors):
        return replace(listed, solutions=exact, fits_exactly=True)
    solutions = engine.solutions(priors, columns, noises)
    listed = replace(listed, solutions=solutions)
    if not prior.by_span or len({span.rank for span in spans}) == 1:
        return listed
    kept = listed.probability @ [solution.kept or 1 / problem.readings for solution in solutions]
    return replace(listed, rebate=rebate_for(float(kept), problem.readings, settings.stretch))


def ordinary_columns(candidates: Candidates) -> list[Indices]:
    """Each candidate's columns that have no penalty."""
    return [columns[candidates.penalty[columns] < 0] for columns in candidates.columns]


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
    for index in weighed:
        span, penalties = spans[index], candidates.penalty[candidates.columns[index]].tolist()
        earlier = by_rank.setdefault((span.rank, noises[index], frozenset(penalties) | {-1}), [])
        slack = _NEAR * math.sqrt(span.problem.leading.rss[0])
        alike = (e for e in earlier if abs(spans[e].rss ** 0.5 - span.rss**0.5) <= slack)
        if (first := next((e for e in alike if spans[e].contains(span)), None)) is None:
            earlier.append(index)
        else:
            found[index] = first
    return found
