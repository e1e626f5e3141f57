"""The probability that each row is an outlier, from draws of the posterior."""

import numpy as np

from bayeslin.arrays import Array, RowSelection, slices
from bayeslin.design.rows import Rows
from bayeslin.errors import TooFewRowsError
from bayeslin.inference.likelihood import given_others
from bayeslin.inference.posterior.component import Draws
from bayeslin.inference.posterior.predictive import PredictiveNoise
from bayeslin.inference.posterior.projection import Projection
from bayeslin.model.noise.trend import Trend
from bayeslin.numerics.integration.hyperparameter import taken
from bayeslin.reading.observing import observations_of
from bayeslin.results.analysis import Analysis
from bayeslin.summary.observations import Observations

_DRAWS = 2000
FAR = 3.0  # a residual beyond this many noise scales is an outlier


def outlier_probabilities(analysis: Analysis, rows: Rows) -> Array:
    """For each row, the posterior probability that its error is beyond three noise scales."""
    if not rows.size:
        raise TooFewRowsError("The fit has no rows to judge. Add some with update().")
    observations = observations_of(analysis.basis_map, analysis.summary, rows)
    posterior = analysis.by_likelihood
    if analysis.comparison.fits_exactly:
        return np.zeros(len(observations))
    rng = np.random.default_rng(analysis.model.seed)
    each, _ = posterior.draws(_DRAWS, rng)
    curve = PredictiveNoise(observations.covariates, is_reading=False, shapes=observations.shapes)
    added = curve if observations.shapes else None
    means, sds = Projection(posterior, observations.rows, len(observations), added).moments
    reach, far = np.abs(observations.response - means) + 6 * sds, np.zeros(len(observations))
    for draws in each:
        if isinstance(draws.noise.lead, Trend):
            far += _far_from_the_trend(observations, draws, rng)
        else:
            far += _far_from_the_curve(observations, draws, means, reach)
    return far / _DRAWS


def _far_from_the_curve(
    observations: Observations, draws: Draws, means: Array, reach: Array
) -> Array:
    """In how many draws each row's error is far out. No error is likely to pass its `reach`."""

    def limits(rows: RowSelection, some: slice, curves: Array) -> Array:
        covariates, theta = observations.covariates.taken(rows), taken(draws.theta, some)
        return FAR * draws.sd[some] * np.sqrt(draws.noise.variance(covariates, theta, curves))

    # Most rows are well within the limits of a few draws, wherever the curve may be.
    least = limits(slice(None), slice(0, 8), means[:, None]).min(axis=1)
    share = draws.sd.min() / draws.sd[:8].min() / (2 if draws.noise.needs_rows else 1)
    doubtful, far = np.flatnonzero(reach > least * share), np.zeros(len(observations))
    by_column = np.asfortranarray(draws.coefficients)  # or each sparse product copies it
    for chosen in (doubtful[part] for part in slices(len(doubtful), 500)):
        curves = observations.curves(by_column, draws.theta, chosen)
        errors = np.abs(observations.response[chosen, None] - curves)
        far[chosen] = np.sum(errors > limits(chosen, slice(None), curves), axis=1)
    return far


def _far_from_the_trend(
    observations: Observations, draws: Draws, rng: np.random.Generator
) -> Array:
    """In how many draws each row's own share of its error, beside the wander's, is far out."""
    far = np.zeros(len(observations))
    for part in slices(len(draws.sd), 2_000_000 // len(observations) + 1):
        some = Draws(
            draws.coefficients[part], draws.sd[part], taken(draws.theta, part), draws.noise
        )
        errors, variances = given_others(observations, some)
        shares = np.minimum(
            some.noise.variance(observations.covariates, some.theta, None) / variances, 1
        )
        standard = errors / some.sd * np.sqrt(shares / variances)
        far += np.sum(
            np.abs(standard + np.sqrt(1 - shares) * rng.normal(size=errors.shape)) > FAR, axis=1
        )
    return far
