"""The posterior of a scale that is known only at the nodes of a rule."""

import numpy as np

from bayeslin.arrays import Array, normalised
from bayeslin.inference.posterior import Posterior, components_in
from bayeslin.numerics.distributions.distribution import Blend, Distribution, NoiseLevel
from bayeslin.numerics.distributions.tabulated import Link, Linked

NOISE = "noise"  # the name of log σ² where that is integrated numerically


def refined(nodes: Array, weights: Array, *others: Array) -> tuple[Array, ...]:
    """The same, with many more nodes if these lie on a grid, so that quantiles are not steps.

    At each node, each of the `others` keeps its mean and variance.
    """
    grid, which = np.unique(nodes, return_inverse=True)
    if not 3 < len(grid) <= 400:
        return nodes, weights, *others
    from scipy.interpolate import make_interp_spline

    mass = np.bincount(which, weights)
    table = [grid, np.log(mass + 1e-300)]
    for each in others:
        mean = np.bincount(which, weights * each) / (mass + 1e-300)
        table += [
            mean,
            np.sqrt(np.bincount(which, weights * (each - mean[which]) ** 2) / (mass + 1e-300)),
        ]
    ratios = np.diff(grid)[1:] / np.diff(grid)[:-1]
    if np.abs(np.log(ratios)).max() > 0.7:  # scattered points, not a grid
        return nodes, weights, *others
    indices = np.linspace(0, len(grid) - 1, 16 * len(grid))
    fine, log_mass, *rest = make_interp_spline(np.arange(len(grid)), np.array(table).T)(indices).T
    steps, shares = np.array([[-(3**0.5)], [0], [3**0.5]]), np.array([1, 4, 1]) / 6  # Gauss-Hermite
    spread = ((mean + steps * sd).ravel() for mean, sd in zip(rest[::2], rest[1::2], strict=True))
    return np.tile(fine, 3), np.kron(shares, normalised(log_mass)), *spread


def level_at_nodes(log_ratio: Array, level: Array, dof: float, weights: Array) -> Distribution:
    """The distribution of √(exp(log_ratio)·σ²), where σ² has the squared scale `level`."""

    def at(log_ratio: Array, weights: Array, log_level: Array) -> NoiseLevel:
        return NoiseLevel(np.exp((log_ratio + log_level) / 2), np.full(len(weights), dof), weights)

    shape = at(*refined(log_ratio, weights, np.log(level)))
    shape.moments = at(log_ratio, weights, np.log(level)).moments  # for these, the nodes are exact
    return shape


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


def linked(posterior: Posterior, name: str, link: Link, orders: float = np.inf) -> Distribution:
    """A function of an unknown that was integrated numerically, within one model."""
    values, _, _, weights = unknown_at_nodes(posterior, name)
    grid, which = np.unique(values, return_inverse=True)
    steps = np.diff(grid) / np.diff(grid).min(initial=np.inf)
    if len(grid) > 9 and np.allclose(steps, np.rint(steps)) and np.median(steps) < 1.5:
        return Linked(grid, np.bincount(which, weights), link, orders)
    values, weights = refined(values, weights)
    return NoiseLevel(link.forward(values), np.full(len(values), np.inf), weights)


def root_of(variance: float, plus: float = 0.0) -> Link:
    """The link t → √(variance·(plus + eᵗ))."""
    return Link(
        lambda t: np.sqrt(variance * (plus + np.exp(t))), lambda sd: np.log(sd**2 / variance - plus)
    )


def noise_along(posterior: Posterior, name: str) -> Distribution:
    """A conjugate noise sd that moves with an unknown by more than its own width."""
    values, levels, dof, weights = unknown_at_nodes(posterior, name)
    _, weights, log_levels = refined(values, weights, np.log(levels))
    return NoiseLevel(np.exp(log_levels / 2), np.full(len(weights), dof), weights)


def where_present(
    posterior: Posterior, name: int | str, link: Link | None = None
) -> Distribution | None:
    """A block's sd, or a function of a noise unknown, over the models that have it."""
    members, shares = [], []
    for member, share in posterior.members:
        if share > 1e-14 and name in components_in(member.parts[0])[0].unknowns:
            members.append(
                linked(member, str(name), link)
                if link
                else level_at_nodes(*unknown_at_nodes(member, name))
            )
            shares.append(share)
    return Blend(members, np.array(shares) / sum(shares)) if members else None
