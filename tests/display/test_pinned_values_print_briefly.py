"""An optimum on a limit has no spread to set its digits, and is not printed with all of them."""

import numpy as np
import pytest

import bayeslin as bl
from bayeslin.display.answers import laid_out
from bayeslin.formatting.numbers import median_and_ends

RNG = np.random.default_rng(0)
X = np.append(RNG.uniform(0.3, 9, 29), 9.972936377155346)
DATA = {"x": X, "z": RNG.normal(size=30), "y": RNG.normal(1 + 2 * X)}


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + z"])
def test_a_maximum_on_a_limit_has_six_digits(formula):
    found = bl.fit(formula, DATA).maximum()
    assert str(found).splitlines()[1].split() == ["x", "9.97294", "9.97294", "9.97294"]
    assert laid_out(found.to_frame()).table.rows[0] == ["x", *["9.97294"] * 4, "0"]


@pytest.mark.parametrize(
    ("value", "words"),
    [(10.0, "10"), (-0.0, "0"), (1e-7 / 3, "3.33333e-08"), (1_700_000_123.256, "1700000123.26")],
)
def test_a_pinned_value_keeps_its_whole_digits(value, words):
    assert median_and_ends(value, value, value) == [words] * 3


def test_a_narrow_interval_keeps_its_digits():
    assert len(set(median_and_ends(1.0, 1 - 1e-11, 1 + 1e-11))) == 3
