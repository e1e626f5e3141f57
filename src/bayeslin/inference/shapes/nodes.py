"""A shape's posterior is a weighted set of points."""

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.inference.conditionals.gaussians import Gaussians
from bayeslin.inference.posterior.component import Component


def points_of(component: Component) -> Array:
    """The coefficients at each node. The first is the best fit."""
    assert isinstance(component.conditional, Gaussians)
    return component.conditional.points


def evenly(weights: Array, count: int) -> Indices:
    """Nodes that stand for all with equal weight."""
    return np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) / count * weights.sum())
