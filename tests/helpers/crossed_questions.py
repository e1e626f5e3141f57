"""What a cell of `crossing` is asked. Each answer is held against another, or against the truth."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import bayeslin as bl
from crossing import CUT, FUNCTIONS, SERIAL, SHAPES, TRANSFORMS
from support import assert_close, kinds, mean_tolerance

HELD = {"z": 0.3, "u": 0.1, "t": 20, "site": "north", "day": "2024-03-04"}
HELD |= {"batch": "b", "plot": "q"}
DRAWS = 2000


def _held(fit):
    return {name: HELD[name] for name in fit.columns_needed(None, curve=True) if name != "x"}


def _reading(cell):
    """What a new reading needs, if the fit cannot work it out."""
    return {"sigma": 0.15} if cell.noise in ("covariance", "scatter") else {}


def _of_a_reading(fit):
    """The other columns of one, which include those that its noise reads."""
    return {name: HELD[name] for name in fit.predictors if name != "x"}


def _scale(cell):
    return {"scale": "model"} if cell.term == "transformed" else {}


def _assert_alike(one, other, frame):
    """Sampling draws afresh from a summary that differs in its last digits."""
    is_sampled = any(fit.accuracy.effective_size for fit in (one, other))
    tolerance = min(mean_tolerance(one, other), 0.2) if is_sampled else 1e-4
    found, expected = (fit.curve(frame[:3]) for fit in (one, other))
    assert one.rows_used == other.rows_used
    assert_close((found.median - expected.median) / expected.sd, np.zeros(3), 1, tolerance)
    assert_close(found.sd, expected.sd, 0, tolerance)


def _assert_drawn_from(draws, table):
    """Each to within five of its standard errors, or the rule's 0.05 sd."""
    centre, sd, lower, upper = (np.asarray(table[n]) for n in ("mean", "sd", "lower", "upper"))
    draws = np.asarray(draws)
    assert_close((draws.mean(axis=0) - centre) / sd, 0 * sd, 1, 5 / DRAWS**0.5)
    spread = draws.std(axis=0)
    kurtosis = np.mean(((draws - draws.mean(axis=0)) / spread) ** 4, axis=0)
    assert (np.abs(spread / sd - 1) < 2.5 * np.sqrt((kurtosis - 1) / DRAWS) + 0.01).all()
    for beyond, reached in ((draws < lower, draws <= lower), (draws > upper, draws >= upper)):
        assert (beyond.mean(axis=0) < 0.025 + 0.018).all()
        assert (reached.mean(axis=0) > 0.025 - 0.018).all()


def predict(cell, fit, frame, folder):
    new = frame[:4]
    reading, curve = fit.predict(new, **_reading(cell)), fit.curve(new)
    lower, upper = reading.interval()
    assert ((lower < curve.median) & (curve.median < upper)).all()
    assert (curve.sd < reading.sd).all()
    assert_close(reading.cdf(upper), np.full(4, 0.975), tolerance=1e-6)
    assert_close(fit.curve(new[2:3]).mean, curve.mean[2:3], curve.sd[2], 1e-6)
    if cell.noise != "Robust":
        _assert_drawn_from(reading.draw(DRAWS), reading.to_frame())
        _assert_drawn_from(curve.draw(DRAWS), curve.to_frame())


def draw(cell, fit, frame, folder):
    table, draws = fit.coefficients, fit.draw(DRAWS)
    for name, (low, high) in cell.limits.items():
        assert draws[name].between(-np.inf if low is None else low, high or np.inf).all()
    table = table[table["sd"] > 0]
    if cell.noise == "Robust":  # one multivariate t, whose margins are no lighter than the table's
        assert (np.abs(draws[table.index].median() - table["mean"]) < 0.2 * table["sd"]).all()
        return
    _assert_drawn_from(draws[table.index], table)
    if cell.term not in SHAPES:  # whose `sd` is of the central 99.9%
        assert_close(
            np.sqrt(np.diag(fit.covariance.loc[table.index, table.index])), table["sd"], 0, 1e-3
        )


