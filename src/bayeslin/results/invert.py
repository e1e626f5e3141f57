"""Which x lies behind a new reading."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayeslin.arrays import Array, normalised
from bayeslin.caching import cached_property
from bayeslin.data.alignment import aligned, labels_of
from bayeslin.data.columns import Batch, date_text, row_place
from bayeslin.data.convert import convert
from bayeslin.design.rows import LARGEST
from bayeslin.errors import InputError, TooFewRowsError, listed
from bayeslin.formula.tree import Node
from bayeslin.inference.posterior.inversion import density_along, modes
from bayeslin.inference.posterior.predictive import error_variances
from bayeslin.inference.posterior.projection import Projection
from bayeslin.numerics.distributions.open_ended import PRESSING, OpenEnded
from bayeslin.numerics.distributions.t_mixture import TMixture
from bayeslin.numerics.distributions.tabulated import Curve, Tabulated
from bayeslin.results.analysis import Analysis
from bayeslin.results.estimate import Estimate
from bayeslin.results.note import Note
from bayeslin.results.questions import inestimable, projection_at
from bayeslin.results.readings import (
    checked_replicates,
    noise_given,
    of_replicates,
    reading_at,
    relative_variances,
)
from bayeslin.results.reference_grid import ReferenceGrid
from bayeslin.results.response import transform_for
from bayeslin.results.search_range import SearchRange
from bayeslin.summary.observations import Covariates

_NO_FIT = 0.9995  # the chance that a reading is out of reach, at which no x is given
_WIDER = 2.0
_MARGIN = 3.0  # widths of the interval. Faint tails past it would tie the sd to the limits


@dataclass(frozen=True)
class _Noise:
    """That of some `readings`, whose sigma or weights are `given`, perhaps as an expression."""

    grid: ReferenceGrid
    readings: Array
    targets: Array  # the readings on the scale of the model
    role: str
    given: Any
    replicates: Array

    @cached_property
    def relative(self) -> Array:
        """Each reading's relative variance, where that was given."""
        given = None if isinstance(self.given, Node) else self.given
        batch = Batch({}, len(self.readings))
        return relative_variances(self.grid.analysis, batch, self.role, given)[:, 0]

    def _at(self, row: int, x: Array) -> Projection:
        """The distribution of one of them at each x."""
        analysis, batch = self.grid.analysis, self.grid.batch(x)
        noise = reading_at(analysis, batch, self.role, None)
        relative = np.full((len(x), 1), self.relative[row])
        if isinstance(self.given, Node):
            response = {
                analysis.model.model_space.response.columns[0]: np.full(len(x), self.readings[row])
            }
            known = replace(batch, columns={**batch.columns, **response})
            relative = np.nan_to_num(
                relative_variances(analysis, known, self.role, self.given), nan=LARGEST**0.5
            )
        noise = replace(noise, covariates=Covariates(relative, noise.covariates.columns))
        return projection_at(analysis, batch, of_replicates(noise, self.replicates[row]))[0]

    def law(self, row: int, edges: Array) -> Callable[[Array], tuple[TMixture, Array]]:
        """Gives that distribution, and the log of the prior of x.

        That is flat until the noise is twice as wide as where the curve meets the reading. Beyond,
        it falls as one over the noise sd, or a wide band far off would outweigh the narrow one.
        """

        def errors(found: Projection) -> Array:
            assert found.noise is not None
            return error_variances(found.posterior, found.rows(slice(None)), found.noise).sum(
                axis=0
            )

        scan = self._at(row, edges)
        variances, widest = errors(scan), np.inf
        if variances.max() > _WIDER**2 * variances.min():
            means, sds = projection_at(self.grid.analysis, self.grid.batch(edges))[0].moments
            widest = _WIDER**2 * (variances + sds**2)[np.abs(means - self.targets[row]).argmin()]

        def at(x: Array) -> tuple[TMixture, Array]:
            found = self._at(row, x)
            if not (mixture := found.mixture(slice(None))).scales.all():
                raise InputError("The data show no noise, so give the reading's own with sigma=.")
            excess = errors(found) / widest if widest < np.inf else np.zeros(len(x))
            return mixture, -np.log(np.maximum(excess, 1)) / 2

        return at


