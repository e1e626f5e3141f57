"""Averaging over subsets, against time limits for two cores, R's BMS and exhbma.

The growth data and BMS's answers for them are read from the folder BAYESLIN_REFERENCE_DATA.
"""

import importlib.util
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

import bayeslin as bl
from benchmarks.harness import Row, Target, best_times, faster, peak_megabytes

SECONDS_BY_TERMS = {15: 0.045, 20: 0.2, 25: 4, 30: 120}
MEMORY_LIMIT_MB = 500
ROWS = 100

# R times the call itself, so that neither its start nor the reading of the file counts.
BMS_SCRIPT = """
data <- read.csv(commandArgs(TRUE)[1])
cat(system.time(BMS::bms(data, {arguments}, user.int = FALSE))[["elapsed"]])
"""


def limited(name: str, ours: float, limit: float, unit: str = "s") -> Row:
    return Row(f"{name} (ours / limit)", ours, limit, ours / limit, Target(high=1), unit)


def skip(what: str, reason: str) -> None:
    print(f"  {what}: skipped, {reason}", flush=True)


def diffuse(terms: int) -> pd.DataFrame:
    """Correlated predictors with weak effects, so that no subset dominates. y comes first."""
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(ROWS, terms)) + 0.5 * rng.normal(size=(ROWS, 1))
    y = matrix @ rng.normal(0, 0.15, terms) + rng.normal(size=ROWS)
    return pd.DataFrame({"y": y} | {f"x{j}": column for j, column in enumerate(matrix.T)})


def average(data: pd.DataFrame, **options: object) -> tuple[pd.Series, pd.DataFrame]:
    fit = bl.fit("y ~ maybe(.)", data, **options)
    return fit.inclusion, fit.covariance


def enumerate_all(data: pd.DataFrame) -> object:
    return average(data, prior=bl.ZellnerSiow(), model_prior="uniform", search="exact")


@cache
def has_bms() -> bool:
    if shutil.which("Rscript") is None:
        return False
    return subprocess.run(["Rscript", "-e", "library(BMS)"], capture_output=True).returncode == 0


def bms_seconds(data: pd.DataFrame, arguments: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        script, table = Path(folder, "time.R"), Path(folder, "data.csv")
        script.write_text(BMS_SCRIPT.format(arguments=arguments))
        data.to_csv(table, index=False)
        output = subprocess.check_output(["Rscript", script, table], text=True)
    return float(output.split()[-1])


def enumeration(terms: int) -> Iterator[Row]:
    ours = partial(enumerate_all, diffuse(terms))
    (seconds,) = best_times(ours, runs=3 if terms < 25 else 1)
    yield limited(f"2^{terms} subsets", seconds, SECONDS_BY_TERMS[terms])
    if terms >= 25:
        yield limited(f"2^{terms} subsets, memory", peak_megabytes(ours), MEMORY_LIMIT_MB, "MB")


def against_bms(terms: int) -> Iterator[Row]:
    """BMS has no Zellner-Siow prior, so it has the easier task of a fixed g."""
    name, data = f"2^{terms} subsets, BMS with g = n", diffuse(terms)
    if not has_bms():
        skip(name, "Rscript with the package BMS is not installed")
        return
    peer = bms_seconds(data, 'mcmc = "enumerate", g = "UIP", mprior = "uniform"')
    yield faster(name, *best_times(partial(enumerate_all, data)), peer, by=1)


def against_exhbma(terms: int) -> Iterator[Row]:
    """exhbma integrates over the noise and a ridge scale, here on a 20 × 20 grid."""
    name, data = f"2^{terms} subsets, exhbma", diffuse(terms)
    if importlib.util.find_spec("exhbma") is None:
        skip(name, "exhbma is not installed")
        return
    import exhbma

    standard = ((data - data.mean()) / data.std(ddof=0)).to_numpy()
    grid = exhbma.inverse(np.logspace(-2, 0.5, 20))
    start = time.perf_counter()
    exhbma.ExhaustiveLinearRegression(grid, grid).fit(
        standard[:, 1:], standard[:, 0], verbose=False
    )
    peer = time.perf_counter() - start
    yield faster(name, *best_times(partial(enumerate_all, data)), peer, by=1)


def growth() -> Iterator[Row]:
    """The 41 predictors of Fernandez, Ley and Steel (2001)."""
    folder = os.environ.get("BAYESLIN_REFERENCE_DATA")
    if not folder or not Path(folder).is_dir():
        skip("growth data", "BAYESLIN_REFERENCE_DATA does not name a folder")
        return
    data = pd.read_csv(Path(folder, "fls_growth.csv")).drop(columns="country")
    answers = json.loads(Path(folder, "oracles", "bms_fls.json").read_text())
    ours = partial(average, data, prior=bl.Zellner(g=1681), model_prior="uniform")
    error = (ours()[0] - pd.Series(answers["inclusion_probability_pooled"])).abs().max()
    yield limited("growth data, worst inclusion error", error, 0.015, "")
    name = "growth data, a million draws of BMS"
    if not has_bms():
        skip(name, "Rscript with the package BMS is not installed")
        return
    peer = bms_seconds(data, 'burn = 0, iter = 1e6, g = "BRIC", mprior = "uniform", mcmc = "bd"')
    yield faster(name, *best_times(ours), peer, by=10)


def wide(terms: int = 1_000, rows: int = 200, effects: int = 10) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(rows, terms))
    real = np.isin(np.arange(terms), rng.choice(terms, effects, replace=False))
    slopes = rng.choice([-1, 1], effects) * rng.uniform(0.5, 1, effects)
    y = matrix[:, real] @ slopes + rng.normal(size=rows)
    start = time.perf_counter()
    chosen = bl.fit("y ~ maybe(X)", {"X": matrix, "y": y}).inclusion.to_numpy() > 0.5
    name = f"{terms:,} terms, {rows} rows"
    yield limited(name, time.perf_counter() - start, 15)
    found = int(chosen[real].sum())
    yield Row(f"{name}, effects (found / real)", found, effects, found / effects, Target(low=1), "")
    yield limited(f"{name}, false finds", int(chosen[~real].sum()), 1, "")


