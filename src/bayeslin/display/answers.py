"""The answer to any question, as cells of text and the remarks that go under them."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

from bayeslin.errors import InputError
from bayeslin.formatting.numbers import chance, rounded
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
    """For an estimate, a frame or a series, figures by name, or a probability."""
    if isinstance(answer, Estimate):
        return LaidOut(answer.cells(MOST_ROWS, level), answer.remarks())
    if isinstance(answer, Loo):
        return LaidOut(of_loo(answer.table()), [("Note", note.text) for note in answer.notes])
    if isinstance(answer, Real):
        figure = chance(number) if 0 <= (number := float(answer)) <= 1 else _cell(number)
        return LaidOut(Table("", ["", "value"], [["", figure]]))
    if isinstance(answer, Mapping):
        return LaidOut(Table("", ["", "value"], [[str(k), _cell(v)] for k, v in answer.items()]))
    if not hasattr(answer, "iloc"):
        raise InputError(
            f"An answer is a {type(answer).__name__}. Give what a question returned: an Estimate, "
            "a "
            "frame, a mapping of figures or a number."
        )
    frame = (answer if answer.ndim == 2 else answer.to_frame()).iloc[:MOST_ROWS]
    rows = [
        [_cell(label), *_cells(row)]
        for label, row in zip(frame.index, frame.to_dict("records"), strict=True)
    ]
    headings = [str(frame.index.name or ""), *map(str, frame.columns)]
    return LaidOut(Table("", headings, rows, len(answer) - len(rows)))


def _cells(row: dict[Any, Any]) -> list[str]:
    """An interval sets the digits of its own figures."""
    ends = [row.get(name) for name in ("lower", "upper")]
    width = ends[1] - ends[0] if isinstance(ends[0], float) and isinstance(ends[1], float) else 0
    return [
        rounded(cell, width) if name in _OF_INTERVAL and 0 < width < 1e300 else _cell(cell)
        for name, cell in row.items()
    ]


def _cell(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_cell, value))
    if not isinstance(value, float):
        return str(value).removesuffix(" 00:00:00")
    return "-" if value != value else f"{value:.0f}" if 1e4 <= abs(value) < 1e10 else f"{value:.4g}"