@dataclass(frozen=True)
class _Averaged:
    """The noise of the first fit's readings, under other transforms of the response as well.

    Each is taken to the first's scale by its tangent at the reading, which keeps the density and
    the cdf there.
    """

    each: list[_Noise]
    slopes: list[Array]
    probabilities: list[float]

    @property
    def relative(self) -> Array:
        """Each reading's relative variance, where that was given."""
        return self.each[0].relative

    def law(self, row: int, edges: Array) -> Callable[[Array], tuple[TMixture, Array]]:
        """Gives the distribution of one reading at each x, and the log of the prior of x."""
        laws, target = [noise.law(row, edges) for noise in self.each], self.each[0].targets[row]

        def at(x: Array) -> tuple[TMixture, Array]:
            found, pieces = [law(x) for law in laws], []
            for (own, _), noise, slopes, p in zip(
                found, self.each, self.slopes, self.probabilities, strict=True
            ):
                ratio = self.slopes[0][row] / slopes[row]
                locations = target + ratio * (own.locations - noise.targets[row])
                pieces.append((locations, own.scales * abs(ratio), own.weights * p, own.dof))
            locations, scales, weights, dof = map(np.hstack, zip(*pieces, strict=True))
            return TMixture(locations, scales, weights, dof), found[0][1]

        return at if len(laws) > 1 else laws[0]


def invert(
    members: Sequence[tuple[Analysis, float]],
    y: Any,
    *,
    sigma: Any,
    weights: Any,
    x: str | None,
    at: Any,
    limits: Any,
    scale: str | None,
    replicates: Any = 1,
) -> Estimate:
    """The posterior of x for each reading, under a flat prior; for a fit to each transform."""
    analysis = members[0][0]
    grid = ReferenceGrid.of(analysis, x, at, noise=True)
    if not grid.extent.low < grid.extent.high:
        raise TooFewRowsError(f"The fit has seen no range of {grid.name} to search. Add rows.")
    given = readings = np.asarray(convert(y, "y", "number", row_place), float)
    if transform := transform_for(analysis.summary.design, scale, "the readings are"):
        readings = transform.forward(given)
        readings = np.where(np.isfinite(readings) | np.isinf(given), readings, np.nan)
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
    counts = checked_replicates(aligned(replicates, labels_of(y), "replicates"), len(given))
    noise = _Averaged([], [], [probability for _, probability in members])
    for own, _ in members:
        other = transform_for(own.summary.design, scale)
        targets = readings if own is analysis else other.forward(given) if other else given
        readings = np.where(np.isfinite(targets), readings, np.nan)
        noise.each.append(
            _Noise(
                replace(grid, analysis=own),
                given,
                targets,
                *noise_given(own, (), sigma, weights),
                counts,
            )
        )
        noise.slopes.append(other.slopes(given) if other else np.ones(len(given)))
    standards, points = projection_at(
        analysis, grid.batch(grid.edges(grid.extent.low, grid.extent.high, 1024))
    )
    if points.inestimable:
        unknown = Tabulated([None] * len(readings))
        return Estimate(unknown, index=labels_of(y), notes=(inestimable(len(readings)),))
    if points.absent is not None:
        raise InputError("at= has a missing value. Give each other predictor a value.")
    search = SearchRange.of(grid, limits)
    found = _posteriors(search, readings, noise)
    reach = np.array([standards.moments[0].min(), standards.moments[0].max()])
    outside = (readings < reach[0]) | (readings > reach[1])
    is_lost = np.array([curve is None for curve in found.inner.curves], bool)
    is_lost &= ~np.isnan(given + noise.relative)
    notes = (
        *_on_reach(
            given, outside & ~is_lost, np.sort(transform.backward(reach)) if transform else reach
        ),
        *_on_limits(search, given, found.is_open & ~is_lost, is_lost),
        *_on_plateau(search, given, found),
        *_on_modes(grid, given, found),
    )
    if grid.extent.kind == "date":
        notes += (_on_dates(grid, found.moments[0]),)
    outside |= points.outside.all()  # as it is if another predictor is held beyond the data
    return Estimate(found, index=labels_of(y), outside=outside.copy, notes=notes)


