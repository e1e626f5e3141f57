"""A workbook's sheets become pages of text, and so are held to the same rules as any file."""

import csv
import datetime
import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, Any, NamedTuple
from xml.etree import ElementTree

from bayeslin.data.cells.spelling import UNCALCULATED
from bayeslin.data.opening import Unchanged
from bayeslin.data.options import File, flag
from bayeslin.data.tables.choice import has_all
from bayeslin.data.tables.page import Page
from bayeslin.data.tables.table import Table
from bayeslin.errors import InputError, imported, listed, unknown

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_NO_RESULT = re.compile(rb'<c r="([A-Z]+)(\d+)"([^>]*)><f\b(?:[^>]*/>|[^<]*</f>)(?:<v>([^<]+))?')


class _Sheet(NamedTuple):
    """Cells from A1 on. A merged area is given by its first row and column and its last row."""

    rows: list[list[Any]]
    merged: list[tuple[int, int, int]]
    epoch: int | None = None


def open_workbook(file: Unchanged, options: File, named: Sequence[str]) -> Table:
    """The sheet that was asked for, or the only one in sight that has the named columns."""
    options.refuse("a workbook", "encoding", "delimiter", "quote")
    read = _open_document if file.path.suffix.lower() == ".ods" else _excel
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
        text, where = _as_text(sheet, options.decimal or "."), f"{file.where}, sheet {name!r}"
        try:
            tables[name] = Table(
                Page(partial(_opened, text), where, options, sheet.epoch, False), named
            )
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


def _asked(visible: dict[str, bool], sheet: str | int | None) -> list[str]:
    if sheet is None:
        return [name for name in visible if visible[name]] or list(visible)
    names = {str(number): name for number, name in enumerate(visible, 1)} | {n: n for n in visible}
    if str(sheet) not in names:
        raise InputError(unknown("sheet", sheet, visible))
    return [names[str(sheet)]]


def _excel(data: IO[bytes], options: File) -> Iterator[tuple[str, _Sheet]]:
    calamine = imported("python_calamine", "Workbooks need", "excel")
    book = calamine.load_workbook(data)
    visible = {
        each.name: each.visible == calamine.SheetVisibleEnum.Visible
        for each in book.sheets_metadata
        if each.typ == calamine.SheetTypeEnum.WorkSheet
    }
    for name in _asked(visible, options.sheet):
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        merged = [(*first, last[0]) for first, last in sheet.merged_cell_ranges]
        epoch = None
        with suppress(zipfile.BadZipFile, KeyError):  # the binary formats have no such parts
            epoch = _from_xml(zipfile.ZipFile(data), name, rows)
        yield name, _Sheet(rows, merged, epoch)


def _from_xml(archive: zipfile.ZipFile, name: str, rows: list[list[Any]]) -> int:
    """Mark the formulas that were never calculated, which calamine hides; and give the epoch.

    A program that writes formulas leaves their results empty, or else leaves them all 0 and asks
    for the book to be calculated when it is opened.
    """
    book, links = (archive.read(f"xl/{p}") for p in ("workbook.xml", "_rels/workbook.xml.rels"))
    entry = next(
        e for e in ElementTree.fromstring(book).iterfind(".//{*}sheet") if e.get("name") == name
    )
    link = next(e for e in ElementTree.fromstring(links) if e.get("Id") in entry.attrib.values())
    xml = archive.read("xl/" + link.attrib["Target"].removeprefix("/").removeprefix("xl/"))
    formulas = _NO_RESULT.findall(xml) if b"<f" in xml else []
    stale = re.search(rb'fullCalcOnLoad="(1|true)"', book)
    calculated = {letters for letters, _, _, result in formulas if result not in (b"", b"0")}
    for letters, line, kind, result in formulas:
        if (not result and b'"str"' not in kind) or (stale and letters not in calculated):
            column = sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1]))
            rows += [[] for _ in range(int(line) - len(rows))]
            row = rows[int(line) - 1]
            row += [""] * (column - len(row))
            row[column - 1] = UNCALCULATED
    return 24_107 if re.search(rb'date1904="(1|true)"', book) else 25_569


def _open_document(data: IO[bytes], options: File) -> Iterator[tuple[str, _Sheet]]:
    """By odfdo, since calamine makes blanks of this format's errors and omits its merged cells."""
    document = imported("odfdo", "OpenDocument files need", "excel").Document(
        io.BytesIO(data.read())
    )
    tables = {table.name: table for table in document.body.tables}
    visible = {name: document.get_table_displayed(name) for name in tables}
    for name in _asked(visible, options.sheet):
        rows: list[list[Any]] = []
        merged = []
        tables[name].rstrip(aggressive=True)
        for line, row in enumerate(tables[name].traverse()):
            rows.append([])
            for column, cell in enumerate(row.traverse()):
                error = cell.get_attribute("calcext:value-type") == "error"
                value = cell.text_recursive.strip() if error else cell.value
                unknown = value is None and cell.formula and not cell.children
                rows[-1].append(UNCALCULATED if unknown else value)
                if height := cell.get_attribute("table:number-rows-spanned"):
                    merged.append((line, column, line + int(height) - 1))
        yield name, _Sheet(rows, merged)


def _as_text(sheet: _Sheet, decimal: str) -> bytes:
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
    if value is None or isinstance(value, bool | datetime.date | datetime.time):
        return "" if value is None else str(value)
    if hasattr(value, "value"):  # an error, such as #DIV/0!
        return str(value.value)
    whole, _, fraction = repr(float(value)).removesuffix(".0").partition(".")
    # A number is spelt so that it has one reading: 1.2340, since 1.234 could be a thousand more.
    return whole + (decimal + fraction + "0" * (len(fraction) == 3) if fraction else "")
