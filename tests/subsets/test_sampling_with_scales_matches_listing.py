"""Subsets that are sampled with their scales give what solving each in turn does.

Every tolerance is a multiple of the errors that the two fits state.
"""

import math

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from bayeslin.inference.subsets.joint import leaders, search
from support import assert_close, by_formula

REACH = 4  # standard errors


def sites(terms=5, rows=80, groups=7, slopes=(1.1, 0.6, 0.4)):
    """Correlated predictors, with two groupings and a wave."""
    rng = np.random.default_rng(3)
    matrix = 5 + 2.5 * rng.normal(size=(rows, terms)) + 1.6 * rng.normal(size=(rows, 1))
    g, h, t = rng.integers(groups, size=rows), rng.integers(5, size=rows), np.linspace(0, 9, rows)
    y = 20 + matrix[:, : len(slopes)] @ slopes + rng.normal(0, 6, rows) + 4 * np.sin(t)
    y += rng.normal(0, 6, groups)[g] + rng.normal(0, 3, 5)[h]
    return (
        pd.DataFrame(matrix)
        .add_prefix("x")
        .assign(g=g, h=h, t=t, y=y, kind=rng.choice(list("abc"), rows), sd=rng.uniform(4, 9, rows))
    )


DATA = sites()
FIVE = "y ~ maybe(x0, x1, x2, x3, x4)"
GROUPED = f"{FIVE} + (1 | g)"
CASES = {
    "groups": (GROUPED, DATA, {}),
    "two groups": (GROUPED, sites(groups=2), {}),
    "slopes": ("y ~ t + maybe(x1, x2) + (t | g)", DATA, {}),
    "crossed": ("y ~ maybe(x0, x1, x2) + (1 | g) + (1 | h)", DATA, {}),
    "smooth": (f"{FIVE} + smooth(t)", DATA, {"model_prior": "uniform"}),
    "heredity": ("y ~ maybe(x0*kind + x1*x2) + (1 | g)", DATA, {}),
    "huge effect": (GROUPED, sites(slopes=(1e5, 0.6, 0.4)), {}),
    "redundant": (GROUPED, DATA.assign(x4=DATA["x0"] - 2 * DATA["x1"]), {}),
    "candidates": ([GROUPED, "y ~ x0 + maybe(x1) + (1 | g) + (1 | h)"], DATA, {}),
    "noises": (FIVE, DATA, {"noise": ["normal", "ar1"]}),
    "ridge": (GROUPED, DATA, {"prior": bl.Ridge()}),
    "known noise": (GROUPED, DATA, {"sigma": "sd", "prior": bl.Normal(sd=9)}),
}


def assert_same_means(found, wanted, error):
    """Within the error as a share of the sd; and the same rows have no sd."""
    assert list(found.index) == list(wanted.index)
    assert list(np.isinf(found["sd"])) == list(np.isinf(wanted["sd"]))
    finite = np.isfinite(wanted["sd"])
    assert (abs(found["mean"] - wanted["mean"]) <= error * wanted["sd"])[finite].all()


@pytest.mark.parametrize("case", CASES)
def test_both_ways_agree(case):
    formula, data, options = CASES[case]
    exact = bl.fit(formula, data, search="exact", **options)
    found = bl.fit(formula, data, search="stochastic", **options)
    assert 0 < found.inclusion_error.max() <= 0.007
    assert found.accuracy.mean_error <= 0.05

    listing_error = exact.accuracy.log_evidence_error
    allowed = REACH * np.hypot(found.inclusion_error, listing_error / 2) + 1e-4
    assert (abs(found.inclusion - exact.inclusion) <= allowed).all()

    evidence_error = REACH * math.hypot(found.accuracy.log_evidence_error, listing_error)
    best, own = exact.models.iloc[0], found.models.iloc[0]
    assert own["formula"] == best["formula"]
    assert abs(math.log(own["probability"] / best["probability"])) < evidence_error
    if "sigma" in options:
        assert abs(found.log_evidence - exact.log_evidence) < evidence_error

    error = REACH * math.hypot(found.accuracy.mean_error, exact.accuracy.mean_error)
    assert_same_means(found.coefficients, exact.coefficients, error)
    assert_same_means(found.scales, exact.scales, error)
    curve, wanted = found.curve(data[:6]), exact.curve(data[:6])
    assert_same_means(curve.to_frame(), wanted.to_frame(), error)
    for end, share in zip(curve.interval(), (0.025, 0.975), strict=True):
        assert abs(wanted.cdf(end) - share).max() < error * math.sqrt(0.025 * 0.975)


