"""Each noise model keeps the laws, and serves every question, saved fits and the command."""

import io
import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import bayeslin as bl
from bayeslin.cli.commands import app
from support import assert_same_fit, kinds, mean_tolerance

RNG, N = np.random.default_rng(8), 72
DATA = pd.DataFrame(
    {
        "t": np.arange(N) // 3 * 2.0 + np.arange(N) // 30 * 4,
        "site": np.array(["north", "south", "west"])[np.arange(N) % 3],
        "lot": np.arange(N) // 6,
        "x": RNG.uniform(1, 10, N),
        "sx": RNG.uniform(0.05, 0.15, N),
    }
)
DATA["y"] = RNG.normal(2 + 3 * DATA["x"], 0.2 + 0.06 * DATA["x"])
MODELS = {
    "spread": ("y ~ x", {"noise": bl.Spread("site + log(x)")}),
    "power": ("y ~ x", {"noise": "power"}),
    "series": ("y ~ x", {"noise": bl.AR1("t", by="site")}),
    "robust": ("y ~ x", {"noise": "robust"}),
    "clusters": ("y ~ x", {"noise": bl.Robust("lot")}),
    "sum": ("y ~ x", {"noise": bl.AR1("t", by="site") + bl.Spread("x")}),
    "heavy sum": ("y ~ x", {"noise": "student" + bl.Spread("x")}),
    "auto": ("y ~ x + site", {"noise": "auto"}),
    "errors in x": ("y ~ x", {"x_sigma": {"x": "sx"}}),
    "errors in x and scatter": ("y ~ x", {"x_sigma": {"x": 0.1}, "sigma": 0.2, "noise": "scatter"}),
    "trend": ("y ~ x + trend(t)", {}),
    "trend and spread": ("y ~ x + trend(t)", {"noise": bl.Spread("x")}),
    "weights": ("y ~ x", {"weights": "1/(3 + x)^2"}),
    "sigma": ("y ~ x", {"sigma": "0.2 + 0.02*y"}),
}
EACH = pytest.mark.parametrize("name", MODELS)


def fitted(name, data=DATA):
    return bl.fit(MODELS[name][0], data, **MODELS[name][1])


def assert_near(found, expected, *fits):
    assert np.abs((found.mean - expected.mean) / expected.sd).max() <= mean_tolerance(*fits) + 1e-6
    assert_allclose(found.sd, expected.sd, rtol=mean_tolerance(*fits) + 1e-6)


@EACH
def test_questions_checks_pictures_and_the_saved_fit(name, tmp_path):
    fit = fitted(name)
    new = DATA[:3].assign(t=100.0).drop(columns="y")
    reading, slope = fit.predict(new), fit.coefficients.loc["x"]
    assert abs(slope["mean"] - 3) < 3 * slope["sd"]
    assert (fit.curve(new).sd < reading.sd).all()
    assert_allclose(reading.cdf(np.quantile(reading.draw(4000), 0.9, axis=0)), 0.9, atol=0.02)
    at = {column: DATA[column][30] for column in fit.predictors if column != "x"}
    lower, upper = fit.invert(17.0, x="x", at=at).interval()
    assert 4.3 < lower[0] < 5 < upper[0] < 5.7
    assert fit.loo().coverage > 0.88
    assert (fit.outliers() > 0.5).mean() < 0.04  # as many are three scales out under Student
    assert set(kinds(fit)) <= {"spread"}
    assert fit.plot("fit", x="x", ax=Figure().subplots()).collections
    assert fit.to_arviz(draws=20).log_likelihood["y"].shape == (4, 20, N)
    assert (
        fit.methods_paragraph.count("errors were taken")
        + fit.methods_paragraph.count("were compared")
        >= 1
    )
    fit.save(tmp_path / "fit.json")
    loaded = bl.load(tmp_path / "fit.json")
    assert_allclose(loaded.predict(new).to_frame(), reading.to_frame(), rtol=1e-9)
    assert str(loaded).partition("\nNote")[0].strip() == str(fit).partition("\nNote")[0].strip()
    assert loaded.loo(DATA).log_density == pytest.approx(fit.loo().log_density)


@EACH
def test_parts_order_and_units_change_nothing(name):
    fit, new = fitted(name), DATA[:3].drop(columns="y")
    mixed = DATA.sample(frac=1, random_state=0)
    other = fitted(name, mixed[:40]).update(mixed[40:])
    assert_near(other.predict(new), fit.predict(new), fit, other)
    if name not in ("sigma", "errors in x and scatter"):

        def changed(rows):
            renamed = rows["site"].replace("north", "upper")
            return rows.assign(t=1990 + rows["t"] / 365, site=renamed)

        other = fitted(name, changed(DATA).assign(y=DATA["y"] * 1e-6))
        found, expected = other.predict(changed(new)), fit.predict(new)
        assert_allclose(
            (found.mean * 1e6 - expected.mean) / expected.sd,
            0,
            atol=mean_tolerance(fit, other) + 1e-6,
        )
        assert_allclose(found.sd * 1e6, expected.sd, rtol=mean_tolerance(fit, other) + 1e-6)


