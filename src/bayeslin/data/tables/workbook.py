"""A table in a spreadsheet."""

import datetime
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bayeslin.data.columns import label_of
from bayeslin.data.options import File
from bayeslin.data.tables.delimited import HEAD_LINES
from bayeslin.data.tables.layout import find_layout
from bayeslin.data.tables.records import Record
from bayeslin.data.tables.table import Piece, Table
from bayeslin.errors import InputError, listed, unknown

MAX_CELLS = 50_000_000


@dataclass(frozen=True)
class _Sheet(Piece):
    rows: list[Record]

    def records(self) -> list[Record]:
        return self.rows


class Workbook(Table):
    """The sheet that was asked for, or the only one that has the named columns."""

    def __init__(self, path: Path, where: str, options: File, named: Sequence[str]) -> None:
        options.refuse("a workbook", "encoding", "delimiter")
        sheets = _sheets(path, where, options)
        layouts = {
            name: found
            for name, rows in sheets.items()
            if (found := find_layout(rows[:HEAD_LINES], named))
        }
        if not layouts:
            raise InputError(f"{where} is empty. Export it again.")
        tables = [name for name, layout in layouts.items() if layout.score[0]]
        tables = (
            tables
            or [name for name, layout in layouts.items() if any(layout.valued)]
            or list(layouts)
        )
        if len(tables) > 1:
            raise InputError(
                f"In {where}, the sheets {listed(map(repr, tables))} could each be meant. "
                f'Choose with --sheet "{tables[0]}" (in Python, bayeslin.File(path, sheet=...)).'
            )
        self._sheet = _Sheet(True, sheets[tables[0]])
        super().__init__(f"{where}, sheet {tables[0]!r}", options, layouts[tables[0]], named)

    def pieces(self) -> Iterator[Piece]:
        """The whole sheet."""
        yield self._sheet


def _sheets(path: Path, where: str, options: File) -> dict[str, list[Record]]:
    try:
        import openpyxl
    except ImportError:
        raise InputError(
            "Workbooks need openpyxl. Install bayeslin with the extra [excel]."
        ) from None
    try:
        with warnings.catch_warnings(), path.open("rb") as file:
            warnings.simplefilter("ignore")  # of styles and extensions, which do not matter here
            sheets = {
                sheet.title: sheet
                for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            }
            if options.sheet is not None:
                numbered = {str(number): name for number, name in enumerate(sheets, 1)}
                name = (
                    str(options.sheet)
                    if str(options.sheet) in sheets
                    else numbered.get(str(options.sheet))
                )
                if name is None:
                    raise InputError(unknown("sheet", options.sheet, sheets))
                sheets = {name: sheets[name]}
            return {name: _records(sheet, options.skip, where) for name, sheet in sheets.items()}
    except InputError:
        raise
    except Exception as error:  # noqa: BLE001  (zip, XML and openpyxl each have their own)
        raise InputError(
            f"Cannot read {where} as a workbook ({error}). Save it again as .xlsx or CSV."
        ) from None


def _records(sheet: Any, skip: int, where: str) -> list[Record]:
    sheet.reset_dimensions()  # exports often misstate them
    records, size = [], 0
    for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
        if (size := size + len(values) + 1) > MAX_CELLS:
            raise InputError(f"{where} has a sheet of over {MAX_CELLS:,} cells. Save it as CSV.")
        if line > skip and any(cells := list(map(_text, values))):
            records.append(Record(line, cells))
    filled = [place for record in records for place, cell in enumerate(record.cells) if cell]
    first, last = min(filled, default=0), max(filled, default=0) + 1
    return [Record(line, (cells + [""] * last)[first:last]) for line, cells in records]


def _text(value: Any) -> str:
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, datetime.timedelta):
        value = value / datetime.timedelta(1)
    if isinstance(value, float) and len(label_of(value).partition(".")[2]) == 3:
        return f"{label_of(value)}0"  # a stored number is never 1.234 with a thousands mark
    return "" if value is None else label_of(value).strip()