def houses(rows: int = 2_930) -> pd.DataFrame:
    """79 terms in 269 columns, like the Ames housing data. Some categories share a level."""
    rng = np.random.default_rng(0)
    levels = [28, 17, 16, 10, 9, *[8] * 4, *[7] * 4, *[6] * 10, *[5] * 8, *[4] * 4, *[3] * 4]
    quality, absent = rng.normal(size=rows), rng.random((2, rows)) < 0.05
    y, data = rng.normal(size=rows), {}
    for index, count in enumerate(levels):
        codes = rng.choice(count, rows, p=(shares := 1 / np.arange(1, count + 1)) / shares.sum())
        if 9 <= index < 17:  # "no garage" and "no basement" are each a level of four
            codes = np.where(absent[index % 2], count - 1, codes % (count - 1))
        data[f"c{index}"] = codes.astype(str)
        y += rng.normal(0, (0.5, 0.1, 0)[index % 3], count)[codes]
    for index in range(79 - len(levels)):
        data[f"x{index}"] = column = quality + rng.normal(size=rows)
        y += (0.2, 0.04, 0)[index % 3] * column
    return pd.DataFrame({"y": y} | data)


def categories() -> Iterator[Row]:
    data = houses()
    (seconds,) = best_times(lambda: repr(bl.fit("y ~ maybe(.)", data)), runs=1)
    yield limited("79 terms, half of them categories, printed", seconds, 10)


def beside_groups(terms: int = 20, groups: int = 12) -> Iterator[Row]:
    rng, data = np.random.default_rng(1), diffuse(terms)
    data["site"] = rng.integers(groups, size=ROWS)
    data["y"] += rng.normal(size=groups)[data["site"]]
    formula = f"y ~ maybe({', '.join(f'x{j}' for j in range(terms))}) + (1 | site)"
    (seconds,) = best_times(lambda: bl.fit(formula, data).coefficients, runs=3)
    yield limited(f"{terms} terms beside groups", seconds, 3)


def run() -> Iterator[Row]:
    for terms in (15, 20, 25):
        yield from enumeration(terms)
    for terms in (15, 20):
        yield from against_bms(terms)
    yield from against_exhbma(12)
    yield from growth()
    yield from wide()
    yield from categories()
    yield from beside_groups()
    yield from enumeration(30)
