"""The likelihood under a noise model: at its maximum, and row by row at some draws."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, RowSelection, dense
from bayeslin.inference.conditionals.linked import unexplained
from bayeslin.inference.conditionals.robust_modes import em_weights, likelihood_modes
from bayeslin.inference.posterior.component import Draws, nodes_of_each
from bayeslin.model.noise import Noise, Spread
from bayeslin.model.priors.penalties import unpenalised_fit
from bayeslin.numerics.integration import Theta, maximise
from bayeslin.numerics.integration.hyperparameter import distinct, taken, theta_at
from bayeslin.numerics.linalg.triangular import orthonormal, qr_factor
from bayeslin.summary.groups import Grouping, basis_by_group
from bayeslin.summary.observations import Observations
from bayeslin.summary.problem import Problem

_COLLAPSED = 1e6  # the ratio of the next row's variance to theirs
_MANY_GROUPS = 100  # from which their effects are not written out as columns
_STEP = 1e-5  # of a central difference: about the cube root of the rounding error


def max_log_likelihood(problem: Problem, noise: Noise, columns: Indices) -> float:
    """Maximised over the coefficients of some columns, σ, and the noise model's own unknowns."""
    if not noise.is_gaussian:
        return _by_ascent(problem, noise, columns)
    whitener = noise.whitener(problem)

    # Rounding shrinks and grows with the rows' weights.
    relative_errors = problem.rounding_error / np.linalg.norm(problem.factor[:, 0])

    def profile(theta: Theta) -> Array:
        systems = whitener(theta)
        heights: list[Array | float] = []
        for index, factor in enumerate(systems.ungrouped):
            groups, errors = problem.groups, np.linalg.norm(factor[:, 0]) * relative_errors
            if systems.linked is not None and groups is not None:
                left = unexplained(systems.linked, index, np.intersect1d(columns, groups.effects))
                factor, groups = np.vstack([systems.factor[index], left]), None
            if not np.isfinite(factor).all():
                heights.append(-np.inf)
                continue
            if groups is not None and systems.group_blocks is not None:
                groups = replace(
                    groups, pooled=systems.factor[index], group_blocks=systems.group_blocks[index]
                )
            whitened = replace(
                problem,
                factor=qr_factor(factor),
                rounding_error=errors,
                groups=groups,
                log_weight=0.0,
            )
            heights.append(whitened.log_likelihood(np.array(unpenalised_fit(whitened, columns)[1])))
        return np.array(heights) + systems.log_det

    top = maximise(profile, noise.hyperparameters, prior=False)
    has_spread = any(isinstance(part, Spread) for part in noise.parts)
    if has_spread and _collapses(problem, noise, columns, top):
        return math.nan
    return float(profile(top)[0])


def _collapses(problem: Problem, noise: Noise, columns: Indices, theta: Theta) -> bool:
    """Whether a few rows are fitted exactly and given no variance, so that there is no maximum."""
    observations = problem.observations()
    variances = noise.variance(observations.covariates, theta, None)[:, 0]
    if variances.max() < _COLLAPSED * variances.min():
        return False
    order, columns = np.argsort(variances), _with_slots(problem, columns)
    least = variances[order[: len(columns) + 1]]
    sharp = order[: np.append(-1, np.flatnonzero(least[1:] > _COLLAPSED * least[:-1]))[-1] + 1]
    return 0 < len(sharp) == orthonormal(dense(observations.rows(sharp)[:, columns])).shape[1]


def _with_slots(problem: Problem, columns: Indices) -> Indices:
    """Some columns, and the effects by group that go with them."""
    if problem.groups is None:
        return columns
    by_group = [c for c in columns if c in problem.groups.effects]
    return np.concatenate([columns, *map(problem.groups.slots, by_group)])


def _start(problem: Problem, noise: Noise, columns: Indices) -> tuple[Matrix, Array, float]:
    """An orthonormal basis of the rows over their sds, and the fit and σ at the highest peak."""
    observations, known = problem.observations(), problem.noise_sd
    columns = _with_slots(problem, columns)
    sds, counts = np.sqrt(observations.covariates.relative), observations.counts
    basis = orthonormal(dense(observations.all_rows[:, columns]) / sds)
    rows = np.column_stack([basis, observations.response / sds[:, 0]])
    start, sd = likelihood_modes(rows, counts, known, noise.tails, np.random.default_rng(0))[0]
    if not start.any():
        start = basis @ (basis.T @ rows[:, -1])
        sd = known or math.sqrt(np.mean((rows[:, -1] - start) ** 2))
    return basis, start, sd


