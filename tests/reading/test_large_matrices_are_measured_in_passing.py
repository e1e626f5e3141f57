import numpy as np
import pytest

import bayeslin as bl
from support import assert_close

FORMULAS = ["y ~ X", "y ~ X:z", "y ~ X + (1 | g)"]


@pytest.fixture(scope="module")
def data():
    rng, rows = np.random.default_rng(0), 130_000
    matrix, z = rng.normal(5, 2, (rows, 8)), rng.normal(size=rows)
    y = matrix[:, 0] * (1 + z) + rng.normal(size=rows)
    return {"X": matrix, "z": z, "g": rng.integers(10, size=rows), "y": y}


@pytest.mark.parametrize("formula", FORMULAS)
def test_their_limits_are_exact(data, formula):
    ends = np.array([data["X"].min(axis=0), data["X"].max(axis=0)])
    past = ends + 1e-6 * np.array([[-1], [1]]) * np.eye(8)[3]
    curve = bl.fit(formula, data).curve({"X": np.vstack([ends, past]), "z": np.zeros(4)})
    assert curve.outside.tolist() == [False, False, True, True]


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_row_with_a_gap_is_left_out(data, formula):
    matrix = data["X"].copy()
    matrix[77_777, 6] = np.nan
    others = {name: np.delete(column, 77_777, axis=0) for name, column in data.items()}
    fit = bl.fit(formula, data | {"X": matrix})
    assert_close(fit.coefficients, bl.fit(formula, others).coefficients, 1, 1e-6)
