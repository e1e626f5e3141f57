"""The posterior under a surface is joined with each group's own law."""

from dataclasses import replace

import numpy as np

from bayeslin.arrays import Array, Indices, squared_norms
from bayeslin.inference.conditionals.blocked import Blocked
from bayeslin.inference.conditionals.truncated import cut_like, uncut
from bayeslin.inference.heavy_tails.checking import TRIALS, Fitted
from bayeslin.inference.heavy_tails.piecewise import (
    PIECES,
    Pieces,
    Piecewise,
    split_among_pieces,
)
from bayeslin.inference.heavy_tails.quadrature import Quadrature
from bayeslin.inference.posterior.component import Component
from bayeslin.inference.posterior.thinning import split_cells
from bayeslin.numerics.integration import Accuracy, Rule
from bayeslin.numerics.integration.hyperparameter import taken
from bayeslin.numerics.linalg.triangular import qr_factor

_NARROW = 0.06  # if the effects' root is known this well, its doubt adds under 1% to their sds
# How much a group's law varies with the core and θ falls as 1/groups. It is averaged over this many
# draws times groups; and where that leaves few draws, its value at their mean is nearer.
_AVERAGED, _FEWEST_AVERAGED = 80_000, 80
_FEWEST_NODES = 640  # that a sample of θ is thinned to
_CELLS = 1_000_000  # effects times the nodes that splitting among the pieces may add


def assembled(quadrature: Quadrature, fitted: Fitted, accuracy: Accuracy, seed: int) -> Component:
    """The surface's posterior, with each group's own law for its z."""
    component, centre = fitted.solution.component, fitted.centre
    whole, (rule, kept) = uncut(component.conditional), affordable(component)
    assert isinstance(whole, Blocked)
    repeats = int(np.clip(_CELLS // (PIECES * whole.slots.size), 1, 8))
    nodes, piece, weights = split_among_pieces(
        rule.weights, len(centre.root), repeats, np.random.default_rng(seed)
    )
    roots = whole.groups.roots.transpose(2, 0, 1)
    masses = np.bincount(whole.frame, component.weights) + np.finfo(float).tiny
    sds = np.sqrt(whole.noise[np.unique(whole.frame, return_index=True)[1]])
    cells, averages = _alike(roots * sds[:, None, None] / centre.sd, masses, centre.root)
    every = np.concatenate([roots, fitted.solver.surface.chart.symmetric(averages), [centre.root]])
    count = min(_AVERAGED // quadrature.rows.count, max(TRIALS))
    points = list(map(fitted.draws.point, range(count))) if count > _FEWEST_AVERAGED else [centre]
    piecewise = Piecewise(
        whole.core.take(kept[nodes]),
        whole.slots,
        replace(whole.groups, roots=np.ascontiguousarray(every.transpose(1, 2, 0))),
        effects=fitted.solver.effects,
        pieces=Pieces.of(quadrature, points, centre.sd),
        piece=piece,
        stand_in=len(roots) + cells,
        sds=sds,
        sd=centre.sd,
    )
    axes = {name: replace(axis, index=axis.index[nodes]) for name, axis in rule.axes.items()}
    split = Rule(taken(rule.theta, nodes), np.log(weights), accuracy, axes, few=rule.few)
    conditional = cut_like(component.conditional, piecewise)
    return replace(component, conditional=conditional, rule=split, recipe=None)


def affordable(component: Component) -> tuple[Rule, Indices]:
    """The rule, thinned if it is a sample beside very many effects; and the nodes that it keeps."""
    rule = component.rule
    if rule.axes or rule.few:
        return rule, np.arange(len(rule.weights))
    return rule.thinned(max(2 * _CELLS // component.conditional.size, _FEWEST_NODES))


def _alike(roots: Array, weights: Array, typical: Array) -> tuple[Indices, Array]:
    """A few cells of roots that are near enough for the effects, and each cell's average root."""
    positions = np.linalg.solve(typical, roots).reshape(len(roots), -1)
    cells = np.zeros(len(roots), np.intp)
    for count in 1, 4, 16, 64, 256:
        cells = split_cells(cells, positions, weights, count)
        shares = (cells == np.arange(cells.max() + 1)[:, None]) * weights
        shares /= shares.sum(axis=1, keepdims=True)
        if weights @ squared_norms(positions - (shares @ positions)[cells], 1) < _NARROW**2:
            break
    return cells, np.array([average_root(roots, each) for each in shares])


def average_root(roots: Array, weights: Array) -> Array:
    """A root of the weighted mean of the covariances that have these roots."""
    scaled = roots.mT * np.sqrt(weights)[:, None, None]
    return qr_factor(scaled.reshape(-1, roots.shape[1])).T
