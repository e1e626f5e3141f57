"""The errors at new rows: what is known of them, their variances, and joint draws."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix
from bayeslin.inference.conditionals.gaussians import Gaussians
from bayeslin.inference.posterior.beyond import Beyond
from bayeslin.inference.posterior.component import Component, Draws
from bayeslin.inference.posterior.posterior import Posterior
from bayeslin.model.noise import AR1, Noise
from bayeslin.numerics.integration.hyperparameter import distinct, taken
from bayeslin.summary.observations import Covariates
from bayeslin.summary.shapes import Shapes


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
            if variances.shape[1] > 1:
                each.append(variances @ moments)
            else:  # the same at every θ
                each.append(variances[:, 0] * moments.sum())
    return np.array(each)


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
        values, which = distinct(draws.theta, model.names)
        new = noise.over_level(np.mean(draws.sd**2))
        multipliers = np.column_stack([-draws.coefficients, np.ones(len(means))])
        if noise.shapes:
            assert isinstance(model.lead, AR1)
            added, _ = model.lead.carried_by_draws(
                model, new, draws.theta, draws.coefficients, noise.shapes
            )
            shaped = shaped + added.T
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
