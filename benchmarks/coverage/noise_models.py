"""Simulations of changing spread, series, clusters, errors in x and trends."""

from typing import Any

import numpy as np

import bayeslin as bl
from benchmarks.coverage.cells import Held, Rng, cell, halves, holds, row_holds
from benchmarks.coverage.notes import markov


def arms(rng: Rng, small: int, large: int, ratio: float, noise: Any) -> Held:
    """An A/B test whose small arm is the noisier."""
    arm = np.repeat(["b", "a", "b", "a"], [small, large, 3, 3])
    y = rng.normal(100 + (arm == "b"), np.where(arm == "b", ratio, 1))
    data, new = halves({"arm": arm, "y": y}, small + large)
    fit = bl.fit("y ~ arm", data, noise=noise)
    held = {"effect": holds(fit.contrast({"arm[b]": 1}), 1)}
    return held if noise == "robust" else held | {"reading": holds(fit.predict(new), new["y"])}


def standards(rng: Rng, floor: float, **options: Any) -> Held:
    """Three readings of six standards over three decades, with 5% noise above a floor."""
    x = np.append(np.repeat(np.geomspace(1, 1000, 6), 3), 10 ** rng.uniform(0, 3, 2))
    data, new = halves({"x": x, "y": rng.normal(2 * x, np.hypot(floor, 0.1 * x))}, 18)
    fit = bl.fit("y ~ x", data, **options)
    return {
        "slope": holds(fit.contrast({"x": 1}), 2),
        "reading": holds(fit.predict(new), new["y"]),
        "invert": holds(fit.invert(new["y"]), new["x"]),
    }


def wavy_spread(rng: Rng) -> Held:
    x = rng.uniform(0, 1, 160)
    data, new = halves({"x": x, "y": rng.normal(x, np.exp(np.sin(6 * x)))}, 120)
    fit = bl.fit("y ~ x", data, noise=bl.Spread("smooth(x, 10)"))
    return {"slope": holds(fit.contrast({"x": 1}), 1), "reading": holds(fit.predict(new), new["y"])}


def series(
    rng: Rng, rows: int, rho: float, kept: float = 1.0, count: int = 1, jitter: float = 0
) -> Held:
    """Some series, of which a share of the rows is kept, in any order."""
    t = np.arange(rows + 1) + rng.uniform(-jitter, jitter, rows + 1)
    root = np.linalg.cholesky(rho ** np.abs(np.subtract.outer(t, t)))
    table = {"t": np.tile(t, count), "site": np.repeat(np.arange(count), rows + 1)}
    table["y"] = 0.1 * table["t"] + (root @ rng.normal(size=(rows + 1, count))).T.ravel()
    is_new = table["t"] == t[-1]
    chosen = rng.permutation(np.flatnonzero(~is_new & (rng.random(len(is_new)) < kept)))
    data, new = ({name: own[rows] for name, own in table.items()} for rows in (chosen, is_new))
    fit = bl.fit("y ~ t", data, noise=bl.AR1("t", by="site"))
    return {
        "slope": holds(fit.contrast({"t": 1}), 0.1),
        "level": holds(fit.curve({"t": rows / 2}), 0.05 * rows),
        "forecast": holds(fit.predict(new), new["y"]),
    }


def clustered(rng: Rng, count: int, treated: int) -> Held:
    """Clusters of unequal sizes, of which some are treated whole."""
    g = np.repeat(np.arange(count), 2 + rng.geometric(0.08, count))
    x, treat = rng.normal(size=count)[g] + rng.normal(size=len(g)), (g < treated) * 1.0
    y = x + treat + rng.normal(size=count)[g] + rng.normal(size=len(g))
    fit = bl.fit("y ~ x + treat", {"g": g, "x": x, "treat": treat, "y": y}, noise=bl.Robust("g"))
    return {name: holds(fit.contrast({name: 1}), 1) for name in ("x", "treat")}


def policy(rng: Rng) -> Held:
    """300 firms in ten states, half of which adopt a policy; each state's shocks persist."""
    firm, year = np.divmod(np.arange(2400), 8)
    state, shocks = firm % 10, np.cumsum(rng.normal(size=(10, 8)), axis=1)
    treat = (state < 5) & (year >= 2 + state)
    y = rng.normal(size=300)[firm] + treat + shocks[state, year] + rng.normal(size=2400)
    data = {"firm": firm, "year": year, "state": state, "treat": treat * 1.0, "y": y}
    fit = bl.fit("y ~ treat + C(firm) + C(year)", data, noise=bl.Robust("state"))
    return {"effect": holds(fit.contrast({"treat": 1}), 1)}


def misread(rng: Rng, rows: int, error: float, scatter: float, how: str) -> Held:
    """Skewed true values with an sd near 1, read with errors of uneven sizes unless by a ratio."""
    true = 50 + rng.gamma(4, 0.5, rows + 5)
    sx = error * (np.ones(rows + 5) if how == "ratio" else rng.uniform(0.5, 1.5, rows + 5))
    y = rng.normal(2 * true, np.hypot(scatter, 0.3))
    data, new = halves({"x": rng.normal(true, sx), "sx": sx, "y": y}, rows)
    options: dict[str, Any] = {"x_sigma": {"x": "sx"}}
    if how == "ratio":
        options = {"x_ratio": {"x": error / np.hypot(scatter, 0.3)}}
    elif how == "bars":
        options |= {"sigma": 0.3, "noise": "scatter" if scatter else "normal"}
    fit = bl.fit("y ~ x", data, **options)
    return {
        "slope": holds(fit.contrast({"x": 1}), 2),
        "curve": holds(fit.curve({"x": 52}), 104),
        "reading": holds(fit.predict({"x": true[rows:]}), new["y"]),
    }


