"""The speed of ridge, ARD and smooths, beside scikit-learn, fastrvm and mgcv."""

import importlib.util
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.linear_model import ARDRegression, BayesianRidge

import bayeslin as bl
from bayeslin.sklearn import BayesianRegressor
from benchmarks.harness import Row, Target, best_times, faster
from benchmarks.subsets import skip

# R times the call itself, so that neither its start nor the reading of the file counts.
MGCV_SCRIPT = """
library(mgcv)
values <- readBin(commandArgs(TRUE)[1], "double", 4 * as.integer(commandArgs(TRUE)[2]))
data <- setNames(as.data.frame(matrix(values, ncol = 4, byrow = TRUE)), c("a", "b", "c", "y"))
model <- y ~ s(a, bs = "ps", k = 20) + s(b, bs = "ps", k = 20) + s(c, bs = "ps", k = 20)
cat(min(replicate(3, system.time(bam(model, data = data, discrete = TRUE))[["elapsed"]])))
"""


def regression(rows: int, columns: int, effects: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(rows, columns))
    return matrix, matrix[:, :effects] @ rng.normal(size=effects) + rng.normal(size=rows)


def ridge(rows: int, columns: int, by: float) -> Iterator[Row]:
    matrix, y = regression(rows, columns, 100)
    times = best_times(
        lambda: BayesianRegressor().fit(matrix, y).coef_,
        lambda: BayesianRidge().fit(matrix, y),
        runs=3 if rows > columns else 1,
    )
    yield faster(f"Ridge, {rows:,} × {columns:,}, BayesianRidge", *times, by=by)


def relevance(rows: int = 2_000, columns: int = 300) -> Iterator[Row]:
    matrix, y = regression(rows, columns, 10)
    name = f"ARD, {rows:,} × {columns:,}"

    def ours() -> object:
        return BayesianRegressor(bl.ARD()).fit(matrix, y).coef_

    times = best_times(ours, lambda: ARDRegression().fit(matrix, y))
    # No target: the peers' point estimates are quick, but their intervals cover far too seldom.
    yield Row(f"{name}, ARDRegression (peer / ours)", *times, times[1] / times[0], Target(low=0))
    if importlib.util.find_spec("fastrvm") is None:
        skip(f"{name}, fastrvm", "fastrvm is not installed")
        return
    from fastrvm import _sparsebayes_bindings as core

    # fastrvm's estimator takes only square kernels, so its core is given the same columns.
    def peer() -> object:
        # The iteration limit, the intercept, verbosity, and the estimator's other defaults.
        settings = 10_000, True, False, False, True, False, None
        return core.SparseBayes(core.Likelihood.Gaussian, *settings).inference(matrix, y)

    times = best_times(ours, peer)
    yield Row(f"{name}, fastrvm (peer / ours)", *times, times[1] / times[0], Target(low=0))


def has_mgcv() -> bool:
    if shutil.which("Rscript") is None:
        return False
    return subprocess.run(["Rscript", "-e", "library(mgcv)"], capture_output=True).returncode == 0


def smooths(rows: int = 1_000_000) -> Iterator[Row]:
    name = f"three smooths, {rows:,} rows, mgcv's bam"
    if not has_mgcv():
        skip(name, "Rscript with the package mgcv is not installed")
        return
    rng = np.random.default_rng(0)
    a, b, c = rng.random((3, rows))
    y = np.sin(2 * np.pi * a) + np.exp(2 * b) + 4 * c * np.cos(9 * c) + rng.normal(size=rows)
    with tempfile.TemporaryDirectory() as folder:
        script, table = Path(folder, "time.R"), Path(folder, "data.bin")
        script.write_text(MGCV_SCRIPT)
        np.column_stack([a, b, c, y]).tofile(table)
        output = subprocess.check_output(["Rscript", script, table, str(rows)], text=True)

    def ours() -> object:
        fit = bl.fit("y ~ smooth(a) + smooth(b) + smooth(c)", {"a": a, "b": b, "c": c, "y": y})
        return fit.coefficient_means(), fit.covariance, fit.scales

    yield faster(name, *best_times(ours), float(output.split()[-1]), by=2)


def run() -> Iterator[Row]:
    yield from ridge(500_000, 100, by=20)
    yield from ridge(200, 20_000, by=2)
    yield from relevance()
    yield from smooths()
