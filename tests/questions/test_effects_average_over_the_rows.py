"""`effects` is the mean of each row's slope or difference, wherever the rows have gone."""

import numpy as np
import pytest

import bayeslin as bl
from support import assert_close, take

RNG = np.random.default_rng(0)
N = 90
DATA = {
    "year": RNG.uniform(1990, 2020, N),
    "x": RNG.lognormal(0, 0.6, N),
    "treat": RNG.integers(2, size=N),
    "site": RNG.choice(list("pqr"), N, p=[0.5, 0.3, 0.2]),
    "lab": RNG.choice(list("uv"), N),
    "g": np.arange(N) % 9,
    "X": RNG.normal(size=(N, 2)),
    "w": RNG.lognormal(0, 1, N),
    "count": RNG.integers(1, 4, N),
}
DATA["y"] = RNG.normal(0.1 * DATA["year"] + 2 * DATA["treat"] + np.sin(2 * DATA["x"]))
FORMULAS = [
    "y ~ poly(year, 1:3) + treat",
    "y ~ poly(year, x, 2) * site",
    "y ~ site * lab * x",
    "y ~ 0 + site:x + x^3",
    "y ~ maybe(treat * year, site)",
    "y ~ spline(x, 5, range=(0, 6)) * lab + log(x):year",
    "y ~ smooth(x, 8, range=(0, 6)) + I(x / year)",
]


def by_brute_force(fit, counts=None):
    def mean_with(name, values):
        return np.average(fit.curve(DATA | {name: values}).mean, weights=counts)

    found = {}
    for name, predictor in fit.predictors.items():
        if predictor.levels:
            first, *others = (mean_with(name, [level] * N) for level in predictor.levels)
            found |= {
                f"{name}[{v}]": m - first for v, m in zip(predictor.levels[1:], others, strict=True)
            }
        else:
            up, down = (mean_with(name, DATA[name] + step) for step in (1e-4, -1e-4))
            found[name] = (up - down) / 2e-4
    return found


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"counts": "count"}], ids=str)
@pytest.mark.parametrize("formula", FORMULAS)
def test_effects_equal_differences_of_the_mean_curve(formula, options):
    fit = bl.fit(formula, DATA, **options)
    expected = by_brute_force(fit, DATA["count"] if "counts" in options else None)
    assert fit.effects["mean"].to_dict() == pytest.approx(expected, rel=1e-5, abs=1e-6)


def test_their_spread_is_that_of_the_mean_slope():
    fit = bl.fit("y ~ spline(x, 5) * lab", DATA)
    draws = fit.derivative(DATA, "x").draw(20_000).mean(axis=1)
    assert fit.effects.loc["x", "sd"] == pytest.approx(draws.std(), rel=0.02)


@pytest.mark.parametrize("options", [{}, {"weights": "w"}], ids=str)
@pytest.mark.parametrize("formula", FORMULAS)
def test_they_survive_saving_updating_and_dropping_the_rows(
    formula, options, tmp_path, monkeypatch
):
    whole = bl.fit(formula, DATA, **options)
    first, rest = take(DATA, slice(50)), take(DATA, slice(50, None))
    bl.fit(formula, first, **options).save(tmp_path / "fit.json")
    updated = bl.load(tmp_path / "fit.json").update(rest)
    assert_close(updated.effects, whole.effects, 1, 1e-6)
    assert_close(updated.best.effects, whole.best.effects, 1, 1e-6)
    monkeypatch.setattr("bayeslin.design.spec.ModelSpec.kept_bytes", 0)
    merged = bl.fit(formula, first, **options).merge(bl.fit(formula, rest, **options))
    assert not merged.has_rows
    assert_close(merged.effects, whole.effects, 1, 1e-6)


def test_old_rows_fade_from_the_average_too():
    options = {"prior": bl.Flat(), "discount": 0.97}
    fit = bl.fit("y ~ log(x) + poly(year, 2)", take(DATA, slice(50)), **options)
    fit = fit.update(take(DATA, slice(50, None)))
    expected = by_brute_force(fit, 0.97 ** np.arange(N)[::-1])
    assert fit.effects["mean"].to_dict() == pytest.approx(expected, rel=1e-5)


def test_plain_terms_have_their_coefficients_and_groups_are_left_at_zero():
    fit = bl.fit("y ~ x + X + C(treat) + (1 + x | g)", DATA)
    assert list(fit.effects.index) == ["x", "X[0]", "X[1]", "treat[1]"]
    assert_close(fit.effects, fit.coefficients.loc[fit.effects.index], 1, 1e-6)
    assert "Effects" not in str(fit)


def test_a_printout_leads_with_effects_and_averages_no_unlike_coefficients(tmp_path):
    fit = bl.fit("y ~ poly(year, 1:3) + treat", DATA)
    fit.report(tmp_path / "fit.html")
    for text in (str(fit), (tmp_path / "fit.html").read_text()):
        assert text.index("Effects, averaged") < text.index("Coefficients, of the most probable")
    printed = fit.tables(10)["coefficients"]
    assert_close(printed["mean"], fit.best.coefficients["mean"])
    assert bl.fit("y ~ smooth(x) + treat", DATA).tables(10)["coefficients"]["name"] == [
        "Intercept",
        "treat",
    ]


def test_rows_where_the_slope_is_infinite_are_left_out():
    data = DATA | {"x": np.where(np.arange(N) < 5, 0, DATA["x"])}
    fit = bl.fit("y ~ sqrt(x)", data)
    slopes = fit.derivative(data, "x").mean
    assert np.isnan(slopes[:5]).all()
    assert fit.effects.loc["x", "mean"] == pytest.approx(slopes[5:].mean())


def test_a_number_that_is_also_a_category_has_no_effect_and_is_drawn_by_level(tmp_path):
    fit = bl.fit(["y ~ year + g", "y ~ year + C(g)"], DATA)
    assert list(fit.effects.index) == ["year"]
    fit.report(tmp_path / "fit.html")
    assert "No picture" not in (tmp_path / "fit.html").read_text()


@pytest.mark.parametrize(
    ("terms", "names"),
    [
        ("smooth(x, 3, period=2)", []),
        ("fourier(x, 2, 1:2)", []),
        ("fourier(x, 2, 1) * lab + year", ["lab[v]", "year"]),
        ("fourier(x, 2, 1) + x", ["x"]),
        ("fourier(x, 2, 1) + log(x)", ["x"]),
        ("fourier(x, 2, 1) + smooth(year, x)", ["x", "year"]),
    ],
)
def test_a_predictor_that_only_cycles_has_no_average_slope(terms, names):
    fit = bl.fit(f"y ~ {terms}", DATA)
    assert sorted(fit.effects.index) == names
    assert ("Effects" in str(fit)) == bool(names)
