"""NIST's nonlinear sets with no starting values, and four classic curves."""

import re

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl

IN_ANY_UNITS = [
    *("Bennett5", "Chwirut1", "DanWood", "Eckerle4", "Gauss1", "Gauss3", "Hahn1", "Lanczos3"),
    *("MGH09", "MGH10", "Misra1a", "Misra1b", "Misra1c", "Rat43", "Thurber"),
]


def nist(folder, name):
    """The equation, the columns and the certified residual sum."""
    text = (folder / "nist_nonlinear" / f"{name}.dat").read_text()
    model = re.search(r"^\s*((log\[)?y]?\s*=.*?)\+\s*e\s*$", text.split("Model:")[1], re.S | re.M)
    lines = text.splitlines()
    data = dict(zip(lines[59].split()[1:], np.loadtxt(lines[60:]).T, strict=True))
    rss = float(re.search(r"Residual Sum of Squares:\s*(\S+)", text)[1])
    return model[1].replace("[", "(").replace("]", ")"), data, rss


def residual_sum(fit):
    count = fit.rows_used
    return count / (2 * np.pi) * np.exp(-2 * fit.models["log_likelihood"][0] / count - 1)


@pytest.mark.parametrize("name", [*IN_ANY_UNITS, "ENSO", "Lanczos1", "Nelson"])
def test_the_certified_optimum_is_found(name, reference_data):
    equation, data, rss = nist(reference_data, name)
    tolerance = 0.05 if name == "Lanczos1" else 1e-6  # its residuals are rounding
    assert residual_sum(bl.fit(equation, data)) == pytest.approx(rss, rel=tolerance, abs=0)


@pytest.mark.parametrize("name", IN_ANY_UNITS)
def test_it_is_found_in_other_units(name, reference_data):
    equation, data, rss = nist(reference_data, name)
    fit = bl.fit(equation, {"x": 1000 * data["x"], "y": 1e-4 * data["y"]})
    assert residual_sum(fit) == pytest.approx(1e-8 * rss, rel=1e-6, abs=0)
    assert "exact" not in [note.kind for note in fit.notes]


@pytest.mark.parametrize(
    ("file", "formula", "published"),
    [
        ("Puromycin", "rate = Vm*conc/(K + conc)", {"Vm": (212.7, 6.9), "K": (0.0641, 0.0083)}),
        ("lynx", "log10(value) ~ sinusoid(time)", {"sinusoid(time)[period]": (9.620, 0.033)}),
        ("stagnant", "y ~ hinge(x)", {"hinge(x)[break]": (0.041, 0.023)}),
    ],
)
def test_estimates_and_errors_are_near_those_of_least_squares(
    file, formula, published, reference_data
):
    rows = pd.read_csv(reference_data / "curves" / f"{file}.csv")
    table = bl.fit(
        formula, rows[rows["state"] == "treated"] if "state" in rows else rows
    ).coefficients
    for name, (estimate, error) in published.items():
        assert abs(table.loc[name, "median"] - estimate) < 0.25 * error
        assert 0.95 < table.loc[name, "sd"] / error < 1.4


def test_the_nile_fell_after_1898(reference_data):
    fit = bl.fit("value ~ step(time, 0:2)", pd.read_csv(reference_data / "models" / "Nile.csv"))
    assert 1898 < fit.coefficients.loc["step(time)[at]", "median"] < 1899
