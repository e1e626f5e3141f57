"""Adaptive importance sampling of subsets with θ.

An elimination costs far more than a subset does, so a run of subsets shares one value of the costly
unknowns: a *frame*. The frames are the independent units from which the errors are worked out.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, normalised
from bayeslin.caching import cached_property
from bayeslin.inference.subsets.inclusion import Inclusion, summed
from bayeslin.inference.subsets.joint.density import JointDensity
from bayeslin.inference.subsets.joint.peaks import find_peaks
from bayeslin.inference.subsets.joint.proposal import JointProposal
from bayeslin.numerics.integration.accuracy import ConvergenceError
from bayeslin.numerics.integration.weights import effective_size, pareto_k
from bayeslin.progress import progress

EACH = 24  # subsets in a frame
TARGET_ERROR = 0.007  # of an inclusion probability, so that hardly any is off by 0.02
_INCLUSION_LIMIT = 0.01
_AIM = 0.035  # for the error of a mean over its sd
_FRAMES = 128  # in a batch
_MOST_BATCHES = 200
_EARLY = 5  # batches after each of which the proposal is refitted; later, after every so many
NOTHING = -1e200  # stands for the log of no weight, which could not be flattened


class Draws(NamedTuple):
    """Subsets with coordinates of θ, their log importance weights and their `shrunk` directions."""

    chosen: Array
    points: Array
    log_weights: Array
    shrunk: Array

    @classmethod
    def joined(cls, batches: Sequence["Draws"]) -> "Draws":
        """Several batches as one, with the weights divided by their number."""
        draws = cls(*map(np.concatenate, zip(*batches, strict=True)))
        return draws._replace(log_weights=draws.log_weights - math.log(len(draws.points)))


class Sampler:
    """For one density, in which each direction earns a `rebate`."""

    def __init__(self, density: JointDensity, rebate: float, rng: np.random.Generator) -> None:
        self.density, self._rebate, self._rng = density, rebate, rng
        found = find_peaks(density, lambda *pairs: self.scored(*pairs)[0], rng)
        self.summits = np.array([subset for subset, _ in found])
        self.proposal = JointProposal([p for _, p in found], np.full(len(found), 1 / len(found)))
        self.batches: list[Draws] = []
        for _ in range(_EARLY):
            self.extend()

    def scored(self, chosen: Array, points: Array) -> tuple[Array, Array]:
        """The log density with the rebate, and the directions that are shrunk."""
        values, shrunk = self.density(chosen, points)
        return values + self._rebate * (shrunk + self.density.prior.flat_count), shrunk

    @property
    def _kept(self) -> list[Draws]:
        """All but the first third of the batches, whose proposal had yet to learn."""
        return self.batches[len(self.batches) // 3 :]

    @property
    def draws(self) -> Draws:
        """Those that count, whose weights add up to an estimate of the integral."""
        return Draws.joined(self._kept)

    @property
    def _is_due(self) -> bool:
        """Whether the proposal is to be refitted."""
        count = len(self.batches)
        if not count:
            return False
        worth = effective_size(normalised(self.batches[-1].log_weights))
        return count < _EARLY or count % _EARLY == 0 or worth < _FRAMES

    def extend(self) -> None:
        """Draw one more batch."""
        if self._is_due:
            chosen, points, log_weights, _ = Draws.joined(self._kept[-_EARLY:])
            self.proposal = self.proposal.refitted(points, chosen, log_weights)
        points, chosen = self.proposal.draw(_FRAMES, EACH, self.density.costly, self._rng)
        values, shrunk = self.scored(chosen, points)
        log_weights = np.fmax(values - self.proposal.log_density(points, chosen), NOTHING)
        self.batches.append(Draws(chosen, points, log_weights, shrunk))


@dataclass(frozen=True)
class Sample:
    """The `draws` of several `samplers`, as one posterior."""

    samplers: Sequence[Sampler]
    draws: Sequence[Draws]

    def __iter__(self) -> Iterator[tuple[Sampler, Draws, Array]]:
        return zip(self.samplers, self.draws, self.weights, strict=True)

    @cached_property
    def log_total(self) -> float:
        """The log of the sum, over all subsets, of prior times evidence."""
        return float(log_sum_exp(np.concatenate([each.log_weights for each in self.draws])))

    @cached_property
    def weights(self) -> list[Array]:
        """The probabilities of each sampler's draws; (frames, subsets in a frame)."""
        return [np.exp(d.log_weights - self.log_total).reshape(-1, EACH) for d in self.draws]

    @cached_property
    def frame_weights(self) -> Array:
        """The probability of each frame."""
        return np.concatenate([each.sum(axis=1) for each in self.weights])

    @cached_property
    def inclusion(self) -> Inclusion:
        """Each option's probability, and the standard error of that."""
        by_frame = []
        for sampler, draws, weights in self:
            own = np.einsum("fe,fet->ft", weights, draws.chosen.reshape(*weights.shape, -1))
            by_frame.append(sampler.density.options(own))
        return summed(np.vstack(by_frame), self.frame_weights)

    @property
    def mean_error(self) -> float:
        """That of a mean over the frames, as a share of its sd."""
        return effective_size(self.frame_weights) ** -0.5

    @property
    def log_total_error(self) -> float:
        """The standard error of `log_total`."""
        return math.sqrt(sum(len(each) * each.sum(axis=1).var() for each in self.weights))

    @property
    def pareto_k(self) -> float:
        """The shape of the tail of the frames' weights."""
        return pareto_k(self.frame_weights)

    def is_within(self, inclusion_error: float, mean_error: float) -> bool:
        """Whether the errors are this small, and the weights even enough to believe them."""
        trusted = self.pareto_k < 0.7 or self.frame_weights.max() < 5 * self.mean_error**2
        small = self.inclusion.error.max() <= inclusion_error and self.mean_error <= mean_error
        return trusted and small


def sample_jointly(densities: Sequence[JointDensity], rebate: float, seed: int) -> Sample:
    """Draws from each density, with more from whichever adds most to the error."""
    rng = np.random.default_rng(seed)
    with progress("Weighing subsets", 1.0) as advance:
        samplers, done = [Sampler(density, rebate, rng) for density in densities], 0.0
        for _ in range(_MOST_BATCHES):
            sample = Sample(samplers, [sampler.draws for sampler in samplers])
            if sample.is_within(TARGET_ERROR, _AIM):
                return sample
            step = max(min((_AIM / sample.mean_error) ** 2, 0.95) - done, 0)
            advance(step)
            done += step
            gains = [np.mean(each.sum(axis=1) ** 2) for each in sample.weights]
            samplers[int(np.argmax(gains))].extend()
    if not sample.is_within(_INCLUSION_LIMIT, _AIM):
        raise ConvergenceError(
            "The sample of subsets did not converge: a probability could be off by "
            f"{max(sample.inclusion.error.max(), sample.mean_error / 2):.2g}. Offer fewer terms, "
            "move those that surely belong out of maybe(), or keep them all under prior=Ridge()."
        )
    return sample
