"""The migration from format 1 to format 2, content to content."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.design.smooths import is_varying
from bayeslin.errors import listed
from bayeslin.formula.expressions import Functions
from bayeslin.formula.model_space import model_space_of, parsed, uses
from bayeslin.formula.smooths import smooths_in
from bayeslin.formula.tree import Node
from bayeslin.inference.conditionals.conditional import NOISE
from bayeslin.model.priors.forms import G_PRIOR
from bayeslin.model.priors.ridge import standardised
from bayeslin.results.analysis import Analysis
from bayeslin.storage import summaries
from bayeslin.storage.values import finite, floats, indices, nonnegative, shares, squarable

_OWN = -1  # format 1's name for the block that the prior puts on the ordinary terms
_LEAST_SAMPLING_ERROR = 1e-3  # format 1 has one sentence for samples and for grids, which err less
_OFF_LINE = 1e-6  # the share of a step by which rounding may move a node of a grid


def migrated(old: dict[str, Any], functions: Functions) -> dict[str, Any]:
    """The content of a format-2 file with the same model, statistics and posterior."""
    model, summary = dict(old["model"]), old["summary"]
    model["dot"], model["sigma_is_covariance"] = model.pop("others"), model.pop("correlated")
    model["formulas"] = list(map(_independent, model["formulas"]))
    model["smooths_as_released"] = _needs_old_smooths(model, functions, "posterior" in old)
    for noise in (noise for noise in model["noise"] if noise["name"] == "ar1"):
        noise["settings"] = {"time": False}
    new = {
        "model": model,
        "variables": {
            text: _variable(each, summary["rows"]) for text, each in old["variables"].items()
        },
        "knots": old["knots"],
        "rows": {name: old[name] for name in ("read", "incomplete", "missing")}
        | {name: summary[name] for name in ("count", "weight", "log_weight")}
        | {"used": summary["rows"]},
        "statistics": {
            "columns": [[summaries.described(*atom) for atom in key] for key in old["columns"]],
            "factor": summary["factor"],
            "grouping": model.pop("grouping"),
            "group_blocks": summary["tops"],
            "lags": summary["lags"],
        },
        "posterior": None,
    }
    if model["discount"] and summary["rows"]:
        new["statistics"]["twice_faded"] = _twice_faded(summary, model["discount"])
    analysis = Analysis(summaries.decode(new, functions))
    new["rows"]["remarks"] = _on_priors(analysis, "posterior" in old)
    if "posterior" in old:
        new["posterior"] = _posterior(old["posterior"], analysis) | {
            "log_likelihood": old["log_likelihood"]
        }
        new["best"] = old["best"] and migrated(old["best"], functions)
    return new


def _variable(old: dict[str, Any], rows: int) -> dict[str, Any]:
    """A variable that rose from row to row is taken to have done so in equal steps."""
    new = {"spread": None} | old
    if old["rising"] and rows > 1:
        step = (old["high"] - old["low"]) / (rows - 1)
        new["cadence"] = {
            "first": old["low"],
            "last": old["high"],
            "size": rows - 1,
            "least": step,
            "most": step,
            "ties": rows - 1,
            "days": None,
        }
    return new


def _independent(formula: str) -> str:
    """The formula with || between effects and their groups, which is what | meant in format 1."""

    def rewritten(node: Node) -> Node:
        is_slope = node.kind == "bar" and node.parts[0].kind != "number"
        parts = tuple(map(rewritten, node.parts))
        return replace(node, value="||" if is_slope else node.value, parts=parts)

    left, right = parsed(formula)
    return formula if rewritten(right) == right else f"{left.text} ~ {rewritten(right).text}"


def _needs_old_smooths(model: dict[str, Any], functions: Functions, has_posterior: bool) -> bool:
    """Whether the file's posterior or statistics lack columns that an interaction has now."""
    formulas, dot = tuple(model["formulas"]), tuple(map(str, model["dot"] or ()))
    if not uses(formulas, "call", "smooth"):
        return False
    terms = model_space_of(formulas, dot, tuple(functions), True).terms
    counts = (len(smooths_in(term)) for term in terms if len(term.factors) > 1)
    return max(counts, default=0) >= (1 if has_posterior else 2)


