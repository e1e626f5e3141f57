"""The tallies of several candidates become one comparison."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, normalised
from bayeslin.caching import remembered
from bayeslin.inference.comparison import ModelComparison, Models, SubsetAccuracy, union
from bayeslin.inference.subsets.averaged import MOST_IN_FULL, Averaged
from bayeslin.inference.subsets.space import Space
from bayeslin.inference.subsets.tally import SHOWN, Subsets, Tally
from bayeslin.summary.candidates import Candidates
from bayeslin.summary.span import Span


class Combined:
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
        for index, (space, tally) in tallies.items():
            self.log_mass[index] = candidates.log_mass[index] - (
                space.log_allowed() if differ else 0
            )
            totals[index] = self.log_mass[index] + tally.log_total
        self.log_total, self.shares = float(log_sum_exp(totals)), normalised(totals)
        problem = spaces[0].required.problem
        proper = problem.noise_sd is not None and not spaces[0].flat.rank
        self.offset = float(problem.log_likelihood(np.array(spaces[0].flat.rss))) if proper else 0.0
        self.inclusion: Array = np.zeros(len(candidates.options)) + sum(
            self.shares[index] * self._spread(index, tally.inclusion)
            for index, (_, tally) in tallies.items()
        )

    def _spread(self, index: int, values: Array, sure: float = 1) -> Array:
        """Values by a space's terms, as values by all options."""
        spread = np.zeros((*values.shape[:-1], len(self.candidates.options)), values.dtype)
        spread[..., [o for o in self.candidates.optional[index] if o in self.sure]] = sure
        spread[..., self.tallies[index][0].ids] = values
        return spread

    def _models(self, index: int, subsets: Subsets) -> Models:
        prior = self.tallies[index][0].log_prior[subsets.chosen.sum(axis=1)]
        return Models(
            np.full(len(prior), index),
            self._spread(index, subsets.chosen),
            np.zeros(len(prior), np.intp),
            subsets.rank,
            subsets.rss,
            subsets.log_weight - prior + self.offset,
            np.exp(subsets.log_weight + self.log_mass[index] - self.log_total),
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
        errors = [
            self.shares[index] * self._spread(index, tally.error, 0)
            for index, (_, tally) in tallies.items()
            if tally.error is not None
        ]
        error = np.sqrt(np.sum(np.square(errors), axis=0)) if errors else None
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
            redundant=union([span.redundant for span in fullest]),
            find_accuracy=lambda: self._accuracy(error, len(sample())),
            error=error,
        )

    def _accuracy(self, error: Array | None, sampled: int) -> SubsetAccuracy:
        sampling = 0.0 if error is None else np.nan
        return SubsetAccuracy(
            "enumeration" if error is None else "Markov chains",
            log_evidence_error=sampling,
            mean_error=sampling,
            evaluations=sum(tally.steps for _, tally in self.tallies.values()),
            inclusion_error=0.0 if error is None else float(error.max()),
            interval_models=sampled,
            whole=self.whole,
            matched=sampled > MOST_IN_FULL,
        )
