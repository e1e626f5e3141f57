"""Which x lies behind a new reading."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.data.alignment import aligned, labels_of
from bayeslin.data.columns import Batch, date_text, row_place
from bayeslin.data.convert import convert
from bayeslin.design.rows import LARGEST
from bayeslin.errors import InputError, TooFewRowsError, listed
from bayeslin.inference.posterior.inversion import density_along, modes
from bayeslin.inference.posterior.predictive import PredictiveNoise
from bayeslin.numerics.distributions.t_mixture import TMixture
from bayeslin.numerics.distributions.tabulated import Curve, Tabulated
from bayeslin.results.analysis import Analysis
from bayeslin.results.estimate import Estimate
from bayeslin.results.note import Note
from bayeslin.results.questions import projection_at
from bayeslin.results.readings import noise_columns, noise_given, reading_at
from bayeslin.results.reference_grid import ReferenceGrid
from bayeslin.summary.observations import Covariates


def invert(
    analysis: Analysis, y: Any, *, sigma: Any, weights: Any, x: str | None, at: Any
) -> Estimate:
    """The posterior of x for each reading, under a flat prior over the range of the data."""
    grid = ReferenceGrid.of(analysis, x, at, noise=True)
    low, high = grid.extent.low, grid.extent.high
    if not low < high:
        raise TooFewRowsError(f"The fit has seen no range of {grid.name} to search. Add rows.")
    readings = np.asarray(convert(y, "y", "number", row_place), float)
    if (
        readings.ndim != 1
        or (np.abs(readings) > LARGEST).any()
        or str in (type(sigma), type(weights))
    ):
        raise InputError("invert takes finite readings, and numbers for their sigma or weights.")
    if sigma is None and weights is None and isinstance(analysis.model.sigma, str):
        raise InputError("Each row of the fit had its own sigma, so give the reading's as sigma=.")
    sigma, weights = (
        aligned(sigma, labels_of(y), "sigma"),
        aligned(weights, labels_of(y), "weights"),
    )
    noise = reading_at(
        analysis, Batch({}, len(readings)), *noise_given(analysis, (), sigma, weights)
    )
    edges = grid.edges(low, high, 64)
    heights = projection_at(analysis, grid.batch(grid.edges(low, high, 1024)))[0].moments[0]
    if np.isnan(heights).any():
        raise InputError("at= has a missing value. Give each other predictor a value.")
    curves: list[Curve | None] = []
    for row, reading in enumerate(readings):
        known = not np.isnan(reading + noise.covariates.relative[row, 0])
        mixture_at = partial(_mixture, grid, noise, row)
        curves.append(density_along(mixture_at, reading, edges) if known else None)
    outside = (readings < heights.min()) | (readings > heights.max())
    notes = _notes(grid, readings, curves, outside, heights)
    found = Tabulated(curves)
    if grid.extent.kind == "date":
        notes += (_on_dates(grid, found.moments[0]),)
    return Estimate(found, index=labels_of(y), outside=outside.copy, notes=notes)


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


def _notes(
    grid: ReferenceGrid,
    readings: Array,
    curves: list[Curve | None],
    outside: Array,
    heights: Array,
) -> tuple[Note, ...]:
    notes = []
    if outside.any():
        notes.append(
            Note(
                "outside",
                f"Outside the calibrated range of {heights.min():.4g} to {heights.max():.4g}: "
                f"{listed(f'{reading:g}' for reading in readings[outside])}. The estimate cannot "
                f"leave the data's range of {grid.name}, so it is a limit and not a measurement.",
            )
        )
    several = [
        f"{reading:g} is near " + " or ".join(f"{grid.shown(x)} ({mass:.0%})" for x, mass in peaks)
        for reading, curve in zip(readings, curves, strict=True)
        if curve is not None and len(peaks := modes(curve)) > 1
    ]
    if several:
        notes.append(
            Note(
                "several-modes",
                f"The curve turns, so more than one {grid.name} fits: {listed(several, 4)}. "
                "The mean and the interval span all the modes; use cdf() or draw() to part them.",
            )
        )
    return tuple(notes)
