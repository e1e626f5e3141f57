"""One model's residuals, transformed so that they would be independent if the model held."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, dense, is_sparse, slices
from bayeslin.inference.posterior import Posterior, correlation_of
from bayeslin.numerics.linalg.tall_qr import block_rows
from bayeslin.numerics.linalg.triangular import solve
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


def _at_typical_correlation(posterior: Posterior) -> tuple[Posterior, float | None]:
    """The posterior given the node of ρ that is nearest its mean, if there is a ρ.

    The average over ρ is wider than rows whitened at one ρ allow: its hat matrix would exceed 1.
    """
    if correlation_of(posterior.parts[0]) is None:
        return posterior, None
    nodes = np.array([correlation_of(part) for part in posterior.parts], float)
    rho = float(nodes[np.abs(nodes - posterior.weights @ nodes).argmin()])
    chosen = np.flatnonzero(nodes == rho).tolist()
    parts, weights = [posterior.parts[index] for index in chosen], posterior.weights[chosen]
    return Posterior(posterior.width, parts, weights / weights.sum()), rho


def residuals_of(problem: Problem, posterior: Posterior, sample: Observations) -> Residuals:
    """The residuals about the posterior mean, at the posterior's typical noise."""
    posterior, rho = _at_typical_correlation(posterior)
    learned, quoted = posterior.noise_variance, (problem.noise_sd or 0.0) ** 2
    sds = np.sqrt(quoted / sample.precision + learned if quoted else learned / sample.precision)
    source, response, fitted = sample.rows, sample.response, None
    if sample.correlation is not None or rho is not None:
        fitted = posterior.moments(sample.whole[:, :-1])[0]
        whole = sample.whole / sds[:, None]
        if sample.correlation is not None:
            share = np.sqrt(quoted / sample.precision) / sds
            matrix = sample.correlation * np.outer(share, share) + np.diag(1 - share**2)
            whole = solve(np.linalg.cholesky(matrix).T, whole, transposed=True)
        elif rho is not None:
            whole[1:] = (whole[1:] - rho * whole[:-1]) / math.sqrt(1 - rho**2)
        source, response, sds = whole[:, :-1].__getitem__, whole[:, -1], np.ones(len(sample))
    step = 2000 if is_sparse(source(slice(0, 1))) else block_rows(problem.width + 1)
    posterior.moments(source(slice(0, 1)))
    pieces = in_threads(
        lambda part: posterior.moments(source(part)), list(slices(len(sample), step))
    )
    means, variances = map(np.concatenate, zip(*pieces, strict=True))
    values, leverage = (response - means) / sds, np.minimum(variances / sds**2, 1)
    dof = max(len(sample) - float(leverage.sum()), 1e-9)
    if not quoted:
        values *= math.sqrt(dof / max(values @ values, 1e-300))

    def scaled(rows: Indices) -> Matrix:
        return source(rows) * (1 / sds[rows])[:, None]

    def hat(rows: Indices) -> Array:
        return posterior.covariance(source(rows)) / np.outer(sds[rows], sds[rows])

    def neighbours() -> float:
        """The sum of the hat matrix just above its diagonal; negligible beside many rows."""
        if len(sample) * problem.size > 10**6:
            return 0.0
        steps = np.diff(dense(scaled(np.arange(len(sample)))), axis=0)
        return float(np.sum(leverage[1:] + leverage[:-1] - posterior.moments(steps)[1])) / 2

    return Residuals(
        values, leverage, means if fitted is None else fitted, dof, bool(quoted), hat, neighbours
    )
