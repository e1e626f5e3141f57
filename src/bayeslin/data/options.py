"""A file, with whatever its contents cannot settle."""

import codecs
import os
import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields

from bayeslin.caching import cached_property
from bayeslin.errors import InputError, unknown

_CHOICES = {
    "footer": ("keep",),
    "quote": ('"', "'", "none"),
    "decimal": (".", ","),
    "thousands": (".", ","),
    "negatives": ("accounts", "minus"),
    "dates": ("day-first", "month-first", "year-first", "serial", "numbers"),
    "labels": ("keep", "fold"),
}
_WHOLE = {
    "skip": (0, "a number of lines, zero or more"),
    "header": (0, "the number of the line that names the columns, or 0 if none does"),
    "table": (1, 'a table\'s number from 1, or "all"'),
    "century": (1000, "the first year that two digits can stand for, such as 1950"),
}


@dataclass(frozen=True)
class File:
    """A path, a glob or "-" for standard input, and how to read it. Pass it wherever data go.

    Args:
        sheet: the name of a workbook's sheet, or its number from 1.
        table: which of several tables to read, from 1; or "all" to pool them.
        header: the line that names the columns, from 1; or 0 if none does.
        skip: the number of lines to pass over at the top.
        ignore: other lines to pass over, such as 7, "9-12" or "500-".
        footer: "keep" to use last rows that look like totals or remarks.
        comment: what begins a line that is never a row, or "none".
        encoding: of a text file. Without it, UTF-8 or what a byte-order mark declares.
        delimiter: what separates the fields: one character, "tab" or "space".
        quote: what encloses a field: '"', "'" or "none".
        na: further markers of a missing value, such as "-999".
        flags: what may follow a value and is no part of it, such as "p" for provisional.
        decimal, thousands: the marks in numbers, "." or ",".
        negatives: "accounts" if (12.5) and 12.5- are negative, or "minus" if only -12.5 is.
        dates: how to read 03/04/2024: "day-first" or "month-first"; or "year-first". For a date
            column of numbers: "serial" for a spreadsheet's days, or "numbers" to leave them be.
        century: the first of the hundred years that two digits stand for, such as 1950.
        labels: for labels that differ only in case or a final stop: "keep" or "fold".
    """

    path: str | os.PathLike[str] = ""
    _: KW_ONLY
    sheet: str | int | None = None
    table: int | str | None = None
    header: int | None = None
    skip: int = 0
    ignore: Sequence[int | str] | int = ()
    footer: str | None = None
    comment: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    quote: str | None = None
    na: Sequence[str | float] = ()
    flags: Sequence[str] = ()
    decimal: str | None = None
    thousands: str | None = None
    negatives: str | None = None
    dates: str | None = None
    century: int | None = None
    labels: str | None = None

    def __post_init__(self) -> None:
        for name in ("ignore", "na", "flags"):
            given = getattr(self, name)
            each = [given] if isinstance(given, str | int | float) else given
            object.__setattr__(self, name, tuple(str(one).strip() for one in each))
        if str(self.table).isdecimal():
            object.__setattr__(self, "table", int(str(self.table)))
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise InputError(unknown(f"setting of {name}", getattr(self, name), choices))
        for name, (least, meaning) in _WHOLE.items():
            value = getattr(self, name)
            if (value is None and name != "skip") or (name, value) == ("table", "all"):
                continue
            if type(value) is not int or value < least:
                raise InputError(f"{name} is {meaning}, not {value!r}.")
        self._check_together()

    def _check_together(self) -> None:
        if self.header and (
            self.header <= self.skip or any(self.header in r for r in self.ignored)
        ):
            raise InputError(f"Line {self.header} is the header, so it cannot be passed over.")
        if self.decimal and self.decimal == self.thousands:
            raise InputError("The decimal mark and the thousands mark must differ.")
        if not all(self.ignored) or not all(self.flags) or self.comment == "":
            raise InputError("ignore, flags and comment cannot be empty. Leave such a one out.")
        if self.delimiter not in (None, "tab", "\\t", "space") and not re.fullmatch(
            r"[\t -!#-~]", str(self.delimiter)
        ):
            raise InputError('The delimiter is one character, "tab" or "space".')
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise InputError(
                f"There is no encoding {self.encoding!r}. Try latin-1, cp1252 or utf-16."
            ) from None

    @cached_property
    def ignored(self) -> list[range]:
        """The lines of `ignore`."""
        ranges = []
        for part in (part for each in self.ignore for part in each.split(",")):  # type: ignore[union-attr]
            if not (found := re.fullmatch(r" *([0-9]{1,18})(-([0-9]{0,18}))? *", part)):
                raise InputError(f'ignore takes lines, such as 7, "9-12" or "500-", not {part!r}.')
            last = int(found[3] or sys.maxsize - 1) if found[2] else int(found[1])
            ranges.append(range(int(found[1]), last + 1))
        return ranges

    def refuse(self, what: str, *names: str, but: str = "") -> None:
        """Refuse these settings, or without names all `but` one, as having no meaning here."""
        for each in fields(self)[1:]:
            refused = each.name in names if names else each.name != but
            if refused and getattr(self, each.name) != each.default:
                raise InputError(f"--{each.name} has no meaning for {what}. Leave it out.")


def flag(name: str, value: str | int) -> str:
    """How to give a setting, on the command line and in Python."""
    shell = python = value if isinstance(value, int) else f'"{value}"'
    if isinstance(value, str) and set(value) & set('"$`!\\'):
        shell, python = shlex.quote(value), repr(value)
    return f"--{name} {shell} (in Python, bayeslin.File(path, {name}={python}))"
