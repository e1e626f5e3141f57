"""The choice of a rule for an integral."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, normalised
from bayeslin.numerics.integration.accuracy import Accuracy
from bayeslin.numerics.integration.cubature import about_peak
from bayeslin.numerics.integration.grid import Lattice, fill_lattice
from bayeslin.numerics.integration.hyperparameter import Hyperparameter, Theta, taken, theta_at
from bayeslin.numerics.integration.modes import climb, find_modes
from bayeslin.numerics.integration.rule import Axis, Rule
from bayeslin.numerics.integration.sampler import sample

GRID_DIMENSIONS = 3
_LINE = np.linspace(-7.0, 7.0, 85)


@dataclass(frozen=True)
class Latent:
    """Standard normals that the likelihood takes beside θ, and that are sampled with it.

    The likelihood at zero normals should be near their average. The search for modes begins at
    `starts` if they are given, and the sample has at least `draws` draws.
    """

    size: int
    starts: Theta | None = None
    draws: int = 0


def integrate(
    log_likelihood: Callable[..., Array],
    hyperparameters: Sequence[Hyperparameter],
    *,
    seed: int = 0,
    reach: float = 1.0,
    cheap: bool = False,
    grid: bool = True,
    coarse: bool = False,
    peaked: bool = False,
    free: str | None = None,
    latent: Latent | None = None,
) -> Rule:
    """A rule for the integral of a likelihood over the prior of some hyperparameters.

    Args:
        log_likelihood: takes θ at many nodes, and then any `latent` normals, (nodes, size).
        hyperparameters: independent under the prior.
        seed: of the sampler.
        reach: how many times deeper than usual a grid should go into the tails.
        cheap: whether a call costs about the same for a hundred nodes as for one.
        grid: whether a lattice will do. Quantiles of a function of several need a sample.
        coarse: whether nodes are so dear that a lattice is to stop at three digits.
        peaked: whether the posterior may well be nearly normal, so that few nodes are worth a try.
        free: an unknown that need not be so, since many values of it cost no more than one.
        latent: further variables to integrate over.

    Raises:
        ConvergenceError: if no rule reaches the limits of error.
    """
    if not hyperparameters and latent is None:
        return Rule({}, log_likelihood({}))
    log_density = _in_coordinates(log_likelihood, hyperparameters, latent is not None)
    with np.errstate(all="ignore"):
        if peaked and (rule := _on_few(log_density, hyperparameters, free)) is not None:
            return rule
        if grid and latent is None and len(hyperparameters) <= GRID_DIMENSIONS:
            filled = fill_lattice(log_density, hyperparameters, reach, cheap, coarse)
            if filled is not None:
                return _on_lattice(hyperparameters, *filled)
        latent = latent or Latent(0)
        drawn = sample(
            log_density,
            hyperparameters,
            latent=latent.size,
            starts=_coordinates(hyperparameters, latent.starts),
            least=latent.draws,
            rng=np.random.default_rng(seed),
        )
        kept = drawn.log_weights > drawn.log_weights.max() - 30
        theta, _ = theta_at(hyperparameters, drawn.points[kept])
    return Rule(theta, drawn.log_weights[kept], drawn.accuracy, latent=drawn.latent[kept])


def maximise(
    log_likelihood: Callable[[Theta], Array],
    hyperparameters: Sequence[Hyperparameter],
    start: Theta | None = None,
    *,
    prior: bool = True,
) -> Theta:
    """The posterior mode, as one node: the one above `start`, or the greatest that is found.

    Without the `prior` it maximises the likelihood, where the prior allows, to more digits.
    """
    if not hyperparameters:
        return {}
    log_density = _in_coordinates(log_likelihood, hyperparameters, False)
    if not prior:
        with_prior = log_density

        def log_density(points: Array) -> Array:
            return np.fmax(with_prior(points) - theta_at(hyperparameters, points)[1], -np.inf)

    with np.errstate(all="ignore"):
        if (starts := _coordinates(hyperparameters, start)) is not None:
            mode = climb(log_density, hyperparameters, starts[0])
        else:
            mode = find_modes(log_density, hyperparameters, None, np.random.default_rng(0))[0]
        if not prior:
            mode = climb(log_density, hyperparameters, mode.point, slope=1e-6)
        return theta_at(hyperparameters, mode.point[None])[0]


def _in_coordinates(
    log_likelihood: Callable[..., Array], hyperparameters: Sequence[Hyperparameter], latent: bool
) -> Callable[..., Array]:
    """The log posterior density in u. The likelihood is asked only where the prior allows."""

    def log_density(points: Array, normals: Array | None = None) -> Array:
        theta, values = theta_at(hyperparameters, points)
        allowed = values > -1e100
        if allowed.any():
            others = [normals[allowed]] if latent and normals is not None else []
            values[allowed] += log_likelihood(taken(theta, allowed), *others)
        return np.where(allowed & (values < np.inf), values, -np.inf)

    return log_density


def _coordinates(hyperparameters: Sequence[Hyperparameter], theta: Theta | None) -> Array | None:
    if not hyperparameters:
        return np.zeros((1, 0))
    if theta is None:
        return None
    return np.array([[each.coordinate(t) for t in theta[each.name]] for each in hyperparameters]).T


def _on_few(
    log_density: Callable[[Array], Array],
    hyperparameters: Sequence[Hyperparameter],
    free: str | None,
) -> Rule | None:
    """Gauss-Hermite nodes, each with a line of nodes along the `free` unknown if there is one."""
    names = [each.name for each in hyperparameters]
    if free not in names or len(names) == 1:
        found = about_peak(log_density, len(names))
        return found and Rule(theta_at(hyperparameters, found[0])[0], *found[1:], few=True)
    axis, step = names.index(free), _LINE[1] - _LINE[0]

    def lined(points: Array) -> Array:
        return np.insert(np.repeat(points, len(_LINE), 0), axis, np.tile(_LINE, len(points)), 1)

    def along(points: Array) -> Array:
        return log_density(lined(points)).reshape(len(points), -1) + np.log(step)

    if (found := about_peak(lambda u: log_sum_exp(along(u)), len(names) - 1)) is None:
        return None
    points, log_weights, accuracy = found
    shares = along(points)
    log_weights = (shares + (log_weights - log_sum_exp(shares))[:, None]).ravel()
    masses = normalised(log_weights).reshape(shares.shape).sum(axis=0)
    if abs(masses[::2].sum() - masses[1::2].sum()) > 0.03:  # the error is about its square
        return _on_few(log_density, hyperparameters, None)
    kept = np.flatnonzero(log_weights > log_weights.max() - 14)
    index = kept % len(_LINE)
    values, log_prior = hyperparameters[axis].at(_LINE[index.min() : index.max() + 1])
    axes = {names[axis]: Axis(index - index.min(), values, log_prior + np.log(step))}
    theta = theta_at(hyperparameters, lined(points)[kept])[0]
    return Rule(theta, log_weights[kept], accuracy, axes, few=True)


def _on_lattice(
    hyperparameters: Sequence[Hyperparameter], lattice: Lattice, kept: Array, accuracy: Accuracy
) -> Rule:
    axes = {}
    for each, index, origin, step in zip(
        hyperparameters, kept.nonzero(), lattice.origin, lattice.steps, strict=True
    ):
        values, log_prior = each.at(origin + step * np.arange(index.min(), index.max() + 1))
        axes[each.name] = Axis(
            index - index.min(), values, log_prior + np.log(step), each.is_discrete
        )
    theta = {name: axis.values[axis.index] for name, axis in axes.items()}
    return Rule(theta, lattice.values[kept] + np.log(lattice.steps).sum(), accuracy, axes)
