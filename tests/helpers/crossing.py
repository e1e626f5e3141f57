"""Every kind of term, prior, noise model, source and question, and what is refused."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
from matplotlib.figure import Figure

import bayeslin as bl
from support import assert_close, mean_tolerance

TERMS = {
    "numbers": "y ~ x + z",
    "polynomial": "y ~ poly(x, 2) + z",
    "categories": "y ~ x*site",
    "spline": "y ~ spline(x, 4, range=(0, 3))",
    "seasons": "y ~ x + fourier(day, 'year', 1)",
    "own function": "y ~ x + bump(x)",
    "range": "y ~ poly(x, 1:2)",
    "list": ["y ~ x", "y ~ x + z"],
    "maybe": "y ~ x + maybe(z)",
    "smooth": "y ~ smooth(x, 6, range=(0, 3))",
    "groups": "y ~ x + (1 | batch)",
}
PRIORS = {
    "default": None,
    "Flat": bl.Flat(),
    "Normal": bl.Normal(sd=5),
    "ZellnerSiow": bl.ZellnerSiow(),
    "HyperG": bl.HyperG(),
    "Zellner": bl.Zellner(g=200),
    "Ridge": bl.Ridge(),
    "ARD": bl.ARD(),
}
NOISES = {
    "normal": {},
    "student": {"noise": "student"},
    "ar1": {"noise": "ar1"},
    "scatter": {"noise": "scatter", "sigma": "error"},
}
FUNCTIONS = {"bump": lambda x: np.exp(-((x - 1) ** 2))}
HELD = {"z": 0.3, "site": "north", "day": "2024-06-01", "batch": "b"}


def refusal(term, prior):
    """The word that the error must hold, if the cell is refused."""
    if prior in ("Flat", "ARD") and term in ("range", "list", "maybe"):
        return "cannot rank"
    return "ARD" if prior == "ARD" and term in ("smooth", "groups") else None


def table():
    rng, n = np.random.default_rng(4), 36
    x, batch = rng.uniform(0, 3, n), np.arange(n) % 6
    return pd.DataFrame(
        {
            "x": x,
            "z": rng.normal(size=n),
            "site": rng.choice(["north", "south"], n),
            "day": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.integers(0, 700, n) + np.arange(n) / n, "D").round("min"),
            "batch": np.array(list("abcdef"))[batch],
            "error": rng.uniform(0.1, 0.2, n),
            "y": 1 + 2 * x + 0.3 * np.sin(batch * 2.0) + rng.normal(0, 0.4, n),
        }
    )


def _written(write, name):
    def source(frame, folder):
        write(frame, folder / name)
        return folder / name

    return source


SOURCES = {
    "frame": lambda frame, _: frame,
    "mapping": lambda frame, _: {name: frame[name].to_numpy() for name in frame},
    "Arrow": lambda frame, _: pa.table(frame),
    "CSV": _written(lambda frame, path: frame.to_csv(path, index=False), "rows.csv"),
    "workbook": _written(lambda frame, path: frame.to_excel(path, index=False), "rows.xlsx"),
    "Parquet": _written(pd.DataFrame.to_parquet, "rows.parquet"),
    "Dask": lambda frame, _: dd.from_pandas(frame, npartitions=2),
}


def _held(fit):
    return {name: HELD[name] for name in fit.predictors if name != "x"}


def _alike(one, other, frame):
    """Sampling draws afresh from a summary that differs in its last digits."""
    sampled = "Student" in one.method.noise
    expected = other.curve(frame[:3])
    assert_close(
        (one.curve(frame[:3]).mean - expected.mean) / expected.sd,
        np.zeros(3),
        1,
        min(mean_tolerance(one, other), 0.2) if sampled else 1e-4,
    )


def predict(fit, frame, folder, again):
    new = frame[:4]
    reading, curve = fit.predict(new), fit.curve(new)
    lower, upper = reading.interval()
    assert (lower < curve.mean).all()
    assert (curve.mean < upper).all()
    assert (curve.sd < reading.sd).all()
    assert_close(reading.cdf(upper), np.full(4, 0.975), tolerance=1e-6)
    assert np.all(np.abs(reading.draw(500).mean(axis=0) - reading.mean) < 0.25 * reading.sd)


def slope_and_area(fit, frame, folder, again):
    held = _held(fit)
    ends = fit.curve({"x": [0.99, 1.01], **held}).mean
    assert_close(fit.derivative({"x": [1.0], **held}, "x").mean, np.diff(ends) / 0.02, 1, 1e-2)
    assert_close(fit.integral("x", 0.99, 1.01, at=held).mean, [ends.mean() * 0.02], 0, 1e-3)


def invert(fit, frame, folder, again):
    held, sigma = _held(fit), 0.15 if fit.method.noise_is_known else None
    reading = fit.curve({"x": [1.5], **held}).mean
    lower, upper = fit.invert(reading, x="x", at=held, sigma=sigma).interval()
    assert 0.3 < lower[0] < 1.5 < upper[0] < 2.7


def derived(fit, frame, folder, again):
    """The truth is a rising line, so each of these can be read off the curve."""
    held, sigma = _held(fit), 0.15 if fit.method.noise_is_known else None
    curve = fit.curve({"x": [1.0, 1.5, 2.0], **held})
    means = fit.means("x", at={"x": [1.0, 1.5, 2.0], **held})
    assert np.all(np.abs(means.median - curve.median) < 0.1 * curve.sd)
    root = fit.root("x", value=curve.median[1], range=(1, 2), at=held)
    assert abs(root.median[0] - 1.5) < 0.1 * root.sd[0]
    top = fit.maximum(within={"x": (1, 2)}, at=held)
    assert top.median[0] == 2
    assert abs(top.median[1] - curve.median[2]) < 0.1 * curve.sd[2]
    limits = fit.limits(x="x", at=held, sigma=sigma)
    assert 0.1 < limits["decision"] < limits["detection"] < 2
    assert fit.suggest(2)["x"].between(0, 3).all()


def loo(fit, frame, folder, again):
    result = fit.loo()
    assert result.coverage > 0.8
    assert -1.5 < result.log_density / len(frame) < 0


def update(fit, frame, folder, again):
    _alike(again(frame[:20]).update(frame[20:]), fit, frame)
    _alike(again(frame[:9]).merge(again(frame[9:])), fit, frame)


def save(fit, frame, folder, again):
    fit.save(folder / "fit.json")
    loaded = bl.load(folder / "fit.json", functions=FUNCTIONS)
    assert_close(loaded.predict(frame[:3]).to_frame(), fit.predict(frame[:3]).to_frame(), 0, 1e-12)
    assert "unchecked" in [note.kind for note in loaded.notes]


def plot(fit, frame, folder, again):
    ax = fit.plot("fit", x="x", ax=Figure().subplots())
    assert ax.lines


def show(fit, frame, folder, again):
    assert "36 rows used" in str(fit)
    assert set(fit.best.coefficients.index) <= set(fit.coefficients.index)


QUESTIONS = {
    each.__name__: each
    for each in (predict, slope_and_area, invert, derived, loo, update, save, plot, show)
}
