"""Which terms matter."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array
from bayeslin.caching import cached_property
from bayeslin.design.plan import Plan
from bayeslin.errors import listed
from bayeslin.formula.terms import Candidate, Term
from bayeslin.inference.comparison import ModelComparison, Models
from bayeslin.results.note import Note


@dataclass(frozen=True)
class Selection:
    """The comparison by term. A term may be required in one candidate and optional in another."""

    plan: Plan
    comparison: ModelComparison

    @cached_property
    def _places(self) -> dict[Term, int]:
        required = (term for each in self.plan.model_space.candidates for term in each.terms)
        terms = dict.fromkeys(
            term for term in (*required, *self.plan.optional_terms) if term.factors
        )
        return {term: index for index, term in enumerate(terms)}

    @property
    def names(self) -> list[str]:
        """Every term but the intercept."""
        return [term.label for term in self._places]

    def _by_term(self, by_candidate: Array, by_option: Array) -> Array:
        total = np.zeros((len(self._places), *by_option.shape[1:]), by_option.dtype)
        for candidate, share in zip(self.plan.model_space.candidates, by_candidate, strict=True):
            total[[self._places[term] for term in candidate.terms if term.factors]] += share
        np.add.at(total, [self._places[term] for term in self.plan.optional_terms], by_option)
        return total

    @property
    def inclusion(self) -> Array:
        """The probability that each term is in the model."""
        return np.minimum(self._by_term(self.comparison.shares, self.comparison.inclusion), 1)

    @property
    def forced(self) -> Array:
        """Whether every candidate requires each term, so that the data had no say."""
        candidates = self.plan.model_space.candidates
        return np.array([all(term in each.terms for each in candidates) for term in self._places])

    @property
    def error(self) -> Array:
        """The Monte Carlo error of each of those."""
        error = (
            0 * self.comparison.inclusion
            if self.comparison.error is None
            else self.comparison.error
        )
        return np.sqrt(self._by_term(0 * self.comparison.shares, error**2))

    def present(self, models: Models) -> Array:
        """Whether each model (a row) has each term (a column)."""
        candidates = np.arange(len(self.comparison.shares))[:, None]
        return self._by_term(candidates == models.candidate, models.chosen.T).T

    def formulas(self, models: Models) -> list[str]:
        """The formula that fits each model alone."""
        model_space, optional = self.plan.model_space, self.plan.optional_terms
        if not optional:
            return [model_space.texts[index] for index in models.candidate]
        texts = []
        for index, chosen in zip(models.candidate, models.chosen, strict=True):
            terms = (
                *model_space.candidates[index].terms,
                *(optional[o] for o in chosen.nonzero()[0]),
            )
            texts.append(Candidate(terms).text(model_space.response, model_space.offset))
        return texts

    def substitutes(self) -> Iterator[Note]:
        """Terms that are each doubtful while one of them is surely needed."""
        inclusion = self.comparison.inclusion
        doubtful = [int(o) for o in np.argsort(-inclusion) if 0.1 < inclusion[o] < 0.9][:40]
        if len(doubtful) < 2:
            return
        sample = self.comparison.sample()

        def none_of(group: list[int]) -> Array:
            return sample.probability * ~sample.chosen[:, group].any(axis=1)

        while len(doubtful) > 1:
            group = [doubtful.pop()]
            while len(group) < min(5, len(doubtful) + 1) and none_of(group).sum() > 0.02:
                # The term that is likeliest when the others are absent, for its own probability.
                lift = none_of(group) @ sample.chosen[:, doubtful] / inclusion[doubtful]
                group.append(doubtful[int(lift.argmax())])
            for option in list(group):
                if none_of(rest := [other for other in group if other != option]).sum() <= 0.02:
                    group = rest
            lacking = none_of(group)
            # Any few doubtful terms leave little chance of none; substitutes leave far less.
            if lacking.sum() <= min(0.02, 0.2 * np.prod(1 - inclusion[group])):
                doubtful = [option for option in doubtful if option not in group]
                group.sort()
                each = (f"{self.plan.optional_terms[o].label} ({inclusion[o]:.2f})" for o in group)
                yield Note(
                    "substitutes",
                    f"{listed(each)} stand in for one another: each is doubtful, but at least one "
                    f"is in the model with probability {min(1 - lacking.sum(), 0.999):.3f}. "
                    "Do not drop them all; rows in which they differ would tell them apart.",
                )
