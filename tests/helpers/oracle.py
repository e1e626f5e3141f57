"""The textbook formulas, dense and in 40 digits. Shares no code with bayeslin.

A posterior is a mixture with one component for each candidate and each node of a fixed, generous
grid. Every weight, mean and covariance is computed in mpmath from the normal equations. Only the
last step, summing the components' moments or distribution functions, is in double precision.
"""

from dataclasses import dataclass, replace

import mpmath
import numpy as np
from scipy import optimize, special, stats

mp = mpmath.mp.clone()
mp.dps = 40
LOG_G_STEP = mp.mpf(1) / 5
LOG_VARIANCE_STEP = mp.mpf(1) / 10
NEGLIGIBLE = 1e-24


def exact(values):
    return np.frompyfunc(mp.mpf, 1, 1)(np.asarray(values, float).astype(object))


def invert(matrix):
    """The inverse and log determinant of a positive definite matrix, by Gauss-Jordan."""
    size = len(matrix)
    work = np.hstack([matrix, exact(np.eye(size))])
    determinant = mp.one
    for i in range(size):
        determinant *= work[i, i]
        work[i] = work[i] / work[i, i]
        for j in set(range(size)) - {i}:
            work[j] = work[j] - work[i] * work[j, i]
    return work[:, size:], mp.log(determinant)


def log_sum(logs):
    return mp.log(mp.fsum(mp.exp(value) for value in logs))


def columns(table, names):
    """The design matrix for names such as `Intercept`, `x` and `x^2`."""
    matrix = exact(np.ones((len(next(iter(table.values()))), len(names))))
    for j, name in enumerate(names):
        if name != "Intercept":
            variable, _, power = name.partition("^")
            matrix[:, j] = exact(table[variable]) ** int(power or 1)
    return matrix


def powers(degree):
    return ["Intercept", "x", *(f"x^{k}" for k in range(2, degree + 1))][: degree + 1]


class Problem:
    """Rows repeated by their counts, and whitened by error bars or by weights of mean 1."""

    def __init__(self, table, *, response="y", sigma=None, weights=None, counts=None):
        size = len(table[response])

        def per_row(value):
            value = table[value] if isinstance(value, str) else value
            return np.broadcast_to(1 if value is None else value, size)

        rows = np.repeat(np.arange(size), per_row(counts) * (per_row(weights) > 0))
        self.table = {name: np.asarray(column)[rows] for name, column in table.items()}
        self.n = len(rows)
        self.known = sigma is not None
        if self.known:
            precision = exact(per_row(sigma)[rows]) ** -2
        else:
            precision = exact(per_row(weights)[rows])
            precision = precision / (precision.sum() / self.n)
        self.root = precision**0.5
        self.log_jacobian = mp.fsum(mp.log(root) for root in self.root)
        self.y = exact(self.table[response]) * self.root

    def design(self, names):
        return columns(self.table, names) * self.root[:, None]

    def project(self, names, values):
        if not names:
            return values * 0
        design = self.design(names)
        return design @ (invert(design.T @ design)[0] @ (design.T @ values))

    def rss(self, names):
        residual = self.y - self.project(names, self.y)
        return residual @ residual

    def log_likelihood(self, names):
        n, rss = self.n, self.rss(names)
        if self.known:
            return self.log_jacobian - (n * mp.log(2 * mp.pi) + rss) / 2
        return self.log_jacobian - n * (mp.log(2 * mp.pi * rss / n) + 1) / 2


@dataclass(frozen=True)
class Component:
    """Student-t with this location and scale matrix; `variance` is the noise's squared scale."""

    log_weight: object
    mean: np.ndarray
    shape: np.ndarray
    variance: object
    df: float


@dataclass(frozen=True)
class Candidate:
    names: list
    components: list
    log_marginal: object


def candidate(names, nodes, build):
    """`nodes` pairs each grid value with its log weight; `build` makes a node's component."""
    total = log_sum(weight for _, weight in nodes)
    floor = total + mp.log(NEGLIGIBLE)
    kept = [Component(weight - total, *build(value)) for value, weight in nodes if weight > floor]
    return Candidate(names, kept, total)


def zellner(g):
    return [(mp.mpf(g), mp.zero)]


def on_log_grid(log_density):
    logs = [k * LOG_G_STEP for k in range(-200, 350)]
    return [(mp.exp(t), log_density(mp.exp(t)) + t + mp.log(LOG_G_STEP)) for t in logs]