def test_a_smooth_follows_the_terms_that_are_in(monkeypatch):
    """With two leaders, the draws carry the answer. Terms that wave along t move its smooth."""
    monkeypatch.setattr(leaders, "LEADERS", 2)
    monkeypatch.setattr(search, "LEADERS", 2)
    data = sites(slopes=(0.0,))
    for term in range(5):
        data[f"x{term}"] += 12 * np.sin(0.4 * (term + 1) * data["t"] + term)
    exact, found = (
        bl.fit(f"{FIVE} + smooth(t)", data, search=way, model_prior="uniform")
        for way in ("exact", "stochastic")
    )
    assert found.models["probability"].sum() < 0.6
    error = REACH * found.accuracy.mean_error
    curve, wanted = found.curve(data), exact.curve(data)
    assert (abs(curve.mean - wanted.mean) < error * wanted.sd).all()
    assert_close(curve.sd, wanted.sd, tolerance=error)


WIDE = sites(terms=20, rows=150, slopes=(1.6, -1.3, 0.5))
NAMES = [f"x{j}" for j in range(20)]
TWENTY = f"y ~ maybe({', '.join(NAMES)})"


@pytest.fixture(scope="module")
def twenty():
    return bl.fit(f"{TWENTY} + (1 | g)", WIDE)


def test_twenty_terms_find_the_real_ones(twenty):
    assert twenty.inclusion[["x0", "x1"]].min() > 0.95
    assert twenty.inclusion[NAMES[3:]].max() < 0.5
    assert len(twenty.models) == 12
    assert "Monte Carlo" in twenty.methods_paragraph


def test_draws_hold_each_term_as_often_as_it_is_included(twenty):
    held = (twenty.draw(10_000)[NAMES] != 0).mean()
    assert abs(held - twenty.inclusion[NAMES]).max() < REACH * 0.5 / math.sqrt(10_000)


def test_units_term_order_and_seed_change_only_the_error(twenty):
    moved = WIDE.assign(x0=WIDE["x0"] * 1e-7, x2=WIDE["x2"] + 1e6, y=WIDE["y"] * 1e8)
    other = bl.fit(f"y ~ (1 | g) + maybe({', '.join(NAMES[::-1])})", moved[::-1], seed=5)
    allowed = REACH * np.hypot(other.inclusion_error[NAMES], twenty.inclusion_error[NAMES]) + 1e-4
    assert (abs(other.inclusion[NAMES] - twenty.inclusion[NAMES]) <= allowed).all()


def test_a_saved_sample_comes_back_whole(tmp_path):
    fit = bl.fit(TWENTY, WIDE, sigma="sd", noise="scatter")
    fit.save(tmp_path / "fit.json")
    loaded = bl.load(tmp_path / "fit.json")
    assert loaded.accuracy == fit.accuracy
    assert loaded.inclusion.equals(fit.inclusion)
    assert loaded.inclusion_error.equals(fit.inclusion_error)
    assert_close(by_formula(loaded), by_formula(fit))
    assert_close(loaded.coefficients, fit.coefficients, scale=1, tolerance=1e-6)


@pytest.mark.parametrize(
    ("formula", "rows", "options", "reason"),
    [
        (f"{TWENTY} + (1 | g)", 150, {"search": "exact"}, 'search="exact"'),
        (f"{TWENTY} + (1 | g)", 150, {"noise": "student"}, "student"),
        (f"{TWENTY} + (1 | g)", 150, {"bounds": {"x0": (0, None)}}, "bounds"),
        (f"{TWENTY} + (1 | g)", 18, {}, "no more rows than columns"),
        (f"y ~ maybe(smooth(t), {', '.join(NAMES)})", 150, {}, "itself within maybe"),
    ],
)
def test_what_cannot_be_sampled_is_refused_with_the_reason(formula, rows, options, reason):
    with pytest.raises(bl.InputError, match=f"{reason}.*Offer fewer terms"):
        _ = bl.fit(formula, WIDE[:rows], **options).models
