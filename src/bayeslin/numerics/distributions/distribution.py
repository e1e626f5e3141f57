"""Vectors of one-dimensional distributions.

Every method that takes values takes an array of shape (any, size) and returns that shape.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from bayeslin.arrays import Array, Indices, log_sum_exp


class Distribution(ABC):
    """`size` distributions, which may depend on one another."""

    size: int = 1

    @property
    @abstractmethod
    def moments(self) -> tuple[Array, Array]:
        """The means and standard deviations."""

    @abstractmethod
    def cdf(self, values: Array) -> Array:
        """The probability of a value or less."""

    @abstractmethod
    def logpdf(self, values: Array) -> Array:
        """The log density; infinite at a point mass."""

    @abstractmethod
    def quantile(self, shares: Array) -> Array:
        """The least value whose `cdf` reaches each share."""

    def first(self, count: int) -> "Distribution":
        """Distributions that begin with the first `count` of these."""
        return self

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Joint draws; (count, size). These are independent unless a subclass knows better."""
        return self.quantile(rng.random((count, self.size)))


def find_quantiles(
    curve: Callable[[Array, Indices], tuple[Array, Array]],
    shares: Array,
    bracket: tuple[Array, Array],
    start: Array,
) -> Array:
    """Where each cdf reaches its share: by Newton's method, bisecting where that strays.

    `curve` gives the cdf and the density at some values, for the given entries.
    """
    low, high = (end.copy() for end in bracket)
    values = np.clip(start, low, high)
    active = np.flatnonzero(high > low)
    last = np.full(len(active), np.inf)
    for _ in range(200):
        if not len(active):
            break
        at, share = values[active], shares[active]
        reached, density = curve(at, active)
        miss = reached - share
        below = low[active] = np.where(miss < 0, at, low[active])
        above = high[active] = np.where(miss < 0, high[active], at)
        with np.errstate(all="ignore"):
            newton = at - miss / density
        inside = (newton >= below) & (newton <= above)
        # The step after a miss this small is off by about its square.
        close = inside & (np.abs(miss) <= 1e-6 * np.minimum(share, 1 - share))
        trusted = close | (inside & (np.abs(miss) < 0.7 * last))
        values[active] = np.where(trusted, newton, below + (above - below) / 2)
        narrow = above - below <= 4e-16 * np.maximum(np.abs(below), np.abs(above))
        going = ~(close | narrow)
        active, last = active[going], np.where(trusted, np.abs(miss), np.inf)[going]
    return values


def pooled(weights: Array, means: Array, sds: Array) -> tuple[Array, Array]:
    """The mean and sd of a mixture whose members run down the first axis."""
    mean = weights @ means
    with np.errstate(invalid="ignore"):
        variance = weights @ (sds**2 + (means - mean) ** 2)
    return mean, np.where(np.isinf(mean), np.inf, np.sqrt(variance))


class Scaled(Distribution):
    """Distributions times positive `units`, whose squares need not be within floating point."""

    def __init__(self, inner: Distribution, units: Array) -> None:
        self.inner, self.units, self.size = inner, units, inner.size

    @property
    def moments(self) -> tuple[Array, Array]:
        """The means and standard deviations."""
        return self.inner.moments[0] * self.units, self.inner.moments[1] * self.units

    def cdf(self, values: Array) -> Array:
        """The probability of a value or less."""
        return self.inner.cdf(values / self.units)

    def logpdf(self, values: Array) -> Array:
        """The log density."""
        return self.inner.logpdf(values / self.units) - np.log(self.units)

    def quantile(self, shares: Array) -> Array:
        """The least value whose `cdf` reaches each share."""
        return self.inner.quantile(shares) * self.units

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Joint draws; (count, size)."""
        return self.inner.draw(count, rng) * self.units


class Blend(Distribution):
    """A mixture of distributions of size one."""

    def __init__(self, members: Sequence[Distribution], weights: Array) -> None:
        self.members, self.weights = members, weights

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
        return _mixed(each, self.weights)

    def quantile(self, shares: Array) -> Array:
        """The least value whose `cdf` reaches each share."""
        if len(self.members) == 1:
            return self.members[0].quantile(shares)
        each = np.hstack([member.quantile(shares) for member in self.members])
        return _between(self, shares, each, self.weights)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Independent draws; (count, 1)."""
        counts = rng.multinomial(count, self.weights)
        draws = [member.draw(n, rng) for member, n in zip(self.members, counts, strict=True)]
        return rng.permutation(np.vstack(draws))


