"""Tables as cells of text, for any medium to lay out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bayeslin.formatting.numbers import chance, median_and_ends, plain, with_uncertainty


@dataclass(frozen=True)
class Table:
    """Cells of text. The first column names the row, and `more` rows were left off."""

    title: str
    headings: list[str]
    rows: list[list[str]]
    more: int = 0


def estimates(title: str, table: dict[str, Any], limit: int, level: float = 0.95) -> Table:
    """Named estimates with their intervals. A median stands in place of the mean and the sd."""
    written: Callable[..., list[str]]
    if "median" in table:
        centre, written = ["median"], median_and_ends
    else:
        centre, written = ["mean", "sd"], with_uncertainty
    headings = ["", *centre, f"{50 - 50 * level:g}%", f"{50 + 50 * level:g}%"]
    if "positive" in table:
        headings.append("P(sign)")
    if "dof" in table:
        headings.append("dof")

    rows = []
    for row, name in enumerate(table["name"][:limit]):
        cells = [name, *written(*(table[column][row] for column in (*centre, "lower", "upper")))]
        if "positive" in table:
            cells.append(_sign(table["positive"][row], table["negative"][row]))
        if "dof" in table:
            cells.append(plain(table["dof"][row], 1))
        rows.append(cells)
    return Table(title, headings, rows, len(table["name"]) - len(rows))


def _sign(positive: float, negative: float) -> str:
    """The more probable sign, with its probability."""
    if not (most := max(positive, negative)) > 0:
        return "-"
    return f"{chance(most)}({'+' if positive >= negative else '-'})"


def of_loo(table: dict[str, Any]) -> Table:
    """The leave-one-out figures of each model."""
    rows = [
        [formula, plain(density), plain(error), f"{rmse:.4g}", f"{coverage:.1%}"]
        for formula, density, error, rmse, coverage in zip(*table.values(), strict=True)
    ]
    return Table("Leave one out", ["formula", "log density", "se", "rmse", "95% coverage"], rows)
