"""A mixture of any distributions."""

from collections.abc import Sequence

import numpy as np

from bayeslin.arrays import Array
from bayeslin.caching import cached_property
from bayeslin.numerics.distributions.distribution import (
    Distribution,
    mixed_log_density,
    mixed_quantile,
    pooled,
)


class Mixture(Distribution):
    """A mixture of distributions of size one."""

    def __init__(self, members: Sequence[Distribution], weights: Array) -> None:
        self.members, self.weights = members, weights / weights.sum()

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The means and standard deviations."""
        means, sds = np.array([member.moments for member in self.members]).transpose(1, 0, 2)
        return pooled(self.weights, means, sds)

    def cdf(self, values: Array) -> Array:
        """The probability of a value or less."""
        return np.stack([member.cdf(values) for member in self.members], -1) @ self.weights

    def logpdf(self, values: Array) -> Array:
        """The log density."""
        each = np.stack([member.logpdf(values) for member in self.members], -1)
        return mixed_log_density(each, self.weights)

    def quantile(self, shares: Array) -> Array:
        """The least value whose `cdf` reaches each share."""
        each = np.hstack([member.quantile(shares) for member in self.members])
        return mixed_quantile(self, shares, each, self.weights)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Independent draws; (count, 1)."""
        counts = rng.multinomial(count, self.weights)
        draws = [member.draw(n, rng) for member, n in zip(self.members, counts, strict=True)]
        return rng.permutation(np.vstack(draws))
