"""The way in to inference: candidates are listed and compared, or their subsets searched."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array, Indices, log_sum_exp
from bayeslin.errors import InputError
from bayeslin.inference.comparison import ModelComparison, Models, union
from bayeslin.inference.engine import fits_exactly, has_closed_form
from bayeslin.inference.listed import compare, ordinary_columns
from bayeslin.inference.settings import Settings
from bayeslin.inference.subsets.chosen import by_option, pruned
from bayeslin.inference.subsets.joint.search import MOST_TERMS, JointSearch
from bayeslin.inference.subsets.model_prior import log_subset_prior
from bayeslin.inference.subsets.search import check_search, search_subsets
from bayeslin.model.priors import Prior
from bayeslin.model.priors.default import Default
from bayeslin.model.priors.penalties import unpenalised_fit
from bayeslin.summary.candidates import Candidates
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span

MAX_LISTED = 4096
MAX_SAMPLED = 256
MAX_SHOWN = 1000
AUTO_LISTED = 64  # subsets, beyond which a sample of them is quicker


class _Subsets(NamedTuple):
    """Each model's candidate, its chosen options, (models, options), and its log prior mass."""

    origin: Indices
    chosen: Array
    log_mass: Array


def check(candidates: Candidates, prior: Prior, settings: Settings) -> None:
    """Refuse at once what cannot be weighed."""
    prior.check(candidates)
    candidates = prior.on_trial(candidates)
    if not candidates.options:
        return
    if _searchable(candidates, prior, settings):
        check_search(candidates, settings)
        return
    if obstacle := _obstacle(candidates, settings):
        _check_listing(candidates, settings, obstacle)


def _obstacle(candidates: Candidates, settings: Settings) -> str | None:
    """What keeps subsets that have no closed form from being sampled, whatever the rows."""
    if candidates.bounds is not None:
        return "there are bounds"
    for part in (part for noise in settings.noises for part in noise.parts):
        if part.is_tilted or not part.is_gaussian or part.name == "trend":
            return f"there is {part.spelling}"
    if any((candidates.penalty[option.columns] >= 0).any() for option in candidates.options):
        return "a smooth or a group effect is itself within maybe()"
    if settings.search == "exact":
        return 'search="exact" was asked for'
    if max(map(len, candidates.optional)) > MOST_TERMS:
        return f"there are more than {MOST_TERMS} terms"
    return None


def _check_listing(candidates: Candidates, settings: Settings, obstacle: str) -> None:
    most = MAX_SAMPLED if any(not noise.is_gaussian for noise in settings.noises) else MAX_LISTED
    if settings.search == "stochastic" or _subset_count(candidates) > most:
        raise InputError(
            f"Since {obstacle}, every subset has to be tried in turn, up to {most:,} "
            f"({most.bit_length() - 1} terms of maybe(), or columns under ARD), with no stochastic "
            "search. Offer fewer terms, or keep them all under prior=Ridge()."
        )


def _subset_count(candidates: Candidates) -> int:
    return sum(1 << len(optional) for optional in candidates.optional)


def _searchable(candidates: Candidates, prior: Prior, settings: Settings) -> bool:
    return prior.is_g_type and has_closed_form(candidates, settings)


def compare_models(
    problem: Problem, candidates: Candidates, prior: Prior, settings: Settings
) -> ModelComparison:
    """The comparison on the candidates and all their subsets."""
    check(candidates, prior, settings)
    on_trial = prior.on_trial(candidates)
    comparison = _compared(problem, on_trial, prior, settings)
    return comparison if on_trial is candidates else _as_one(comparison, on_trial, settings)


def _as_one(
    comparison: ModelComparison, on_trial: Candidates, settings: Settings
) -> ModelComparison:
    """One model for each noise model: the average over the subsets that a prior made."""
    every = on_trial.columns_of(0, np.ones(len(on_trial.options), bool))
    whole = Span(comparison.winner.problem, every)
    shares: Array = np.ones(1)
    if len(settings.noises) > 1:
        listed = comparison.sample()
        shares = np.bincount(listed.noise, listed.probability)
    noises = np.argsort(-shares)
    models = Models(
        candidate=0 * noises,
        chosen=np.zeros((len(noises), 0), bool),
        noise=noises,
        rank=np.full(len(noises), whole.rank),
        rss=np.full(len(noises), whole.rss),
        log_marginal=np.log(np.maximum(shares[noises], np.finfo(float).tiny)),
        probability=shares[noises],
    )
    return replace(
        comparison,
        models=models,
        sample=lambda: models,
        inclusion=np.zeros(0),
        error=None,
        used=np.sort(every),
        redundant=every[:0],
        left_out=[],
    )


