"""Groups, absorbed categories and smooths, beside lme4, fixest, mgcv and their ports to Python.

We give the whole table of coefficients with its intervals, and each peer a point estimate. R times
its own calls, so neither its start nor the reading of the file counts.
"""

import importlib
import importlib.util
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bayeslin as bl
from benchmarks.harness import Row, Target, best_times, faster, peak_megabytes, within
from benchmarks.subsets import skip

SCRIPT = """
suppressMessages(library({package}))
data <- read.csv(commandArgs(TRUE)[1])
once <- function() {{ start <- Sys.time(); {call}; as.numeric(Sys.time() - start, units = "secs") }}
times <- once()
while (sum(times) < 3 || length(times) < 2) times <- c(times, once())
cat("\\n", min(times))
"""


def against_r(
    name: str,
    ours: Callable[[], object],
    data: pd.DataFrame,
    package: str,
    call: str,
    by: float = 2,
) -> Iterator[Row]:
    has = ["Rscript", "-e", f"library({package})"]
    if shutil.which("Rscript") is None or subprocess.run(has, capture_output=True).returncode:
        skip(f"{name}, {package}", f"Rscript with the package {package} is not installed")
        return
    with tempfile.TemporaryDirectory() as folder:
        script, table = Path(folder, "time.R"), Path(folder, "data.csv")
        script.write_text(SCRIPT.format(package=package, call=call))
        data.to_csv(table, index=False, float_format="%.8g")
        output = subprocess.run(["Rscript", script, table], capture_output=True, check=True).stdout
    yield faster(f"{name}, {package}", *best_times(ours, runs=2), float(output.split()[-1]), by=by)


def against_port(
    name: str, ours: Callable[[], object], module: str, peer: Callable[[Any], object]
) -> Iterator[Row]:
    if importlib.util.find_spec(module) is None:
        skip(f"{name}, {module}", f"{module} is not installed")
        return
    port = importlib.import_module(module)
    yield within(f"{name}, {module}", *best_times(ours, lambda: peer(port), runs=2), factor=3)


def grouped(count: int, rows: int, slope_sd: float = 0.0) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    g, x = rng.integers(count, size=rows), rng.normal(size=rows)
    y = rng.normal(1, 0.8, count)[g] + rng.normal(2, slope_sd, count)[g] * x + rng.normal(size=rows)
    return pd.DataFrame({"x": x, "y": y, "g": g})


def mixed(name: str, formula: str, data: pd.DataFrame, port: bool = True) -> Iterator[Row]:
    def ours() -> object:
        return bl.fit(formula, data).coefficients

    yield from against_r(name, ours, data, "lme4", f"lmer({formula}, data)")
    if port:
        yield from against_port(name, ours, "mixedlm", lambda port: port.lmer(formula, data))


def published(name: str, formula: str, port: bool = True) -> Iterator[Row]:
    if not (folder := os.environ.get("BAYESLIN_REFERENCE_DATA")):
        skip(name, "BAYESLIN_REFERENCE_DATA is not set")
        return
    yield from mixed(name, formula, pd.read_csv(Path(folder, "models", f"{name}.csv")), port)


def panel(years: int, by: float) -> Iterator[Row]:
    data, name = grouped(100_000, 1_000_000), f"100,000 firms and {years:,} years"
    data["year"] = np.random.default_rng(1).integers(years, size=len(data))

    def ours() -> object:
        return bl.fit("y ~ x + C(g) + C(year)", data).coefficient_intervals(["x"], 0.95)

    call = 'confint(feols(y ~ x | g + year, data, vcov = "iid", nthreads = 0))'
    yield from against_r(name, ours, data, "fixest", call, by)
    yield from against_port(
        name, ours, "pyfixest", lambda port: port.feols("y ~ x | g + year", data, "iid").confint()
    )


def smooths() -> Iterator[Row]:
    rng, name = np.random.default_rng(0), "three smooths, 5,000 rows"
    data = pd.DataFrame(rng.random((5000, 3)), columns=["a", "b", "c"])
    truth = np.sin(2 * np.pi * data.a) + np.exp(2 * data.b) + 4 * data.c * np.cos(9 * data.c)
    data["y"] = truth + rng.normal(size=len(data))

    def ours() -> object:
        return bl.fit("y ~ smooth(a, 20) + smooth(b, 20) + smooth(c, 20)", data).coefficients

    terms = " + ".join(f's({each}, bs = "ps", k = 20)' for each in "abc")
    yield from against_r(
        name, ours, data, "mgcv", f"bam(y ~ {terms}, data = data, discrete = TRUE)"
    )
    yield from against_port(
        name, ours, "mgcv_rust", lambda port: port.Gam(k_default=20).fit(data[[*"abc"]], data.y)
    )


def run() -> Iterator[Row]:
    yield from published("sleepstudy", "Reaction ~ Days + (Days | Subject)")
    yield from mixed("1,000 groups with slopes", "y ~ x + (x | g)", grouped(1000, 20_000, 0.5))
    yield from published("InstEval", "y ~ service + (1 | s) + (1 | d) + (1 | dept)", port=False)
    yield from mixed("100,000 groups", "y ~ x + (1 | g)", grouped(100_000, 1_000_000), port=False)
    yield from panel(20, by=2)
    yield from panel(10_000, by=1)
    yield from smooths()
    data = grouped(1_000_000, 10_000_000)
    peak = peak_megabytes(lambda: bl.fit("y ~ x + (1 | g)", data).coefficients)
    yield Row("a million groups (ours / limit)", peak, 4000, peak / 4000, Target(high=1), "MB")
