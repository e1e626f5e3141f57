"""Which of a table's last records are totals or remarks, though they have the form of rows."""

import re
from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np

from bayeslin.arrays import Array
from bayeslin.data.cells.forms import is_value
from bayeslin.data.cells.numbers import Marks, marks_from, number_in, written_number
from bayeslin.data.tables.blocks import Record
from bayeslin.data.tables.layout import SUMMARY, TOTAL, Layout, is_exact

MOST_FOOTER = 50


def totals_of(batches: Iterable[Array]) -> Array:
    """The count, sum, mean, least, most, and sd by either divisor, of each column of numbers."""
    sums = [
        [(v == v).sum(0), np.nansum(v, 0), np.nansum(v**2, 0), np.fmin.reduce(v), np.fmax.reduce(v)]
        for v in batches
    ]
    count, total, squares, low, high = np.swapaxes(sums, 0, 1)
    count, total = count.sum(0), total.sum(0)
    spread = squares.sum(0) - total**2 / count
    sds = np.sqrt(spread / count), np.sqrt(spread / (count - 1))
    return np.array([count, total, total / count, np.fmin.reduce(low), np.fmax.reduce(high), *sds])


def footer_size(tail: list[Record], layout: Layout, totals: Callable[[int], Array]) -> int:
    """How many of these last records are not rows. `totals` is of the rows above a line."""
    end = len(tail)
    while end > 1:
        labelled = end
        while labelled > 1 and _label(tail[labelled - 1], tail[: labelled - 1]):
            labelled -= 1
        if _is_remark(tail[end - 1], tail[end - 2], layout):
            end -= 1
        elif found := [
            first
            for first in range(min(labelled, end - 1), end)
            if any(_sums_up(record, tail[:first], layout, totals) for record in tail[first:end])
        ]:
            end = found[0]
        else:
            break
    return len(tail) - end


def _label(record: Record, above: list[Record]) -> str:
    """The name of a statistic, if the record has one that is not a level of its column."""
    for place, cell in enumerate(record.cells):
        if re.fullmatch(SUMMARY, cell, re.IGNORECASE):
            return "" if any(cell in r.cells[place : place + 1] for r in above) else cell
    return ""


def _is_remark(record: Record, previous: Record, layout: Layout) -> bool:
    """Whether a record is words, though it has a row's width or a numeral among them."""
    cells, (values, words) = record.cells, layout.readings(record.cells)
    filled = [cell for cell in cells if cell]
    if not filled or not layout.valued:
        return False
    prose = any(cell.count(" ") > 1 or ": " in cell for cell in filled if not is_exact(cell))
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
    return 0 in layout.valued and re.fullmatch(SUMMARY, cells[0], re.IGNORECASE) is not None


def _sums_up(
    record: Record, above: list[Record], layout: Layout, totals: Callable[[int], Array]
) -> bool:
    """Whether a record's numbers are statistics of the rows above, to the digits shown.

    The less its label says so, the more its numbers must: all of them, if it has no label.
    """
    label, (numbers, units) = _label(record, above), _numbers(record, layout)
    given = ~np.isnan(numbers)
    gaps = [b.line - a.line - a.height for a, b in pairwise([*above[-2:], record])]
    unlabelled = not record.cells[0] or gaps[-1] > gaps[0]
    if not label and not unlabelled:  # only a named row that outweighs all the last ones is tried
        recent = np.nansum([_numbers(each, layout)[0] for each in above], axis=0)
        named = not all(is_value(cell) for cell in record.cells if cell)
        if not (named and given.sum() > 1 and (numbers + units >= recent)[given].all()):
            return False
    with np.errstate(all="ignore"):
        count, total, mean, *_ = statistics = totals(above[-1].line)
        if not given.any() or count.max() < (2 if label else 3):
            return False
        slack = units / 2 + 1e-9 * np.abs(numbers)
        if re.match(TOTAL, label, re.IGNORECASE):  # its parts may have been rounded since
            return bool((np.abs(numbers - total) <= slack * (1 + count**0.5)).any())
        if label:
            return bool(2 * (np.abs(numbers - statistics) <= slack).any(axis=0).sum() > given.sum())
        sums, means = ((np.abs(numbers - each) <= slack)[given].all() for each in (total, mean))
    fractional = given.sum() > 1 and (units[given] < 1).any() and not record.cells[0]
    return bool((sums and total[given].all()) or (means and fractional))


def _numbers(record: Record, layout: Layout) -> Array:
    """The numbers in the columns of values, and the size of each one's last digit."""
    marks = marks_from(layout.clues, layout.clues) or Marks()
    decimal = layout.options.decimal or marks.decimal
    found = np.full((2, len(layout.valued)), np.nan)
    for index, place in enumerate(layout.valued):
        if written := written_number(record.cells[place]) if place < len(record.cells) else None:
            number = number_in(written.digits, Marks(decimal, ",."[decimal == ","]))
            found[:, index] = number, 10.0 ** -len(written.digits.partition(decimal)[2])
    return found
