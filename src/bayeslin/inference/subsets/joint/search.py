"""A comparison from a sample of subsets. Its leaders are then solved one by one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayeslin.arrays import Array, Indices, log_sum_exp
from bayeslin.inference.comparison import ModelComparison, Models, SubsetAccuracy, union
from bayeslin.inference.engine import Engine
from bayeslin.inference.integrals import Solution
from bayeslin.inference.posterior.posterior import NEGLIGIBLE, Posterior
from bayeslin.inference.rebate import rebate_for
from bayeslin.inference.settings import Settings
from bayeslin.inference.subsets.joint.averaged import Nodes, nodes_of
from bayeslin.inference.subsets.joint.density import JointDensity
from bayeslin.inference.subsets.joint.leaders import LEADERS, Leader, find_leaders
from bayeslin.inference.subsets.joint.sampler import Sample, sample_jointly
from bayeslin.model.priors import Prior
from bayeslin.model.priors.forms import G_PRIOR, CoefficientPrior, GaussianPrior
from bayeslin.model.priors.penalties import unpenalised_fit, with_penalties
from bayeslin.numerics.integration.accuracy import Accuracy, ConvergenceError
from bayeslin.numerics.integration.hyperparameter import theta_at
from bayeslin.numerics.integration.weights import effective_size
from bayeslin.parallel import serial_blas
from bayeslin.summary.candidates import Candidates
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span

MOST_TERMS = 100
_WIDEST = 400  # columns; more would leave room for too few nodes
_AGREEMENT = 0.2  # of the sample's log total with the leaders' own, each good to a quarter of this


@dataclass(frozen=True)
class JointSearch:
    """The subsets of every candidate, under every noise model."""

    problem: Problem
    candidates: Candidates
    prior: Prior
    settings: Settings

    def _span(self, columns: Indices) -> Span:
        return Span(self.problem, columns[self.candidates.penalty[columns] < 0])

    def _priors(self, columns: Sequence[Indices]) -> Sequence[CoefficientPrior]:
        """Those of some subsets' ordinary columns, as they would be among all the subsets."""
        penalty, every = self.candidates.penalty, [*self.candidates.columns, *columns]
        listed = replace(self.candidates, columns=[each[penalty[each] < 0] for each in every])
        priors = self.prior.coefficient_priors(self.problem, listed, list(map(self._span, every)))
        return priors[len(self.candidates) :]

    def _whole_prior(self, columns: Indices) -> GaussianPrior:
        own = self._priors([columns])[0].gaussian
        whole = with_penalties(self.problem, self.candidates, own, columns)
        return whole.stretched(self.settings.stretch)

    @property
    def _fullest(self) -> list[Indices]:
        options = np.arange(len(self.candidates.options))
        each = enumerate(self.candidates.optional)
        return [self.candidates.columns_of(index, np.isin(options, own)) for index, own in each]

    @property
    def fullest_spans(self) -> list[Span]:
        """The ordinary columns of each candidate with all its terms."""
        return list(map(self._span, self._fullest))

    @property
    def _used(self) -> Indices:
        """The columns that some subset fits."""
        candidates, every = self.candidates, union(self._fullest)
        if not self.prior.needs_rank:
            return every
        used = [every[candidates.penalty[every] >= 0]]
        for required, optional in zip(candidates.columns, candidates.optional, strict=True):
            added = [required[:0], *(candidates.options[option].columns for option in optional)]
            used += [self._span(np.append(required, each)).columns for each in added]
        return union(used)

    def obstacle(self) -> str | None:
        """What keeps these subsets from being sampled, as far as is plain without trying."""
        for columns in self._fullest:
            if self._span(columns).rank >= self.problem.count:
                return "there are no more rows than columns"
            if len(columns) > _WIDEST:
                return f"a model has more than {_WIDEST} columns beside its largest grouping"
        return None

    def comparison(self) -> ModelComparison | None:
        """None if the prior of a subset does not follow from that of the fullest model."""
        problem, candidates, settings = self.problem, self.candidates, self.settings
        with serial_blas(), np.errstate(all="ignore"):
            densities = [
                JointDensity(problem, candidates, index, noise, settings, self._whole_prior)
                for index in range(len(candidates))
                for noise in settings.noises
            ]
            if not all(density.calibrate() for density in densities):
                return None
            sample, rebate = sample_jointly(densities, 0.0, settings.seed), 0.0
            if self.prior.by_span:
                rebate = rebate_for(self._kept(sample), problem.readings, settings.stretch)
            if rebate:
                sample = sample_jointly(densities, rebate, settings.seed)
            leaders, others = find_leaders(sample)
        return self._compared(sample, leaders, others, rebate)

    def _kept(self, sample: Sample) -> float:
        """The posterior mean of 1/(1 + g)."""
        total = 0.0
        for sampler, draws, weights in sample:
            log_g = theta_at(sampler.density.unknowns, draws.points)[0].get(G_PRIOR, 0.0)
            kept = np.exp(-np.logaddexp(0, log_g))
            total += weights.ravel() @ np.where(draws.shrunk, kept, 1 / self.problem.readings)
        return float(total)

    def _unsolved(self, density: JointDensity, chosen: Array, probability: Array) -> Models:
        """Some subsets, with none of the figures that need them to be solved."""
        count, unknown = len(chosen), np.full(len(chosen), np.nan)
        return Models(
            candidate=np.full(count, density.candidate, np.intp),
            chosen=density.options(chosen),
            noise=np.full(count, self.settings.noises.index(density.noise), np.intp),
            rank=np.zeros(count, np.intp),
            rss=unknown,
            log_marginal=unknown,
            probability=probability,
        )

    def _solved(self, leaders: list[Leader], rebate: float) -> tuple[list[Solution], Models]:
        """The leaders' own solutions, and their rows, with the sample's probabilities."""
        columns = [each.density.columns_of(each.chosen) for each in leaders]
        engine = Engine(self.problem, self.candidates, self.settings, weighed=True)
        noises = [each.density.noise for each in leaders]
        solutions = engine.solutions(self._priors(columns), columns, noises)
        log_marginal = np.array([each.log_marginal for each in solutions])
        log_marginal += rebate * np.array([self._span(each).rank for each in columns])
        ranks, sums = zip(*(unpenalised_fit(self.problem, each) for each in columns), strict=True)
        rows = [self._unsolved(d, chosen[None], np.array([share])) for d, chosen, share in leaders]
        return solutions, replace(
            Models.joined(rows), rank=np.array(ranks), rss=np.array(sums), log_marginal=log_marginal
        )

    def _compared(
        self, sample: Sample, leaders: list[Leader], others: list[Array], rebate: float
    ) -> ModelComparison:
        candidates, (solutions, solved) = self.candidates, self._solved(leaders, rebate)
        models, log_total = _by_own_evidence(sample, leaders, solved)
        log_evidence = log_total - log_sum_exp(candidates.log_mass)
        log_evidence -= math.log(len(self.settings.noises))
        nodes = nodes_of(sample, others, np.random.default_rng(self.settings.seed))
        unsolved = [self._unsolved(each.density, each.draws.chosen, each.weights) for each in nodes]
        drawn = Models.joined([solved, *unsolved])
        drawn = replace(drawn, probability=drawn.probability / drawn.probability.sum())
        own = Accuracy.worst(each.accuracy for each in solutions)
        node_error = math.sqrt(sum(each.weights @ each.weights for each in nodes))
        inclusion, error = sample.inclusion
        accuracy = SubsetAccuracy(
            "importance sampling",
            log_evidence_error=max(sample.log_total_error, own.log_evidence_error),
            mean_error=max(sample.mean_error, own.mean_error, node_error),
            evaluations=sum(len(b.points) for each in sample.samplers for b in each.batches),
            effective_size=effective_size(sample.frame_weights),
            pareto_k=sample.pareto_k,
            inclusion_error=float(error.max()),
            interval_models=len(drawn),
            whole=False,
        )
        owners = [sampler.density.candidate for sampler in sample.samplers]
        redundant = np.arange(0)
        if self.prior.needs_rank:
            redundant = union([span.redundant for span in self.fullest_spans])
        return ModelComparison(
            models=models,
            winner=self._span(candidates.columns_of(models.candidate[0], models.chosen[0])),
            shares=np.bincount(owners, [weights.sum() for weights in sample.weights]),
            inclusion=inclusion,
            log_evidence=float(log_evidence),
            find_posterior=lambda: _posterior(leaders, solutions, nodes),
            sample=lambda: drawn,
            used=self._used,
            redundant=redundant,
            find_accuracy=lambda: accuracy,
            error=error,
            rebate=rebate,
        )


