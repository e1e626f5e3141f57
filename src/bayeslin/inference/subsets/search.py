"""The search of each candidate's subsets."""

import math
from dataclasses import replace

import numpy as np

from bayeslin.arrays import TINY, normalised
from bayeslin.errors import InputError
from bayeslin.inference.comparison import ModelComparison
from bayeslin.inference.conditionals.g_prior import GPriorIntegral
from bayeslin.inference.engine import fits_exactly, too_few_rows
from bayeslin.inference.listed import answerable
from bayeslin.inference.rebate import rebate_for
from bayeslin.inference.settings import Settings
from bayeslin.inference.subsets.combined import Combined
from bayeslin.inference.subsets.gibbs import sample_subsets
from bayeslin.inference.subsets.model_prior import log_subset_prior
from bayeslin.inference.subsets.space import EXACT_TERMS, Space
from bayeslin.inference.subsets.tally import Tally
from bayeslin.inference.subsets.tree import enumerate_subsets
from bayeslin.model.priors import Prior
from bayeslin.model.priors.forms import GPrior
from bayeslin.model.variance import InverseGamma, VariancePrior
from bayeslin.parallel import serial_blas
from bayeslin.progress import progress
from bayeslin.summary.candidates import Candidates
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span

AUTO_TERMS = 25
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
        raise InputError(
            f"maybe() takes up to {MAX_TERMS:,} terms, and ARD as many columns. For more, use "
            "prior=Ridge()."
        )


def search_subsets(
    problem: Problem, candidates: Candidates, prior: Prior, settings: Settings
) -> ModelComparison:
    """Every subset compared. If it `fits_exactly`, its models are the smallest exact fits."""
    spans = [Span(problem, columns) for columns in candidates.columns]
    alive = [index for index, span in enumerate(spans) if answerable(span, prior, proper=False)]
    if not alive:
        raise too_few_rows(problem, min(map(len, candidates.columns)))
    first = prior.coefficient_priors(problem, candidates, [spans[index] for index in alive])[0]
    assert isinstance(first, GPrior)
    flat = first.flat
    may_saturate = problem.noise_sd is not None or prior.allows_saturation

    ordered = {index: candidates.ordered_options(index) for index in alive}
    log_priors = {index: log_subset_prior(ordered[index][1], settings.uniform) for index in alive}

    def space_of(index: int, scale: VariancePrior, rebate: float) -> Space:
        ids, parents = ordered[index]
        return Space(
            required=spans[index],
            flat=flat,
            rule=GPriorIntegral.beyond(problem, flat, scale.times(settings.stretch**2)),
            ids=ids,
            options=[candidates.options[option] for option in ids],
            parents=parents,
            log_prior=log_priors[index],
            max_rank=math.inf if may_saturate else math.ceil(problem.count) - 1,
            rebate=rebate,
        )

    def weighed(scale: VariancePrior, rebate: float = 0.0) -> Combined:
        spaces = {index: space_of(index, scale, rebate) for index in alive}
        return Combined(candidates, _tallies(spaces, settings))

    combined = weighed(first.scale)
    comparison = probe = combined.comparison()
    if first.scale.is_known and fits_exactly(Span(problem, comparison.used)):
        # A fixed g gains little from an exact fit, so a heavy-tailed prior looks for them.
        probe = weighed(InverseGamma(math.log(problem.count))).comparison()
    if fits_exactly(probe.winner):
        return _smallest_exact(problem, candidates, probe)
    rebate = rebate_for(combined.kept, problem.readings, settings.stretch) if prior.by_span else 0.0
    if rebate:
        comparison = weighed(first.scale, rebate).comparison()
    return replace(
        comparison, left_out=[index for index in range(len(spans)) if index not in alive]
    )


def _tallies(spaces: dict[int, Space], settings: Settings) -> dict[int, tuple[Space, Tally]]:
    work = sum(space.work for space in spaces.values())
    most = {"auto": AUTO_TERMS, "exact": EXACT_TERMS, "stochastic": 0}[settings.search]
    tallies = {}
    with progress("Weighing subsets", work) as advance, serial_blas():
        for index, space in spaces.items():
            run = enumerate_subsets if len(space.ids) <= most else sample_subsets
            tallies[index] = space, run(space, settings.seed, advance)
    return tallies


def _smallest_exact(
    problem: Problem, candidates: Candidates, comparison: ModelComparison
) -> ModelComparison:
    models = comparison.models[comparison.models.rank == comparison.winner.rank]
    columns = map(candidates.columns_of, models.candidate, models.chosen)
    models = models[np.array([fits_exactly(Span(problem, each)) for each in columns])]
    priors = np.log(np.maximum(models.probability, TINY)) - models.log_marginal
    return replace(
        comparison, models=replace(models, probability=normalised(priors)), fits_exactly=True
    )
