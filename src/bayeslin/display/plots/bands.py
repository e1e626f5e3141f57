"""Curves and their bands, to the accuracy that a picture can show."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayeslin.arrays import Array, Indices

if TYPE_CHECKING:
    from bayeslin.results.estimate import Estimate
    from bayeslin.results.fit import Results
    from bayeslin.results.observed import Observed

_MOST_EXACT = 200_000  # rows times components; their quantiles take about a tenth of a second
_FIRST_POINTS = 17
_UNSEEN = 0.002  # of a band's width: less than the line that would bound it
_SPLIT = 0.44  # off centre, so that a cycle cannot hide between evenly spaced points


def centre_of(curve: Estimate) -> NDArray[np.float64]:
    """The mean, or the median where the tails are too heavy for one."""
    return curve.mean if np.isfinite(curve.mean).all() else curve.quantile(0.5)


def fitted_at(fit: Results, observed: Observed) -> NDArray[np.float64]:
    """The centre of the curve at each fitted row."""
    # The response gives the number of rows to a formula that has no predictor.
    return centre_of(fit.curve(observed.columns or {"rows": observed.response}))


def band(ask: Callable[[Any], Estimate], rows: dict[str, Any], level: float) -> Array:
    """The central intervals of `ask(rows)` along an evenly spaced grid; (2, rows).

    A quantile of a large mixture costs far more than its moments, and the offset
    (bound - mean) / sd changes slowly. So offsets are interpolated between a few exact ones, and
    each cell is split until the offset at a new point inside it comes as no surprise.
    """
    whole = ask(rows)
    mean, sd, size = whole.mean, whole.sd, len(whole)
    cheap = size <= 4 * _FIRST_POINTS or size * whole.component_count <= _MOST_EXACT
    if cheap or not (np.isfinite(sd) & (sd > 0)).all():
        return np.array(whole.interval(level))

    offsets = np.full((2, size), np.nan)

    def solve(indices: Indices) -> None:
        ends = ask({name: column[indices] for name, column in rows.items()}).interval(level)
        offsets[:, indices] = (ends - mean[indices]) / sd[indices]

    def interpolated(indices: Indices) -> Array:
        known = np.flatnonzero(~np.isnan(offsets[0]))
        return np.array([np.interp(indices, known, each[known]) for each in offsets])

    solve(edges := np.linspace(0, size - 1, _FIRST_POINTS).round().astype(np.intp))
    left, right = edges[:-1], edges[1:]
    while (wide := right - left > 1).any():
        left, right = left[wide], right[wide]
        inner = left + np.rint(_SPLIT * (right - left)).astype(np.intp)
        expected = interpolated(inner)
        solve(inner)
        found = offsets[:, inner]
        off = np.abs(found - expected).max(axis=0) > _UNSEEN * (found[1] - found[0])
        left, right = np.append(left[off], inner[off]), np.append(inner[off], right[off])
    return np.asarray(mean + sd * interpolated(np.arange(size)))
