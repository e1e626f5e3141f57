"""Which rows to measure next.

Each model's curve at the rows on offer is taken to be Gaussian. Rows are chosen one at a time, and
each is then counted as measured. To tell models apart, a reading should say most about which is
true (Box and Hill, 1967). To narrow the curve, it should take most from its mean variance.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bayeslin.arrays import TINY, Array, normalised
from bayeslin.data.columns import Batch, Column, Dates, Kind, Labels
from bayeslin.data.sources import open_source
from bayeslin.design.calendar import moments
from bayeslin.design.rows import gaps_in, taken
from bayeslin.errors import InputError, unknown
from bayeslin.inference.posterior.posterior import Posterior
from bayeslin.inference.posterior.predictive import error_variances
from bayeslin.names import quoted
from bayeslin.results.analysis import Analysis
from bayeslin.results.derived.grid import Grid, Members, size_of
from bayeslin.results.observed import nearest_fitted
from bayeslin.results.questions import input_kinds, new_readings, projection_at, whole
from bayeslin.results.readings import noise_given
from bayeslin.results.response import transform_for

GOALS = ("models", "curve")
MOST_SUGGESTED, _MOST_OFFERED = 1000, 2000
_OFFERED, _DRAWS, _RIVALS = 256, 1024, 10
_SETTLED = 0.99  # the probability of a model that leaves none to tell it from


class _Rival(NamedTuple):
    """A model's probability, its curve's moments at the rows, and the variance of their errors."""

    probability: float
    mean: Array
    covariance: Array
    noise: Array

    def at(self, rows: Array) -> "_Rival":
        return _Rival(
            self.probability, self.mean[rows], self.covariance[np.ix_(rows, rows)], self.noise[rows]
        )


def _offered(grid: Grid) -> Batch:
    """Rows that fill the range of the data: all the combinations if they are few, or a sample."""
    analysis, extents = grid.analysis, grid.analysis.summary.design.extents
    if any(kind == "matrix" for kind in input_kinds(analysis, ()).values()):
        raise InputError("With a matrix, say which rows are possible with among=.")
    axes: dict[str, Any] = {}
    for name in input_kinds(analysis, ()):
        levels = extents[quoted(name)].levels
        axes[name] = (
            grid.levels(name)
            if name in grid.extents
            else Labels(np.arange(len(levels)), levels)
            if levels
            else None
        )
    free = [name for name, column in axes.items() if column is None]
    for name in free:
        extent = extents[quoted(name)]
        values = np.linspace(extent.low, extent.high, {1: 101, 2: 15, 3: 5}.get(len(free), 3))
        values = nearest_fitted(analysis.summary, name, values)
        axes[name] = Dates(values, extent.zone) if extent.kind == "date" else values
    sizes = [size_of(column) for column in axes.values()]
    if np.prod(sizes, dtype=float) <= _OFFERED:
        indices = np.indices(sizes).reshape(len(sizes), -1)
    else:
        indices = np.unique(
            np.random.default_rng(analysis.model.seed).integers(sizes, size=(_OFFERED, len(sizes))),
            axis=0,
        ).T
    return Batch(
        {name: column[own] for (name, column), own in zip(axes.items(), indices, strict=True)},
        indices.shape[1],
    )


def _rivals(members: Members, batch: Batch) -> list[_Rival]:
    each = [
        (p * share, own, component)
        for own, p in members
        for component, share in own.posterior.members
    ]
    rng, found = np.random.default_rng(members[0][0].model.seed), []
    for probability, analysis, component in sorted(each, key=lambda one: -one[0])[:_RIVALS]:
        alone = (
            Posterior.of([(component, 1.0)])
            if len(analysis.posterior.members) > 1
            else analysis.posterior
        )
        curve = replace(projection_at(analysis, batch)[0], posterior=alone)
        reading = projection_at(
            analysis, batch, new_readings(analysis, batch, *_noise_of(analysis, batch))
        )[0]
        assert reading.noise is not None
        noise = error_variances(alone, reading.rows(slice(0, batch.size)), reading.noise).sum(
            axis=0
        )
        if len(members) == 1 and alone.has_variance and not curve.noise and curve.absent is None:
            mean, covariance = curve.moments[0], alone.covariance(curve.rows(slice(0, batch.size)))
        else:
            draws = curve.draw(_DRAWS, rng)
            if len(members) > 1 and (
                transform := transform_for(analysis.summary.design, "response")
            ):
                draws = transform.backward(draws)
                noise = noise / transform.slopes(np.median(draws, axis=0)) ** 2
            draws = np.clip(draws, *np.sort(draws, axis=0)[[5, -6]])
            mean, covariance = draws.mean(axis=0), np.atleast_2d(np.cov(draws.T))
        found.append(_Rival(probability, mean, covariance, noise))
    return found


def _noise_of(analysis: Analysis, batch: Batch) -> tuple[str, Any]:
    """That of the rows if it is known, and otherwise that of a typical reading."""
    try:
        return noise_given(analysis, list(batch.columns), None, None)
    except InputError:
        return "weights", None


def _measure(covariance: Array, noise: Array, row: int) -> None:
    covariance -= np.outer(
        covariance[row], covariance[row] / (covariance[row, row] + noise[row] + TINY)
    )


def _chosen(rivals: list[_Rival], count: int, tells_apart: bool) -> list[int]:
    # A model that has fallen behind may still be the true one, so it keeps a say.
    shares = normalised(np.log([each.probability for each in rivals]) / (2 if tells_apart else 1))
    means = np.array([each.mean for each in rivals])
    own = [each.covariance for each in rivals]
    gaps, noise = means - shares @ means, shares @ [each.noise for each in rivals]
    whole_covariance, chosen = gaps.T * shares @ gaps + np.tensordot(shares, own, 1), []
    for _ in range(count):
        total = whole_covariance.diagonal() + noise + TINY
        if tells_apart:
            scores = np.log(total) - shares @ np.log(
                [c.diagonal() + r.noise + TINY for c, r in zip(own, rivals, strict=True)]
            )
        else:
            scores = np.sum(whole_covariance**2, axis=0) / total
        chosen.append(int(scores.argmax()))
        for covariance, errors in [
            (whole_covariance, noise),
            *zip(own, (r.noise for r in rivals), strict=True),
        ][: None if tells_apart else 1]:
            _measure(covariance, errors, chosen[-1])
    return chosen


def suggest(members: Members, count: Any, among: Any, goal: str | None) -> Any:
    """A frame of rows, the most telling first. A row may come more than once."""
    import pandas as pd

    if (
        isinstance(count, bool)
        or not isinstance(count, int | np.integer)
        or not 0 < count <= MOST_SUGGESTED
    ):
        raise InputError(f"n must be a whole number from 1 to {MOST_SUGGESTED:,}, not {count!r}.")
    if goal not in (None, *GOALS):
        raise InputError(unknown("goal", goal, GOALS))
    grid = Grid.of(members, None)
    if not grid.extents or grid.analysis.comparison.fits_exactly:
        raise InputError(
            "There is nothing to choose: the fit has no predictor, or is exact. Give it one, or "
            "sigma=."
        )
    if among is None:
        batch = _offered(grid)
    else:
        source = open_source(among, tuple(input_kinds(grid.analysis, ())))
        own: dict[str, Kind] = dict.fromkeys(
            {*grid.analysis.model.per_row.values()}
            & {*source.names} - {grid.analysis.model.counts},
            "number",
        )
        batch = whole(grid.analysis, source, input_kinds(grid.analysis, source.names) | own)
    usable = np.flatnonzero(~np.any([gaps_in(column) for column in batch.columns.values()], axis=0))
    if not 0 < len(usable) <= _MOST_OFFERED:
        raise InputError(
            f"among= takes 1 to {_MOST_OFFERED:,} complete rows, and has {len(usable):,}."
        )
    rivals = _rivals(members, taken(batch, usable))
    is_known: Any = np.isfinite([rival.mean + rival.noise for rival in rivals]).all(axis=0)
    if not is_known.any() or (goal == "models" and len(rivals) < 2):
        raise InputError(
            "No row on offer would help: the fit has one model left, or cannot predict them. "
            "Leave out goal=, or give others with among=."
        )
    if among is None:  # rows that the model cannot tell apart count once
        figures = [[r.mean, r.covariance[:, is_known.argmax()], r.noise] for r in rivals]
        firsts = np.unique(np.vstack(figures), axis=1, return_index=True)[1]
        is_known &= np.isin(np.arange(len(is_known)), firsts)
    rivals = [rival.at(is_known) for rival in rivals]
    tells_apart = goal == "models" or (goal is None and rivals[0].probability < _SETTLED)
    rows = usable[is_known][_chosen(rivals, int(count), tells_apart)]
    index = None if among is None else among.index[rows] if hasattr(among, "iloc") else rows
    return pd.DataFrame(
        {name: _plain(column[rows]) for name, column in batch.columns.items()}, index
    )


def _plain(column: Column) -> Any:
    if isinstance(column, Labels):
        return np.array(column.levels, object)[column.codes]
    return (
        moments(column.days, column.zone)
        if isinstance(column, Dates)
        else list(column)
        if column.ndim > 1
        else column
    )
