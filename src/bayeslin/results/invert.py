"""Which x lies behind a new reading."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.data.alignment import aligned, labels_of
from bayeslin.data.columns import Batch, date_text, row_place, stored
from bayeslin.data.convert import convert
from bayeslin.design.rows import LARGEST, values_of
from bayeslin.errors import InputError, TooFewRowsError, listed
from bayeslin.inference.posterior.inversion import density_along, modes
from bayeslin.inference.posterior.predictive import PredictiveNoise
from bayeslin.numerics.distributions.open_ended import OpenEnded
from bayeslin.numerics.distributions.t_mixture import TMixture
from bayeslin.numerics.distributions.tabulated import Curve, Tabulated
from bayeslin.numerics.monotone import monotone_until
from bayeslin.results.analysis import Analysis
from bayeslin.results.estimate import Estimate
from bayeslin.results.note import Note
from bayeslin.results.questions import projection_at
from bayeslin.results.readings import noise_columns, noise_given, reading_at
from bayeslin.results.reference_grid import ReferenceGrid
from bayeslin.results.response import transform_for
from bayeslin.summary.observations import Covariates

_NO_FIT = 0.9995  # the chance that a reading is past a turn of the curve, at which no x is given
_MARGIN = 3.0  # widths of the interval. Faint tails past it would tie the sd to the default limits


def invert(
    analysis: Analysis,
    y: Any,
    *,
    sigma: Any,
    weights: Any,
    x: str | None,
    at: Any,
    limits: Any,
    scale: str | None,
) -> Estimate:
    """The posterior of x for each reading, under a flat prior."""
    grid = ReferenceGrid.of(analysis, x, at, noise=True)
    if not grid.extent.low < grid.extent.high:
        raise TooFewRowsError(f"The fit has seen no range of {grid.name} to search. Add rows.")
    given = readings = np.asarray(convert(y, "y", "number", row_place), float)
    if transform := transform_for(analysis.summary.design, scale, "the readings are"):
        readings = transform.forward(given)
        if (undefined := ~np.isfinite(readings) & np.isfinite(given)).any():
            raise InputError(
                f"{transform.node.text} has no value at the reading {given[undefined][0]:g}. "
                "Leave it out."
            )
    if (
        readings.ndim != 1
        or (np.abs(readings) > LARGEST).any()
        or str in (type(sigma), type(weights))
    ):
        raise InputError("invert takes finite readings, and numbers for their sigma or weights.")
    sigma, weights = (
        aligned(sigma, labels_of(y), "sigma"),
        aligned(weights, labels_of(y), "weights"),
    )
    noise = reading_at(
        analysis, Batch({}, len(readings)), *noise_given(analysis, (), sigma, weights)
    )
    calibrated = _heights(grid, grid.edges(grid.extent.low, grid.extent.high, 1024))
    (low, high), is_chosen = _limits(grid, limits)
    edges = grid.edges(low, high, 96)
    apart = np.minimum(np.diff(edges)[:-1], high - edges[1:-1]) > 1e-6 * (high - low)
    edges = edges[np.r_[True, apart, True]]  # a knot may be all but on a limit
    heights = _heights(grid, edges)
    # A reading above the whole curve points past a limit only if the curve is highest there.
    extremes = np.array([heights.min(), heights.max()])
    points_past = (heights[[0, -1], None] == extremes) / (2 if not np.ptp(heights) else 1)
    is_interior = ~points_past.any(axis=0)

    curves: list[Curve | None] = []
    beyond = np.zeros((2, len(readings)))
    for row, reading in enumerate(readings):
        curves.append(None)
        if not np.isnan(reading + noise.covariates.relative[row, 0]):
            mixture_at = partial(_mixture, grid, noise, row)
            shares = mixture_at(edges).cdf(np.full(len(edges), reading))
            unreached = np.array([1 - shares.max(), shares.min()])
            beyond[:, row] = points_past @ unreached * ~is_chosen
            if is_chosen.all() or not (unreached[is_interior] > _NO_FIT).any():
                curves[-1] = density_along(mixture_at, reading, edges)

    found = OpenEnded(Tabulated(curves, None if is_chosen.all() else _MARGIN), low, high, *beyond)
    outside = (readings < calibrated.min()) | (readings > calibrated.max())
    reach = np.array([calibrated.min(), calibrated.max()])
    reach = np.sort(transform.backward(reach)) if transform else reach
    notes = (
        *_on_reach(grid, given, outside, reach),
        *_on_limits(grid, given, found),
        *_on_modes(grid, given, curves),
    )
    if grid.extent.kind == "date":
        notes += (_on_dates(grid, found.moments[0]),)
    return Estimate(found, index=labels_of(y), outside=outside.copy, notes=notes)


def _ends(grid: ReferenceGrid) -> Array:
    return np.array([grid.extent.low, grid.extent.high])


def _heights(grid: ReferenceGrid, x: Array) -> Array:
    heights = projection_at(grid.analysis, grid.batch(x))[0].moments[0]
    if np.isnan(heights).any():
        raise InputError(
            f"The curve is not known at {grid.name} = {grid.shown(x[np.isnan(heights)][0])}. Give "
            "each other predictor a value in at=, and take any redundant terms out of the formula."
        )
    return heights


def _limits(grid: ReferenceGrid, given: Any) -> tuple[Array, Array]:
    """The limits of the prior, and which of them the user chose.

    The others are one range beyond the data, or nearer if the curve ends or may have turned.
    """
    given = [None, None] if given is None else list(given) if np.ndim(given) == 1 else []
    if len(given) != 2:
        raise InputError("range= takes (low, high), with None for an end that is left open.")
    ends, limits, is_chosen = _ends(grid), np.empty(2), np.array([e is not None for e in given])
    for index, side in enumerate((-1, 1)):
        if is_chosen[index]:
            (limits[index],) = grid.numbers(given[index])
        else:
            outwards = ends[index] + side * np.ptp(ends) * np.linspace(0, 1, 65)
            limits[index] = _reach(grid, outwards)
    if not -LARGEST < limits[0] < limits[1] < LARGEST:
        raise InputError(
            f"The range runs from {limits[0]:g} to {limits[1]:g}. Give finite ends with "
            "low < high, and None for an end that is left open."
        )
    return limits, is_chosen


def _reach(grid: ReferenceGrid, outwards: Array) -> float:
    """How far even the cautious edge of the curve's band goes on as the curve leaves the data."""
    first = outwards[0] + np.array([0, 1e-6]) * (outwards[1] - outwards[0])
    direction = float(np.nan_to_num(np.sign(np.diff(_where_defined(grid, first)[0])[0])))

    def edge(x: Array) -> Array:
        means, sds = _where_defined(grid, x)
        return means - 2 * direction * np.nan_to_num(sds, posinf=0)

    return monotone_until(edge, outwards, direction)


