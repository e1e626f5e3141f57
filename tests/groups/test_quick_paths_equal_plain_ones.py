"""Many levels take other paths. Each must give what the plain path would."""

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from support import assert_close, assert_same_fit, kinds

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "x": RNG.normal(50, 3, 1400),
        "z": RNG.normal(size=1400),
        "w": RNG.uniform(0.5, 2, 1400),
        "g": RNG.integers(320, size=1400),
        "h": RNG.integers(160, size=1400),
        "few": RNG.integers(5, size=1400),
    }
)
DATA["size"], DATA["region"] = RNG.normal(size=320)[DATA["g"]], DATA["g"] // 2
DATA["y"] = (
    1e6
    + RNG.normal(0, 4, 320)[DATA["g"]]
    + (DATA["x"] - 50) * RNG.normal(0.5, 1, 320)[DATA["g"]]
    + RNG.normal(0, 1.5, 160)[DATA["h"]]
    + 0.5 * DATA["few"]
    + RNG.normal(size=1400)
)
ABSORBING = "bayeslin.design.absorbing.MOST_WRITTEN_OUT"


def answers(fit):
    new = DATA.head(5)
    return fit.coefficients, fit.predict(new).to_frame(), fit.noise_sd.to_frame(), fit.effects


def assert_alike(ours, theirs, tolerance):
    for one, other in zip(ours, theirs, strict=True):
        assert sorted(one.index) == sorted(other.index)
        one, other = (
            each.loc[other.index].drop(columns="edf", errors="ignore") for each in (one, other)
        )
        assert one.isna().equals(other.isna())
        gaps = ((one - other) / other[["sd"]].clip(1e-9).to_numpy()).fillna(0)
        assert gaps.abs().max(axis=None) <= tolerance


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + C(g) + C(few)", {}),
        ("y ~ C(g) + poly(x, 0:3) + z", {"weights": "w"}),
        ("y ~ C(g) + maybe(x + z + w)", {"counts": "few"}),
        ("y ~ C(g) + x + size", {"sigma": "w"}),
        ("y ~ C(g) + C(h) + x", {}),
        ("y ~ C(g) + C(region) + C(h) + x", {"weights": "w"}),
    ],
)
def test_an_absorbed_category_equals_its_columns(formula, options, monkeypatch):
    fit = bl.fit(formula, DATA, **options)
    ours, models, loo = answers(fit), fit.models, fit.loo().log_density
    assert fit.groups.loc["C(g)", "levels"] > 300
    assert "g[" not in str(fit)
    monkeypatch.setattr(ABSORBING, 1000)
    plain = bl.fit(formula, DATA, **options)
    assert plain.groups.empty
    assert list(fit.coefficients.index) == list(plain.coefficients.index)
    assert_alike(ours, answers(plain), 1e-6)
    assert_close(models.iloc[:, 1:], plain.models.iloc[:, 1:], 1, 1e-6)
    assert loo == pytest.approx(plain.loo().log_density, abs=0.01)
    assert ("redundant" in kinds(fit)) == ("redundant" in kinds(plain))


def test_draws_covariance_and_densities_know_the_levels():
    fit = bl.fit("y ~ x + C(g)", DATA)
    new = {"x": [45, 50, 50], "g": [3, 3, 4]}
    draws, curve = fit.curve(new).draw(20_000, seed=0), fit.curve(new)
    assert_close(
        [draws.mean(0) - curve.mean, draws.std(0) - curve.sd], np.zeros((2, 3)), curve.sd, 0.03
    )
    assert_close(np.diag(fit.covariance), fit.coefficients["sd"] ** 2)
    best = fit.log_likelihood(fit.coefficients["mean"].to_numpy())
    assert best == pytest.approx(fit.models["log_likelihood"][0])
    with pytest.raises(bl.InputError, match="level that the fit has not seen"):
        fit.curve({"x": 1, "g": 999})


@pytest.mark.parametrize(("order", "cut"), [("g", 500), ("g", 1100), ("z", 900), ("h", 100)])
def test_parts_that_absorb_different_things_merge(order, cut, tmp_path, monkeypatch):
    monkeypatch.setattr(ABSORBING, 120)
    formula, rows = "y ~ x + C(g) + C(h)", DATA.sort_values(order)
    bl.fit(formula, rows[:cut]).save(tmp_path / "part.json")
    merged = bl.load(tmp_path / "part.json").merge(bl.fit(formula, rows[cut:]))
    assert_alike(answers(merged), answers(bl.fit(formula, DATA)), 1e-6)


