"""The residuals of a curve with a learned shape, for the checks."""

from dataclasses import replace

import numpy as np

from bayeslin.inference.checks.residuals import Residuals, residuals_of
from bayeslin.inference.settings import Settings
from bayeslin.inference.weighing import compare_models
from bayeslin.model.priors import Flat
from bayeslin.results.analysis import Analysis
from bayeslin.summary.observations import Observations


def linearised(analysis: Analysis, rows: Observations) -> tuple[Residuals, Observations]:
    """The residuals of the curve's tangent at the best fit, and that tangent's rows."""
    problem = analysis.tangent(rows)
    left = problem.observations()
    candidates = replace(
        analysis.basis_map.candidates,
        columns=[np.flatnonzero(problem.factor[:, :-1].any(axis=0))],
        log_mass=np.zeros(1),
        optional=[()],
        intercept=None,
        penalty=np.full(left.width, -1),
    )
    noise = analysis.noises[analysis.comparison.models.noise[0]].lead
    settings = (
        Settings((noise.knowing(noise.surveyed(problem)),)) if noise.is_correlated else Settings()
    )
    comparison = compare_models(problem, candidates, Flat(), settings)
    found = residuals_of(problem, comparison.posterior, left)
    fitted = found.fitted + rows.response - left.response
    return replace(found, fitted=fitted), replace(left, response=rows.response)
