"""Lines of text become records of cells."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from bayeslin.errors import InputError

GAPS, SPACE = "gaps", "space"  # two or more spaces, and any run of them
DELIMITERS = ("\t", ";", ",", "|", GAPS, SPACE)


class Record(NamedTuple):
    """The cells that start on one line, which counts from 1."""

    line: int
    cells: list[str]


def records_in(text: str, delimiter: str, first_line: int, where: str) -> Iterator[Record]:
    """The records that have any text in them, with their cells stripped."""
    if delimiter == GAPS:
        for line, words in enumerate(text.split("\n"), first_line):
            if words.strip():
                yield Record(line, re.split(r"\s{2,}|\t", words.strip()))
        return
    lines: Iterator[str] = io.StringIO(text)
    if delimiter == SPACE:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    # A quote in a comment opens nothing.
    lines = (line.replace('"', "'") if line.startswith("# ") else line for line in lines)
    mark = " " if delimiter == SPACE else delimiter
    # Only a quote that is never closed takes in the empty line that is added at the end.
    reader = csv.reader(chain(lines, ["\n"]), delimiter=mark, skipinitialspace=True)
    end = text.count("\n") + (not text.endswith("\n")) + 1
    done = 0
    try:
        for cells in reader:
            if reader.line_num > done + 1 and (reader.line_num == end or _swallowed(cells, mark)):
                raise csv.Error
            line, done = first_line + done, reader.line_num
            if any(stripped := [cell.strip() for cell in cells]):
                yield Record(line, stripped)
    except csv.Error:
        raise InputError(
            f"Near line {first_line + done} of {where}, a quotation mark is never closed, or the "
            "file is not a table of text. Correct that, or name the file's --encoding."
        ) from None


def _swallowed(cells: list[str], mark: str) -> bool:
    """Whether a cell that runs over several lines holds what look like rows of the table."""

    def is_row(line: str) -> bool:
        return line.count(mark) >= max(len(cells) - 1, 1) and re.search(r"\d", line) is not None

    inner = (line for cell in cells for line in cell.split("\n")[1:])
    return any(map(is_row, inner)) or all(map(is_row, mark.join(cells).split("\n")))
