"""Sequential Monte Carlo, for importance weights that are too uneven to use as they are.

Standard normals z with weights w(z) are led to the law N(z)·w(z) through the laws N(z)·w(z)^t, for
t from 0 to 1. Each step resamples them, and moves them by Crank-Nicolson steps, which keep N(z)
and so work in any dimension. The particles live on separate islands, whose spread gives the error.
"""

import math
from collections.abc import Callable

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, normalised
from bayeslin.numerics.integration.accuracy import (
    EVIDENCE_LIMIT,
    MEAN_LIMIT,
    Accuracy,
    ConvergenceError,
)
from bayeslin.numerics.integration.weights import flattening
from bayeslin.progress import progress

_ISLANDS = 16
_PARTICLES = (128, 512, 2048)  # on each island, at each try
_KEPT = 0.7  # the share of effective particles that a step in t leaves
_MOST_STEPS = 40
_MOST_MOVES = 40
_ACCEPTANCE = 0.3
_RENEWAL = 2.5  # the moves go on until a particle's correlation with its start is about e^-this


def anneal(
    log_weight: Callable[[Array], Array], size: int, rng: np.random.Generator
) -> tuple[Array, Array, Accuracy]:
    """Vectors of `size` normals, the log of each one's share of E[w], and their accuracy."""
    with progress("Sampling", None) as advance:

        def watched(normals: Array) -> Array:
            advance(1)
            return log_weight(normals)

        for count in _PARTICLES:
            normals, log_totals = _run(watched, rng.standard_normal((_ISLANDS, count, size)), rng)
            accuracy = _accuracy(normals, log_totals)
            excess = max(
                accuracy.mean_error / MEAN_LIMIT, accuracy.log_evidence_error / EVIDENCE_LIMIT
            )
            if excess < 1:
                log_weights = np.repeat(log_totals, count) - math.log(_ISLANDS * count)
                return normals.reshape(-1, size), log_weights, accuracy
            if not excess < math.sqrt(_PARTICLES[-1] / count):
                break
    raise _refusal(
        f"a mean could be off by {accuracy.mean_error:.2g} of its sd, and the log evidence by "
        f"{accuracy.log_evidence_error:.2g}"
    )


def _refusal(cause: str) -> ConvergenceError:
    return ConvergenceError(
        f"Sampling this posterior did not converge: {cause}. Use fewer terms, bounds or learned "
        "scales, or noise that is nearer to normal."
    )


def _run(
    log_weight: Callable[[Array], Array], normals: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The particles at t = 1, (islands, particles, size), and each island's log E[w]."""
    islands, count, size = normals.shape
    heights = log_weight(normals.reshape(-1, size)).reshape(islands, count)
    log_totals, power, stride = np.zeros(islands), 0.0, 0.5
    for _ in range(_MOST_STEPS):
        if not np.isfinite(heights).any(axis=1).all():
            break
        possible = np.count_nonzero(np.isfinite(heights))
        step = (1 - power) * flattening((1 - power) * heights.ravel(), _KEPT * possible)
        log_totals += log_sum_exp(step * heights) - math.log(count)
        for island, own in enumerate(heights):
            marks = (np.arange(count) + rng.random()) / count
            chosen = np.searchsorted(np.cumsum(normalised(step * own))[:-1], marks)
            normals[island], heights[island] = normals[island, chosen], own[chosen]
        power += step

        renewal = 0.0
        for _ in range(_MOST_MOVES):
            kept = math.sqrt(1 - stride**2)
            trial = kept * normals + stride * rng.standard_normal(normals.shape)
            found = log_weight(trial.reshape(-1, size)).reshape(islands, count)
            accepted = power * (found - heights) > -rng.exponential(size=heights.shape)
            normals[accepted], heights[accepted] = trial[accepted], found[accepted]
            renewal += accepted.mean() * (1 - kept)
            stride = min(stride * math.exp(accepted.mean() - _ACCEPTANCE), 1.0)
            if renewal > _RENEWAL:
                break
        if power > 1 - 1e-12:
            return normals, log_totals
    raise _refusal("it is too far from any normal approximation")


def _accuracy(normals: Array, log_totals: Array) -> Accuracy:
    """Standard errors from the spread among the islands."""
    shares, means = normalised(log_totals), normals.mean(axis=1)
    mean = shares @ means
    variances = shares @ np.mean((normals - mean) ** 2, axis=1)
    errors = np.sqrt(shares**2 @ (means - mean) ** 2 / variances / (1 - 1 / _ISLANDS))
    # The largest of many noisy errors overstates them all, so a high quantile stands for it.
    # The first few are the hyperparameters', which move the most slowly.
    error = max(
        float(np.quantile(errors, 0.9)), float(errors[:5].max()), normals[..., 0].size ** -0.5
    )
    evidence_error = float(np.std(shares, ddof=1)) * math.sqrt(_ISLANDS)
    return Accuracy("annealing", evidence_error, error, effective_size=error**-2)
