"""Which delimiter a page has: the one under which its first lines make the best table."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from bayeslin.data.cells.forms import is_value
from bayeslin.data.cells.numbers import written_number
from bayeslin.data.tables.blocks import BEFORE_TIME, GAPS, SPACE, TIMED, Record
from bayeslin.data.tables.finding import layouts_in, text_layout
from bayeslin.data.tables.layout import Layout, is_exact
from bayeslin.data.tables.page import Page
from bayeslin.errors import InputError

WINDOWS = (300, 2_000, 20_000)  # records to look at, until a table shows its form


def delimiters(page: Page) -> list[str]:
    """The one given; or in order of preference those present, with a tab for a single column."""
    if given := page.options.delimiter if page.is_text else "tab":
        return [{"tab": "\t", "\\t": "\t", " ": SPACE, "space": SPACE}.get(given, given)]
    head = page.head()
    spaces = [SPACE, GAPS] if b"  " in head else [SPACE] if re.search(rb"[ \t]", head) else []
    spaces += [TIMED] if BEFORE_TIME.search(head, 0, 2**14) else []
    return ["\t", *(mark for mark in ";,|" if mark.encode() in head), *spaces]


def weight(layout: Layout) -> float:
    """How many rows a table explains. A list of an instrument's settings counts for little."""
    settings = layout.forms[0] == "w" and len(layout.valued) < 3 and not layout.header_line
    settings &= layout.is_spaced or layout.size < 30
    return layout.size * (0.1 if settings else 1)


class _Reading(NamedTuple):
    """What a delimiter makes of a page: its largest table, and the rows in all its tables.

    `purity` is the share of the values that a wrong delimiter has not run together.
    """

    largest: Layout
    rows: float
    purity: float
    overflows: bool  # whether its rows have cells beyond its header

    @property
    def values(self) -> float:
        return self.rows * len(self.largest.valued) * self.purity

    @property
    def merit(self) -> tuple[float, ...]:
        """Names come first, and then marks over spaces, which any prose has too."""
        layout = self.largest
        names = min(sum(1 for name in layout.header if name and '"' not in name), 2)
        marked = names and layout.width > 1 and not (layout.is_spaced or self.overflows)
        last = (self.rows, layout.width) if names else (self.purity, self.rows)
        return names, self.purity >= 0.5, marked, not self.overflows, layout.width > 1, *last


def _reading(layouts: Iterator[Layout], records: list[Record]) -> _Reading | None:
    if not (found := list(layouts)):
        return None
    largest = max(found, key=weight)
    rows = [record.cells for record in records if record.line >= largest.start]
    cells = (cell for row in rows[: min(largest.size, 30)] for cell in row[:50])
    pure = [is_exact(cell) or _has_unit(cell) for cell in cells if is_value(cell)]
    purity = round(sum(pure) / max(len(pure), 1), 1)
    overflows = all(any(row[largest.width :]) for row in rows[:2])
    return _Reading(largest, sum(map(weight, found)), purity, overflows)


def _has_unit(cell: str) -> bool:
    found = written_number(cell)
    return found is not None and not re.search(r"[,;|\t]", found.digits[-1] + found.after)


def largest_table(page: Page, header: int | None) -> Layout:
    """The largest table near the top, under the best delimiter. `header` is its line, if known."""
    for most in WINDOWS:
        readings, labels, ended = [], [], True
        for delimiter in delimiters(page):
            records, last = page.window(header or page.options.skip + 1, delimiter, most)
            ended &= last
            layouts = layouts_in(records, last, delimiter, page.options, header)
            if reading := _reading(islice(layouts, 1 if header else None), records):
                readings.append(reading)
            if text := text_layout(records, delimiter, page.options, header):
                labels.append((text, len(records)))
        readings = [reading for reading in readings if reading.purity] or readings
        if ended or any(r.largest.long and r.largest.size > most / 50 for r in readings):
            break
    if not labels:
        raise InputError(f"{page.where} is empty. Export it again.")
    text, count = max(labels, key=lambda each: each[0].size * (1 if each[0].width > 1 else 0.8))
    if not readings:
        return text
    rows, values = max(r.rows for r in readings), max(r.values for r in readings)
    contenders = [r for r in readings if r.rows >= rows / 2 and r.values >= 0.3 * values]
    best = max(contenders or readings, key=lambda reading: reading.merit)
    # A few numerals among labels make no table of values.
    stray = best.largest.size < 3 and best.largest.fields == text.fields
    return text if stray and text.size == count > 2 * best.rows + 2 else best.largest
