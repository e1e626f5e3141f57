"""How a formula spells a column's name."""

import re

NAME = r"[^\W\d][\w.\u0300-\u036f\u0900-\u0dff\u0e00-\u0e7f]*"  # the ranges are combining marks


def quoted(name: str) -> str:
    """The name, in backticks if it needs them."""
    return name if re.fullmatch(NAME, name) else f"`{name}`"
