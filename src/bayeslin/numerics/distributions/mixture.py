"""A mixture of any distributions."""

from collections.abc import Sequence

import numpy as np

from bayeslin.arrays import Array
from bayeslin.caching import cached_property
from bayeslin.numerics.distributions.distribution import (
    Distribution,
    central_moments,
    mixed_log_density,
    mixed_quantile,
    pooled,
)

_ALIKE = 5.0  # times the leading sd, within which cutting each member's tails cuts the mixture's


class Mixture(Distribution):
    """A mixture of distributions of one size. If it `is_heavy`, it may have no moments."""

    def __init__(
        self, members: Sequence[Distribution], weights: Array, is_heavy: bool = False
    ) -> None:
        self.members, self.weights, self._is_heavy = members, weights / weights.sum(), is_heavy
        self.sampling_error = max(each.sampling_error for each in members)
        self.size, self.node_count = members[0].size, sum(each.node_count for each in members)

    def first(self, count: int) -> "Mixture":
        """Distributions that begin with the first `count` of these."""
        firsts = [member.first(count) for member in self.members]
        is_even = len({each.size for each in firsts}) == 1
        return Mixture(firsts, self.weights, self._is_heavy) if is_even else self

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The means and standard deviations."""
        means, sds = np.array([member.moments for member in self.members]).transpose(1, 0, 2)
        if self._is_heavy and not (sds <= _ALIKE * sds[self.weights.argmax()]).all():
            return central_moments(self)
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
        each = np.stack([member.quantile(shares) for member in self.members], -1)
        return mixed_quantile(self, shares, each, self.weights)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Joint draws; (count, size)."""
        counts = rng.multinomial(count, self.weights)
        draws = [member.draw(n, rng) for member, n in zip(self.members, counts, strict=True) if n]
        return rng.permutation(np.vstack([np.empty((0, self.size)), *draws]))