@pytest.mark.parametrize("name", ["weights", "series", "clusters", "auto"])
def test_partitions_give_the_same_fit(name):
    fit, other = fitted(name), fitted(name, dd.from_pandas(DATA, npartitions=2))
    assert_near(other.curve(DATA[:3]), fit.curve(DATA[:3]), fit, other)


def test_an_expression_is_the_column_that_it_computes():
    fit = bl.fit("y ~ x", DATA, weights="1/x^2")
    plain = bl.fit("y ~ x", DATA.assign(w=DATA["x"] ** -2), weights="w")
    assert_same_fit(fit, plain)
    assert_allclose(
        fit.predict({"x": [2.0]}).to_frame(), plain.predict({"x": [2.0], "w": 0.25}).to_frame()
    )
    named = bl.fit("y ~ x", DATA.assign(**{"1/x^2": 1.0}), weights="1/x^2")
    assert_same_fit(named, bl.fit("y ~ x", DATA))
    low, high = fit.invert([5.0, 29.0]).sd
    assert high == pytest.approx(9 * low, rel=0.25)
    for text, words in (
        ("1/z^2", "no column 'z'"),
        ("sqrt(x - 5)", "row 1,"),
        ("erf(x)", "no function"),
    ):
        with pytest.raises(bl.InputError, match=words):
            bl.fit("y ~ x", DATA.sort_values("x"), weights=text)


def test_a_wide_band_far_off_does_not_swamp_a_small_reading():
    x = np.repeat(np.geomspace(1, 1000, 6), 3)
    fit = bl.fit(
        "y ~ x", {"x": x, "y": x * np.random.default_rng(0).normal(1, 0.3, 18)}, weights="1/x^2"
    )
    lower, upper = fit.invert(10.0).interval()
    assert 4 < lower[0] < 10 < upper[0] < 60


def test_auto_tries_what_suits_the_table():
    data = DATA.assign(
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(DATA["t"], "D"), on=DATA["lot"] % 2
    )
    common = {"normal", "student", "ar1(time=day, by=site)"}
    found = set(bl.fit("y ~ day + site + on + x", data, noise="auto").models["noise"])
    assert found == common | {"power", "spread(site)", "spread(on)"}
    found = set(bl.fit("y ~ day + site + x", data, sigma=0.3, noise="auto").models["noise"])
    assert found == common | {"scatter"}


@pytest.mark.parametrize(
    ("left", "has_power"),
    [("log(y)", False), ("I(2 * log10(y))", False), ("sqrt(y)", True), ("I(y^2 / x)", True)],
)
def test_auto_is_free_of_units_under_one_transform(left, has_power):
    rng = np.random.default_rng(3)
    x = np.linspace(1, 9, 40)
    y = np.exp(0.4 * x * rng.normal(1, 0.1, 40))
    one, other = (
        bl.fit(f"{left} ~ x", {"x": x, "y": y * unit}, noise="auto").models.set_index("noise")
        for unit in (1, 0.03)
    )
    assert ("power" in one.index) == has_power
    assert_allclose(one["probability"], other["probability"][one.index], atol=0.02)


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x", {"noise": "student + ar1"}, '"student" does not combine with noise="ar1"'),
        ("y ~ x", {"noise": "power + ar1"}, '"power" does not combine with noise="ar1"'),
        ("y ~ x", {"noise": "robust + spread(x)"}, "stands in for"),
        ("y ~ x", {"noise": "auto + ar1"}, "chooses among"),
        ("y ~ x", {"noise": "spread(x) + spread(site)"}, "one of each kind"),
        ("y ~ x", {"noise": "ar1(when=t)"}, "takes time= and by="),
        ("y ~ x", {"noise": "spread"}, "Spread takes terms"),
        ("y ~ x", {"noise": "spread((1 | site))"}, r"write C\(group\)"),
        ("y ~ x", {"noise": "spread(poly(x, 0:2))"}, "no range"),
        ("y ~ x", {"noise": "spread(y)"}, "on both sides"),
        ("y ~ x", {"noise": "spread(x + I(2*x))"}, "cannot tell"),
        ("y ~ x", {"noise": "spread(C(x))"}, "limit is 60"),
        ("y ~ x", {"noise": "spread(x)", "sigma": 1}, "sigma= states it"),
        ("y ~ x", {"noise": "power", "sigma": 1}, "sigma= states it"),
        ("y ~ x", {"noise": ["robust", "normal"]}, "ranks nothing"),
        ("y ~ maybe(.)", {"noise": "robust"}, "ranks nothing"),
        ("y ~ smooth(x)", {"noise": "robust"}, "for least squares"),
        ("y ~ x", {"noise": "robust", "prior": bl.Ridge()}, "for least squares"),
        ("y ~ x", {"noise": "robust", "counts": "lot"}, "own residual"),
        ("y ~ x", {"noise": "robust(cluster=firm)"}, "no column 'firm'"),
    ],
    ids=str,
)
def test_what_cannot_be_done_right_is_refused_by_name(formula, options, words):
    with pytest.raises(bl.InputError, match=words):
        _ = bl.fit(formula, DATA, **options).coefficients


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("sum", ["--noise", "ar1(time=t, by=site) + spread(x)"]),
        ("spread", ["--noise", "spread(site + log(x))"]),
        ("clusters", ["--noise", "robust(cluster=lot)"]),
        ("errors in x", ["--x-sigma", "x=sx"]),
        ("weights", ["--weights", "1/(3 + x)^2"]),
    ],
)
def test_the_command_fits_and_predicts_alike(name, flags, tmp_path):
    DATA.to_csv(table := tmp_path / "rows.csv", index=False)
    found = json.loads(
        run("fit", table, "y ~ x", *flags, "--json", "--save", tmp_path / "fit.json")
    )
    fit = fitted(name)
    assert_allclose([row["sd"] for row in found["coefficients"]], fit.coefficients["sd"], rtol=1e-5)
    found = pd.read_csv(io.StringIO(run("predict", tmp_path / "fit.json", table)))
    assert_allclose(found["upper"], fit.predict(DATA).interval()[1], rtol=1e-5)


