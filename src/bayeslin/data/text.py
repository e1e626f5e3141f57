"""What a column of text holds: numbers, dates or labels."""

import re
from collections.abc import Callable

import numpy as np

from bayeslin.data.columns import Column, Dates, Kind, Labels
from bayeslin.errors import InputError

_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?")


def interpret(labels: Labels, name: str, kind: Kind | None, place: Callable[[int], str]) -> Column:
    """Text as `kind`, or as whatever most of it is. A cell that does not fit is an error."""
    levels = labels.levels
    if set(levels) <= {"False", "True"} and kind == "number":
        return np.array([*(level == "True" for level in levels), np.nan])[labels.codes]
    dates = np.array([bool(_ISO_DATE.fullmatch(level)) for level in levels], bool)
    numbers = np.array([bool(_NUMBER.fullmatch(level)) for level in levels], bool)
    if kind is None and 2 * dates.sum() > len(levels):
        kind = "date"
    elif kind is None and 2 * numbers.sum() > len(levels) and not all(map(str.isdigit, levels)):
        kind = "number"
    if kind is None:
        return labels
    bad = np.append(~(dates if kind == "date" else numbers), False)[labels.codes]
    if bad.any():
        row = int(bad.argmax())
        raise InputError(
            f"In {place(row)}, {name!r} is {levels[labels.codes[row]]!r}, which is not a {kind}. "
            f"Correct it, or write C({name}) if the column is a category."
        )
    if kind == "date":
        moments = np.array([*levels, "NaT"], "datetime64[us]")
        return Dates(((moments - np.datetime64(0, "D")) / np.timedelta64(1, "D"))[labels.codes])
    return np.array([*map(float, levels), np.nan])[labels.codes]
