"""Simulation-based calibration: the posterior rank of a truth drawn from the prior is uniform.

Each row gives the Kolmogorov-Smirnov p-value of a case's least uniform quantity, times the number
of tests made of it. The peer column holds the threshold, 1% shared among the cases.

The intercept is flat and p(σ²) ∝ 1/σ². The posterior is equivariant in both, so they can be held
at any value. `Normal` does not scale with the noise, so its cases quote error bars. The
priors of smooths, groups and scatter are held at the scale of the noise, since nothing can be drawn
from one whose scale comes from the data.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy import stats

import bayeslin as bl
from bayeslin.model.terms.smooth import Smooth
from benchmarks.harness import Row, Target

ROWS, GROUPS, SPLINES = 12, 4, 6
INTERCEPT, NOISE_SD, PRIOR_MEAN, PRIOR_SD, G = 2.3, 0.4, 0.3, 0.7, 5.0
PRIORS = {
    "Normal": bl.Normal(PRIOR_MEAN, sd=PRIOR_SD),
    "ZellnerSiow": bl.ZellnerSiow(),
    "HyperG": bl.HyperG(),
    "Zellner": bl.Zellner(G),
    "Ridge": bl.Ridge(),
}
TERMS = {"": "", "bounds": "", "smooth": f" + smooth(t, {SPLINES})", "groups": " + (1 | g)"}


@dataclass(frozen=True)
class Case:
    prior: str
    noise: str = "normal"
    extra: str = ""

    def __str__(self) -> str:
        return ", ".join(filter(None, (self.prior, self.noise, self.extra)))

    @property
    def quoted(self) -> bool:
        """Whether the fit is told the error bars."""
        return self.prior == "Normal" or self.noise == "scatter"

    @property
    def is_slow(self) -> bool:
        """Whether the noise model's own unknown is integrated on a large grid."""
        return self.noise == "scatter" or (self.noise == "ar1" and self.learns_a_scale)

    @property
    def learns_a_scale(self) -> bool:
        return self.prior not in ("Normal", "Zellner") or self.extra in ("smooth", "groups")


CASES = [
    *(Case(prior, noise) for prior in PRIORS for noise in ("normal", "student", "ar1", "scatter")),
    *(Case(prior, extra="bounds") for prior in ("Normal", "ZellnerSiow", "Ridge")),
    *(
        Case(prior, extra=extra)
        for prior in ("Normal", "Zellner")
        for extra in ("smooth", "groups")
    ),
    Case("Normal", "ar1", "groups"),
    Case("Normal", "student", "bounds"),
]


def coefficients(rng: np.random.Generator, case: Case, columns: np.ndarray) -> np.ndarray:
    """The intercept and the slopes, from the prior as it is documented."""
    size = columns.shape[1]
    if case.prior == "Normal":
        return rng.normal(PRIOR_MEAN, PRIOR_SD, 1 + size)
    unit = NOISE_SD * rng.normal(size=size)
    if case.prior == "Ridge":
        slopes = abs(rng.standard_cauchy()) * unit / np.sqrt(size) / columns.std(axis=0)
    else:
        g = {"ZellnerSiow": ROWS / rng.chisquare(1), "HyperG": rng.pareto(0.5), "Zellner": G}
        factor = np.linalg.qr(columns - columns.mean(axis=0), mode="r")
        slopes = np.sqrt(g[case.prior]) * np.linalg.solve(factor, unit)
    return np.append(INTERCEPT, slopes)


def penalised(rng: np.random.Generator, columns: np.ndarray) -> np.ndarray:
    """What a smooth or group effects add to each row: its scale is half-Cauchy."""
    scale = NOISE_SD * abs(rng.standard_cauchy()) / np.sqrt(np.sum(columns**2) / ROWS)
    return columns @ rng.normal(0, scale, columns.shape[1])


