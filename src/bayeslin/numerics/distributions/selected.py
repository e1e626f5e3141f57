"""One of some distributions, as many times as is wanted."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array
from bayeslin.caching import cached_property
from bayeslin.numerics.distributions.distribution import Distribution


@dataclass
class Selected(Distribution):
    """The `inner` one at a `position`, in each of `size` rows."""

    inner: Distribution
    position: int
    size: int = 1

    def __post_init__(self) -> None:
        self.sampling_error = self.inner.sampling_error

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The means and standard deviations."""
        means, sds = (np.full(self.size, each[self.position]) for each in self.inner.moments)
        return means, sds

    def _asked(self, ask: Callable[[Array], Array], values: Array) -> Array:
        answers = ask(np.tile(values.reshape(-1, 1), self.inner.size))
        return answers[:, self.position].reshape(values.shape)

    def cdf(self, values: Array) -> Array:
        """The probability of a value or less."""
        return self._asked(self.inner.cdf, values)

    def logpdf(self, values: Array) -> Array:
        """The log density."""
        return self._asked(self.inner.logpdf, values)

    def quantile(self, shares: Array) -> Array:
        """The least value whose `cdf` reaches each share."""
        return self._asked(self.inner.quantile, shares)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Joint draws; (count, size)."""
        return np.tile(self.inner.draw(count, rng)[:, [self.position]], self.size)
