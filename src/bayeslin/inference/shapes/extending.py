"""A candidate that has one part more than another, and that the data have no clear use for.

Its posterior is too spread out for a search to map, and is close to the smaller one's times the
prior of the new part. Draws from those two are weighted by the ratio of the likelihoods. If the
part is a real one, the weights are very uneven, and it is left to the search.
"""

import math
from collections import defaultdict

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, normalised
from bayeslin.inference.shapes.joint import Joint
from bayeslin.inference.shapes.prior import tabulated
from bayeslin.inference.shapes.profile import Profile
from bayeslin.numerics.integration import Accuracy
from bayeslin.numerics.integration.modes import Mode
from bayeslin.numerics.integration.sampler import Normals, Sample
from bayeslin.numerics.integration.weights import effective_size

_FIRST, _MOST = 4096, 2**17  # draws
_ENOUGH = 500  # effective ones
_FEWEST = 100  # and for a candidate that is less probable than the smaller one
_CLEAR = 20.0  # a gain in log likelihood that only a real part has


def _by_kind(profile: Profile) -> dict[str, list[int]]:
    """The axes of each kind of unknown, such as a peak's centre."""
    found = defaultdict(list)
    for axis, own in enumerate(profile.unknowns):
        found[own.name.rstrip("0123456789]")].append(axis)
    return found


def shared_axes(smaller: Profile, larger: Profile) -> list[tuple[int, int]] | None:
    """Each of the smaller's axes with the larger's, if that adds only parts with plain priors."""
    is_larger = len(larger.others) > len(smaller.others)
    if not is_larger or not np.array_equal(smaller.ordinary, larger.ordinary):
        return None
    ours, theirs = _by_kind(smaller), _by_kind(larger)
    pairs = [pair for kind in ours for pair in zip(ours[kind], theirs[kind], strict=False)]
    if len(pairs) < len(smaller.others) or not all(own.log_prior for own in larger.unknowns):
        return None
    is_alike = all((smaller.limits[:, a] == larger.limits[:, b]).all() for a, b in pairs)
    return pairs if is_alike else None


def extended(
    smaller: Joint, known: Sample, larger: Joint, rng: np.random.Generator
) -> Sample | None:
    """Weighted points for the larger, from those that are `known` of the smaller."""
    from scipy.special import ndtr

    own, theirs = np.array(shared_axes(smaller.given, larger.given), np.intp).reshape(-1, 2).T
    size = len(larger.given.others)
    new = np.setdiff1d(np.arange(len(larger.given.others)), theirs)
    laws = [tabulated(larger.given, axis) for axis in new.tolist()]
    before = smaller.log_density(known.points, known.latent) - _log_prior(smaller, known.points)
    pieces: list[tuple[Array, Array, Array]] = []
    while (count := sum(len(piece[2]) for piece in pieces)) < _MOST:
        count = max(count, _FIRST)
        nodes = rng.choice(len(before), count, p=normalised(known.log_weights))
        added = np.empty((count, size + len(larger.of_noise)))
        added[:, theirs] = known.points[nodes][:, own]
        added[:, size:] = known.points[nodes, len(own) :]
        even = ndtr(Normals(len(new), rng)(count))
        for axis, shares, (grid, below, _) in zip(new, even.T, laws, strict=True):
            added[:, axis] = np.interp(shares, below, grid)
        normals = rng.standard_normal((count, larger.latent))
        normals[:, : smaller.latent] = known.latent[nodes]
        after = larger.log_density(added, normals) - _log_prior(larger, added)
        pieces.append((added, normals, np.fmax(after - before[nodes], -np.inf)))
        logs = np.concatenate([piece[2] for piece in pieces])
        # Less what the further flat coefficients bring, these are the gains in likelihood.
        gains, effective = logs - np.median(logs), effective_size(normalised(logs))
        if (
            effective > _ENOUGH
            or gains.max() > _CLEAR
            or effective * _MOST < _FEWEST / 4 * len(logs)
        ):
            break
    is_minor = log_sum_exp(gains) - math.log(len(logs)) < math.log(smaller.given.count) / 2 + 0.5
    if not effective > (_FEWEST if is_minor else _ENOUGH):
        return None
    error = math.hypot(
        known.accuracy.log_evidence_error, math.sqrt(1 / effective - 1 / len(logs) + 1e-12)
    )
    points, normals, _ = map(np.concatenate, zip(*pieces, strict=True))
    return Sample(
        points,
        normals,
        logs - math.log(len(logs)) + log_sum_exp(known.log_weights),
        Accuracy("importance sampling", error, effective**-0.5, len(logs), effective),
    )


def is_clear(smaller: Profile, before: float, after: Array) -> bool:
    """Whether only a real part could take the residual sum from one value to another."""
    return bool(
        smaller.neg_log_likelihood(np.array([before])) - smaller.neg_log_likelihood(after) > _CLEAR
    )


def misses(joint: Joint, drawn: Sample, mode: Mode, log_total: float) -> bool:
    """Whether a peak that matters is so narrow that the draws have passed it by."""
    size, weights = len(mode.point), normalised(drawn.log_weights)
    gaps = drawn.points[:, :size] - mode.point
    within = np.vecdot(gaps, np.linalg.solve(mode.covariance, gaps.T).T) < 2 * size + 4
    top = np.append(mode.point, weights @ drawn.points[:, size:])[None]
    mass = joint.log_density(top, np.zeros((1, joint.latent)))[0] - log_total
    mass += np.linalg.slogdet(2 * np.pi * mode.covariance)[1] / 2 - log_sum_exp(drawn.log_weights)
    if joint.of_noise:
        mass += np.sum(np.log(math.sqrt(2 * np.pi) * drawn.points[:, size:].std(axis=0)))
    return bool(within.sum() < 3 and mass > math.log(0.07))


def _log_prior(joint: Joint, points: Array) -> Array:
    """The log prior of the shape, which the draws already follow."""
    profile, z = joint.given, points[:, : len(joint.given.others)]
    values = np.zeros((len(z), len(profile.shaping.unknowns)))
    values[:, profile.others] = profile.theta(z)
    return joint.prior.log_density(z, values)
