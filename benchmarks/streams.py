"""Large files, Dask, many fits and updates. It needs about 7 GB of temporary disk space."""

import importlib
import importlib.util
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import statsmodels.formula.api as smf
from dask import dataframe, distributed
from pyarrow import csv, parquet
from river.linear_model import BayesianLinearRegression
from sklearn.linear_model import BayesianRidge, Ridge

import bayeslin as bl
from benchmarks.harness import Row, Target, best_times, faster, within
from benchmarks.subsets import skip

MEMORY_LIMIT_MB = 500
FLAT = 1.1  # "no more memory", give or take the allocator's variation from run to run

# Linux starts a child's ru_maxrss at its parent's, so there the figure comes from /proc.
MEASURED = """
import pathlib, resource, sys, time
import bayeslin as bl, pandas as pd
path, start = sys.argv[1], time.perf_counter()
{call}
seconds, status = time.perf_counter() - start, pathlib.Path("/proc/self/status")
if status.exists():
    peak = 1024 * int(status.read_text().split("VmHWM:")[1].split()[0])
else:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(seconds, peak / 1e6)
"""


def simulated(rows: int, columns: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(rows, columns))
    y = 3 + matrix @ rng.normal(size=columns) + rng.normal(size=rows)
    return pd.DataFrame(matrix).add_prefix("x").assign(y=y)


def in_subprocess(call: str, path: Path) -> tuple[float, float]:
    """The call's time in seconds, and the process's peak resident memory in MB."""
    command = [sys.executable, "-c", MEASURED.format(call=call), str(path)]
    seconds, peak = subprocess.check_output(command, text=True).split()
    return float(seconds), float(peak)


def large_csv(folder: Path) -> Iterator[Row]:
    path, text = folder / "rows.csv", pa.BufferOutputStream()
    csv.write_csv(pa.table(simulated(100_000, 10).round(6)), text)
    header, _, body = text.getvalue().to_pybytes().partition(b"\n")

    def write(megabytes: int) -> None:
        with path.open("wb") as file:
            file.writelines([header + b"\n", *[body] * round(megabytes * 1e6 / len(body))])

    ours = 'bl.fit("y ~ .", path).coefficients'
    write(300)
    runs = [[in_subprocess(call, path) for call in (ours, "pd.read_csv(path)")] for _ in range(2)]
    (seconds, _), (peer, _) = np.min(runs, axis=0)
    peak = max(run[0][1] for run in runs)
    yield within("300 MB CSV, pandas.read_csv alone", seconds, peer, factor=1)
    name = "300 MB CSV, peak memory (ours / limit)"
    yield Row(name, peak, MEMORY_LIMIT_MB, peak / MEMORY_LIMIT_MB, Target(high=1), "MB")
    write(3000)
    _, larger = in_subprocess(ours, path)
    path.unlink()
    name = "3 GB CSV, peak memory (3 GB / 300 MB)"
    yield Row(name, larger, peak, larger / peak, Target(high=FLAT), "MB")


def groups_in_a_large_csv(folder: Path) -> Iterator[Row]:
    path, text = folder / "groups.csv", pa.BufferOutputStream()
    frame = simulated(100_000, 3).round(6).assign(g=np.arange(100_000) % 10_000)
    csv.write_csv(pa.table(frame), text)
    header, _, body = text.getvalue().to_pybytes().partition(b"\n")
    with path.open("wb") as file:
        file.writelines([header + b"\n", *[body] * round(3e9 / len(body))])
    seconds, peak = in_subprocess('bl.fit_many("y ~ .", path, by="g").coefficients', path)
    pooled, _ = in_subprocess('bl.fit("y ~ .", path).coefficients', path)
    path.unlink()
    yield within("3 GB CSV in 10,000 groups, one fit of it all", seconds, pooled, factor=5)
    name = "3 GB CSV in 10,000 groups, peak memory (ours / limit)"
    yield Row(name, peak, MEMORY_LIMIT_MB, peak / MEMORY_LIMIT_MB, Target(high=1), "MB")