def test_the_command_forecasts_and_backtests(tmp_path):
    rows = pd.DataFrame(
        {"day": pd.bdate_range("2024-01-01", periods=N), "y": np.cumsum(DATA["y"] - 18)}
    )
    rows.to_csv(table := tmp_path / "rows.csv", index=False)
    run("fit", table, "y ~ trend(day)", "--save", saved := tmp_path / "fit.json")
    fit = bl.fit("y ~ trend(day)", rows)
    found = pd.read_csv(io.StringIO(run("forecast", saved, 6, "--plot", tmp_path / "fan.png")))
    assert list(found["day"][2:4]) == ["2024-04-12", "2024-04-15"]
    assert_allclose(found.iloc[:, 1:], fit.forecast(6).to_frame(), rtol=1e-6)
    assert (tmp_path / "fan.png").stat().st_size > 10_000
    found = json.loads(run("backtest", saved, table, 2, "--origins", 3, "--json"))["rows"]
    assert_allclose([row["rmse"] for row in found], fit.backtest(2, origins=3)["rmse"], rtol=1e-6)
    band = fit.plot("forecast", steps=6, ax=Figure().subplots()).collections[0]
    assert band.get_paths()[0].vertices[:, 1].max() == pytest.approx(
        fit.forecast(6).interval()[1].max()
    )


def test_the_command_continues_a_cycle_from_the_fitted_file(tmp_path):
    days = pd.date_range("2024-01-01", periods=N)
    rows = pd.DataFrame({"day": days, "name": days.day_name(), "y": DATA["y"]})
    rows.to_csv(table := tmp_path / "rows.csv", index=False)
    run("fit", table, "y ~ day + name", "--save", saved := tmp_path / "fit.json")
    found = run("forecast", saved, 9, "--data", table, "--json", "--plot", tmp_path / "fan.png")
    expected = bl.fit("y ~ day + name", rows).forecast(9).mean
    assert_allclose([row["mean"] for row in json.loads(found)["rows"]], expected, rtol=1e-6)


def test_a_backtest_can_be_in_the_units_of_the_response():
    t = np.arange(30.0)
    data = {"t": t, "y": np.random.default_rng(0).lognormal(t / 10, 0.1)}
    found = bl.fit("log(y) ~ t", data).backtest(1, origins=1, scale="response")
    last = bl.fit("log(y) ~ t", {n: c[:-1] for n, c in data.items()}).forecast(1, scale="response")
    assert_allclose(found["bias"], last.median - data["y"][-1])
    assert_allclose(found["width"], np.ptp(last.interval()))


def test_a_likelihood_that_has_no_maximum_has_no_number():
    firm, year = np.divmod(np.arange(140), 7)
    y = np.random.default_rng(0).normal(firm, 1 + year / 3)
    data, noise = {"firm": firm, "year": year, "y": y}, bl.Spread("C(year)")
    # With a level for each firm, one year's rows can all be fitted exactly.
    assert np.isnan(bl.fit("y ~ C(firm)", data, noise=noise).models["log_likelihood"][0])
    assert np.isfinite(bl.fit("y ~ firm", data, noise=noise).models["log_likelihood"][0])
