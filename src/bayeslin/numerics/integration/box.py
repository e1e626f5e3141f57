"""Weighted draws of a Gaussian x = mean + factorᵀz within a box.

The coordinates are drawn one after another from truncated normals (Geweke, Hajivassiliou
and Keane). Each draw looks ahead at the bounds still to come, through the Gaussian factors that
expectation propagation finds for them. So the weights stay even with hundreds of correlated bounds,
and when the data lie far outside.
"""

from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array, squared_norms
from bayeslin.numerics.distributions.truncated_t import RULE, TruncatedT
from bayeslin.numerics.linalg.triangular import inverse, qr_factor, qr_factors

_MOST_SWEEPS = 60
_DAMPING = 0.6
_SETTLED = 0.01  # the most that a mean may still move in a sweep, in sds


class Sites(NamedTuple):
    """For each coordinate, exp(force·(x - centre) - precision·(x - centre)²/2)."""

    centre: Array
    force: Array
    precision: Array

    def tempered(self, power: float) -> "Sites":
        """Those factors to a power."""
        return Sites(self.centre, self.force * power, self.precision * power)

    def force_at(self, x: Array) -> Array:
        """The slope of the log of each factor."""
        return self.force - self.precision * (x - self.centre)


def sites_for(
    factor: Array, mean: Array, low: Array, high: Array, start: Sites | None = None
) -> Sites:
    """The factors that give each coordinate the mean and variance which its own limits would.

    Any factors give valid draws, so they need not converge; better ones give more even weights.
    """
    size = len(mean)
    sites, before = start or Sites(mean, *np.zeros((2, size))), mean + np.inf
    for _ in range(_MOST_SWEEPS):
        rows = np.vstack([factor.T * np.sqrt(sites.precision)[:, None], np.eye(size)])
        root = factor.T @ inverse(qr_factor(rows))
        centre = mean + root @ (sites.force_at(mean) @ root)
        variances = squared_norms(root, 1)
        if np.max((centre - before) ** 2 / variances) < _SETTLED**2:
            break
        # Each coordinate without its own factor, and then within its limits.
        wider = variances / np.maximum(1 - sites.precision * variances, 1e-12)
        before, force, sds = centre, sites.force_at(centre), np.sqrt(wider)
        free = centre - wider * force
        z = TruncatedT((low - free) / sds, (high - free) / sds, np.inf).at_rule
        shift = RULE[1] @ z
        narrowing = np.clip(RULE[1] @ (z - shift) ** 2, 1e-12, 1)
        new = Sites(free + sds * shift, shift / sds, (1 / narrowing - 1) / wider)
        sites = Sites(
            centre,
            force + _DAMPING * (new.force_at(centre) - force),
            sites.precision + _DAMPING * (new.precision - sites.precision),
        )
    return sites


def each_times(rows: Array, matrices: Array) -> Array:
    """Each row times its own matrix, or times the only one."""
    return rows @ matrices[0] if len(matrices) == 1 else (rows[:, None] @ matrices)[:, 0]


def draw_within(
    factors: Array, sds: Array, means: Array, low: Array, high: Array, sites: Sites, normals: Array
) -> tuple[Array, Array]:
    """Standard normal z with low < mean + sd·factorᵀz < high, and their log weights.

    Args:
        factors: upper triangular with a positive diagonal; (draws or 1, size, size).
        sds, means: one for each draw, or one for all.
        sites: those for an sd of one.
        normals: (draws, size), which the draws are a smooth function of.
    """
    from scipy.special import ndtr

    size, pivots = len(low), factors.diagonal(0, 1, 2)
    # With every site, z has the precision LᵀL for a lower triangular L, and so L·z is N(target, I).
    rows = factors.mT * np.sqrt(sites.precision)[:, None]
    rows = np.concatenate([rows, np.broadcast_to(np.eye(size), rows.shape)], axis=1)
    lower = qr_factors(rows[:, :, ::-1])[:, ::-1, ::-1]
    forces = sites.force_at(means) / sds[:, None]
    targets = each_times(each_times(forces, factors.mT), np.linalg.inv(lower))
    z, log_weights = np.zeros(normals.shape, order="F"), np.zeros(len(normals))
    for index in range(size):
        both = np.stack([lower[:, index, :index], factors[:, :index, index]], axis=2)
        led, moved = each_times(z[:, :index], both).T
        root = lower[:, index, index]
        pivot = pivots[:, index]
        own = sites.precision[index]
        # The law of this z given the earlier ones, with its own site replaced by its limits.
        precision = np.maximum(root**2 - own * pivot**2, 1)
        pull = root * (targets[:, index] - led) - pivot * (forces[:, index] - own * moved)
        centre, sd = pull / precision, precision**-0.5
        least, most = (
            (((end[index] - means[:, index]) / sds - moved) / pivot - centre) / sd
            for end in (low, high)
        )
        between = TruncatedT(least, most, np.inf)
        standard = between.quantile(ndtr(normals[:, index]))
        z[:, index] = centre + sd * standard
        log_weights += between.log_mass + np.log(sd) + (standard**2 - z[:, index] ** 2) / 2
    return z, log_weights
