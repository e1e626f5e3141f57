"""The names and the order of the printed coefficients.

The ordinary ones come first, then the smooths', and then the groups' or the absorbed levels.
"""

import numpy as np

from bayeslin.arrays import Indices
from bayeslin.design.blocks import coded, is_penalised, width_of
from bayeslin.design.plan import Plan


def levels_start(plan: Plan) -> int:
    """The number of coefficients before those of any groups or absorbed levels."""
    return len(plan.names) + len(plan.penalised_names)


def effect_ranges(plan: Plan) -> dict[str, range]:
    """Each effect's coefficients, by its stem. Candidates that differ in their terms share them."""
    start, found = levels_start(plan), {}
    for stem, levels in _levels(plan).items():
        found[stem] = range(start, start := start + len(levels))
    return found


def printed_names(plan: Plan) -> list[str]:
    """The names of all the coefficients."""
    own = (f"{stem}[{level}]" for stem, levels in _levels(plan).items() for level in levels)
    return [*plan.names, *plan.penalised_names.values(), *own]


def _levels(plan: Plan) -> dict[str, tuple[str, ...]]:
    if plan.absorbed is not None:
        return {plan.absorbed.factors[0].variables[0].columns[0]: plan.levels(plan.grouping)[1:]}
    return {s: plan.levels(term.variable) for term in plan.group_terms.values() for s in term.stems}


def in_order_of_terms(plan: Plan, printed: Indices) -> Indices:
    """Some coefficients, with any absorbed levels moved to the place of their term."""
    if plan.absorbed is None:
        return printed
    terms = plan.model_space.candidates[0].terms
    blocks = (
        block for term in terms[: terms.index(plan.absorbed)] for block in plan.blocks_of[term]
    )
    earlier = coded([block for block in blocks if not is_penalised(block)])
    place = sum(width_of(block) for pieces in earlier for block in pieces) - 0.5
    places = np.where(printed < levels_start(plan), printed, place)
    return printed[np.argsort(places, kind="stable")]
