"""Marginal means and their differences, against R's emmeans 2.0.4."""

import json

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from support import assert_close


def ends(estimate):
    return np.transpose(estimate.interval())


def limits(records):
    return [[row["lower.CL"], row["upper.CL"]] for row in records]


@pytest.fixture
def oracle(reference_data):
    return json.loads((reference_data / "oracles" / "r_models.json").read_text())


@pytest.fixture
def warp(reference_data):
    return pd.read_csv(reference_data / "models" / "warpbreaks.csv")


@pytest.fixture
def unbalanced(warp):
    row = np.arange(54)
    return warp.assign(z=np.sin(row) + row / 20, flag=1.0 * (row % 7 < 2))[
        (row % 5 > 0) & (row > 3)
    ]


def test_warpbreaks(warp, oracle):
    means = bl.fit("breaks ~ wool * tension", warp).means("tension")
    assert_close(ends(means), limits(oracle["warp_emm"]["value"]["means"]))
    assert_close(ends(means.pairs()), limits(oracle["warp_emm"]["value"]["pairs"]))
    assert list(means.pairs().to_frame().index) == ["H - L", "H - M", "L - M"]


def test_oats_are_compared_between_whole_plots(reference_data, oracle):
    """The differences are the same. We allow for doubt in three sds, where emmeans has 10 dof."""
    oats = pd.read_csv(reference_data / "models" / "Oats.csv")
    pairs = bl.fit("yield ~ nitro + Variety + (1 | Block/Variety)", oats).means("Variety").pairs()
    theirs = oracle["oats"]["value"]["pairs"]
    assert_close(pairs.mean, [row["estimate"] for row in theirs], tolerance=1e-6)
    assert_close(np.ptp(ends(pairs), axis=1), np.ptp(limits(theirs), axis=1), tolerance=0.08)


def test_an_unbalanced_design_with_a_number_and_a_binary_number(unbalanced):
    fit = bl.fit("breaks ~ wool * tension + poly(z, 2) + flag", unbalanced)
    means = [[13.47720305, 26.92170300], [29.46823934, 43.22659692], [15.03430185, 26.67779543]]
    assert_close(ends(fit.means("tension")), means)
    pairs = [
        [-36.769558483, -11.081697935], [-3.591323203, 17.709975092], [18.442643760, 43.527264548],
        [-20.204561664, 3.463957669], [-20.105106299, 3.360071946], [-10.030490318, 10.026059959],
    ]  # fmt: skip
    assert_close(ends(fit.means("tension", by="wool").pairs()), pairs)


def test_a_log_is_undone_after_averaging(unbalanced):
    fit = bl.fit("log(breaks) ~ wool + tension * z", unbalanced)
    means = [[17.68839039, 31.53624073], [27.62999636, 46.63845952], [19.61761919, 30.10498915]]
    assert_close(ends(fit.means("tension", at={"z": [0, 2]}, scale="response")), means)


def test_means_are_averaged_over_the_models_and_survive_saving(unbalanced, tmp_path):
    formulas = ["breaks ~ tension + z", "breaks ~ wool * tension + z"]
    fit = bl.fit(formulas, unbalanced)
    grid = pd.MultiIndex.from_product([list("HLM"), list("AB")], names=["tension", "wool"])
    cells = fit.curve(grid.to_frame().assign(z=unbalanced["z"].mean())).mean
    fit.save(tmp_path / "fit.json")
    for each in fit, bl.load(tmp_path / "fit.json"):
        assert_close(each.means("tension").mean, cells.reshape(3, 2).mean(axis=1))


def test_an_empty_cell_leaves_its_means_without_a_number(warp):
    fit = bl.fit("breaks ~ wool * tension", warp[(warp.wool != "B") | (warp.tension != "M")])
    assert np.isnan(fit.means("tension").mean).tolist() == [False, False, True]
    assert np.isnan(fit.means("tension").pairs().mean).tolist() == [False, True, True]


def test_means_beside_a_trend_have_the_spread_of_the_curve():
    rng, t = np.random.default_rng(0), np.arange(61.0)
    a = rng.choice(["p", "q"], 61)
    y = np.cumsum(rng.normal(size=61)) + (a == "q") + rng.normal(size=61)
    fit = bl.fit("y ~ a + trend(t)", {"t": t, "a": a, "y": y})
    means, exact = fit.means("a"), fit.curve({"a": ["p", "q"], "t": [30.0, 30.0]})
    assert np.abs(ends(means) - ends(exact)).max() < 0.1 * exact.sd.min()
    assert_close(means.pairs().sd, fit.derive("a[q]").sd, tolerance=0.04)
