"""The limits of decision, detection and quantification of a calibration."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.errors import InputError
from bayeslin.inference.checks.noise_floor import NoiseFloor
from bayeslin.reading.stored_rows import rows_behind
from bayeslin.results.analysis import Analysis
from bayeslin.results.checks.loo import Loo
from bayeslin.results.derived.grid import Members
from bayeslin.results.estimate import mixed
from bayeslin.results.questions import at_rows, new_readings
from bayeslin.results.readings import checked_replicates, noise_given, of_replicates
from bayeslin.results.reference_grid import ReferenceGrid
from bayeslin.results.search_range import SearchRange, is_defined
from bayeslin.summary.observations import Covariates

LIMITS = ("decision", "detection", "quantification")
_LEAST_TAIL = 1e-12  # a cdf nearer to 1 has too few digits
_RELATIVE = 1 / 3  # the half-width of the interval over x, at the limit of quantification


class _NoBlankError(InputError):
    """The model does not say what a blank reads."""


def _blank(grid: ReferenceGrid) -> float:
    """Zero; or next to it, for a learned shape or a curve in log(x) that levels off there."""
    if grid.extent.kind != "number" or not grid.extent.high > 0:
        raise _NoBlankError(
            f"Limits are counted up from {grid.name} = 0, so it must be a number that rises above "
            "that."
        )
    if is_defined(grid, np.zeros(1))[0]:
        return 1e-12 * grid.extent.high * grid.analysis.model.has_shapes  # x^c may have c < 0
    if is_defined(grid, x := grid.extent.high * np.array([1e-20, 1e-40, 1]))[:2].all():
        near, nearer, top = at_rows(grid.analysis, grid.batch(x)).median
        if abs(near - nearer) < 1e-4 * abs(top - near):
            return float(x[0])
    raise _NoBlankError(
        f"The curve has no value at {grid.name} = 0, so it gives a blank no reading to set limits "
        "by. "
        f'Fit it in {grid.name} itself, with noise="power" if the scatter grows.'
    )


def _has_variance_function(analysis: Analysis) -> bool:
    """Whether weights or sigma are an expression in the predictors or the response."""
    model = analysis.model
    stated = (model.expression(model.per_row[role]) for role in model.per_row.keys() - {"counts"})
    inputs = {*model.predictors, *model.model_space.response.columns}
    return any(node and node.columns and inputs.issuperset(node.columns) for node in stated)


def noise_floor(analysis: Analysis) -> NoiseFloor | None:
    """That under such an expression, if the rows are at hand or a file has saved it."""
    from scipy.special import ndtri

    summary = analysis.summary
    if not summary.kept or not _has_variance_function(analysis):
        return analysis.noise_floor
    rows = rows_behind(summary, None, {})
    try:
        cdf = Loo(analysis, rows).cdf
    except InputError:  # as for an exact fit, which has no residuals
        return None
    assert rows.precision is not None
    is_known = ~np.isnan(cdf)
    z = ndtri(np.clip(cdf[is_known], _LEAST_TAIL, 1 - _LEAST_TAIL))
    variances = summary.statistics.weight / summary.statistics.count / rows.precision[is_known]
    dof = len(z) - int(analysis.comparison.models.rank[0])
    return NoiseFloor.learned(z, variances, dof) if dof > 0 and z.any() else None


def _first_crossings(gaps_at: Callable[[Array], Array], x: Array) -> list[float]:
    """For each of some gaps, the least x at which it turns positive, or infinity."""
    for _ in range(3):
        found, finer = [], [x[:1]]
        for gaps in gaps_at(x):
            cell = max(int((gaps > 0).argmax()), 1) + np.array([-1, 0])
            found.append(float(np.interp(0, gaps[cell], x[cell])) if (gaps > 0).any() else np.inf)
            finer.append(np.linspace(x[cell[0]], x[cell[1]], 9))
        x = np.unique(np.concatenate(finer))
    return found


def limits(
    members: Members,
    alpha: Any,
    beta: Any,
    *,
    replicates: Any,
    x: str | None,
    at: Any,
    sigma: Any,
    weights: Any,
) -> dict[str, float]:
    """From the predictive distribution of a reading, or of a mean of some, at each x from zero."""
    if not all(isinstance(chance, Real) and 0 < float(chance) <= 0.5 for chance in (alpha, beta)):
        raise InputError(
            f"alpha and beta are chances of error such as 0.05, not {alpha!r} and {beta!r}."
        )
    grid, count = (
        ReferenceGrid.of(members[0][0], x, at, noise=True),
        checked_replicates(replicates, 1),
    )
    blank, scale = _blank(grid), "response" if len(members) > 1 else "model"
    top, lowest = SearchRange.of(grid, (blank, None)).limits[1], grid.extent.low

    needs_floor = sigma is None and weights is None and _has_variance_function(grid.analysis)
    floor = noise_floor(grid.analysis) if needs_floor else None
    if needs_floor and floor is None:
        raise _NoBlankError(
            "Under weights or sigma that follow the curve, limits need the residuals of the "
            "lowest standards, and this fit has none. Fit all the standards at once."
        )

    def curve(x: Array) -> Array:
        found = mixed([(at_rows(own, grid.batch(x), scale=scale), p) for own, p in members])
        return found.median if len(members) > 1 or grid.analysis.model.has_shapes else found.mean

    def spreads(x: Array, shares: list[float]) -> Array:
        """How far some quantiles of a reading lie from the curve, (shares, points).

        The standards cannot show that the noise goes on falling below the lowest, so it does not.
        They can show that it stops falling sooner than their weights say, and then it stops.
        """
        each, floored = [], np.maximum(x, lowest)
        both = np.append(x, floored) if (x < lowest).any() else x
        for own, probability in members:
            role, given = noise_given(own, (), sigma, weights)
            noise = new_readings(own, batch := grid.batch(both), role, given)
            relative = new_readings(
                own, grid.batch(np.maximum(both, lowest)), role, given
            ).covariates.relative
            noise = replace(noise, covariates=Covariates(relative, noise.covariates.columns))
            each.append(
                (at_rows(own, batch, of_replicates(noise, count), scale=scale), probability)
            )
        gaps = np.abs(mixed(each).quantile(np.array(shares)[:, None]) - curve(both))
        if floor:
            gaps *= [floor.widening(relative[:, 0], share) for share in shares]
        return np.asarray(gaps.reshape(len(shares), -1, len(x)).max(axis=1))

    scan = np.union1d(np.geomspace(1e-6 * top, top, 13), np.linspace(blank, top, 13))
    zero, high = curve(np.array([blank, grid.extent.high]))
    sign = 1.0 if high > zero else -1.0
    critical = spreads(scan[:1], [0.5 + sign * (0.5 - alpha)])[0, 0]

    def gaps_at(x: Array) -> Array:
        step = 1e-4 * x + 1e-9 * top
        rise, ahead = np.split(sign * (curve(np.append(x, x + step)) - zero), 2)
        short, lower, upper = spreads(x, [0.5 - sign * (0.5 - beta), alpha / 2, 1 - alpha / 2])
        precision = _RELATIVE * x * (ahead - rise) / step - (lower + upper) / 2
        return np.array([rise - critical, rise - short - critical, precision])

    # On a curve that starts flat, the slope can promise a precision before anything is detected.
    found = np.maximum.accumulate(_first_crossings(gaps_at, scan))
    return dict(zip(LIMITS, found.tolist(), strict=True))


def limits_if_any(members: Members, alpha: float, beta: float, **options: Any) -> dict[str, float]:
    """None where the curve has no blank."""
    try:
        return limits(members, alpha, beta, **options)
    except _NoBlankError:
        return {}