def wandering(rng: Rng, rows: int, level: float, slope: float, noise: float = 1.0) -> Held:
    t = np.arange(rows + 12)
    trend = np.cumsum(0.3 + rng.normal(0, level, len(t)) + np.cumsum(rng.normal(0, slope, len(t))))
    mean = trend + 2 * np.sin(2 * np.pi * t / 12)
    data, new = halves({"t": t, "mean": mean, "y": rng.normal(mean, noise)}, rows)
    fit = bl.fit("y ~ trend(t) + fourier(t, 12, 1)", data)
    held = {
        "season": row_holds(fit, "coefficients", "fourier(t, 12)[sin1]", 2),
        "forecast": holds(fit.forecast(12), new["y"]),
    }
    return held | ({"curve": holds(fit.curve(data), data["mean"])} if noise else {})


def automatic(rng: Rng, truth: str, rows: int = 60) -> Held:
    """Noise of one of the kinds that "auto" compares. The width is over that under normal noise."""
    x, site = rng.uniform(1, 20, rows + 1), np.where(np.arange(rows + 1) % 4, "a", "b")
    day, mean = np.datetime64("2020-01-01") + np.arange(rows + 1), 2 * x + (site == "b")
    errors = {
        "normal": rng.normal(size=rows + 1),
        "student": rng.standard_t(4, rows + 1),
        "power": rng.normal(0, 0.05 * mean),
        "spread": rng.normal(0, np.where(site == "b", 3, 1)),
        "ar1": markov(rng, rows + 1, 0.7),
        "scatter": rng.normal(0, 1.5, rows + 1),
    }
    data, new = halves({"x": x, "site": site, "day": day, "y": mean + errors[truth]}, rows)
    fit = bl.fit("y ~ x + site + day", data, noise="auto", sigma=1 if truth == "scatter" else None)
    truths = {"x": 2, "site[b]": 1, "day": 0}
    each = holds(fit.contrast([{name: 1} for name in truths]), list(truths.values()))
    return {"coefficients": each, "reading": holds(fit.predict(new), new["y"])}


def widening(rows: int, trials: int = 100) -> float:
    """The mean ratio of the intervals under "auto" to the textbook ones, on clean data."""
    rng, ratios = np.random.default_rng(0), []
    for _ in range(trials):
        x, site = rng.uniform(1, 20, rows), np.where(np.arange(rows) % 4, "a", "b")
        day = np.datetime64("2020-01-01") + np.arange(rows)
        data = {"x": x, "site": site, "day": day, "y": rng.normal(2 * x)}
        tables = (
            bl.fit("y ~ x + site + day", data, noise=n).coefficients for n in ("auto", "normal")
        )
        ratios.append(np.divide(*(each["upper"] - each["lower"] for each in tables)))
    return float(np.mean(ratios, axis=0).max())


CELLS = {
    "Spread, arms of 8 and 80": cell(arms, 8, 80, 3, bl.Spread("arm")),
    "Spread, arms of 5 and 5, alike": cell(arms, 5, 5, 1, bl.Spread("arm")),
    "Spread along log(x)": cell(standards, 0, noise=bl.Spread("log(x)")),
    "Spread along a smooth": cell(wavy_spread, trials=150),
    "power, with a floor": cell(standards, 1, noise="power", trials=300),
    "power, with none": cell(standards, 0, noise="power", trials=300),
    "an expression for weights": cell(standards, 0, weights="1/x^2"),
    "AR1, 50 rows at 0.9": cell(series, 50, 0.9, trials=800),
    "AR1, half the rows missing": cell(series, 100, 0.8, 0.5),
    "AR1, uneven times": cell(series, 60, 0.7, jitter=0.45),
    "AR1, 40 series of 6": cell(series, 6, 0.8, count=40),
    "HC2, arms of 8 and 80": cell(arms, 8, 80, 3, "robust"),
    "CR2, ten clusters": cell(clustered, 10, 5, trials=1000),
    "CR2, 4 treated of 40": cell(clustered, 40, 4, trials=1000),
    "CR2, ten states beside absorbed firms and years": cell(policy, trials=1000),
    "errors in x, with error bars": cell(misread, 12, 0.3, 0, "bars"),
    "errors in x, with error bars and scatter": cell(misread, 30, 0.4, 0.7, "bars"),
    "errors in x as large as its spread": cell(misread, 80, 1, 1, "free"),
    "errors in x, 15 rows": cell(misread, 15, 0.4, 0.7, "free"),
    "Deming": cell(misread, 20, 0.4, 0.3, "ratio"),
    "a trend whose level wanders": cell(wandering, 60, 0.5, 0),
    "a trend whose slope wanders": cell(wandering, 100, 0, 0.1),
    "a trend of 30 rows": cell(wandering, 30, 0.5, 0.1),
    "a random walk": cell(wandering, 100, 1, 0, 0),
    # The true scales are zero, and the data cannot rule out a little wander.
    "a trend that is straight": cell(wandering, 100, 0, 0, no_ceiling=("curve", "forecast")),
    **{
        f"auto, on {truth} noise": cell(automatic, truth, trials=200)
        for truth in ("normal", "student", "power", "spread", "ar1", "scatter")
    },
}
