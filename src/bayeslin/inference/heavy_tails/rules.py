"""A ladder of rules for one group's effects z, which are scaled to be about N(0, I) at their peak.

The first levels are Gauss-Hermite rules. The rest are ever finer trapezoid rules in t, where
z = c·sinh(t/c), which reach heavy tails and further peaks.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.numerics.integration.accuracy import ConvergenceError

_ORDERS = (3, 5, 7, 10, 14)
_KNEE = 2.0  # c
_STEP, _FINER = 0.7, 0.7  # the first trapezoid rule's step, and each one's over the last
_BOUND = 9.0  # keeps the exponential of any small multiple finite
_MOST_NODES = 1_000_000
_FAINT = 1e-9  # the weight of a corner node that is left out

FIRST_WIDE = len(_ORDERS)


class Nodes(NamedTuple):
    """`z`, (nodes, effects), and the log weights of an integral over z / √(2π) on each axis."""

    z: Array
    log_weights: Array

    @property
    def drawn_in(self) -> Array:
        """z near the peak, but bounded, and with the far nodes no further apart than the near."""
        t = _KNEE * np.arcsinh(self.z / _KNEE)
        return t / np.maximum(np.linalg.norm(t, axis=1, keepdims=True) / _BOUND, 1)


@lru_cache(maxsize=32)
def nodes_at(level: int, size: int, reach: float) -> Nodes:
    """The rule of a level for so many effects. A trapezoid rule goes out to `reach`."""
    if level < FIRST_WIDE:
        line, weights = np.polynomial.hermite_e.hermegauss(_ORDERS[level])
        z = _product(line, size)
        shares = _product(weights / weights.sum(), size).prod(axis=1)
        z, shares = z[shares > _FAINT], shares[shares > _FAINT]
        return Nodes(z, np.log(shares / shares.sum()) + np.sum(z**2, axis=1) / 2)
    step = _STEP * _FINER ** (level - FIRST_WIDE)
    half = math.ceil(_KNEE * math.asinh(reach / _KNEE) / step)
    if (2 * half + 1) ** size > _MOST_NODES:
        raise ConvergenceError("A group's effects have peaks that are too far apart.")
    t = _product(step * np.arange(-half, half + 1), size) / _KNEE
    z = _KNEE * np.sinh(t)
    within = np.linalg.norm(z, axis=1) <= reach
    log_weights = np.log(np.cosh(t) * step / math.sqrt(2 * math.pi)).sum(axis=1)
    return Nodes(z[within], log_weights[within])


def level_to_see(distances: Array, widths: Array) -> Indices:
    """The first level whose nodes cannot miss a peak of some sd, at some distance."""
    steps = 2 * widths / np.hypot(1, distances / _KNEE)
    finer = np.ceil(np.log(steps / _STEP) / math.log(_FINER))
    return FIRST_WIDE + np.maximum(finer, 0).astype(np.intp)


def _product(line: Array, size: int) -> Array:
    return np.stack(np.meshgrid(*[line] * size, indexing="ij"), axis=-1).reshape(-1, size)
