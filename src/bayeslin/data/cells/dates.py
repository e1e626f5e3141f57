"""Dates as people write them, in days from 1970-01-01."""

import datetime
import re
from collections.abc import Iterable

SERIAL_EPOCH = 25_569  # 1970-01-01, as a spreadsheet counts days

_LONGEST = 80  # no date is longer, and the patterns are quadratic in a run of spaces
_MONTHS = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
_EPOCH = datetime.date(1970, 1, 1).toordinal()
_TIME = (
    r"(?:(?:T|,? +|_)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r" *(?P<half>[ap]m)? *(?:Z|UTC|GMT|(?P<sign>[-+])(?P<hours>\d\d)(?::?(?P<minutes>\d\d))?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_FORMS = [
    re.compile(form + _TIME, re.IGNORECASE | re.ASCII)
    for form in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?|[a-z]{3,9})(?P=mark)(?P<day>\d\d?)",
        r"(?P<first>\d\d?)(?P<mark>[-/])(?P<other>\d\d?)(?P=mark)(?P<year>\d{4}|\d\d)",
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4}|\d\d)",
        _WEEKDAY + r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[- /]?"
        r"(?P<month>[a-z]{3,9})\.?[- /,]*(?P<year>\d{4}|\d\d)",
        _WEEKDAY
        + r"(?P<month>[a-z]{3,9})\.?[- ](?:(?P<day>\d\d?)(?:st|nd|rd|th)?[-, ]+)?(?P<year>\d{4})",
        r"(?P<year>(?:1[6-9]|2[01])\d\d)[-/](?P<month>0[1-9]|1[0-2])",
        r"(?P<month>\d\d?)/(?P<year>\d{4})",
    )
]
_COMPACT = re.compile(r"(?P<year>(?:19|20)\d\d)(?P<month>[01]\d)(?P<day>[0-3]\d)" + _TIME, re.ASCII)
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)?", re.IGNORECASE)


def _parts(cell: str, compact: bool = False) -> dict[str, str] | None:
    if len(cell) > _LONGEST:
        return None
    for form in (*_FORMS, _COMPACT) if compact else _FORMS:
        if found := form.fullmatch(cell):
            parts = {name: text for name, text in found.groupdict().items() if text}
            if (word := parts.get("month", "1").lower()).isalpha():
                months = [n for n, month in enumerate(_MONTHS, 1) if month.startswith(word)]
                if not months:
                    return None
                parts["month"] = str(months[0])
            return parts
    return None


def looks_like_date(cell: str) -> bool:
    """Whether the cell has the form of a date or a time, valid or not."""
    return _parts(cell) is not None or _CLOCK.fullmatch(cell) is not None


def orders_in(cells: Iterable[str]) -> dict[str, str]:
    """A first cell for each of "day-first", "month-first" and "either" that the cells show."""
    shown: dict[str, str] = {}
    for cell in cells:
        if (parts := _parts(cell)) and "first" in parts:
            first, other = int(parts["first"]), int(parts["other"])
            if first != other:
                shown.setdefault(
                    "day-first" if first > 12 else "month-first" if other > 12 else "either", cell
                )
    return shown


def days_in(cell: str, day_first: bool) -> float | None:
    """The cell's moment, or None if it is no date. A time with no zone is taken as UTC."""
    if (parts := _parts(cell, compact=True)) is None:
        return None
    if "first" in parts:
        first, other = parts["first"], parts["other"]
        parts["day"], parts["month"] = (first, other) if day_first else (other, first)
    year, hour, minute = (int(parts.get(key, 0)) for key in ("year", "hour", "minute"))
    year += (1900 if year >= 69 else 2000) * (len(parts["year"]) == 2)
    second = float(parts.get("second", "0").replace(",", "."))
    if hour > (12 if "half" in parts else 24) or minute > 59 or second >= 61:
        return None
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    zone = 60 * int(parts.get("hours", 0)) + int(parts.get("minutes", 0))
    zone *= -1 if parts.get("sign") == "-" else 1
    try:
        days = (
            datetime.date(year, int(parts["month"]), int(parts.get("day", 1))).toordinal() - _EPOCH
        )
    except ValueError:
        return None
    return (86_400 * days + 60 * (60 * hour + minute - zone) + second) / 86_400
