"""The peaks of a density, with the normal approximation at each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import LOG_ZERO, Array
from bayeslin.numerics.integration.hyperparameter import CORE, Hyperparameter

LogDensity = Callable[[Array], Array]

_DEPTH = 16.0  # a peak with a log mass this far below the greatest is left out
_MOST_MODES = 256
_CLIFF = 1e100  # stands for an infinite drop, which the optimiser cannot take
_WIDEST = 2.0  # in u, where the whole range is 8


@dataclass(frozen=True)
class Mode:
    """A peak of the log density at `point`, and the covariance of the normal that matches it."""

    point: Array
    height: float
    covariance: Array

    @property
    def log_mass(self) -> float:
        """Laplace's approximation of its integral, up to a constant."""
        return self.height + float(np.linalg.slogdet(self.covariance)[1]) / 2

    def holds(self, point: Array) -> bool:
        """Whether a point is on this peak."""
        gap = point - self.point
        return bool(gap @ np.linalg.solve(self.covariance, gap) < 2)


def find_modes(
    log_density: LogDensity,
    hyperparameters: Sequence[Hyperparameter],
    starts: Array | None,
    rng: np.random.Generator,
) -> list[Mode]:
    """The peaks that matter, greatest first.

    Without `starts`, the search begins at the best of some dispersed points. Then it scans each
    axis that may have many peaks through the greatest so far, until that finds no greater one.
    """
    rugged = [axis for axis, each in enumerate(hyperparameters) if each.search != "smooth"]
    modes: list[Mode] = []

    def climb_from(points: Sequence[Array] | Array) -> None:
        for start in points:
            if not any(mode.holds(start) for mode in modes):
                found = climb(log_density, hyperparameters, start)
                if not any(mode.holds(found.point) for mode in modes):
                    modes.append(found)
        modes.sort(key=lambda mode: -mode.log_mass)

    if starts is not None:
        climb_from(starts)
    else:
        climb_from(_dispersed(log_density, hyperparameters, 1 + 12 * len(rugged), rng))
        scanned = None
        while scanned is not modes[0]:
            scanned = modes[0]
            for axis in rugged:
                climb_from(_peaks_along(log_density, modes[0].point, axis, hyperparameters[axis]))
    return [mode for mode in modes[:_MOST_MODES] if mode.log_mass >= modes[0].log_mass - _DEPTH]


def climb(
    log_density: LogDensity,
    hyperparameters: Sequence[Hyperparameter],
    start: Array,
    slope: float = 0.05,
) -> Mode:
    """The peak above a point, to a `slope` in units of its width. Discrete values do not move."""
    from scipy.optimize import minimize

    free = np.array([not each.is_discrete for each in hyperparameters], bool)
    moves, point = np.eye(len(start))[free], start
    covariance = np.eye(len(start)) / 12  # that of a discrete value's cell
    if not free.any():
        return Mode(point, float(log_density(point[None])[0]), covariance)

    spacings = np.array([np.ptp(h.scan(8)[:2]) for h in hyperparameters])[free]

    def loss(x: Array, base: Array, axes: Array, height: float) -> tuple[float, Array]:
        drops = _drops(log_density, base + x @ axes, 1e-2 * axes, height)
        drops = np.where(drops > 0, 10 * np.arcsinh(drops / 10), drops)  # softens a wall
        return drops[0], (drops[1 : len(x) + 1] - drops[len(x) + 1 :]) / 2e-2

    # The optimiser works in units of the widths, which are measured again if it goes far.
    for _ in range(12):
        widths, height = _widths(log_density, point, moves)
        widths = np.minimum(widths, spacings)  # or a step could leap to another peak
        axes = moves * widths[:, None]
        options = {"gtol": slope, "maxiter": 100}
        found = minimize(loss, 0 * widths, (point, axes, height), "BFGS", True, options=options)
        point, height = point + found.x @ axes, height - found.fun
        if found.fun < 2:
            break
    if found.fun > 0.1:
        widths, height = _widths(log_density, point, moves)
    curvature = _curvature(log_density, point, moves * widths[:, None], height)
    covariance[np.ix_(free, free)] = np.linalg.inv(curvature) * np.outer(widths, widths)
    return Mode(point, height, covariance)


