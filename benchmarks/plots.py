"""The default picture of each kind of model on 10,000 rows, drawn to a PNG file."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import bayeslin as bl
from bayeslin.display import plots
from benchmarks import answers
from benchmarks.harness import Row
from benchmarks.subsets import limited

SEASONAL = "log(sales) ~ poly(date, 1:3) + fourier(date, 'year', 1:6)"
# Beside the models of `answers` are those that have pictures of their own, or slow ones.
MODELS = answers.MODELS | {
    "a line": ("y ~ x", {}),
    "four predictors": ("y ~ x + u + v + treated", {}),
    "a smooth alone": ("y ~ smooth(x)", {}),
    "three smooths": ("y ~ smooth(x) + smooth(u) + smooth(v)", {}),
    "a surface": ("y ~ smooth(x, u)", {}),
    "crossed groups": ("y ~ x + (1 | g) + (1 | a)", {}),
    "a trend and a smooth": ("y ~ trend(t) + smooth(x)", {}),
    "a smooth with AR(1) noise": ("y ~ smooth(x) + u", {"noise": "ar1"}),
    "a smooth with Student noise": ("y ~ smooth(x) + u + a", {"noise": "student"}),
    "Box-Cox of a smooth": ("boxcox(positive) ~ smooth(dose) + a", {}),
    "maybe, two terms": ("y ~ maybe(x, u)", {}),
    "errors in x": ("y ~ x", {"x_sigma": {"x": 0.1}, "sigma": 0.5}),
    "an equation": ("positive = top*dose/(half + dose)", {}),
    "an equation by category": ("positive = top[a]*dose/(half + dose)", {}),
    "Box-Cox": ("boxcox(positive) ~ dose + u", {}),
    "transforms of a shape": (
        ["positive ~ u + decay(dose)", "log(positive) ~ u + decay(dose)"],
        {},
    ),
    "36 seasonal candidates": (SEASONAL, {"noise": ["normal", "ar1"]}),
}


def table(rows: int) -> dict[str, np.ndarray]:
    """The table of `answers`, with more predictors, a saturating response and a seasonal one."""
    data, rng = answers.table(rows), np.random.default_rng(1)
    dose, t, (u, v, noise) = rng.uniform(0.5, 10, rows), data["t"], rng.normal(size=(3, rows))
    season = 0.2 * np.sin(2 * np.pi * t / 365.25)
    return data | {
        "dose": dose,
        "u": u,
        "v": v,
        "date": np.datetime64("1990-01-01") + t.astype("m8[D]"),
        "treated": rng.integers(2, size=rows),
        "positive": 20 * dose / (2 + dose) * np.exp(0.1 * noise),
        "sales": np.exp(3 + t / rows + season + 0.05 * (noise + 0.6 * np.roll(noise, 1))),
    }


def seconds(fit: bl.Fit, path: Path) -> float:
    """The processor time of a first picture. A fit is lazy, so it is solved beforehand."""
    fit.coefficient_means()
    start = time.process_time()
    plots.save(fit, path)
    return time.process_time() - start


def run() -> Iterator[Row]:
    data = table(10_000)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "plot.png")
        seconds(bl.fit("y ~ x", table(20)), path)  # imports Matplotlib
        for name, (formula, options) in MODELS.items():
            yield limited(f"plot: {name}", seconds(bl.fit(formula, data, **options), path), 2)
