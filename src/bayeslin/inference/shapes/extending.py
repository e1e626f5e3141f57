"""A candidate that has one part more than another, and that the data have no clear use for.

Its posterior is too spread out for a search to map, and is close to the smaller one's times the
prior of the new part. Draws from those two are weighted by the ratio of the likelihoods. If the
part is a real one, the weights are very uneven, and it is left to the search.

Noise alone favours a few frequencies greatly, and the more rows there are, the narrower those are.
So a new frequency is drawn more often where the periodogram is high, and weighted back.
"""

import math
from collections import defaultdict
from itertools import combinations

import numpy as np

from bayeslin.arrays import TINY, Array, Indices, log_sum_exp, normalised
from bayeslin.inference.shapes.cycles import log_gains
from bayeslin.inference.shapes.joint import Joint
from bayeslin.inference.shapes.nodes import evenly
from bayeslin.inference.shapes.prior import tabulated
from bayeslin.inference.shapes.profile import Profile
from bayeslin.inference.shapes.search import costs_at
from bayeslin.numerics.integration import Accuracy
from bayeslin.numerics.integration.modes import Mode
from bayeslin.numerics.integration.sampler import Normals, Sample
from bayeslin.numerics.integration.weights import effective_size

_FIRST, _MOST = 4096, 2**17  # draws
_ENOUGH = 500  # effective ones
_FEWEST = 100  # and for a candidate that is less probable than the smaller one
_CLEAR = 20.0  # a gain in log likelihood that only a real part has
_UNDRAWN = 0.07  # the measured error in the log evidence, from like parts that share one feature
_GUIDES = 4  # draws of the other parts, whose residuals' periodograms guide a frequency
_UNGUIDED = 0.2  # the share of its draws that follow the prior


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
    ends = (np.hstack([smaller.limits[:, ours[k]], larger.limits[:, theirs[k]]]) for k in ours)
    return None if any(np.ptp(each, axis=1).any() for each in ends) else pairs


def _arrangements(smaller: Profile, larger: Profile) -> list[list[Indices]]:
    """For each term that gains parts, every way to find the smaller's axes among the larger's.

    The first way of each is that of `shared_axes`.
    """
    ours, theirs = _by_kind(smaller), _by_kind(larger)
    terms, usual = defaultdict(list), np.empty(len(smaller.others), np.intp)
    for kind, axes in ours.items():
        usual[axes] = theirs[kind][: len(axes)]
        if len(axes) < len(theirs[kind]):
            terms[kind.rpartition("[")[0]].append(kind)
    found = []
    for kinds in terms.values():
        ways = []
        for parts in combinations(range(len(theirs[kinds[0]])), len(ours[kinds[0]])):
            ways.append(usual.copy())
            for kind in kinds:
                ways[-1][ours[kind]] = np.take(theirs[kind], parts)
        found.append(ways)
    return found


def _log_orders(smaller: Joint, larger: Profile, z: Array) -> Array:
    """The log of how many orders of its like parts each draw stands for.

    The draws put the new parts last. Beside a real part, they never reach the orders in which that
    one is last, so each stands for those too; among faint parts they reach every order. So the
    orders share each point, as the parts that they put first fit the data.
    """
    found, profile = np.zeros(len(z)), smaller.condensed or smaller.guide
    for ways in _arrangements(smaller.given, larger):
        logs = -np.column_stack([costs_at(profile, z[:, axes]) for axes in ways])
        found += math.log(len(ways)) + logs[:, 0] - log_sum_exp(logs)
    return found


