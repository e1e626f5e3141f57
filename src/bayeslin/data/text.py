"""Text in memory. It is a category, unless it is ISO dates or a number or a date is needed."""

import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from bayeslin.data.cells.dates import are_seasons, date_parts, days_of, time_of
from bayeslin.data.cells.forms import NO_VALUE, BadCellError
from bayeslin.data.columns import SECONDS_A_DAY, Column, Dates, Kind, Labels, common_zone
from bayeslin.errors import InputError
from bayeslin.names import quoted

_ISO = re.compile(r"(1[6-9]|2[01])\d\d-(0[1-9]|1[0-2])|\d{4}-\d\d-\d\d([T ].*)?", re.ASCII)
_TRUTH = {"true": "1", "false": "0"}


def interpret(labels: Labels, name: str, kind: Kind | None, place: Callable[[int], str]) -> Column:
    """Text as `kind`. Without one it is dates if most of it is, and otherwise stays as it is."""
    if kind is None and not any(level[4:5] == "-" for level in labels.levels):
        return labels
    cells = [level.strip() for level in labels.levels]
    if kind is None and are_seasons(cells):
        return labels
    counts = np.bincount(labels.codes + 1, minlength=len(cells) + 1)[1:]
    counts[[cell in NO_VALUE for cell in cells]] = 0
    if kind is None:
        iso_count = counts[[bool(_ISO.fullmatch(cell)) for cell in cells]].sum()
        if 2 * iso_count < max(counts.sum(), 1):
            return labels
    dates = kind in (None, "date")
    values = np.full(len(cells) + 1, np.nan)  # the last is for the code -1
    zone = None
    for code in np.flatnonzero(counts):
        values[code], own = _moment(cells[code]) if dates else (_number(cells[code]), "")
        zone = common_zone(own if zone is None else zone, own)
        if np.isnan(values[code]):
            what, convert = ("an ISO date", "to_datetime") if dates else ("a number", "to_numeric")
            why = (
                f"which is not {what}. Correct it, or convert the column with pandas.{convert}; "
                f"or if it is a predictor with levels, fit C({quoted(name)})."
            )
        elif zone is None:
            why = "and only some of the times have a zone. Give each its zone."
        else:
            continue
        row = int((labels.codes == code).argmax())
        raise InputError(f"In {place(row)}, {name!r} is {cells[code][:60]!r}, {why}")
    return Dates(values[labels.codes], zone or "") if dates else values[labels.codes]


def _number(cell: str) -> float:
    with suppress(ValueError):
        return float(_TRUTH.get(cell.lower(), cell))
    return np.nan


def _moment(cell: str) -> tuple[float, str]:
    with suppress(ValueError, BadCellError):
        parts, time = date_parts(cell)
        if parts and _ISO.fullmatch(cell):
            seconds, zone = time_of(time)
            days = days_of(parts, day_first=True, century=None)
            return (SECONDS_A_DAY * days + seconds) / SECONDS_A_DAY, zone
    return np.nan, ""
