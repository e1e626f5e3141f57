"""Each shaped term means what it reports, answers every question, and refuses by name."""

import math

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import curve_fit
from scipy.signal import lfilter
from scipy.special import voigt_profile

import bayeslin as bl
from bayeslin.formula.functions import FUNCTIONS
from bayeslin.inference.shapes import weighing
from bayeslin.numerics.integration.accuracy import ConvergenceError
from support import kinds

X = np.linspace(1, 11, 60)
ERRORS = np.random.default_rng(0).normal(0, 0.02, 60)
DATA = pd.DataFrame({"x": X, "g": ["a", "b"] * 30, "y": 4 * X / (3 + X) + 5 * ERRORS})
EQUATION = "y = top*x/(half + x)"
TERMS = {
    "decay(x)": (3 * 0.5 ** ((X - 1) / 2), [3, 2]),
    "peak(x)": (5 * stats.norm.pdf(X, 4, 2 / 2.35482), [5, 4, 2]),
    'peak(x, form="lorentzian")': (5 * stats.cauchy.pdf(X, 4, 1), [5, 4, 2]),
    'peak(x, form="voigt")': (50 * voigt_profile(X - 5, 0.5, 0.5), [50, 5, 1.8007, 1 / 1.8007]),
    "peak(x, 2)": (
        5 * stats.norm.pdf(X, 8, 1 / 2.35482) - stats.norm.pdf(X, 3, 2 / 2.35482),
        [-1, 3, 2, 5, 8, 1],
    ),
    "sinusoid(x)": (2 * np.cos(2 * np.pi * (X - 1) / 1.7 - 3), [2, 1.7, 3]),
    "hinge(x)": (np.where(X < 5, 2, -1) * (X - 5), [2, 5, -1]),
    "step(x)": (2 * (X > 6), [2, 6]),
    "logistic(log(x))": (3 / (1 + (4 / X) ** 4), [3, np.log(4), 0.25]),
    "saturation(x)": (20 * X / (3 + X), [20, 3]),
    "power(x)": (2 * X**1.5, [2, 1.5]),
}


@pytest.mark.parametrize("term", TERMS)
def test_a_term_reports_what_people_quote(term):
    curve, truth = TERMS[term]
    rows = DATA.assign(y=7 + (DATA["g"] == "b") + curve + ERRORS)
    fit = bl.fit(f"y ~ g + {term}", rows)
    assert_allclose(fit.coefficients["median"], [7, 1, *truth], rtol=0.05)
    names = {"x": X, "g": rows["g"], "pi": np.pi, "max": np.maximum}
    names["voigt"] = FUNCTIONS["voigt"][0]
    names |= {name: getattr(np, name) for name in ("exp", "log", "sqrt", "cos")}
    text = fit.equation.split(", where")[0][4:].replace("^", "**").replace("g[b]", "(g == 'b')")
    found = fit.curve(rows)
    assert (np.abs(eval(text, names) - found.median) < 0.5 * found.sd).all()  # noqa: S307


@pytest.mark.parametrize(
    "noise", ["normal", "student", "power", bl.Spread("g"), "ar1", "robust"], ids=str
)
def test_answers_follow_from_the_draws(noise, tmp_path):
    fit = bl.fit(EQUATION, DATA, noise=noise)
    top, half = fit.draw(20_000).to_numpy().T[:, :, None]
    new = DATA[::25]
    x = new["x"].to_numpy()
    for found, draws in [
        (fit.curve(new), top * x / (half + x)),
        (fit.derivative(new, "x"), top * half / (half + x) ** 2),
        (fit.integral("x", 0, 5), top * (5 - half * np.log1p(5 / half))),
    ]:
        assert_allclose((found.mean - draws.mean(axis=0)) / found.sd, 0, atol=0.05)
        central = np.clip(draws, *np.quantile(draws, [0.0005, 0.9995], axis=0))
        assert_allclose(found.sd, central.std(axis=0), rtol=0.05)
    reading = fit.predict(new)
    assert_allclose(reading.draw(20_000).std(axis=0), reading.sd, rtol=0.1)
    assert_allclose(reading.cdf(reading.interval()[1]), 0.975, atol=1e-6)
    fit.save(tmp_path / "fit.json")
    loaded = bl.load(tmp_path / "fit.json")
    assert_allclose(loaded.predict(new).to_frame(), reading.to_frame(), rtol=1e-9)
    assert loaded.equation == fit.equation
    with pytest.raises(bl.InputError, match="need every row"):
        loaded.update(DATA)


