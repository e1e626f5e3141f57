"""Each note fires on clear cases, says what to try, and stays quiet on clean data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayeslin as bl
from benchmarks.coverage import notes as simulated
from support import kinds, readings


def fitted(case, **more):
    formula, data, options = case
    return bl.fit(formula, data, **options, **more)


@pytest.mark.parametrize("name", simulated.FAULTS)
def test_a_fault_draws_its_own_note_first_and_seldom_another(name):
    right, further = simulated.hits(name, 20)
    assert right >= 0.85  # the benchmark holds 400 of them to 0.9
    assert further <= 0.15


@pytest.mark.parametrize("name", simulated.SOUND)
def test_a_sound_fit_seldom_draws_a_note(name):
    assert simulated.false_alarms(name, 30)[0] <= 0.1  # and 400 of these to 0.05


def test_a_value_that_most_rows_share_is_still_the_lowest():
    rng = np.random.default_rng(0)
    dose = np.maximum(rng.uniform(-7, 3, 400), 0)
    fit = bl.fit("y ~ dose", {"dose": dose, "y": rng.normal(dose, np.where(dose, 1, 4))})
    assert "widest where dose is low" in fit.notes[0].text


def test_readings_that_are_all_zero_have_no_spread_to_change():
    fit = bl.fit("y ~ x", {"x": np.arange(30), "y": np.zeros(30)}, sigma=1)
    assert "spread" not in kinds(fit)


@pytest.mark.parametrize("options", [{}, {"sigma": 1}, {"prior": bl.Normal(sd=50)}], ids=str)
def test_so_does_a_sound_comparison(options):
    rng = np.random.default_rng(0)
    each = (bl.fit("y ~ poly(x, 0:3)", simulated.line(rng, 60)[1], **options) for _ in range(100))
    assert sum(bool(fit.notes) for fit in each) <= 12  # 4% are close enough to depend on the prior


@pytest.mark.parametrize(
    ("name", "noise"), [("a series", "ar1"), ("error bars too small", "scatter")]
)
def test_the_advice_is_printed_and_following_it_ends_the_note(name, noise):
    case = simulated.FAULTS[name][0](np.random.default_rng(1))
    assert f'noise="{noise}"' in str(fitted(case))
    assert kinds(fitted(case, noise=noise)) == []


@pytest.mark.parametrize(
    ("name", "formula", "words"),
    [
        ("a line through a parabola", "y ~ poly(x, 2)", "poly(x, 2)"),
        ("replicates off the line", "y ~ x + (1 | x)", "(1 | x)"),
        ("a slope that differs by arm", "y ~ a + b + t + site + b:t", "b:t"),
        ("noise in proportion to growth", "log(y) ~ x", "log(y)"),
    ],
)
def test_so_does_following_a_change_to_the_formula(name, formula, words):
    case = simulated.FAULTS[name][0](np.random.default_rng(2))
    (note,) = fitted(case).notes
    assert words in note.text
    assert kinds(bl.fit(formula, case[1])) == []


def test_two_faults_draw_two_notes_with_the_greater_first():
    rng = np.random.default_rng(0)
    case = simulated.moved(simulated.line(rng, 200, simulated.markov(rng, 200, 0.5)), 50, 60)
    assert kinds(fitted(case)) == ["outliers", "autocorrelation"]


def test_rows_sorted_by_the_response_are_no_series():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 100))
    assert kinds(bl.fit("y ~ x", {"x": x, "y": np.sort(y)})) == []


def test_an_outlier_is_named_by_its_position_in_the_data():
    data = simulated.line(np.random.default_rng(0), 40)[1]
    data["x"][3], data["y"][20] = np.nan, 40
    (note,) = (each for each in bl.fit("y ~ x", data).notes if each.kind == "outliers")
    assert note.rows == (20,)
    assert "21" in note.text


def test_a_fit_without_its_rows_says_so_and_checks_them_when_given():
    rng = np.random.default_rng(0)
    data = {"X": rng.normal(size=(450_000, 10)), "y": rng.normal(size=450_000)}
    data["y"][77] = 30
    fit = bl.fit("y ~ X", data)
    assert kinds(fit) == ["unchecked"]
    assert [(note.kind, note.rows) for note in fit.check(data)] == [("outliers", (77,))]
    with pytest.raises(ValueError, match="data="):
        fit.loo()


@pytest.mark.parametrize(
    ("formula", "prior"),
    [
        ("y ~ poly(x, 0:3)", lambda scale: bl.Normal(sd=3 * scale)),
        ("y ~ poly(x, 0:3)", lambda scale: bl.ZellnerSiow(scale)),
        ("y ~ poly(x, 0:3)", lambda scale: bl.Zellner(9 * scale**2)),
        ("y ~ maybe(x, z)", lambda scale: bl.ZellnerSiow(scale)),
    ],
)
def test_sensitivity_equals_refitting_under_each_width(formula, prior):
    table = bl.fit(formula, readings(), prior=prior(1)).sensitivity()
    assert_allclose(table.index[[0, -1]], [0.1, 10])
    for scale, row in table.iloc[::4].iterrows():
        fit = bl.fit(formula, readings(), prior=prior(scale))
        shares = (
            fit.inclusion if "maybe" in formula else fit.models.set_index("formula").probability
        )
        assert_allclose(row, shares[row.index], atol=1e-8)


@pytest.mark.parametrize("noise", ["normal", "ar1"])
def test_growth_curves_one_after_another_spread_where_they_have_grown(noise):
    rng, time = np.random.default_rng(0), np.tile(np.arange(12.0), 40)
    y = time * np.repeat(rng.normal(8, 3, 40), 12) + rng.normal(0, 2, 480) - 10
    notes = bl.fit("y ~ time", {"time": time, "y": y}, noise=noise).notes
    assert any("widest where time is high" in note.text for note in notes)


def test_an_order_that_drifts_is_not_taken_for_groups_and_hides_no_curve():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 240)
    fit = bl.fit("y ~ x", {"x": x, "y": x**2 / 2 + np.linspace(0, 5, 240) + rng.normal(size=240)})
    assert kinds(fit) == ["autocorrelation", "curvature"]


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, x: rng.normal(40 + 200 * x, np.sqrt(40 + 200 * x)).round(),
        lambda rng, x: np.clip(rng.normal(3 + 6 * x, 2.4).round(), 1, 10),
        lambda rng, x: np.clip(rng.normal(1 + 8 * x, 3).round(), 0, 10),
    ],
    ids=["grams", "a score from 1", "a score from 0"],
)
def test_rounded_measurements_and_scores_are_not_called_counts(draw):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 500)
    assert "response" not in kinds(bl.fit("y ~ x", {"x": x, "y": draw(rng, x)}))


def test_a_growing_swing_is_not_taken_for_another_period():
    t = np.arange(120.0)
    y = np.random.default_rng(0).normal((1 + t / 30) * np.sin(2 * np.pi * t / 12), 0.3)
    (note,) = bl.fit("y ~ fourier(t, 12, 1)", {"t": t, "y": y}).notes
    assert (term := "fourier(t, 12, 1):poly(t, 2)") in note.text
    assert kinds(bl.fit(f"y ~ fourier(t, 12, 1) + {term}", {"t": t, "y": y})) == []


def test_a_transform_does_not_hide_a_series_that_it_would_not_cure():
    from scipy.signal import lfilter

    wander = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=150))
    found = kinds(bl.fit("y ~ t", {"t": np.arange(150), "y": np.exp(wander)}))
    assert "autocorrelation" in found
    assert {"transform", "spread"} & set(found)
