"""The posterior of a curve with a learned shape, as weighted draws of all its coefficients.

Only the shape and the noise's unknowns are sampled, about every peak that the search found.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayeslin.arrays import Array, normalised
from bayeslin.inference.conditionals.conditional import NOISE
from bayeslin.inference.conditionals.gaussians import Gaussians
from bayeslin.inference.posterior.component import Component
from bayeslin.inference.shapes.extending import extended, misses
from bayeslin.inference.shapes.folding import (
    Mirror,
    distinct_modes,
    folded,
    guesses,
    is_kept,
    local_covariances,
    mirrors_of,
)
from bayeslin.inference.shapes.guiding import Guided
from bayeslin.inference.shapes.joint import Drawn, Joint
from bayeslin.inference.shapes.line import Line
from bayeslin.inference.shapes.nodes import evenly
from bayeslin.inference.shapes.search import Peaks, costs_at, descended
from bayeslin.numerics.integration import Rule
from bayeslin.numerics.integration.incremental import Target, nearest, sample_incrementally
from bayeslin.numerics.integration.modes import Mode
from bayeslin.numerics.integration.sampler import Sample

MODE = "mode"  # in θ: the peak that each draw is nearest
_DRAWS = 4096  # along a line; a sample is thinned to twice as many
_EFFECTIVE = 2800  # draws that a sample is to be worth
_MOST_CELLS = 3e7  # draws times rows
_LONG = 500  # rows, from which half as many draws are made
_UNSEEN = 1e-12  # a weight that changes no answer
_MOST_ADAPTED = 16  # latent normals
_TRIES = 3


@dataclass(frozen=True)
class Solved:
    """A posterior as a `component`, with the points and draws at its nodes.

    `log_integral` is that of the likelihood, with the linear coefficients flat on orthonormal
    columns. `least_rss` is with the weights that were given, within any bounds, and with no prior.
    """

    joint: Joint
    component: Component
    sample: Sample
    drawn: Drawn
    log_integral: float
    least_rss: float


def solve(found: Guided, weighed: bool, persists: bool, rng: np.random.Generator) -> Solved:
    """The posterior. Its prior is normalised only if it is to be `weighed`.

    Unless it `persists`, it soon gives up on one that is hard to sample.
    """
    joint, guide, peaks = found.joint, found.joint.guide, found.peaks
    mirrors, line = mirrors_of(guide, peaks, rng), None
    for _ in range(_TRIES):
        modes = distinct_modes(guide, peaks, mirrors)
        if Line.suits(joint):
            line = Line.mapped(joint, modes, partial(is_kept, guide, mirrors))
        drawn = line.sample(_DRAWS, rng) if line else _sampled(found, modes, mirrors, persists, rng)
        # The draws may have come on a higher peak than the search did.
        z = drawn.points[evenly(normalised(drawn.log_weights), 8), : len(guide.others)]
        is_higher = costs_at(guide, z) < peaks.costs[0] - 1
        if not is_higher.any():
            break
        peaks = Peaks.joined([peaks, descended(guide, z[is_higher])])
    total = joint.prior.log_total(mirrors, rng) if weighed else 0.0
    drawn = replace(drawn, log_weights=drawn.log_weights - total)
    return _solved(joint, drawn, modes, peaks, (line or joint).drawn)


def _sampled(
    found: Guided,
    modes: list[Mode],
    mirrors: list[Mirror],
    persists: bool,
    rng: np.random.Generator,
) -> Sample:
    from scipy.linalg import block_diag

    joint, guide, of_noise = found.joint, found.joint.guide, found.of_noise
    size = len(guide.others)

    def log_density(points: Array, normals: Array) -> Array:
        z, heights = points[:, :size], np.full(len(points), -np.inf)
        is_within = ((guide.limits[0] <= z) & (z <= guide.limits[1])).all(axis=1)
        if len(own := np.flatnonzero(is_within & is_kept(guide, mirrors, z))):
            heights[own] = joint.log_density(points[own], normals[own])
        return heights

    def covariances(points: Array) -> Array:
        each = local_covariances(guide, points[:, :size], rng)
        return np.array([block_diag(own, of_noise.covariance) for own in each])

    # Where the likelihood depends on a few latent normals, they are adapted to as well.
    more = joint.latent if not joint.noise.is_gaussian and joint.latent <= _MOST_ADAPTED else 0

    def whole(each: list[Mode]) -> list[Mode]:
        rest = np.append(of_noise.point, np.zeros(more))
        others = of_noise.covariance, 0.7 * np.eye(more)
        return [
            Mode(np.append(m.point, rest), m.height, block_diag(m.covariance, *others))
            for m in each
        ]

    least = _EFFECTIVE if len(guide.roots) < _LONG else _EFFECTIVE // 2
    most = int(np.clip(_MOST_CELLS / len(guide.roots), 2**15, 2**17)) // (1 if persists else 4)
    target = Target(log_density, covariances, joint.latent)
    width = size + len(joint.of_noise)
    target = target.with_latent_axes(width) if more else target
    drawn = sample_incrementally(
        target, whole(modes), whole(guesses(guide, modes)), least, most, rng
    )
    points, normals = np.hsplit(drawn.points, [width])
    return replace(drawn, points=points, latent=normals if more else drawn.latent)


def beyond(
    smaller: Solved, joint: Joint, known: Peaks | None, rng: np.random.Generator
) -> Solved | None:
    """The posterior, from that of a candidate with fewer parts; or None unless the rest are faint.

    Some peaks may be `known` from a search.
    """
    other = smaller.joint.guide
    if other is not smaller.joint.given:
        guide = replace(
            joint.given, roots=other.roots, log_det=other.log_det, whitening=other.whitening
        )
        joint = replace(joint, guide=guide)
    joint, guide = replace(joint, of_noise=smaller.joint.of_noise), joint.guide
    if (drawn := extended(smaller.joint, smaller.sample, joint, rng)) is None:
        return None
    z, rest = np.hsplit(drawn.points, [len(guide.others)])
    starts = z[np.argsort(-drawn.log_weights)[:8]]
    peaks = descended(guide, np.vstack([starts, known.points[:8]]) if known else starts)
    mirrors = mirrors_of(guide, peaks, rng)
    drawn = replace(drawn, points=np.hstack([folded(guide, mirrors, z), rest]))
    modes = distinct_modes(guide, peaks, mirrors)
    if misses(joint, drawn, modes[0], joint.prior.log_total(mirrors, rng)):
        return None
    return _solved(joint, drawn, modes, peaks, joint.drawn)


def least_squares(joint: Joint, starts: Array) -> tuple[Array, float]:
    """The best z below some starts with the weights that were given, and its residual sum."""
    profile = joint.guide if joint.noise.is_white else joint.given
    best = descended(profile, starts, prior=False).points[:1]
    return best, float(profile.fits(best).rss[0])


def _solved(
    joint: Joint,
    found: Sample,
    modes: list[Mode],
    peaks: Peaks,
    draw: Callable[[Array, Array], Drawn],
) -> Solved:
    """The first node, of no weight to speak of, is the best fit."""
    profile, size = joint.given, len(joint.given.others)
    whole = Rule({"": found.points[:, :1].sum(axis=1)}, found.log_weights, found.accuracy)
    rule, kept = whole.thinned(2 * _DRAWS)
    kept, weights = kept[rule.weights > _UNSEEN], rule.weights[rule.weights > _UNSEEN]
    owners = nearest(modes, found.points[kept, :size])
    likeliest = int(np.bincount(owners, weights).argmax())
    top, least_rss = least_squares(joint, np.vstack([modes[likeliest].point, peaks.points[:2]]))
    if joint.guide is not profile or not np.allclose(top, modes[likeliest].point, 0, 0.5):
        top = descended(joint.guide, modes[likeliest].point[None], prior=False).points
    if len(profile.normals.unknowns) or not np.allclose(top, modes[likeliest].point, 0, 0.5):
        top = modes[likeliest].point
    points = np.vstack([np.append(top, weights @ found.points[kept, size:]), found.points[kept]])
    normals = np.vstack([np.zeros(joint.latent), found.latent[kept]])
    both = joint.drawn(points[:1], normals[:1]), draw(points[1:], normals[1:])
    drawn = Drawn(*map(np.concatenate, zip(*both, strict=True)))
    for _, angle in profile.shaping.polar:  # within half a turn of that of the best fit
        column = drawn.coefficients[:, profile.shaping.slots[angle]]
        column -= 2 * np.pi * np.rint((column - column[0]) / (2 * np.pi))
    theta = {**joint.theta(points), MODE: np.append(likeliest, owners).astype(float)}
    theta |= {NOISE: np.log(drawn.variances)} if profile.noise_sd is None else {}
    log_weights = np.log(np.append(_UNSEEN, weights))
    component = Component(
        Gaussians.exactly(drawn.coefficients, drawn.variances),
        Rule(theta, log_weights, rule.accuracy),
        joint.noise,
        [each for each in joint.of_noise if each.name in joint.noise.reported],
        spare=profile.dof - size if profile.noise_sd is None else np.inf,
    )
    nodes = Sample(points, normals, log_weights + whole.log_integral, rule.accuracy)
    return Solved(joint, component, nodes, drawn, whole.log_integral, least_rss)
