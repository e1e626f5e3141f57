"""Tables as cells of text, for any medium to lay out."""

import math
from dataclasses import dataclass
from typing import Any

from bayeslin.formatting.numbers import chance, plain, with_uncertainty

_ESTIMATE = ("mean", "sd", "lower", "upper")


@dataclass(frozen=True)
class Table:
    """Cells of text. The first column names the row, and `more` rows were left off."""

    title: str
    headings: list[str]
    rows: list[list[str]]
    more: int = 0


def estimates(title: str, table: dict[str, Any], limit: int, level: float = 0.95) -> Table:
    """Named estimates with their intervals. A median stands in place of the mean and the sd."""
    rows, by_median, is_signed = [], "median" in table, "positive" in table
    for row, name in enumerate(table["name"][:limit]):
        mean, sd, lower, upper = (table[column][row] for column in _ESTIMATE)
        if by_median:
            median, _, *ends = with_uncertainty(table["median"][row], math.inf, lower, upper)
            rows.append([name, median, *ends])
        else:
            rows.append([name, *with_uncertainty(mean, sd, lower, upper)])
        rows[-1] += [_sign(table["positive"][row], table["negative"][row])] if is_signed else []
        rows[-1] += [plain(table["dof"][row], 1)] if "dof" in table else []
    centre = ["median"] if by_median else ["mean", "sd"]
    headings = ["", *centre, f"{50 - 50 * level:g}%", f"{50 + 50 * level:g}%"]
    headings += ["P(sign)"] * is_signed + ["dof"] * ("dof" in table)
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
