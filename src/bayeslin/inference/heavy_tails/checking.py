"""The posterior under a surface, and how far the real likelihood is from it."""

import math
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array, log_sum_exp
from bayeslin.inference.heavy_tails.quadrature import Quadrature
from bayeslin.inference.heavy_tails.rows import Point
from bayeslin.inference.heavy_tails.surface import (
    SurfaceSolver,
)
from bayeslin.inference.integrals import Solution

AIM = 0.045  # for the error in the log evidence, and in sds for that of a mean or an sd
TRIALS = (6, 32, 128, 512)  # draws at which it is checked, until the verdict is clear


class Draws(NamedTuple):
    """Draws of the core's coefficients, σ and the root of the effects' covariance over σ²."""

    coefficients: Array
    sds: Array
    roots: Array

    def point(self, index: int) -> Point:
        """One of them."""
        return Point(self.coefficients[index], float(self.sds[index]), self.roots[index])


class Fitted(NamedTuple):
    """The `solution` under a surface, draws from it, and its `centre`."""

    solver: SurfaceSolver
    solution: Solution
    draws: Draws
    centre: Point


def checked(quadrature: Quadrature, fitted: Fitted) -> tuple[float, float, int]:
    """The error of a mean or an sd, what the log evidence lacks, and how many draws tell those.

    The real posterior is the surface's times the ratio of the likelihoods. So a mean is off by its
    covariance with that ratio, which is at most the ratio's sd.
    """
    surface, draws = fitted.solver.surface, fitted.draws
    sds = draws.sds[: len(draws.coefficients)]
    roots = draws.roots[: len(draws.coefficients)]
    rows, heights = surface.system(sds, roots)
    gaps = np.column_stack([surface.origin - draws.coefficients, np.ones(len(sds))])
    heights -= np.sum((rows @ gaps[:, :, None]) ** 2, axis=(1, 2)) / 2
    z = np.hstack([surface.standardised(sds, roots), gaps[:, :-1] @ surface.factor.T])
    z = (z - z.mean(axis=0)) / z.std(axis=0)
    figures, real = np.hstack([z, (z**2 - 1) / 2]), np.empty(0)
    for count in TRIALS:
        points = map(draws.point, range(len(real), count))
        real = np.append(real, list(map(quadrature.log_likelihood, points)))
        offset = float(log_sum_exp(real - heights[:count])) - math.log(count)
        ratios = np.expm1(real - heights[:count] - offset)
        spread = float(ratios.std(ddof=1))
        error = 2 * spread  # a few draws may show only half of it
        shift = np.abs(ratios @ figures[:count]).max() / count
        doubt = spread / math.sqrt(count)
        if count > TRIALS[0]:
            error = min(spread, float(shift) + doubt)
        if not error > AIM or shift - 3 * doubt > AIM or spread > 8 * AIM:
            break
    return error, offset, count
