"""One model's residuals, transformed so that they would be independent if the model held."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayeslin.arrays import EPSILON, TINY, Array, Indices, Matrix, is_sparse, rows_times, slices
from bayeslin.inference.posterior.component import Component
from bayeslin.inference.posterior.posterior import Posterior
from bayeslin.inference.posterior.predictive import PredictiveNoise, error_variances
from bayeslin.inference.posterior.projection import MANY
from bayeslin.inference.posterior.thinning import coarsest
from bayeslin.numerics.distributions.student_t import inflation
from bayeslin.numerics.integration.hyperparameter import Theta, taken
from bayeslin.numerics.linalg.tall_qr import block_rows
from bayeslin.parallel import in_threads
from bayeslin.summary.observations import Observations
from bayeslin.summary.problem import Problem

SELF_FITTED = 1e-6  # a row whose leverage is this near to one has no residual to judge
_LEAST_DOF = 1e-9  # stands for none, in a divisor


@dataclass(frozen=True)
class Residuals:
    """The residuals over the noise sd, which is `known` or was estimated on `dof` degrees.

    Attributes:
        fitted, sds: the curve and the noise sd, in the response's units.
        total: the sum of the values' squares, and of the penalised coefficients over their sds.
        pooled: the degrees of freedom that those coefficients bring to it.
        rows: gives any of the rows that apply to the coefficients, over their sds.
        posterior: that of the coefficients, whose covariance among those is the hat matrix.
        shrinks: factors on the rows without which, under Student noise, it would not be.
    """

    values: Array
    leverage: Array
    fitted: Array
    sds: Array
    dof: float
    known: bool
    total: float
    pooled: float
    rows: Callable[[Indices], Matrix]
    posterior: Posterior
    shrinks: Array

    def marginal(self, observations: Observations) -> "Residuals":
        """The plain residuals, where these are what each row adds to its neighbours'."""
        sds = self.sds * np.sqrt(observations.covariates.relative[:, 0])
        return replace(
            self,
            values=(observations.response - self.fitted) / sds,
            leverage=np.zeros(len(sds)),
            sds=sds,
            rows=lambda rows: rows_times(observations.rows(rows), 1 / sds[rows]),
        )

    def hat(self, rows: Indices) -> Array:
        """The hat matrix among some rows."""
        return self.posterior.covariance(rows_times(self.rows(rows), self.shrinks[rows]))

    def neighbours(self, rows: Indices) -> float:
        """The correlation that fitting alone gives each of some rows' residuals with the next."""
        own, leverage = rows_times(self.rows(rows), self.shrinks[rows]), self.leverage[rows]
        steps = self.posterior.moments(own[1:] - own[:-1])[1]
        return float(
            np.sum(steps - leverage[1:] - leverage[:-1]) / (2 * np.sum(1 - leverage) + _LEAST_DOF)
        )

    @property
    def standardised(self) -> Array:
        """The residuals over their own sds; zero where a row determines its own fit."""
        left = 1 - self.leverage
        return self.values / np.sqrt(np.where(left > SELF_FITTED, left, np.inf))


def _at_typical_theta(component: Component) -> tuple[Theta, Posterior]:
    """The node of θ that is nearest their mean, and the posterior given it.

    The average over θ is no linear smoother, and its covariance is no hat matrix.
    """
    weights, theta = component.weights, component.rule.theta
    names = list(theta) if component.recipe else component.noise.names
    values = np.array([theta[name] for name in names]).reshape(len(names), len(weights))
    squares = (values - values @ weights[:, None]) ** 2
    nearest = np.sum(squares / (squares @ weights[:, None] + EPSILON), axis=0).argmin()
    nodes = np.flatnonzero((values == values[:, [nearest]]).all(axis=0))
    return taken(theta, nodes[:1]), Posterior.of([(component.take(nodes), 1.0)])


def _shrinks(variances: Array, df: float) -> Array:
    """For the fitted values' variances over σ².

    Among many rows, a Student-t one counts as a normal one of the variance σ²(df + 3)/(df + 1).
    Alone, it leaves its fit the whole variance of its error. Those between are interpolated.
    """
    if math.isinf(df):
        return np.ones(len(variances))
    among_many, precision = (df + 3) / (df + 1), max(df - 2, 0) / df
    return np.maximum(among_many + (1 - among_many * precision) * variances, variances) ** -0.5


