"""A model's Gaussian posterior as the JSON of what it follows from: its prior and its systems."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.inference.conditionals.bounded import binding
from bayeslin.inference.engine import pick_back_end
from bayeslin.inference.integrals import Integrated
from bayeslin.inference.posterior.component import Component
from bayeslin.model.noise import Noise, Whitener
from bayeslin.model.priors.covariance import Covariance, reported
from bayeslin.model.priors.forms import GaussianPrior, PriorRows, ScaledBlock
from bayeslin.model.variance import Fixed
from bayeslin.numerics.integration import Rule, Theta
from bayeslin.numerics.integration.hyperparameter import distinct
from bayeslin.results.analysis import Analysis
from bayeslin.storage.rules import ANY_SCALE
from bayeslin.storage.values import (
    MOST_EXPONENT,
    between,
    compact,
    finite,
    indices,
    packed,
    squarable,
)
from bayeslin.summary.problem import Problem
from bayeslin.summary.system import LinearSystem


def encode(prior: GaussianPrior) -> dict[str, Any]:
    """The prior, less the laws of its unknown scales."""

    def block(each: ScaledBlock) -> dict[str, Any]:
        log_g = each.scale.centre if each.scale.is_known else None
        return {"name": each.name, "indices": packed(each.indices), "log_g": log_g}

    rows = prior.prior_rows
    return {
        "columns": packed(prior.columns),
        "transform": compact(prior.transform),
        "blocks": list(map(block, prior.blocks)),
        "by_group": list(map(block, prior.grouped)),
        "rows": rows and [compact(rows.matrix), compact(rows.target), float(rows.log_jacobian)],
    }


def decode(
    saved: dict[str, Any], rule: Rule, noise: Noise, whitener: Whitener, analysis: Analysis
) -> Component:
    """The component, solved again from its prior at the rule's nodes."""
    problem, candidates = analysis.problem, analysis.basis_map.candidates
    columns = indices(saved["columns"], problem.width, -1)
    penalties = {each.name: each for each in candidates.penalties}
    width = len(columns)

    def block(each: dict[str, Any], count: int) -> ScaledBlock:
        log_g = each["log_g"]
        scale = (
            ANY_SCALE
            if log_g is None
            else Fixed(float(between(-MOST_EXPONENT, MOST_EXPONENT, log_g)))
        )
        name, own = str(each["name"]), indices(each["indices"], count, -1)
        if (penalty := penalties.get(name)) is None:
            return ScaledBlock(name, own, scale)
        return ScaledBlock(name, own, scale, penalty, Covariance.of(problem, penalty))

    transform = squarable(saved["transform"])
    rows = None
    if saved["rows"] is not None:
        matrix, target, log_jacobian = saved["rows"]
        matrix = squarable(matrix, -1, width)
        rows = PriorRows(matrix, squarable(target, len(matrix)), float(finite(log_jacobian)))
    prior = GaussianPrior(
        columns,
        squarable(transform, *[width] * transform.ndim),
        tuple(block(each, width) for each in saved["blocks"]),
        rows,
        tuple(block(each, problem.width) for each in saved["by_group"]),
    )
    bounds = binding(candidates.bounds, prior)
    if not noise.is_gaussian or (bounds is not None and len(bounds.low) > 1):
        raise ValueError("its posterior does not follow from its prior")
    back_end = pick_back_end(problem, prior, noise, whitener, bounds)
    assert isinstance(back_end, Integrated)
    derived = {each.name for own in prior.covariances for each in reported(own.effects)}
    rule = replace(rule, theta={n: values for n, values in rule.theta.items() if n not in derived})
    if {each.name for each in back_end.unknowns} != set(rule.theta):
        raise ValueError("its nodes are not of its unknowns")
    with np.errstate(all="ignore"):
        component = back_end.component(rule)
        finite(component.rule.log_integral)
    return component


def encode_systems(noise: Noise, components: Sequence[Component]) -> dict[str, Any] | None:
    """The whitened factor at each value of the noise's unknowns, if only the rows can give it."""
    own = [(c.rule.theta, c.recipe) for c in components if c.noise == noise and c.recipe]
    if not own or not noise.needs_rows:
        return None
    every = {name: np.concatenate([theta[name] for theta, _ in own]) for name in noise.names}
    theta = distinct(every, noise.names)[0]
    systems = own[0][1].whitener(theta)
    _, rows, width = systems.factor.shape
    return {
        "theta": [compact(theta[name]) for name in noise.names],
        "rows": rows,
        "factors": compact(systems.factor[:, *np.triu_indices(rows, 0, width)]),
        "log_det": compact(systems.log_det),
        "group_blocks": None if systems.group_blocks is None else compact(systems.group_blocks),
    }


def decode_systems(saved: dict[str, Any] | None, noise: Noise, problem: Problem) -> Whitener:
    """A whitener that looks those factors up, and so knows only the saved nodes."""
    table: dict[tuple[float, ...], int] = {}
    if saved is not None:
        log_det = finite(saved["log_det"], -1)
        count, width = len(log_det), problem.width + 1
        rows = int(between(0, width, saved["rows"]))
        upper = np.triu_indices(rows, 0, width)
        factors = np.zeros((count, rows, width))
        factors[:, *upper] = squarable(saved["factors"], count, len(upper[0]))
        blocks = None
        if (groups := problem.groups) is not None:
            blocks = squarable(saved["group_blocks"], count, groups.count, -1, width)
        keys = _keys([finite(each, count) for each in saved["theta"]])
        table = {key: index for index, key in enumerate(keys)}

    def whiten(theta: Theta) -> LinearSystem:
        which = [table[key] for key in _keys([theta[name] for name in noise.names])]
        return LinearSystem(
            factors[which], log_det[which], None if blocks is None else blocks[which]
        )

    return whiten


def _keys(columns: list[Array]) -> list[tuple[float, ...]]:
    return list(zip(*(column.tolist() for column in columns), strict=True)) or [()]
