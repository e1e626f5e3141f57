"""The law of Aβ under a posterior, with or without the error of a new reading."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, dense, is_sparse, normalised
from bayeslin.inference.conditionals.conditional import Marginals
from bayeslin.inference.conditionals.gaussians import Gaussians
from bayeslin.inference.posterior.beyond import Beyond
from bayeslin.inference.posterior.component import Component, Draws
from bayeslin.inference.posterior.posterior import Posterior
from bayeslin.model.noise import AR1, Noise
from bayeslin.numerics.distributions.distribution import pooled
from bayeslin.numerics.distributions.selection_t import SelectionT
from bayeslin.numerics.distributions.student_t import inflation, precision_nodes
from bayeslin.numerics.distributions.t_mixture import TMixture
from bayeslin.numerics.distributions.truncated_t import TruncatedT
from bayeslin.numerics.integration.hyperparameter import distinct, taken
from bayeslin.summary.observations import Covariates
from bayeslin.summary.shapes import Shapes

_TINY = float(np.finfo(float).tiny)


@dataclass(frozen=True)
class PredictiveNoise:
    """What is known of the errors at new rows.

    If they are `absolute`, the covariates' variances are the errors' own, and owe nothing to σ.
    Unless it `is_reading`, the question is of the curve, which has no error of its own but may be
    carried on from the fitted rows, lie `beyond` a smooth's knots, or have learned `shapes`.
    """

    covariates: Covariates
    absolute: bool = False
    is_reading: bool = True
    beyond: Sequence[Beyond] = ()
    shapes: Shapes | None = None

    def __getitem__(self, rows: slice | Indices) -> "PredictiveNoise":
        beyond = [each[rows] for each in self.beyond]
        shapes = self.shapes and self.shapes[rows]
        return replace(self, covariates=self.covariates.taken(rows), beyond=beyond, shapes=shapes)

    def shaped(self, component: Component) -> Array | float:
        """What any shapes add to the curve, at each of a sample's nodes."""
        if self.shapes is None:
            return 0.0
        assert isinstance(component.conditional, Gaussians)
        return self.shapes.at(component.conditional.points, component.rule.theta)

    @property
    def missing(self) -> Array:
        """Which rows lack something that their noise depends on."""
        each = self.covariates.relative, *self.covariates.columns.values()
        return np.logical_or.reduce([np.isnan(one).any(axis=1) for one in each])

    def filled(self) -> "PredictiveNoise":
        """With ones for what is missing."""
        columns = {n: np.where(np.isnan(c), 1.0, c) for n, c in self.covariates.columns.items()}
        relative = np.nan_to_num(self.covariates.relative, nan=1.0)
        return replace(self, covariates=Covariates(relative, columns))

    def continues(self, model: Noise) -> bool:
        """Whether anything is carried to these rows under a noise model."""
        return model.lead.continues(self.covariates, self.is_reading)

    def is_by_node(self, posterior: Posterior) -> bool:
        """Whether the moments are more than those of Aβ and of an independent error."""
        if self.beyond or self.shapes:
            return True
        return any(self.continues(each) for each, *_ in posterior.noise_terms)

    def over_level(self, variance: float) -> Covariates:
        """The covariates, with any absolute variances divided by this value of σ²."""
        rows = self.covariates
        return Covariates(rows.relative / variance, rows.columns) if self.absolute else rows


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
                    means = component.conditional.moments(rows)[0] + noise.shaped(component)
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
    """Those of all but a new error; and the share of that error's variance still to come."""
    each, weights = [], []
    left, whole = np.zeros((2, rows.shape[0]))
    for part in _continued(posterior, rows, noise):
        component, shares = part.component, part.weight * part.component.weights
        means, variances = part.moments()
        means = means + part.offsets
        levels = component.noise_moments / np.maximum(component.weights, _TINY)
        each.append([means, np.sqrt(variances + part.variances * levels)])
        weights.append(shares)
        errors = noise.covariates.relative
        if noise.is_reading and not noise.absolute:
            errors = (
                component.noise.variance(noise.covariates, component.rule.theta, means) * levels
            )
        errors = np.broadcast_to(errors, means.shape)
        left, whole = left + (errors * part.left) @ shares, whole + errors @ shares
    shares, (means, sds) = np.concatenate(weights), np.concatenate(each, axis=2).mT
    if noise.shapes:  # its farthest curves may be astronomical, and its moments need not exist
        ends = np.quantile(means, [0.0005, 0.9995], 0, weights=shares, method="inverted_cdf")
        means = np.clip(means, *ends)
    mean, sd = pooled(shares, means, sds)
    return mean, sd**2, left / np.maximum(whole, _TINY)


class _Part(NamedTuple):
    """Under a `component` of some `weight`, the answer is `rows`·β + `offsets` + an error.

    That has the `variances` over σ², and for a reading the share `left` of its own variance too.
    """

    component: Component
    weight: float
    rows: Matrix
    offsets: Array | float = 0.0
    variances: Array | float = 0.0
    left: Array | float = 1.0
    law: Marginals | None = None  # that of rows·β, where the rows differ from node to node

    def marginals(self) -> Marginals:
        return self.law or self.component.conditional.marginals(self.rows)

    def moments(self) -> tuple[Array, Array]:
        if self.law is None:
            return self.component.conditional.moments(self.rows)
        return self.law.locations, self.law.variances * inflation(self.law.dof)


