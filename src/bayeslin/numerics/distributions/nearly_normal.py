"""A law that is known by its first three cumulants (Cornish and Fisher, 1937)."""

from collections.abc import Callable

import numpy as np

from bayeslin.arrays import Array
from bayeslin.numerics.distributions.distribution import Distribution
from bayeslin.numerics.distributions.tabulated import Curve, Tabulated
from bayeslin.numerics.distributions.transformed import Transformed

_NO_BEND = 1e-9  # stands for a skew of zero, where the log-normal form is 0/0


def cumulants(values: Array, weights: Array) -> Array:
    """The mean, the variance and the third cumulant."""
    mean = weights @ values
    gaps = values - mean
    return np.array([mean, weights @ gaps**2, weights @ gaps**3])


def nearly_normal(
    own: Array, function: Callable[[Array], Array], moments: tuple[Array, Array]
) -> Distribution:
    """An increasing function, whose `moments` are given, of a variable with these cumulants."""
    mean, sd = own[0], np.sqrt(own[1])
    bend = np.clip(own[2] / max(sd**3, np.finfo(float).tiny) / 3, -0.3, 0.3) or _NO_BEND
    spread = np.sqrt(np.expm1(bend**2)) / abs(bend)
    z = np.linspace(-7, 7, 561)

    def value_at(z: Array) -> Array:
        """As z + skew·(z² - 1)/6, but increasing everywhere: a standardised log-normal."""
        return function(mean + sd * np.expm1(bend * z - bend**2 / 2) / bend / spread)

    normal = Tabulated([Curve(z, np.exp(-(z**2) / 2))])
    return Transformed.increasing(normal, value_at, z[[0, -1]], moments)
