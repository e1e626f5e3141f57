"""How often 95% intervals hold the truth, for each kind of term, prior, noise and question."""

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

import bayeslin as bl
from benchmarks.coverage import derived, noise_models, shapes
from benchmarks.coverage.cells import Held, Rng, cell, halves, holds, row_holds
from benchmarks.coverage.notes import markov
from benchmarks.harness import Row, Target


def uniform(rng: Rng, size: int) -> np.ndarray:
    return rng.uniform(0, 1, size)


def years(rng: Rng, size: int) -> np.ndarray:
    return rng.uniform(1990, 2020, size)


def skewed(rng: Rng, size: int) -> np.ndarray:
    return rng.lognormal(0, 1.5, size)


def one_far_out(rng: Rng, size: int) -> np.ndarray:
    return np.append(rng.uniform(0, 1.6, size - 1), 1e5)


def line(rng: Rng, rows: int, draw_x: Any = uniform, slope: float = 3, **options: Any) -> Held:
    x = draw_x(rng, rows + 5)
    data, new = halves({"x": x, "y": 2 + slope * x + rng.normal(0, 0.5, len(x))}, rows)
    fit, (a, b) = bl.fit("y ~ x", data, **options), np.sort(x[:2])
    held = {
        "slope": holds(fit.derivative({"x": x[:1]}, "x"), slope),
        "curve": holds(fit.curve(new), 2 + slope * new["x"]),
        "reading": holds(fit.predict(new), new["y"]),
        "area": holds(fit.integral("x", a, b), (b - a) * (2 + slope * (a + b) / 2)),
    }
    return held if "sigma" in options else held | {"noise": holds(fit.noise_sd, 0.5)}


def curve(rng: Rng, term: str, truth: Any, rows: int, sd: float, draw_x: Any = uniform) -> Held:
    """On average over x."""
    x = draw_x(rng, rows)
    fit = bl.fit(f"y ~ {term}", {"x": x, "y": truth(x) + rng.normal(0, sd, rows)})
    x = x[:200]
    return {
        "curve": holds(fit.curve({"x": x}), truth(x)),
        "reading": holds(fit.predict({"x": x}), truth(x) + rng.normal(0, sd, len(x))),
    }


def surface(rng: Rng, term: str, truth: Any, rows: int, draw_z: Any = uniform) -> Held:
    """On average over the rows. The truth is a function of x, z and the level, 0 or 1, of g."""
    x, z, level = uniform(rng, rows), draw_z(rng, rows), rng.integers(2, size=rows)
    mean = truth(x, z, level)
    data = {"x": x, "z": z, "g": np.array(["p", "q"])[level], "y": rng.normal(mean, 0.3)}
    fit, new = bl.fit(f"y ~ {term}", data), halves(data, 100)[0]
    return {
        "curve": holds(fit.curve(new), mean[:100]),
        "reading": holds(fit.predict(new), rng.normal(mean[:100], 0.3)),
    }


def average(rng: Rng, *arguments: Any) -> Held:
    """A model average is judged on its predictions."""
    return {"reading": curve(rng, *arguments)["reading"]}


def effects(rng: Rng, formula: str) -> Held:
    year, treat = years(rng, 60), np.arange(60) % 2
    site = np.array(list("pqr"))[np.arange(60) % 3]
    y = 0.1 * year + 2 * treat + 1.5 * (site == "q") + rng.normal(size=60)
    fit = bl.fit(formula, {"year": year, "treat": treat, "site": site, "y": y})
    truths = {"year": 0.1, "treat": 2, "site[q]": 1.5}
    return {name: row_holds(fit, "effects", name, truth) for name, truth in truths.items()}


def regression(rng: Rng, rows: int, slopes: Any, formula: str = "y ~ X", **options: Any) -> Held:
    matrix = rng.normal(size=(rows + 50, len(slopes)))
    data, new = halves({"X": matrix, "y": matrix @ slopes + rng.normal(size=rows + 50)}, rows)
    return {"reading": holds(bl.fit(formula, data, **options).predict(new), new["y"])}


