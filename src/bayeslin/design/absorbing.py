"""Which categories are fixed, and which of those are absorbed and get no columns."""

from collections.abc import Mapping

from bayeslin.design.blocks import Shapes
from bayeslin.design.extent import Extent
from bayeslin.design.spec import ModelSpec
from bayeslin.formula.terms import INTERCEPT, Factor, ModelSpace, Term

MOST_WRITTEN_OUT = 200
MOST_BESIDE = 5  # levels of a second category, whose columns then cost no more than absorbing it


def fixed_categories(model_space: ModelSpace, shapes: Shapes) -> dict[str, Term]:
    """Those that are a term of every candidate, with that term; the largest first."""
    sizes = {text: len(shape) for text, shape in shapes.items() if isinstance(shape, tuple)}
    found = {}
    for text in sorted(sizes, key=lambda text: (-sizes[text], text)):
        node = model_space.variables[text]
        term = Term((Factor("power", node, (node,)),))
        if all(term in candidate.terms for candidate in model_space.candidates):
            found[text] = term
    return found


def absorbed_in(model: ModelSpec, extents: Mapping[str, Extent]) -> tuple[str, ...]:
    """The largest one or two, among those whose absorption changes no answer.

    Their levels must be free in every candidate, as they are under a flat prior beside an
    intercept. They may be in no other term, and the noise must leave the rows' weights as given.
    """
    model_space = model.model_space
    levels = {text: own for text in model_space.variables if (own := extents[text].levels)}
    if not any(len(own) > MOST_WRITTEN_OUT for own in levels.values()):
        return ()
    if not (model.prior.is_flat_alone and model.has_closed_form):
        return ()
    if model.correlated or model.bounds or model.discount or model_space.groupings:
        return ()
    fixed = fixed_categories(model_space, levels)
    free = [text for text, term in fixed.items() if _is_free(term, model_space)]
    if not free or len(levels[free[0]]) <= MOST_WRITTEN_OUT:
        return ()
    return free[0], *(text for text in free[1:2] if len(levels[text]) > MOST_BESIDE)


def _is_free(term: Term, model_space: ModelSpace) -> bool:
    node = term.factors[0].variables[0]
    uses = {t for t in model_space.terms for f in t.factors if node in f.variables}
    return uses == {term} and all(INTERCEPT in c.terms for c in model_space.candidates)
