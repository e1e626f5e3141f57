"""The kinds `residuals`, `sensitivity` and `models` show what the fit reports."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import bayeslin as bl
from support import readings


def draw(fit, kind, **options):
    return fit.plot(kind, ax=Figure().subplots(), **options)


@pytest.mark.parametrize(
    ("formula", "x", "label"),
    [
        ("y ~ poly(x, 2)", None, "x"),
        ("y ~ poly(x, 2) + z", None, "fitted value"),
        ("y ~ poly(x, 2) + z", "z", "z"),
        ("y ~ 1", None, "fitted value"),
    ],
)
def test_residuals_are_drawn_and_the_named_rows_marked(formula, x, label):
    data = readings(n=40)
    data["y"][[2, 17]] = np.nan, 30
    fit = bl.fit(formula, data)
    ax, fitted = draw(fit, "residuals", x=x), fit.curve(data).mean
    sd = np.hypot(fit.noise_sd.mean, fit.noise_sd.sd)
    expected = np.column_stack([data.get(label, fitted), (data["y"] - fitted) / sd])
    points, rings = (each.get_offsets() for each in ax.collections)
    assert (ax.get_xlabel(), ax.get_ylabel()) == (label, "standardised residual of y")
    assert_allclose(points, np.delete(expected, 2, axis=0))
    assert_allclose(rings, expected[[17]])
    assert [text.get_text() for text in ax.texts] == ["18"]


@pytest.mark.parametrize("given", ["sigma", "weights", "power", "spread", "x_sigma", "ar1", "log"])
def test_each_residual_is_over_its_own_noise_sd(given):
    rng = np.random.default_rng(2)
    x, errors = np.linspace(1, 30, 1200), rng.normal(size=1200)
    sd = 0.2 * x
    data = {"x": x, "sd": sd, "y": 3 * x + sd * errors}
    formula, options = "y ~ x", {"noise": given}
    if given in ("sigma", "weights"):
        options = {given: "sd" if given == "sigma" else "1/x^2"}
    elif given == "spread":
        options = {"noise": bl.Spread("log(x)")}
    elif given == "x_sigma":
        data |= {"x": x + sd / 10 * rng.normal(size=1200), "y": 3 * x + 0.3 * errors}
        options = {"x_sigma": {"x": "sd/10"}, "sigma": 0.3}
    elif given == "ar1":
        data["y"] = x + 7 * (errors + 0.7 * np.roll(errors, 1))
        options = {"noise": bl.AR1(time=False)}
    elif given == "log":
        formula, options, data["y"] = "log(y) ~ x", {}, np.exp(0.1 * x + 0.3 * errors)
    heights = draw(bl.fit(formula, data, **options), "residuals").collections[0].get_offsets()[:, 1]
    assert_allclose([third.std() for third in np.split(heights, 3)], 1, atol=0.12)
    if given == "sigma":
        fitted = bl.fit(formula, data, **options).curve(data).mean
        assert_allclose(heights, (data["y"] - fitted) / sd)


def test_an_exact_fit_has_residuals_of_zero():
    ax = draw(bl.fit("y ~ x", {"x": [1, 2, 3, 5], "y": [0.3, 0.6, 0.9, 1.5]}), "residuals")
    assert not ax.collections[0].get_offsets()[:, 1].any()


def test_clean_residuals_have_no_marks():
    ax = draw(bl.fit("y ~ poly(x, 2)", readings()), "residuals")
    assert len(ax.collections) == 1
    assert not ax.texts


@pytest.mark.parametrize("rows", [30, 6_000])
@pytest.mark.parametrize("x", ["day", "site"])
def test_residuals_follow_dates_and_categories(rows, x):
    data = readings(n=rows) | {
        "day": np.datetime64("2020-01-01") + np.arange(rows, dtype="m8[D]"),
        "site": np.resize(["North", "South"], rows),
    }
    data["y"][5] = 40
    ax = draw(bl.fit("y ~ day + site", data), "residuals", x=x, data=data)
    assert [text.get_text() for text in ax.texts] == ["6"]
    assert ax.get_xlim()[0] > (17_000 if x == "day" else -1)


def test_a_fit_without_rows_has_no_residuals():
    with pytest.raises(ValueError, match="without rows"):
        draw(bl.fit("y ~ x", prior=bl.Normal(sd=1), sigma=1), "residuals")


@pytest.mark.parametrize("formula", ["y ~ poly(x, 0:4)", "y ~ maybe(x, z, error)"])
def test_sensitivity_draws_the_leading_columns(formula):
    fit, scales = bl.fit(formula, readings()), [0.2, 1, 5]
    ax, table = draw(fit, "sensitivity", scales=scales, n=2), fit.sensitivity(scales)
    lines, names = ax.get_legend_handles_labels()
    assert set(names) == set(table.max().nlargest(2).index)
    assert ("inclusion" in ax.get_ylabel()) == ("maybe" in formula)
    for line, name in zip(lines, names, strict=True):
        assert_allclose(line.get_xydata(), np.column_stack([scales, table[name]]))


def test_sensitivity_leaves_out_a_forced_term():
    ax = draw(bl.fit("y ~ x + maybe(z, error)", readings()), "sensitivity")
    assert set(ax.get_legend_handles_labels()[1]) == {"z", "error"}


def test_models_names_each_noise_model():
    fit = bl.fit(["y ~ 1", "y ~ x"], readings(), noise=["normal", "ar1"])
    ax = draw(fit, "models")
    names = [label.get_text() for label in ax.get_yticklabels()]
    scores = fit.models.set_index(fit.models["formula"] + ", " + fit.models["noise"])
    assert len(set(names)) == 4
    assert_allclose(ax.collections[0].get_offsets()[:, 0], scores.loc[names, "log_bayes_factor"])
