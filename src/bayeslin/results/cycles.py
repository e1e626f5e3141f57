"""How a column that has gone round a cycle, as the name of a month does, goes on."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bayeslin.arrays import Array, Indices

_LONGEST = 400  # steps


def by_calendar(past: Any, future: Any, values: Array) -> tuple[Indices, str] | None:
    """For pandas dates in order: a row with each future date's value, and what that follows.

    Each part of the calendar that is needed must have come round twice, always with one value.
    """
    for (words, known), (_, wanted) in zip(_parts(past), _parts(future), strict=True):
        size = max(known.max(), wanted.max()) + 1
        visits = np.bincount(known[np.append(True, np.diff(known) != 0)], minlength=size)
        rows = np.zeros(size, np.intp)
        rows[known] = np.arange(len(known))
        if visits[wanted].min() >= 2 and (values == values[rows[known]]).all():
            return rows[wanted], words
    return None


def _parts(dates: Any) -> Iterator[tuple[str, Indices]]:
    minute, weekday = np.asarray(60 * dates.hour + dates.minute), np.asarray(dates.day_of_week)
    month, day = np.asarray(dates.month), np.asarray(dates.day)
    yield "the time of day", minute
    yield "the day of the week", weekday
    yield "the month", month
    yield "the time of the week", 1440 * weekday + minute
    yield "the day of the month", day
    yield "the day of the year", 32 * month + day


def by_period(
    positions: Array, values: Array, steps: int, longest: float
) -> tuple[Indices, str] | None:
    """A row with the value of each of the next `steps`, by a period of up to the `longest`.

    It must have passed twice if each of its steps has a value of its own, and otherwise four times.
    """
    if (positions != np.rint(positions)).any():
        return None
    positions, count = positions.astype(np.intp), len(np.unique(values))
    for period in range(count, int(min(longest, _LONGEST)) + 1):
        if period * (2 if period == count else 4) > positions.max() + 1:
            break
        rows = np.full(period, -1)
        rows[positions % period] = np.arange(len(positions))
        if rows.min() >= 0 and (values == values[rows[positions % period]]).all():
            ahead = positions.max() + np.arange(1, steps + 1)
            return rows[ahead % period], f"a cycle of {period} steps"
    return None
