"""How often the true degree wins among 0 to 7, and how often 95% predictive intervals cover.

The peer is the figure from an independent set of 400 simulations. The target is agreement within
three standard errors of the difference. The default prior's peer is the rule that moves huge
effects into the flat part, and it may do better than that.
"""

from collections.abc import Iterator

import numpy as np
from numpy.polynomial import legendre, polynomial

import bayeslin as bl
from benchmarks.harness import Row, Target

SIMULATIONS = 400
FORMULA = "y ~ poly(x, 0:7)"
RULES = ["default", "Zellner-Siow", "BIC", "leave-one-out"]
COVERAGE = (0.92, 0.98)  # what any 95% interval is held to

# Label, coefficients from the constant up, rows, noise sd, and the reference share of each rule.
CASES = [
    ("cubic", [1, -2, 0.5, 3], 10, 0.3, [0.80, 0.80, 0.28, 0.72]),
    ("cubic", [1, -2, 0.5, 3], 30, 0.3, [0.92, 0.91, 0.84, 0.69]),
    ("cubic", [1, -2, 0.5, 3], 10, 0.03, [0.85, 1.00, 0.24, 0.68]),
    ("0", [0], 20, 1, [0.89, 0.89, 0.80, 0.68]),
    ("10000x", [0, 10_000], 12, 1, [0.89, 1.00, 0.50, 0.66]),
    ("10000x + 4x^2", [0, 10_000, 4], 12, 1, [0.89, 0.03, 0.50, 0.65]),
    ("10000x + 3x^2", [0, 10_000, 3], 30, 1, [0.94, 0.47, 0.87, 0.70]),
]


def classical_choices(x: np.ndarray, y: np.ndarray) -> list[int]:
    """The degrees that BIC and the leave-one-out squared error choose."""
    basis = np.linalg.qr(legendre.legvander(x, 7))[0]
    residuals = y[:, None] - np.cumsum(basis * (y @ basis), axis=1)
    leverages = np.cumsum(basis**2, axis=1)
    bic = len(y) * np.log(np.sum(residuals**2, axis=0)) + np.arange(8) * np.log(len(y))
    press = np.sum((residuals / (1 - leverages)) ** 2, axis=0)
    return [int(bic.argmin()), int(press.argmin())]


def simulate(truth: list[float], rows: int, sd: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each rule's share of wins, and each simulation's coverage of new readings at the same x."""
    rng = np.random.default_rng(seed)
    x = np.linspace(-1, 1, rows)
    choices, coverage = [], []
    for _ in range(SIMULATIONS):
        y, new = polynomial.polyval(x, truth) + rng.normal(0, sd, (2, rows))
        table = {"x": x, "y": y}
        fits = bl.fit(FORMULA, table), bl.fit(FORMULA, table, prior=bl.ZellnerSiow())
        choices.append([fit.models["size"].iloc[0] - 1 for fit in fits] + classical_choices(x, y))
        lower, upper = fits[0].predict({"x": x}).interval()
        coverage.append(np.mean((lower <= new) & (new <= upper)))
    return np.mean(np.array(choices) == len(truth) - 1, axis=0), np.array(coverage)


def agreement(name: str, ours: float, peer: float, low: float, high: float) -> Row:
    return Row(name, ours, peer, ours / peer, Target(low / peer, high / peer), unit="")


def run() -> Iterator[Row]:
    for seed, (label, truth, rows, sd, references) in enumerate(CASES):
        case = f"{label}, n = {rows}, sd {sd}"
        shares, coverage = simulate(truth, rows, sd, seed)
        for rule, share, reference in zip(RULES, shares, references, strict=True):
            pooled = (share + reference) / 2
            # The reference is rounded to two decimals.
            margin = 3 * np.sqrt(2 * pooled * (1 - pooled) / SIMULATIONS) + 0.005
            limits = reference - margin, 1 if rule == "default" else reference + margin
            yield agreement(f"{case}: {rule}", share, reference, *limits)
        yield agreement(f"{case}: coverage", coverage.mean(), 0.95, *COVERAGE)
