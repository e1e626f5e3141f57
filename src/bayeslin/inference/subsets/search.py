"""The search of each candidate's subsets, and the verdict on them all."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache
from graphlib import TopologicalSorter
from heapq import heappop, heappush

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, normalised
from bayeslin.errors import InputError
from bayeslin.inference.belief import Shrunk
from bayeslin.inference.comparison import answerable
from bayeslin.inference.priors import Prior
from bayeslin.inference.problem import Candidates, Problem
from bayeslin.inference.scales import Fixed, Scale
from bayeslin.inference.settings import Settings
from bayeslin.inference.settling import SET_ASIDE, contenders, is_huge, settled_scale
from bayeslin.inference.solving import too_few_rows
from bayeslin.inference.span import Span, Subspace, shared_by
from bayeslin.inference.subsets.averaged import MOST_IN_FULL, Averaged
from bayeslin.inference.subsets.gibbs import TARGET_ERROR, sample_subsets
from bayeslin.inference.subsets.space import Space
from bayeslin.inference.subsets.tally import SHOWN, Subsets, Tally
from bayeslin.inference.subsets.tree import enumerate_subsets
from bayeslin.inference.verdict import Models, Verdict, union
from bayeslin.inference.zellner import GPrior
from bayeslin.parallel import serial_blas
from bayeslin.progress import progress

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

    def required(self, place: int, sure: Collection[int]) -> Span:
        chosen = np.zeros(len(self.candidates.options), bool)
        chosen[[option for option in self.candidates.optional[place] if option in sure]] = True
        return Span(self.problem, self.candidates.columns_of(place, chosen))

    def space(self, place: int, sure: Collection[int], flat: Subspace, scale: Scale) -> Space:
        problem, options = self.problem, self.candidates.options
        ids = self._ordered([o for o in self.candidates.optional[place] if o not in sure])
        spare = problem.noise_sd is not None or self.prior.allows_saturation
        return Space(
            self.required(place, sure),
            flat,
            GPrior.beyond(problem, flat, scale.times(self.settings.stretch**2)),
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

    def verdict(
        self, alive: list[int], sure: Collection[int], flat: Subspace, scale: Scale
    ) -> Verdict:
        spaces = {place: self.space(place, sure, flat, scale) for place in alive}
        work = sum(2.0 ** min(len(space.ids), EXACT_TERMS) for space in spaces.values())
        most = {"auto": AUTO_TERMS, "exact": EXACT_TERMS, "stochastic": 0}[self.settings.search]
        tallies = {}
        with progress("Weighing subsets", work) as advance, serial_blas():
            for place, space in spaces.items():
                run = enumerate_subsets if len(space.ids) <= most else sample_subsets
                tallies[place] = space, run(space, self.settings.seed, advance)
        return _Combined(self.candidates, tallies, sure).verdict()


def search_subsets(
    problem: Problem, candidates: Candidates, prior: Prior, settings: Settings
) -> Verdict:
    """The verdict on every subset. If it is `exact`, its models are the smallest exact fits."""
    rounds = _Round(problem, candidates, prior, settings)
    spans = [rounds.required(place, ()) for place in range(len(candidates))]
    alive = [place for place, span in enumerate(spans) if answerable(span, prior, proper=False)]
    if not alive:
        raise too_few_rows(problem, min(map(len, candidates.columns)))
    belief = prior.beliefs(problem, candidates, [spans[place] for place in alive])[0]
    assert isinstance(belief, Shrunk)
    flat, left_out = belief.flat, [place for place in range(len(spans)) if place not in alive]
    verdict = rounds.verdict(alive, (), flat, belief.scale)
    if problem.noise_sd is None:
        probe = verdict
        if isinstance(belief.scale, Fixed) and _is_exact(Span(problem, verdict.used)):
            # A fixed g gains little from an exact fit, so a heavy-tailed prior looks for them.
            probe = rounds.verdict(alive, (), flat, settled_scale(problem))
        if _is_exact(probe.winner):
            return _smallest_exact(problem, candidates, probe)
    while prior.by_span:
        sure, leading = _beyond_doubt(verdict)
        shared = shared_by([rounds.required(place, sure) for place in leading])
        if shared.rank <= flat.rank or not is_huge(problem, flat.rss, shared.rss):
            break
        flat = shared
        alive = [place for place in alive if rounds.required(place, sure).contains(flat)]
        verdict = replace(rounds.verdict(alive, sure, flat, settled_scale(problem)), settled=flat)
    return replace(verdict, left_out=left_out)


def _is_exact(span: Span) -> bool:
    return span.rank < span.problem.count and span.exact


def _smallest_exact(problem: Problem, candidates: Candidates, verdict: Verdict) -> Verdict:
    models = verdict.models[verdict.models.rank == verdict.winner.rank]
    columns = map(candidates.columns_of, models.candidate, models.chosen)
    models = models[np.array([_is_exact(Span(problem, each)) for each in columns])]
    priors = np.log(np.maximum(models.probability, 1e-300)) - models.log_marginal
    return replace(verdict, models=replace(models, probability=normalised(priors)), exact=True)


def _beyond_doubt(verdict: Verdict) -> tuple[set[int], Array]:
    """The options that every contender has, and the candidates that contend."""
    models = verdict.models
    beyond = 1 - models.probability.sum()
    if verdict.error is None and beyond < SET_ASIDE:
        leaders = models[contenders(models.probability, max(beyond, 0))]
        return set(np.flatnonzero(leaders.chosen.all(axis=0))), np.unique(leaders.candidate)
    return set(np.flatnonzero(verdict.inclusion >= 1 - SET_ASIDE)), contenders(verdict.shares)


class _Combined:
    """The tallies of several candidates, put on one footing."""

    def __init__(
        self, candidates: Candidates, tallies: dict[int, tuple[Space, Tally]], sure: Collection[int]
    ) -> None:
        self.candidates, self.tallies, self.sure = candidates, tallies, sure
        spaces = [space for space, _ in tallies.values()]
        differ = (
            any(space.parents != spaces[0].parents for space in spaces) or not spaces[0].flat.rank
        )
        self.log_mass = np.full(len(candidates), -np.inf)
        totals = self.log_mass.copy()
        for place, (space, tally) in tallies.items():
            self.log_mass[place] = candidates.log_mass[place] - (
                space.log_allowed() if differ else 0
            )
            totals[place] = self.log_mass[place] + tally.log_total
        self.log_total, self.shares = float(log_sum_exp(totals)), normalised(totals)
        problem = spaces[0].required.problem
        proper = problem.noise_sd is not None and not spaces[0].flat.rank
        self.offset = float(problem.log_likelihood(np.array(spaces[0].flat.rss))) if proper else 0.0
        self.inclusion: Array = np.zeros(len(candidates.options)) + sum(
            self.shares[place] * self._spread(place, tally.inclusion)
            for place, (_, tally) in tallies.items()
        )

    def _spread(self, place: int, values: Array, sure: float = 1) -> Array:
        """Values by a space's terms, as values by all options."""
        spread = np.zeros((*values.shape[:-1], len(self.candidates.options)), values.dtype)
        spread[..., [o for o in self.candidates.optional[place] if o in self.sure]] = sure
        spread[..., self.tallies[place][0].ids] = values
        return spread

    def _models(self, place: int, subsets: Subsets) -> Models:
        prior = self.tallies[place][0].log_prior[subsets.chosen.sum(axis=1)]
        return Models(
            np.full(len(prior), place),
            self._spread(place, subsets.chosen),
            np.zeros(len(prior), np.intp),
            subsets.rank,
            subsets.rss,
            subsets.log_weight - prior + self.offset,
            np.exp(subsets.log_weight + self.log_mass[place] - self.log_total),
        )

    def sample(self) -> Models:
        """Models that stand for all, reweighted to have the right inclusion probabilities."""
        models = Models.joined(
            [self._models(p, tally.sample) for p, (_, tally) in self.tallies.items()]
        )
        models = models[models.probability > 1e-14]
        weights = models.probability / models.probability.sum()
        for _ in range(0 if self.whole else 5):
            for chosen, wanted in zip(models.chosen.T, self.inclusion, strict=True):
                if 1e-9 < (found := weights @ chosen) < 1 - 1e-9 and 0 < wanted < 1:
                    weights *= np.where(chosen, wanted / found, (1 - wanted) / (1 - found))
        return replace(models, probability=weights / weights.sum())

    @property
    def whole(self) -> bool:
        return all(tally.whole for _, tally in self.tallies.values())

    def verdict(self) -> Verdict:
        tallies, candidates = self.tallies, self.candidates
        parts = [self._models(place, tally.top) for place, (_, tally) in tallies.items()]
        weights = np.concatenate(
            [t.top.log_weight + self.log_mass[p] for p, (_, t) in tallies.items()]
        )
        models = Models.joined(parts)[np.argsort(-weights, kind="stable")[:SHOWN]]
        problem = next(iter(tallies.values()))[0].required.problem
        errors = [
            self.shares[place] * self._spread(place, tally.error, 0)
            for place, (_, tally) in tallies.items()
            if tally.error is not None
        ]
        error = np.sqrt(np.sum(np.square(errors), axis=0)) if errors else None
        sample = cache(self.sample)
        spaces = [space for space, _ in tallies.values()]
        return Verdict(
            models,
            Span(problem, candidates.columns_of(models.candidate[0], models.chosen[0])),
            self.shares,
            np.minimum(self.inclusion, 1),
            self.log_total + self.offset - float(log_sum_exp(candidates.log_mass)),
            lambda: Averaged(tallies, self.shares, sample),
            sample,
            union([np.append(space.required.columns, space.columns) for space in spaces]),
            union(
                [(s.full if s.full.rank < problem.rows else s.required).redundant for s in spaces]
            ),
            error,
            lambda: self._accuracy(error, len(sample())),
        )

    def _accuracy(self, error: Array | None, sampled: int) -> list[str]:
        if error is None:
            said = "Every subset was weighed, so probabilities, means and sds are exact."
        else:
            steps = sum(tally.steps for _, tally in self.tallies.values())
            said = (
                f"Subsets were sampled in {steps:,} steps, so all figures but the Bayes factors "
                "are estimates. The Monte Carlo error of an inclusion probability is at most "
                f"{error.max():.4f}"
            )
            said += ", all that the search could reach." if error.max() > TARGET_ERROR else "."
        if self.whole and sampled <= MOST_IN_FULL:
            return [f"{said} So are the intervals."]
        source = "that hold all the probability" if self.whole else "drawn to stand for all"
        each = (
            "" if sampled <= MOST_IN_FULL else ", each taken as one distribution of its mean and sd"
        )
        return [f"{said} Intervals come from {sampled:,} models {source}{each}."]
