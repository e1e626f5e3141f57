"""The peaks of the joint density, from which the proposal starts."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from bayeslin.arrays import Array
from bayeslin.inference.subsets.joint.density import JointDensity
from bayeslin.inference.subsets.joint.proposal import Peak
from bayeslin.numerics.integration.modes import Mode, climb, find_modes
from bayeslin.numerics.integration.proposal import Proposal

LogDensity: TypeAlias = Callable[[Array, Array], Array]

_RANDOM_STARTS = 4
_MOST_TURNS = 6
_DEPTH = 30.0  # a peak this far below the highest is left out, however broad it may be
_SOFTEST = 2.5  # the longest log odds that a term starts with


def find_peaks(
    density: JointDensity, log_density: LogDensity, rng: np.random.Generator
) -> list[tuple[Array, Peak]]:
    """Each peak's subset, and a law about it.

    The subset and θ climb by turns, from no terms, from all of them, and from random subsets. The
    first two lie at the ends of any contest between the terms and a scale.
    """
    terms, modes = len(density.ids), dict[bytes, Mode]()

    def mode_of(subset: Array, start: Mode | None) -> Mode:
        def given(points: Array) -> Array:
            return log_density(np.tile(subset, (len(points), 1)), points)

        if (key := subset.tobytes()) not in modes:
            if start is None and density.unknowns:
                modes[key] = find_modes(given, density.unknowns, None, rng)[0]
            else:
                modes[key] = climb(given, density.unknowns, start.point if start else np.zeros(0))
        return modes[key]

    starts = [(each, mode_of(each, None)) for each in (np.zeros(terms, bool), np.ones(terms, bool))]
    for subset in rng.random((_RANDOM_STARTS, terms)) < 0.5:
        for term, parents in enumerate(density.parents):
            subset[term] &= subset[parents].all()
        starts.append((subset, starts[1][1]))
    found = {}
    for subset, mode in starts:
        for _ in range(_MOST_TURNS):
            subset, odds = _best_subset(log_density, subset, mode.point)
            before, mode = mode, mode_of(subset, mode)
            if mode is before:
                break
        found[subset.tobytes()] = subset, odds, mode
    highest = max(mode.height for *_, mode in found.values())
    return [
        (subset, _about(density, odds, mode))
        for subset, odds, mode in found.values()
        if mode.height >= highest - _DEPTH
    ]


def _best_subset(log_density: LogDensity, subset: Array, point: Array) -> tuple[Array, Array]:
    """The top of a steepest ascent by one term at a time, and each term's log odds there."""
    moves = np.vstack([np.zeros_like(subset), np.eye(len(subset), dtype=bool)])
    while True:
        heights = log_density(subset ^ moves, np.tile(point, (len(moves), 1)))
        if not heights.max() > heights[0] + 1e-3:
            return subset, np.where(subset, -1, 1) * (heights[1:] - heights[0])
        subset = subset ^ moves[heights.argmax()]


def _about(density: JointDensity, odds: Array, mode: Mode) -> Peak:
    slopes = np.zeros((len(odds), 1 + len(mode.point) + len(odds)))
    slopes[:, 0] = np.clip(odds, -_SOFTEST, _SOFTEST)
    wider = Mode(mode.point, mode.height, 2 * mode.covariance)
    unknowns = Proposal.around([wider], density.unknowns)
    return Peak(unknowns, mode.point, np.ones(len(mode.point)), slopes, density.parents)
