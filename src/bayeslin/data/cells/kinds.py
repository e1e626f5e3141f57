"""Whether a column of text is numbers, dates or labels: whichever most of its cells are."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from bayeslin.data.buffers import at, distinct
from bayeslin.data.cells.dates import are_seasons, clock_in, date_parts, days_and_times
from bayeslin.data.cells.number_column import TIME, is_unit
from bayeslin.data.cells.numbers import marks_from, plain_numbers, written_number
from bayeslin.data.cells.spelling import Context
from bayeslin.data.columns import LONG_INTEGER, Kind

_DATE_NAME = re.compile(r"(?<![a-z])(date|datum|fecha|yyyymmdd)(?![a-z])", re.IGNORECASE)
_FEW = 12  # levels that a factor such as "<3 cm" or "6-MP" may have
_MOST_KEPT = 1000  # different cells or units, which are enough to judge by


class Tally:
    """Counts of cells by their form: "number", "date", "word", or a number "with more"."""

    def __init__(self, context: Context, batches: Iterable[Any]) -> None:
        self._context, self._forms = context, Counter[str]()
        self._cells: set[str] = set()  # a few different ones that are not bare numbers
        self._numbers: set[float | str] = set()  # and a few that are
        self._units: set[str] = set()
        self._like_dates = 0
        self.has_long_integers = False
        marks = marks_from(Counter(), context.clues)
        for cells in batches:
            values = plain_numbers(cells, context.options.decimal or (marks or ".")[0])
            self._add_numbers(values[~np.isnan(values)])
            text = distinct(days_and_times(at(cells, np.flatnonzero(np.isnan(values))))[0])
            for cell, count in zip(text.levels, np.bincount(text.codes).tolist(), strict=True):
                if not context.is_absent(cell := context.cleaned(cell)):
                    self._forms[self._form(cell)] += count

    def _add_numbers(self, values: Any) -> None:
        self._forms["number"] += len(values)
        if len(values):
            self._numbers |= {values.min(), values.max()}
        self.has_long_integers |= bool((np.abs(values) >= LONG_INTEGER).any())
        compact = values[(values > 19e6) & (values < 21e6)] % 1e4 < 1232  # as 20240131 is
        serial = (values >= 20e3) & (values < 70e3)  # a spreadsheet's days, from 1954 to 2091
        self._like_dates += int(serial.sum() + compact.sum())

    def _form(self, cell: str) -> str:
        is_date = date_parts(cell.rstrip("T_,"), compact=True)[0] is not None
        number = None if is_date else written_number(cell)
        if number and not (number.before or number.after):
            if len(self._numbers) < 2:
                self._numbers.add(cell)
            return "number"
        if len(self._cells) < _MOST_KEPT:
            self._cells.add(cell)
        if is_date:
            return "date"
        unit = TIME if clock_in(cell) else number and number.affixes
        if unit and len(self._units) < _MOST_KEPT:
            self._units.add(unit)
        return "with more" if unit else "word"

    @property
    def is_mixed(self) -> bool:
        """Whether further cells could change the kind, since these are of several forms."""
        return 0 < self._forms["word"] < self._forms.total() or len(self._units) > 1

    @property
    def kind(self) -> Kind | None:
        """The kind, or None if every cell is missing."""
        forms, context = self._forms, self._context
        if not (total := forms.total()):
            return None
        numbered = self._like_dates == total and context.options.dates != "numbers"
        dilutions = len(self._cells) > 1 and all(re.fullmatch(r"1:\d+", c) for c in self._cells)
        if are_seasons(self._cells) or (dilutions and not forms["number"]):
            return "category"
        if 2 * forms["date"] >= total or (numbered and _DATE_NAME.search(context.name)):
            return "date"
        enough = total / 4 if len(self._numbers) > 1 else total / 2
        if forms["number"] >= enough:
            return "number"
        if 2 * (forms["number"] + forms["with more"]) < total or len(self._units) > 6:
            return "category"  # with many endings, identifiers such as 1993ah
        one_unit = len(self._units) == 1 and not forms["word"]
        one_unit = one_unit and is_unit(min(self._units), min(self._cells))
        factor = not forms["number"] and len(self._cells) <= min(_FEW, total / 2)
        return "category" if factor and not one_unit else "number"
