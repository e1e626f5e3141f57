"""Distributions known by independent joint draws."""

import numpy as np

from bayeslin.arrays import Array
from bayeslin.caching import cached_property
from bayeslin.numerics.distributions.distribution import Distribution, central_moments

_TAIL_ERROR = 2.67  # that of a normal's 2.5% point from one draw
_HALF_WINDOW = 0.005  # of probability, over which a density is measured


class Sample(Distribution):
    """The distributions of the columns of some `draws`."""

    def __init__(self, draws: Array) -> None:
        self._draws, self._sorted, self.size = draws, np.sort(draws, axis=0), draws.shape[1]
        self.sampling_error = _TAIL_ERROR / len(draws) ** 0.5

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """Those of the central 99.9%, since the farthest draws are chance."""
        return central_moments(self)

    def cdf(self, values: Array) -> Array:
        """The probability of a value or less."""
        each = zip(self._sorted.T, values.T, strict=True)
        shares = np.array([np.searchsorted(own, at, "right") for own, at in each]).T
        return np.where(np.isnan(self._sorted[-1]), np.nan, shares / len(self._sorted))

    def logpdf(self, values: Array) -> Array:
        """The log density, from the spacing of the draws nearby."""
        shares = self.cdf(values)
        low, high = (np.clip(shares + side * _HALF_WINDOW, 0, 1) for side in (-1, 1))
        with np.errstate(all="ignore"):
            density = np.log((high - low) / (self.quantile(high) - self.quantile(low)))
        return np.where((shares == 0) | (values > self._sorted[-1]), -np.inf, density)

    def quantile(self, shares: Array) -> Array:
        """The least value whose `cdf` reaches each share."""
        rank = np.clip(np.ceil(np.nan_to_num(shares) * len(self._sorted)) - 1, 0, None)
        return np.take_along_axis(self._sorted, rank.astype(np.intp), axis=0)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Joint draws; (count, size)."""
        return self._draws[rng.integers(len(self._draws), size=count)]
