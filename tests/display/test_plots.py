"""Pictures show the numbers that the fit reports, and refuse what they cannot draw."""

import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.collections import QuadMesh
from matplotlib.dates import date2num
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import bayeslin as bl
from bayeslin.display.plots import KINDS
from bayeslin.errors import InputError

matplotlib.use("Agg")

# The others need a category, no predictor at all, two of them, groups, or a clock.
SPECIAL_KINDS = "unknowns", "components", "levels", "histogram", "contour", "groups", "forecast"
GENERAL_KINDS = [kind for kind in KINDS if kind not in SPECIAL_KINDS]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture
def data():
    rng = np.random.default_rng(5)
    x, z, error = rng.uniform(1, 4, 25), rng.normal(7, 2, 25), rng.uniform(0.2, 0.6, 25)
    return {"x": x, "z": z, "error": error, "y": 2 - 0.7 * x + 0.4 * z + rng.normal(0, error)}


@pytest.fixture
def prior():
    return bl.fit("y ~ x", sigma=0.2, prior=bl.Normal(sd=1.5))


def terms_for(kind, term):
    return f"maybe({term})" if kind in ("inclusion", "map") else term


def artist(ax, label):
    handles, labels = ax.get_legend_handles_labels()
    return handles[labels.index(label)]


def heat_map(ax):
    """The points (m, m, 2) and heights (m, m) of the mesh."""
    (mesh,) = (each for each in ax.collections if isinstance(each, QuadMesh))
    return np.asarray(mesh.get_coordinates()), np.asarray(mesh.get_array())


def test_importing_the_plots_does_not_import_matplotlib():
    code = "import sys, bayeslin.display.plots; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("kind", GENERAL_KINDS)
def test_every_kind_uses_the_given_axes_and_keeps_names_literal(kind, data):
    name = r"$\oops_{$"  # fails to render if taken for mathtext
    fit = bl.fit(
        f"`{name}y` ~ " + terms_for(kind, f"`{name}x`"),
        {f"{name}x": data["x"], f"{name}y": data["y"]},
    )
    ax = Figure().subplots()
    assert fit.plot(kind, ax=ax) is ax
    ax.figure.draw_without_rendering()
    assert not pyplot.get_fignums()


def test_fit_shows_data_curve_and_bands(data):
    fit = bl.fit("y ~ poly(x, 0:3)", data)
    ax = fit.plot(level=0.8)
    x, y = artist(ax, "curve").get_data()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x", "y")
    assert_allclose(x[[0, -1]], [data["x"].min(), data["x"].max()])
    assert_allclose(y, fit.curve({"x": x}).mean)
    assert_allclose(artist(ax, "data").get_offsets(), np.column_stack([data["x"], data["y"]]))
    for name, estimate in (("curve", fit.curve), ("new reading", fit.predict)):
        outline = artist(ax, f"80% for {name}").get_paths()[0].vertices
        edge = outline[outline[:, 0] == x[7], 1]
        assert_allclose(np.sort(edge), np.ravel(estimate({"x": x[[7]]}).interval(0.8)), rtol=1e-6)


def test_quoted_error_bars_are_drawn_and_set_the_new_reading(data):
    ax = bl.fit("y ~ x", data, sigma="error").plot()
    bars = np.array(artist(ax, "data ± 1 sd").lines[2][0].get_segments())
    assert_allclose(np.ptp(bars[..., 1], axis=1) / 2, data["error"])
    assert artist(ax, f"95% for new reading (±{np.median(data['error']):.3g})")


def test_weights_size_the_points(data):
    ax = bl.fit("y ~ x", data, weights="z").plot()
    sizes = artist(ax, "data, sized by weight").get_sizes()
    assert_allclose(sizes / sizes[0], data["z"] / data["z"][0])


def test_the_lightest_rows_stay_visible():
    x = np.geomspace(0.1, 1000, 12)
    fit = bl.fit("y ~ x", {"x": x, "y": x * (2 + 0.1 * np.cos(x))}, weights="1/x^2")
    sizes = artist(fit.plot(), "data, sized by weight").get_sizes()
    assert 9 <= sizes.min() < sizes.max() < 100
    assert (np.diff(sizes) < 0).all()