def _start_by_group(
    problem: Problem, noise: Noise, columns: Indices
) -> tuple[Matrix, Array, float]:
    """As `_start`, with a sparse basis, at the peak that EM reaches from least squares."""
    observations, groups = problem.observations(), problem.groups
    assert groups is not None
    assert observations.groups is not None
    sds = np.sqrt(observations.covariates.relative)
    rows = observations.matrix[:, np.append(columns, -1)] / sds
    by_group = np.flatnonzero(np.isin(columns, groups.effects))
    grouping, response = Grouping(observations.groups, groups.count, by_group), rows[:, -1]
    weights, sd = np.array(observations.counts, float), 0.0
    for _ in range(40):
        roots, before = np.sqrt(weights), sd
        basis = basis_by_group(rows[:, :-1] * roots[:, None], grouping)
        start = basis @ (basis.T @ (response * roots)) / roots
        squares = (response - start) ** 2
        sd = problem.noise_sd or math.sqrt(weights @ squares / weights.sum()) or 1e-100
        weights = observations.counts * em_weights(squares / sd**2, noise.tails)
        if abs(sd - before) < 0.003 * sd:
            break
    return basis_by_group(rows[:, :-1], grouping), start, sd


def _by_ascent(problem: Problem, noise: Noise, columns: Indices) -> float:
    """From the highest peak that EM finds, by a quasi-Newton method on everything at once."""
    from scipy.optimize import minimize

    observations, known = problem.observations(), problem.noise_sd
    sds, counts = np.sqrt(observations.covariates.relative), observations.counts
    many = problem.groups is not None and problem.groups.count >= _MANY_GROUPS
    basis, start, sd = (_start_by_group if many else _start)(problem, noise, columns)
    size, others = basis.shape[1], len(noise.hyperparameters)
    unit = 1 / math.sqrt(problem.count)  # about the width of the peak in log σ and the rest

    def log_densities(shift: Array, rest: Array) -> Array:
        theta, _ = theta_at(noise.hyperparameters, unit * rest[None, :others])
        means = sds * (start + sd * shift)[:, None]
        scale = known or sd * math.exp(unit * rest[others])
        variances = scale**2 * noise.variance(observations.covariates, theta, means)
        return counts * noise.log_density(observations.response[:, None] - means, variances)[:, 0]

    def loss(x: Array) -> tuple[float, Array]:
        shift, rest = basis @ x[:size], x[size:]
        slopes = log_densities(shift + _STEP, rest) - log_densities(shift - _STEP, rest)
        moved = [
            log_densities(shift, rest + m) - log_densities(shift, rest - m)
            for m in _STEP * np.eye(len(rest))
        ]
        gradient = np.append(basis.T @ slopes, [each.sum() for each in moved]) / (2 * _STEP)
        return -float(log_densities(shift, rest).sum()), -gradient

    limits: list[tuple[float | None, float | None]] = [(None, None)] * (size + others)
    if known is None:
        limits.append((-30 / unit, 30 / unit))
    with np.errstate(all="ignore"):
        options = {"ftol": 1e-13, "maxiter": 300}
        found = minimize(
            loss, np.zeros(len(limits)), method="L-BFGS-B", jac=True, bounds=limits, options=options
        )
    return -float(found.fun)


def pointwise_log_likelihood(observations: Observations, draws: Draws) -> Array:
    """Each row's log density at each draw; (draws, rows).

    Rows with correlated errors are each given all the others, which is what leaving one out needs.
    """
    residuals, variances = given_others(observations, draws)
    return draws.noise.log_density(residuals, variances * draws.sd**2).T


def given_others(observations: Observations, draws: Draws) -> tuple[Array, Array]:
    """Each row's error given the other rows', and its squared scale over σ²; (rows, draws)."""
    noise, means = draws.noise, observations.curves(draws.coefficients, draws.theta, slice(None))
    residuals = observations.response[:, None] - means
    if not noise.has_covariance(observations):
        variances = noise.variance(observations.covariates, draws.theta, means)
        return residuals, variances
    variances = np.empty_like(residuals)
    values, which = distinct(draws.theta, noise.names)
    members: Sequence[RowSelection] = nodes_of_each(which) if values else (slice(None),)
    for index, own in enumerate(members):
        covariance = noise.covariance(observations, taken(values, slice(index, index + 1)))
        residuals[:, own], variances[:, own] = covariance.given_others(residuals[:, own])
    return residuals, variances
