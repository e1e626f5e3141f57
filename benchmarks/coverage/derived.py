"""Answers that are made of other answers: roots, maxima, ratios, means and samples."""

import numpy as np

import bayeslin as bl
from benchmarks.coverage.cells import Held, Rng, cell, holds


def standard_addition(rng: Rng, rows: int, sd: float) -> Held:
    x = np.linspace(0, 20, rows)
    fit = bl.fit("y ~ x", {"x": x, "y": rng.normal(0.03 * (x + 7), sd)})
    return {"root": holds(fit.root(), -7), "ratio": holds(fit.derive("Intercept / x"), 7)}


def optimum(rng: Rng, term: str, rows: int) -> Held:
    """A hump in calendar years. For a smooth it is no parabola."""
    x = 2000 + 10 * (np.arange(rows) + rng.random(rows)) / rows
    hump = np.exp(-((x - 2004) ** 2) / 8) if "smooth" in term else 1 - (x - 2004) ** 2 / 25
    found = bl.fit(f"y ~ {term}", {"x": x, "y": rng.normal(hump, 0.1)}).maximum()
    return {"place": holds(found.row("x"), 2004), "height": holds(found.row("y"), 1)}


def surface(rng: Rng) -> Held:
    a, b = np.array(np.meshgrid(*[np.linspace(-1, 1, 4)] * 2)).reshape(2, -1)
    mean = 5 - (a - 0.2) ** 2 - 2 * (b + 0.3) ** 2 + (a - 0.2) * (b + 0.3)
    found = bl.fit("y ~ poly(a, b, 2)", {"a": a, "b": b, "y": rng.normal(mean, 0.15)}).maximum()
    return {"maximum": holds(found, np.array([0.2, -0.3, 5]))}


def doses(rng: Rng) -> Held:
    x = np.repeat(np.arange(8.0), 3)
    fit = bl.fit("y ~ logistic(x)", {"x": x, "y": rng.normal(10 / (1 + np.exp(4 - x)), 0.4)})
    return {"root": holds(fit.root(value=2), 4 - np.log(4))}


def unbalanced(rng: Rng, left: str) -> Held:
    cells = np.repeat(np.arange(6), [2, 7, 3, 2, 9, 3])
    means = np.array([2.0, 2.3, 2.9, 2.2, 3.0, 2.4])
    y = rng.normal(means[cells], 0.3)
    a, b = np.array(list("pq"))[cells // 3], np.array(list("uvw"))[cells % 3]
    undo = np.exp if left != "y" else np.asarray
    fit = bl.fit(f"{left} ~ a * b", {"a": a, "b": b, "y": undo(y)})
    found, (u, v, w) = fit.means("b", scale="response"), undo(means.reshape(2, 3).mean(axis=0))
    return {
        "pairs": holds(found.pairs(), np.array([u - v, u - w, v - w])),
        "ratio": holds(found.row("v") / found.row("u"), v / u),
    }


def samples(rng: Rng) -> Held:
    """Triplicates, with noise of a floor and 4% of the signal."""
    x, unknown = np.repeat(np.geomspace(1, 1000, 7), 3), 10 ** rng.uniform(0.3, 2.8, 3)
    every = np.append(x, np.repeat(unknown, 3))
    y = rng.normal(2 * every, np.hypot(0.3, 0.08 * every))
    fit = bl.fit("y ~ x", {"x": x, "y": y[:21]}, noise="power")
    found = fit.calibrate({"id": np.repeat(list("abc"), 3), "y": y[21:]}, sample="id")
    return {"x": float(np.mean((found["lower"] <= unknown) & (unknown <= found["upper"])))}


# The rivals, of which the first is true; its curve; and the probability that counts as finding it.
SEARCHES = {
    "a root among four forms": (
        ["y ~ sqrt(x)", "y ~ x", "y ~ log(x)", "y ~ I(x^0.25)"],
        lambda x: 0.22 * np.sqrt(x),
        0.95,
    ),
    "a faint bend": (
        ["y ~ poly(x, 2)", "y ~ x"],
        lambda x: x / 50 + 0.15 * (x / 50 - 1) ** 2,
        0.95,
    ),
    "a cubic among four degrees": (
        [f"y ~ poly(x, {degree})" for degree in (3, 1, 2, 4)],
        lambda x: np.polyval([0.35, 0.3, 1, 1], x / 50 - 1),
        0.75,
    ),
}


def readings_to_find(name: str, trials: int, *, suggested: bool, most: int = 150) -> int:
    """The fewest, two at a time, at which half the trials have the true model probable enough.

    Even spacing is laid out afresh for each number of readings. Each number is judged alone, since
    stopping at a trial's first success would reward that design for its fresh luck.
    """
    formulas, truth, enough = SEARCHES[name]
    errors = np.random.default_rng(0).normal(0, 0.1, (trials, most))
    designs = [np.linspace(1, 100, 6)] * trials
    for count in range(6, most, 2):
        fits = [
            bl.fit(formulas, {"x": x, "y": truth(x) + own[:count]}, sigma=0.1)
            for x, own in zip(designs, errors, strict=True)
        ]
        tables = (fit.table("models") for fit in fits)
        if np.median([t["probability"][t["formula"].index(formulas[0])] for t in tables]) > enough:
            return count
        designs = [
            np.append(x, fit.suggest(2)["x"]) if suggested else np.linspace(1, 100, count + 2)
            for x, fit in zip(designs, fits, strict=True)
        ]
    return most


def readings_by_design(name: str, trials: int) -> tuple[int, int]:
    """With suggestions, and with even spacing."""
    ours, even = (readings_to_find(name, trials, suggested=how) for how in (True, False))
    return ours, even


CELLS = {
    "standard addition, 5 rows": cell(standard_addition, 5, 0.01),
    "standard addition, noisy": cell(standard_addition, 8, 0.04),
    "a parabola's maximum": cell(optimum, "poly(x, 2)", 10),
    # These allow for a lopsided top, and the true one is not.
    "a maximum over degrees": cell(optimum, "poly(x, 1:4)", 15, trials=200, no_ceiling=("place",)),
    "a smooth's maximum": cell(optimum, "smooth(x)", 60, trials=200, no_ceiling=("place",)),
    "a surface's maximum": cell(surface, trials=200),
    "a dose for a response": cell(doses, trials=100),
    "unbalanced means": cell(unbalanced, "y"),
    "unbalanced means under log(y)": cell(unbalanced, "log(y)"),
    "samples in triplicate": cell(samples, trials=100),
}
