"""The simulated fits behind fixtures/format-1. Run this to add a case; it rewrites no file."""

import json
from pathlib import Path

import numpy as np

import bayeslin as bl
from streaming import drifting

FOLDER = Path(__file__).parent / "fixtures" / "format-1"
FUNCTIONS = {"waves": lambda x: np.column_stack([np.sin(x), np.cos(2 * x)])}
NEW = {
    "x": [-0.2, 0.9, 2.1],
    "z": [1.0, 4.5, 2.0],
    "y": [3.5, 6.0, 5.5],
    "day": ["2024-02-10", "2024-04-01", "2024-06-15"],
    "site": ["South", "East", "North"],
    "g": ["g9", "g8", "g7"],
    "error": [0.4, 0.5, 0.8],
}
CASES = {
    "plain": ("y ~ poly(x, 0:3)", {}),
    "categories-dates-spline": ("y ~ site + spline(day, 5)", {"weights": "error"}),
    "groups": ("y ~ x + (1 | g)", {}),
    "ar1": ("y ~ x", {"noise": "ar1"}),
    "scatter": ("y ~ x", {"noise": "scatter", "sigma": "error"}),
    "normal-by-name": ("y ~ x + z", {"prior": bl.Normal({"x": 1}, sd={"x": 0.5, "z": 2})}),
    "maybe": ("y ~ maybe(x, z, site)", {}),
    "function": ("y ~ waves(x)", {"functions": FUNCTIONS}),
    "empty": ("y ~ x", {"sigma": 0.7, "prior": bl.Normal(sd=3)}),
}


def answers(fit, name):
    """Predictions at the new rows, before and after an update with them."""
    fits = {"loaded": fit} if name == "scatter" else {"loaded": fit, "updated": fit.update(NEW)}
    return {when: each.predict(NEW).to_frame().to_dict("list") for when, each in fits.items()}


if __name__ == "__main__":
    for name, (formula, options) in CASES.items():
        if not (path := FOLDER / f"{name}.json").exists():
            fit = bl.fit(formula, None if name == "empty" else drifting(n=600), **options)
            expected = json.dumps(answers(fit, name), indent=1) + "\n"
            fit.save(path)
            path.with_suffix(".expected.json").write_text(expected)
