"""Axes take the user's words, tick labels keep apart, and names in any script have their glyphs."""

import re
from itertools import pairwise

import numpy as np
import pytest
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import findSystemFonts, fontManager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text
from numpy.testing import assert_allclose

import bayeslin as bl
from bayeslin.display import plots

RNG = np.random.default_rng(6)
STEPS = np.arange(120)
DATA = {
    "x": RNG.uniform(1, 4, 120),
    "z": RNG.normal(size=120),
    "y": RNG.uniform(5, 9, 120),
    "site": np.resize(["a", "x"], 120),
    "g": np.resize(list("abcdef"), 120),
    "day": np.datetime64("2024-01-01") + STEPS.astype("m8[D]"),
    "long": np.resize([f"Warwickshire Water Meadow {i}" for i in range(4)], 120),
    "many": np.resize([f"plot {i}" for i in range(60)], 120),
    "large": 100_000 + 7_000.0 * STEPS,
    "decades": 10 ** (STEPS / 10 - 5),
    "X": RNG.normal(size=(120, 40)),
}
WORDS = {"x": r"Cost ($\oops in $m)", "y": "Yield (t)", "site": "Site", "day": "Date", "g": "Farm"}


def drawn(fit, kind=None, size=(6.4, 4.2), **options):
    ax = fit.plot(kind, ax=Figure(size, layout="constrained").subplots(), **options)
    ax.figure.draw_without_rendering()
    return ax


@pytest.mark.parametrize(
    ("formula", "kind", "expected"),
    [
        ("log(y) ~ x", None, [WORDS["x"], "Yield (t)"]),
        ("y ~ x + site", None, [WORDS["x"], "Site (95% for curve)"]),
        ("y ~ x", "draws", [WORDS["x"], "Yield (t)"]),
        ("y ~ x + z", "effect", [WORDS["x"], "effect on Yield (t)"]),
        ("log(y) ~ x", "residuals", [WORDS["x"], "standardised residual of log(Yield (t))"]),
        ("y ~ x + z", "contour", [WORDS["x"], "z", "Yield (t)"]),
        ("y ~ day", "forecast", ["Date", "Yield (t)"]),
        ("y ~ x", "predicted", ["Yield (t)"]),
        ("y ~ 1", None, ["Yield (t)"]),
        ("y ~ x + site", "coefficients", [WORDS["x"], "Site[x]"]),
        ("y ~ maybe(x, z)", "inclusion", [WORDS["x"], "z"]),
        ("y ~ x", "density", [WORDS["x"]]),
        ("y ~ (1 | g)", "groups", ["1|Farm, with 95% interval"]),
    ],
)
def test_labels_rename_columns(formula, kind, expected):
    labels = {name: WORDS[name] for name in re.findall(r"\w+", formula) if name in WORDS}
    figure = drawn(bl.fit(formula, DATA), kind, labels=labels).figure
    assert set(expected) <= {text.get_text() for text in figure.findobj(Text)}


@pytest.mark.parametrize("kind", [None, "models"])
@pytest.mark.parametrize(
    ("labels", "remedy"), [({"z": "Z"}, "no column 'z'"), ("X", "Map columns"), ({"x": 3}, "text")]
)
def test_labels_must_be_text_for_columns_of_the_fit(kind, labels, remedy):
    with pytest.raises(bl.InputError, match=remedy):
        drawn(bl.fit("y ~ x", DATA), kind, labels=labels)


def labels_in_view(axis):
    low, high = sorted(axis.get_view_interval())
    each = zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=True)
    return [label for place, label in each if low <= place <= high]


def assert_apart(axis):
    labels = labels_in_view(axis)
    assert len(labels) > 1
    if not labels[0].get_rotation():
        boxes = [label.get_window_extent() for label in labels]
        assert not any(one.overlaps(other) for one, other in pairwise(boxes))
        return
    # The upright boxes of slanted labels always overlap, so compare their distance and height.
    slant = np.sin(np.radians(labels[0].get_rotation()))
    across = axis.axes.transData.transform([label.get_position() for label in labels])[:, 0]
    heights = [label.set(rotation=0) and label.get_window_extent().height for label in labels]
    assert np.diff(across).min() * slant > max(heights)


