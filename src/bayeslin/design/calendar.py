"""The month, the weekday and the hour of some dates, on the clocks of their own zone."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from bayeslin.arrays import Array, days_since_1970
from bayeslin.data.columns import SEVERAL_ZONES, Column, Dates, Labels
from bayeslin.errors import InputError

_LEAP_YEAR = 366
_LEVELS = {
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "hour": tuple(map(str, range(24))),
}


def moments(days: Array, zone: str) -> Any:
    """A pandas index of some dates, to the millisecond."""
    import pandas as pd

    index = pd.DatetimeIndex(np.rint(days * 86_400e3).astype("datetime64[ms]"))
    if zone in ("", "UTC", SEVERAL_ZONES):
        return index.tz_localize("UTC") if zone else index
    return index.tz_localize("UTC").tz_convert(zone.removeprefix("UTC"))


def part_of(column: Column, name: str, part: str) -> Array:
    """January and Monday are 1, and the hour from midnight is 0."""
    if not isinstance(column, Dates):
        raise InputError(
            f"{part}() needs dates, and {name} holds none. For levels, write C({name})."
        )
    if column.zone == SEVERAL_ZONES:
        raise InputError(
            f"The times in {name} have several offsets, so the clock for {part}() is not known. "
            "Convert them to one zone."
        )
    days = np.nan_to_num(column.days)
    if column.zone not in ("", "UTC"):
        days = days_since_1970(moments(days, column.zone).tz_localize(None).to_numpy())
    hours = np.rint(days * 86_400e3).astype(np.int64) // 3_600_000
    if part == "month":
        found = (hours // 24).astype("datetime64[D]").astype("datetime64[M]").astype(int) % 12 + 1
    else:
        found = hours % 24 if part == "hour" else (hours // 24 + 3) % 7 + 1
    return np.where(np.isnan(column.days), np.nan, found)


def labels_of_part(column: Column, name: str, part: str) -> Labels:
    """The same as a category, in the calendar's order."""
    codes = np.nan_to_num(part_of(column, name, part) - (part != "hour"), nan=-1)
    return Labels(codes.astype(np.intp), _LEVELS[part], declared=True)


def number_of_level(part: str, level: str) -> int:
    """The number that one of those levels has in arithmetic."""
    return _LEVELS[part].index(level) + (part != "hour")


def nearest_among(dates: Dates, levels: Mapping[str, Collection[str]]) -> Array:
    """The days nearest to some dates at which each part named has one of its `levels`."""
    step = 1 / 24 if "hour" in levels else 1.0
    days, waiting = dates.days.copy(), np.flatnonzero(~np.isnan(dates.days))
    for count in range(round(2 * _LEAP_YEAR / step)):
        if not len(waiting):
            break
        moved = Dates(dates.days[waiting] + step * ((count + 1) // 2) * (-1) ** count, dates.zone)
        suits = np.ones(len(waiting), bool)
        for part, own in levels.items():
            suits &= np.isin(
                part_of(moved, "", part), [number_of_level(part, each) for each in own]
            )
        days[waiting[suits]], waiting = moved.days[suits], waiting[~suits]
    return days
