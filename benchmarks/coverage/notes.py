"""How often a sound fit draws a note on its residuals, and a fault draws the right one."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import bayeslin as bl
from benchmarks.harness import Row, share

SIMULATIONS = 400
ON_RESIDUALS = {
    *("outliers", "autocorrelation", "error-bars", "spread", "curvature"),
    *("season", "interaction", "groups", "transform", "response", "few-groups"),
}

Rng = np.random.Generator
Case = tuple[str, dict[str, Any], dict[str, Any]]


def line(rng: Rng, rows: int, errors: Any = None, **options: Any) -> Case:
    x = np.linspace(-1, 3, rows)
    errors = rng.normal(size=rows) if errors is None else errors
    return "y ~ x", {"x": x, "y": 2 * x + errors}, options


def markov(rng: Rng, rows: int, rho: float) -> np.ndarray:
    lags = np.abs(np.subtract.outer(np.arange(rows), np.arange(rows)))
    return np.linalg.cholesky(rho**lags) @ rng.normal(size=rows)


def grouped(rng: Rng, count: int, size: int, sd: float = 1.5, term: str = "(1 | g)") -> Case:
    g, x = np.repeat(np.arange(count), size), rng.normal(size=count * size)
    y = x + rng.normal(0, sd, count)[g] + rng.normal(size=len(g))
    return f"y ~ x + {term}", {"g": g, "x": x, "y": y}, {}


def split_plot(rng: Rng) -> Case:
    """Six blocks of three plots of four, as in Yates's oats."""
    plot, dose = np.divmod(np.arange(72), 4)
    y = 15 * dose + rng.normal(0, 15, 6)[plot // 3] + rng.normal(0, 11, 18)[plot]
    data = {"block": plot // 3, "plot": plot, "dose": dose, "y": y + rng.normal(0, 13, 72)}
    return "y ~ dose + (1 | block) + (1 | plot)", data, {}


def wavy(rng: Rng, rows: int) -> Case:
    x = np.sort(rng.uniform(0, 10, rows))
    return "y ~ smooth(x)", {"x": x, "y": 4 * np.sin(x) + rng.normal(size=rows)}, {}


def on_a_baseline(rng: Rng, term: str, growth: float = 0) -> Case:
    """A peak or a step, beside which the curve is flat to the last digit."""
    x = np.sort(rng.uniform(0, 100, 120))
    rise = 3 * (np.exp(-((x - 30) ** 2) / 18) if term == "peak" else x > 40)
    return f"y ~ {term}(x)", {"x": x, "y": rng.normal(rise, 0.3 + growth * rise)}, {}


def several(rng: Rng, rows: int) -> Case:
    data = {
        "a": rng.lognormal(size=rows),
        "b": rng.normal(size=rows) + 50,
        "t": rng.integers(2, size=rows),
    }
    data["site"] = rng.choice(list("pqr"), rows)
    y = 100 + data["a"] - data["b"] + data["t"] + rng.normal(size=rows)
    return "y ~ a + b + t + site", data | {"y": y}, {}


def with_bars(rng: Rng, rows: int, scatter: float = 0, **options: Any) -> Case:
    bars = rng.lognormal(0, 0.7, rows)
    return line(rng, rows, rng.normal(0, np.hypot(bars, scatter)), sigma=bars, **options)


def frequencies(rng: Rng) -> Case:
    x = rng.normal(0, 2, 1000).round()
    pairs, counts = np.unique([x, rng.normal(0.6 * x, 2).round()], axis=1, return_counts=True)
    return "y ~ x", {"x": pairs[0], "y": pairs[1]}, {"counts": counts}


def moved(case: Case, rows: Any, by: Any) -> Case:
    case[1]["y"][rows] += by
    return case


SOUND: dict[str, Callable[[Rng], Case]] = {
    **{f"a line, n = {n}": lambda rng, n=n: line(rng, n) for n in (10, 30, 100, 1000, 20_000)},
    "error bars, n = 10": lambda rng: with_bars(rng, 10),
    "error bars, n = 100": lambda rng: with_bars(rng, 100),
    "four predictors": lambda rng: several(rng, 80),
    "a table of frequencies": frequencies,
    "20 groups of 3": lambda rng: grouped(rng, 20, 3),
    "500 groups of 2": lambda rng: grouped(rng, 500, 2),
    "30 fixed pairs": lambda rng: grouped(rng, 30, 2, term="C(g)"),
    "a split plot": split_plot,
    "a smooth, n = 40": lambda rng: wavy(rng, 40),
    "a smooth, n = 300": lambda rng: wavy(rng, 300),
    "a peak on a flat baseline": lambda rng: on_a_baseline(rng, "peak"),
    "a step": lambda rng: on_a_baseline(rng, "step"),
    "ar1": lambda rng: line(rng, 60, markov(rng, 60, 0.7), noise="ar1"),
    "scatter": lambda rng: with_bars(rng, 60, 1.5, noise="scatter"),
    "Student": lambda rng: line(rng, 60, rng.standard_t(4, 60), noise="student"),
}


def parabola(rng: Rng, **options: Any) -> Case:
    x = rng.uniform(0, 4, 40)
    return "y ~ x", {"x": x, "y": x**2 + rng.normal(size=40)}, options


def arms(rng: Rng) -> Case:
    treated = rng.permutation(np.arange(1000) < 100) * 1
    return "y ~ treated", {"treated": treated, "y": 20 + rng.normal(0.3 * treated, 1 + treated)}, {}


def replicates(rng: Rng) -> Case:
    x = np.repeat(np.arange(8), 4)
    return "y ~ x", {"x": x, "y": 5 * x + rng.normal(0, 2, 8)[x] + rng.normal(0, 0.5, 32)}, {}


def fan(rng: Rng, left: str = "y", offset: float = 0, **options: Any) -> Case:
    x = rng.uniform(1, 20, 100)
    y = offset + 0.3 * x + rng.normal(0, 0.1 * x)
    return f"{left} ~ x", {"x": x, "y": y if left == "y" else np.exp(y)}, options


def growth(rng: Rng) -> Case:
    x = rng.uniform(0, 3, 100)
    return "y ~ x", {"x": x, "y": np.exp(0.6 * x + rng.normal(0, 0.5, 100))}, {}


def panel(rng: Rng) -> Case:
    firm, year = np.divmod(np.arange(150), 10)
    y = 0.3 * year + rng.normal(0, 2, 15)[firm] + rng.normal(size=150)
    return "y ~ year", {"year": 2000 + year, "y": y}, {}


def seasons(rng: Rng) -> Case:
    t = 2000 + np.arange(96) / 12
    return "y ~ t", {"t": t, "y": 2 * np.sin(2 * np.pi * t) + markov(rng, 96, 0.3)}, {}


def slopes(rng: Rng) -> Case:
    formula, data, _ = several(rng, 80)
    return moved((formula, data, {}), slice(None), 1.5 * (data["b"] - 50) * data["t"])


def discrete(rng: Rng, draw: Callable[[np.ndarray], np.ndarray]) -> Case:
    x = rng.uniform(0, 1, 100)
    return "y ~ x", {"x": x, "y": draw(x)}, {}


def marginal(rng: Rng) -> Case:
    """A curvature just large enough to win, which a wider prior gives up."""
    _, data, _ = line(rng, 40)
    bend = np.linalg.qr(np.vander(data["x"], 3, increasing=True))[0][:, 2]
    data["y"] += bend * (rng.uniform(2.8, 3.0) - bend @ data["y"])
    return "y ~ poly(x, 1:2)", data, {"sigma": 1, "prior": bl.Normal(sd=5)}


# Each fault has the kind of the one note that it should draw, and some words of the remedy.
FAULTS: dict[str, tuple[Callable[[Rng], Case], str, str]] = {
    "a row 8 sd out": (
        lambda rng: moved(line(rng, 30), rng.integers(30), 8),
        "outliers",
        "student",
    ),
    "two such together": (
        lambda rng: moved(line(rng, 30), slice(i := rng.integers(29), i + 2), 8),
        "outliers",
        "",
    ),
    "one among groups": (
        lambda rng: moved(grouped(rng, 20, 3), rng.integers(60), 8),
        "outliers",
        "",
    ),
    "one beside a smooth": (
        lambda rng: moved(wavy(rng, 100), rng.integers(100), 8),
        "outliers",
        "",
    ),
    "5% are 20 too high": (
        lambda rng: moved(line(rng, 1000), rng.random(1000) < 0.05, 20),
        "outliers",
        "the mean",
    ),
    "a line through a parabola": (parabola, "curvature", "(x"),
    "the same, with error bars": (lambda rng: parabola(rng, sigma=1), "curvature", "(x"),
    "a missing cycle": (lambda rng: ("y ~ x", wavy(rng, 100)[1], {}), "curvature", "smooth(x)"),
    "replicates off the line": (replicates, "curvature", "x"),
    "a slope that differs by arm": (slopes, "interaction", "b:t"),
    "eight years of months": (seasons, "season", "fourier(t, 1,"),
    "a panel": (panel, "groups", "(1 | group)"),
    "runs of five": (lambda rng: ("y ~ x", grouped(rng, 30, 5, 2)[1], {}), "groups", "runs of 5"),
    "a series": (lambda rng: line(rng, 100, markov(rng, 100, 0.6)), "autocorrelation", "ar1"),
    "a slow series": (lambda rng: line(rng, 200, markov(rng, 200, 0.9)), "autocorrelation", "ar1"),
    "100 treated with twice the sd of 900": (arms, "spread", "treated is 1"),
    "a fan that goes below zero": (lambda rng: fan(rng, offset=-3), "spread", "noise="),
    "a fan in a logged response": (lambda rng: fan(rng, "log(y)"), "spread", "noise="),
    "a fan with sigma given": (lambda rng: fan(rng, sigma=1), "spread", "sigma="),
    "more noise after a step": (lambda rng: on_a_baseline(rng, "step", 0.2), "spread", "is high"),
    "noise in proportion to growth": (growth, "spread", "log(y)"),
    "error bars too small": (lambda rng: line(rng, 40, sigma=0.5), "error-bars", "scatter"),
    "unequal bars, and scatter": (lambda rng: with_bars(rng, 40, 2), "error-bars", "scatter"),
    "error bars too large": (lambda rng: line(rng, 40, sigma=2), "error-bars", "weights="),
    "a 0/1 response": (
        lambda rng: discrete(rng, lambda x: rng.binomial(1, 0.2 + x / 2)),
        "response",
        "Logistic",
    ),
    "small counts": (
        lambda rng: discrete(rng, lambda x: rng.poisson(1 + 2 * x)),
        "response",
        "Poisson",
    ),
    "larger counts": (
        lambda rng: discrete(rng, lambda x: rng.poisson(5 + 10 * x)),
        "response",
        "Poisson",
    ),
    "too few degrees": (
        lambda rng: ("y ~ poly(x, 0:2)", *parabola(rng)[1:]),
        "top-of-range",
        "Widen",
    ),
    "a marginal winner": (marginal, "prior-dependent", "sensitivity()"),
    "a narrow prior": (
        lambda rng: line(rng, 40, prior=bl.Normal(sd=0.2)),
        "prior-conflict",
        "widen",
    ),
    "one group": (lambda rng: grouped(rng, 1, 30), "few-groups", "one level"),
    "a group for each row": (lambda rng: grouped(rng, 30, 1), "few-groups", "one row"),
}


def notes_of(make: Callable[[Rng], Case], simulations: int, also: str = "") -> list[list[bl.Note]]:
    rng = np.random.default_rng(0)
    fits = (
        bl.fit(f, data, **options) for f, data, options in (make(rng) for _ in range(simulations))
    )
    return [[note for note in fit.notes if note.kind in {*ON_RESIDUALS, also}] for fit in fits]


def false_alarms(name: str, simulations: int) -> tuple[float, float]:
    """The share of fits with any note, and with a note of the commonest kind."""
    kinds = [{note.kind for note in notes} for notes in notes_of(SOUND[name], simulations)]
    commonest = max(sum(kind in each for each in kinds) for kind in ON_RESIDUALS)
    return sum(map(bool, kinds)) / simulations, commonest / simulations


def hits(name: str, simulations: int) -> tuple[float, float]:
    """The share of fits whose first note is the right one, and with any further note."""
    make, kind, words = FAULTS[name]
    each = notes_of(make, simulations, kind)
    right = sum(bool(notes) and notes[0].kind == kind and words in notes[0].text for notes in each)
    return right / simulations, sum(len(notes) > 1 for notes in each) / simulations


def run() -> Iterator[Row]:
    for name in SOUND:
        any_kind, commonest = false_alarms(name, SIMULATIONS)
        yield share(f"any false alarm: {name}", any_kind, 0.05, 0, 0.05, SIMULATIONS)
        yield share("  of the commonest kind", commonest, 0.03, 0, 0.03, SIMULATIONS)
    for name in FAULTS:
        right, further = hits(name, SIMULATIONS)
        yield share(f"the right note first: {name}", right, 1, 0.9, 1, SIMULATIONS)
        yield share("  and a further note", further, 0.05, 0, 0.05, SIMULATIONS)
