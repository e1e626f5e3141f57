"""Where a table lies and what its rows look like, and so what any one line is."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from bayeslin.arrays import Array
from bayeslin.caching import cached_property
from bayeslin.data.buffers import characters, matching
from bayeslin.data.cells.dates import clock_in, date_parts
from bayeslin.data.cells.forms import NO_VALUE, VALUE, folded, is_value, tidy
from bayeslin.data.cells.numbers import ends_in_digit, looks_numeric
from bayeslin.data.options import File
from bayeslin.data.tables.blocks import SPACED, Block

TOTAL = r"(?:(?:grand|sub|overall)[ -]?)?(?:total[es]?|sum|summe|suma|somme|(?:ins)?gesamt)"
SUMMARY = (
    rf"(?:{TOTAL}|mean|average|avg|mittelwert|moyenne|median|min(?:imum)?|max(?:imum)?|count"
    r"|s\.?d\.?|st(?:d|dev|andard deviation)\.?)(?: ?\(.*\))?:?"
)
RULE = re.compile(r"[-=:_+|` ]*[-=_`]{3}[-=:_+|` ]*")
_STARTS_A_VALUE = np.isin(np.arange(256), list(b"0123456789+-."))


class Role(StrEnum):
    """What a line below the header is. Any but a row is passed over, under this name."""

    ROW = "rows"
    BLANK = "blank"
    COMMENT = "comments"
    HEADER = "the header again"
    WORDS = "words"  # which end the table


@dataclass(frozen=True)
class Layout:
    """A table whose rows begin at line `start`. It depends on the file and its settings alone.

    `header` names the columns, or is all empty. `forms` has a letter for each: v for values, i for
    whole numbers, w for words, and a space for a column that is mostly empty. Most rows have
    `fields` cells. `size` rows were seen to fit, and it is `long` if more follow them. `clues` are
    to its decimal mark. If `doubtful`, its first row could be its header.
    With `row_names`, the header lacked a cell for its first column. The columns at `categories`
    were asked for as labels, so text is at home in them, whatever their other cells look like.
    """

    options: File
    delimiter: str
    header: tuple[str, ...]
    header_line: int | None
    start: int
    forms: str
    fields: int
    size: int = 0
    long: bool = False
    clues: Counter[str] = field(default_factory=Counter)
    doubtful: bool = False
    header_height: int = 1
    row_names: bool = False
    categories: frozenset[int] = frozenset()

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.header)

    @property
    def is_spaced(self) -> bool:
        """Whether spaces part the fields, so that any line of prose has the look of a record."""
        return self.delimiter in SPACED

    @cached_property
    def valued(self) -> list[int]:
        """The columns that hold numbers or dates."""
        return [place for place, form in enumerate(self.forms) if form in "vi"]

    @cached_property
    def telling(self) -> list[int]:
        """The first of those, which are enough to tell what a line is."""
        return self.valued[:100]

    @cached_property
    def least(self) -> int:
        """The fewest fields that a row can have. Labels at its end may be left off."""
        return max(len(self.forms.rstrip(" w") or self.forms), min(self.fields, 2))

    @cached_property
    def names(self) -> list[str]:
        """Each column's name, or c1, c2 and so on where it has none."""
        return [name or f"c{place + 1}" for place, name in enumerate(self.header)]

    @cached_property
    def _index(self) -> dict[tuple[bool, str], list[int]]:
        index: dict[tuple[bool, str], list[int]] = {}
        for place, name in enumerate(self.header):
            for key in {(True, name), (False, folded(name)), (False, folded(name.lstrip("# ")))}:
                index.setdefault(key, []).append(place)
        return index

    def places(self, name: str) -> list[int]:
        """The columns that answer to a name: exactly, else in any case, else as c1, c2, ..."""
        places = self._index.get((True, name)) or self._index.get((False, folded(name)), [])
        if not places and is_positional(name) and int(name[1:]) <= self.width:
            return [int(name[1:]) - 1]
        return places

    def resembles(self, other: "Layout") -> bool:
        """Whether the rows of one could be rows of the other."""
        pairs = zip(self.forms.replace("i", "v"), other.forms.replace("i", "v"), strict=False)
        return self.fields == other.fields and all({a, b} != {"v", "w"} for a, b in pairs)

    def readings(self, cells: Sequence[str]) -> tuple[int, int]:
        """How many cells in the first columns of values are values, and how many are words."""
        given = [p for p in self.telling if p < len(cells) and cells[p] not in NO_VALUE]
        text = [p for p in given if not is_value(cells[p])]
        words = sum(p not in self.categories and cells[p] not in self.options.na for p in text)
        return len(given) - len(text), words

    def role(self, cells: list[str], apart: bool) -> Role:
        """What a record is. It is `apart` if a blank line precedes it, as one does a title."""
        if not any(cells):
            return Role.BLANK
        if self.header_line and self._is_header(cells):
            return Role.HEADER
        values, words = self.readings(cells)
        if self._is_comment(cells, values, words):
            return Role.COMMENT
        title = apart and bool(self.valued) and len(cells) > 1 and not any(cells[1:])
        if values or not (words or title or len(cells) < self.least):
            return Role.ROW
        return Role.WORDS

    def _is_header(self, cells: list[str]) -> bool:
        given = [tidy(cell).lstrip("# ") for cell in cells if cell.strip("# ")]
        return given == [name.lstrip("# ") for name in self.header if name.strip("# ")]

    def _is_comment(self, cells: list[str], values: int, words: int) -> bool:
        if not values and all(RULE.fullmatch(cell) for cell in cells if cell):
            return True
        if not is_marked(cells[0], self.options):
            return False
        whole_row = len(cells) == self.fields and (
            values or not self.valued or (not words and cells[0][-1].isdecimal())
        )
        identifier = {"i": r"# ?\d+", "v": "#{3,}"}.get(self.forms[0], r"#[^\s#].*|# \d+")
        return bool(self.options.comment) or not (whole_row and re.fullmatch(identifier, cells[0]))

    def surely_rows(self, block: Block) -> Array:
        """Which records are plain rows. This is a short cut: `role` would say the same of each."""
        first, plain = block.column(0), ~block.odd & ~block.filled(self.width)
        if self.valued:
            anchor = block.column(self.valued[0])
            data, ends = characters(anchor)
            begins = _STARTS_A_VALUE[data.take(ends[:-1], mode="clip")]
            if not (found := begins & ends_in_digit(anchor)).all():
                found = matching(anchor, VALUE)
            plain &= found
        if self.forms[0] not in "vi" or self.options.comment or is_value(self.header[0]):
            marks = "|".join(map(_literal, ("#", "---", "===", self.options.comment or "#")))
            header = _literal(self.header[0]) if self.header[0] else "#"
            plain &= ~matching(first, rf"(?:{marks}).*|{SUMMARY}|{header}")
        elif (characters(first)[0] == ord("#")).any():
            plain &= ~matching(first, "#.*")
        return plain


def is_exact(cell: str) -> bool:
    """Whether the cell is a number, a date or a time, with nothing attached."""
    return looks_numeric(cell) or date_parts(cell)[0] is not None or clock_in(cell) is not None


def names_a_statistic(cell: str) -> bool:
    """Whether the cell is a label such as Total or Mean."""
    return re.fullmatch(SUMMARY, cell, re.IGNORECASE) is not None


def is_positional(name: str) -> bool:
    """Whether a name is a column's number, as c1 is."""
    return re.fullmatch("c[1-9][0-9]{0,5}", name) is not None


def is_marked(first: str, options: File) -> bool:
    """Whether a line's first cell begins as a comment does."""
    if options.comment:
        return options.comment != "none" and first.startswith(options.comment)
    return first.startswith("#") and not re.fullmatch("#(N/A|[A-Z/0]+[!?])", first)


def _literal(text: str) -> str:
    return "".join(rf"\x{{{ord(character):x}}}" for character in text)
