"""Plots treat the other predictors as `means` does, and a number with two values as two groups."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import bayeslin as bl

RNG = np.random.default_rng(4)
DATA = {
    "x": RNG.uniform(1, 4, 90),
    "z": RNG.uniform(2, 9, 90),
    "treated": (RNG.random(90) < 0.25).astype(int),
    "site": RNG.choice(list("abc"), 90, p=[0.5, 0.3, 0.2]),
    "day": np.datetime64("2024-01-01") + np.arange(90, dtype="m8[D]"),
}
DATA["y"] = RNG.normal(9 + DATA["x"] * (1 + (DATA["site"] == "b")) + 2 * DATA["treated"], 0.4)


def draw(fit, kind=None, **options):
    ax = fit.plot(kind, ax=Figure().subplots(), **options)
    handles, labels = ax.get_legend_handles_labels()
    return ax, dict(zip(labels, handles, strict=True))


@pytest.mark.parametrize("x", ["site", "treated"])
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x*site + treated + z",
        "log(y) ~ site*treated + x + offset(log(z))",
        "y ~ site + treated + weekday(day)",
    ],
)
def test_levels_are_drawn_at_their_means(formula, x):
    fit = bl.fit(formula, DATA)
    ax, artists = draw(fit, "fit", x=x)
    means = fit.means(x, scale="response")
    assert_allclose(artists["curve"].get_ydata(), means.median)
    bars = np.array(artists["95% for curve"].get_segments())[..., 1]
    assert_allclose(bars.T, means.interval())
    assert "averaged over" in ax.get_title("right")


def test_a_curve_is_the_mean_at_each_x_and_the_rows_scatter_about_it():
    fit = bl.fit("y ~ x*site + treated + z", DATA)
    _, artists = draw(fit, "fit", x="x")
    x, curve = artists["curve"].get_data()
    assert_allclose(curve[::50], fit.means("x", at={"x": x[::50]}).mean)
    across, heights = np.asarray(artists["partial residuals"].get_offsets()).T
    residuals = DATA["y"] - fit.curve(DATA).mean
    assert_allclose(heights - np.interp(across, x, curve), residuals, atol=1e-10)


def test_a_number_with_two_values_is_two_groups():
    ax, artists = draw(bl.fit("y ~ treated", DATA))
    assert [label.get_text() for label in ax.get_xticklabels()] == ["0", "1"]
    assert artists["curve"].get_linestyle() == "None"
    groups = [DATA["y"][DATA["treated"] == value].mean() for value in (0, 1)]
    assert_allclose(artists["curve"].get_ydata(), groups)


def test_limits_ask_for_its_line():
    _, artists = draw(bl.fit("y ~ treated", DATA), limits=(0, 2))
    assert artists["curve"].get_linestyle() == "-"


def test_beside_another_predictor_each_of_the_two_has_a_curve():
    fit = bl.fit("y ~ dose*x", DATA | {"dose": 2.5 + 5 * DATA["treated"]})
    ax, _ = draw(fit)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["2.5", "7.5"]
    lines = [line for line in ax.lines if len(line.get_xdata())]
    for dose, line in zip((2.5, 7.5), lines, strict=True):
        assert_allclose(line.get_ydata(), fit.curve({"x": line.get_xdata(), "dose": dose}).mean)
