"""A likelihood whose variance follows the mean, at a cost that does not grow with the rows.

With weights w, counts c and the variance function v, the rows enter through Σ c·log v(μ) and
Σ w·(y - μ)²/v(μ). At each θ, log v and 1/v are Chebyshev series in log|μ|. Each term of those sums
is then free of θ, and many rows leave β so little room that it is a cubic in β about the peak.
Rows whose mean is too near zero for that are summed as they are.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from bayeslin.arrays import Array, Indices, dense, slices
from bayeslin.inference.conditionals.row_likelihood import RowLikelihood
from bayeslin.inference.conditionals.surrogates import Surrogate
from bayeslin.numerics.integration import Theta
from bayeslin.numerics.integration.hyperparameter import taken
from bayeslin.numerics.monomials import monomials, multiplicities, of_power
from bayeslin.summary.observations import Covariates

_FEWEST_ROWS = 1000
_TERMS = 32  # of each Chebyshev series
_ORDER = 3  # of the polynomial in β
_MOST_COLUMNS = 20
_STEADY = 0.02  # the most that an expanded row's mean has as its sd, over its size
_CELLS = 100_000


@dataclass(frozen=True)
class Expansion:
    """A stand-in for a `likelihood`, in the coefficients of some `columns` about their `centre`.

    The two sums have the coefficients `of_logs` and `of_squares`, (monomials, `means`), on the
    values of log v and of 1/v at those means. They leave out the rows that are `unsteady`.
    """

    likelihood: RowLikelihood
    columns: Indices
    centre: Array
    means: Array
    of_logs: Array
    of_squares: Array
    unsteady: Indices

    def at(self, theta: Theta, coefficients: Array) -> Array:
        """About the log likelihood of each draw."""
        problem = self.likelihood.problem
        parts = slices(len(coefficients), _CELLS // (len(self.of_logs) + len(self.unsteady)) + 1)
        logs, squares = np.hstack([self._sums(taken(theta, p), coefficients[p]) for p in parts])
        log_variance = self.likelihood.log_variance(theta)
        constant = problem.log_weight - problem.count * (math.log(2 * math.pi) + log_variance)
        return np.asarray(constant - logs - squares / np.exp(log_variance)) / 2

    def _sums(self, theta: Theta, coefficients: Array) -> Array:
        noise, observations = self.likelihood.noise, self.likelihood.problem.observations()
        products = monomials(coefficients[:, self.columns] - self.centre, _ORDER)
        variances = noise.variance(Covariates(np.ones((_TERMS, 1))), theta, self.means[:, None]).T
        logs = np.vecdot(products @ self.of_logs, np.log(variances))
        squares = np.vecdot(products @ self.of_squares, 1 / variances)
        if len(self.unsteady):
            rows, counts = observations.covariates.taken(self.unsteady), observations.counts
            means = observations.all_rows[self.unsteady] @ coefficients.T
            variances = noise.variance(rows, theta, means)
            residuals = observations.response[self.unsteady, None] - means
            logs += counts[self.unsteady] @ np.log(variances / rows.relative)
            squares += counts[self.unsteady] @ (residuals**2 / variances)
        return np.array([logs, squares])


def expansion_about(surrogate: Surrogate) -> Expansion | None:
    """About a surrogate's peak; or None, if the noise is of another kind or the rows are few."""
    likelihood, draws = surrogate.likelihood, surrogate.draws
    noise, observations = likelihood.noise, likelihood.problem.observations()
    if not noise.depends_on_mean or noise.variables or noise.tails < math.inf:
        return None
    if len(observations) < _FEWEST_ROWS or draws.latent.size > 2 * _MOST_COLUMNS:
        return None
    normals = np.eye(1 + draws.latent.size, draws.latent.size, -1)  # none, then one on each axis
    theta = taken(draws.typical, np.zeros(len(normals), np.intp))
    points = draws.draw(surrogate.diluted(theta, np.zeros(len(normals))), normals)[0]
    centre, moves = points[0], points[1:] - points[0]
    columns, fitted = np.flatnonzero(moves.any(axis=0)), observations.all_rows @ centre
    is_steady = np.linalg.norm(observations.all_rows @ moves.T, axis=1) < _STEADY * np.abs(fitted)
    if not 0 < len(columns) <= _MOST_COLUMNS or is_steady.mean() < 0.5:
        return None

    steady, sizes = np.flatnonzero(is_steady), np.log(np.abs(fitted[is_steady]))
    middle, half = (sizes.max() + sizes.min()) / 2, np.ptp(sizes) / 2 + 10 * _STEADY
    nodes = chebyshev.chebpts1(_TERMS)
    series = _taylor_series(nodes, half)
    repeats = multiplicities(len(columns), _ORDER)
    of_logs, of_squares = np.zeros((2, len(repeats), _TERMS))
    for part in slices(len(steady), 10 * _CELLS // (len(repeats) + _TERMS)):
        rows = steady[part]
        polynomials = chebyshev.chebvander((sizes[part] - middle) / half, _TERMS - 1)
        means, counts = fitted[rows, None], observations.counts[rows, None]
        residuals = observations.response[rows, None] - means
        weights = counts / observations.covariates.relative[rows]
        # The coefficient of each power of a row's move d, in b(μ + d) and in (y - μ - d)²·b(μ + d).
        plain = np.array([polynomials @ each / means**power for power, each in enumerate(series)])
        squared = residuals**2 * plain
        squared[1:] -= 2 * residuals * plain[:-1]
        squared[2:] += plain[:-2]
        x = dense(observations.all_rows[rows][:, columns])
        products = [of_power(x, power) for power in range(_ORDER + 1)]
        for total, terms in (of_logs, counts * plain), (of_squares, weights * squared):
            total += np.vstack([own.T @ term for own, term in zip(products, terms, strict=True)])
    return Expansion(
        likelihood,
        columns,
        centre[columns],
        means=np.exp(middle + half * nodes),
        of_logs=repeats[:, None] * of_logs,
        of_squares=repeats[:, None] * of_squares,
        unsteady=np.flatnonzero(~is_steady),
    )


def _taylor_series(nodes: Array, half: float) -> list[Array]:
    """For each power j, what takes b at the nodes to the Chebyshev series of μʲ·b⁽ʲ⁾(μ)/j!.

    If D is the derivative in log|μ|, which is `half` times the nodes' variable, then μʲ·b⁽ʲ⁾ is
    D(D - 1)…(D - j + 1)b.
    """
    series = [np.linalg.inv(chebyshev.chebvander(nodes, len(nodes) - 1))]
    for power in range(_ORDER):
        slope = np.pad(chebyshev.chebder(series[-1]), [(0, 1), (0, 0)]) / half
        series.append((slope - power * series[-1]) / (power + 1))
    return series
