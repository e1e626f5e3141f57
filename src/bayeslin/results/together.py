"""The tables of many least-squares fits, worked out in one batch."""

import numpy as np

from bayeslin.arrays import Array, dense, squared_norms
from bayeslin.design.design import Design
from bayeslin.design.maps import rounding
from bayeslin.design.model import Model
from bayeslin.design.posing import Layout
from bayeslin.design.reading import knotted
from bayeslin.design.rows import Rows
from bayeslin.inference.batched import by_group, by_response
from bayeslin.inference.noise import NormalNoise
from bayeslin.inference.priors import Default, Flat
from bayeslin.parallel import serial_blas
from bayeslin.results.many import Together


def can_batch(model: Model) -> bool:
    """Whether every fit is plain least squares on columns that do not depend on its own rows."""
    flat = (
        model.is_single
        and isinstance(model.prior, Default | Flat)
        and model.noise == (NormalNoise(),)
    )
    special = model.bounds or model.discount or model.correlated or model.family.groupings
    return flat and not special and not knotted(model)


def together(model: Model, rows: Rows, codes: Array | None, count: int) -> Together | None:
    """For `count` groups with these codes, or without codes for each column of the response."""
    from scipy.special import stdtrit

    design = Design(model, rows.extents, {})
    plan, layout = design.plan, Layout(design)
    if plan.penalties or not 0 < len(plan.working) <= 200:
        return None
    values = design.prepared(rows.values)
    design.fill(values, slice(None), inner := np.empty((design.width, rows.size)))
    response = np.asarray(values[model.family.response.text], float)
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
    floors = rounding(design, lengths)
    floors = np.append(floors[: design.width] @ abs(layout.to_inner), floors[-1])
    columns, to_printed = layout.working(inner.T) * roots, dense(layout.to_printed)
    shift = design.response.centre * (layout.candidates.intercept is not None)
    if codes is None:
        shift = np.broadcast_to(shift, count)
        with serial_blas():
            solved = by_response(
                columns,
                lambda part: (response[:, part] - shift[part]) * roots,
                count,
                to_printed,
                floors,
            )
        solved.sound[:] &= solved.rss > rows.size * (1e-12 * shift) ** 2
    else:
        order = np.argsort(codes, kind="stable")
        matrix = np.column_stack([columns, (response - shift) * roots[:, 0]])[order]
        solved = by_group(
            matrix, np.searchsorted(codes[order], np.arange(count + 1)), to_printed, floors
        )
    solved.estimates[:, 0] += shift
    size = len(plan.working)
    places = np.flatnonzero(solved.sound & (total > size + 2))
    total, mean_weight, log_weight = (
        np.broadcast_to(each, count)[places, None] for each in (total, mean_weight, log_weight)
    )
    rss, dof = solved.rss[places, None], total - size
    if model.sigma is None:
        variance, likeliest, inflation = rss / dof, rss / total, dof / (dof - 2)
    else:
        variance = likeliest = (
            1 / mean_weight if isinstance(model.sigma, str) else np.full(rss.shape, model.sigma**2)
        )
        dof, inflation = np.full(rss.shape, 1e18), np.ones(1)
    distinct, which = np.unique(dof, return_inverse=True)
    mean, scale = solved.estimates[places], np.sqrt(solved.variances[places] * variance)
    half = scale * stdtrit(distinct, 0.975)[which.reshape(dof.shape)]
    fit = total * np.log(2 * np.pi * likeliest * mean_weight) + rss / likeliest - log_weight
    coefficients = {
        "name": np.tile(np.array(plan.names, object), (len(places), 1)),
        "mean": mean,
        "sd": scale * np.sqrt(inflation),
        "lower": mean - half,
        "upper": mean + half,
    }
    models = {
        "formula": np.full(rss.shape, model.family.texts[0], object),
        "size": np.full(rss.shape, size),
        "log_likelihood": -fit / 2,
        "log_bayes_factor": np.zeros(rss.shape),
        "probability": np.ones(rss.shape),
    }
    return Together(places, {"coefficients": coefficients, "models": models})
