"""The noise of a new reading."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.data.columns import Batch, Labels, row_place, stored
from bayeslin.data.convert import convert
from bayeslin.design.computed import values_at
from bayeslin.design.extent import measure
from bayeslin.design.points import check_known
from bayeslin.design.rows import LARGEST, check_positive
from bayeslin.errors import InputError, TooFewRowsError
from bayeslin.formula.tree import Node
from bayeslin.inference.posterior.predictive import PredictiveNoise
from bayeslin.model.noise import AR1
from bayeslin.model.noise.scatter import REPLICATES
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
    return Estimate(analysis.by_likelihood.noise_sd(*typical_row(analysis)))


def typical_row(analysis: Analysis) -> tuple[Covariates, float]:
    """What the noise of that reading depends on, and its mean."""
    design = analysis.summary.design
    names = (name for noise in analysis.model.noise_models for name in noise.variables)
    centres = {name: design.extents[quoted(name)].centre for name in names}
    columns = {name: np.full((1, 1), centre) for name, centre in centres.items()}
    sizes = (p.survey["middle"] for n in analysis.noises for p in n.parts if "middle" in p.survey)
    return Covariates(np.ones((1, 1)), columns), next(
        map(math.exp, sizes), float(design.response.centre)
    )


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
    if weights is None and (found := _expression(analysis, names)):
        return found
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


def _expression(analysis: Analysis, names: Sequence[str] | None) -> tuple[str, Node] | None:
    """The fit's sigma or weights, if they were arithmetic on what is known of new rows."""
    model = analysis.model
    for role in model.per_row.keys() - {"counts"}:
        text = model.per_row[role]
        if text in (names or ()) or (node := model.expression(text)) is None:
            continue
        response = model.model_space.response.columns
        known = {*model.predictors, *(names or ()), *(response if len(response) == 1 else ())}
        if known.issuperset(node.columns):
            return role, node
    return None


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


def relative_variances(analysis: Analysis, batch: Batch, role: str, given: Any) -> Array:
    """Each row's, as `Covariates` has them, from what `noise_given` found."""
    values, statistics = np.ones(1), analysis.summary.statistics
    if isinstance(given, Node):
        values = np.abs(values_at(given, batch, analysis.model.functions))
    elif given is not None:
        values = _checked(batch, role, given)
    with np.errstate(divide="ignore"):
        if given is not None and role == "sigma":
            values = (values / (analysis.problem.noise_sd or 1.0)) ** 2
        elif given is not None:
            values = statistics.weight / statistics.count / values
    return np.broadcast_to(np.where(np.isinf(values), np.nan, values)[:, None], (batch.size, 1))


def reading_at(analysis: Analysis, batch: Batch, role: str, given: Any) -> PredictiveNoise:
    """The noise of a new reading at each row."""
    relative = relative_variances(analysis, batch, role, given)
    absolute = role == "sigma" and analysis.model.sigma is None
    return PredictiveNoise(Covariates(relative, noise_columns(analysis, batch)), absolute)


def noise_columns(analysis: Analysis, batch: Batch) -> dict[str, Array]:
    """What the noise models read of some new rows."""
    for name in (name for noise in analysis.model.noise_models for name in noise.variables):
        column, known = batch.columns[name], analysis.summary.design.extents[quoted(name)]
        if isinstance(column, Labels) and (present := np.flatnonzero(column.codes >= 0)).size:
            check_known(name, known, measure(column[present]), column, batch)
    for name in batch.columns.keys() & analysis.model.x_sds.values():
        check_positive(batch, "x_sigma", name)
    if not analysis.problem.rows:
        return {}
    places = (name for noise in analysis.noises for name in noise.places)
    design = analysis.noise_design
    return design.columns(batch, fitted=False) | design.plain(batch, places)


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


def steps_ahead(analysis: Analysis, batch: Batch, ahead: Any) -> Array:
    """How far each new row is past the end of its series, as `ahead` gives that; (rows, 1)."""
    series = [part for part in analysis.model.noise_parts if isinstance(part, AR1)]
    if not series or not analysis.problem.rows:
        raise InputError('ahead= continues a series fitted with noise="ar1". Leave it out.')
    for by in (part.by for part in series if part.by and part.by not in batch.columns):
        raise InputError(
            f"ahead= continues a series, and there are several. Give each row its {by}."
        )
    given = floats_of(ahead, "The steps of ahead=")
    if (
        given.shape not in ((), (batch.size,))
        or not ((given >= 1) & (given == np.floor(given))).all()
    ):
        raise InputError("ahead= is each new row's steps past the last row: 1, 2, and so on.")
    return np.broadcast_to(given, batch.size)[:, None]


def checked_replicates(given: Any, size: int) -> Array:
    """How many readings each of so many values is the mean of."""
    counts = floats_of(given, "The replicates")
    if counts.shape not in ((), (size,)) or not ((counts >= 1) & (counts % 1 == 0)).all():
        raise InputError(
            "replicates= is how many readings each value is the mean of: 1, 2, and so on."
        )
    return np.broadcast_to(counts, size)


def of_replicates(reading: PredictiveNoise, counts: Array | float) -> PredictiveNoise:
    """The noise of the mean of so many independent readings."""
    rows, each = reading.covariates, np.reshape(counts, (-1, 1)) + 0 * reading.covariates.relative
    if not (each > 1).any():
        return reading
    return replace(
        reading, covariates=Covariates(rows.relative / each, {**rows.columns, REPLICATES: each})
    )
