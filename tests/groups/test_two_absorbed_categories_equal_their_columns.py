"""Absorbing two categories changes no answer, however their levels are linked."""

import pickle

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from bayeslin.numerics.integration import ConvergenceError
from bayeslin.storage import envelope
from support import assert_close, assert_same_fit, kinds

FORMULA = "y ~ x + C(g) + C(h)"
WRITTEN_OUT = "bayeslin.design.absorbing.MOST_WRITTEN_OUT"
SOLVERS = {
    "direct": {},
    "iterated": {"summary.cells.MOST_DIRECT": 0, "summary.cells._WELL_CONNECTED": 1000},
    "eliminated": {
        "summary.cells.MOST_DIRECT": 0,
        "summary.cells._WELL_CONNECTED": 0,
        "numerics.linalg.sparse._DENSE": 5,
        "numerics.linalg.sparse._THIN": 8,
    },
}


@pytest.fixture(params=SOLVERS)
def solver(request, monkeypatch):
    for name, value in SOLVERS[request.param].items():
        monkeypatch.setattr(f"bayeslin.{name}", value)


def panel(g, h, seed=0):
    rng, size = np.random.default_rng(seed), len(g)
    of_g, of_h = rng.normal(0, 4, (2, g.max() + 1))[:, g], rng.normal(0, 2, (2, h.max() + 1))[:, h]
    x = 50 + of_g[1] + of_h[1] + rng.normal(0, 3, size)
    y = 1e4 + 0.4 * x + of_g[0] + of_h[0] + rng.normal(0, 0.3, size)
    others = {"z": rng.normal(size=size), "w": rng.uniform(0.5, 9, size), "age": of_g[1] - of_h[1]}
    others |= {"n": rng.integers(1, 4, size), "k": rng.integers(8, size=size), "size": of_g[1]}
    return pd.DataFrame({"g": g, "h": h, "x": x, "y": y, **others})