def masked(rng: Rng, huge: float, rest: str = "") -> tuple[str, dict[str, Any]]:
    """A small effect of b beside a huge one of a, which is also offered in rounded °F."""
    a, b, z = rng.normal(size=(3, 60))
    g = np.arange(60) % 6
    y = huge * a + 0.5 * b + rng.normal(size=60)
    y += rng.normal(size=6)[g] * ("|" in rest) + np.sin(2 * z) * ("smooth" in rest)
    data = {"a": a, "b": b, "z": z, "g": g, "f": np.round(1.8 * a + 32, 3), "y": y}
    return f"y ~ maybe(a, b{', f' if rest == 'f' else ''}){'' if rest == 'f' else rest}", data


def small_beside_huge(rng: Rng, huge: float, rest: str = "") -> Held:
    formula, data = masked(rng, huge, rest)
    new = {name: column[:20] for name, column in data.items()}
    fit = bl.fit(formula, data)
    held = {"the small effect": holds(fit.contrast({"b": 1}), 0.5)}
    if rest:
        return held
    return held | {
        "reading": holds(fit.predict(new), huge * new["a"] + 0.5 * new["b"] + rng.normal(size=20))
    }


def groups(rng: Rng, count: int, size: int, sd: float, slope_sd: float = 0) -> Held:
    g, x = np.repeat(np.arange(count + 1), size), rng.normal(size=(count + 1) * size)
    mean = 5 + rng.normal(0, sd, count + 1)[g] + (2 + rng.normal(0, slope_sd, count + 1)[g]) * x
    data, new = halves({"g": g, "x": x, "mean": mean, "y": rng.normal(mean)}, count * size)
    fit = bl.fit(f"y ~ x + (1{' + x' if slope_sd else ''} || g)", data)
    return {
        "mean": holds(fit.contrast({"Intercept": 1}), 5),
        "slope": holds(fit.contrast({"x": 1}), 2),
        "their sd": row_holds(fit, "scales", "1|g", sd),
        "a group's curve": holds(fit.curve(data), data["mean"]),
        "a new group's reading": holds(fit.predict(new), new["y"]),
    }


def slopes(rng: Rng, count: int, correlation: float, origin: float = 0.0) -> Held:
    """Intercepts and slopes that are correlated at the first reading, which is at the `origin`."""
    g, t = np.divmod(np.arange((count + 1) * 8), 8)
    first, other = rng.normal(size=(2, count + 1))
    slope = 2 + 0.4 * (correlation * first + np.sqrt(1 - correlation**2) * other)
    mean = 5 + 1.5 * first[g] + slope[g] * t
    table = {"g": g, "x": origin + t, "mean": mean, "y": rng.normal(mean)}
    data, new = halves(table, count * 8)
    fit = bl.fit("y ~ x + (x | g)", data)
    return {
        "slope": holds(fit.contrast({"x": 1}), 2),
        "the slopes' sd": row_holds(fit, "scales", "x|g", 0.4),
        "the population's curve": holds(fit.curve({"x": new["x"]}), 5 + 2 * t[:8]),
        "a group's curve": holds(fit.curve(data), data["mean"]),
        "a new group's reading": holds(fit.predict(new), new["y"]),
    } | (
        {}
        if origin
        else {"their correlation": row_holds(fit, "scales", "cor(1, x|g)", correlation)}
    )


def growth(rng: Rng, count: int) -> Held:
    """Cubic curves, of whose effects the intercept is far the largest and the last is tiny."""
    g, t = np.arange(9 * count) // 9, np.tile(np.linspace(-1, 1, 9), count)
    powers, means, sds = np.vander(t, 4, True), [150, 6, 1, 0.4], [8, 1.7, 0.8, 0.1]
    effects = rng.normal(size=(count, 4)) * 0.8 + rng.normal(size=(count, 1)) * 0.6
    mean = np.sum(powers * (means + sds * effects)[g], axis=1)
    fit = bl.fit("y ~ poly(t, 3) + (poly(t, 3) | g)", {"g": g, "t": t, "y": rng.normal(mean, 0.5)})
    return {
        "intercept": holds(fit.contrast({"Intercept": 1}), 150),
        "slope": holds(fit.contrast({"t": 1}), 6),
        "the intercepts' sd": row_holds(fit, "scales", "1|g", 8),
    }