def derive(cell, fit, frame, folder):
    one, other = ("a", "c") if cell.term == "equation" else ("Intercept", "z")
    total, draws = fit.derive(f"{one} - 2*{other}"), fit.draw(DRAWS)
    means = fit.coefficients["mean"]
    assert_close(total.mean, [means[one] - 2 * means[other]], total.sd, 0.02)
    assert_close(fit.contrast({one: 1, other: -2}).sd, total.sd, 0, 0.02)
    product = fit.derive(f"{one}*exp({other})")
    below = np.mean(draws[one] * np.exp(draws[other]) < product.median[0])
    assert abs(below - 0.5) < 0.06
    if cell.term not in TRANSFORMS:  # whose probabilities are averaged over the left sides
        quartile = float(total.quantile(0.25)[0])
        assert abs(fit.probability(f"{one} - 2*{other} < {quartile!r}") - 0.25) < 0.01


def effects(cell, fit, frame, folder):
    if cell.term in SHAPES:
        with pytest.raises(bl.InputError, match="learned shape"):
            _ = fit.effects
        return
    found = fit.effects.loc["x"]
    if cell.term in TRANSFORMS:  # of the most probable left side
        assert found["lower"] > 0
        return
    assert abs(found["mean"] - 2) < 4 * found["sd"] < 1
    population = frame.drop(columns=["batch", "plot"]) if "groups" in cell.term else frame
    assert_close(fit.derivative(population, "x").mean.mean(), found["mean"], 0, 1e-4)


def means(cell, fit, frame, folder):
    at = {"x": [1.0, 1.5, 2.0], **_held(fit)}
    curve, found = fit.curve(at), fit.means("x", at=at)
    assert_close((found.median - curve.median) / curve.sd, np.zeros(3), 1, 0.1)
    pairs, draws = found.pairs(), curve.draw(DRAWS)
    assert_close(np.sort(np.abs(pairs.median)), [1, 1, 2], 0, 0.35)
    if cell.noise != "Robust":
        assert_close(pairs.sd.max(), np.std(draws[:, 2] - draws[:, 0]), 0, 0.15)


def slope_and_area(cell, fit, frame, folder):
    held = _held(fit)
    ends = fit.curve({"x": [0.99, 1.01], **held}).mean
    assert_close(fit.derivative({"x": [1.0], **held}, "x").mean, np.diff(ends) / 0.02, 1, 1e-2)
    if cell.term == "trend":
        with pytest.raises(bl.InputError, match="trend"):
            fit.integral("x", 0.99, 1.01, at=held)
        return
    area = fit.integral("x", 0.99, 1.01, at=held, **_scale(cell))
    assert_close(area.mean, [ends.mean() * 0.02], 0, 1e-3)


def invert(cell, fit, frame, folder):
    reading, held = fit.curve({"x": [1.5], **_held(fit)}).median, _of_a_reading(fit)
    found = fit.invert(reading, x="x", at=held, range=(0, 3), **_reading(cell), **_scale(cell))
    lower, upper = found.interval()
    assert 0.3 < lower[0] < 1.5 < upper[0] < 2.7
    assert abs(found.median[0] - 1.5) < 0.1 * (upper[0] - lower[0])


def calibrate(cell, fit, frame, folder):
    """Its table holds the `limits` too."""
    reading = fit.curve({"x": [1.5], **_held(fit)}, scale="response").median
    response = {"transformed": "grown"}.get(cell.term, fit.response)
    unknowns = {response: reading, **_of_a_reading(fit), "error": 0.15}
    if cell.noise == "covariance":
        with pytest.raises(bl.InputError, match="sigma"):
            fit.calibrate(unknowns, x="x")
        found = fit.limits(x="x", at=_of_a_reading(fit), **_reading(cell))
    else:
        found = fit.calibrate(unknowns, x="x", range=(0, 3)).iloc[0]
        assert abs(found["median"] - 1.5) < 0.1 * (found["upper"] - found["lower"]) < 0.24
    assert 0.05 < found["decision"] < found["detection"] < 2


