"""The posterior that a sample of subsets with θ gives: one node for each frame."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from bayeslin.arrays import Array, normalised
from bayeslin.inference.posterior.component import Component
from bayeslin.inference.subsets.joint.density import JointDensity
from bayeslin.inference.subsets.joint.sampler import Draws
from bayeslin.model.priors.covariance import reported
from bayeslin.numerics.integration import Rule, Theta
from bayeslin.numerics.integration.hyperparameter import taken, theta_at
from bayeslin.numerics.integration.weights import resampled
from bayeslin.parallel import serial_blas

MOST_NODES = 2048
_EDF_NODES = 128
_STEP = 1e-3  # in log g
_TILTS = 4
_RARE_SHARE = 0.25  # the most nodes that go to rare states of the terms, over those that do not
_RAREST = 1e-6


def nodes_of(draws: Draws, weights: Array, rng: np.random.Generator) -> tuple[Draws, Array]:
    """One draw from each frame, for `weights` of shape (frames, draws in each); and their weights.

    A term that is seldom in, or seldom out, is given more than its share of the nodes in that
    state. Then the weights are tilted, so that the terms and θ keep the means of all the draws.
    """
    every = weights.ravel() / weights.sum()
    inclusion = every @ draws.chosen
    chances = np.maximum(np.where(draws.chosen, inclusion, 1 - inclusion), _RAREST)
    least = _RARE_SHARE / max(len(inclusion), 10)
    boosts = 1 + np.maximum(least / chances - 1, 0).sum(axis=1)
    totals = np.cumsum((every * boosts).reshape(weights.shape), axis=1)
    frames, shares = resampled(totals[:, -1], MOST_NODES, rng.random())
    marks = rng.random((len(frames), 1)) * totals[frames, -1:]
    picked = frames * weights.shape[1] + np.sum(totals[frames, :-1] < marks, axis=1)
    shares = normalised(np.log(shares / boosts[picked]))

    features = np.column_stack([draws.chosen, draws.points])
    features -= every @ features
    features = features[picked] / np.sqrt(every @ features**2 + 1e-12)
    log_weights, ridge = np.log(shares), shares @ shares * np.eye(features.shape[1])
    for _ in range(_TILTS):  # Newton's method, held back where few nodes bear on a mean
        shares = normalised(log_weights)
        gaps = features - shares @ features
        step = np.linalg.solve(gaps.T * shares @ gaps + 100 * ridge, shares @ features)
        log_weights -= np.clip(gaps @ step, -0.5, 0.5)
    return Draws(*(each[picked] for each in draws)), normalised(log_weights)


def components(
    density: JointDensity, nodes: Draws, weights: Array, like: Component
) -> Iterator[tuple[Component, float]]:
    """The posterior at some nodes, which reports what one subset's own posterior does."""
    theta = dict(theta_at(density.unknowns, nodes.points)[0])
    for covariance in density.prior.covariances:
        theta |= covariance.derived(theta)
    # Where nothing is shrunk, the prior's own scale has no meaning.
    idle = (nodes.shrunk == 0) & any(
        density.block and each.name == density.block.name for each in like.hyperparameters
    )
    for own, lacks in ((~idle, None), (idle, density.block and density.block.name)):
        if own.any():
            chosen, values, shares = nodes.chosen[own], taken(theta, own), weights[own]
            with serial_blas():
                conditional = density.conditional(chosen, values)
            kept = {name: each for name, each in values.items() if name != lacks}
            component = replace(
                like,
                conditional=conditional,
                rule=Rule(kept or {"node": np.zeros(len(shares))}, np.log(shares)),
                hyperparameters=[each for each in like.hyperparameters if each.name != lacks],
                find_edf=partial(_edf, density, chosen, values, shares / shares.sum()),
                recipe=None,
                ranks={name: rank for name, rank in like.ranks.items() if name != lacks},
            )
            yield component, float(shares.sum())


def _edf(density: JointDensity, chosen: Array, theta: Theta, weights: Array) -> dict[str, float]:
    """Each block's slope of log det Cov(y), on nodes that are spread evenly along its scale."""
    found = {}
    for block in (b for b in (*density.prior.blocks, *density.prior.grouped) if b.name in theta):
        order = np.argsort(theta[block.name])
        kept, shares = resampled(weights[order], _EDF_NODES)
        own, subsets = taken(theta, order[kept]), chosen[order[kept]]
        with serial_blas():
            below, above = (
                density.log_det(subsets, {**own, block.name: own[block.name] + step})
                for step in (-_STEP, _STEP)
            )
        name = (reported(block.covariance.effects)[0] if block.covariance else block).name
        free = block.penalty.free if block.penalty else 0
        found[name] = float(shares @ (below - above)) / _STEP + free
    return found
