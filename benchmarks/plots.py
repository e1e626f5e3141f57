"""The default picture of each kind of model on 10,000 rows, drawn to a PNG file."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import bayeslin as bl
from bayeslin.display import plots
from benchmarks.harness import Row
from benchmarks.subsets import limited

SEASONAL = "log(sales) ~ poly(date, 1:3) + fourier(date, 'year', 1:6)"
MODELS = {
    "a line": ("y ~ x", {}),
    "nine degrees": ("y ~ poly(x, 0:8)", {}),
    "four predictors": ("y ~ x + a + b + treated", {}),
    "a smooth": ("y ~ smooth(x)", {}),
    "three smooths": ("y ~ smooth(x) + smooth(a) + smooth(b)", {}),
    "a surface": ("y ~ smooth(x, a)", {}),
    "a smooth by category": ("y ~ smooth(x) + site", {}),
    "200 groups": ("y ~ x + (x | group)", {}),
    "crossed groups": ("y ~ x + (1 | group) + (1 | site)", {}),
    "200 fixed levels": ("y ~ x + a + group", {}),
    "a trend and a smooth": ("y ~ trend(t) + smooth(x)", {}),
    "a smooth with AR(1) noise": ("y ~ smooth(x) + a", {"noise": "ar1"}),
    "a smooth with Student noise": ("y ~ smooth(x) + a + site", {"noise": "student"}),
    "Box-Cox of a smooth": ("boxcox(positive) ~ smooth(x) + site", {}),
    "a bound": ("y ~ x + a + b", {"bounds": {"b": (0, None)}}),
    "a sandwich": ("y ~ x + a + site", {"noise": "robust"}),
    "a trend": ("y ~ trend(t)", {}),
    "AR(1) noise": ("y ~ x + a", {"noise": "ar1"}),
    "Student noise": ("y ~ x + a", {"noise": "student"}),
    "power noise": ("positive ~ x", {"noise": "power"}),
    "maybe, two terms": ("y ~ maybe(x, a)", {}),
    "maybe, four terms": ("y ~ maybe(x, a, b, treated)", {}),
    "errors in x": ("y ~ x", {"x_sigma": {"x": 0.1}, "sigma": 0.5}),
    "an equation": ("positive = top*x/(half + x)", {}),
    "an equation by category": ("positive = top[site]*x/(half + x)", {}),
    "a peak and a covariate": ("y ~ a + peak(x)", {}),
    "two transforms": (["positive ~ x", "log(positive) ~ x"], {}),
    "Box-Cox": ("boxcox(positive) ~ x + a", {}),
    "transforms of a shape": (["positive ~ a + decay(x)", "log(positive) ~ a + decay(x)"], {}),
    "36 seasonal candidates": (SEASONAL, {"noise": ["normal", "ar1"]}),
}


def table(rows: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    x, (a, b, noise) = rng.uniform(0.5, 10, rows), rng.normal(size=(3, rows))
    group, site, t = rng.integers(200, size=rows), rng.integers(3, size=rows), np.arange(rows)
    season = 0.2 * np.sin(2 * np.pi * t / 365.25)
    return {
        "x": x,
        "a": a,
        "b": b,
        "t": t,
        "date": np.datetime64("1990-01-01") + t.astype("m8[D]"),
        "treated": rng.integers(2, size=rows),
        "group": group.astype(str),
        "site": np.array(["north", "south", "west"])[site],
        "y": np.sin(x / 2) + 0.3 * a + 0.2 * site + 0.3 * np.sin(group) + 0.5 * noise,
        "positive": 20 * x / (2 + x) * np.exp(0.1 * noise),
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
