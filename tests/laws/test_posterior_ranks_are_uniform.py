"""A quick run of benchmarks/calibration.py, which says how the simulations are made."""

import numpy as np
import pytest

import bayeslin as bl
from benchmarks import calibration
from benchmarks.calibration import CASES, Case, simulate, uniformity

THRESHOLD = 0.001


@pytest.mark.parametrize("case", [c for c in CASES if c.noise == "normal"], ids=str)
def test_each_prior_under_normal_noise(case):
    assert uniformity(simulate(case, 40 if case.extra else 150)) > THRESHOLD


@pytest.mark.parametrize(("noise", "each"), [("student", 20), ("ar1", 5), ("scatter", 3)])
def test_each_noise_model_over_the_priors(noise, each):
    found = [simulate(case, each)[:, :3] for case in CASES if case.noise == noise]
    assert uniformity(np.vstack(found)) > THRESHOLD


def test_a_wrong_prior_is_caught(monkeypatch):
    monkeypatch.setitem(calibration.PRIORS, "Zellner", bl.Zellner(calibration.G / 5))
    assert uniformity(simulate(Case("Zellner"), 150)) < THRESHOLD
