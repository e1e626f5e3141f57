"""Model averaging one subset at a time. Shares no code with bayeslin.

Each subset is orthogonalised in 40 digits, which gives its rank and its sums of squares. The
integral over g is then a sum on a fixed, generous grid, in double precision.
"""

from itertools import combinations

import numpy as np
from scipy.special import logsumexp, softmax

from oracle import Marginal, exact

STEP = 0.125
LOG_G = np.arange(-60, 110, STEP)


def zellner(g):
    return np.array([float(g)]), np.zeros(1)


def zellner_siow(n, scale=1):
    rate, g = scale**2 * n / 2, np.exp(LOG_G)
    return g, (np.log(rate / np.pi) - LOG_G) / 2 - rate / g + np.log(STEP)


def hyper_g(a=3):
    g = np.exp(LOG_G)
    return g, np.log((a - 2) / 2 * STEP) - a / 2 * np.log1p(g) + LOG_G


def subsets(terms, model_prior="beta-binomial"):
    """The prior mass of each subset in which every interaction has its parents."""
    mass = {
        subset: 1
        for size in range(len(terms) + 1)
        for subset in combinations(terms, size)
        if all(parent in subset for term in subset for parent in term.split(":"))
    }
    if model_prior != "uniform":
        mass = {subset: 1 / sum(len(other) == len(subset) for other in mass) for subset in mass}
    return {subset: value / sum(mass.values()) for subset, value in mass.items()}


def orthogonalise(design):
    """Q and T with Q = design @ T, by Gram-Schmidt. A redundant column gives no column of Q."""
    basis, transform = [], []
    for column, recipe in zip(design.T, exact(np.eye(design.shape[1])), strict=True):
        square = column @ column
        for q, t in zip(basis, transform, strict=True):
            overlap = q @ column
            column, recipe = column - q * overlap, recipe - t * overlap
        if column @ column > square * 1e-26:
            norm = (column @ column) ** 0.5
            basis.append(column / norm)
            transform.append(recipe / norm)
    return np.array(basis).T, np.array(transform, float).T


class Average:
    """The posterior over the models in `mass`, each a tuple of keys of `terms`.

    `terms` maps a name to its columns. The intercept and the terms in `flat` are in every model
    with a flat prior; the rest share a g-prior on `grid`. Coefficients follow the order of `terms`.
    """

    def __init__(self, y, terms, mass, grid, *, flat=(), sigma=None, weights=None):
        n = len(y)
        blocks = {"Intercept": np.ones(n), **terms}
        blocks = {name: np.reshape(block, (n, -1)) for name, block in blocks.items()}
        owner = np.array([name for name, block in blocks.items() for _ in block.T])
        self.design = np.hstack(list(blocks.values()))
        precision = sigma**-2.0 if sigma is not None else 1 if weights is None else weights
        root = exact(np.broadcast_to(precision, n)) ** 0.5
        design, y = exact(self.design) * root[:, None], exact(y) * root
        shared = np.flatnonzero(np.isin(owner, ["Intercept", *flat]))
        self.df = np.inf if sigma is not None else n - len(shared)

        self.models = [frozenset([*flat, *subset]) for subset in mass]
        self.size, self.log_bayes_factor, self.parts = [], [], []
        g, log_density = grid
        for subset in mass:
            used = np.concatenate([shared, np.flatnonzero(np.isin(owner, subset))])
            basis, local = orthogonalise(design[:, used])
            effects = basis.T @ y
            residual = y - basis @ effects
            effects, rank = effects.astype(float), len(effects)
            rss, explained = float(residual @ residual), np.sum(effects[len(shared) :] ** 2)
            misfit = rss + explained / (1 + g)
            if sigma is None:
                gain, variance = self.df * np.log((rss + explained) / misfit), misfit / self.df
            else:
                gain, variance = explained * g / (1 + g), np.ones(len(g))
            logs = log_density + (gain - (rank - len(shared)) * np.log1p(g)) / 2
            shrinkage = np.where(np.arange(rank) < len(shared), 1, (g / (1 + g))[:, None])
            transform = np.zeros((len(owner), rank))
            transform[used] = local
            self.size.append(rank)
            self.log_bayes_factor.append(logsumexp(logs))
            self.parts.append(
                (softmax(logs), transform, shrinkage * effects, shrinkage * variance[:, None])
            )
        self.log_bayes_factor = np.array(self.log_bayes_factor)
        self.probability = softmax(self.log_bayes_factor + np.log(list(mass.values())))
        self.inclusion = {
            name: self.probability @ [name in model for model in self.models] for name in terms
        }

    def marginal(self, row):
        """The distribution of `row @ coefficients`."""
        pieces = [
            (probability * weight, means @ (row @ transform), variances @ (row @ transform) ** 2)
            for probability, (weight, transform, means, variances) in zip(
                self.probability, self.parts, strict=True
            )
        ]
        weight, location, variance = np.hstack(pieces)
        kept = weight > 1e-40
        return Marginal(weight[kept] / weight.sum(), location[kept], variance[kept] ** 0.5, self.df)

    def moments(self, rows=None):
        """Means and sds of `rows @ coefficients`, by default of the coefficients."""
        rows = np.eye(self.design.shape[1]) if rows is None else rows
        return np.array([(each.mean, each.sd) for each in map(self.marginal, rows)]).T


def survey(seed=1, n=26):
    """Correlated predictors and a factor, with effects weak enough to leave doubt."""
    rng = np.random.default_rng(seed)
    a = rng.normal(2, 1.7, n)
    b, c, d = 0.4 * a + rng.normal(-1, 0.6, n), rng.uniform(3, 11, n), rng.normal(0, 0.3, n)
    site = rng.permutation(np.resize(["East", "North", "South"], n))
    y = 5 + 0.5 * a - 0.25 * c + 1.4 * (site == "South") + 0.3 * a * b + rng.normal(0, 1.6, n)
    return {"a": a, "b": b, "c": c, "d": d, "site": site, "y": y}


def term_columns(table, names):
    """Columns for names such as `a`, `a^2`, `site` and `a:site`, the first level as baseline."""

    def block(name):
        variable, _, power = name.partition("^")
        values = table[variable][:, None]
        if values.dtype.kind == "U":
            return (values == np.unique(values)[1:]).astype(float)
        return values ** int(power or 1)

    def product(name):
        first, *second = map(block, name.split(":"))
        return first * second[0] if second else first

    return {name: product(name) for name in names}


def held_terms(fit):
    """The terms of each row of `fit.models`."""
    frame = fit.model_terms
    return [frozenset(frame.columns[row]) for row in frame.to_numpy()]
