"""Integrals over one unknown, by the trapezoid rule.

For a smooth integrand that dies away, its error falls exponentially as the step shrinks.
"""

from collections.abc import Callable

import numpy as np

from bayeslin.arrays import Array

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
    # `values` holds every node from `first` on, with NaN at those not worked out.
    first = low - step
    values = np.full(int(np.ceil((high - low) / step)) + 2, np.nan)
    wanted = np.ones(len(values), bool)
    for _ in range(200):
        found = log_density(first + step * np.flatnonzero(wanted))
        values[wanted] = np.fmax(found, -np.inf)
        live = _worth_keeping(values, depth)
        start, stop = int(live.argmax()), len(live) - int(live[::-1].argmax())
        spread = 1 + np.count_nonzero(live) // 6
        below = spread * int(start == 0 and first > -_FARTHEST)
        above = spread * int(stop == len(live) and first + step * stop < _FARTHEST)
        if below or above:
            values = np.concatenate([np.full(below, np.nan), values, np.full(above, np.nan)])
            live = np.concatenate([np.ones(below, bool), live, np.ones(above, bool)])
            first, wanted = first - below * step, live & np.isnan(values)
            continue
        wanted = _widened(live) & np.isnan(values)
        if not wanted.any():
            if _resolved(values, agreement) or np.count_nonzero(live) > 3000 or len(values) > 10**7:
                break
            near = slice(max(start - 1, 0), stop + 1)
            coarse, first, step = values[near], first + step * near.start, step / 2
            values, wanted = (
                np.full(2 * len(coarse) - 1, np.nan),
                np.zeros(2 * len(coarse) - 1, bool),
            )
            values[::2], wanted[::2] = coarse, live[near]
            wanted = _widened(wanted) & np.isnan(values)
    kept = np.flatnonzero(values > np.fmax.reduce(values) - depth)
    return first + step * kept, values[kept] + np.log(step)


def _widened(chosen: Array) -> Array:
    wider = chosen.copy()
    wider[1:] |= chosen[:-1]
    wider[:-1] |= chosen[1:]
    return wider


def _worth_keeping(values: Array, depth: float) -> Array:
    """Nodes near the highest, and local peaks sharp enough to hide such a node."""
    hope = values.copy()
    with np.errstate(invalid="ignore"):
        before, after = values[1:-1] - values[:-2], values[1:-1] - values[2:]
        hope[1:-1] += np.where((before > 0) & (after >= 0), (before + after) / 4, 0)
    return hope > np.fmax.reduce(values) - depth


def _resolved(values: Array, agreement: float) -> bool:
    values = np.fmax(values, -np.inf)
    top = int(values.argmax())
    agreement += 1e-14 * abs(values[top])  # with billions of rows, rounding sets the limit
    values = values - values[top]
    even, odd = np.exp(values[::2]).sum(), np.exp(values[1::2]).sum()
    return bool(
        values[max(top - 1, 0) : top + 2].sum() > -1.5
        and abs(even - odd) < agreement * (even + odd)
    )
