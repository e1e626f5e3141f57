"""Rows whose levels and ranges drift, and the models that are fitted to them in pieces."""

import numpy as np
import pandas as pd

import bayeslin as bl
from support import assert_close, by_formula


def drifting(seed=0, n=60):
    """Sorted by x, so that each piece has a range of its own. The baseline site comes last."""
    rng = np.random.default_rng(seed)
    x, step = np.sort(rng.uniform(-0.7, 2.6, n)), np.arange(n)
    site, g = rng.integers(0, 1 + 4 * step // n).clip(max=2), rng.integers(0, 2 + 6 * step // n)
    site[-4:] = 2
    z = rng.normal(3, 2.5, n)
    y = 4.2 + 1.9 * x - 0.8 * x**2 + 0.1 * z + 0.7 * site + np.sin(3 * g) + rng.normal(0, 0.6, n)
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "y": y,
            "unix": 1.7e9 + 3600 * x,
            "day": np.datetime64("2024-02-01", "us") + (3 * step).astype("m8[D]"),
            "site": np.array(["South", "North", "East"])[site],
            "g": [f"g{9 - each}" for each in g],
            "error": rng.uniform(0.3, 0.9, n),
            "count": rng.integers(1, 4, n),
        }
    )


MODELS = {
    "degrees": ("y ~ poly(x, 0:4)", {}),
    "unix": ("y ~ poly(unix, 0:3)", {}),
    "levels": ("y ~ x + z * site", {"weights": "error", "counts": "count"}),
    "dates": ('y ~ day + fourier(day, "week", 1)', {"sigma": "error"}),
    "spline": ("y ~ spline(x, 5, range=(-1, 3)) + I(z / 2)", {}),
    "maybe": ("y ~ maybe(x, z, site)", {}),
    "normal": ("y ~ poly(x, 1:2) + site", {"sigma": 0.7, "prior": bl.Normal(sd=3)}),
    "ridge": ("y ~ x + z + site", {"prior": bl.Ridge()}),
    "smooth": ("y ~ smooth(x, 8, range=(-1, 3))", {}),
    "groups": ("y ~ x + (1 | g)", {}),
    "bounds": ("y ~ x + z", {"bounds": {"z": (0, None)}}),
    "ar1": ("y ~ x + site", {"noise": "ar1"}),
    "scatter": ("y ~ x + site", {"noise": "scatter", "sigma": "error"}),
    "student": ("y ~ x", {"noise": "student"}),
}


def fitted(name, data):
    formula, options = MODELS[name]
    return bl.fit(formula, data, **options)


def assert_agree(actual, expected, new=None):
    """Agreement to 1e-9, of each figure or of its sd."""
    assert actual.rows_used == expected.rows_used
    assert list(by_formula(actual).index) == list(by_formula(expected).index)
    assert_close(by_formula(actual), by_formula(expected), 1, 1e-9)
    wanted = expected.coefficients
    assert list(actual.coefficients.index) == list(wanted.index)
    assert_close(actual.coefficients, wanted, wanted[["sd"]].to_numpy(), 1e-9)
    assert_close(actual.noise_sd.mean, expected.noise_sd.mean, 0, 1e-9)
    if new is not None:
        ours, theirs = actual.curve(new), expected.curve(new)
        assert_close([ours.mean, ours.sd], [theirs.mean, theirs.sd], theirs.sd, 1e-9)
