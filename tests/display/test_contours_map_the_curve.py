"""The contour picture shows the fit's own curve, over the predictors that were asked for."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import bayeslin as bl

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.uniform([0, 10, -1], [3, 20, 1], (80, 3)), columns=["x", "z", "w"])
DATA["y"] = RNG.normal(np.sin(DATA.x) * DATA.z + DATA.w, 0.3)
DATA["day"], DATA["g"] = pd.date_range("2024-01-01", periods=80), list("ab") * 40


def drawn(fit, *kind, **options):
    return fit.plot(*kind, ax=Figure().add_subplot(), **options)


@pytest.mark.parametrize("show", ["mean", "sd"])
def test_the_shades_are_the_curve(show):
    fit = bl.fit("y ~ smooth(x, z, 5)", DATA)
    ax = drawn(fit, "contour", x="z", show=show, limits=((12, 18), (0, 2)))
    mesh = ax.collections[0]
    z, x = mesh.get_coordinates().reshape(-1, 2).T
    expected = getattr(fit.curve({"x": np.asarray(x), "z": np.asarray(z)}), show)
    assert_allclose(mesh.get_array().ravel(), expected)
    assert (ax.get_xlabel(), ax.get_xlim(), ax.get_ylim()) == ("z", (12, 18), (0, 2))
    assert_allclose(ax.lines[0].get_xydata(), DATA[["z", "x"]])


def test_a_surface_is_mapped_by_default():
    ax = drawn(bl.fit("y ~ w + g + smooth(z, x, 5)", DATA))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("z", "x")
    assert "typical" in ax.get_title("right")


@pytest.mark.parametrize("kind", [None, "contour"])
def test_the_dots_have_a_legend_clear_of_the_map_and_its_labels(kind):
    fit = bl.fit("y ~ smooth(x, z, 5)", DATA)
    ax = drawn(fit, kind)
    ax.figure.draw_without_rendering()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["data"]
    box = ax.get_legend().get_texts()[0].get_window_extent()
    others = [ax, ax.xaxis.label, *ax.get_xticklabels()]
    assert not any(box.overlaps(each.get_window_extent()) for each in others)
    bare = drawn(fit, kind, legend=False)
    assert (bare.get_legend(), bare.get_ylabel()) == (None, "z")


def test_names_stay_literal():
    name = r"$\oops_{$"  # fails to render if taken for mathtext
    fit = bl.fit(f"`{name}y` ~ smooth(`{name}x`, `{name}z`, 4)", DATA.add_prefix(name))
    (ax := drawn(fit)).figure.draw_without_rendering()
    assert ax.get_ylabel() == f"{name}z"


@pytest.mark.parametrize("options", [{"x": "day"}, {"y": "day"}])
def test_any_formula_and_dates_can_be_mapped(options):
    ax = drawn(bl.fit("y ~ x*day", DATA), "contour", **options)
    ax.figure.draw_without_rendering()
    assert {ax.get_xlabel(), ax.get_ylabel()} == {"x", "day"}


@pytest.mark.parametrize(
    ("terms", "options", "message"),
    [
        ("x + g", {}, "two numeric predictors"),
        ("x + z + g", {"y": "g"}, "out of x, z"),
        ("x + z", {"x": "x", "y": "x"}, "two different"),
        ("x + z", {"show": "width"}, "'mean' or 'sd'"),
    ],
)
def test_a_mistake_is_told_its_remedy(terms, options, message):
    with pytest.raises(bl.InputError, match=message):
        drawn(bl.fit(f"y ~ {terms}", DATA), "contour", **options)
