"""Row order, gaps and calendars; forecasts and backtests."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.signal import lfilter

import bayeslin as bl
from bayeslin.model.noise.ar1_prior import correlation_prior
from support import assert_same_fit, kinds


def markov(rows, seed=0, rho=0.8):
    return lfilter([1], [1, -rho], np.random.default_rng(seed).normal(size=rows + 50))[50:]


def series(times, seed=0):
    return pd.DataFrame({"t": times, "y": 0.05 * np.arange(len(times)) + markov(len(times), seed)})


DAILY = series(pd.date_range("2021-03-01", periods=90))
PANEL = pd.concat(
    [series(np.arange(30), k).assign(site=f"s{k}") for k in range(4)], ignore_index=True
)


@pytest.mark.parametrize("rows", [DAILY.sample(frac=1, random_state=0), DAILY[::-1]])
def test_a_date_in_the_formula_is_the_clock(rows):
    found, expected = (bl.fit("y ~ t", each, noise="ar1") for each in (rows, DAILY))
    assert_same_fit(found, expected)
    pd.testing.assert_frame_equal(found.forecast(3).to_frame(), expected.forecast(3).to_frame())
    assert kinds(found) == kinds(expected)


@pytest.mark.parametrize(
    "rows",
    [
        series(np.arange(60)).sample(frac=1, random_state=0),
        series(np.arange(60) / 12 + 1990)[::-1],
        PANEL.sort_values("t", kind="stable"),
    ],
)
def test_rows_that_do_not_follow_a_plain_clock_are_refused(rows):
    with pytest.raises(bl.InputError, match=r'time="t".*by='):
        bl.fit("y ~ t", rows, noise="ar1")
    assert bl.fit("y ~ t", rows, noise=bl.AR1(time=False)).scales.index == ["correlation"]


def test_the_months_of_each_year_are_not_taken_for_several_series():
    rows = series(np.arange(240) // 12)
    assert_same_fit(bl.fit("y ~ t", rows, noise="ar1"), bl.fit("y ~ t", rows, noise=bl.AR1(False)))


def test_a_repeated_time_names_its_remedy():
    with pytest.raises(bl.InputError, match=r"90 of its values repeat.*by="):
        _ = bl.fit("y ~ t", pd.concat([DAILY, DAILY]), noise="ar1").coefficients


def test_a_time_that_starts_afresh_in_each_group_makes_several_series():
    fit = bl.fit("y ~ t + (1 | site)", PANEL, noise="ar1")
    named = bl.fit(
        "y ~ t + (1 | site)", PANEL.sample(frac=1, random_state=0), noise=bl.AR1("t", "site")
    )
    assert_allclose(fit.coefficients, named.coefficients, atol=1e-6)
    for site, own in PANEL.groupby("site"):
        forecast = fit.forecast(1, at={"site": site})
        assert abs(forecast.mean[0] - own["y"].iloc[-1]) < 0.8 * forecast.sd[0]


@pytest.mark.parametrize(
    "noise",
    [bl.AR1("t", "site"), bl.Spread("site"), bl.Spread("t"), bl.AR1("t", "site") + bl.Spread("t")],
    ids=str,
)
def test_groups_that_are_kept_apart_equal_their_columns(noise, monkeypatch):
    def answers():
        fit = bl.fit("y ~ t + (1 | site)", PANEL.drop([3, 40, 41]), noise=noise)
        return fit, np.vstack(
            [fit.coefficients, fit.predict({"t": 30, "site": ["s1", "s2"]}).to_frame()]
        )

    fit, found = answers()
    assert fit._analysis.problem.groups is not None
    monkeypatch.setattr("bayeslin.design.spec.ModelSpec.keeps_apart", lambda *_: False)
    assert_allclose(found, answers()[1], atol=1e-3)


@pytest.mark.parametrize("noise", ["ar1", bl.AR1("t")], ids=str)
def test_a_forecast_after_a_gap_is_one_step_ahead(noise):
    rows = series(np.arange(120)).drop(range(20, 100))
    fit = bl.fit("y ~ t", rows, noise=noise)
    assert_allclose(
        fit.predict({"t": [120]}).to_frame(), fit.predict({"t": [120]}, ahead=1).to_frame()
    )


def test_a_tiny_correlation_at_uneven_times_takes_few_nodes():
    """Errors that follow the rows are far from alike over the shortest gaps, so ρ is near zero."""
    times = np.cumsum(np.random.default_rng(0).exponential(size=5000))
    fit = bl.fit("y ~ t", series(times).assign(y=markov(5000, rho=0.3)), noise=bl.AR1("t"))
    assert 0 < fit.scales.loc["correlation", "upper"] < 1e-10
    assert fit._analysis.posterior.node_count < 100


@pytest.mark.parametrize("span", [3.0, 500.0])
def test_the_prior_at_uneven_times_is_the_positive_half_of_that_at_even_ones(span):
    even, uneven = correlation_prior(span, True), correlation_prior(span, False)
    for rho in 0.01, 0.5, 0.99:
        above = quad(lambda t: np.exp(even.log_prior(t)), np.arctanh(rho), 15)[0]
        found = quad(lambda u: np.exp(uneven.log_prior(u)), -np.log(-np.log(rho)), 30)[0]
        assert found == pytest.approx(2 * above, rel=1e-6)


CALENDARS = {
    "working days": pd.bdate_range("2023-01-04", periods=63),
    "Sunday to Thursday": pd.bdate_range(
        "2023-01-04", periods=63, freq="C", weekmask="Sun Mon Tue Wed Thu"
    ),
    "month starts": pd.date_range("2001-01-01", periods=63, freq="MS"),
    "month ends": pd.date_range("2001-02-28", periods=63, freq="ME"),
    "last working days": pd.date_range("2001-01-01", periods=63, freq="BME"),
    "first working days": pd.date_range("2001-01-01", periods=63, freq="BMS"),
    "quarters' last working days": pd.date_range("2001-05-01", periods=63, freq="BQE"),
    "years' last working days": pd.date_range("1951-01-01", periods=63, freq="BYE"),
    "third Fridays": pd.date_range("2001-01-01", periods=63, freq="WOM-3FRI"),
    "last working days in Tokyo": pd.date_range(
        "2001-01-01", periods=63, freq="BME", tz="Asia/Tokyo"
    ),
    "mid-months": pd.date_range("2001-01-01", periods=63, freq="MS") + pd.Timedelta(days=14),
    "quarters": pd.date_range("2001-03-31", periods=63, freq="QE"),
    "years": pd.date_range("1950-01-01", periods=63, freq="YS"),
    "weeks": pd.date_range("2001-01-07", periods=63, freq="W"),
    "30 days": pd.date_range("2001-01-07", periods=63, freq="30D"),
    "four weeks": pd.date_range("2001-01-07", periods=63, freq="28D"),
    "quarter hours": pd.date_range("2001-01-07", periods=63, freq="15min"),
    "days over a change of clocks": pd.date_range("2024-02-01", periods=63, tz="Europe/Berlin"),
    "days before a change of clocks": pd.date_range("2024-01-31", periods=63, tz="Europe/Berlin"),
    "month starts in Tokyo": pd.date_range("2001-01-01", periods=63, freq="MS", tz="Asia/Tokyo"),
}


@pytest.mark.parametrize("name", CALENDARS)
def test_each_calendar_has_even_steps_and_is_continued(name, tmp_path):
    rows, later = series(CALENDARS[name][:58]), CALENDARS[name][58:]
    fit, by_order = (bl.fit("y ~ 1", rows, noise=bl.AR1(time)) for time in ("t", False))
    assert_same_fit(fit, by_order)
    assert_allclose(fit.forecast(5).to_frame(), by_order.forecast(5).to_frame())
    gappy = rows.drop([7, 20, 21, 22]).sample(frac=1, random_state=0)
    for each in fit, bl.fit("y ~ 1", gappy, noise=bl.AR1("t")), bl.fit("y ~ trend(t)", gappy):
        assert list(each.forecast(5).to_frame().index) == list(later)
    counted = bl.fit("y ~ 1", gappy.assign(t=gappy.index), noise=bl.AR1("t"))
    assert_same_fit(bl.fit("y ~ 1", gappy, noise=bl.AR1("t")), counted)
    gaps = np.diff(rows["t"])
    if gaps.min() > np.timedelta64(27, "D") and gaps.max() / gaps.min() > 1.12:
        return  # months as ragged as these are read as a series with gaps, which needs its rows
    bl.fit("y ~ 1", rows[:3], noise=bl.AR1("t")).save(tmp_path / "fit.json")  # it holds no rows
    assert_same_fit(bl.load(tmp_path / "fit.json").update(rows[3:]), fit)


def test_rows_out_of_step_can_be_added_while_the_rows_are_kept(tmp_path):
    first, rest, whole = DAILY[40:], DAILY[:30], pd.concat([DAILY[:30], DAILY[40:]])
    fit, expected = bl.fit("y ~ t", first, noise="ar1"), bl.fit("y ~ t", whole, noise="ar1")
    assert_same_fit(fit.update(rest), expected)
    assert_same_fit(fit.merge(bl.fit("y ~ t", rest[::-1], noise="ar1")), expected)
    fit.save(tmp_path / "fit.json")
    with pytest.raises(bl.InputError, match="not each one step of t"):
        bl.load(tmp_path / "fit.json").update(rest)


def test_a_table_too_large_to_keep_is_read_again_if_it_is_uneven(monkeypatch):
    expected = bl.fit("y ~ t", DAILY, noise="ar1")
    monkeypatch.setattr("bayeslin.design.spec.KEPT_BYTES", 100)
    assert not bl.fit("y ~ t", DAILY, noise="ar1").has_rows
    assert_same_fit(bl.fit("y ~ t", DAILY[::-1], noise="ar1"), expected)


def test_a_cycle_goes_on_and_any_other_predictor_must_be_given():
    rows = DAILY.assign(day=DAILY["t"].dt.day_name(), x=markov(90, 3))
    fit = bl.fit("y ~ trend(t) + day + x", rows[:85].drop([10, 30]))
    assert_allclose(
        fit.forecast(5, at={"x": rows["x"][85:].to_numpy()}).to_frame(),
        fit.predict(rows[85:]).to_frame(),
    )
    for at, words in (
        (None, "depends on x"),
        ({"x": [1, 2]}, "each of 5"),
        ({"x": 1, "z": 2}, "'z'"),
    ):
        with pytest.raises(bl.InputError, match=words):
            fit.forecast(5, at=at)


@pytest.mark.parametrize(
    ("first", "last", "column"),
    [
        ("1985-01-01", "1988-01-31", lambda t: (t.month == 12) & (t.day == 25)),
        ("2021-07-01", "2021-09-05", lambda t: t.day.astype(str)),
        ("2021-01-01", "2023-02-03", lambda t: t.month_name()),
    ],
)
def test_a_column_of_the_calendar_follows_the_calendar(first, last, column, tmp_path):
    days = pd.date_range(first, pd.Timestamp(last) + pd.Timedelta(days=335))
    rows = series(days).assign(part=column(days))
    fit = bl.fit("y ~ t + part", past := rows[:-335][::-1])
    later = rows[-335:][: 335 if len(past) > 1000 else 60]
    if len(past) > 1000:  # no 29 February has been seen
        with pytest.raises(bl.InputError, match="depends on part"):
            fit.forecast(335)
        fit, later = bl.fit("y ~ t + part", past := rows[:-300]), rows[-300:]
    forecast = fit.forecast(len(later))
    assert_allclose(forecast.to_frame(), fit.predict(later).to_frame())
    assert kinds(forecast) == ["continued"]
    fit.save(tmp_path / "fit.json")
    assert_allclose(bl.load(tmp_path / "fit.json").forecast(len(later), past).mean, forecast.mean)


def test_two_events_are_no_cycle():
    rows = series(np.arange(96)).assign(strike=np.isin(np.arange(96), [30, 75]) * 1.0)
    with pytest.raises(bl.InputError, match="depends on strike"):
        bl.fit("y ~ t + strike", rows).forecast(30)


@pytest.mark.parametrize("noise", ["normal", "ar1", bl.AR1("t")], ids=str)
def test_months_as_rounded_years_keep_their_step(noise):
    rows = series(np.round(1920 + np.arange(120) / 12, 2))
    last = bl.fit("y ~ t", rows, noise=noise).forecast(120).to_frame().index[-1]
    assert last == pytest.approx(1939.92, abs=0.01)


@pytest.mark.parametrize(("spelling", "step"), [("%Y%m", "MS"), ("%Y%m%d", "D")])
def test_dates_written_as_numbers_are_no_clock(spelling, step):
    times = pd.date_range("2020-01-01", periods=70, freq=step).strftime(spelling).astype(int)
    with pytest.raises(bl.InputError, match=f'format="{spelling}"'):
        bl.fit("y ~ trend(t)", series(times)).forecast(1)


def test_the_clock_may_be_a_category_too():
    rows = PANEL.sample(frac=1, random_state=0)
    assert_same_fit(
        bl.fit("y ~ site + C(t)", rows, noise=bl.AR1("t", "site")),
        bl.fit("y ~ site + C(t)", rows.assign(u=rows["t"]), noise=bl.AR1("u", "site")),
    )
    for table, noise in (
        (rows[rows["t"] < 7], bl.AR1(by="site")),
        (PANEL.sort_values(["t", "site"]), "ar1"),
    ):
        with pytest.raises(bl.InputError, match="t looks like the clock"):
            bl.fit("y ~ site + C(t)", table, noise=noise)


@pytest.mark.parametrize(
    ("formula", "rows"), [("y ~ t + (1 | site)", PANEL), ("y ~ t", PANEL[:30])]
)
def test_auto_finds_a_clock_that_is_a_number(formula, rows):
    assert bl.fit(formula, rows, noise="auto").models["noise"][0].startswith("ar1(time=t")


def test_counts_do_not_hide_a_series():
    counts = np.random.default_rng(0).poisson(np.maximum(3 + markov(300), 0))
    fit = bl.fit("y ~ t", {"t": np.arange(300), "y": counts})
    assert kinds(fit) == ["response", "autocorrelation"]


def test_a_backtest_leaves_out_origins_that_are_too_early():
    assert bl.fit("y ~ trend(t) + site", PANEL[PANEL["t"] < 7]).backtest(1)["forecasts"][1] == 8


@pytest.mark.parametrize(
    ("formula", "noise"),
    [("y ~ t", "ar1"), ("y ~ trend(t)", "normal"), ("y ~ smooth(t)", "normal")],
)
def test_a_backtest_is_what_fits_of_the_earlier_rows_forecast(formula, noise):
    found = bl.fit(formula, DAILY.sample(frac=1, random_state=1), noise=noise).backtest(
        3, origins=2
    )
    fits = {end: bl.fit(formula, DAILY[:end], noise=noise) for end in (46, 87)}
    errors = np.array(
        [fit.forecast(3).mean - DAILY["y"][end : end + 3] for end, fit in fits.items()]
    )
    assert list(found.index) == [1, 2, 3]
    assert_allclose(
        found[["bias", "rmse"]].T,
        [errors.mean(axis=0), np.sqrt(np.mean(errors**2, axis=0))],
        atol=1e-6,
    )
    with pytest.raises(bl.TooFewRowsError, match="room for 44 steps"):
        fits[87].update(DAILY[87:]).backtest(60)


@pytest.mark.parametrize(
    ("formula", "noise"),
    [
        ("y ~ t", "ar1"),
        ("y ~ t", bl.AR1() + bl.Spread("t")),
        ("y ~ trend(t)", "normal"),
        ("y ~ smooth(t)", "normal"),
    ],
    ids=str,
)
def test_joint_draws_have_the_moments_of_each_row(formula, noise):
    fit = bl.fit(formula, series(np.arange(60.0)), noise=noise)
    new = {"t": [75, -9, 30.5, 60, 61]}
    for estimate in fit.predict(new), fit.curve(new), fit.derivative(new, "t"):
        draws = estimate.draw(6000)
        assert_allclose((draws.mean(axis=0) - estimate.mean) / estimate.sd, 0, atol=0.06)
        assert_allclose(estimate.cdf(np.quantile(draws, 0.9, axis=0)), 0.9, atol=0.015)
    assert np.corrcoef(fit.predict(new).draw(3000).T)[3, 4] > 0.25


def test_a_smooth_widens_beyond_its_knots_as_a_longer_one_does():
    x = np.linspace(0, 10, 80)
    data, new = {"x": x, "y": np.sin(x) + markov(80, rho=0) / 4}, {"x": [-6, 5, 14, 19]}
    short, long = (
        bl.fit(f"y ~ smooth(x, {own})", data).curve(new) for own in ("23", "63, range=(-10, 20)")
    )
    assert_allclose(short.sd, long.sd, rtol=0.12)


def test_a_trend_is_preferred_only_where_there_is_one():
    for y, winner in (
        (np.cumsum(markov(150, rho=0)), "y ~ trend(t)"),
        (markov(150, rho=0) + np.arange(150), "y ~ t"),
    ):
        fit = bl.fit(["y ~ t", "y ~ trend(t)"], {"t": np.arange(150), "y": y})
        assert fit.models["formula"][0] == winner == fit.best.method.formulas[0]
        assert fit.models["probability"][0] > 0.9


@pytest.mark.parametrize(
    ("formula", "noise", "words"),
    [
        ("y ~ trend(t):site", "normal", "does not interact"),
        ("y ~ (trend(t) | site)", "normal", "does not interact"),
        ("y ~ maybe(trend(t))", "normal", "list of formulas"),
        ("y ~ 0 + trend(t)", "normal", "needs the intercept"),
        ("y ~ trend(log(t))", "normal", "name of one column"),
        ("y ~ trend(site)", "normal", "numbers or dates"),
        ("y ~ trend(t)", "ar1", r"does not combine with trend\(t\)"),
        ("y ~ trend(t)", "student", r"does not combine with trend\(t\)"),
        ("y ~ t", bl.AR1("site"), "numbers or dates"),
    ],
)
def test_refusals_name_the_cause(formula, noise, words):
    with pytest.raises(bl.InputError, match=words):
        _ = bl.fit(formula, PANEL, noise=noise).coefficients
