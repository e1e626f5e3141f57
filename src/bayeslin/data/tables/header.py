"""Which line names the columns of a run of rows, and where the rows begin below it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, takewhile

from bayeslin.data.cells.dates import date_parts
from bayeslin.data.cells.forms import NO_VALUE, tidy
from bayeslin.data.cells.numbers import plain_number
from bayeslin.data.tables.blocks import Record
from bayeslin.data.tables.layout import RULE, Layout, is_exact, is_marked

MOST_HEADINGS = 12  # lines from the header down to the rows
_UNITS = re.compile(
    r"[\[(].*|.*[/%°^].*|[nuµmk]?(s|sec|m|g|V|A|N|Hz)|K|C|(?i:[ymdhs]{2,4}[-:/].*|\\xb0.*|seconds?|volts?|deg.*)"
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
    if len(run) > 2 and header is None and _is_wider_table(above, run[0], rows):
        above, run = [], run[1:]
    whole = [r for r in run if len(r.cells) == rows.fields and not rows.readings(r.cells)[1]] or run
    found = next((record for record in above if record.line == header), None)
    doubtful = False
    if header is None and rows.options.header != 0:
        found = _header_among(above, run, rows)
        if found is None or not all(_names(found.cells, rows, run)[1 : rows.width]):
            numbered, doubtful = _header_of_numbers(run, whole, rows)
            found = numbered or found
    if found is None:  # then whatever comes before the first whole row is a preamble
        start = (above or run)[0] if rows.options.header == 0 and rows.options.skip else whole[0]
        layout = replace(rows, start=start.line, doubtful=doubtful)
    else:
        run = [record for record in run if record.line > found.line]
        below = [r for r in above if r.line > found.line and _has_words(r.cells, rows)]
        units = takewhile(lambda record: not _has_label(record, run, rows), below)
        last = [found, *units, *run[: _headings(run, rows)]][-1]
        layout = named(rows, found, _names(found.cells, rows, run))
        layout = replace(layout, start=last.line + last.height)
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
        row_names=len(cells) > len(header.cells),
    )


def _is_wider_table(above: list[Record], first: Record, rows: Layout) -> bool:
    """Whether a run's first record and the line above are facts of their own, and not its top."""
    wider = bool(above) and used_in(above[-1].cells) == used_in(first.cells) > rows.fields
    if not (wider and rows.width == rows.fields > 1):
        return False
    return not all(is_exact(first.cells[p]) or first.cells[p] in NO_VALUE for p in rows.telling)


def _has_words(cells: list[str], rows: Layout) -> bool:
    """Whether a record above the first value is other than a row with missing values."""
    return any(rows.readings(cells)) or len(cells) < rows.least


def _has_label(record: Record, run: list[Record], rows: Layout) -> bool:
    """Whether a record has one of the rows' labels, or a name and one word; and so is no units."""
    if len(rows.valued) == 1 and rows.forms[0] == "w" and record.cells[0]:
        return len(record.cells) > 1 and not any(map(_UNITS.fullmatch, record.cells))
    places = [
        p for p, cell in enumerate(record.cells[: rows.width]) if rows.forms[p] == "w" and cell
    ]
    return any(r.cells[p : p + 1] == record.cells[p : p + 1] for p in places for r in run)


def _headings(run: list[Record], rows: Layout) -> int:
    """How many records at the top of a run are names, units or settings, for all their numerals."""
    count = 0
    series = bool(run and date_parts(run[-1].cells[0])[0])
    for place, (cells, following) in enumerate(pairwise(record.cells for record in run)):
        values, words = rows.readings(cells)
        units = sum(bool(_NUMERAL_IN_UNIT.match(cell)) for cell in cells)
        exact = any(is_exact(cells[p]) for p in rows.telling if p < len(cells))
        formats = all(map(_FORMAT.fullmatch, cells)) and not all(map(_FORMAT.fullmatch, following))
        dated = series and words and len(cells) > 1 and date_parts(cells[1])[0]  # Updated, 1 May
        if formats or dated or (words + units > values - units and not exact):
            count = place + 1
        elif not (series and words) or place > MOST_HEADINGS:
            break  # but above a series, any line that begins with a word may yet be a setting
    return count


def _names(cells: list[str], rows: Layout, run: Sequence[Record]) -> list[str]:
    """A line's cells as names for the rows' columns, less any mark that introduces them."""
    spaced = rows.is_spaced or rows.delimiter == "\t"
    if spaced and len(cells) == rows.fields + 1 and re.fullmatch(r"#+|%|//|\w+:", cells[0]):
        return cells[1:]
    cells = [re.sub(r"^(#+ *|% +|// *)(?=[^\s#])", "", cells[0]), *cells[1:]]
    return ["", *cells] if len(cells) + 1 == rows.width and _has_row_names(run, rows) else cells


def _has_row_names(run: Sequence[Record], rows: Layout) -> bool:
    """Whether the first column is like those that R leaves unnamed."""
    if {len(record.cells) for record in run} != {rows.width}:
        return False
    different = len({record.cells[0] for record in run}) == len(run)
    # With commas, 1,20,5 may be 1 and 20.5; and R leaves no cell empty, as lining up by tabs does.
    counted = _counts_up(run) and rows.delimiter != "," and all(run[0].cells)
    return counted or (different and (rows.forms[0] == "w" or run[0].quoted))


