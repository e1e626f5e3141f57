"""A law to draw θ and then a subset from, which learns from weighted draws.

Each term is in or out by a logistic regression on θ and on the terms before it (Schäfer and Chopin,
2013). That follows substitutes, partners, the pull of the subset's size, and terms that compete
with a scale. There is one such law for each peak.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, normalised
from bayeslin.numerics.integration.proposal import Proposal
from bayeslin.numerics.integration.weights import effective_size, flattening, resampled

_SURPRISES = 0.2  # terms in each draw that go against the odds, however long those are
# Some draws add to every term's log odds, since the size of a subset has long tails.
_LEANINGS, _LEANING_SHARES = (-1.0, 0.0, 1.0), (0.05, 0.85, 0.1)
_RIDGE = 1.0  # the precision of the prior on each regression coefficient
_NEWTON_STEPS = 3
_FITTED = 2000  # draws that a regression is fitted to
_EVEN_SHARE = 0.3  # of the draws, which is spread evenly over the peaks


def _logistic(odds: Array) -> Array:
    return (1 + np.tanh(odds / 2)) / 2


@dataclass(frozen=True)
class Peak:
    """u has the law `unknowns`. A term's log odds are its `slopes` times (1, u, terms before).

    Here u is measured from `centre` in `units`. A term is out unless its `parents` are in.
    """

    unknowns: Proposal
    centre: Array
    units: Array
    slopes: Array
    parents: Sequence[Sequence[int]]

    def _features(self, points: Array, chosen: Array) -> Array:
        standard = np.clip((points - self.centre) / self.units, -3, 3)
        return np.column_stack([np.ones(len(points)), standard, chosen])

    def _chance(self, odds: Array) -> Array:
        least = _SURPRISES / max(len(self.parents), 10)
        return np.clip(_logistic(odds), least, 1 - least)

    def subsets(self, points: Array, rng: np.random.Generator) -> Array:
        """A subset for each of some points."""
        features = self._features(points, np.zeros((len(points), len(self.parents))))
        chosen = features[:, 1 + points.shape[1] :]
        leanings = rng.choice(_LEANINGS, len(points), p=_LEANING_SHARES)
        for term, parents in enumerate(self.parents):
            drawn = rng.random(len(points)) < self._chance(features @ self.slopes[term] + leanings)
            chosen[:, term] = drawn & chosen[:, parents].all(axis=1)
        return chosen > 0

    def log_density(self, points: Array, chosen: Array) -> Array:
        """Of each pair."""
        odds, free = self._features(points, chosen) @ self.slopes.T, np.ones(chosen.shape)
        for term, parents in enumerate(self.parents):
            if parents:
                free[:, term] = chosen[:, parents].all(axis=1)
        own = np.zeros(len(chosen))
        for leaning, share in zip(_LEANINGS, _LEANING_SHARES, strict=True):
            chances = free * self._chance(odds + leaning)
            own += share * np.where(chosen, chances, 1 - chances).prod(axis=1)
        return np.log(own) + self.unknowns.log_density(points)

    def refitted(self, points: Array, chosen: Array, log_weights: Array) -> "Peak":
        """Moved towards weighted draws, as far as their effective number warrants."""
        least = 100 + 8 * self.slopes.shape[1]
        weights = normalised(log_weights * flattening(log_weights, least))
        unknowns = self.unknowns.refitted(points, weights) if points.size else self.unknowns
        centre = weights @ points
        units = np.sqrt(weights @ (points - centre) ** 2) + 1e-12
        peak = Peak(unknowns, centre, units, self.slopes.copy(), self.parents)
        kept, shares = resampled(weights, _FITTED)
        features = peak._features(points[kept], chosen[kept])
        counts = shares * effective_size(shares)
        for term, parents in enumerate(self.parents):
            size, free = 1 + points.shape[1] + term, chosen[kept][:, parents].all(axis=1)
            peak.slopes[term, :size] = _regression(
                features[:, :size], features[:, size], counts * free
            )
        return peak


def _regression(features: Array, outcomes: Array, counts: Array) -> Array:
    """Logistic regression by Newton's method, with slopes shrunk towards zero."""
    total = counts.sum() + 1
    means, share = counts @ features / total, (counts @ outcomes + 0.5) / total
    means[0] = 0
    centred, slopes = features - means, np.zeros(len(means))
    slopes[0] = start = np.log(share / (1 - share))
    for _ in range(_NEWTON_STEPS):
        chances = _logistic(centred @ slopes)
        # The residuals bound the curvature from below, so that no step overshoots far.
        bends = counts * np.maximum(chances * (1 - chances), (outcomes - chances) ** 2 / 4)
        pull = centred.T @ (counts * (outcomes - chances)) - _RIDGE * slopes
        pull[0] += _RIDGE * start
        slopes += np.linalg.solve(centred.T * bends @ centred + _RIDGE * np.eye(len(means)), pull)
    slopes[0] -= slopes @ means
    return slopes


@dataclass(frozen=True)
class JointProposal:
    """A mixture of `peaks` with some `shares`."""

    peaks: Sequence[Peak]
    shares: Array

    def draw(
        self, frames: int, each: int, shared: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Points and subsets, in runs of `each` that have the first `shared` of u in common."""
        from scipy.special import ndtri

        strata = rng.random((frames, 2 + shared)).argsort(axis=0)  # a Latin hypercube
        uniforms = np.repeat((strata + rng.random(strata.shape)) / frames, each, axis=0)
        which = np.searchsorted(np.cumsum(self.shares)[:-1], uniforms[:, 0])
        points = np.empty((len(which), len(self.peaks[0].centre)))
        chosen = np.empty((len(which), len(self.peaks[0].parents)), bool)
        for index in np.unique(which):
            peak, own = self.peaks[index], which == index
            private = rng.standard_normal((own.sum(), points.shape[1] - shared))
            # The map is triangular, so the private normals leave the first coordinates alone.
            drawn = peak.unknowns.points(np.hstack([ndtri(uniforms[own, 1:]), private]))
            drawn[:, :shared] = np.repeat(drawn[::each, :shared], each, axis=0)
            points[own], chosen[own] = drawn, peak.subsets(drawn, rng)
        return points, chosen

    def _log_parts(self, points: Array, chosen: Array) -> Array:
        each = [peak.log_density(points, chosen) for peak in self.peaks]
        return np.array(each).T + np.log(self.shares)

    def log_density(self, points: Array, chosen: Array) -> Array:
        """Of each pair."""
        return log_sum_exp(self._log_parts(points, chosen))

    def log_marginal(self, points: Array) -> Array:
        """The log density of the points alone."""
        each = [peak.unknowns.log_density(points) for peak in self.peaks]
        return log_sum_exp(np.array(each).T + np.log(self.shares))

    def refitted(self, points: Array, chosen: Array, log_weights: Array) -> "JointProposal":
        """After one step of EM, in which a peak is not given up for being light so far."""
        parts = self._log_parts(points, chosen)
        owned = (parts + (log_weights - log_sum_exp(parts))[:, None]).T
        peaks = [p.refitted(points, chosen, own) for p, own in zip(self.peaks, owned, strict=True)]
        masses = normalised(log_sum_exp(owned))
        return JointProposal(peaks, (1 - _EVEN_SHARE) * masses + _EVEN_SHARE / len(peaks))