class _Proposal:
    """For one new unknown: its prior, in cells that are each drawn `lifts` times as often."""

    def __init__(self, profile: Profile, axis: int, points: Array) -> None:
        self.grid, self.below, _ = tabulated(profile, axis)
        self.edges, self.lifts = np.array([0.0, 1.0]), np.ones(1)
        if not profile.unknowns[axis].cycles:
            return
        scans = [scan for point in points if (scan := log_gains(profile, point, axis))]
        if not scans:
            return
        z = scans[0][0]
        self.edges = np.concatenate(
            [[0], np.interp((z[1:] + z[:-1]) / 2, self.grid, self.below), [1]]
        )
        ratios = np.exp([np.interp(z, grid, logs - logs.max()) for grid, logs in scans]) + TINY
        ratios /= (ratios @ np.diff(self.edges))[:, None]
        self.lifts = _UNGUIDED + (1 - _UNGUIDED) * ratios.mean(axis=0)

    def draws(self, uniforms: Array) -> tuple[Array, Array]:
        """Values of z, and the log of their density over the prior's."""
        drawn_below = np.append(0, np.cumsum(self.lifts * np.diff(self.edges)))
        cells = np.searchsorted(drawn_below[1:-1], uniforms)
        shares = np.interp(uniforms, drawn_below, self.edges)
        return np.interp(shares, self.below, self.grid), np.log(self.lifts[cells])


def extended(
    smaller: Joint, known: Sample, larger: Joint, rng: np.random.Generator
) -> Sample | None:
    """Weighted points for the larger, from those that are `known` of the smaller."""
    from scipy.special import ndtr

    own, theirs = np.array(shared_axes(smaller.given, larger.given), np.intp).reshape(-1, 2).T
    size = len(larger.given.others)
    new = np.setdiff1d(np.arange(len(larger.given.others)), theirs)
    guides = np.tile(larger.given.limits.mean(axis=0), (_GUIDES, 1))
    guides[:, theirs] = known.points[evenly(normalised(known.log_weights), _GUIDES)][:, own]
    proposals = [_Proposal(larger.guide, axis, guides) for axis in new.tolist()]
    before = smaller.log_density(known.points, known.latent) - _log_prior(smaller, known.points)
    pieces: list[tuple[Array, ...]] = []
    while (count := sum(len(piece[2]) for piece in pieces)) < _MOST:
        count = max(count, _FIRST)
        nodes = rng.choice(len(before), count, p=normalised(known.log_weights))
        added = np.empty((count, size + len(larger.of_noise)))
        added[:, theirs] = known.points[nodes][:, own]
        added[:, size:] = known.points[nodes, len(own) :]
        even = ndtr(Normals(len(new), rng)(count))
        log_lifts = np.zeros(count)
        for axis, uniforms, proposal in zip(new, even.T, proposals, strict=True):
            added[:, axis], log_lift = proposal.draws(uniforms)
            log_lifts += log_lift
        normals = rng.standard_normal((count, larger.latent))
        normals[:, : smaller.latent] = known.latent[nodes]
        after = larger.log_density(added, normals) - _log_prior(larger, added)
        orders = _log_orders(smaller, larger.given, added[:, :size])
        pieces.append((added, normals, after - before[nodes], log_lifts, orders))
        points, normals, ratios, log_lifts, orders = map(np.concatenate, zip(*pieces, strict=True))
        ratios, logs = np.fmax([ratios, ratios - log_lifts + orders], -np.inf)
        # Less what the further flat coefficients bring, these are the gains in likelihood.
        usual = np.quantile(ratios, 0.5, weights=np.exp(-log_lifts), method="inverted_cdf")
        gains, effective = ratios - usual, effective_size(normalised(logs))
        if gains.max() > _CLEAR:
            return None
        if effective > _ENOUGH or effective * _MOST < _FEWEST / 4 * len(logs):
            break
    log_mean_gain = log_sum_exp(logs - usual) - math.log(len(logs))
    is_minor = log_mean_gain < math.log(smaller.given.count) / 2 + 0.5
    if not effective > (_FEWEST if is_minor else _ENOUGH):
        return None
    error = math.hypot(
        known.accuracy.log_evidence_error,
        math.sqrt(1 / effective - 1 / len(logs) + 1e-12),
        _UNDRAWN if _arrangements(smaller.given, larger.given) else 0,
    )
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


def can_spare(smaller: Profile, larger: Profile, point: Array) -> bool:
    """Whether some of the larger's parts at a point do nearly as well as all of them."""
    ways = [axes for term in _arrangements(smaller, larger) for axes in term]
    before = smaller.fits(point[np.array(ways)]).rss.min()
    return not is_clear(smaller, before, larger.fits(point[None]).rss)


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
