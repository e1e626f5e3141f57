"""What follows from a digest, each piece worked out when it is first asked for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, log_sum_exp
from bayeslin.design.digest import Digest
from bayeslin.design.model import Model
from bayeslin.design.posing import Layout
from bayeslin.errors import InputError
from bayeslin.inference.comparison import Comparison, compare
from bayeslin.inference.posterior import Posterior
from bayeslin.inference.problem import Problem
from bayeslin.inference.projection import Projection


@dataclass(frozen=True)
class Analysis:
    """The comparison and the posterior of a digest, with names attached."""

    digest: Digest

    @property
    def model(self) -> Model:
        """What was asked for."""
        return self.digest.model

    @cached_property
    def layout(self) -> Layout:
        """The working columns."""
        return Layout(self.digest.design)

    @cached_property
    def problem(self) -> Problem:
        """The rows, as inference takes them."""
        return self.layout.problem(self.digest.summary)

    @cached_property
    def comparison(self) -> Comparison:
        """The verdict on the candidates."""
        self.model.prior.check(self.layout.candidates)
        return compare(self.problem, self.layout.candidates, self.model.prior)

    @property
    def posterior(self) -> Posterior:
        """The posterior of the working coefficients, averaged over the candidates."""
        return self.comparison.posterior

    @cached_property
    def is_proper(self) -> bool:
        """Whether every prior is proper, so that the evidence has an absolute value."""
        proper = self.model.prior.is_proper(self.layout.candidates)
        return proper and self.model.sigma is not None

    @cached_property
    def ranking(self) -> Indices:
        """The weighed candidates, most probable first."""
        comparison = self.comparison
        return np.argsort(-(comparison.log_marginal + comparison.log_mass), kind="stable")

    @property
    def winner(self) -> Indices:
        """The working columns of the most probable candidate."""
        return self.layout.candidates.columns[self.comparison.weighed[self.ranking[0]]]

    @cached_property
    def models(self) -> dict[str, Any]:
        """The columns of the table of models."""
        comparison, order = self.comparison, self.ranking
        spans = [comparison.spans[place] for place in order]
        rss = np.array([0.0 if comparison.exact and s.exact else s.rss for s in spans])
        log_marginal = comparison.log_marginal[order]
        table = {
            "formula": [self.model.family.texts[comparison.weighed[place]] for place in order],
            "size": np.array([span.rank for span in spans]),
            "log_likelihood": self.problem.log_likelihood(rss),
            "log_bayes_factor": log_marginal - log_marginal[0],
            "probability": comparison.probability[order],
        }
        if self.is_proper:
            table["log_evidence"] = log_marginal
            table["log_ockham_factor"] = log_marginal - table["log_likelihood"]
        return table

    @cached_property
    def log_evidence(self) -> float:
        """The log marginal likelihood, averaged over the candidates by their prior mass."""
        if not self.is_proper:
            cause = "a flat prior" if self.model.sigma is not None else "an unknown noise level"
            raise InputError(
                f"With {cause} the evidence has no absolute value. To compare formulas, pass "
                "them as a list and read `models`; or give both sigma= and prior=Normal(sd=...)."
            )
        mass = self.comparison.log_mass
        return float(log_sum_exp(self.comparison.log_marginal + mass) - log_sum_exp(mass))

    @cached_property
    def used(self) -> Indices:
        """The working columns that some weighed candidate has a coefficient for."""
        comparison = self.comparison
        columns = [self.layout.candidates.columns[place] for place in comparison.weighed]
        if self.model.prior.needs_rank:
            columns = [span.columns for span in comparison.spans]
        return np.unique(np.concatenate(columns))

    @cached_property
    def relations(self) -> Array:
        """Sums of the winner's working columns that are zero in every row, one to a column."""
        span = self.comparison.spans[self.ranking[0]]
        redundant = span.redundant if self.model.prior.needs_rank else span.redundant[:0]
        relations = np.zeros((self.problem.width, len(redundant)))
        if len(redundant):
            relations[span.columns] = (
                -span.inverse @ span.basis.T @ self.problem.factor[:, redundant]
            )
            relations[redundant, np.arange(len(redundant))] = 1
        return relations

    @cached_property
    def shown(self) -> Indices:
        """The printed coefficients, less those that are redundant in every candidate."""
        return np.flatnonzero(abs(self.layout.to_printed[:, self.used]).sum(axis=1))

    @cached_property
    def names(self) -> list[str]:
        """The names of the coefficients."""
        names = self.digest.design.plan.names
        return [names[place] for place in self.shown]

    @cached_property
    def to_coefficients(self) -> Matrix:
        """The rows that give the coefficients."""
        return self.layout.to_printed[self.shown]

    def project(self, rows: Matrix) -> Projection:
        """The products of rows of working columns with the coefficients."""
        return Projection(self.posterior, rows.__getitem__, rows.shape[0])

    @cached_property
    def covariance(self) -> Array:
        """The covariance of the coefficients."""
        covariance = self.posterior.covariance(self.to_coefficients)
        if self.posterior.has_variance:
            return covariance
        undefined = np.where(np.eye(len(covariance)), np.inf, np.nan)
        return np.where(covariance == 0, 0.0, undefined)