@pytest.mark.parametrize(("formula", "x"), [("y ~ x + z", "z"), ("y ~ X", "X[1]")])
def test_other_predictors_are_held_and_the_data_become_partial_residuals(formula, x, data):
    data["X"] = np.column_stack([data["x"], data["z"]])
    fit = bl.fit(formula, data)
    ax = fit.plot(x=x)
    z, heights = np.asarray(artist(ax, "partial residuals").get_offsets()).T
    line = np.interp(z, *artist(ax, "curve").get_data())
    assert ax.get_xlabel() == x
    assert_allclose(z, data["z"])
    assert_allclose(heights - line, data["y"] - fit.curve(data).mean, atol=1e-10)


def test_many_rows_are_shown_as_a_density():
    x, noise = np.random.default_rng(1).normal(size=(2, 20_000))
    ax = bl.fit("y ~ x", {"x": x, "y": x + noise}).plot()
    assert np.ma.sum(ax.collections[-1].get_array()) == 20_000
    assert artist(ax, "data (density of 20,000 rows)")


def test_data_and_limits_choose_the_rows_shown(data):
    ax = bl.fit("y ~ x", data).plot(data=data, limits=(0, 3))
    assert ax.get_xlim() == (0, 3)
    assert_allclose(artist(ax, "data").get_offsets()[:, 1], data["y"][data["x"] <= 3])


@pytest.mark.parametrize("kind", ["fit", "draws"])
@pytest.mark.parametrize("name", ["sigma", "weights"])
def test_arrays_given_to_the_fit_can_be_passed_again_with_data(kind, name, data):
    arrays = {name: data["error"]}
    fit = bl.fit("y ~ x", data, **arrays)
    assert fit.plot(kind, data=data, **arrays).get_ylim() == pytest.approx(
        fit.plot(kind).get_ylim()
    )


def test_dates_get_a_calendar_axis(data):
    data["day"] = np.datetime64("2021-03-01") + np.arange(25, dtype="m8[D]")
    ax = bl.fit("y ~ day", data).plot(limits=("2021-02-01", "2021-05-01"))
    assert_allclose(ax.get_xlim(), date2num(np.array(["2021-02-01", "2021-05-01"], "M8[D]")))
    assert_allclose(artist(ax, "data").get_offsets()[:, 0], date2num(data["day"]))


def test_a_category_gets_one_estimate_for_each_level(data):
    data["site"] = np.where(data["z"] > 7, "North", "South")
    ax = bl.fit("y ~ site", data).plot()
    means = [data["y"][data["site"] == text.get_text()].mean() for text in ax.get_xticklabels()]
    assert_allclose(artist(ax, "curve").get_ydata(), means)


def test_draws_are_whole_curves_and_follow_the_seed(prior):
    def curves(seed):
        ax = prior.plot("draws", n=7, seed=seed, limits=(-1, 1))
        assert artist(ax, "7 prior draws")
        return np.array([line.get_ydata() for line in ax.lines])

    first = curves(1)
    assert len(first) == 7
    assert_allclose(np.diff(first, 2), 0, atol=1e-10)
    assert_array_equal(first, curves(1))
    assert not np.allclose(first, curves(2))


@pytest.mark.parametrize(
    ("options", "column"),
    [({}, "log_bayes_factor"), ({"sigma": 0.9, "prior": bl.Normal(sd=4)}, "log_evidence")],
)
def test_models_shows_the_most_probable_in_order_of_size(options, column, data):
    fit = bl.fit("y ~ poly(x, 0:5)", data, **options)
    ax = fit.plot("models", n=4)
    expected = fit.models.head(4).sort_values("size")
    assert [text.get_text() for text in ax.get_yticklabels()] == list(expected["formula"])
    assert_allclose(ax.collections[0].get_offsets()[:, 0], expected[column])


