"""The quoted error bars, plus an unknown scatter that is the same for every row."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.inference.cubature import Unknown
from bayeslin.model.noise.noise import Noise, Whiten, Whitened
from bayeslin.model.variance import BetaPrime
from bayeslin.numerics.linalg.tall_qr import factor_rows
from bayeslin.summary.problem import Problem

SCATTER = "scatter"


@dataclass(frozen=True)
class Scatter(Noise):
    """Each row has the variance σ² + s², and s is half-Cauchy on the scale of the error bars."""

    name = SCATTER
    words = "normal, plus an unknown extra scatter"
    needs_rows = True

    def unknowns(self) -> list[Unknown]:
        """The log of s² over the variance quoted for a row of mean weight."""
        return [Unknown(SCATTER, BetaPrime(0.0).log_density, -6.0, 14.0)]

    def whitener(self, problem: Problem, columns: Indices) -> Whiten:
        """Each row over its whole sd. Along its eigenvectors, a full covariance is diagonal."""
        sample, typical = problem.sample(), problem.noise_sd
        assert typical is not None
        rows, quoted = sample.whole[:, columns].T.copy(), 1 / sample.precision
        if sample.correlation is not None:
            quoted, vectors = np.linalg.eigh(sample.correlation * np.sqrt(np.outer(quoted, quoted)))
            rows = rows @ vectors

        def whiten(values: Mapping[int | str, float]) -> Whitened:
            variances = quoted + (ratio := math.exp(values[SCATTER]))
            scales = np.sqrt(sample.counts / variances)

            def fill(part: slice, out: Array) -> None:
                np.multiply(rows[:, part], scales[part], out=out)

            log_det = -(sample.counts @ np.log(variances) + problem.log_weight) / 2
            return Whitened(
                factor_rows(fill, len(sample), len(columns)), log_det, ratio * typical**2
            )

        return whiten