def errors(rng: np.random.Generator, noise: str) -> np.ndarray:
    unit = rng.standard_t(4, ROWS) if noise == "student" else rng.normal(size=ROWS)
    if noise == "ar1":
        rho = 1.0
        while rng.random() * (1 + (2 / (ROWS - 1) / max(1 - rho**2, 1e-99)) ** 2) > 1:
            rho = np.cos(np.pi * rng.random())
        for row in range(1, ROWS):
            unit[row] = rho * unit[row - 1] + np.sqrt(1 - rho**2) * unit[row]
    if noise == "scatter":
        unit += rng.standard_cauchy() * rng.normal(size=ROWS)
    return NOISE_SD * unit


@patch("bayeslin.model.priors.penalties.plausible_variance", lambda *_: 1.0)
@patch("bayeslin.model.noise.scatter.plausible_variance", lambda *_: 1.0)
def ranks(rng: np.random.Generator, case: Case) -> np.ndarray:
    """One simulation's ranks of two slopes, the curve at a row, and any unknown noise sd."""
    x, t = rng.uniform(-0.7, 2.6, (2, ROWS))
    table: dict[str, Any] = {"x": x, "z": rng.normal(3, 2.5, ROWS) + 2 * x, "t": t}
    groups = np.arange(ROWS) % GROUPS
    table["g"] = np.array([f"g{group}" for group in groups])
    columns = np.column_stack([x, table["z"], *[t] * (case.extra == "smooth")])
    truth = coefficients(rng, case, columns)
    while case.extra == "bounds" and truth[1] < 0:
        truth = coefficients(rng, case, columns)
    curve = truth[0] + columns @ truth[1:]
    if case.extra == "groups":
        curve += penalised(rng, np.eye(GROUPS)[groups])
    if case.extra == "smooth":
        Smooth(SPLINES, {}, t.min(), t.max()).fill(t, wiggles := np.zeros((SPLINES - 2, ROWS)))
        curve += penalised(rng, wiggles.T)
    fit = bl.fit(
        "y ~ x + z" + TERMS[case.extra],
        table | {"y": curve + errors(rng, case.noise)},
        prior=PRIORS[case.prior],
        noise=case.noise,
        sigma=NOISE_SD if case.quoted else None,
        bounds={"x": (0, None)} if case.extra == "bounds" else None,
    )
    found = [
        fit.contrast({"x": 1}).cdf(truth[1]),
        fit.contrast({"z": 1}).cdf(truth[2]),
        fit.curve({name: column[:1] for name, column in table.items()}).cdf(curve[0]),
    ]
    return np.hstack(found if case.quoted else [*found, fit.noise_sd.cdf(NOISE_SD)])


def uniformity(found: np.ndarray) -> float:
    """The p-value that each column of ranks is uniform, by Bonferroni's rule.

    Ranks are also folded about 1/2, which shows a wrong width far sooner.
    """
    columns = [*found.T, *np.abs(2 * found.T - 1)]
    return min(1.0, len(columns) * min(stats.kstest(each, "uniform").pvalue for each in columns))


def simulate(case: Case, simulations: int) -> np.ndarray:
    """Ranks, as simulations × quantities."""
    rng = np.random.default_rng(zlib.crc32(str(case).encode()))
    return np.array([ranks(rng, case) for _ in range(simulations)])


def run() -> Iterator[Row]:
    threshold = 0.01 / len(CASES)

    def row(name: str, found: np.ndarray) -> Row:
        p = uniformity(found)
        return Row(f"{name} ({len(found)} draws)", p, threshold, p, Target(low=threshold), unit="")

    pooled: dict[str, list[np.ndarray]] = {}
    for case in CASES:
        found = simulate(case, 25 if case.is_slow else 150)
        pooled.setdefault(case.noise, []).append(found[:, :3])
        yield row(str(case), found)
    # The slow cases have few draws each, and show a fault that they share only together.
    for noise, parts in pooled.items():
        yield row(f"every prior, {noise}", np.vstack(parts))
