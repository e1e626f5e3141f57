"""The search of each candidate's subsets, repeated as huge effects settle."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter
from heapq import heappop, heappush

import numpy as np

from bayeslin.arrays import Array, normalised
from bayeslin.errors import InputError
from bayeslin.inference.comparison import ModelComparison
from bayeslin.inference.conditionals.g_prior import GPriorIntegral
from bayeslin.inference.engine import fits_exactly, too_few_rows
from bayeslin.inference.listed import answerable
from bayeslin.inference.settings import Settings
from bayeslin.inference.settling import SET_ASIDE, contenders, settle, settled_scale
from bayeslin.inference.subsets.combined import Combined
from bayeslin.inference.subsets.gibbs import sample_subsets
from bayeslin.inference.subsets.space import Space
from bayeslin.inference.subsets.tree import enumerate_subsets
from bayeslin.model.priors import Prior
from bayeslin.model.priors.forms import GPrior
from bayeslin.model.variance import VariancePrior
from bayeslin.parallel import serial_blas
from bayeslin.progress import progress
from bayeslin.summary.candidates import Candidates
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span, Subspace, shared_by

AUTO_TERMS = 25
EXACT_TERMS = 30
MAX_TERMS = 5_000


def check_search(candidates: Candidates, settings: Settings) -> None:
    """Refuse a search that would not end."""
    most = max(map(len, candidates.optional))
    if settings.search == "exact" and most > EXACT_TERMS:
        raise InputError(
            f'search="exact" takes up to {EXACT_TERMS} optional terms, and there are {most}. '
            "Leave search out for a stochastic search."
        )
    if most > MAX_TERMS:
        raise InputError(f"maybe() takes up to {MAX_TERMS:,} terms. For more, use prior=ARD().")


@dataclass(frozen=True)
class _Round:
    """One weighing of the candidates that are `alive`, with the `sure` options required."""

    problem: Problem
    candidates: Candidates
    prior: Prior
    settings: Settings

    def required(self, index: int, sure: Collection[int]) -> Span:
        chosen = np.zeros(len(self.candidates.options), bool)
        chosen[[option for option in self.candidates.optional[index] if option in sure]] = True
        return Span(self.problem, self.candidates.columns_of(index, chosen))

    def space(
        self, index: int, sure: Collection[int], flat: Subspace, scale: VariancePrior
    ) -> Space:
        problem, options = self.problem, self.candidates.options
        ids = self._ordered([o for o in self.candidates.optional[index] if o not in sure])
        spare = problem.noise_sd is not None or self.prior.allows_saturation
        return Space(
            self.required(index, sure),
            flat,
            GPriorIntegral.beyond(problem, flat, scale.times(self.settings.stretch**2)),
            ids,
            [options[option] for option in ids],
            self.settings.uniform,
            math.inf if spare else math.ceil(problem.count) - 1,
        )

    def _ordered(self, ids: list[int]) -> list[int]:
        """Parents first, and otherwise as written."""
        known, options = set(ids), self.candidates.options
        graph = TopologicalSorter(
            {option: known.intersection(options[option].parents) for option in ids}
        )
        graph.prepare()
        ready: list[int] = []
        ordered = []
        while graph.is_active():
            for option in graph.get_ready():
                heappush(ready, option)
            ordered.append(heappop(ready))
            graph.done(ordered[-1])
        return ordered

    def comparison(
        self, alive: list[int], sure: Collection[int], flat: Subspace, scale: VariancePrior
    ) -> ModelComparison:
        spaces = {index: self.space(index, sure, flat, scale) for index in alive}
        work = sum(2.0 ** min(len(space.ids), EXACT_TERMS) for space in spaces.values())
        most = {"auto": AUTO_TERMS, "exact": EXACT_TERMS, "stochastic": 0}[self.settings.search]
        tallies = {}
        with progress("Weighing subsets", work) as advance, serial_blas():
            for index, space in spaces.items():
                run = enumerate_subsets if len(space.ids) <= most else sample_subsets
                tallies[index] = space, run(space, self.settings.seed, advance)
        return Combined(self.candidates, tallies, sure).comparison()


def search_subsets(
    problem: Problem, candidates: Candidates, prior: Prior, settings: Settings
) -> ModelComparison:
    """Every subset compared. If it `fits_exactly`, its models are the smallest exact fits."""
    rounds = _Round(problem, candidates, prior, settings)
    spans = [rounds.required(index, ()) for index in range(len(candidates))]
    alive = [index for index, span in enumerate(spans) if answerable(span, prior, proper=False)]
    if not alive:
        raise too_few_rows(problem, min(map(len, candidates.columns)))
    first = prior.coefficient_priors(problem, candidates, [spans[index] for index in alive])[0]
    assert isinstance(first, GPrior)
    comparison = probe = rounds.comparison(alive, (), first.flat, first.scale)
    if first.scale.is_known and fits_exactly(Span(problem, comparison.used)):
        # A fixed g gains little from an exact fit, so a heavy-tailed prior looks for them.
        probe = rounds.comparison(alive, (), first.flat, settled_scale(problem))
    if fits_exactly(probe.winner):
        return _smallest_exact(problem, candidates, probe)

    def shared(found: ModelComparison) -> Subspace:
        sure, leading = _beyond_doubt(found)
        return shared_by([rounds.required(index, sure) for index in leading])

    def again(found: ModelComparison, flat: Subspace) -> ModelComparison:
        sure, _ = _beyond_doubt(found)
        holders = [index for index in alive if rounds.required(index, sure).contains(flat)]
        return replace(rounds.comparison(holders, sure, flat, settled_scale(problem)), settled=flat)

    if prior.by_span:
        comparison = settle(problem, comparison, first.flat, shared, again)
    return replace(
        comparison, left_out=[index for index in range(len(spans)) if index not in alive]
    )


def _smallest_exact(
    problem: Problem, candidates: Candidates, comparison: ModelComparison
) -> ModelComparison:
    models = comparison.models[comparison.models.rank == comparison.winner.rank]
    columns = map(candidates.columns_of, models.candidate, models.chosen)
    models = models[np.array([fits_exactly(Span(problem, each)) for each in columns])]
    priors = np.log(np.maximum(models.probability, 1e-300)) - models.log_marginal
    return replace(
        comparison, models=replace(models, probability=normalised(priors)), fits_exactly=True
    )


def _beyond_doubt(comparison: ModelComparison) -> tuple[set[int], Array]:
    """The options that every contender has, and the candidates that contend."""
    models = comparison.models
    beyond = 1 - models.probability.sum()
    if comparison.error is None and beyond < SET_ASIDE:
        leaders = models[contenders(models.probability, max(beyond, 0))]
        return set(np.flatnonzero(leaders.chosen.all(axis=0))), np.unique(leaders.candidate)
    return set(np.flatnonzero(comparison.inclusion >= 1 - SET_ASIDE)), contenders(comparison.shares)
