"""The next readings of a series, and how well such forecasts did on the rows so far."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from bayeslin.arrays import Array, days_since_1970
from bayeslin.caching import cached_property
from bayeslin.data.columns import Batch, Column, Dates, Labels, stored
from bayeslin.data.sources import open_source
from bayeslin.design.calendar import moments
from bayeslin.design.rows import Rows, taken
from bayeslin.errors import InputError, TooFewRowsError, listed, unknown
from bayeslin.model.noise import AR1
from bayeslin.model.noise.trend import Trend
from bayeslin.names import quoted
from bayeslin.progress import progress
from bayeslin.reading.stored_rows import rows_behind
from bayeslin.results.analysis import Analysis
from bayeslin.results.cycles import by_calendar, by_period
from bayeslin.results.estimate import Estimate, mixed
from bayeslin.results.note import Note
from bayeslin.results.questions import at_rows, input_kinds, new_readings, reading_kinds, whole
from bayeslin.results.readings import noise_given
from bayeslin.summary.clock import Chain, Clock

MOST_STEPS = 100_000
_ORIGINS = 20
_WHOLE = 1e-9  # a time this near to a whole number is labelled as one

Refitted = tuple[Sequence[tuple[Analysis, float]], str | None]
Refit = Callable[[Batch], Refitted]
"""Gives the fits to some rows with their probabilities, and the scale of their forecasts."""


@dataclass(frozen=True)
class Calendar:
    """A fit's `time`, or None for the rows' order; its `clock`; and the column of its series.

    The fitted rows are `given`, or else are those that the fit keeps.
    """

    analysis: Analysis
    given: Rows | None
    time: str | None
    clock: Clock
    by: str | None = None

    @classmethod
    def of(cls, analysis: Analysis, rows: Rows | None = None) -> "Calendar":
        """That of a trend or of AR(1) noise; or else the only date, or a number that rises."""
        if not analysis.problem.rows:
            raise TooFewRowsError("The fit has no rows to continue. Add some with update().")
        leads = [noise.lead for noise in analysis.noises]
        for lead in leads:
            if isinstance(lead, Trend):
                return cls(analysis, rows, lead.time, lead.clock)
        for lead in leads:
            if isinstance(lead, AR1):
                return cls(analysis, rows, lead.survey["time"], lead.clock, lead.by)
        columns = (rows or rows_behind(analysis.summary, None, {})).batch.columns
        plain = [name for name in analysis.model.predictors if stored(columns[name]).ndim == 1]
        names = [name for name in plain if isinstance(columns[name], Dates)]
        names = names or [name for name in plain if _rises(columns[name])]
        if len(names) != 1:
            raise InputError(
                "The fit has no clock. Put one date in the formula, or trend(t), or use "
                'noise=AR1(time="t").'
            )
        column = columns[names[0]]
        times = np.sort(np.asarray(stored(column), float))
        return cls(
            analysis, rows, names[0], Clock.of(times[:-1], times[1:], isinstance(column, Dates))
        )

    @property
    def has_rows(self) -> bool:
        """Whether the fitted rows are at hand."""
        return self.given is not None or self.analysis.summary.kept is not None

    @cached_property
    def fitted(self) -> Rows:
        """Those rows."""
        return self.given or rows_behind(self.analysis.summary, None, {})

    def _last(self, held: Batch) -> float:
        """The last time of the series that some rows name, or of all."""
        assert self.time is not None
        leads = (noise.lead for noise in self.analysis.noises if self.by in held.columns)
        for lead in leads:
            if isinstance(lead, AR1) and self.by and (lead.time, lead.by) == (self.time, self.by):
                ends = lead.survey["columns"]
                series = self.analysis.noise_design.plain(held, [self.by])[self.by]
                if np.ptp(series):
                    raise InputError(f"A forecast is of one series. Give at= one {self.by}.")
                own = ends[self.time][ends[self.by] == series[0]]
                return float(own[0] if len(own) else ends[self.time].max())
        return float(self.analysis.summary.design.extents[quoted(self.time)].high)

    def _times_after(self, last: float, steps: int) -> Column:
        """The time of each of the next steps."""
        assert self.time is not None
        times = self.clock.after(last, steps)
        zone = self.analysis.summary.design.extents[quoted(self.time)].zone
        if zone and self.clock.step > 0.9:  # days keep their hour when the clocks change
            local = moments(np.append(last, times), zone).tz_localize(None).to_numpy()
            offsets = days_since_1970(local) - np.append(last, times)
            times -= np.round((offsets[1:] - offsets[0]) * 1440) / 1440
        return Dates(times, zone) if self.clock.is_date else times

    def rows(self, steps: int, at: Any, sigma: Any, weights: Any) -> tuple[Batch, list[Note]]:
        """The next rows. Other columns are given `at` values, or go on as they have gone."""
        analysis, source = self.analysis, open_source({} if at is None else at)
        offered = [*source.names, *filter(None, [self.time, self.by])]
        wanted = reading_kinds(analysis, offered, sigma, weights)
        others = {name: kind for name, kind in wanted.items() if name != self.time}
        for extra in source.names if isinstance(at, dict) else ():
            if extra not in others:
                choices = (n for n in input_kinds(analysis) | others if n != self.time)
                raise InputError("In at=: " + unknown("other column", extra, list(choices)))
        given = {name: kind for name, kind in others.items() if name in source.names}
        held = whole(analysis, source, given) if given else Batch({}, 1)
        if held.size not in (1, steps):
            raise InputError(
                f"at= takes one value of each column, or one for each of {steps:,} steps."
            )
        columns = dict(taken(held, np.arange(steps) % held.size).columns)
        if self.time is not None:
            columns[self.time] = self._times_after(self._last(held), steps)
        lacking, notes = [name for name in others if name not in given], []
        for name, column, cycle in self._continued(lacking, columns.get(self.time or ""), steps):
            columns[name] = column
            words = (
                f"{name} has followed {cycle}, and is taken to go on so. If not, give it with at=."
            )
            notes.append(Note("continued", words))
        if lacking := [name for name in lacking if name not in columns]:
            message = (
                f"The forecast also depends on {listed(lacking)}. Give one value, or one for each "
                f"step, as in at={{{lacking[0]!r}: ...}}."
            )
            if not self.has_rows and self.by is None:
                message += (
                    " One that goes round a cycle goes on by itself, given the fitted rows "
                    "as data=."
                )
            raise InputError(message)
        return Batch(columns, steps, lambda row: f"step {row + 1} of the forecast"), notes

    def _continued(
        self, names: list[str], future: Column | None, steps: int
    ) -> Iterator[tuple[str, Column, str]]:
        """Those of the columns that have gone round a cycle, each with what it follows."""
        if not names or self.by is not None or not self.has_rows:
            return
        when = self.positions(self.fitted.batch)
        batch, when = taken(self.fitted.batch, np.argsort(when, kind="stable")), np.sort(when)
        # In days or weeks, a longer cycle is the calendar's, and drifts against any fixed period.
        longest = 28 / self.clock.length if self.clock.is_date and not self.clock.months else np.inf
        for name in (name for name in names if name in batch.columns):
            if (values := stored(batch.columns[name])).ndim > 1 or not np.ptp(values):
                continue
            found = None
            if isinstance(future, Dates):
                both = stored(batch.columns[str(self.time)]), future.days
                past, ahead = (moments(days, future.zone) for days in both)
                found = by_calendar(past, ahead, values)
            if found := found or by_period(when, values, steps, longest):
                yield name, batch.columns[name][found[0]], found[1]

    def positions(self, batch: Batch) -> Array:
        """Each row's steps from the first time, or from the first row of its series."""
        if self.time is None:
            series = stored(batch.columns[self.by]) if self.by else None
            chain, positions = Chain.of(batch.size, None, series), np.empty(batch.size)
            firsts = np.where(chain.previous[chain.order] < 0, np.arange(batch.size), 0)
            positions[chain.order] = np.arange(batch.size) - np.maximum.accumulate(firsts)
            return positions
        times, which = np.unique(
            np.asarray(stored(batch.columns[self.time]), float), return_inverse=True
        )
        return np.append(0.0, np.cumsum(self.clock.between(times[:-1], times[1:])))[which]


