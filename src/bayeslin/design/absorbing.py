"""Which category, if any, has so many levels that it is absorbed and gets no columns."""

from collections.abc import Mapping

from bayeslin.design.extent import Extent
from bayeslin.design.spec import ModelSpec
from bayeslin.formula.terms import INTERCEPT, Factor, ModelSpace, Term

MOST_WRITTEN_OUT = 200


def absorbed_in(model: ModelSpec, extents: Mapping[str, Extent]) -> str | None:
    """The largest, among those whose absorption changes no answer.

    Its levels must be free in every candidate, as they are under a flat prior beside an
    intercept. It may be in no other term, and the noise must leave the rows' weights as given.
    """
    model_space = model.model_space
    sizes = {text: len(extents[text].levels) for text in model_space.variables}
    large = sorted(
        (text for text in sizes if sizes[text] > MOST_WRITTEN_OUT), key=sizes.__getitem__
    )
    if not large or not (model.prior.is_flat_alone and model.has_white_noise):
        return None
    if model.correlated or model.bounds or model.discount or model_space.groupings:
        return None
    return next((text for text in reversed(large) if _is_free(text, model_space)), None)


def _is_free(text: str, model_space: ModelSpace) -> bool:
    node = model_space.variables[text]
    alone = Term((Factor("power", node, (node,)),))
    uses = {t for t in model_space.terms for f in t.factors if node in f.variables}
    return uses == {alone} and all(
        {INTERCEPT, alone} <= set(c.terms) for c in model_space.candidates
    )
