"""Which records under the header are rows."""

import re
from collections.abc import Iterable, Sequence

from bayeslin.data.cells.numbers import Marks, is_decorated, number_in
from bayeslin.data.cells.reader import NO_VALUE, folded
from bayeslin.data.tables.layout import Layout, is_value
from bayeslin.data.tables.records import Record
from bayeslin.errors import InputError, counted

MOST_FOOTER = 50
_SUMMARY = re.compile(
    r"((grand|sub|overall) ?)?(totals?|sum|summe|gesamt|somme|mean|average|avg"
    r"|median|min(imum)?|max(imum)?|count|s\.?d\.?|st(d|dev|andard deviation)\.?)( ?\(.*\))?:?"
)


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
        return True
    filled = [cell for cell in cells if cell]
    if len(filled) == 1:  # words alone, unless they are a damaged value
        return layout.width > 1 and not (
            layout.valued[min(place, layout.width - 1)] and is_decorated(first)
        )
    values = any(is_value(cell) for cell, able in zip(cells, layout.valued, strict=False) if able)
    return len(cells) != layout.width and (not values or first.endswith(":"))


def _is_sum(cells: list[str], above: Sequence[Record], layout: Layout) -> bool:
    """Whether a row with no label holds nothing but the sums of the rows above."""

    def value(cell: str) -> float:
        return number_in(cell.replace(",", "."), Marks()) or 0.0

    if (
        len(above) < 3
        or all(cells[: layout.width])
        or any(len(r.cells) < len(cells) for r in above)
    ):
        return False
    sums = [
        (value(cell), sum(value(r.cells[place]) for r in above))
        for place, cell in enumerate(cells)
        if cell
    ]
    return all(total and abs(found - total) <= 1e-6 * abs(total) for found, total in sums)


def check_widths(rows: Iterable[Record], layout: Layout, least: int, where: str) -> None:
    """Refuse a row with cells beyond the header, or that stops before a needed or valued column."""
    least = max(least, *(place + 1 for place, able in enumerate(layout.valued) if able), 1)
    for line, cells in rows:
        if len(cells) < least or any(cells[layout.width :]):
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
