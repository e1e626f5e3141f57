"""Importance weights: what they are worth, and how to make do with fewer."""

import math

import numpy as np

from bayeslin.arrays import Array, Indices, normalised


def effective_size(weights: Array) -> float:
    """The number of independent draws that weights which add up to one are worth."""
    return float(1 / (weights @ weights))


def flattening(log_weights: Array, least: float) -> float:
    """The largest power, up to 1, of the weights that leaves them worth `least` draws."""
    power = 1.0
    while power > 1e-12 and effective_size(normalised(power * log_weights)) < least:
        power *= 0.8
    return power


def pareto_k(weights: Array) -> float:
    """The shape of a generalised Pareto law fitted to the largest weights.

    The weights have 1/k moments. The estimate is Zhang and Stephens's (2009), on the tail that
    Vehtari, Simpson, Gelman, Yao and Gabry (2024) recommend.
    """
    count = int(min(len(weights) / 5, 3 * math.sqrt(len(weights))))
    tail = np.sort(weights)[-count - 1 :]
    excess = tail[1:] - tail[0]
    if excess[count // 4] <= 0:
        return math.inf if tail[0] == 0 else 0.0
    trials = 30 + int(math.sqrt(count))
    spacing = 1 - np.sqrt(trials / (np.arange(trials) + 0.5))
    excess = np.minimum(excess / excess[count // 4], 1e100)
    rates = 1 / excess[-1] + spacing / 3
    shapes = np.log1p(-np.outer(rates, excess)).mean(axis=1)
    with np.errstate(all="ignore"):
        profile = np.fmax(count * (np.log(-rates / shapes) - shapes - 1), -np.inf)
    return float(np.log1p(-(normalised(profile) @ rates) * excess).mean())


def resampled(weights: Array, count: int, offset: float = 0.5) -> tuple[Indices, Array]:
    """At most `count` of the nodes, with new weights that have the same sum.

    Heavy nodes are kept as they are. The rest are picked at even steps of their running total,
    starting `offset` of a step in, and share their weight equally (Fearnhead and Clifford, 2003).
    So the order of the nodes sets the strata, and a uniform offset leaves no bias.
    """
    if np.count_nonzero(weights) <= count:
        return np.flatnonzero(weights), weights[weights > 0]
    ordered = np.sort(weights)
    steps = np.cumsum(ordered)[::-1][:count] / np.arange(count, 0, -1)
    heavy = int(np.argmax(ordered[::-1][:count] <= steps))
    step = steps[heavy]
    light = weights <= step
    totals = np.cumsum(weights * light)
    marks = (np.arange(count - heavy) + offset) / (count - heavy) * totals[-1]
    picks = np.bincount(np.searchsorted(totals, marks), minlength=len(weights))
    new = np.where(light, picks * step, weights)
    return np.flatnonzero(new), new[new > 0]
