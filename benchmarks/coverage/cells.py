"""A simulation, and what it counts."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import bayeslin as bl

Rng = np.random.Generator
Held = dict[str, float]  # by question, the share of one simulation's intervals that hold the truth


class Cell(NamedTuple):
    """A simulation. The questions in `no_ceiling` may cover more than 98%, for the reason given."""

    simulate: Callable[[Rng], Held]
    trials: int = 400
    no_ceiling: tuple[str, ...] = ()


def holds(estimate: bl.Estimate, truth: Any) -> float:
    lower, upper = estimate.interval()
    return float(np.mean((lower <= truth) & (truth <= upper)))


def row_holds(fit: bl.Fit, title: str, name: str, truth: float) -> float:
    table = fit.table(title)
    row = table["name"].index(name)
    return float(table["lower"][row] <= truth <= table["upper"][row])


def halves(table: dict[str, Any], rows: int) -> tuple[dict[str, Any], dict[str, Any]]:
    return {k: v[:rows] for k, v in table.items()}, {k: v[rows:] for k, v in table.items()}


def cell(
    simulate: Any,
    *arguments: Any,
    trials: int = 400,
    no_ceiling: tuple[str, ...] = (),
    **options: Any,
) -> Cell:
    return Cell(lambda rng: simulate(rng, *arguments, **options), trials, no_ceiling)
