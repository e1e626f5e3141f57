"""Integrals and contrasts: more rows to apply to the posterior."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayeslin.arrays import Array, dense, slices
from bayeslin.design.points import points_of
from bayeslin.errors import InputError, unknown
from bayeslin.results.analysis import Analysis
from bayeslin.results.estimate import Estimate
from bayeslin.results.reference_grid import ReferenceGrid


def integral(analysis: Analysis, x: str, start: Any, stop: Any, at: Any) -> Estimate:
    """The area under the curve between two values of one predictor, or between each pair."""
    grid = ReferenceGrid.of(analysis, x, at)
    starts, stops = grid.numbers(start), grid.numbers(stop)
    if len({len(starts), len(stops)} - {1}) > 1 or not np.isfinite([*starts, *stops]).all():
        raise InputError("The limits of an integral must be finite, and come in pairs.")
    ends = np.array(np.broadcast_arrays(starts, stops))
    if not ends.size:
        return contrast(analysis, [])
    edges = np.union1d(grid.edges(ends.min(), ends.max(), 32), ends)
    areas = _areas(grid, edges)
    first, last = np.searchsorted(edges, np.sort(ends, axis=0))
    rows = np.array([areas[a:b].sum(axis=0) for a, b in zip(first, last, strict=True)])
    rows *= np.sign(ends[1] - ends[0])[:, None]
    within = (ends >= grid.extent.low) & (ends <= grid.extent.high)
    middle = points_of(analysis.summary.design, grid.batch(ends.mean(axis=0)))
    outside = ~within.all(axis=0) | middle.outside
    return Estimate(
        analysis.project(analysis.basis_map.rows(rows, middle.group(analysis.model.grouping))),
        outside=outside.copy,
    )


def _areas(grid: ReferenceGrid, edges: Array) -> Array:
    """The integral of each inner column over each cell, by Gauss's rule on ever smaller halves.

    It builds the rows for all the points at once. SciPy's `quad_vec` asks for them one at a time,
    and takes ten times as long.
    """
    design = grid.analysis.summary.design
    nodes, weights = np.polynomial.legendre.leggauss(12)

    def gauss(left: Array, right: Array) -> Array:
        sums = np.empty((len(left), design.width))
        for part in slices(len(left), 200_000 // design.width + 1):
            half = (right[part] - left[part])[:, None] / 2
            points = points_of(design, grid.batch((left[part, None] + half * (nodes + 1)).ravel()))
            if points.absent is not None:
                raise InputError("at= has a missing value. Give each other predictor a value.")
            sums[part] = half * (weights @ dense(points.inner).reshape(len(half), len(nodes), -1))
        return sums

    left, right, owner = edges[:-1], edges[1:], np.arange(len(edges) - 1)
    coarse = gauss(left, right)
    total = np.zeros_like(coarse)
    grain = np.spacing(np.abs(edges).max()) / max(np.ptp(edges), 1e-300)
    tolerance = (1e-12 + 100 * grain) * np.abs(coarse).sum(axis=0) + 1e-14 * np.ptp(edges)
    for _ in range(100):
        middle = (left + right) / 2
        halves = gauss(left, middle), gauss(middle, right)
        done = (np.abs(sum(halves) - coarse) <= tolerance).all(axis=1)
        np.add.at(total, owner[done], (halves[0] + halves[1])[done])
        if done.all():
            return total
        if len(left) > 10**6 or (right - left)[~done].min() < 64 * np.spacing(
            np.abs(middle[~done]).min()
        ):
            break
        left, right = np.append(left[~done], middle[~done]), np.append(middle[~done], right[~done])
        owner, coarse = np.tile(owner[~done], 2), np.vstack([half[~done] for half in halves])
    raise InputError(
        f"The integral does not converge near {grid.name} = {grid.shown(left[0])}. "
        "Choose limits between which the curve is finite."
    )


def contrast(analysis: Analysis, given: Any) -> Estimate:
    """Sums of coefficients, each given as a mapping from names to multipliers."""
    contrasts = given if isinstance(given, list | tuple) else [given]
    index = {name: index for index, name in enumerate(analysis.names)}
    rows = np.zeros((len(contrasts), len(index)))
    for row, each in zip(rows, contrasts, strict=True):
        if not isinstance(each, Mapping) and not hasattr(each, "items"):
            raise InputError('A contrast maps names to multipliers, as in {"a": 1, "b": -1}.')
        for name, multiplier in each.items():
            if name not in index:
                raise InputError(unknown("coefficient", name, index))
            if not isinstance(multiplier, int | float | np.number) or not np.isfinite(multiplier):
                raise InputError(f"The multiplier of {name} must be a number, not {multiplier!r}.")
            row[index[name]] = multiplier
    return Estimate(analysis.project(np.asarray(rows @ analysis.to_coefficients)))
