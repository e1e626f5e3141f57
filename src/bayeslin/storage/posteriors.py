"""A posterior as JSON: for each model, nodes of θ and the coefficients' law at each.

Where that law is Gaussian, it is saved as what it follows from: the model's prior, and the
sufficient statistics at each value of the noise's unknowns, which all the models share (see
`recipes`). Otherwise it is written out (see `mixtures`).
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin.inference.posterior.component import Component
from bayeslin.inference.posterior.posterior import Posterior
from bayeslin.model.noise import Noise, NormalNoise
from bayeslin.numerics.integration import Accuracy
from bayeslin.results.analysis import Analysis
from bayeslin.storage import mixtures, recipes, rules
from bayeslin.storage.values import (
    shares,
)

_POINTS = 2048  # draws that stand for a law which cannot be written out
_SUM_SLACK = 1e-6  # by which rounding may keep the probabilities from adding up to 1


def encode(posterior: Posterior, noises: Sequence[Noise]) -> dict[str, Any]:
    """Its components, and the statistics that they follow from under each noise model."""
    components = [component for component, _ in posterior.members]
    return {
        "systems": [recipes.encode_systems(noise, components) for noise in noises],
        "components": [
            {
                "probability": float(probability),
                "noise": noises.index(component.noise) if component.noise in noises else None,
                **_encoded_component(component),
            }
            for component, probability in posterior.members
        ],
    }


def decode(saved: dict[str, Any], analysis: Analysis, accuracy: Accuracy) -> Posterior:
    """The posterior of an analysis's candidates."""
    problem, noises = analysis.problem, analysis.noises
    whiteners = {
        noise: recipes.decode_systems(systems, noise, problem)
        if noise.needs_rows
        else noise.whitener(problem)
        for noise, systems in zip(noises, saved["systems"], strict=True)
    }
    whiteners[NormalNoise()] = NormalNoise().whitener(problem)
    components = []
    for each in saved["components"]:
        noise = NormalNoise() if each["noise"] is None else noises[each["noise"]]
        rule = replace(rules.decode(each["rule"]), accuracy=accuracy)
        if not set(noise.names) <= set(rule.theta):
            raise ValueError("its nodes lack an unknown of the noise")
        if "prior" in each:
            components.append(
                recipes.decode(each["prior"], rule, noise, whiteners[noise], analysis)
            )
        else:
            components.append(mixtures.decode(each, rule, noise, analysis))
    probabilities = shares([each["probability"] for each in saved["components"]], -1)
    if not abs(probabilities.sum() - 1) < _SUM_SLACK or not probabilities.all():
        raise ValueError("its models' probabilities do not add up to 1")
    members = list(zip(components, probabilities.tolist(), strict=True))
    return Posterior(problem.size, lambda: members)


def _encoded_component(component: Component) -> dict[str, Any]:
    rule = component.rule
    if component.recipe is not None:
        return {
            "rule": rules.encode(rule, weighted=not rule.is_lattice),
            "prior": recipes.encode(component.recipe.prior),
        }
    if (mixture := mixtures.encode(component)) is None:
        return _encoded_component(component.as_points(_POINTS, np.random.default_rng(0)))
    return {"rule": rules.encode(rule, weighted=True), **mixture}
