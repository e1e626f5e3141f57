"""Curves with a learned shape: their intervals, and how often parts are counted rightly."""

import numpy as np
from scipy.signal import lfilter
from scipy.special import inv_boxcox

import bayeslin as bl
from benchmarks.coverage.cells import Held, Rng, cell, holds, row_holds

CURVES = {
    "y = a*exp(-k*x)": (lambda x: 5 * np.exp(-0.3 * x), {"a": 5, "k": 0.3}),
    "y = top*x/(half + x)": (lambda x: 6 * x / (2 + x), {"top": 6, "half": 2}),
    "y ~ decay(x)": (lambda x: 1 + 6 * 0.5 ** (x / 2), {"decay(x)[half-life]": 2}),
    "y ~ hinge(x)": (lambda x: np.abs(x - 4.2), {"hinge(x)[break]": 4.2, "hinge(x)[slope2]": 1}),
    "y ~ logistic(x)": (lambda x: 5 / (1 + np.exp(5 - x)), {"logistic(x)[middle]": 5}),
    "y ~ sinusoid(x)": (lambda x: np.sin(x * np.pi / 2), {"sinusoid(x)[period]": 4}),
    "y ~ peak(x)": (
        lambda x: 4 * 0.5 ** ((x - 4) ** 2 / 2.25),
        {"peak(x)[centre]": 4, "peak(x)[width]": 3},
    ),
}


def shaped(rng: Rng, formula: str, rows: int, noise: str = "normal") -> Held:
    (curve, truth), x = CURVES[formula], (np.arange(rows) + rng.random(rows)) * 10 / rows
    new = rng.uniform(x[0], x[-1], 8)
    errors = 0.3 * (
        rng.standard_t(4, rows + 8) if noise == "student" else rng.normal(size=rows + 8)
    )
    if noise == "ar1":
        errors[:rows] = lfilter([0.8], [1, -0.6], errors[:rows], zi=errors[:1] / 5)[0]
    if noise == "robust":
        errors *= 0.2 + curve(np.append(x, new)) / 3
    fit = bl.fit(formula, {"x": x, "y": curve(x) + errors[:rows]}, noise=noise)
    return {
        "unknowns": float(
            np.mean([row_holds(fit, "coefficients", *each) for each in truth.items()])
        ),
        "curve": holds(fit.curve({"x": new}), curve(new)),
    } | (
        {}
        if noise == "robust"
        else {"reading": holds(fit.predict({"x": new}), curve(new) + errors[rows:])}
    )


def transformed(rng: Rng, formula: str | list[str], power: float) -> Held:
    x, new = rng.uniform(0, 4, 25), rng.uniform(0, 4, 8)
    y = 1e4 * inv_boxcox(rng.normal(1 + np.append(x, new) / 2, 0.2), power)
    fit = bl.fit(formula, {"x": x, "y": y[:25]})
    return {
        "curve": holds(fit.curve({"x": new}), 1e4 * inv_boxcox(1 + new / 2, power)),
        "reading": holds(fit.predict({"x": new}), y[25:]),
    }


def found_in_noise(term: str, trials: int = 200) -> float:
    """The share of runs in which pure noise yields a part."""
    rng, x = np.random.default_rng(0), np.arange(60.0)
    fits = (
        bl.fit(f"y ~ {term}(x, 0:2)", {"x": x, "y": rng.normal(size=60)}) for _ in range(trials)
    )
    return float(np.mean([fit.table("models")["size"][0] > 1 for fit in fits]))


def _size(formula: str, data: dict[str, np.ndarray]) -> int:
    """That of the winner; none, if the fit is refused."""
    try:
        return int(bl.fit(formula, data).table("models")["size"][0])
    except bl.InputError:
        return 0


def peaks_counted(trials: int = 40) -> float:
    """The share of sets of 1 to 5 peaks that are counted rightly. They may be a width apart."""
    rng, x, right = np.random.default_rng(0), np.linspace(0, 100, 250), 0
    for trial in range(trials):
        count = trial % 5 + 1
        centres = 8 + np.cumsum(rng.uniform(6, 17, count))
        widths, heights = rng.uniform(3, 6, count), rng.uniform(1, 4, count)
        y = rng.normal(0.5 ** ((2 * (x[:, None] - centres) / widths) ** 2) @ heights, 0.1)
        right += _size("y ~ peak(x, 0:6)", {"x": x, "y": y}) == 1 + 3 * count
    return right / trials


CELLS = {
    **{
        f"{formula}, {rows} rows": cell(shaped, formula, rows, trials=300)
        for formula, rows in zip(CURVES, (8, 8, 12, 10, 12, 20, 20), strict=True)
    },
    "an equation under Student noise": cell(shaped, "y = a*exp(-k*x)", 20, "student", trials=300),
    "an equation under AR(1) noise": cell(shaped, "y = a*exp(-k*x)", 40, "ar1", trials=300),
    "an equation with a sandwich": cell(shaped, "y = a*exp(-k*x)", 40, "robust", trials=300),
    "a Box-Cox power": cell(transformed, "boxcox(y) ~ x", 0.4, trials=300),
    **{
        f"y or log y, when it is {name}": cell(
            transformed, ["y ~ x", "log(y) ~ x"], power, trials=300
        )
        for name, power in {"y": 1, "log y": 0}.items()
    },
}
