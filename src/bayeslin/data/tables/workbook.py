"""A workbook's sheets become pages of text, and so are held to the same rules as any file."""

import csv
import datetime
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from bayeslin.data.opening import Unchanged
from bayeslin.data.options import File, flag
from bayeslin.data.tables.choice import has_all
from bayeslin.data.tables.page import Page
from bayeslin.data.tables.sheets import Sheet, excel_sheets, open_document_sheets
from bayeslin.data.tables.table import Table
from bayeslin.errors import InputError, listed

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def open_workbook(file: Unchanged, options: File, named: Sequence[str]) -> Table:
    """The sheet that was asked for, or the only one in sight that has the named columns."""
    options.refuse("a workbook", "encoding", "delimiter", "quote")
    read = open_document_sheets if file.path.suffix.lower() == ".ods" else excel_sheets
    with file.open() as data:
        try:
            sheets = dict(read(data, options))
        except InputError:
            raise
        except Exception as error:  # noqa: BLE001  (zip, XML and each library have their own)
            raise InputError(
                f"Cannot read {file.where} as a workbook ({error}). Save it again, or as CSV."
            ) from None
    tables, failure = {}, InputError(f"{file.where} is empty. Export it again.")
    for name, sheet in sheets.items():
        text = _as_text(sheet, options.decimal or ".")
        where = f"{file.where}, sheet {name!r}"
        page = Page(partial(_opened, text), where, options, epoch=sheet.epoch, is_text=False)
        try:
            tables[name] = Table(page, named)
        except InputError as error:
            failure = error if text.strip() else failure
    names = [name for name, table in tables.items() if has_all(table.layout, named)]
    names = names or [name for name, table in tables.items() if table.layout.valued] or list(tables)
    if len(names) > 1:
        raise InputError(
            f"In {file.where}, the sheets {listed(map(repr, names))} could each be meant. "
            f"Choose with {flag('sheet', names[0])}."
        )
    if not names:
        raise failure
    return tables[names[0]]


@contextmanager
def _opened(text: bytes) -> Iterator[Any]:
    yield (file := io.BytesIO(text)), lambda: file.tell() / max(len(text), 1)


def _as_text(sheet: Sheet, decimal: str) -> bytes:
    """A line for each row, from the first column that has anything. Merged cells fill downwards."""
    rows = [[_cell(value, decimal) for value in row] for row in sheet.rows]
    width = max(map(len, rows), default=0)
    rows = [row + [""] * (width - len(row)) for row in rows]
    for top, column, bottom in sheet.merged:
        for row in rows[top + 1 : bottom + 1] if column < width else ():
            row[column] = rows[top][column]
    filled = [place for place, column in enumerate(zip(*rows, strict=True)) if any(column)] or [0]
    text = io.StringIO()
    lines = (row[filled[0] : filled[-1] + 1] if any(row) else [] for row in rows)
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(lines)
    return text.getvalue().encode(errors="backslashreplace")


def _cell(value: Any, decimal: str) -> str:
    if isinstance(value, str):
        return " ".join(value.split())
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        text = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}".rstrip("0").rstrip(".")
        return f"-{text}" if value.days < 0 else text
    if value is None:
        return ""
    if isinstance(value, bool | datetime.date | datetime.time):
        return str(value)
    if hasattr(value, "value"):  # an error, such as #DIV/0!
        return str(value.value)
    whole, _, fraction = repr(float(value)).removesuffix(".0").partition(".")
    # A number is spelt so that it has one reading: 1.2340, since 1.234 could be a thousand more.
    if len(fraction) == 3:
        fraction += "0"
    return whole + decimal + fraction if fraction else whole
