"""One column of text, read the same way from its first cell to its last."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable

import numpy as np

from bayeslin.data.cells.dates import SERIAL_EPOCH, days_in, looks_like_date, orders_in
from bayeslin.data.cells.numbers import (
    Marks,
    clues_in,
    is_decorated,
    looks_numeric,
    marks_from,
    number_in,
    plain_number,
)
from bayeslin.data.columns import Column, Dates, Kind, Labels, label_of
from bayeslin.data.options import File, flag
from bayeslin.errors import InputError
from bayeslin.names import quoted

NO_LABEL = ("", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "NULL", "null", "#N/A", "<NA>", "NaT")
_DASHES = ("-", "--", "---", "–", "—", ".", "..", "?")
NO_VALUE = (*NO_LABEL, *_DASHES, "na", "n.a.", "N.A.", "None", "none", "Null", "missing", "Missing")
_TRUTH = {"true": "True", "false": "False"}


class BadCell(InputError):
    """A cell that cannot be read, and its row within the batch."""

    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.row = row


def tidy(cell: str) -> str:
    """A cell with its accents composed, its white space made plain, and no padding."""
    cell = unicodedata.normalize("NFC", cell).replace("\ufeff", "").strip("\0")
    # Within a cell, a null stands where something was lost: its two sides are not one number.
    return " ".join(cell.replace("\0", "\ufffd").split())


def folded(name: str) -> str:
    """What is left of a name when its case and spacing do not count."""
    return tidy(unicodedata.normalize("NFKC", name)).casefold()


class ColumnReader:
    """Learns a column's kind and spelling from cells, and then converts them.

    `around` holds the whole table's clues to its decimal mark.
    """

    def __init__(
        self, name: str, kind: Kind | None, options: File, around: Counter[str] | None = None
    ) -> None:
        self.name, self.kind, self.options = name, kind, options
        self._around = Counter() if around is None else around
        self._clues: Counter[str] = Counter()
        self._orders: dict[str, str] = {}
        self._marks: Marks | None = None
        self._labels: dict[str, str] = {}
        markers = (plain_number(str(marker)) for marker in options.na)
        self._markers = [value for value in markers if value is not None]

    def survey(self, text: Labels) -> None:
        """Learn from some cells."""
        times = np.bincount(text.codes + 1, minlength=len(text.levels) + 1)[1:].tolist()
        cells: Counter[str] = Counter()
        for cell, count in zip(map(tidy, text.levels), times, strict=True):
            if count and not self._absent(cell, NO_VALUE):
                cells[cell] += count
        if self.kind is None and cells:
            self.kind = self._kind_of(cells)
        if self.kind == "date":
            for order, cell in orders_in(cells).items():
                self._orders.setdefault(order, cell)
        elif self._marks is None:
            self._clues += clues_in(cells)
            if self._clues:
                self._marks = self.marks

    def _kind_of(self, cells: dict[str, int]) -> Kind:
        total = sum(cells.values())
        if 2 * sum(n for cell, n in cells.items() if looks_like_date(cell)) >= total:
            return "date"
        numbers = {cell: n for cell, n in cells.items() if looks_numeric(cell)}
        if len(numbers) == len(cells) and re.search(
            r"\b(date|datum|fecha)\b", self.name.replace("_", " "), re.IGNORECASE
        ):
            serial = all(re.fullmatch(r"[2-6][0-9]{4}([.,][0-9]*)?", cell) for cell in cells)
            if self.options.dates != "numbers" and (
                serial or all(days_in(cell, True) for cell in cells)
            ):
                return "date"
        decorated = sum(n for cell, n in cells.items() if cell in numbers or is_decorated(cell))
        if len({cell.lstrip("0123456789") for cell in cells if cell.isalnum()}) > max(
            6, len(numbers)
        ):
            return "category"  # identifiers such as 1993ah, and not numbers with a unit
        mixed = len(numbers) > 1 and 4 * sum(numbers.values()) >= total
        return "number" if 2 * decorated >= total or mixed else "category"

    @property
    def marks(self) -> Marks | None:
        """The marks in its numbers, or None while they are in doubt."""
        decimal, thousands = self.options.decimal, self.options.thousands
        if decimal or thousands:
            return Marks(decimal or ("," if thousands == "." else "."), thousands or "")
        return self._marks or marks_from(self._clues, self._around)

    @property
    def day_first(self) -> bool | None:
        """Whether the day comes before the month, or None while that is in doubt."""
        if self.options.dates in ("day-first", "month-first"):
            return self.options.dates == "day-first"
        shown = [order for order in self._orders if order != "either"]
        return shown[0] == "day-first" if shown else None if self._orders else True

    @property
    def in_doubt(self) -> bool:
        """Whether more cells must be seen before any can be read."""
        if self.kind == "date":
            return self.day_first is None
        return self.kind is None or (self.kind == "number" and self.marks is None)

    def _absent(self, cell: str, usual: tuple[str, ...]) -> bool:
        return cell in usual or cell in self.options.na

    def read(self, text: Labels, place: Callable[[int], str]) -> Column:
        """The cells as the column's kind. The first that does not fit is an error."""
        convert = {"category": self._label, "date": self._days}.get(self.kind or "", self._number)
        values, faults = [], {}
        for code, cell in enumerate(map(tidy, text.levels)):
            try:
                absent = self._absent(cell, NO_LABEL if self.kind == "category" else NO_VALUE)
                values.append(None if absent else convert(cell))
            except BadCell as fault:
                values.append(None)
                faults[code] = f"{cell[:60]!r}, {fault}"
        if faults and (bad := np.isin(text.codes, list(faults))).any():
            row = int(bad.argmax())
            raise BadCell(f"In {place(row)}, {self.name!r} is {faults[text.codes[row]]}", row)
        if self.kind == "category":
            levels = tuple(dict.fromkeys(str(value) for value in values if value is not None))
            return Labels(Labels(text.codes, tuple(values)).coded_as(levels), levels)  # type: ignore[arg-type]
        numbers = np.array([*values, None], float)[text.codes]
        return Dates(numbers) if self.kind == "date" else self.without_markers(numbers)

    def without_markers(self, numbers: Column) -> Column:
        """Numbers with NaN for those that mark a missing value, however many zeros they had."""
        markers = self._markers
        return np.where(np.isin(numbers, markers), np.nan, numbers) if markers else numbers

    def _number(self, cell: str) -> float:
        if (marks := self.marks) is None and clues_in([cell]):
            if plain_number(cell) in self._markers:
                return np.nan
            mark = "," if "," in cell else "."
            raise BadCell(
                f'in which "{mark}" could be a decimal mark or a thousands mark. '
                f'Say which with {flag("decimal", mark)} or --thousands "{mark}".'
            )
        if (value := number_in(cell, marks or Marks())) is not None:
            return value
        if cell.lower() in _TRUTH:
            return float(cell.lower() == "true")
        if looks_numeric(cell):
            raise BadCell(
                "which is not written like the column's other numbers; a spreadsheet may have "
                "damaged it. Export the file again, or if the marks are meant, name them with "
                "--decimal and --thousands."
            )
        raise BadCell(
            "which is not a number. Correct it; or if it means a missing value, add "
            f"{flag('na', cell[:60])}; "
            f"or if the column is a category, write C({quoted(self.name)})."
        )

    def _days(self, cell: str) -> float:
        if self.day_first is None and orders_in([cell]):
            raise BadCell(
                "in which the day could come first or the month could. "
                f"Say which with {flag('dates', 'day-first')} or --dates month-first."
            )
        if (days := days_in(cell, self.day_first is not False)) is not None:
            return days
        if not looks_like_date(cell) and (number := plain_number(cell)) is not None:
            if self.options.dates == "serial":
                return number - SERIAL_EPOCH
            raise BadCell(
                "which could be a spreadsheet's count of days. If so, add "
                f"{flag('dates', 'serial')}; "
                "if the column holds plain numbers, --dates numbers."
            )
        order = f" with the {'day' if self.day_first else 'month'} first" * bool(self._orders)
        raise BadCell(
            f"which is not a date{order}. Write it like 2024-01-31 14:30; or if it means a missing "
            f"value, add {flag('na', cell[:60])}; or if the column is a category, write "
            f"C({quoted(self.name)})."
        )

    def _label(self, cell: str) -> str:
        number = (
            number_in(cell, self.marks or Marks())
            if len(cell) < 16 and re.fullmatch(r"-?(0|[1-9][0-9]*)[.,][0-9]*", cell)
            else None
        )
        label = _TRUTH.get(cell.lower(), cell) if number is None else label_of(number)
        if self.options.labels == "keep":
            return label
        key = folded(label).strip(".#") or label
        if self.options.labels == "fold":
            return key
        if (first := self._labels.setdefault(key, label)) != label:
            raise BadCell(
                f"which differs only in case or punctuation from {first!r} before it. Correct it, "
                f"or add {flag('labels', 'fold')} to merge such labels, or --labels keep to keep "
                "them apart."
            )
        return label
