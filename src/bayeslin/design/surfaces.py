"""The prior of a surface, over its columns as the plan orders them."""

from typing import cast

import numpy as np

from bayeslin.design.blocks import Block, is_penalised, width_of
from bayeslin.design.design import Design
from bayeslin.model.terms.surface import Margin, SurfacePrior, share_of_curvature
from bayeslin.summary.candidates import Penalty


def surface_penalty(design: Design, name: str, free: int, blocks: list[Block]) -> Penalty:
    """The penalty of a term whose penalised blocks each begin with two margins."""
    orders, sheets = [], []
    numbers: dict[tuple[Block, int], int] = {}
    for block in filter(is_penalised, blocks):
        first, second = (cast(Margin, design.bases[part]) for part in block[:2])
        for pair in ((i, j) for i in first.orders for j in second.orders):
            for column in range(width_of(block[2:])):
                orders.append(pair)
                sheets.append(numbers.setdefault((block[2:], column), len(numbers)))
    prior = SurfacePrior(first, second, np.array(orders), np.array(sheets))
    along = design.model.model_space.variables[block[0].variable].label
    share = share_of_curvature(f"{name} share of {along}")
    return Penalty(name, free, (share,), lambda theta: prior.root(theta[share.name]))
