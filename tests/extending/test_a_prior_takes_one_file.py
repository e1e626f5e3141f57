"""A prior that the library has never seen."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayeslin as bl
from bayeslin.model.priors import PRIORS
from bayeslin.model.priors.forms import GaussianPrior, ScaledBlock
from bayeslin.model.priors.penalties import half_cauchy
from bayeslin.model.priors.prior import FlatIntercept
from bayeslin.model.priors.ridge import standardised
from dense_scales import Dense
from support import assert_close, by_formula, readings


@dataclass(frozen=True)
class TwoScales(FlatIntercept):
    """One learned scale for the `first` few standardised coefficients, and one for the rest."""

    first: int = 1
    name = "two-scales"

    def coefficient_priors(self, problem, candidates, spans):
        return [self._of(problem, candidates, columns) for columns in candidates.columns]

    def _of(self, problem, candidates, columns):
        transform, indices = standardised(problem, candidates, columns)
        parts = zip(("first", "rest"), np.split(indices, [self.first]), strict=True)
        blocks = [ScaledBlock(name, own, half_cauchy(len(own))) for name, own in parts if len(own)]
        return GaussianPrior(columns, transform, tuple(blocks))

    def describe(self, compared):
        return "two learned scales"


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(PRIORS, TwoScales.name, TwoScales)


DATA = readings(n=16)
FORMULA = "y ~ x + z + error"
X, *REST = (((DATA[k] - DATA[k].mean()) / DATA[k].std())[:, None] for k in ("x", "z", "error"))
ONES, BLOCKS = np.ones((16, 1)), [X, np.hstack(REST)]


def test_predictions_and_evidence_match_the_rows_covariance_on_a_grid():
    whole, part = (Dense(DATA["y"], ONES, each, ridge=True) for each in (BLOCKS, BLOCKS[:1]))
    whole.check(bl.fit(FORMULA, DATA, prior=TwoScales()).predict(DATA), ONES, BLOCKS, reading=True)
    odds = by_formula(bl.fit(["y ~ x", FORMULA], DATA, prior=TwoScales()))
    expected = whole.log_marginal - part.log_marginal
    assert_close(np.log(odds.iloc[1] / odds.iloc[0]), expected, 1, 1e-5)


@pytest.mark.parametrize("noise", ["normal", "student", "ar1"])
def test_it_is_saved_with_its_settings_and_described(noise, tmp_path):
    fit = bl.fit(FORMULA, DATA, prior=TwoScales(first=2), noise=noise)
    fit.save(tmp_path / "fit.json")
    assert_allclose(bl.load(tmp_path / "fit.json").coefficients, fit.coefficients, rtol=1e-9)
    assert {"first", "rest"} <= set(fit.scales.index)
    assert "two learned scales" in str(fit)
