"""The real likelihood of the rows, under noise that is not Gaussian given θ."""

import math
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Matrix, is_sparse, slices
from bayeslin.caching import cached_property
from bayeslin.inference.conditionals.conditional import NOISE
from bayeslin.model.noise import Noise
from bayeslin.numerics.distributions.student_t import student_log_density
from bayeslin.numerics.integration import Theta
from bayeslin.numerics.integration.hyperparameter import taken
from bayeslin.parallel import in_threads
from bayeslin.summary.observations import Observations
from bayeslin.summary.problem import Problem


def scaled_rows(observations: Observations, response: Array, scales: Array) -> Matrix:
    """[rows, response], with each row multiplied by its scale."""
    if not is_sparse(rows := observations.all_rows):
        return np.asfortranarray(np.column_stack([rows, response]) * scales[:, None])
    from scipy.sparse import csr_array, hstack

    return csr_array(hstack([rows, response[:, None]]) * scales[:, None])


@dataclass(frozen=True)
class RowLikelihood:
    """The likelihood of a problem's rows under a noise model."""

    problem: Problem
    noise: Noise

    def log_variance(self, theta: Theta) -> Array | float:
        """log σ², from θ or as it was given."""
        return theta[NOISE] if NOISE in theta else 2 * math.log(self.problem.noise_sd or 1.0)

    def variances(self, theta: Theta, means: Array) -> Array:
        """Each row's squared scale σ²v; it broadcasts to (rows, nodes)."""
        rows = self.problem.observations().covariates
        return np.exp(self.log_variance(theta)) * self.noise.variance(rows, theta, means)

    def level(self, theta: Theta, fitted: Array) -> Array:
        """The mean log of the variance function about a curve, over a few of the rows."""
        some = slice(None, None, len(fitted) // 64 + 1)
        rows = self.problem.observations().covariates.taken(some)
        return np.log(self.noise.variance(rows, theta, fitted[some, None])).mean(axis=0)

    def row_variances(self, theta: Theta, fitted: Array) -> Array:
        """The `variances` about one curve, at a θ of one node; (rows,)."""
        return np.broadcast_to(self.variances(theta, fitted[:, None])[:, 0], fitted.shape)

    @cached_property
    def _standardised(self) -> Matrix:
        """[rows, response] over the sds that were given."""
        observations = self.problem.observations()
        return scaled_rows(
            observations, observations.response, observations.covariates.relative[:, 0] ** -0.5
        )

    def at(self, theta: Theta, coefficients: Array) -> Array:
        """The log likelihood at each node of θ, with its row of `coefficients`; (draws,)."""
        observations = self.problem.observations()
        noise, df = self.noise, self.noise.tails
        rows, counts = observations.covariates, np.array(observations.counts)
        count = self.problem.count
        log_variance = self.log_variance(theta) + np.zeros(len(coefficients))
        units = np.exp(log_variance / 2) * (math.sqrt(df) if df < math.inf else 1)
        multipliers = np.column_stack([-coefficients, np.ones(len(units))]) / units[:, None]
        transposed = self._standardised.T
        varies = noise.names or noise.variables or noise.depends_on_mean
        response = np.ascontiguousarray(observations.response[:, None])
        sds, precisions = np.sqrt(rows.relative), 1 / rows.relative

        def deviance(part: slice) -> Array:
            squares, total = (multipliers[part] @ transposed).T, np.zeros(1)
            mean = None
            if noise.depends_on_mean:
                mean = squares * -units[part]
                mean *= sds
                mean += response
            with np.errstate(all="ignore"):
                np.square(squares, out=squares)
                if varies:
                    ratios = noise.variance(rows, taken(theta, part), mean) * precisions
                    squares /= ratios
                    total = counts @ np.log(ratios)
                if df == math.inf:
                    return total + counts @ squares
                squares += 1
                return total + (df + 1) * (counts @ np.log(squares, out=squares))

        parts = list(slices(len(units), 100_000 // len(counts) + 1))
        deviances = in_threads(deviance, parts) if len(parts) > 3 else map(deviance, parts)
        peak = float(student_log_density(np.zeros(()), df))
        constant = count * peak + self.problem.log_weight / 2
        return constant - (count * log_variance + np.concatenate(list(deviances))) / 2
