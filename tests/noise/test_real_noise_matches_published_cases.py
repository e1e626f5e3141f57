"""Hogg's outliers, Bishop's prior, Mauna Loa's seasons, and outliers that hide each other."""

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from support import BISHOP, kinds


def named(fit):
    return [row for note in fit.notes if note.kind == "outliers" for row in note.rows]


@pytest.fixture(scope="module")
def hogg(reference_data):
    """Hogg, Bovy and Lang (2010), Table 1."""
    return pd.read_csv(reference_data / "hogg2010_table1.csv")


def test_least_squares_on_hoggs_points_names_the_outliers(hogg):
    fit = bl.fit("y ~ x", hogg, sigma="sigma_y")
    assert fit.coefficients.loc["x", "mean"] == pytest.approx(1.077, abs=5e-4)
    assert named(fit) == [1, 2, 3]


def test_student_noise_recovers_hoggs_slope(hogg):
    fit = bl.fit("y ~ x", hogg, sigma="sigma_y", noise="student")
    slope = fit.coefficients.loc["x"]
    # Three Monte Carlo errors at 1,500 effective draws.
    assert slope["mean"] == pytest.approx(2.164, abs=0.011)
    assert slope["sd"] == pytest.approx(0.138, abs=0.008)
    assert named(fit) == [1, 2, 3]
    assert sorted(fit.outliers().nlargest(3).index) == [1, 2, 3]


def test_bishops_winner_depends_on_the_prior():
    fit = bl.fit("t ~ poly(x, 0:9)", BISHOP, sigma=0.3, prior=bl.Normal(sd=20))
    assert "prior-dependent" in kinds(fit)
    assert "depends on the prior" in " ".join(str(fit).split())
    sizes = fit.models.set_index("formula")["size"]
    winners = fit.sensitivity(np.array([1, 5, 10, 20, 1000]) / 20).idxmax(axis=1)
    assert list(sizes[winners] - 1) == [9, 5, 4, 3, 1]


def test_a_trend_on_mauna_loa_is_told_of_its_season_and_then_of_correlation(reference_data):
    trend, path = "average ~ poly(decimal_date, 1:4)", reference_data / "co2_mauna_loa.csv"
    assert "Add fourier(decimal_date, 1, 2)" in bl.fit(trend, path).notes[-1].text
    assert "autocorrelation" in kinds(bl.fit(f"{trend} + fourier(decimal_date, 1, 2)", path))


@pytest.mark.parametrize("pair", [[4, 5], [16, 17], [18, 19]])
def test_two_outliers_side_by_side_are_named_and_buy_no_cubic(pair):
    x = np.linspace(0, 10, 20)
    y = 1 + 2 * x + np.random.default_rng(1).normal(0, 0.4, 20)
    y[pair] += 12
    data = {"x": x, "y": y}
    assert named(bl.fit("y ~ x", data)) == pair
    assert named(bl.fit("y ~ poly(x, 0:4)", data)) == pair
    robust = bl.fit("y ~ poly(x, 0:4)", data, noise="student")
    assert robust.models["size"][0] == 2
    assert named(robust) == pair
