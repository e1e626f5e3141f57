"""What a cell looks like, whatever its column holds. The patterns suit both Python and Arrow."""

import re
import unicodedata

NO_LABEL = frozenset(
    ("", '""', "NA", "N/A", "n/a", "NaN", "nan", "NAN", "NULL", "null", "#N/A", "<NA>", "NaT")
)
NO_VALUE = NO_LABEL | {
    *("-", "--", "---", "–", "—", ".", "..", "...", "…", ":", "?", "***", "****", "*****"),
    *("na", "n.a.", "N.A.", "-nan", "-NaN", "-nan(ind)", "nan(ind)", "+nan", "Nan", "\\N"),
    *("None", "none", "Null", "missing", "Missing", "MM"),
}
MONTHS = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS)
_BEFORE = r"(?:[<>≤≥~≈=($€£¥+−–－ .,-]|\\x[0-9a-f]{2})*"

# A reading, or an attempt at one: enough to tell a row from a line of words.
VALUE = (
    rf"(?:{_BEFORE}|{WEEKDAY}(?:{_MONTH}|sept|q[1-4])[-./ ]+)[0-9０-９](?:.*[0-9])?[^0-9]{{0,8}}"
    r"|[-+.].*[0-9]|[-+]?(?:inf|infinity|∞)|true|false|#{3,}|#[a-z/0]+[!?]"
    r"|n\.?d\.?|b\.?d\.?l?\.?|<? ?lo[dq]|err|(?-i:ERROR)|fail(?:ed)?|ove?r(?:flo?w|load)?"
)
_VALUE = re.compile(VALUE, re.IGNORECASE | re.DOTALL)


def is_value(cell: str) -> bool:
    """Whether the cell is a number, a date, or what an instrument writes in the place of one."""
    return _VALUE.fullmatch(cell) is not None


def is_spelt_value(label: str) -> bool:
    """Whether a label could well be a number or a date, in any spelling or language."""
    digits = sum(map(str.isdecimal, label))
    return digits > 0 and (
        is_value(label) or (digits >= 4 and re.search(r"\W\d{4}\b", label) is not None)
    )


def tidy(cell: str) -> str:
    """A cell with its accents composed, its white space made plain, and no padding."""
    if not (cell.isascii() and cell.isprintable()):
        cell = unicodedata.normalize("NFC", cell).strip("\0")
        # Within a cell, a null stands where something was lost: its two sides are not one number.
        cell = cell.replace("\0", "\ufffd")
    return " ".join(cell.split())


def folded(name: str) -> str:
    """What is left of a name when its case and spacing do not count."""
    return tidy(unicodedata.normalize("NFKC", name)).casefold()


class BadCellError(Exception):
    """Why a cell cannot be read, as the end of a sentence that names it."""