def _compared(
    problem: Problem, candidates: Candidates, prior: Prior, settings: Settings
) -> ModelComparison:
    comparison = None
    if candidates.options and problem.rows:
        search = search_subsets if _searchable(candidates, prior, settings) else _sampled
        comparison = search(problem, candidates, prior, settings)
    if comparison is None:
        return _listed(problem, candidates, prior, settings, _every_subset(candidates, settings))
    if not comparison.fits_exactly:
        return comparison
    leaders = comparison.models
    subsets = _Subsets(leaders.candidate, leaders.chosen, np.log(leaders.probability))
    return _listed(problem, candidates, prior, settings, subsets)


def _sampled(
    problem: Problem, candidates: Candidates, prior: Prior, settings: Settings
) -> ModelComparison | None:
    """From a sample of subsets that have no closed form; or None, if they are to be listed."""
    few = settings.search == "auto" and _subset_count(candidates) <= AUTO_LISTED
    if few or _obstacle(candidates, settings):
        return None
    search = JointSearch(problem, candidates, prior, settings)
    if (obstacle := search.obstacle()) is None:
        if any(fits_exactly(span) for span in search.fullest_spans):
            # Then the smallest exact fits take all, whatever the prior and the noise.
            plain = replace(candidates, columns=ordinary_columns(candidates))
            return search_subsets(problem, plain, Default(), Settings(uniform=settings.uniform))
        if (comparison := search.comparison()) is not None:
            return comparison
        obstacle = "a subset's prior is not that of all the terms with the rest set to zero"
    _check_listing(candidates, settings, obstacle)
    return None


def _every_subset(candidates: Candidates, settings: Settings) -> _Subsets:
    """All that are allowed; or if those are too many, each candidate with no options."""
    count = len(candidates)
    if not candidates.options or _subset_count(candidates) > MAX_LISTED:
        return _Subsets(
            np.arange(count),
            np.zeros((count, len(candidates.options)), bool),
            candidates.log_mass,
        )
    origins, rows, masses = [], [], []
    for index in range(count):
        ids, parents = candidates.ordered_options(index)
        every = np.array(list(product([False, True], repeat=len(ids))), bool)
        allowed = every[(pruned(every, parents) == every).all(axis=1)]
        chosen = by_option(allowed, ids, len(candidates.options))
        mass = log_subset_prior(parents, settings.uniform)
        origins.append(np.full(len(chosen), index))
        rows.append(chosen)
        masses.append(candidates.log_mass[index] + mass[chosen.sum(axis=1)])
    return _Subsets(np.concatenate(origins), np.vstack(rows), np.concatenate(masses))


def _listed(
    problem: Problem, candidates: Candidates, prior: Prior, settings: Settings, subsets: _Subsets
) -> ModelComparison:
    offered = np.array(settings.offered or [range(len(settings.noises))] * len(candidates))
    noise = offered[subsets.origin].ravel()
    origin, chosen, log_mass = (np.repeat(each, offered.shape[1], axis=0) for each in subsets)
    columns = [candidates.columns[index] for index in origin]
    if candidates.options:
        columns = [candidates.columns_of(*model) for model in zip(origin, chosen, strict=True)]
    listed = replace(candidates, columns=columns, log_mass=log_mass)
    listed_models = compare(problem, listed, prior, settings, [settings.noises[n] for n in noise])
    weighed, spans = np.array(listed_models.weighed), listed_models.spans
    scores = listed_models.log_marginal + listed_models.log_mass
    order = np.argsort(-scores, kind="stable")
    sizes = [
        (span.rank, 0.0 if listed_models.fits_exactly and span.exact else span.rss)
        for span in spans
    ]
    fitted = [listed.columns[index] for index in weighed]
    penalised = [columns[candidates.penalty[columns] >= 0] for columns in fitted]
    if any(map(len, penalised)):
        sizes = [unpenalised_fit(problem, columns) for columns in fitted]
    models = Models(
        candidate=origin[weighed],
        chosen=chosen[weighed],
        noise=noise[weighed],
        rank=np.array([rank for rank, _ in sizes]),
        rss=np.array([rss for _, rss in sizes]),
        log_marginal=listed_models.log_marginal,
        probability=listed_models.probability,
    )[order]
    if prior.needs_rank:
        fitted = [*(span.columns for span in spans), *penalised]
    log_evidence = float(log_sum_exp(scores) - log_sum_exp(listed_models.log_mass))
    return ModelComparison(
        models=models[:MAX_SHOWN] if candidates.options else models,
        winner=spans[order[0]],
        shares=np.bincount(models.candidate, models.probability, len(candidates)),
        inclusion=models.probability @ models.chosen,
        log_evidence=log_evidence,
        find_posterior=lambda: listed_models.posterior,
        sample=lambda: models,
        used=union(fitted),
        redundant=union([span.redundant[: None if prior.needs_rank else 0] for span in spans]),
        find_accuracy=lambda: listed_models.accuracy,
        left_out=sorted({int(origin[index]) for index in listed_models.left_out}),
        duplicates={int(origin[a]): int(origin[b]) for a, b in listed_models.duplicates.items()},
        fits_exactly=listed_models.fits_exactly,
        rebate=listed_models.rebate,
    )
