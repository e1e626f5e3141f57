"""Each feature through to its printout, at a usual size and at ten times it, by each interface.

A row has the time at the large size, that at the usual one, and their ratio. The limit of 13 leaves
room for the caches. The command's times include its start.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bayeslin as bl
from bayeslin.sklearn import BayesianRegressor
from benchmarks.harness import Row, Target

SIZES = 3_000, 30_000
FEATURES: dict[str, tuple[str, dict[str, Any]]] = {
    "numbers and categories": ("y ~ x*site + u + v", {}),
    "ranges": ("y ~ poly(x, 1:5) + fourier(t, 24, 0:2)", {}),
    "maybe": ("y ~ maybe(x*site, u*v, dose)", {}),
    "maybe beside groups": ("y ~ maybe(x, site, u, v, dose) + (1 | g)", {}),
    "a smooth by level": ("y ~ smooth(x, by=site) + u", {}),
    "a surface": ("y ~ smooth(x, u)", {}),
    "slopes by group": ("y ~ x + u + (u | g)", {}),
    "crossed groups": ("y ~ x + (1 | g) + (1 | h)", {}),
    "absorbed levels": ("y ~ x + C(g) + C(h)", {}),
    "a trend": ("y ~ x + trend(t)", {}),
    "a learned shape": ("y ~ hinge(x, 0:2) + u", {}),
    "an equation": ("rate = top[site]*dose/(half + dose)", {}),
    "Box-Cox": ("boxcox(rate) ~ smooth(dose) + site", {}),
    "Student noise": ("y ~ poly(x, 3) + u + site", {"noise": "student"}),
    "power noise": ("rate ~ poly(dose, 3)", {"noise": "power"}),
    "a spread": ("y ~ smooth(x) + u", {"noise": "spread(site + u)"}),
    "AR(1) noise": ("y ~ x + u + site", {"noise": "ar1(time=t)"}),
    "a sandwich": ("y ~ x + u + site", {"noise": "robust(cluster=g)"}),
    "auto": ("rate ~ poly(dose, 3) + site", {"noise": "auto"}),
    "weights": ("rate ~ poly(dose, 1:4)", {"weights": "1/dose"}),
    "scatter": ("y ~ x + u", {"sigma": "error", "noise": "scatter"}),
}


def table(rows: int) -> pd.DataFrame:
    rng, t = np.random.default_rng(7), np.arange(rows)
    x, dose, (u, v) = rng.gamma(4, 1, rows), rng.uniform(0.2, 9, rows), rng.normal(size=(2, rows))
    g, h, site = (rng.integers(count, size=rows) for count in (rows // 15, 40, 3))
    y = np.tanh(x - 4) + 0.4 * u + 0.3 * site + np.sin(g) + 0.2 * np.cos(h)
    columns = {"t": t, "x": x, "dose": dose, "u": u, "v": v, "g": g, "h": h}
    return pd.DataFrame(columns).assign(
        site=np.array(["bay", "hill", "town"])[site],
        error=rng.uniform(0.2, 0.6, rows),
        y=y + 0.4 * rng.standard_t(6, rows),
        rate=(10 + site) * dose / (1.5 + dose) * rng.lognormal(0, 0.08, rows),
    )


def in_python(formula: str, options: dict[str, Any], data: pd.DataFrame, path: Path) -> object:
    return str(bl.fit(formula, data, **options))


def by_estimator(formula: str, options: dict[str, Any], data: pd.DataFrame, path: Path) -> object:
    response, terms = formula.split(" ~ ")
    model = BayesianRegressor(None, terms, **options).fit(data, data[response])
    return model.predict(data[:1000], return_std=True)


def by_command(formula: str, options: dict[str, Any], data: pd.DataFrame, path: Path) -> object:
    flags = [f"--{name}={value}" for name, value in options.items()]
    command = Path(sys.executable).with_name("bayeslin")
    return subprocess.run([command, "fit", path, formula, *flags], check=True, capture_output=True)


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        inputs = [(table(rows), Path(folder, f"{rows}.csv")) for rows in SIZES]
        for data, path in inputs:
            data.to_csv(path, index=False)
        in_python("y ~ smooth(x)", {}, *inputs[0])  # for the imports
        for name, (formula, options) in FEATURES.items():
            ways = {"Python": in_python, "estimator": by_estimator, "command": by_command}
            if not formula.startswith(("y ~", "rate ~")) or "weights" in options:
                del ways["estimator"]
            for way, job in ways.items():
                usual, large = (seconds(partial(job, formula, options, *each)) for each in inputs)
                yield Row(f"{name}: {way}", large, usual, large / usual, Target(high=13))
