"""One formula alone gives the least squares that statsmodels finds on formulaic's columns."""

import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix
from statsmodels.regression.linear_model import OLS

import bayeslin as bl
from support import assert_close, t_scale

SHARED = [
    "y ~ 1", "y ~ x", "y ~ 0 + x", "y ~ x - 1", "y ~ -1 + x + z", "y ~ x + z + x", "y ~ x:z",
    "y ~ x*z", "y ~ x*z*u", "y ~ x*z - x:z", "y ~ (x + z):u", "y ~ (x + z)*(u + site)",
    "y ~ site", "y ~ 0 + site", "y ~ wet", "y ~ grade", "y ~ C(batch)", "y ~ batch",
    "y ~ site + grade + wet", "y ~ 0 + site + grade", "y ~ site*x", "y ~ site:x",
    "y ~ site + site:x", "y ~ 0 + site + site:x", "y ~ site*wet", "y ~ site:grade",
    "y ~ 0 + site:grade", "y ~ site + site:grade", "y ~ x*site*wet", "y ~ C(batch):x + z",
    "y ~ I(x/u)", "y ~ I(x - 2*z) + u", "y ~ x + I(x**2)", "y ~ I((x + z)**2)", "y ~ I(u**-0.5)",
    "y ~ I(-x**2 + z)", "y ~ I(x/u/u - z - x)", "y ~ log(u) + exp(x)", "log(u) ~ x + site",
    "I(y/u) ~ log10(u):site", "y ~ poly(x, 4)", "y ~ poly(x, 2)*site", "y ~ poly(log(u), 3)",
    "y ~ `flow (l/s)`*wet", "y ~ température + x", "`flow (l/s)` ~ x", "y ~ .", "y ~ . - z - site",
]  # fmt: skip
TRANSLATED = [
    ("y ~ site:wet", "y ~ site:C(wet)"),  # formulaic takes booleans as numbers
    ("y ~ 0 + site:wet", "y ~ 0 + site:C(wet)"),
    ("y ~ x^2", "y ~ I(x**2)"),
    ("y ~ x + x**3", "y ~ x + I(x**3)"),
    ("y ~ x^2:site", "y ~ I(x**2):site"),
    ("sqrt(u) ~ sin(x) + abs(z)", "np.sqrt(u) ~ np.sin(x) + np.abs(z)"),
    ("y ~ poly(x, z, 2)", "y ~ x*z + I(x**2) + I(z**2)"),
    ("y ~ spline(x, 5, range=(-1, 5))", "y ~ bs(x, knots=[1, 3], lower_bound=-1, upper_bound=5)"),
    (
        "y ~ site*spline(x, 4, range=(-1, 5))",
        "y ~ site*bs(x, knots=[2], lower_bound=-1, upper_bound=5)",
    ),
    ("y ~ fourier(x, 3, 1)", "y ~ np.sin(2*np.pi*x/3) + np.cos(2*np.pi*x/3)"),
]
PENGUINS = [
    "body_mass_g ~ flipper_length_mm",
    "body_mass_g ~ species*sex",
    "bill_depth_mm ~ bill_length_mm*species",
    "log(body_mass_g) ~ log(flipper_length_mm) + species + C(year)",
    "body_mass_g ~ I(bill_length_mm/bill_depth_mm) + island",
    "body_mass_g ~ . - year",
]


@pytest.fixture(scope="module")
def table():
    rng, n = np.random.default_rng(3), 90
    x, z = rng.uniform(-0.7, 4.6, n), rng.normal(3, 2.5, n)
    return pd.DataFrame(
        {
            "y": 4.2 + 1.9 * x - 0.3 * x * z + rng.normal(0, 1.7, n),
            "x": x,
            "z": z,
            "u": rng.uniform(0.4, 7, n),
            "site": rng.choice(["South", "North", "West"], n),
            "wet": rng.random(n) < 0.45,
            "grade": pd.Categorical(rng.choice(["low", "high"], n), ["low", "high"]),
            "batch": rng.choice([2, 7, 10, 31], n),
            "flow (l/s)": rng.gamma(3, 2, n),
            "température": rng.normal(18, 4, n),
        }
    )


def assert_matches(ours, theirs, table):
    response, columns = model_matrix(theirs, table, context={})
    expected = OLS(np.asarray(response)[:, 0], np.asarray(columns, float)).fit()
    fit = bl.fit(ours, table)
    curve = fit.curve(table.loc[columns.index])
    assert fit.rows_used == expected.nobs
    assert fit.models["size"].item() == expected.nobs - expected.df_resid
    assert_close(curve.mean, expected.fittedvalues, scale=1)
    assert_close(t_scale(curve.sd, expected.df_resid), expected.get_prediction().se_mean)


@pytest.mark.parametrize(("ours", "theirs"), [(text, text) for text in SHARED] + TRANSLATED)
def test_fitted_values_and_their_errors(ours, theirs, table):
    assert_matches(ours, theirs, table)


@pytest.mark.parametrize("formula", PENGUINS)
def test_penguins(formula, reference_data):
    assert_matches(formula, formula, pd.read_csv(reference_data / "penguins.csv"))


@pytest.mark.parametrize("formula", ["y ~ site*x", "y ~ 0 + site + x", "y ~ grade + x*z"])
def test_coefficients_have_the_same_names_and_baselines(formula, table):
    expected = OLS(*model_matrix(formula, table)).fit().params
    expected.index = expected.index.str.replace("[T.", "[")
    actual = bl.fit(formula, table).coefficients["mean"]
    assert sorted(actual.index) == sorted(expected.index)
    assert_close(actual[expected.index], expected)
