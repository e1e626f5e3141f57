"""One shape, repeated at evenly spaced centres."""

import numpy as np

from bayeslin.arrays import Array
from bayeslin.model.terms.basis import Basis

_LEAST_EXPONENT = -230  # so that no product of two tails is subnormal, which is slow


class _Repeated(Basis):
    @property
    def detail(self) -> float:
        """The spacing of the centres."""
        return (self.high - self.low) / (self.size - 1 if self.size > 1 else 2)

    def _steps(self, x: Array, out: Array | None = None) -> Array:
        """The distance of each x from each centre, in spacings."""
        centres = np.arange(self.size) if self.size > 1 else np.ones(1)
        return np.subtract((x - self.low) / self.detail, centres[:, None], out=out)

    def breaks(self, start: float, stop: float) -> Array:
        """One piece to each spacing, out to where the tails have gone."""
        return self.low + self.detail * np.arange(-20, self.size + 20)


class Gaussian(_Repeated):
    """exp(-u²/2), with u in spacings. Beyond the range they fade, leaving the other terms."""

    gloss = "rbf(x, k) has k evenly spaced Gaussian bumps"

    def fill(self, x: Array, out: Array) -> None:
        """Write the bumps."""
        self._steps(x, out)
        out *= out
        out *= -0.5
        np.exp(np.maximum(out, _LEAST_EXPONENT, out=out), out=out)

    def slopes(self, x: Array) -> Array:
        """Their derivatives."""
        steps = self._steps(x)
        return -steps * np.exp(-(steps**2) / 2) / self.detail


class Sigmoid(_Repeated):
    """1 / (1 + exp(-2u)), with u in spacings. Beyond the range they level off."""

    gloss = "sigmoid(x, k) has k evenly spaced logistic steps"

    def fill(self, x: Array, out: Array) -> None:
        """Write the steps."""
        np.tanh(self._steps(x, out), out=out)
        out += 1
        out /= 2

    def slopes(self, x: Array) -> Array:
        """Their derivatives."""
        return (1 - np.tanh(self._steps(x)) ** 2) / (2 * self.detail)
