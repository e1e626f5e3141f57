"""The errors that a user can mend."""

import importlib
import math
import numbers
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


class InputError(ValueError):
    """Something in the data, the formula or the options that the user can mend."""


class OptionError(InputError, TypeError):
    """An option that does not exist."""


class TooFewRowsError(InputError):
    """The question has no answer until the fit has more rows."""


def listed(items: Iterable[object], limit: int = 8) -> str:
    """Items as running text: "a, b and c", cut short after `limit`."""
    words = [str(item) for item in items]
    if len(words) > limit:
        words = [*words[: limit - 1], f"{len(words) - limit + 1:,} more"]
    return " and ".join([", ".join(words[:-1]), words[-1]] if len(words) > 1 else words)


def counted(number: int, noun: str) -> str:
    """A number with its noun: "1 row", "2 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def unknown(what: str, name: object, choices: Iterable[str]) -> str:
    """A message for a name that is not among the choices, with the nearest if one is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    near = get_close_matches(str(name).casefold(), by_folded, n=1)
    hint = f" Did you mean {by_folded[near[0]]!r}?" if near else ""
    options = listed(map(repr, by_folded.values()), 12) or "none"
    return f"There is no {what} {name!r}.{hint} The choices are {options}."


def imported(module: str, needed: str, extra: str) -> Any:
    """A module that comes with an extra. `needed` begins the error's sentence if it is absent."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(f"{needed} {module}. Install bayeslin with the extra [{extra}].") from None


def positive(value: object, what: str, above: float = 0) -> float:
    """The value, if it is a finite number above a limit."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputError(f"{what} must be a number, and it is {value!r}.")
    if not above < float(value) < math.inf:
        raise InputError(f"{what} must be finite and above {above:g}, and it is {value}.")
    return float(value)