def zellner_siow(n, scale=1):
    """g ~ InvGamma(1/2, scale² n / 2)."""
    rate = mp.mpf(scale) ** 2 * n / 2
    constant = mp.log(rate / mp.pi) / 2
    grid = on_log_grid(lambda g: constant - 1.5 * mp.log(g) - rate / g)
    return [(g, weight) for g, weight in grid if weight > -1000]


def hyper_g(a=3):
    """p(g) = (a - 2) / 2 × (1 + g)^(-a/2)."""
    return on_log_grid(lambda g: mp.log((mp.mpf(a) - 2) / 2) - a * mp.log(1 + g) / 2)


def g_prior(problem, names, shared, grid):
    """Flat on the span of `shared`, a g-prior on the rest. The marginal is relative to `shared`."""
    design = problem.design(names)
    full = invert(design.T @ design)[0]
    solver = full @ design.T
    null = solver @ problem.project(shared, solver.T)
    full_mean, null_mean = solver @ problem.y, solver @ problem.project(shared, problem.y)
    full_rss, null_rss = problem.rss(names), problem.rss(shared)
    on_trial, df = len(names) - len(shared), problem.n - len(shared)

    def residual(g):
        return full_rss + (null_rss - full_rss) / (1 + g)

    def log_bayes_factor(g):
        misfit = residual(g) - null_rss if problem.known else df * mp.log(residual(g) / null_rss)
        return -(on_trial * mp.log(1 + g) + misfit) / 2

    def build(g):
        shrinkage = g / (1 + g)
        variance = mp.one if problem.known else residual(g) / df
        mean = null_mean + (full_mean - null_mean) * shrinkage
        shape = (null + (full - null) * shrinkage) * variance
        return mean, shape, variance, np.inf if problem.known else df

    grid = grid if on_trial else zellner(1)
    return candidate(names, [(g, weight + log_bayes_factor(g)) for g, weight in grid], build)


def flat(problem, names):
    return g_prior(problem, names, names, None)


def normal(problem, names, mean, cov):
    """N(mean, cov) on the last len(mean) coefficients, flat on those before them."""
    design, free = problem.design(names), len(names) - len(mean)
    prior_mean = exact([0] * free + list(mean))
    prior_precision = exact(np.zeros((len(names), len(names))))
    prior_precision[free:, free:], prior_log_det = invert(exact(cov))
    centred = problem.y - design @ prior_mean
    gram, moment, square = design.T @ design, design.T @ centred, centred @ centred

    def condition(variance):
        shape, log_det = invert(gram / variance + prior_precision)
        step = shape @ moment / variance
        misfit = (square - moment @ step) / variance
        constant = problem.n * mp.log(2 * mp.pi * variance) + prior_log_det
        log_marginal = problem.log_jacobian - (constant + log_det + misfit) / 2
        return (prior_mean + step, shape, variance, np.inf), log_marginal

    if problem.known:
        variances = [mp.one]
    else:
        centre = problem.rss(names) / problem.n
        variances = [centre * mp.exp(k * LOG_VARIANCE_STEP) for k in range(-35, 110)]
    return candidate(names, [condition(variance) for variance in variances], lambda parts: parts)


def default_rule(problem, models, prior_mass=None, shared=None):
    """The default prior with its rebate. Spans are intersected by name unless `shared` is given."""
    first, *others = models.values()
    shared = shared or [name for name in first if all(name in other for other in others)]
    grid = zellner_siow(problem.n)
    fits = {formula: g_prior(problem, names, shared, grid) for formula, names in models.items()}
    # Since κ = 1/(1 + g), its mean is a ratio of two marginal likelihoods.
    tilted = [(g, weight - mp.log(1 + g)) for g, weight in grid]
    plain, kept = Posterior(problem, fits, prior_mass), 0
    for formula, names in models.items():
        ratio = log_sum(weight for _, weight in tilted)
        if len(names) > len(shared):
            ratio = (
                g_prior(problem, names, shared, tilted).log_marginal - fits[formula].log_marginal
            )
        kept += plain.probability[formula] * mp.exp(ratio)
    rebate = max(0, -mp.log(4 * (1 + problem.n) * kept) / 2)
    fits = {
        formula: replace(fit, log_marginal=fit.log_marginal + rebate * len(fit.names))
        for formula, fit in fits.items()
    }
    return Posterior(problem, fits, prior_mass)


def solve(cdf, q, low, high):
    return optimize.brentq(lambda v: cdf(v) - q, low, high, xtol=1e-14 * (high - low), rtol=1e-15)