@pytest.mark.parametrize("size", [(3.2, 2.6), (6.4, 4.2)])
@pytest.mark.parametrize(
    ("formula", "kind", "options"),
    [
        ("y ~ long", "fit", {}),
        ("y ~ many", "fit", {}),
        ("y ~ day", "fit", {}),
        ("y ~ day", "forecast", {}),
        ("y ~ large", "fit", {}),
        ("y ~ large", "fit", {"log": "xy"}),
        ("y ~ log(decades)", "fit", {}),
        ("y ~ X", "coefficients", {"n": 40}),
    ],
)
def test_tick_labels_do_not_collide(formula, kind, options, size):
    ax = drawn(bl.fit(formula, DATA), kind, size, **options)
    assert_apart(ax.xaxis)
    assert_apart(ax.yaxis)


@pytest.mark.parametrize(
    ("formula", "kind", "which", "count"),
    [("y ~ long", "fit", "xaxis", 4), ("y ~ X", "coefficients", "yaxis", 20)],
)
def test_names_are_turned_or_shrunk_before_any_is_left_out(formula, kind, which, count):
    ax = drawn(bl.fit(formula, DATA), kind, (4.6, 3.5))
    assert len(labels_in_view(getattr(ax, which))) == count


@pytest.mark.parametrize("size", [(4.6, 3.5), (6.4, 4.2)])
def test_the_legend_of_many_components_is_above_the_points(size):
    x = np.linspace(0, 40, 160)
    peaks = sum(3 * np.exp(-((x - centre) ** 2) / 6) for centre in (10, 20, 30))
    data = {"x": x, "y": np.random.default_rng(0).normal(x / 40 + peaks, 0.1)}
    ax = drawn(bl.fit("y ~ x + peak(x, 3)", data), "components", size)
    box = ax.get_legend().get_window_extent()
    assert len(ax.get_legend().get_texts()) == 6
    assert ax.transData.transform((0, data["y"].max()))[1] < box.y0
    assert ax.bbox.x0 <= box.x0 < box.x1 <= ax.bbox.x1


@pytest.mark.parametrize("x", ["x", "site"])
def test_levels_size_their_points_by_weight_on_one_scale(x):
    weights = np.where(DATA["g"] == "a", 2, 1) * DATA["x"] ** 0.5
    ax = drawn(bl.fit(f"y ~ {x} + g", DATA | {"w": weights}, weights="w"), "levels", x=x, by="g")
    points = [each for each in ax.collections if isinstance(each, PathCollection)]
    areas = np.concatenate([each.get_sizes() for each in points])
    in_order = weights[np.argsort(DATA["g"], kind="stable")]
    assert_allclose(areas / areas.min(), in_order / weights.min())
    assert "sized by weight" in ax.get_title("right")


def is_installed(words):
    files = {font.fname for font in fontManager.ttflist if "Last" not in font.name}
    files |= {file for file in findSystemFonts() if "Emoji" not in file and "Last" not in file}
    return any(all(FT2Font(file).get_char_index(ord(c)) for c in words) for file in files)


@pytest.mark.parametrize("suffix", ["png", "pdf"])
@pytest.mark.parametrize("name", ["θερμότητα", "доза", "温度", "기온", "तापमान"])
def test_names_in_any_script_have_their_glyphs(name, suffix, tmp_path, recwarn):
    if not is_installed(name):
        pytest.skip("no font has this script")
    data = {name: DATA["y"], "x": DATA["x"], "z": DATA["z"], f"{name}2": ["a", name] * 60}
    fit = bl.fit(f"`{name}` ~ x + z + `{name}2`", data)
    for kind, options in ("levels", {}), ("fit", {"x": f"{name}2"}), ("contour", {}):
        plots.save(fit, tmp_path / f"plot.{suffix}", kind, **options)
    missing = [str(each.message) for each in recwarn if "missing from" in str(each.message)]
    assert not missing
