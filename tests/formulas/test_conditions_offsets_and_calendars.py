"""Row filters, offsets, pi, parts of dates and gaps as a level equal the same done by hand."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayeslin as bl
from support import kinds

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": RNG.uniform(0, 9, 90), "v": RNG.normal(size=90), "g": list("abc") * 30})
DATA["t"] = pd.date_range("2023-01-01", periods=90, freq="101h", tz="Asia/Tokyo")
DATA["y"] = RNG.normal(20 + DATA["x"] + 2 * DATA["v"])


def assert_same(one, other):
    assert_allclose(one.coefficients, other.coefficients, rtol=1e-7)


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("x > 3", DATA["x"] > 3),
        (
            'g != "b" and (x < 2*pi or v > 0)',
            (DATA["g"] != "b") & ((DATA["x"] < 2 * np.pi) | (DATA["v"] > 0)),
        ),
        ("!(x > 3) | v >= 0 & x < 8", ~(DATA["x"] > 3) | ((DATA["v"] >= 0) & (DATA["x"] < 8))),
        ('t >= "2023-06-01"', DATA["t"] >= "2023-06-01"),
        ("weekday(t) < 6", DATA["t"].dt.day_of_week < 5),
        ("good", DATA["v"] > 0),
    ],
)
def test_where_is_a_filter(where, kept, tmp_path):
    rows = DATA.assign(good=DATA["v"] > 0, y=DATA["y"].where(kept, -1))
    fit, expected = (
        bl.fit("log(y) ~ x + g", rows, where=where),
        bl.fit("log(y) ~ x + g", rows[kept]),
    )
    assert_same(fit, expected)
    assert list(fit.observed().positions) == list(np.flatnonzero(kept))
    bl.fit("log(y) ~ x + g", rows[:60], where=where).save(tmp_path / "fit.json")
    assert_same(later := bl.load(tmp_path / "fit.json").update(rows[60:]), expected)
    assert later.notes[0].text.startswith(f"{(~kept).sum()} rows of 90 left out")
    assert_allclose(fit.curve(rows[kept][["x", "g"]]).mean, expected.curve(rows[kept]).mean)
    many = bl.fit_many("y ~ x", rows, by="g", where=where).coefficients
    assert_allclose(many.loc["a"], bl.fit("y ~ x", rows[kept & (rows["g"] == "a")]).coefficients)


@pytest.mark.parametrize("terms", ["x", "poly(x, 1:2) + (1 | g)", "power(x)"])
def test_an_offset_has_the_coefficient_one(terms, tmp_path):
    bl.fit(f"y ~ {terms} + offset(2*v)", DATA).save(tmp_path / "fit.json")
    by_hand, new = bl.fit(f"y ~ {terms}", DATA.assign(y=DATA["y"] - 2 * DATA["v"])), DATA[:3]
    for fit in bl.fit(f"y ~ {terms} + offset(2*v)", DATA), bl.load(tmp_path / "fit.json"):
        assert_same(fit.best, by_hand.best)
        ends = by_hand.predict(new).interval() + 2 * new["v"].to_numpy()
        assert_allclose(fit.predict(new).interval(), ends)
        assert_allclose(fit.curve(new).draw(500).mean(axis=0), fit.curve(new).mean, atol=0.1)
        assert_allclose(fit.derivative(new, "v").mean, 2)
        assert_allclose(fit.invert(27, x="x", at={"v": 1}).median, by_hand.invert(25).median)
        area = by_hand.integral("x", 1, 2).median + 2
        assert_allclose(fit.integral("x", 1, 2, at={"v": 1}).median, area, atol=0.01)
    assert_allclose(fit.observed(DATA).response, DATA["y"])
    assert fit.loo(DATA).log_density == pytest.approx(by_hand.loo().log_density)


def test_pi_is_a_number_unless_it_is_a_column(tmp_path):
    fit = bl.fit("y ~ sin(2*pi*x/9) + fourier(v, 2*pi, 1)", DATA)
    assert_same(fit, bl.fit(f"y ~ sin({2 * np.pi / 9}*x) + fourier(v, {2 * np.pi}, 1)", DATA))
    fit.save(tmp_path / "fit.json")
    assert_same(bl.load(tmp_path / "fit.json").update(DATA), fit.update(DATA))
    assert_same(bl.fit("y ~ I(pi*x)", DATA.assign(pi=DATA["v"])), bl.fit("y ~ I(v*x)", DATA))
    assert_same(bl.fit("y ~ pi").update(DATA.assign(pi=DATA["v"])), bl.fit("y ~ v", DATA))


@pytest.mark.parametrize("part", ["month", "weekday", "hour"])
def test_parts_of_a_date_are_categories_on_its_own_clock(part):
    fit = bl.fit(f"y ~ t + {part}(t)", DATA)
    by_hand = bl.fit(
        "y ~ t + C(k)",
        rows := DATA.assign(k=getattr(DATA["t"].dt, part.replace("weekday", "day_of_week"))),
    )
    assert_same(fit, by_hand)
    assert_allclose(fit.effects, by_hand.effects)
    first = {"month": "month(t)[Feb]", "weekday": "weekday(t)[Tue]", "hour": "hour(t)[1]"}[part]
    assert fit.coefficients.index[2] == fit.effects.index[1] == first
    assert_allclose(fit.derivative(DATA, "t").mean, by_hand.derivative(rows, "t").mean)
    assert_allclose(fit.means(f"{part}(t)").mean, by_hand.means("k").mean)
    assert np.isfinite(fit.forecast(3).mean).all()


def test_gaps_may_be_a_level(tmp_path):
    rows = DATA.assign(k=np.tile([10, 2, np.nan], 30))
    bl.fit('y ~ C(k, missing="level")', rows).save(tmp_path / "fit.json")
    fit = bl.load(tmp_path / "fit.json")
    assert list(fit.coefficients.index) == ["Intercept", "k[10]", "k[(missing)]"]
    assert_allclose(fit.curve(rows[:3]).mean, DATA.groupby("g")["y"].mean())
    assert "missing" not in kinds(fit)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ g*x + I(x > 3)",
        "y ~ fourier(x, 9, 2) + month(t) + offset(v - x)",
        "y ~ g:hinge(x)",
        "y ~ C(k) + max(x, 2)",
    ],
)
def test_an_equation_can_be_parsed_again(formula):
    rows = DATA.assign(k=[1.5, 2] * 45, y=DATA["y"] + 10 * abs(DATA["x"] - 4))
    fit = bl.fit(formula, rows)
    again = bl.fit(f"y ~ offset({fit.equation.partition(' = ')[2]})", rows)
    added = again.curve(rows).mean - again.coefficients["mean"].iloc[0]
    assert (np.abs(added - fit.curve(rows).median) < 0.7 * fit.curve(rows).sd).all()


def test_a_comparison_has_no_slope_to_report():
    assert list(bl.fit("y ~ v + x + I(x > 3)", DATA).effects.index) == ["v"]


def test_the_factors_of_a_name_may_come_in_either_order():
    for name in "g[b]:x", "x:g[b]":
        fit = bl.fit("y ~ g*x", DATA, prior=bl.Normal({name: 5}, sd={name: 1e-3}))
        assert fit.contrast({name: 1}).mean == pytest.approx(5, abs=1e-3)
        bounded = bl.fit("y ~ g*x", DATA, bounds={name: (3, None)})
        assert bounded.coefficient_intervals([name], 0.99)[0] > 3


def test_a_fold_with_an_unseen_level_is_told_how_to_predict():
    from sklearn.model_selection import GroupKFold, cross_val_predict

    from bayeslin.sklearn import BayesianRegressor

    with pytest.raises(bl.InputError, match=r"pool them: \(1 \| g\)"):
        bl.fit("y ~ g", DATA[DATA["g"] != "c"]).predict(DATA)
    estimator, folds = BayesianRegressor(None, "x + v + (1 | g)"), GroupKFold(3)
    found = cross_val_predict(
        estimator, DATA[["x", "v", "g"]], DATA["y"], groups=DATA["g"], cv=folds
    )
    without = bl.fit("y ~ x + v + (1 | g)", DATA[DATA["g"] != "c"])
    assert_allclose(found[2::3], without.curve(DATA[["x", "v"]][2::3]).mean)


@pytest.mark.parametrize("limit", ["2023-06-15", "2023", "15/06/2023", "20230615"])
def test_a_date_without_quotes_is_not_taken_for_a_count_of_days(limit):
    with pytest.raises(bl.InputError, match="in quotes"):
        bl.fit("y ~ x", DATA, where=f"x > 1 and t >= {limit}")
    with pytest.raises(bl.InputError, match="in quotes"):
        bl.fit(f"y ~ I(t < {limit})", DATA)
