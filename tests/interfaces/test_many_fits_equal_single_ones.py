"""`fit_many` gives for each key what `fit` gives on its rows alone."""

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from bayeslin import fitting_many
from bayeslin.inference.posterior import thinning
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


def group(rng, n=20, *, curve=(0.4, 0.9, -0.7, 0.3), noise=0.3, origin=0.0, span=1.3, level=0.0):
    u, z = rng.uniform(-1, 1, n), rng.normal(3, 2.5, n)
    y = level + np.polynomial.polynomial.polyval(u, curve) + rng.normal(0, noise, n)
    columns = {"x": origin + span * u, "z": z, "y": y, "site": np.resize(["a", "b", "c"], n)}
    errors = {"error": noise * rng.uniform(0.6, 1.9, n), "count": rng.integers(1, 4, n)}
    return pd.DataFrame(columns | errors)


def keyed(groups):
    """The groups' rows, shuffled together."""
    rows = pd.concat([rows.assign(key=key) for key, rows in groups.items()], ignore_index=True)
    return rows.sample(frac=1, random_state=0)


def batchable():
    rng = np.random.default_rng(1)
    return {
        "plain": group(rng),
        "no effect": group(rng, curve=[0.4]),
        "borderline": group(rng, curve=[0.4, 0.33]),
        "rebate": group(rng, curve=[0.4, 40, 0.3]),
        "rebate on few rows": group(rng, 7, curve=[0.4, 2.5]),
        "huge effect": group(rng, curve=[0.4, 3, 200]),
        "high level": group(rng, level=1e5),
        "tiny response": group(rng, curve=[4e-10, 9e-10], noise=3e-10),
        "long": group(rng, 700),
        "gaps": group(rng).assign(y=lambda rows: rows.y.mask(rows.index % 7 == 0)),
    }


def awkward():
    rng = np.random.default_rng(2)
    return {
        "three rows": group(rng, 3),
        "four rows": group(rng, 4),
        "five rows": group(rng, 5),
        "two values of x": group(rng).assign(x=np.resize([0.3, 1.1], 20)),
        "z is x": group(rng).assign(z=lambda rows: 2 * rows.x),
        "a level short": group(rng).assign(site=np.resize(["b", "c"], 20)),
        "narrow": group(rng, origin=0.7, span=1e-3),
        "tiny x": group(rng, span=1e-8),
    }


@pytest.fixture
def singles(monkeypatch):
    """The fits that `fit_many` has made one at a time."""
    made, fit_source = [], fitting_many.fit_source

    def recorded(*arguments):
        made.append(fit_source(*arguments))
        return made[-1]

    monkeypatch.setattr(fitting_many, "fit_source", recorded)
    # A single fit leaves out its lightest nodes, which can move a quantile by over 1e-9 sd.
    monkeypatch.setattr(thinning, "_UNSEEN", 1e-17)
    return made


def assert_same_tables(fits, formula, rows, **options):
    coefficients, models = fits.coefficients, fits.models
    for key, own in rows.groupby("key"):
        alone = bl.fit(formula, own, **options)
        if key not in coefficients.index:
            with pytest.raises(bl.InputError, match="cannot determine"):
                alone.table("models")
            continue
        wanted = alone.coefficients
        assert list(coefficients.loc[key].index) == list(wanted.index)
        assert list(models.loc[key].formula) == list(alone.models.formula)
        assert list(models.dtypes) == list(alone.models.dtypes)
        if not np.isfinite(alone.models.log_likelihood).all():  # an exact fit, which is made alone
            pd.testing.assert_frame_equal(coefficients.loc[key], wanted, check_names=False)
            continue
        assert_close(models.loc[key].iloc[:, 1:], alone.models.iloc[:, 1:], 1, 1e-9)
        sds = wanted[["sd"]].to_numpy()
        if np.isfinite(sds).all():
            assert_close(coefficients.loc[key], wanted, sds, 1e-9)
            assert np.array_equal(coefficients.loc[key] == 0, wanted == 0)
        else:
            np.testing.assert_allclose(coefficients.loc[key], wanted, rtol=1e-9)


