"""Learned scales by brute force: the n × n covariance of the rows at every node of a wide grid.

y = F a + Σ Z_j b_j + e, with a flat, b_j ~ N(0, g_j σ² I), and √(g_j m_j) half-Cauchy, where
m_j is the mean squared length of a row of Z_j. Nothing here comes from bayeslin.
"""

import itertools

import numpy as np
from scipy import linalg, special, stats
from scipy.interpolate import BSpline

from support import assert_close


def wiggles(x, size, at=None):
    """B·D⁺: uniform cubic B-splines on the range of x, over their second differences."""
    knots = x.min() + np.ptp(x) * np.arange(-3, size + 1) / (size - 3)
    splines = BSpline(knots, np.eye(size), 3)(x if at is None else at)
    return splines @ np.linalg.pinv(np.diff(np.eye(size), 2, axis=0))


def with_ones(*columns):
    return np.column_stack([np.ones(len(columns[0])), *columns])


def indicators(labels, levels):
    return (np.asarray(labels)[:, None] == np.asarray(list(levels))).astype(float)


def plausible(y, flat, blocks, sigma=None):
    """The squared scale of the half-Cauchy prior of a smooth or a group effect, over σ²."""

    def mean_square(columns):
        fitted, _, rank, _ = np.linalg.lstsq(columns, y, rcond=1e-10)
        return np.sum((y - columns @ fitted) ** 2) / (len(y) - rank)

    noise = sigma**2 if sigma else mean_square(np.hstack([flat, *blocks]))
    return 4 * max(mean_square(flat) / noise, 1)


class Dense:
    """The posterior on a grid of log(g·m), which ends at `top`. A `ridge` has the unit scale."""

    def __init__(self, y, flat, blocks, sigma=None, top=22.0, ridge=False):
        axis = np.arange(-38.0, top, step := 0.2 if len(blocks) == 1 else 0.6)
        u = np.array(list(itertools.product(axis, repeat=len(blocks))))
        self.y, self.flat, self.columns = y, flat, np.hstack(blocks)
        self.owner = np.repeat(np.arange(len(blocks)), [each.shape[1] for each in blocks])
        self.g = np.exp(u) / [np.mean(np.sum(each**2, axis=1)) for each in blocks]
        self.g *= 1 if ridge else plausible(y, flat, blocks, sigma)

        contrasts = linalg.null_space(flat.T) if flat.size else np.eye(len(y))
        seen, size = contrasts.T @ self.columns, contrasts.shape[1]
        shapes = [contrasts.T @ each @ each.T @ contrasts for each in blocks]
        root = np.linalg.cholesky(np.eye(size) + np.tensordot(self.g, shapes, 1))
        residuals = np.linalg.solve(root, (contrasts.T @ y)[None, :, None])[..., 0]
        misfit = np.sum(residuals**2, axis=1)
        logs = np.sum(u / 2 - np.logaddexp(0, u) + np.log(step / np.pi), axis=1)
        logs -= np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1)
        if sigma is None:
            logs += special.gammaln(size / 2) - size / 2 * np.log(np.pi * misfit)
            self.dof, noise = size, misfit / size
        else:
            logs -= misfit / (2 * sigma**2) + size / 2 * np.log(2 * np.pi * sigma**2)
            self.dof, noise = np.inf, np.full(len(u), sigma**2)
        self.log_marginal = special.logsumexp(logs)
        weights = np.exp(logs - self.log_marginal)
        kept = weights * (1 + noise * self.g.max(axis=1) / noise[weights.argmax()]) > 1e-13
        self.weights, self.g, self.noise = weights[kept], self.g[kept], noise[kept]
        self.residuals, self.whitened = residuals[kept], np.linalg.solve(root[kept], seen[None])

    def components(self, flat, blocks, reading):
        """The locations and scales, (nodes, rows), of flat·a + Σ blocks·b."""
        through = flat @ np.linalg.pinv(self.flat)
        own = np.hstack(blocks) - through @ self.columns
        g = self.g[:, self.owner]
        shared = self.whitened @ (g[:, :, None] * own.T)
        locations = through @ self.y + np.einsum("kn,knr->kr", self.residuals, shared)
        variances = np.sum(through**2, axis=1) + g @ own.T**2 - np.sum(shared**2, axis=1)
        return locations, np.sqrt((np.maximum(variances, 1e-30) + reading) * self.noise[:, None])

    def check(self, estimate, flat, blocks, *, reading=False, tolerance=1e-5):
        """Compare means, sds, the mass below each end of the interval, and densities."""
        locations, scales = self.components(flat, blocks, reading)
        mean = self.weights @ locations
        inflation = 1 / (1 - 2 / self.dof)
        sd = np.sqrt(self.weights @ (scales**2 * inflation + (locations - mean) ** 2))
        assert_close(estimate.mean, mean, sd, tolerance)
        assert_close(estimate.sd, sd, 0, tolerance)
        for end, share in zip(estimate.interval(), (0.025, 0.975), strict=True):
            below = self.weights @ stats.t.cdf(end, self.dof, locations, scales)
            assert_close(below, np.full(len(end), share), 1, tolerance)
        density = self.weights @ stats.t.pdf(mean + sd, self.dof, locations, scales)
        assert_close(estimate.logpdf(mean + sd), np.log(density), 1, 10 * tolerance)

    def mean_sd(self, block=None):
        """The posterior mean of σ√g for a block, or of σ."""
        half = self.dof / 2
        factor = np.sqrt(half) / special.poch(half - 0.5, 0.5) if np.isfinite(half) else 1
        return factor * self.weights @ np.sqrt(self.noise * self._g(block))

    def sd_cdf(self, value, block=None):
        """The chance that σ√g, or σ, is below a value, when σ is unknown."""
        squares = self.dof * self.noise * self._g(block)
        return self.weights @ stats.chi2.sf(squares / value**2, self.dof)

    def edf(self, block):
        """The posterior mean of the block's share of the trace of the hat matrix."""
        own = self.whitened[:, :, self.owner == block]
        return self.weights @ (self.g[:, block] * np.sum(own**2, axis=(1, 2)))

    def _g(self, block):
        return 1 if block is None else self.g[:, block]
