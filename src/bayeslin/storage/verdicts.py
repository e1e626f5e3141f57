"""A comparison as JSON, for the noise models whose posterior does not follow from the summary."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.inference.bounds.one import Truncated
from bayeslin.inference.comparison import ModelComparison, Models
from bayeslin.inference.components import Components, Part
from bayeslin.inference.gaussian import level_of
from bayeslin.inference.posterior import Posterior, components_in
from bayeslin.numerics.distributions.truncated_t import TruncatedT
from bayeslin.storage.values import between, finite, floats, packed, shares, squarable
from bayeslin.summary.problem import Candidates, Problem
from bayeslin.summary.span import Span, Subspace


def encode(comparison: ModelComparison) -> dict[str, Any]:
    """The table of models and the posterior of each."""
    plain = ("shares", "inclusion", "log_evidence", "used", "redundant", "left_out", "exact")
    return {
        **{name: packed(getattr(comparison, name)) for name in plain},
        "models": {name: packed(column) for name, column in vars(comparison.sample()).items()},
        "shown": len(comparison.models),
        "duplicates": list(comparison.duplicates.items()),
        "settled": comparison.settled and packed(comparison.settled.basis),
        "accuracy": comparison.accuracy(),
        "members": [
            {
                "weight": float(weight),
                "heavy": [bool(member.heavy), bool(member.heavy_noise)],
                "linked": member.level is not None,
                "weights": packed(member.weights),
                "parts": [_encoded_part(part) for part in member.parts],
            }
            for member, weight in comparison.posterior.members
        ],
    }


def _encoded_part(part: Part) -> dict[str, Any]:
    own = components_in(part)[0]
    saved = {
        name: packed(value)
        for name, value in vars(own).items()
        if name not in ("unknowns", "origin")
    }
    saved["unknowns"] = [[name, packed(values)] for name, values in own.unknowns.items()]
    if isinstance(part, Truncated):
        cut = {"direction": part.direction, "row": part.row, "limits": part.limits}
        cut |= {"low": part.between.low, "high": part.between.high}
        saved["cut"] = {name: packed(value) for name, value in cut.items()}
    return saved


def decode(saved: dict[str, Any], problem: Problem, candidates: Candidates) -> ModelComparison:
    """The comparison on these candidates."""
    table, count = saved["models"], len(saved["models"]["rank"])
    models = Models(
        np.arange(len(candidates))[table["candidate"]],
        np.array(table["chosen"], bool).reshape(count, len(candidates.options)),
        np.array(table["noise"], np.intp).reshape(count),
        np.array(table["rank"], np.intp).reshape(count),
        floats(table["rss"], count),
        floats(table["log_marginal"], count),
        shares(table["probability"], count),
    )
    finite(models.log_marginal[0])  # every Bayes factor is against it
    members = [_member(each, problem) for each in saved["members"]]
    posterior = Posterior.average(
        members, _weights([each["weight"] for each in saved["members"]], len(members))
    )
    columns = candidates.columns_of(models.candidate[0], models.chosen[0])
    accuracy = list(map(str, saved["accuracy"]))
    comparison = ModelComparison(
        models[: int(saved["shown"])],
        Span(problem, columns[candidates.penalty[columns] < 0]),
        shares(saved["shares"], len(candidates)),
        shares(saved["inclusion"], len(candidates.options)),
        float(saved["log_evidence"]),
        lambda: posterior,
        lambda: models,
        np.arange(problem.width)[saved["used"]],
        np.arange(problem.width)[saved["redundant"]],
        accuracy=lambda: accuracy,
        left_out=np.arange(len(candidates))[saved["left_out"]].tolist(),
        duplicates=dict(
            np.arange(len(candidates))[np.array(saved["duplicates"], np.intp)].tolist()
        ),
        exact=bool(saved["exact"]),
    )
    if saved["settled"] is None:
        return comparison
    return replace(
        comparison, settled=Subspace(problem, finite(saved["settled"], len(problem.factor), -1))
    )


def _weights(saved: Any, count: int) -> Array:
    if not (weights := shares(saved, count)).sum() > 0.5:
        raise ValueError("the weights of a mixture do not add up to 1")
    return weights


def _member(saved: dict[str, Any], problem: Problem) -> Posterior:
    parts = [_decoded_part(each, problem) for each in saved["parts"]]
    member = Posterior(problem.size, parts, _weights(saved["weights"], len(parts)))
    member.heavy, member.heavy_noise = map(bool, saved["heavy"])
    if saved["linked"]:
        member.level = level_of(
            problem, list(components_in(parts[0])[0].unknowns), 2 if member.heavy_noise else np.inf
        )
    return member


def _decoded_part(saved: dict[str, Any], problem: Problem) -> Part:
    size, nodes = len(saved["columns"]), len(saved["weights"])
    rank = len(saved["offsets"][0])
    whole = Components(
        np.arange(problem.size)[saved["columns"]],
        squarable(saved["centre"], size),
        squarable(saved["axes"], size, rank),
        squarable(saved["offsets"], nodes, rank),
        between(0, 1e300, saved["variances"], nodes, rank),
        _weights(saved["weights"], nodes),
        float(between(1e-300, np.inf, saved["dof"])),
        between(0, 1e300, saved["noise"], nodes),
        between(0, 1e300, saved["level"], nodes),
        {name: finite(values, nodes) for name, values in saved["unknowns"]},
        float(saved["tails"]),
    )
    if (cut := saved.get("cut")) is None:
        return whole
    inside = TruncatedT(floats(cut["low"], nodes), floats(cut["high"], nodes), whole.dof)
    low, high = floats(cut["limits"], 2)
    return Truncated(
        whole, finite(cut["direction"], nodes, rank), inside, finite(cut["row"], size), (low, high)
    )
