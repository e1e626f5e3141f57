"""Each basis spans what its definition says, and the family that made the data wins."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.interpolate import BSpline
from scipy.special import expit

import bayeslin as bl
from support import assert_close, assert_same_fit, kinds, readings

LOW, HIGH = -0.7, 2.6
X = np.r_[LOW, HIGH, np.random.default_rng(0).uniform(LOW, HIGH, 198)]
CENTRES, SPACING = np.linspace(LOW, HIGH, 7, retstep=True)


def spline(x, size=7):
    knots = np.r_[[LOW] * 3, np.linspace(LOW, HIGH, size - 1), [HIGH] * 3]
    basis, inside = BSpline(knots, np.eye(size + 1), 3), np.clip(x, LOW, HIGH)
    return basis(inside) + (x - inside)[:, None] * basis(inside, 1)


def harmonics(x, period=1.9):
    angles = 2 * np.pi / period * np.outer(x, [1, 2, 3])
    return np.c_[np.sin(angles), np.cos(angles)]


COLUMNS = {
    "poly(x, 7)": lambda x: np.polynomial.chebyshev.chebvander((x - 0.95) / 1.65, 7),
    "fourier(x, 1.9, 3)": harmonics,
    "rbf(x, 7)": lambda x: np.exp(-0.5 * ((x[:, None] - CENTRES) / SPACING) ** 2),
    "sigmoid(x, 7)": lambda x: expit((x[:, None] - CENTRES) / (SPACING / 2)),
    "spline(x, 7)": spline,
    "wavelet(x, 3)": lambda x: np.eye(8)[np.digitize(x, np.linspace(LOW, HIGH, 9)[1:-1])],
}


def simulate(columns, sd):
    rng = np.random.default_rng(1)
    y = 4 + columns @ rng.normal(0, 3, columns.shape[1]) + rng.normal(0, sd, len(X))
    return {"x": X, "y": y}


def assert_spans(formula, columns, intercept=True, **options):
    def design(x):
        return np.c_[np.full(len(x), float(intercept)), columns(x)]

    data, new = simulate(design(X), 0.3), np.linspace(-1.5, 3.3, 30)
    weights, _, rank, _ = np.linalg.lstsq(design(X), data["y"])
    fit = bl.fit(formula, data, **options)
    assert len(fit.coefficients) == fit.models["size"].item() == rank
    assert "redundant" not in kinds(fit)
    assert_close(fit.curve({"x": new}).mean, design(new) @ weights, scale=1)


@pytest.mark.parametrize("term", COLUMNS)
def test_inside_and_beyond_the_data(term):
    assert_spans(f"y ~ {term}", COLUMNS[term])


def test_a_spline_without_an_intercept_spans_the_constant():
    assert_spans("y ~ 0 + spline(x, 8)", spline, intercept=False)


@pytest.mark.parametrize("function", [harmonics, np.cbrt])
def test_the_users_own_function(function):
    assert_spans("y ~ own(x)", function, functions={"own": function})


def test_the_users_own_function_takes_a_range_of_sizes():
    def cosines(x, size):
        return np.cos(np.outer(x, np.arange(1, size + 1)))

    fit = bl.fit("y ~ own(x, 1:5)", simulate(cosines(X, 3), 0.1), functions={"own": cosines})
    assert len(fit.models) == 5
    assert fit.models["formula"][0] == "y ~ own(x, 3)"


@pytest.mark.parametrize(("name", "days"), [("year", 365.25), ("week", 7), ("day", 1)])
def test_named_periods(name, days):
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.round(X * days * 86400), unit="s")
    t = np.asarray((times - pd.Timestamp(0)) / pd.Timedelta(days=1))
    y = simulate(harmonics(t, days), 0)["y"]
    fit = bl.fit(f'y ~ fourier(t, "{name}", 3)', {"t": times, "y": y}, sigma=0.3)
    assert_close(fit.curve({"t": times}).mean, y, scale=1)


def test_ranges_multiply_and_each_formula_has_equal_prior_mass():
    formulas = ["y ~ poly(x, 1:3) + rbf(z, 2:3)", "y ~ error"]
    models = bl.fit(formulas, readings(n=30), prior=bl.ZellnerSiow()).models
    assert len(models) == 7
    prior = models["probability"] / np.exp(models["log_bayes_factor"])
    assert_close(prior / prior.sum(), np.where(models["formula"] == "y ~ error", 1 / 2, 1 / 12))


@pytest.mark.parametrize("term", COLUMNS)
def test_the_family_that_made_the_data_wins(term):
    formulas = ["poly(x, 0:9)", "fourier(x, 1.9, 1:5)", "rbf(x, 4:9)", "sigmoid(x, 4:9)"]
    formulas += ["spline(x, 4:9)", "wavelet(x, 1:4)"]
    fit = bl.fit([f"y ~ {text}" for text in formulas], simulate(COLUMNS[term](X), 0.005))
    assert fit.models["formula"][0] == f"y ~ {term}"


def test_families_are_compared_in_one_pass_over_the_rows():
    data = readings(n=60)
    formulas = ["y ~ poly(x, 0:4)", "y ~ fourier(x, 5, 1:2)", "y ~ spline(x, 4:6, range=(-1, 3))"]
    read_once = pa.table(data).to_reader(max_chunksize=17)
    assert_same_fit(bl.fit(formulas, read_once), bl.fit(formulas, data))


def test_a_huge_slope_hides_no_curvature_among_polynomials_and_splines():
    rng, x = np.random.default_rng(0), np.linspace(-1, 1, 30)
    tables = ({"x": x, "y": 1e4 * x + 3 * x**2 + rng.normal(size=30)} for _ in range(100))
    formulas = ["y ~ poly(x, 0:7)", "y ~ spline(x, 4:9)"]
    winners = [bl.fit(formulas, table).models["formula"][0] for table in tables]
    # Nine in ten, less two binomial standard errors.
    assert winners.count("y ~ poly(x, 2)") >= 84


def test_hoggs_line(reference_data):
    """Hogg, Bovy and Lang (2010), "Data analysis recipes: fitting a model to data", exercise 1."""
    points = pd.read_csv(reference_data / "hogg2010_table1.csv").query("id >= 5")
    table = bl.fit("y ~ x", points, sigma="sigma_y").coefficients[["mean", "sd"]]
    assert table.loc["x"].tolist() == pytest.approx([2.2399, 0.1078], abs=5e-5)
    assert table.loc["Intercept"].tolist() == pytest.approx([34.05, 18.25], abs=5e-3)
