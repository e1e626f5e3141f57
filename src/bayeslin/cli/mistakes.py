"""How the command words a user's mistake, and the library's advice."""

import re
import shlex

from bayeslin.errors import listed
from bayeslin.formatting.text import printable
from bayeslin.results.note import Note

_PYTHON = re.compile(
    r"(?<![\w'`-])(?:"
    r'noise="(?P<noise>[^"]+)"'
    r"|noise=AR1\((?P<series>[^)]*)\)"
    r'|scale="(?P<scale>\w+)"'
    r"|(?:prior=)?(?P<prior>Ridge|Flat|ARD)\(\)"
    r"|(?P<flag>x_sigma|x_ratio|sigma|weights|counts|bounds|discount|range|by|x|at|data)=(?=[\s.,:;{]|$)"
    r"|(?P<switch>curve)\(\)"
    r")"
)
_QUOTING = ("passed-over", "read-as", "text")


def explained(error: Exception) -> str:
    """The message, and the flags for any of the library's keywords that it recommends."""
    message = printable(str(error))
    flags = {found[0]: _flag(found) for found in _PYTHON.finditer(message)}
    if not flags:
        return f"Error: {message}"
    pairs = listed(f"{python} is {flag}" for python, flag in flags.items())
    return f"Error: {message}\nOn the command line, {pairs}."


def in_flags(note: Note) -> str:
    """A note, with flags for the library's keywords, unless it may quote a file."""
    return note.text if note.kind in _QUOTING else _PYTHON.sub(_flag, note.text)


def _flag(found: re.Match[str]) -> str:
    kind = str(found.lastgroup)
    if kind == "series":
        return "--noise " + shlex.quote(f"ar1({found[kind]})".replace('"', ""))
    if kind == "noise":
        return f"--noise {shlex.quote(found[kind])}"
    if kind in ("prior", "scale"):
        return f"--{kind} {found[kind].lower()}"
    return f"--{found[kind].replace('_', '-')}"
