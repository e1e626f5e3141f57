"""Errors that are correlated in row order."""

import math
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Matrix, rows_times
from bayeslin.model.noise.correlation import Correlation
from bayeslin.model.noise.noise import Noise, Whitener
from bayeslin.model.noise.remedy import Remedy, Unexplained
from bayeslin.numerics.integration import Hyperparameter, Theta
from bayeslin.summary.problem import Problem
from bayeslin.summary.system import LinearSystem, LinkedRows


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
        """(row - ρ·previous row) / √(1 - ρ²), for ρ = tanh t, from the factor of those pairs."""
        lags = problem.lags
        assert lags is not None
        # The first row is its own innovation, as it would be after a row of zeros at ρ = 0.
        first, links = np.append(lags.first, 0 * lags.first), lags.links
        pairs = np.vstack([first, links.rows if links else lags.pairs])
        groups = np.vstack([links.ends[[0, 0]], links.groups]) if links else None
        (later, earlier), follows = np.hsplit(pairs, 2), np.arange(len(pairs))[:, None] > 0

        def whiten(theta: Theta) -> LinearSystem:
            t = theta[_CORRELATION.name][:, None, None]
            log_det = problem.log_weight / 2 + _log_det(problem.count, t[:, 0, 0])
            second = earlier * -np.sinh(t)
            rows = later * np.where(follows, np.cosh(t), 1) + second
            if groups is None:
                return LinearSystem(rows, log_det)
            pooled = lags.halves[0] * np.cosh(t) - lags.halves[1] * np.sinh(t)
            return LinearSystem(pooled, log_det, linked=LinkedRows(rows, second, groups))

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


def _log_det(rows: float, t: Array | float) -> Array:
    return (rows - 1) * np.log(np.cosh(t))


@dataclass(frozen=True)
class _Markov(Correlation):
    """ρ = tanh t between neighbours. The inverse is tridiagonal."""

    t: float

    def _whitening(self, rows: int) -> Matrix:
        from scipy.sparse import diags_array

        own = np.append(1, np.full(rows - 1, math.cosh(self.t)))
        return diags_array([own, -math.sinh(self.t)], offsets=[0, -1], shape=(rows, rows)).tocsr()

    def whiten(self, matrix: Matrix) -> Matrix:
        return self._whitening(matrix.shape[0]) @ matrix

    def log_det(self, rows: int) -> float:
        return float(_log_det(rows, self.t))

    def given_others(self, matrix: Matrix) -> tuple[Matrix, Array]:
        whitening = self._whitening(matrix.shape[0])
        precision = (whitening.T @ whitening).tocsr()
        variances = 1 / precision.diagonal()[:, None]
        return rows_times(precision, variances) @ matrix, variances

    def carried(self, steps: Array) -> Array:
        return math.tanh(self.t) ** steps