def crossed(first=230, second=40, rows=1100, sets=1):
    rng = np.random.default_rng(1)
    g = rng.permutation(rows) % first
    return panel(g, rng.integers(second // sets, size=rows) * sets + g % sets)


def seldom_moving(workers=260, firms=90, years=4, share=0.12):
    rng = np.random.default_rng(2)
    spells = np.cumsum(rng.random((workers, years)) < share, axis=1)
    firm = np.take_along_axis(rng.integers(firms, size=(workers, years + 1)), spells, axis=1)
    return panel(np.arange(workers).repeat(years), firm.ravel())


def chain(levels=210):
    rows = np.arange(4 * levels)
    return panel(rows // 4, np.minimum((rows + 2) // 4, levels - 2))


DESIGNS = {"crossed": crossed(), "sets": crossed(sets=4), "movers": seldom_moving()}
DESIGNS["chain"] = chain()


def written_out(formula, data, monkeypatch, **options):
    with monkeypatch.context() as patch:
        patch.setattr(WRITTEN_OUT, 10**6)
        fit = bl.fit(formula, data, **options)
        assert fit.groups.empty
    return fit


def assert_same_table(ours, theirs):
    assert sorted(ours.index) == sorted(theirs.index)
    ours = ours.loc[theirs.index]
    assert ours.isna().equals(theirs.isna())
    ours, theirs = ours.dropna(), theirs.dropna()
    assert_close(ours - theirs, 0 * theirs, theirs[["sd"]].to_numpy(), 1e-6)


@pytest.mark.usefixtures("solver")
@pytest.mark.parametrize("design", DESIGNS)
def test_dense_least_squares(design):
    data = DESIGNS[design]
    fit, roots = bl.fit(FORMULA, data, weights="w"), np.sqrt(data["w"].to_numpy())
    columns = np.column_stack(
        [data["x"] - 50, pd.get_dummies(data["g"]), pd.get_dummies(data["h"])]
    )
    inverse = np.linalg.pinv(columns * roots[:, None], 1e-11)
    estimate = inverse @ (roots * (data["y"] - 1e4))
    dof = len(data) - np.linalg.matrix_rank(columns)
    variance = np.sum(data["w"] * (data["y"] - 1e4 - columns @ estimate) ** 2) / (dof - 2)
    sds = np.sqrt(variance) * np.linalg.norm(columns @ inverse, axis=1)
    for count in (3, len(data)):  # by solves, and then by a root
        curve = fit.curve(data[:count])
        assert_close(curve.mean - 1e4, (columns @ estimate)[:count], 1)
        assert_close(curve.sd, sds[:count])
    slope = estimate[0], np.sqrt(variance) * np.linalg.norm(inverse[0])
    assert_close(fit.coefficients.loc["x", ["mean", "sd"]], slope)
    assert fit.models["size"][0] == len(data) - dof


def test_fixest_on_three_sets_of_levels():
    # feols(y ~ x | g + h, vcov = "iid", fixef.tol = 1e-11, fixef.rm = "none",
    #       ssc = ssc(K.exact = TRUE)), in fixest 0.14.2
    estimate, error, dof = 0.6990854949717, 0.01770562916428, 4052
    i = np.arange(6000)
    g = i // 4
    h = g // 500 * 150 + (i * i // 7 + g) % 150
    x = np.sin(i) + np.cos(h)
    y = 0.7 * x + np.sin(3 * g) + h / 100 + np.cos(1.7 * i)
    slope = bl.fit(FORMULA, {"g": g, "h": h, "x": x, "y": y}).contrast({"x": 1})
    assert_close([slope.mean[0], slope.sd[0]], [estimate, error * np.sqrt(dof / (dof - 2))])


@pytest.mark.parametrize(
    ("design", "formula", "options"),
    [
        ("crossed", "y ~ C(h) + poly(x, 0:2) + C(g) + C(k)", {"weights": "w"}),
        ("sets", "y ~ C(h) + C(g) + maybe(x + z + w)", {"counts": "n"}),
        ("sets", "y ~ age + size + x + C(h) + C(g)", {"sigma": "w"}),
        ("movers", [FORMULA, f"{FORMULA} + z"], {}),
        ("crossed", ["y ~ x + C(g)", FORMULA, "y ~ x + C(h)"], {}),
        ("crossed", ["y ~ x + C(g)", FORMULA], {}),
        ("chain", "y ~ age + x + C(g) + C(h)", {}),
    ],
)
def test_every_answer_is_that_of_the_columns(design, formula, options, monkeypatch):
    data = DESIGNS[design]
    fit, plain = (
        bl.fit(formula, data, **options),
        written_out(formula, data, monkeypatch, **options),
    )
    new = pd.concat([data[:20], data[:20].assign(h=data["h"].to_numpy()[-20:])], ignore_index=True)
    assert list(fit.coefficients.index) == list(plain.coefficients.index)
    for ask in (
        lambda fit: fit.coefficients,
        lambda fit: fit.best.coefficients,
        lambda fit: fit.effects,
        lambda fit: fit.predict(new).to_frame(),
        lambda fit: fit.noise_sd.to_frame(),
    ):
        assert_same_table(ask(fit), ask(plain))
    assert_close(fit.models.iloc[:, 1:], plain.models.iloc[:, 1:], 1, 1e-6)
    assert_close(fit.covariance, plain.covariance, plain.covariance.max(axis=None), 1e-6)
    assert_close(fit.loo().rows.fillna(9), plain.loo().rows.fillna(9), 1, 1e-5)
    assert set(kinds(fit)) == set(kinds(plain))


def test_levels_that_no_row_links_are_not_compared():
    fit = bl.fit(FORMULA, DESIGNS["sets"])
    found = fit.curve({"x": 50, "g": [0, 0, 1, 1], "h": [4, 5, 4, 5]})
    assert np.isnan(found.mean).tolist() == [False, True, True, False]
    assert kinds(found) == ["inestimable"]
    assert "4 sets that no row links" in fit.notes[0].text
    assert fit.effects.loc[["x", "g[4]", "h[4]"]].notna().all(axis=None)
    assert fit.effects.loc[["g[1]", "h[1]"]].isna().all(axis=None)
    assert np.isfinite(fit.contrast({"h[1]": 1, "h[5]": -1}).sd).all()
    with pytest.raises(bl.InputError, match="cannot give the contrast"):
        fit.contrast({"h[1]": 1})


@pytest.mark.parametrize("firms", [12, 230])
@pytest.mark.parametrize("own", ["size", "C(region)", "sector"])
def test_a_property_of_the_levels_has_no_number_in_any_order(firms, own):
    data = crossed(firms).assign(region=lambda t: t["g"] % 6, sector=lambda t: t["g"] % 2 == 0)
    for formula in (
        f"y ~ {own} + x + C(g)",
        f"y ~ C(g) + x + {own}",
        f"y ~ {own} + C(g) + maybe(x)",
    ):
        fit = bl.fit(formula, data)
        without = bl.fit(formula.replace(f"{own} + ", "").replace(f" + {own}", ""), data)
        assert_same_table(fit.coefficients, without.coefficients)
        assert fit.effects.drop(without.effects.index).isna().all(axis=None)
        assert "redundant" in kinds(fit)
    assert "(1 | g)" in bl.fit("y ~ size + C(g)", data).notes[0].text
    assert "(1 | g)" not in bl.fit("y ~ x + I(2*x) + C(g)", data).notes[0].text


@pytest.mark.usefixtures("solver")
@pytest.mark.parametrize("design", ["crossed", "chain"])
def test_huge_effects_cost_no_digits(design):
    data = DESIGNS[design].assign(y=lambda t: np.round(t["y"] * 1024) / 1024)
    shifted = data.assign(y=data["y"] + 2.0**30 * (data["g"] % 7 - data["h"] % 5))
    parts = bl.fit(FORMULA, shifted[::2]).update(shifted[1::2])
    wanted = bl.fit(FORMULA, data).contrast({"x": 1}).to_frame()
    for fit in (bl.fit(FORMULA, shifted), parts):
        assert_close(fit.contrast({"x": 1}).to_frame(), wanted, 0, 1e-5)


def test_a_long_chain_has_the_variances_of_a_random_walk():
    data = chain(5000)
    fit = bl.fit("y ~ C(g) + C(h)", data, sigma=0.3)
    # Two cells of two rows each lie between one level of h and the next.
    assert_close(fit.contrast([{"h[1]": 1}, {"h[4900]": 1}]).sd, 0.3 * np.sqrt([1, 4900]))
    assert "age" not in bl.fit(f"{FORMULA} + age", data).tables(5)["coefficients"]["name"]


@pytest.mark.parametrize("order", ["g", "h", "k", "z"])
@pytest.mark.parametrize("step", [23, 400])
def test_a_stream_may_change_what_is_absorbed(order, step, monkeypatch):
    monkeypatch.setattr(WRITTEN_OUT, 12)
    monkeypatch.setattr("bayeslin.design.absorbing.MOST_BESIDE", 3)
    formula, data = f"{FORMULA} + C(k) + size", crossed(45, 30, 700, sets=3).sort_values(order)
    parts = [bl.fit(formula, data[i : i + step], weights="w") for i in range(0, len(data), step)]
    merged = parts[0]
    for part in parts[1:]:
        merged = merged.merge(part)
    assert_same_fit(merged, written_out(formula, data, monkeypatch, weights="w"))


@pytest.mark.parametrize(
    ("others", "noise"), [([f"{FORMULA} + (1 | k)"], "normal"), ([], ["normal", "ar1"])]
)
def test_a_candidate_alone_absorbs_what_its_list_could_not(others, noise):
    data = DESIGNS["sets"]
    alone = bl.fit([FORMULA, *others], data, noise=noise).loo().models["log_density"]
    assert np.abs(alone - bl.fit(FORMULA, data).loo().log_density).min() < 1e-6


def test_saved_pickled_and_partitioned_fits_are_the_same(tmp_path):
    data, path = DESIGNS["movers"], tmp_path / "fit.json"
    whole = bl.fit(FORMULA, data)
    bl.fit(FORMULA, data[:900]).save(path)
    assert_same_fit(bl.load(path), bl.fit(FORMULA, data[:900]))
    assert_same_fit(grown := bl.load(path).update(data[900:]), whole)
    assert_same_fit(pickle.loads(pickle.dumps(whole)), whole)  # noqa: S301
    assert_close(grown.loo(data).log_density, whole.loo().log_density)
    with pytest.raises(bl.InputError, match="not those that were fitted"):
        grown.loo(data.assign(h=data["h"].to_numpy()[::-1]))
    dataframe = pytest.importorskip("dask.dataframe")
    assert_same_fit(bl.fit(FORMULA, dataframe.from_pandas(data, npartitions=5)), whole)


def test_a_file_whose_cells_are_wrong_is_refused(tmp_path):
    bl.fit(FORMULA, DESIGNS["crossed"]).save(path := tmp_path / "fit.json")
    _, content = envelope.read(path)
    content["statistics"]["absorbed"]["cells"][1][0] = 40
    envelope.write(path, content)
    with pytest.raises(bl.InputError, match="not a valid saved fit"):
        bl.load(path)


@pytest.mark.parametrize("most_exact", [0, 12_000])
def test_draws_have_the_covariance(most_exact, monkeypatch):
    data, names = DESIGNS["movers"], ["Intercept", "x", "g[7]", "g[8]", "h[3]", "h[11]"]
    covariance = bl.fit(FORMULA, data, weights="w").covariance.loc[names, names].to_numpy()
    monkeypatch.setattr("bayeslin.summary.level_errors.MOST_EXACT", most_exact)
    fit, sds = bl.fit(FORMULA, data, weights="w"), np.sqrt(covariance.diagonal())
    draws = fit.draw(6000, seed=0)[names]
    assert_close(draws.cov() - covariance, 0 * covariance, np.outer(sds, sds), 0.06)
    assert_close(draws.mean() - fit.coefficients["mean"][names], 0 * sds, sds, 0.05)


def test_a_root_of_draws_has_its_stated_error(monkeypatch):
    data = crossed(400, 350, 3000)
    exact = bl.fit(FORMULA, data).coefficients
    monkeypatch.setattr("bayeslin.summary.level_errors.MOST_EXACT", 100)
    fit = bl.fit(FORMULA, data)
    errors = fit.coefficients["sd"] / exact["sd"] - 1
    assert 0.005 < np.sqrt(np.mean(errors**2)) < 0.03
    assert_close(fit.coefficients["mean"], exact["mean"])
    assert_close([errors["x"], fit.contrast({"h[9]": 1}).sd[0] / exact["sd"]["h[9]"]], [0, 1], 1)
    assert "2.2%" in str(fit)
    with pytest.raises(ConvergenceError, match="exact leverage"):
        fit.loo()


def test_a_solve_that_does_not_converge_is_refused(monkeypatch):
    for name, value in {**SOLVERS["eliminated"], "numerics.linalg.sparse._MOST_STEPS": 2}.items():
        monkeypatch.setattr(f"bayeslin.{name}", value)
    with pytest.raises(ConvergenceError, match="too weakly"):
        bl.fit(FORMULA, DESIGNS["crossed"])


def test_approximate_leverages_find_an_outlier_and_nothing_else():
    data = seldom_moving(9000, 2600, 3, 0.3)
    assert kinds(bl.fit(FORMULA, data)) == ["redundant"]
    stayer = 3 * int(np.flatnonzero(data.groupby("g")["h"].nunique() == 1)[0])
    data.loc[stayer, "y"] += 4
    (note,) = (note for note in bl.fit(FORMULA, data).notes if note.kind == "outliers")
    assert note.rows == (stayer,)


def test_residuals_are_not_judged_by_leverages_that_would_be_far_out():
    assert kinds(bl.fit(FORMULA, seldom_moving(4000, 2800, 2, 1))) == ["redundant", "unchecked"]


def test_a_printout_lists_a_small_category_and_folds_a_large_one():
    text = str(bl.fit("y ~ x + C(g) + C(k)", DESIGNS["crossed"]))
    assert "k[7]" in text
    assert "g[" not in text