def _thinned_for_noise(posterior: Posterior, observations: Observations) -> Posterior:
    """Few nodes that give the errors' variances to 0.5%, where those cost a curve at each node."""
    depends_on_mean = any(component.noise.depends_on_mean for component, _ in posterior.members)
    if not depends_on_mean or len(observations) * posterior.node_count <= MANY:
        return posterior
    by_size = np.argsort(np.abs(observations.all_rows @ posterior.mean))
    some = by_size[np.linspace(0, len(by_size) - 1, 100).astype(np.intp)]
    trial, noise = observations.rows(some), PredictiveNoise(observations.covariates.taken(some))

    def variances(each: Posterior) -> Array:
        return np.asarray(error_variances(each, trial, noise).sum(axis=0))

    return coarsest(posterior, trial, variances, 0.005 * variances(posterior))


def residuals_of(problem: Problem, posterior: Posterior, observations: Observations) -> Residuals:
    """The residuals about the posterior mean, at the posterior's typical noise."""
    component, known = posterior.members[0][0], problem.noise_sd is not None
    source, response = observations.rows, observations.response
    fitted = sds = None
    correlated = len(posterior.members) == 1 and component.noise.has_covariance(observations)
    if correlated or (len(posterior.members) == 1 and component.recipe):
        theta, posterior = _at_typical_theta(component)
    if correlated:
        fitted = observations.all_rows @ posterior.mean
        whiten = component.noise.covariance(observations, theta).whiten
        source = whiten(observations.all_rows).__getitem__
        response = whiten(response[:, None])[:, 0]
        sds = np.full(len(observations), math.sqrt(posterior.members[0][0].noise_moments.sum()))

    step = 2000 if is_sparse(source(slice(0, 1))) else block_rows(problem.width + 1)
    if posterior.pooled is None and len(observations) * posterior.node_count > MANY // 10:
        trial = source(slice(0, len(observations), len(observations) // 100 + 1))
        allowed = 0.01 * np.sqrt(posterior.moments(trial)[1])
        posterior = coarsest(posterior, trial, lambda each: each.moments(trial)[0], allowed)
    of_noise = _thinned_for_noise(posterior, observations)

    def work(part: slice) -> Array:
        rows, noise = source(part), PredictiveNoise(observations.covariates.taken(part))
        scales = (
            error_variances(of_noise, rows, noise).sum(axis=0) if sds is None else sds[part] ** 2
        )
        return np.array([*posterior.moments(rows), scales])

    means, variances, scales = np.hstack(
        list(in_threads(work, list(slices(len(observations), step))))
    )
    spreads = np.sqrt(scales)
    shrinks = _shrinks(variances / scales, component.noise.tails)
    values, leverage = (response - means) / spreads, np.minimum(shrinks**2 * variances / scales, 1)
    dof = max(len(observations) - float(leverage.sum()), _LEAST_DOF)
    pooled, conditional = 0.0, posterior.members[0][0].conditional
    if component.recipe is not None and len(posterior.members) == 1:
        pooled = max(len(observations) - component.recipe.prior.flat_count - dof, 0.0)
    total = float(values @ values) * (1 + pooled / dof)
    if pooled and np.isfinite(conditional.dof) and problem.count == len(observations):
        total = conditional.dof / inflation(conditional.dof)  # exactly, as σ² came from it
    if not known:
        unit = max(total, TINY) / (dof + pooled)
        values, total = values / math.sqrt(unit), total / unit

    def scaled(rows: Indices) -> Matrix:
        return rows_times(source(rows), 1 / spreads[rows])

    fitted = means if fitted is None else fitted
    return Residuals(
        values=values,
        leverage=leverage,
        fitted=fitted,
        sds=spreads,
        dof=dof,
        known=known,
        total=total,
        pooled=pooled,
        rows=scaled,
        posterior=posterior,
        shrinks=shrinks,
    )
