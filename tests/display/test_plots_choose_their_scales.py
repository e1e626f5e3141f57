"""Log axes are chosen or asked for, and a transformed response is drawn on its own scale."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import bayeslin as bl
from bayeslin.display.plots.choice import default_panels, residual_panel

RNG = np.random.default_rng(3)
CONC = np.repeat([0.1, 0.3, 1, 3, 10, 30, 100, 300], 3)
ERRORS = RNG.normal(size=24)
DATA = {
    "conc": CONC,
    "signal": 5 * CONC * np.exp(0.05 * ERRORS),
    "dose": np.where(CONC > 0.1, CONC, 0),
    "effect": 20 + 60 * CONC / (5 + CONC) + ERRORS,
    "x": np.linspace(1, 5, 24),
    "z": RNG.normal(size=24),
    "y": np.exp(np.linspace(1, 3, 24) + 0.2 * ERRORS),
    "site": np.resize(["a", "b"], 24),
    "day": np.datetime64("2024-01-01") + np.arange(24, dtype="m8[D]"),
}


def draw(fit, kind=None, **options):
    ax = fit.plot(kind, ax=Figure().subplots(), **options)
    handles, labels = ax.get_legend_handles_labels()
    return ax, dict(zip(labels, handles, strict=True))


def ends_at(band, x):
    outline = band.get_paths()[0].vertices
    return np.unique(outline[outline[:, 0] == x, 1])


@pytest.mark.parametrize(
    ("formula", "options", "scales"),
    [
        ("signal ~ conc", {}, "log log"),
        ("signal ~ conc + site", {}, "log log"),
        ("effect ~ log(conc)", {}, "log linear"),
        ("effect ~ sqrt(dose)", {}, "symlog linear"),
        ("signal ~ conc", {"log": "none"}, "linear linear"),
        ("signal ~ conc", {"log": "y"}, "linear log"),
        ("signal ~ conc", {"limits": (-5, 50)}, "linear log"),
        ("log(signal) ~ log(conc)", {"kind": "predicted"}, "log log"),
        ("signal ~ conc", {"kind": "predicted"}, "symlog symlog"),
        ("signal ~ conc", {"kind": "residuals"}, "log linear"),
        ("signal ~ 1", {}, "log linear"),
        ("y ~ x", {}, "linear linear"),
        ("y ~ x", {"log": "xy"}, "log log"),
        ("y ~ x", {"kind": "draws", "log": "x"}, "log linear"),
        ("y ~ x + z", {"kind": "effect", "log": "x"}, "log linear"),
        ("y ~ x + conc", {"kind": "contour"}, "linear log"),
        ("y ~ day", {"kind": "forecast", "log": "y"}, "linear log"),
    ],
)
def test_an_axis_is_logarithmic_where_that_suits_or_is_asked_for(formula, options, scales):
    ax, _ = draw(bl.fit(formula, DATA), **options)
    ax.figure.draw_without_rendering()
    assert f"{ax.get_xscale()} {ax.get_yscale()}" == scales


def test_a_curve_is_evenly_drawn_along_a_log_axis():
    x = draw(bl.fit("effect ~ log(conc)", DATA))[1]["curve"].get_xdata()
    assert_allclose(x, np.geomspace(0.1, 300, len(x)))


@pytest.mark.parametrize("log", [None, "xy"])
def test_blanks_stay_in_sight(log):
    data = DATA | {"signal": np.where(DATA["dose"], DATA["signal"], 0.05 * ERRORS)}
    ax, artists = draw(bl.fit("signal ~ dose", data), log=log)
    assert (ax.get_xscale(), ax.get_yscale()) == ("symlog", "symlog")
    ax.figure.draw_without_rendering()
    places = ax.transData.transform(artists["data"].get_offsets())
    assert len(places) == 24
    assert all(ax.bbox.contains(*place) for place in places)
    assert "0" in [label.get_text() for label in ax.get_xticklabels()]


def test_the_density_of_many_rows_has_even_cells_on_log_axes():
    x = np.exp(RNG.uniform(0, 9, 6000))
    ax, _ = draw(bl.fit("log(y) ~ log(x)", {"x": x, "y": x * RNG.lognormal(0, 0.2, 6000)}))
    mesh = ax.collections[-1]
    assert mesh.get_array().sum() == 6000
    assert_allclose(np.diff(np.log(mesh.get_coordinates()[0, :, 0]), 2), 0, atol=1e-9)


@pytest.mark.parametrize(
    "formula", ["log(y) ~ x", "sqrt(y) ~ x", "1/y ~ x", ["sqrt(y) ~ x", "log(y) ~ x"]]
)
def test_curve_bands_and_points_are_on_the_responses_own_scale(formula):
    fit = bl.fit(formula, DATA)
    ax, artists = draw(fit, level=0.8)
    x, curve = artists["curve"].get_data()
    assert ax.get_ylabel() == "y"
    assert_allclose(artists["data"].get_offsets()[:, 1], DATA["y"])
    assert_allclose(curve, fit.curve({"x": x}, scale="response").median, rtol=1e-5)
    for name, ask in (("curve", fit.curve), ("new reading", fit.predict)):
        expected = np.ravel(ask({"x": x[9]}, scale="response").interval(0.8))
        assert_allclose(ends_at(artists[f"80% for {name}"], x[9]), expected, rtol=1e-5)


@pytest.mark.parametrize(
    "formula", ["log(y) ~ decay(x)", ["sqrt(y) ~ decay(x)", "log(y) ~ decay(x)"]]
)
def test_an_interpolated_band_is_within_a_lines_width_of_the_exact_one(formula):
    falling = DATA | {"y": np.exp(1 + 2 * np.exp(1 - DATA["x"]) + 0.1 * ERRORS)}
    fit = bl.fit(formula, falling)
    _, artists = draw(fit)
    x = artists["curve"].get_xdata()[3::41]
    exact = np.transpose(fit.curve({"x": x}, scale="response").interval())
    found = [ends_at(artists["95% for curve"], each) for each in x]
    assert_allclose(found, exact, rtol=0, atol=0.003 * np.ptp(falling["y"]))


def test_a_band_with_no_end_leaves_the_data_in_view():
    ax, _ = draw(bl.fit("1/y ~ x", DATA))
    assert DATA["y"].max() < ax.get_ylim()[1] < 10 * DATA["y"].max()


def test_the_models_scale_can_be_asked_for():
    ax, artists = draw(bl.fit("log(y) ~ x", DATA), scale="model")
    assert ax.get_ylabel() == "log(y)"
    assert_allclose(artists["data"].get_offsets()[:, 1], np.log(DATA["y"]))


def test_a_left_side_that_cannot_be_undone_is_drawn_as_it_is():
    assert draw(bl.fit("I(y/x) ~ z", DATA))[0].get_ylabel() == bl.fit("I(y/x) ~ z", DATA).response


def test_partial_residuals_and_error_bars_are_undone_too():
    fit = bl.fit("log(y) ~ x + z", DATA, sigma=0.2)
    _, artists = draw(fit, x="x")
    bars = np.array(artists["partial residuals ± 1 sd"].lines[2][0].get_segments())[..., 1]
    moved = DATA["y"] * np.exp(fit.coefficient_means()["z"] * (DATA["z"].mean() - DATA["z"]))
    assert_allclose(bars, np.outer(moved, np.exp([-0.2, 0.2])))


def test_the_fan_is_on_the_responses_own_scale():
    fit = bl.fit("log(y) ~ day", DATA)
    ax, artists = draw(fit, "forecast", steps=4)
    assert ax.get_ylabel() == "y"
    assert_allclose(artists["forecast"].get_ydata(), fit.forecast(4, scale="response").median)
    assert_allclose(artists["data"].get_ydata(), DATA["y"])


def test_the_default_picture_gives_each_panel_what_it_can_take():
    fit = bl.fit("log(y) ~ smooth(x, 5) + z", DATA)
    panels = default_panels(fit, {"log": "xy"})
    assert [(each.kind, each.options["log"]) for each in panels] == [("fit", "xy"), ("fit", "y")]
    assert {each.kind for each in default_panels(fit, {"scale": "model"})} == {"effect"}
    options = {"log": "xy", "scale": "response", "labels": {"y": "Y"}}
    panel = residual_panel(bl.fit("log(y) ~ x", DATA), options)
    assert panel == ("residuals", {"log": "x", "labels": {"y": "Y"}})


@pytest.mark.parametrize(
    ("formula", "options", "remedy"),
    [
        ("y ~ x", {"log": True}, "'x', 'y', 'xy' or 'none'"),
        ("y ~ z", {"log": "x"}, "z goes down to.*Leave that axis out"),
        ("z ~ x", {"log": "y"}, "z goes down to.*Leave that axis out"),
        ("y ~ day", {"log": "x"}, "is a date"),
        ("y ~ site", {"log": "x"}, "is a category"),
        ("y ~ x", {"kind": "residuals", "log": "y"}, "Choose 'x' or 'none'"),
        ("y ~ x", {"kind": "models", "log": "x"}, "no option log="),
        ("y ~ x", {"scale": "y"}, "response"),
        ("y ~ x", {"kind": "residuals", "scale": "y"}, "response"),
        ("log(y) ~ x", {"kind": "residuals", "scale": "response"}, "Leave out scale="),
        ("log(y) ~ x", {"kind": "effect", "scale": "response"}, "kind 'fit'"),
        ("I(y/x) ~ z", {"scale": "response"}, "several columns"),
        (["y ~ x", "log(y) ~ x"], {"scale": "model"}, "ask best"),
    ],
)
def test_an_option_that_cannot_be_met_is_refused(formula, options, remedy):
    with pytest.raises(bl.InputError, match=remedy):
        draw(bl.fit(formula, DATA), **options)
