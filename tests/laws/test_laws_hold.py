"""What must change nothing: units, origin, order, and how the rows are split."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayeslin as bl
from support import assert_close, assert_same_fit, assert_same_models, readings, take

N = 16
FORMULAS = ["y ~ poly(x, 0:3)", "y ~ x + z"]
UNIT_FREE = [{}, {"prior": bl.ZellnerSiow()}, {"prior": bl.HyperG()}, {"prior": bl.Zellner(g=20)}]


@st.composite
def tables(draw):
    """Readings on a binary grid, so that moving the origin is exact. Steep ones earn a rebate."""
    table = readings(draw(st.integers(0, 2**32)), N)
    table["y"] = table["y"] + draw(st.sampled_from([0, 500])) * table["x"]
    return table | {name: np.round(table[name] * 1024) / 1024 for name in ("x", "y", "z")}


unit_free_priors = st.sampled_from(UNIT_FREE)
priors = st.sampled_from([*UNIT_FREE, {"prior": bl.Normal(mean=0.5, sd=300)}])
noises = st.sampled_from([{}, {"sigma": "error"}, {"weights": "weight"}, {"counts": "count"}])
units = st.floats(-12, 12).map(lambda exponent: 10**exponent)
origins = st.integers(-(10**9), 10**9)


def assert_same_curve(actual, expected, unit=1.0, origin=0.0):
    assert_close(actual.mean, expected.mean * unit + origin, scale=expected.sd * unit)
    assert_close(actual.sd, expected.sd * unit)


@given(tables(), unit_free_priors, noises, units, units)
def test_units_change_nothing(table, prior, noise, x_unit, y_unit):
    scaled = table | {"x": table["x"] * x_unit, "y": table["y"] * y_unit}
    scaled["error"] = table["error"] * y_unit
    before, after = (bl.fit(FORMULAS, each, **prior, **noise) for each in (table, scaled))
    assert_same_models(after, before)
    assert_same_curve(after.curve(scaled), before.curve(table), unit=y_unit)
    slope, rescaled = before.coefficients.loc["x"], after.coefficients.loc["x"] * x_unit / y_unit
    assert_close(rescaled, slope, scale=slope["sd"])


@given(tables(), unit_free_priors, noises, origins, origins)
def test_origin_changes_nothing(table, prior, noise, x_origin, y_origin):
    moved = table | {"x": table["x"] + x_origin, "y": table["y"] + y_origin}
    before, after = (bl.fit(FORMULAS, each, **prior, **noise) for each in (table, moved))
    assert_same_models(after, before)
    assert_same_curve(after.curve(moved), before.curve(table), origin=y_origin)


@given(tables(), priors, noises, st.permutations(range(N)))
def test_row_order_changes_nothing(table, prior, noise, order):
    shuffled = bl.fit(FORMULAS, take(table, order), **prior, **noise)
    assert_same_fit(shuffled, bl.fit(FORMULAS, table, **prior, **noise))


@given(tables(), priors, noises, st.sets(st.integers(1, N - 1), min_size=1, max_size=3))
def test_sequential_equals_batch(table, prior, noise, cuts):
    first, *rest = (take(table, rows) for rows in np.split(np.arange(N), sorted(cuts)))
    # An update with too few rows is legal, but a first fit of too few need not be.
    start = readings(n=8)
    fit = bl.fit(FORMULAS, start, **prior, **noise)
    for rows in (first, *rest):
        fit = fit.update(rows)
    whole = {name: np.concatenate([start[name], table[name]]) for name in table}
    assert_same_fit(fit, bl.fit(FORMULAS, whole, **prior, **noise))
    assert fit.rows_used == N + 8


@given(tables(), priors, st.integers(0, N - 1))
def test_a_prediction_is_the_same_alone_and_in_a_batch(table, prior, row):
    fit, new = bl.fit(FORMULAS, table, **prior), table | {"x": 3 * table["x"]}
    alone, batch = fit.predict(take(new, [row])), fit.predict(new)
    assert_close(alone.to_frame(), batch.to_frame().iloc[[row]], scale=alone.sd)


@given(tables(), priors, units)
def test_the_level_of_the_weights_changes_nothing(table, prior, level):
    plain, scaled = (
        bl.fit(FORMULAS, table, weights=k * table["weight"], **prior) for k in (1, level)
    )
    assert_same_fit(scaled, plain)
    assert_same_curve(scaled.predict(table, weights=level), plain.predict(table, weights=1))


@given(tables(), priors)
def test_counts_equal_repeated_rows(table, prior):
    repeated = take(table, np.repeat(np.arange(N), table["count"]))
    counted = bl.fit(FORMULAS, table, counts="count", **prior)
    assert_same_fit(counted, bl.fit(FORMULAS, repeated, **prior))


def test_term_order_changes_nothing():
    table = readings()
    one, other = bl.fit(["y ~ x", "y ~ x + z"], table), bl.fit(["y ~ z + x", "y ~ x"], table)
    assert_close(one.models["probability"], other.models["probability"])
    assert_same_curve(one.curve(table), other.curve(table))


@pytest.mark.parametrize(
    ("keyword", "column"), [("sigma", "error"), ("weights", "weight"), ("counts", "count")]
)
def test_update_takes_arrays_where_the_fit_did(keyword, column):
    table = readings()
    old, new = take(table, slice(9)), take(table, slice(9, None))
    fit = bl.fit(FORMULAS, old, **{keyword: old[column]}).update(new, **{keyword: new[column]})
    assert_same_fit(fit, bl.fit(FORMULAS, table, **{keyword: column}))


def test_a_prior_updated_row_by_row_equals_one_fit():
    table, options = readings(), {"sigma": 0.7, "prior": bl.Normal(mean=0.5, sd=3)}
    prior = fit = bl.fit("y ~ poly(x, 2)", **options)
    for row in range(len(table["y"])):
        fit = fit.update(take(table, [row]))
    batch = bl.fit("y ~ poly(x, 2)", table, **options)
    assert_same_fit(fit, batch)
    assert_close(fit.log_evidence, batch.log_evidence)
    assert prior.rows_used == 0
    assert_close(prior.coefficients[["mean", "sd"]], [[0.5, 3]] * 3)


@pytest.mark.parametrize("collinearity", [1, 1e-5], ids=["well-conditioned", "ill-conditioned"])
def test_many_rows_give_what_a_dense_qr_gives(collinearity):
    rng = np.random.default_rng(0)
    n, size = 100_003, 12
    matrix = 3 + rng.normal(size=(n, 1)) + collinearity * rng.normal(size=(n, size))
    sigma = rng.uniform(0.2, 0.6, n)
    y = matrix @ rng.normal(size=size) + sigma * rng.normal(size=n)
    factor = np.linalg.qr(np.column_stack([np.ones(n), matrix, y]) / sigma[:, None], mode="r")
    root = np.linalg.inv(factor[:-1, :-1])
    sd = np.linalg.norm(root, axis=1)
    table = bl.fit("y ~ X", {"X": matrix, "y": y}, sigma=sigma).coefficients
    assert_close(table["mean"], root @ factor[:-1, -1], scale=sd)
    assert_close(table["sd"], sd)
