"""Every kind of term, prior, noise model, bound and source, and the rule for what is refused."""

from contextlib import nullcontext
from typing import NamedTuple
from unittest.mock import patch

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa

import bayeslin as bl

TERMS = {
    "numbers": "y ~ x + z",
    "polynomial": "y ~ poly(x, 2) + z",
    "categories": "y ~ x*site + z",
    "absorbed": "y ~ x + z + C(batch) + C(plot)",
    "spline": "y ~ spline(x, 4, range=(0, 3)) + z",
    "seasons": "y ~ x + z + fourier(day, 'year', 1)",
    "conditions": "y ~ x + z + I(z > 0 and site == 'north') + weekday(day)",
    "own function": "y ~ x + z + bump(x)",
    "offset": "shifted ~ x + z + offset(3*u)",
    "range": "y ~ poly(x, 1:2) + z",
    "list": ["y ~ x + z", "y ~ x + z + u"],
    "maybe": "y ~ x + maybe(z)",
    "smooth": "y ~ smooth(x, 6, range=(0, 3)) + z",
    "smooth by group": "y ~ smooth(x, 5, by=site, range=(0, 3)) + z",
    "surface": "y ~ smooth(x, u, 4, range=((0, 3), (0, 1))) + z",
    "groups": "y ~ x + z + (1 | batch)",
    "correlated groups": "y ~ x + z + (x | batch)",
    "independent groups": "y ~ x + z + (x || batch)",
    "nested groups": "y ~ x + z + (1 | batch/site)",
    "crossed groups": "y ~ x + z + (1 | batch) + (1 | plot)",
    "trend": "y ~ x + z + trend(t)",
    "equation": "y = a + b*x^k + c*z",
    "shape": "peaked ~ x + z + peak(u)",
    "range of shapes": "stepped ~ x + z + step(u, 0:1)",
    "transformed": "log(grown) ~ x + z",
    "compared": ["y ~ x + z", "log(y) ~ x + z"],
    "boxcox": "boxcox(y) ~ x + z",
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
    "weights": {"weights": "1/(3 + x)"},
    "sigma": {"sigma": "0.35 + 0.03*x"},
    "covariance": {},
    "student": {"noise": "student"},
    "scatter": {"noise": "scatter", "sigma": "error"},
    "Spread": {"noise": bl.Spread("site")},
    "power": {"noise": "power"},
    "ar1": {"noise": "ar1"},
    "AR1 by series": {"noise": bl.AR1(time="t", by="site")},
    "sum": {"noise": bl.AR1(time="t") + bl.Spread("site")},
    "auto": {"noise": "auto"},
    "Robust": {"noise": bl.Robust(cluster="cluster")},
    "errors in x": {"x_sigma": {"x": 0.05}},
}
BOUNDS = {
    "free": {},
    "one bound": {"z": (0, None)},
    "two bounds": {"z": (0, None), "Intercept": (None, 20)},
}
BOUNDED_INSTEAD = {  # beside a shape, only its own unknowns take bounds
    "equation": {"z": "c", "Intercept": "a"},
    "shape": {"z": "peak(u)[centre]", "Intercept": "peak(u)[area]"},
    "range of shapes": {"z": "step(u)[at]", "Intercept": "step(u)[jump]"},
}
FUNCTIONS = {"bump": lambda x: np.exp(-((x - 1) ** 2))}
CUT = 30  # the rows before it and after it are fitted apart, and no covariance ties them

GROUPS = {term for term in TERMS if term.endswith("groups")}
PENALISED = GROUPS | {"smooth", "smooth by group", "surface"}
SHAPES = {"equation", "shape", "range of shapes"}
SEVERAL = {"range", "list", "maybe", "range of shapes"}
TRANSFORMS = {"compared", "boxcox"}
CURVED_IN_X = {"polynomial", "spline", "own function", "range", "smooth", "smooth by group"}
CURVED_IN_X |= {"surface", "correlated groups", "independent groups"}
SIGMA = {"sigma", "covariance", "scatter"}
SERIAL = {"ar1", "AR1 by series", "sum"}