def test_a_file_that_has_a_column_for_each_level_opens_and_grows(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(ABSORBING, 1000)
        bl.fit("y ~ x + C(g)", DATA[:1000]).save(tmp_path / "fit.json")
    loaded = bl.load(tmp_path / "fit.json")
    assert_same_fit(loaded, bl.fit("y ~ x + C(g)", DATA[:1000]))
    assert_same_fit(loaded.update(DATA[1000:]), bl.fit("y ~ x + C(g)", DATA))


@pytest.mark.parametrize(
    "terms", ["(1 | g)", "(x | g)", "(1 | g) + (1 | few)", "(1 | g) + poly(z, 0:1)"]
)
def test_a_few_nodes_equal_a_grid_or_a_sample(terms, monkeypatch, tmp_path):
    fit = bl.fit(f"y ~ x + {terms}", DATA)
    ours = (*answers(fit), fit.scales)
    assert fit.accuracy.method == "Gauss-Hermite nodes"
    fit.save(tmp_path / "fit.json")
    assert_alike([bl.load(tmp_path / "fit.json").scales], [fit.scales], 1e-6)
    monkeypatch.setattr("bayeslin.inference.conditionals.blocked._MANY", 10**6)
    plain = bl.fit(f"y ~ x + {terms}", DATA)
    is_sampled = plain.accuracy.effective_size is not None
    assert_alike(ours[:-1], answers(plain), 0.03 if is_sampled else 0.003)
    assert_alike(ours[-1:], [plain.scales], 0.15 if is_sampled else 0.03)
    assert_close(fit.models["probability"], plain.models["probability"], 1, 0.002)


def test_a_scale_that_may_be_zero_is_not_taken_for_normal():
    fit = bl.fit("z ~ x + (1 | g)", DATA)
    assert fit.accuracy.exact
    assert fit.scales.loc["1|g", "lower"] < 0.03


def test_the_draws_of_a_scale_are_not_just_the_nodes():
    fit = bl.fit("y ~ x + (1 | g)", DATA)
    tree = fit.to_arviz(draws=500, seed=0).posterior
    ratios = np.ravel(tree["scales"][..., 0] / tree["noise_sd"])
    assert len(np.unique(ratios.round(9))) > 1000
    assert float(tree["scales"].std()) == pytest.approx(fit.scales["sd"].iloc[0], rel=0.25)


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("(1 | g) + (1 | h)", {"weights": "w"}),
        ("(x | g) + (z | h) + (1 | few)", {}),
        ("(1 | region/g) + (1 | h)", {"sigma": 2.0, "prior": bl.Normal(sd=1e6)}),
        ("(z | region/g)", {}),
        ("(1 | g) + (z | region)", {"weights": "w"}),
    ],
)
@pytest.mark.parametrize("products", [0, 10**7])
def test_sparse_crossed_groups_equal_dense_ones(terms, options, products, monkeypatch):
    monkeypatch.setattr("bayeslin.inference.conditionals.crossed._MOST_PRODUCTS", products)

    def at_a_node():
        analysis = bl.fit(f"y ~ x + {terms}", DATA, **options)._analysis
        found = []

        def capture(self, seed, keep):
            theta = {h.name: h.at(np.array([-0.4, 0.3]))[0] for h in self.unknowns}
            conditional = self.solver.at(theta)
            found.extend(
                [conditional.log_marginal, *conditional.moments(analysis.basis_map.to_printed)]
            )
            raise StopIteration(type(self.solver).__name__)

        monkeypatch.setattr("bayeslin.inference.integrals.Integrated.solve", capture)
        with pytest.raises(StopIteration) as stopped:
            _ = analysis.comparison
        return str(stopped.value), *found

    name, log_marginal, means, variances = at_a_node()
    monkeypatch.setattr("bayeslin.inference.engine.large_blocks", lambda problem, prior: [])
    monkeypatch.setattr("bayeslin.reading.summarising.indicators_in", lambda design: None)
    other, *wanted = at_a_node()
    assert (name, other) == ("CrossedSolver", "BlockedSolver")
    assert_close(log_marginal - wanted[0], np.zeros(2), 1, 1e-6)
    assert_close(means - wanted[1], 0 * means, np.sqrt(variances), 1e-6)
    assert_close(variances, wanted[2], 0, 1e-7)


def test_a_posterior_that_would_not_fit_in_memory_is_refused(monkeypatch):
    monkeypatch.setattr("bayeslin.inference.conditionals.dense._MOST_HELD", 10**4)
    with pytest.raises(bl.InputError, match="values of the scales is too large to hold"):
        _ = bl.fit("y ~ (1 | g) + (1 | h)", DATA).coefficients


def test_what_is_too_large_is_refused_at_once():
    rng, rows = np.random.default_rng(0), np.arange(120_000)
    data = {"a": rows // 3, "b": rows % 5000, "id": rows, "y": rng.normal(size=len(rows))}
    with pytest.raises(bl.InputError, match="40,000 groups beside 5,002 columns"):
        bl.fit("y ~ (1 | a) + (1 | b)", data)
    with pytest.raises(bl.InputError, match="as an identifier would"):
        _ = bl.fit("y ~ C(id)", data).coefficients
    fit = bl.fit("y ~ C(a)", data)
    with pytest.raises(bl.InputError, match="covariance of 40,000 coefficients"):
        _ = fit.covariance
    with pytest.raises(bl.InputError, match="fewer draws"):
        fit.to_arviz()
    two = {"Intercept": (0, None), "id": (0, None)}
    with pytest.raises(bl.InputError, match="every effect is drawn"):
        _ = bl.fit("y ~ id + (1 | a)", data, noise="student", bounds=two).coefficients
