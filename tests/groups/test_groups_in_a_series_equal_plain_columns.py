"""Under "ar1" many groups are linked in a band. That must give what plain columns would."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.sparse import csr_array

import bayeslin as bl
from bayeslin.numerics.linalg import banded
from support import assert_close, assert_same_fit, kinds

FEW = "bayeslin.reading.fold._FEW_IN_A_SERIES"
ORDERS = {
    "by group": lambda count, rows, rng: np.sort(rng.integers(count, size=rows)),
    "by time": lambda count, rows, rng: np.arange(rows) % count,
    "none": lambda count, rows, rng: rng.integers(count, size=rows),
}


def series(order, count=70, rows=500, seed=0):
    rng = np.random.default_rng(seed)
    g, x, w = ORDERS[order](count, rows, rng), rng.normal(20, 2, rows), rng.uniform(0.5, 2, rows)
    errors = lfilter([0.8], [1, -0.6], rng.normal(size=rows))
    y = 1e4 + rng.normal(0, 2, count)[g] + (x - 20) * rng.normal(0.5, 0.7, count)[g] + errors
    return pd.DataFrame({"t": np.arange(rows), "g": g, "x": x, "w": w, "y": y})


def answers(fit, data):
    new = data.tail(3).assign(t=len(data) + np.arange(3), g=[data["g"].iloc[-1], data["g"][0], -1])
    far = {f"1|g[{data['g'].min()}]": 1, f"1|g[{data['g'].median():.0f}]": -1}
    frames = fit.predict(new, ahead=[1, 2, 3]).to_frame(), fit.contrast(far).to_frame()
    return pd.concat([fit.coefficients, *frames])


@pytest.mark.parametrize(
    ("order", "formula", "options"),
    [
        ("by group", "y ~ x + (1 | g)", {"weights": "w"}),
        ("by group", "y ~ x + (0 + x | g) + (1 | g)", {}),
        ("by time", "y ~ x + (1 | g)", {"bounds": {"x": (0.6, None)}}),
        ("none", "y ~ poly(x, 0:1) + (1 | g)", {"noise": ["ar1", "normal"]}),
    ],
)
def test_linked_groups_equal_columns(order, formula, options, monkeypatch):
    data, options = series(order, count=70 if order == "none" else 36), {"noise": "ar1", **options}
    data["x"] -= 20
    fit = bl.fit(formula, data, **options)
    monkeypatch.setattr(FEW, 1000)
    plain = bl.fit(formula, data, **options)
    ours, theirs = answers(fit, data), answers(plain, data)
    assert list(ours.index) == list(theirs.index)
    assert_close(ours, theirs, theirs[["sd"]].to_numpy(), 0.02)
    for column, allowed in (("log_likelihood", 1e-4), ("log_bayes_factor", 0.02)):
        assert_close(fit.models[column], plain.models[column], 1, allowed)
    assert_close(fit.scales["mean"], plain.scales["mean"], plain.scales["sd"], 0.03)
    sds = theirs["sd"].to_numpy()[:-4]
    assert_close(fit.covariance, plain.covariance, np.outer(sds, sds), 0.02)
    assert kinds(fit) == kinds(plain)


def test_correlated_effects_are_exact_at_each_node(monkeypatch):
    data = series("by time", count=40, rows=200)
    fit = bl.fit("y ~ x + (x | g)", data, noise="ar1")
    component = fit._analysis.posterior.members[0][0]
    node = int(component.weights.argmax())
    theta = {name: values[[node]] for name, values in component.rule.theta.items()}
    (block,) = component.recipe.prior.grouped
    root = block.covariance.root(theta)[0] * np.exp(theta[block.name][0] / 2)

    rows = fit._analysis.problem.observations().all_rows.toarray()
    fixed, z, y = rows[:, :2], rows[:, -82:], data["y"].to_numpy()
    errors = np.tanh(theta["correlation"][0]) ** np.abs(np.subtract.outer(*[np.arange(200)] * 2))
    both, precision = np.hstack([fixed, z]), np.zeros((84, 84))
    precision[2:, 2:] = np.kron(np.linalg.inv(root @ root.T), np.eye(41))
    covariance = np.linalg.inv(both.T @ np.linalg.solve(errors, both) + precision)
    mean = covariance @ both.T @ np.linalg.solve(errors, y - 1e4) + 1e4 * np.eye(84)[0]

    one, kept = component.conditional.take(np.array([node])), [0, 1, *range(-82, 0)]
    steps = np.vstack([rows, rows[2:] - rows[:-2], rows[:20] - rows[20:40]])
    locations, variances = one.project(csr_array(steps))
    expected = np.sum(steps[:, kept] @ covariance * steps[:, kept], axis=1) * one.noise
    assert_close(locations[:, 0], steps[:, kept] @ mean, 1, 1e-7)
    assert_close(variances[:, 0], expected, expected, 1e-9)
    draws = one.draw(np.zeros(20_000, np.intp), np.random.default_rng(0))[0] @ steps.T
    assert_close(draws.var(axis=0), expected, expected, 0.06)


def test_leaving_one_out_agrees(monkeypatch):
    data = series("by group", count=36, rows=200)
    linked = bl.fit("y ~ x + (1 | g)", data, noise="ar1").loo()
    monkeypatch.setattr(FEW, 1000)
    plain = bl.fit("y ~ x + (1 | g)", data, noise="ar1").loo()
    assert linked.log_density == pytest.approx(plain.log_density, abs=0.1)


@pytest.mark.parametrize(("order", "cut"), [("by group", 250), ("by time", 201), ("none", 499)])
def test_parts_update_merge_and_save(order, cut, tmp_path):
    data, formula = series(order), "y ~ x + (1 | g)"
    whole, first = (bl.fit(formula, each, noise="ar1") for each in (data, data[:cut]))
    first.save(tmp_path / "first.json")
    assert_same_fit(bl.load(tmp_path / "first.json").update(data[cut:]), whole)


@pytest.mark.parametrize(
    ("formula", "noise"), [("y ~ x + (1 | g)", "ar1"), ("y ~ x + (1 | g) + (1 | h)", "normal")]
)
def test_parts_that_keep_different_groups_apart_merge(formula, noise):
    data = series("by group").assign(h=np.arange(500) % 25)
    whole, first, second = (
        bl.fit(formula, each, noise=noise) for each in (data, data[:100], data[100:])
    )
    assert first._analysis.model.grouping != second._analysis.model.grouping
    merged, table = first.merge(second), whole.coefficients
    assert_close(merged.coefficients.loc[table.index], table, table[["sd"]].to_numpy(), 0.02)
    assert_close(merged.models["log_likelihood"], whole.models["log_likelihood"], 1, 1e-4)


def test_thousands_of_groups_hold_the_truth():
    rng = np.random.default_rng(1)
    g, x, effects = (
        np.repeat(np.arange(13_000), 4),
        rng.normal(size=52_000),
        rng.normal(size=13_000),
    )
    y = 2 * x + effects[g] + lfilter([0.8], [1, -0.6], rng.normal(size=52_000))
    fit = bl.fit("y ~ x + (1 | g)", {"x": x, "g": g, "y": y}, noise="ar1")
    table = fit.coefficients.loc[[f"1|g[{level}]" for level in range(13_000)]]
    assert 0.94 < np.mean((table["lower"] < effects) & (effects < table["upper"])) < 0.96
    assert_close(fit.scales.loc[["1|g", "correlation"], "mean"], [1, 0.6], 1, 0.03)


def test_a_series_that_hops_among_thousands_of_groups_is_refused():
    with pytest.raises(bl.InputError, match="Sort the rows by group"):
        bl.fit("y ~ x + (1 | g)", series("none", 8000, 60_000), noise="ar1").coefficients  # noqa: B018


@pytest.mark.parametrize("reach", [0, 1, 3, 40])
def test_a_band_gives_the_inverse(reach):
    rng, size = np.random.default_rng(reach), 90
    first = rng.integers(size, size=300)
    labels = rng.permutation(size)
    first, second = labels[first], labels[(first + rng.integers(reach + 1, size=300)) % size]
    rows = np.zeros((300, size))
    rows[np.arange(300), first], rows[np.arange(300), second] = rng.normal(0, 3, (2, 300))
    band, matrix = banded.Band.of(first, second, size), rows.T @ rows + np.eye(size)
    lower, entries = np.zeros(band.shape), matrix.nonzero()
    lower.flat[band.cells(*entries)] = matrix[entries]
    factor = lower.copy()
    assert banded.cholesky(factor)
    asked = np.vstack([rows, rows[1:] + rows[:-1], np.zeros(size), np.ones(size)])
    found = banded.Inverse(lower, factor).quadratic(csr_array(asked[:, np.argsort(band.position)]))
    assert_close(found, np.sum(asked @ np.linalg.inv(matrix) * asked, axis=1), 1, 1e-11)
