"""One column of text, read the same way from its first cell to its last."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from bayeslin.data.cells.date_column import Moments
from bayeslin.data.cells.kinds import Tally
from bayeslin.data.cells.label_column import Categories
from bayeslin.data.cells.number_column import Numbers
from bayeslin.data.cells.spelling import Context, Fault, Spelling
from bayeslin.data.columns import Column, Request

_SPELLINGS: dict[Request, type[Spelling]] = {"date": Moments, "category": Categories}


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
        tally = Tally(self._context, [cells])
        if tally.is_mixed:
            tally = Tally(self._context, self._whole())
        return "category" if self._asked == "key" and tally.has_long_integers else tally.kind