def test_checks_and_calibration():
    fit = bl.fit(EQUATION, DATA)
    assert not fit.notes
    assert fit.invert(2).median == pytest.approx(3, abs=0.15)
    assert fit.plot("fit", ax=Figure().subplots()).lines
    without = bl.fit(EQUATION, DATA[1:]).predict(DATA[:1]).logpdf(DATA["y"][0])
    assert fit.loo().rows["log_density"][0] == pytest.approx(without[0], abs=0.05)
    assert_allclose(bl.fit(EQUATION, DATA[:9]).update(DATA[9:]).coefficients, fit.coefficients)
    spoilt = bl.fit(EQUATION, DATA.assign(y=DATA["y"] + (DATA.index == 30)))
    assert [note.rows for note in spoilt.notes] == [(30,)]
    assert spoilt.outliers().idxmax() == 30
    assert "curvature" in kinds(bl.fit("y = a*x^b", DATA.assign(y=DATA["y"] - 4 * ERRORS)))


def test_a_range_averages_its_counts(tmp_path):
    fit = bl.fit("y ~ peak(x, 0:3)", DATA.assign(y=TERMS["peak(x)"][0] + 5 * ERRORS))
    assert fit.models["formula"][0] == "y ~ peak(x, 1)"
    assert_allclose(fit.coefficients["median"], fit.best.coefficients["median"], atol=0.01)
    assert list(fit.loo().models["formula"][:2]) == ["average", "y ~ peak(x, 1)"]
    fit.save(tmp_path / "fit.json")
    assert_allclose(bl.load(tmp_path / "fit.json").curve(DATA).mean, fit.curve(DATA).mean)


def test_each_group_may_have_its_own_curve():
    fits = bl.fit_many(EQUATION, DATA, by="g")
    assert_allclose(fits["b"].coefficients, bl.fit(EQUATION, DATA[1::2]).coefficients)


@pytest.mark.parametrize(
    ("equation", "terms", "names"),
    [
        ("y = top[g]*x/(half + x)", "y ~ 0 + g:saturation(x)", ["top[a]", "top[b]", "half"]),
        (
            "y = top[g]*x/(half[g] + x)",
            "y ~ 0 + saturation(x, by=g)",
            ["top[a]", "top[b]", "half[a]", "half[b]"],
        ),
    ],
)
def test_levels_may_share_a_shape_or_not(equation, terms, names, tmp_path):
    rows = DATA.assign(y=DATA["y"] * np.where(DATA["g"] == "b", 2, 1))
    fit, codes = bl.fit(equation, rows), np.arange(60) % 2

    def curve(x, *values):
        return np.take(values, codes) * x / (np.take(values[2:], codes, mode="clip") + x)

    best, covariance = curve_fit(curve, X, rows["y"], [4, 8, 3, 3][: len(names)])
    assert list(fit.coefficients.index) == names
    for each in fit, bl.fit(terms, rows):
        assert_allclose(each.coefficients["median"], best, rtol=0.003)
        assert_allclose(each.coefficients["sd"], covariance.diagonal() ** 0.5, rtol=0.05)
    fit.save(tmp_path / "fit.json")
    assert_allclose(bl.load(tmp_path / "fit.json").curve(rows).median, curve(X, *best), rtol=0.002)
    with pytest.raises(bl.InputError, match="has not seen"):
        fit.curve({"x": [1], "g": ["c"]})
    assert bl.fit(equation, rows, bounds={"half": (0, 2.9)}).coefficients["upper"].iloc[-1] < 2.9


def test_a_series_goes_on_from_its_last_error():
    errors = lfilter([1], [1, -0.8], 5 * ERRORS)
    fit = bl.fit(EQUATION, rows := DATA.assign(y=4 * X / (3 + X) + errors), noise="ar1")
    forecast, rho = fit.forecast(3), fit.scales["mean"]["correlation"]
    curve = fit.curve({"x": np.append(11, forecast.to_frame().index)}).mean
    expected = curve[1:] + rho ** np.arange(1, 4) * (rows["y"].iloc[-1] - curve[0])
    assert_allclose(forecast.mean, expected, atol=0.1 * forecast.sd.min())
    assert_allclose(forecast.draw(4000).std(axis=0), forecast.sd, rtol=0.06)
    assert_allclose(forecast.draw(4000).mean(axis=0), forecast.mean, atol=0.06 * forecast.sd.max())
    assert not fit.notes


def test_components_add_up_and_are_drawn():
    fit = bl.fit("y ~ g + peak(x, 2)", DATA.assign(y=7 + TERMS["peak(x, 2)"][0] + ERRORS))
    parts = fit.components(DATA)
    assert list(parts) == ["baseline", "peak 1", "peak 2"]
    assert_allclose(sum(part.mean for part in parts.values()), fit.curve(DATA).mean, atol=1e-3)
    assert_allclose(parts["peak 2"].median, 5 * stats.norm.pdf(X, 8, 1 / 2.35482), atol=0.05)
    assert len(fit.plot("components", ax=Figure().subplots()).lines) == 4
    axes = fit.plot("unknowns", ax=Figure().subplots(2, 3))
    assert [ax.get_xlabel() for ax in axes] == fit.unknowns
    with pytest.raises(bl.InputError, match="has none"):
        bl.fit("y ~ x", DATA).plot("components", ax=Figure().subplots())


