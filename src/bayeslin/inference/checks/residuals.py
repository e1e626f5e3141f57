"""One model's residuals, transformed so that they would be independent if the model held."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import EPSILON, Array, Indices, Matrix, dense, is_sparse, slices
from bayeslin.inference.posterior.component import Component
from bayeslin.inference.posterior.posterior import Posterior
from bayeslin.inference.posterior.predictive import PredictiveNoise, error_variances
from bayeslin.inference.posterior.projection import MANY
from bayeslin.inference.posterior.thinning import coarsest
from bayeslin.numerics.integration.hyperparameter import Theta, taken
from bayeslin.numerics.linalg.tall_qr import block_rows
from bayeslin.parallel import in_threads
from bayeslin.summary.observations import Observations
from bayeslin.summary.problem import Problem


@dataclass(frozen=True)
class Residuals:
    """`values` are in units of the noise sd, which is `known` or was estimated on `dof` degrees.

    `fitted` is the curve in the response's units. `hat` gives the hat matrix among some rows.
    """

    values: Array
    leverage: Array
    fitted: Array
    dof: float
    known: bool
    hat: Callable[[Indices], Array]
    neighbours: Callable[[], float]

    @property
    def standardised(self) -> Array:
        """The residuals over their own sds; zero where a row determines its own fit."""
        left = 1 - self.leverage
        return self.values / np.sqrt(np.where(left > 1e-6, left, np.inf))


def _at_typical_theta(component: Component) -> tuple[Theta, Posterior]:
    """The node of the noise's unknowns that is nearest their mean, and the posterior given it.

    Their average is too wide for rows whitened at one value: its hat matrix would exceed 1.
    """
    names, weights, theta = component.noise.names, component.weights, component.rule.theta
    values = np.array([theta[name] for name in names]).reshape(len(names), len(weights))
    squares = (values - values @ weights[:, None]) ** 2
    nearest = np.sum(squares / (squares @ weights[:, None] + EPSILON), axis=0).argmin()
    nodes = np.flatnonzero((values == values[:, [nearest]]).all(axis=0))
    return taken(theta, nodes[:1]), Posterior.of([(component.take(nodes), 1.0)])


def residuals_of(problem: Problem, posterior: Posterior, observations: Observations) -> Residuals:
    """The residuals about the posterior mean, at the posterior's typical noise."""
    component, known = posterior.members[0][0], problem.noise_sd is not None
    source, response, fitted, sds = observations.rows, observations.response, None, None
    if len(posterior.members) == 1 and component.noise.has_covariance(observations):
        theta, posterior = _at_typical_theta(component)
        fitted = observations.matrix[:, :-1] @ posterior.mean
        whole = component.noise.covariance(observations, theta).whiten(observations.matrix)
        source, response = whole[:, :-1].__getitem__, whole[:, -1]
        sds = np.full(len(observations), math.sqrt(posterior.members[0][0].noise_moments.sum()))

    step = 2000 if is_sparse(source(slice(0, 1))) else block_rows(problem.width + 1)
    if posterior.pooled is None and len(observations) * posterior.node_count > MANY // 10:
        trial = source(slice(0, len(observations), len(observations) // 100 + 1))
        allowed = 0.01 * np.sqrt(posterior.moments(trial)[1])
        posterior = coarsest(posterior, trial, lambda each: each.moments(trial)[0], allowed)

    def work(part: slice) -> Array:
        rows, noise = source(part), PredictiveNoise(observations.covariates.taken(part))
        scales = (
            error_variances(posterior, rows, noise).sum(axis=0) if sds is None else sds[part] ** 2
        )
        return np.array([*posterior.moments(rows), scales])

    means, variances, scales = np.hstack(
        list(in_threads(work, list(slices(len(observations), step))))
    )
    spreads = np.sqrt(scales)
    values, leverage = (response - means) / spreads, np.minimum(variances / scales, 1)
    dof = max(len(observations) - float(leverage.sum()), 1e-9)
    if not known:
        values *= math.sqrt(dof / max(values @ values, 1e-300))

    def scaled(rows: Indices) -> Matrix:
        return source(rows) * (1 / spreads[rows])[:, None]

    def hat(rows: Indices) -> Array:
        return posterior.covariance(source(rows)) / np.outer(spreads[rows], spreads[rows])

    def neighbours() -> float:
        """The sum of the hat matrix just above its diagonal; negligible beside many rows."""
        if len(observations) * problem.size > 10**6:
            return 0.0
        steps = np.diff(dense(scaled(np.arange(len(observations)))), axis=0)
        return float(np.sum(leverage[1:] + leverage[:-1] - posterior.moments(steps)[1])) / 2

    return Residuals(
        values, leverage, means if fitted is None else fitted, dof, known, hat, neighbours
    )
