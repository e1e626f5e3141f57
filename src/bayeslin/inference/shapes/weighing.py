"""The way in for a model whose curve has a learned shape."""

import math
from dataclasses import replace

import numpy as np

from bayeslin.arrays import Array
from bayeslin.inference.comparison import ModelComparison, Models
from bayeslin.inference.posterior.posterior import Posterior
from bayeslin.inference.settings import Settings
from bayeslin.inference.shapes.profile import Normals, Profile
from bayeslin.inference.shapes.solving import ShapeSolver
from bayeslin.model.priors import Normal, Prior
from bayeslin.numerics.linalg.triangular import qr_factor
from bayeslin.summary.candidates import Candidates
from bayeslin.summary.problem import Problem
from bayeslin.summary.shapes import Shaping
from bayeslin.summary.span import Span


def normals_of(prior: Prior, names: list[str]) -> Normals:
    """What a Normal prior says of the unknowns that have these names."""
    if not isinstance(prior, Normal):
        return Normals(np.arange(0), np.eye(0), np.zeros(0))
    covered, mean, covariance = prior.moments(names)
    rows = np.linalg.inv(np.linalg.cholesky(covariance))
    return Normals(np.array(list(map(names.index, covered)), np.intp), rows, mean)


def learn_shapes(
    problem: Problem, shaping: Shaping, candidates: Candidates, prior: Prior, settings: Settings
) -> ModelComparison:
    """The comparison of one such model with no other."""
    observations, span = problem.observations(), Span(problem, candidates.columns[0])
    profile = Profile(
        shaping,
        observations.matrix[:, span.columns],
        observations.response,
        np.sqrt(observations.counts / observations.covariates.relative[:, 0]),
        problem.count,
        problem.noise_sd,
        normals_of(prior, [each.name for each in shaping.unknowns]),
    )
    (noise,) = settings.noises
    solver = ShapeSolver(
        profile,
        observations,
        noise,
        noise.hyperparameters,
        span.columns,
        problem.size,
        settings.seed,
    )
    if not noise.is_white:
        suited = noise.suited_to(_as_left(problem, solver.least_rss), np.arange(0))
        solver = replace(solver, of_noise=suited)
    component, rank, first = solver.solve(), span.rank + problem.unknowns, np.zeros(1, np.intp)
    rss: Array = np.array([solver.least_rss])
    models = Models(
        first, np.zeros((1, 0), bool), first, first + rank, rss, np.zeros(1), np.ones(1)
    )
    return ModelComparison(
        models=models,
        winner=span,
        shares=np.ones(1),
        inclusion=np.zeros(0),
        log_evidence=math.nan,
        find_posterior=lambda: Posterior.of([(component, 1.0)]),
        sample=lambda: models,
        used=span.columns,
        redundant=span.redundant,
        find_accuracy=lambda: component.rule.accuracy,
        fits_exactly=problem.noise_sd is None and solver.least_rss < 10 * profile.floor,
    )


def _as_left(problem: Problem, rss: float) -> Problem:
    """The problem of a response that is only the residuals."""
    factor = np.zeros((1, problem.width + 1))
    factor[0, -1] = math.sqrt(rss)
    return replace(problem, factor=qr_factor(factor))
