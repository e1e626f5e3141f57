"""A column of labels, no two of which differ by a mere slip."""

import re
from typing import Any

from bayeslin.data.buffers import distinct
from bayeslin.data.cells.forms import NO_LABEL, BadCellError, folded, tidy
from bayeslin.data.cells.numbers import EITHER, plain_number
from bayeslin.data.cells.spelling import Context, Fault, Spelling, each_once
from bayeslin.data.columns import Labels, label_of
from bayeslin.data.options import flag


class Categories(Spelling):
    """A number is the level that it would be in memory: 2.0 is 2, and 2,5 is 2.5."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._spellings: dict[str, str] = {}
        shown = context.clues[","] + context.clues[".,"]
        self._decimal_comma = self.options.decimal == "," if self.options.decimal else bool(shown)

    def survey(self, cells: Any) -> Labels:
        """The different cells."""
        return distinct(cells)

    def read(self, surveyed: Labels, fault: Fault) -> Labels:
        """The labels."""
        found = tuple(each_once(surveyed, self._label, fault))
        levels = tuple(dict.fromkeys(label for label in found if label is not None))
        return Labels(Labels(surveyed.codes, found).coded_as(levels), levels)

    def _label(self, cell: str) -> str | None:
        if self.context.is_absent(cell := tidy(cell), NO_LABEL):
            return None
        label = spelling = cell.capitalize() if cell.lower() in ("true", "false") else cell
        thousands = "," in cell and not self._decimal_comma and re.fullmatch(EITHER, cell)
        if len(cell) < 16 and not thousands and re.fullmatch(r"-?(0|[1-9][0-9]*)[.,][0-9]*", cell):
            label = label_of(number := plain_number(cell) or 0.0)
            spelling = cell.replace(",", ".") if number % 1 else label  # 1.1 may not be 1.10
        if self.options.labels == "keep":
            return spelling
        key = folded(label).strip(".#") or label
        if self.options.labels == "fold":
            return key
        if (first := self._spellings.setdefault(key, spelling)) != spelling:
            raise BadCellError(
                f"which differs only in case, punctuation or zeros from {first!r} before it. "
                f"Correct it, or add {flag('labels', 'fold')} to merge such labels, or "
                "--labels keep to keep them apart."
            )
        return label
