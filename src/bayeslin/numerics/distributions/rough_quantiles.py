"""Quantiles of very many large mixtures, to a few thousandths of an sd.

Single precision and a nearest-entry table of the cdf make a pass over a mixture ten times as quick
as an exact one. The mixture is nearly a Student-t, so on that law's scale its cdf is nearly a line,
and two passes of the secant method usually do.
"""

from functools import lru_cache

import numpy as np

from bayeslin.arrays import Array
from bayeslin.numerics.distributions.student_t import GAUSSIAN_DOF
from bayeslin.numerics.distributions.t_mixture import TMixture

LEAST_SHARE = 0.002  # further out than this, the table is too coarse
_PER_UNIT, _REACH = 256, 64  # entries of the table in a unit of z, and the units on each side
_ENOUGH = 0.02  # a secant step, in sds, after which the error is under a tenth of that
_MOST_PASSES = 8
_LEAST_SD = 1e-20  # so that a point mass does not divide by zero in single precision
_LEAST_SCALE = 1e-4  # of a node, in the mixture's sds, so that its entries keep their digits
_LEAST_TAIL = 1e-6  # single precision cannot tell a smaller one from none


@lru_cache(maxsize=16)
def _table(dof: float) -> Array:
    from scipy.special import stdtr

    z = (np.arange(2 * _REACH * _PER_UNIT) + 0.5) / _PER_UNIT - _REACH
    return stdtr(min(dof, GAUSSIAN_DOF), z).astype(np.float32)


def rough_quantiles(mixture: TMixture, shares: Array) -> Array:
    """The quantile of each row at each of a few shares; (shares, rows)."""
    from scipy.special import stdtrit

    dofs, which = np.unique(mixture.dof, return_inverse=True)
    rows = len(mixture.locations)
    if mixture.cuts or dofs[0] < 3:
        return np.array([mixture.quantile(np.full(rows, share)) for share in shares])
    table = np.concatenate([_table(dof) for dof in dofs.tolist()])
    dof = min(dofs[0], GAUSSIAN_DOF)
    weights = mixture.weights.astype(np.float32)

    # At x sds from the mean, a node's entry in the table is start + x·slope.
    centre = mixture.locations @ mixture.weights
    start, slope = np.empty((2, *mixture.locations.shape), np.float32)
    unit = np.abs(mixture.locations[:, :: 1 + len(weights) // 8] - centre[:, None]).max(axis=1)
    unit = np.maximum(unit + mixture.scales[:, weights.argmax()], np.finfo(float).tiny)[:, None]
    np.multiply(centre[:, None] - mixture.locations, 1 / unit, out=start, casting="same_kind")
    np.multiply(mixture.scales, 1 / unit, out=slope, casting="same_kind")
    sd = np.sqrt(np.square(start) @ weights + np.square(slope) @ weights)[:, None] + _LEAST_SD
    np.divide(_PER_UNIT * sd, np.maximum(slope, _LEAST_SCALE * sd, out=slope), out=slope)
    start /= sd
    start *= slope
    start += _REACH * _PER_UNIT

    def score(x: Array, active: Array | slice) -> Array:
        entries = slope[active] * x[:, None].astype(np.float32)
        entries += start[active]
        index = np.clip(entries, 0, 2 * _REACH * _PER_UNIT - 1, out=entries).astype(np.intp)
        if len(dofs) > 1:
            index += which * 2 * _REACH * _PER_UNIT
        return stdtrit(
            dof, np.clip(table.take(index, mode="wrap") @ weights, _LEAST_TAIL, 1 - _LEAST_TAIL)
        )

    found = np.empty((len(shares), rows))
    for out, share in zip(found, shares, strict=True):
        target, active = stdtrit(dof, share), np.arange(rows)
        x, gradient = np.full(rows, target), np.ones(rows)
        reached = score(x, slice(None))
        for passes in range(_MOST_PASSES):
            step = (target - reached) / gradient
            out[active] = x + step
            enough = _ENOUGH if passes else _ENOUGH / 3  # the first gradient is a guess
            going = np.maximum(np.abs(step), np.abs(target - reached)) > enough
            active, x, step, before = active[going], (x + step)[going], step[going], reached[going]
            if not len(active):
                break
            reached = score(x, slice(None) if len(active) == rows else active)
            gradient = np.clip((reached - before) / step, 0.3, 100)
        out[:] = centre + out * (sd * unit)[:, 0]
        if len(active):  # as at a point mass
            out[active] = mixture[active].quantile(np.full(len(active), share))
    return found