def _where_defined(grid: ReferenceGrid, x: Array) -> Array:
    """The curve's means and sds, with NaN wherever some term has no value."""
    model, heights = grid.analysis.model, np.full((2, len(x)), np.nan)
    nodes = [node for node in model.model_space.variables.values() if grid.name in node.columns]
    try:
        values = values_of(nodes, grid.batch(x), model.functions)
        each = (np.abs(stored(values[node.text])).reshape(len(x), -1) for node in nodes)
        defined = np.logical_and.reduce([(sizes < LARGEST).all(axis=1) for sizes in each])
        heights[:, defined] = projection_at(grid.analysis, grid.batch(x[defined]))[0].moments
    except ValueError:  # a user's function may refuse to go beyond the data
        pass
    return heights


def _mixture(grid: ReferenceGrid, noise: PredictiveNoise, row: int, x: Array) -> TMixture:
    batch, relative = grid.batch(x), noise.covariates.relative[np.full(len(x), row)]
    noise = replace(noise, covariates=Covariates(relative, noise_columns(grid.analysis, batch)))
    projection, _ = projection_at(grid.analysis, batch, noise)
    mixture = projection.mixture(slice(None))
    if not mixture.scales.all():
        raise InputError("The data show no noise, so give the reading's own with sigma=.")
    return mixture


def _on_dates(grid: ReferenceGrid, means: Array) -> Note:
    dates = listed((date_text(round(mean * 1440) / 1440) for mean in means[np.isfinite(means)]), 4)
    return Note(
        "dates",
        f"As a number, {grid.name} counts in days from 1970-01-01."
        + f" The estimates fall on {dates}." * bool(dates),
    )


def _named(readings: Array) -> str:
    return listed(f"{reading:g}" for reading in readings)


def _on_reach(grid: ReferenceGrid, readings: Array, outside: Array, reach: Array) -> Iterator[Note]:
    if outside.any():
        yield Note(
            "outside",
            f"Outside the calibrated range of {reach[0]:.4g} to {reach[1]:.4g}: "
            f"{_named(readings[outside])}. The estimate relies on the curve's form beyond the "
            f"data. There is none if the curve turns back before it gets there.",
        )


def _on_limits(grid: ReferenceGrid, readings: Array, found: OpenEnded) -> Iterator[Note]:
    if found.is_open.any():
        yield Note(
            "unbounded",
            f"{grid.name} was sought from {grid.shown(found.low)} to {grid.shown(found.high)}, and "
            f"may well lie beyond for {_named(readings[found.is_open])}. The interval is open "
            "there, and has no mean. Add standards that reach so far, or give limits with range=.",
        )


def _on_modes(grid: ReferenceGrid, readings: Array, curves: list[Curve | None]) -> Iterator[Note]:
    several = [
        f"{reading:g} is near " + " or ".join(f"{grid.shown(x)} ({mass:.0%})" for x, mass in peaks)
        for reading, curve in zip(readings, curves, strict=True)
        if curve is not None and len(peaks := modes(curve)) > 1
    ]
    if several:
        yield Note(
            "several-modes",
            f"More than one {grid.name} fits: {listed(several, 4)}. The mean and the interval span "
            "all the modes; choose one with range=.",
        )