def on_workers(folder: Path) -> Row:
    table = pa.table(simulated(2_000_000, 2))
    for part in range(50):
        path = folder / f"part{part}.parquet"
        parquet.write_table(table, path, use_dictionary=False, compression="none")

    def seconds(workers: int) -> float:
        with (
            distributed.LocalCluster(
                n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
            ) as cluster,
            distributed.Client(cluster),
        ):
            frame = dataframe.read_parquet(folder)
            bl.fit("y ~ x0 + x1", frame.partitions[:4])  # the workers' imports are not timed
            start = time.perf_counter()
            assert bl.fit("y ~ x0 + x1", frame).rows_used == 10**8
            return time.perf_counter() - start

    return faster("100 million Parquet rows, two workers, one", seconds(2), seconds(1), by=1)


def responses() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(200, 10))
    ys = matrix @ rng.normal(size=(10, 5000)) + rng.normal(size=(200, 5000))
    ours, each, together = best_times(
        lambda: bl.fit_many("Y ~ X", {"X": matrix, "Y": ys}).coefficients,
        lambda: [BayesianRidge().fit(matrix, y) for y in ys.T],
        lambda: Ridge().fit(matrix, ys),
        runs=1,
    )
    yield faster("5,000 responses, 200 x 10, BayesianRidge", ours, each, by=100)
    yield faster("the same, Ridge, point estimates", ours, together, by=2)


def groups() -> Iterator[Row]:
    frame = simulated(100_000, 3).assign(g=np.arange(100_000) % 1000)
    formula, name = "y ~ x0 + x1 + x2", "1,000 groups of 100 rows"

    def ours() -> object:
        return bl.fit_many(formula, frame, by="g").coefficients

    times = best_times(
        ours,
        lambda: [smf.ols(formula, rows).fit().params for _, rows in frame.groupby("g")],
        runs=1,
    )
    yield faster(f"{name}, statsmodels", *times, by=30)
    if importlib.util.find_spec("polars_ds") is None:
        skip(f"{name}, polars-ds", "polars-ds is not installed")
        return
    table = importlib.import_module("polars").from_pandas(frame)
    report = importlib.import_module("polars_ds").lin_reg_report
    each = report("x0", "x1", "x2", target="y", add_bias=True)
    yield faster(
        f"{name}, polars-ds", *best_times(ours, lambda: table.group_by("g").agg(each)), by=2
    )


def groups_with_candidates() -> Row:
    frame = simulated(200_000, 1).assign(g=np.arange(200_000) % 10_000)
    formula = "y ~ poly(x0, 0:3)"

    def tables(fitted: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
        return fitted.coefficients, fitted.models

    times = best_times(
        lambda: tables(bl.fit_many(formula, frame, by="g")),
        lambda: [tables(bl.fit(formula, rows)) for _, rows in frame.groupby("g")],
        runs=1,
    )
    return faster("10,000 groups of 20 rows, four degrees, a loop of fits", *times, by=20)


def updates() -> Iterator[Row]:
    frame = simulated(20_000, 10)
    start, rows = bl.fit("y ~ .", frame[:100]), frame.to_dict("records")
    batches = [frame[first : first + 1000] for first in range(0, len(frame), 1000)]
    pairs = list(zip(frame.drop(columns="y").to_dict("records"), frame["y"].tolist(), strict=True))

    def ours(pieces: list) -> object:
        fit = start
        for piece in pieces:
            fit = fit.update(piece)
        return fit.coefficient_means()

    def peer() -> None:
        model = BayesianLinearRegression()
        for x, y in pairs:
            model.learn_one(x, y)

    times = best_times(lambda: ours(batches), lambda: ours(rows), peer, runs=2)
    batched, single, river = (1e6 * each / len(frame) for each in times)
    name = "updates of 1,000 x 10, per row, river (peer / ours)"
    yield Row(name, batched, river, river / batched, Target(low=10), "us")
    name = "updates of 1 x 10, river (ours / peer)"
    yield Row(name, single, river, single / river, Target(high=4), "us")


def run() -> Iterator[Row]:
    yield from responses()
    yield from groups()
    yield groups_with_candidates()
    yield from updates()
    with tempfile.TemporaryDirectory() as folder:
        yield from large_csv(Path(folder))
        yield from groups_in_a_large_csv(Path(folder))
        yield on_workers(Path(folder))
