"""Distributions of which some mass lies beyond the limits of a search, and nobody knows where."""

from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array
from bayeslin.caching import cached_property
from bayeslin.numerics.distributions.distribution import Distribution
from bayeslin.numerics.distributions.tabulated import Tabulated

PRESSING = 0.025  # the mass beyond a limit that opens that end of a 95% interval


@dataclass
class OpenEnded(Distribution):
    """The `inner` distributions between two `limits`, with masses `below` and `above` those.

    A quantile that falls beyond a limit is given as the outermost that it could be: one of the
    `bounds` at the far end of a central interval, and the limit at the near end.
    """

    inner: Tabulated
    limits: Array
    bounds: Array
    below: Array
    above: Array

    def __post_init__(self) -> None:
        self.size = self.inner.size
        self._within = np.maximum(1 - self.below - self.above, np.finfo(float).tiny)

    @property
    def is_open(self) -> Array:
        """Which of them have a 95% interval with an open end."""
        return np.maximum(self.below, self.above) > PRESSING

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """Those of the mass within the limits, unless too much is beyond."""
        means, sds = np.where(self.is_open, np.nan, self.inner.moments)
        return means, sds

    def _unknown(self, values: Array) -> Array:
        under = (values < self.limits[0]) & (self.below > PRESSING)
        return under | ((values > self.limits[1]) & (self.above > PRESSING))

    def cdf(self, values: Array) -> Array:
        """The probability of a value or less; NaN where the mass beyond a limit decides it."""
        shares = self.below + self._within * self.inner.cdf(values)
        return np.where(self._unknown(values), np.nan, shares)

    def logpdf(self, values: Array) -> Array:
        """The log density, with NaN likewise."""
        densities = self.inner.logpdf(values) + np.log(self._within)
        return np.where(self._unknown(values), np.nan, densities)

    def quantile(self, shares: Array) -> Array:
        """The least value whose `cdf` reaches each share."""
        found = self.inner.quantile(np.clip(shares - self.below, 0, self._within) / self._within)
        if_below = np.where(shares <= 0.5, self.bounds[0], self.limits[0])
        if_above = np.where(shares < 0.5, self.limits[1], self.bounds[1])
        found = np.where(shares < self.below, if_below, found)
        return np.where(shares > 1 - self.above, if_above, found)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Independent draws. Those beyond a limit that is pressed on are at the bound."""
        draws, shares = self.inner.draw(count, rng), rng.random((count, self.size))
        draws = np.where((shares < self.below) & self.is_open, self.bounds[0], draws)
        return np.where((shares > 1 - self.above) & self.is_open, self.bounds[1], draws)
