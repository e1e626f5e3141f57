"""Each note fires on clear cases, says what to try, and stays quiet on clean data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayeslin as bl
from benchmarks import noise_calibration as simulated
from support import kinds, readings


@pytest.mark.parametrize("name", simulated.CLEAR_CASES)
def test_a_note_fires_on_clear_cases(name):
    assert simulated.hit_rate(name, 20) >= 0.9


def test_clean_data_seldom_draw_a_note_about_the_noise():
    rates = [simulated.false_alarm_rate("normal", 50, known, 150) for known in (False, True)]
    assert np.mean(rates) < 0.05


def test_clean_correlated_data_have_no_outliers():
    rng = np.random.default_rng(1)
    for _ in range(12):
        data, _, options = simulated.of_its_kind(rng, "ar1", 60, known=False)
        assert "outliers" not in kinds(bl.fit("y ~ x", data, **options))


@pytest.mark.parametrize("options", [{}, {"sigma": 0.4}, {"prior": bl.Normal(sd=5)}], ids=str)
def test_a_sound_comparison_draws_no_note(options):
    data = simulated.line(np.random.default_rng(0), 60)
    assert kinds(bl.fit("y ~ poly(x, 0:3)", data, **options)) == []


@pytest.mark.parametrize(
    ("name", "noise"), [("autocorrelation", "ar1"), ("error-bars, too small", "scatter")]
)
def test_the_advice_is_printed_and_following_it_ends_the_note(name, noise):
    formula, data, options = simulated.CLEAR_CASES[name](np.random.default_rng(0))
    assert f'noise="{noise}"' in str(bl.fit(formula, data, **options))
    assert kinds(bl.fit(formula, data, noise=noise, **options)) == []


def test_an_outlier_is_named_by_its_position_in_the_data():
    data = simulated.line(np.random.default_rng(0), 40)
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
