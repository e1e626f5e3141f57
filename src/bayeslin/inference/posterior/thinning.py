"""Fewer nodes, for a question about very many rows.

The evidence needs far more nodes than a quantile does. Frames are resampled, and alike nodes of a
frame are merged. How few will do is found by trial, on some of the rows that were asked about.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.inference.conditionals.gaussians import Gaussians, written_out
from bayeslin.inference.posterior.component import Component
from bayeslin.inference.posterior.posterior import Members, Posterior
from bayeslin.numerics.integration import Rule
from bayeslin.numerics.integration.weights import resampled

_UNSEEN = 1e-11  # the total weight of the nodes that every question may leave out
_STACKED = 50_000_000  # numbers in the axes of models that are written out as one
_COUNTS = (8, 24, 72, 200, 600, 1800, 5000)


def pruned(posterior: Posterior) -> Posterior:
    """The posterior without the nodes that no digit of an answer depends on."""
    if posterior.node_count == 1:
        return posterior
    weights = [p * component.weights for component, p in posterior.members]
    ordered = np.sort(np.concatenate(weights))
    least = ordered[np.searchsorted(np.cumsum(ordered), _UNSEEN)]
    members = []
    for (component, _), own in zip(posterior.members, weights, strict=True):
        if len(nodes := np.flatnonzero(own >= least)):
            kept = component if len(nodes) == len(own) else component.take(nodes)
            members.append((kept, float(own[nodes].sum())))
    return Posterior.of(members)


def coarsest(
    posterior: Posterior, answer: Callable[[Posterior], Array], allowed: Array | float
) -> Posterior:
    """The smallest thinning whose answers are all within what is `allowed` of the posterior's."""
    wanted, members = answer(posterior), _stacked(posterior.members)
    for count in (count for count in _COUNTS if count < 0.6 * posterior.node_count):
        thin = _thinned(members, count)
        if not (np.abs(answer(thin) - wanted) > allowed).any():
            return thin
    return posterior


def _stacked(members: Members) -> Members:
    """The same mixture, with models that are written out alike as one."""
    alike: dict[object, list[tuple[Component, float]]] = {}
    for component, probability in members:
        explicit = written_out(component.conditional)
        key = (component.noise, explicit.dof, *component.rule.theta) if explicit else id(component)
        alike.setdefault(key, []).append((component, probability))
    stacked = []
    for own in alike.values():
        frames = sum(component.conditional.frame.max() + 1 for component, _ in own)
        worthwhile = len(own) > 1 and frames * own[0][0].conditional.size ** 2 < _STACKED
        stacked += [_joined(own)] if worthwhile else own
    return stacked


def _joined(members: Members) -> tuple[Component, float]:
    first, components = members[0][0], [component for component, _ in members]
    weights = np.concatenate([probability * c.weights for c, probability in members])
    theta = {
        name: np.concatenate([c.rule.theta[name] for c in components]) for name in first.rule.theta
    }
    conditional = Gaussians.stacked([g for c in components if (g := written_out(c.conditional))])
    rule = Rule(theta, np.log(np.maximum(weights, np.finfo(float).tiny)))
    return replace(first, conditional=conditional, rule=rule), float(weights.sum())


def _thinned(members: Members, count: int) -> Posterior:
    """About `count` nodes, shared among the models by their probabilities."""
    kept, shares = resampled(np.array([probability for _, probability in members]), count)
    counts = np.ceil(count * shares).astype(int).tolist()
    return Posterior.of(
        [(_thinned_one(members[i][0], n), p) for i, n, p in zip(kept, counts, shares, strict=True)]
    )


def _thinned_one(component: Component, count: int) -> Component:
    frame = component.conditional.frame
    masses, gains = np.bincount(frame, component.weights), np.zeros(frame.max() + 1)
    frames, shares = resampled(masses, count)
    gains[frames] = shares / masses[frames]
    weights = component.weights * gains[frame]
    nodes = np.flatnonzero(weights > 1e-6 * weights.max())
    component = component.take(nodes, weights[nodes])

    conditional, theta, weights = component.conditional, component.rule.theta, component.weights
    # A unit of any position is to count about as much as a shift of one sd.
    others = [np.log(np.maximum(conditional.noise, np.finfo(float).tiny)), *theta.values()]
    positions = np.column_stack([conditional.positions(), others[0], *(t / 10 for t in others[1:])])
    cells = _cells(np.unique(conditional.frame, return_inverse=True)[1], positions, weights, count)
    masses = np.bincount(cells, weights)
    means = {name: np.bincount(cells, weights * values) / masses for name, values in theta.items()}
    merged = conditional.merged(cells, weights)
    return replace(component, conditional=merged, rule=Rule(means, np.log(masses)))


def _cells(cells: Indices, positions: Array, weights: Array, count: int) -> Indices:
    """The cells, with those that lose most by merging cut in two until there are `count`.

    Each cut is at the cell's mean, across the axis on which it is widest.
    """
    from scipy.sparse import csr_array

    nodes = np.arange(len(cells))
    while (room := count - (cells.max() + 1)) > 0:
        total, masses = csr_array((weights, (cells, nodes))), np.bincount(cells, weights)
        gaps = positions - (total @ positions / masses[:, None])[cells]
        spreads = total @ gaps**2
        losses = spreads.max(axis=1) ** 1.5 / np.sqrt(masses)  # as the mass times the cubed width
        chosen = np.zeros(len(losses), bool)
        chosen[np.argsort(-losses)[: min(room, 1 + len(losses) // 2)]] = True
        beyond = (chosen & (losses > 1e-20))[cells] & (
            gaps[nodes, spreads.argmax(axis=1)[cells]] > 0
        )
        split = np.unique(2 * cells + beyond, return_inverse=True)[1]
        if split.max() == cells.max():
            break
        cells = split
    return cells
