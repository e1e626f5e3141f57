"""A weighted sample."""

import numpy as np

from bayeslin.arrays import Array
from bayeslin.caching import cached_property
from bayeslin.numerics.distributions.distribution import Distribution, pooled


class Points(Distribution):
    """Point masses at some values, with weights that add up to one."""

    def __init__(self, values: Array, weights: Array) -> None:
        self.values, which = np.unique(values, return_inverse=True)
        self.weights = np.bincount(which, weights)
        self._below = np.append(0, np.cumsum(self.weights))

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The mean and the standard deviation."""
        return pooled(self.weights, self.values[:, None], np.zeros((len(self.values), 1)))

    def cdf(self, values: Array) -> Array:
        """The probability of a value or less."""
        return np.minimum(self._below[np.searchsorted(self.values, values, "right")], 1)

    def logpdf(self, values: Array) -> Array:
        """Infinite at each point, and minus infinity elsewhere."""
        return np.where(np.isin(values, self.values), np.inf, -np.inf)

    def quantile(self, shares: Array) -> Array:
        """The least value whose `cdf` reaches each share."""
        return self.values[np.searchsorted(self._below[1:-1], shares)]