def two_groupings(rng: Rng, terms: str, first: int, second: int) -> Held:
    a, b = np.divmod(np.arange(2 * first * second) // 2, second)
    cells = b if "+" in terms else a * second + b
    mean = 5 + rng.normal(0, 1.5, first)[a] + rng.normal(0, 1, cells.max() + 1)[cells]
    fit = bl.fit(f"y ~ {terms}", data := {"a": a, "b": b, "y": rng.normal(mean)})
    return {
        "mean": holds(fit.contrast({"Intercept": 1}), 5),
        "the first's sd": row_holds(fit, "scales", "1|a", 1.5),
        "a cell": holds(fit.curve(data), mean),
    }


def panel(rng: Rng, count: int) -> Held:
    firm, level = np.arange(3 * count) // 3, rng.lognormal(0, 1, count)
    x = level[firm] + rng.normal(size=3 * count)
    data = {"firm": firm, "x": x, "y": rng.normal(mean := 2 * level[firm] + 0.5 * x)}
    fit = bl.fit("y ~ x + C(firm)", data)
    return {"slope": holds(fit.contrast({"x": 1}), 0.5), "a curve": holds(fit.curve(data), mean)}


def studies(rng: Rng, count: int, formula: str, **options: Any) -> Held:
    """Studies that differ by an sd of 1. One has an error bar 100 times as small as the others."""
    bars = rng.uniform(0.2, 0.6, count) / np.where(np.arange(count), 1, 100)
    data = {"g": np.arange(count), "bars": bars, "y": rng.normal(3, np.hypot(bars, 1))}
    fit = bl.fit(formula, data, sigma="bars", **options)
    return {
        "mean": holds(fit.contrast({"Intercept": 1}), 3),
        "their sd": row_holds(fit, "scales", fit.table("scales")["name"][0], 1),
    }


def noisy(rng: Rng, noise: str, rows: int, bars: bool = False) -> Held:
    x = np.linspace(1990, 2020, rows + 1)
    sds = rng.lognormal(-1, 0.7, rows + 1) if bars else np.full(rows + 1, 0.4)
    standard = rng.standard_t(4, rows + 1) if noise == "student" else rng.normal(size=rows + 1)
    errors = sds * (markov(rng, rows + 1, 0.5) if noise == "ar1" else standard)
    errors += rng.normal(0, 0.6, rows + 1) * (noise == "scatter")
    data, new = halves({"x": x, "bars": sds, "y": 0.1 * x + errors}, rows)
    fit = bl.fit("y ~ x", data, noise=noise, sigma="bars" if bars else None)
    return {
        "slope": holds(fit.contrast({"x": 1}), 0.1),
        "reading": holds(fit.predict(new), new["y"]),
    }


def correlated(rng: Rng) -> Held:
    x, sds = uniform(rng, 20), rng.lognormal(0, 0.7, 20)
    covariance = 0.7 ** np.abs(np.subtract.outer(*[np.arange(20)] * 2)) * np.outer(sds, sds)
    fit = bl.fit("y ~ x", {"x": x, "y": x + sds * markov(rng, 20, 0.7)}, sigma=covariance)
    return {"slope": holds(fit.contrast({"x": 1}), 1)}


def weighted(rng: Rng) -> Held:
    """Noise of 5%, over three decades."""
    x = np.append(np.geomspace(1, 1000, 20), 10 ** rng.uniform(0, 3, 5))
    data, new = halves({"x": x, "w": x**-2.0, "y": x * rng.normal(1, 0.05, 25)}, 20)
    fit = bl.fit("y ~ x", data, weights="w")
    return {"slope": holds(fit.contrast({"x": 1}), 1), "reading": holds(fit.predict(new), new["y"])}


def drifting(rng: Rng) -> Held:
    """Five slopes that wander at about the rate which a discount of 0.9 stands for."""
    matrix = rng.normal(size=(101, 5))
    slopes = np.cumsum(rng.normal(0, 0.05, (101, 5)), axis=0)
    data, new = halves({"X": matrix, "y": rng.normal(np.sum(matrix * slopes, axis=1))}, 100)
    fit = bl.fit("y ~ X", data, prior=bl.Flat(), discount=0.9)
    return {"reading": holds(fit.predict(new), new["y"])}


def calibration(rng: Rng, x: float, term: str = "x", bend: float = 0, rows: int = 10) -> Held:
    every = np.append(np.linspace(0, 20, rows), x)
    data, new = halves({"x": every, "y": rng.normal(1 + every - bend * every**2, 0.3)}, rows)
    return {"invert": holds(bl.fit(f"y ~ {term}", data).invert(new["y"]), x)}


def logged(rng: Rng) -> Held:
    x = np.append(np.linspace(0, 4, 12), rng.uniform(0, 4, 3))
    data, new = halves({"x": x, "y": np.exp(rng.normal(1 + x / 2, 0.4))}, 12)
    fit = bl.fit("log(y) ~ x", data)
    return {
        "median": holds(fit.curve(new, scale="response"), np.exp(1 + new["x"] / 2)),
        "reading": holds(fit.predict(new, scale="response"), new["y"]),
        "invert": holds(fit.invert(new["y"], scale="response"), new["x"]),
        "area": holds(fit.integral("x", 0, 4, scale="response"), 2 * (np.exp(3) - np.e)),
    }


def peaks(rng: Rng, count: int, heights: np.ndarray) -> dict[str, np.ndarray]:
    """Overlapping Gaussian peaks, in ten rows for each."""
    x = np.linspace(0, count, 10 * count)
    shapes = np.exp(-((x[:, None] - np.arange(count) - 0.5) ** 2) / 2)
    return {"X": shapes, "y": rng.normal(shapes @ heights, 0.05)}


def bounded(rng: Rng, count: int) -> Held:
    heights = rng.uniform(0.05, 1, count)
    limits = {f"X[{j}]": (0, None) for j in range(count)}
    fit = bl.fit("y ~ 0 + X", peaks(rng, count, heights), bounds=limits)
    return {"heights": holds(fit.contrast([{name: 1} for name in limits]), heights)}


def cubic(x: np.ndarray) -> np.ndarray:
    return np.polyval([24, -34, 12, 0.5], x)


def cycle(x: np.ndarray) -> np.ndarray:
    return np.sin(2 * np.pi * x)


def two_curves(x: np.ndarray, z: np.ndarray, level: np.ndarray) -> np.ndarray:
    return np.where(level, 5 + cycle(2 * x), cubic(x))


def hill(x: np.ndarray, z: np.ndarray, level: np.ndarray) -> np.ndarray:
    return 2 * np.exp(-((x - 0.4) ** 2 + (z - 0.6) ** 2) / 0.1)


def rush_hours(x: np.ndarray) -> np.ndarray:
    return np.exp(2 * np.cos(2 * np.pi * x)) / 3 + cycle(2 * x) / 2


SPARSE, DENSE = np.r_[2, -1.5, 1, 1, np.zeros(96)], np.resize([0.4, -0.2, 0.1, -0.3], 20)
# With three groups, the data cannot rule out a wide spread, however narrow the true one is.
UNBOUNDED_SPREAD = ("mean", "a new group's reading")
CELLS = {
    "a line, 4 rows": cell(line, 4),
    "a line, in years": cell(line, 10, years),
    "a line, skewed x, a huge slope": cell(line, 30, skewed, 1e6),
    "a line, known sigma": cell(line, 3, sigma=0.5),
    "a cubic, 8 rows": cell(curve, "poly(x, 3)", cubic, 8, 0.3),
    "an expression": cell(curve, "log(x)", np.log, 8, 0.3, skewed),
    "a spline": cell(curve, "spline(x, 6)", cubic, 25, 0.3),
    "harmonics": cell(curve, "fourier(x, 1, 2)", cycle, 12, 0.3),
    "bumps": cell(curve, "rbf(x, 7)", cycle, 30, 0.3),
    "sigmoids": cell(curve, "sigmoid(x, 7)", cycle, 30, 0.3),
    "wavelets": cell(curve, "wavelet(x, 2, range=(0, 1))", lambda x: np.floor(4 * x) ** 2, 40, 0.3),
    "a smooth, 20 rows": cell(curve, "smooth(x)", cycle, 20, 0.3),
    "a smooth, 300 rows": cell(curve, "smooth(x)", cycle, 300, 0.3, trials=200),
    "a smooth, 20 cycles": cell(curve, "smooth(x)", lambda x: cycle(20 * x), 5000, 0.3, trials=40),
    "a smooth, log x on skewed x": cell(curve, "smooth(x)", np.log, 1000, 0.3, skewed, trials=200),
    "a smooth, one x far out": cell(curve, "smooth(x)", cycle, 200, 0.2, one_far_out, trials=200),
    "a smooth, a huge slope": cell(
        curve, "smooth(x)", lambda x: 1e6 * x + cycle(x / 30), 60, 0.3, years, trials=200
    ),
    "a smooth by level": cell(surface, "smooth(x, by=g)", two_curves, 120, trials=200),
    "a smooth by level, one straight": cell(
        surface, "smooth(x, by=g)", lambda x, z, g: x + g * cycle(2 * x), 120, trials=200
    ),
    "a smooth times levels": cell(surface, "smooth(x):g", two_curves, 120, trials=200),
    "a smooth and its levels' departures": cell(
        surface, "smooth(x)*g", two_curves, 120, trials=200
    ),
    "a varying coefficient": cell(
        surface, "smooth(x, by=z)", lambda x, z, g: z * cycle(x), 100, skewed, trials=200
    ),
    "a smooth and a varying trend in years": cell(
        surface,
        "smooth(x)*z",
        lambda x, z, g: cubic(x) + (z - 2000) / 10 * cycle(x),
        150,
        years,
        trials=200,
    ),
    "a surface, 60 rows": cell(surface, "smooth(x, z)", hill, 60, trials=100),
    "a surface, 1,000 rows": cell(surface, "smooth(x, z)", hill, 1000, trials=100),
    "a surface, rough along x": cell(
        surface, "smooth(x, z)", lambda x, z, g: cycle(2 * x) * (1 + z**2), 400, trials=60
    ),
    "a surface, skewed z": cell(
        surface, "smooth(x, z)", lambda x, z, g: cycle(x) * np.log1p(z), 300, skewed, trials=60
    ),
    "a cycle, 30 rows": cell(curve, "smooth(x, period=1)", rush_hours, 30, 0.3),
    "a cycle, 1,000 rows": cell(curve, "smooth(x, period=1)", rush_hours, 1000, 0.3, years),
    "degrees 0 to 7, 10 rows": cell(average, "poly(x, 0:7)", cubic, 10, 0.3),
    "degrees 0 to 7, a huge slope": cell(
        average, "poly(x, 0:7)", lambda x: 1e4 * x + 16 * x**2, 12, 1
    ),
    "effects of one formula": cell(effects, "y ~ poly(year, 2) * treat + site"),
    "effects beside a smooth": cell(effects, "y ~ smooth(year) + treat + site", trials=200),
    "effects over degrees": cell(effects, "y ~ poly(year, 1:3) + treat + site"),
    "effects over subsets": cell(effects, "y ~ site + maybe(treat * year)"),
    "8 sds beside 0.5": cell(small_beside_huge, 8),
    "1,000 sds beside 0.5": cell(small_beside_huge, 1000),
    "the same, in groups": cell(small_beside_huge, 1000, " + (1 | g)", trials=200),
    "the same, with a smooth": cell(small_beside_huge, 1000, " + smooth(z)", trials=200),
    "the same, in two units": cell(small_beside_huge, 1000, "f"),
    "10 optional terms": cell(regression, 25, SPARSE[:10], "y ~ maybe(X)", trials=100),
    "Flat": cell(line, 6, prior=bl.Flat()),
    "Normal": cell(line, 10, prior=bl.Normal(sd=10)),
    "ZellnerSiow": cell(line, 20, prior=bl.ZellnerSiow()),
    "HyperG": cell(regression, 40, DENSE, prior=bl.HyperG(), trials=100),
    "Zellner": cell(regression, 100, DENSE, prior=bl.Zellner(100), trials=100),
    "Ridge, a huge slope": cell(line, 10, years, 1e4, prior=bl.Ridge()),
    "Ridge, 25 × 20": cell(regression, 25, DENSE, prior=bl.Ridge(), trials=200),
    "ARD, 40 × 100": cell(regression, 40, SPARSE, prior=bl.ARD(), trials=16),
    "one bound": cell(line, 8, slope=1.5, bounds={"x": (0, None)}, trials=200),
    "30 bounds": cell(bounded, 30, trials=30),
    "3 groups, 1,000 sds apart": cell(groups, 3, 5, 1000),
    "3 groups, 1 sd apart": cell(groups, 3, 5, 1, no_ceiling=UNBOUNDED_SPREAD),
    "8 groups": cell(groups, 8, 4, 1),
    "30 pairs": cell(groups, 30, 2, 1, trials=200),
    "10 groups with slopes": cell(groups, 10, 6, 1, 0.7, trials=100),
    # Five pairs leave most of a correlation's range open, and 0.9 is always within that.
    "5 groups, slopes correlated by 0.9": cell(
        slopes, 5, 0.9, trials=200, no_ceiling=("their correlation",)
    ),
    "5 groups, uncorrelated at the year 2000": cell(slopes, 5, 0, 2000, trials=200),
    "8 groups, slopes correlated by -0.9": cell(slopes, 8, -0.9, trials=200),
    "20 groups, slopes correlated by 0.9": cell(slopes, 20, 0.9, trials=200),
    "400 groups, slopes correlated by -0.9": cell(slopes, 400, -0.9, trials=200),
    "10 growth curves": cell(growth, 10, trials=300),
    "nested groups": cell(two_groupings, "(1 | a/b)", 6, 3, trials=200),
    "crossed groups": cell(two_groupings, "(1 | a) + (1 | b)", 8, 6, trials=200),
    "300 levels absorbed": cell(panel, 300),
    "8 studies as groups": cell(studies, 8, "y ~ 1 + (1 | g)"),
    "8 studies with scatter": cell(studies, 8, "y ~ 1", noise="scatter"),
    "unequal error bars": cell(noisy, "normal", 6, True),
    "a covariance": cell(correlated),
    "weights of 1/x²": cell(weighted),
    "Student, 15 rows": cell(noisy, "student", 15),
    "Student, error bars": cell(noisy, "student", 30, True),
    "ar1": cell(noisy, "ar1", 60),
    "ar1, error bars": cell(noisy, "ar1", 60, True),
    "scatter, 10 rows": cell(noisy, "scatter", 10, True),
    # A discount forgets rows that still hold information, and so errs on the wide side.
    "a discount": cell(drifting, no_ceiling=("reading",)),
    "a blank": cell(calibration, 0),
    "the top standard": cell(calibration, 20),
    "just past it": cell(calibration, 21),
    "5 standards": cell(calibration, 7, rows=5),
    "over degrees": cell(calibration, 20, "poly(x, 1:3)", 0.01, 16),
    # The interval is open, so it holds any x that far out.
    "five ranges out": cell(calibration, 100, trials=100, no_ceiling=("invert",)),
    "on the scale of y under log(y)": cell(logged, trials=200),
    **noise_models.CELLS,
    **shapes.CELLS,
    **derived.CELLS,
}


def coverage(name: str, trials: int) -> dict[str, tuple[float, float]]:
    """Each question's coverage, and its standard error."""
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    each = [CELLS[name].simulate(rng) for _ in range(trials)]
    shares = {question: np.array([held[question] for held in each]) for question in each[0]}
    return {q: (own.mean(), own.std(ddof=1) / np.sqrt(trials)) for q, own in shares.items()}


def rows_of(name: str) -> Iterator[Row]:
    for question, (found, error) in coverage(name, CELLS[name].trials).items():
        high = 1 if question in CELLS[name].no_ceiling else 0.98 + 2 * error
        target = Target((0.92 - 2 * error) / 0.95, high / 0.95)
        yield Row(f"{name}: {question}", found, 0.95, found / 0.95, target, "")


def run() -> Iterator[Row]:
    for name in CELLS:
        yield from rows_of(name)
    for rows in (20, 60):
        ratio = noise_models.widening(rows)
        yield Row(f"auto, on {rows} clean rows: width", ratio, 1, ratio, Target(high=1.1), "")
    for term in "peak", "sinusoid", "step":
        share = shapes.found_in_noise(term)
        yield Row(f"a {term} in pure noise", share, 0.05, share / 0.05, Target(high=1), "")
    for name in derived.SEARCHES:
        ours, even = derived.readings_by_design(name, 200)
        yield Row(f"readings to find {name}", ours, even, ours / even, Target(high=1), "")
    share = shapes.peaks_counted()
    yield Row("1 to 5 peaks counted rightly", share, 0.9, share / 0.9, Target(low=1), "")
