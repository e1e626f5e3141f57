"""Dates and times as people write them, in days."""

import datetime
import math
import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

import numpy as np

from bayeslin.data.buffers import as_numpy, at, characters, strings
from bayeslin.data.cells.forms import MONTHS, WEEKDAY, BadCellError
from bayeslin.data.columns import SECONDS_A_DAY
from bayeslin.data.options import flag

_LONGEST = 80  # no date is longer, and the patterns are quadratic in a run of spaces
_EPOCH = datetime.date(1970, 1, 1).toordinal()
_YEAR, _SHORT = r"(?P<year>(?:1[6-9]|2[01])\d\d)", r"(?P<year>\d{4}|\d\d)"
_FORMS = [
    re.compile(form, re.IGNORECASE | re.ASCII)
    for form in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?|[a-z]{3,9})(?P=mark)(?P<day>\d\d?)",
        rf"{WEEKDAY}(?P<first>\d\d?)(?P<mark>[-/]|\. ?)(?P<other>\d\d?)(?P=mark){_SHORT}",
        rf"{WEEKDAY}(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[- /]?(?P<month>[a-z]{{3,9}})[-. /,]*{_SHORT}",
        rf"{WEEKDAY}(?P<month>[a-z]{{3,9}})\.?[- /](?P<day>\d\d?)(?:st|nd|rd|th)?[-, /]+{_SHORT}",
        rf"(?P<month>[a-z]{{3,9}})\.?(?P<mark>[- /]){_SHORT}",
        _YEAR + r"(?:[-/]|-?m|[- ](?=[a-z]))(?P<month>0[1-9]|1[0-2]|[a-z]{3,9})",
        r"(?P<month>\d\d?)/(?P<year>\d{4})",
        _YEAR + r"[- ]?q(?P<quarter>[1-4])",
        r"q(?P<quarter>[1-4])[- ]" + _YEAR,
    )
]
_COMPACT = re.compile(r"(?P<year>(?:19|20)\d\d)(?P<month>[01]\d)(?P<day>[0-3]\d)", re.ASCII)
_TIMED = re.compile(r"(.*?\d)(?:T|,? +|_)(\d\d?:\d\d.*)", re.ASCII)
_CLOCK = re.compile(
    r"(?P<minus>-)?(?:(?P<days>\d+) days?,? )?(?P<hour>\d{1,6})(?::(?P<minute>[0-5]\d)|(?= ?[ap]m))"
    r"(?::(?P<second>[0-5]\d|60))?(?P<fraction>[.,]\d+)? *(?P<half>[ap]m)? *"
    r"(?P<zone>[a-z]{1,5})? *(?:(?P<sign>[-+])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?)?",
    re.IGNORECASE | re.ASCII,
)
# Hours east of Greenwich. CST, BST and IST are left out, since each names several zones.
_ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2}
_ZONES |= {"EET": 2, "EEST": 3, "JST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
_ZONES |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}


@lru_cache(maxsize=2**14)
def _calendar(text: str) -> dict[str, str] | None:
    for form in _FORMS:
        if found := form.fullmatch(text):
            parts = {name: part for name, part in found.groupdict().items() if part}
            if not (word := parts.get("month", "1").lower()).isalpha():
                return parts
            for number, name in enumerate(MONTHS, 1):
                if name.startswith(word):
                    return parts | {"month": str(number)}
    return None


def date_parts(cell: str, compact: bool = False) -> tuple[dict[str, str] | None, str]:
    """The parts of a date, valid or not, and the text of its time. 20240131 counts if `compact`."""
    if len(cell) > _LONGEST:
        return None, ""
    timed = _TIMED.fullmatch(cell) if ":" in cell else None
    day, time = timed.groups() if timed else (cell, "")
    if (compact or time) and (found := _COMPACT.fullmatch(day)):
        return found.groupdict(), time
    return _calendar(day), time


