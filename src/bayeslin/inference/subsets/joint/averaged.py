"""The posterior over the subsets that are not solved one by one: a node for each frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayeslin.arrays import Array, normalised
from bayeslin.inference.posterior.component import Component
from bayeslin.inference.subsets.joint.density import JointDensity
from bayeslin.inference.subsets.joint.sampler import Draws, Sample
from bayeslin.model.priors.covariance import reported
from bayeslin.model.priors.forms import G_PRIOR
from bayeslin.numerics.integration import Rule, Theta
from bayeslin.numerics.integration.hyperparameter import taken, theta_at
from bayeslin.numerics.integration.weights import resampled
from bayeslin.parallel import serial_blas

_UNSEEN = 1e-6  # a density less probable than this is left out of the average
_MOST_NODES = 2048
_EDF_NODES = 128
_STEP = 1e-3  # in log g
_TILTS = 4
_RARE_SHARE = 0.25  # the most nodes that go to rare states of the terms, over those that do not
_RAREST = 1e-6


@dataclass(frozen=True)
class Nodes:
    """Some of a density's draws, each with a θ of its own, and their probabilities."""

    density: JointDensity
    draws: Draws
    weights: Array

    def components(self, pattern: Component) -> Iterator[tuple[Component, float]]:
        """Their posterior, which reports the scales that one subset's own posterior does.

        Nodes of different subsets cannot show whether a variance exists. The leaders' do.
        """
        block, shrinks = self.density.block, self.draws.shrunk > 0
        # Where nothing is shrunk, the prior's own scale has no meaning.
        for own, lacking in ((shrinks, None), (~shrinks, block.name if block else None)):
            if own.any():
                yield self._component(own, pattern, lacking), float(self.weights[own].sum())

    def _component(self, own: Array, pattern: Component, lacking: str | None) -> Component:
        density, chosen, weights = self.density, self.draws.chosen[own], self.weights[own]
        theta = dict(theta_at(density.unknowns, self.draws.points[own])[0])
        for covariance in density.prior.covariances:
            theta |= covariance.derived(theta)
        with serial_blas():
            conditional = density.conditional(chosen, theta)
        return replace(
            pattern,
            conditional=conditional,
            rule=Rule(
                {name: each for name, each in theta.items() if name != lacking}, np.log(weights)
            ),
            hyperparameters=[each for each in pattern.hyperparameters if each.name != lacking],
            find_edf=partial(_edf, density, chosen, theta, weights / weights.sum()),
            recipe=None,
            ranks={},
        )


def nodes_of(sample: Sample, weights: Sequence[Array], rng: np.random.Generator) -> list[Nodes]:
    """Those of each density that matters, under some `weights` in place of the sample's."""
    found = []
    for sampler, draws, own in zip(sample.samplers, sample.draws, weights, strict=True):
        if own.sum() > _UNSEEN:
            kept, shares = _thinned(draws, own, rng)
            found.append(Nodes(sampler.density, kept, shares * own.sum()))
    return found


def _thinned(draws: Draws, weights: Array, rng: np.random.Generator) -> tuple[Draws, Array]:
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
    frames, shares = resampled(totals[:, -1], _MOST_NODES, rng.random())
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


def _edf(density: JointDensity, chosen: Array, theta: Theta, weights: Array) -> dict[str, float]:
    """Each block's slope of log det Cov(y), on nodes that are spread evenly along its scale."""
    found, blocks = {}, (*density.prior.blocks, *density.prior.grouped)
    for block in (b for b in blocks if b.name in theta and b.name != G_PRIOR):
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
