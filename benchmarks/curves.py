"""Formulas against fixest, predictions against BayesianRidge, and the cost of intervals."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.linear_model import BayesianRidge
from statsmodels.formula.api import ols

import bayeslin as bl
from benchmarks.harness import Row, best_times, faster, within
from benchmarks.mixed_models import against_r


def mixed_terms(rows: int, *, by: float) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(0, 1, (rows, 3)), columns=["a", "b", "x"])
    site = rng.integers(0, 10, rows)
    data["site"] = np.array([f"site {i}" for i in range(10)])[site]
    data["y"] = data["a"] - data["b"] + site / 5 + np.sin(6 * data["x"]) + rng.normal(size=rows)
    name = f"mixed terms, {rows:,} rows"

    def ours() -> object:
        return bl.fit("y ~ a + b + site + spline(x, 9)", data).coefficients

    times = best_times(ours, lambda: ols("y ~ a + b + site + bs(x, df=9)", data).fit().bse)
    yield faster(f"{name}, statsmodels", *times, by=by)
    call = "se(feols(y ~ a + b + splines::bs(x, df = 9) | site, data, vcov = 'iid', nthreads = 2))"
    yield from against_r(name, ours, data, "fixest", call)


def moments(estimate: bl.Estimate) -> object:
    return estimate.mean, estimate.sd


def predictions(rows: int, columns: int) -> Row:
    rng = np.random.default_rng(0)
    matrix, new = rng.normal(size=(5_000, columns)), rng.normal(size=(rows, columns))
    y = 3 + matrix @ rng.normal(size=columns) + rng.normal(size=len(matrix))
    fit, peer = bl.fit("y ~ X", {"X": matrix, "y": y}), BayesianRidge().fit(matrix, y)
    times = best_times(
        lambda: moments(fit.predict({"X": new})), lambda: peer.predict(new, return_std=True)
    )
    return within(f"mean and sd, {rows:,} x {columns}, BayesianRidge", *times, factor=1)


def averaged(rows: int) -> Row:
    """Thirty points leave several degrees in play, so each interval is that of a real mixture."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 30)
    fit = bl.fit("y ~ poly(x, 0:9)", {"x": x, "y": np.sin(2 * np.pi * x) + rng.normal(0, 0.3, 30)})
    new = {"x": rng.uniform(0, 1, rows)}
    times = best_times(lambda: fit.predict(new).interval(), lambda: moments(fit.predict(new)))
    return within(f"ten degrees, {rows:,} intervals, mean and sd", *times, factor=20)


def run() -> Iterator[Row]:
    yield from mixed_terms(1_000_000, by=10)
    yield predictions(1_000_000, 10)
    yield predictions(1_000_000, 50)
    yield averaged(100_000)
