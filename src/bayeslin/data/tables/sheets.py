"""The cells of a workbook's sheets, from Excel's formats and from OpenDocument."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any, NamedTuple
from xml.etree import ElementTree

from bayeslin.data.cells.spelling import UNCALCULATED
from bayeslin.data.options import File
from bayeslin.data.tables.page import EPOCH_1900, EPOCH_1904
from bayeslin.errors import InputError, imported, unknown

_NO_RESULT = re.compile(rb'<c r="([A-Z]+)(\d+)"([^>]*)><f\b(?:[^>]*/>|[^<]*</f>)(?:<v>([^<]+))?')


class Sheet(NamedTuple):
    """Cells from A1 on. A merged area is given by its first row and column and its last row."""

    rows: list[list[Any]]
    merged: list[tuple[int, int, int]]
    epoch: int | None = None


def _asked(visible: dict[str, bool], sheet: str | int | None) -> list[str]:
    if sheet is None:
        return [name for name in visible if visible[name]] or list(visible)
    names = {str(number): name for number, name in enumerate(visible, 1)} | {n: n for n in visible}
    if str(sheet) not in names:
        raise InputError(unknown("sheet", sheet, visible))
    return [names[str(sheet)]]


def excel_sheets(data: IO[bytes], options: File) -> Iterator[tuple[str, Sheet]]:
    """The sheet that was asked for, or else those in sight, each with its name."""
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
        yield name, Sheet(rows, merged, epoch)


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
    return EPOCH_1904 if re.search(rb'date1904="(1|true)"', book) else EPOCH_1900


def open_document_sheets(data: IO[bytes], options: File) -> Iterator[tuple[str, Sheet]]:
    """The same for .ods, by odfdo: calamine makes blanks of its errors and omits merged cells."""
    odfdo = imported("odfdo", "OpenDocument files need", "excel")
    document = odfdo.Document(io.BytesIO(data.read()))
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
        yield name, Sheet(rows, merged)
