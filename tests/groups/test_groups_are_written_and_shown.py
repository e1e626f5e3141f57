"""The notation for groups, the three curves that they have, and how they are shown."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import bayeslin as bl
from bayeslin.display.plots.choice import default_panels
from support import assert_close, assert_same_fit

RNG = np.random.default_rng(1)
A, B = np.divmod(np.arange(96) // 4, 3)
X = RNG.uniform(0, 4, 96)
Y = X + RNG.normal(0, 2, 8)[A] + RNG.normal(size=24)[3 * A + B] + RNG.normal(0, 0.5, 96)
DATA = {"a": A, "b": B, "x": X, "y": Y, "ab": [f"{a}:{b}" for a, b in zip(A, B, strict=True)]}
NESTED = bl.fit("y ~ x + (1 | a/b)", DATA)


def test_nesting_is_the_outer_groups_and_the_combinations():
    assert_same_fit(NESTED, bl.fit("y ~ x + (1 | a) + (1 | a:b)", DATA))
    by_hand = bl.fit("y ~ x + (1 | a) + (1 | ab)", DATA)
    assert_close(NESTED.curve(DATA).to_frame(), by_hand.curve(DATA).to_frame(), 1)
    assert list(NESTED.scales.index) == ["1|a", "1|a:b"]
    assert "1|a:b[7:2]" in NESTED.coefficients.index


def test_labels_with_colons_do_not_run_together():
    data = {"a": ["p:q", "p"] * 4, "b": ["r", "q:r"] * 4, "y": Y[:8]}
    assert bl.fit("y ~ (1 | a:b)", data).groups["levels"].tolist() == [2]


@pytest.mark.parametrize("terms", ["(1 | a/b)", "(x | a)", "(1 | a) + (1 | b)", "(x || a)"])
def test_a_curve_without_its_groups_is_the_populations(terms):
    fit, x = bl.fit(f"y ~ x + {terms}", DATA), {"x": [0.0, 3.0]}
    population, line = fit.curve(x), fit.contrast([{"Intercept": 1, "x": v} for v in x["x"]])
    assert_close(population.to_frame(), line.to_frame(), 1)
    assert [note.kind for note in population.notes] == ["population"]
    assert_close(population.draw(4000, seed=0).std(axis=0), line.sd, 0, 0.1)
    assert_close(fit.integral("x", 0, 2).sd, fit.contrast({"Intercept": 2, "x": 2}).sd)
    unseen = x | {"a": 99, "b": 99}
    assert {note.kind for note in fit.curve(unseen).notes} == {"new-group"}
    assert not fit.curve(DATA).notes
    assert (fit.curve(unseen).sd > 1.5 * population.sd).all()
    assert_close(fit.predict(x).to_frame(), fit.predict(unseen).to_frame(), 1)


def test_an_outer_group_alone_has_its_own_curve():
    wanted = NESTED.contrast({"Intercept": 1, "x": 2, "1|a[3]": 1})
    assert_close(NESTED.curve({"x": [2], "a": 3}).to_frame(), wanted.to_frame(), 1)


def test_the_intraclass_correlation_is_the_mean_share_of_the_variance():
    tree = NESTED.to_arviz(draws=2000, seed=0).posterior
    variances = tree["scales"].to_numpy() ** 2
    shares = variances / (variances.sum(axis=2) + tree["noise_sd"].to_numpy() ** 2)[..., None]
    assert_close(NESTED.groups["icc"], shares.mean(axis=(0, 1)), 1, 0.01)
    assert NESTED.groups["levels"].tolist() == [8, 24]
    assert "intraclass correlation" in str(NESTED)


def test_groups_that_are_also_fixed_have_no_share():
    fit = bl.fit("y ~ x + C(a) + (1 | a/b)", DATA)
    assert fit.groups["icc"].isna().tolist() == [True, False]
    assert any("express 1|a," in note.text for note in fit.notes)


def test_the_caterpillar_shows_each_groups_interval_in_order():
    ax = NESTED.plot("groups", effect="1|a", ax=Figure().add_subplot())
    table = NESTED.coefficients.filter(like="1|a[", axis=0).sort_values("mean")
    assert [label.get_text() for label in ax.get_yticklabels()] == [n[4:-1] for n in table.index]
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    assert_close(ends, table[["lower", "upper"]], 1)
    with pytest.raises(bl.InputError, match=r"1\|a and 1\|a:b"):
        NESTED.plot("groups", effect="a", ax=ax)


def test_the_groups_curves_have_the_populations_among_them():
    fit = bl.fit("y ~ x + (1 | a)", DATA)
    ax = fit.plot("levels", ax=Figure().add_subplot())
    (line,) = (line for line in ax.lines if line.get_color() == "k")
    assert_close(line.get_ydata(), fit.curve({"x": line.get_xdata()}).mean, 1)


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ("(1 | a + b)", r"write \(1 \| a\) \+ \(1 \| b\)"),
        ("(smooth(x) | a)", r"smooth\(x\) cannot"),
        ("(poly(x, 2) || a)", "Write out the powers"),
        ("(1 | a) + (x | a)", r"1\|a is in two terms"),
        ("(C(a) | b)", "at most 6 can be correlated"),
    ],
)
def test_a_mistake_is_told_its_remedy(terms, words):
    with pytest.raises(bl.InputError, match=words):
        bl.fit(f"y ~ x + {terms}", DATA)


def test_rows_that_give_some_groupings_are_not_called_the_population():
    new = {"x": 0, "a": 2}
    (curve,), (reading,) = NESTED.curve(new).notes, NESTED.predict(new).notes
    assert curve.text.endswith("the curve of each row's a, without the effects of a:b.")
    assert reading.text.endswith("from its own a, and from a new group of a:b.")
    assert "population's" in NESTED.curve({"x": 0, "b": 1}).notes[0].text


def curves_in(ax):
    return [line for line in ax.lines if len(line.get_xdata()) > 100 and line.get_color() != "k"]


@pytest.mark.parametrize("kind", ["fit", "levels"])
def test_a_plot_leaves_out_the_groupings_that_it_does_not_show(kind):
    fit = bl.fit("y ~ x + (1 | a) + (1 | b)", DATA)
    ax = fit.plot(kind, ax=Figure().add_subplot())
    line, group = curves_in(ax)[0], {"a": 0} if kind == "levels" else {}
    assert_close(line.get_ydata(), fit.curve({"x": line.get_xdata()} | group).mean, 1)
    assert f"without the effects of {'b' if group else 'a and b'}" in ax.get_title("right")


@pytest.mark.parametrize("outer", [A, [f"({a}):" for a in A]], ids=["numbers", "colons"])
def test_nested_levels_are_drawn_as_the_actual_groups(outer):
    fit = bl.fit("y ~ x + (1 | a/b)", DATA | {"a": outer})
    ax = fit.plot("levels", by="b", limits=(0, 4), ax=Figure().add_subplot())
    actual = fit.curve({"x": 0, "a": outer[::4], "b": B[::4]}).mean
    assert_close(sorted(line.get_ydata()[0] for line in curves_in(ax)), sorted(actual), 1)
    (population,) = (line for line in ax.lines if line.get_color() == "k")
    assert_close(population.get_ydata()[:1], fit.curve({"x": [0]}).mean, 1)
    assert "a held at " in fit.plot("fit", x="b", ax=Figure().add_subplot()).get_title("right")


@pytest.mark.parametrize(
    ("terms", "panels"), [("x", ["x", "b"]), ("source", ["a"]), ("x + source", ["x", "a"])]
)
def test_inner_levels_have_a_panel_only_when_coloured_by_their_outer_group(terms, panels):
    data = DATA | {"a": A // 2, "source": np.where(A < 4, "p", "q")}
    fit = bl.fit(f"y ~ {terms} + (1 | a/b)", data)
    assert [panel.options["x"] for panel in default_panels(fit, {})] == panels


def test_a_long_caption_stays_within_the_figure():
    figure = Figure((4.2, 3.6), layout="constrained")
    ax = NESTED.plot("levels", ax=figure.add_subplot())
    figure.draw_without_rendering()
    assert ax.get_title("right").startswith("without the effects of b; black: the population")
    assert ax.get_tightbbox().x0 >= 0
