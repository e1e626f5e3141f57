"""What a fit comes to, in plain sentences."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin.display.plots.transect import Transect
from bayeslin.errors import InputError, counted, listed
from bayeslin.formatting.numbers import rounded

if TYPE_CHECKING:
    from bayeslin.results.fit import Results

_MOST_COEFFICIENTS = 200
_CLEAR = 0.75  # a model or a term this probable is three times as likely as not


def conclusion(fit: Results) -> str:
    """Which terms or which model the data support or, with only one, what it says."""
    if not fit.rows_used:
        return "There are no rows yet, so this page shows the prior."
    found = fit.tables(_MOST_COEFFICIENTS)
    if "inclusion" in found:
        first = _terms(fit.response, found["inclusion"])
    elif fit.is_compared:
        first = _models(found["models"])
    else:
        first = "" if "effects" in found else _coefficients(fit, found)
    curves = [_shape(fit), _effects(fit.response, found["effects"])] if "effects" in found else []
    said = [each for each in (first, *curves) if each] or [f"{_fitted(fit)}."]
    return " ".join(filter(None, [*said, _noise(fit)]))


def _fitted(fit: Results) -> str:
    return f"The model for {fit.response} was fitted to {counted(fit.rows_used, 'row')}"


def _effects(response: str, table: dict[str, Any]) -> str:
    ends = list(zip(table["name"], table["lower"], table["upper"], strict=False))
    clear = _higher_and_lower(ends)  # a curve that rises and falls may matter greatly all the same
    return f"On average over the rows, {response} is {clear}." if clear else ""


def _higher_and_lower(ends: list[tuple[str, float, float]]) -> str:
    higher = [name for name, lower, _ in ends if lower > 0]
    lower = [name for name, _, upper in ends if upper < 0]
    sides = ("higher", higher), ("lower", lower)
    return ", and ".join(f"{word} with {listed(names, 5)}" for word, names in sides if names)


def _percent(probability: float) -> str:
    return "over 99%" if probability > 0.99 else f"{probability:.0%}"


def _terms(response: str, table: dict[str, Any]) -> str:
    terms = list(zip(table["name"], table["probability"], table["forced"], strict=True))
    ranked = sorted(((name, p) for name, p, forced in terms if not forced), key=lambda t: -t[1])
    given = listed((name for name, _, forced in terms if forced), 5)
    needed = [f"{name} ({_percent(p)})" for name, p in ranked if p >= _CLEAR]
    doubtful = [name for name, p in ranked if 1 - _CLEAR < p < _CLEAR]
    words = (
        f"The terms that probably belong in the model for {response} are: {listed(needed, 6)}"
        if needed
        else f"No single term is clearly needed to explain {response}"
    )
    if given:
        words = f"Beside {given}, which every model has, {words[0].lower()}{words[1:]}"
    if doubtful:
        words += f". The data leave {listed(doubtful, 5)} in doubt"
    return f"{words}."


def _models(table: dict[str, Any]) -> str:
    names, shares = table["formula"], table["probability"]
    if "noise" in table:
        names = [f"{name} with {n} noise" for name, n in zip(names, table["noise"], strict=True)]
    if shares[0] >= _CLEAR:
        return (
            f"Of the {len(names):,} models compared, the data favour {names[0]}, "
            f"with a probability of {_percent(shares[0])}."
        )
    return (
        f"The data do not single out one of the {len(names):,} models: the most probable is "
        f"{names[0]} ({_percent(shares[0])}), followed by {names[1]} ({_percent(shares[1])})."
    )


def _coefficients(fit: Results, found: dict[str, dict[str, Any]]) -> str:
    table = found["coefficients"]
    rows = list(zip(table["name"], table["mean"], table["lower"], table["upper"], strict=False))
    effects = [row for row in rows if row[0] != "Intercept"]
    predictors = fit.predictors
    if rows and not predictors:
        return f"The level of {fit.response} is {_with_interval(*rows[0][1:])}."
    # The coefficients of a curve's columns mean little one by one.
    plain = all(name.partition("[")[0] in predictors for name, *_ in effects)
    if not plain or not effects or "scales" in found or len(rows) < len(table["name"]):
        return _shape(fit) or _clear_coefficients(fit, effects, len(rows) == len(table["name"]))
    name, *figures = effects[0]
    if len(effects) == 1 and name in predictors:
        unit = "day" if predictors[name].kind == "date" else "unit"
        return f"For each {unit} of {name}, {fit.response} changes by {_with_interval(*figures)}."
    clear = _higher_and_lower([(name, lower, upper) for name, _, lower, upper in effects])
    if not clear:
        return f"No term has a clear effect on {fit.response}: every 95% interval includes zero."
    rest = sum(lower <= 0 <= upper for *_, lower, upper in effects)
    words = f"Other terms being equal, {fit.response} is {clear}."
    if rest:
        words += f" The 95% interval includes zero for {counted(rest, 'other coefficient')}."
    return words


def _shape(fit: Results) -> str:
    """Where a curve of one predictor is lowest and highest; nothing for any other model."""
    transect = Transect.along(fit, None) if fit.predictors else None
    if transect is None or transect.holds_others or transect.kind == "category":
        return ""
    grid = transect.grid(None, fine=True)
    try:
        curve = fit.curve(transect.rows(grid))
        # Very heavy tails leave the curve without a mean.
        heights = curve.mean if np.isfinite(curve.mean).all() else curve.quantile(0.5)
    except InputError:  # an expression may be undefined between the rows
        return ""
    if np.isnan(heights).any():
        return ""

    def point(index: np.intp) -> str:
        where = rounded(grid[index], grid[-1] - grid[0])
        if transect.kind == "date":
            where = str(transect.coordinates(grid)[index].astype("datetime64[D]"))
        height = rounded(heights[index], heights.max() - heights.min())
        return f"{height}, near {transect.label} = {where}"

    return (
        f"Within the data, the fitted {fit.response} is lowest at {point(heights.argmin())}, "
        f"and highest at {point(heights.argmax())}."
    )


def _clear_coefficients(fit: Results, effects: list[tuple[Any, ...]], whole: bool) -> str:
    fitted = _fitted(fit)
    if not (effects and whole):
        return f"{fitted}."
    clear = [name for name, _, lower, upper in effects if lower > 0 or upper < 0]
    if not clear:
        return f"{fitted}, and the 95% interval of each term's coefficient includes zero."
    return f"{fitted}, and the 95% intervals exclude zero for {listed(clear, 6)}."


def _with_interval(mean: float, lower: float, upper: float) -> str:
    middle, low, high = (rounded(value, 2.5 * (upper - lower)) for value in (mean, lower, upper))
    return f"{middle} (95% interval {low} to {high})"


def _noise(fit: Results) -> str:
    if any(note.kind == "exact" for note in fit.notes):
        return "The fit is exact."
    if fit.method.noise_is_known:
        return ""
    typical = float(fit.noise_sd.quantile(0.5)[0])
    return f"A reading typically lies about {rounded(typical, 10 * typical)} from the fit."
