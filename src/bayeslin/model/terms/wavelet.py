"""Haar wavelets."""

import numpy as np

from bayeslin.arrays import Array
from bayeslin.model.terms.basis import Basis

_NUDGE = 1e-9  # in cells; keeps a reading on a boundary in the same cell whatever its units


class Haar(Basis):
    """`size` levels. Level j has 2^j columns, each 1 then -1 on its own share of the range.

    With the intercept they give a step function of 2^size equal cells, whose end values hold
    beyond the range.
    """

    gloss = "wavelet(x, k) has k levels of wavelets"

    has_slope = False
    max_size = 12

    @property
    def width(self) -> int:
        """All the levels' columns."""
        return 2**self.size - 1

    def fill(self, x: Array, out: Array) -> None:
        """Write the wavelets."""
        cells = 2**self.size
        position = (x - self.low) / (self.high - self.low) * cells + _NUDGE
        cell = np.clip(position, 0, cells - 1).astype(np.intp)
        rows = np.arange(len(x))
        out[:] = 0
        for level in range(self.size):
            half = cell >> (self.size - level - 1)
            out[2**level - 1 + (half >> 1), rows] = 1 - 2 * (half & 1)

    def slopes(self, x: Array) -> Array:
        """Zero, as it is between the steps."""
        return np.zeros((self.width, len(x)))

    def breaks(self, start: float, stop: float) -> Array:
        """The edges of the cells."""
        return np.linspace(self.low, self.high, 2**self.size + 1)
