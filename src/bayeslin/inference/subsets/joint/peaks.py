"""The peaks of the joint density, from which the proposal starts."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from bayeslin.arrays import Array
from bayeslin.inference.subsets.chosen import pruned
from bayeslin.inference.subsets.joint.density import JointDensity
from bayeslin.inference.subsets.joint.proposal import Peak
from bayeslin.numerics.integration import Hyperparameter
from bayeslin.numerics.integration.modes import Mode, climb, find_modes
from bayeslin.numerics.integration.proposal import Proposal

LogDensity: TypeAlias = Callable[[Array, Array], Array]

_RANDOM_STARTS = 4
_MOST_TURNS = 6
_SCAN = np.arange(-4.0, 7.0, 0.1)  # in u, far enough for the g of any effect
_DEPTH = 30.0  # a peak this far below the highest is left out, however broad it may be
_SOFTEST = 2.5  # the longest log odds that a term starts with


def find_peaks(
    density: JointDensity, log_density: LogDensity, rng: np.random.Generator
) -> list[tuple[Array, Peak]]:
    """Each peak's subset, and a law about it.

    The subset and θ climb by turns. Where the terms and a scale can explain the same thing, neither
    gives way by small steps. So one start has no terms and leaves all to the scales, and others
    have scales that explain only what no term can.
    """
    terms, unknowns = len(density.ids), density.unknowns
    none, every = np.zeros(terms, bool), np.ones(terms, bool)
    modes: dict[bytes, list[Mode]] = defaultdict(list)
    climbed: dict[tuple[bytes, bytes], Mode] = {}

    def given(subset: Array) -> Callable[[Array], Array]:
        return lambda points: log_density(np.tile(subset, (len(points), 1)), points)

    def mode_above(subset: Array, point: Array) -> Mode:
        known, key = modes[subset.tobytes()], (subset.tobytes(), point.tobytes())
        mode = next((each for each in known if each.holds(point)), climbed.get(key))
        if mode is None:
            mode = climb(given(subset), unknowns, point)
            known.append(mode)
        return climbed.setdefault(key, mode)

    starts = [(each, _highest(given(each), unknowns, rng)) for each in (none, every)]
    least = _highest(density.log_unshrunk, unknowns[: density.costly], rng)
    for _ in unknowns[density.costly :]:
        line = np.column_stack([np.tile(least, (len(_SCAN), 1)), _SCAN])
        padded = np.pad(line, [(0, 0), (0, len(unknowns) - line.shape[1])])
        least = line[given(every)(padded).argmax()]
    drawn = pruned(rng.random((_RANDOM_STARTS, terms)) < 0.5, density.parents)
    starts += [(subset, least) for subset in (none, every, *drawn)]

    found: list[tuple[Array, Array, Mode]] = []
    for subset, point in starts:
        for turn in range(_MOST_TURNS):
            before = subset
            subset, odds = _best_subset(log_density, subset, point)
            mode = mode_above(subset, point)
            point = mode.point
            if turn and (subset == before).all():
                break
        if not any((subset == other).all() and top.holds(point) for other, _, top in found):
            found.append((subset, odds, mode))
    highest = max(mode.height for *_, mode in found)
    return [
        (subset, _about(density, odds, mode))
        for subset, odds, mode in found
        if mode.height >= highest - _DEPTH
    ]


def _highest(
    log_density: Callable[[Array], Array],
    unknowns: Sequence[Hyperparameter],
    rng: np.random.Generator,
) -> Array:
    return find_modes(log_density, unknowns, None, rng)[0].point if unknowns else np.zeros(0)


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
