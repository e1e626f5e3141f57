"""Correlated effects, against draws from the prior weighed by the rows' whole covariance."""

from itertools import combinations

import numpy as np
import pytest
from scipy import special

import bayeslin as bl
from dense_scales import indicators, plausible, with_ones
from support import assert_close, by_formula, mean_tolerance

RNG = np.random.default_rng(3)
G, H = np.arange(20) % 5, np.append(10, np.arange(1, 20) % 10)
X, F = RNG.uniform(3, 9, 20), np.arange(20) // 5 % 2
Y = 2 + X + RNG.normal(0, 1.5, 5)[G] + RNG.normal(0, 0.5, 5)[G] * (X - 5) + RNG.normal(0, 0.6, 20)
DATA = {"x": X, "f": np.array(["a", "b"])[F], "g": G, "h": H, "y": Y}


class FromThePrior:
    """Each term is its groups and its effects' columns. Nothing here comes from bayeslin."""

    def __init__(self, terms, count=100_000):
        rng, flat = np.random.default_rng(0), with_ones(X)
        columns = [
            indicators(g, range(g.max() + 1)) * z[:, None] for g, own in terms for z in own.T
        ]
        scale, covariance, self.each = plausible(Y, flat, columns), np.eye(20), []
        for groups, own in terms:
            size = own.shape[1]
            sds = np.sqrt(np.divide(*(rng.gamma(a, size=(8 * count, size)) for a in (0.25, 0.5))))
            sds = sds if size > 1 else rng.standard_cauchy((count, 1))
            chances = [abs(a - b) / (a + b) for a, b in combinations(sds.T**2, 2)]
            sds = sds[rng.random(len(sds)) < np.prod(chances, axis=0)][:count]
            root = np.linalg.qr(rng.standard_normal((count, size, size))).Q * sds[:, None].clip(
                -1e4, 1e4
            )
            root = np.linalg.inv(np.linalg.cholesky(own.T @ own / 20)).T @ root
            self.each.append(scale * root @ root.mT)
            covariance = covariance + own @ self.each[-1] @ own.T * (groups[:, None] == groups)
        precision = np.linalg.inv(covariance)
        spread = np.linalg.inv(flat.T @ precision @ flat)
        self.means = (spread @ (flat.T @ precision @ Y)[..., None])[..., 0]
        residuals = Y - self.means @ flat.T
        self.pull = (precision @ residuals[..., None])[..., 0]
        misfit = np.sum(residuals * self.pull, axis=1)
        logs = np.linalg.slogdet(spread)[1] + np.linalg.slogdet(precision)[1] - 18 * np.log(misfit)
        self.log_marginal, self.weights = special.logsumexp(logs / 2), special.softmax(logs / 2)
        self.variances = spread.diagonal(0, 1, 2) * misfit[:, None] / 16
        self.noise = misfit / rng.chisquare(18, count)

    def median(self, values):
        order = np.argsort(values)
        return values[order][np.searchsorted(np.cumsum(self.weights[order]), 0.5)]

    def below(self, values, limit):
        return self.weights @ (values < limit)


@pytest.mark.parametrize(
    ("terms", "effects", "others"),
    [
        ("(x | g)", with_ones(X), []),
        ("(x + f | g)", with_ones(X, F), []),
        ("(x | g) + (1 | h)", with_ones(X), [(H, np.ones((20, 1)))]),  # then g is written out
    ],
)
def test_coefficients_sds_and_correlations(terms, effects, others):
    truth, fit = FromThePrior([(G, effects), *others]), bl.fit(f"y ~ x + {terms}", DATA)
    table, scales, covariance = fit.coefficients, fit.scales, truth.each[0]
    mean = truth.weights @ truth.means
    sd = np.sqrt(truth.weights @ (truth.variances + (truth.means - mean) ** 2))
    assert_close(table["mean"][:2] - mean, np.zeros(2), sd, 0.03)
    assert_close(table["sd"][:2], sd, 0, 0.06)
    own = truth.weights @ (covariance @ (truth.pull * (G == 2) @ effects)[..., None])[..., 0]
    rows = table.loc[["1|g[2]", "x|g[2]"]]
    assert_close(rows["mean"] - own[:2], np.zeros(2), rows["sd"], 0.08)
    sds = np.sqrt(covariance.diagonal(0, 1, 2))
    drawn = {
        "1|g": sds[:, 0] * np.sqrt(truth.noise),
        "x|g": sds[:, 1] * np.sqrt(truth.noise),
        "cor(1, x|g)": covariance[:, 0, 1] / sds[:, 0] / sds[:, 1],
    }
    for name, values in drawn.items():
        shares = [truth.below(values, scales.loc[name, end]) for end in ("lower", "upper")]
        assert_close(shares, [0.025, 0.975], 1, 0.015)