def locate(cell, fit, frame, folder):
    """The truth is a rising line, so each of these can be read off the curve."""
    held = _held(fit)
    curve = fit.curve({"x": [1.5, 2.0], **held})
    root = fit.root("x", value=curve.median[0], range=(1, 2), at=held, **_scale(cell))
    assert abs(root.median[0] - 1.5) < 0.1 * root.sd[0]
    top = fit.maximum(within={"x": (1, 2)}, at=held, **_scale(cell))
    assert top.median[0] == 2
    assert abs(top.median[1] - curve.median[1]) < 0.1 * curve.sd[1]


def suggest(cell, fit, frame, folder):
    found = fit.suggest(2, among=frame[:12])
    assert len(found) == 2
    assert found["x"].isin(frame["x"][:12]).all()


def forecast(cell, fit, frame, folder):
    clock = {"t": [48, 49]} if cell.term == "trend" or cell.noise in SERIAL - {"ar1"} else {}
    if not clock and "day" in fit.predictors:
        clock = {"day": frame["day"][-2:].to_numpy() + np.timedelta64(30, "D")}
    at = {"x": 1.5, **_of_a_reading(fit)}
    at |= {"site": frame["site"].iloc[-1]} if cell.noise == "AR1 by series" else {}
    at = {name: value for name, value in at.items() if name not in clock}
    if not clock and cell.noise != "ar1":
        with pytest.raises(bl.InputError, match="no clock"):
            fit.forecast(2, at=at, **_reading(cell))
        return
    found = fit.forecast(2, at=at, **_reading(cell))
    new = at | (clock or {"x": [1.5, 1.5]})
    expected = fit.predict(new, ahead=None if clock else [1, 2], **_reading(cell))
    assert_close(found.interval(), expected.interval(), 0, 1e-6)


def loo(cell, fit, frame, folder):
    result = fit.loo()
    assert result.coverage > 0.8
    assert -1.5 < result.log_density / len(frame) < 0


def update(cell, fit, frame, folder):
    _assert_alike(_updated(cell, cell.fit(frame[:CUT]), frame[CUT:]), fit, frame)


def _updated(cell, fit, rows):
    return fit.update(
        rows, sigma=cell.options(rows)["sigma"] if cell.noise == "covariance" else None
    )


def resume(cell, fit, frame, folder):
    """A loaded fit takes more rows, unless it needs the old ones."""
    cell.fit(frame[:CUT]).save(folder / "first.json")
    loaded = bl.load(folder / "first.json", functions=FUNCTIONS)
    if cell.needs_rows:
        with pytest.raises(bl.InputError, match="need every row"):
            _updated(cell, loaded, frame[CUT:])
    else:
        _assert_alike(_updated(cell, loaded, frame[CUT:]), fit, frame)


def merge(cell, fit, frame, folder):
    _assert_alike(cell.fit(frame[:CUT]).merge(cell.fit(frame[CUT:])), fit, frame)


def save(cell, fit, frame, folder):
    fit.save(folder / "fit.json")
    loaded, new = bl.load(folder / "fit.json", functions=FUNCTIONS), frame[:3]
    expected = fit.predict(new, **_reading(cell)).to_frame()
    found = loaded.predict(new, **_reading(cell)).to_frame()
    assert_close(found, expected, 0, 1e-12)
    for title in ("coefficients", "scales"):
        one, other = (np.nan_to_num(getattr(f, title)[["mean", "sd"]]) for f in (loaded, fit))
        assert_close(one, other, np.minimum(other[:, 1:], 1), 1e-9)
    assert "unchecked" in kinds(loaded)


def show(cell, fit, frame, folder):
    assert f"{len(frame)} rows used" in str(fit)
    assert fit.methods_paragraph
    assert set(fit.best.coefficients.index) <= set(fit.coefficients.index)
    assert fit.plot("fit", x="x", ax=Figure().subplots()).lines


QUESTIONS = {
    each.__name__: each
    for each in (
        *(
            predict,
            draw,
            derive,
            effects,
            means,
            slope_and_area,
            invert,
            calibrate,
            locate,
            suggest,
        ),
        *(forecast, loo, update, merge, save, resume, show),
    )
}
