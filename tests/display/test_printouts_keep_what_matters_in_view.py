import numpy as np
import pytest

import bayeslin as bl
from support import kinds

RNG = np.random.default_rng(0)
DATA = {"name": [f"unit {n // 2}" for n in range(180)], "load": RNG.normal(size=180)}
DATA["y"] = RNG.normal(DATA["load"])


@pytest.mark.parametrize("terms", ["maybe(name, load)", "maybe(name, poly(load, 2))"])
def test_many_levels_do_not_crowd_out_a_slope(terms):
    fit = bl.fit(f"y ~ {terms}", DATA)
    tables = fit.tables(60)
    table = tables.get("effects", tables["coefficients"])
    slope = table["mean"][table["name"].index("load")]
    assert slope == pytest.approx(fit.effects.loc["load", "mean"])


def test_a_new_row_with_a_gap_is_explained():
    fit = bl.fit("y ~ load", DATA)
    assert list(kinds(fit.predict({"load": [0, np.nan]}))) == ["gaps"]
    assert not fit.predict({"load": [0, 1]}).notes


def test_inclusion_under_ard_is_that_of_each_column():
    data = DATA | {"idle": np.random.default_rng(1).normal(size=180)}
    found = bl.fit("y ~ load + idle", data, prior=bl.ARD()).inclusion
    expected = bl.fit("y ~ maybe(load, idle)", data, prior=bl.ZellnerSiow()).inclusion
    assert found["idle"] < 0.5
    assert found.to_dict() == pytest.approx(expected.to_dict(), abs=1e-6)
