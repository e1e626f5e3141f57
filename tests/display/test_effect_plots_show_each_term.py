"""The kind `effect` shows a predictor's part of the curve, about its mean over the range."""

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import bayeslin as bl
from support import readings

matplotlib.use("Agg")
DATA = readings(n=40)


def drawn(fit, **options):
    ax = fit.plot("effect", ax=Figure().subplots(), **options)
    handles, labels = ax.get_legend_handles_labels()
    return ax, dict(zip(labels, handles, strict=True))


def test_a_linear_effect_has_the_band_of_its_slope_alone():
    fit = bl.fit("y ~ x + z", DATA)
    ax, artists = drawn(fit, x="z", level=0.8)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("z", "effect on y")
    z, effect = artists["effect"].get_data()
    slope, middle = fit.contrast({"z": 1}), (DATA["z"].min() + DATA["z"].max()) / 2
    assert_allclose(effect, slope.mean * (z - middle), atol=1e-10)
    outline = artists["80% for effect"].get_paths()[0].vertices
    ends = np.unique(outline[outline[:, 0] == z[-1], 1]) / (z[-1] - middle)
    assert_allclose(ends, np.ravel(slope.interval(0.8)))
    heights = DATA["y"] - fit.curve(DATA).mean + slope.mean * (DATA["z"] - middle)
    points = artists["partial residuals"].get_offsets()
    assert_allclose(points, np.column_stack([DATA["z"], heights]), atol=1e-10)


def test_the_default_is_the_smooth_and_limits_do_not_move_it():
    fit = bl.fit("y ~ z + smooth(x, 8)", DATA)
    low, high = DATA["x"].min(), DATA["x"].max()
    mean = fit.integral("x", low, high, at={"z": 0}).mean / (high - low)
    for limits in (None, (1, 2)):
        x, effect = drawn(fit, limits=limits)[1]["effect"].get_data()
        assert_allclose(effect, fit.curve({"x": x, "z": 0 * x}).mean - mean, atol=0.005)


def test_group_effects_are_shown_by_level():
    ax, artists = drawn(bl.fit("y ~ x + (1 | count)", DATA), x="count")
    assert [label.get_text() for label in ax.get_xticklabels()] == ["1", "2", "3"]
    assert abs(artists["effect"].get_ydata().sum()) < 1e-10


def test_several_smooths_get_a_panel_each():
    fit = bl.fit("y ~ smooth(x, 5) + error + smooth(log(weight), 5)", DATA)
    axes = fit.plot("effect")
    pyplot.close(axes[0].figure)
    assert [ax.get_xlabel() for ax in axes] == ["x", "weight"]
    given = Figure().subplots(2)
    assert list(fit.plot("effect", ax=given)) == list(given)
    with pytest.raises(bl.InputError, match=r"needs 2.*x="):
        drawn(fit)
    with pytest.raises(bl.InputError, match="probability"):
        drawn(fit, x="x", level=95)


def test_a_trend_in_another_predictor_cancels_from_the_band():
    fit = bl.fit("y ~ trend(t) + z", DATA | {"t": np.arange(40)})
    _, artists = drawn(fit, x="z")
    z, outline = artists["effect"].get_xdata(), artists["95% for effect"].get_paths()[0].vertices
    ends = np.unique(outline[outline[:, 0] == z[-1], 1]) / (z[-1] - z.mean())
    slope = fit.contrast({"z": 1})
    assert_allclose(ends, np.ravel(slope.interval()), atol=0.01 * slope.sd[0])
