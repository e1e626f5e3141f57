"""Gauss-Hermite nodes about the peak of a posterior that is nearly normal, as with many groups.

A few dozen nodes then do the work of thousands. The rule is taken only if another order agrees
with it, and if a scan along each axis finds no mass away from the peak.
"""

import math
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, normalised
from bayeslin.numerics.integration.accuracy import Accuracy
from bayeslin.numerics.integration.hyperparameter import CORE
from bayeslin.numerics.integration.modes import LogDensity

_SCAN = np.linspace(-CORE, CORE, 7)
_MOST_NODES, _HIGHEST = 256, 7
_AIM = 0.045  # for the error in the log integral, and in sds for that of a mean or an sd
_MARGIN = 3  # the error over the change to the next order, since heavy tails converge slowly
_SKEW, _SKEW_AGREED = 0.6, 0.06  # a law is told from three moments only if the third is small
_SLIGHT_SKEW = 0.2  # and so small a one needs no higher order to vouch for it
_FAINT = 9.0  # in log density, below the peak


def about_peak(log_density: LogDensity, size: int) -> tuple[Array, Array, Accuracy] | None:
    """Points in u, the log of each one's share of the integral, and their accuracy; or None."""
    seen: list[tuple[Array, Array]] = []

    def recorded(points: Array) -> Array:
        seen.append((points, log_density(points)))
        return seen[-1][1]

    if 4**size > _MOST_NODES or (peak := _peak(recorded, size)) is None:
        return None
    centre, root = peak
    before = None
    for order in (order for order in range(3, _HIGHEST + 1) if order**size <= _MOST_NODES):
        nodes = _Nodes.of(recorded, centre, root, order)
        if not np.abs(nodes.skews).max() < _SKEW:
            return None
        error = math.inf
        if before is not None and np.abs(nodes.skews - before.skews).max() < _SKEW_AGREED:
            best, error = before, before.error_by(nodes)
        elif before is None and np.abs(nodes.skews).max() < _SLIGHT_SKEW:
            best, error = nodes, nodes.error_by(_Nodes.of(recorded, centre, root, 2))
        if error < _AIM:
            if _has_mass_elsewhere(seen, centre, root):
                return None
            count = sum(len(values) for _, values in seen)
            kept = best.log_weights > best.log_weights.max() - 30
            accuracy = Accuracy("Gauss-Hermite nodes", error, error, count)
            return best.points[kept], best.log_weights[kept], accuracy
        before = nodes
    return None


class _Nodes(NamedTuple):
    """A rule of one order; the log integral, means and sds that it gives; and the skews."""

    points: Array
    log_weights: Array
    summary: Array
    skews: Array

    @classmethod
    def of(cls, log_density: LogDensity, centre: Array, root: Array, order: int) -> "_Nodes":
        z, log_weights = _hermite(order, len(centre))
        points = centre + z @ root.T
        log_weights = log_weights + np.linalg.slogdet(root)[1] + log_density(points)
        weights = normalised(log_weights)
        values = np.hstack([z, z @ root.T / np.linalg.norm(root, axis=1)])
        means = weights @ values
        gaps = values - means
        sds = np.sqrt(weights @ gaps**2)
        summary = np.hstack([log_sum_exp(log_weights), means, sds])
        return cls(points, log_weights, summary, weights @ gaps**3 / sds**3)

    def error_by(self, other: "_Nodes") -> float:
        return _MARGIN * float(np.abs(self.summary - other.summary).max())


def _peak(log_density: LogDensity, size: int) -> tuple[Array, Array] | None:
    """The mode, and a root of the covariance there, by Newton's method from the best of a scan.

    Each step works in the axes of the last one's normal, with differences of one sd.
    """
    point, unit = np.zeros(size), np.eye(size)
    for axis in unit:
        trials = point + np.outer(_SCAN, axis)
        point = trials[log_density(trials).argmax()]
    first, second = np.triu_indices(size, 1)
    stencil = np.vstack([np.zeros(size), unit, -unit, unit[first] + unit[second]])
    root, last, height = 0.05 * unit, point, -np.inf
    for _ in range(25):
        values = log_density(point + stencil @ root.T)
        if not values[0] > height - 1 or not np.isfinite(values).all():
            point = (point + last) / 2
            continue
        last, height = point, values[0]
        up, down, across = np.split(values[1:] - height, [size, 2 * size])
        curvature = np.diag(-up - down)
        curvature[first, second] = curvature[second, first] = up[first] + up[second] - across
        bends, axes = np.linalg.eigh(curvature)
        slopes = axes.T @ (up - down) / 2
        root = root @ axes
        lengths = np.linalg.norm(root, axis=0)
        # Where it is flat or bends up, go no further than a step of the scan.
        safe = np.maximum(np.abs(bends), np.maximum(np.abs(slopes) * lengths, lengths**2))
        point, root = point + root @ (slopes / safe), root / np.sqrt(safe)
        if slopes**2 @ (1 / safe) < 1 and (bends > 0.2).all() and (bends < 5).all():
            return point, root
    return None


@cache
def _hermite(order: int, size: int) -> tuple[Array, Array]:
    """The product rule for a plain integral of something like a standard normal density."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(order)
    index = np.array(list(product(range(order), repeat=size)))
    return nodes[index], np.sum((np.log(weights) + nodes**2 / 2)[index], axis=1)


def _has_mass_elsewhere(seen: list[tuple[Array, Array]], centre: Array, root: Array) -> bool:
    """Whether some point far from the peak is high enough to matter, were it as wide as can be."""
    points, values = map(np.concatenate, zip(*seen, strict=True))
    far = np.linalg.norm(np.linalg.solve(root, (points - centre).T), axis=0) > 8
    floor = values.max() - _FAINT + math.log(min(np.linalg.norm(root, axis=1).min(), 1))
    return bool((values[far] > floor).any())
