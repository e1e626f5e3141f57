"""The way in for candidates whose curves have learned shapes.

Each has the posterior that it would have alone. For its evidence, the linear coefficients beyond
those that all share are put on trial under the default prior, given the shape.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, normalised
from bayeslin.errors import InputError, TooFewRowsError, listed
from bayeslin.inference.comparison import ModelComparison, Models, union
from bayeslin.inference.conditionals.g_prior import GPriorIntegral
from bayeslin.inference.posterior.posterior import Posterior
from bayeslin.inference.rebate import rebate_for
from bayeslin.inference.settings import Settings
from bayeslin.inference.shapes.extending import shared_axes
from bayeslin.inference.shapes.profile import Normals, Profile
from bayeslin.inference.shapes.solving import ShapeSolver, Solved
from bayeslin.model.priors import Normal, Prior, ZellnerSiow
from bayeslin.numerics.integration import Accuracy
from bayeslin.numerics.integration.accuracy import ConvergenceError
from bayeslin.parallel import serial_blas
from bayeslin.progress import progress
from bayeslin.summary.candidates import Candidates
from bayeslin.summary.problem import Problem
from bayeslin.summary.shapes import Shaping
from bayeslin.summary.span import Span

_NEGLIGIBLE = 1e-6  # a model less probable than this is left out of the average


def _normals(prior: Prior, names: list[str]) -> Normals:
    if not isinstance(prior, Normal):
        return Normals(np.arange(0), np.eye(0), np.zeros(0))
    covered, mean, covariance = prior.moments(names)
    rows = np.linalg.inv(np.linalg.cholesky(covariance))
    return Normals(np.array(list(map(names.index, covered)), np.intp), rows, mean)


def _solver(span: Span, shaping: Shaping, prior: Prior, settings: Settings) -> ShapeSolver:
    problem, (noise,) = span.problem, settings.noises
    rows = problem.observations()
    profile = Profile(
        shaping,
        rows.matrix[:, span.columns],
        rows.response,
        np.sqrt(rows.counts / rows.covariates.relative[:, 0]),
        problem.count,
        problem.noise_sd,
        _normals(prior, [each.name for each in shaping.unknowns]),
    )
    unknowns = noise.hyperparameters
    solver = ShapeSolver(profile, rows, noise, unknowns, span.columns, problem.size, settings.seed)
    if noise.is_white:
        return solver
    left = np.append(np.zeros(problem.width), math.sqrt(solver.least_rss))[None]
    suited = noise.suited_to(replace(problem, factor=left), np.arange(0))
    return solver if suited == unknowns else replace(solver, of_noise=suited)  # which searches anew


def _check_comparable(profile: Profile) -> None:
    if profile.form.has_offset:
        raise InputError(
            "To be compared, each part of an equation needs an unknown that multiplies it, and "
            "that has no bounds. Add one, or fit each alone and compare their loo()."
        )
    for own in profile.unknowns:
        if own.cycles and not 0 < own.low < own.high < np.inf:
            raise InputError(f"To be compared, {own.name} needs a range. Give it positive bounds=.")


def _is_needless(larger: ShapeSolver, smaller: ShapeSolver) -> bool:
    """By Schwarz's criterion."""
    profile = smaller.given
    more = len(larger.given.shaping.unknowns) - len(profile.shaping.unknowns)
    before, after = profile.misfit(np.array([smaller.least_rss, larger.least_rss]))
    return bool(more > 0 and before - after < more * math.log(profile.count) / 2 + 2)


def _solved(
    solver: ShapeSolver, earlier: list[tuple[ShapeSolver, Solved]], weighed: bool
) -> Solved:
    """From the largest of the earlier candidates that it extends, or else by a search.

    One that cannot be sampled has too few rows, if its further parts fit no more than noise would.
    """
    smaller = [pair for pair in earlier if shared_axes(pair[0].given, solver.given) is not None]
    if smaller and (found := solver.beyond(*max(smaller, key=lambda pair: pair[1].z.shape[1]))):
        return found
    try:
        return solver.solve(weighed)
    except ConvergenceError:
        if any(_is_needless(solver, other) for other, _ in earlier):
            raise TooFewRowsError("The rows cannot settle so many parts.") from None
        raise ConvergenceError(
            f"The data leave {listed(own.name for own in solver.given.unknowns)} too open for "
            "their posterior to be mapped, as when the curve has more parts than the data show. "
            "Use fewer, or a range from none as in peak(x, 0:3); or narrow them with bounds=."
        ) from None


