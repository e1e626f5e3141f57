"""The distinct peaks of a shape. Signs and orders that give one curve are folded into one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.inference.shapes.profile import Profile
from bayeslin.inference.shapes.search import Peaks, costs_at, descended, in_one_column, linearised
from bayeslin.numerics.integration.modes import Mode

DEPTH = 12.0  # a peak whose cost is this far above the best is left out
_MOST_MODES = 256
_BLURS = (0.04, 0.15)  # in z
_NEARBY = 12  # points for three that are sound; two steps side by side may fall in one gap


@dataclass(frozen=True)
class Mirror:
    """θ[`order`]·`signs` gives the same curves as θ. The side kept has θ·`normal` ≥ 0."""

    order: Indices
    signs: Array
    normal: Array

    def image(self, theta: Array) -> Array:
        """The θ on the other side that give the same curves."""
        return theta[..., self.order] * self.signs


def _trials(profile: Profile, theta: Array, sds: Array) -> Iterator[Mirror]:
    """One or two changes of sign, and exchanges of the unknowns of two columns."""
    size = len(theta)
    axes, same = np.eye(size), np.arange(size)
    for flipped in (*combinations(range(size), 1), *combinations(range(size), 2)):
        sure = max(flipped, key=lambda axis: abs(theta[axis]) / sds[axis])
        yield Mirror(same, 1 - 2 * axes[list(flipped)].sum(axis=0), axes[sure])
    reads = np.unique([*(axes > 0), *profile.form.reads[:, profile.others]], axis=0)[::-1]
    for one, other in combinations(reads, 2):
        first, second = np.flatnonzero(one & ~other), np.flatnonzero(other & ~one)
        if len(first) == len(second) > 0 and not in_one_column(profile, first[0], second[0]):
            order = same.copy()
            order[first], order[second] = second, first
            gaps = np.abs(np.abs(theta[first]) - np.abs(theta[second]))
            apart = gaps / np.hypot(sds[first], sds[second])
            # Parts are ordered by their first unknown, unless another tells them apart far better.
            is_unclear = apart[0] < 6 and profile.unknowns[first[0]].places is None
            lead = int(apart.argmax()) if is_unclear else 0
            yield Mirror(order, np.ones(size), axes[second[lead]] - axes[first[lead]])


def mirrors_of(profile: Profile, peaks: Peaks, rng: np.random.Generator) -> list[Mirror]:
    """The mirrors that leave the cost alone at a few points about the best peak, within bounds."""
    best = peaks.points[0]
    sds = np.minimum(peaks.precisions[0].diagonal() ** -0.5, 0.3)
    points = np.clip(best + sds * rng.normal(size=(_NEARBY, len(best))), *profile.limits)
    points = np.vstack([points[costs_at(profile, points) < np.inf], best])[:3]
    fits = profile.fits(points)
    found = []
    for mirror in _trials(profile, profile.theta(best), sds * np.cosh(best) * profile.units):
        images = profile.fits(profile.coordinates(mirror.image(profile.theta(points))))
        gaps = np.sum((images.residuals - fits.residuals) ** 2, axis=1)
        is_same = (gaps < 1e-12 * fits.rss + 1e6 * profile.floor) & (images.rss < np.inf)
        if is_same.all() and np.allclose(
            profile.surprises(fits.values), profile.surprises(images.values)
        ):
            found.append(mirror)
    return found


def orbit_size(mirrors: list[Mirror], size: int) -> int:
    """How many points give each curve."""
    seen: set[tuple[float, ...]] = set()
    new = {tuple(np.arange(1.0, size + 1).tolist())}
    while new:
        seen |= new
        points = np.array(list(new))
        new = {tuple(each) for mirror in mirrors for each in mirror.image(points).tolist()} - seen
    return len(seen)


def is_kept(profile: Profile, mirrors: list[Mirror], z: Array) -> Array:
    """Which points are on the side of every mirror that is kept."""
    normals = np.array([mirror.normal for mirror in mirrors]).reshape(len(mirrors), z.shape[1])
    return (profile.theta(z) @ normals.T >= 0).all(axis=1)


def folded(profile: Profile, mirrors: list[Mirror], z: Array) -> Array:
    """Each point, or its image on the kept side of the mirrors."""
    theta = profile.theta(z)
    for mirror in mirrors * z.shape[1]:
        theta = np.where((theta @ mirror.normal < 0)[:, None], mirror.image(theta), theta)
    return np.clip(profile.coordinates(theta), *profile.limits)


def distinct_modes(profile: Profile, peaks: Peaks, mirrors: list[Mirror]) -> list[Mode]:
    """One for each peak that matters, and that a ridge does not join to a better one.

    Of aliases, and of those that differ only in signs, the gentlest and most positive is kept.
    """
    peaks = peaks.chosen(np.flatnonzero(peaks.costs < peaks.costs[0] + DEPTH))
    if mirrors:
        peaks = descended(profile, folded(profile, mirrors, peaks.points))
    fits = profile.fits(peaks.points)
    variance = float(profile.variance(fits.rss[:1])[0])
    sizes = np.sum(np.abs(peaks.points), axis=1) + 1e3 * profile.roughness(fits.values)
    is_negative = fits.values < 0
    sizes += 1e-3 * is_negative.sum(axis=1) + 10 * is_negative[:, profile.form.linear].sum(axis=1)
    left = np.flatnonzero(is_kept(profile, mirrors, peaks.points))
    chosen: list[int] = []
    while len(left) and len(chosen) < _MOST_MODES:
        gaps = np.sum((fits.residuals[left] - fits.residuals[left[0]]) ** 2, axis=1)
        is_alike = gaps < 0.05 * variance
        if not any(own.cycles for own in profile.unknowns):
            moves = np.abs(peaks.points[left]) - np.abs(peaks.points[left[0]])
            is_alike &= np.abs(moves).max(axis=1, initial=0) < 0.2
        alike, left = left[is_alike], left[~is_alike]
        best = alike[np.argmin(sizes[alike] + 10 * peaks.costs[alike])]
        if not chosen or _stands_apart(profile, peaks, best, chosen):
            chosen.append(best)
    return [
        Mode(peaks.points[i], -peaks.costs[i], covariance_from(peaks.precisions[i])) for i in chosen
    ]


def _stands_apart(profile: Profile, peaks: Peaks, index: int, better: list[int]) -> bool:
    """Whether the cost rises on the way to the nearest better peak."""
    gaps = peaks.points[better] - peaks.points[index]
    gap = gaps[np.argmin(np.vecdot(gaps @ peaks.precisions[index], gaps))]
    line = peaks.points[index] + np.linspace(0, 1, 18)[1:-1, None] ** 2 * gap
    return bool(costs_at(profile, line).max() > peaks.costs[index] + 0.1)


def local_covariances(profile: Profile, z: Array, rng: np.random.Generator) -> list[Array]:
    """The Gauss-Newton covariance at each z.

    How far a ridge runs straight is not known, so its length is cut at random.
    """
    lengths = 10 ** rng.uniform(-1.3, 0, len(z))
    return [
        covariance_from(*pair)
        for pair in zip(linearised(profile, z, True)[2], lengths, strict=True)
    ]


def guesses(profile: Profile, modes: list[Mode]) -> list[Mode]:
    """Where there may be mass that the peaks' curvatures do not show.

    Two columns that run together make the tip of a wedge, so each peak is blurred. A faint part
    may be anywhere, so the best peak has each column's unknowns in turn spread over their ranges.
    """
    mode, identity = modes[0], np.eye(len(modes[0].point))
    found = [
        replace(m, covariance=m.covariance + blur**2 * identity) for m in modes for blur in _BLURS
    ]
    low, high = np.clip(profile.limits, mode.point - 4, mode.point + 4)
    for loose in np.unique(profile.form.reads[:, profile.others], axis=0):
        if not loose.any():
            continue
        uniform = np.diag(loose * (high - low) ** 2 / 12)
        covariance = mode.covariance * np.outer(~loose, ~loose) + uniform
        found.append(Mode(np.where(loose, (low + high) / 2, mode.point), mode.height, covariance))
    return found


def covariance_from(precision: Array, most: float = 1.0) -> Array:
    """The inverse of a precision in z, with its sds held to about `most`."""
    precision = precision + np.eye(len(precision)) / most**2
    scales = np.outer(*[precision.diagonal() ** -0.5] * 2)
    values, vectors = np.linalg.eigh(precision * scales)
    return vectors / np.maximum(values, 1e-12) @ vectors.T * scales