def _posteriors(search: SearchRange, readings: Array, noise: _Averaged) -> OpenEnded:
    """The density of x between the limits, and the mass beyond each.

    If the curve has not reached a reading by then, it may do so past a limit that it leaves by in
    that direction. Going on straight, that has the weight of the chance over the slope.
    The slope counts as at least one sd of a reading in the width of the search, or a plateau,
    however far from the reading, would have endless weight.
    """
    edges, (chances, lengths) = search.edges, search.exits()
    curves: list[Curve | None] = [None] * len(readings)
    beyond = np.zeros((2, len(readings)))
    for row in np.flatnonzero(~np.isnan(readings + noise.relative)).tolist():
        law_at = noise.law(row, edges)
        scan = law_at(edges)[0]
        sds = np.sqrt(scan.scales[[0, -1]] ** 2 @ scan.weights)
        shares = scan.cdf(np.full(len(edges), readings[row]))
        unreached = np.array([1 - shares.max(), shares.min()])  # below the whole curve, and above
        if np.any((unreached > _NO_FIT) & (chances.sum(axis=0) < PRESSING)):
            continue
        curves[row], log_within = density_along(law_at, readings[row], edges)
        past = chances / np.maximum(chances.sum(axis=0), 1) @ unreached
        past *= np.minimum(lengths, np.ptp(search.limits) / sds)
        with np.errstate(divide="ignore"):
            beyond[:, row] = normalised(np.append(np.log(past), log_within))[:2]
    return OpenEnded(Tabulated(curves, _MARGIN), search.limits, search.bounds, *beyond)


def _on_dates(grid: ReferenceGrid, means: Array) -> Note:
    dates = listed((date_text(round(mean * 1440) / 1440) for mean in means[np.isfinite(means)]), 4)
    return Note(
        "dates",
        f"As a number, {grid.name} counts in days from 1970-01-01."
        + f" The estimates fall on {dates}." * bool(dates),
    )


def _named(readings: Array) -> str:
    return listed(f"{reading:g}" for reading in readings)


def _on_reach(readings: Array, outside: Array, reach: Array) -> Iterator[Note]:
    if outside.any():
        yield Note(
            "outside",
            f"Outside the calibrated range of {reach[0]:.4g} to {reach[1]:.4g}: "
            f"{_named(readings[outside])}. The estimate relies on the curve's form out there.",
        )


def _on_limits(
    search: SearchRange, readings: Array, is_open: Array, is_lost: Array
) -> Iterator[Note]:
    grid = search.grid
    low, high = (
        grid.shown(0 if abs(end) < 1e-9 * np.ptp(search.limits) else end) for end in search.limits
    )
    if is_open.any():
        yield Note(
            "unbounded",
            f"{grid.name} was sought from {low} to {high}, and may well lie beyond for "
            f"{_named(readings[is_open])}. The interval is open there, and has no mean. Add "
            "standards that reach so far, or give limits with range=.",
        )
    if is_lost.any():
        yield Note(
            "unreachable",
            f"No {grid.name} from {low} to {high} gives a reading near "
            f"{_named(readings[is_lost])}, and none beyond is possible or leads towards it. Check "
            "the reading and any range=.",
        )


def _on_plateau(search: SearchRange, readings: Array, found: OpenEnded) -> Iterator[Note]:
    """Readings that are still likely at a limit of the user's, far beyond the standards."""
    extent, name = search.grid.extent, search.grid.name
    beyond = np.array([extent.low - search.limits[0], search.limits[1] - extent.high])
    is_far = (search.limits == search.bounds) & (beyond > (extent.high - extent.low) / 2)
    curves = found.inner.curves
    if any(flat := [bool(c and (c.density[[0, -1]][is_far] > 0.2).any()) for c in curves]):
        yield Note(
            "unbounded",
            f"The curve hardly changes out to the limit of range=, so that limit sets the estimate "
            f"of {name} for {_named(readings[flat])}. Such a reading bounds it on one side only.",
        )


def _on_modes(grid: ReferenceGrid, readings: Array, found: OpenEnded) -> Iterator[Note]:
    several = [
        f"{reading:g} is near " + " or ".join(f"{grid.shown(x)} ({mass:.0%})" for x, mass in peaks)
        for reading, curve, is_open in zip(readings, found.inner.curves, found.is_open, strict=True)
        if curve is not None and not is_open and len(peaks := modes(curve)) > 1
    ]
    if several:
        yield Note(
            "several-modes",
            f"More than one {grid.name} fits: {listed(several, 4)}. The mean and the interval span "
            "all the modes; choose one with range=.",
        )
