"""With many scales, the shared factor and the stratified edf give what the long ways do."""

import numpy as np
import pytest

import bayeslin as bl
from bayeslin.inference import integrals
from bayeslin.inference.conditionals import dense
from support import assert_close

RNG = np.random.default_rng(3)
X, Z, G = RNG.uniform(0, 6, 160), RNG.uniform(3, 9, 160), np.arange(160) % 4
Y = 7 * np.sin(X) * G + 4 * np.cos(Z) + RNG.normal(0, 3, 160)
DATA = {"x": X, "z": Z, "g": G, "y": Y}


@pytest.mark.parametrize("rows", [50, 160])
@pytest.mark.parametrize("terms", ["smooth(x, 30) + smooth(z, 25)", "smooth(x, 15, by=C(g))"])
def test_a_factor_shared_by_the_frames_equals_one_for_each(monkeypatch, terms, rows):
    data, calls = {name: column[:rows] for name, column in DATA.items()}, []
    update = dense.with_diagonal
    monkeypatch.setattr(dense, "with_diagonal", lambda *given: calls.append(1) or update(*given))
    quick = bl.fit(f"y ~ {terms}", data).curve(data).to_frame()
    assert calls
    monkeypatch.setattr(dense, "_MANY_COLUMNS", np.inf)
    assert_close(quick, bl.fit(f"y ~ {terms}", data).curve(data).to_frame(), 1)


def test_edf_from_a_few_strata_are_those_from_the_whole_sample(monkeypatch):
    formula = "y ~ smooth(x, 8, by=C(g)) + smooth(x, 8) + smooth(z, 8)"  # which overlap
    few = bl.fit(formula, DATA).scales["edf"]
    monkeypatch.setattr(integrals, "resampled", lambda w, _: (np.arange(len(w)), w))
    gap = np.abs(few - bl.fit(formula, DATA).scales["edf"]).max()
    assert 0 < gap < 0.1  # the last digit that is printed
