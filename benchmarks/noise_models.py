"""Changing spread, series, clusters, trends and errors in x, beside nlme, statsmodels and emcee."""

import importlib.util
import os
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.signal import lfilter

import bayeslin as bl
from benchmarks.harness import Row, Target, best_times, faster
from benchmarks.mixed_models import against_r
from benchmarks.subsets import skip


def table(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    x, site = rng.uniform(1, 100, rows), rng.integers(5, size=rows)
    data = pd.DataFrame({"x": x, "z": rng.normal(size=rows), "site": site, "row": np.arange(rows)})
    data["t"], data["firm"] = (
        np.cumsum(rng.exponential(size=rows)),
        rng.integers(rows // 10, size=rows),
    )
    data["day"] = np.cumsum(rng.geometric(0.8, rows))
    data["by_site"], data["by_x"] = rng.normal(x, 1 + site), rng.normal(x, 0.1 * x)
    data["serial"] = x + lfilter([1], [1, -0.7], rng.normal(size=rows))
    data["walk"] = (
        data["z"]
        + np.cumsum(rng.normal(0, 0.3, rows) + np.cumsum(rng.normal(0, 0.003, rows)))
        + rng.normal(size=rows)
    )
    return data


def job(formula: str, data: pd.DataFrame, **options: Any) -> Any:
    return lambda: bl.fit(formula, data, **options).coefficients


def against_gls(rows: int) -> Iterator[Row]:
    data = table(rows)
    for name, response, noise, argument in [
        ("Spread on log(x)", "by_x", bl.Spread("log(x)"), "weights = varPower(form = ~x)"),
        (
            "Spread on 5 levels",
            "by_site",
            bl.Spread("C(site)"),
            "weights = varIdent(form = ~1 | site)",
        ),
        ("power", "by_x", "power", "weights = varConstPower()"),
        ("AR1, uneven times", "serial", bl.AR1("t"), "correlation = corCAR1(form = ~t)"),
    ]:
        if rows <= 1000 or not isinstance(noise, bl.AR1):  # gls writes out the whole correlation
            call = f"gls({response} ~ x + z, data, {argument})"
            yield from against_r(
                f"{name}, {rows:,} rows",
                job(f"{response} ~ x + z", data, noise=noise),
                data,
                "nlme",
                call,
            )


def clustered(rows: int) -> Iterator[Row]:
    data, name = table(rows), f"Robust, {rows:,} rows in clusters of 10"
    ours = job("serial ~ x + z", data, noise=bl.Robust("firm"))

    def peer() -> object:
        model = sm.OLS.from_formula("serial ~ x + z", data)
        return model.fit(cov_type="cluster", cov_kwds={"groups": data["firm"]}).conf_int()

    yield faster(f"{name}, statsmodels", *best_times(ours, peer, runs=2), by=2)
    call = "confint(feols(serial ~ x + z, data, vcov = ~firm, nthreads = 0))"
    yield from against_r(name, ours, data, "fixest", call, by=0)


def carbon_dioxide() -> Iterator[Row]:
    name = "trend of CO2"
    if not (folder := os.environ.get("BAYESLIN_REFERENCE_DATA")):
        skip(name, "BAYESLIN_REFERENCE_DATA is not set")
        return
    y = pd.read_csv(Path(folder, "models", "co2.csv"))["co2"].to_numpy()[:420]
    data = {"y": y, "t": np.arange(420), "month": np.arange(420) % 12}

    def ours(steps: int) -> object:
        fit = bl.fit("y ~ trend(t) + C(month)", data)
        return fit.forecast(steps).to_frame() if steps else fit.coefficients

    def peer(steps: int) -> object:
        with warnings.catch_warnings(action="ignore"):
            model = sm.tsa.UnobservedComponents(
                y, "lltrend", seasonal=12, stochastic_seasonal=False
            )
            fit = model.fit(disp=False)
            return (fit.get_forecast(steps) if steps else fit).conf_int()

    for steps, ending in (0, ""), (48, " and a forecast"):
        times = best_times(partial(ours, steps), partial(peer, steps))
        yield faster(f"{name}{ending}, UnobservedComponents", *times, by=2)


def errors_in_x(rows: int = 50) -> Iterator[Row]:
    """emcee has the true values integrated out too, and runs for about 1,000 effective draws."""
    name = f"errors in x, {rows} rows, emcee"
    if importlib.util.find_spec("emcee") is None:
        skip(name, "emcee is not installed")
        return
    import emcee

    rng = np.random.default_rng(0)
    true, sx = rng.normal(size=rows), rng.uniform(0.2, 0.5, rows)
    x, y = rng.normal(true, sx), rng.normal(1 + 2 * true, 0.7)

    def log_density(point: np.ndarray) -> float:
        intercept, slope, mean, spread, scatter = point
        if min(spread, scatter) <= 0:
            return -np.inf
        of_x = spread**2 + sx**2
        of_y = scatter**2 + (slope * spread * sx) ** 2 / of_x
        errors = y - intercept - slope * (mean + spread**2 / of_x * (x - mean))
        return -np.sum(np.log(of_x * of_y) + (x - mean) ** 2 / of_x + errors**2 / of_y) / 2

    def peer() -> object:
        start = [1, 2, 0, 1, 0.7] + 0.01 * rng.normal(size=(32, 5))
        return emcee.EnsembleSampler(32, 5, log_density).run_mcmc(start, 2200)

    ours = job("y ~ x", pd.DataFrame({"x": x, "y": y, "sx": sx}), x_sigma={"x": "sx"})
    yield faster(name, *best_times(ours, peer, runs=2), by=50)


def large() -> Iterator[Row]:
    million, long = table(1_000_000), table(100_000)
    for name, data, formula, noise in [
        ("Spread on 5 levels", million, "by_site ~ x + z", bl.Spread("C(site)")),
        ("Spread on log(x)", million, "by_x ~ x + z", bl.Spread("log(x)")),
        ("AR1, even", million, "serial ~ x + z", bl.AR1("row")),
        (
            "AR1, gaps, shuffled",
            million.sample(frac=1, random_state=0),
            "serial ~ x + z",
            bl.AR1("day"),
        ),
        ("AR1, uneven", million, "serial ~ x + z", bl.AR1("t")),
        ("HC2", million, "serial ~ x + z", "robust"),
        (
            "Robust beside 100,000 absorbed firms",
            million,
            "serial ~ x + C(firm)",
            bl.Robust("firm"),
        ),
        ("trend", long, "walk ~ z + trend(row)", "normal"),
        ("trend, uneven", long, "walk ~ z + trend(t)", "normal"),
        ("trend where there is none", long, "by_site ~ x + trend(row)", "normal"),
    ]:
        (seconds,) = best_times(job(formula, data, noise=noise), runs=1)
        yield Row(
            f"{name}, {len(data):,} rows (ours / limit)", seconds, 3, seconds / 3, Target(high=1)
        )


def run() -> Iterator[Row]:
    for rows in (100, 1000, 100_000):
        yield from against_gls(rows)
    for rows in (5000, 1_000_000):
        yield from clustered(rows)
    yield from carbon_dioxide()
    yield from errors_in_x()
    yield from large()
