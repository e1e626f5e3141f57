"""One column of text, read the same way from its first cell to its last."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from bayeslin.data.buffers import at, distinct
from bayeslin.data.cells.date_column import Moments
from bayeslin.data.cells.dates import clock_in, date_parts, days_and_times
from bayeslin.data.cells.label_column import Categories
from bayeslin.data.cells.number_column import Numbers
from bayeslin.data.cells.numbers import marks_from, plain_numbers, written_number
from bayeslin.data.cells.spelling import Context, Fault, Spelling
from bayeslin.data.columns import Column, Request

_SPELLINGS: dict[Request, type[Spelling]] = {"date": Moments, "category": Categories}
_DATE_NAME = re.compile(r"(?<![a-z])(date|datum|fecha|yyyymmdd)(?![a-z])", re.IGNORECASE)


class ColumnReader:
    """Cells come as Arrow strings. `whole` gives all of them, should the first leave any doubt."""

    def __init__(self, context: Context, kind: Request, whole: Callable[[], Iterable[Any]]) -> None:
        self._context, self._asked, self._whole = context, kind, whole
        self._surveyed = False
        self.spelling: Spelling | None = None

    def read(self, cells: Any, fault: Fault) -> Column:
        """The next cells, as the kind that was asked for or else the kind that most of them are."""
        if self.spelling is None:
            if (kind := self._kind(cells)) is None:
                return np.full(len(cells), np.nan)
            self.spelling = _SPELLINGS.get(kind, Numbers)(self._context)
        surveyed = self.spelling.survey(cells)
        if self.spelling.in_doubt and not self._surveyed:
            self._surveyed = True
            for each in self._whole():
                self.spelling.survey(each)
        return self.spelling.read(surveyed, fault)

    def _kind(self, cells: Any) -> Request:
        if self._asked not in (None, "key"):
            return self._asked
        forms = self._forms(cells)
        if 0 < forms["word"] < forms["all"]:
            forms = sum(map(self._forms, self._whole()), Counter())
        if not (total := forms["all"]):
            return None
        numbered = forms["like a date"] == total and self._context.options.dates != "numbers"
        if 2 * forms["date"] >= total or (numbered and _DATE_NAME.search(self._context.name)):
            return "date"
        if self._asked == "key" and forms["long"]:
            return "category"
        if forms["endings"] > 6 and 2 * forms["number"] < total:
            return "category"  # identifiers such as 1993ah, and not numbers with a unit
        mixed = forms["different"] > 1 and 4 * forms["number"] >= total
        return (
            "number" if mixed or 2 * (forms["number"] + forms["with more"]) >= total else "category"
        )

    def _forms(self, cells: Any) -> Counter[str]:
        """How many cells are of each form."""
        context = self._context
        marks = marks_from(Counter(), context.clues)
        values = plain_numbers(cells, context.options.decimal or (marks.decimal if marks else "."))
        bare = values[~np.isnan(values)]
        serial, compact = (bare >= 20e3) & (bare < 70e3), bare[(bare > 19e6) & (bare < 21e6)]
        forms = Counter({"all": len(bare), "number": len(bare)})
        forms["different"] = len(bare) and 1 + bool(bare.min() < bare.max())
        forms["like a date"] = int(serial.sum() + (compact % 1e4 < 1232).sum())
        forms["long"] = int((np.abs(bare) >= 2**53).sum())
        text, endings = (
            distinct(days_and_times(at(cells, np.flatnonzero(np.isnan(values))))[0]),
            set(),
        )
        for cell, count in zip(text.levels, np.bincount(text.codes).tolist(), strict=True):
            if context.is_absent(cell := context.cleaned(cell)):
                continue
            number = written_number(cell)
            if date_parts(cell.rstrip("T_,"), compact=True)[0]:
                form = "date"
            elif number and not (number.before or number.after):
                form = "number"
            else:
                form = "with more" if number or clock_in(cell) else "word"
            forms.update({"all": count, form: count, "different": form == "number"})
            endings |= {cell.lstrip("0123456789")} if cell.isalnum() else set()
        forms["endings"] = len(endings)
        return forms