def _counts_up(run: Sequence[Record]) -> bool:
    return all(record.cells[0] == str(number) for number, record in enumerate(run, 1))


def _fullness(record: Record, rows: Layout, run: list[Record]) -> tuple[float, ...] | None:
    """How well a line names the columns: by few blanks, then by many different words."""
    names = _names(record.cells, rows, run)
    filled = {n for n in names[: rows.width] if n not in NO_VALUE and not RULE.fullmatch(n)}
    if rows.is_spaced:
        fits = len(names) == rows.fields and (names[0] != "#" or _counts_up(run[:5]))
    else:  # one that is a name short is still the header, and the rows are at fault
        fits = len(names) >= max(rows.width - 1, min(rows.width, 2))
    if len(run) > 2 and len(names) not in (1, rows.fields):  # or later rows have another width
        fits |= len(run[0].cells) == len(run[1].cells) == len(names)
    enough = len(filled) >= min(2, rows.width - (not names[0])) and any(filled)
    blanks = sum(not names[place] for place in rows.valued if 0 < place < len(names))
    labelled = any(n.endswith((":", "=")) for n in names[:2]) and not names[-1].endswith(":")
    labelled |= any(name.startswith("=") for name in names)
    if not (fits and enough) or 3 * blanks > 2 * len(rows.valued) or labelled:
        return None
    corner = 0 if names[0] else 1  # a blank above the row names is as good as a name
    return -blanks, sum(map(_worth_as_name, filled)) + corner


def _worth_as_name(cell: str) -> float:
    if is_exact(cell):
        return 0.5
    return 0.75 if _UNITS.fullmatch(cell) else 1


def _header_among(above: list[Record], run: list[Record], rows: Layout) -> Record | None:
    """Of the nearest lines that could name the columns, the fullest, and of those the first."""
    near = [record for record in above if _has_words(record.cells, rows)][-MOST_HEADINGS:]
    fullness = {record.line: _fullness(record, rows, run) for record in near}
    able = [record for record in near if fullness[record.line]]
    if near and len(near[-1].cells) == 1 < rows.fields:  # as XYDATA ends a list of settings
        last = max((r.line for r in near if any(map(is_exact, r.cells))), default=0)
        able = [record for record in able if record.line > last]
    able = [r for r in able if not is_marked(r.cells[0], rows.options) or r.cells[0] == "#"] or able
    group, cut = able[-1:], 0
    for upper, lower in reversed(list(pairwise(able))):
        filled = sum(record.height for record in near if upper.line <= record.line < lower.line)
        if upper.line + filled < lower.line:  # a blank line parts them
            break
        # A pair of words is some setting, as is prose or a value above a full set of names.
        full = (fullness[lower.line] or ())[1] >= 0.9 * rows.width
        prose = rows.is_spaced and not is_marked(lower.cells[0], rows.options)
        setting = rows.width <= 2 or (full and (prose or any(map(is_exact, upper.cells))))
        units = 2 * sum(bool(_UNITS.fullmatch(cell)) for cell in lower.cells) >= rows.width
        cut = cut or (len(group) if setting and not units else 0)
        group.insert(0, upper)
    # But settings may lie under names that leave the corner blank; and among labelled rows, a
    # second line such as Al,absent may be a row.
    labelled = rows.forms[0] == "w" and len(group) == 2 and group[0].line == 1
    if cut and group[0].cells[0] and not labelled:
        group = group[-cut:]
    return max(
        group, key=lambda r: (fullness[r.line], used_in(r.cells) <= rows.fields), default=None
    )


def _header_of_numbers(
    run: list[Record], whole: list[Record], rows: Layout
) -> tuple[Record | None, bool]:
    """The record of a run that names its columns, if any; and whether a first row might."""
    half = len(rows.telling) / 2
    first = next((record for record in whole if rows.readings(record.cells)[0] >= half), whole[0])
    below = [record for record in run if record.line > first.line][:20]
    alike = sum(bool(_steps(record.cells, rows)) for record in below)
    steps = _steps(first.cells, rows) if below and 2 * alike <= len(below) else 0
    if steps > 1 and not alike:
        return first, False
    mixed = [record for record in run if record.line < whole[0].line][-1:]  # as in: nm, 1, 2, 3
    return _header_among(mixed, whole, rows), steps > 0


def _steps(cells: list[str], rows: Layout) -> int:
    """Whether a record's values are years, dates or even steps: 2 if plainly, and 1 if just."""
    given = [cells[place] for place in rows.telling if place < len(cells) and cells[place]]
    if given and all(re.fullmatch(r"(18|19|20)\d\d", c) or date_parts(c)[0] for c in given):
        return 2 if len(set(given)) == len(given) > 1 else 1
    numbers = [number for number in map(plain_number, cells[:200]) if number is not None]
    steps = {round(after - before, 9) for before, after in pairwise(numbers)}
    if len(numbers) >= len(given) > 2 and len(steps) == 1 and steps != {0}:
        return 2 if len(numbers) > 4 else 1
    return 0
