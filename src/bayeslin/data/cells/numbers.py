"""Numbers as people write them."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from bayeslin.arrays import Array
from bayeslin.data.buffers import as_numpy, at, characters, matching, strings

EITHER = r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"  # its mark could be a decimal or a thousands mark

_PLAIN = str.maketrans("０１２３４５６７８９．，＋－−–\u00a0\u202f\u2009’", "0123456789.,+---   '")
_BYTE = r"\\x[0-9a-f]{2}"  # one that is not UTF-8
_NUMBER = re.compile(
    rf"(?P<before>(?:[<>≤≥~≈=($€£¥ +-]|{_BYTE})*?)"
    rf"(?P<digits>[-+]?(?:[0-9]|[.,](?=[0-9]))(?:[0-9.,']|(?: |{_BYTE})(?=[0-9]{{3}}))*"
    rf"(?:[ed][-+]?[0-9]+)?) ?(?P<after>(?:{_BYTE}|[^0-9]){{0,8}})",
    re.IGNORECASE,
)
_SWAPPED = bytes.maketrans(b".,", b",.")


class Marks(NamedTuple):
    """The decimal mark, and the thousands mark if there is one."""

    decimal: str = "."
    thousands: str = ""


class Written(NamedTuple):
    """A number's digits and marks, and what stands before and after them, as in <0.1 or 5 mg."""

    digits: str
    before: str
    after: str

    @property
    def affixes(self) -> str:
        """What stands round the digits, as in $… or …mg."""
        return f"{self.before}…{self.after}"


def written_number(cell: str) -> Written | None:
    """The parts of a cell that is a number under some marks, or a damaged one."""
    if len(cell) > 400 or not (found := _NUMBER.fullmatch(cell.translate(_PLAIN))):
        return None
    digits, before, after = found["digits"], found["before"].strip(), found["after"]
    if digits[0] not in "+-" and len(before) > 1 and before[0] in "+-":  # -$5
        digits, before = before[0] + digits, before[1:]
    return Written(digits, before, after)


def looks_numeric(cell: str) -> bool:
    """Whether the cell is a number under some marks, with nothing attached."""
    return (found := written_number(cell)) is not None and not found.before and not found.after


@cache
def _pattern(marks: Marks) -> re.Pattern[str]:
    point, gap = re.escape(marks.decimal), f"[ '{marks.thousands}]"
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}({gap}[0-9]{{2,3}})*{gap}[0-9]{{3}})"
    return re.compile(rf"[-+]?({whole}({point}[0-9]*)?|{point}[0-9]+)([eEdD][-+]?[0-9]+)?")


def number_in(digits: str, marks: Marks) -> float | None:
    """The value, or None if this is not a number under these marks."""
    if not _pattern(marks).fullmatch(digits):
        return None
    for mark in f" '{marks.thousands}":
        digits = digits.replace(mark, "")
    return float(digits.replace(",", ".").lower().replace("d", "e"))


def plain_number(cell: str) -> float | None:
    """The value of a cell with either decimal mark and no thousands mark."""
    return number_in(cell.translate(_PLAIN).replace(",", "."), Marks())


def ends_in_digit(cells: Any) -> Array:
    """Which of an Arrow array's strings end in a digit."""
    data, ends = characters(cells)
    return (data[ends[1:] - 1] - np.uint8(ord("0")) < 10) & (ends[1:] > ends[:-1])


def plain_numbers(cells: Any, decimal: str | None) -> Array:
    """The values of the Arrow strings that are bare numbers with this mark, and NaN elsewhere."""
    import pyarrow as pa
    from pyarrow import compute

    if decimal is None:
        return np.full(len(cells), np.nan)
    if (characters(cells)[0][: 2**12] == ord(" ")).any():
        cells = compute.ascii_trim_whitespace(cells)
    if decimal == ",":
        data, ends = characters(cells)
        cells = strings(data.tobytes().translate(_SWAPPED), ends)
    with suppress(pa.ArrowInvalid):  # Arrow is slow to fail, so it is first shown likely cells
        if ends_in_digit(cells[:500]).all():
            return as_numpy(cells.cast(pa.float64()))
    values, plain = np.full(len(cells), np.nan), ends_in_digit(cells)
    with suppress(pa.ArrowInvalid):
        if plain[:500].any():
            values[plain] = as_numpy(at(cells, np.flatnonzero(plain)).cast(pa.float64()))
            return values
    plain = matching(cells, r"[-+]?[0-9]*\.?[0-9]+(e[-+]?[0-9]+)?")
    bare = compute.ascii_trim_whitespace(at(cells, np.flatnonzero(plain)))
    values[plain] = as_numpy(bare.cast(pa.float64()))
    return values


def clues_in(cells: Iterable[str]) -> Counter[str]:
    """What cells say of their marks.

    "." and "," are surely decimal marks. ".?" and ",?" could be either kind, as in 1,234. ",."
    and ".," are a thousands mark followed by a decimal mark. 1.234.567 is no clue, because a
    spreadsheet makes the same of 1.234567.
    """
    clues: Counter[str] = Counter()
    for cell in cells:
        if ("." in cell or "," in cell) and (found := written_number(cell)):
            marks = [mark for mark in found.digits if mark in ".,"]
            if len(marks) == 1:
                clues[marks[0] + ("?" if re.fullmatch(EITHER, found.digits) else "")] += 1
            elif "," in marks:
                both = Marks(",", ".") if marks[0] == "." else Marks(".", ",")
                if number_in(found.digits, both) is not None:
                    clues[both.thousands + both.decimal] += 1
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
    if around["."] and not around[","] and not own[".?"]:
        return Marks(".", ",")
    commas = around[","] > around["."]
    if own[".?" if commas else ",?"] or (own[".?"] and around[";"] and not around["."]):
        return None
    return Marks("," if commas else ".")
