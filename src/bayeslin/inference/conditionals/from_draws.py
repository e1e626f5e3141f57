"""Weighted draws of β as a conditional, with a point mass or a narrow Gaussian at each."""

from dataclasses import replace

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.inference.conditionals.conditional import ROUNDING_SINGULAR
from bayeslin.inference.conditionals.gaussians import Gaussians
from bayeslin.numerics.linalg.triangular import qr_factor

_KERNEL = 0.2  # the sd of the Gaussian about a draw, over that of all the draws


def at_points(draws: Array, weights: Array, noise: Array) -> Gaussians:
    """Point masses at draws of β, (draws, size), each with its σ², on their principal axes."""
    columns = np.flatnonzero(draws.any(axis=0))
    centre = weights @ draws[:, columns]
    gaps = draws[:, columns] - centre
    units = np.sqrt(weights @ gaps**2)
    units = np.where(units > 0, units, 1.0)
    factor = qr_factor(gaps / units * np.sqrt(weights)[:, None])
    _, lengths, directions = np.linalg.svd(factor, full_matrices=False)
    real = lengths > ROUNDING_SINGULAR * lengths.max(initial=0)
    offsets = gaps / units @ directions[real].T / lengths[real]
    return Gaussians(
        draws.shape[1],
        columns,
        centre=centre[None],
        axes=(directions[real].T * lengths[real] * units[:, None])[None],
        frame=np.zeros(len(draws), np.intp),
        offsets=offsets,
        variances=np.zeros_like(offsets),
        noise=noise,
        dof=np.inf,
        log_marginal=np.zeros(len(draws)),
    )


def smoothed(points: Gaussians, nodes: Indices, weights: Array) -> Gaussians:
    """A narrow Gaussian about each of some `nodes` of `at_points`, so that there is a density.

    Their centres are moved so that, with these weights, they keep all the points' moments.
    """
    offsets = points.offsets[nodes] - weights @ points.offsets[nodes]
    values, vectors = np.linalg.eigh(offsets.T * weights @ offsets)
    offsets = offsets @ (vectors * np.sqrt((1 - _KERNEL**2) / np.maximum(values, 0.01))) @ vectors.T
    return replace(
        points.take(nodes), offsets=offsets, variances=np.full(offsets.shape, _KERNEL**2)
    )


def sharpened(points: Gaussians) -> Gaussians:
    """The points again, if these are the Gaussians that `smoothed` put about them."""
    if not (points.variances == _KERNEL**2).all():
        return points
    offsets = points.offsets / np.sqrt(1 - _KERNEL**2)
    return replace(points, offsets=offsets, variances=np.zeros_like(offsets))


def widened(points: Gaussians, root: Array) -> Gaussians:
    """A Gaussian about each of some point masses, with the covariance σ²·root·rootᵀ."""
    columns = np.union1d(points.columns, np.flatnonzero(root.any(axis=1)))
    whole = np.zeros((points.size, 1 + points.rank))
    whole[points.columns] = np.column_stack([points.centre[0], points.axes[0]])
    typical = float(np.median(points.noise))
    whole = np.hstack([whole, root * np.sqrt(typical)])[None, columns]
    variances = np.repeat(points.noise[:, None] / typical, root.shape[1], axis=1)
    return replace(
        points,
        columns=columns,
        centre=whole[:, :, 0],
        axes=whole[:, :, 1:],
        offsets=np.hstack([points.offsets, 0 * variances]),
        variances=np.hstack([points.variances, variances]),
    )
