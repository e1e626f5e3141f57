"""A monotone function of a distribution."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array
from bayeslin.caching import cached_property
from bayeslin.numerics.distributions.distribution import Distribution

Function = Callable[[Array], Array]


@dataclass
class Transformed(Distribution):
    """`forward` of the `inner` distributions, given its inverse, its slope and their moments."""

    inner: Distribution
    forward: Function
    backward: Function
    slope: Function
    find_moments: Callable[[], tuple[Array, Array]]
    falls: Array | bool = False

    def __post_init__(self) -> None:
        self.size, self.sampling_error = self.inner.size, self.inner.sampling_error

    @property
    def node_count(self) -> int:  # type: ignore[override]
        """That of the inner distributions, which may take work to find."""
        return self.inner.node_count

    @classmethod
    def scaled(
        cls, inner: Distribution, units: Array, shifts: Array | float = 0.0
    ) -> "Transformed":
        """Distributions times units, whose squares need not be within floating point, and moved."""
        return cls(
            inner,
            forward=lambda x: x * units + shifts,
            backward=lambda y: (y - shifts) / units,
            slope=lambda x: np.abs(units) + np.zeros(x.shape),
            find_moments=lambda: (
                inner.moments[0] * units + shifts,
                inner.moments[1] * np.abs(units),
            ),
            falls=units < 0,
        )

    @classmethod
    def increasing(
        cls, inner: Distribution, function: Function, ends: Array, moments: tuple[Array, Array]
    ) -> "Transformed":
        """For one distribution that lies between two `ends`, and a function that is smooth there.

        The function should change little over a unit of its argument.
        """
        low, high = ends

        def slope(x: Array) -> Array:
            x = np.clip(x, low, high)
            return np.maximum(function(x + 1e-4) - function(x - 1e-4), np.finfo(float).tiny) / 2e-4

        def backward(values: Array) -> Array:
            from scipy.optimize.elementwise import find_root

            least, most = function(ends)
            wanted = np.clip(values, least, most)
            x = find_root(lambda x, wanted: function(x) - wanted, (low, high), args=(wanted,)).x
            return np.where(values < least, low - 1, np.where(values > most, high + 1, x))

        return cls(inner, function, backward, slope, lambda: moments)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The means and standard deviations."""
        return self.find_moments()

    def cdf(self, values: Array) -> Array:
        """The probability of a value or less."""
        with np.errstate(over="ignore"):  # a value may lie any number of sds away
            shares = self.inner.cdf(self.backward(values))
        return np.where(self.falls, 1 - shares, shares)

    def logpdf(self, values: Array) -> Array:
        """The log density."""
        inner = self.backward(values)
        return self.inner.logpdf(inner) - np.log(self.slope(inner))

    def quantile(self, shares: Array) -> Array:
        """The least value whose `cdf` reaches each share."""
        return self.forward(self.inner.quantile(np.where(self.falls, 1 - shares, shares)))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Joint draws; (count, size)."""
        return self.forward(self.inner.draw(count, rng))
