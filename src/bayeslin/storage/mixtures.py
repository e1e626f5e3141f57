"""A model's posterior written out as JSON: a Gaussian or a Student-t at each node of θ."""

from typing import Any

import numpy as np

from bayeslin.arrays import TINY, Array
from bayeslin.inference.conditionals.blocked import GroupRows
from bayeslin.inference.conditionals.conditional import Conditional
from bayeslin.inference.conditionals.gaussians import Gaussians, written_out
from bayeslin.inference.conditionals.truncated import Truncated
from bayeslin.inference.heavy_tails.piecewise import PIECES, Pieces, Piecewise
from bayeslin.inference.posterior.component import Component
from bayeslin.model.noise import Noise
from bayeslin.model.priors.covariance import reported
from bayeslin.numerics.integration import Rule
from bayeslin.results.analysis import Analysis
from bayeslin.storage.rules import ANY_SCALE
from bayeslin.storage.values import (
    MOST_SQUARABLE,
    between,
    compact,
    finite,
    floats,
    indices,
    nonnegative,
    packed,
    squarable,
)
from bayeslin.summary.problem import Problem

_MOST_SINGLE = 1e30  # of a number that is kept in single precision


def encode(component: Component) -> dict[str, Any] | None:
    """All but the component's rule; or None if its law is no such mixture."""
    conditional = component.conditional
    cut = None
    if isinstance(conditional, Truncated):
        cut = {
            "row": packed(conditional.row),
            "limits": packed([conditional.low, conditional.high]),
        }
        conditional = conditional.whole
    by_group = {}
    if isinstance(conditional, Piecewise):
        by_group["by_group"] = _encoded_groups(conditional)
        conditional = conditional.core
    if (mixture := written_out(conditional)) is None:
        return None
    variances = mixture.variances
    if (variances == variances[0]).all():
        variances = variances[:1]
    return {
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


def decode(saved: dict[str, Any], rule: Rule, noise: Noise, analysis: Analysis) -> Component:
    """The component, checked against the analysis and the number of nodes."""
    own = saved["mixture"]
    size, nodes = analysis.problem.size, len(rule.log_weights)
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
        variances=np.broadcast_to(nonnegative(own["variances"], -1, rank), (nodes, rank)).copy(),
        noise=np.broadcast_to(nonnegative(own["noise"], -1), nodes).copy(),
        dof=float(between(TINY, np.inf, own["dof"])),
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
    known = {name: ANY_SCALE.hyperparameter(name) for name in rule.theta}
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


def _encoded_groups(piecewise: Piecewise) -> dict[str, Any]:
    return {
        "effects": packed(piecewise.effects),
        "loads": compact(piecewise.groups.loads),
        "others": compact(piecewise.groups.others),
        "roots": compact(piecewise.groups.roots),
        "means": compact(piecewise.pieces.means),
        "covariances": compact(piecewise.pieces.covariances),
        "piece": packed(piecewise.piece),
        "stand_in": packed(piecewise.stand_in),
        "sds": compact(piecewise.sds),
        "sd": piecewise.sd,
    }


def _decoded_groups(saved: dict[str, Any], core: Gaussians, problem: Problem) -> Piecewise:
    if (layout := problem.groups) is None:
        raise ValueError("it has effects by group, but no groups")
    effects = indices(saved["effects"], problem.width, -1)
    frames = len(core.centre)
    size, rows, count = len(effects), len(layout.effects), layout.count + 1
    if (roots := squarable(saved["roots"], size, size, -1)).shape[2] <= frames:
        raise ValueError("its groups lack a covariance")
    return Piecewise(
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
            _singles(saved["means"], size, PIECES + 1, count),
            _singles(saved["covariances"], size, size, PIECES + 1, count),
        ),
        piece=indices(saved["piece"], PIECES, len(core.frame)),
        stand_in=indices(saved["stand_in"], roots.shape[2], frames),
        sds=between(1 / MOST_SQUARABLE, MOST_SQUARABLE, saved["sds"], frames),
        sd=float(between(1 / MOST_SQUARABLE, MOST_SQUARABLE, saved["sd"])),
    )


def _singles(value: Any, *shape: int) -> Array:
    return between(-_MOST_SINGLE, _MOST_SINGLE, value, *shape).astype(np.float32)
