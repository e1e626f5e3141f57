"""With no kind, any model gets a picture that suits it."""

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import bayeslin as bl
from bayeslin.display import plots
from bayeslin.display.plots.choice import default_panels
from support import LINE, readings

matplotlib.use("Agg")

SITES = ["_hidden", r"$\bad$"]
DATA = readings(n=60) | {
    "site": np.resize(SITES, 60),
    "g": np.resize(list("abcdefghijklmno"), 60),
    "day": np.datetime64("2021-03-01") + np.arange(60, dtype="m8[D]"),
    "X": np.random.default_rng(1).normal(size=(60, 25)),
}


@pytest.mark.parametrize(
    ("formula", "kinds"),
    [
        ("y ~ 1", ["histogram"]),
        ("y ~ x + z", ["fit", "fit"]),
        ("y ~ day*site", ["levels"]),
        ("y ~ site + C(count)", ["levels"]),
        ("y ~ x + z + site", ["levels", "levels"]),
        ("y ~ x + (1 | g)", ["levels"]),
        ("y ~ (1 | g)", ["fit"]),
        ("y ~ X", ["predicted"]),
        ("y ~ maybe(x, z, weight)", ["inclusion"]),
        ("y ~ smooth(x, 6) + z", ["effect", "effect"]),
    ],
)
def test_each_model_gets_its_picture(formula, kinds):
    fit = bl.fit(formula, DATA)
    assert [panel.kind for panel in default_panels(fit, {})] == kinds
    axes = fit.plot(data=DATA)
    assert np.shape(axes) == ((len(kinds),) if len(kinds) > 1 else ())
    (figure := np.ravel(axes)[0].figure).canvas.draw()
    pyplot.close(figure)


def test_each_level_has_its_own_line_and_name():
    fit = bl.fit("y ~ x*site", DATA)
    ax = fit.plot(ax=Figure().subplots())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == sorted(SITES)
    lines = [line for line in ax.lines if len(line.get_xdata())]
    for site, line in zip(sorted(SITES), lines, strict=True):
        x = line.get_xdata()
        assert_allclose(line.get_ydata(), fit.curve({"x": x, "site": [site] * len(x)}).mean)


def test_many_rows_are_sampled_and_it_says_so():
    ax = bl.fit("y ~ x + C(count)", readings(n=20_000)).plot(ax=Figure().subplots())
    assert ax.get_title("right").endswith("of 20,000 rows")


def test_without_rows_many_predictors_show_their_coefficients(tmp_path):
    bl.fit("y ~ X", DATA).save(tmp_path / "fit.json")
    ax = bl.load(tmp_path / "fit.json").plot(ax=Figure().subplots())
    assert len(ax.get_yticklabels()) == 20


def test_save_follows_the_name_and_leaves_pyplot_alone(tmp_path):
    fit, before = bl.fit("y ~ x", LINE), pyplot.get_fignums()
    plots.save(fit, tmp_path / "a.PNG")
    assert (tmp_path / "a.PNG").read_bytes().startswith(b"\x89PNG")
    assert pyplot.get_fignums() == before
    for name in ("a.docx", "a"):
        with pytest.raises(bl.InputError, match=r"\.png"):
            plots.save(fit, tmp_path / name)


def test_a_band_follows_every_cycle_of_a_large_mixture():
    x = np.arange(72.0)
    y = np.sin(x * np.pi / 6) + 0.3 * np.cos(x * np.pi / 2) + readings(n=72)["z"] / 20
    fit = bl.fit("y ~ x + fourier(x, 12, 1:6)", {"x": x, "y": y}, noise=["normal", "ar1"])
    ax = fit.plot(ax=Figure().subplots())
    grid = ax.lines[0].get_xdata()
    lower = ax.collections[1].get_paths()[0].vertices[1 : len(grid) + 1, 1]
    exact = fit.curve({"x": grid[::13]}).interval()[0]
    assert_allclose(lower[::13], exact, rtol=0, atol=0.002 * np.ptp(ax.get_ylim()))
