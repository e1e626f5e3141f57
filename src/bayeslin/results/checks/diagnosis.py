"""Notes on the residuals of the most probable model, each with what to try next."""

from collections.abc import Iterator

import numpy as np

from bayeslin.arrays import Array, Indices, slices
from bayeslin.data.columns import kind_of, stored
from bayeslin.design.rows import Rows
from bayeslin.errors import TooFewRowsError, listed
from bayeslin.inference.checks import patterns
from bayeslin.inference.checks.outliers import find_outliers
from bayeslin.inference.checks.residuals import Residuals, residuals_of
from bayeslin.inference.posterior.component import Draws
from bayeslin.inference.posterior.projection import Projection
from bayeslin.numerics.integration.hyperparameter import taken
from bayeslin.reading.stored_rows import observations_of
from bayeslin.results.analysis import Analysis
from bayeslin.results.note import Note

_DRAWS = 2000
FAR = 3.0  # a residual beyond this many noise scales is an outlier


def outlier_probabilities(analysis: Analysis, rows: Rows) -> Array:
    """For each row, the posterior probability that its error is beyond three noise scales."""
    if not rows.size:
        raise TooFewRowsError("The fit has no rows to judge. Add some with update().")
    observations, posterior = (
        observations_of(analysis.basis_map, analysis.summary, rows),
        analysis.posterior,
    )
    if analysis.comparison.fits_exactly:
        return np.zeros(len(observations))
    each, _ = posterior.draws(_DRAWS, np.random.default_rng(analysis.model.seed))
    means, sds = Projection(posterior, observations.rows, len(observations)).moments
    reach, far = np.abs(observations.response - means) + 6 * sds, np.zeros(len(observations))
    for draws in each:

        def limits(
            rows: Indices | slice, some: slice, curves: Array, draws: Draws = draws
        ) -> Array:
            covariates, theta = observations.covariates.taken(rows), taken(draws.theta, some)
            return FAR * draws.sd[some] * np.sqrt(draws.noise.variance(covariates, theta, curves))

        # Most rows are well within the limits of a few draws, wherever the curve may be.
        least = limits(slice(None), slice(0, 8), means[:, None]).min(axis=1)
        share = draws.sd.min() / draws.sd[:8].min() / (2 if draws.noise.needs_rows else 1)
        doubtful = np.flatnonzero(reach > least * share)
        for chosen in (doubtful[part] for part in slices(len(doubtful), 500)):
            curves = observations.rows(chosen) @ draws.coefficients.T
            errors = np.abs(observations.response[chosen, None] - curves)
            far[chosen] += np.sum(errors > limits(chosen, slice(None), curves), axis=1)
    return far / _DRAWS


def on_residuals(analysis: Analysis, rows: Rows) -> Iterator[Note]:
    """Outliers, autocorrelation, error bars that do not match the scatter, and changing spread."""
    if analysis.comparison.fits_exactly or not rows.size:
        return
    noise = analysis.model.noise[analysis.comparison.models.noise[0]]
    is_robust = np.isfinite(noise.tails)
    best = analysis if not noise.is_gaussian else analysis.alone(0)
    if not best.posterior.has_variance or best.comparison.fits_exactly:
        return
    residuals = residuals_of(
        best.problem, best.posterior, observations_of(best.basis_map, best.summary, rows)
    )
    plain = noise.is_white and analysis.model.counts is None
    if is_robust:
        found = _beyond_tails(analysis, rows, residuals, noise.tails)
        cleaned = np.clip(
            residuals.values, *np.quantile(np.abs(residuals.values), 0.9) * np.array([-1, 1])
        )
        advice = (
            "The Student noise gives them little weight; outliers() has every row's probability."
        )
    else:
        found, cleaned = _outliers(residuals, plain and residuals.known)
        advice = 'Check them at their source. If they are real, try noise="student".'
    if len(found):
        assert rows.positions is not None
        indices = tuple(rows.positions[found].tolist())
        named = f"Row{'s' * (len(indices) > 1)} {listed(index + 1 for index in indices)}"
        yield Note(
            "outliers",
            f"{named} (counting from 1) {'lie' if len(indices) > 1 else 'lies'} far from the fit "
            f"of the others. {advice}",
            indices,
        )
    kept = (
        np.setdiff1d(np.arange(rows.size), found, assume_unique=True) if len(found) else slice(None)
    )
    dof = residuals.dof - len(found)
    if not noise.is_correlated and (
        rho := patterns.autocorrelation(cleaned[kept], dof, residuals.neighbours())
    ):
        yield Note(
            "autocorrelation",
            f"Each residual is correlated with the next ({rho:.2f}), so the intervals are too "
            f"{'narrow' if rho > 0 else 'wide'}. Add the trend or cycle that the model lacks, or "
            'try noise="ar1".',
        )
    if plain and residuals.known and (ratio := patterns.mismatch(cleaned[kept], dof)):
        advice = (
            'Try noise="scatter", or a richer model.'
            if ratio > 1
            else "Check that they are sds, or pass 1/sigma² as weights= to learn their level."
        )
        yield Note(
            "error-bars", f"The scatter is {ratio:.2g} times what the error bars say. {advice}"
        )
    yield from _spread(analysis, rows, residuals, kept)


def _beyond_tails(analysis: Analysis, rows: Rows, residuals: Residuals, df: float) -> Array:
    """The sure outliers, if the worst of them is more than even heavy tails lead one to expect."""
    from scipy.special import stdtr, stdtrit

    sizes = np.abs(residuals.values)
    scale = 1.0 if residuals.known else np.median(sizes) / stdtrit(df, 0.75)
    if 2 * len(sizes) * stdtr(df, -sizes.max() / max(scale, 1e-300)) > 0.015:
        return np.arange(0)
    return np.flatnonzero(outlier_probabilities(analysis, rows) > 0.95)


def _outliers(residuals: Residuals, quoted: bool) -> tuple[Array, Array]:
    """By the quoted error bars if those fit the other rows, and otherwise by the rows' scatter."""
    if quoted:
        found, cleaned = find_outliers(residuals, known=True)
        few = len(found) <= max(1, len(cleaned) / 4)
        if few and (patterns.mismatch(cleaned, residuals.dof - len(found)) or 0) < 1:
            return found, cleaned
    return find_outliers(residuals, known=False)


def _spread(
    analysis: Analysis, rows: Rows, residuals: Residuals, kept: Array | slice
) -> Iterator[Note]:
    columns = {name: rows.batch.columns[name] for name in analysis.model.predictors}
    numeric = {name: stored(c) for name, c in columns.items() if kind_of(c) in ("number", "date")}
    along = {"the fitted value": residuals.fitted} | (numeric if len(numeric) == 1 else {})
    for name, positions in reversed(along.items()):
        if found := patterns.changing_spread(
            residuals.standardised[kept], positions[kept], 0.012 / len(along)
        ):
            yield Note(
                "spread",
                f"The spread changes along the curve, by about {found[0]:.2g} times, and is widest "
                f"where {name} is {found[1]}. Try the log of the response, or pass weights=.",
            )
            return
