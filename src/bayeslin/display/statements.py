"""The lines around a fit's tables, for any medium to lay out."""

import math
from typing import TYPE_CHECKING

from bayeslin.errors import TooFewRowsError, counted
from bayeslin.formatting.numbers import plain, with_uncertainty
from bayeslin.formatting.tables import Table

if TYPE_CHECKING:
    from bayeslin.results.fit import Results

_HEAVY = "With so few rows or groups the tails are too heavy to have one. The interval still holds."


def facts(fit: "Results", contents: list[Table]) -> list[tuple[str, str]]:
    """The short statements about a fit and its tables, each with its label."""
    method = fit.method
    noise = method.noise
    if contents and fit.rows_used and not method.noise_is_known:
        mean, _, lower, upper = with_uncertainty(*(v[0] for v in fit.noise_sd.table().values()))
        noise += f"; sd {mean} (95%: {lower} to {upper})"
    lines = [("Prior", method.prior), ("Model prior", method.model_prior), ("Noise", noise)]
    if contents:
        lines.append(("Fit", _goodness(fit.goodness)))
    if any(map(_has_infinite_sd, contents)):
        lines.append(("Infinite sd", _HEAVY))
    lines += [("Accuracy", sentence) for sentence in method.accuracy]
    return [(label, words) for label, words in lines if words]


def equation(fit: "Results") -> list[tuple[str, str]]:
    """The fitted equation with its label, unless there are no rows to have fitted it to."""
    if not fit.rows_used:
        return []
    compared = fit.is_compared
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


def _goodness(found: dict[str, float]) -> str:
    """R², with enough decimals to show how far it is from one, and χ² if there are error bars."""
    parts, r_squared, dof = [], found["r_squared"], found.get("dof", 0)
    if not math.isnan(r_squared):
        decimals = 1 - math.floor(math.log10(max(1 - r_squared, 1e-7)))
        parts.append(f"R² {plain(r_squared, max(decimals, 3))}")
    if dof > 0.5 and found["chi_squared"] >= 0:
        ratio, count = found["chi_squared"] / dof, plain(dof, 1).removesuffix(".0")
        parts.append(f"χ²/dof {ratio:.3g}, on {count} dof, by the given error bars alone")
    return "; ".join(parts)


def _has_infinite_sd(content: Table) -> bool:
    return content.headings[2:3] == ["sd"] and any(row[2] == "inf" for row in content.rows)
