"""Which tables a page holds, and which of them is meant."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from bayeslin.data.cells.forms import folded
from bayeslin.data.options import flag
from bayeslin.data.tables.blocks import Record
from bayeslin.data.tables.dialect import WINDOWS, delimiters, largest_table, weight
from bayeslin.data.tables.finding import layouts_in
from bayeslin.data.tables.layout import Layout, Role, is_positional
from bayeslin.data.tables.page import Page
from bayeslin.data.tables.walk import Walk
from bayeslin.errors import InputError, counted

MOST_TABLES = 2_000
MOST_LEADING = 1_000  # lines between a header and the first value


def following(page: Page, layout: Layout, end: Record) -> Iterator[Layout]:
    """The tables after one that has ended at this record."""
    return _tables(page, layout.delimiter, end.line, None, layout)


def _tables(
    page: Page, delimiter: str, start: int, header: int | None, last: Layout | None
) -> Iterator[Layout]:
    """The tables from a line on. One that has no header but could go on from the last takes its."""
    for _ in range(MOST_TABLES):
        for most in WINDOWS:
            records, ended = page.window(start, delimiter, most)
            layout = next(layouts_in(records, ended, delimiter, page.options, header), None)
            if ended or (layout and (not layout.long or layout.size > most / 50)):
                break
        if layout is None:
            if ended:
                return
            start = records[-10].line
            continue
        if last and not layout.header_line and layout.resembles(last) and any(last.header):
            layout = replace(layout, header=last.header, forms=last.forms, doubtful=False)
        yield layout
        walk = Walk(page, layout)
        for _ in walk.candidates():
            pass
        if walk.end is None:
            return
        start, header = max(walk.end.line, layout.start + 1), None
        last = layout if _is_table(layout) else last
    raise InputError(f"{page.where} holds over {MOST_TABLES:,} tables. Save them as one.")


def _is_table(layout: Layout) -> bool:
    """Whether a run of records is a table in its own right, and not part of a preamble."""
    return any(layout.header) or layout.size > (1 if layout.forms[0] != "w" else 50)


def has(layout: Layout, named: Sequence[str]) -> int:
    """How many of these names the header has, other than by number."""
    names = set(map(folded, layout.header))
    return sum(
        bool(layout.places(n)) and (folded(n) in names or not is_positional(n)) for n in named
    )


def has_all(layout: Layout, named: Sequence[str]) -> bool:
    """Whether the table has all these columns, and some of them by name."""
    return has(layout, named) > 0 and all(map(layout.places, named))


def _outweighs(one: Layout, other: Layout) -> bool:
    """Whether one table has so many more values that the other is plainly not the page's own."""

    def values(layout: Layout) -> float:
        pairs = layout.forms.rstrip() in ("wv", "wi")  # a name and a value on each line
        count = weight(layout) * len(layout.valued)
        if pairs:
            return 0.2 * count
        return 0.5 * count if layout.size == 1 else count

    alike = one.resembles(other) and (one.header == other.header or not any(one.header))
    return not alike and values(one) >= 2 * values(other)


def chosen(page: Page, named: Sequence[str]) -> Layout:
    """The table that was asked for; or the first with the named columns; or the largest."""
    options = page.options
    layout = _first_choice(page, named, options.header)
    is_guess = options.header is None and options.table is None
    lacking = is_guess and not all(map(layout.places, named))
    line = _line_naming(page, named) if lacking else None
    if line and has_all(other := _first_choice(page, named, line), named):
        return other
    if layout.doubtful:
        raise InputError(
            f"Line {layout.start} of {page.where} could be the header or a row. Say which with "
            f"{flag('header', layout.start)} or --header 0."
        )
    return layout


def with_categories(page: Page, layout: Layout, names: Sequence[str]) -> Layout:
    """The layout, given that these columns are labels. First rows may have passed for units."""
    places = frozenset(p for name in names for p in layout.places(name) if p in layout.valued)
    layout = replace(layout, categories=places)
    if not (places and layout.header_line):
        return layout
    below = page.window(layout.header_line + layout.header_height, layout.delimiter, MOST_LEADING)
    for record in reversed([each for each in below[0] if each.line < layout.start]):
        cells = record.cells
        if len(cells) != layout.fields or (role := layout.role(cells, apart=False)) is Role.WORDS:
            break
        labelled = any(re.match(r"[^-(\[]", cells[p]) for p in places)  # and not given a unit
        if role is Role.ROW and labelled:
            layout = replace(layout, start=record.line)
    return layout


def _all_tables(page: Page, header: int | None) -> Iterator[Layout]:
    best = largest_table(page, header)
    if header and best.header_line != header:
        raise InputError(f"Line {header} of {page.where} has no names. Correct --header.")
    start = header or page.options.skip + 1
    tables = _tables(page, best.delimiter, start, header, None) if best.valued else iter([best])
    return (each for each in tables if _is_table(each) or each.start == best.start)


def numbered(page: Page) -> Iterator[Layout]:
    """The tables that `table` counts: all but lists of settings above a larger table."""
    tables, first = _all_tables(page, page.options.header), []
    for layout in tables:
        first.append(layout)
        if layout.long:
            break
    for place, layout in enumerate(first):
        if layout.forms[0] in "vi" or not any(_outweighs(each, layout) for each in first[place:]):
            yield layout
    yield from tables


def _first_choice(page: Page, named: Sequence[str], header: int | None) -> Layout:
    if isinstance(number := page.options.table, int):
        if len(seen := list(islice(numbered(page), number))) < number:
            raise InputError(f"{page.where} holds {counted(len(seen), 'table')}. Correct --table.")
        return seen[-1]
    seen = []
    for layout in _all_tables(page, header):
        if header or has_all(layout, named):
            return layout
        seen.append(layout)
        if layout.long and (has(layout, named) or all(map(is_positional, named))):
            break
    large = (one for one in seen if not any(_outweighs(other, one) for other in seen))
    best = max(large, key=lambda layout: has(layout, named), default=None)
    return best or largest_table(page, header)


def _line_naming(page: Page, named: Sequence[str]) -> int | None:
    """The first line that has all these names, should a header have been mistaken for another."""
    wanted = {folded(name) for name in named if not is_positional(name)}
    for delimiter in delimiters(page) if wanted else ():
        for record in page.window(page.options.skip + 1, delimiter, 1000)[0]:
            if wanted <= {folded(cell.lstrip("#%/ ")) for cell in record.cells}:
                return record.line
    return None


def is_rival(layout: Layout, later: Layout, named: Sequence[str], apart: bool) -> bool:
    """Whether a later table could be meant as well. It is `apart` if a blank line precedes it."""
    own = later.header_line and apart and not layout.is_spaced  # and not a remark
    lesser = _outweighs(layout, later) and set(later.header) != set(layout.header)
    if later.resembles(layout) and not (own and (has(layout, named) or lesser)):
        return True
    if has(layout, named):
        return has_all(later, named)
    return _is_table(later) and not _outweighs(layout, later)
