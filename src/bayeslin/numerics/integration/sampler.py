"""Adaptive importance sampling, on quasi-random points.

A draw is a function of standard normals: some give the hyperparameters through the proposal, and
any others are latent variables that the integrand takes as they are. The proposal adapts, and the
sample grows until its error is small. If the weights are too uneven for that, the proposal takes
over the leading latent variables too, and as a last resort they are annealed.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayeslin.arrays import LOG_ZERO, Array, normalised
from bayeslin.caching import cached_property
from bayeslin.numerics.integration.accuracy import Accuracy
from bayeslin.numerics.integration.annealing import anneal
from bayeslin.numerics.integration.hyperparameter import Hyperparameter
from bayeslin.numerics.integration.modes import Mode, climb, find_modes
from bayeslin.numerics.integration.proposal import Proposal
from bayeslin.numerics.integration.weights import effective_size, flattening, pareto_k

_AIM = 0.04  # for the error of a mean over its sd; the estimate of that error has one too
_PILOT = 512
_MOST_DRAWS = 2**16
_MOST_ROUNDS = 12
_MOST_LEARNED = 48  # latent variables that the proposal may take over
_EFFICIENT = 0.6  # a share of effective draws that is not worth improving on
_EVEN_AXES = 40  # beyond these, Sobol's points are no more even than random ones


@dataclass(frozen=True)
class Sample:
    """Points in u, their latent normals, and the log of each one's share of the integral."""

    points: Array
    latent: Array
    log_weights: Array
    accuracy: Accuracy