@dataclass(frozen=True)
class Marginal:
    """A scalar mixture of Student-t distributions. A scale of 0 is a point mass."""

    weight: np.ndarray
    location: np.ndarray
    scale: np.ndarray
    df: float

    @property
    def mean(self):
        return self.weight @ self.location

    @property
    def sd(self):
        within = self.scale**2 / (1 - 2 / self.df)
        return np.sqrt(self.weight @ (within + (self.location - self.mean) ** 2))

    def cdf(self, value):
        spread = self.scale > 0
        z = (value - self.location[spread]) / self.scale[spread]
        below = special.ndtr(z) if np.isinf(self.df) else special.stdtr(self.df, z)
        return self.weight[spread] @ below + self.weight[~spread] @ (
            self.location[~spread] <= value
        )

    def logpdf(self, value):
        return np.log(self.weight @ stats.t.pdf(value, self.df, self.location, self.scale))

    def quantile(self, q):
        if self.sd == 0:
            return self.mean
        return solve(self.cdf, q, self.mean - 40 * self.sd, self.mean + 40 * self.sd)

    def row(self):
        return [self.mean, self.sd, self.quantile(0.025), self.quantile(0.975)]


class Posterior:
    """The average over candidates, given by formula."""

    def __init__(self, problem, candidates, prior_mass=None):
        self.problem, self.candidates = problem, candidates
        mass = prior_mass or dict.fromkeys(candidates, 1 / len(candidates))
        joint = {key: fit.log_marginal + mp.log(mass[key]) for key, fit in candidates.items()}
        total = log_sum(joint.values())
        self.log_evidence = float(total)
        self.probability = {key: float(mp.exp(value - total)) for key, value in joint.items()}
        self.names = list(dict.fromkeys(name for fit in candidates.values() for name in fit.names))

        parts = [
            (replace(part, log_weight=part.log_weight + joint[key] - total), fit.names)
            for key, fit in candidates.items()
            for part in fit.components
        ]
        self.df = parts[0][0].df
        self.weight = np.array([float(mp.exp(part.log_weight)) for part, _ in parts])
        self.variance = np.array([float(part.variance) for part, _ in parts])
        self.means = np.zeros((len(parts), len(self.names)))
        self.shapes = np.zeros((len(parts), len(self.names), len(self.names)))
        for i, (part, names) in enumerate(parts):
            place = [self.names.index(name) for name in names]
            self.means[i, place] = part.mean
            self.shapes[i][np.ix_(place, place)] = part.shape

    def marginal(self, row, noise=0.0):
        """Of `row @ coefficients`, plus noise of `noise` times the variance of a whitened row."""
        variance = self.shapes @ row @ row + noise * self.variance
        return Marginal(self.weight, self.means @ row, np.sqrt(variance), self.df)

    def coefficients(self):
        return np.array([self.marginal(row).row() for row in np.eye(len(self.names))])

    def covariance(self):
        deviation = self.means - self.weight @ self.means
        within = np.tensordot(self.weight, self.shapes, 1) / (1 - 2 / self.df)
        return within + (deviation.T * self.weight) @ deviation

    def predict(self, table, noise=0.0):
        return [self.marginal(row, noise) for row in columns(table, self.names).astype(float)]

    def logpdf(self, point):
        parts = zip(self.means, self.shapes, strict=True)
        densities = [stats.multivariate_t(mean, shape, self.df).pdf(point) for mean, shape in parts]
        return np.log(self.weight @ densities)

    def noise_sd(self):
        """Mean, sd and central 95% interval of an unknown noise level."""
        weight, variance, df = self.weight, self.variance, self.df
        if np.isinf(df):
            mean, square = weight @ np.sqrt(variance), weight @ variance

            def cdf(sd):
                # The integral of the sinc interpolant through the grid's densities.
                steps = np.log(sd**2 / variance) / float(LOG_VARIANCE_STEP)
                return weight @ (0.5 + special.sici(np.pi * steps)[0] / np.pi)
        else:
            ratio = float(mp.gamma(mp.mpf(df - 1) / 2) / mp.gamma(mp.mpf(df) / 2))
            mean = weight @ np.sqrt(variance * df / 2) * ratio
            square = weight @ variance * df / (df - 2)

            def cdf(sd):
                return weight @ special.chdtrc(df, df * variance / sd**2)

        ends = [solve(cdf, q, mean / 20, mean * 20) for q in (0.025, 0.975)]
        return [mean, np.sqrt(square - mean**2), *ends]