def _continued(
    posterior: Posterior, rows: Matrix, noise: PredictiveNoise | None
) -> Iterator[_Part]:
    """Each model; or each value of its noise's unknowns, if those carry the fitted errors on."""
    for component, probability in posterior.members:
        model = component.noise
        if noise is None or not noise.continues(model):
            shaped = noise.shaped(component) if noise else 0.0
            yield _Part(component, probability, rows, shaped, _beyond(component, noise))
            continue
        new = noise.over_level(float(component.noise_moments.sum()))
        if noise.shapes:
            assert isinstance(component.conditional, Gaussians)
            assert isinstance(model.lead, AR1)
            added, share = model.lead.carried_by_draws(
                model, new, component.rule.theta, component.conditional.points, noise.shapes
            )
            yield _Part(component, probability, rows, noise.shaped(component) + added, left=share)
            continue
        if isinstance(component.conditional, Gaussians) and component.recipe is not None:
            yield _all_at_once(component, component.conditional, rows, noise, new)._replace(
                weight=probability
            )
            continue
        values, parts, masses = zip(*component.split(model.names), strict=True)
        theta = {name: np.concatenate([each[name] for each in values]) for name in model.names}
        own = rows
        for given, mass, carried in zip(
            parts, masses, model.lead.carried(model, new, theta), strict=True
        ):
            own = own if is_sparse(carried.follows) else dense(own)
            follows, offsets = carried.follows[:, :-1], dense(carried.follows[:, [-1]])
            variances = np.reshape(carried.variances, (-1, 1)) + _beyond(given, noise)
            left = np.reshape(carried.left, (-1, 1))
            yield _Part(given, probability * mass, own - follows, offsets, variances, left)


def _all_at_once(
    component: Component,
    conditional: Gaussians,
    rows: Matrix,
    noise: PredictiveNoise,
    new: Covariates,
) -> _Part:
    """The same, with no loop over the values where the conditional is written out."""
    model, size = component.noise, rows.shape[0]
    theta, which = distinct(component.rule.theta, model.names)
    follows, *others = zip(*model.lead.carried(model, new, theta), strict=True)
    offsets = np.array([dense(each[:, -1:])[:, 0] for each in follows]).T[:, which]
    variances, left = (
        np.array([own + np.zeros(size) for own in each]).T[:, which] for each in others
    )
    own, columns = dense(rows[:, conditional.columns]), conditional.columns
    of_frames = (follows[which[nodes[0]]] for nodes in conditional.by_frame[1])
    found = conditional.project_by_frame(np.array([own - each[:, columns] for each in of_frames]))
    variances = variances + _beyond(component, noise)
    return _Part(component, 1.0, rows, offsets, variances, left, Marginals(*found, conditional.dof))


def _beyond(component: Component, noise: PredictiveNoise | None) -> Array | float:
    return sum(each.variances(component.rule.theta) for each in noise.beyond) if noise else 0.0


def mixture_of(posterior: Posterior, rows: Matrix, noise: PredictiveNoise | None) -> TMixture:
    """Each row's distribution."""
    pieces, weights = [], []
    for part in _continued(posterior, rows, noise):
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
    """Joint errors about the curves `means`, which are (draws, rows)."""
    model, errors = draws.noise, np.zeros(means.shape)
    shaped = noise.shapes.at(draws.coefficients, draws.theta).T if noise.shapes else 0.0
    means = means + shaped
    if noise.is_reading:
        variances = noise.covariates.relative
        if not noise.absolute:
            variances = model.variance(noise.covariates, draws.theta, means.T) * draws.sd**2
        errors = rng.standard_normal(means.shape)
        if np.isfinite(model.tails):
            errors = rng.standard_t(model.tails, means.shape)
        errors *= np.sqrt(variances).T
    if noise.continues(model):
        (values, which), new = (
            distinct(draws.theta, model.names),
            noise.over_level(np.mean(draws.sd**2)),
        )
        multipliers = np.column_stack([-draws.coefficients, np.ones(len(means))])
        if noise.shapes:
            assert isinstance(model.lead, AR1)
            given = draws.theta, draws.coefficients, noise.shapes
            shaped = shaped + model.lead.carried_by_draws(model, new, *given)[0].T
        for node, carried in enumerate(model.lead.carried(model, new, values)):
            own, theta = which == node, taken(values, slice(node, node + 1))
            sds = draws.sd[own, None]
            if model.lead.shares_error(new):
                errors[own] += sds * rng.standard_normal(sds.shape) * np.sqrt(carried.variances)
            else:
                fresh = errors[own] / sds
                errors[own] = sds * model.lead.draw_carried(model, new, theta, fresh, rng)
            if not noise.shapes:
                errors[own] += (carried.follows @ multipliers[own].T).T
    for each in noise.beyond:
        errors += each.draw(draws.theta, len(means), rng) * draws.sd[:, None]
    return errors + shaped
