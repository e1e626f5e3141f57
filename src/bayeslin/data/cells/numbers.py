"""Numbers as people write them."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

_PLAIN = str.maketrans(
    "０１２３４５６７８９．，＋－−–\u00a0\u202f\u2009’dD", "0123456789.,+---   'ee"
)
_ANY = re.compile(
    r"[-+]?(?=[.,]?[0-9])[0-9.,']+( [0-9]{3}([.,][0-9]*)?)*(e[-+]?[0-9]+)?", re.IGNORECASE
)
_DECORATED = re.compile(
    r"[<>≤≥~≈=($€£¥ +-]*[.,]?[0-9][0-9.,' ]*(e[-+]?[0-9]+)?[^0-9]{0,8}", re.IGNORECASE
)
_EITHER = re.compile(r"[-+]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_INFINITE = re.compile(r"[-+]?(inf|infinity|∞)", re.IGNORECASE | re.ASCII)


class Marks(NamedTuple):
    """The decimal mark, and the thousands mark if there is one."""

    decimal: str = "."
    thousands: str = ""


def looks_numeric(cell: str) -> bool:
    """Whether the cell is a number under some marks, or a damaged one."""
    return _ANY.fullmatch(cell.translate(_PLAIN)) is not None


def is_decorated(cell: str) -> bool:
    """Whether the cell is a number with something attached, such as <0.1, (12) or 5 mg."""
    return _DECORATED.fullmatch(cell.translate(_PLAIN)) is not None


@cache
def _pattern(marks: Marks) -> re.Pattern[str]:
    point, gap = re.escape(marks.decimal), f"[ '{marks.thousands}]"
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}({gap}[0-9]{{3}})+)"
    return re.compile(rf"[-+]?({whole}({point}[0-9]*)?|{point}[0-9]+)([eE][-+]?[0-9]+)?")


def number_in(cell: str, marks: Marks) -> float | None:
    """The cell's value, or None if it is not a number under these marks."""
    plain = cell.translate(_PLAIN)
    if _pattern(marks).fullmatch(plain):
        for mark in f" '{marks.thousands}":
            plain = plain.replace(mark, "")
        return float(plain.replace(",", "."))
    return float(plain.replace("∞", "inf")) if _INFINITE.fullmatch(plain) else None


def plain_number(cell: str) -> float | None:
    """The value of a cell with either decimal mark and no thousands mark."""
    return number_in(cell.replace(",", "."), Marks())


def clues_in(cells: Iterable[str]) -> Counter[str]:
    """What cells say of their marks.

    "." and "," are surely decimal marks. ".?" and ",?" could be either kind, as in 1,234. ",."
    and ".," are a thousands mark followed by a decimal mark.
    """
    clues: Counter[str] = Counter()
    for cell in cells:
        if ("." in cell or "," in cell) and looks_numeric(cell):
            marks = [mark for mark in cell if mark in ".,"]
            if either := _EITHER.fullmatch(cell):
                clues[either[1] + "?"] += 1
            elif len(marks) == 1:
                clues[marks[0]] += 1
            elif marks[0] != marks[-1] and number_in(cell, Marks(marks[-1], marks[0])) is not None:
                clues[marks[0] + marks[-1]] += 1
    return clues


def marks_from(own: Counter[str], around: Counter[str]) -> Marks | None:
    """A column's marks, from its own clues or else the whole table's; None if in doubt.

    The table's clue ";" says that semicolons separate its fields, as they do where 1.234 is 1234.
    """
    for clues in (own, around):
        both = max(",.", ".,", key=clues.__getitem__)
        if clues[both]:
            return Marks(both[1], both[0])
        if own["."] or own[","]:
            return Marks(max(".", ",", key=own.__getitem__))
    commas = around[","] > around["."]
    if own[".?" if commas else ",?"] or (own[".?"] and around[";"] and not around["."]):
        return None
    return Marks("," if commas else ".")
