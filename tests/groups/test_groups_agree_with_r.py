"""lme4's and fixest's answers on their own examples, which a posterior should be near."""

import json

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl


@pytest.fixture
def oracle(reference_data):
    cases = json.loads((reference_data / "oracles" / "r_models.json").read_text())
    return {name: case["value"] for name, case in cases.items()}


@pytest.fixture
def table(reference_data):
    return lambda name: pd.read_csv(reference_data / "models" / f"{name}.csv")


def scale_name(row, fit):
    effect, group = row["var1"].replace("(Intercept)", "1"), row["grp"].removesuffix(".1")
    group = ":".join(reversed(group.split(":")))
    return f"cor({effect}, {row['var2']}|{group})" if "var2" in row else f"{effect}|{group}"


@pytest.mark.parametrize(
    ("case", "name", "formula", "widest"),
    [
        ("sleep_corr", "sleepstudy", "Reaction ~ Days + (Days | Subject)", 1.15),
        ("sleep_indep", "sleepstudy", "Reaction ~ Days + (Days || Subject)", 1.15),
        ("chick_corr", "ChickWeight", "weight ~ Time * factor(Diet) + (Time | Chick)", 1.1),
        ("chick_indep", "ChickWeight", "weight ~ Time * factor(Diet) + (Time || Chick)", 1.1),
        ("penicillin", "Penicillin", "diameter ~ 1 + (1 | plate) + (1 | sample)", 1.5),
        ("pastes", "Pastes", "strength ~ 1 + (1 | batch/cask)", 1.25),
        ("dyestuff", "Dyestuff", "Yield ~ 1 + (1 | Batch)", 1.5),
        ("oats", "Oats", "yield ~ nitro + Variety + (1 | Block/Variety)", 1.35),
        ("insteval", "InstEval", "y ~ service + (1 | s) + (1 | d)", 1.01),
    ],
)
def test_lme4(case, name, formula, widest, oracle, table):
    """REML takes the scales as known, so its standard errors are too small with few groups."""
    fit, wanted = bl.fit(formula, table(name)), pd.DataFrame(oracle[case]["fixed"])
    found = fit.contrast([{each: 1} for each in list(fit.coefficient_means())[: len(wanted)]])
    assert np.abs((found.mean - wanted["Estimate"]) / found.sd).max() < 0.05
    assert (found.sd / wanted["Std. Error"]).min() > 0.99
    assert (found.sd / wanted["Std. Error"]).max() < widest
    for row in oracle[case]["vc"]:
        ours = (
            fit.scales.loc[scale_name(row, fit)]
            if "var1" in row
            else fit.noise_sd.to_frame().iloc[0]
        )
        assert abs(ours["mean"] - row["sdcor"]) < 0.6 * ours["sd"]


def test_a_chick_that_died_young_is_predicted_as_lme4_does(oracle, table):
    fit = bl.fit("weight ~ Time * factor(Diet) + (Time | Chick)", table("ChickWeight"))
    curve = fit.curve({"Time": [21], "Diet": 1, "Chick": 18})
    assert abs(curve.mean[0] - oracle["chick18_day21"]) < 0.1 * curve.sd[0]


def test_gapminder_needs_no_centring(oracle, table):
    fit = bl.fit("lifeExp ~ year + (year | country)", table("gapminder"))
    for row in oracle["gapminder_centred"]["slopes"]:
        slope = fit.contrast({"year": 1, f"year|country[{row['_row']}]": 1})
        assert abs(slope.mean[0] - row["yc"]) < 0.1 * slope.sd[0]


@pytest.mark.parametrize("most", [5, 200])
def test_fixest_on_grunfeld(most, oracle, table, monkeypatch):
    monkeypatch.setattr("bayeslin.design.absorbing.MOST_WRITTEN_OUT", most)
    fit = bl.fit("inv ~ value + capital + factor(firm) + factor(year)", table("Grunfeld"))
    for row in oracle["grunfeld"]["iid"]:
        ours = fit.coefficients.loc[row["_row"]]
        assert ours["mean"] == pytest.approx(row["Estimate"], rel=1e-9)
        assert ours["sd"] * np.sqrt(167 / 169) == pytest.approx(row["Std. Error"], rel=1e-9)
