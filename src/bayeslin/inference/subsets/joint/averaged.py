"""The posterior over the subsets that are not solved one by one: a node for each frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayeslin.arrays import Array
from bayeslin.inference.posterior.component import Component
from bayeslin.inference.subsets.chosen import raked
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
_WRITTEN_OUT = 100_000_000  # numbers in the conditionals of one density's nodes
_EDF_NODES = 128
_STEP = 1e-3  # in log g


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
            most = min(_MOST_NODES, _WRITTEN_OUT // len(sampler.density.prior.columns) ** 2)
            kept, shares = _thinned(draws, own, most, rng)
            found.append(Nodes(sampler.density, kept, shares * own.sum()))
    return found


def _thinned(
    draws: Draws, weights: Array, most: int, rng: np.random.Generator
) -> tuple[Draws, Array]:
    """One draw from each of at `most` so many frames, and their probabilities.

    `weights` has the shape (frames, draws in each). The terms keep their inclusion under those.
    """
    totals = np.cumsum(weights, axis=1)
    frames, shares = resampled(totals[:, -1], most, rng.random())
    marks = rng.random((len(frames), 1)) * totals[frames, -1:]
    picked = frames * weights.shape[1] + np.sum(totals[frames, :-1] < marks, axis=1)
    kept = Draws(*(each[picked] for each in draws))
    return kept, raked(shares, kept.chosen, weights.ravel() @ draws.chosen / weights.sum())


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
