"""Updates and merges give the fit of all the rows at once."""

from functools import reduce
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayeslin as bl
from streaming import MODELS, assert_agree, drifting, fitted
from support import LINE, assert_close, kinds, take

ROWS = drifting()


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=3)
@given(seed=st.integers(0, 99), cuts=st.lists(st.integers(0, 60), min_size=1, max_size=4))
def test_any_split_can_be_updated_or_merged(name, seed, cuts):
    rows = drifting(seed)
    pieces = [rows[a:b] for a, b in pairwise([0, *sorted(cuts), len(rows)])]
    whole, parts = fitted(name, rows), [fitted(name, piece) for piece in pieces]
    assert_agree(reduce(bl.Fit.update, pieces[1:], parts[0]), whole, rows[::20])
    assert_agree(reduce(lambda later, part: part.merge(later), parts[::-1]), whole, rows[::20])


@pytest.mark.parametrize("name", MODELS)
def test_single_rows_from_an_empty_fit(name):
    fit = reduce(bl.Fit.update, ROWS.to_dict("records"), fitted(name, None))
    assert_agree(fit, fitted(name, ROWS), ROWS[::20])


def test_a_hundred_thousand_single_rows_do_not_drift():
    rows = drifting(n=100_000)[["unix", "z", "y"]]
    formula = "y ~ poly(unix, 1:3) + z"
    fit = reduce(bl.Fit.update, rows.to_dict("records"), bl.fit(formula))
    assert_agree(fit, bl.fit(formula, rows), rows[::30_000])


def test_two_updates_of_one_fit_do_not_meet():
    records = ROWS.to_dict("records")
    stem = fitted("degrees", ROWS[:30]).update(records[30])
    left, right = stem.update(records[31]), stem.update(records[59])
    assert_agree(right, fitted("degrees", ROWS.iloc[[*range(31), 59]]))
    assert_agree(left, fitted("degrees", ROWS[:32]))
    assert_agree(stem, fitted("degrees", ROWS[:31]))


def test_questions_wait_for_enough_rows():
    fit = bl.fit("y ~ x", take(LINE, slice(1)))
    with pytest.raises(bl.TooFewRowsError):
        fit.predict({"x": 1.0})
    assert_agree(fit.update(take(LINE, slice(1, None))), bl.fit("y ~ x", LINE))


def test_changing_the_callers_arrays_changes_no_fit():
    matrix, y, weights = (ROWS[each].to_numpy(copy=True) for each in (["x", "z"], "y", "error"))
    whole = bl.fit("y ~ X", {"X": matrix.copy(), "y": y.copy()}, weights=weights.copy())
    fit = bl.fit("y ~ X", {"X": matrix[:30], "y": y[:30]}, weights=weights[:30])
    fit = fit.update({"X": matrix[30:59], "y": y[30:59]}, weights=weights[30:59])
    fit = fit.update({"X": matrix[59:], "y": y[59:]}, weights=weights[59:])
    plain = bl.fit("y ~ X", {"X": matrix.copy(), "y": y.copy()})
    waiting = bl.fit("y ~ X", {"X": matrix[:59], "y": y[:59]})
    waiting = waiting.update({"X": matrix[59:], "y": y[59:]})
    matrix[:] = y[:] = weights[:] = 1
    assert_agree(fit, whole)
    assert_agree(waiting, plain)
    assert_close(fit.outliers(), whole.outliers(), 1)


def test_update_keeps_the_knots_and_merge_refuses_others():
    first, second = (bl.fit("y ~ spline(x, 5)", rows) for rows in (ROWS[:40], ROWS[40:]))
    fixed = bl.fit(f"y ~ spline(x, 5, range=({ROWS.x[0]}, {ROWS.x[39]}))", ROWS)
    assert_close(first.update(ROWS[40:]).curve(ROWS).mean, fixed.curve(ROWS).mean, 1, 1e-9)
    assert "outside-knots" in kinds(first.update(ROWS[40:]))
    assert "outside-knots" not in kinds(first)
    with pytest.raises(bl.InputError, match="different knots for x"):
        first.merge(second)
    with pytest.raises(bl.InputError, match="range="):
        bl.fit("y ~ spline(x, 5)")


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ z", {}, "formulas"),
        ("y ~ x", {"sigma": 1}, "sigma"),
        ("y ~ x", {"prior": bl.Ridge()}, "prior"),
        ("y ~ x", {"prior": bl.Flat(), "discount": 0.9}, "discount"),
    ],
)
def test_merge_refuses_another_model(formula, options, words):
    with pytest.raises(bl.InputError, match=words):
        bl.fit("y ~ x", ROWS).merge(bl.fit(formula, ROWS, **options))


@pytest.mark.parametrize("shape", [float, lambda value: [value], lambda value: np.array([value])])
def test_one_bad_row_does_not_poison_a_stream(shape):
    fit = bl.fit("y ~ x", LINE).update({"x": shape(np.nan), "y": shape(1.0)})
    with pytest.raises(bl.InputError, match="inf"):
        fit.update({"x": shape(1.0), "y": shape(np.inf)})
    assert_agree(fit, bl.fit("y ~ x", LINE))
    assert any("1 row" in note.text or "1 of 7" in note.text for note in fit.notes)


def test_discount_weighs_rows_by_age_however_they_arrive():
    options = {"sigma": 0.7, "prior": bl.Normal(sd=3)}
    aged = bl.fit("y ~ x + site", ROWS, counts=0.9 ** np.arange(60)[::-1], **options)
    for pieces in ([ROWS], [ROWS[:7], ROWS[7:]], ROWS.to_dict("records")):
        start = bl.fit("y ~ x + site", discount=0.9, **options)
        assert_agree(reduce(bl.Fit.update, pieces, start), aged)
    with pytest.raises(bl.InputError, match="Normal"):
        bl.fit("y ~ x", ROWS, discount=0.9, prior=bl.Ridge())


@pytest.mark.parametrize("sigma", [0.5, None])
@pytest.mark.parametrize("step", [1000, 100_000])
def test_forgetting_returns_to_the_prior(sigma, step):
    rng = np.random.default_rng(0)
    on = np.arange(200) % 2.0
    rows = {"on": on, "y": 2 * on + rng.normal(0, 0.5, 200)}
    fit = bl.fit("y ~ on", rows, sigma=sigma, prior=bl.Normal(sd=1), discount=0.99)
    assert fit.coefficients.loc["on", "sd"] < 0.2
    for _ in range(100_000 // step):
        fit = fit.update({"on": np.zeros(step), "y": rng.normal(0, 0.5, step)})
    assert_close(fit.coefficients.loc["on", ["mean", "sd"]], [0, 1], 1, 1e-9)
