"""Integrals over one unknown, by the trapezoid rule.

For a smooth integrand that dies away, its error falls exponentially as the step shrinks.
"""

from collections.abc import Callable

import numpy as np

from bayeslin.arrays import Array, log_sum_exp

DEPTH = 30.0  # nodes this far below the peak, in log density, are left out
_FARTHEST = 700.0


def trapezoid(
    log_density: Callable[[Array], Array],
    low: float,
    high: float,
    step: float = 1.0,
    depth: float = DEPTH,
    agreement: float = 1e-5,
) -> tuple[Array, Array]:
    """Evenly spaced nodes and the log of the integral's share at each.

    The search starts on a grid from `low` to `high`, which should cover every peak. It spreads
    until the integrand has died away, and halves the step until half the nodes give the same
    integral to within `agreement`. The error is then about the square of that.
    """
    places = np.arange(int(np.ceil((high - low) / step)) + 2) - 1
    values = log_density(low + step * places)
    for _ in range(200):
        values = np.where(np.isnan(values), -np.inf, values)
        live = places[_worth_keeping(places, values, depth)]
        lacking = np.setdiff1d(np.concatenate([live - 1, live + 1]), places)
        if len(lacking):
            ends = places[[0, -1]]
            spread = np.arange(1, 2 + len(live) // 6)
            beyond = [ends[0] - spread] * int(ends[0] in live)
            beyond += [ends[1] + spread] * int(ends[1] in live)
            lacking = np.unique(np.concatenate([lacking, *beyond]))
            lacking = lacking[np.abs(low + step * lacking) < _FARTHEST]
        if not len(lacking):
            if _resolved(places, values, agreement):
                break
            places, step = 2 * places, step / 2
            lacking = np.unique(np.concatenate([2 * live - 1, 2 * live + 1]))
        order = np.argsort(places := np.concatenate([places, lacking]))
        places = places[order]
        values = np.concatenate([values, log_density(low + step * lacking)])[order]
    kept = values > values.max() - depth
    return low + step * places[kept], values[kept] + np.log(step)


def _worth_keeping(places: Array, values: Array, depth: float) -> Array:
    """Nodes near the highest, and local peaks sharp enough to hide such a node."""
    hope = values.copy()
    with np.errstate(invalid="ignore"):
        before, after = values[1:-1] - values[:-2], values[1:-1] - values[2:]
        peak = (before > 0) & (after >= 0) & (places[2:] - places[:-2] == 2)
        hope[1:-1] += np.where(peak, (before + after) / 4, 0)
    return np.asarray(hope > values.max() - depth)


def _resolved(places: Array, values: Array, agreement: float) -> bool:
    top = int(values.argmax())
    around = values[max(top - 1, 0) : top + 2]
    even = places % 2 == 0
    halves = log_sum_exp(values[even]) - log_sum_exp(values[~even])
    return bool(np.sum(values[top] - around) < 1.5 and abs(halves) < 2 * agreement)
