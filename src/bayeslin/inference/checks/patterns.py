"""Tests for patterns in residuals. Each gives the size of an effect that is both sure and large."""

import math

import numpy as np

from bayeslin.arrays import Array


def autocorrelation(values: Array, dof: float, neighbours: float) -> float | None:
    """The correlation of each residual with the next, less what fitting alone would cause."""
    if dof < 8:
        return None
    found = values[1:] @ values[:-1] / max(values @ values, 1e-300) + neighbours / dof
    z = found * math.sqrt(dof + 2)
    return float(min(found, 1)) if (z > 2.45 or z < -2.9) and abs(found) > 0.1 else None


def mismatch(values: Array, dof: float) -> float | None:
    """The scatter over the quoted error bars."""
    from scipy.special import chdtrc

    chance, ratio = chdtrc(dof, values @ values), math.sqrt(values @ values / max(dof, 1e-9))
    return ratio if dof >= 1 and not 0.007 < chance < 0.998 and not 0.9 < ratio < 1.1 else None


def changing_spread(values: Array, positions: Array, level: float) -> tuple[float, str] | None:
    """The ratio of the widest spread to the narrowest, and where the widest is.

    The square roots of the residuals' sizes are nearly Gaussian, and are regressed on a line and a
    parabola in the rank of the position.
    """
    from scipy.special import fdtrc

    step = len(values) // 20_000 + 1
    sizes, positions = np.sqrt(np.abs(values[::step])), positions[::step]
    if len(sizes) < 12 or not np.ptp(positions) > 1e-9 * np.abs(positions).max():
        return None
    ordered = np.sort(positions)
    ranks = (
        np.searchsorted(ordered, positions) + np.searchsorted(ordered, positions, "right")
    ) / len(sizes) - 1
    design = np.vander(ranks, 3)
    weights, _, rank, _ = np.linalg.lstsq(design, sizes)
    smooth, spare = design @ weights, len(sizes) - rank
    explained, left = np.sum((smooth - sizes.mean()) ** 2), np.sum((sizes - smooth) ** 2)
    ratio = (smooth.max() / max(smooth.min(), 0.1 * smooth.max(), 1e-300)) ** 2
    if (
        fdtrc(rank - 1, spare, explained / (rank - 1) / max(left / spare, 1e-300)) > level
        or ratio < 1.3
    ):
        return None
    widest = ranks[smooth.argmax()]
    return float(ratio), "low" if widest < -0.45 else "high" if widest > 0.45 else "middling"
