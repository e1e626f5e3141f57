"""The tallies of several candidates become one comparison."""

from dataclasses import replace

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, normalised
from bayeslin.caching import remembered
from bayeslin.inference.comparison import ModelComparison, Models, SubsetAccuracy, union
from bayeslin.inference.subsets.averaged import MOST_IN_FULL, Averaged
from bayeslin.inference.subsets.chosen import by_option, raked
from bayeslin.inference.subsets.space import Space
from bayeslin.inference.subsets.tally import SHOWN, Subsets, Tally, in_sds
from bayeslin.numerics.integration.accuracy import EVIDENCE_LIMIT, ConvergenceError
from bayeslin.summary.candidates import Candidates
from bayeslin.summary.span import Span

_UNSEEN = 1e-14  # a model less probable than this moves no interval
_MATTERS = 1e-4  # the least probability of a candidate whose evidence must be accurate


class Combined:
    """The tallies of several candidates, put on one footing."""

    def __init__(self, candidates: Candidates, tallies: dict[int, tuple[Space, Tally]]) -> None:
        self.candidates, self.tallies, self.log_mass = candidates, tallies, candidates.log_mass
        spaces = [space for space, _ in tallies.values()]
        totals = np.full(len(candidates), -np.inf)
        for index, (_, tally) in tallies.items():
            totals[index] = self.log_mass[index] + tally.log_total
        self.log_total, self.shares = float(log_sum_exp(totals)), normalised(totals)
        problem = spaces[0].required.problem
        proper = problem.noise_sd is not None and not spaces[0].flat.rank
        self.offset = float(problem.log_likelihood(np.array(spaces[0].flat.rss))) if proper else 0.0
        self.inclusion: Array = np.zeros(len(candidates.options)) + sum(
            self.shares[index] * self._spread(index, tally.inclusion)
            for index, (_, tally) in tallies.items()
        )

    def _spread(self, index: int, values: Array) -> Array:
        """Values by a space's terms, as values by all options."""
        return by_option(values, self.tallies[index][0].ids, len(self.candidates.options))

    @property
    def kept(self) -> float:
        """The posterior mean of 1/(1 + g)."""
        return sum(
            self.shares[i] * tally.products[-2, -1] for i, (_, tally) in self.tallies.items()
        )

    def _models(self, index: int, subsets: Subsets) -> Models:
        prior = self.tallies[index][0].log_prior[subsets.chosen.sum(axis=1)]
        return Models(
            candidate=np.full(len(prior), index),
            chosen=self._spread(index, subsets.chosen),
            noise=np.zeros(len(prior), np.intp),
            rank=subsets.rank,
            rss=subsets.rss,
            log_marginal=subsets.log_weight - prior + self.offset,
            probability=np.exp(subsets.log_weight + self.log_mass[index] - self.log_total),
        )

    def sample(self) -> Models:
        """Models that stand for all, reweighted to have the right inclusion probabilities."""
        models = Models.joined(
            [self._models(p, tally.sample) for p, (_, tally) in self.tallies.items()]
        )
        models = models[models.probability > _UNSEEN]
        weights = models.probability / models.probability.sum()
        if not self.whole:
            weights = raked(weights, models.chosen, self.inclusion)
        return replace(models, probability=weights)

    @property
    def whole(self) -> bool:
        """Whether the sample holds all the probability."""
        return all(tally.whole for _, tally in self.tallies.values())

    def comparison(self) -> ModelComparison:
        """The comparison on all the candidates' subsets."""
        tallies, candidates = self.tallies, self.candidates
        parts = [self._models(index, tally.top) for index, (_, tally) in tallies.items()]
        weights = np.concatenate(
            [t.top.log_weight + self.log_mass[p] for p, (_, t) in tallies.items()]
        )
        models = Models.joined(parts)[np.argsort(-weights, kind="stable")[:SHOWN]]
        problem = next(iter(tallies.values()))[0].required.problem
        error = self._pooled_error([tally.error for _, tally in tallies.values()])
        if len(tallies) > 1 and self._evidence_error > EVIDENCE_LIMIT:
            raise ConvergenceError(
                "The probability is spread over too many subsets to compare the formulas. Fit "
                "one at a time, or offer fewer terms."
            )
        sample = remembered(self.sample)
        spaces = [space for space, _ in tallies.values()]
        fullest = (s.full if s.full.rank < problem.rows else s.required for s in spaces)
        return ModelComparison(
            models=models,
            winner=Span(problem, candidates.columns_of(models.candidate[0], models.chosen[0])),
            shares=self.shares,
            inclusion=np.minimum(self.inclusion, 1),
            log_evidence=self.log_total + self.offset - float(log_sum_exp(candidates.log_mass)),
            find_posterior=lambda: Averaged(tallies, self.shares, sample),
            sample=sample,
            used=union([np.append(space.required.columns, space.columns) for space in spaces]),
            redundant=union([span.redundant for span in (*fullest, *(s.required for s in spaces))]),
            find_accuracy=lambda: self._accuracy(error, len(sample())),
            error=error,
            rebate=spaces[0].rebate,
        )

    def _pooled_error(self, errors: list[Array | None]) -> Array | None:
        """The standard error for each option, from each tally's; None if none was sampled."""
        parts = [
            self.shares[index] * self._spread(index, error)
            for index, error in zip(self.tallies, errors, strict=True)
            if error is not None
        ]
        return np.sqrt(np.sum(np.square(parts), axis=0)) if parts else None

    @property
    def _evidence_error(self) -> float:
        """The largest error in the log evidence of a candidate that matters."""
        return max(
            t.log_total_error for i, (_, t) in self.tallies.items() if self.shares[i] > _MATTERS
        )

    def _accuracy(self, error: Array | None, sampled: int) -> SubsetAccuracy:
        plain = self._pooled_error([tally.plain_error for _, tally in self.tallies.values()])
        return SubsetAccuracy(
            "enumeration" if error is None else "Markov chains",
            log_evidence_error=self._evidence_error,
            mean_error=0.0 if plain is None else in_sds(plain, self.inclusion),
            evaluations=sum(tally.steps for _, tally in self.tallies.values()),
            inclusion_error=0.0 if error is None else float(error.max()),
            interval_models=sampled,
            whole=self.whole,
            matched=sampled > MOST_IN_FULL,
            sampled_sds=not all(tally.keeps_digits for _, tally in self.tallies.values()),
        )
