"""Which of a table's last records are totals or remarks, though they have the form of rows."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array
from bayeslin.data.cells.forms import is_value
from bayeslin.data.cells.numbers import Marks, marks_from, number_in, written_number
from bayeslin.data.tables.blocks import Record
from bayeslin.data.tables.layout import SUMMARY, TOTAL, Layout, is_exact, names_a_statistic

MOST_FOOTER = 50
# These name statistics only beside one that is borne out, since N and SE also name much else.
_BESIDE = (
    rf"{SUMMARY}|(?:n|sem?|%? ?(?:cv|rsd) ?%?|var(?:iance)?|range|std\.? ?(?:dev|err)\w*\.?):?"
)
_ROUNDING = 1e-9  # relative; a total shown in full differs this much with the order of its sum


class Totals(NamedTuple):
    """Statistics of each column of numbers. `sd` has a row for each of the two divisors."""

    number: Array
    total: Array
    mean: Array
    least: Array
    most: Array
    sd: Array

    @classmethod
    def of(cls, batches: Iterable[Array]) -> "Totals":
        """From batches of rows, with NaN for gaps."""
        sums = [
            [
                (v == v).sum(0),
                np.nansum(v, 0),
                np.nansum(v**2, 0),
                np.fmin.reduce(v),
                np.fmax.reduce(v),
            ]
            for v in batches
        ]
        count, total, squares, low, high = np.swapaxes(sums, 0, 1)
        count, total = count.sum(0), total.sum(0)
        sd = np.sqrt((squares.sum(0) - total**2 / count) / [count, count - 1])
        return cls(count, total, total / count, np.fmin.reduce(low), np.fmax.reduce(high), sd)

    def named(self, label: str) -> Array:
        """The statistic that a label names; NaN for the median, which is not kept."""
        starts = {"mean|av|mit|moy": self.mean, "min": self.least, "max": self.most}
        starts |= {"s": self.sd, "count": self.number}
        found = (each for start, each in starts.items() if re.match(start, label, re.IGNORECASE))
        return np.atleast_2d(next(found, np.nan))


def footer_size(tail: list[Record], layout: Layout, totals: Callable[[int], Totals]) -> int:
    """How many of these last records are not rows. `totals` is of the rows above a line."""
    end = len(tail)
    while end > 1 and layout.valued:
        if _is_remark(tail[end - 1], tail[end - 2], layout):
            end -= 1
            continue
        first = end
        while first > 1 and _label(tail[first - 1], tail[: first - 1], _BESIDE):
            first -= 1
        for start in range(min(first, end - 1), end):
            if any(_sums_up(record, tail[:start], layout, totals) for record in tail[start:end]):
                end = start
                break
        else:
            break
    return len(tail) - end


def _label(record: Record, above: list[Record], names: str) -> str:
    """The name of a statistic, if the record has one that is not a level of its column."""
    for place, cell in enumerate(record.cells):
        if re.fullmatch(names, cell, re.IGNORECASE):
            return "" if any(cell in r.cells[place : place + 1] for r in above) else cell
    return ""


def _is_remark(record: Record, previous: Record, layout: Layout) -> bool:
    """Whether a record is words, though it has a row's width or a numeral among them."""
    cells = record.cells
    values, words = layout.readings(cells)
    filled = [cell for cell in cells if cell]
    if not filled:
        return False
    prose = any(cell.count(" ") > 1 or ": " in cell for cell in filled if not is_exact(cell))
    if layout.fields == len(cells) == len(layout.categories) == 1:
        return ": " in cells[0] or names_a_statistic(cells[0])
    if len(filled) == 1 and not is_exact(filled[0]):
        return prose or len(cells) < layout.fields
    if filled[0].endswith(":") and not previous.cells[0].endswith(":"):
        return True
    if layout.is_spaced and words > values > 0 and not is_exact(cells[0]):
        return True
    if len(cells) < layout.least or (len(cells) != layout.fields and words):
        return not is_exact(filled[0]) and (prose or words > 0)
    if words and values <= 1 and any(len(cells[p].split()) > 2 for p in layout.valued):
        return True
    return 0 in layout.valued and names_a_statistic(cells[0])


def _sums_up(
    record: Record, above: list[Record], layout: Layout, totals: Callable[[int], Totals]
) -> bool:
    """Whether a record's numbers are statistics of the rows above, to the digits shown."""
    label = _label(record, above, SUMMARY)
    numbers, units = _numbers(record, layout)
    given = ~np.isnan(numbers)
    if not label and record.cells[0]:  # a total in some other language outweighs the last rows
        recent = np.nansum([_numbers(each, layout)[0] for each in above], axis=0)
        named = not all(is_value(cell) for cell in record.cells if cell)
        if not (named and given.sum() > 1 and (numbers + units >= recent)[given].all()):
            return False
    with np.errstate(all="ignore"):
        known = totals(above[-1].line)
        slack = units / 2 + _ROUNDING * np.abs(numbers)

    def are(statistic: Array, slack: Array = slack) -> Array:
        return np.atleast_2d(np.abs(numbers - statistic) <= slack).sum(axis=0)[given] > 0

    if re.match(TOTAL, label, re.IGNORECASE):  # its parts may have been rounded since
        return bool(
            known.number.max() > 1 and are(known.total, slack * (1 + known.number**0.5)).any()
        )
    if known.number.max() < 3 or not given.any():
        return False
    if label:
        return bool(are(known.named(label)).mean() > 0.5)
    fractional = given.sum() > 1 and (units[given] < 1).any() and not record.cells[0]
    sums = are(known.total).all() and known.total[given].all()
    return bool(sums or (fractional and are(known.mean).all()))


def _numbers(record: Record, layout: Layout) -> Array:
    """The numbers in the columns of values, and the size of each one's last digit."""
    shown = marks_from(layout.clues, layout.clues) or Marks()
    decimal = layout.options.decimal or shown.decimal
    marks = Marks(decimal, thousands="." if decimal == "," else ",")
    found = np.full((2, len(layout.valued)), np.nan)
    for index, place in enumerate(layout.valued):
        if place < len(record.cells) and (written := written_number(record.cells[place])):
            number = number_in(written.digits, marks)
            found[:, index] = number, 10.0 ** -len(written.digits.partition(decimal)[2])
    return found