def _twice_faded(summary: dict[str, Any], discount: float) -> Array:
    """Format 1 lacks this factor, so old and new rows are taken to be alike in their columns."""
    factor = squarable(summary["factor"])
    if summary["tops"] is not None:
        factor = np.vstack([factor, *squarable(summary["tops"])])
    return factor * np.sqrt((1 + discount ** summary["rows"]) / (1 + discount))


def _on_priors(analysis: Analysis, has_posterior: bool) -> list[tuple[str, str]]:
    """A remark, if some default that the fit relies on is not what it was in format 1."""
    model, candidates = analysis.model, analysis.basis_map.candidates
    changed = {
        "the treatment of large effects": model.prior.name == "default"
        and not model.model_space.is_single,
        "the prior over subsets with interactions": model.model_prior != "uniform"
        and any(option.parents for option in candidates.options),
        "smooths in interactions": any(map(is_varying, model.model_space.terms))
        or (model.smooths_as_released and has_posterior),
        "ARD": model.prior.name == "ard",
        "the prior of the learned scales": bool(candidates.penalties)
        or any(noise.name == "scatter" for noise in model.noise),
        "the prior of the correlation": model.is_serial,
        "the noise level under a discount": bool(model.discount) and model.sigma is None,
    }
    if not any(changed.values()):
        return []
    outcome = (
        "The file holds the old posterior, so fit again to have the new one."
        if has_posterior
        else "The new rule is used, so figures may differ from those it gave."
    )
    if model.smooths_as_released and not has_posterior:
        outcome += " Its smooths interact as they did then, so fit again to have a surface."
    what = listed(name for name, applies in changed.items() if applies)
    return [("upgraded", f"bayeslin 0.1 saved this fit, and differed in {what}. {outcome}")]


def _posterior(old: dict[str, Any], analysis: Analysis) -> dict[str, Any]:
    same = ("models", "log_evidence", "used", "redundant", "left_out", "duplicates")
    stated = re.search(r"is about (\d[\d.e+-]*\d|\d)", " ".join(old["accuracy"]))
    error = float(stated[1]) if stated else 0.0
    is_sample = error >= _LEAST_SAMPLING_ERROR
    return {name: old[name] for name in same} | {
        "basis": None,
        "fits_exactly": old["exact"],
        "accuracy": {
            "method": "importance sampling" if is_sample else "grid",
            "log_evidence_error": error,
            "mean_error": error,
            "evaluations": 0,
            "effective_size": error**-2 if is_sample else None,
            "pareto_k": None,
        },
        "systems": [None] * len(analysis.model.noise),
        "components": [_component(member, analysis) for member in old["members"]],
    }


