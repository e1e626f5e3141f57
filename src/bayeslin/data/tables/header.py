"""Which line names the columns of a run of rows, and where the rows begin below it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from bayeslin.data.cells.dates import date_parts
from bayeslin.data.cells.forms import NO_VALUE, is_value, tidy
from bayeslin.data.cells.numbers import plain_number
from bayeslin.data.tables.blocks import GAPS, SPACE, Record
from bayeslin.data.tables.layout import RULE, Layout, is_marked

MOST_HEADINGS = 12  # lines from the header down to the rows
_UNITS = re.compile(
    r"[\[(].*|.*[/%°^].*|[nuµmk]?(s|sec|m|g|V|A|N|Hz)|K|C|(?i:seconds?|volts?|deg.*)"
)
_NUMERAL_IN_UNIT = re.compile(r"1/[^\W\d]|10\^|\d+ ?= ?100")
_FORMAT = re.compile(r"[0-9]{1,3}[sdn]")  # under the header of the US Geological Survey's files


def used_in(cells: Sequence[str]) -> int:
    """The number of cells up to the last that is filled."""
    return max((place + 1 for place, cell in enumerate(cells) if cell), default=0)


def headed(rows: Layout, above: list[Record], run: list[Record], header: int | None) -> Layout:
    """The table that a run makes, under a header that is above it or among its first records."""
    count = _headings(run, rows)
    above, run = above + run[:count], run[count:]
    whole = [r for r in run if len(r.cells) == rows.fields and not rows.readings(r.cells)[1]] or run
    found, doubtful = next((record for record in above if record.line == header), None), False
    if header is None:
        found = _header_among(above, run, rows)
        if found is None or not all(_names(found.cells, rows, run)[1 : rows.width]):
            full = next(
                (r for r in whole if 2 * rows.readings(r.cells)[0] >= len(rows.valued[:100])),
                whole[0],
            )
            axis = _axis(full, [record for record in run if record.line > full.line], rows)
            mixed = [record for record in run if record.line < whole[0].line][-1:]  # nm, 1, 2, 3
            found = full if axis == "sure" else _header_among(mixed, whole, rows) or found
            doubtful = axis == "perhaps"
    if found is None:  # then whatever comes before the first whole row is a preamble
        start = (above or run)[0] if header == 0 and rows.options.skip else whole[0]
        layout = replace(rows, start=start.line, doubtful=doubtful)
    else:
        run = [record for record in run if record.line > found.line]
        layout = named(rows, found, _names(found.cells, rows, run))
        headings = [r for r in above if _has_words(r.cells, rows)] + run[: _headings(run, rows)]
        layout = replace(layout, start=max(r.line + r.height for r in [found, *headings]))
    fitting = (r for r in run if r.line >= layout.start and len(r.cells) == rows.fields)
    return replace(layout, size=sum(1 for record in fitting if rows.readings(record.cells)[0]))


def named(rows: Layout, header: Record, cells: list[str]) -> Layout:
    """The rows under these names. A column that has no name and no cells is left out."""
    names = tuple(map(tidy, cells[: max(used_in(cells), rows.width)]))
    forms = rows.forms.ljust(len(names))[: len(names)]
    return replace(
        rows,
        header=names,
        header_line=header.line,
        start=header.line + header.height,
        forms=forms,
        header_height=header.height,
    )


def _has_words(cells: list[str], rows: Layout) -> bool:
    """Whether a record above the first value is other than a row with missing values."""
    return any(rows.readings(cells)) or len(cells) < rows.least


def _headings(run: list[Record], rows: Layout) -> int:
    """How many records at the top of a run are names, units or settings, for all their numerals."""
    count = 0
    for place, (cells, following) in enumerate(pairwise(record.cells for record in run)):
        values, words = rows.readings(cells)
        units = sum(bool(_NUMERAL_IN_UNIT.match(cell)) for cell in cells)
        formats = all(map(_FORMAT.fullmatch, cells)) and not all(map(_FORMAT.fullmatch, following))
        dated = words and date_parts(following[0])[0] and date_parts(cells[1 % len(cells)])[0]
        if formats or dated or words + units > values - units:
            count = place + 1
        elif not words or not date_parts(run[-1].cells[0])[0] or place > MOST_HEADINGS:
            break  # but above a series, any line that begins with a word may yet be a setting
    return count


def _names(cells: list[str], rows: Layout, run: Sequence[Record]) -> list[str]:
    """A line's cells as names for the rows' columns, less any mark that introduces them."""
    spaced = rows.delimiter in (SPACE, GAPS, "\t")
    if spaced and len(cells) == rows.fields + 1 and re.fullmatch(r"#+|%|//|\w+:", cells[0]):
        return cells[1:]
    cells = [re.sub(r"^(#+ *|% +|// *)(?=[^\s#])", "", cells[0]), *cells[1:]]
    if (
        len(cells) + 1 == rows.fields == rows.width
        and run
        and all(len(r.cells) == rows.fields for r in run)
    ):  # R leaves its row names unnamed
        keys = [record.cells[0] for record in run]
        counted = _counts_up(run) and rows.delimiter != ","
        if counted or ((rows.forms[0] == "w" or run[0].quoted) and len(set(keys)) == len(keys)):
            return ["", *cells]
    return cells


def _counts_up(run: Sequence[Record]) -> bool:
    return all(record.cells[0] == str(number) for number, record in enumerate(run, 1))


def _fullness(record: Record, rows: Layout, run: list[Record]) -> tuple[float, ...] | None:
    """How well a line names the columns: by few blanks, then by many different words."""
    names = _names(record.cells, rows, run)
    filled = {n for n in names[: rows.width] if n not in NO_VALUE and not RULE.fullmatch(n)}
    if rows.delimiter in (SPACE, GAPS):
        fits = len(names) == rows.fields and (names[0] != "#" or _counts_up(run[:5]))
    else:  # one that is a name short is still the header, and the rows are at fault
        fits = len(names) >= max(rows.width - 1, min(rows.width, 2))
    fits |= (
        len(run) > 2
        and all(len(each.cells) == len(names) != rows.fields for each in run[:2])
        and len(names) > 1
    )
    enough = len(filled) >= min(2, rows.width - (not names[0])) and any(filled)
    blanks = sum(not names[place] for place in rows.valued if 0 < place < len(names))
    labelled = any(n.endswith((":", "=")) for n in names[:2]) and not names[-1].endswith(":")
    if not (fits and enough) or 3 * blanks > 2 * len(rows.valued) or labelled:
        return None
    return -blanks, sum(0.5 if is_value(name) else 1 for name in filled) + (not names[0])


def _header_among(above: list[Record], run: list[Record], rows: Layout) -> Record | None:
    """Of the nearest lines that could name the columns, the fullest, and of those the first."""
    near = [record for record in above if _has_words(record.cells, rows)][-MOST_HEADINGS:]
    fullness = {record.line: _fullness(record, rows, run) for record in near}
    able = [record for record in near if fullness[record.line]]
    able = [r for r in able if not is_marked(r.cells[0], rows.options) or r.cells[0] == "#"] or able
    group, cut = able[-1:], 0
    for upper, lower in reversed(list(pairwise(able))):
        if (
            upper.line + sum(r.height for r in near if upper.line <= r.line < lower.line)
            < lower.line
        ):
            break
        # A pair of words is some setting, as is prose or a value above a full set of names.
        full = (fullness[lower.line] or ())[1] >= rows.width
        prose = rows.delimiter in (SPACE, GAPS) and not is_marked(lower.cells[0], rows.options)
        setting = rows.width <= 2 or (full and (prose or any(map(is_value, upper.cells))))
        units = 2 * sum(bool(_UNITS.fullmatch(cell)) for cell in lower.cells) >= rows.width
        cut = cut or (len(group) if setting and not units else 0)
        group.insert(0, upper)
    if cut and group[0].cells[0]:  # but settings may lie under names that leave the corner blank
        group = group[-cut:]
    excess = {record.line: max(used_in(record.cells) - rows.fields, 0) for record in group}
    return max(group, key=lambda r: (fullness[r.line], not excess[r.line]), default=None)


def _axis(first: Record, below: list[Record], rows: Layout) -> str:
    """Whether a first record's years, dates or even steps are "sure" to be names, or "perhaps"."""

    def kind(cells: list[str]) -> str:
        given = [cells[place] for place in rows.valued[:100] if place < len(cells) and cells[place]]
        if given and all(re.fullmatch(r"(18|19|20)\d\d", c) or date_parts(c)[0] for c in given):
            return "sure" if len(set(given)) == len(given) > 1 else "perhaps"
        numbers = [number for number in map(plain_number, cells[:200]) if number is not None]
        steps = {round(after - before, 9) for before, after in pairwise(numbers)}
        if len(numbers) >= len(given) > 2 and len(steps) == 1 and steps != {0}:
            return "sure" if len(numbers) > 4 else "perhaps"
        return ""

    if not below or not (found := kind(first.cells)):
        return ""
    alike = sum(bool(kind(record.cells)) for record in below[:20])
    return "" if 2 * alike > len(below[:20]) else "perhaps" if alike else found