def test_models_marks_candidates_without_a_bayes_factor(data):
    data["y"] = 3 + 2 * data["x"]
    ax = bl.fit("y ~ poly(x, 0:1)", data).plot("models")
    assert [text.get_text() for text in ax.texts] == ["ruled out"]


def test_density_of_an_empty_fit_is_the_prior(prior):
    ax = prior.plot("density", limits=((-1, 2), (-3, 4)))
    points, heights = heat_map(ax)
    assert_allclose([ax.get_xlim(), ax.get_ylim()], [(-1, 2), (-3, 4)])
    assert_allclose(heights, stats.norm(0, 1.5).pdf(points).prod(axis=-1))


@pytest.mark.parametrize(("formula", "tolerance"), [("y ~ x", 1e-9), ("y ~ poly(x, 3)", 0.04)])
def test_density_is_the_marginal_of_the_named_pair(formula, tolerance, data):
    fit, names = bl.fit(formula, data, sigma=0.4), ["x", "Intercept"]
    ax = fit.plot("density", coefficients=names)
    points, heights = heat_map(ax)
    mean, covariance = fit.coefficients["mean"][names], fit.covariance.loc[names, names]
    expected = stats.multivariate_normal(mean, covariance).pdf(points)
    assert [ax.get_xlabel(), ax.get_ylabel()] == names
    assert_allclose(heights, expected, rtol=0, atol=tolerance * expected.max())


def test_likelihood_of_one_point_is_a_ridge(prior):
    ax = prior.update({"x": [0.6], "y": [0.1]}).plot("likelihood", limits=(-1, 1))
    points, heights = heat_map(ax)
    assert_allclose(heights, np.exp(-0.5 * ((points @ [1, 0.6] - 0.1) / 0.2) ** 2), atol=1e-4)


def test_likelihood_under_a_flat_prior_is_the_profile(data):
    fit, names = bl.fit("y ~ x + z", data, sigma=0.4), ["Intercept", "x"]
    points, heights = heat_map(fit.plot("likelihood"))
    mean, covariance = fit.coefficients["mean"][names], fit.covariance.loc[names, names]
    expected = stats.multivariate_normal(mean, covariance).pdf(points)
    assert_allclose(heights, expected / expected.max(), atol=1e-9)


@pytest.mark.parametrize("kind", GENERAL_KINDS)
def test_one_degree_of_freedom_can_be_drawn(kind):
    rows = {"x": [1, 2, 4], "y": [1.0, 2.5, 3.9]}
    bl.fit(f"y ~ {terms_for(kind, 'x')}", rows).plot(kind).figure.canvas.draw()


@pytest.mark.parametrize(
    ("formula", "options", "remedy"),
    [
        ("y ~ x", {"kind": "fits"}, "one of fit, draws"),
        ("y ~ x", {"colour": "red"}, "options are x, limits, level, data"),
        ("y ~ x", {"kind": "models", "x": "x"}, "no option x="),
        ("y ~ x", {"x": "z"}, "one of x"),
        ("y ~ x", {"limits": (2, 1)}, "increasing"),
        ("y ~ x", {"kind": "density", "limits": 3}, r"\(low, high\)"),
        ("y ~ x", {"kind": "draws", "n": 0}, "at least 1"),
        ("y ~ x", {"kind": "density", "coefficients": ["x", "w"]}, "out of Intercept, x"),
        ("y ~ 1", {"kind": "fit"}, "no predictor"),
        ("y ~ 0 + x", {"kind": "density"}, "two coefficients"),
        ("y ~ poly(x, 1:2)", {"kind": "likelihood"}, r"fit\.best\.plot"),
    ],
)
def test_refusals_name_the_remedy_and_leave_no_figure(formula, options, remedy, data):
    with pytest.raises(InputError, match=remedy):
        bl.fit(formula, data).plot(**options)
    assert not pyplot.get_fignums()


@pytest.mark.parametrize(("kind", "remedy"), [("draws", "limits="), ("likelihood", "update")])
def test_an_empty_fit_says_what_it_lacks(kind, remedy, prior):
    with pytest.raises(InputError, match=remedy):
        prior.plot(kind)
