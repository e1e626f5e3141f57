"""Mixed models under Student noise, by a dense grid and by a Markov chain.

Nothing here comes from bayeslin.
"""

import numpy as np
from scipy import special, stats

from dense_scales import indicators, plausible, with_ones


class OnAGrid:
    """y = level[g] + σ·t and level ~ N(μ, τ²), on even grids of μ, log σ, log τ and the level."""

    def __init__(self, y, g, df, means, sds, taus, levels):
        self.y, self.g, self.df, self.levels = y, g, df, levels
        self.means, self.sds, self.taus = means, sds, taus
        self.member = indicators(g, range(g.max() + 1))
        scale = plausible(y, np.ones((len(y), 1)), [self.member]) ** 0.5
        ratios = taus / sds[:, None, None] / scale
        steps = [each[1] - each[0] for each in (means, np.log(sds), np.log(taus))]
        self.log_prior = np.log(2 * stats.cauchy.pdf(ratios) * ratios * np.prod(steps))
        self.priors = stats.norm.pdf(levels, means[:, None, None], taus[:, None])
        self.priors *= levels[1] - levels[0]
        self.rows = stats.t.pdf(y[:, None], df, levels, sds[:, None, None])
        self.likelihoods = np.exp(self.member.T @ np.log(self.rows))
        self.integrals = np.einsum("sgl,mtl->smtg", self.likelihoods, self.priors, optimize=True)
        logs = self.log_prior + np.log(self.integrals).sum(axis=-1)
        self.log_marginal, self.weights = special.logsumexp(logs), special.softmax(logs)

    def normal_log_marginal(self):
        """That of the same model with normal noise, on the same grids."""
        logs = stats.norm.logpdf(self.y[:, None], self.levels, self.sds[:, None, None])
        each = np.einsum("sgl,mtl->smtg", np.exp(self.member.T @ logs), self.priors, optimize=True)
        with np.errstate(divide="ignore"):
            return special.logsumexp(self.log_prior + np.log(each).sum(axis=-1))

    def masses(self):
        """The posterior of σ with each group's level; (sds, groups, levels)."""
        over = self.weights[..., None] / self.integrals
        return np.einsum("smtg,mtl->sgl", over, self.priors, optimize=True) * self.likelihoods

    def left_out(self):
        """Each row's log density given the others, and its residual."""
        without = (self.masses()[:, self.g] / self.rows).sum(axis=0)
        total = without.sum(axis=1)
        return -np.log(total), self.y - without @ self.levels / total

    def new_group_cdf(self, value):
        """Of a reading in a group that has not been seen."""
        masses = np.einsum("smt,mtl->sl", self.weights, self.priors, optimize=True)
        return np.sum(masses * stats.t.cdf(value, self.df, self.levels, self.sds[:, None]))


def chain(y, x, g, df, steps, least_slope=-np.inf, seed=0):
    """Draws of (β, σ, the effects' sds and correlation) and of the effects, for y ~ x + (x | g).

    It is a Gibbs sampler on each row's precision. σ and the covariance are proposed as if their
    prior were flat, and are accepted by the real one.
    """
    rng, count, columns = np.random.default_rng(seed), g.max() + 1, with_ones(x)
    member = indicators(g, range(count))
    scale = plausible(y, columns, [member, member * x[:, None]])
    root = np.linalg.cholesky(columns.T @ columns / len(y))
    products = np.column_stack([columns, x, x**2, columns * y[:, None]]).T

    def log_prior(variance, covariance):
        axes = np.linalg.eigvalsh(root.T @ covariance @ root) / variance
        return -0.75 * np.log(axes * (1 + axes / scale)).sum() - np.log(axes.sum() * variance**3)

    beta, variance, covariance, weights = np.zeros(2), 1.0, np.eye(2), np.ones(len(y))
    core, effects = [], []
    for _ in range(steps + 200):
        sums = np.column_stack([np.bincount(g, each * weights) for each in products]) / variance
        inverse = np.linalg.inv(covariance)
        spreads = np.linalg.inv(sums[:, :4].reshape(-1, 2, 2) + inverse)
        lines = spreads @ (sums[:, 4:] + inverse @ beta)[..., None]
        lines = (lines + np.linalg.cholesky(spreads) @ rng.normal(size=(count, 2, 1)))[..., 0]
        while True:
            beta = lines.mean(axis=0) + np.linalg.cholesky(covariance / count) @ rng.normal(size=2)
            if beta[1] > least_slope:
                break
        squares = (y - np.sum(columns * lines[g], axis=1)) ** 2
        weights = rng.chisquare(df + 1, len(y)) / (df + squares / variance)
        normals = rng.normal(size=(count - 3, 2))
        scatter = np.linalg.cholesky((lines - beta).T @ (lines - beta))
        proposed = (
            weights @ squares / rng.chisquare(len(y)),
            scatter @ np.linalg.inv(normals.T @ normals) @ scatter.T,
        )
        if np.log(rng.random()) < log_prior(*proposed) - log_prior(variance, covariance):
            variance, covariance = proposed
        sds = np.sqrt(covariance.diagonal())
        core.append([*beta, variance**0.5, *sds, covariance[0, 1] / sds.prod()])
        effects.append((lines - beta).T.ravel())
    return np.array(core[200:]), np.array(effects[200:])
