"""The limits of decision, detection and quantification of a calibration."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.errors import InputError
from bayeslin.results.derived.grid import Members
from bayeslin.results.estimate import Estimate, mixed
from bayeslin.results.questions import at_rows, new_readings
from bayeslin.results.readings import checked_replicates, noise_given, of_replicates
from bayeslin.results.reference_grid import ReferenceGrid
from bayeslin.results.search_range import SearchRange, is_defined

LIMITS = ("decision", "detection", "quantification")
_RELATIVE = 1 / 3  # the half-width of the interval over x, at the limit of quantification


class _NoNoiseError(InputError):
    """The model gives a blank no noise, so nothing can be said of what exceeds it."""


def _first_crossing(gap: Callable[[Array], Array], x: Array) -> float:
    """The least x at which a gap turns positive, or infinity."""
    for _ in range(3):
        if not (is_past := (gaps := gap(x)) > 0).any():
            return np.inf
        index = max(int(is_past.argmax()), 1)
        found = float(np.interp(0, gaps[index - 1 : index + 1], x[index - 1 : index + 1]))
        x = np.linspace(x[index - 1], x[index], 9)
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
    if grid.extent.kind != "number" or not grid.extent.high > 0:
        raise InputError(
            f"Limits are counted up from {grid.name} = 0, so it must be a number that rises above "
            "that."
        )
    scale, top = (
        "response" if len(members) > 1 else "model",
        SearchRange.of(grid, (0, None)).limits[1],
    )

    def curve(x: Array) -> Array:
        found = mixed([(at_rows(own, grid.batch(x), scale=scale), p) for own, p in members])
        return found.median if len(members) > 1 or grid.analysis.model.has_shapes else found.mean

    def reading(x: Array) -> Estimate:
        each = []
        for own, probability in members:
            noise = new_readings(own, batch := grid.batch(x), *noise_given(own, (), sigma, weights))
            if not noise.covariates.relative.all():
                raise _NoNoiseError(
                    f"The weights or sigma give a reading no noise at {grid.name} = 0, so there "
                    "are "
                    'no limits. Let the fit learn the noise of a blank, with noise="power".'
                )
            each.append(
                (at_rows(own, batch, of_replicates(noise, count), scale=scale), probability)
            )
        return mixed(each)

    scan = np.union1d(np.geomspace(1e-6 * top, top, 13), np.linspace(0, top, 13))
    sign = 1.0 if np.diff(curve(np.array([0, grid.extent.high])))[0] > 0 else -1.0
    critical = reading(np.zeros(1)).quantile(0.5 + sign * (0.5 - alpha))[0]

    def is_precise(x: Array) -> Array:
        (lower, upper), step = reading(x).interval(1 - alpha), 1e-4 * x + 1e-9 * top
        before, after = np.split(curve(np.append(x, x + step)), 2)
        return np.asarray(_RELATIVE * x * sign * (after - before) / step - (upper - lower) / 2)

    gaps = (
        lambda x: sign * (curve(x) - critical),
        lambda x: sign * (reading(x).quantile(0.5 - sign * (0.5 - beta)) - critical),
        is_precise,
    )
    return {name: _first_crossing(gap, scan) for name, gap in zip(LIMITS, gaps, strict=True)}


def limits_if_any(members: Members, alpha: float, beta: float, **options: Any) -> dict[str, float]:
    """None where a blank has no noise, or where the curve is not defined for one."""
    grid = ReferenceGrid.of(members[0][0], options["x"], options["at"], noise=True)
    if (
        grid.extent.kind != "number"
        or not grid.extent.high > 0
        or not is_defined(grid, np.zeros(1))[0]
    ):
        return {}
    try:
        return limits(members, alpha, beta, **options)
    except _NoNoiseError:
        return {}
