"""Integrals over the few unknowns that have no closed form: scales, correlations, scatter.

One unknown takes the trapezoid rule, and two a lattice. More take importance sampling on
quasi-random points. Both of those work in u, where t = mode + width·3·sinh(u/3), which draws in
the long tails that a scale's posterior has.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, normalised
from bayeslin.inference.quadrature import DEPTH, trapezoid
from bayeslin.numerics.distributions.student_t import student_log_density

LogDensity = Callable[[Array], float]
_STRETCH = 3.0


@dataclass(frozen=True)
class Unknown:
    """A real number, every peak of whose posterior is likely to lie from `low` to `high`."""

    name: int | str
    log_prior: Callable[[Array], Array]
    low: float
    high: float


@dataclass(frozen=True)
class Rule:
    """Points (nodes, unknowns) and the log of the integral's share at each.

    `error` is that of the log of the integral, or None if the rule is as good as exact.
    """

    points: Array
    log_weights: Array
    error: float | None = None


def integrate(
    log_likelihood: LogDensity, unknowns: Sequence[Unknown], seed: int, depth: float = DEPTH
) -> Rule:
    """A rule for the integral of the likelihood over the priors of the unknowns."""

    def log_density(point: Array) -> float:
        if np.abs(point).max(initial=0) > 600:
            return -np.inf
        prior = sum(float(each.log_prior(at)) for each, at in zip(unknowns, point, strict=True))
        return prior + log_likelihood(point) if prior > -1e6 else -np.inf

    if not unknowns:
        return Rule(np.zeros((1, 0)), np.array([log_density(np.zeros(0))]))
    if len(unknowns) == 1:
        nodes, log_weights = trapezoid(
            lambda grid: np.array([log_density(at) for at in grid[:, None]]),
            unknowns[0].low,
            unknowns[0].high,
            depth=depth,
            agreement=1e-6,
        )
        return Rule(nodes[:, None], log_weights)
    mode, curvature = _peak(log_density, unknowns)
    widths = 1 / np.sqrt(curvature.diagonal())

    def point_at(u: Array) -> Array:
        return mode + widths * _STRETCH * np.sinh(u / _STRETCH)

    def stretched(u: Array) -> float:
        return log_density(point_at(u)) + float(np.log(widths * np.cosh(u / _STRETCH)).sum())

    if len(unknowns) == 2:
        rule = _lattice(stretched)
    else:
        rule = _sampled(stretched, np.linalg.inv(curvature * widths * widths[:, None]), seed)
    return Rule(point_at(rule.points), rule.log_weights, rule.error)


def _peak(log_density: LogDensity, unknowns: Sequence[Unknown]) -> tuple[Array, Array]:
    """The highest point, by scans along the axes and then Newton's method, and -Hessian there."""
    point = np.array([(each.low + each.high) / 2 for each in unknowns])
    size = len(point)
    for index in [*range(size)] * 2:
        trials = np.repeat(point[None], 9, axis=0)
        trials[1:, index] = np.linspace(unknowns[index].low, unknowns[index].high, 8)
        point = max(trials, key=log_density)
    height, steps = log_density(point), np.full(size, 0.3)
    for _ in range(40):
        moves = np.diag(steps)
        up, down = (
            np.array([log_density(point + s * move) for move in moves]) - height for s in (1, -1)
        )
        bend = np.diag(-up - down)
        for i, j in combinations(range(size), 2):
            both = log_density(point + moves[i] + moves[j]) - height
            bend[i, j] = bend[j, i] = up[i] + up[j] - both
        values, vectors = np.linalg.eigh(
            np.nan_to_num(bend, posinf=1e6, neginf=-1e6) / steps / steps[:, None]
        )
        curvature = vectors * np.maximum(np.abs(values), 0.1) @ vectors.T
        move = np.linalg.solve(
            curvature, np.nan_to_num(up - down, posinf=1e6, neginf=-1e6) / (2 * steps)
        )
        move /= max(1, np.abs(move).max() / 4)
        gain, before = 0.0, steps
        for trial in (point + move / 2**halvings for halvings in range(8)):
            if (gain := log_density(trial) - height) > 0:
                point, height = trial, height + gain
                break
        steps = np.minimum(0.3, 0.5 / np.sqrt(curvature.diagonal()))
        if not gain > 0.01 and (steps > before / 2).all():
            break
    return point, curvature


def _lattice(log_density: LogDensity) -> Rule:
    """Spread over a square lattice until the integrand has died away; halve it if that is rough."""
    found: dict[tuple[int, int], float] = {}
    step = 0.8
    for _ in range(2):
        top = max(found.values(), default=-np.inf)
        waiting = list(found) or [(0, 0)]
        while waiting:
            i, j = index = waiting.pop()
            if index not in found:
                found[index] = log_density(step * np.array(index))
            top = max(top, found[index])
            if found[index] > top - 16 and len(found) < 5000:
                around = [(i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)]
                waiting += [each for each in around if each not in found]
        indices, values = np.array(list(found)), np.array(list(found.values()))
        weights = normalised(values)
        # Every other node along an axis is a rule of twice the step, whose error is far larger.
        rough = max(abs(weights @ (-1.0) ** parity) for parity in (*indices.T, indices.sum(axis=1)))
        kept = values > top - 18
        rule = Rule(step * indices[kept], values[kept] + 2 * math.log(step), max(rough**2, 1e-6))
        if rough < 3e-3:
            break
        found, step = {(2 * i, 2 * j): value for (i, j), value in found.items()}, step / 2
    return rule


def _sampled(log_density: LogDensity, covariance: Array, seed: int) -> Rule:
    """Importance sampling from a Student-t that is refitted to each round's weighted points."""
    from scipy.special import stdtrit

    size, rng = len(covariance), np.random.default_rng(seed)
    mean = np.zeros(size)
    for count in (128, 128, 384):
        root = np.linalg.cholesky(covariance)
        z = stdtrit(8, even_points(count, size, rng))
        points = mean + z @ root.T
        proposal = student_log_density(z, 8.0).sum(axis=1) - np.log(root.diagonal()).sum()
        log_weights = (
            np.array([log_density(point) for point in points]) - proposal - math.log(count)
        )
        weights = normalised(log_weights)
        trust = 1 / (1 + 2 * size * (weights @ weights))
        mean = mean + trust * (weights @ points - mean)
        covariance = covariance + trust * (
            (points - mean).T * weights @ (points - mean) - covariance
        )
    kept = log_weights > log_sum_exp(log_weights) - 20
    return Rule(points[kept], log_weights[kept], math.sqrt(max(weights @ weights - 1 / count, 0)))


def even_points(count: int, size: int, rng: np.random.Generator) -> Array:
    """Points that fill the unit cube more evenly than random ones: a shifted Kronecker sequence."""
    candidates = np.arange(2, 20 + 12 * size)
    primes = candidates[(candidates[:, None] % candidates == 0).sum(axis=1) == 1][:size]
    points = (rng.random(size) + np.arange(count)[:, None] * np.sqrt(primes)) % 1
    return np.clip(points, 1e-12, 1 - 1e-12)
