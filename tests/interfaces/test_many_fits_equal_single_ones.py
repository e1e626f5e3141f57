"""`fit_many` gives for each key what `fit` gives on its rows alone."""

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from streaming import assert_agree, drifting
from support import assert_close

ROWS = drifting(n=120).assign(batch=np.arange(120) % 3, shift=np.arange(120) // 40)
CASES = [
    ("y ~ x + z", {}),
    ("y ~ 0 + x + z", {"prior": bl.Flat()}),
    ("y ~ poly(unix, 2)", {}),
    ("y ~ x + site", {"weights": "error", "counts": "count"}),
    ("y ~ day", {"sigma": "error"}),
    ("y ~ x + I(2 * x)", {"sigma": 0.7}),
    ("y ~ x", {"sigma": 0.7, "counts": "count"}),
    ("y ~ poly(x, 0:2)", {}),
    ("y ~ spline(x, 4)", {}),
    ("y ~ x", {"prior": bl.Normal(sd=2), "sigma": 0.7}),
]


def assert_same(fits, key, alone):
    assert_agree(fits[key], alone)
    wanted, models = alone.coefficients, fits.models.loc[key]
    assert list(fits.coefficients.loc[key].index) == list(wanted.index)
    assert_close(fits.coefficients.loc[key], wanted, wanted[["sd"]].to_numpy(), 1e-9)
    assert list(models.columns) == list(alone.models.columns)
    assert list(models.formula) == list(alone.models.formula)
    assert_close(models.iloc[:, 1:], alone.models.iloc[:, 1:], 1, 1e-9)


@pytest.mark.parametrize("by", ["batch", "shift"])
@pytest.mark.parametrize(("formula", "options"), CASES)
def test_groups(formula, options, by):
    fits = bl.fit_many(formula, ROWS, by=by, **options)
    assert list(fits) == [0, 1, 2]
    for key, rows in ROWS.groupby(by):
        assert_same(fits, key, bl.fit(formula, rows, **options))


@pytest.mark.parametrize(("formula", "options"), CASES)
def test_responses(formula, options):
    ys = np.column_stack([ROWS.y, 1e6 + ROWS.y**2, ROWS.y.mask(ROWS.index == 3), 1e-9 * ROWS.y])
    fits = bl.fit_many(formula, {**ROWS, "y": ys}, **options)
    for key, y in enumerate(ys.T):
        assert_same(fits, key, bl.fit(formula, ROWS.assign(y=y), **options))


def test_several_key_columns_from_a_file(tmp_path):
    ROWS.to_parquet(tmp_path / "rows.parquet")
    fits = bl.fit_many("y ~ z", tmp_path / "rows.parquet", by=["batch", "shift"])
    assert fits.coefficients.index.names == ["batch", "shift", "name"]
    for key, rows in ROWS.groupby(["batch", "shift"]):
        assert_same(fits, key, bl.fit("y ~ z", rows))


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ poly(x, 1:2)"])
@pytest.mark.parametrize("rows", [ROWS[:1], ROWS.assign(y=np.nan), ROWS.assign(x=np.inf)])
def test_a_failing_group_stops_no_other(formula, rows):
    fits = bl.fit_many(formula, pd.concat([rows.assign(site="Bad"), ROWS]), by="site")
    assert list(fits) == list(fits.status.index[fits.status == "ok"]) == ["East", "North", "South"]
    assert "Bad" not in fits.coefficients.index.get_level_values("site")
    assert "Bad" in repr(fits)
    with pytest.raises(KeyError, match="could not be fitted"):
        fits["Bad"]
    assert_same(fits, "North", bl.fit(formula, ROWS[ROWS.site == "North"]))


def test_failing_and_exact_responses_stop_no_other():
    ys = np.column_stack([np.full(120, np.nan), ROWS.y, np.full(120, 7.0), np.full(120, np.inf)])
    ys[0, 3] = -np.inf
    fits = bl.fit_many("y ~ x", {"x": ROWS.x, "y": ys})
    assert list(fits) == [1, 2]
    assert_same(fits, 1, bl.fit("y ~ x", ROWS))
    assert_close(fits.coefficients.loc[2]["mean"], [7, 0], 1)


def test_changing_the_callers_arrays_changes_no_fit():
    x, ys = ROWS.x.to_numpy(copy=True), ROWS[["y", "z"]].to_numpy(copy=True)
    fits = bl.fit_many("y ~ x", {"x": x, "y": ys})
    x[:] = ys[:] = 0
    assert_same(fits, 0, bl.fit("y ~ x", ROWS))


def test_it_needs_groups_or_a_matrix():
    with pytest.raises(bl.InputError, match="by="):
        bl.fit_many("y ~ x", ROWS)
