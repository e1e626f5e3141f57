"""The moments and the law of each row of Aβ, with or without the error of a new reading."""

from dataclasses import replace
from functools import partial

import numpy as np

from bayeslin.arrays import Array, Matrix, normalised
from bayeslin.inference.conditionals.conditional import Marginals
from bayeslin.inference.posterior.carrying import parts_of
from bayeslin.inference.posterior.component import Component
from bayeslin.inference.posterior.posterior import Posterior
from bayeslin.inference.posterior.predictive import PredictiveNoise, error_variances
from bayeslin.numerics.distributions.distribution import pooled
from bayeslin.numerics.distributions.selection_t import SelectionT
from bayeslin.numerics.distributions.student_t import inflation, precision_nodes
from bayeslin.numerics.distributions.t_mixture import TMixture
from bayeslin.numerics.distributions.truncated_t import TruncatedT

_SMALLEST = float(np.finfo(float).tiny)  # a variance has units, and may be below any rounder floor
_CENTRAL = [0.0005, 0.9995]  # the part of a shaped curve's law whose moments are reported


def moments_of(
    posterior: Posterior, rows: Matrix, noise: PredictiveNoise | None
) -> tuple[Array, Array]:
    """The mean and the variance of Aβ, plus any `noise`; (rows,) each."""
    means, variances = posterior.moments(rows)
    left: Array | float = 1.0
    if noise is not None and noise.is_by_node(posterior):
        means, variances, left = _moments_by_node(posterior, rows, noise)
    if not posterior.has_variance:
        variances = np.where(variances > 0, np.inf, 0.0)
    if np.any(unbounded := posterior.unbounded(rows)):
        variances = np.where(unbounded, np.inf, variances)
    if noise is None or not noise.is_reading:
        return means, variances
    tails = [model.tails for model, *_ in posterior.noise_terms]
    errors = np.array([inflation(each) for each in tails]) @ error_variances(posterior, rows, noise)
    if min(tails) <= 2 or not (noise.absolute or posterior.noise_has_variance):
        errors = np.where(errors > 0, np.inf, 0.0)
    return means, variances + errors * left


def _moments_by_node(
    posterior: Posterior, rows: Matrix, noise: PredictiveNoise
) -> tuple[Array, Array, Array]:
    """The mean and variance without a new error, and the share of that error's variance to come."""
    each, weights = [], []
    left, whole = np.zeros((2, rows.shape[0]))
    for part in parts_of(posterior, rows, noise):
        component, shares = part.component, part.weight * part.component.weights
        means, variances = part.moments()
        means = means + part.offsets
        levels = component.noise_moments / np.maximum(component.weights, _SMALLEST)
        each.append([means, np.sqrt(variances + part.variances * levels)])
        weights.append(shares)
        errors = noise.covariates.relative
        if noise.is_reading and not noise.absolute:
            errors = (
                component.noise.variance(noise.covariates, component.rule.theta, means) * levels
            )
        errors = np.broadcast_to(errors, means.shape)
        left += (errors * part.left) @ shares
        whole += errors @ shares
    shares = np.concatenate(weights)
    means, sds = np.concatenate(each, axis=2).mT
    if noise.shapes:  # its farthest curves may be astronomical, and its moments need not exist
        ends = np.quantile(means, _CENTRAL, 0, weights=shares, method="inverted_cdf")
        means = np.clip(means, *ends)
    mean, sd = pooled(shares, means, sds)
    return mean, sd**2, left / np.maximum(whole, _SMALLEST)


