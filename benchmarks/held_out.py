"""Held-out log density and 95% coverage of Ridge, beside scikit-learn's BayesianRidge.

BayesianRidge's priors have units, so it is given standardised columns and response. Each data set,
shipped with scikit-learn or statsmodels, is split at random: 90% of its rows or 15 are fitted.
"""

from collections.abc import Iterator

import numpy as np
from scipy import stats
from sklearn.datasets import load_diabetes, load_linnerud
from sklearn.linear_model import BayesianRidge
from statsmodels import datasets

import bayeslin as bl
from benchmarks.harness import Row, Target

SPLITS = 100
FEW_ROWS = 15
MOST_TEST_ROWS = 500
# "Level" means behind by no more than this many nats for each held-out row.
LEVEL = 0.02
STATSMODELS = ("ccard", "copper", "engel", "fair", "scotland", "stackloss", "statecrime")


def data_sets() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    yield "diabetes", *load_diabetes(return_X_y=True, scaled=False)
    exercise, body = load_linnerud(return_X_y=True)
    yield "linnerud", exercise, body[:, 0]
    for name in STATSMODELS:
        data = getattr(datasets, name).load_pandas()
        yield name, data.exog.to_numpy(float), data.endog.to_numpy(float)


def scores(matrix: np.ndarray, y: np.ndarray, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """The mean log density and the coverage (rows), for Ridge and BayesianRidge (columns)."""
    fit = bl.fit("y ~ X", {"X": matrix[train], "y": y[train]}, prior=bl.Ridge())
    ours = fit.predict({"X": matrix[test]})
    spread, level, unit = matrix[train].std(axis=0), y[train].mean(), y[train].std()
    standard = (matrix - matrix[train].mean(axis=0)) / np.where(spread > 0, spread, 1)
    model = BayesianRidge().fit(standard[train], (y[train] - level) / unit)
    mean, sd = model.predict(standard[test], return_std=True)
    both = ours, stats.norm(level + unit * mean, unit * sd)
    density = [each.logpdf(y[test]).mean() for each in both]
    return np.array([density, [np.mean(np.abs(each.cdf(y[test]) - 0.5) < 0.475) for each in both]])


def report(name: str, results: list[np.ndarray], coverage: Target) -> Iterator[Row]:
    (ours, peer), covered = np.mean(results, axis=0)
    yield Row(f"{name}, log density (ours - peer)", ours, peer, ours - peer, Target(-LEVEL), "")
    yield Row(f"{name}, coverage (ours)", *covered, covered[0], coverage, "")


def real(name: str, matrix: np.ndarray, y: np.ndarray, rows: int) -> Iterator[Row]:
    """Real noise is not normal, so coverage is shown and has no target."""
    rng, results = np.random.default_rng(0), []
    while len(results) < SPLITS:
        train, test = np.split(rng.permutation(len(y)), [rows])
        if np.ptp(y[train]):
            results.append(scores(matrix, y, train, test[:MOST_TEST_ROWS]))
    yield from report(f"{name}, {rows:,} rows", results, Target(0, 1))


def cubic(rows: int = 10, repeats: int = 1_000) -> Iterator[Row]:
    rng, results = np.random.default_rng(0), []
    for _ in range(repeats):
        x = np.append(np.linspace(-1, 1, rows), rng.uniform(-1, 1, 50))
        powers = x[:, None] ** [1, 2, 3]
        y = 1 + powers @ [-2, 0.5, 3] + rng.normal(0, 0.3, len(x))
        results.append(scores(powers, y, *np.split(np.arange(len(x)), [rows])))
    yield from report(f"cubic, {rows} rows", results, Target(0.92, 0.98))


def run() -> Iterator[Row]:
    for name, matrix, y in data_sets():
        for rows in (round(0.9 * len(y)), FEW_ROWS):
            yield from real(name, matrix, y, rows)
    yield from cubic()
