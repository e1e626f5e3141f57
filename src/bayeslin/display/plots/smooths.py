"""Which predictors are inside smooth terms."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from bayeslin.display.plots.inside import model_of
from bayeslin.display.plots.transect import Transect

if TYPE_CHECKING:
    from bayeslin.results.fit import Results


def smoothed(fit: Results) -> list[str]:
    """The predictors that are inside a smooth term."""
    inside = _named_in(fit, " ".join(_smooth_terms(fit)))
    return [name for name, each in fit.predictors.items() if name in inside and not each.levels]


def surfaces(fit: Results) -> list[tuple[str, str]]:
    """The two predictors of each smooth surface."""
    if all(len(_named_in(fit, term)) < 2 for term in _smooth_terms(fit)):
        return []
    pairs = []
    for name in fit.table("scales")["name"]:
        term, found, _ = name.rpartition(" share of ")
        inside = [each for each in _named_in(fit, term) if each in Transect.numeric(fit)]
        if found and len(inside) > 1:
            pairs.append((inside[0], inside[1]))
    return list(dict.fromkeys(pairs))


def _smooth_terms(fit: Results) -> list[str]:
    """What is inside each smooth."""
    terms = (term.label for term in model_of(fit).model_space.terms)
    return [term.removeprefix("smooth") for term in terms if term.startswith("smooth(")]


def _named_in(fit: Results, text: str) -> list[str]:
    """The predictors that a piece of a formula names, in its order."""
    found = {
        name: match.start()
        for name in fit.predictors
        if (match := re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.(=])", text))
    }
    return sorted(found, key=found.__getitem__)
