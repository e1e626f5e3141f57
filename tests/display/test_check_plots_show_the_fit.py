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
    expected = np.column_stack([data.get(label, fitted), data["y"] - fitted])
    points, rings = (each.get_offsets() for each in ax.collections)
    assert ax.get_xlabel() == label
    assert_allclose(points, np.delete(expected, 2, axis=0))
    assert_allclose(rings, expected[[17]])
    assert [text.get_text() for text in ax.texts] == ["18"]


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


def test_models_names_each_noise_model():
    fit = bl.fit(["y ~ 1", "y ~ x"], readings(), noise=["normal", "ar1"])
    ax = draw(fit, "models")
    names = [label.get_text() for label in ax.get_yticklabels()]
    scores = fit.models.set_index(fit.models["formula"] + ", " + fit.models["noise"])
    assert len(set(names)) == 4
    assert_allclose(ax.collections[0].get_offsets()[:, 0], scores.loc[names, "log_bayes_factor"])
