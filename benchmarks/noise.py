"""The speed of Student noise beside Bambi, of ar1 beside ARIMA, and of the checks beside a fit.

Bambi runs in the Python that BAMBI_PYTHON names, or else in this one, so that it can have an
environment of its own.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator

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
    yield from autoregression()
    yield from checks()