def _by_own_evidence(sample: Sample, leaders: list[Leader], solved: Models) -> tuple[Models, float]:
    """The table of leaders, most probable first; and the log of the sum of prior times evidence.

    In that sum they count by their own evidence, so their probabilities cannot pass one.
    """
    log_mass = np.concatenate([each.density.log_mass(each.chosen[None]) for each in leaders])
    scores, left = solved.log_marginal + log_mass, 1 - solved.probability.sum()
    log_left = sample.log_total + math.log(left) if left > 0 else -math.inf
    log_total = float(log_sum_exp(np.append(scores, log_left)))
    if not abs(log_total - sample.log_total) < _AGREEMENT:
        raise ConvergenceError(
            "The sample of subsets disagrees with the leading models' own evidence. Offer "
            'fewer terms, or for up to 12 use search="exact".'
        )
    models = replace(solved, probability=np.exp(scores - log_total))
    return models[np.argsort(-scores, kind="stable")[:LEADERS]], log_total


def _posterior(leaders: list[Leader], solutions: list[Solution], nodes: list[Nodes]) -> Posterior:
    """The leaders' own posteriors, and the nodes that stand for all other subsets."""
    solved = list(zip(leaders, solutions, strict=True))
    members = [(own.component, each.share) for each, own in solved if each.share > NEGLIGIBLE]
    for some in nodes:
        # A subset with any terms has every scale.
        pattern = next(
            own for each, own in solved if each.density is some.density and each.chosen.any()
        )
        members += some.components(pattern.component)
    return Posterior.of(members)
