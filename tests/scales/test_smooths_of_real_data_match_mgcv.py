"""Curves and surfaces are close to mgcv's under REML, and a little wider for their unknown scales.

Each case has its R command in oracles/r_models.json.
"""

import json

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl

CLASSES = np.repeat(["1. Industrial", "2. Information"], 3)
CASES = {
    "wage_gam": (
        "Wage",
        "wage ~ smooth(age, 20) + smooth(year, 6) + education",
        {"age": [20, 40, 60, 80], "year": 2006, "education": "4. College Grad"},
    ),
    "wage_by": (
        "Wage",
        "wage ~ smooth(age, by=jobclass)",
        {"age": [20, 40, 60] * 2, "jobclass": CLASSES},
    ),
    "topo": ("topo", "z ~ smooth(x, y)", {"x": [1, 3, 5], "y": [1, 3, 5]}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_curve_is_within_a_standard_error(reference_data, case):
    oracles = json.loads((reference_data / "oracles" / "r_models.json").read_text())
    theirs, (name, formula, new) = oracles[case]["value"], CASES[case]
    fit = bl.fit(formula, pd.read_csv(reference_data / "models" / f"{name}.csv"))
    curve, expected = fit.curve(new), pd.DataFrame(theirs["pred"])
    # For topo, mgcv has a thin-plate spline, which is another prior.
    gap, widest = (0.75, 1.5) if case == "topo" else (0.5, 1.2)
    assert np.max(np.abs(curve.mean - expected["fit"]) / expected["se.fit"]) < gap
    assert np.all((curve.sd > 0.95 * expected["se.fit"]) & (curve.sd < widest * expected["se.fit"]))
    # REML takes the mode of a scale, which for a nearly straight curve is well below its mean.
    assert np.max(np.abs(fit.scales["edf"].dropna().to_numpy() - theirs["edf"])) < 1.25
