"""Published cases of outliers, changing spread, errors in x, clusters and series."""

import json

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


def table(reference_data, name):
    return pd.read_csv(reference_data / f"{name}.csv")


def of_r(reference_data, name):
    return json.loads((reference_data / "oracles" / "r_models.json").read_text())[name]["value"]


def assert_near(rows, expected, share=0.2):
    """Each mean is within a share of the published standard error, and so is each sd."""
    expected = np.array(expected)
    assert np.abs((rows[["mean", "sd"]].to_numpy() - expected) / expected[:, 1:]).max() < share


def test_toluene(reference_data):
    """nlme: gls(peak_area ~ amount, weights = varConstPower()); and lm with weights 1/x²."""
    data = table(reference_data, "curves/rl95_toluene")
    fit = bl.fit("peak_area ~ amount", data, noise="power")
    assert_near(fit.coefficients, [[12.17, 2.38], [1.528, 0.041]])
    assert fit.scales.loc["power", "lower"] < 1.01 < fit.scales.loc["power", "upper"]
    weighted = bl.fit("peak_area ~ amount", data, weights="1/amount^2")
    assert list(weighted.coefficients["mean"]) == pytest.approx([13.654, 1.49165], rel=4e-5)


def test_yorks_line(reference_data):
    data = table(reference_data, "curves/pearson_york").eval("sx = wx**-0.5")
    fit = bl.fit("y ~ x", data, sigma="wy^-0.5", x_sigma={"x": "sx"})
    assert_near(fit.coefficients, [[5.480, 0.295], [-0.4805, 0.058]])


def test_demings_slope_for_creatinine(reference_data):
    data = table(reference_data, "curves/creatinine")
    fit = bl.fit("plasma.crea ~ serum.crea", data, x_ratio={"serum.crea": 1})
    assert fit.coefficients.loc["serum.crea", "mean"] == pytest.approx(1.0545, abs=0.005)


def test_lake_huron(reference_data):
    """R's arima takes ρ as known, so its errors are the smaller."""
    expected = of_r(reference_data, "huron")
    fit = bl.fit("value ~ I(time - 1920)", table(reference_data, "models/LakeHuron"), noise="ar1")
    found, forecast = pd.concat([fit.scales, fit.coefficients]), fit.forecast(3)
    assert (np.abs(found["mean"] - expected["coef"]) < expected["se"]).all()
    assert (np.abs(forecast.mean - expected["pred"]["pred"]) < 0.3 * forecast.sd).all()
    assert all(1 < ratio < 1.25 for ratio in forecast.sd / expected["pred"]["se"])


def test_clustered_errors(reference_data):
    fit = bl.fit("y ~ x", table(reference_data, "models/PetersenCL"), noise=bl.Robust("firm"))
    expected = [row["Std. Error"] for row in of_r(reference_data, "petersen")["cluster"]]
    assert list(fit.coefficients["sd"]) == pytest.approx(expected, rel=0.003)
    formula, data = (
        "inv ~ value + capital + C(firm) + C(year)",
        table(reference_data, "models/Grunfeld"),
    )
    found = bl.fit(formula, data, noise=bl.Robust("firm")).coefficients.loc[["value", "capital"]]
    assert (list(found["sd"].round(4)), list(found["dof"].round(2))) == (
        [0.0208, 0.1002],
        [2.39, 1.84],
    )


def test_the_band_of_the_motorcycle_is_narrow_before_the_impact(reference_data):
    data = table(reference_data, "mcycle")
    reading = bl.fit("accel ~ smooth(times)", data, noise=bl.Spread("smooth(times)")).predict(data)
    (lower, upper), before = reading.interval(), data["times"] < 12
    assert reading.sd[before].mean() < 3 < 25 < reading.sd[data["times"].between(20, 35)].mean()
    assert ((lower < data["accel"]) & (data["accel"] < upper)).mean() > 0.93


@pytest.mark.parametrize(
    ("name", "case", "rows"), [("co2", "co2_backtest", 420), ("AirPassengers", "air_backtest", 120)]
)
def test_forecasts_beside_the_airline_model(name, case, rows, reference_data):
    y = table(reference_data, f"models/{name}").iloc[:, -1].to_numpy()
    y, t = y if name == "co2" else np.log(y), np.arange(rows)
    forecast = bl.fit("y ~ trend(t) + C(month)", {"y": y[:rows], "t": t, "month": t % 12}).forecast(
        len(y) - rows
    )
    lower, upper = forecast.interval()
    assert np.mean((lower < y[rows:]) & (y[rows:] < upper)) >= 0.85
    assert (
        np.sqrt(np.mean((forecast.mean - y[rows:]) ** 2))
        < 1.2 * of_r(reference_data, case)["airline"][0]
    )
