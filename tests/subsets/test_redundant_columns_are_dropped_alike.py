"""However the subsets are searched, each drops the columns that its own formula would."""

import pytest

import bayeslin as bl
from brute_force import Average, subsets, survey, term_columns, zellner_siow
from support import assert_close

DATA = survey(n=34)
DATA |= {"twin": DATA["a"], "total": DATA["a"] + 3 * DATA["b"]}
DATA["nearly"] = DATA["a"] + 0.004 * DATA["b"]
DATA["height"] = 2.3 * (DATA["site"] == "South") + 0.4 * (DATA["site"] == "North")
TOLERANCES = {"exact": 1e-6, "stochastic": 0.02}


@pytest.mark.parametrize("search", TOLERANCES)
@pytest.mark.parametrize(
    "names", ["a twin b total c", "total twin a c b", "a nearly b c", "height a site c"]
)
def test_coefficients_match_brute_force(names, search):
    labels = f"Intercept {names}".replace("site", "site[North] site[South]").split()
    names = names.split()
    mass = subsets(names, "uniform")
    expected = Average(DATA["y"], term_columns(DATA, names), mass, zellner_siow(34))
    formula = f"y ~ maybe({', '.join(names)})"
    fit = bl.fit(formula, DATA, search=search, model_prior="uniform")
    table, (mean, sd) = fit.coefficients.loc[labels], expected.moments()
    assert_close(table["mean"], mean, sd, TOLERANCES[search])
    assert_close(table["sd"], sd, tolerance=TOLERANCES[search])
    assert fit.inclusion.to_dict() == pytest.approx(expected.inclusion, abs=TOLERANCES[search])