def test_a_plateau_is_not_given_a_place_by_the_range_alone():
    fit = bl.fit("y = a*(1 - exp(-k*x))", DATA.assign(y=5 * (1 - np.exp(-X)) + 5 * ERRORS))
    assert "unbounded" in kinds(fit.invert(4.9, range=(0, 1000)))
    assert not fit.invert(3.5, range=(0, 1000)).notes


@pytest.mark.parametrize("term", ["peak(x)", "peak(x, 2)"])
def test_a_count_that_cannot_be_sampled_is_left_out_only_if_it_is_needless(term, monkeypatch):
    solve = weighing.solve

    def failing(found, *others):
        if len(found.joint.given.others) > 2:
            raise ConvergenceError("No.")
        return solve(found, *others)

    monkeypatch.setattr(weighing, "beyond", lambda *_: None)
    monkeypatch.setattr(weighing, "solve", failing)
    fit = bl.fit("y ~ peak(x, 0:2)", DATA.assign(y=TERMS[term][0] + ERRORS))
    if term == "peak(x)":
        assert "left-out" in kinds(fit)
    else:
        with pytest.raises(ConvergenceError, match="too open"):
            str(fit)


def test_signs_and_orders_are_folded():
    y = 3 * np.exp(-2 * X) + np.exp(-0.2 * X) + ERRORS / 100
    table = bl.fit("y = a*exp(-j*x) + b*exp(-k*x)", {"x": X, "y": y}).coefficients
    assert_allclose(table["median"], [1, 0.2, 3, 2], rtol=0.02)
    table = bl.fit(
        "y = a*exp(-((x - c)/w)^2)", DATA.assign(y=TERMS["peak(x)"][0] + ERRORS)
    ).coefficients
    assert table.loc["w", "lower"] > 0


def test_aliases_and_open_ends_are_named():
    t = np.append(np.arange(0, 3, 0.1), 100 + np.arange(0, 3, 0.1))
    fit = bl.fit("y ~ sinusoid(t)", {"t": t, "y": np.sin(5 * t) + 10 * ERRORS})
    assert "several-modes" in kinds(fit)
    assert kinds(bl.fit("y ~ 0 + saturation(x)", DATA.assign(y=X + 5 * ERRORS))) == ["unbounded"]


@pytest.mark.parametrize("size", ["k*j/(V*(k - j))", "k/(V*(k - j))"])
def test_rates_that_can_change_places_are_both_kept(size):
    rows = {"x": X - 1, "y": 5 * (np.exp(-0.1 * (X - 1)) - np.exp(-1.5 * (X - 1))) + ERRORS}
    fit = bl.fit(equation := f"y = {size}*(exp(-j*x) - exp(-k*x))", rows)
    assert kinds(fit) == ["several-modes"]
    assert_allclose(fit.coefficients.loc["k", ["lower", "upper"]], [0.1, 1.5], rtol=0.05)
    assert not bl.fit(equation, rows, bounds={"k": (0.5, None)}).notes


def test_a_few_wild_curves_do_not_lead_a_table():
    rows = {"x": [1, 2, 3, 4, 5, 7], "y": [8.3, 10.3, 19, 16, 15.6, 19.8]}
    table = bl.fit("y = a*(1 - exp(-k*x))", rows).predict({"x": [10]}).to_frame()
    assert table.columns[0] == "median"
    assert table["lower"][0] < table["mean"][0] < table["upper"][0]


@pytest.mark.parametrize(
    "options", [{"bounds": {"half": (0, 2)}}, {"prior": bl.Normal({"half": 2}, sd={"half": 0.05})}]
)
def test_a_bound_or_a_prior_that_the_data_reject_is_named(options):
    assert "prior-conflict" in kinds(bl.fit(EQUATION, DATA, **options))
    assert not bl.fit(EQUATION, DATA, bounds={"half": (0, 9)}).notes


def test_a_step_in_time_is_given_its_date():
    days = pd.date_range("2020-03-01", periods=60, freq="D")
    (note,) = bl.fit("y ~ step(day)", {"day": days, "y": (days > "2020-03-20") + ERRORS}).notes
    assert "2020-03-2" in note.text


def test_a_range_of_periods_that_is_too_coarse_names_the_term():
    t = np.arange(60.0)
    rows = {"t": t, "y": np.sin(2 * np.pi * t / 9.8) + 10 * ERRORS}
    notes = {note.kind: note.text for note in bl.fit("y ~ fourier(t, 5:20, 1)", rows).notes}
    assert "sinusoid(t)" in notes["too-coarse"]
    assert "too-coarse" not in kinds(bl.fit("y ~ fourier(t, 10, 1:4)", rows))


