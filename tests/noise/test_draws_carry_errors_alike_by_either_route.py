"""What a sample's nodes carry to new rows is the same all at once as in a loop over them."""

import numpy as np
import pytest

from bayeslin.inference.posterior import carrying
from crossing import Cell, table


@pytest.mark.parametrize(("term", "noise"), [("trend", "normal"), ("numbers", "ar1")])
def test_draws_carry_errors_all_at_once_as_they_do_one_by_one(term, noise, monkeypatch):
    rows = table()
    fit = Cell(term, noise=noise, bounds="two bounds").fit(rows)

    def figures():
        found = fit.forecast(2, at={"x": 1.3, "z": -0.4})
        return np.array([found.mean, found.sd, found.quantile(0.9)])

    together = figures()
    monkeypatch.setattr(carrying, "_MOST_CELLS", 0)
    np.testing.assert_allclose(together, figures(), rtol=1e-7)
