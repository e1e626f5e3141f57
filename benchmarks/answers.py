"""Each question, on 10,000 rows, for each kind of model."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

import bayeslin as bl
from benchmarks.harness import Row
from benchmarks.subsets import limited

MODELS: dict[str, tuple[Any, dict[str, Any]]] = {
    "degrees": ("y ~ poly(x, 1:6) + a", {}),
    "12 maybe terms": ("y ~ a + poly(x, 2) + maybe(Z)", {}),
    "a smooth": ("y ~ smooth(x) + a", {}),
    "500 groups": ("y ~ poly(x, 2) + a + (x | g)", {}),
    "500 levels": ("y ~ poly(x, 2) + a + C(g)", {}),
    "Student noise": ("y ~ poly(x, 2) + a", {"noise": "student"}),
    "power noise": ("y ~ poly(x, 2) + a", {"noise": "power"}),
    "AR(1) noise": ("y ~ poly(x, 2) + a", {"noise": bl.AR1(time="t")}),
    "a sandwich": ("y ~ poly(x, 2) + a", {"noise": bl.Robust(cluster="g")}),
    "a trend": ("y ~ poly(x, 2) + a + trend(t)", {}),
    "a bound": ("y ~ poly(x, 2) + a", {"bounds": {"x": (0, None)}}),
    "a peak": ("y ~ peak(x) + a", {}),
    "two left sides": (["y ~ poly(x, 2) + a", "log(y) ~ poly(x, 2) + a"], {}),
}


def table(rows: int = 10_000) -> dict[str, np.ndarray]:
    rng, t = np.random.default_rng(0), np.arange(rows)
    x, a, g = rng.uniform(0, 10, rows), rng.integers(4, size=rows), t % 500
    mean = 10 + 3 * np.exp(-((x - 6) ** 2) / 20) + 0.2 * a + rng.normal(0, 0.1, 500)[g]
    others = {"t": t, "g": g, "a": np.array(list("pqrs"))[a], "Z": rng.normal(size=(rows, 12))}
    return {"x": x, "y": rng.normal(mean, 0.3), **others}


def questions(fit: bl.Fit, data: dict[str, np.ndarray]) -> dict[str, Any]:
    held = {name: data[name][-1:] for name in fit.predictors if name != "x"}
    among = {name: data[name][-100:] for name in ("x", *held)}
    clock = {"t": data["t"][-1]} if "t" in held else {}
    return {
        "pairs": lambda: fit.means("a").pairs().table(),
        "derive": lambda: fit.derive("a[q] / a[r]").table(),
        "probability": lambda: fit.probability("a[q] > 0 and a[r] > a[q]"),
        "root": lambda: fit.root("x", value=12, range=(0, 6)).table(),
        "maximum": lambda: fit.maximum(at=clock).table(),
        "limits": lambda: fit.limits(x="x", at=held),
        "suggest": lambda: fit.suggest(5, among=among),
    }


def run() -> Iterator[Row]:
    """The first call of each is timed, once the fit has been printed."""
    data = table()
    for name, (formula, options) in MODELS.items():
        fit = bl.fit(formula, data, **options)
        repr(fit)
        for question, ask in questions(fit, data).items():
            start = time.perf_counter()
            ask()
            yield limited(f"{name}: {question}", time.perf_counter() - start, 0.2)
