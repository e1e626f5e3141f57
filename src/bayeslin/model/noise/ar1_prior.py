"""The correlation ρ of AR(1) noise as an unknown: its scale in θ, its prior and its powers."""

import math
from functools import lru_cache

import numpy as np

from bayeslin.arrays import Array, log_sum_exp
from bayeslin.numerics.integration import Hyperparameter, Theta

RHO = "correlation"
_FARTHEST = 15.0  # of artanh ρ, as far as ρ can be told from ±1


@lru_cache(maxsize=64)
def correlation_prior(span: float, whole: bool) -> Hyperparameter:
    """The prior p(ρ) ∝ (1 - ρ²)^(-1/2) / (1 + (2τ/span)²), for rows that `span` so many steps.

    Errors last about τ = 1/(1 - ρ²) steps. A flat intercept's variance grows as τ, and would be
    infinite under the arcsine law alone, so the prior fades where τ passes half the span.

    If the steps are `whole`, θ holds t = artanh ρ, and τ = cosh²t. Otherwise ρ is positive and a
    short gap tells 10⁻⁹ from 10⁻⁹⁰, so θ holds log(-1/log ρ), the log of the time in which a
    correlation falls by e.
    """

    def fading(log_cosh: Array) -> Array:
        return -np.logaddexp(0, 2 * (2 * log_cosh - math.log(span / 2)))

    def of_artanh(t: Array) -> Array:
        log_cosh = np.logaddexp(t, -t) - math.log(2)
        return np.where(np.abs(t) < _FARTHEST, fading(log_cosh) - log_cosh, -np.inf)

    step = 0.25
    total = log_sum_exp(of_artanh(np.arange(-_FARTHEST, _FARTHEST, step))) + math.log(step)

    def of_log_time(logs: Array) -> Array:
        rate = _rate(logs)
        log_cosh = -np.log(-np.expm1(-2 * rate)) / 2
        density = fading(log_cosh) + log_cosh - rate - logs + math.log(2) - total
        return np.where(np.abs(logs) < 2 * _FARTHEST, density, -np.inf)

    if whole:
        return Hyperparameter(RHO, lambda t: of_artanh(t) - total, -3.0, 5.0, report=np.tanh)
    return Hyperparameter(RHO, of_log_time, -4.0, 8.0, report=lambda logs: np.exp(-_rate(logs)))


def _rate(log_time: Array) -> Array:
    """-log ρ."""
    return np.exp(-np.clip(log_time, -2 * _FARTHEST, 2 * _FARTHEST))


def decay_over(steps: Array, theta: Theta, whole: bool) -> tuple[Array, Array]:
    """ρᵈ and 1 - ρ²ᵈ for d steps, which may be infinitely many and broadcast against the nodes."""
    if not whole:
        logs = steps * -_rate(theta[RHO])
        return np.exp(logs), -np.expm1(2 * logs)
    t = theta[RHO]
    with np.errstate(all="ignore"):
        logs = steps * np.log1p(-2 / (np.exp(2 * np.abs(t)) + 1))
        is_odd = (t < 0) & (steps % 2 == 1) if (t < 0).any() else False
        return np.exp(logs) * (1 - 2 * is_odd), -np.expm1(2 * logs)
