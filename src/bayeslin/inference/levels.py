"""The posterior of a scale that is known only at the nodes of a rule."""

import numpy as np

from bayeslin.arrays import Array
from bayeslin.inference.distributions import Blend, Distribution, NoiseLevel
from bayeslin.inference.posterior import Posterior, components_in
from bayeslin.inference.tabulated import from_nodes

NOISE = "noise"  # the name of log σ² where that is integrated numerically


def refined(nodes: Array, weights: Array, *others: Array) -> tuple[Array, ...]:
    """The same, with many more nodes if these lie on a grid, so that quantiles are not steps.

    `others` are smooth functions of the node, or are averaged until they are.
    """
    grid, which = np.unique(nodes, return_inverse=True)
    if not 3 < len(grid) <= 400:
        return nodes, weights, *others
    from scipy.interpolate import make_interp_spline

    mass = np.bincount(which, weights)
    table = [
        grid,
        np.log(mass + 1e-300),
        *(np.bincount(which, weights * each) / (mass + 1e-300) for each in others),
    ]
    ratios = np.diff(grid)[1:] / np.diff(grid)[:-1]
    if np.abs(np.log(ratios)).max() > 0.7:  # scattered points, not a grid
        return nodes, weights, *others
    places = np.linspace(0, len(grid) - 1, 64 * len(grid))
    fine, log_mass, *rest = make_interp_spline(np.arange(len(grid)), np.array(table).T)(places).T
    return fine, np.exp(log_mass) / np.exp(log_mass).sum(), *rest


def level_at_nodes(log_ratio: Array, level: Array, dof: float, weights: Array) -> Distribution:
    """The distribution of √(exp(log_ratio)·σ²), where σ² has the squared scale `level`."""
    log_ratio, weights, log_level = refined(log_ratio, weights, np.log(level))
    return NoiseLevel(np.exp((log_ratio + log_level) / 2), np.full(len(weights), dof), weights)


def unknown_at_nodes(posterior: Posterior, name: int | str) -> tuple[Array, Array, float, Array]:
    """An unknown's value at each node of one model, with that node's level, dof and weight."""
    inner = [each for part in posterior.parts for each in components_in(part)]
    weights = [
        share * part.weights for part, share in zip(posterior.parts, posterior.weights, strict=True)
    ]
    values, levels = (
        np.concatenate(each)
        for each in zip(*((p.unknowns[name], p.level) for p in inner), strict=True)
    )
    kept = np.concatenate(weights) > 1e-100
    return values[kept], levels[kept], inner[0].dof, np.concatenate(weights)[kept]


def noise_at_nodes(posterior: Posterior, moments: float) -> Distribution:
    """The noise sd where it was integrated numerically. It has the moments of order below."""
    values, _, _, weights = unknown_at_nodes(posterior, NOISE)
    grid, which = np.unique(values, return_inverse=True)
    steps = np.diff(grid) / np.diff(grid).min(initial=np.inf)
    if len(grid) > 9 and np.allclose(steps, np.rint(steps)) and np.median(steps) < 1.5:
        return from_nodes(grid, np.bincount(which, weights), lambda t: np.exp(t / 2), moments)
    return level_at_nodes(values, np.ones(len(values)), np.inf, weights)


def scale_of(posterior: Posterior, name: int) -> Distribution | None:
    """The sd of a block's coordinates, over the models that have the block."""
    members, shares = [], []
    for member, share in posterior.members:
        if share > 1e-14 and name in components_in(member.parts[0])[0].unknowns:
            members.append(level_at_nodes(*unknown_at_nodes(member, name)))
            shares.append(share)
    return Blend(members, np.array(shares) / sum(shares)) if members else None
