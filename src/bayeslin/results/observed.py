"""The rows behind a fit, and where its predictors lie."""

from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.data.columns import Column, Dates, Kind, Labels, stored
from bayeslin.design.calendar import nearest_among
from bayeslin.design.rows import Rows
from bayeslin.design.spec import is_calendar
from bayeslin.names import quoted
from bayeslin.reading.data_summary import DataSummary


@dataclass(frozen=True)
class Predictor:
    """A column that the terms read: its limits or levels, and a value to hold it at.

    If it only ever names groups, `grouping` has the columns of the simplest grouping that it is
    in, and `groups` has that grouping's labels.
    """

    kind: Kind
    low: Any
    high: Any
    levels: tuple[str, ...]
    typical: Any
    grouping: tuple[str, ...] = ()
    groups: tuple[str, ...] = field(default=(), repr=False)
    is_binary: bool = False  # a number that has only the two values at its limits


@dataclass(frozen=True)
class Observed:
    """The rows used: predictors, response, error bars, weights over their mean, and positions.

    `places` are the columns that give a row's time, series or cluster.
    """

    columns: dict[str, Any]
    response: Array
    sigma: Array | None
    weights: Array | None
    positions: Array
    places: dict[str, Any] = field(default_factory=dict)


def _inputs(summary: DataSummary) -> list[str]:
    return list(summary.model.predictors | summary.model.noise_variables)


def _text(summary: DataSummary, name: str) -> str:
    """A number that is also a fixed category can take only its levels, and so counts as one."""
    text = f"C({quoted(name)})"
    is_fixed = text in summary.design.extents and text not in summary.model.pooled
    return text if is_fixed else quoted(name)


def predictors(summary: DataSummary) -> dict[str, Predictor]:
    """Each predictor, by name."""
    extents = {name: summary.design.extents[_text(summary, name)] for name in _inputs(summary)}
    found = {}
    for name, e in extents.items():
        mean, is_binary = summary.typical.get(name, (e.centre, False))
        typical = e.levels[0] if e.levels else np.array(mean)[()]
        if e.kind == "date":
            (typical,) = nearest_fitted(summary, name, np.array([mean], float))
        found[name] = Predictor(
            e.kind,
            copy(e.low),
            copy(e.high),
            e.levels,
            typical,
            is_binary=is_binary and not e.levels,
        )
    model_space = summary.model.model_space
    for text in sorted(model_space.groupings, key=lambda t: -len(model_space.variables[t].columns)):
        columns, labels = model_space.variables[text].columns, summary.design.extents[text].levels
        for name in (name for name in columns if quoted(name) in summary.model.pooled):
            found[name] = replace(found[name], grouping=tuple(columns), groups=labels)
    return found


def observed(summary: DataSummary, rows: Rows) -> Observed:
    """The rows of a fit as plain arrays."""
    model = summary.model

    def column(text: str) -> Any:
        return _plain(rows.values[text]) if rows.size else np.empty(0)

    response = column(model.model_space.response.text)
    sigma = weights = None
    if model.sigma is not None:
        per_row = isinstance(model.sigma, str)
        sigma = column(quoted(str(model.sigma))) if per_row else np.full(len(response), model.sigma)
    if model.weights is not None and rows.size:
        weights = (
            column(quoted(model.weights)) * summary.statistics.count / summary.statistics.weight
        )
    columns = {name: column(_text(summary, name)) for name in _inputs(summary)}
    places = {name: column(quoted(name)) for name in model.places}
    return Observed(columns, response, sigma, weights, np.array(rows.positions), places)


def _plain(column: Column) -> Any:
    if isinstance(column, Labels):
        return np.array(column.levels, object)[column.codes]
    return stored(column).astype(float)


def nearest_fitted(summary: DataSummary, name: str, values: Array) -> Array:
    """Values that we chose for a predictor, with any dates moved to where the fit has a curve.

    With weekday() on working days, for instance, it has none on a Saturday.
    """
    model, extents = summary.model, summary.design.extents
    levels = {
        node.value: extents[text].levels
        for text, node in model.model_space.variables.items()
        if is_calendar(node, model.functions) and node.columns == (name,)
    }
    if not levels or not summary.statistics.rows:
        return values
    return nearest_among(Dates(values, extents[quoted(name)].zone), levels)
