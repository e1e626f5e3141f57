"""A column of numbers, all with the same marks and the same unit."""

import re
from collections import Counter
from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.data.buffers import at, characters, distinct, matching
from bayeslin.data.cells.dates import clock_in
from bayeslin.data.cells.forms import MONTHS, BadCellError
from bayeslin.data.cells.numbers import (
    EITHER,
    Marks,
    clues_in,
    marks_from,
    number_in,
    plain_number,
    plain_numbers,
    written_number,
)
from bayeslin.data.cells.spelling import Context, Fault, Spelling, each_once
from bayeslin.data.columns import SECONDS_A_DAY, Labels
from bayeslin.data.options import flag

_WORDS = {"true": 1.0, "false": 0.0, "inf": np.inf, "infinity": np.inf, "∞": np.inf}
_BARE, TIME = "…", "h:mm"  # the affixes of a bare number, and what stands for a time's
_IN_ACCOUNTS = re.compile(r"([$€£¥]? ?)(?:\((.*\d.*)\)|(\d[\d.,]*)-)")
_UNIT = re.compile(r"h:mm|([$€£¥]|\\x..)?…([^\W\d][^\s()]*|[%‰°$€£¥\\].*)?")


def is_unit(affixes: str, cell: str) -> bool:
    """Whether what stands round a cell's number is a unit, not a month or a class as in 1A."""
    month = len(affixes) > 3 and any(name.startswith(affixes[1:].lower()) for name in MONTHS)
    return _UNIT.fullmatch(affixes) is not None and not (month or re.search(r"\d[A-Z]$", cell))


class Numbers(Spelling):
    """Arrow reads the cells that are bare numbers, and the others are read one by one."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._clues: Counter[str] = Counter()
        self._decimal: str | None = None  # once a cell has been read by it
        self._affixes: str | None = None
        self._markers = [v for v in map(plain_number, map(str, self.options.na)) if v is not None]

    @property
    def marks(self) -> Marks | None:
        """The marks in its numbers, or None while they are in doubt."""
        decimal, thousands = self.options.decimal, self.options.thousands
        if decimal or thousands:
            return Marks(decimal or ("," if thousands == "." else "."), thousands or "")
        marks = marks_from(self._clues, self.context.clues)
        if self._decimal and (marks is None or marks.decimal != self._decimal):
            return Marks(self._decimal)
        return marks

    @property
    def in_doubt(self) -> bool:
        """Whether 1,234 could still be either number."""
        return self.marks is None

    def survey(self, cells: Any) -> tuple[Any, str, Array, Labels]:
        """The cells, the decimal mark that was tried, the values under it, and the other cells."""
        mark, clues = (self.marks or Marks()).decimal, self._clues
        values = plain_numbers(cells, mark if self._affixes in (None, _BARE) else None)
        rest = np.flatnonzero(np.isnan(values))
        if len(rest) < len(cells):
            self._affixes = _BARE
            if not clues[mark] and (characters(cells)[0] == ord(mark)).any():
                bare = at(cells, np.flatnonzero(~np.isnan(values)))
                for some in (bare[:100], bare):
                    if not clues[mark] and (marked := matching(some, f".*[{mark}].*")).any():
                        sure = (marked & ~matching(some, EITHER)).any()
                        clues[mark if sure else mark + "?"] += len(bare)
        text = distinct(at(cells, rest)) if len(rest) else Labels(rest, ())
        clues += clues_in(
            c for c in map(self.context.cleaned, text.levels) if c not in self.options.na
        )
        return cells, mark, values, text

    def read(self, surveyed: tuple[Any, str, Array, Labels], fault: Fault) -> Array:
        """The values, with NaN for any that marks a gap, however many zeros it had."""
        cells, tried, values, text = surveyed
        if (marks := self.marks) is None or marks.decimal != tried:
            values, text = np.full(len(cells), np.nan), distinct(cells)
        if text.levels:
            values, rest = values.copy(), np.flatnonzero(np.isnan(values))
            found = each_once(text, self._value, lambda row, *why: fault(int(rest[row]), *why))
            values[rest] = np.array(found, float)[text.codes]
        if marks and (self._clues[marks.decimal] or self._clues[marks.decimal + "?"]):
            self._decimal = marks.decimal
        return np.where(np.isin(values, self._markers), np.nan, values) if self._markers else values

    def _value(self, cell: str) -> float | None:
        cell = self.context.cleaned(cell)
        if self.context.is_absent(cell) or (self._markers and plain_number(cell) in self._markers):
            return None
        if (word := cell.lower().lstrip("+-")) in _WORDS:
            return -_WORDS[word] if cell[0] == "-" else _WORDS[word]
        if (":" in cell or cell[-1] in "mM") and (clock := clock_in(cell)) and not clock[1]:
            self._hold_to(TIME, cell)
            self.unit = TIME
            self.remarks["unit"] = "holds times, which count in days: 6:00 is 0.25"
            return clock[0] / SECONDS_A_DAY
        if owed := _IN_ACCOUNTS.fullmatch(cell):
            if self.options.negatives is None:
                raise BadCellError(
                    f"which is negative in accounts, but not elsewhere. Say which with "
                    f"{flag('negatives', 'accounts')} or --negatives minus."
                )
            cell = ("-" if self.options.negatives == "accounts" else "") + "".join(owed.groups(""))
        if (unmarked := cell.rstrip("*†‡# ")) != cell:
            self.remarks["footnotes"] = f"has numbers marked with {cell[-1]}, which were used"
        if not (found := written_number(unmarked)) or "\\x" in found.digits:
            raise BadCellError(f"which is not a number. {self.context.remedies(cell)}")
        self._hold_to(found.affixes, cell)
        if unit := found.before + found.after:
            self.unit = unit
            self.remarks["unit"] = f"was read as numbers, without their {unit!r}"
        if (marks := self.marks) is None and clues_in([unmarked]):
            mark = "," if "," in found.digits else "."
            raise BadCellError(
                f'in which "{mark}" could be a decimal mark or a thousands mark. '
                f'Say which with {flag("decimal", mark)} or --thousands "{mark}".'
            )
        if (value := number_in(found.digits, marks or Marks())) is None:
            raise BadCellError(
                "which is not written like the column's other numbers; a spreadsheet may have "
                "damaged it. Export the file again, or if the marks are meant, name them with "
                "--decimal and --thousands."
            )
        return value

    def _hold_to(self, unit: str, cell: str) -> None:
        """Refuse a number unless it has the same unit as all the others, or like them has none."""
        self._affixes = self._affixes or (unit if is_unit(unit, cell) else _BARE)
        if unit == self._affixes:
            return
        like = f"written like the others ({self._affixes})"
        if self._affixes == _BARE:
            like = "a number"
        hint = ""
        if unit.startswith(_BARE) and (ending := unit.removeprefix(_BARE)):
            hint = f"If {ending!r} is only a flag, add {flag('flags', ending)}. "
        raise BadCellError(f"which is not {like}. {hint}{self.context.remedies(cell)}")