def _rises(column: Column) -> bool:
    return not isinstance(column, Labels) and bool((np.diff(stored(column)) > 0).all())


def _checked(steps: Any, what: str = "steps") -> int:
    if (
        isinstance(steps, bool)
        or not isinstance(steps, Integral)
        or not 0 < int(steps) <= MOST_STEPS
    ):
        raise InputError(f"{what} must be a whole number from 1 to {MOST_STEPS:,}, not {steps!r}.")
    return int(steps)


def forecast(
    analysis: Analysis,
    rows: Rows | None,
    steps: Any,
    at: Any,
    sigma: Any,
    weights: Any,
    scale: str | None,
) -> Estimate:
    """A new reading at each of the next steps, labelled by its time."""
    import pandas as pd

    calendar = Calendar.of(analysis, rows)
    batch, notes = calendar.rows(_checked(steps), at, sigma, weights)
    index: Any = pd.RangeIndex(1, batch.size + 1, name="step")
    if calendar.time is not None:
        times = batch.columns[calendar.time]
        values = stored(times)
        is_whole = (np.abs(values - np.rint(values)) < _WHOLE).all() and np.abs(
            values
        ).max() < 2**53
        index = pd.Index(
            np.rint(values).astype(np.int64) if is_whole else values, name=calendar.time
        )
        if isinstance(times, Dates):
            index = moments(times.days, times.zone).rename(calendar.time)
    role, given = noise_given(analysis, list(batch.columns), sigma, weights)
    ahead = np.arange(1, batch.size + 1) if calendar.time is None else None
    reading = new_readings(analysis, batch, role, given, ahead)
    estimate = at_rows(analysis, batch, reading, index, scale=scale)
    estimate.notes += tuple(notes)
    return estimate


