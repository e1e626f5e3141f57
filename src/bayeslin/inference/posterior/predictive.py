"""The law of Aβ under a posterior, with or without the error of a new reading."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, is_sparse, normalised
from bayeslin.inference.conditionals.conditional import Marginals
from bayeslin.inference.posterior.component import Component, Draws
from bayeslin.inference.posterior.posterior import Posterior
from bayeslin.model.noise import Correlation
from bayeslin.numerics.distributions.distribution import pooled
from bayeslin.numerics.distributions.selection_t import SelectionT
from bayeslin.numerics.distributions.student_t import inflation, precision_nodes
from bayeslin.numerics.distributions.t_mixture import TMixture
from bayeslin.numerics.distributions.truncated_t import TruncatedT
from bayeslin.numerics.integration.hyperparameter import distinct, taken
from bayeslin.summary.observations import Covariates

_TINY = float(np.finfo(float).tiny)


@dataclass(frozen=True)
class Continuation:
    """Each new row is some steps `ahead` of the `last` row of a series; infinity, if outside it.

    That row is the weighted [columns, response]. `sds` are the new rows' noise sds over σ.
    """

    last: Array
    ahead: Array
    sds: Array

    def carried(self, correlation: Correlation, steps: Array) -> Array:
        """The correlation over some steps, and none over infinitely many."""
        finite = np.isfinite(steps)
        return correlation.carried(np.where(finite, steps, 1)) * finite


@dataclass(frozen=True)
class PredictiveNoise:
    """What is known of the errors of new readings.

    If they are `absolute`, the covariates' variances are the errors' own, and owe nothing to σ.
    """

    covariates: Covariates
    absolute: bool = False
    continuation: Continuation | None = None

    def __getitem__(self, rows: slice | Indices) -> "PredictiveNoise":
        series = self.continuation
        series = series and Continuation(series.last, series.ahead[rows], series.sds[rows])
        return PredictiveNoise(self.covariates.taken(rows), self.absolute, series)

    @property
    def missing(self) -> Array:
        """Which rows lack something that their noise depends on."""
        each = self.covariates.relative, *self.covariates.columns.values()
        return np.isnan(sum(each))[:, 0]

    def filled(self) -> "PredictiveNoise":
        """With ones for what is missing."""
        columns = {n: np.nan_to_num(c, nan=1.0) for n, c in self.covariates.columns.items()}
        relative = np.nan_to_num(self.covariates.relative, nan=1.0)
        return replace(self, covariates=Covariates(relative, columns))


def error_variances(posterior: Posterior, rows: Matrix, noise: PredictiveNoise) -> Array:
    """The mean squared scale of each row's error under each noise model, times its probability.

    The result is (noise models, rows), in the order of the posterior's `noise_terms`.
    """
    each = []
    for model, theta, masses, moments in posterior.noise_terms:
        if noise.absolute:
            each.append(noise.covariates.relative[:, 0] * masses.sum())
        elif model.depends_on_mean:
            total = np.zeros(rows.shape[0])
            for component, probability in posterior.members:
                if component.noise == model:
                    means = component.conditional.moments(rows)[0]
                    variances = model.variance(noise.covariates, component.rule.theta, means)
                    total += probability * variances @ component.noise_moments
            each.append(total)
        else:
            variances = model.variance(noise.covariates, theta, None)
            each.append(
                variances @ moments if variances.shape[1] > 1 else variances[:, 0] * moments.sum()
            )
    return np.array(each)


def moments_of(
    posterior: Posterior, rows: Matrix, noise: PredictiveNoise | None
) -> tuple[Array, Array]:
    """Each row's mean and variance."""
    if noise is not None and noise.continuation is not None:
        each, weights = [], []
        for component, weight, own, offset, left in _continued(posterior, rows, noise):
            alone = Posterior.of([(component, 1.0)])
            mean, variance = _moments(alone, own, noise, left)
            each.append((mean + offset, np.sqrt(variance)))
            weights.append(weight)
        mean, sd = pooled(np.array(weights), *np.array(each).transpose(1, 0, 2))
        return mean, sd**2
    return _moments(posterior, rows, noise, 1.0)


def _moments(
    posterior: Posterior, rows: Matrix, noise: PredictiveNoise | None, left: Array | float
) -> tuple[Array, Array]:
    means, variances = posterior.moments(rows)
    if not posterior.has_variance:
        variances = np.where(variances > 0, np.inf, 0.0)
    if np.any(unbounded := posterior.unbounded(rows)):
        variances = np.where(unbounded, np.inf, variances)
    if noise is None:
        return means, variances
    tails = [model.tails for model, *_ in posterior.noise_terms]
    errors = np.array([inflation(each) for each in tails]) @ error_variances(posterior, rows, noise)
    if min(tails) <= 2 or not (noise.absolute or posterior.noise_has_variance):
        errors = np.where(errors > 0, np.inf, 0.0)
    return means, variances + errors * left


