"""A straight line under each noise model, by dense matrices and sums over grids."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special, stats

ENDS = (0.025, 0.975)


def series(seed=3, n=11):
    """A weak line with drifting residuals, uneven error bars and no variance near 1."""
    rng = np.random.default_rng(seed)
    x, error = np.sort(rng.uniform(-1.1, 2.3, n)), rng.uniform(0.2, 0.5, n)
    noise = np.linalg.cholesky(correlations(0.5, np.arange(n))) @ rng.normal(size=n)
    return {"x": x, "y": 1.7 + 0.45 * x + 1.5 * error * noise, "error": error}


def correlations(rho, steps):
    return rho ** np.abs(np.subtract.outer(steps, steps))


def covariance_of(data):
    """A covariance with the data's error bars on its diagonal."""
    near = np.exp(-np.abs(np.subtract.outer(data["x"], data["x"])) / 0.7)
    return (0.6 * near + 0.4 * np.eye(len(near))) * np.outer(data["error"], data["error"])


def scatter_scale(design, y, covariance):
    """Twice the geometric mean error bar, times Birge's ratio if that is over 1."""
    root = np.linalg.cholesky(covariance)
    (misfit,) = np.linalg.lstsq(np.linalg.solve(root, design), np.linalg.solve(root, y))[1]
    birge = np.sqrt(misfit / (len(y) - design.shape[1]))
    return 2 * np.exp(np.log(root.diagonal()).mean()) * max(birge, 1)


def arcsine(t, span):
    """The density of artanh ρ under the arcsine law, fading as errors outlast half the span."""
    grid = np.arange(-20, 20, 0.01)
    own, every = (1 / np.cosh(v) / (1 + (2 * np.cosh(v) ** 2 / span) ** 2) for v in (t, grid))
    return own / (0.01 * every.sum())


def ar1_nodes(sds, steps, rows=11):
    """Log weights and covariances for a series of so many fitted rows, and perhaps new ones."""
    for t in np.arange(-7, 9, 0.16):
        covariance = correlations(np.tanh(t), steps) * np.outer(sds, sds)
        yield np.log(0.16 * arcsine(t, rows - 1)), covariance


def scatter_nodes(quoted, scale):
    """Log weights and covariances under a half-Cauchy extra scatter."""
    for extra in scale * np.exp(np.arange(-22, 12, 0.1)):
        log_weight = np.log(0.1 * extra * 2 / np.pi / scale / (1 + (extra / scale) ** 2))
        yield log_weight, quoted + extra**2 * np.eye(len(quoted))


def flat(size):
    """A prior is a function of the noise level that gives log weights and diagonal precisions."""
    return lambda level: (np.zeros(1), np.zeros((len(level), 1, size)))


def normal(size, sd):
    return lambda level: (np.zeros(1), np.full((len(level), 1, size), sd**-2.0))


def g_prior(x, weights, g=None):
    """A flat intercept, and a slope with a fixed g or with Zellner and Siow's.

    `weights` is the inverse of the quoted variances, or of the relative ones if there is a level.
    """
    information = weights @ (x - np.average(x, weights=weights)) ** 2
    values, log_weights = np.array([g]), np.zeros(1)
    if g is None:
        values = np.exp(np.arange(-2, 24, 0.5))
        log_weights = stats.invgamma.logpdf(values, 0.5, scale=len(x) / 2) + np.log(0.5 * values)

    def prior(level):
        return log_weights, (information / np.outer(level**2, values))[..., None] * [0, 1]

    return prior


@dataclass
class Mixture:
    """Gaussian components, (nodes, quantities): the coefficients and then any new readings."""

    log_evidence: float
    weights: np.ndarray
    means: np.ndarray
    sds: np.ndarray

    def interval(self, place):
        means, sds = self.means[:, place], self.sds[:, place]

        def excess(value, share):
            return self.weights @ special.ndtr((value - means) / sds) - share

        return np.array([optimize.brentq(excess, -50, 50, (end,), 1e-11) for end in ENDS])


def integrate(design, y, nodes, prior, known):
    """The posterior over all nodes. Rows of `design` and of the covariances past y's are new."""
    n, size = len(y), design.shape[1]
    level, log_step = (np.ones(1), 0) if known else (np.exp(np.arange(-3, 6, 0.1)), np.log(0.1))
    log_prior, precision = prior(level)
    variance = level[:, None] ** 2
    normaliser = np.log(np.where(precision > 0, precision, 2 * np.pi)).sum(axis=-1) / 2
    logs, means, variances = [], [], []
    for log_weight, whole in nodes:
        inverse, old = np.linalg.inv(whole[:n, :n]), design[:n]
        total = old.T @ inverse @ old / variance[..., None, None]
        total = total + precision[..., None] * np.eye(size)
        spread = np.linalg.inv(total)
        mean = spread @ (old.T @ inverse @ y) / variance[..., None]
        residuals = y - mean @ old.T
        misfit = np.sum(residuals @ inverse * residuals, -1) / variance
        misfit += np.sum(precision * mean**2, -1)
        volume = n * np.log(2 * np.pi * variance) + np.linalg.slogdet(whole[:n, :n])[1]
        volume = volume + np.linalg.slogdet(total)[1]
        logs.append(log_weight + log_step + log_prior + normaliser - (misfit + volume) / 2)
        echo = whole[n:, :n] @ inverse
        rows = np.vstack([np.eye(size), design[n:] - echo @ old])
        left = np.append(np.zeros(size), np.diag(whole[n:, n:] - echo @ whole[:n, n:]))
        means.append(mean @ rows.T + np.append(np.zeros(size), echo @ y))
        variances.append(np.sum(rows @ spread * rows, -1) + variance[..., None] * left)
    log_evidence = special.logsumexp(logs)
    weights = np.exp(np.array(logs) - log_evidence)
    live = weights > 1e-15
    return Mixture(
        log_evidence, weights[live], np.array(means)[live], np.sqrt(np.array(variances)[live])
    )


def student_line(x, y, sds, df, log_prior, known, slope=True):
    """The log evidence, and the intervals of the line at x = 0 and of its slope.

    `log_prior` is a function of the intercept, the slope and the noise level.
    """
    steps = np.linspace(-4, 4, 121)
    values, widths = 0.15 * np.sinh(steps), 0.15 * np.cosh(steps) * (steps[1] - steps[0])
    tilt = np.median(np.diff(y[[0, -1]]) / np.ptp(x)) if slope else 0.0
    intercepts = np.median(y - tilt * x) + values
    slopes, slope_widths = (tilt + values, widths) if slope else (np.zeros(1), np.ones(1))
    a, b = intercepts[:, None], slopes[None, :]
    squares = ((y - a[..., None] - b[..., None] * x) / sds) ** 2
    levels, step = ([1.0], 1.0) if known else (np.exp(np.arange(-2.6, 1.6, 0.15)), 0.15)
    mass = 0
    for level in levels:
        peak = np.sum(stats.t.logpdf(0, df) - np.log(level * sds))
        tails = np.log1p(squares / (df * level**2)).sum(axis=-1) * (df + 1) / 2
        mass += np.exp(peak - tails + log_prior(a, b, level)) * step
    mass = mass * np.outer(widths, slope_widths)
    margins = (intercepts, mass.sum(axis=1)), (slopes, mass.sum(axis=0))
    ends = [np.interp(ENDS, (np.cumsum(m) - m / 2) / m.sum(), grid) for grid, m in margins]
    return np.log(mass.sum()), np.array(ends)
