"""Absorbed categories as JSON: the weight in each cell, and each level's effects."""

from typing import Any

from bayeslin.design.plan import Plan
from bayeslin.storage.values import compact, finite, indices, packed, squarable
from bayeslin.summary.cells import Cells, Crossing
from bayeslin.summary.levels import Levels


def encode(levels: Levels, plan: Plan) -> dict[str, Any]:
    """Only the cells that have rows are listed."""
    codes, weights = levels.cells.filled()
    return {
        "categories": list(plan.absorbed),
        "cells": list(map(packed, codes)),
        "weights": compact(weights),
        "effects": compact(levels.effects),
    }


def decode(saved: dict[str, Any], plan: Plan) -> Levels:
    """The levels, checked against the plan."""
    if not plan.absorbed or saved["categories"] != list(plan.absorbed):
        raise ValueError("its absorbed categories are not those of its formula")
    shape, weights = plan.cells_shape, finite(saved["weights"], -1)
    codes = [
        indices(own, count, len(weights)) for own, count in zip(saved["cells"], shape, strict=True)
    ]
    cells = Cells.of(Crossing(codes, shape), weights)
    if (weights <= 0).any() or not cells.totals.all():
        raise ValueError("an absorbed level has no weight")
    return Levels(cells, squarable(saved["effects"], sum(shape), len(plan.keys) + 1))
