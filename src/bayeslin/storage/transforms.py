"""A comparison of transforms of the response as JSON, apart from the fit to each."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin.results.analysis import Analysis
from bayeslin.results.transforms.weighing import Member, Transforms
from bayeslin.storage.values import finite, floats, packed, shares

_TEXT = ("formula", "noise")


def encode(state: Transforms) -> dict[str, Any]:
    """The formulas, each fit's probability, the table of models and any learned power."""
    return {
        "formulas": state.model.formulas,
        "probabilities": [own.probability for own in state.members],
        "models": {
            n: column if n in _TEXT else packed(column) for n, column in state.models.items()
        },
        "powers": None if state.powers is None else packed(state.powers),
    }


def decode(saved: dict[str, Any], analyses: list[Analysis]) -> Transforms:
    """With the fit to each transform."""
    formulas, table = tuple(map(str, saved["formulas"])), saved["models"]
    model = replace(analyses[0].model, formulas=formulas, unlisted=(), is_weighed=False)
    if not model.transforms or model.columns.keys() != analyses[0].model.columns.keys():
        raise ValueError("its transforms are not of its response")
    count = len(table["formula"])
    models: dict[str, Any] = {name: list(map(str, table[name])) for name in _TEXT if name in table}
    models["size"] = finite(table["size"], count).astype(int)
    models |= {
        name: floats(table[name], count)
        for name in ("log_likelihood", "log_bayes_factor", "probability")
    }
    powers = None if saved["powers"] is None else finite(saved["powers"], 2, -1)
    if powers is not None and not (len(powers[0]) > 1 and (np.diff(powers[0]) > 0).all()):
        raise ValueError("its powers are out of order")
    probabilities = shares(saved["probabilities"], len(analyses)).tolist()
    return Transforms(model, list(map(Member, analyses, probabilities)), models, powers, None)
