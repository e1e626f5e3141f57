"""CR2, HC2 and their degrees of freedom, against the formulas on whole n × n matrices."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import bayeslin as bl
from support import kinds

RNG = np.random.default_rng(1)
DATA = pd.DataFrame({"g": np.repeat(np.arange(9), [1, 2, 2, 3, 5, 8, 8, 11, 20])})
DATA["x"], DATA["w"] = RNG.lognormal(size=60) + 1000, RNG.uniform(0.3, 4, 60)
DATA["treat"] = (DATA["g"] % 3 == 0) * 1.0
DATA["y"] = 3 * DATA["x"] + RNG.normal(size=9)[DATA["g"]] + RNG.normal(0, 0.3 + DATA["treat"])


def bell_mccaffrey(design, y, clusters, contrast):
    """The standard error and the degrees of freedom."""
    inverse = np.linalg.pinv(design)
    left, vectors = np.eye(len(y)) - design @ inverse, []
    for cluster in np.unique(clusters):
        own = clusters == cluster
        values, axes = np.linalg.eigh(left[np.ix_(own, own)])
        root = axes * np.where(values > 1e-8, np.abs(values) + 1e-300, np.inf) ** -0.5 @ axes.T
        vectors.append(left[:, own] @ root @ (contrast @ inverse)[own])
    gram = np.array(vectors) @ np.transpose(vectors)
    return np.linalg.norm(np.array(vectors) @ y), np.trace(gram) ** 2 / np.sum(gram**2)


@pytest.mark.parametrize("cluster", [None, "g"])
@pytest.mark.parametrize("weights", [None, "w"])
def test_every_contrast_has_its_own_error_and_degrees_of_freedom(cluster, weights):
    fit = bl.fit("y ~ x + treat", DATA, weights=weights, noise=bl.Robust(cluster))
    roots = np.sqrt(DATA[weights].to_numpy()) if weights else np.ones(60)
    design = np.column_stack([np.ones(60), DATA["x"] - 1000, DATA["treat"]]) * roots[:, None]
    clusters = DATA[cluster].to_numpy() if cluster else np.arange(60)
    curve = fit.curve({"x": [1004.0], "treat": 1}).to_frame().iloc[0]
    rows = [*(fit.coefficients.loc[name] for name in ("x", "treat")), curve]
    for row, contrast in zip(rows, [[0, 1, 0], [0, 0, 1], [1, 4, 1]], strict=True):
        error, dof = bell_mccaffrey(
            design, DATA["y"].to_numpy() * roots, clusters, np.array(contrast)
        )
        assert row["sd"] == pytest.approx(error, rel=1e-7)
        assert row.get("dof", dof) == pytest.approx(dof, rel=1e-7)
        assert row["upper"] - row["mean"] == pytest.approx(
            error * stats.t.ppf(0.975, dof), rel=1e-4
        )


def test_hc2_is_that_of_statsmodels():
    expected = smf.ols("y ~ x + treat", DATA).fit(cov_type="HC2").cov_params()
    assert_allclose(bl.fit("y ~ x + treat", DATA, noise="robust").covariance, expected, rtol=1e-6)


def panel(firms, years):
    rng = np.random.default_rng(firms)
    firm, year = np.divmod(np.arange(firms * years), years)
    x = (
        rng.normal(size=len(firm)) * rng.lognormal(0, 0.4, firms)[firm]
        + rng.normal(size=(10, years))[firm % 10, year]
    )
    y = (
        x
        + rng.normal(size=firms)[firm]
        + rng.normal(size=(10, years))[firm % 10, year]
        + x * rng.normal(size=len(x))
    )
    return pd.DataFrame({"firm": firm, "year": year, "state": firm % 10, "x": x, "y": y})


@pytest.mark.parametrize(
    ("terms", "cluster", "tolerance"),
    [
        ("C(firm)", "firm", 1e-7),
        ("C(firm)", "state", 1e-7),
        ("C(firm)", None, 0.01),
        ("C(firm)", "year", 0.02),
        ("C(firm) + C(year)", "state", 0.02),
    ],
)
def test_absorbed_categories_give_what_their_columns_would(terms, cluster, tolerance, monkeypatch):
    def slope():
        fit = bl.fit(f"y ~ x + {terms}", panel(40, 6), noise=bl.Robust(cluster))
        return fit.coefficients.loc["x"], len(fit._analysis.summary.design.plan.absorbed)

    expected, _ = slope()
    monkeypatch.setattr("bayeslin.design.absorbing.MOST_WRITTEN_OUT", 20)
    found, absorbed = slope()
    assert absorbed == terms.count("C(")
    assert_allclose(found[["mean", "sd"]], expected[["mean", "sd"]], rtol=tolerance)
    # Where a level straddles clusters, they are approximate, and err on the low side.
    assert 1 - 15 * tolerance < found["dof"] / expected["dof"] < 1 + 3 * tolerance


def test_a_few_clusters_stand_for_very_many(monkeypatch):
    data = panel(3000, 2).assign(rare=lambda rows: (rows["firm"] < 4) * 1.0)
    found = bl.fit("y ~ x + rare", data, noise=bl.Robust("firm")).coefficients
    monkeypatch.setattr("bayeslin.model.noise.robust._KEPT", 3000)
    expected = bl.fit("y ~ x + rare", data, noise=bl.Robust("firm")).coefficients
    assert found.loc["rare", "dof"] < 4
    assert_allclose(found["dof"], expected["dof"], rtol=0.05)
    assert_allclose(found["sd"], expected["sd"], rtol=1e-8)


@pytest.mark.parametrize("cluster", [None, "firm"])
def test_many_rows_at_once_get_the_intervals_of_each_alone(cluster):
    data = panel(12, 5).assign(rare=lambda rows: (rows["firm"] < 2) * 1.0)
    fit = bl.fit("y ~ x + rare", data, noise=bl.Robust(cluster))
    alone = np.hstack([fit.curve(data[row : row + 1]).interval() for row in range(0, 60, 7)])
    assert_allclose(np.array(fit.curve(data).interval())[:, ::7], alone, rtol=1e-9)


@pytest.mark.parametrize("written_out", [20, 1000])
def test_one_treated_cluster_is_not_taken_for_independent_rows(written_out, monkeypatch):
    """Each firm in turn has a placebo, and the errors are random walks."""
    monkeypatch.setattr("bayeslin.design.absorbing.MOST_WRITTEN_OUT", written_out)
    rng, (firm, year) = np.random.default_rng(0), np.divmod(np.arange(30 * 24), 24)
    rows = pd.DataFrame({"firm": firm, "year": year, "x": rng.normal(size=len(firm))})
    rows["y"] = rng.normal(size=(30, 24)).cumsum(axis=1).ravel()
    rows = rows.sample(frac=0.9, random_state=0)
    found = []
    for treated in range(30):
        rows["placebo"] = (rows["firm"] == treated) * (rows["year"] >= 12) * 1.0
        fit = bl.fit("y ~ placebo + x + C(firm) + C(year)", rows, noise=bl.Robust("firm"))
        found.append(fit.coefficients.loc["placebo"])
    found = pd.DataFrame(found)
    assert (found["lower"] * found["upper"] > 0).sum() <= 1
    assert 1 < found["sd"].median() / found["mean"].std() < 2


def test_the_printout_has_the_degrees_of_freedom():
    fit = bl.fit("y ~ treat", DATA, noise=bl.Robust("g"))
    (line,) = (line for line in str(fit).splitlines() if line.startswith("  treat"))
    assert line.endswith(f" {fit.coefficients.loc['treat', 'dof']:.1f}")
    assert "credible" not in fit.methods_paragraph


def test_a_row_that_fits_itself_is_not_taken_for_certain():
    data = DATA.assign(only=np.arange(60) == 0)
    plain, robust = (
        bl.fit("y ~ x + only", data, noise=n).coefficients.iloc[-1] for n in ("normal", "robust")
    )
    assert robust["sd"] == pytest.approx(plain["sd"], rel=0.05)


def test_what_a_sandwich_allows_for_draws_no_note():
    data = panel(60, 8)
    assert "spread" in kinds(bl.fit("y ~ x", data))
    assert not {"spread", "autocorrelation"} & set(
        kinds(bl.fit("y ~ x", data, noise=bl.Robust("firm")))
    )


def test_an_answer_from_draws_has_the_degrees_of_freedom_of_what_it_uses():
    rng, g = np.random.default_rng(0), np.repeat(np.arange(40), 5)
    data = {"g": g, "x": rng.normal(size=200), "rare": (g < 2) * 1.0, "y": rng.normal(size=200)}
    fit = bl.fit("y ~ x + rare", data, noise=bl.Robust(cluster="g"))
    x, rare = (fit.coefficients.loc[name] for name in ("x", "rare"))
    assert rare["dof"] < 2 < 20 < x["dof"]
    ends = np.log(fit.derive("exp(x)").interval()).ravel()
    assert_allclose(ends, x[["lower", "upper"]], atol=0.1 * x["sd"])
