"""Weighted draws become a mixture that has a density."""

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.inference.conditionals.gaussians import Gaussians
from bayeslin.numerics.linalg.triangular import qr_factor

_KERNEL = 0.2  # the sd of each kernel, over that of all the draws


def smoothed(
    columns: Indices, draws: Array, weights: Array, kept: Array, shares: Array, noise: Array
) -> Gaussians:
    """A narrow Gaussian about each of some `kept` draws, which have the `shares` and the σ².

    Their centres are moved so that the mixture has the mean and the covariance of all the draws.
    """
    own = draws[:, columns]
    centre = weights @ own
    units = np.sqrt(weights @ (own - centre) ** 2)
    units = np.where(units > 0, units, 1.0)
    _, lengths, directions = np.linalg.svd(
        qr_factor((own - centre) / units * np.sqrt(weights)[:, None])
    )
    real = lengths > 1e-13 * lengths.max(initial=0)
    lengths, directions = lengths[real], directions[: len(real)][real]
    offsets = (kept[:, columns] - centre) / units @ directions.T / lengths
    offsets -= shares @ offsets
    values, vectors = np.linalg.eigh(offsets.T * shares @ offsets)
    offsets = offsets @ (vectors * np.sqrt((1 - _KERNEL**2) / np.maximum(values, 0.01))) @ vectors.T
    return Gaussians(
        draws.shape[1],
        columns,
        centre=centre[None],
        axes=(directions.T * lengths * units[:, None])[None],
        frame=np.zeros(len(kept), np.intp),
        offsets=offsets,
        variances=np.full(offsets.shape, _KERNEL**2),
        noise=noise,
        dof=np.inf,
        log_marginal=np.zeros(len(kept)),
    )
