"""The layouts that some records show. A table is a run of records with values in them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from bayeslin.data.cells.forms import NO_VALUE, is_value
from bayeslin.data.cells.numbers import clues_in
from bayeslin.data.options import File
from bayeslin.data.tables.blocks import Record
from bayeslin.data.tables.header import MOST_HEADINGS, headed, named, used_in
from bayeslin.data.tables.layout import RULE, Layout, is_exact, is_marked


def layouts_in(
    records: list[Record], ended: bool, delimiter: str, options: File, header: int | None
) -> Iterator[Layout]:
    """The tables among some records, in order. `header` is the first one's line, if it is known."""
    body = [r for r in records if r.line > (header or 0) and not _is_comment(r.cells, options)]
    valued = [any(map(is_value, record.cells)) for record in body] + [False]
    end = top = 0
    while True in valued[end:]:
        first = end = valued.index(True, end)
        first_gap = valued.index(False, first)
        rows = _shaped(body[first:first_gap], delimiter, options)
        while end < len(body) and (valued[end] or _lacks_only_values(body[end].cells, rows)):
            end += 1
        run = body[first:end]
        if end > first_gap:
            rows = _shaped(run, delimiter, options)
        if _is_preamble(rows, run, body[end : end + MOST_HEADINGS]):
            continue
        above = [record for record in records if top < record.line < run[0].line]
        if (layout := headed(rows, above, run, header)).size:
            yield replace(layout, long=end == len(body) and not ended)
            top, header = run[-1].line, None


def text_layout(
    records: list[Record], delimiter: str, options: File, header: int | None
) -> Layout | None:
    """The records as one table of labels, under the first of them that is as wide as most."""
    body = [r for r in records if r.line == header or not _is_comment(r.cells, options)]
    if not body:
        return None
    fields, size = Counter(len(record.cells) for record in body).most_common(1)[0]
    layout = Layout(
        options,
        delimiter,
        header=("",) * fields,
        header_line=None,
        start=body[0].line,
        forms="w" * fields,
        fields=fields,
    )
    for record in body:
        if len(record.cells) == fields if header is None else record.line == header:
            return replace(named(layout, record, record.cells), size=size, long=True)
    return replace(layout, size=size, long=True)


def _is_comment(cells: list[str], options: File) -> bool:
    if RULE.fullmatch(first := cells[0]) and len(cells) == 1:
        return True
    identifier = not options.comment and re.fullmatch(r"#[^\s#]+|# \d+|#{3,}", first)
    return is_marked(first, options) and not identifier


def _lacks_only_values(cells: list[str], rows: Layout) -> bool:
    return len(cells) == rows.fields and not rows.readings(cells)[1]


def _is_preamble(rows: Layout, run: list[Record], following: list[Record]) -> bool:
    """Whether a run is a lone remark, or a few named settings that lead into a table of numbers."""
    lone = len(run) == 1 and not any(map(is_exact, run[0].cells))
    if lone and (following or (rows.fields > 1 and rows.width == 1)):
        return True
    unbroken = (r for gap, r in enumerate(following, 1) if r.line == run[-1].line + gap)
    leads_on = any(is_exact(record.cells[0]) for record in unbroken)
    return leads_on and len(run) <= MOST_HEADINGS and not any(is_value(r.cells[0]) for r in run)


def _shaped(run: Sequence[Record], delimiter: str, options: File) -> Layout:
    """What most records of a run are like, as a table with no header."""
    votes: Counter[int] = Counter()
    for record in run:
        votes[len(record.cells)] += sum(map(is_value, record.cells[:10]))
    fields = max(votes, key=votes.__getitem__)
    rows = [record.cells for record in run if len(record.cells) == fields]
    rows = rows[-max(min(60, 2000 // fields), 4) :]
    clues = clues_in(cell for cells in rows for cell in cells[:100])
    clues[";"] = int(delimiter == ";")
    if len(rows) > 2:
        rows = rows[1:]  # the first may be a header
    columns = [[c for c in cells if c not in NO_VALUE] for cells in zip(*rows, strict=True)]
    for test in (is_exact, is_value):
        forms = "".join(_form(column, len(rows), test) for column in columns)
        if forms.strip("w "):
            break
    used = max(used_in(record.cells[:fields]) for record in run)
    return Layout(
        options,
        delimiter,
        header=("",) * used,
        header_line=None,
        start=run[0].line,
        forms=forms,
        fields=fields,
        clues=clues,
    )


def _form(cells: list[str], rows: int, test: Callable[[str], bool]) -> str:
    if not cells or 2 * sum(map(test, cells)) < len(cells):
        return "w" if 2 * len(cells) >= rows else " "
    return "i" if all(cell.lstrip("# ").isdecimal() for cell in cells) else "v"