def _drops(log_density: LogDensity, point: Array, moves: Array, height: float) -> Array:
    """How far below `height` the density is: at a point, after each move, and after its reverse."""
    points = point + np.vstack([np.zeros_like(point), moves, -moves])
    return np.fmin(height - log_density(points), _CLIFF)


def _widths(log_density: LogDensity, point: Array, moves: Array) -> tuple[Array, float]:
    """The distance along each move in which the log density bends by one; and its height."""
    steps = 8.0 ** np.arange(-5, 1)
    trials = (steps[:, None, None] * moves).reshape(-1, len(point))
    heights = np.maximum(log_density(point + np.vstack([0 * point, trials, -trials])), LOG_ZERO)
    bends = np.abs(2 * heights[0] - heights[1:].reshape(2, len(steps), -1).sum(axis=0))
    first = np.where((bends > 0.05).any(axis=0), (bends > 0.05).argmax(axis=0), len(steps) - 1)
    bend = np.clip(bends[first, np.arange(len(moves))], _WIDEST**-2 * steps[first] ** 2, 1e3)
    return steps[first] / np.sqrt(bend), float(heights[0])


def _curvature(log_density: LogDensity, point: Array, axes: Array, height: float) -> Array:
    """Minus the Hessian in units of the axes, by differences of one unit, made positive."""
    first, second = np.triu_indices(len(axes), 1)
    drops = _drops(log_density, point, np.vstack([axes, axes[first] + axes[second]]), height)
    bends = np.minimum(drops[1:].reshape(2, -1).sum(axis=0) - 2 * drops[0], 100)
    own = bends[: len(axes)]
    curvature = np.diag(own)
    across = (bends[len(axes) :] - own[first] - own[second]) / 2
    curvature[first, second] = curvature[second, first] = across
    values, vectors = np.linalg.eigh(curvature)
    return vectors * np.maximum(np.abs(values), 0.01) @ vectors.T


def _dispersed(
    log_density: LogDensity,
    hyperparameters: Sequence[Hyperparameter],
    count: int,
    rng: np.random.Generator,
) -> Array:
    """Random points, of which the first is the best of many, moved to the best along each axis.

    The rest are left to chance, since the highest of them would gather on the widest peak.
    """
    scans = [each.scan(8) for each in hyperparameters]
    points = rng.uniform(-CORE, CORE, (32 + count, len(scans)))
    for axis, each in enumerate(hyperparameters):
        if each.is_discrete:
            points[:, axis] = rng.choice(scans[axis], len(points))
    heights = log_density(points)
    points = np.vstack([points[heights.argmax()], points[heights > -np.inf][: count - 1]])
    for axis in [*range(len(scans))] * 2:
        trials = _line(points[0], axis, np.append(scans[axis], points[0, axis]))
        points[0] = trials[log_density(trials).argmax()]
    return points


def _peaks_along(
    log_density: LogDensity, point: Array, axis: int, hyperparameter: Hyperparameter
) -> Array:
    """The highest peaks on a line through a point. Each discrete value is a peak of its own."""
    trials = _line(point, axis, hyperparameter.scan(8))
    heights = log_density(trials)
    padded = np.pad(heights, 1, constant_values=-np.inf)
    peaks = hyperparameter.is_discrete | ((heights > padded[:-2]) & (heights >= padded[2:]))
    peaks &= heights > heights.max() - 2 * _DEPTH
    return trials[peaks][np.argsort(-heights[peaks])[:_MOST_MODES]]


def _line(point: Array, axis: int, coordinates: Array) -> Array:
    points = np.tile(point, (len(coordinates), 1))
    points[:, axis] = coordinates
    return points
