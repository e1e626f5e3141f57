"""A faint part is weighed by draws from its prior, unless they miss a peak that matters."""

from dataclasses import replace

import numpy as np
import pytest

import bayeslin as bl
from bayeslin.inference.shapes import extending, solving, weighing

RNG = np.random.default_rng(1)
TIMES = np.sort(RNG.uniform(0, 100, 60))
DATA = {"t": TIMES, "y": RNG.normal(0.75 * np.sin(2 * TIMES))}


def unlucky(smaller, known, larger, rng):
    """The draws, had none come near the highest peak."""
    drawn = extending.extended(smaller, known, larger, rng)
    periods = larger.given.theta(drawn.points)[:, 0]
    far = np.abs(periods / periods[drawn.log_weights.argmax()] - 1) > 0.03
    parts = ("points", "latent", "log_weights")
    return replace(drawn, **{name: getattr(drawn, name)[far] for name in parts})


def weighed(monkeypatch):
    """The log odds of the wave, and whether the draws from its prior were kept."""
    kept = []

    def beyond(*arguments):
        found = solving.beyond(*arguments)
        kept.append(found is not None)
        return found

    monkeypatch.setattr(weighing, "beyond", beyond)
    models = bl.fit("y ~ sinusoid(t, 0:1)", DATA).models
    chances = dict(zip(models["formula"], models["probability"], strict=True))
    return np.log(chances["y ~ sinusoid(t, 1)"] / chances["y ~ 1"]), kept


def test_a_search_takes_over_only_when_the_peak_is_missed(monkeypatch):
    wanted, kept = weighed(monkeypatch)
    assert kept == [True]
    monkeypatch.setattr(solving, "extended", unlucky)
    found, kept = weighed(monkeypatch)
    assert found == pytest.approx(wanted, abs=0.15)  # the unlucky draws are off by 3
    assert kept == [False]
