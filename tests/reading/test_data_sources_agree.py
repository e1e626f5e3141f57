"""The same numbers give the same fit, whatever holds them."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import bayeslin as bl
from support import assert_close, assert_same_fit, kinds, readings, take

TABLE = readings()
FORMULAS = ["y ~ poly(x, 0:2)", "y ~ x + z"]


def write(frame, folder):
    frame.to_csv(folder / "readings.csv", index=False)
    return folder / "readings.csv"


SOURCES = {
    "pandas": lambda frame, _: frame.set_axis(frame.index[::-1] * 3),
    "pandas-nullable": lambda frame, _: frame.convert_dtypes(),
    "lists": lambda frame, _: frame.to_dict("list"),
    "polars": lambda frame, _: pl.from_pandas(frame),
    "pyarrow": lambda frame, _: pa.table(frame),
    "one-shot-stream": lambda frame, _: pa.table(frame).to_reader(max_chunksize=3),
    "duckdb": lambda frame, _: duckdb.from_arrow(pa.table(frame)),
    "path": write,
    "path-as-text": lambda frame, folder: str(write(frame, folder)),
}


@pytest.fixture(params=SOURCES)
def source(request, tmp_path):
    return lambda table: SOURCES[request.param](pd.DataFrame(table), tmp_path)


def test_fit_update_and_predict_take_every_source(source):
    expected = bl.fit(FORMULAS, TABLE, sigma="error")
    assert_same_fit(bl.fit(FORMULAS, source(TABLE), sigma="error"), expected)
    start = bl.fit(FORMULAS, take(TABLE, slice(8)), sigma="error")
    assert_same_fit(start.update(source(take(TABLE, slice(8, None)))), expected)
    assert_close(
        expected.predict(source(TABLE)).sd, expected.predict(TABLE, sigma=TABLE["error"]).sd
    )


def test_only_gaps_in_used_columns_drop_rows(source):
    row = np.arange(14)
    gaps = {"z": np.where(row == 4, np.nan, TABLE["z"]), "unused": np.where(row == 6, np.nan, 1)}
    fit = bl.fit(FORMULAS, source(TABLE | gaps | {"label": ["a", "b"] * 7}))
    assert_same_fit(fit, bl.fit(FORMULAS, take(TABLE, row != 4)))
    assert fit.rows_used == 13
    assert "missing" in kinds(fit)


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_matrix_column_equals_its_columns(order):
    matrix = np.asarray(np.column_stack([TABLE["x"], TABLE["z"]]), order=order)
    fit, expected = bl.fit("y ~ X", {"X": matrix, "y": TABLE["y"]}), bl.fit("y ~ x + z", TABLE)
    assert list(fit.coefficients.index) == ["Intercept", "X[0]", "X[1]"]
    assert_close(fit.coefficients, expected.coefficients)
    assert_close(fit.predict({"X": matrix}).mean, expected.predict(TABLE).mean)


def test_sigma_may_be_a_number_a_column_or_an_array():
    table = TABLE | {"error": np.full(14, 0.7)}
    expected = bl.fit("y ~ x", table, sigma=0.7).coefficients
    for sigma in ("error", table["error"], [0.7] * 14):
        assert_close(bl.fit("y ~ x", table, sigma=sigma).coefficients, expected)


def test_a_fit_neither_changes_its_input_nor_follows_later_changes():
    table = readings()
    fit = bl.fit(FORMULAS, table, weights="weight")
    for name, column in table.items():
        assert_array_equal(column, TABLE[name])
        column[:] = 1
    expected = bl.fit(FORMULAS, TABLE, weights="weight")
    assert_same_fit(fit, expected)
    assert_same_fit(fit.best, expected.best)
