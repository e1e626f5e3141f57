"""Where a table lies among a file's first records, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from bayeslin.data.cells.dates import looks_like_date
from bayeslin.data.cells.numbers import is_decorated, looks_numeric
from bayeslin.data.cells.reader import NO_VALUE, folded, tidy
from bayeslin.data.tables.records import Record

_SAMPLE = 300  # records that are enough to show a table's form
_ERROR_CELL = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_NO_READING = re.compile(
    r"n\.?d\.?|b\.?d\.?l?\.?|lod|loq|err(or)?|fail(ed)?|over(flow|load)?|#.*"
    r"|[-+]?(inf(inity)?|∞)|true|false",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layout:
    """`header` names the columns, or is all empty. The rows begin at line `start`.

    `valued` says which columns hold numbers or dates. `units` are lines under the header that
    were passed over, and `score` is how well all this accounts for the records.
    """

    header: tuple[str, ...]
    header_line: int | None
    start: int
    valued: tuple[bool, ...]
    units: tuple[int, ...]
    score: tuple[bool, float]

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.header)

    def is_comment(self, cells: list[str]) -> bool:
        """Whether a record is a comment, and not a row whose first cell begins with #."""
        if not cells[0].startswith("#") or _ERROR_CELL.fullmatch(cells[0]):
            return False
        if re.fullmatch("#{3,}", cells[0]) and len(cells) == self.width:
            # A spreadsheet shows this for a number that is too wide for its column.
            return not _has_value(cells, self.valued)
        return self.valued[0] or len(cells) != self.width or cells[0][1:2] in ("", " ", "#")


def is_value(cell: str) -> bool:
    """Whether the cell is a number or a date."""
    return looks_numeric(cell) or looks_like_date(cell)


def find_layout(records: Sequence[Record], named: Sequence[str]) -> Layout | None:
    """The table under the header that has the named columns, or else the most regular one."""
    wanted = {folded(name) for name in named}
    found = []
    for place, record in enumerate(records if wanted else ()):
        cells = _uncommented(record.cells)
        if wanted <= set(map(folded, cells)):
            found.append(
                _under(Record(record.line, cells), records[place + 1 : place + _SAMPLE], True)
            )
            if found[-1].score[1] > 0.5 or len(found) > 10:
                break
    return max(found, key=lambda layout: layout.score) if found else _by_form(records)


def _uncommented(cells: list[str]) -> list[str]:
    if not re.match(r"(#+|%|//)(\s|$)|#\w", cells[0]):
        return cells
    first = cells[0].lstrip("#%/ ")
    return [first, *cells[1:]] if first else cells[1:] or cells


def _without_comments(records: Sequence[Record]) -> list[Record]:
    return [record for record in records if not re.match(r"#+(\s|$)", record.cells[0])]


def _valued(records: Sequence[Record], width: int) -> tuple[bool, ...]:
    values, filled = [0] * width, [0] * width
    for record in records:
        for place, cell in enumerate(record.cells[:width]):
            values[place] += is_value(cell)
            filled[place] += cell not in NO_VALUE
    return tuple(0 < count >= total / 2 for count, total in zip(values, filled, strict=True))


def _has_value(cells: list[str], valued: Sequence[bool]) -> bool:
    return any(
        is_value(cell) or is_decorated(cell)
        for cell, able in zip(cells, valued, strict=False)
        if able
    )


def _used(cells: list[str]) -> int:
    """The number of cells up to the last that is filled."""
    return next((len(cells) - back for back, cell in enumerate(reversed(cells)) if cell), 0)


def _under(header: Record, following: Sequence[Record], matched: bool) -> Layout:
    """The table below a header, after any lines of units or rules."""
    body, names = _without_comments(following), list(map(tidy, header.cells))
    if not names[-1]:
        del names[max(1, _used(names), *(_used(record.cells) for record in body)) :]
    width = len(names)
    valued, units = _valued([record for record in body if len(record.cells) >= width], width), []
    for place, record in enumerate(body[: min(3, len(body) - 1)]):
        if not _is_units(record.cells, valued, body[place + 1 :]):
            break
        units.append(record.line)
    rows = body[len(units) :]
    start = units[-1] + 1 if units else header.line + 1
    return Layout(
        tuple(names), header.line, start, valued, tuple(units), (matched, _regularity(rows, width))
    )


def _is_units(cells: list[str], valued: Sequence[bool], below: Sequence[Record]) -> bool:
    """Whether a record has words where the rows have values, and nothing that a row would have."""
    words = [
        cell for cell, able in zip(cells, valued, strict=False) if able and cell not in NO_VALUE
    ]
    if all(re.fullmatch(r"[-=:_ ]*", cell) for cell in cells) and any(
        len(cell) > 2 for cell in cells
    ):
        return True
    for place, cell in enumerate(cells[: len(valued)]):
        if (
            cell not in NO_VALUE
            and not valued[place]
            and any(cell in r.cells[place : place + 1] for r in below)
        ):
            return False
    odd = (
        is_value(w)
        or re.match(r"[<>≤≥~≈]|[-+]?[$€£¥]? ?[.,]?\d(?!/|0\^)", w)
        or _NO_READING.fullmatch(w)
        for w in words
    )
    return bool(words) and not any(odd)


def _regularity(rows: Sequence[Record], width: int) -> float:
    """The share of cells that are in rows of the right width and hold no other delimiter."""
    sound = sum(
        1 if is_value(cell) else 0.3 if re.search(r"[;\t]|\d\s+\S*\d|\d,|,\d", cell) else 0.9
        for record in rows
        if len(record.cells) >= width and not any(record.cells[width:])
        for cell in record.cells[:width]
    )
    return sound / max(len(rows) * width, 1) * (0.6 if width == 1 else 1)


def _by_form(records: Sequence[Record]) -> Layout | None:
    body = _without_comments(records)
    with_values = [record for record in body[-_SAMPLE:] if any(map(is_value, record.cells))]
    if not body:
        return None
    if not with_values:
        return _under(body[0], body[1:_SAMPLE], False)
    width = Counter(len(record.cells) for record in with_values).most_common(1)[0][0]
    valued = _valued([record for record in with_values if len(record.cells) == width], width)
    fits = (p for p, r in enumerate(body) if _has_value(r.cells, valued) and len(r.cells) >= width)
    first = next(fits, 0)
    rows = body[first : first + _SAMPLE]
    used = max(1, *(_used(record.cells[:width]) for record in rows))
    above = []  # the lines of words just above the rows; a header is the fullest, and the first
    for place in range(first - 1, max(first - 4, -1), -1):
        if not used <= len(body[place].cells) <= width + 1:
            break
        above.append(place)
    if above:
        place = max(above, key=lambda p: (len(set(filter(None, body[p].cells))), -p))
        return _under(body[place], body[place + 1 : place + _SAMPLE], False)
    return Layout(
        ("",) * used, None, rows[0].line, valued[:used], (), (False, _regularity(rows, used))
    )
