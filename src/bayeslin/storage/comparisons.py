"""A comparison of models as JSON, for noise whose posterior does not follow from the statistics."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np

from bayeslin.arrays import Array, dense
from bayeslin.inference.comparison import ModelComparison, Models, SubsetAccuracy
from bayeslin.numerics.integration import Accuracy
from bayeslin.results.analysis import Analysis
from bayeslin.storage import posteriors
from bayeslin.storage.values import (
    MOST_EXPONENT,
    between,
    compact,
    finite,
    floats,
    indices,
    packed,
    shares,
)
from bayeslin.summary.span import Span

_SAME_BASIS = 1e-9  # relative; another machine may round the same basis differently


def encode(analysis: Analysis) -> dict[str, Any]:
    """The table of models and the posterior of each."""
    comparison = analysis.comparison
    return {
        "basis": compact(_basis(analysis)),
        "models": _encoded_models(comparison.sample()),
        "sampled": _encoded_estimates(comparison),
        "log_likelihood": packed(analysis.models["log_likelihood"]),
        "log_evidence": packed(comparison.log_evidence),
        "used": packed(comparison.used),
        "redundant": packed(comparison.redundant),
        "left_out": comparison.left_out,
        "duplicates": list(comparison.duplicates.items()),
        "fits_exactly": comparison.fits_exactly,
        "rebate": comparison.rebate,
        "accuracy": asdict(comparison.accuracy)
        | {"pareto_k": packed(comparison.accuracy.pareto_k)},
        **posteriors.encode(comparison.posterior, analysis.noises),
    }


def _encoded_models(models: Models) -> dict[str, Any]:
    return {each.name: packed(getattr(models, each.name)) for each in fields(models)}


def _encoded_estimates(comparison: ModelComparison) -> dict[str, Any] | None:
    """What does not follow from the models, if those are only a sample."""
    if comparison.error is None:
        return None
    return {
        "leaders": _encoded_models(comparison.models),
        "shares": packed(comparison.shares),
        "inclusion": packed(comparison.inclusion),
        "error": packed(comparison.error),
    }


def _basis(analysis: Analysis) -> Array:
    """The nonzero entries of `to_inner`, as rows of (inner column, working column, value)."""
    matrix = analysis.basis_map.to_inner
    inner, working = matrix.nonzero()
    return np.column_stack([inner, working, dense(matrix[inner, working]).ravel()])


def decode(saved: dict[str, Any], analysis: Analysis) -> tuple[ModelComparison, Array]:
    """The comparison of an analysis's candidates, and each listed model's log likelihood."""
    problem, candidates = analysis.problem, analysis.basis_map.candidates
    if saved["basis"] is not None:
        basis = _basis(analysis)
        if not np.allclose(finite(saved["basis"], *basis.shape), basis, rtol=_SAME_BASIS, atol=0):
            raise ValueError("its posterior is in other columns than its formula's")
    models = every = _decoded_models(saved["models"], analysis)
    by_candidate = np.bincount(every.candidate, every.probability, len(candidates))
    inclusion, error = every.probability @ every.chosen, None
    if (sampled := saved.get("sampled")) is not None:
        models = _decoded_models(sampled["leaders"], analysis)
        by_candidate = shares(sampled["shares"], len(candidates))
        inclusion, error = (
            between(0, 1, sampled[key], len(inclusion)) for key in ("inclusion", "error")
        )
    finite(models.log_marginal[0])  # every Bayes factor is against it
    log_likelihood = floats(saved["log_likelihood"], -1)
    if not 0 < len(log_likelihood) <= len(models):
        raise ValueError("its table of models is not whole")
    accuracy = _accuracy(saved["accuracy"])
    posterior = posteriors.decode(saved, analysis, accuracy)
    columns = candidates.columns_of(models.candidate[0], models.chosen[0])
    return ModelComparison(
        models=models[: len(log_likelihood)],
        winner=Span(problem, columns[candidates.penalty[columns] < 0]),
        shares=by_candidate,
        inclusion=inclusion,
        log_evidence=float(saved["log_evidence"]),
        find_posterior=lambda: posterior,
        sample=lambda: every,
        used=indices(saved["used"], problem.width, -1),
        redundant=indices(saved["redundant"], problem.width, -1),
        find_accuracy=lambda: accuracy,
        error=error,
        left_out=indices(saved["left_out"], len(candidates), -1).tolist(),
        duplicates=dict(indices(saved["duplicates"], len(candidates), -1, 2).tolist()),
        fits_exactly=bool(saved["fits_exactly"]),
        rebate=float(between(0, MOST_EXPONENT, saved.get("rebate", 0.0))),
    ), log_likelihood


def _decoded_models(table: dict[str, Any], analysis: Analysis) -> Models:
    candidates, count = analysis.basis_map.candidates, len(table["rank"])
    return Models(
        candidate=indices(table["candidate"], len(candidates), count),
        chosen=np.array(table["chosen"], bool).reshape(count, len(candidates.options)),
        noise=indices(table["noise"], len(analysis.noises), count),
        rank=indices(table["rank"], analysis.problem.size + 1, count),
        rss=floats(table["rss"], count),
        log_marginal=floats(table["log_marginal"], count),
        probability=shares(table["probability"], count),
    )


def _accuracy(saved: dict[str, Any]) -> Accuracy:
    size, shape = saved["effective_size"], saved["pareto_k"]
    errors = finite([saved["log_evidence_error"], saved["mean_error"]], 2).tolist()
    accuracy = Accuracy(
        method=str(saved["method"]),
        log_evidence_error=errors[0],
        mean_error=errors[1],
        evaluations=int(saved["evaluations"]),
        effective_size=None if size is None else float(size),
        pareto_k=None if shape is None else float(shape),
    )
    if "inclusion_error" not in saved:
        return accuracy
    return SubsetAccuracy(
        **asdict(accuracy),
        inclusion_error=float(between(0, 1, saved["inclusion_error"])),
        interval_models=int(saved["interval_models"]),
        whole=bool(saved["whole"]),
        matched=bool(saved.get("matched")),
        sampled_sds=bool(saved.get("sampled_sds")),
    )
