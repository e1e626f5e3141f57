"""The printed equation, evaluated as written, is the curve to well within its uncertainty."""

import re

import numpy as np
import pytest

import bayeslin as bl
from support import LINE, readings


def evaluated(equation, columns):
    """The right side in double precision, as a spreadsheet would work it out."""
    right = equation.partition(" = ")[2].partition(", where")[0]
    right = re.sub(r"(\w+)\[([A-Za-z]\w*)\]", r"(\1 == '\2')", right).replace("^", "**")
    names = {"sin": np.sin, "cos": np.cos, "log": np.log, "pi": np.pi}
    return eval(right, names | columns)  # noqa: S307


def assert_reproduces(fit, data, **numbers):
    curve = fit.best.curve(data)
    assert np.all(np.abs(evaluated(fit.equation, data | numbers) - curve.mean) < 0.1 * curve.sd)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 1",
        "y ~ poly(x, 0:4)",
        "y ~ 0 + x + x^3",
        "y ~ x*site + log(weight) + I(z/weight)",
        "y ~ maybe(x, z, weight)",
        "y ~ fourier(x, 2.5, 2)",
    ],
)
def test_ordinary_models(formula):
    data = readings(n=40) | {"site": np.resize(["North", "South", "West"], 40)}
    assert_reproduces(bl.fit(formula, data), data)


@pytest.mark.parametrize(("start", "width"), [(1990, 30), (1.7e9, 3600), (-4e-7, 1e-9)])
@pytest.mark.parametrize("formula", ["y ~ poly(x, 1)", "y ~ poly(x, 4)", "y ~ poly(x, 3)*site + z"])
def test_powers_that_cancel(start, width, formula):
    data = readings(n=60) | {"site": np.resize(["North", "South"], 60)}
    data["y"] = np.sin(2 * data["x"]) + 1e-3 * data["y"]
    data["x"] = start + width * data["x"]
    assert_reproduces(bl.fit(formula, data), data)


def test_dates_say_what_they_count_from():
    days = 19_800 + np.arange(40)
    data = {"day": days.astype("M8[D]"), "y": readings(n=40)["y"]}
    fit = bl.fit("y ~ poly(day, 5)", data)
    assert fit.equation.endswith("day is in days since 1970-01-01")
    assert_reproduces(fit, data, day=days.astype(float))


def test_an_exact_fit_shows_no_rounding_error():
    x = np.arange(9.0)
    assert bl.fit("y ~ poly(x, 2)", {"x": x, "y": 3 - 0.5 * x**2}).equation == "y = 3 - 0.5*x^2"


def test_what_is_not_written_out_is_named():
    data = readings(n=60) | {"X": np.random.default_rng(0).normal(size=(60, 30))}
    assert "{spline(x, 5)}" in bl.fit("y ~ z + spline(x, 5)", data).equation
    assert "{smooth(x)}" in bl.fit("y ~ smooth(x)", data).equation
    assert "31 terms" in bl.fit("y ~ X", data).equation


def test_it_is_printed():
    fit = bl.fit("y ~ x", LINE)
    assert f"Equation: {fit.equation}" in str(fit)
