"""What little parts two columns may be all that matters, and a search of subsets keeps it."""

import numpy as np
import pytest

import bayeslin as bl
from bayeslin.inference.subsets import gibbs
from support import assert_close

ROWS = 200


def times(rng, seconds=60):
    """Only the gap between the start and the end has an effect."""
    start, gap = 1.7e9 + rng.uniform(0, 3e7, ROWS), rng.gamma(4, seconds / 2, ROWS)
    return {"start": start, "end": start + gap}, gap / seconds


def times_and_gap(rng):
    columns, effect = times(rng, seconds=600)
    return columns | {"gap": columns["end"] - columns["start"]}, effect


def powers(rng):
    year = rng.integers(2000, 2021, ROWS).astype(float)
    return {"a": year, "b": year**2, "c": year**3}, 3 * ((year - 2010) / 10) ** 3


def nearly_a_level(rng):
    level, own = rng.integers(5, size=ROWS), rng.normal(size=ROWS)
    return {
        "g": np.array([*"abcde"])[level],
        "v": np.array([1, 5, 2, 8, 3])[level] + own / 1e6,
    }, own


def table(make):
    rng = np.random.default_rng(0)
    columns, effect = make(rng)
    idle = {f"z{k}": rng.normal(size=ROWS) for k in range(3)}
    return columns | idle | {"y": effect + rng.normal(0, 0.3, ROWS)}


@pytest.mark.parametrize("make", [times, times_and_gap, powers, nearly_a_level])
def test_the_search_matches_enumeration(make, monkeypatch):
    monkeypatch.setattr(gibbs, "_ROUND", 10)  # with so many chains, short rounds are enough
    data = table(make)
    exact, found = (bl.fit("y ~ maybe(.)", data, search=how) for how in ("exact", "stochastic"))
    assert (abs(found.inclusion - exact.inclusion) <= 5 * found.inclusion_error + 1e-4).all()
    curve, wanted = found.curve(data), exact.curve(data)
    assert_close(curve.mean, wanted.mean, wanted.sd, 0.05)
    assert_close(curve.sd, wanted.sd, tolerance=0.05)


def test_the_sd_of_a_curve_keeps_its_digits(tmp_path):
    """The times agree to nine digits."""
    data = table(lambda rng: times(rng, seconds=0.01))
    fit = bl.fit("y ~ maybe(.)", data)
    each = [bl.fit(row.formula, data).curve(data) for row in fit.models.head(8).itertuples()]
    shares = fit.models["probability"].to_numpy()[:8]
    means, sds = np.array([[one.mean, one.sd] for one in each]).transpose(1, 0, 2)
    wanted = np.sqrt(shares @ (sds**2 + (means - shares @ means) ** 2))
    assert_close(fit.curve(data).sd, wanted, tolerance=0.03)
    fit.save(tmp_path / "fit.json")
    assert bl.load(tmp_path / "fit.json").accuracy == fit.accuracy
    assert fit.accuracy.sampled_sds
