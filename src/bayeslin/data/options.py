"""A file, with whatever its contents cannot settle."""

import codecs
import os
import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields

from bayeslin.errors import InputError, unknown

_CHOICES = {
    "decimal": (".", ","),
    "thousands": (".", ","),
    "dates": ("day-first", "month-first", "serial", "numbers"),
    "labels": ("keep", "fold"),
}


@dataclass(frozen=True)
class File:
    """A path, a glob or "-" for standard input, and how to read it. Pass it wherever data go.

    Args:
        sheet: the name of a workbook's sheet, or its number from 1.
        encoding: of a text file. Without it, UTF-8, with other bytes escaped.
        delimiter: what separates the fields: one character, "tab" or "space".
        skip: the number of lines to pass over at the top.
        na: further markers of a missing value, such as "-999".
        decimal, thousands: the marks in numbers, "." or ",".
        dates: how to read 03/04/2024: "day-first" or "month-first". For a date column of numbers:
            "serial" for a spreadsheet's days, or "numbers" to leave them be.
        labels: for labels that differ only in case or a final stop: "keep" or "fold".
    """

    path: str | os.PathLike[str] = ""
    _: KW_ONLY
    sheet: str | int | None = None
    encoding: str | None = None
    delimiter: str | None = None
    skip: int = 0
    na: Sequence[str | float] = ()
    decimal: str | None = None
    thousands: str | None = None
    dates: str | None = None
    labels: str | None = None

    def __post_init__(self) -> None:
        markers = [self.na] if isinstance(self.na, str | int | float) else self.na
        object.__setattr__(self, "na", tuple(str(marker).strip() for marker in markers))
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise InputError(unknown(f"setting of {name}", getattr(self, name), choices))
        if self.decimal and self.decimal == self.thousands:
            raise InputError("The decimal mark and the thousands mark must differ.")
        if self.delimiter not in (None, "tab", "\\t", "space") and not re.fullmatch(
            r"[\t -!#-~]", str(self.delimiter)
        ):
            raise InputError('The delimiter is one character, "tab" or "space".')
        if not isinstance(self.skip, int) or self.skip < 0:
            raise InputError("skip is a number of lines, zero or more.")
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise InputError(
                f"There is no encoding {self.encoding!r}. Try latin-1, cp1252 or utf-16."
            ) from None

    def refuse(self, what: str, *names: str) -> None:
        """Refuse these settings, or without names any setting, as having no meaning here."""
        for each in fields(self)[1:]:
            if each.name in (names or [each.name]) and getattr(self, each.name) != each.default:
                raise InputError(f"--{each.name} has no meaning for {what}. Leave it out.")


def flag(name: str, value: str) -> str:
    """How to give a setting, on the command line and in Python."""
    return f'--{name} "{value}" (in Python, bayeslin.File(path, {name}="{value}"))'
