"""Priors on a variance ratio g, as densities of log g."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array
from bayeslin.numerics.integration import Hyperparameter

_LIKELY = 10.0  # log g is seldom further than this from its centre
_POSSIBLE = 250.0  # and past this, products of g would leave floating point
_DEPTH = 28.0  # a density has died away once its log has fallen this far, a factor of 1e-12
_LARGEST_EXPONENT = 700.0  # exp overflows a little above this


def _root_of_exp(log_g: Array) -> Array:
    return np.exp(log_g / 2)


class VariancePrior(ABC):
    """A proper prior on g. Most of its mass is within a few units of log g = `centre`."""

    centre: float
    is_known = False
    follows_count = False  # whether g is in proportion to the number of rows
    below: float  # how far below the centre the density has died away

    @abstractmethod
    def log_density(self, log_g: Array) -> Array:
        """The log density of log g."""

    @abstractmethod
    def times(self, factor: float) -> "VariancePrior":
        """The prior of g times a factor."""

    def hyperparameter(self, name: str, middle: float | None = None) -> Hyperparameter:
        """log g, which is reported as the sd σ√g, and sought about a `middle` or the centre."""

        def log_prior(log_g: Array) -> Array:
            return np.where(
                np.abs(log_g - self.centre) < _POSSIBLE, self.log_density(log_g), -np.inf
            )

        middle = self.centre if middle is None else middle
        low, high = middle - min(_LIKELY, self.below), middle + _LIKELY
        return Hyperparameter(name, log_prior, low, high, report=_root_of_exp, in_noise_sds=True)

    def nodes(self, size: int, reach: float) -> tuple[Array, Array]:
        """Nodes in log g and their log weights, for a g-prior on up to `size` columns.

        The data favour no log g above `reach`. Past that the integrand falls at least as 1/√g,
        and its peak is no narrower than √(2 / (size + 3)).
        """
        step = min(0.35, 0.6 * math.sqrt(2 / (size + 3)))
        low = self.centre - self.below - math.log(size + 1)
        log_g = np.arange(low, self.end(reach), step)
        return log_g, self.log_density(log_g) + math.log(step)

    def end(self, reach: float) -> float:
        """The log g at which those nodes stop."""
        return max(self.centre, reach) + self.above

    @property
    def above(self) -> float:
        """How far the integrand for one column takes to die away above its peak."""
        return _DEPTH


@dataclass(frozen=True)
class Fixed(VariancePrior):
    """g is known, and its log is `centre`."""

    centre: float
    is_known = True

    def log_density(self, log_g: Array) -> Array:
        """All the mass is at the one node."""
        return np.zeros_like(log_g)

    def times(self, factor: float) -> "Fixed":
        """The prior of g times a factor."""
        return Fixed(self.centre + math.log(factor))

    def nodes(self, size: int, reach: float) -> tuple[Array, Array]:
        """The one node."""
        return np.array([self.centre]), np.zeros(1)


@dataclass(frozen=True)
class InverseGamma(VariancePrior):
    """g ~ InvGamma(1/2, exp(centre) / 2), which makes the coefficients Cauchy."""

    centre: float
    below = 4.5
    follows_count = True

    def log_density(self, log_g: Array) -> Array:
        """The log density of log g."""
        excess = np.minimum(self.centre - log_g, _LARGEST_EXPONENT)
        return np.asarray((excess - np.exp(excess) - math.log(2 * math.pi)) / 2)

    def times(self, factor: float) -> "InverseGamma":
        """The prior of g times a factor."""
        return InverseGamma(self.centre + math.log(factor))


@dataclass(frozen=True)
class BetaPrime(VariancePrior):
    """p(g) ∝ g^(rise - 1) (1 + g)^-(rise + fall), for g in units of exp(centre).

    With rise 1 it is the hyper-g prior. With both 1/2, √g is half-Cauchy.
    """

    centre: float
    rise: float = 0.5
    fall: float = 0.5

    @property
    def below(self) -> float:  # type: ignore[override]
        """How far below the centre the density has died away."""
        return _DEPTH / self.rise + math.log1p(self.fall)

    @property
    def above(self) -> float:
        """How far the integrand for one column takes to die away above its peak."""
        return 2 + _DEPTH / (0.5 + self.fall)

    def log_density(self, log_g: Array) -> Array:
        """The log density of log g."""
        total = self.rise + self.fall
        constant = math.lgamma(total) - math.lgamma(self.rise) - math.lgamma(self.fall)
        excess = log_g - self.centre
        return np.asarray(constant + self.rise * excess - total * np.logaddexp(0, excess))

    def times(self, factor: float) -> "BetaPrime":
        """The prior of g times a factor."""
        return BetaPrime(self.centre + math.log(factor), self.rise, self.fall)