def _continued(
    posterior: Posterior, rows: Matrix, noise: PredictiveNoise | None
) -> Iterator[tuple[Component, float, Matrix, Array | float, Array | float]]:
    """Components and their weights; each with rows, an offset, and the share of noise that is new.

    A reading that continues a series carries a part of the last error, y - xβ, which depends on θ.
    """
    series = noise.continuation if noise else None
    for component, probability in posterior.members:
        if series is None or not component.noise.is_correlated:
            yield component, probability, rows, 0.0, 1.0
            continue
        for theta, given, mass in component.split(component.noise.names):
            echo = series.carried(component.noise.correlation(theta), series.ahead)
            carried = echo * series.sds
            form = type(rows) if is_sparse(rows) else np.asarray
            own = rows - form(carried[:, None]) @ form(series.last[None, :-1])
            yield given, probability * mass, own, carried * series.last[-1], 1 - echo**2


def mixture_of(posterior: Posterior, rows: Matrix, noise: PredictiveNoise | None) -> TMixture:
    """Each row's distribution."""
    pieces, weights = [], []
    for component, weight, own, offset, left in _continued(posterior, rows, noise):
        piece, shares = component.conditional.marginals(own), weight * component.weights
        if np.ndim(offset):
            piece = replace(piece, locations=piece.locations + np.reshape(offset, (-1, 1)))
        if noise is not None:
            piece, shares = _with_error(piece, shares, component, noise, left)
        pieces.append(piece)
        weights.append(shares)

    cuts: dict[float, list[SelectionT]] = {}
    starts = np.cumsum([0, *map(len, weights)])
    for piece, start, stop in zip(pieces, starts, starts[1:], strict=False):
        if piece.between is not None:
            correlation = np.clip(piece.moves / np.sqrt(np.maximum(piece.variances, _TINY)), -1, 1)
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
        np.maximum(np.concatenate(weights), _TINY),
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
        errors = errors * np.reshape(left, (-1, 1))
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
    dof, (precisions, shares) = piece.dof, precision_nodes(piece.dof)
    between, moves, mixed = None, piece.moves, np.kron(weights, shares)
    if (whole := piece.between) is not None:  # data far outside the bounds call for more noise
        precisions = precisions / (1 + np.mean(np.clip(0, whole.low, whole.high) ** 2) / dof)
        sharpness = np.sqrt(precisions)
        between = TruncatedT(np.kron(whole.low, sharpness), np.kron(whole.high, sharpness), np.inf)
        before = np.log(weights) - whole.log_mass
        prior = np.add.outer(before, dof / 2 * (np.log(precisions) - precisions)).ravel()
        mixed, moves = (
            weights.sum() * normalised(prior + between.log_mass),
            np.kron(moves, 1 / sharpness),
        )
    locations = np.repeat(piece.locations, len(shares), axis=1)
    variances = np.kron(piece.variances, 1 / precisions)
    return Marginals(locations, variances, np.inf, between, moves), mixed


def draw_errors(
    draws: Draws, means: Array, noise: PredictiveNoise, rng: np.random.Generator
) -> Array:
    """Joint errors of new readings about the curves `means`, which are (draws, rows)."""
    model, variances = draws.noise, noise.covariates.relative
    if not noise.absolute:
        variances = model.variance(noise.covariates, draws.theta, means.T) * draws.sd**2
    standard = rng.standard_normal(means.shape)
    if np.isfinite(model.tails):
        standard = rng.standard_t(model.tails, means.shape)
    errors, series = standard * np.sqrt(variances).T, noise.continuation
    if series is None or not model.is_correlated:
        return errors
    # Each error in turn is a part of the one before it, and a fresh one.
    order = np.argsort(series.ahead)[: np.isfinite(series.ahead).sum()]
    steps = np.diff(series.ahead[order], prepend=0)
    values, which = distinct(draws.theta, model.names)
    correlations = (
        model.correlation(taken(values, slice(j, j + 1))) for j in range(which.max() + 1)
    )
    echoes = np.array([correlation.carried(steps) for correlation in correlations])[which]
    state = series.last[-1] - draws.coefficients @ series.last[:-1]
    for row, echo in zip(order, echoes.T, strict=True):
        state = echo * state + np.sqrt(1 - echo**2) * errors[:, row] / series.sds[row]
        errors[:, row] = state * series.sds[row]
    return errors
