"""R², χ², the signs of effects and forced terms."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import bayeslin as bl
from support import LINE, readings

TABLE = pd.DataFrame(readings(n=600)).assign(g=np.arange(600) % 250)


@pytest.mark.parametrize("right", ["x + z", "x + C(g)"])
@pytest.mark.parametrize("weights", [None, "weight"])
def test_r_squared_is_that_of_least_squares(right, weights):
    theirs = smf.wls(f"y ~ {right}", TABLE, weights=TABLE[weights] if weights else 1.0).fit()
    ours = bl.fit(f"y ~ {right}", TABLE, weights=weights).goodness
    assert ours == pytest.approx({"r_squared": theirs.rsquared})


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x + C(g)",
        "y ~ smooth(x)",
        "y ~ x + (1 | g)",
        "y ~ x + (x | g) + (1 | count)",
        "y = a*exp(-k*(x - 1)^2)",
        "y ~ poly(x, 0:3)",
    ],
)
def test_chi_squared_is_of_the_mean_curve(formula):
    fit = bl.fit(formula, TABLE, sigma="error")
    squares = (((TABLE["y"] - fit.curve(TABLE).mean) / TABLE["error"]) ** 2).sum()
    leverage = ((fit.curve(TABLE).sd / TABLE["error"]) ** 2).sum()
    assert fit.goodness["chi_squared"] == pytest.approx(squares)
    assert 600 - fit.goodness["dof"] == pytest.approx(leverage, rel=0.1)
    assert f"χ²/dof {squares / fit.goodness['dof']:.3g}," in repr(fit)


def test_a_ridge_spends_fewer_degrees_of_freedom():
    fit = bl.fit("y ~ x + z + weight + error", TABLE[:12], sigma=1.0, prior=bl.Ridge())
    assert 12 - fit.goodness["dof"] == pytest.approx(1 + fit.scales["edf"].iloc[0])


def test_r_squared_keeps_the_digits_that_part_it_from_one():
    x = np.arange(20.0)
    y = x + 0.01 * np.cos(5 * x)
    assert f"R² {np.corrcoef(x, y)[0, 1] ** 2:.7f}" in repr(bl.fit("y ~ x", {"x": x, "y": y}))
    assert "R²" not in repr(bl.fit("y ~ x", {"x": x, "y": np.full(20, 0.1)}))


def test_a_sign_has_the_probability_of_a_one_sided_t_test():
    data = readings()
    line = stats.linregress(data["z"], data["y"])
    (row,) = (each for each in repr(bl.fit("y ~ z", data)).splitlines() if each.startswith("  z "))
    assert row.endswith(f"{1 - line.pvalue / 2:.3f}({'+' if line.slope > 0 else '-'})")


def test_an_infinite_sd_is_explained():
    assert "Infinite sd: " in repr(bl.fit("y ~ x", {name: each[:4] for name, each in LINE.items()}))
    assert "Infinite sd: " not in repr(bl.fit("y ~ x", LINE))


def test_a_forced_term_is_not_said_to_probably_belong(tmp_path):
    fit = bl.fit("y ~ weight + maybe(x, z)", TABLE)
    assert ["weight", "forced"] in [line.split() for line in repr(fit).splitlines()]
    fit.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "Beside weight, which every model has, " in page
    assert "weight (over" not in page