def mixture_of(posterior: Posterior, rows: Matrix, noise: PredictiveNoise | None) -> TMixture:
    """The law of Aβ, plus any `noise`, as a Student-t at each node of each model."""
    pieces, weights = [], []
    for part in parts_of(posterior, rows, noise):
        component = part.component
        piece, shares = part.marginals(), part.weight * component.weights
        if np.ndim(part.offsets) or np.ndim(part.variances):
            variances = piece.variances + part.variances * component.conditional.noise
            piece = replace(piece, locations=piece.locations + part.offsets, variances=variances)
        if noise is not None and noise.is_reading:
            piece, shares = _with_error(piece, shares, component, noise, part.left)
        pieces.append(piece)
        weights.append(shares)
    cuts: dict[float, list[SelectionT]] = {}
    starts = np.cumsum([0, *map(len, weights)])
    for piece, start, stop in zip(pieces, starts, starts[1:], strict=False):
        if piece.between is not None:
            correlation = np.clip(
                piece.moves / np.sqrt(np.maximum(piece.variances, _SMALLEST)), -1, 1
            )
            cut = SelectionT(np.arange(start, stop), correlation, piece.between)
            cuts.setdefault(piece.dof, []).append(cut)
    if len(pieces) == 1:
        locations, variances = pieces[0].locations, pieces[0].variances
    else:
        locations = np.hstack([piece.locations for piece in pieces])
        variances = np.hstack([piece.variances for piece in pieces])
    return TMixture(
        locations,
        np.sqrt(variances, out=variances),
        np.maximum(np.concatenate(weights), _SMALLEST),
        np.repeat([piece.dof for piece in pieces], np.diff(starts)),
        tuple(map(SelectionT.joined, cuts.values())),
    )


def _with_error(
    piece: Marginals,
    weights: Array,
    component: Component,
    noise: PredictiveNoise,
    left: Array | float,
) -> tuple[Marginals, Array]:
    """The law of Aβ plus a new error, with its nodes' weights."""
    model, errors = component.noise, noise.covariates.relative
    if not noise.absolute:
        errors = model.variance(noise.covariates, component.rule.theta, piece.locations)
        if errors.shape[1] == 1 and not np.ptp(errors):
            errors = errors[:1]
        errors = errors * component.conditional.noise
    elif np.isfinite(piece.dof):  # a Student-t plus a Gaussian is neither
        piece, weights = _as_gaussians(piece, weights)
    if np.ndim(left):
        errors = errors * left
    if np.isinf(model.tails):
        return replace(piece, variances=piece.variances + errors), weights
    if component.conditional.has_pieces:
        return _plus_student(piece, weights, errors, model.tails)
    # The narrow kernel round each draw is folded into the error, with its variance kept.
    variances = piece.variances / inflation(model.tails) + errors
    return replace(piece, variances=variances, dof=model.tails), weights


def _plus_student(
    piece: Marginals, weights: Array, errors: Array, df: float
) -> tuple[Marginals, Array]:
    """Gaussian laws plus Student-t errors, which are mixtures of Gaussians over their precision."""
    precisions, shares = precision_nodes(df)
    each = partial(np.repeat, repeats=len(shares), axis=-1)
    variances = piece.variances[..., None] + errors[..., None] / precisions
    wider = Marginals(each(piece.locations), variances.reshape(len(variances), -1), np.inf)
    if (cut := piece.between) is not None:
        between = TruncatedT(each(cut.low), each(cut.high), np.inf)
        wider = replace(wider, between=between, moves=each(piece.moves))
    return wider, np.kron(weights, shares)


def _as_gaussians(piece: Marginals, weights: Array) -> tuple[Marginals, Array]:
    """The same law, with each Student-t written as a mixture of Gaussians over their precision."""
    dof = piece.dof
    precisions, shares = precision_nodes(dof)
    between, moves, mixed = None, piece.moves, np.kron(weights, shares)
    if (whole := piece.between) is not None:  # data far outside the bounds call for more noise
        precisions = precisions / (1 + np.mean(np.clip(0, whole.low, whole.high) ** 2) / dof)
        sharpness = np.sqrt(precisions)
        between = TruncatedT(np.kron(whole.low, sharpness), np.kron(whole.high, sharpness), np.inf)
        before = np.log(weights) - whole.log_mass
        prior = np.add.outer(before, dof / 2 * (np.log(precisions) - precisions)).ravel()
        mixed = weights.sum() * normalised(prior + between.log_mass)
        moves = np.kron(moves, 1 / sharpness)
    locations = np.repeat(piece.locations, len(shares), axis=1)
    variances = np.kron(piece.variances, 1 / precisions)
    return Marginals(locations, variances, np.inf, between, moves), mixed
