"""The standard Student-t distribution, which is Gaussian at infinite degrees of freedom."""

from functools import lru_cache

import numpy as np

from bayeslin.arrays import Array

_CELLS = 4096
_KNEE = 4.0
GAUSSIAN_DOF = 1e18  # stands for infinity, which the special functions do not all take
TABLE_REACH = 1e9  # z is clipped to this, since the table takes no infinite value


def student_log_density(z: Array, dof: Array | float) -> Array:
    """The log density of the standard Student-t, which is Gaussian at infinite dof."""
    from scipy.special import poch

    if np.isinf(dof).all():
        return np.asarray(-(z**2 + np.log(2 * np.pi)) / 2)
    dof = np.minimum(dof, GAUSSIAN_DOF)
    constant = np.log(poch(dof / 2, 0.5) / np.sqrt(dof * np.pi))
    return np.asarray(constant - (dof + 1) / 2 * np.log1p(z**2 / dof))


def precision_nodes(dof: float, depth: float = 23.0) -> tuple[Array, Array]:
    """Nodes λ and weights such that the mixture of N(0, 1/λ) is the standard Student-t."""
    if np.isinf(dof):
        return np.ones(1), np.ones(1)
    step = min(0.5, 0.8 * np.sqrt(2 / dof))
    log_nodes = step * np.arange(-int(2 * depth / dof / step) - 20, 20)
    log_weights = dof / 2 * (log_nodes - np.expm1(log_nodes))
    kept = log_weights > -depth
    weights = np.exp(log_weights[kept])
    return np.exp(log_nodes[kept]), weights / weights.sum()


@lru_cache(maxsize=16)
def _table(dof: float) -> Array:
    """Cubic Hermite pieces in w = z / (4 + |z|), in which the tails end smoothly at ±1."""
    from scipy.special import ndtr, stdtr

    w = np.linspace(-1, 1, _CELLS + 1)[1:-1]
    z = _KNEE * w / (1 - np.abs(w))
    height = np.concatenate([[0], ndtr(z) if np.isinf(dof) else stdtr(dof, z), [1]])
    slope = np.exp(student_log_density(z, dof)) * _KNEE / (1 - np.abs(w)) ** 2 * 2 / _CELLS
    slope, rise = np.pad(slope, 1), np.diff(height)
    first, last = slope[:-1], slope[1:]
    pieces = [height[:-1], first, 3 * rise - 2 * first - last, first + last - 2 * rise]
    return np.array(pieces)


def cdf_and_density(z: Array, dof: float) -> tuple[Array, Array]:
    """The cdf and the density at each z, from a table: ten times faster than the special function.

    For 3 or more degrees of freedom, the cdf is within 1e-12.
    """
    shrink = 1 / (_KNEE + np.abs(z))
    t = z * shrink
    t += 1
    t *= _CELLS / 2
    cell = t.astype(np.intp)
    t -= cell
    constant, linear, square, cube = (row.take(cell, mode="clip") for row in _table(dof))
    # Horner's rule, in place: `square` becomes the cubic at t, and `cube` its derivative.
    cube *= t
    square += cube
    cube += square
    cube += square
    square *= t
    cube *= t
    cube += linear
    square += linear
    square *= t
    square += constant
    shrink *= shrink
    cube *= shrink
    cube *= _KNEE * _CELLS / 2
    return square, cube


def inflation(dof: float) -> float:
    """A Student-t's variance over its squared scale; 1 where it has no variance."""
    return dof / (dof - 2) if 2 < dof < np.inf else 1.0
