"""The tables of many least-squares fits, worked out in one batch."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin.arrays import Array, dense, squared_norms
from bayeslin.design.design import Design
from bayeslin.design.maps import rounding
from bayeslin.design.reparameterise import BasisMap
from bayeslin.design.rows import Rows
from bayeslin.design.spec import ModelSpec
from bayeslin.numerics.linalg.batched import by_group, by_response
from bayeslin.parallel import serial_blas
from bayeslin.reading.knots import knotted

Columns = dict[str, Any]


@dataclass(frozen=True)
class BatchedTables:
    """Tables for the keys at `indices`, worked out at once. Each column is (keys, rows)."""

    indices: Array
    tables: dict[str, Columns]


def can_batch(model: ModelSpec) -> bool:
    """Whether every fit is plain least squares on columns that do not depend on its own rows."""
    flat = model.is_single and model.prior.is_flat_alone and model.has_white_noise
    special = model.bounds or model.discount or model.correlated or model.model_space.groupings
    return (
        flat
        and not special
        and not model.transforms
        and not model.needs_rows
        and not knotted(model)
    )


def batched_least_squares(
    model: ModelSpec, rows: Rows, codes: Array | None, count: int
) -> BatchedTables | None:
    """For `count` groups with these codes, or without codes for each column of the response."""
    from scipy.special import stdtrit

    design = Design(model, rows.extents, {})
    plan, basis_map = design.plan, BasisMap(design)
    if plan.penalties or plan.absorbed or not 0 < len(plan.working) <= 200:
        return None
    values = design.prepared(rows.values)
    design.fill(values, slice(None), inner := np.empty((design.width, rows.size)))
    response = np.asarray(values[model.model_space.target.text], float)
    counts = np.ones(rows.size) if rows.counts is None else rows.counts
    precision = np.ones(rows.size) if rows.precision is None else rows.precision
    groups = np.zeros(rows.size, np.intp) if codes is None else codes
    total, weight, log_weight = (
        np.bincount(groups, counts * each, 1 if codes is None else count)
        for each in (1, precision, np.log(precision))
    )
    mean_weight = weight / np.maximum(total, 1e-300) + (total == 0)
    roots = np.sqrt(counts * precision / mean_weight[groups])[:, None]
    lengths = np.append(
        np.sqrt(squared_norms(inner.T) / rows.size), np.zeros(np.size(design.response.centre))
    )
    rounding_error = rounding(design, lengths)
    rounding_error = np.append(
        rounding_error[: design.width] @ abs(basis_map.to_inner), rounding_error[-1]
    )
    columns, to_printed = basis_map.working(inner.T) * roots, dense(basis_map.to_printed)
    shift = design.response.centre * (basis_map.candidates.intercept is not None)
    if codes is None:
        shift = np.broadcast_to(shift, count)
        with serial_blas():
            solved = by_response(
                columns,
                lambda part: (response[:, part] - shift[part]) * roots,
                count,
                to_printed,
                rounding_error,
            )
        solved.sound[:] &= solved.rss > rows.size * (1e-12 * shift) ** 2
    else:
        order = np.argsort(codes, kind="stable")
        matrix = np.column_stack([columns, (response - shift) * roots[:, 0]])[order]
        solved = by_group(
            matrix, np.searchsorted(codes[order], np.arange(count + 1)), to_printed, rounding_error
        )
    solved.estimates[:, 0] += shift
    size = len(plan.working)
    indices = np.flatnonzero(solved.sound & (total > size + 2))
    total, mean_weight, log_weight = (
        np.broadcast_to(each, count)[indices, None] for each in (total, mean_weight, log_weight)
    )
    rss, dof = solved.rss[indices, None], total - size
    if model.sigma is None:
        variance, likeliest, inflation = rss / dof, rss / total, dof / (dof - 2)
    else:
        variance = likeliest = (
            1 / mean_weight if isinstance(model.sigma, str) else np.full(rss.shape, model.sigma**2)
        )
        dof, inflation = np.full(rss.shape, 1e18), np.ones(1)
    distinct, which = np.unique(dof, return_inverse=True)
    mean, scale = solved.estimates[indices], np.sqrt(solved.variances[indices] * variance)
    half = scale * stdtrit(distinct, 0.975)[which.reshape(dof.shape)]
    fit = total * np.log(2 * np.pi * likeliest * mean_weight) + rss / likeliest - log_weight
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
        "log_likelihood": -fit / 2,
        "log_bayes_factor": np.zeros(rss.shape),
        "probability": np.ones(rss.shape),
    }
    return BatchedTables(indices, {"coefficients": coefficients, "models": models})