class Cell(NamedTuple):
    term: str
    prior: str = "default"
    noise: str = "normal"
    bounds: str = "free"

    @property
    def refusals(self):
        """For each rule that refuses it, words that the error would hold."""
        term, prior, noise, bounds = self
        is_flat, is_bounded = prior in ("default", "Flat"), bounds != "free"
        is_compared = term in SEVERAL or noise == "auto"
        rules = {
            "cannot rank": prior in ("Flat", "ARD") and term in SEVERAL,
            "ARD": prior == "ARD" and term in PENALISED,
            "robust": noise == "Robust"
            and (term in SEVERAL | PENALISED | TRANSFORMS | {"trend"} or not is_flat or is_bounded),
            "straight line": noise == "errors in x" and term in CURVED_IN_X,
            "trend": term == "trend"
            and noise in SERIAL | {"student", "power", "errors in x", "covariance"},
            "offset": term == "offset" and noise == "power",
            "learned shape": term in SHAPES
            and (
                noise == "errors in x"
                or not (is_flat or prior == "Normal")
                or (is_compared and prior != "default")
            ),
            "no bounds": term == "range of shapes" and bounds == "two bounds",
            "transforms": term in TRANSFORMS
            and (
                noise in SIGMA | {"power", "errors in x"}
                or is_bounded
                or prior in ("Normal", "Ridge")
            ),
        }
        return [words for words, applies in rules.items() if applies]

    @property
    def needs_rows(self):
        """Whether it is saved as its posterior alone."""
        is_summarised = self.noise in ("normal", "weights", "sigma", "covariance", "ar1")
        return not is_summarised or self.term in SHAPES | TRANSFORMS | {"trend"}

    @property
    def limits(self):
        names = BOUNDED_INSTEAD.get(self.term, {})
        return {names.get(name, name): ends for name, ends in BOUNDS[self.bounds].items()}

    def absorbing(self):
        """A context within which, if this is the term for it, a few levels are absorbed."""
        if self.term != "absorbed":
            return nullcontext()
        return patch.multiple("bayeslin.design.absorbing", MOST_WRITTEN_OUT=3, MOST_BESIDE=3)

    def options(self, rows):
        """Those of `bl.fit`, for some rows of the table."""
        found = {"prior": PRIORS[self.prior], "bounds": self.limits, "functions": FUNCTIONS}
        if self.noise == "covariance":
            t = rows["t"].to_numpy()[:, None]
            found["sigma"] = 0.16 * 0.2 ** np.abs(t - t.T) * ((t < CUT) == (t.T < CUT))
        return found | NOISES[self.noise]

    def fit(self, rows, data=None, **options):
        """The fit of those rows, or of `data` that hold them."""
        data = rows if data is None else data
        options |= self.options(data if "where" in options else rows)
        return bl.fit(TERMS[self.term], data, **options)


def table():
    """A rising line in x, in several responses that each hide it behind something else."""
    rng, n = np.random.default_rng(4), 48
    x, u, batch = rng.uniform(0.05, 3, n), rng.uniform(0, 1, n), np.arange(n) % 6
    y = 2 + 2 * x + 0.3 * np.sin(batch * 2.0) + rng.normal(0, 0.35, n)
    return pd.DataFrame(
        {
            "x": x,
            "z": rng.normal(size=n),
            "u": u,
            "t": np.arange(n),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(n) * 15, "D"),
            "site": rng.choice(["north", "south"], n),
            "batch": np.array(list("abcdef"))[batch],
            "plot": np.array(list("pqrs"))[np.arange(n) // 5 % 4],
            "cluster": np.arange(n) // 3,
            "error": rng.uniform(0.1, 0.2, n),
            "y": y,
            "shifted": y + 3 * u,
            "peaked": y + 5 * np.exp(-(((u - 0.5) / 0.12) ** 2)),
            "stepped": y + 3 * (u > 0.5),
            "grown": np.exp(y),
        }
    )


def _written(write, name):
    def source(frame, folder):
        write(frame, folder / name)
        return {"data": folder / name}

    return source


def _filtered(frame, _):
    """Wild rows among the others, and the filter that leaves them out."""
    wild = frame[::9].assign(x=-40.0, y=-1e4, site="west", batch="w", t=frame["t"] + 0.5)
    return {"data": pd.concat([frame, wild]).sort_index(kind="stable"), "where": "x > 0"}


SOURCES = {
    "frame": lambda frame, _: {},
    "mapping": lambda frame, _: {"data": {name: frame[name].to_numpy() for name in frame}},
    "Arrow": lambda frame, _: {"data": pa.table(frame)},
    "CSV": _written(lambda frame, path: frame.to_csv(path, index=False), "rows.csv"),
    "workbook": _written(lambda frame, path: frame.to_excel(path, index=False), "rows.xlsx"),
    "Parquet": _written(pd.DataFrame.to_parquet, "rows.parquet"),
    "Dask": lambda frame, _: {"data": dd.from_pandas(frame, npartitions=2)},
    "where": _filtered,
}
