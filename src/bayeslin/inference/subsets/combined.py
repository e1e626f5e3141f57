"""The tallies of several candidates become one comparison."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, normalised
from bayeslin.inference.comparison import ModelComparison, Models, union
from bayeslin.inference.subsets.averaged import MOST_IN_FULL, Averaged
from bayeslin.inference.subsets.gibbs import TARGET_ERROR
from bayeslin.inference.subsets.space import Space
from bayeslin.inference.subsets.tally import SHOWN, Subsets, Tally
from bayeslin.summary.problem import Candidates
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
        sample = cache(self.sample)
        spaces = [space for space, _ in tallies.values()]
        return ModelComparison(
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