CANDIDATES = [
    "y ~ poly(x, 0:3)",
    "y ~ z + poly(x, 1:2)",
    ["y ~ x", "y ~ z"],
    ["y ~ poly(x, 0:2)", "y ~ site + z"],
    ["y ~ 0 + x", "y ~ 0 + z", "y ~ 0 + z + x"],
    ["y ~ 0 + sin(x)", "y ~ z"],
]
OPTIONS = [{}, {"weights": "error", "counts": "count"}, {"sigma": "error"}]


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("formula", CANDIDATES)
def test_candidates_in_awkward_groups(formula, options, singles):
    rows = keyed(batchable() | awkward())
    assert_same_tables(bl.fit_many(formula, rows, by="key", **options), formula, rows, **options)
    assert len(singles) <= len(awkward())


@pytest.mark.parametrize("options", [*OPTIONS, {"sigma": 0.4}, {"where": "z > -2"}])
def test_candidates_are_compared_in_a_batch_with_their_rebate(options, singles):
    rows, formula = keyed(batchable()), "y ~ poly(x, 0:3)"
    assert_same_tables(bl.fit_many(formula, rows, by="key", **options), formula, rows, **options)
    assert not singles
    assert bl.fit(formula, batchable()["rebate"], **options)._analysis.comparison.rebate > 1


@pytest.mark.parametrize("formula", CANDIDATES[:4])
def test_candidates_in_many_groups_of_one_size(formula, singles):
    rng = np.random.default_rng(3)
    curves = rng.normal(size=(300, 4)) * rng.choice([0, 0.3, 8], (300, 4))
    rows = keyed({key: group(rng, 12, curve=curve) for key, curve in enumerate(curves)})
    assert_same_tables(bl.fit_many(formula, rows, by="key"), formula, rows[rows.key % 6 == 0])
    assert not singles


@pytest.mark.parametrize("formula", ["y ~ poly(x, 0:3)", "y ~ poly(x, 3)"])
@pytest.mark.parametrize("origins", [[0] * 39 + [2015], 1900 + 30 * (np.arange(40) % 5)])
def test_groups_far_apart_are_batched_with_their_neighbours(formula, origins, singles):
    rng = np.random.default_rng(4)
    rows = keyed({key: group(rng, origin=origin) for key, origin in enumerate(origins)})
    assert_same_tables(bl.fit_many(formula, rows, by="key"), formula, rows)
    assert len(singles) < 20


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (["y ~ x + z", "y ~ z + x", "y ~ 1"], {}),
        (["y ~ x", "y ~ I(2 * x)", "y ~ 1"], {}),
        (["y ~ x", "y ~ 0 + x"], {}),
        ("y ~ x + maybe(z)", {}),
        ("y ~ poly(x, 0:2)", {"prior": bl.ZellnerSiow(scale=0.5)}),
    ],
)
def test_candidates_that_the_batch_cannot_compare(formula, options, singles):
    rows = keyed(batchable())
    assert_same_tables(bl.fit_many(formula, rows, by="key", **options), formula, rows, **options)


@pytest.mark.parametrize("level", [0.4, 1e9])
def test_an_exact_fit_takes_all_the_probability(level, singles):
    groups = batchable()
    rows = keyed(groups | {"exact": groups["plain"].assign(y=lambda rows: level + 0.1 * rows.x)})
    models = bl.fit_many("y ~ poly(x, 0:3)", rows, by="key").models.loc["exact"]
    assert (models["size"][0], models.probability[0], len(singles)) == (2, 1, 1)


def test_a_huge_effect_in_one_group_moves_no_others_rebate(singles):
    rng = np.random.default_rng(5)
    slopes = [100, *np.linspace(0.5, 3, 20)]
    rows = keyed({key: group(rng, 4, curve=[0.4, slope]) for key, slope in enumerate(slopes)})
    assert_same_tables(bl.fit_many("y ~ poly(x, 0:1)", rows, by="key"), "y ~ poly(x, 0:1)", rows)
    assert not singles
