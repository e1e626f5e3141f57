"""Vectors of one-dimensional distributions.

Every method that takes values takes an array of shape (any, size) and returns that shape.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from typing import Self

import numpy as np

from bayeslin.arrays import TINY, Array, Indices, log_sum_exp
from bayeslin.caching import cached_property

_VAST = 1e150  # stands for an infinite value
_VAST_LOG = 1e300  # stands for an infinite log density, which a sum of exponentials cannot take
_LEAST_UNIT = 1e-100  # of a search, for members whose quantiles are all zero
_ZERO = 1e-12  # in those units, a quantile that is a point mass at zero
_CLOSE = 1e-6  # a miss, relative to the tail. The step after it is off by about its square
_ADJACENT = 4e-16  # the relative width of a bracket that has hardly a float inside it
_ROUNDING = 1e-12  # relative, in the mean of a point mass


class Distribution(ABC):
    """`size` distributions, which may depend on one another."""

    size: int = 1
    sampling_error: float = 0.0  # of the end of a 95% interval, in sds, if it is known by draws
    node_count: int = 1  # how many laws are mixed in each, which sets the cost of a quantile

    @cached_property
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

    def with_moments(self, means: Array, sds: Array) -> Self:
        """These distributions, with moments that are known better than their shapes give them."""
        known = copy(self)
        known.__dict__["moments"] = means, sds
        return known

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
        close = inside & (np.abs(miss) <= _CLOSE * np.minimum(share, 1 - share))
        trusted = close | (inside & (np.abs(miss) < 0.7 * last))
        values[active] = np.where(trusted, newton, below + (above - below) / 2)
        narrow = above - below <= _ADJACENT * np.maximum(np.abs(below), np.abs(above))
        going = ~(close | narrow)
        active, last = active[going], np.where(trusted, np.abs(miss), np.inf)[going]
    return values


def pooled(weights: Array, means: Array, sds: Array) -> tuple[Array, Array]:
    """The mean and sd of a mixture whose members run down the first axis.

    There is a weight for each member, or one for each of the `means`.
    """

    def mixed(values: Array) -> Array:
        if weights.ndim == 1:
            return np.asarray(weights @ values)
        return np.asarray(np.einsum("m...,m...->...", weights, values))

    mean = mixed(means)
    with np.errstate(invalid="ignore"):
        variance = mixed(sds**2 + (means - mean) ** 2)
    return mean, np.where(np.isinf(mean), np.inf, np.sqrt(variance))


def mixed_log_density(log_densities: Array, weights: Array) -> Array:
    """A mixture's log density from its members', along the last axis; infinite if any is."""
    total = log_sum_exp(np.minimum(log_densities, _VAST_LOG) + np.log(weights))
    return np.where(total > _VAST_LOG / 10, np.inf, total)


def mixed_quantile(mixture: Distribution, shares: Array, each: Array, weights: Array) -> Array:
    """A mixture's quantiles, which lie between its members', (shares, size, members).

    They are sought in arsinh of the value, where even an infinite end is a few halvings away.
    """
    each = np.clip(each, -_VAST, _VAST).reshape(shares.size, -1)
    start = each[:, weights.argmax()]
    unit = np.where(np.abs(each) < _VAST, np.abs(each), 0).max(axis=1) * 1e-3 + _LEAST_UNIT
    values, wanted = np.nan_to_num(start), shares.ravel()
    # The cdf of a large sample moves in jumps, so there a share is met once it is this near.
    grains = np.minimum(1e-4, np.minimum(wanted, 1 - wanted) / 100) * (mixture.node_count > 2000)

    def curve(places: Array, entries: Indices) -> tuple[Array, Array]:
        values[entries] = np.sinh(places) * unit[entries]
        with np.errstate(all="ignore"):
            cdf, logs = (
                ask(values.reshape(shares.shape)).ravel()[entries]
                for ask in (mixture.cdf, mixture.logpdf)
            )
            has_jumps = ~np.isfinite(logs) | (mixture.sampling_error > 0)
            is_met = has_jumps & (np.abs(cdf - wanted[entries]) < grains[entries])
            cdf = np.where(is_met, wanted[entries], cdf)
            return cdf, TINY + np.exp(np.minimum(logs, 300)) * np.cosh(places) * unit[entries]

    low, high, first = np.arcsinh(np.array([each.min(axis=1), each.max(axis=1), start]) / unit)
    found = np.sinh(find_quantiles(curve, wanted, (low, high), first)) * unit
    found = np.where(low == high, start, found * (np.abs(found) > _ZERO * unit))
    found = np.where(np.abs(found) > _VAST / 2, np.copysign(np.inf, found), found)
    return found.reshape(shares.shape)


def central_moments(distribution: Distribution) -> tuple[Array, Array]:
    """The means and sds of the central 99.9%, which exist however heavy the tails are.

    They are NaN where the mean lies beyond the central 95%, since the cut alone then sets it.
    """
    from scipy.special import ndtr, ndtri

    scores, weights = np.polynomial.legendre.leggauss(20)
    scores = scores * ndtri(0.9995)
    weights = weights * np.exp(-(scores**2) / 2)
    values = distribution.quantile(np.repeat(ndtr(scores)[:, None], distribution.size, axis=1))
    with np.errstate(over="ignore", invalid="ignore"):
        moments = pooled(weights / weights.sum(), values, np.zeros_like(values))
    low, high = distribution.quantile(np.repeat([[0.025], [0.975]], distribution.size, axis=1))
    slack = _ROUNDING * np.abs(moments[0])
    with np.errstate(invalid="ignore"):
        means, sds = np.where(
            (low <= moments[0] + slack) & (moments[0] - slack <= high), moments, np.nan
        )
    return means, sds
