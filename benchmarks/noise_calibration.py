"""How often each noise model's 95% intervals cover, and how often each note fires.

The peer column holds the nominal rate.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import bayeslin as bl
from benchmarks.harness import Row, Target

SIMULATIONS = 400
COVERAGE_SIMULATIONS = 2_000  # a standard error of 0.005, beside a margin of 0.03
SLOPE, SD = 0.8, 0.4
NOISE_NOTES = {"outliers", "autocorrelation", "error-bars", "spread"}

Table = dict[str, np.ndarray]
Case = tuple[str, Table, dict[str, Any]]


def line(rng: np.random.Generator, rows: int, errors: np.ndarray | None = None) -> Table:
    x = np.linspace(-1, 3, rows)
    return {"x": x, "y": 2 + SLOPE * x + (rng.normal(0, SD, rows) if errors is None else errors)}


def correlation(rows: int, rho: float) -> np.ndarray:
    return rho ** np.abs(np.subtract.outer(np.arange(rows), np.arange(rows)))


def of_its_kind(
    rng: np.random.Generator, noise: str, rows: int, known: bool
) -> tuple[Table, Table, dict[str, Any]]:
    """Rows under a noise model, the reading after them, and the keywords that fit them."""
    sds = SD * (rng.uniform(0.5, 1.5, rows + 1) if known else np.ones(rows + 1))
    errors = sds * (
        rng.standard_t(4, rows + 1) if noise == "student" else rng.normal(size=rows + 1)
    )
    options = {"noise": noise, "sigma": "error" if known else None}
    if noise == "scatter":
        errors += rng.normal(0, 1.5 * SD, rows + 1)
    if noise == "ar1":
        errors = sds * (np.linalg.cholesky(correlation(rows + 1, 0.7)) @ (errors / sds))
    if noise == "covariance":
        covariance = correlation(rows, 0.7) * np.outer(sds[:-1], sds[:-1])
        errors[:-1] = np.linalg.cholesky(covariance) @ (errors / sds)[:-1]
        options = {"sigma": covariance}
    table = line(rng, rows + 1, errors) | {"error": sds}
    return {k: v[:-1] for k, v in table.items()}, {k: v[-1:] for k, v in table.items()}, options


def coverage(noise: str, rows: int, known: bool, simulations: int) -> np.ndarray:
    """The shares of intervals that hold the slope, and the next reading."""
    rng, held = np.random.default_rng(0), []
    for _ in range(simulations):
        data, new, options = of_its_kind(rng, noise, rows, known)
        fit = bl.fit("y ~ x", data, **options)
        reading = fit.predict(new, sigma=new["error"] if known else None)
        held.append([fit.contrast({"x": 1}).cdf(SLOPE), reading.cdf(new["y"])])
    return np.mean(np.abs(np.reshape(held, (-1, 2)) - 0.5) <= 0.475, axis=0)


def false_alarm_rate(noise: str, rows: int, known: bool, simulations: int) -> float:
    """The share of well-specified data sets that draw any note about the noise."""
    rng, alarms = np.random.default_rng(1), 0
    false = NOISE_NOTES
    for _ in range(simulations):
        data, _, options = of_its_kind(rng, noise, rows, known)
        alarms += any(note.kind in false for note in bl.fit("y ~ x", data, **options).notes)
    return alarms / simulations


def outliers(rng: np.random.Generator, count: int) -> Case:
    data, first = line(rng, 30), rng.integers(31 - count)
    data["y"][first : first + count] += 8 * SD
    return "y ~ x", data, {}


def drifting(rng: np.random.Generator) -> Case:
    errors = np.linalg.cholesky(correlation(100, 0.6)) @ rng.normal(0, SD, 100)
    return "y ~ x", line(rng, 100, errors), {}


def fanning(rng: np.random.Generator) -> Case:
    return "y ~ x", line(rng, 100, rng.normal(0, SD * np.geomspace(1, 6, 100))), {}


def parabola(rng: np.random.Generator, curvature: float) -> Table:
    data = line(rng, 40)
    return data | {"y": data["y"] + curvature * data["x"] ** 2}


def marginal(rng: np.random.Generator) -> Case:
    """A curvature just large enough to win, which a wider prior gives up."""
    data = line(rng, 40)
    bend = np.linalg.qr(np.vander(data["x"], 3, increasing=True))[0][:, 2]
    data["y"] += bend * (SD * rng.uniform(2.8, 3.0) - bend @ data["y"])
    return "y ~ poly(x, 1:2)", data, {"sigma": SD, "prior": bl.Normal(sd=2)}


# The words before any comma are the kind of the note.
CLEAR_CASES: dict[str, Callable[[np.random.Generator], Case]] = {
    "outliers, one of 8 sd": lambda rng: outliers(rng, 1),
    "outliers, a pair of 8 sd": lambda rng: outliers(rng, 2),
    "autocorrelation": drifting,
    "error-bars, too small": lambda rng: ("y ~ x", line(rng, 40), {"sigma": SD / 2}),
    "error-bars, too large": lambda rng: ("y ~ x", line(rng, 40), {"sigma": SD * 2}),
    "spread": fanning,
    "top-of-range": lambda rng: ("y ~ poly(x, 0:2)", parabola(rng, 0.5), {}),
    "prior-dependent": marginal,
    "prior-conflict": lambda rng: ("y ~ x", line(rng, 40), {"prior": bl.Normal(sd=0.2)}),
}


def hit_rate(name: str, simulations: int) -> float:
    rng, hits = np.random.default_rng(2), 0
    for _ in range(simulations):
        formula, data, options = CLEAR_CASES[name](rng)
        notes = bl.fit(formula, data, **options).notes
        hits += any(note.kind == name.partition(",")[0] for note in notes)
    return hits / simulations


def rate(name: str, found: float, nominal: float, low: float, high: float) -> Row:
    return Row(name, found, nominal, found / nominal, Target(low / nominal, high / nominal), "")


def label(noise: str, rows: int, known: bool) -> str:
    return f"{noise}, n = {rows}{', error bars' * known}"


def run() -> Iterator[Row]:
    models = [("covariance", True), ("scatter", True)]
    models += [(noise, known) for noise in ("ar1", "student") for known in (False, True)]
    for noise, known in models:
        shares = coverage(noise, 60, known, COVERAGE_SIMULATIONS)
        for what, share in zip(("slope", "next reading"), shares, strict=True):
            yield rate(f"coverage: {label(noise, 60, known)}: {what}", share, 0.95, 0.92, 0.98)
    for name in CLEAR_CASES:
        yield rate(f"hits: {name}", hit_rate(name, SIMULATIONS), 1, 0.9, 1)
    plain = [("normal", rows, known) for rows in (10, 30, 100, 1000) for known in (False, True)]
    for case in [*plain, *((noise, 60, known) for noise, known in models)]:
        share = false_alarm_rate(*case, SIMULATIONS * (3 if case[0] == "normal" else 1))
        yield rate(f"false alarms: {label(*case)}", share, 0.05, 0, 0.05)