def sample(
    log_density: Callable[[Array, Array], Array],
    hyperparameters: Sequence[Hyperparameter],
    *,
    latent: int,
    starts: Array | None,
    least: int,
    rng: np.random.Generator,
    modes: list[Mode] | None = None,
) -> Sample:
    """At least `least` weighted draws for exp(log_density(u, normals)), with `latent` normals.

    The density's `modes` are sought from any `starts`, unless they are given.
    """
    size, evaluations = len(hyperparameters), 0

    def counted(points: Array, normals: Array | None = None) -> Array:
        nonlocal evaluations
        evaluations += len(points)
        return log_density(points, np.zeros((len(points), latent)) if normals is None else normals)

    def split(proposal: Proposal, normals: Array) -> tuple[Array, Array]:
        """The proposal's points, and all the latent variables, the first of which it may give."""
        points = proposal.points(normals[:, : 1 + proposal.size])
        return points, np.hstack([points[:, size:], normals[:, 1 + proposal.size :]])

    def log_weights_of(proposal: Proposal, normals: Array) -> Array:
        points, latents = split(proposal, normals)
        log_prior = log_standard_normal(points[:, size:])
        return counted(points[:, :size], latents) + log_prior - proposal.log_density(points)

    def draw(proposal: Proposal, count: int) -> _Draws:
        stream = Normals(1 + size + latent, rng)
        normals = stream(count)
        return _Draws(proposal, stream, normals, log_weights_of(proposal, normals))

    modes = modes or find_modes(counted, hyperparameters, starts, rng)
    count = _PILOT * (1 if len(modes) < 4 else 4)
    most_axes = size + min(latent, _MOST_LEARNED)
    best = draws = draw(Proposal.around(modes, hyperparameters), count)
    for round_ in range(_MOST_ROUNDS, -1, -1):
        # Once adapting no longer helps, the sample grows for as long as that may be enough.
        proposal = draws.proposal
        stalled = draws is not best and draws.efficiency < 1.2 * best.efficiency
        settled = stalled or draws.efficiency > _EFFICIENT or not round_ or not proposal.size
        best = max(best, draws, key=lambda each: each.efficiency)
        most = _MOST_DRAWS // (1 if proposal.size == most_axes else 4)
        while settled and not draws.is_enough(least) and draws.can_be_enough(max(most, least)):
            added = draws.stream(len(draws.normals))
            draws = draws.extended(added, log_weights_of(proposal, added))
        if draws.is_enough(least) or not round_:
            break
        # A draw of great weight may have come on a peak that the search missed.
        points, top = draws.points, draws.log_weights.argmax()
        if draws.weights[top] > 0.01 and not any(m.holds(points[top, :size]) for m in modes):
            found = climb(counted, hyperparameters, points[top, :size])
            if not any(mode.holds(found.point) for mode in modes):
                modes.append(found)
                best = draws = draw(Proposal.around(modes, hyperparameters), count)
                continue
        widens = settled and proposal.size < most_axes
        if widens:
            points = np.hstack([points, draws.normals[:, 1 + proposal.size : 1 + most_axes]])
            proposal, count = proposal.with_axes(most_axes), max(count, 4 * _PILOT)
        flattened = flattening(draws.log_weights, 50 + 10 * proposal.size)
        if draws.efficiency * count < 30 * proposal.size:  # too few to learn so many axes from
            count = min(2 * count, _MOST_DRAWS // 8)
        draws = draw(proposal.refitted(points, normalised(draws.log_weights * flattened)), count)
        best = draws if widens else best

    if draws.is_enough(least):
        proposal, normals, accuracy = draws.proposal, draws.normals, draws.accuracy
        log_weights = draws.log_weights - math.log(len(normals))
    else:
        proposal = draws.proposal if most_axes > size else best.proposal
        normals, log_weights, accuracy = anneal(
            lambda normals: log_weights_of(proposal, normals), 1 + size + latent, rng
        )
    points, latents = split(proposal, normals)
    accuracy = replace(accuracy, evaluations=evaluations)
    return Sample(points[:, :size], latents, log_weights, accuracy)


def log_standard_normal(normals: Array) -> Array:
    """The log density of each row under N(0, I)."""
    return np.asarray(-np.sum(normals**2 + math.log(2 * math.pi), axis=1) / 2)


class Normals:
    """A stream of standard normal vectors, which fill the space more evenly than random ones."""

    def __init__(self, size: int, rng: np.random.Generator) -> None:
        from scipy.stats import qmc

        self._size, self._rng = size, rng
        self._sobol = qmc.Sobol(min(size, _EVEN_AXES), rng=rng)

    def __call__(self, count: int) -> Array:
        from scipy.special import ndtri

        even = ndtri(self._sobol.random(count) + 2.0**-31)  # to the middle of Sobol's cells
        return np.hstack([even, self._rng.standard_normal((count, self._size - even.shape[1]))])


@dataclass(frozen=True)
class _Draws:
    """The `normals` that a `stream` has given so far, and their weights under one proposal."""

    proposal: Proposal
    stream: Normals
    normals: Array
    log_weights: Array

    def extended(self, normals: Array, log_weights: Array) -> "_Draws":
        both = np.vstack([self.normals, normals]), np.append(self.log_weights, log_weights)
        return _Draws(self.proposal, self.stream, *both)

    @cached_property
    def points(self) -> Array:
        return self.proposal.points(self.normals[:, : 1 + self.proposal.size])

    @cached_property
    def weights(self) -> Array:
        return normalised(np.maximum(self.log_weights, LOG_ZERO))

    @property
    def efficiency(self) -> float:
        return effective_size(self.weights) / len(self.weights)

    @cached_property
    def accuracy(self) -> Accuracy:
        """The errors that independent draws would have, which even ones do not exceed."""
        weights = self.weights
        count = len(self.weights)
        size = effective_size(self.weights)
        watched = np.hstack([self.points, self.normals[:, 1 + self.proposal.size :][:, :8]])
        squares = (watched - weights @ watched) ** 2
        errors = weights**2 @ squares / np.maximum(weights @ squares, np.finfo(float).tiny)
        return Accuracy(
            "importance sampling",
            log_evidence_error=math.sqrt(max(1 / size - 1 / count, count**-2.0)),
            mean_error=math.sqrt(errors.max(initial=1 / size)),
            effective_size=size,
            pareto_k=pareto_k(weights),
        )

    def is_enough(self, least: int) -> bool:
        if len(self.weights) < max(least, _AIM**-2) or self.log_weights.max() == -np.inf:
            return False
        # The shape of the weights' tail is no matter if that tail is near their mean.
        trusted = (self.accuracy.pareto_k or 0) < 0.7 or self.weights.max() * len(self.weights) < 5
        return self.accuracy.mean_error <= _AIM and trusted

    def can_be_enough(self, most: int) -> bool:
        growth = max((self.accuracy.mean_error / _AIM) ** 2 / 2, 2)
        return growth * len(self.weights) <= most
