"""Integrals and contrasts: more rows to apply to the posterior."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayeslin.arrays import TINY, Array, dense, slices
from bayeslin.design.points import points_of
from bayeslin.design.printed import printed_names
from bayeslin.errors import InputError, unknown
from bayeslin.inference.posterior.component import Draws
from bayeslin.names import matched
from bayeslin.numerics.distributions.sample import Sample
from bayeslin.results.analysis import Analysis
from bayeslin.results.estimate import Estimate
from bayeslin.results.origin import Linear, Origin
from bayeslin.results.questions import inestimable, projection_at
from bayeslin.results.reference_grid import ReferenceGrid
from bayeslin.results.response import Transform, transform_for

_MOST_CELLS = 4_000
_DRAWN_ERROR = 1e-3  # of the whole area, over the spread of its draws
_ROUNDING = 1e-12  # the relative error of an area, below which halving gains nothing
_ZERO_HEIGHT = 1e-14  # an inner column is of size one, so a height below this is rounding


def integral(
    analysis: Analysis, x: str, start: Any, stop: Any, at: Any, scale: str | None
) -> Estimate:
    """The area under the curve between two values of one predictor, or between each pair."""
    grid = ReferenceGrid.of(analysis, x, at)
    transform = transform_for(analysis.summary.design, scale, "the area is")
    if any(analysis.model.trends):
        raise InputError("A trend has no integral here. Sum the draws of curve() over the times.")
    starts, stops = grid.numbers(start), grid.numbers(stop)
    if len({len(starts), len(stops)} - {1}) > 1 or not np.isfinite([*starts, *stops]).all():
        raise InputError("The limits of an integral must be finite, and come in pairs.")
    ends = np.array(np.broadcast_arrays(starts, stops))
    if not ends.size:
        return contrast(analysis, [])
    edges = np.union1d(grid.edges(ends.min(), ends.max(), 32), ends)
    within = (ends >= grid.extent.low) & (ends <= grid.extent.high)
    middle = points_of(analysis.summary.design, grid.batch(ends.mean(axis=0)))
    first, last = np.searchsorted(edges, np.sort(ends, axis=0))

    def between_ends(by_cell: Array) -> Array:
        sums = np.array([by_cell[a:b].sum(axis=0) for a, b in zip(first, last, strict=True)])
        return sums * np.sign(ends[1] - ends[0])[:, None]

    rows = between_ends(_areas(grid, edges))
    rows = analysis.basis_map.rows(rows, middle.codes(analysis.summary.design.plan.kept_apart))
    rows = analysis.basis_map.population(rows, middle.lacking)
    origin = Origin.of_rows(Linear(analysis, rows, np.zeros(rows.shape[0])))
    found = analysis.project(rows, estimable=True)
    is_drawn = bool(transform or analysis.model.has_shapes or analysis.model.model_space.offset)
    if is_drawn:
        draws = between_ends(_drawn_areas(grid, edges, transform)).T
        found = Sample(draws)
        origin = Origin(analysis.posterior, found.size, lambda: draws)
    is_unknown = np.zeros(found.size, bool)
    if analysis.has_redundancy:
        is_unknown = np.isnan(found.quantile(np.full((1, found.size), 0.5))[0])
    return Estimate(
        found,
        outside=(~within.all(axis=0) | middle.outside | is_unknown).copy,
        notes=(inestimable(int(is_unknown.sum())),) if is_unknown.any() else (),
        skewed=is_drawn,
        origin=origin,
    )


def _drawn_areas(grid: ReferenceGrid, edges: Array, transform: Transform | None) -> Array:
    """Draws of the area under the response's median curve, in each cell; (cells, draws).

    A cell is halved until Gauss's rule gives its area well, for the curve and for a few draws.
    """
    nodes, weights = np.polynomial.legendre.leggauss(3)

    analysis = grid.analysis
    few = analysis.posterior.draws(9, np.random.default_rng(analysis.model.seed))[0]

    def areas(left: Array, right: Array, draws: list[Draws]) -> Array:
        half, each = (right - left)[:, None] / 2, []
        # A curve beyond its data has bends of its own, which all its points must share.
        for part in slices(len(left), len(left) if analysis.summary.design.plan.penalties else 128):
            x = (left[part, None] + half[part] * (nodes + 1)).ravel()
            projection = projection_at(analysis, grid.batch(x))[0]
            heights = projection.at(draws, analysis.fresh_generator())
            heights = transform.backward(heights) if transform else heights
            each.append(heights.reshape(len(heights), -1, 3) @ weights * half[part].T)
        return np.hstack(each).T

    fine = edges
    for _ in range(40):
        left, right, middle = fine[:-1], fine[1:], (fine[:-1] + fine[1:]) / 2
        whole, *halves = np.split(
            areas(np.r_[left, left, middle], np.r_[right, middle, right], few), 3
        )
        with np.errstate(invalid="ignore"):
            errors = np.median(np.abs(sum(halves) - whole), axis=1)
            spread = np.median(np.abs(np.diff(whole.sum(axis=0))))
            rounding = _ROUNDING * np.abs(whole).sum(axis=0).min()
            rough = errors > _DRAWN_ERROR * spread / len(errors) + rounding
        if not rough.any():
            rows = projection_at(analysis, grid.batch(middle))[0].rows(slice(0, len(middle)))
            draws = analysis.shared_draws(analysis.posterior, rows, whole=True)
            return np.add.reduceat(areas(left, right, draws), np.searchsorted(fine, edges[:-1]))
        if len(fine := np.union1d(fine, middle[rough])) > _MOST_CELLS:
            break
    raise _diverges(grid, middle[rough][0])


def _diverges(grid: ReferenceGrid, near: float) -> InputError:
    return InputError(
        f"The integral does not converge near {grid.name} = {grid.shown(near)}. "
        "Choose limits between which the curve is finite."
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
    grain = np.spacing(np.abs(edges).max()) / max(np.ptp(edges), TINY)
    tolerance = (_ROUNDING + 100 * grain) * np.abs(coarse).sum(axis=0) + _ZERO_HEIGHT * np.ptp(
        edges
    )
    for _ in range(100):
        middle = (left + right) / 2
        halves = gauss(left, middle), gauss(middle, right)
        done = (np.abs(sum(halves) - coarse) <= tolerance).all(axis=1)
        np.add.at(total, owner[done], (halves[0] + halves[1])[done])
        if done.all():
            return total
        is_unresolved = (right - left)[~done].min() < 64 * np.spacing(np.abs(middle[~done]).min())
        if len(left) > 10**6 or is_unresolved:
            break
        left, right = np.append(left[~done], middle[~done]), np.append(middle[~done], right[~done])
        owner, coarse = np.tile(owner[~done], 2), np.vstack([half[~done] for half in halves])
    raise _diverges(grid, left[0])


def contrast(analysis: Analysis, given: Any) -> Estimate:
    """Sums of coefficients, each given as a mapping from names to multipliers."""
    contrasts = given if isinstance(given, list | tuple) else [given]
    plan = analysis.summary.design.plan
    index = {name: i for i, name in enumerate(printed_names(plan))}
    rows = np.zeros((len(contrasts), len(index)))
    for row, each in zip(rows, contrasts, strict=True):
        if not isinstance(each, Mapping) and not hasattr(each, "items"):
            raise InputError('A contrast maps names to multipliers, as in {"a": 1, "b": -1}.')
        for given_name, multiplier in each.items():
            if (name := matched(given_name, index)) not in index:
                raise InputError(unknown("coefficient", name, index))
            if not isinstance(multiplier, int | float | np.number) or not np.isfinite(multiplier):
                raise InputError(f"The multiplier of {name} must be a number, not {multiplier!r}.")
            row[index[name]] += multiplier
    rows = np.asarray(rows @ analysis.basis_map.to_printed)
    if analysis.has_redundancy and (unknown_sums := analysis.inestimable(rows)).any():
        raise InputError(
            f"The data cannot give the contrast {dict(contrasts[unknown_sums.argmax()])}, because "
            "its terms cannot be told from those that `notes` calls redundant. Take those out of "
            "the formula, or add rows in which they differ."
        )
    return Estimate.of(Origin.of_rows(Linear(analysis, rows, np.zeros(len(rows)))))
