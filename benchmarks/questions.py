"""A million intervals, and leave-one-out, on posteriors that are large mixtures."""

import time
from collections.abc import Iterator

import numpy as np

import bayeslin as bl
from benchmarks.harness import Row, best_times
from benchmarks.subsets import limited

NAMES = "abcdefghijkl"
MODELS = {
    "a line": ("y ~ a", {}),
    "Student noise": ("y ~ a + b + c", {"noise": "student"}),
    "two smooths": ("y ~ smooth(a) + smooth(b)", {}),
    "12 maybe terms": (f"y ~ maybe({', '.join(NAMES)})", {}),
    "two bounds": ("y ~ a + f + g", {"bounds": {"f": (0, None), "g": (0, None)}}),
}


def table(rows: int, seed: int, spread: float = 1.0) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(seed)
    data = {name: rng.normal(0, spread, rows) for name in NAMES}
    mean = np.sin(data["a"]) + 0.2 * data["b"] + 0.15 * data["c"] + 0.1 * data["d"]
    return data | {"y": mean + 0.7 * rng.standard_t(5, rows)}


def intervals() -> Iterator[Row]:
    """The error is the largest against exact quantiles, at the widest rows and 500 others."""
    data, new = table(200, 7), table(1_000_000, 8, spread=1.2)
    for name, (formula, options) in MODELS.items():
        fit = bl.fit(formula, data, **options)
        for question in fit.predict, fit.curve:
            start = time.perf_counter()
            many = question(new)
            ends = np.array(many.interval())
            label = f"{question.__name__}, {name}"
            yield limited(f"a million intervals: {label}", time.perf_counter() - start, 20)
            rows = np.append(np.arange(500), np.argsort(many.sd)[-100:])
            few = question({column: values[rows] for column, values in new.items()})
            error = np.max(np.abs(ends[:, rows] - few.interval()) / few.sd)
            yield limited(f"their error: {label}", error, 0.01, "sd")


def leave_one_out() -> Iterator[Row]:
    x = np.linspace(0, 1, 500)
    covariance = 0.04 * np.exp(-np.abs(x[:, None] - x) / 0.05) + 0.01 * np.eye(500)
    y = np.random.default_rng(0).multivariate_normal(x, covariance + 0.04 * np.eye(500))
    fits = {
        "three smooths, 5,000 rows": bl.fit(
            "y ~ smooth(a) + smooth(b) + smooth(c)", table(5000, 9)
        ),
        "a 500-row covariance and scatter": bl.fit(
            "y ~ x", {"x": x, "y": y}, sigma=covariance, noise="scatter"
        ),
    }
    heavy = bl.fit("y ~ a + b + c", table(100_000, 9), noise="student")
    yield limited("loo: Student noise, 100,000 rows", *best_times(lambda: heavy.loo().rmse), 3)
    for name, fit in fits.items():
        yield limited(f"loo: {name}", *best_times(lambda fit=fit: fit.loo().log_density), 1)


def run() -> Iterator[Row]:
    yield from intervals()
    yield from leave_one_out()
