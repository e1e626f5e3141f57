"""Errors that are correlated in row order."""

import math
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array
from bayeslin.model.noise.correlation import Correlation
from bayeslin.model.noise.noise import Noise, Whitener
from bayeslin.model.noise.remedy import Remedy, Unexplained
from bayeslin.numerics.integration import Hyperparameter, Theta
from bayeslin.summary.problem import Problem
from bayeslin.summary.system import LinearSystem


def _log_prior(t: Array) -> Array:
    """The density of t = artanh ρ, as far as ρ can be told from ±1."""
    return np.where(np.abs(t) < 15, math.log(12) - 4 * np.logaddexp(t, -t), -np.inf)


_CORRELATION = Hyperparameter("correlation", _log_prior, -3.0, 5.0, report=np.tanh)


@dataclass(frozen=True)
class Autoregressive(Noise):
    """Standardised errors k rows apart have the correlation ρᵏ, and p(ρ) = 3(1 - ρ²)/4.

    A prior that did not vanish at 1 would leave a flat intercept with no variance.
    """

    name = "ar1"
    words = "normal and correlated from row to row (AR(1))"
    is_correlated = is_serial = True
    hyperparameters = (_CORRELATION,)

    def correlation(self, theta: Theta) -> Correlation:
        """The correlation at one value of artanh ρ."""
        return _Markov(float(theta[_CORRELATION.name][0]))

    def whitener(self, problem: Problem) -> Whitener:
        """From the factor of [row, previous row], with no need of the rows."""
        lags = problem.lags
        assert lags is not None
        later, earlier = lags.halves

        def whiten(theta: Theta) -> LinearSystem:
            t = theta[_CORRELATION.name]
            first = np.broadcast_to(lags.first, (len(t), 1, len(lags.first)))
            rest = _innovations(later, earlier, t[:, None, None])
            return LinearSystem(
                np.concatenate([first, rest], axis=1),
                problem.log_weight / 2 + _log_det(problem.count, t),
            )

        return whiten

    @classmethod
    def remedy(cls, left: Unexplained) -> Remedy | None:
        """If each residual is correlated with the next, by more than fitting alone would cause."""
        rho = left.correlation
        if left.dof < 8 or abs(rho) < 0.1 or -2.9 < rho * math.sqrt(left.dof + 2) < 2.45:
            return None
        return Remedy(
            "autocorrelation",
            f"Each residual is correlated with the next ({rho:.2f}), so the intervals are too "
            f'{"narrow" if rho > 0 else "wide"}. If the rows are one series, try noise="ar1"; if '
            "they are sorted into groups that the formula lacks, add (1 | group).",
            gain=-left.dof / 2 * math.log1p(-(rho**2)) - 1,
            after=left.allowing_for_order(),
        )

    def sentence(self, normal: str) -> str:
        """The model in full."""
        return (
            "normal and first-order autoregressive in row order, with the prior "
            "p(ρ) = 3(1 − ρ²)/4 on the correlation ρ of neighbouring rows"
        )


def _innovations(later: Array, earlier: Array, t: Array | float) -> Array:
    """(row - ρ·previous row) / √(1 - ρ²), for ρ = tanh t."""
    return later * np.cosh(t) - earlier * np.sinh(t)


def _log_det(rows: float, t: Array | float) -> Array:
    return (rows - 1) * np.log(np.cosh(t))


@dataclass(frozen=True)
class _Markov(Correlation):
    """ρ = tanh t between neighbours. The inverse is tridiagonal."""

    t: float

    def whiten(self, matrix: Array) -> Array:
        return np.vstack([matrix[:1], _innovations(matrix[1:], matrix[:-1], self.t)])

    def log_det(self, rows: int) -> float:
        return float(_log_det(rows, self.t))

    def given_others(self, matrix: Array) -> tuple[Array, Array]:
        rho, padded = math.tanh(self.t), np.pad(matrix, [(1, 1), (0, 0)])
        diagonal = np.ones((len(matrix), 1))
        diagonal[1:-1] += rho**2
        left = matrix - rho * (padded[:-2] + padded[2:]) / diagonal
        return left, 1 / (diagonal * math.cosh(self.t) ** 2)

    def carried(self, steps: Array) -> Array:
        return math.tanh(self.t) ** steps
