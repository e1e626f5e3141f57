"""The residual sum about a shape's posterior mean curve, from as few draws as settle it."""

import math

import numpy as np

from bayeslin.arrays import Array, slices
from bayeslin.inference.shapes.nodes import points_of
from bayeslin.numerics.integration.hyperparameter import taken
from bayeslin.results.analysis import Analysis

_FEWEST_ROWS = 1000
_BATCHES = 16  # of draws, whose scatter gives the error
_BATCH_SIZES = 8, 32
_MOST_ERROR = 0.005  # over the sum's own sd, which for n rows is √(2/n) of it
_CELLS = 120_000


def sampled_rss(analysis: Analysis) -> float | None:
    """Σ w·(y - mean curve)² for a long table; or None if that takes the whole posterior.

    It does if the rows are few or tied together, or if some curves are far from the rest.
    """
    rows, rng = analysis.problem.observations(), np.random.default_rng(0)
    if len(rows) < _FEWEST_ROWS or any(noise.is_correlated for noise in analysis.noises):
        return None
    roots = np.sqrt(rows.counts / rows.covariates.relative[:, 0])
    for size in _BATCH_SIZES:
        curves = np.array([_mean_curve(analysis, size, rng) for _ in range(_BATCHES)])
        residuals = (rows.response - curves) * roots
        # Products of different batches' residuals have no bias from the scatter of the draws.
        products = residuals @ residuals.T
        with_others = (products.sum(axis=1) - products.diagonal()) / (_BATCHES - 1)
        rss = float(with_others.mean())
        error = 2 * with_others.std(ddof=1) / math.sqrt(_BATCHES)
        if error < _MOST_ERROR * rss * math.sqrt(2 / len(rows)):
            return rss
    return None


def _mean_curve(analysis: Analysis, count: int, rng: np.random.Generator) -> Array:
    """That of so many random draws, at the fitted rows."""
    rows = analysis.problem.observations()
    components, shares = zip(*analysis.posterior.members, strict=True)
    counts = rng.multinomial(count, np.divide(shares, sum(shares)))
    total = np.zeros(len(rows))
    for component, own in zip(components, counts, strict=True):
        nodes = rng.choice(len(component.weights), own, p=component.weights)
        for part in slices(own, _CELLS // len(rows) + 1):
            theta = taken(component.rule.theta, nodes[part])
            total += rows.curves(points_of(component)[nodes[part]], theta, slice(None)).sum(axis=1)
    return total / count
