"""The contents of each table, for any medium to lay out."""

import math
from typing import TYPE_CHECKING, Any

from bayeslin.errors import TooFewRowsError
from bayeslin.formatting.numbers import plain, probability
from bayeslin.formatting.tables import Table, estimates

if TYPE_CHECKING:
    from bayeslin.results.fit import Results

_HEADINGS = {
    "log_evidence": "log evid.",
    "log_likelihood": "log lik.",
    "log_bayes_factor": "log BF",
    "log_ockham_factor": "log Ockham",
}


def of_fit(fit: "Results", models: int = 10, coefficients: int = 60) -> list[Table]:
    """The tables of a fit, each cut to so many rows."""
    columns = fit.tables(coefficients)
    compared = fit.is_compared
    is_alone = "effects" in columns or "median" in columns.get("coefficients", ())
    which = "of the most probable model" if is_alone else "averaged over the models"
    titles = {
        "effects": f"Effects, averaged over the rows{' and the models' if compared else ''}",
        "coefficients": f"Coefficients, {which}" if compared else "Coefficients",
    }
    if fit.left_side != fit.response:
        titles = {
            "effects": f"Effects, on {fit.left_side}",
            "coefficients": f"Coefficients, for {fit.left_side}",
        }

    found = [_models(columns["models"], models)] if compared else []
    if "inclusion" in columns:
        found.append(_inclusion(columns["inclusion"], coefficients))
    for name, title in titles.items():
        if name in columns and columns[name]["name"]:
            found.append(estimates(title, columns[name], coefficients))
    if "scales" in columns:
        found.append(_scales(columns["scales"], compared))
    if "groups" in columns:
        found.append(_groups(columns["groups"]))
    return found


def if_solved(fit: "Results", models: int = 10, coefficients: int = 60) -> list[Table]:
    """The tables of a fit, or none while the fit has too few rows; its notes then say so."""
    try:
        return of_fit(fit, models, coefficients)
    except TooFewRowsError:
        return []


def _models(table: dict[str, Any], limit: int) -> Table:
    words = [name for name in ("formula", "noise") if name in table]
    logs = [name for name in table if name.startswith("log_")]
    rows = [
        [
            *(table[name][row] for name in words),
            str(table["size"][row]),
            probability(table["probability"][row]),
            *(plain(table[name][row]) for name in logs),
        ]
        for row in range(min(limit, len(table["formula"])))
    ]
    headings = [*words, "size", "probability", *(_HEADINGS[name] for name in logs)]
    return Table("Models", headings, rows, len(table["formula"]) - len(rows))


def _inclusion(table: dict[str, Any], limit: int) -> Table:
    """The terms in doubt, the most probable first, and then those that every model has."""
    terms = sorted(zip(*table.values(), strict=True), key=lambda term: (term[3], -term[1]))
    headings = ["term", "probability", "error"]
    rows = [
        [name, "forced" if is_forced else probability(p), f"{error:.4f}"]
        for name, p, error, is_forced in terms[:limit]
    ]
    if not any(table["error"]):
        headings, rows = headings[:-1], [row[:-1] for row in rows]
    return Table("Inclusion", headings, rows, len(terms) - len(rows))


def _scales(table: dict[str, Any], compared: bool) -> Table:
    figures = estimates("", table, len(table["name"]))
    rows = [[*row, plain(edf, 1)] for row, edf in zip(figures.rows, table["edf"], strict=True)]
    title = "Learned scales, each within the models that have it" if compared else "Learned scales"
    return Table(title, [*figures.headings, "edf"], rows)


def _groups(table: dict[str, Any]) -> Table:
    rows = [
        [name, f"{n:,}", "-" if math.isnan(icc) else f"{icc:.2f}"]
        for name, n, icc in zip(*table.values(), strict=True)
    ]
    return Table("Groups", ["", "levels", "intraclass correlation"], rows)
