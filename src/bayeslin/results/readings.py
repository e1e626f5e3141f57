"""The noise of a new reading."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.data.columns import Batch, Labels, row_place, stored
from bayeslin.data.convert import convert
from bayeslin.design.extent import measure
from bayeslin.design.points import check_known
from bayeslin.design.rows import LARGEST, check_positive
from bayeslin.errors import InputError, TooFewRowsError
from bayeslin.inference.posterior.predictive import Continuation, PredictiveNoise
from bayeslin.names import quoted
from bayeslin.numerics.distributions.points import Points
from bayeslin.results.analysis import Analysis
from bayeslin.results.arguments import floats_of
from bayeslin.results.estimate import Estimate
from bayeslin.summary.observations import Covariates

_OR_CURVE = " For the line without noise, use curve()."


def noise_level(analysis: Analysis) -> Estimate:
    """The noise sd of a typical reading: one of mean weight, in the middle of the data."""
    problem, model = analysis.problem, analysis.model
    as_given = model.has_white_noise if problem.rows else not model.per_row
    if problem.noise_sd is not None and as_given:
        return Estimate(Points(np.array([problem.noise_sd]), np.ones(1)))
    if not problem.rows:
        raise TooFewRowsError("The noise level is unknown until the fit has rows.")
    return Estimate(analysis.posterior.noise_sd(*typical_row(analysis)))


def typical_row(analysis: Analysis) -> tuple[Covariates, float]:
    """What the noise of that reading depends on, and its mean."""
    design = analysis.summary.design
    centres = {name: design.extents[quoted(name)].centre for name in analysis.model.noise_variables}
    columns = {name: np.full((1, 1), centre) for name, centre in centres.items()}
    return Covariates(np.ones((1, 1)), columns), float(design.response.centre)


def typical_variance(analysis: Analysis) -> float:
    """The posterior mean of the square of that sd."""
    row, mean = typical_row(analysis)
    each = (
        np.sum(noise.variance(row, theta, np.full((1, 1), mean)) * moments)
        for noise, theta, _, moments in analysis.posterior.noise_terms
    )
    return float(sum(each))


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
        return "weights", _own_weights(analysis, names) if weights is None else weights
    if isinstance(model.sigma, str) and (
        model.sigma.endswith("=") if names is None else model.sigma not in names
    ):
        column = "" if model.sigma.endswith("=") or not names else f"the column {model.sigma!r} or "
        raise InputError(
            f"Each row of the fit had its own sigma, so a new reading needs {column}sigma=."
            f"{_OR_CURVE if names != () else ''}"
        )
    return "sigma", model.sigma


def _own_weights(analysis: Analysis, names: Sequence[str] | None) -> str | None:
    """The column of the new rows that has their weights, unless all rows are weighted alike."""
    column, statistics = analysis.model.weights, analysis.summary.statistics
    if column is None or (names is not None and column in names):
        return column
    # The geometric and the arithmetic mean agree only if the weights are equal.
    if (
        statistics.log_weight / statistics.count
        > np.log(statistics.weight / statistics.count) - 1e-12
    ):
        return None
    if names is None and not column.endswith("="):
        return column
    needed = f"the column {column!r} or " if names and not column.endswith("=") else ""
    raise InputError(
        f"The rows of the fit had unequal weights, so a new reading needs {needed}weights=. Their "
        f"mean was {statistics.weight / statistics.count:.4g}.{_OR_CURVE if names != () else ''}"
    )


def reading_at(analysis: Analysis, batch: Batch, role: str, given: Any) -> PredictiveNoise:
    """The noise of a new reading at each row, from what `noise_given` found."""
    relative, absolute = np.ones(1), role == "sigma" and analysis.model.sigma is None
    if given is not None and role == "sigma":
        relative = (_checked(batch, role, given) / (analysis.problem.noise_sd or 1.0)) ** 2
    elif given is not None:
        statistics = analysis.summary.statistics
        relative = statistics.weight / statistics.count / _checked(batch, role, given)
    relative = np.broadcast_to(relative[:, None], (batch.size, 1))
    return PredictiveNoise(Covariates(relative, noise_columns(analysis, batch)), absolute)


def noise_columns(analysis: Analysis, batch: Batch) -> dict[str, Array]:
    """Those of a batch's columns that the noise models read, each as (rows, 1)."""
    columns = {}
    for name in analysis.model.noise_variables.keys() & batch.columns.keys():
        column, known = batch.columns[name], analysis.summary.design.extents[quoted(name)]
        values = np.asarray(stored(column), float)
        if isinstance(column, Labels):
            if (present := np.flatnonzero(column.codes >= 0)).size:
                check_known(name, known, measure(column[present]), column, batch)
            values = np.where(column.codes < 0, np.nan, column.coded_as(known.levels))
        columns[name] = values[:, None]
    return columns


def _checked(batch: Batch, role: str, given: Any) -> Array:
    """The new rows' sigma or weights, from a column's name or from values."""
    size, name = batch.size, given if isinstance(given, str) else role
    values = batch.columns[name] if name is given else convert(given, role, "number", row_place)
    if stored(values).shape not in ((1,), (size,)):
        raise InputError(f"{role} needs one number, or one for each of the {size:,} new rows.")
    weightless = check_positive(Batch({name: values}, size, batch.place), role, name)
    if weightless.any() and name is not given:
        raise InputError("A new reading of zero weight has no distribution. Give positive weights.")
    values = np.where(weightless, np.nan, np.asarray(values, float))
    if (values > LARGEST).any():
        raise InputError(
            f"A new reading's {role} must be finite and below {LARGEST:g}. Correct it."
        )
    return values


def continuation_of(
    analysis: Analysis, batch: Batch, reading: PredictiveNoise, ahead: Any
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
    sds = np.sqrt(np.nan_to_num(reading.covariates.relative[:, 0], nan=1.0))
    if reading.absolute:
        sds = sds / typical_variance(analysis) ** 0.5
    return Continuation(problem.last_row, np.where(steps >= 1, steps, np.inf), sds)
