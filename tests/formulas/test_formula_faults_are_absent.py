"""Faults of formulas and bases that users of other tools have reported."""

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from support import LINE, assert_close, assert_same_fit, by_formula, readings


def test_redundant_columns_are_named_and_leave_the_fit_alone():
    fit = bl.fit("y ~ x + twice + thrice", LINE | {"twice": 2 * LINE["x"], "thrice": 3 * LINE["x"]})
    assert list(fit.coefficients.index) == ["Intercept", "x"]
    assert_close(fit.coefficients, bl.fit("y ~ x", LINE).coefficients)
    (note,) = (str(note) for note in fit.notes if note.kind == "redundant")
    assert "twice" in note
    assert "thrice" in note
    rows = {"x": [1, 1], "twice": [2, 5], "thrice": [3, 3]}
    assert fit.curve(rows).outside.tolist() == [False, True]


def test_redundant_columns_are_not_charged_for():
    models = bl.fit(["y ~ 1", "y ~ x + I(2*x) + I(3*x)"], LINE, prior=bl.ZellnerSiow()).models
    assert models["size"].tolist() == [2, 1]
    assert_close(models["log_bayes_factor"][1], -9.28238479869)


def test_a_lone_square_is_not_centred():
    fit = bl.fit("y ~ x^2", {"x": [1, 2, 3, 4], "y": [3, 9, 19, 33]})
    assert_close(fit.coefficients["mean"][["Intercept", "x^2"]], [1, 2])


def test_a_power_does_not_vanish():
    assert list(bl.fit("y ~ x + x**2", LINE).coefficients.index) == ["Intercept", "x", "x^2"]


def test_tied_values_give_a_valid_spline():
    data = {"x": [0, 1, 2, 3, 3, 3, 3, 3], "y": [1.1, 2.9, 5.2, 6.8, 7.1, 7.0, 6.6, 7.5]}
    curve = bl.fit("y ~ spline(x, 5)", data).curve({"x": [0, 1, 2, 3]})
    assert_close(curve.mean, [1.1, 2.9, 5.2, 7.0])


@pytest.mark.parametrize("basis", ["spline", "rbf", "sigmoid", "wavelet"])
def test_knots_on_a_constant_are_an_error_naming_it(basis):
    with pytest.raises(bl.InputError, match="dose"):
        bl.fit(f"y ~ {basis}(dose, 3)", {"dose": np.full(14, 3.0), "y": readings()["y"]})


def test_an_unseen_level_is_an_error_naming_it():
    fit = bl.fit("y ~ site", LINE | {"site": ["North", "South"] * 3})
    with pytest.raises(bl.InputError, match="East"):
        fit.predict({"site": ["North", "East"]})


DAYS = np.datetime64("2023-03-01") + np.arange(300, dtype="m8[D]")
DATES = {
    "text": DAYS.astype(str).tolist(),
    "datetime64": DAYS,
    "nanoseconds": DAYS.astype("datetime64[ns]"),
    "date": DAYS.tolist(),
    "zoned": pd.Series(DAYS).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
}


@pytest.mark.parametrize("form", DATES)
def test_dates_give_one_slope_per_day(form):
    y = 0.25 * np.arange(300) + np.random.default_rng(0).normal(0, 3, 300)
    fit = bl.fit("y ~ day", {"day": DATES[form], "y": y})
    assert_same_fit(fit, bl.fit("y ~ day", {"day": DAYS.astype(float), "y": y}))
    assert_close(fit.coefficients["mean"]["day"], np.polyfit(np.arange(300), y, 1)[0])


def test_updating_a_basis_with_a_stated_range_equals_one_fit():
    data = pd.DataFrame(readings(n=60)).sort_values("x")
    formula = "y ~ spline(x, 3:6, range=(-1, 3))"
    updated = bl.fit(formula, data[::2]).update(data[1::2])
    assert_close(by_formula(updated), by_formula(bl.fit(formula, data)), scale=1)


@pytest.mark.parametrize("term", ["decay(x, by=g, by=h)", 'peak(x, form="voigt", form="gaussian")'])
def test_a_shape_drops_no_repeated_argument(term):
    x = np.linspace(0, 5, 40)
    data = {"x": x, "y": np.exp(-x), "g": list("ab") * 20, "h": list("ccdd") * 10}
    with pytest.raises(bl.InputError, match="an argument twice"):
        bl.fit(f"y ~ {term}", data)
