"""The simulated fits behind saving/format-1.

To add a case, run this with release 0.1.0, which saves format 1. It rewrites no file.
"""

import gzip
import json
from pathlib import Path

import numpy as np

import bayeslin as bl
from streaming import drifting

FOLDER = Path(__file__).parents[1] / "saving" / "format-1"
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
    "smooth-times-others": ("y ~ smooth(x, 5):site + smooth(z, 4)*x", {}),
    "smooth-times-smooth": ("y ~ smooth(x, 4):smooth(z, 4)", {}),
    "empty": ("y ~ x", {"sigma": 0.7, "prior": bl.Normal(sd=3)}),
}
# These hold a posterior, and are compressed.
STUDENT, SCATTER = {"noise": "student"}, {"noise": "scatter", "sigma": "error"}
POSTERIORS = {
    "student": ("y ~ x", STUDENT),
    "student-groups": ("y ~ x + (1 | site)", STUDENT),
    "scatter-degrees": ("y ~ poly(x, 1:2)", SCATTER),
    "scatter-bound": ("y ~ x + z", SCATTER | {"bounds": {"z": (0.1, None)}}),
    "scatter-bounds": ("y ~ 0 + x + z", SCATTER | {"bounds": {"z": (0.7, None), "x": (0, 1)}}),
    "scatter-smooth": ("y ~ smooth(x, 5)", SCATTER),
    "scatter-smooth-times-site": ("y ~ smooth(x, 4):site", SCATTER),
    "scatter-ridge": ("y ~ x + z", SCATTER | {"prior": bl.Ridge()}),
    "scatter-groups": ("y ~ x + (1 | site)", SCATTER),
    "noises": ("y ~ x", {"noise": ["normal", "ar1", "scatter"], "sigma": "error"}),
}


def tables(fit):
    """Every table that a fit can give without its rows."""
    return {
        "models": fit.models[["probability", "log_bayes_factor"]].to_dict("list"),
        "coefficients": fit.coefficients.to_dict("list"),
        "scales": fit.scales[["mean", "lower", "upper"]].to_dict("list"),
        "noise": fit.noise_sd.to_frame().to_dict("list"),
        "readings": fit.predict(NEW).to_frame().to_dict("list"),
        "best": fit.best.curve(NEW).to_frame().to_dict("list"),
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
    for name, (formula, options) in POSTERIORS.items():
        if not (packed := FOLDER / f"{name}.json.gz").exists():
            bl.fit(formula, drifting(n=600), **options).save(path := FOLDER / f"{name}.json")
            expected = json.dumps(tables(bl.load(path)), indent=1) + "\n"
            path.with_suffix(".expected.json").write_text(expected)
            packed.write_bytes(gzip.compress(path.read_bytes(), mtime=0))
            path.unlink()
