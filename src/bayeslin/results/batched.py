"""The tables of many fits, worked out in one batch."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin.arrays import Array, Indices, dense
from bayeslin.design.design import Design
from bayeslin.design.reparameterise import BasisMap
from bayeslin.design.rows import Rows
from bayeslin.design.spec import ModelSpec
from bayeslin.design.stacked import Stacked
from bayeslin.inference.batched import compare_many, shared_columns
from bayeslin.model.priors import Default
from bayeslin.numerics.distributions.student_t import GAUSSIAN_DOF
from bayeslin.numerics.linalg.batched import by_response
from bayeslin.parallel import serial_blas
from bayeslin.reading.knots import knotted

Columns = dict[str, Any]

_EXTREME = 1e30  # a size whose products and squares may leave floating point
_EXACT = 1e-12  # residuals this small, over the response's centre, may be only rounding


@dataclass(frozen=True)
class BatchedTables:
    """Tables for the keys at `indices`, worked out at once. Each column is (keys, rows)."""

    indices: Array
    tables: dict[str, Columns]


def can_batch(model: ModelSpec) -> bool:
    """Whether every fit follows from least squares on columns that do not depend on its rows."""
    flat = model.is_single and model.prior.is_flat_alone
    listed = model.prior == Default() and len(model.noise) == 1 and not model.model_space.has_maybe
    special = model.bounds or model.discount or model.correlated or model.model_space.groupings
    return (
        (flat or listed)
        and model.has_white_noise
        and not special
        and not model.transforms
        and not model.needs_rows
        and not knotted(model)
    )


def batched_tables(
    model: ModelSpec, rows: Rows, codes: Array | None, count: int
) -> BatchedTables | None:
    """For `count` groups with these codes, or without codes for each column of the response."""
    basis_map = BasisMap(Design(model, rows.extents, {}))
    plan = basis_map.design.plan
    if plan.penalties or plan.absorbed or not 0 < len(plan.working) <= 200:
        return None
    if model.is_single:
        return _least_squares(basis_map, Stacked.of(basis_map, rows, codes, count), codes, count)
    spans = {frozenset(columns.tolist()) for columns in plan.candidates}
    if codes is None or len(spans) < len(plan.candidates) or not all(spans):
        return None
    return _compared(basis_map, Stacked.of(basis_map, rows, codes, count), codes)


def _known_variance(model: ModelSpec, mean_weight: Array) -> Array | None:
    """That of a reading of mean weight, unless it is unknown."""
    if model.sigma is None:
        return None
    if isinstance(model.sigma, str):
        return 1 / mean_weight
    return np.full(mean_weight.shape, model.sigma**2)


def _log_likelihood(
    model: ModelSpec, stacked: Stacked, count: int, indices: Indices, rss: Array
) -> Array:
    """At the residual sums, (keys, candidates), of those of `count` keys that are at `indices`."""
    total, mean_weight, log_weight = (
        np.broadcast_to(each, count)[indices, None]
        for each in (stacked.total, stacked.mean_weight, stacked.log_weight)
    )
    known = _known_variance(model, mean_weight)
    variance = rss / total if known is None else known
    fit = total * np.log(2 * np.pi * variance * mean_weight) + rss / variance
    return np.asarray((log_weight - fit) / 2)


def _least_squares(
    basis_map: BasisMap, stacked: Stacked, codes: Array | None, count: int
) -> BatchedTables:
    from scipy.special import stdtrit

    design, to_printed = basis_map.design, dense(basis_map.to_printed)
    model, plan = design.model, design.plan
    centred = basis_map.candidates.intercept is not None
    if codes is None:
        shift = np.broadcast_to(design.response.centre * centred, count)
        with serial_blas():
            solved = by_response(
                stacked.columns,
                lambda part: (stacked.response[:, part] - shift[part]) * stacked.roots,
                count,
                to_printed,
                stacked.rounding_error,
            )
        solved.sound[:] &= solved.rss > len(stacked.columns) * (_EXACT * shift) ** 2
    else:
        factors, shift = stacked.by_group(codes, centred)
        solved = factors.solved(to_printed)
    solved.estimates[:, 0] += shift
    size = len(plan.working)
    indices = np.flatnonzero(solved.sound & (stacked.total > size + 2))
    total, mean_weight = (
        np.broadcast_to(each, count)[indices, None] for each in (stacked.total, stacked.mean_weight)
    )
    rss, dof = solved.rss[indices, None], total - size
    if (variance := _known_variance(model, mean_weight)) is None:
        variance, inflation = rss / dof, dof / (dof - 2)
    else:
        dof, inflation = np.full(rss.shape, GAUSSIAN_DOF), np.ones(1)
    distinct, which = np.unique(dof, return_inverse=True)
    mean, scale = solved.estimates[indices], np.sqrt(solved.variances[indices] * variance)
    half = scale * stdtrit(distinct, 0.975)[which.reshape(dof.shape)]
    coefficients = {
        "name": np.tile(np.array(plan.names, object), (len(indices), 1)),
        "mean": mean,
        "sd": scale * np.sqrt(inflation),
        "lower": mean - half,
        "upper": mean + half,
    }
    models = {
        "formula": np.full(rss.shape, model.model_space.texts[0], object),
        "size": np.full(rss.shape, size),
        "log_likelihood": _log_likelihood(model, stacked, count, indices, rss),
        "log_bayes_factor": np.zeros(rss.shape),
        "probability": np.ones(rss.shape),
    }
    return BatchedTables(indices, {"coefficients": coefficients, "models": models})


def _is_moderate(sizes: Array) -> Array:
    return np.asarray((sizes > 1 / _EXTREME) & (sizes < _EXTREME))


def _compared(basis_map: BasisMap, stacked: Stacked, codes: Array) -> BatchedTables | None:
    """For the groups in which the columns of all the candidates together are independent."""
    model, plan = basis_map.design.model, basis_map.design.plan
    candidates, to_printed = basis_map.candidates, dense(basis_map.to_printed)
    if not _is_moderate(np.append(abs(to_printed).sum(axis=1), stacked.sizes)).all():
        return None
    shared = shared_columns(candidates.columns)
    centred = candidates.intercept in shared
    grouped, shift = stacked.by_group(codes, centred)
    known = _known_variance(model, stacked.mean_weight)
    residual = np.abs(grouped.factors[:, -1, -1])
    unit = residual if known is None else np.sqrt(known)
    enough = stacked.total > max(len(plan.working), len(shared) + 2)
    indices = np.flatnonzero(grouped.sound & enough & _is_moderate(unit) & _is_moderate(residual))
    if not len(indices):
        return None
    factors, unit = grouped.factors[indices], unit[indices, None]
    factors[:, :, -1] /= unit
    with serial_blas():
        found = compare_many(
            factors,
            stacked.total[indices],
            candidates.columns,
            candidates.log_mass,
            to_printed,
            known=known is not None,
            level=0.95,
        )
    offset = shift[indices, None] * to_printed[:, candidates.intercept] if centred else 0.0
    coefficients = {
        "name": np.tile(np.array(plan.names, object), (len(indices), 1)),
        "mean": found.mean * unit + offset,
        "sd": found.sd * unit,
        "lower": found.lower * unit + offset,
        "upper": found.upper * unit + offset,
    }
    order = np.argsort(-(found.log_marginal + candidates.log_mass), axis=1, kind="stable")
    rss, log_marginal, probability = (
        np.take_along_axis(each, order, 1)
        for each in (found.rss * unit**2, found.log_marginal, found.probability)
    )
    models = {
        "formula": np.array(model.model_space.texts, object)[order],
        "size": np.array([len(columns) for columns in candidates.columns])[order],
        "log_likelihood": _log_likelihood(model, stacked, len(stacked.total), indices, rss),
        "log_bayes_factor": log_marginal - log_marginal[:, :1],
        "probability": probability,
    }
    return BatchedTables(indices, {"coefficients": coefficients, "models": models})
