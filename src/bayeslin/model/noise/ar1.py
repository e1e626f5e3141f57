"""Residuals that are correlated in row order."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.inference.components import CORRELATION
from bayeslin.inference.cubature import Unknown
from bayeslin.model.noise.noise import Noise, Whiten, Whitened
from bayeslin.numerics.linalg.triangular import qr_factor
from bayeslin.summary.problem import Problem


@dataclass(frozen=True)
class Autoregressive(Noise):
    """Standardised residuals k rows apart have the correlation ρᵏ, and p(ρ) = 3(1 - ρ²)/4.

    A prior that did not vanish at 1 would leave a flat intercept with no variance.
    """

    name = "ar1"
    words = "normal and correlated from row to row (AR(1))"

    def unknowns(self) -> list[Unknown]:
        """artanh ρ."""
        return [Unknown(CORRELATION, _log_prior, -2.0, 4.0)]

    def whitener(self, problem: Problem, columns: Indices) -> Whiten:
        """The first row, and then (row - ρ·previous row) / √(1 - ρ²)."""
        lags = problem.lags
        assert lags is not None
        both = qr_factor(np.hstack([half[:, columns] for half in lags.halves]))
        later, earlier = np.hsplit(both, 2)

        def whiten(values: Mapping[int | str, float]) -> Whitened:
            t = values[CORRELATION]
            rows = np.vstack([lags.first[columns], later * math.cosh(t) - earlier * math.sinh(t)])
            return Whitened(rows, (problem.count - 1) * math.log(math.cosh(t)))

        return whiten


def _log_prior(t: Array) -> Array:
    return np.where(np.abs(t) < 15, math.log(12) - 4 * np.logaddexp(t, -t), -np.inf)
