"""Time in steps: how a variable advances from row to row, and the clock that this implies."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array, Indices, days_since_1970
from bayeslin.errors import InputError

_MONTH = 365.2425 / 12
_SLACK = 0.12  # in steps. Months differ by a tenth, and a day in summer time by an hour
_WEEKDAYS = ("Thu", "Fri", "Sat", "Sun", "Mon", "Tue", "Wed")  # from the first day of 1970
_WEEKEND = 3  # days from the last of one working week to the first of the next
_BUT_FOR_HOLIDAYS = 0.85  # the share of the dates that a rule by weekday must explain


class Cadence(NamedTuple):
    """The `size` gaps between rows that rise from `first` to `last`. Two such can be joined.

    `ties` of the gaps are about the `least`. `days` has the weekday and the length of each kind of
    gap, if all are of one day or of a weekend.
    """

    first: float
    last: float
    size: int = 0
    least: float = math.inf
    most: float = 0.0
    ties: int = 0
    days: frozenset[tuple[int, int]] | None = frozenset()

    @classmethod
    def of(cls, times: Array) -> "Cadence | None":
        """None unless each time is later than the one before."""
        if len(times) == 1:
            return cls(float(times[0]), float(times[0]))
        times = np.asarray(times, float)
        gaps = np.diff(times)
        if not (least := float(gaps.min())) > 0:
            return None
        most, days = float(gaps.max()), None
        if 1 - _SLACK < least <= most < _WEEKEND + _SLACK and most > 1 + _SLACK:
            days = _kinds_of_gap(times, gaps)
        elif abs(least - 1) < _SLACK and abs(most - 1) < _SLACK:
            days = _kinds_of_gap(times[:8], gaps[:7])
        ties = int(np.count_nonzero(gaps < least * (1 + _SLACK)))
        return cls(
            first=float(times[0]),
            last=float(times[-1]),
            size=len(gaps),
            least=least,
            most=most,
            ties=ties,
            days=days,
        )

    def then(self, later: "Cadence | None") -> "Cadence | None":
        """The cadence of these rows followed by the later ones; None unless time still rises."""
        if later is None or (join := Cadence.of(np.array([self.last, later.first]))) is None:
            return None
        parts = self, join, later
        least = min(each.least for each in parts)
        days = [each.days for each in parts]
        return Cadence(
            first=self.first,
            last=later.last,
            size=sum(each.size for each in parts),
            least=least,
            most=max(each.most for each in parts),
            ties=sum(each.ties for each in parts if each.least < least * (1 + _SLACK)),
            days=None if None in days else frozenset().union(*filter(None, days)),
        )

    @property
    def _skips_weekends(self) -> bool:
        long = [day for day, length in self.days or () if length != 1]
        if len(long) != 1 or (long[0], _WEEKEND) not in (self.days or ()) or self.least > 2:
            return False
        return all((day - long[0]) % 7 > 2 for day, length in self.days or () if length == 1)

    def is_even(self, is_date: bool) -> bool:
        """Whether each row is one step after the one before."""
        return self.ties == self.size or (is_date and self._skips_weekends)

    def clock(self, is_date: bool) -> "Clock":
        """Its step is the least gap if most are that long, and otherwise the mean one."""
        if is_date and self._skips_weekends:
            (friday,) = (day for day, length in self.days or () if length != 1)
            return Clock(1.0, is_date=True, monday=self.last % 1 + friday + _WEEKEND)
        mean = (self.last - self.first) / self.size if self.size else 1.0
        has_gaps = self.most > 1.5 * self.least and self.ties >= self.size / 2
        step = self.least if has_gaps else mean
        ends = np.array([self.first, self.last])
        drifts = self.most - self.least > 0.5
        is_ragged = self.most > round(step / _MONTH) * _MONTH + 1.4  # as no day of the month is
        if is_date and drifts and (ruled := _by_weekday(ends, step, is_ragged)):
            return ruled
        months = _months_in(np.array([self.least, self.most, step]), step) if is_date else 0
        return Clock(months * _MONTH or step, is_date=is_date, months=months)


def _kinds_of_gap(times: Array, gaps: Array) -> frozenset[tuple[int, int]]:
    kinds = np.unique(np.floor(times[:-1]) % 7 * 4 + np.rint(gaps)).astype(int)
    return frozenset(divmod(kind, 4) for kind in kinds.tolist())


def _check_not_spelt(times: Array) -> None:
    """Refuse numbers such as 202312 and 20231231, whose gaps are not those of the calendar."""
    for spelling, unit in ("%Y%m", 1), ("%Y%m%d", 100):
        months, days = np.divmod(times, unit)
        years, months = np.divmod(months, 100)
        is_date = (years > 1700) & (years < 2200) & (months >= 1) & (months <= 12) & (days <= 31)
        if (is_date & ((days > 0) == (unit > 1)) & (times % 1 == 0)).all():
            raise InputError(
                f"The times, such as {times[0]:.0f}, look like dates that are written as numbers. "
                f'Convert them, as pandas.to_datetime(times, format="{spelling}") does.'
            )


def _months_in(gaps: Array, step: float) -> int:
    """How many months a step is, if the gaps are whole numbers of such steps; otherwise none."""
    if not np.isfinite(gaps).all() or not (months := round(step / _MONTH)):
        return 0
    misses = np.abs(gaps - np.rint(gaps / (months * _MONTH)) * months * _MONTH)
    is_fixed = months < 12 and step != 31 and np.abs(gaps - np.rint(gaps / step) * step).max() < 0.1
    return months if misses.max() < 3.1 and not is_fixed else 0


def _by_weekday(times: Array, step: float, is_ragged: bool = False) -> "Clock | None":
    """For dates such as each month's last working day, or third Friday, but for a few holidays.

    Unless their gaps are known to be `ragged`, one day of the month is preferred.
    """
    if not (months := round(step / _MONTH)) or abs(step - months * _MONTH) > 5:
        return None
    phase = float(times[-1] % 1)
    best, most = None, _BUT_FOR_HOLIDAYS
    for offset in (phase, phase - 1) if phase else (0.0,):  # east of Greenwich, a day starts early
        days = np.rint(times - offset).astype("datetime64[D]")
        starts = days.astype("datetime64[M]")
        if (np.ptp(days - starts) == 0 or (days + 1 == starts + 1).all()) and not is_ragged:
            return None
        for weekdays in "Mon Tue Wed Thu Fri", _WEEKDAYS[int(np.median(days.astype(int) % 7))]:
            after = np.busday_count(starts, days, weekdays)
            for counts in after, -np.busday_count(days, starts + 1, weekdays):
                nth = int(np.median(counts))
                share = np.mean((counts == nth) & np.is_busday(days, weekdays))
                if share > most and (abs(nth + 0.5) < 1 or len(weekdays) == 3):
                    best, most = (weekdays, nth, offset), share
    return best and Clock(months * _MONTH, is_date=True, months=months, weekday=best)


@dataclass(frozen=True)
class Clock:
    """Counts time in steps of one length, or of some `months`, or of working days.

    In that case a `monday` is given. It is `whole` if every gap in the rows is of whole steps.
    A `weekday` places a row in its month: the days that count, which of them, and its hour in days.
    """

    step: float
    whole: bool = True
    is_date: bool = False
    months: int = 0
    monday: float | None = None
    weekday: tuple[str, int, float] | None = None

    @classmethod
    def of(cls, earlier: Array, later: Array, is_date: bool) -> "Clock":
        """For some pairs of successive times: the calendar's unit, or else the median gap."""
        gaps = (later - earlier)[later > earlier]
        if not len(gaps):
            return cls(1.0, is_date=is_date)
        if not is_date and gaps.max() > 60:
            _check_not_spelt(np.append(earlier, later))
        step = float(np.sort(gaps)[(len(gaps) - 1) // 2])
        drifts = np.abs(gaps - np.rint(gaps / step) * step).max() > 0.5
        if is_date and drifts and (ruled := _by_weekday(np.union1d(earlier, later), step)):
            return ruled
        if is_date and (months := _months_in(gaps, step)):
            return cls(months * _MONTH, is_date=True, months=months)
        mean = float(gaps[np.abs(gaps / step - 1) < 2 * _SLACK].mean())
        if np.abs(gaps / mean - np.maximum(np.rint(gaps / mean), 1)).max() > _SLACK:
            return cls(float(np.median(gaps)), whole=False, is_date=is_date)
        step = step if abs(mean / step - 1) < 1e-3 else mean
        if is_date and abs(step - 1) < _SLACK:
            phase = float(later[0] % 1)
            weekdays = np.rint(np.append(earlier, later) - phase).astype(int) % 7
            counts = np.bincount(weekdays, minlength=7)
            (saturday,) = np.nonzero((counts == 0) & (np.roll(counts, -1) == 0))
            if np.count_nonzero(counts) == 5 and len(saturday) and gaps.max() > 2.5:
                return cls(1.0, is_date=True, monday=phase + float(saturday[0]) + 2)
        return cls(step, is_date=is_date)

    def between(self, earlier: Array, later: Array) -> Array:
        """The steps from some times to others; whole numbers, where they are nearly so."""
        steps = (self._counted(later) - self._counted(earlier)) / self.step
        nearest = np.rint(steps)
        return np.where(self.whole & (np.abs(steps - nearest) <= _SLACK), nearest, steps)

    def _counted(self, times: Array) -> Array:
        if self.weekday:
            return self._month_of(times).astype(float) * _MONTH + times * 0  # which keeps NaN
        if self.monday is None:
            return times
        weeks, days = np.divmod(times - self.monday + _SLACK, 7)
        return 5 * weeks + np.interp(days, [0, 4 + 2 * _SLACK, 7], [0, 4 + 2 * _SLACK, 5])

    def _month_of(self, times: Array) -> Array:
        days = np.floor(np.nan_to_num(times) - (self.weekday[2] - 0.5 if self.weekday else 0))
        return days.astype("datetime64[D]").astype("datetime64[M]")

    def after(self, last: float, count: int) -> Array:
        """The times that are 1 to `count` steps after one."""
        steps = np.arange(1, count + 1)
        if self.monday is not None:
            days = last + np.arange(1, 2 * count + 7)
            return days[np.rint(days - self.monday) % 7 < 5][:count]
        if not self.months:
            return last + self.step * steps
        months = self._month_of(np.array(last)) + self.months * np.arange(count + 1)
        if self.weekday:
            weekdays, nth, offset = self.weekday
            dates = np.busday_offset(months[1:] + (nth < 0), nth, "forward", weekdays)
            return days_since_1970(dates) + offset
        starts, ends = days_since_1970(months), days_since_1970(months + 1) - 1 + last % 1
        if last > ends[0] - 0.5:
            return ends[1:]
        return np.minimum(starts + (last - starts[0]), ends)[1:]

    @property
    def length(self) -> float:
        """The mean length of a step, in the units of the time."""
        return self.step if self.monday is None else 7 / 5

    @property
    def unit(self) -> str:
        """A step, in words."""
        if self.monday is not None:
            return "working day"
        if self.months:
            return {1: "month", 3: "quarter", 12: "year"}.get(self.months, f"{self.months} months")
        return f"{self.step:.4g} days" if self.is_date else f"{self.step:.4g}"


class Chain(NamedTuple):
    """Rows in the `order` of their series and times. Each has a `previous` one, or -1."""

    order: Indices
    previous: Indices

    @classmethod
    def of(cls, count: int, times: Array | None, series: Array | None) -> "Chain":
        """Without times the rows are in order already, and without series they are of one."""
        order = np.arange(count) if times is None else np.argsort(times, kind="stable")
        if series is not None:
            order = order[np.argsort(series[order], kind="stable")]
        previous = np.full(count, -1)
        previous[order[1:]] = order[:-1]
        if series is not None:
            previous[series[previous] != series] = -1
        return cls(order, previous)

    @property
    def ends(self) -> Indices:
        """The last row of each series."""
        return self.order[np.roll(self.previous[self.order] < 0, -1)]
