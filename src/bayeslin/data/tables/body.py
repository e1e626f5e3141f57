"""Which records under the header are rows."""

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from bayeslin.data.cells.numbers import is_decorated, plain_number
from bayeslin.data.cells.reader import NO_VALUE, folded
from bayeslin.data.tables.layout import Layout, is_value
from bayeslin.data.tables.records import Record
from bayeslin.errors import InputError, counted

MOST_FOOTER = 50
_SUMMARY = re.compile(
    r"((grand|sub|overall) ?)?(totals?|sum|summe|gesamt|somme|mean|average|avg"
    r"|median|min(imum)?|max(imum)?|count|s\.?d\.?|st(d|dev|andard deviation)\.?)( ?\(.*\))?:?"
)
# Max, Min and SD also name people and places, so their values must bear them out.
_NAMESAKES: dict[str, Callable[..., float]] = {"max": np.max, "min": np.min, "sd": np.std}


def rows_among(records: Iterable[Record], layout: Layout) -> list[Record]:
    """The records that are not comments, nor the header over again."""
    header = list(layout.header)
    return [
        r
        for r in records
        if r.line >= layout.start
        and not layout.is_comment(r.cells)
        and r.cells[: len(header)] != header
    ]


def split_footer(rows: list[Record], layout: Layout) -> tuple[list[Record], list[Record]]:
    """The rows, and the closing lines that are words or are totals of those rows."""
    end = len(rows)
    while end > max(len(rows) - MOST_FOOTER, 1) and _is_footer(
        rows[end - 1].cells, rows[: end - 1], layout
    ):
        end -= 1
    return rows[:end], rows[end:]


def _is_footer(cells: list[str], above: Sequence[Record], layout: Layout) -> bool:
    place, first = next((place, cell) for place, cell in enumerate(cells) if cell)
    if is_value(first) or (first in NO_VALUE and len(cells) == layout.width):
        return _is_sum(cells, above, layout)
    if any(first in record.cells[place : place + 1] for record in above):
        return False
    if _SUMMARY.fullmatch(folded(first)) and not any(
        len(r.cells) > place and _SUMMARY.fullmatch(folded(r.cells[place])) for r in above[:3]
    ):
        return not _is_namesake(folded(first), cells, above, layout)
    filled = [cell for cell in cells if cell]
    if len(filled) == 1:  # words alone, unless they are a damaged value
        return layout.width > 1 and not (
            layout.valued[min(place, layout.width - 1)] and is_decorated(first)
        )
    values = any(is_value(cell) for cell, able in zip(cells, layout.valued, strict=False) if able)
    return len(cells) != layout.width and (not values or first.endswith(":"))


def _is_namesake(label: str, cells: list[str], above: Sequence[Record], layout: Layout) -> bool:
    """Whether a lone row labelled like a statistic holds that statistic of no column."""
    whole = above[0].line < layout.start + MOST_FOOTER  # a long file's last piece cannot tell
    lone = not any(_SUMMARY.fullmatch(folded(cell)) for cell in above[-1].cells)
    if label not in _NAMESAKES or not whole or not lone:
        return False
    compared = False
    for place, found in enumerate(map(plain_number, cells)):
        column = [
            plain_number(cell) for record in above for cell in record.cells[place : place + 1]
        ]
        values = [value for value in column if value is not None and abs(value) < 1e150]
        if found is not None and len(values) > 1:
            compared = True
            # Wide enough for an sd with either divisor.
            slack = np.std(values) * (0.02 + (label == "sd") / len(values))
            if abs(found - _NAMESAKES[label](values)) <= slack + _half_unit(cells[place]):
                return False
    return compared


def _half_unit(cell: str) -> float:
    """How far rounding to the digits shown can have moved a number."""
    return 0.5 * 10.0 ** -len(cell.replace(",", ".").partition(".")[2])


def _is_sum(cells: list[str], above: Sequence[Record], layout: Layout) -> bool:
    """Whether a row with no label holds nothing but the sums of the rows above."""
    if (
        len(above) < 3
        or all(cells[: layout.width])
        or any(len(r.cells) < len(cells) for r in above)
    ):
        return False
    sums = [
        (plain_number(cell) or 0.0, sum(plain_number(r.cells[place]) or 0.0 for r in above))
        for place, cell in enumerate(cells)
        if cell
    ]
    return all(total and abs(found - total) <= 1e-6 * abs(total) for found, total in sums)


def _has_slipped(cells: list[str], layout: Layout) -> bool:
    """Whether a short row ends with a word where the other rows have a value."""
    last = cells[-1]
    return layout.valued[len(cells) - 1] and not (
        last in NO_VALUE or is_value(last) or is_decorated(last)
    )


def check_widths(rows: Iterable[Record], layout: Layout, least: int, where: str) -> None:
    """Refuse a row that runs beyond the header, stops too soon, or has slipped to the left."""
    least = max(least, *(place + 1 for place, able in enumerate(layout.valued) if able), 1)
    width = layout.width
    for line, cells in rows:
        short = len(cells) < width and (len(cells) < least or _has_slipped(cells, layout))
        if short or any(cells[width:]):
            hint = "Add the missing fields, or remove the line."
            if len(cells) > layout.width:
                hint = (
                    "If its numbers have decimal commas, save the file with semicolons between "
                    "the fields; put any text that holds the delimiter in quotes."
                )
            raise InputError(
                f"In line {line} of {where}, there {'is' if len(cells) == 1 else 'are'} "
                f"{counted(len(cells), 'field')} where the table has {layout.width} "
                f"({' | '.join(cells)[:80]!r}). {hint}"
            )