def _evidence(
    solver: ShapeSolver, solved: Solved, integral: GPriorIntegral, shared: int
) -> tuple[float, float]:
    """The log Bayes factor against the `shared` columns, and the posterior mean of 1/(1 + g)."""
    profile, logs = solver.given, np.log(solved.rss + solver.given.floor)
    grid = np.linspace(logs.min(), logs.max(), 200)
    size = len(solver.columns) + len(profile.form.linear) - shared
    factors, kept = integral.weighed(np.full(len(grid), size), np.exp(grid))
    terms = np.interp(logs, grid, factors + profile.misfit(np.exp(grid) - profile.floor))
    terms += np.log(solved.component.weights) + solved.log_integral
    kept = np.interp(logs, grid, kept) if size else np.full(len(logs), 1 / profile.count)
    return float(log_sum_exp(terms)), float(normalised(terms) @ kept)


def _weighed(
    solvers: Sequence[ShapeSolver],
    each: Sequence[Solved],
    flat: Span,
    log_mass: Array,
    stretch: float,
) -> tuple[Array, float]:
    """Each one's log marginal likelihood, and the rebate that is in it."""
    problem = flat.problem
    scale = ZellnerSiow().scale_for(problem.readings).times(stretch**2)
    integral = GPriorIntegral.beyond(problem, flat, scale)
    found = [_evidence(*pair, integral, flat.rank) for pair in zip(solvers, each, strict=True)]
    scores, kept = np.transpose(found)
    rebate = rebate_for(float(normalised(scores + log_mass) @ kept), problem.readings, stretch)
    return scores + rebate * np.array([problem.count - own.given.dof for own in solvers]), rebate


@np.errstate(all="ignore")
def learn_shapes(
    problem: Problem,
    shapings: Sequence[Shaping],
    candidates: Candidates,
    prior: Prior,
    settings: Settings,
) -> ModelComparison:
    """Search each candidate's shape, and weigh them."""
    spans = [Span(problem, columns) for columns in candidates.columns]
    solvers: dict[int, ShapeSolver] = {}
    solved: list[Solved] = []
    lacking = []
    with progress("Searching shapes", len(spans)) as advance, serial_blas():
        for index, (span, shaping) in enumerate(zip(spans, shapings, strict=True)):
            try:
                solver = _solver(span, shaping, prior, settings)
                if len(spans) > 1:
                    _check_comparable(solver.given)
                solved.append(
                    _solved(
                        solver, list(zip(solvers.values(), solved, strict=True)), len(spans) > 1
                    )
                )
                solvers[index] = solver
            except TooFewRowsError as error:
                lacking.append(error)
            advance(1)
        if not solvers:
            raise lacking[0]
        weighed, each = np.array(list(solvers)), list(solvers.values())
        scores, rebate, log_mass = np.zeros(1), 0.0, candidates.log_mass[weighed]
        if len(each) > 1:
            flat = Span(problem, reduce(np.intersect1d, (own.columns for own in each)))
            scores, rebate = _weighed(each, solved, flat, log_mass, settings.stretch)
        rss = np.array([own.least_rss for own in each])
    ranks = np.array([len(own.columns) + len(own.given.shaping.unknowns) for own in each])
    shares, chosen = normalised(scores + log_mass), np.zeros((len(each), 0), bool)
    models = Models(weighed, chosen, 0 * weighed, ranks, rss, scores, shares)[np.argsort(-shares)]
    members = [(own.component, p) for own, p in zip(solved, shares, strict=True) if p > _NEGLIGIBLE]
    return ModelComparison(
        models=models,
        winner=spans[models.candidate[0]],
        shares=np.bincount(weighed, shares, len(spans)),
        inclusion=np.zeros(0),
        log_evidence=math.nan,
        find_posterior=lambda: Posterior.of(members),
        sample=lambda: models,
        used=union([own.columns for own in each]),
        redundant=union([span.redundant for span in spans]),
        find_accuracy=lambda: Accuracy.worst(
            replace(own.rule.accuracy, mean_error=own.rule.accuracy.mean_error * p / shares.max())
            for own, p in members
        ),
        left_out=sorted(set(range(len(spans))) - set(solvers)),
        fits_exactly=bool(problem.noise_sd is None and models.rss[0] < 10 * each[0].given.floor),
        rebate=rebate,
    )
