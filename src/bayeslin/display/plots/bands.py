"""Quantiles along a curve, to the accuracy that a picture can show."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin.arrays import Array, Indices

if TYPE_CHECKING:
    from bayeslin.results.estimate import Estimate

_MOST_EXACT = 200_000  # rows times components; their quantiles take about a tenth of a second
_FIRST_POINTS = 17
# An error is unseen if it is less than the line that would bound the band, or than half a pixel.
_OF_SD, _OF_HEIGHT = 0.008, 0.0005
_ROUNDING = 1e-9
_SPLIT = 0.44  # off centre, so that a cycle cannot hide between evenly spaced points


def is_cheap(rows: int, components: int) -> bool:
    """Whether the exact quantiles of so many mixtures take little time."""
    return rows <= 4 * _FIRST_POINTS or rows * components <= _MOST_EXACT


def band(ask: Callable[[Any], Estimate], rows: dict[str, Any], level: float) -> Array:
    """The central intervals of `ask(rows)`, by `quantiles` if exact ones are dear; (2, rows)."""
    whole = ask(rows)
    if is_cheap(len(whole), whole.component_count):
        return np.array(whole.interval(level))
    return quantiles(ask, rows, [(1 - level) / 2, (1 + level) / 2], (whole.mean, whole.sd))


def quantiles(
    ask: Callable[[Any], Estimate],
    rows: dict[str, Any],
    shares: Sequence[float],
    guide: tuple[Array, Array],
) -> Array:
    """The quantiles of `ask(rows)` along an evenly spaced grid; (shares, rows).

    A quantile of a large mixture costs far more than its moments, and the offset
    (quantile - mean) / sd changes slowly. So offsets are interpolated between a few exact ones, and
    each cell is split until the offset at a new point inside it comes as no surprise. The `guide`
    has the means and sds, of which rough ones will do.
    """
    (mean, sd), size, column = guide, len(guide[0]), np.reshape(shares, (-1, 1))
    if not (np.isfinite(mean) & np.isfinite(sd) & (sd > 0)).all():
        return ask(rows).quantile(column)

    offsets, is_known = np.empty((len(shares), size)), np.zeros(size, bool)
    allowed = np.maximum(_OF_SD, _OF_HEIGHT * _height(mean) / sd)

    def solve(indices: Indices) -> None:
        found = ask({name: values[indices] for name, values in rows.items()}).quantile(column)
        offsets[:, indices], is_known[indices] = (found - mean[indices]) / sd[indices], True

    def interpolated(indices: Indices) -> Array:
        known = np.flatnonzero(is_known)
        return np.array([np.interp(indices, known, each[known]) for each in offsets])

    # The offsets turn where the sd does, which for harmonics may be hundreds of times.
    rises = np.diff(sd)
    is_turn = (rises[1:] * rises[:-1] < 0) & (np.abs(np.diff(rises)) > _ROUNDING * sd[1:-1])
    even = np.linspace(0, size - 1, _FIRST_POINTS).round().astype(np.intp)
    edges = np.union1d(even, np.flatnonzero(is_turn) + 1)
    solve(edges)
    if not np.isfinite(offsets[:, edges]).all():
        return ask(rows).quantile(column)
    left, right = edges[:-1], edges[1:]
    while (wide := right - left > 1).any():
        left, right = left[wide], right[wide]
        inner = left + np.rint(_SPLIT * (right - left)).astype(np.intp)
        expected = interpolated(inner)
        solve(inner)
        off = np.abs(offsets[:, inner] - expected).max(axis=0) > allowed[inner]
        left, right = np.append(left[off], inner[off]), np.append(inner[off], right[off])
    return np.asarray(mean + sd * interpolated(np.arange(size)))


def _height(curve: Array) -> Array | float:
    """How much of the response the picture spans near each point, on a linear or a log axis."""
    if curve.min() <= 0:
        return np.minimum(np.ptp(curve), 10 * np.abs(curve))
    return np.minimum(np.ptp(curve), curve * np.ptp(np.log(curve)))
