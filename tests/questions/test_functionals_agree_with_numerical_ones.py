"""Derivatives, integrals and contrasts, against the curve and coefficients they derive from."""

import numpy as np
import pytest

import bayeslin as bl
from support import assert_close, readings

DATA = readings(n=120) | {"site": np.tile(["North", "South", "West"], 40)}
OWN = {"own": lambda x, size: np.cos(np.outer(x, np.arange(1, size + 1)))}
TERMS = [
    "poly(x, 5)", "poly(x, 0:5)", "poly(x, z, 3)", "x^3", "fourier(x, 1.9, 3)", "rbf(x, 7)",
    "sigmoid(x, 7)", "spline(x, 6, range=(-1, 3))", "0 + spline(x, 7, range=(-1, 3))",
    "wavelet(x, 2, range=(-1, 3))", "own(x, 3)", "log(x + 3) + exp(x)", "I(z/(x + 4))",
    "poly(sqrt(x + 3), 3)", "x*z*site", "site*rbf(x, 4)", "x:fourier(x, 2.3, 1)",
    "spline(x, 3:6, range=(-1, 3))", "x:wavelet(x, 2, range=(-1, 3))",
]  # fmt: skip


def others(terms):
    return {name: value for name, value in {"z": 1.7, "site": "South"}.items() if name in terms}


def rows(x, terms):
    return {"x": x} | {name: [value] * len(x) for name, value in others(terms).items()}


@pytest.mark.parametrize("terms", TERMS)
def test_derivative(terms):
    fit = bl.fit(f"y ~ {terms}", DATA, functions=OWN)
    x, step = np.array([-1.4, -0.31, 0.77, 1.23, 2.45, 3.6]), 1e-3
    a, b, c, d = (fit.curve(rows(x + k * step, terms)).mean for k in (-2, -1, 1, 2))
    expected = (a - 8 * b + 8 * c - d) / (12 * step)
    assert_close(fit.derivative(rows(x, terms), "x").mean, expected, scale=1, tolerance=1e-7)


@pytest.mark.parametrize("terms", TERMS)
def test_integral(terms):
    """Gauss-Legendre on panels 1/6 wide, whose edges include every knot."""
    fit = bl.fit(f"y ~ {terms}", DATA, functions=OWN)
    edges = np.linspace(-1.5, 3.5, 31)
    nodes, weights = np.polynomial.legendre.leggauss(8)
    x = (edges[:-1, None] + (nodes + 1) / 12).ravel()
    panels = fit.curve(rows(x, terms)).mean.reshape(30, 8) @ weights / 12
    running = np.r_[0, panels.cumsum()]
    start, stop = [0, 7, 22, 11], [30, 20, 5, 11]
    actual = fit.integral("x", edges[start], edges[stop], at=others(terms))
    assert_close(actual.mean, running[stop] - running[start], scale=1)


def test_uncertainty_is_averaged_over_the_candidates():
    fit = bl.fit("y ~ poly(x, 0:3)", readings())
    assert fit.models["probability"].max() < 0.9
    names, power = ["Intercept", "x", "x^2", "x^3"], np.arange(4)
    mean = fit.coefficients["mean"][names].to_numpy()
    covariance = fit.covariance.loc[names, names].to_numpy()
    area = (2.0 ** (power + 1) - 0.5 ** (power + 1)) / (power + 1)
    for estimate, row in [
        (fit.derivative({"x": [1.3]}, "x"), power * 1.3 ** (power - 1)),
        (fit.integral("x", 0.5, 2), area),
        (fit.contrast({"x": 2, "x^3": -1}), np.array([0, 2, 0, -1])),
    ]:
        assert_close(estimate.mean, [row @ mean])
        assert_close(estimate.sd, [np.sqrt(row @ covariance @ row)])


def test_contrasts_of_levels_are_differences_of_means():
    fit = bl.fit("y ~ site", DATA, sigma=0.7)
    north, south, west = DATA["y"].reshape(40, 3).mean(axis=0)
    estimate = fit.contrast([{"site[South]": 1, "site[West]": -1}, {"site[West]": 1}])
    assert_close(estimate.mean, [south - west, west - north])
    assert_close(estimate.sd, [0.7 * np.sqrt(2 / 40)] * 2)
    with pytest.raises(bl.InputError, match="Sooth"):
        fit.contrast({"site[Sooth]": 1})


def test_dates_are_differentiated_and_integrated_in_days():
    days = np.datetime64("2024-01-01") + np.arange(40, dtype="m8[D]")
    fit = bl.fit("y ~ day", {"day": days, "y": 3 + 0.5 * np.arange(40)}, sigma=0.3)
    assert_close(fit.derivative({"day": ["2024-01-20"]}, "day").mean, [0.5])
    assert_close(fit.integral("day", "2024-01-01", days[10]).mean, [55])


def test_an_integral_asks_for_the_other_predictors():
    with pytest.raises(bl.InputError, match="weight"):
        bl.fit("y ~ x + weight", DATA).integral("x", 0, 1)


def test_rows_beyond_the_data_are_flagged():
    fit = bl.fit("y ~ spline(x, 5, range=(-9, 9)) + z", DATA)
    new = {"x": [DATA["x"].min(), DATA["x"].max(), -0.8, 2.7, 1], "z": [3, 3, 3, 3, 99]}
    for estimate in (fit.curve(new), fit.predict(new), fit.derivative(new, "x")):
        assert estimate.outside.tolist() == [False, False, True, True, True]
    assert fit.integral("x", 0, [2, 3], at={"z": 3}).outside.tolist() == [False, True]
