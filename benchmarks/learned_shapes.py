"""Curves with a learned shape, against limits of time and SciPy's point estimate."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import curve_fit

import bayeslin as bl
from benchmarks.harness import Row, Target, best_times, faster


def run() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    x = np.linspace(0, 10, 50)
    decay = {"x": x, "y": rng.normal(5 * np.exp(-0.3 * x), 0.2)}
    x = np.linspace(0, 100, 2000)
    centres, sds = np.array([20, 26, 50, 70, 78]), np.array([2, 3, 1, 5, 2])
    peaks = np.exp(-(((x[:, None] - centres) / sds) ** 2) / 2) @ [3, 2, 5, 1, 2]
    spectrum = {"x": x, "y": rng.normal(peaks, 0.2)}
    x = np.sort(rng.uniform(0, 1000, 10_000))
    star = {"x": x, "y": rng.normal(np.sin(x * 2.7), 1)}
    for name, formula, data, limit in [
        ("one rate, 50 rows", "y = a*exp(-k*x)", decay, 0.01),
        ("five peaks, 2,000 rows", "y ~ peak(x, 5)", spectrum, 3.0),
    ]:
        (seconds,) = best_times(
            lambda f=formula, d=data: bl.fit(f, d).coefficients, runs=1 + 4 * (limit < 1)
        )
        yield Row(f"{name} (ours / limit)", seconds, limit, seconds / limit, Target(high=1))
    (seconds,) = best_times(lambda: bl.fit("y ~ sinusoid(x)", star).coefficients, runs=1)
    yield Row("a period, 10,000 uneven times", seconds, seconds, 1, Target(low=0))
    times = best_times(
        lambda: bl.fit("y = a*exp(-k*x)", decay).coefficients,
        lambda: curve_fit(lambda x, a, k: a * np.exp(-k * x), decay["x"], decay["y"], [5, 0.3]),
    )
    yield faster("one rate, curve_fit from the truth", *times, by=0)