def _component(member: dict[str, Any], analysis: Analysis) -> dict[str, Any]:
    """One model's parts become the frames of one mixture."""
    problem, parts, first = analysis.problem, member["parts"], member["parts"][0]
    columns = indices(first["columns"], problem.size, -1)
    counts = [len(part["weights"]) for part in parts]
    rank = max(len(part["offsets"][0]) for part in parts)

    def padded(name: str, part: dict[str, Any], rows: int) -> Array:
        values = squarable(part[name], rows, len(part["offsets"][0]))
        return np.pad(values, [(0, 0), (0, rank - values.shape[1])])

    def by_node(name: str) -> Array:
        return np.concatenate(
            [padded(name, part, n) for part, n in zip(parts, counts, strict=True)]
        )

    frame = np.repeat(np.arange(len(parts)), counts)
    weights = shares(member["weights"], len(parts))[frame]
    weights = weights * shares(np.concatenate([part["weights"] for part in parts]), len(frame))
    noise = nonnegative(np.concatenate([part["noise"] for part in parts]), len(frame))
    mixture = {
        "columns": columns,
        "centre": [part["centre"] for part in parts],
        "axes": np.array([padded("axes", part, len(columns)) for part in parts]),
        "frame": frame,
        "offsets": by_node("offsets"),
        "variances": by_node("variances"),
        "noise": noise if problem.noise_sd is None else [problem.noise_sd**2],
        "dof": first["dof"],
    }

    names = {_OWN: "ridge" if analysis.model.prior.name == "ridge" else G_PRIOR, "noise": NOISE}
    names |= dict(enumerate(analysis.summary.design.plan.penalties))
    theta = {
        names.get(name, name): finite(
            np.concatenate([dict(part["unknowns"])[name] for part in parts]), len(frame)
        )
        for name, _ in first["unknowns"]
    }
    tails = float(first["tails"])
    heavy, heavy_noise = member["heavy"]
    blocks = [name for name in theta if name in names.values() and name not in (G_PRIOR, NOISE)]
    is_sample = np.isfinite(tails) or not mixture["variances"].any()
    cuts = [part["cut"] for part in parts if "cut" in part]
    row = np.zeros(problem.size)
    row[columns] = finite(cuts[0]["row"], len(columns)) if cuts else 0
    lines = {name: _lines(values) for name, values in theta.items()}
    return {
        "probability": member["weight"],
        "noise": _noise_index(analysis, tails, theta),
        "rule": {
            "axes": [{"name": name, "discrete": False} | own for name, own in lines.items() if own],
            "theta": [[name, values] for name, values in theta.items()],
            "log_weights": np.log(np.maximum(weights, np.finfo(float).tiny)),
        },
        "mixture": mixture,
        "bound": {"row": row, "limits": cuts[0]["limits"]} if cuts else None,
        "reported": [name for name in theta if name not in (G_PRIOR, NOISE)],
        "edf": {}
        if is_sample
        else {n: _edf(analysis, n, mixture, theta[n], weights) for n in blocks},
        "spare": 2 if heavy_noise and tails > 2 else "inf",
        "has_flat": heavy,
    }


def _noise_index(analysis: Analysis, tails: float, theta: dict[str, Array]) -> int | None:
    """Format 1 does not say which noise model a posterior has, but its tails and unknowns do."""
    noises = analysis.model.noise
    own = {name for noise in noises for name in noise.names} & set(theta)
    return next((i for i, n in enumerate(noises) if n.tails == tails and set(n.names) == own), None)


def _lines(values: Array) -> dict[str, Array] | None:
    """The lines that some values lie on, if they are evenly spaced but for gaps."""
    distinct = np.unique(values)
    if len(distinct) < 2:
        return None
    step = np.diff(distinct).min()
    lines = (values - distinct[0]) / step
    if lines.max() > 100 * len(distinct) or not np.allclose(lines, np.rint(lines), atol=_OFF_LINE):
        return None
    return {
        "values": distinct[0] + step * np.arange(round(lines.max()) + 1),
        "lines": np.rint(lines),
    }


def _edf(
    analysis: Analysis, name: str, mixture: dict[str, Any], log_g: Array, weights: Array
) -> float:
    """The mean over the nodes of Σ (1 - posterior variance / prior variance), for one block."""
    candidates, columns, axes = analysis.basis_map.candidates, mixture["columns"], mixture["axes"]
    penalty = candidates.penalty[columns]
    if name == "ridge":
        transform, own = standardised(analysis.problem, candidates, columns[penalty < 0])
        transform = np.diag(transform) if transform.ndim == 1 else transform
        axes, free = (np.linalg.pinv(transform) @ axes[:, penalty < 0])[:, own], 0
        axes = axes[:, transform[:, own].any(axis=0)]
    else:
        index = [each.name for each in candidates.penalties].index(name)
        axes, free = axes[:, penalty == index], candidates.penalties[index].free
    left = np.sum(np.sum(axes**2, axis=1)[mixture["frame"]] * mixture["variances"], axis=1)
    prior = np.exp(log_g) * floats(mixture["noise"])
    return float(weights @ (axes.shape[1] - left / prior)) + free
