"""The standard Student-t between two limits, accurate however far out they are."""

from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import EPSILON, Array
from bayeslin.caching import cached_property
from bayeslin.numerics.distributions.student_t import student_log_density

_UNDERFLOW = -600.0  # a log cdf, not far below which the cdf itself is subnormal
_FAR_TAIL = -200  # a log cdf, below which Newton's method takes over from `stdtrit`
_NEARLY_ALL = -1e-16  # the greatest log cdf, which keeps its z finite
_LEAST_SHARE = 1e-300  # stands for none, whose log is infinite


def log_cdf(z: Array, dof: float) -> Array:
    """The log of the cdf, by a hypergeometric series where the cdf itself would underflow."""
    from scipy.special import log_ndtr, stdtr

    if np.isinf(dof):
        return log_ndtr(z)
    with np.errstate(all="ignore"):
        direct = np.log(stdtr(dof, z))
        if not (far := (direct < _UNDERFLOW) & np.isfinite(z)).any():
            return direct
        series = term = np.ones_like(direct)
        for k in range(6):
            term = term * -(k + 0.5) / (dof / 2 + 1 + k) * dof / z**2
            series = series + term
        return np.where(
            far, student_log_density(z, dof) + np.log(series * (dof + z**2) / (-dof * z)), direct
        )


def from_log_cdf(log_share: Array, dof: float) -> Array:
    """The inverse of `log_cdf`."""
    from scipy.special import ndtri_exp, stdtrit

    log_share = np.minimum(log_share, _NEARLY_ALL)
    if np.isinf(dof):
        return ndtri_exp(log_share)
    z = stdtrit(dof, np.exp(np.maximum(log_share, _FAR_TAIL)))
    if (far := log_share < _FAR_TAIL).any():
        wanted = log_share[far]
        at = -np.sqrt(dof * np.expm1(np.minimum(-2 * wanted / dof, 600)))
        for _ in range(6):  # Newton's method in log |z|
            reached = log_cdf(at, dof)
            at = at * np.exp(
                (wanted - reached) * np.exp(reached - student_log_density(at, dof)) / at
            )
        z[far] = at
    return z


@dataclass(frozen=True)
class TruncatedT:
    """Student-t distributions cut to `low` < z < `high`, each worked from its nearer tail."""

    low: Array
    high: Array
    dof: float

    @cached_property
    def _mirrored(self) -> tuple[Array, Array, Array]:
        """A sign that puts the limits mostly below zero, and then the log cdf at each."""
        sign = np.where(self.low > -self.high, -1.0, 1.0)
        ends = np.sort([sign * self.low, sign * self.high], axis=0)
        return sign, log_cdf(ends[0], self.dof), log_cdf(ends[1], self.dof)

    @cached_property
    def log_mass(self) -> Array:
        """The log of the probability between the limits."""
        _, below, above = self._mirrored
        with np.errstate(all="ignore"):
            return np.where(above > below, above + np.log(-np.expm1(below - above)), -np.inf)

    def share_at(self, z: Array) -> Array:
        """The share of the mass that lies between z and the far limit."""
        sign, below, above = self._mirrored
        reached = log_cdf(sign * np.clip(z, self.low, self.high), self.dof)
        return np.clip(
            (np.exp(reached - above) - np.exp(below - above)) / -np.expm1(below - above), 0, 1
        )

    def cdf(self, z: Array) -> Array:
        """The share of the mass below z."""
        share = self.share_at(z)
        return np.where(self._mirrored[0] > 0, share, 1 - share)

    def quantile(self, share: Array) -> Array:
        """The inverse of `cdf`."""
        share = np.clip(share, EPSILON, 1 - EPSILON)
        return self.at_share(np.where(self._mirrored[0] > 0, share, 1 - share))

    @cached_property
    def at_rule(self) -> Array:
        """The values at the shares of `RULE`; (shares, distributions)."""
        return self.at_share(RULE[0][:, None])

    def gauss_rule(self, order: int) -> tuple[Array, Array]:
        """Nodes and weights, (distributions, order), by the Stieltjes procedure on `RULE`."""
        z, weights = self.at_rule, RULE[1]
        jacobi = np.zeros((len(self.low), order, order))
        before, polynomial = np.zeros_like(z), np.ones_like(z)
        for index in range(order):
            jacobi[:, index, index] = centre = weights @ (z * polynomial**2)
            if index + 1 < order:
                below = jacobi[:, index, index - 1] if index else 0.0
                after = (z - centre) * polynomial - below * before
                jacobi[:, index + 1, index] = length = np.sqrt(weights @ after**2)
                before, polynomial = polynomial, after / np.where(length > 0, length, 1)
        nodes, vectors = np.linalg.eigh(jacobi)
        return nodes, vectors[:, 0] ** 2

    def at_share(self, share: Array) -> Array:
        """The inverse of `share_at`."""
        sign, below, _ = self._mirrored
        wanted = np.logaddexp(below, np.log(np.maximum(share, _LEAST_SHARE)) + self.log_mass)
        return np.clip(sign * from_log_cdf(wanted, self.dof), self.low, self.high)


def unit_rule(step: float, reach: float) -> tuple[Array, Array]:
    """Tanh-sinh nodes and weights on (0, 1), which crowd towards both ends."""
    t = np.arange(-reach, 3.0, step)
    swing = np.pi * np.sinh(t)
    weights = np.cosh(t) / np.cosh(swing / 2) ** 2
    return 1 / (1 + np.exp(-swing)), weights / weights.sum()


RULE = unit_rule(0.12, 3.0)


def widening(z: Array, dof: float) -> Array:
    """The factor on the squared scale of the rest of a multivariate Student-t, given z."""
    return np.ones_like(z) if np.isinf(dof) else (dof + z**2) / (dof + 1)
