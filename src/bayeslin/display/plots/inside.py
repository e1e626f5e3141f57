"""What pictures need of a fit beyond its public face. No other module here reaches into one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bayeslin.design.rows import Rows
    from bayeslin.design.spec import ModelSpec
    from bayeslin.results.derived.grid import Members
    from bayeslin.results.fit import Results


def members_of(fit: Results) -> Members:
    """The analysis of each transform of the response, the most probable first."""
    return fit._members


def model_of(fit: Results) -> ModelSpec:
    """What was asked for, with the most probable transform."""
    return fit._summary.model


def rows_of(fit: Results, data: Any, arrays: dict[str, Any]) -> Rows:
    """The fitted rows, kept or given again."""
    return fit._rows(data, arrays)


def scale_of(fit: Results, scale: str | None, sigma: Any = None) -> str | None:
    """The scale that the fit answers on, when asked for this one."""
    return fit._scale(scale, sigma)