@lru_cache(maxsize=2**17)
def clock_in(text: str) -> tuple[float, str] | None:
    """The seconds in a time of day or an elapsed time, less any zone's offset; and that zone."""
    if len(text) > _LONGEST or not (found := _CLOCK.fullmatch(text)):
        return None
    hour, minute, second = (int(found[name] or 0) for name in ("hour", "minute", "second"))
    if found["fraction"] and not found["second"]:  # a stopwatch's 05:30.2
        hour, minute, second = 0, hour, minute
    if found["half"] and hour > 12:
        hour = 99  # which is no time of day
    elif found["half"]:
        hour = hour % 12 + (12 if found["half"].lower() == "pm" else 0)
    seconds = 60 * (60 * (hour + 24 * int(found["days"] or 0)) + minute) + second
    total = seconds + float((found["fraction"] or "0").replace(",", "."))
    if not (found["zone"] or found["sign"]):
        return -total if found["minus"] else total, ""
    if found["sign"]:
        east = int(found["sign"] + "1") * (60 * int(found["hours"]) + int(found["minutes"] or 0))
    elif (name := found["zone"].upper()) in _ZONES:
        east = 60 * _ZONES[name]
    else:
        return total, "?" + found["zone"]
    zone = f"{'-' if east < 0 else '+'}{abs(east) // 60:02}:{abs(east) % 60:02}"
    return total - 60 * east, zone if east else "UTC"


def are_seasons(cells: Collection[str]) -> bool:
    """Whether these are spans such as 2008-09 and 2009-10, and not months."""
    spans = (re.fullmatch(r"\d\d(\d\d)[-/](\d\d)", cell) for cell in cells)
    return len(cells) > 1 and all(
        span and (int(span[1]) + 1) % 100 == int(span[2]) for span in spans
    )


def order_shown(parts: dict[str, str]) -> str | None:
    """Whether a date must be "day-first" or "month-first", or could be "either" and differ."""
    first, other = int(parts.get("first", 0)), int(parts.get("other", 0))
    if first == other:
        return None
    if max(first, other) > 12:
        return "day-first" if first > 12 else "month-first"
    return "dotted" if "." in parts["mark"] else "either"  # dots go with the day first


def days_of(parts: dict[str, str], day_first: bool, century: int | None) -> int:
    """Days from 1970-01-01. A date that the calendar lacks is a ValueError."""
    month = parts.get("month") or 3 * int(parts.get("quarter", 1)) - 2
    day: str | int = parts.get("day", 1)
    if "first" in parts:
        day = parts["first" if day_first else "other"]
        month = parts["other" if day_first else "first"]
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        if century is None and 40 <= year < 69:
            raise BadCellError(
                f"whose two-digit year could be 19{year} or 20{year}. Give the first year that "
                f"two digits can stand for, as in {flag('century', 1940)}."
            )
        first = century or 1969
        year = first + (year - first) % 100
    return datetime.date(year, int(month), int(day)).toordinal() - _EPOCH


def time_of(text: str) -> tuple[float, str]:
    """The seconds from midnight UTC, and the zone, which is "" if none is written."""
    seconds, zone = (clock_in(text) or (math.inf, "")) if text else (0, "")
    if zone.startswith("?"):
        raise BadCellError(
            "whose time zone is unknown or could be one of several. Write its offset, as in "
            f"+01:00; or to take the times as they stand, add {flag('flags', zone[1:])}."
        )
    if seconds > (2 if zone else 1) * SECONDS_A_DAY:
        raise BadCellError("whose time is not a time of day, like 14:30. Correct it.")
    return seconds, zone


def days_and_times(cells: Any) -> tuple[Any, Any]:
    """Arrow strings cut before their hour, since each side has far fewer different values."""
    from pyarrow import compute

    data, ends = characters(cells)
    colon = as_numpy(compute.find_substring(cells, ":"))
    hour = ends[:-1] + np.maximum(colon - 1, 0)
    timed, tens = (data.take(hour - back, mode="clip") - np.uint8(ord("0")) < 10 for back in (0, 1))
    offsets = np.repeat(ends, 2)[:-1]
    offsets[1::2] = np.where(timed & (colon > 6), hour - tens, ends[1:])
    halves = strings(data, offsets)
    return at(halves, np.arange(0, len(halves), 2)), at(halves, np.arange(1, len(halves), 2))
