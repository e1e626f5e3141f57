"""The names and the order of the printed coefficients.

The ordinary ones come first, then the smooths' or a shape's unknowns, and then the groups' or the
absorbed levels.
"""

from collections.abc import Iterable

import numpy as np

from bayeslin.arrays import Indices
from bayeslin.design import absorbing
from bayeslin.design.blocks import coded, is_penalised, stem_of_levels, width_of
from bayeslin.design.plan import Plan


def levels_start(plan: Plan) -> int:
    """The number of coefficients before those of any groups or absorbed levels."""
    return len(plan.names) + len(plan.penalised_names) + len(plan.unknowns)


def effect_ranges(plan: Plan) -> dict[str, range]:
    """Each effect's coefficients, by its stem. Candidates that differ in their terms share them."""
    start, found = levels_start(plan), {}
    for stem, levels in _levels(plan).items():
        found[stem] = range(start, start + len(levels))
        start += len(levels)
    return found


def printed_names(plan: Plan) -> list[str]:
    """The names of all the coefficients."""
    return names_at(plan, np.arange(levels_start(plan) + sum(map(len, _levels(plan).values()))))


def names_at(plan: Plan, printed: Indices) -> list[str]:
    """The names of some coefficients, at the cost of those alone."""
    names, levels = np.empty(len(printed), object), _levels(plan)
    plain = [*plan.names, *plan.penalised_names.values(), *plan.unknowns]
    is_plain = printed < levels_start(plan)
    names[is_plain] = [plain[index] for index in printed[is_plain].tolist()]
    for stem, own in effect_ranges(plan).items():
        within, labels = (own.start <= printed) & (printed < own.stop), levels[stem]
        names[within] = [f"{stem}[{labels[i]}]" for i in (printed[within] - own.start).tolist()]
    return list(names)


def stem_of(plan: Plan, category: str) -> str:
    """What the names of an absorbed category's coefficients begin with."""
    return stem_of_levels(plan.model_space.variables[category])


def level_indices(plan: Plan, categories: Iterable[str]) -> Indices:
    """The coefficients of some absorbed categories."""
    ranges = [effect_ranges(plan)[stem_of(plan, text)] for text in categories]
    return np.concatenate([np.arange(0), *(np.arange(own.start, own.stop) for own in ranges)])


def folded(plan: Plan) -> list[str]:
    """The absorbed categories that are too large for a printout to list."""
    return [text for text in plan.absorbed if len(plan.levels(text)) > absorbing.MOST_WRITTEN_OUT]


def _levels(plan: Plan) -> dict[str, tuple[str, ...]]:
    if plan.absorbed:
        in_order = sorted(plan.absorbed, key=lambda t: plan.largest.terms.index(plan.absorbed[t]))
        return {stem_of(plan, text): plan.levels(text)[1:] for text in in_order}
    return {s: plan.levels(term.variable) for term in plan.group_terms.values() for s in term.stems}


def in_order_of_terms(plan: Plan, printed: Indices) -> Indices:
    """Some coefficients, with any absorbed levels moved to the place of their term."""
    terms, places = plan.largest.terms, printed.astype(float)
    for text, term in plan.absorbed.items():
        blocks = (block for each in terms[: terms.index(term)] for block in plan.blocks_of[each])
        earlier = coded([block for block in blocks if not is_penalised(block)])
        own = effect_ranges(plan)[stem_of(plan, text)]
        within = (own.start <= printed) & (printed < own.stop)
        places[within] = sum(width_of(block) for pieces in earlier for block in pieces) - 0.5
    return printed[np.argsort(places, kind="stable")]
