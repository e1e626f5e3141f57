"""A posterior as JSON: for each model, nodes of θ and the coefficients' law at each.

Where that law is Gaussian, it is saved as what it follows from: the model's prior, and the
sufficient statistics at each value of the noise's unknowns, which all the models share. Otherwise
it is written out, as a mixture.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.inference.conditionals.blocked import GroupRows
from bayeslin.inference.conditionals.bounded import binding
from bayeslin.inference.conditionals.conditional import Conditional
from bayeslin.inference.conditionals.gaussians import Gaussians, written_out
from bayeslin.inference.conditionals.truncated import Truncated
from bayeslin.inference.engine import pick_back_end
from bayeslin.inference.heavy_tails.shaped import PIECES, Pieces, Shaped
from bayeslin.inference.integrals import Integrated
from bayeslin.inference.posterior.component import Component
from bayeslin.inference.posterior.posterior import Posterior
from bayeslin.model.noise import Noise, NormalNoise, Whitener
from bayeslin.model.priors.covariance import Covariance, reported
from bayeslin.model.priors.forms import GaussianPrior, PriorRows, ScaledBlock
from bayeslin.model.variance import BetaPrime, Fixed
from bayeslin.numerics.integration import Accuracy, Axis, Rule, Theta
from bayeslin.numerics.integration.hyperparameter import distinct
from bayeslin.results.analysis import Analysis
from bayeslin.storage.values import (
    as_bits,
    between,
    compact,
    finite,
    floats,
    from_bits,
    indices,
    packed,
    shares,
    squarable,
)
from bayeslin.summary.problem import Problem
from bayeslin.summary.system import LinearSystem

_ANY_SCALE = BetaPrime(0.0)  # a saved rule holds the prior mass of its nodes, so no law is needed


def encode(posterior: Posterior, noises: Sequence[Noise]) -> dict[str, Any]:
    """Its components, and the statistics that they follow from under each noise model."""
    components = [component for component, _ in posterior.members]
    return {
        "systems": [_encoded_systems(noise, components) for noise in noises],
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
        noise: _decoded_systems(systems, noise, problem)
        if noise.needs_rows
        else noise.whitener(problem)
        for noise, systems in zip(noises, saved["systems"], strict=True)
    }
    whiteners[NormalNoise()] = NormalNoise().whitener(problem)
    components = []
    for each in saved["components"]:
        noise = NormalNoise() if each["noise"] is None else noises[each["noise"]]
        rule = replace(_decoded_rule(each["rule"]), accuracy=accuracy)
        if not set(noise.names) <= set(rule.theta):
            raise ValueError("its nodes lack an unknown of the noise")
        if "prior" in each:
            components.append(_rebuilt(each["prior"], rule, noise, whiteners[noise], analysis))
        else:
            components.append(_decoded_mixture(each, rule, noise, analysis))
    probabilities = shares([each["probability"] for each in saved["components"]], -1)
    if not abs(probabilities.sum() - 1) < 1e-6 or not probabilities.all():
        raise ValueError("its models' probabilities do not add up to 1")
    members = list(zip(components, probabilities.tolist(), strict=True))
    return Posterior(problem.size, lambda: members)


def _encoded_component(component: Component) -> dict[str, Any]:
    rule, conditional, cut = component.rule, component.conditional, None
    if component.recipe is not None:
        return {
            "rule": _encoded_rule(rule, weighted=not rule.is_lattice),
            "prior": _encoded_prior(component.recipe.prior),
        }
    if isinstance(conditional, Truncated):
        cut = {
            "row": packed(conditional.row),
            "limits": packed([conditional.low, conditional.high]),
        }
        conditional = conditional.whole
    by_group = {}
    if isinstance(conditional, Shaped):
        by_group, conditional = {"by_group": _encoded_groups(conditional)}, conditional.core
    if (mixture := written_out(conditional)) is None:
        return _encoded_component(component.as_points(2048, np.random.default_rng(0)))
    variances = (
        mixture.variances[:1]
        if (mixture.variances == mixture.variances[0]).all()
        else mixture.variances
    )
    return {
        "rule": _encoded_rule(rule, weighted=True),
        "mixture": {
            "columns": packed(mixture.columns),
            "centre": compact(mixture.centre),
            "axes": compact(mixture.axes),
            "frame": packed(mixture.frame if len(mixture.centre) > 1 else [0]),
            "offsets": compact(mixture.offsets),
            "variances": compact(variances),
            "noise": compact(mixture.noise if np.ptp(mixture.noise) else mixture.noise[:1]),
            "dof": packed(mixture.dof),
        },
        **by_group,
        "bound": cut,
        "reported": [each.name for each in component.hyperparameters],
        "edf": {name: packed(value) for name, value in component.edf.items()},
        "spare": packed(component.spare),
        "has_flat": bool(component.has_flat),
    }


def _decoded_mixture(
    saved: dict[str, Any], rule: Rule, noise: Noise, analysis: Analysis
) -> Component:
    size, nodes, own = analysis.problem.size, len(rule.log_weights), saved["mixture"]
    columns = indices(own["columns"], size, -1)
    axes = squarable(own["axes"], -1, len(columns), -1)
    frames, _, rank = axes.shape
    mixture = Gaussians(
        size,
        columns,
        centre=squarable(own["centre"], frames, len(columns)),
        axes=axes,
        frame=np.broadcast_to(indices(own["frame"], frames, -1), nodes),
        offsets=squarable(own["offsets"], nodes, rank),
        variances=np.broadcast_to(
            between(0, 1e300, own["variances"], -1, rank), (nodes, rank)
        ).copy(),
        noise=np.broadcast_to(between(0, 1e300, own["noise"], -1), nodes).copy(),
        dof=float(between(1e-300, np.inf, own["dof"])),
        log_marginal=np.zeros(nodes),
    )
    groups = saved.get("by_group")
    whole = mixture if groups is None else _decoded_groups(groups, mixture, analysis.problem)
    conditional: Conditional = whole
    if (cut := saved["bound"]) is not None:
        conditional = Truncated(whole, finite(cut["row"], size), *floats(cut["limits"], 2))
    shapes = (
        each
        for penalty in analysis.basis_map.candidates.penalties
        for each in (
            reported(penalty.correlated) if penalty.correlated else penalty.hyperparameters
        )
    )
    known = {name: _ANY_SCALE.hyperparameter(name) for name in rule.theta}
    known |= {each.name: each for each in (*shapes, *noise.hyperparameters) if each.name in known}
    edf = {name: float(value) for name, value in saved["edf"].items()}
    return Component(
        conditional,
        rule,
        noise,
        hyperparameters=[known[name] for name in saved["reported"]],
        find_edf=edf.copy,
        spare=float(saved["spare"]),
        has_flat=bool(saved["has_flat"]),
    )


def _encoded_groups(shaped: Shaped) -> dict[str, Any]:
    return {
        "effects": packed(shaped.effects),
        "loads": compact(shaped.groups.loads),
        "others": compact(shaped.groups.others),
        "roots": compact(shaped.groups.roots),
        "means": compact(shaped.pieces.means),
        "covariances": compact(shaped.pieces.covariances),
        "piece": packed(shaped.piece),
        "stand_in": packed(shaped.stand_in),
        "sds": compact(shaped.sds),
        "sd": shaped.sd,
    }


def _decoded_groups(saved: dict[str, Any], core: Gaussians, problem: Problem) -> Shaped:
    if (layout := problem.groups) is None:
        raise ValueError("it has effects by group, but no groups")
    effects, frames = indices(saved["effects"], problem.width, -1), len(core.centre)
    size, rows, count = len(effects), len(layout.effects), layout.count + 1
    if (roots := squarable(saved["roots"], size, size, -1)).shape[2] <= frames:
        raise ValueError("its groups lack a covariance")
    return Shaped(
        core,
        np.array([layout.slots(effect) for effect in effects]),
        GroupRows(
            squarable(saved["loads"], rows, size, 1, count),
            squarable(saved["others"], rows, len(core.columns) + 1, 1, count),
            np.zeros(roots.shape[2], np.intp),
            roots,
        ),
        effects=effects,
        pieces=Pieces(
            between(-1e30, 1e30, saved["means"], size, PIECES + 1, count).astype(np.float32),
            between(-1e30, 1e30, saved["covariances"], size, size, PIECES + 1, count).astype(
                np.float32
            ),
        ),
        piece=indices(saved["piece"], PIECES, len(core.frame)),
        stand_in=indices(saved["stand_in"], roots.shape[2], frames),
        sds=between(1e-154, 1e154, saved["sds"], frames),
        sd=float(between(1e-154, 1e154, saved["sd"])),
    )


def _encoded_rule(rule: Rule, weighted: bool) -> dict[str, Any]:
    """A grid as the lines of its axes and a mask, or any nodes with their weights."""
    axes = [
        {"name": name, "values": compact(axis.values), "discrete": axis.is_discrete}
        | (
            {"lines": packed(axis.index)}
            if weighted
            else {"log_prior_masses": compact(axis.log_prior_masses)}
        )
        for name, axis in rule.axes.items()
    ]
    if weighted:
        others = [
            [name, compact(values)] for name, values in rule.theta.items() if name not in rule.axes
        ]
        weights = {"log_weights": compact(rule.log_weights), "few": rule.few}
        return {"axes": axes, "theta": others, **weights}
    mask = np.zeros([len(axis.values) for axis in rule.axes.values()], bool)
    mask[tuple(axis.index for axis in rule.axes.values())] = True
    return {"axes": axes, "nodes": as_bits(mask)}


def _decoded_rule(saved: dict[str, Any]) -> Rule:
    values = [between(-1e30, 1e30, axis["values"], -1) for axis in saved["axes"]]
    lengths, theta = [len(each) for each in values], {}
    if "nodes" in saved:
        lines: Sequence[Array] = from_bits(saved["nodes"], lengths).nonzero()
        masses = [
            finite(a["log_prior_masses"], n) for a, n in zip(saved["axes"], lengths, strict=True)
        ]
        log_weights = np.zeros(len(lines[0]))
    else:
        log_weights = between(-np.inf, 1e300, saved["log_weights"], -1)
        lines = [
            indices(a["lines"], n, len(log_weights))
            for a, n in zip(saved["axes"], lengths, strict=True)
        ]
        masses = [np.zeros(length) for length in lengths]
        theta = {
            str(name): between(-1e30, 1e30, each, len(log_weights)) for name, each in saved["theta"]
        }
    finite(log_weights.max())
    axes = {
        str(axis["name"]): Axis(index, own, mass, bool(axis["discrete"]))
        for axis, index, own, mass in zip(saved["axes"], lines, values, masses, strict=True)
    }
    theta = {name: axis.values[axis.index] for name, axis in axes.items()} | theta
    return Rule(theta, log_weights, axes=axes, few=bool(saved.get("few")))


def _encoded_prior(prior: GaussianPrior) -> dict[str, Any]:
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


def _rebuilt(
    saved: dict[str, Any], rule: Rule, noise: Noise, whitener: Whitener, analysis: Analysis
) -> Component:
    problem, candidates = analysis.problem, analysis.basis_map.candidates
    columns, penalties = (
        indices(saved["columns"], problem.width, -1),
        {p.name: p for p in candidates.penalties},
    )
    width = len(columns)

    def block(each: dict[str, Any], count: int) -> ScaledBlock:
        scale = (
            _ANY_SCALE if each["log_g"] is None else Fixed(float(between(-700, 700, each["log_g"])))
        )
        name, own = str(each["name"]), indices(each["indices"], count, -1)
        if (penalty := penalties.get(name)) is None:
            return ScaledBlock(name, own, scale)
        return ScaledBlock(name, own, scale, penalty, Covariance.of(problem, penalty))

    rows, transform = None, squarable(saved["transform"])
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


def _encoded_systems(noise: Noise, components: Sequence[Component]) -> dict[str, Any] | None:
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


def _decoded_systems(saved: dict[str, Any] | None, noise: Noise, problem: Problem) -> Whitener:
    table: dict[tuple[float, ...], int] = {}
    if saved is not None:
        log_det, width = finite(saved["log_det"], -1), problem.width + 1
        rows, count = int(between(0, width, saved["rows"])), len(log_det)
        upper, factors = np.triu_indices(rows, 0, width), np.zeros((count, rows, width))
        factors[:, *upper] = squarable(saved["factors"], count, len(upper[0]))
        blocks = None
        if (groups := problem.groups) is not None:
            blocks = squarable(saved["group_blocks"], count, groups.count, -1, width)
        table = {
            key: index
            for index, key in enumerate(_keys([finite(each, count) for each in saved["theta"]]))
        }

    def whiten(theta: Theta) -> LinearSystem:
        which = [table[key] for key in _keys([theta[name] for name in noise.names])]
        return LinearSystem(
            factors[which], log_det[which], None if blocks is None else blocks[which]
        )

    return whiten


def _keys(columns: list[Array]) -> list[tuple[float, ...]]:
    return list(zip(*(column.tolist() for column in columns), strict=True)) or [()]
