"""How far a function stays monotone, and its inverse there."""

from collections.abc import Callable

import numpy as np

from bayeslin.arrays import Array

Function = Callable[[Array], Array]

_REFINEMENTS = 10  # each narrows the place 32-fold


def monotone_until(function: Function, points: Array, direction: float = 0.0) -> float:
    """The furthest that a function goes along some points before it turns or is not finite.

    It is to rise if the `direction` is 1, to fall if it is -1, and otherwise to go on as it starts.
    """
    for _ in range(_REFINEMENTS):
        with np.errstate(all="ignore"):
            steps = np.diff(function(points))
        moves = steps[np.isfinite(steps) & (steps != 0)]
        direction = direction or (np.sign(moves[0]) if len(moves) else 0.0)
        stops = ~np.isfinite(steps) | (np.sign(steps) * direction < 0)
        if not stops.any():
            return float(points[-1])
        stop = int(stops.argmax())
        points = np.linspace(points[max(stop - 1, 0)], points[stop + 1], 65)
    return float(points[0])


def inverse_of_rising(function: Function, values: Array, low: float, high: float) -> Array:
    """Where a rising function takes each value, to the last bit; the nearer end if nowhere.

    The bisection is of the floats in their order, so 64 steps serve for any range.
    """
    below, above = (_ordinal(np.full(values.shape, end).view(np.int64)) for end in (low, high))
    for _ in range(64):
        middle = (below >> 1) + (above >> 1) + (below & above & 1)
        with np.errstate(all="ignore"):
            short = function(_ordinal(middle).view(float)) < values
        below, above = np.where(short, middle, below), np.where(short, above, middle)
    return np.where(np.isnan(values), np.nan, _ordinal(above).view(float))


def _ordinal(bits: Array) -> Array:
    """Integers in the order of the floats that have these bits. It is its own inverse."""
    return np.where(bits < 0, bits ^ np.iinfo(np.int64).max, bits)
