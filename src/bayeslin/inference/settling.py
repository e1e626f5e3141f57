"""When an effect is so large and so sure that the default rule stops weighing it.

One huge effect inflates the single scale of a g-prior, which then hides smaller effects (the
conditional Lindley paradox; Som, Hans and MacEachern, 2016).
"""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.model.variance import InverseGamma, VariancePrior
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Subspace

Weighed = TypeVar("Weighed")

SET_ASIDE = 1e-6
GAIN = 100.0


def contenders(probability: Array, gone: float = 0.0) -> Indices:
    """The candidates left when the least probable are set aside, after the mass already `gone`."""
    order = np.argsort(probability, kind="stable")
    return np.sort(order[np.cumsum(probability[order]) > SET_ASIDE - gone])


def _is_huge(problem: Problem, before: float, after: float) -> bool:
    """Whether a fall in the residual sum is large enough to settle what caused it."""
    if problem.noise_sd is None:
        return before >= GAIN * after
    return before - after >= GAIN * problem.count * problem.noise_sd**2


def settled_scale(problem: Problem) -> VariancePrior:
    """The prior of g once something has settled: Zellner-Siow at scale 2."""
    return InverseGamma(math.log(4 * problem.count))


def settle(
    problem: Problem,
    weighed: Weighed,
    flat: Subspace,
    shared_by_contenders: Callable[[Weighed], Subspace],
    weigh_again: Callable[[Weighed, Subspace], Weighed],
) -> Weighed:
    """Make flat whatever huge effect the contenders share, and weigh again, until none is left."""
    while True:
        shared = shared_by_contenders(weighed)
        if shared.rank <= flat.rank or not _is_huge(problem, flat.rss, shared.rss):
            return weighed
        weighed, flat = weigh_again(weighed, shared), shared