def _mixed(log_densities: Array, weights: Array) -> Array:
    total = log_sum_exp(np.minimum(log_densities, 1e300) + np.log(weights))
    return np.where(total > 1e299, np.inf, total)


def _between(mixture: Distribution, shares: Array, each: Array, weights: Array) -> Array:
    """A mixture's quantiles, which lie between those of its members."""

    def curve(values: Array, _: Indices) -> tuple[Array, Array]:
        return mixture.cdf(values[:, None])[:, 0], np.exp(mixture.logpdf(values[:, None]))[:, 0]

    bracket = each.min(axis=1), each.max(axis=1)
    return find_quantiles(curve, shares[:, 0], bracket, each @ weights)[:, None]


class NoiseLevel(Distribution):
    """A mixture of scale·√(dof/χ²). A zero scale or an infinite dof is a point mass."""

    def __init__(self, scales: Array, dof: Array, weights: Array) -> None:
        self.scales, self.weights = scales[weights > 0], weights[weights > 0]
        self._sharp = (self.scales == 0) | np.isinf(dof[weights > 0])
        self._shape = np.where(self._sharp, 2.0, dof[weights > 0] / 2)

    @classmethod
    def exactly(cls, sd: float) -> "NoiseLevel":
        """A level that is known."""
        return cls(np.array([sd]), np.array([np.inf]), np.ones(1))

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The means and standard deviations."""
        from scipy.special import poch

        shape = self._shape
        mean = np.where(shape > 0.5, np.sqrt(shape) * poch(np.maximum(shape, 0.51), -0.5), np.inf)
        with np.errstate(all="ignore"):
            variance = np.where(shape > 1, shape / (shape - 1) - mean**2, np.inf)
        variance = np.where(shape > 1e5, (1 + 15 / (8 * shape)) / (4 * shape), variance)
        mean, variance = np.where(self._sharp, 1, mean), np.where(self._sharp, 0, variance)
        means, sds = self.scales * mean, self.scales * np.sqrt(variance)
        return pooled(self.weights, means[:, None], sds[:, None])

    def _gamma(self, values: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.where(values <= 0, np.inf, self._shape * (self.scales / values) ** 2)[:, None]

    def cdf(self, values: Array) -> Array:
        """The probability of a value or less."""
        from scipy.special import gammaincc

        smooth = gammaincc(self._shape, self._gamma(values))
        return np.where(self._sharp, (values >= self.scales)[:, None], smooth) @ self.weights

    def logpdf(self, values: Array) -> Array:
        """The log density."""
        from scipy.special import gammaln

        gamma = self._gamma(values)
        with np.errstate(all="ignore"):
            smooth = self._shape * np.log(gamma) - gamma - gammaln(self._shape)
            smooth = np.where(np.isinf(gamma), -np.inf, smooth + np.log(2 / values)[:, None])
        sharp = np.where(values == self.scales, np.inf, -np.inf)[:, None]
        return _mixed(np.where(self._sharp, sharp, smooth), self.weights)

    def quantile(self, shares: Array) -> Array:
        """The least value whose `cdf` reaches each share."""
        from scipy.special import gammainccinv

        shapes, which = np.unique(self._shape, return_inverse=True)
        spread = np.sqrt(shapes / gammainccinv(shapes, shares))[:, which]
        return _between(self, shares, self.scales * np.where(self._sharp, 1, spread), self.weights)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Independent draws; (count, 1)."""
        nodes = rng.choice(len(self.weights), count, p=self.weights)
        spread = np.sqrt(self._shape[nodes] / rng.standard_gamma(self._shape[nodes]))
        return np.asarray(self.scales[nodes] * np.where(self._sharp[nodes], 1, spread))[:, None]
