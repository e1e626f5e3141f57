"""The answer to any question, as cells of text and the remarks that go under them."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

from bayeslin.errors import InputError
from bayeslin.formatting.numbers import chance, is_pinned, pinned, rounded
from bayeslin.formatting.tables import Table, of_loo
from bayeslin.results.checks.loo import Loo
from bayeslin.results.estimate import Estimate

MOST_ROWS = 5000
_OF_INTERVAL = ("mean", "sd", "median", "lower", "upper")


class LaidOut(NamedTuple):
    """A table, and the remarks with their labels."""

    table: Table
    remarks: Sequence[tuple[str, str]] = ()


def laid_out(answer: Any, level: float = 0.95) -> LaidOut:
    """The table of an estimate, a frame or a series, figures by name, or a probability."""
    if isinstance(answer, Estimate):
        return LaidOut(answer.cells(MOST_ROWS, level), answer.remarks())
    if isinstance(answer, Loo):
        return LaidOut(of_loo(answer.table()), [("Note", note.text) for note in answer.notes])
    if isinstance(answer, Real):
        number = float(answer)
        figure = chance(number) if 0 <= number <= 1 else _cell(number)
        return LaidOut(Table("", ["", "value"], [["", figure]]))
    if isinstance(answer, Mapping):
        return LaidOut(Table("", ["", "value"], [[str(k), _cell(v)] for k, v in answer.items()]))
    if not hasattr(answer, "iloc"):
        raise InputError(
            f"An answer is a {type(answer).__name__}. Give what a question returned: an Estimate, "
            "a frame, a mapping of figures or a number."
        )
    frame = (answer if answer.ndim == 2 else answer.to_frame()).iloc[:MOST_ROWS]
    rows = [
        [_cell(label), *_cells(row)]
        for label, row in zip(frame.index, frame.to_dict("records"), strict=True)
    ]
    headings = [str(frame.index.name or ""), *map(str, frame.columns)]
    return LaidOut(Table("", headings, rows, len(answer) - len(rows)))


def _cells(row: dict[Any, Any]) -> list[str]:
    """The cells of a frame's row. The width of an interval sets the digits of its own figures."""
    cells = {name: _cell(value) for name, value in row.items()}
    lower, upper = row.get("lower"), row.get("upper")
    if isinstance(lower, float) and isinstance(upper, float):
        for name in row.keys() & _OF_INTERVAL:
            if "median" in row and is_pinned(lower, upper):
                is_nil = name == "sd" and is_pinned(lower, lower + row[name])
                cells[name] = "0" if is_nil else pinned(row[name])
            elif 0 < upper - lower < math.inf:
                cells[name] = rounded(row[name], upper - lower)
    return list(cells.values())


def _cell(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_cell, value))
    if not isinstance(value, float):
        return str(value).removesuffix(" 00:00:00")
    if math.isnan(value):
        return "-"
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e10 else f"{value:.4g}"
