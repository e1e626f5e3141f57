"""The noise of a new reading."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.data.columns import Batch, row_place, stored
from bayeslin.data.convert import convert
from bayeslin.design.rows import LARGEST, check_positive
from bayeslin.errors import InputError, TooFewRowsError
from bayeslin.inference.continuation import Continuation
from bayeslin.inference.posterior_.projection import Reading
from bayeslin.model.noise import Scatter
from bayeslin.names import quoted
from bayeslin.numerics.distributions.distribution import NoiseLevel
from bayeslin.results.analysis import Analysis
from bayeslin.results.arguments import floats_of
from bayeslin.results.estimate import Estimate


def noise_level(analysis: Analysis) -> Estimate:
    """The noise sd of a reading of mean weight."""
    problem, model = analysis.problem, analysis.model
    fixed = problem.noise_sd is not None and Scatter() not in model.noise
    if fixed and (problem.rows or not model.per_row):
        return Estimate(NoiseLevel.exactly(problem.noise_sd or 0.0))
    if not problem.rows:
        raise TooFewRowsError("The noise level is unknown until the fit has rows.")
    return Estimate(analysis.posterior.noise_sd(problem.noise_sd or 0.0))


def noise_given(
    analysis: Analysis, names: Sequence[str] | None, sigma: Any, weights: Any
) -> tuple[str, Any]:
    """Whether a new reading's noise comes as sigma or as weights, and its value or column.

    `names` are the columns of the new rows, or None if they are yet to be read.
    """
    model = analysis.model
    if sigma is not None and weights is not None:
        raise InputError("Give a new reading either sigma= or weights=, not both.")
    if weights is not None and model.sigma is not None:
        raise InputError("The fit's noise was quoted, so give a new reading sigma=, not weights=.")
    if sigma is not None:
        return "sigma", sigma
    if model.sigma is None:
        if not analysis.problem.rows:
            raise TooFewRowsError("The noise level is unknown until there are rows. Give sigma=.")
        return "weights", weights
    if isinstance(model.sigma, str) and (
        model.sigma.endswith("=") if names is None else model.sigma not in names
    ):
        column = "" if model.sigma.endswith("=") else f"the column {model.sigma!r} or "
        raise InputError(
            f"Each row of the fit had its own sigma, so a new reading needs {column}sigma=. "
            "For the line without noise, use curve()."
        )
    return "sigma", model.sigma


def reading_at(analysis: Analysis, batch: Batch, role: str, given: Any) -> Reading:
    """The noise of a new reading at each row."""
    size = batch.size
    zeros, ones = np.broadcast_to(0.0, size), np.broadcast_to(1.0, size)
    if given is None:
        return Reading(zeros, ones)
    name = given if isinstance(given, str) else role
    values = batch.columns[name] if name is given else convert(given, role, "number", row_place)
    if stored(values).shape not in ((1,), (size,)):
        raise InputError(f"{role} needs one number, or one for each of the {size:,} new rows.")
    if check_positive(Batch({name: values}, size, batch.place), role, name).any():
        raise InputError("A new reading of zero weight has no distribution. Give positive weights.")
    values = np.asarray(values, float)
    if (values > LARGEST).any():
        raise InputError(
            f"A new reading's {role} must be finite and below {LARGEST:g}. Correct it."
        )
    if role == "sigma":
        return Reading(
            np.broadcast_to(values**2, size), zeros if analysis.model.sigma is None else ones
        )
    statistics = analysis.summary.statistics
    return Reading(zeros, np.broadcast_to(statistics.weight / statistics.count / values, size))


def without_gaps(reading: Reading, absent: Array | None) -> tuple[Reading, Array | None]:
    """The reading with its gaps filled, and the rows that are absent for them or already."""
    if not np.isnan(reading.quoted.sum() + reading.relative.sum()):
        return reading, absent
    gaps = np.isnan(reading.quoted + reading.relative)
    filled = replace(
        reading, quoted=np.nan_to_num(reading.quoted), relative=np.nan_to_num(reading.relative)
    )
    return filled, gaps if absent is None else gaps | absent


def continuation_of(
    analysis: Analysis, batch: Batch, reading: Reading, ahead: Any
) -> Continuation | None:
    """How far each new row is past the end of the series: as given, or by a predictor that rose."""
    problem, extents = analysis.problem, analysis.summary.design.extents
    if problem.lags is None or not analysis.model.is_serial:
        if ahead is not None:
            raise InputError('ahead= continues a series fitted with noise="ar1". Leave it out.')
        return None
    steps = np.zeros(batch.size)
    if ahead is not None:
        given = floats_of(ahead, "The steps of ahead=")
        if (
            given.shape not in ((), (batch.size,))
            or not ((given >= 1) & (given == np.floor(given))).all()
        ):
            raise InputError("ahead= is each new row's steps past the last row: 1, 2, and so on.")
        steps += given
    for name in analysis.model.predictors if ahead is None and problem.rows > 1 else ():
        if (clock := extents[quoted(name)]).rising:
            spacing = (clock.high - clock.low) / (problem.rows - 1)
            steps = np.rint((np.asarray(stored(batch.columns[name]), float) - clock.high) / spacing)
            break
    if not (steps >= 1).any():
        return None
    relative = np.sqrt(reading.relative)
    if reading.quoted.any():
        relative = np.sqrt(reading.quoted) / (
            problem.noise_sd or analysis.posterior.noise_variance**0.5
        )
    return Continuation(
        problem.lags.last, np.where(steps >= 1, steps, np.inf), np.nan_to_num(relative, nan=1.0)
    )
