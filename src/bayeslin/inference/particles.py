"""Weighted draws become components."""

from collections.abc import Mapping

import numpy as np

from bayeslin.arrays import Array, Indices, normalised
from bayeslin.inference.components import Components
from bayeslin.numerics.linalg.triangular import qr_factor

KEPT = 2048
FEWEST = 300  # effective draws; weights more uneven than this are flattened
_KERNEL = 0.2


def smoothed(
    columns: Indices,
    draws: Array,
    log_weights: Array,
    noise: Array,
    level: Array,
    unknowns: Mapping[int, Array],
    rng: np.random.Generator,
    sharp: bool,
) -> Components:
    """A narrow Gaussian about each of some draws, with the mean and covariance of them all.

    If `sharp`, the draws stay points, so that none strays past a bound.
    """
    weights = normalised(log_weights)
    while weights @ weights > 1 / FEWEST:
        weights = normalised(log_weights := 0.9 * log_weights)
    centre = weights @ draws
    spread = qr_factor((draws - centre) * np.sqrt(weights)[:, None])
    # Resampling in order of size keeps the tails, and the noise level, evenly represented.
    order = np.argsort(level if noise.any() or not len(columns) else draws[:, -1])
    indices = np.searchsorted(np.cumsum(weights[order]), (np.arange(KEPT) + rng.random()) / KEPT)
    chosen, times = np.unique(order[np.minimum(indices, len(order) - 1)], return_counts=True)
    shares = times / KEPT
    axes, offsets, kernel = np.eye(len(columns)), draws[chosen] - centre, 0.0
    if not sharp:
        axes, kernel = spread.T, _KERNEL
        offsets = np.linalg.lstsq(axes, offsets.T, 1e-14)[0].T
        offsets -= shares @ offsets
        values, vectors = np.linalg.eigh(offsets.T * shares @ offsets)
        offsets = (
            offsets @ (vectors * np.sqrt((1 - kernel**2) / np.maximum(values, 0.01))) @ vectors.T
        )
    return Components(
        columns,
        centre,
        axes,
        offsets,
        np.full(offsets.shape, kernel**2),
        shares,
        np.inf,
        noise[chosen],
        level[chosen],
        {name: values[chosen] for name, values in unknowns.items()},
    )