def backtest(
    analysis: Analysis, rows: Rows, steps: Any, origins: Any, level: float, refit: Refit
) -> dict[str, Array]:
    """By horizon: the forecasts' number, bias, root mean squared error, coverage and width.

    Each origin has a fit of its own to the rows up to it, with its own knots and scales.
    """
    calendar, steps = Calendar.of(analysis, rows), _checked(steps)
    if analysis.model.correlated:
        raise InputError("backtest() does not combine with a full covariance. Give sigma as sds.")
    positions = calendar.positions(rows.batch)
    times = np.unique(positions)
    eligible = times[(times >= times[len(times) // 2]) & (times + steps <= times[-1])]
    if not len(eligible):
        most = int(times[-1] - times[len(times) // 2])
        raise TooFewRowsError(
            f"The first half of the series is kept for fitting, which leaves room for {most:,} "
            "steps. Ask for fewer, or add rows."
        )
    count = min(_ORIGINS if origins is None else _checked(origins, "origins"), len(eligible))
    chosen = eligible[::-1][np.rint(np.linspace(0, len(eligible) - 1, count)).astype(np.intp)]
    tables = []
    with progress("Forecasting from earlier origins", count) as advance:
        for origin in chosen.tolist():
            try:
                tables.append(_from_origin(calendar, rows, positions - origin, steps, level, refit))
            except TooFewRowsError as error:  # the origins run back in time
                if not tables:
                    raise TooFewRowsError(
                        f"The rows before the origins are too few: {error}"
                    ) from None
                break
            advance(1)
    horizons, errors, covered, widths = np.hstack(tables)
    distinct, which, counts = np.unique(horizons, return_inverse=True, return_counts=True)
    bias, square, coverage, width = (
        np.bincount(which, each) / counts for each in (errors, errors**2, covered, widths)
    )
    figures = {"bias": bias, "rmse": np.sqrt(square), "coverage": coverage, "width": width}
    return {"steps": distinct.astype(int), "forecasts": counts, **figures}


def _from_origin(
    calendar: Calendar, rows: Rows, ahead: Array, steps: int, level: float, refit: Refit
) -> Array:
    """Each later row's horizon, error, whether it is covered, and its interval's width."""
    model, later = calendar.analysis.model, np.flatnonzero((ahead > 0) & (ahead <= steps))
    earlier, batch = taken(rows.batch, np.flatnonzero(ahead <= 0)), taken(rows.batch, later)
    if not batch.size:
        return np.zeros((4, 0))
    members, scale = refit(earlier)
    left, each = model.model_space.response, []
    for analysis, probability in members:
        role, given = noise_given(analysis, list(batch.columns), None, None)
        steps_on = ahead[later] if calendar.time is None else None
        reading = new_readings(analysis, batch, role, given, steps_on)
        each.append((at_rows(analysis, batch, reading, scale=scale), probability))
    forecasts = mixed(each)
    text = quoted(left.columns[0]) if scale == "response" else left.text
    lower, upper = forecasts.interval(level)
    truth = np.asarray(rows.values[text])[later]
    centres = forecasts.mean if text == left.text and len(each) == 1 else forecasts.median
    table = np.array(
        [
            np.ceil(ahead[later]),
            centres - truth,
            (lower <= truth) & (truth <= upper),
            upper - lower,
        ]
    )
    return table[:, ~np.isnan(table[1])]
