"""The flags that say how to read a file, which every command with a FILE shares."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, TypeVar

import typer

import bayeslin as bl
from bayeslin.cli.flags import Text, option

Result = TypeVar("Result")


def _flag(kind: Any, words: str, metavar: str) -> Any:
    return Annotated[kind, option("Reading the file", words, metavar=metavar)]


_FILE = Annotated[
    str,
    typer.Argument(
        help="Text, a workbook, Parquet, Stata, SPSS or SAS; a quoted glob; or - for stdin.",
        show_default=False,
    ),
]
_FLAGS = {
    "sheet": _flag(Text, "A workbook's sheet, by name or from 1.", "NAME"),
    "table": _flag(Text, "Which of several tables, from 1; or all.", "N"),
    "header": _flag(int | None, "The line that names the columns; 0 if none does.", "LINE"),
    "ignore": _flag(list[str] | None, "Lines to pass over, such as 7, 9-12 or 500-.", "LINES"),
    "footer": _flag(Text, "keep, to use last rows that look like totals.", "HOW"),
    "comment": _flag(Text, "What begins a line that is never a row; or none.", "MARK"),
    "encoding": _flag(Text, "Of the text, if it is not UTF-8.", "NAME"),
    "delimiter": _flag(Text, "Between fields: a character, tab or space.", "MARK"),
    "quote": _flag(Text, "What encloses a field: a quotation mark, or none.", "MARK"),
    "skip": _flag(int | None, "Lines to pass over at the top.", "N"),
    "na": _flag(list[str] | None, "Another marker of a missing value. It may be repeated.", "TEXT"),
    "flags": _flag(list[str] | None, "A flag that may follow a value. It may be repeated.", "TEXT"),
    "decimal": _flag(Text, "The decimal mark: . or ,", "MARK"),
    "thousands": _flag(Text, "The thousands mark: . or ,", "MARK"),
    "negatives": _flag(Text, "accounts if (1.5) and 1.5- are negative, or minus.", "HOW"),
    "dates": _flag(Text, "day-first, month-first, year-first, serial or numbers.", "HOW"),
    "century": _flag(int | None, "The first year that two digits stand for.", "YEAR"),
    "labels": _flag(Text, "Labels that differ only in case: keep or fold.", "HOW"),
}


def reads_file(function: Callable[..., Result]) -> Callable[..., Result]:
    """Give a command that takes `file: bl.File` a FILE argument and the flags that go with it."""

    @wraps(function)
    def run(*first: Any, file: str, **arguments: Any) -> Result:
        given = {name: value for name in _FLAGS if (value := arguments.pop(name)) is not None}
        return function(*first, file=bl.File(file, **given), **arguments)

    own = inspect.signature(function).parameters.values()
    parameters = [each.replace(annotation=_FILE) if each.name == "file" else each for each in own]
    for name, annotation in _FLAGS.items():
        parameters.append(
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
            )
        )
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
