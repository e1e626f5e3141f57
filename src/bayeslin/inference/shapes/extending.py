"""A candidate that has one part more than another, and that the data have no clear use for.

Its posterior is too spread out for a search to map, and is close to the smaller one's times the
prior of the new part. Draws from those two are weighted by the ratio of the likelihoods. If the
part is a real one, the weights are very uneven, and it is left to the search.
"""

import math
from collections import defaultdict

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, normalised
from bayeslin.inference.shapes.prior import tabulated
from bayeslin.inference.shapes.profile import Profile
from bayeslin.numerics.integration import Accuracy, Rule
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
    if not np.array_equal(smaller.ordinary, larger.ordinary) or len(smaller.others) >= len(
        larger.others
    ):
        return None
    ours, theirs = _by_kind(smaller), _by_kind(larger)
    pairs = [pair for kind in ours for pair in zip(ours[kind], theirs[kind], strict=False)]
    if len(pairs) < len(smaller.others) or not all(own.log_prior for own in larger.unknowns):
        return None
    is_alike = all((smaller.limits[:, a] == larger.limits[:, b]).all() for a, b in pairs)
    return pairs if is_alike else None


def extended(
    smaller: Profile, rule: Rule, z: Array, rss: Array, larger: Profile, rng: np.random.Generator
) -> tuple[Array, Array, Accuracy] | None:
    """Points for the larger, the log of each one's share of the ratio of the integrals, and errors.

    The smaller's sample has this `rule`, points and residual sums.
    """
    from scipy.stats import qmc

    own, theirs = np.array(shared_axes(smaller, larger), np.intp).reshape(-1, 2).T
    new = np.setdiff1d(np.arange(len(larger.others)), theirs)
    laws = [tabulated(larger, axis) for axis in new.tolist()]
    even, points, logs = (
        qmc.Sobol(len(new), rng=rng),
        np.empty((0, len(larger.others))),
        np.empty(0),
    )
    while len(logs) < _MOST:
        count = max(len(logs), _FIRST)
        nodes, added = rng.choice(len(z), count, p=rule.weights), np.empty((count, points.shape[1]))
        added[:, theirs] = z[nodes][:, own]
        for axis, shares, (grid, below, _) in zip(new, even.random(count).T, laws, strict=True):
            added[:, axis] = np.interp(shares, below, grid)
        found = np.concatenate([larger.fits(added[run])[0].rss for run in larger.runs(count)])
        ratios = smaller.misfit(rss[nodes]) - larger.misfit(found)
        points, logs = np.vstack([points, added]), np.append(logs, ratios)
        size = effective_size(normalised(logs))
        gains = smaller.misfit(rss[nodes]) - smaller.misfit(found)
        if size > _ENOUGH or gains.max() > _CLEAR or size * _MOST / len(logs) < _FEWEST / 4:
            break
    is_minor = log_sum_exp(gains) - math.log(count) < math.log(smaller.count) / 2 + 1
    if size < (_FEWEST if is_minor else _ENOUGH):
        return None
    error = math.hypot(
        rule.accuracy.log_evidence_error, math.sqrt(1 / size - 1 / len(logs) + 1e-12)
    )
    accuracy = Accuracy("importance sampling", error, size**-0.5, len(logs), size)
    return points, logs - math.log(len(logs)), accuracy
