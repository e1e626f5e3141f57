"""The contents of each table, for any medium to lay out."""

import math
from typing import TYPE_CHECKING, Any

from bayeslin.errors import TooFewRowsError, counted
from bayeslin.formatting.numbers import plain, probability, with_uncertainty
from bayeslin.formatting.tables import Table, estimates

if TYPE_CHECKING:
    from bayeslin.results.fit import Results

_HEAVY = "With so few rows or groups the tails are too heavy to have one. The interval still holds."


def of_fit(fit: "Results", models: int = 10, coefficients: int = 60) -> list[Table]:
    """The tables of a fit, each cut to so many rows."""
    columns = fit.tables(coefficients)
    compared = len(columns["models"]["formula"]) > 1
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
    return [
        *([_models(columns["models"], models)] if compared else []),
        *([_inclusion(columns["inclusion"], coefficients)] if "inclusion" in columns else []),
        *(
            estimates(title, columns[name], coefficients)
            for name, title in titles.items()
            if name in columns and columns[name]["name"]
        ),
        *([_scales(columns["scales"], compared)] if "scales" in columns else []),
        *([_groups(columns["groups"])] if "groups" in columns else []),
    ]


def if_solved(fit: "Results", models: int = 10, coefficients: int = 60) -> list[Table]:
    """Those tables, or none while the fit has too few rows; its notes then say so."""
    try:
        return of_fit(fit, models, coefficients)
    except TooFewRowsError:
        return []


def _models(table: dict[str, Any], limit: int) -> Table:
    numbers = [name for name in table if name.startswith("log_")]
    rows = [
        [
            table["formula"][row],
            *([table["noise"][row]] if "noise" in table else []),
            str(table["size"][row]),
            probability(table["probability"][row]),
            *(plain(table[name][row]) for name in numbers),
        ]
        for row in range(min(limit, len(table["formula"])))
    ]
    words = {
        "log_likelihood": "log lik.",
        "log_bayes_factor": "log BF",
        "log_ockham_factor": "log Ockham",
    }
    headings = [
        "formula",
        *["noise"] * ("noise" in table),
        "size",
        "probability",
        *(words.get(n, "log evid.") for n in numbers),
    ]
    return Table("Models", headings, rows, len(table["formula"]) - len(rows))


def _inclusion(table: dict[str, Any], limit: int) -> Table:
    sampled = any(table["error"])
    terms = sorted(zip(*table.values(), strict=True), key=lambda term: (term[3], -term[1]))
    rows = [
        [name, "forced" if is_forced else probability(p), *[f"{error:.4f}"] * sampled]
        for name, p, error, is_forced in terms[:limit]
    ]
    return Table(
        "Inclusion", ["term", "probability", *["error"] * sampled], rows, len(terms) - len(rows)
    )


def _scales(table: dict[str, Any], compared: bool) -> Table:
    figures = estimates("", table, len(table["name"]))
    rows = [[*row, plain(edf, 1)] for row, edf in zip(figures.rows, table["edf"], strict=True)]
    title = "Learned scales" + ", each within the models that have it" * compared
    return Table(title, [*figures.headings, "edf"], rows)


def _groups(table: dict[str, Any]) -> Table:
    rows = [
        [name, f"{n:,}", "-" if math.isnan(icc) else f"{icc:.2f}"]
        for name, n, icc in zip(*table.values(), strict=True)
    ]
    return Table("Groups", ["", "levels", "intraclass correlation"], rows)


def _goodness(found: dict[str, float]) -> str:
    """R² has enough decimals to show how far it is from one."""
    parts = []
    if not math.isnan(share := found["r_squared"]):
        parts.append(f"R² {plain(share, max(3, 1 - math.floor(math.log10(max(1 - share, 1e-7)))))}")
    if (dof := found.get("dof", 0)) > 0.5 and (squares := found["chi_squared"]) >= 0:
        parts.append(f"χ²/dof {squares / dof:.3g}, on {plain(dof, 1).removesuffix('.0')} dof")
        parts[-1] += ", by the given error bars alone"
    return "; ".join(parts)


def facts(fit: "Results", contents: list[Table]) -> list[tuple[str, str]]:
    """The short statements about a fit and its tables, each with its label."""
    method = fit.method
    noise = method.noise
    if contents and fit.rows_used and not method.noise_is_known:
        mean, _, lower, upper = with_uncertainty(*(v[0] for v in fit.noise_sd.table().values()))
        noise += f"; sd {mean} (95%: {lower} to {upper})"
    lines = [("Prior", method.prior), ("Model prior", method.model_prior), ("Noise", noise)]
    lines += [("Fit", _goodness(fit.goodness))] if contents else []
    if any(
        row[2] == "inf" for each in contents if each.headings[2:3] == ["sd"] for row in each.rows
    ):
        lines.append(("Infinite sd", _HEAVY))
    lines += [("Accuracy", sentence) for sentence in method.accuracy]
    return [(label, words) for label, words in lines if words]


def equation(fit: "Results") -> list[tuple[str, str]]:
    """The fitted equation with its label, unless there are no rows to have fitted it to."""
    if not fit.rows_used:
        return []
    compared = len(fit.table("models")["formula"]) > 1
    try:
        return [("Equation of the most probable model" if compared else "Equation", fit.equation)]
    except TooFewRowsError:  # alone, under a flat prior, the winner may need more rows
        return []


def subject(fit: "Results") -> str:
    """The formula, or how many there are."""
    formulas = fit.method.formulas
    return formulas[0] if len(formulas) == 1 else f"{len(formulas)} formulas for {fit.response}"


def heading(fit: "Results") -> str:
    """The formula and the number of rows."""
    return f"{subject(fit)}   ({counted(fit.rows_used, 'row')} used)"
