"""What the readers of numbers, dates and labels share."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin.data.cells.forms import NO_VALUE, BadCellError, tidy
from bayeslin.data.columns import Column, Labels
from bayeslin.data.options import File, flag
from bayeslin.names import quoted

UNCALCULATED = "#UNCALCULATED!"  # stands for a workbook's formula that has no result
# Official statistics mark a withheld figure so. On a line of their own these could be units.
_NO_READING = NO_VALUE | {"[c]", "[u]", "[x]", "[z]"}


@dataclass(frozen=True)
class Context:
    """A column's name and settings, the table's clues to its decimal mark, and its page's epoch."""

    name: str
    options: File
    clues: Counter[str]
    epoch: int | None

    def cleaned(self, cell: str) -> str:
        """A cell without padding or flags."""
        cell = tidy(cell)
        for ending in () if self.is_absent(cell) else self.options.flags:
            cell = cell.removesuffix(ending).rstrip()
        return cell

    def is_absent(self, cell: str, usual: Collection[str] = _NO_READING) -> bool:
        """Whether a cell marks a missing value."""
        return cell in usual or cell in self.options.na

    def remedies(self, cell: str) -> str:
        """What to do about a cell that is not of its column's kind."""
        if "\\x" in cell:
            return f"The file is not UTF-8: name its encoding, as in {flag('encoding', 'cp1252')}."
        if cell.startswith(("<", ">", "≤", "≥")):
            return (
                "It looks censored, which bayeslin cannot model. Give the reading itself if you "
                "have it. To leave such rows out, which biases the fit, add "
                f"{flag('na', cell[:60])}."
            )
        return (
            f"Correct it; or if it means a missing value, add {flag('na', cell[:60])}; "
            f"or if it is a predictor with levels, fit C({quoted(self.name)})."
        )


Fault = Callable[[int, str, BadCellError], None]
"""Is told of a cell that cannot be read, by its row and its text. If it returns, that is a gap."""


class Spelling(ABC):
    """How one column writes its values. `remarks` say what the user should know of that."""

    def __init__(self, context: Context) -> None:
        self.context, self.options = context, context.options
        self.remarks: dict[str, str] = {}
        self.unit = ""  # what has been set aside from every cell

    @abstractmethod
    def survey(self, cells: Any) -> Any:
        """Learn from some Arrow strings, and give what `read` needs of them."""

    @abstractmethod
    def read(self, surveyed: Any, fault: Fault) -> Column:
        """The cells' values."""

    @property
    def in_doubt(self) -> bool:
        """Whether cells further down could change how those so far are read."""
        return False


def each_once(text: Labels, convert: Callable[[str], Any], fault: Fault) -> list[Any]:
    """The value of each different cell, or None."""
    found, rows = [], None
    for code, cell in enumerate(text.levels):
        try:
            if cell == UNCALCULATED:
                raise BadCellError(
                    "a formula that has never been calculated. Open the workbook in a "
                    "spreadsheet, recalculate it and save it."
                )
            found.append(convert(cell))
        except BadCellError as reason:
            rows = np.unique(text.codes, return_index=True)[1] if rows is None else rows
            fault(int(rows[code]), tidy(cell), reason)
            found.append(None)
    return found
