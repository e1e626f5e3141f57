"""The speed of Student noise beside Bambi, of ar1 beside ARIMA, and of the checks beside a fit.

Mixed models with many groups are timed under Student noise and with a bound.

Bambi runs in the Python that BAMBI_PYTHON names, or else in this one, so that it can have an
environment of its own.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from statsmodels.tsa.arima.model import ARIMA

import bayeslin as bl
from benchmarks.harness import Row, best_times, faster, within
from benchmarks.learned_priors import regression
from benchmarks.subsets import skip

# Imports and reading are not timed, and a short first run fills the cache of compiled code.
BAMBI_SCRIPT = """
import sys, time
import bambi, pandas

data = pandas.read_csv(sys.stdin)
for settings in ({"draws": 10, "tune": 10, "chains": 1}, {}):
    start = time.perf_counter()
    model = bambi.Model("y ~ a + b + c", data, family="t", priors={"nu": 4})
    model.fit(random_seed=0, progressbar=False, **settings)
print(time.perf_counter() - start)
"""


def has_bambi(python: str) -> bool:
    if shutil.which(python) is None:
        return False
    probe = "import importlib.util as u; raise SystemExit(u.find_spec('bambi') is None)"
    return subprocess.run([python, "-c", probe]).returncode == 0


def student(rows: int = 1_000) -> Iterator[Row]:
    name, python = f"Student noise, {rows:,} rows, Bambi", os.getenv("BAMBI_PYTHON", sys.executable)
    if not has_bambi(python):
        skip(name, "BAMBI_PYTHON does not name a Python that has Bambi")
        return
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "c"])
    data["y"] = 1 + data.to_numpy() @ [2, -1, 0.5] + 0.7 * rng.standard_t(4, rows)
    peer = subprocess.run(
        [python, "-c", BAMBI_SCRIPT], input=data.to_csv(index=False), capture_output=True, text=True
    )
    if peer.returncode:
        raise RuntimeError(f"Bambi failed:\n{peer.stderr}")
    (ours,) = best_times(lambda: bl.fit("y ~ a + b + c", data, noise="student").coefficients)
    yield faster(name, ours, float(peer.stdout.split()[-1]), by=20)


def many_groups(groups: int, effects: str) -> Iterator[Row]:
    """The slope is zero, so that its bound cuts the posterior. Student noise is held to 3 s."""
    rng = np.random.default_rng(0)
    g = np.repeat(np.arange(groups), rng.integers(10, 21, groups))
    x, (levels, slopes) = rng.normal(size=len(g)), rng.normal(size=(2, groups))[:, g]
    y = 1 + 1.3 * levels + 0.6 * slopes * x * (effects == "x") + 0.7 * rng.standard_t(4, len(g))
    fit = partial(bl.fit, f"y ~ x + ({effects} | g)", {"x": x, "g": g, "y": y})
    normal, bounded, heavy = best_times(
        lambda: fit().coefficients,
        lambda: fit(bounds={"x": (0, None)}).coefficients,
        lambda: fit(noise="student").coefficients,
        runs=2,
    )
    name = f"({effects} | g), {groups:,} groups"
    yield within(f"{name}, a bound, the fit without", bounded, normal, factor=10)
    yield within(f"{name}, Student noise, 3 s", heavy, 3.0, factor=1)


def autoregression(rows: int = 100_000) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(rows, 3))
    y = 1 + matrix @ [2, -1, 0.5] + lfilter([1], [1, -0.7], rng.normal(size=rows))

    def ours() -> object:
        fit = bl.fit("y ~ X", {"X": matrix, "y": y}, noise="ar1")
        return fit.coefficients, fit.scales

    times = best_times(ours, lambda: ARIMA(y, matrix, order=(1, 0, 0)).fit().conf_int(), runs=1)
    yield faster(f"ar1, {rows:,} rows, ARIMA", *times, by=5)


def checks(rows: int = 1_000_000, columns: int = 50) -> Iterator[Row]:
    """A fit this large keeps no rows, so the checks read them again."""
    data = dict(zip("Xy", regression(rows, columns, 10), strict=True))
    fit = bl.fit("y ~ X", data)
    fitting, loo, notes = best_times(
        lambda: bl.fit("y ~ X", data).coefficients,
        lambda: fit.loo(data).log_density,
        lambda: fit.check(data),
    )
    yield within(f"loo, {rows:,} × {columns}, the fit", loo, fitting, factor=5)
    yield within(f"notes, {rows:,} × {columns}, the fit", notes, fitting, factor=5)


def run() -> Iterator[Row]:
    yield from student()
    for groups, effects in product((1_000, 13_000), "1x"):
        yield from many_groups(groups, effects)
    yield from autoregression()
    yield from checks()
