"""Shapes and layouts that nothing was tuned on, through each interface, and at ten times the size.

The peer is scikit-learn's fastest estimator that takes the same input.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import BayesianRidge, LinearRegression
from sklearn.preprocessing import OneHotEncoder

import bayeslin as bl
from bayeslin.sklearn import BayesianRegressor
from benchmarks.harness import Row, Target, best_times, faster, peak_megabytes

quickly = partial(best_times, runs=2, at_least=0.2)


def matrices() -> Iterator[tuple[str, np.ndarray]]:
    rng = np.random.default_rng(0)
    plain = rng.normal(3, 2, (300_000, 37))
    yield "small, 60 x 4", plain[:60, :4].copy()
    yield "tall, 3,000,000 x 3", rng.normal(size=(3_000_000, 3))
    yield "wide, 150 x 3,000", rng.normal(size=(150, 3_000))
    yield "float32, 300,000 x 37", plain.astype(np.float32)
    yield "Fortran order, 300,000 x 37", np.asfortranarray(plain)
    yield "ill-conditioned, 300,000 x 37", plain[:, :1] + 1e-6 * plain


def layouts() -> Iterator[Row]:
    for name, matrix in matrices():
        y = matrix[:, :3].sum(axis=1) + np.random.default_rng(1).normal(size=len(matrix))
        prior = bl.Ridge() if matrix.shape[1] > len(matrix) else None
        library, estimator, peer = quickly(
            lambda m=matrix, y=y, p=prior: bl.fit("y ~ X", {"X": m, "y": y}, prior=p).coefficients,
            lambda m=matrix, y=y: BayesianRegressor().fit(m, y).coef_,
            lambda m=matrix, y=y: BayesianRidge().fit(m, y),
        )
        yield faster(f"{name}, fit", library, peer, by=2)
        yield faster(f"{name}, estimator", estimator, peer, by=2)


def mostly_zeros() -> Iterator[Row]:
    """BayesianRidge takes no sparse input, so the peer is a point estimate with no uncertainty."""
    rng, rows = np.random.default_rng(0), 200_000
    matrix = sparse.random_array((rows, 1_000), density=0.005, rng=rng, format="csr")
    y = matrix @ rng.normal(size=1_000) + rng.normal(size=rows)
    times = quickly(
        lambda: bl.fit("y ~ X", {"X": matrix, "y": y}).coefficients,
        lambda: LinearRegression().fit(matrix, y),
    )
    yield faster("sparse, 200,000 x 1,000, LinearRegression", *times, by=2)
    g, x = rng.integers(5_000, size=rows), rng.normal(size=rows)
    data = {"g": g, "x": x, "y": x + rng.normal(size=5_000)[g] + rng.normal(size=rows)}

    def peer() -> object:
        columns = sparse.hstack([x[:, None], OneHotEncoder().fit_transform(g[:, None])])
        return LinearRegression().fit(columns, data["y"])

    fixed, pooled, baseline = best_times(
        lambda: bl.fit("y ~ x + C(g)", data).coefficient_means(),
        lambda: bl.fit("y ~ x + (1 | g)", data).coefficient_means(),
        peer,
        runs=1,
    )
    yield faster("5,000 levels, fixed, LinearRegression", fixed, baseline, by=2)
    yield faster("5,000 levels, pooled, LinearRegression", pooled, baseline, by=2)


def table(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    x, z, g = rng.uniform(0, 5, rows), rng.normal(size=rows), rng.integers(rows // 20, size=rows)
    y = np.sin(x) + z + rng.normal(size=rows // 20)[g] + rng.normal(size=rows)
    return pd.DataFrame({"x": x, "z": z, "g": g, "site": rng.choice(list("abcde"), rows), "y": y})


def command() -> Iterator[Row]:
    script = "import sys, pandas as pd; from sklearn.linear_model import BayesianRidge; "
    script += "t = pd.read_csv(sys.argv[1]); "
    script += "BayesianRidge().fit(pd.get_dummies(t[['x', 'z', 'site']]), t.y)"
    call = partial(subprocess.run, check=True, capture_output=True)
    with tempfile.TemporaryDirectory() as folder:
        table(1_000_000).round(5).to_csv(path := Path(folder, "rows.csv"), index=False)
        ours = [Path(sys.executable).with_name("bayeslin"), "fit", path, "y ~ x + z + site"]
        times = quickly(partial(call, ours), partial(call, [sys.executable, "-c", script, path]))
    yield faster("the command, 1,000,000 rows, a script", *times, by=2)


FEATURES: dict[str, Callable[[pd.DataFrame], object]] = {
    "ranges and notes": lambda d: str(bl.fit("y ~ poly(x, 0:7) + z + site", d)),
    "maybe": lambda d: bl.fit("y ~ maybe(spline(x, 5), z*site)", d).coefficients,
    "smooth and predict": lambda d: bl.fit("y ~ smooth(x) + z", d).predict(d).sd,
    "groups": lambda d: bl.fit("y ~ x + z + (1 | g)", d).coefficients,
    "ar1": lambda d: bl.fit("y ~ x + z", d, noise="ar1").coefficients,
    "scatter": lambda d: bl.fit("y ~ x + z", d, noise="scatter", sigma=0.5).coefficients,
    "student": lambda d: bl.fit("y ~ x + z", d, noise="student").coefficients,
    "loo": lambda d: bl.fit("y ~ poly(x, 3:5) + z", d).loo().log_density,
    "fit_many": lambda d: bl.fit_many("y ~ z", d, by="g").coefficients,
}


def growth() -> Iterator[Row]:
    """Ten times the rows and groups. The limit of 13 leaves room for the caches."""
    tables = table(20_000), table(200_000)
    for name, job in FEATURES.items():
        calls = [partial(job, each) for each in tables]
        figures = ("time", quickly(*calls), "s"), ("memory", list(map(peak_megabytes, calls)), "MB")
        for what, (small, large), unit in figures:
            yield Row(
                f"{name}, {what} (200,000 / 20,000 rows)",
                large,
                small,
                large / small,
                Target(high=13),
                unit,
            )


def run() -> Iterator[Row]:
    for part in (layouts, mostly_zeros, command, growth):
        yield from part()
