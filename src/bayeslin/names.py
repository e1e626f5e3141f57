"""How a formula spells a column's name."""

import re
from collections.abc import Collection

NAME = r"[^\W\d][\w.\u0300-\u036f\u0900-\u0dff\u0e00-\u0e7f]*"  # the ranges are combining marks
_FACTORS = re.compile(r"(?:\[[^]]*\]|[^:])+")


def quoted(name: str) -> str:
    """The name, in backticks if it needs them."""
    return name if re.fullmatch(NAME, name) else f"`{name}`"


def matched(name: str, names: Collection[str]) -> str:
    """The name, or else the one among the names that has its factors in another order."""
    if not isinstance(name, str) or ":" not in name or name in names:
        return name
    factors = sorted(_FACTORS.findall(name))
    alike = (each for each in names if len(each) == len(name))
    return next((each for each in alike if sorted(_FACTORS.findall(each)) == factors), name)
