"""What a noise model took from the rows, as JSON."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayeslin.arrays import TINY, days_since_1970
from bayeslin.design.rows import LARGEST
from bayeslin.model.noise import AR1, Noise, Robust, Spread
from bayeslin.model.noise.errors_in_x import SLOPES, ErrorsInX
from bayeslin.model.noise.noise import LEAST_SD, Survey
from bayeslin.model.noise.power import Power
from bayeslin.model.noise.spread import PENALISED
from bayeslin.model.noise.trend import Trend
from bayeslin.storage.values import HUGE, between, compact, finite, indices, squarable
from bayeslin.summary.clock import Clock
from bayeslin.summary.problem import Problem


def encode(value: Any) -> dict[str, Any]:
    """A mapping, an array or a plain value, under a key that says which."""
    if isinstance(value, Mapping):
        return {"map": {name: encode(each) for name, each in value.items()}}
    if isinstance(value, np.ndarray):
        return {"array": compact(value)}
    return {"value": value.item() if isinstance(value, np.generic) else value}


def decode(saved: dict[str, Any], noise: Noise, problem: Problem) -> Survey:
    """The inverse of that, checked against the fit. Whole numbers in arrays come back as floats."""
    survey: Survey = _decoded(saved)
    if not noise.needs_rows:
        return survey
    for part in noise.parts:
        own = survey[part.name] if len(noise.parts) > 1 else survey
        if not isinstance(own, dict):
            raise ValueError("a survey is not a map")
        if isinstance(part, AR1 | Trend):
            _check_series(own, part, noise, problem)
        elif isinstance(part, Spread):
            _check_spread(own, list(problem.labels[part.key]))
        elif isinstance(part, Robust):
            _check_sandwich(own, problem)
        elif isinstance(part, ErrorsInX):
            _check_errors_in_x(own, len(part.predictors), problem)
        elif isinstance(part, Power) and own:
            _check_numbers(own, middle=(-750, 750), sd=(0, 750))
    return survey


def _decoded(saved: dict[str, Any]) -> Any:
    if "map" in saved:
        return {name: _decoded(each) for name, each in saved["map"].items()}
    return finite(saved["array"]) if "array" in saved else saved["value"]


def _check_numbers(survey: Survey, **limits: tuple[float, float]) -> None:
    for name, (low, high) in limits.items():
        if not (isinstance(survey[name], int | float) and low <= survey[name] <= high):
            raise ValueError(f"a survey's {name} is out of range")


def _check_arrays(survey: Survey, **shapes: tuple[int, ...]) -> None:
    """In a shape, -1 is any length."""
    for name, shape in shapes.items():
        if not isinstance(survey[name], np.ndarray) or survey[name].ndim != len(shape):
            raise ValueError(f"a survey's {name} is no array of the right shape")
        squarable(survey[name], *shape)


def _check_clock(saved: Survey) -> None:
    clock = Clock(**saved)
    _check_numbers(saved, step=(1e-150, 1e151), whole=(0, 1), is_date=(0, 1), months=(0, 1e6))
    if clock.monday is not None:
        _check_numbers(saved, monday=(0, 10))
    if clock.weekday is not None:
        between(-31, 31, clock.weekday[1:], 2)
    if not isinstance(clock.months, int):
        raise ValueError("its clock counts no whole number of months")
    finite(clock.after(float(days_since_1970(np.datetime64("2000-01-03"))), 1))


def _check_series(survey: Survey, lead: AR1 | Trend, whole: Noise, problem: Problem) -> None:
    """A trend keeps every row, and AR(1) the last of each series."""
    _check_clock(survey["clock"])
    kept = "matrix" if isinstance(lead, Trend) else "last"
    columns = survey["columns"]
    rows = len(survey[kept])
    _check_arrays(survey, relative=(max(rows, 1), 1))
    _check_arrays(survey, **{kept: (rows, problem.width + 1)})
    between(TINY, HUGE, survey["relative"])
    _check_arrays(columns, **dict.fromkeys(columns, (rows, -1)))
    for part in (part for part in whole.parts if isinstance(part, Spread)):
        _check_arrays(columns, **{part.key: (rows, len(problem.labels[part.key]))})
    if isinstance(lead, Trend):
        _check_arrays(columns, **{lead.time: (problem.rows, 1)})
        _check_numbers(survey, plausible=(TINY, HUGE))
        times = columns[lead.time][:, 0]
        steps = Clock(**survey["clock"]).between(times[:-1], times[1:])
        between(1e-30, 1e30, between(0, 1e30, steps).sum())
        return
    if survey["time"] not in ([lead.time] if lead.time else [None, *problem.cadences]):
        raise ValueError("its clock is not that of its noise")
    _check_arrays(columns, **{name: (rows, 1) for name in (survey["time"], lead.by) if name})
    _check_numbers(survey, span=(0, LARGEST), size=(problem.size, problem.size))
    if problem.groups is not None:
        _check_arrays(survey, effects=(-1,), slots=(rows, len(problem.groups.effects)))
        indices(survey["effects"], problem.width, len(problem.groups.effects))
        indices(survey["slots"], problem.size)
    if problem.unknowns:
        _check_arrays(survey, inputs=(-1, rows))


def _check_spread(survey: Survey, labels: list[str]) -> None:
    if survey["labels"] != labels:
        raise ValueError("the columns of its Spread are not those of its terms")
    ordinary = sum(not label.startswith(PENALISED) for label in labels)
    _check_arrays(survey, centres=(len(labels),), factor=(ordinary, ordinary))
    between(1e-170, HUGE, np.abs(np.diag(survey["factor"])))


def _check_sandwich(survey: Survey, problem: Problem) -> None:
    rank, kept = len(survey["columns"]), len(survey["owners"])
    _check_arrays(survey, columns=(rank,), inverse=(rank, rank), seen=(-1, rank))
    _check_arrays(survey, hidden=(-1, rank), axes=(kept, rank), owners=(kept,), weights=(-1,))
    _check_numbers(survey, share=(TINY, 1), clusters=(2, problem.readings))
    indices(survey["columns"], problem.size)
    indices(survey["owners"], len(survey["weights"]))
    between(0, 1 - 1e-12, np.sum(survey["axes"] ** 2, axis=1))
    between(0, problem.readings, survey["weights"])


def _check_errors_in_x(survey: Survey, predictors: int, problem: Problem) -> None:
    moving = list(problem.labels[SLOPES])
    _check_arrays(survey, moving=(-1,), slopes=(len(moving),), errors=(len(moving),))
    _check_arrays(survey, variances=(predictors,))
    _check_numbers(survey, sd=(LEAST_SD, LARGEST), is_free=(0, 1))
    between(TINY, HUGE, np.append(survey["errors"], survey["variances"]))
    agrees_on_sd = (survey["known"] is None) == (problem.noise_sd is None)
    if survey["moving"].tolist() != moving or not agrees_on_sd:
        raise ValueError("its errors in x are not those of its model")
    if survey["known"] is not None:
        _check_numbers(survey, known=(LEAST_SD, LARGEST))
