"""The most probable subsets, which are listed and solved one by one.

Where the probability is spread thin, the best subsets may never have been drawn, and the weights of
those that were are mostly luck. So the heaviest are scored afresh, all at the same values of θ, and
the search climbs from the best of them by one term at a time.
"""

from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, normalised
from bayeslin.inference.subsets.chosen import keys_of
from bayeslin.inference.subsets.joint.density import JointDensity
from bayeslin.inference.subsets.joint.sampler import EACH, NOTHING, Draws, Sample, Sampler

LEADERS = 12
_SHORTLIST = 48
_POINTS = 32  # values of θ
_CLIMBERS = 3
_MOST_STEPS = 12


class Leader(NamedTuple):
    """One of a density's subsets, and the probability that the sample gives it."""

    density: JointDensity
    chosen: Array
    share: float


def find_leaders(sample: Sample) -> tuple[list[Leader], list[Array]]:
    """Those that seem most probable, and the best two of each density; and the weights left.

    Those are the sample's `weights`, with zero for each draw of a leader.
    """
    ranked = [_ranked(sampler, draws) for sampler, draws, _ in sample]
    least = np.sort(np.concatenate([scores for _, scores in ranked]))[-LEADERS:][0]
    leaders, others = [], []
    for (sampler, draws, weights), (subsets, scores) in zip(sample, ranked, strict=True):
        best = subsets[: max(2, np.sum(scores >= least))]
        matches = _keys(draws.chosen).reshape(weights.shape) == _keys(best)[:, None, None]
        for subset, own in zip(best, matches, strict=True):
            leaders.append(Leader(sampler.density, subset, float(weights[own].sum())))
        others.append(weights * ~matches.any(axis=0))
    return leaders, others


def _keys(chosen: Array) -> Array:
    """One value for each subset. The extra bit gives one to a candidate that has no options."""
    return keys_of(np.packbits(np.pad(chosen, [(0, 0), (0, 1)]), axis=1))


def _ranked(sampler: Sampler, draws: Draws) -> tuple[Array, Array]:
    """Some subsets, best first, with rough logs of prior times evidence."""
    points = draws.points[::EACH][-_POINTS:]
    log_proposal = sampler.proposal.log_marginal(points)
    _, first, which = np.unique(_keys(draws.chosen), return_index=True, return_inverse=True)
    heaviest = np.argsort(-np.bincount(which, normalised(draws.log_weights)), kind="stable")
    tried = np.vstack([sampler.summits, draws.chosen[first[heaviest[:_SHORTLIST]]]])
    subsets, scores, flips = tried[:0], np.zeros(0), np.eye(tried.shape[1], dtype=bool)
    for _ in range(_MOST_STEPS):
        tried = tried[np.unique(_keys(tried), return_index=True)[1]]
        tried = tried[np.isfinite(sampler.density.log_mass(tried))]
        new = tried[~np.isin(_keys(tried), _keys(subsets))]
        if not len(new):
            break
        values = sampler.scored(np.repeat(new, len(points), 0), np.tile(points, (len(new), 1)))[0]
        log_weights = np.maximum(values.reshape(len(new), -1) - log_proposal, NOTHING)
        scores = np.append(scores, log_sum_exp(log_weights))
        order = np.argsort(-scores, kind="stable")
        subsets, scores = np.vstack([subsets, new])[order], scores[order]
        tried = np.concatenate(subsets[:_CLIMBERS, None] ^ flips)
    return subsets, scores
