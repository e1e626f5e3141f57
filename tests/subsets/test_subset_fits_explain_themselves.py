"""A fit over subsets labels its results, names substitutes, and refuses what it cannot do."""

import tracemalloc

import numpy as np
import pytest

import bayeslin as bl
from brute_force import held_terms, survey
from support import assert_close, assert_same_fit, kinds, take

DATA = survey()


def noise(size, n=60):
    rng = np.random.default_rng(8)
    return {"X": rng.normal(size=(n, size)), "y": rng.normal(size=n)}


def test_tables_share_their_labels():
    fit = bl.fit("y ~ maybe(.)", {name: DATA[name] for name in ("a", "site", "y")})
    assert list(fit.inclusion.index) == list(fit.inclusion_error.index) == ["a", "site"]
    assert list(fit.model_terms.columns) == ["a", "site"]
    assert fit.model_terms.index.equals(fit.models.index)
    for formula, terms in zip(fit.models["formula"], held_terms(fit), strict=True):
        assert formula == f"y ~ {' + '.join(sorted(terms)) or 1}"


def test_a_dot_leaves_out_the_shared_terms():
    fit = bl.fit("y ~ c + maybe(.)", DATA)
    assert fit.inclusion["c"] == 1
    assert_same_fit(fit, bl.fit("y ~ c + maybe(a, b, d, site)", DATA))


def test_best_is_the_winning_formula_alone():
    fit = bl.fit("y ~ maybe(.)", DATA)
    assert_same_fit(fit.best, bl.fit(fit.models["formula"].iloc[0], DATA))


def test_units_and_term_order_change_nothing():
    fit = bl.fit("y ~ maybe(a, b, c, site)", DATA)
    scaled = DATA | {"a": DATA["a"] * 1e-7, "c": DATA["c"] + 1e6, "y": DATA["y"] * 1e8}
    other = bl.fit("y ~ maybe(site, c, b, a)", scaled)
    assert_close(other.inclusion[fit.inclusion.index], fit.inclusion, 1)


def test_every_subset_is_scored_on_the_same_rows():
    holed = DATA | {"b": np.r_[np.nan, DATA["b"][1:]]}
    formula = "y ~ maybe(a, b, c)"
    assert_same_fit(bl.fit(formula, holed), bl.fit(formula, take(DATA, slice(1, None))))


def test_substitutes_are_named():
    rng = np.random.default_rng(9)
    height, other = rng.normal(170, 9, 60), rng.normal(size=60)
    data = {"left": height + rng.normal(0, 0.05, 60), "right": height + rng.normal(0, 0.05, 60)}
    data |= {"other": other, "y": 0.4 * height + rng.normal(0, 2, 60)}
    fit = bl.fit("y ~ maybe(left, right, other)", data)
    assert fit.inclusion.max() < 0.8
    (note,) = (note for note in fit.notes if note.kind == "substitutes")
    assert "left" in note.text
    assert "right" in note.text
    assert "substitutes" not in kinds(bl.fit("y ~ maybe(left, other)", data))
    assert "substitutes" not in kinds(bl.fit("y ~ maybe(X)", noise(8)))


def test_enumeration_needs_no_more_memory_for_more_subsets():
    def peak(size):
        tracemalloc.start()
        try:
            fit = bl.fit("y ~ maybe(X)", noise(size), prior=bl.Zellner(g=60))
            assert fit.covariance.shape == (size + 1, size + 1)
            assert not fit.inclusion_error.any()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(22) < 2 * peak(20)


def test_beyond_25_terms_the_search_is_stochastic():
    assert bl.fit("y ~ maybe(X)", noise(26)).inclusion_error.any()


@pytest.mark.parametrize(
    ("formula", "size", "options", "message"),
    [
        ("y ~ maybe(X)", 31, {"search": "exact"}, "30"),
        ("y ~ maybe(X)", 13, {"prior": bl.Normal(sd=2), "search": "exact"}, "4,096"),
        ("y ~ maybe(X)", 3, {"prior": bl.Flat()}, "(?i)flat"),
        ("y ~ maybe(X)", 3, {"search": "greedy"}, "stochastic"),
        ("y ~ maybe(X)", 3, {"model_prior": "binomial"}, "beta-binomial"),
        ("y ~ X", 3, {"search": "stochastic"}, "maybe"),
        ("y ~ X", 3, {"model_prior": "beta-binomial"}, "maybe"),
    ],
)
def test_refusals_say_why(formula, size, options, message):
    with pytest.raises(bl.InputError, match=message):
        _ = bl.fit(formula, noise(size), **options).models
