"""A fit through to its table, against scikit-learn's BayesianRidge and Ridge, and a bare XᵀX."""

from collections.abc import Iterator

import numpy as np
from sklearn.linear_model import BayesianRidge, Ridge

import bayeslin as bl
from benchmarks.harness import Row, Target, best_times, faster, peak_megabytes, within

MEMORY_LIMIT_MB = 100


def dense(rows: int, columns: int, *, by: float, against_gram: bool = False) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(rows, columns))
    y = 3 + matrix @ rng.normal(size=columns) + rng.normal(size=rows)
    shape = f"{rows:,} x {columns:,}"

    def ours() -> object:
        return bl.fit("y ~ X", {"X": matrix, "y": y}).coefficients

    times = best_times(ours, lambda: BayesianRidge().fit(matrix, y))
    yield faster(f"{shape}, BayesianRidge", *times, by=by)
    ridge = best_times(ours, lambda: Ridge().fit(matrix, y))
    yield faster(f"{shape}, Ridge, a point estimate", *ridge, by=1.5)
    if against_gram:
        yield within(f"{shape}, X.T @ X", *best_times(ours, lambda: matrix.T @ matrix), factor=1.2)
        peak = peak_megabytes(ours)
        name = f"{shape}, extra memory (ours / limit)"
        yield Row(name, peak, MEMORY_LIMIT_MB, peak / MEMORY_LIMIT_MB, Target(high=1), "MB")


def degrees(rows: int, *, by: float) -> Row:
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, rows)
    y = np.sin(2 * np.pi * x) + rng.normal(0, 0.3, rows)

    def ours() -> object:
        return bl.fit("y ~ poly(x, 0:9)", {"x": x, "y": y}).models

    def peer() -> object:
        powers = np.vander(x, 10, increasing=True)
        model = BayesianRidge(fit_intercept=False, compute_score=True)
        return [model.fit(powers[:, : degree + 1], y).scores_[-1] for degree in range(10)]

    return faster(f"degrees 0-9, {rows:,} rows, BayesianRidge", *best_times(ours, peer), by=by)


def run() -> Iterator[Row]:
    yield from dense(500_000, 100, by=25, against_gram=True)
    yield from dense(1_000_000, 10, by=15)
    yield from dense(20_000, 1_000, by=5)
    yield degrees(1_000_000, by=60)
    yield degrees(30, by=6)
