"""Posteriors under noise that is not Gaussian, as weighted draws from ones that are.

A draw of β comes from a surrogate's posterior, and its weight is the real likelihood over the
surrogate's. The prior cancels from that, so any prior and back end will do.
"""

import math
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Indices, log_sum_exp
from bayeslin.caching import cached_property
from bayeslin.inference.conditionals.bounded import Restriction
from bayeslin.inference.conditionals.dense import DenseSolver
from bayeslin.inference.conditionals.expansion import Expansion, expansion_about
from bayeslin.inference.conditionals.from_draws import at_points
from bayeslin.inference.conditionals.gaussians import Gaussians
from bayeslin.inference.conditionals.row_likelihood import RowLikelihood
from bayeslin.inference.conditionals.surrogates import Surrogate
from bayeslin.numerics.integration import Hyperparameter, Latent, Theta
from bayeslin.numerics.integration.hyperparameter import node_count, taken
from bayeslin.summary.problem import Problem

_MODE = "mode"  # in θ: which peak of the likelihood a draw is made near
# Some draws come from a surrogate with less of the data, to reach the likelihood's heavy tails.
_DILUTIONS, _DILUTED_SHARES = np.log([1, 2.5, 10]), np.array([0.8, 0.12, 0.08])
_CHECKS = 32  # draws of each batch at which an expansion is held against the rows
_MOST_MISS = 0.015  # the rms error of their log likelihoods, which bounds a mean's error in sds
_UNSEEN = 8.0  # in log weight, below the heaviest draw


def _to_check(log_weights: Array) -> Indices:
    """The heaviest draws, and others from all through those that have weight."""
    order = np.argsort(-log_weights)  # any NaN comes last
    order = order[log_weights[order] > log_weights[order[0]] - _UNSEEN]
    return np.union1d(order[: _CHECKS // 4], order[:: len(order) // _CHECKS + 1])


def _dilution_of(normals: Array) -> Indices:
    """Which of the dilutions each draw has, by its first normal."""
    from scipy.special import ndtr

    return np.searchsorted(np.cumsum(_DILUTED_SHARES)[:-1], ndtr(normals[:, 0]))


@dataclass(frozen=True)
class ReweightedDraws:
    """Draws for a noise model that is not Gaussian, from a surrogate near each of its peaks."""

    likelihood: RowLikelihood
    restriction: Restriction
    surrogates: tuple[Surrogate, ...]

    @property
    def problem(self) -> Problem:
        """What is being solved."""
        return self.likelihood.problem

    @property
    def hyperparameters(self) -> list[Hyperparameter]:
        """The choice among the peaks, if there are several."""
        last = len(self.surrogates) - 1
        return [Hyperparameter(_MODE, np.zeros_like, 0, last, search="discrete")] if last else []

    @property
    def latent(self) -> Latent:
        """One normal picks how wide a draw is, and the rest make it."""
        typical = [each.draws.typical for each in self.surrogates]
        starts = {name: np.concatenate([each[name] for each in typical]) for name in typical[0]}
        starts[_MODE] = np.arange(len(typical), dtype=float)
        return Latent(1 + self.surrogates[0].draws.latent.size, starts, 2048)

    def mixture(self, theta: Theta, normals: Array, weights: Array, noise: Array) -> Gaussians:
        """The draws of β."""
        return at_points(self._draw(theta, normals)[0], weights, noise)

    def log_weight(self, theta: Theta, normals: Array) -> Array:
        """The real likelihood over the mixture of the surrogates' posteriors, less the prior."""
        coefficients, own_marginal = self._draw(theta, normals)
        marginals, proposals = [], []
        for surrogate in self.surrogates:
            rss, draws = surrogate.rss(coefficients), surrogate.draws
            for dilution, share in zip(_DILUTIONS, _DILUTED_SHARES, strict=True):
                diluted = surrogate.diluted(theta, np.full(len(normals), dilution))
                # Each is normalised within the bounds, or the widest would outweigh the rest.
                marginal = (
                    draws.median_weight if self.restriction.size else draws.solver.log_marginal
                )
                marginals.append(marginal(diluted))
                proposals.append(
                    math.log(share) + surrogate.log_likelihood(diluted, rss) - marginals[-1]
                )
        modes = theta.get(_MODE, np.zeros(1)).astype(np.intp)
        own = modes * len(_DILUTIONS) + _dilution_of(normals)
        uneven = own_marginal - np.array(marginals)[own, np.arange(len(own))]
        others = uneven - log_sum_exp(np.array(proposals), axis=0)
        return others + self._log_likelihood(theta, coefficients, others)

    @cached_property
    def _expansion(self) -> Expansion | None:
        return expansion_about(self.surrogates[0])

    def _log_likelihood(self, theta: Theta, coefficients: Array, others: Array) -> Array:
        """By the expansion, if the rows bear it out at some of the draws that matter.

        The `others` are the rest of each draw's log weight.
        """
        if len(coefficients) >= 4 * _CHECKS and self._expansion is not None:
            found = self._expansion.at(theta, coefficients)
            checked = _to_check(found + others)
            real = self.likelihood.at(taken(theta, checked), coefficients[checked])
            if np.linalg.norm(real - found[checked]) < _MOST_MISS * math.sqrt(len(checked)):
                return found
        return self.likelihood.at(theta, coefficients)

    def edf_at(self, theta: Theta) -> tuple[DenseSolver, Theta]:
        """A solver and its θ, whose effective degrees of freedom stand for these draws'."""
        first = self.surrogates[0]
        return first.draws.solver, first.diluted(theta, np.zeros(node_count(theta)))

    def _draw(self, theta: Theta, normals: Array) -> tuple[Array, Array]:
        """β, and the log of an estimate of its own surrogate's evidence within the bounds."""
        dilution = _DILUTIONS[_dilution_of(normals)]
        coefficients = np.empty((len(normals), self.problem.size))
        marginal = np.empty(len(normals))
        for index, surrogate in enumerate(self.surrogates):
            if len(own := np.flatnonzero(theta.get(_MODE, 0 * dilution) == index)):
                diluted = surrogate.diluted(taken(theta, own), dilution[own])
                coefficients[own], *logs = surrogate.draws.draw(diluted, normals[own, 1:])
                marginal[own] = sum(logs)
        return coefficients, marginal