def test_your_own_function_wins_and_may_have_unknowns():
    own = bl.fit("y ~ hinge(x, 5)", DATA, functions={"hinge": lambda x, at: np.maximum(x - at, 0)})
    assert list(own.coefficients.index) == ["Intercept", "hinge(x, 5)"]
    fit = bl.fit("y = top*f(x, half)", DATA[::4], functions={"f": lambda x, k: x / (k + x)})
    expected = bl.fit(EQUATION, DATA[::4]).coefficients
    assert_allclose(fit.coefficients["median"], expected["median"], rtol=0.01)


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y = a*exp(-k*X)", {}, "but there is 'x'"),
        ("y = a*exp(-k*tiem)", {}, "but there is 'time'"),
        ("y = a*b*x", {}, "cannot tell a and b apart"),
        ("y = a*exp(b + k*x)", {}, "cannot tell a and b apart"),
        ("y = x*time", {}, "nothing is unknown"),
        ("y ~ a*exp(-k*x)", {}, "write the curve as an equation"),
        ("y ~ a*x/(k + x)", {}, "write = in place of ~"),
        ("y = a*f(k*x)", {"functions": {"f": math.exp}}, "NumPy's functions"),
        ("y = a*g", {}, "g is a category"),
        ("y = a*y + x", {}, "both sides"),
        ("y = a*sqrt(-1 - k^2 - x)", {}, "No values of a and k"),
        ("y = a*exp(-k*(x + 5000))", {}, "nearer its values"),
        ("wave = a*sin(w*year + phase)", {}, "nearer their values"),
        ("y ~ g:time:peak(x)", {}, "only added"),
        ("y ~ logistic(x, 2)", {}, r"Write logistic\(x\)"),
        ("y ~ peak(x) + (1 | g)", {}, "group effects"),
        ("y ~ peak(x) + trend(time)", {}, "trend"),
        ("y ~ peak(x, 0:1)", {"prior": bl.Normal(sd=1)}, "where models are compared"),
        ("y ~ step(x)", {"noise": "robust"}, "nearly straight"),
        ("y = a[g]*exp(-k*x) + a", {}, "wherever a appears"),
        ("y = x[g]*k", {}, "an unknown and then a column"),
        ('y = a*x + b*(g == "c")', {}, "no level 'c'"),
        ("y ~ decay(x, by=time)", {}, "fit_many"),
        ("y ~ peak(x)", {"bounds": {"centre": (0, 1)}}, "centre"),
        (["y = exp(-k*x)", "y ~ x"], {}, "multiplies it"),
    ],
)
def test_refusals_name_the_cause(formula, options, words):
    with pytest.raises(bl.InputError, match=words):
        str(
            bl.fit(
                formula,
                DATA.assign(
                    time=X**2, year=X + 2000, wave=np.sin(3 * X) + ERRORS, y=np.exp(-X / 2) + ERRORS
                ),
                **options,
            )
        )


@pytest.mark.parametrize("rows", [150, 1200])
def test_a_period_below_the_default_range_is_named_and_can_be_allowed(rows):
    rng = np.random.default_rng(1)
    t = np.sort(rng.choice(int(2.5 * rows), rows, replace=False) + rng.normal(0.3, 0.08, rows))
    data = {"t": t, "y": rng.normal(0.5 * np.sin(2 * np.pi * t / 0.567), 0.3)}
    notes = {note.kind: note.text for note in bl.fit("y ~ sinusoid(t)", data).notes}
    assert "0.567" in notes["shorter-period"]
    fit = bl.fit("y ~ sinusoid(t)", data, bounds={"sinusoid(t)[period]": (0.28, None)})
    assert fit.coefficients["median"]["sinusoid(t)[period]"] == pytest.approx(0.567, abs=1e-3)
    assert "/0.567" in fit.equation or "/0.566" in fit.equation
    assert not fit.notes


def test_a_sandwich_does_not_depend_on_how_the_curve_is_written():
    rng, firm = np.random.default_rng(0), np.arange(60) % 12
    rows = DATA.assign(firm=firm, y=9 - 8 * np.exp(-X / 9) + rng.normal(0, 0.1, 12)[firm] + ERRORS)
    one, other = (
        bl.fit(equation, rows.sort_values("firm"), noise=bl.Robust("firm"))
        for equation in ("y = a + (b - a)*exp(-k*x)", "y = a - b*exp(-x/k)")
    )
    # Only their fewest degrees of freedom differ, which widens all the rows alike.
    ratios = one.curve(rows).sd / other.curve(rows).sd
    assert np.ptp(ratios) < 0.02
    assert ratios.mean() == pytest.approx(1, abs=0.05)
    assert_allclose(one.curve(rows).median, other.curve(rows).median, atol=0.002)
    assert not one.notes
