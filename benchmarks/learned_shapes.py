"""Curves with a learned shape, beside dynesty, lmfit with emcee, Astropy and SciPy."""

import importlib.util
import logging
from collections.abc import Callable, Iterator

import numpy as np
from scipy.optimize import curve_fit

import bayeslin as bl
from benchmarks.harness import Row, Target, best_times, faster, within
from benchmarks.subsets import skip

RNG = np.random.default_rng(0)
X = np.linspace(0, 10, 50)
Y = RNG.normal(5 * np.exp(-0.3 * X), 0.2)


def job(formula: str, x: np.ndarray, y: np.ndarray) -> Callable[[], object]:
    return lambda: bl.fit(formula, {"x": x, "y": y}).coefficients


def nested() -> object:
    """With 300 live points, which are worth about the 1,600 draws that our accuracy is."""
    import dynesty

    def log_likelihood(point: np.ndarray) -> float:
        size, rate, sd = point
        return -np.sum((Y - size * np.exp(-rate * X)) ** 2) / (2 * sd**2) - 50 * np.log(sd)

    def from_shares(shares: np.ndarray) -> np.ndarray:
        return np.array([20 * shares[0], 3 * shares[1], 0.01 * 1000 ** shares[2]])

    sampler = dynesty.NestedSampler(log_likelihood, from_shares, 3, 300, rstate=RNG)
    return sampler.run_nested(print_progress=False)


def walkers() -> object:
    """From the optimum, for about as many independent draws."""
    import lmfit

    logging.getLogger("emcee").setLevel(logging.ERROR)
    start = lmfit.create_params(a=5, k=0.3, __lnsigma={"value": -1.6, "min": -7, "max": 3})
    options = {"nwalkers": 32, "steps": 2000, "burn": 200, "progress": False, "is_weighted": False}
    return lmfit.minimize(lambda p: Y - p["a"] * np.exp(-p["k"] * X), start, "emcee", **options)


def run() -> Iterator[Row]:
    x = np.linspace(0, 100, 2000)
    centres, sds = np.array([20, 26, 50, 70, 78]), np.array([2, 3, 1, 5, 2])
    spectrum = RNG.normal(np.exp(-(((x[:, None] - centres) / sds) ** 2) / 2) @ [3, 2, 5, 1, 2], 0.2)
    rate = job("y = a*exp(-k*x)", X, Y)
    for name, ours, limit in [
        ("one rate, 50 rows", rate, 0.01),
        ("five peaks, 2,000 rows", job("y ~ peak(x, 5)", x, spectrum), 3.0),
    ]:
        (seconds,) = best_times(ours)
        yield Row(f"{name} (ours / limit)", seconds, limit, seconds / limit, Target(high=1))
    times = best_times(rate, lambda: curve_fit(lambda x, a, k: a * np.exp(-k * x), X, Y, [5, 0.3]))
    yield faster("one rate, curve_fit from the truth", *times, by=0)
    for package, peer, by in ("dynesty", nested, 100), ("lmfit", walkers, 20):
        if importlib.util.find_spec(package) is None:
            skip(f"one rate, {package}", "it is not installed")
        else:
            yield faster(f"one rate, {package}", *best_times(rate, peer, runs=2), by=by)
    if importlib.util.find_spec("astropy") is None:
        skip("a period", "Astropy is not installed")
        return
    from astropy.timeseries import LombScargle

    t = np.sort(RNG.uniform(0, 1000, 10_000))
    star, highest = RNG.normal(np.sin(t * 2.7), 1), 0.5 / np.median(np.diff(t))
    times = best_times(
        job("y ~ sinusoid(x)", t, star),
        lambda: LombScargle(t, star).autopower(maximum_frequency=highest),
    )
    yield within("a period, 10,000 uneven times, Lomb-Scargle", *times, factor=3)