def test_candidates_may_differ_in_their_group_terms():
    slopes, plain = (FromThePrior([(G, each)]) for each in (with_ones(X), np.ones((20, 1))))
    fit = bl.fit(["y ~ x + (x | g)", "y ~ x + (1 | g)"], DATA)
    odds = by_formula(fit)["y ~ x + (1 + x | g)"] / by_formula(fit)["y ~ x + (1 | g)"]
    assert np.log(odds) == pytest.approx(slopes.log_marginal - plain.log_marginal, abs=0.1)
    alone = [bl.fit(text, DATA).coefficient_means()["1|g[0]"] for text in fit.models["formula"]]
    assert fit.coefficient_means()["1|g[0]"] == pytest.approx(fit.models["probability"] @ alone)


def test_neither_origin_nor_unit_nor_baseline_nor_order_matters():
    def curve(terms, **changes):
        return bl.fit(f"y ~ x + f + {terms}", DATA | changes).curve(DATA | changes)

    plain = curve("(x + f | g)")
    moved = curve("(x + f | g)", x=86_400 * X + 1.7e9)
    assert_close([moved.mean, moved.sd], [plain.mean, plain.sd], 1, 1e-6)
    for other in curve("(f + x | g)", f=np.array(["b", "a"])[F]), curve("(0 + f + x | g)"):
        assert_close(
            [other.mean - plain.mean, other.sd - plain.sd], np.zeros((2, 20)), plain.sd, 0.06
        )


def test_each_new_group_draws_its_own_correlated_effects():
    new = {"x": [3, 9, 9], "g": ["one", "one", "two"]}
    fit = bl.fit("y ~ x + (x | g)", DATA)
    curve, draws = fit.curve(new), fit.curve(new).draw(40_000, seed=1)
    for end, share in zip(curve.interval(), (0.025, 0.975), strict=True):
        assert_close(np.mean(draws < end, axis=0), [share] * 3, 1, 0.003)  # four standard errors
    truth = FromThePrior([(G, with_ones(X))])
    slope_sd = truth.median(np.sqrt(truth.each[0][:, 1, 1] * truth.noise))
    slopes = (draws[:, 1] - draws[:, 0]) / 6
    assert 0.9 * slope_sd < np.ptp(np.quantile(slopes, [0.16, 0.84])) / 2 < 1.4 * slope_sd
    assert np.corrcoef(draws[:, 1].argsort().argsort(), draws[:, 2].argsort().argsort())[0, 1] < 0.3


@pytest.mark.parametrize("noise", ["normal", "scatter", "student", "ar1"])
def test_it_is_saved_and_updated(noise, tmp_path):
    options = {"noise": noise, "sigma": 0.5 if noise == "scatter" else None}
    fit = bl.fit("y ~ x + (x | g)", DATA, **options)
    fit.save(tmp_path / "fit.json")
    loaded, tolerance = bl.load(tmp_path / "fit.json"), 0.2 if noise == "student" else 1e-8
    for title in "coefficients", "scales", "groups":
        ours, theirs = (getattr(each, title).fillna(0) for each in (fit, loaded))
        assert_close(theirs, ours, ours.to_numpy()[:, 1:2], tolerance)
    first, rest = ({k: v[part] for k, v in DATA.items()} for part in (slice(3), slice(3, None)))
    updated = bl.fit("y ~ x + (x | g)", first, **options).update(rest)
    gaps = (updated.coefficients["mean"] - fit.coefficients["mean"]) / fit.coefficients["sd"]
    assert gaps.abs().max() < mean_tolerance(fit, updated)


def test_a_level_that_comes_late_and_sorts_first_becomes_the_baseline():
    late, early = ({k: v[level == F] for k, v in DATA.items()} for level in (0, 1))
    whole, updated = bl.fit("y ~ x + (f | g)", DATA), bl.fit("y ~ x + (f | g)", early).update(late)
    assert_close(updated.coefficients, whole.coefficients, 1, 1e-6)


def test_many_small_effects_do_not_pull_down_a_large_one():
    rng = np.random.default_rng(0)
    g, t, levels = np.arange(90) // 9, np.tile(np.linspace(-1, 1, 9), 10), rng.normal(0, 8, 10)
    data = {"g": g, "t": t, "y": rng.normal(levels[g] + rng.normal(6, 1, 10)[g] * t, 0.3)}
    fit = bl.fit("y ~ poly(t, 3) + (poly(t, 3) | g)", data)
    assert 0.95 < fit.scales.loc["1|g", "mean"] / levels.std(ddof=1) < 1.25
