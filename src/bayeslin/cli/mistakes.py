"""How the command words a user's mistake."""

import re

from bayeslin.errors import listed
from bayeslin.formatting.text import printable

_PYTHON = re.compile(
    r"(?<![\w'`-])(?:"
    r'noise="(?P<noise>\w+)"'
    r"|(?:prior=)?(?P<prior>Ridge|Flat|ARD)\(\)"
    r"|(?P<flag>sigma|weights|counts|bounds|discount|by|x|at)=(?=[\s.,:;{]|$)"
    r"|(?P<switch>curve)\(\)"
    r")"
)


def explained(error: Exception) -> str:
    """The message, and the flags for any of the library's keywords that it recommends."""
    message = printable(str(error))
    flags = {found[0]: _flag(found) for found in _PYTHON.finditer(message)}
    if not flags:
        return f"Error: {message}"
    pairs = listed(f"{python} is {flag}" for python, flag in flags.items())
    return f"Error: {message}\nOn the command line, {pairs}."


def _flag(found: re.Match[str]) -> str:
    kind = str(found.lastgroup)
    return f"--{kind} {found[kind].lower()}" if kind in ("noise", "prior") else f"--{found[kind]}"
