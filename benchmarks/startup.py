"""The whole command on a small file, beside a script that uses pandas and scikit-learn."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, best_times, within

PEER = """
import sys, pandas
from sklearn.linear_model import BayesianRidge
table = pandas.read_csv(sys.argv[1])
print(BayesianRidge().fit(table[["x"]], table["y"]).coef_)
"""


def run() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 100)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "small.csv")
        table = np.column_stack([x, 2 + x + rng.normal(size=100)])
        np.savetxt(path, table, "%.4f", ",", header="x,y", comments="")
        call = partial(subprocess.run, check=True, capture_output=True)
        for formula in ("y ~ x", "y ~ poly(x, 0:5)"):
            ours = partial(call, [Path(sys.executable).with_name("bayeslin"), "fit", path, formula])
            times = best_times(ours, partial(call, [sys.executable, "-c", PEER, path]), runs=5)
            yield within(f'bayeslin fit "{formula}", a script', *times, factor=0.7)
