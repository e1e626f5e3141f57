"""Incremental mixture importance sampling (Raftery and Bao, 2010), for ridges and many peaks.

Each round draws about the points that have had too much weight, and about the moments of each
peak. All the draws so far are weighed against the mixture of every law that was drawn from.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array, Indices, normalised
from bayeslin.caching import cached_property
from bayeslin.numerics.integration.accuracy import Accuracy, ConvergenceError
from bayeslin.numerics.integration.modes import Mode
from bayeslin.numerics.integration.sampler import Normals, Sample, log_standard_normal
from bayeslin.numerics.integration.weights import effective_size, flattening

_DOF = 10.0  # of each law, which is a Student-t
_ROUND = 2048  # draws
_ADDED = 24  # laws about heavy points, in a round
_HEAVY = 6.0  # times the weight that each of the effective draws has
_FEWEST = 700  # effective draws that will do, once no more can be afforded


@dataclass(frozen=True)
class _Law:
    """So many draws from a Student-t about a `centre`."""

    centre: Array
    covariance: Array
    count: int

    @cached_property
    def _root(self) -> Array:
        sds = np.sqrt(self.covariance.diagonal())
        return (
            np.linalg.cholesky(self.covariance / np.outer(sds, sds) + 1e-13 * np.eye(len(sds)))
            * sds[:, None]
        )

    @cached_property
    def _inverse(self) -> Array:
        return np.linalg.inv(self._root).T

    def points(self, normals: Array) -> Array:
        """The first normal gives the χ²."""
        from scipy.special import chdtri, ndtr

        scales = np.sqrt(_DOF / chdtri(_DOF, ndtr(normals[:, :1])))
        return np.asarray(self.centre + scales * normals[:, 1:] @ self._root.T)

    def log_intensity(self, points: Array) -> Array:
        """The log of its density times its number of draws."""
        size, scores = len(self.centre), (points - self.centre) @ self._inverse
        constant = (
            math.lgamma((_DOF + size) / 2)
            - math.lgamma(_DOF / 2)
            - size / 2 * math.log(_DOF * math.pi)
        )
        constant += math.log(self.count) - np.log(self._root.diagonal()).sum()
        return np.asarray(
            constant - (_DOF + size) / 2 * np.log1p(np.einsum("nd,nd->n", scores, scores) / _DOF)
        )


def _log_intensity(laws: Sequence[_Law], points: Array) -> Array:
    found = np.empty(len(points))
    for start in range(0, len(points), 4096):
        each = np.array([law.log_intensity(points[start : start + 4096]) for law in laws])
        top = each.max(axis=0)
        found[start : start + 4096] = top + np.log(np.exp(each - top).sum(axis=0))
    return found


class Target(NamedTuple):
    """A `log_density` of points and `latent` normals, and its `covariances` about any points."""

    log_density: Callable[[Array, Array], Array]
    covariances: Callable[[Array], Array]
    latent: int

    def with_latent_axes(self, size: int) -> "Target":
        """The same, where points have the latent normals too, after so many axes of their own."""

        def log_density(points: Array, _: Array) -> Array:
            own, normals = np.hsplit(points, [size])
            return np.asarray(self.log_density(own, normals) + log_standard_normal(normals))

        def covariances(points: Array) -> Array:
            found = np.tile(np.eye(points.shape[1]) / 2, (len(points), 1, 1))
            found[:, :size, :size] = self.covariances(points[:, :size])
            return found

        return Target(log_density, covariances, 0)


def nearest(modes: Sequence[Mode], points: Array) -> Indices:
    """The peak that each point is most likely to be of."""
    if len(modes) == 1:
        return np.zeros(len(points), np.intp)
    laws = ((_Law(mode.point, mode.covariance, 1), mode.log_mass) for mode in modes)
    return np.argmax([law.log_intensity(points) + log_mass for law, log_mass in laws], axis=0)


def _shared(each: Sequence[tuple[Array, Array]], shares: Array, count: int) -> list[_Law]:
    """Laws with these centres and covariances, and about these shares of so many draws."""
    counts = np.diff(np.rint(np.cumsum(np.append(0, shares)) / shares.sum() * count)).astype(int)
    return [_Law(*own, number) for own, number in zip(each, counts.tolist(), strict=True) if number]


def _matched(
    modes: Sequence[Mode], owners: Indices, points: Array, weights: Array, count: int
) -> list[_Law]:
    """For each peak, the moments of its draws, as far as there are enough of those."""
    each, masses = [], np.bincount(owners, weights, len(modes))
    live = np.flatnonzero(masses > 1e-6)
    for index in live.tolist():
        own, shares = points[owners == index], weights[owners == index] / masses[index]
        trust = 1 / (1 + 2 * points.shape[1] * shares @ shares)
        mean = shares @ own
        gaps = own - mean
        covariance = trust * (gaps.T * shares @ gaps) + (1 - trust) * modes[index].covariance
        each.append((mean, 0.9 * covariance))
    return _shared(each, masses[live], count)


def sample_incrementally(
    target: Target,
    modes: Sequence[Mode],
    guesses: Sequence[Mode],
    least: int,
    most: int,
    rng: np.random.Generator,
) -> Sample:
    """A sample that is worth `least` independent draws, or as near as `most` evaluations come.

    The first are about the `modes`, and a few from each of some broad `guesses` at other mass.
    """
    size = len(modes[0].point)
    stream = Normals(1 + len(modes[0].point) + target.latent, rng)
    by_mass = normalised(np.array([mode.log_mass for mode in modes]) / 2)
    by_height = normalised(np.array([mode.height for mode in modes]) / 2)
    shares = (by_mass + by_height) / 2
    added = _shared([(m.point, m.covariance) for m in modes], shares, _ROUND // 2)
    added += _shared([(m.point, 6 * m.covariance) for m in modes], shares, _ROUND // 8)
    heights = np.array([guess.height for guess in guesses or modes])
    added += _shared(
        [(m.point, m.covariance) for m in guesses or modes],
        normalised(heights / 2),
        _ROUND * 3 // 8,
    )
    laws: list[_Law] = []
    points = np.empty((0, size))
    latent = np.empty((0, target.latent))
    owners = np.empty(0, np.intp)
    heights = intensity = np.empty(0)
    while True:
        normals, starts = stream(_ROUND), np.cumsum([law.count for law in added])[:-1]
        pieces = zip(added, np.split(normals[:, : 1 + size], starts), strict=True)
        new = np.vstack([law.points(own) for law, own in pieces])
        found = target.log_density(new, normals[:, 1 + size :])
        new, normals, found = (each[found > -np.inf] for each in (new, normals, found))
        intensity = np.logaddexp(intensity, _log_intensity(added, points))
        laws += added
        intensity = np.append(intensity, _log_intensity(laws, new))
        points = np.vstack([points, new])
        latent = np.vstack([latent, normals[:, 1 + size :]])
        heights = np.append(heights, found)
        owners = np.append(owners, nearest(modes, new))
        if not len(heights):
            raise ConvergenceError("Sampling did not converge.")
        logs, spent = heights - intensity, sum(law.count for law in laws)
        weights = normalised(logs)
        effective = effective_size(weights)
        heavy = np.flatnonzero(weights > _HEAVY / np.clip(effective, least, 2 * least))
        if (effective > least and not len(heavy)) or spent >= most:
            break
        heavy = heavy[np.argsort(-weights[heavy])[: 8 * _ADDED]]
        if len(heavy) > _ADDED:
            heavy = rng.choice(heavy, _ADDED, replace=False, p=normalised(np.log(weights[heavy])))
        count = min(64 * len(heavy), _ROUND * 3 // 4)
        added = _matched(
            modes,
            owners,
            points,
            normalised(logs * flattening(logs, 10 * size + 10)),
            _ROUND - count,
        )
        if len(heavy):
            each = list(zip(points[heavy], target.covariances(points[heavy]), strict=True))
            added += _shared(each, np.ones(len(heavy)), count)
        kept = logs > logs.max() - 25  # the rest can only lose weight
        points, latent, owners, heights, intensity = (
            each[kept] for each in (points, latent, owners, heights, intensity)
        )
    if effective < _FEWEST or weights.max() > 0.01:
        raise ConvergenceError("Sampling did not converge.")
    error = math.sqrt(max(1 / effective - 1 / spent, 0))
    return Sample(
        points,
        latent,
        logs,
        Accuracy("importance sampling", error, effective**-0.5, spent, effective),
    )
