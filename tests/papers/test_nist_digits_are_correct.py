"""NIST's eleven linear reference sets, with default settings."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeslin as bl
from support import t_scale

STRICT = ["Norris", "Pontius", "Filip", "Longley"]
SETS = [*STRICT, "NoInt1", "NoInt2", *(f"Wampler{k}" for k in range(1, 6))]


def correct_digits(actual, certified):
    error = np.abs(np.asarray(actual) / certified - 1)
    return -np.log10(np.max(error, initial=1e-16))


def formula(certified):
    if certified["degree"] > 1:
        return f"y ~ poly(x, {certified['degree']})"
    return "y ~ " + " + ".join(["0"] * (not certified["intercept"]) + certified["predictors"])


def standard_errors(coefficients, df):
    if df > 2:
        return t_scale(coefficients["sd"], df)
    return (coefficients["upper"] - coefficients["lower"]) / (2 * stats.t.ppf(0.975, df))


def digits(folder, name, rows=1):
    """Correct digits of the coefficients and standard errors, the set repeated to `rows` rows."""
    certified = json.loads((folder / "nist/certified.json").read_text())[name]
    path = folder / "nist" / certified["file"]
    n, size = certified["n"], len(certified["coefficients"])
    repeats, data = -(-rows // n), path
    if repeats > 1:
        frame = pd.read_csv(path, dtype=str).map(float)
        data = {column: np.tile(frame[column].to_numpy(), repeats) for column in frame}
    table, df = bl.fit(formula(certified), data).coefficients, repeats * n - size

    # Repeating multiplies both XᵀX and the residual sum, so only the degrees of freedom are left.
    errors = np.array(certified["coefficient_sd"], float) * np.sqrt((n - size) / df)
    return (
        correct_digits(table["mean"], np.array(certified["coefficients"], float)),
        correct_digits(standard_errors(table, df)[errors > 0], errors[errors > 0]),
    )


@pytest.mark.parametrize("name", SETS)
def test_as_published(name, reference_data):
    coefficients, errors = digits(reference_data, name)
    assert coefficients >= (11.5 if name in STRICT else 7.5)
    assert errors >= 12


@pytest.mark.parametrize("name", SETS)
def test_repeated_to_a_million_rows(name, reference_data):
    coefficients, errors = digits(reference_data, name, rows=1_000_000)
    assert coefficients >= (10 if name in STRICT else 6.5)
    assert errors >= 10
