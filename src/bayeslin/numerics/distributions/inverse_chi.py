"""The posterior of a standard deviation."""

import numpy as np

from bayeslin.arrays import Array
from bayeslin.caching import cached_property
from bayeslin.numerics.distributions.distribution import (
    Distribution,
    mixed_log_density,
    mixed_quantile,
    pooled,
)
from bayeslin.numerics.distributions.points import Points


def inverse_chi(scales: Array, dof: float, weights: Array) -> Distribution:
    """The mixture of scale·√(dof/χ²). Zero scales, or an infinite dof, make point masses."""
    if np.isinf(dof) or not scales.all():
        return Points(scales, weights)
    return _InverseChi(scales[weights > 0], dof / 2, weights[weights > 0])


class _InverseChi(Distribution):
    """scale·√(shape/G), where G has the gamma law of that shape."""

    def __init__(self, scales: Array, shape: float, weights: Array) -> None:
        self.scales, self.shape, self.weights = scales, shape, weights

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        from scipy.special import poch

        shape = self.shape
        mean = np.sqrt(shape) * poch(shape, -0.5) if shape > 0.5 else np.inf
        variance = shape / (shape - 1) - mean**2 if shape > 1 else np.inf
        if shape > 1e5:  # where that difference has lost its digits
            variance = (1 + 15 / (8 * shape)) / (4 * shape)
        scales = self.scales[:, None]
        return pooled(self.weights, scales * mean, scales * np.sqrt(variance))

    def _gamma(self, values: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.where(values <= 0, np.inf, self.shape * (self.scales / values) ** 2)[:, None]

    def cdf(self, values: Array) -> Array:
        from scipy.special import gammaincc

        return gammaincc(self.shape, self._gamma(values)) @ self.weights

    def logpdf(self, values: Array) -> Array:
        from scipy.special import gammaln

        gamma = self._gamma(values)
        with np.errstate(all="ignore"):
            each = self.shape * np.log(gamma) - gamma - gammaln(self.shape)
            each = np.where(np.isinf(gamma), -np.inf, each + np.log(2 / values)[:, None])
        return mixed_log_density(each, self.weights)

    def quantile(self, shares: Array) -> Array:
        from scipy.special import gammainccinv

        each = self.scales * np.sqrt(self.shape / gammainccinv(self.shape, shares))
        return mixed_quantile(self, shares, each, self.weights)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        scales = rng.choice(self.scales, count, p=self.weights)
        return (scales * np.sqrt(self.shape / rng.standard_gamma(self.shape, count)))[:, None]
