"""Smooths by a level or a number, cycles and surfaces do all that a plain smooth does."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import simpson
from typer.testing import CliRunner

import bayeslin as bl
from bayeslin.cli import app
from support import assert_close


def table(rows=160, seed=0):
    rng = np.random.default_rng(seed)
    x, z = rng.uniform(0, 6, rows), rng.uniform(2, 5, rows)
    g = np.array(list("ab"))[np.arange(rows) % 2]
    y = np.sin(x) * z + (g == "b") * (3 + np.cos(x)) + rng.normal(0, 0.4, rows)
    return pd.DataFrame({"x": x, "z": z, "g": g, "y": y})


DATA, NEW = table(), table(5, seed=1)
FORMS = [
    "smooth(x, by=g)",
    "smooth(x):g",
    "smooth(x)*g",
    "smooth(x)*z",
    "smooth(x)*poly(z, 2)",
    "smooth(x, z)",
    "smooth(x):smooth(z)",
]
CYCLES = ["smooth(x, period=6.3)", "smooth(x, period=6.3, by=g)"]


def assert_alike(one, other, tolerance=1e-4):
    assert_close(one.mean, other.mean, other.sd, tolerance)
    assert_close(one.sd, other.sd, 0, tolerance)


@pytest.mark.parametrize("terms", [*FORMS, *CYCLES])
def test_units_origins_baselines_and_row_order_change_nothing(terms):
    def moved(rows):
        x = rows.x * 1000 + 2e6 + 777
        g = rows.g.map({"a": "z", "b": "b"})
        return rows.assign(x=x, z=5e4 - rows.z / 100, g=g, y=rows.y * 1000)

    fit = bl.fit(f"y ~ {terms}", DATA)
    other = bl.fit(f"y ~ {terms.replace('6.3', '6300')}", moved(DATA)[::-1])
    one, two = fit.curve(NEW), other.curve(moved(NEW))
    assert_close(two.mean / 1000, one.mean, one.sd, 1e-4)
    assert_close(two.sd / 1000, one.sd, 0, 1e-4)
    assert_allclose(np.sort(other.scales["edf"]), np.sort(fit.scales["edf"]), atol=1e-3)


def test_the_order_of_a_surfaces_arguments_changes_nothing():
    one, other = (bl.fit(f"y ~ smooth({pair})", DATA) for pair in ("x, z", "z, x"))
    assert_alike(one.curve(NEW), other.curve(NEW))
    assert one.scales.loc["smooth(x, z) share of x", "lower"] > 0.5
    assert other.scales.loc["smooth(z, x) share of z", "upper"] < 0.5


@pytest.mark.parametrize("terms", [*FORMS, *CYCLES, "smooth(x, by=z)", "smooth(x, z, 5, by=g)"])
def test_every_question_is_answered(terms, tmp_path):
    fit = bl.fit(f"y ~ {terms}", DATA)
    for name in {"x", "z"} & set(fit.predictors):
        above, below = (fit.curve(NEW.assign(**{name: NEW[name] + h})).mean for h in (1e-5, -1e-5))
        assert_allclose(fit.derivative(NEW, name).mean, (above - below) / 2e-5, atol=1e-6)
        if "period" in fit.method.formulas[0] and name == "x":
            assert name not in fit.effects.index
        else:
            assert_allclose(fit.effects.loc[name, "mean"], fit.derivative(DATA, name).mean.mean())
    if "g" in fit.predictors:
        gaps = fit.curve(DATA.assign(g="b")).mean - fit.curve(DATA.assign(g="a")).mean
        assert_allclose(fit.effects.loc["g[b]", "mean"], gaps.mean())
    grid, held = np.linspace(-1, 5, 1201), {"z": 3.0, "g": "b"}
    held = {name: value for name, value in held.items() if name in fit.predictors}
    area = simpson(fit.curve({"x": grid, **held}).mean, x=grid)
    assert_allclose(fit.integral("x", -1, 5, at=held or None).mean, area, rtol=1e-6)
    assert all(name in str(fit) for name in fit.scales.index)
    assert "smooth" in fit.methods_paragraph
    assert fit.coefficients.index.is_unique

    fit.save(tmp_path / "fit.json")
    loaded = bl.load(tmp_path / "fit.json")
    assert_alike(loaded.predict(NEW), fit.predict(NEW), 1e-6)
    assert_allclose(loaded.effects, fit.effects, rtol=1e-6)


@pytest.mark.parametrize(
    "terms",
    [
        "smooth(x, 8, range=(0, 6), by=g)",
        "smooth(x, 8, range=(0, 6))*z",
        "smooth(x, z, 6, range=((0, 6), (2, 5)))",
        "smooth(x, 6, period=6.3, by=g)",
    ],
)
def test_pieces_equal_the_whole_though_a_later_one_brings_a_level(terms, tmp_path):
    formula, first, second = f"y ~ {terms}", DATA[DATA.g == "b"][:50], DATA[DATA.g == "a"]
    whole, start = bl.fit(formula, pd.concat([first, second])), bl.fit(formula, first)
    start.save(tmp_path / "fit.json")
    for fit in (
        start.update(second),
        start.merge(bl.fit(formula, second)),
        bl.load(tmp_path / "fit.json").update(second),
        bl.fit(formula).update(first).update(second),
    ):
        assert_alike(fit.predict(NEW), whole.predict(NEW))
        assert list(fit.scales.index) == list(whole.scales.index)


def test_each_level_learns_its_own_scale_and_a_new_one_gets_a_row():
    rows = DATA.assign(y=DATA.y.where(DATA.g == "a", table(seed=2).z / 3 + DATA.x))
    fit = bl.fit("y ~ smooth(x, by=g)", rows[rows.g == "a"]).update(rows[rows.g == "b"])
    assert list(fit.scales.index) == ["smooth(x, by=g)[a]", "smooth(x, by=g)[b]"]
    assert fit.scales["edf"].iloc[1] < 3 < 5 < fit.scales["edf"].iloc[0]


@pytest.mark.parametrize("terms", ["smooth(x, by=g)", "smooth(x, by=z)", "smooth(x, z)"])
def test_detail_that_cancels_along_x_still_gets_its_knots(terms):
    rng = np.random.default_rng(5)
    x, z = rng.uniform(0, 1, 3000), rng.uniform(-1, 1, 3000)
    truth = np.sin((22 if terms == "smooth(x, z)" else 70) * x) * (
        np.sign(z) if "g" in terms else z
    )
    rows = {"x": x, "z": z, "g": np.where(z > 0, "up", "down"), "y": rng.normal(truth, 0.3)}
    fitted = bl.fit(f"y ~ {terms}", rows).curve({name: v[:300] for name, v in rows.items()}).mean
    assert np.std(fitted - truth[:300]) < 0.08


def test_a_level_of_one_row_has_no_curve_and_asks_for_no_knots():
    rows = table(300)
    rows = rows.assign(g=rows.g.where(rows.index > 0, "c"), y=rows.y - np.sin(rows.x) * rows.z)
    fit = bl.fit("y ~ smooth(x, by=g)", rows)
    assert "had 20 B-splines" in fit.methods_paragraph
    assert np.isnan(fit.curve({"x": [1.0], "g": "c"}).mean).all()


@pytest.mark.parametrize("z", ["x + z / 10", "z // 1"])
def test_empty_parts_of_a_surface_ask_for_no_knots(z):
    rows = table(1000).eval(f"w = {z}", engine="python").eval("v = y - sin(x) * z", engine="python")
    fit = bl.fit("v ~ smooth(x, w)", rows[rows.g == "a"])
    assert fit.methods_paragraph.count("had 10 B-splines") == 2


def test_a_cycle_of_dates_repeats():
    days = pd.date_range("2021-01-01", periods=300, freq="5D")
    y = np.random.default_rng(0).normal(np.cos(2 * np.pi * days.day_of_year / 365.25), 0.2)
    fit = bl.fit('y ~ smooth(day, period="year")', {"day": days, "y": y})
    assert_alike(fit.curve({"day": days + pd.Timedelta(days=1461)}), fit.curve({"day": days}), 1e-8)
    assert not fit.notes
    with pytest.raises(bl.InputError, match="needs dates"):
        bl.fit('y ~ smooth(x, period="year")', DATA)


def test_a_product_of_smooths_needs_both_its_parents():
    fit = bl.fit("y ~ maybe(smooth(x, 4)*smooth(z, 4))", DATA[:40])
    assert len(fit.models) == 5


def test_numbers_can_be_the_levels():
    coded = bl.fit("y ~ smooth(x, by=C(g))", DATA.assign(g=(DATA.g == "b") + 1))
    assert list(coded.scales.index) == ["smooth(x, by=C(g))[1]", "smooth(x, by=C(g))[2]"]
    assert_allclose(coded.scales, bl.fit("y ~ smooth(x, by=g)", DATA).scales)


def test_a_size_is_still_a_size():
    assert len(bl.fit("y ~ smooth(x, 12)", DATA).coefficients) == 12
    assert len(bl.fit("y ~ smooth(x, z, 4:5)", DATA).models) == 2


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("smooth(x, x)", r"Write smooth\(x\)"),
        ("smooth(x, g)", r"by=g"),
        ("smooth(x, z, log(z))", "too many arguments"),
        ("smooth(x, 5, size=6)", "too many arguments"),
        ("smooth(x, k=5)", "not the arguments"),
        ("smooth(x, z, 41)", "at most 40"),
        ("smooth(x, z, range=(0, 1))", "a range for each"),
        ("smooth(x, z, period=3)", "no period"),
        ("smooth(x, period=3, range=(0, 1))", "no range"),
        ("smooth(x, period=-1)", "positive"),
        ("smooth(x, 0, period=1)", "at least 1"),
        ('smooth(x, period="yaer")', "year"),
        ('smooth(x, by="g")', "without quotes"),
        ("smooth(x, by=y)", "both sides"),
        ("smooth(x):smooth(z, period=2)", r"Write smooth\(x, z\)"),
        ("smooth(x, z):smooth(log(z))", r"Write smooth\(x, z\)"),
    ],
)
def test_a_mistake_is_told_its_remedy(terms, message):
    with pytest.raises(bl.InputError, match=message):
        bl.fit(f"y ~ {terms}", DATA)


@pytest.mark.parametrize("terms", ["smooth(x, by=g)", "smooth(x, z)", "smooth(x, period=6.3)"])
def test_the_command_gives_the_same_scales(terms, tmp_path):
    DATA.to_csv(path := tmp_path / "rows.csv", index=False)
    outputs = ["--plot", str(tmp_path / "fit.png"), "--report", str(tmp_path / "fit.html")]
    result = CliRunner().invoke(app, ["fit", str(path), f"y ~ {terms}", "--json", *outputs])
    assert result.exit_code == 0, result.output
    scales = pd.DataFrame(json.loads(result.stdout)["scales"])
    assert_allclose(scales["mean"], bl.fit(f"y ~ {terms}", DATA).scales["mean"], rtol=1e-6)
