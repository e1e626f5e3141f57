"""A comparison from a sample of subsets. Its leaders are then solved one by one, for the table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayeslin.arrays import Array, Indices, log_sum_exp
from bayeslin.inference.comparison import ModelComparison, Models, SubsetAccuracy, union
from bayeslin.inference.engine import Engine
from bayeslin.inference.integrals import Solution
from bayeslin.inference.posterior.posterior import Posterior
from bayeslin.inference.rebate import rebate_for
from bayeslin.inference.settings import Settings
from bayeslin.inference.subsets.joint.averaged import components, nodes_of
from bayeslin.inference.subsets.joint.density import JointDensity
from bayeslin.inference.subsets.joint.sampler import EACH, Draws, Sample, Sampler, sample_jointly
from bayeslin.model.priors import Prior
from bayeslin.model.priors.forms import G_PRIOR, CoefficientPrior, GaussianPrior
from bayeslin.model.priors.penalties import unpenalised_fit, with_penalties
from bayeslin.numerics.integration.accuracy import ConvergenceError
from bayeslin.numerics.integration.hyperparameter import theta_at
from bayeslin.numerics.integration.weights import effective_size
from bayeslin.parallel import serial_blas
from bayeslin.summary.candidates import Candidates
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span

MOST_TERMS = 100
LEADERS = 12
_SHORTLIST = 64
_TRIAL_POINTS = 48  # at which the shortlist is ranked
_WIDEST = 700  # columns, which are written out at each of a thousand nodes
_AGREEMENT = 0.2  # of two estimates of the leaders' probability, each good to a quarter of this
_UNSEEN = 1e-6  # a candidate less probable than this is left out of the average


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

    def obstacle(self) -> str | None:
        """What keeps these subsets from being sampled, as far as is plain without trying."""
        for columns in self._fullest:
            if self._span(columns).rank >= self.problem.count:
                return "there are no more rows than columns"
            if len(columns) > _WIDEST:
                return f"the smooths and further groupings bring more than {_WIDEST} columns"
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
            leaders = _leaders(sample)
        return self._compared(sample, leaders, rebate)

    def _kept(self, sample: Sample) -> float:
        """The posterior mean of 1/(1 + g)."""
        total = 0.0
        for sampler, draws, weights in sample:
            log_g = theta_at(sampler.density.unknowns, draws.points)[0].get(G_PRIOR, 0.0)
            kept = np.exp(-np.logaddexp(0, log_g))
            total += weights.ravel() @ np.where(draws.shrunk, kept, 1 / self.problem.readings)
        return float(total)

    def _solutions(self, models: Sequence[tuple[JointDensity, Array]]) -> list[Solution]:
        columns = [density.columns_of(subset) for density, subset in models]
        engine = Engine(self.problem, self.candidates, self.settings, weighed=True)
        return engine.solutions(self._priors(columns), columns, [d.noise for d, _ in models])

    def _models(self, density: JointDensity, chosen: Array, probability: Array) -> Models:
        """With none of the figures that need a subset to be solved."""
        count, noise = len(chosen), self.settings.noises.index(density.noise)
        candidate, unknown = np.full(count, density.candidate), np.full(count, np.nan)
        options, ranks = density.options(chosen), np.zeros(count, np.intp)
        return Models(
            candidate, options, np.full(count, noise), ranks, unknown, unknown, probability
        )

    def _compared(
        self, sample: Sample, leaders: list[tuple[JointDensity, Array]], rebate: float
    ) -> ModelComparison:
        problem, candidates = self.problem, self.candidates
        solutions = self._solutions(leaders)
        columns = [density.columns_of(subset) for density, subset in leaders]
        spans = list(map(self._span, columns))
        log_marginal = np.array([each.log_marginal for each in solutions])
        log_marginal += rebate * np.array([span.rank for span in spans])
        scores = log_marginal + np.concatenate([d.log_mass(subset[None]) for d, subset in leaders])
        rest = 0.0
        for sampler, draws, weights in sample:
            own = [subset for density, subset in leaders if density is sampler.density]
            rest += weights.ravel() @ ~np.isin(_keys(draws.chosen), _keys(np.array(own)))
        if abs(np.exp(min(log_sum_exp(scores) - sample.log_total, 1)) + rest - 1) > _AGREEMENT:
            raise ConvergenceError(
                "The sample of subsets disagrees with the leading models' own evidence. Offer "
                'fewer terms, or for up to 12 use search="exact".'
            )
        # The leaders count by their own evidence, so their probabilities cannot add up past one.
        log_total = np.logaddexp(log_sum_exp(scores), sample.log_total + math.log(rest + 1e-300))
        ranks, sums = map(
            np.array, zip(*(unpenalised_fit(problem, c) for c in columns), strict=True)
        )
        models = replace(
            Models.joined([self._models(d, subset[None], np.ones(1)) for d, subset in leaders]),
            rank=ranks,
            rss=sums,
            log_marginal=log_marginal,
            probability=np.exp(scores - log_total),
        )
        order = np.argsort(-scores, kind="stable")

        rng = np.random.default_rng(self.settings.seed)
        nodes = [
            (sampler.density, *nodes_of(draws, weights, rng), float(weights.sum()))
            for sampler, draws, weights in sample
            if weights.sum() > _UNSEEN
        ]
        drawn = Models.joined([self._models(d, own.chosen, w * p) for d, own, w, p in nodes])
        drawn = replace(drawn, probability=drawn.probability / drawn.probability.sum())

        def posterior() -> Posterior:
            members = []
            for density, own, weights, share in nodes:
                # One that has some terms reports every scale.
                best = max(
                    (index for index in order if leaders[index][0] is density),
                    key=lambda index: bool(leaders[index][1].any()),
                )
                members += components(density, own, weights * share, solutions[best].component)
            return Posterior.of(members)

        inclusion, error = sample.inclusion
        accuracy = SubsetAccuracy(
            "importance sampling",
            log_evidence_error=max(
                sample.log_total_error, *(each.accuracy.log_evidence_error for each in solutions)
            ),
            mean_error=max(sample.mean_error, effective_size(drawn.probability) ** -0.5),
            evaluations=sum(len(b.points) for each in sample.samplers for b in each.batches),
            effective_size=effective_size(sample.frame_weights),
            pareto_k=sample.pareto_k,
            inclusion_error=float(error.max()),
            interval_models=len(drawn),
            whole=False,
        )
        log_mass = log_sum_exp(candidates.log_mass) + math.log(len(self.settings.noises))
        owners = [sampler.density.candidate for sampler in sample.samplers]
        fullest = self.fullest_spans
        return ModelComparison(
            models=models[order[:LEADERS]],
            winner=spans[order[0]],
            shares=np.bincount(owners, [weights.sum() for weights in sample.weights]),
            inclusion=inclusion,
            log_evidence=float(log_total - log_mass)
            if self.prior.is_proper(candidates)
            else math.nan,
            find_posterior=posterior,
            sample=lambda: drawn,
            used=union(self._fullest),
            redundant=union([s.redundant[: None if self.prior.needs_rank else 0] for s in fullest]),
            find_accuracy=lambda: accuracy,
            error=error,
            rebate=rebate,
        )


def _keys(chosen: Array) -> Array:
    """One value for each subset. The extra bit gives one to a candidate that has no options."""
    bits = np.packbits(np.pad(chosen, [(0, 0), (0, 1)]), axis=1)
    return np.ascontiguousarray(bits).view(f"V{bits.shape[1]}")[:, 0]


def _leaders(sample: Sample) -> list[tuple[JointDensity, Array]]:
    """The subsets that seem most probable, and at least two of each density's if it has two."""
    ranked = [_shortlist(sampler, draws) for sampler, draws, _ in sample]
    least = np.sort(np.concatenate([scores for _, scores in ranked]))[-LEADERS:][0]
    return [
        (sampler.density, subset)
        for sampler, (subsets, scores) in zip(sample.samplers, ranked, strict=True)
        for subset in subsets[: max(2, np.sum(scores >= least))]
    ]


def _shortlist(sampler: Sampler, draws: Draws) -> tuple[Array, Array]:
    """The peaks and the heaviest subsets, best first, with rough log weights.

    Where few subsets are drawn twice their weights are mostly luck, so all are scored afresh at
    the same points.
    """
    chosen = np.vstack([sampler.summits, draws.chosen])
    _, first, which = np.unique(_keys(chosen), return_index=True, return_inverse=True)
    weights = np.exp(draws.log_weights - draws.log_weights.max())
    masses = np.bincount(which, np.append(np.full(len(sampler.summits), np.inf), weights))
    subsets = chosen[first[np.argsort(-masses, kind="stable")[:_SHORTLIST]]]
    points = draws.points[::EACH][-_TRIAL_POINTS:]
    values = sampler.scored(np.repeat(subsets, len(points), 0), np.tile(points, (len(subsets), 1)))[
        0
    ]
    values = values.reshape(len(subsets), -1) - sampler.proposal.log_marginal(points)
    scores = log_sum_exp(np.maximum(values, -1e300))
    order = np.argsort(-scores, kind="stable")
    return subsets[order], scores[order]
