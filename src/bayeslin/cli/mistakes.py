"""How the command words a user's mistake, and the library's advice."""

import re
import shlex
from collections.abc import Callable

from bayeslin.formatting.text import printable
from bayeslin.results.note import Note

_FLAGS = "x_sigma|x_ratio|sigma|weights|counts|bounds|discount|x|at|data|where|within|among|goal"
_FLAGS += "|ahead|value|scale|replicates|labels|log|prior"
_COMMANDS = "update|draw|loo|outliers|means|backtest|derivative|predict|invert|sensitivity"
_QUOTING = ("passed-over", "read-as", "text")


def _by_name(found: re.Match[str]) -> str:
    """The flag for a keyword that maps names: bounds={"x": (0, 5)} is --bounds x=0:5."""
    value = re.sub(r"\((.*), (.*)\)", r"\1:\2", found[3]).replace("None", "").strip("[]")
    return f"--{found[1]} {shlex.quote(found[2])}={value}"


# Each of the library's spellings, and what the command has for it.
_SPELLINGS: dict[str, str | Callable[[re.Match[str]], str]] = {
    r'(noise|scale|search|where)="([^"]+)"': lambda m: f"--{m[1]} {shlex.quote(m[2])}",
    r"noise=AR1\(([^)]*)\)": lambda m: "--noise " + shlex.quote(f"ar1({m[1]})".replace('"', "")),
    r"(?:prior=)?(Ridge|Flat|ARD)\(\)": lambda m: f"--prior {m[1].lower()}",
    r"prior=Normal\(sd=\.\.\.\)": "--prior-sd",
    r"""(at|bounds)=\{["'](.*?)["']: (.*?)\}""": _by_name,
    r"it, or convert the column with pandas\.\w+; or": "it (for a list, repeat the flag); or",
    r"within= maps .*": "--within takes NAME=LOW:HIGH, for numbers that are not in --at.",
    r'means\("tension", by="wool"\)': "`means MODEL tension --by wool`",
    r"fit_many (?:with|and) by=": "--by",
    r"(?<!wider )range=(?=[ .,:]|$)": "--range",
    r"where=(?=')": "--where ",
    rf"({_FLAGS})=(?=[\s.,:;]|$)": lambda m: (
        f"--{m[1].replace('_', '-').replace('labels', 'label')}"
    ),
    r"(curve|pairs)\(\)": r"--\1",
    r"save\(\)": "--save",
    r"check\(data\)": "`bayeslin check`",
    r"contrast\(\)": "`bayeslin derive`",
    rf"({_COMMANDS})\(\)": r"`bayeslin \1`",
}


def with_flags(words: str) -> str:
    """The library's advice, in the command's spelling."""
    words = re.sub(r" \(in Python, bayeslin\.File\(.*?\)\)", "", words)
    for python, flag in _SPELLINGS.items():
        words = re.sub(rf"(?<![\w'`.-])(?<!--at )(?<!--bounds ){python}", flag, words)
    return words


def explained(error: Exception) -> str:
    """The message of a mistake."""
    return f"Error: {with_flags(printable(str(error)))}"


def in_flags(note: Note) -> str:
    """A note, with flags for the library's keywords, unless it may quote a file."""
    return note.text if note.kind in _QUOTING else with_flags(note.text)
