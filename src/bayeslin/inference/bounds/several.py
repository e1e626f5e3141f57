"""Several bounded coefficients, by importance sampling.

The bounded coefficients are drawn one after another from truncated normals (Geweke, Hajivassiliou
and Keane), tilted towards the most probable point within the bounds (after Botev, 2017), so that
the weights stay even when the data lie far outside.
"""

import math

import numpy as np

from bayeslin.arrays import Array
from bayeslin.inference.cubature import even_points
from bayeslin.numerics.distributions.truncated_t import TruncatedT
from bayeslin.numerics.linalg.triangular import solve


def draw_within(
    factor: Array, low: Array, high: Array, dof: float, count: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Standard Student-t vectors z with low < factorᵀz < high.

    Returns z, the factor on the scale of each, and log weights whose mean is the mass.
    """
    from scipy.optimize import lsq_linear
    from scipy.special import gammaincinv

    size, root = len(low), factor.T
    units = np.sqrt(np.sum(root**2, axis=1))
    whiten = solve(factor, np.diag(units), transposed=True)
    nearest = whiten @ lsq_linear(whiten, np.zeros(size), (low / units, high / units), "bvls").x
    pressure = solve(factor, nearest)
    tilt = nearest - root.diagonal() * pressure
    points = even_points(count, size + 1, rng)
    precision, log_weights = np.ones(count), np.zeros(count)
    if np.isfinite(dof):
        pressed = np.count_nonzero(np.abs(pressure * units) > 1)
        shape, rate = max(dof - pressed, dof / 2) / 2, (dof + nearest @ nearest) / 2
        precision = gammaincinv(shape, points[:, -1]) / rate
        log_weights += _log_gamma(precision, dof / 2, dof / 2) - _log_gamma(precision, shape, rate)
    sharpness, z = np.sqrt(precision), np.zeros((size, count))
    for index in range(size):
        so_far, shift = root[index, :index] @ z[:index], tilt[index] * sharpness
        ends = [
            (end[index] * sharpness - so_far) / root[index, index] - shift for end in (low, high)
        ]
        between = TruncatedT(np.minimum(*ends), np.maximum(*ends), np.inf)
        z[index] = shift + between.at_share(points[:, index])
        log_weights += between.log_mass + shift * (shift / 2 - z[index])
    return (z / sharpness).T, 1 / sharpness, log_weights


def _log_gamma(x: Array, shape: float, rate: float) -> Array:
    return shape * math.log(rate) - math.lgamma(shape) + (shape - 1) * np.log(x) - rate * x
